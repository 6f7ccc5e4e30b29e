"""Sampled stacks of real C and C++ programs, with every level of rights."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import unittest
from collections import Counter, defaultdict, namedtuple
from contextlib import closing
from pathlib import Path

from harness import BUILD, PATIENCE, ROOT, SANITIZED, Case, needs_root, wait_for

PROGRAMS = BUILD / "tests" / "native"
SOURCES = ROOT / "tests" / "programs" / "native"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
needs_perf = unittest.skipUnless(PARANOID.exists() and "Seccomp:\t0" in Path("/proc/self/status").read_text(),
                                 "needs perf")
USERS_MAY = PARANOID.exists() and int(PARANOID.read_text()) <= 2 and (not YAMA.exists() or YAMA.read_text() == "0\n")
# A thread called nap is now and then found awake, so its first few samples do not tell where it usually is.
TOO_FEW_NAPS = "SELECT count(*) > 0 AND total(end_ns - start_ns) < 5e8 FROM stacks WHERE thread = 'nap'"
Frame = namedtuple("Frame", "function file line module")


def line_of(source, name):
    """The number of the line whose comment is that name."""
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if re.search(rf"; (/\* {name} \*/|// {name})$", line))


def own_frames(stack, source):
    return [(frame.function, frame.line) for frame in stack if frame.file.endswith("/" + source)]


@needs_root
@needs_perf
class NativeCase(Case):
    def ready(self, *command):
        target = self.start(*command)
        self.assertEqual(target.stdout.readline(), "ready\n")
        return target

    def tell(self, target, line):
        print(line, file=target.stdin, flush=True)

    def load(self, target, path):
        self.tell(target, path)
        self.assertEqual(target.stdout.readline(), "ready\n")

    def begin(self, pid, *options, under=(), binary=SANITIZED):
        self.capture = self.tmp / f"{pid}.db"
        self.recorder = self.start(*under, binary, "record", "-p", pid, "-d", "100", "-o", self.capture,
                                   *options, stderr=subprocess.PIPE)
        while "Recording" not in (line := self.recorder.stderr.readline()):
            self.assertTrue(line, "dstop ended")

    def query(self, text):
        with closing(sqlite3.connect(f"file:{self.capture}?mode=ro", uri=True, timeout=20)) as capture:
            return capture.execute(text).fetchall()

    def peek(self, text):
        """A capture has no journal, so a read can meet a commit that is half written."""
        try:
            return self.query(text)
        except sqlite3.DatabaseError:
            return []

    def wait_until_seen(self, *functions):
        """Reads the capture as it grows, so that no test has to guess how long to record."""
        def seen():
            names = [name or "" for name, in self.peek(
                "SELECT DISTINCT f.function FROM stacks JOIN stack_frames f USING (stack)")]
            return all(any(re.fullmatch(wanted, name) for name in names) for wanted in functions)
        wait_for(seen, f"samples of {functions}")

    def end(self):
        """Returns each thread's time by stack, innermost frame first."""
        self.recorder.send_signal(signal.SIGINT)
        errors = self.recorder.communicate(timeout=60 * PATIENCE)[1]
        self.assertEqual(self.recorder.returncode, 0, errors)
        self.notes = dict(self.query("SELECT id, text FROM notes"))
        frames = defaultdict(list)
        for stack, *frame in self.query("SELECT stack, function, file, line, module FROM stack_frames "
                                        "WHERE stack IN (SELECT stack FROM stacks) ORDER BY depth"):
            frames[stack].append(Frame(*frame))
        threads, ends = defaultdict(Counter), {}
        for tid, name, start_ns, end_ns, stack in self.query(
                "SELECT tid, thread, start_ns, end_ns, stack FROM stacks ORDER BY start_ns"):
            self.assertGreaterEqual(start_ns, ends.get(tid, 0), f"{name} has two stacks at once")
            ends[tid] = end_ns
            threads[name][tuple(frames[stack])] += end_ns - start_ns
        return threads

    def record(self, pid, *functions, **options):
        self.begin(pid, **options)
        self.wait_until_seen(*functions)
        wait_for(lambda: self.peek(TOO_FEW_NAPS) == [(0,)], "enough samples of nap")
        return self.end()

    def usual(self, threads, name):
        self.assertIn(name, threads)
        return threads[name].most_common(1)[0][0]

    def check_workers(self, threads, *names):
        for name in names:
            inlined = [("churn", line_of("workers.c", "churn"))] if name == "spin" else []
            self.assertEqual(own_frames(self.usual(threads, name), "workers.c"),
                             [*inlined, (name, line_of("workers.c", name)), ("run", line_of("workers.c", "run"))])
            self.assertNotEqual(self.usual(threads, name)[-1].file, "[truncated]")

    def share(self, *names):
        """Copies programs to where any user can run them."""
        self.tmp.chmod(0o777)
        return [Path(shutil.copy(name, self.tmp)) for name in names]


