"""What the Python sampler makes of real programs. test_python_versions.py takes it through the versions."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import textwrap
import time
from pathlib import Path

from harness import BUILD, PATIENCE, ROOT, SANITIZED, needs_root
from ordinary import NEEDED, ORDINARY, child_of, has_agent
from recording import Recording, notes, one, rows

WORKERS = ROOT / "tests/programs/sampled/workers.py"
EMBEDDER = BUILD / "tests/sampled/embedder"
TWO_STACKS_AT_ONCE = ("SELECT count(*) FROM stacks a JOIN stacks b ON a.tid = b.tid "
                      "AND a.start_ns < b.start_ns AND b.start_ns < a.end_ns")
PARKED = """
    import sys, threading
    def park():
        threading.Event().wait()
    threading.Thread(target=park, name="detector", daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()
"""


def stacks(path, condition="1"):
    """Each different one, as (function, file, line) from the outermost frame."""
    return [rows(path, "SELECT function, file, line FROM stack_frames WHERE stack = ? ORDER BY depth DESC", stack)
            for stack, in rows(path, f"SELECT DISTINCT stack FROM stacks WHERE module IS NULL AND {condition}")]


def seen(function, thread):
    return ("SELECT count(*) FROM stacks s JOIN stack_frames f USING (stack) "
            f"WHERE f.function = '{function}' AND thread = '{thread}'")


class Sampled(Recording):
    def write(self, name, body):
        (self.tmp / name).write_text(textwrap.dedent(body))
        return name

    def record_until(self, target, *queries):
        recorder = self.begin(target)
        for query in queries:
            self.await_capture(query)
        return self.finish(recorder)


class Faults(Sampled):
    def workers(self, fault):
        target = self.ready(sys.executable, WORKERS, fault)
        path = self.record_until(target, "SELECT count(*) = 4 AND max(start_ns) + 5e8 < min(end_ns) "
                                         "FROM coverage WHERE source = 'gil'")
        self.assertEqual({name for name, in rows(path, "SELECT name FROM processes")},
                         {"workers.py", "camera", "infer", "upload"})
        return path

    def share(self, path, process, thread, remark):
        """Of a thread's sampled time, on the line that ends with the remark."""
        line = 1 + [text.endswith(f"# {remark}") for text in WORKERS.read_text().splitlines()].index(True)
        return one(path, "SELECT total(duration_ns * (stack IN (SELECT stack FROM stack_frames WHERE file = ? AND "
                         "line = ?))) / total(duration_ns) FROM stacks WHERE process = ? AND thread = ?",
                   str(WORKERS), line, process, thread)

    def test_two_threads_share_the_gil(self):
        path = self.workers("gil")
        held = dict(rows(path, "SELECT thread, sum(duration_ns) FROM gil WHERE kind = 'gil' GROUP BY tid"))
        self.assertEqual(set(sorted(held, key=held.get)[-2:]), {"detector", "classifier"})
        for thread in ("detector", "classifier"):
            self.assertGreater(self.share(path, "infer", thread, "the work"), 0.3)
        self.assertEqual(one(path, "SELECT count(*) FROM gil a JOIN gil b ON a.pid = b.pid AND a.tid < b.tid "
                                   "AND a.start_ns < b.end_ns AND b.start_ns < a.end_ns"), 0)

    def test_a_lock_is_held_over_a_sleep(self):
        path = self.workers("lock")
        for remark in ("the lock", "the hold"):
            self.assertGreater(sum(self.share(path, "infer", thread, remark) for thread in ("detector", "classifier")),
                               0.5)

    def test_the_last_stage_is_slow(self):
        path = self.workers("queue")
        self.assertGreater(self.share(path, "upload", "MainThread", "the upload"), 0.7)
        self.assertGreater(one(path, seen("wait", "QueueFeederThread").replace("= 'wait'", "LIKE '%wait'")), 0)


class Closing(Sampled):
    def test_the_last_line_counts_what_was_recorded_from_outside(self):
        target = self.ready(sys.executable, self.write("parked.py", PARKED))
        recorder = self.begin(target)
        self.await_capture(seen("park", "detector"))
        recorder.send_signal(signal.SIGINT)
        said = recorder.communicate(timeout=60 * PATIENCE)[1]
        events = one(self.tmp / "capture.db", "SELECT count(*) FROM events")
        self.assertGreater(events, 0)
        self.assertRegex(said, rf"{target.pid} .*: watched from outside, {events} events, \d+ lost")


class Names(Sampled):
    def test_a_rename_is_followed_and_the_programs_other_names_stay(self):
        target = self.python("""
            import threading
            never = threading.Event()
            def by_kernel():
                ctypes.CDLL(None).prctl(15, b"decoder")
                never.wait()
            def by_nvtx():
                nvtx.name_thread(b"from NVTX")
                never.wait()
            renamed = threading.Thread(target=never.wait, name="before", daemon=True)
            renamed.start()
            threading.Thread(target=by_kernel, daemon=True).start()
            say("ready")
            input()
            threading.Thread(target=by_nvtx, name="from Python", daemon=True).start()
            input()
            renamed.name = "after"
            input()""")
        recorder = self.begin(target)
        for name in ("before", "from NVTX"):
            self.await_capture(f"SELECT count(*) FROM stacks WHERE thread = '{name}'")
            self.tell(target, "")
        self.await_capture("SELECT count(*) FROM stacks WHERE thread = 'after'")
        self.assertEqual({name for name, in rows(self.finish(recorder), "SELECT thread FROM stacks")} - {"dstop-agent"},
                         {"MainThread", "after", "decoder", "from NVTX"})

    def test_a_command_that_starts_python_forks_and_calls_exec(self):
        self.write("second.py", "import sys\ndef later():\n  sys.stdin.readline()\nlater()")
        self.write("first.py", """
            import multiprocessing, os, sys, time
            def work():
                time.sleep(600)
            def earlier():
                sys.stdin.readline()
            if __name__ == "__main__":
                for way in ("fork", "forkserver"):
                    multiprocessing.get_context(way).Process(target=work, name=f"by {way}").start()
                earlier()
                os.execv(sys.executable, [sys.executable, "-uX", "utf8", "second.py"])""")
        recorder = self.start(SANITIZED, "record", "-f", "--no-meters", "--", "sh", "-c", 'exec "$0" -m first',
                              sys.executable, stderr=subprocess.PIPE)
        for function, process in (("earlier", "first"), ("work", "by fork"), ("work", "by forkserver")):
            self.await_capture(seen(function, "MainThread") + f" AND process = '{process}' AND tid = pid")
        self.tell(recorder, "")
        self.await_capture(seen("later", "MainThread") + " AND process = 'second.py'")
        recorder.send_signal(signal.SIGINT)
        recorder.wait()

    def test_without_stacks_there_are_still_names(self):
        path = self.record(self.ready(*self.plain_python(PARKED)), "--no-stacks", seconds=0.1)
        self.assertEqual(set(rows(path, "SELECT process, thread FROM states")),
                         {("target.py", "MainThread"), ("target.py", "detector")})
        self.assertEqual(one(path, "SELECT count(*) FROM stacks") + one(path, "SELECT count(*) FROM gil"), 0)


class Stacks(Sampled):
    def test_code_at_a_reused_address_is_not_taken_for_the_old(self):
        target = self.ready(*self.plain_python("""
            import time
            print("ready", flush=True)
            def even(code): exec(code, {"time": time})
            def odd(code): exec(code, {"time": time})
            for turn in range(10**6):
                caller = (even, odd)[turn % 2]
                caller(compile("\\n" * (turn % 2) + "time.sleep(0.015)", f"/made/{turn % 2}/{turn:06}.py", "exec"))"""))
        path = self.record_until(target, "SELECT count(DISTINCT file) > 10 FROM stacks")
        made = {(stack[-2][0], stack[-1][1][6], stack[-1][2]) for stack in stacks(path, "file LIKE '/made/%' AND line")}
        self.assertEqual(made, {("even", "0", 1), ("odd", "1", 2)})

    def test_brief_calls_give_no_stack_that_never_was(self):
        """One call in a thousand is long enough to be seen while the thread runs."""
        target = self.ready(*self.plain_python("""\
            def left_leaf(turn): return turn % 1000 or sum(range(5000))
            def right_leaf(turn): return turn % 1000 or sum(range(5000))
            def left(turn): return left_leaf(turn)
            def right(turn): return right_leaf(turn)
            def main():
                for turn in range(10**12):
                    left(turn)
                    right(turn)
            print("ready", flush=True); main()"""))
        path = self.record_until(target, "SELECT sum(function != 'main') > 2 AND max(end_ns) > 6e8 FROM stacks")
        calls = {(caller[0], caller[2], called[0])
                 for stack in stacks(path) for caller, called in zip(stack, stack[1:])}
        self.assertLessEqual(calls, {("<module>", 9, "main"), ("main", 7, "left"), ("main", 8, "right"),
                                     ("left", 3, "left_leaf"), ("right", 4, "right_leaf")})
        self.assertGreater(len(calls), 1)

    def test_a_deep_stack_keeps_its_inner_end_and_a_broken_one_is_counted(self):
        (self.tmp / "models").mkdir()
        self.write("models/net.py", "")
        target = self.ready(*self.plain_python("""
            import ctypes, sys, threading, time
            sys.setrecursionlimit(9000)
            exec(compile("def down(n):\\n  down(n - 1) if n else time.sleep(600)", "./models/net.py", "exec"))
            def broken(): time.sleep(600)
            threading.Thread(target=down, args=[3000], name="deep").start()
            threading.Thread(target=broken, name="broken").start()
            time.sleep(0.05)
            # Its type, without which it is no code object.
            ctypes.c_void_p.from_address(id(broken.__code__) + 8).value = id(object)
            print("ready", flush=True)
            time.sleep(600)"""))
        path = self.record_until(target, seen("down", "deep"))
        deepest = max(stacks(path, "thread = 'deep'"), key=len)
        self.assertEqual(deepest[0][0], "(outer frames)")
        self.assertEqual(deepest[1:], [("down", str(self.tmp.resolve() / "models/net.py"), 2)] * 256)
        self.assertEqual(stacks(path, "thread = 'broken'"), [])
        torn, total = map(int, re.match(r"(\d+) of (\d+) ", notes(path)["python-torn"]).groups())
        self.assertAlmostEqual(torn / total, 1 / 3, delta=0.05)

    def test_a_collection_is_seen_and_a_killed_recorder_leaves_it(self):
        target = self.ready(*self.plain_python("""
            import gc, threading, time
            gc.disable()
            tracks = [[i] for i in range(500_000)]
            def housekeeping():
                while True:
                    gc.collect()
                    time.sleep(0.03)
            threading.Thread(target=housekeeping, name="housekeeping").start()
            print("ready", flush=True)
            while True:
                time.sleep(0.001)"""))
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM gil WHERE kind = 'gc'")
        recorder.kill()
        recorder.wait()
        path = self.tmp / "capture.db"
        self.assertEqual(rows(path, "SELECT DISTINCT thread FROM gil WHERE kind = 'gc'"), [("housekeeping",)])
        self.assertGreater(one(path, seen("housekeeping", "housekeeping")), 0)


class LateReads(Sampled):
    """Native samples go on while the thread that reads Python is held up."""

    TARGET = """
        import ctypes, sys, threading
        libc = ctypes.CDLL(None)
        libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
        def park():
            threading.Event().wait()
        print("ready", flush=True)
        for name in sys.stdin:
            threading.Thread(target=park, name=name.strip(), daemon=True).start()"""

    def setUp(self):
        super().setUp()
        self.hold = self.tmp / "hold"
        self.target = self.ready(*self.plain_python(self.TARGET))
        self.env = {**os.environ, "LD_PRELOAD": BUILD / "tests/sampled/slow_reads.so", "FAKE_SLOW_READS": self.hold,
                    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}

    def native_stacks(self, path, thread):
        return one(path, "SELECT count(*) FROM stacks WHERE thread = ? AND module NOT NULL", thread)

    def test_a_python_thread_has_no_native_stack_before_the_first_read(self):
        self.hold.touch()
        recorder = self.begin(self.target, env=self.env)
        time.sleep(0.4)
        self.hold.unlink()
        self.await_capture(seen("<module>", "MainThread"))
        path = self.finish(recorder)
        self.assertEqual(self.native_stacks(path, "MainThread"), 0)
        self.assertGreater(one(path, "SELECT count(*) FROM stacks WHERE tid != pid AND module NOT NULL"), 0)

    def test_nor_has_one_that_starts_during_a_late_read(self):
        recorder = self.begin(self.target, env=self.env)
        self.await_capture(seen("<module>", "MainThread"))
        self.hold.touch()
        self.tell(self.target, "late")
        time.sleep(0.8)
        self.hold.unlink()
        self.await_capture(seen("park", "late"))
        self.assertEqual(self.native_stacks(self.finish(recorder), "late"), 0)

    def test_a_read_that_hangs_does_not_keep_back_the_native_threads(self):
        self.hold.touch()
        recorder = self.begin(self.target, env=self.env)
        self.await_capture("SELECT count(*) FROM stacks WHERE tid != pid AND function LIKE '%pause'")
        self.hold.unlink()
        self.await_capture(seen("<module>", "MainThread"))
        self.assertEqual(one(self.finish(recorder), TWO_STACKS_AT_ONCE), 0)


class Places(Sampled):
    def test_a_program_that_loads_python_in_the_window_and_calls_back(self):
        library = Path(sysconfig.get_config_var("LIBDIR"), "libpython{}.{}.so.1.0".format(*sys.version_info))
        if not library.exists():
            self.skipTest("needs this Python's shared library")
        target = self.ready(EMBEDDER, library, env={**os.environ, "PYTHONHOME": sys.base_prefix})
        recorder = self.begin(target)
        self.tell(target, "")
        callbacks = "FROM stacks WHERE function = 'probe' AND thread = 'streaming'"
        self.await_capture(f"SELECT max(end_ns) - min(start_ns) > 4e8 {callbacks}")
        path = self.finish(recorder)
        self.assertLess(one(path, f"SELECT total(duration_ns) / (max(end_ns) - min(start_ns)) {callbacks}"), 0.8)
        self.assertEqual(rows(path, "SELECT name FROM processes"), [("embedder",)])
        self.assertEqual(one(path, TWO_STACKS_AT_ONCE), 0)

    @needs_root
    def test_a_deleted_python_in_a_container(self):
        if subprocess.run(["unshare", "-pfm", "true"], capture_output=True).returncode:
            self.skipTest("needs namespaces")
        program = shutil.copy(os.path.realpath("/usr/bin/python3"), self.tmp / "python3")
        outer = self.ready("unshare", "-pfm", "--mount-proc", program, self.write("app.py", PARKED))
        os.unlink(program)
        pid = child_of(outer.pid)
        path = self.record_until(pid, seen("park", "detector"))
        other = max(set(map(int, os.listdir(f"/proc/{pid}/task"))) - {pid})
        self.assertEqual(set(rows(path, "SELECT process, thread, tid FROM stacks")),
                         {("app.py", "MainThread", pid), ("app.py", "detector", other)})

    def test_a_process_that_cannot_be_entered(self):
        fchmod = next(number for number, (_, name) in NEEDED.items() if name == "fchmod")
        target = self.python(PARKED, before=[ORDINARY, f"deny:{fchmod}", "exec"])
        path = self.record_until(target, seen("park", "detector"))
        self.assertIn("seccomp", notes(path)["not-traced"])
        self.assertFalse(has_agent(target.pid))
        self.assert_exits_cleanly(target)

    @needs_root
    def test_memory_that_is_closed_gives_the_other_lanes_and_one_note(self):
        closing = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); " f"time.sleep({0.6 * PATIENCE})"
        self.dstop("--bounding-set=-sys_ptrace", SANITIZED, "record", "--no-meters", "--", sys.executable, "-c",
                   closing, binary="setpriv")
        path = self.tmp / "capture.db"
        # It is sampled while it starts, and a sample may be torn then.
        self.assertEqual({name for name in notes(path) if name.startswith("python")} - {"python-torn"},
                         {"python-memory"})
        self.assertIn("SYS_PTRACE", notes(path)["python-memory"])
        self.assertGreater(one(path, "SELECT count(*) FROM coverage WHERE source = 'cpu'"), 0)
