"""Real attach to real processes with real NVTX."""

import os
import signal
import stat
import subprocess

from harness import BUILD, DSTOP, wait_for
from recording import FORMS, RUN, Recording, notes, one, rows


class Ranges(Recording):
    def names(self, capture):
        return set(rows(capture, "SELECT kind, pattern, domain, category FROM ranges WHERE NOT cut"))

    def test_every_form_is_recorded_after_a_late_attach_and_again(self):
        target = self.ready(FORMS)
        for _ in range(2):
            capture = self.record(target)
            self.assertEqual(self.names(capture), {
                ("range", "frame ", None, None), ("range", "wide 検出", None, None),
                ("range", "late string", "late domain", "late category"),
                ("span", "(forms, category 3)", None, "3"), ("span", "across threads", None, None)})
            self.assertIn("dstop run", notes(capture)["unnamed-ranges"])
            self.assertGreater(one(capture, "SELECT count(*) FROM events WHERE kind = 'mark'"), 0)
            self.assertEqual(one(capture, "SELECT name FROM threads WHERE tid = pid"), "named thread")
            numbers = [int(name.split()[1]) for name, in rows(
                capture, "SELECT name FROM ranges WHERE pattern = 'frame ' ORDER BY start_ns")]
            self.assertEqual(numbers, list(range(numbers[0], numbers[-1] + 1)))
            self.assertEqual(rows(capture, "SELECT * FROM losses"), [])
        self.assert_exits_cleanly(target)

    def test_run_keeps_the_names_that_are_announced_once(self):
        target = self.ready(*RUN, FORMS)
        capture = self.record(target)
        self.assertIn(("span", "early string", "early domain", "early category"), self.names(capture))
        self.assertNotIn("unnamed-ranges", notes(capture))

    def test_ranges_that_the_window_cuts_are_marked(self):
        target = self.python("""
            nvtx.push(b"before"); say("ready"); frames()
            nvtx.pop(); nvtx.push(b"after"); frames()""")
        recorder = self.begin(target)
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM ranges WHERE name = '(began earlier)'")
        capture = self.finish(recorder)
        end_ns = one(capture, "SELECT end_ns FROM capture")
        self.assertEqual(one(capture, "SELECT start_ns FROM ranges WHERE name = '(began earlier)'"), 0)
        self.assertEqual(rows(capture, "SELECT end_ns, cut FROM ranges WHERE name = 'after'"),
                         [(end_ns, 1)])
        self.assertIn("cut-short", notes(capture))

    def test_a_library_loaded_inside_the_window_is_hooked(self):
        target = self.python("""
            import shutil
            say("ready"); frames()
            shutil.copy(f"{BUILT}/targets/libranges.so", "later.so")
            later = ctypes.CDLL("./later.so")
            while not select.select([0], [], [], 0.005)[0]:
                later.burst(b"later", 1)""")
        recorder = self.begin(target)
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM ranges WHERE name = 'later'")
        self.finish(recorder)

    def test_every_range_of_a_burst_is_kept_or_counted_as_lost(self):
        target = self.python("""
            say("ready"); input(); nvtx.burst(b"x" * 900, 100000); say("done"); frames()""")
        recorder = self.begin(target)
        recorder.send_signal(signal.SIGSTOP)
        self.tell(target, "go")
        target.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        self.await_capture("SELECT count(*) FROM ranges WHERE name = 'frame'")
        capture = self.finish(recorder)
        kept = one(capture, "SELECT count(*) FROM ranges WHERE name LIKE 'xx%'")
        lost = one(capture, "SELECT sum(count) FROM losses")
        self.assertGreater(lost, 0)
        # A range is two records. A lease that lapsed on a slow machine loses the pool as one.
        self.assertTrue(kept == 0 or kept + lost / 2 >= 100000 - 1, (kept, lost))

    def test_a_recorder_that_was_suspended_goes_on_and_marks_the_gap(self):
        target = self.python("gpu = cuda(); say('ready'); frames(gpu)")
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        recorder.send_signal(signal.SIGSTOP)
        wait_for(lambda: "disable" in self.cupti_log(), "the lease to lapse")
        recorder.send_signal(signal.SIGCONT)
        self.await_capture("SELECT max(start_ns) > (SELECT max(end_ns) FROM losses) FROM kernels")
        capture = self.finish(recorder)
        self.assertGreater(one(capture, "SELECT max(end_ns - start_ns) FROM losses"), 1e9)

    def test_the_capture_is_private_and_holds_no_variables(self):
        target = self.ready(FORMS, env={**os.environ, "SECRET_WORD": "swordfish"})
        capture = self.record(target, seconds=0.1)
        self.assertEqual(stat.S_IMODE(capture.stat().st_mode), 0o600)
        self.assertNotIn(b"swordfish", capture.read_bytes())

    def test_the_capture_can_go_to_standard_output_past_a_talking_command(self):
        with open(self.tmp / "piped.db", "wb") as piped:
            subprocess.run([DSTOP, "record", "-o", "-", "--", BUILD / "examples" / "demo", "--seconds", "0.3"],
                           stdout=piped, stderr=subprocess.DEVNULL, check=True)
        self.assertGreater(one(self.tmp / "piped.db", "SELECT count(*) FROM ranges"), 0)


class BadInput(Recording):
    def refusal(self, *args, status=1):
        said = self.dstop(*args, status=status).stderr
        self.assertFalse((self.tmp / "capture.db").exists())
        self.assertEqual(len(said.splitlines()), 1, said)
        return said

    def test_no_such_process(self):
        self.assertIn("there is no process 2147483647", self.refusal("record", "-p", 2147483647))

    def test_a_thread_is_not_a_process(self):
        target = self.python("""
            import threading
            threading.Thread(target=input).start(); say("ready")""")
        tid = max(map(int, os.listdir(f"/proc/{target.pid}/task")), key=lambda t: t != target.pid)
        self.assertIn(f"Use: -p {target.pid}", self.refusal("record", "-p", tid))

    def test_no_such_command(self):
        for command in ("record", "run"):
            self.assertIn("cannot run ./absent", self.refusal(command, "--", "./absent"))

    def test_a_static_program_with_nvtx(self):
        (self.tmp / "static").symlink_to(BUILD / "tests" / "harm" / "ordinary-static")
        self.assertIn("static", self.refusal("record", "-p", self.ready("./static").pid))
        parent = self.ready("sh", "-c", "./static; true")
        self.assertRegex(notes(self.record(parent))["not-traced"], r"\(static\).*static")

    def test_an_output_that_exists_is_kept(self):
        (self.tmp / "old.db").write_text("precious")
        self.assertIn("-f", self.refusal("record", "-p", self.ready(FORMS).pid, "-o", "old.db"))
        self.assertEqual((self.tmp / "old.db").read_text(), "precious")

    def test_wrong_usage(self):
        for args in (["-d", "soon"], ["-d", "0"], ["-p", "12x"], ["-p"], ["--json"], ["--"], ["ls"],
                     ["-p", "1", "--", "true"]):
            self.assertIn("dstop record --help", self.refusal("record", *args, status=2))