class Programs(NativeCase):
    def test_threads_that_run_sleep_lock_and_hang_are_found_at_their_lines(self):
        for build in ("O2", "O0"):
            with self.subTest(build):
                names = ("spin", "nap", "lock", "hang")
                target = self.ready(PROGRAMS / f"workers-{build}", *names, "vary", "dstop-agent", "calls")
                threads = self.record(target.pid, *names, "vary", "calls")
                self.check_workers(threads, *names)
                self.assertEqual(own_frames(self.usual(threads, "vary"), "workers.c")[0],
                                 ("vary", line_of("workers.c", "vary")))
                self.assertNotIn("dstop-agent", threads)
                self.assertNotIn("no-symbols", self.notes)
                (from_ns, to_ns), = self.query("SELECT start_ns, end_ns FROM coverage WHERE source = 'stacks'")
                (last_ns,), = self.query("SELECT max(end_ns) FROM stacks WHERE thread = 'hang'")
                self.assertLess(from_ns, last_ns)
                self.assertEqual(last_ns, to_ns)
                self.assertEqual(target.communicate("")[0], "interrupted 0\n")

    @unittest.skipUnless((PROGRAMS / "stages-O0").exists(), "needs a C++ compiler")
    def test_cpp_is_demangled_and_followed_through_its_standard_library(self):
        names = {"nap": "nap(int)", "lock": "lock()", "wait": "wait()", "get": "get()"}
        for build in ("O2", "O0"):
            target = self.ready(PROGRAMS / f"stages-{build}")
            threads = self.record(target.pid, *(f"camera::Stage::{name}.*" for name in names))
            for name, function in names.items():
                self.assertEqual(own_frames(self.usual(threads, name), "stages.cpp")[0],
                                 (f"camera::Stage::{function}", line_of("stages.cpp", name)))

    def test_missing_lines_and_symbols_are_left_empty_and_noted(self):
        for build, functions, note in (("symbols", ["lock", "run"], "no line tables"),
                                       ("stripped", [None, None], "no symbols")):
            program = str(PROGRAMS / f"workers-{build}")
            threads = self.record(self.ready(program, "lock").pid, ".*mutex_lock")
            self.assertEqual([frame for frame in self.usual(threads, "lock") if frame.module == program],
                             [Frame(function, program, None, program) for function in functions])
            self.assertIn(f"{program} has {note}", self.notes["no-symbols"])

    @unittest.skipUnless(shutil.which("objcopy"), "needs binutils")
    def test_debug_information_in_a_file_beside_it(self):
        for command in ("--only-keep-debug", PROGRAMS / "workers-O2", "split.debug"), (
                "--strip-all", "--add-gnu-debuglink=split.debug", PROGRAMS / "workers-O2", "split"):
            subprocess.run(["objcopy", *command], cwd=self.tmp, check=True)
        self.check_workers(self.record(self.ready(self.tmp / "split", "lock").pid, "lock"), "lock")
        (self.tmp / "split.debug").unlink()
        os.mkfifo(self.tmp / "split.debug")
        self.record(self.ready(self.tmp / "split", "lock").pid, ".*mutex_lock")
        self.assertIn("no symbols", self.notes["no-symbols"])

    def test_a_thread_that_has_long_been_asleep_is_followed_when_it_wakes(self):
        target = self.ready(PROGRAMS / "workers-O2", "late")
        self.begin(target.pid)
        self.wait_until_seen("late")
        self.tell(target, "")
        self.wait_until_seen("idle")
        self.assertLessEqual({"late", "idle"}, {own_frames(stack, "workers.c")[0][0] for stack in self.end()["late"]})

    def test_short_bursts_go_to_the_code_that_ran_and_not_to_the_sleep_between_them(self):
        self.begin(self.ready(PROGRAMS / "workers-O2", "burst", "burst", "burst", "burst").pid)
        ran = "SELECT total(duration_ns) / 1000 FROM states WHERE thread = 'burst' AND state = 'running'"
        wait_for(lambda: self.peek(ran) > [(800_000,)], "enough bursts")
        self.end()
        running, asleep = Counter(), Counter()
        for line in self.dstop("export", self.capture, "-o", "-", "--format", "folded").stdout.splitlines():
            stack, time_us = line.rsplit(" ", 1)
            place = next((name for name in ("prepare", "work", "usleep") if f";{name} (" in stack), None)
            if stack.endswith("[wait: sleep]"):
                asleep[place] += int(time_us)
            elif not stack.endswith("]"):
                running[place] += int(time_us)
        (ran_us,), = self.query(ran)
        self.assertAlmostEqual((running["prepare"] + running["work"]) / ran_us, 1, delta=0.2, msg=running)
        self.assertAlmostEqual(running["prepare"] / ran_us, 0.25, delta=0.15, msg=running)
        self.assertEqual(asleep["prepare"] + asleep["work"], 0)
        self.assertGreater(asleep["usleep"], 5 * ran_us)

    def test_a_native_thread_that_calls_back_into_python_has_one_stack_at_a_time(self):
        script = f"""
import ctypes, sys, time
library = ctypes.CDLL("{PROGRAMS}/libfirst.so")
@ctypes.CFUNCTYPE(None)
def callback():
    time.sleep(0.08)
library.start_calling(callback)
print("ready", flush=True)
sys.stdin.read()
"""
        self.record(self.ready(sys.executable, "-c", script).pid, "callback", "first")
        self.assertEqual(self.query("SELECT count(DISTINCT tid) FROM stacks JOIN stack_frames f USING (stack) "
                                    "WHERE f.function IN ('callback', 'first')"), [(1,)])

    def test_no_stacks(self):
        self.begin(self.ready(PROGRAMS / "workers-O2", "lock").pid, "--no-stacks")
        time.sleep(0.1)
        self.assertEqual(self.end(), {})


class Files(NativeCase):
    def test_libraries_that_come_and_go_keep_their_own_names(self):
        loader, dstop, first, other = self.share(PROGRAMS / "loader", SANITIZED, PROGRAMS / "libfirst.so",
                                                 PROGRAMS / "libother.so")
        for under in [(), NOBODY] if USERS_MAY else [()]:
            target = self.ready(*under, loader)
            self.begin(target.pid, under=under, binary=dstop)
            self.load(target, first)
            self.wait_until_seen("first")
            self.load(target, f"memfd {other}")
            self.wait_until_seen("other")
            self.assertEqual({(frame.function, frame.module) for stack in self.end()["loader"] for frame in stack
                              if frame.line == line_of("plugin.c", "plugin") and frame.file.endswith("plugin.c")},
                             {("first", str(first)), ("other", "/memfd:plugin")})

    @unittest.skipUnless(USERS_MAY, "needs a kernel that lets a user watch their own processes")
    def test_a_user_unwinds_through_a_library_that_was_replaced(self):
        loader, dstop, library = self.share(PROGRAMS / "loader", SANITIZED, PROGRAMS / "libfirst.so")
        target = self.ready(*NOBODY, loader)
        self.load(target, library)
        library.unlink()
        shutil.copy(PROGRAMS / "libother.so", library)
        stack = self.usual(self.record(target.pid, "usleep", under=NOBODY, binary=dstop), "loader")
        self.assertEqual([frame.function for frame in stack if frame.module == str(library)], [None, None])
        self.assertEqual([function for function, _ in own_frames(stack, "loader.c")], ["main"])
        self.assertIn("could not be read", self.notes["no-symbols"])

    def test_a_deleted_program_in_a_container(self):
        script = 'mount -t tmpfs none "$0" && cp "$1" "$0/app" && exec "$0/app" spin lock'
        (inside := self.tmp / "inside").mkdir()
        if subprocess.run(["unshare", "-pfm", "true"], capture_output=True).returncode:
            self.skipTest("needs namespaces")
        outer = self.ready("unshare", "-pfm", "--mount-proc", "sh", "-c", script, inside, PROGRAMS / "workers-O2")
        pid = int(subprocess.check_output(["pgrep", "-P", str(outer.pid)]))
        os.unlink(f"/proc/{pid}/root{inside}/app")
        shutil.copy(PROGRAMS / "loader", f"/proc/{pid}/root{inside}/app")
        self.check_workers(self.record(pid, "spin", "lock"), "spin", "lock")


class Rights(NativeCase):
    @unittest.skipUnless(USERS_MAY, "needs a kernel that lets a user watch their own processes")
    def test_a_user_samples_many_threads_with_few_descriptors(self):
        workers, dstop = self.share(PROGRAMS / "workers-O2", SANITIZED)
        target = self.ready(*NOBODY, workers, "spin", "lock", *["idle"] * 100)
        self.begin(target.pid, under=NOBODY, binary=dstop)
        self.wait_until_seen("spin", "lock")
        wait_for(lambda: self.peek("SELECT count(DISTINCT tid) FROM stacks") == [(103,)], "every thread")
        links = [os.readlink(link) for link in Path(f"/proc/{self.recorder.pid}/fd").iterdir() if link.exists()]
        self.assertLess(sum("/task/" in link for link in links), 20)
        self.check_workers(self.end(), "spin", "lock", "idle")
        self.assertNotIn("cpu-sampled", self.notes)

    def test_in_a_time_namespace(self):
        under = ["unshare", "--time", "--monotonic", "100000"]
        entered = subprocess.run([*under, "readlink", "/proc/self/ns/time"], capture_output=True, text=True)
        if entered.returncode or entered.stdout.strip() == os.readlink("/proc/self/ns/time"):
            self.skipTest("needs the right to make a time namespace, and a kernel on which exec enters it")
        self.check_workers(self.record(self.ready(PROGRAMS / "workers-O2", "spin").pid, "spin", under=under), "spin")

    def test_on_a_kernel_with_no_scheduler_statistics(self):
        target = self.ready(PROGRAMS / "workers-O2", "spin", "nap", "lock")
        (self.tmp / "zeros").write_text("0 0 0\n")
        script = f'for at in /proc/{target.pid}/task/*/schedstat; do mount --bind zeros $at || exit; done; exec "$@"'
        under = ["unshare", "-m", "sh", "-c", script, "sh"]
        if subprocess.run([*under, "true"], capture_output=True, cwd=self.tmp).returncode:
            self.skipTest("needs the right to mount over a file of /proc")
        self.check_workers(self.record(target.pid, "spin", "nap", "lock", under=under), "spin", "nap", "lock")
