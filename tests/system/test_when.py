"""dstop record --when: what fires it, what does not, and what it refuses."""

import signal
import subprocess
import sys
import unittest

from harness import DSTOP, PATIENCE, SANITIZED
from hiccups import HiccupCase, line_of, site_of

# Far over what a loaded machine does to a frame.
BOUND = f"{0.3 * PATIENCE}s"
STALL_S = 0.4 * PATIENCE


class Waits(HiccupCase):
    """Each wait takes seconds of the clock and little else, so several run side by side."""

    def wait(self, target, when, path, *args, until="Waiting for", binary=DSTOP):
        return self.watch(target, "--when", when, "-o", path, *args, until=until, binary=binary)

    def hear(self, recorder, words):
        self.assertIn(words, recorder.stderr.readline())

    def test_what_fires_it(self):
        gap, slow, hung = self.spawn("gst", 30), self.spawn("range", 30), self.spawn("gst", 30)
        recorders = [self.wait(gap, f"gap > {BOUND}", "gap.db", binary=SANITIZED),
                     self.wait(slow, f"infer>={BOUND}", "slow.db"), self.wait(hung, f"gap>{BOUND}", "hung.db")]
        for recorder in recorders:
            self.hear(recorder, "Watching")
        (self.tmp / "slow.db").write_text("came meanwhile")
        self.order(hung, "sleep", 9999)
        self.order(slow, "sleep", STALL_S)
        timed = self.stall(gap, "gil", STALL_S)
        said = [self.finish(recorder) for recorder in recorders]

        self.assertIn("housekeeping held the GIL", said[0])
        report = self.report("gap.db")
        stall = self.assert_found("gap.db", report["stalls"], timed, "out")
        self.assertEqual((stall["cause"], stall["culprit"]["name"], site_of(stall)),
                         ("gil", "housekeeping", line_of("gil")))
        self.assertGreater(report["window_ns"] - stall["at_ns"] - stall["length_ns"], 1e9)

        self.assertEqual((self.tmp / "slow.db").read_text(), "came meanwhile")
        self.assertIn("dstop open slow.db.2", said[1])
        self.assertEqual(site_of(self.report("slow.db.2")["stalls"][0]), line_of("sleep"))

        stall = self.report("hung.db")["stalls"][0]
        self.assertEqual((stall["name"], stall["unended"], site_of(stall)), ("out", True, line_of("sleep")))

    def test_what_does_not(self):
        calm, ended, finished, stopped = (self.spawn(form, 30) for form in ("range", "range", "gst", "range"))
        slow, named = self.spawn("gst", 10), self.spawn("gst", 30)
        (self.tmp / "old.db").write_text("old")
        when = f"gap>{BOUND}"
        recorders = {"slow": self.wait(slow, "gap>50ms", "slow.db"), "named": self.wait(named, "nfer>40ms", "named.db"),
                     "calm": self.wait(calm, when, "old.db", "-f", "-d", "2s"),
                     "finished": self.wait(finished, when, "finished.db", "-d", f"{4 * PATIENCE}s"),
                     "ended": self.wait(ended, when, "ended.db"), "stopped": self.wait(stopped, when, "stopped.db")}
        self.hear(recorders["finished"], "Watching out")
        self.order(finished, "end", 0)
        self.hear(recorders["ended"], "Watching frame")
        ended.stdin.close()
        recorders["stopped"].send_signal(signal.SIGINT)

        self.assertIn("so no file was written", self.finish(recorders["calm"], 3))
        self.assertIn("the target ended", self.finish(recorders["ended"], 3))
        self.assertIn("the wait was stopped", self.finish(recorders["stopped"], 3))
        self.finish(recorders["finished"], 3)
        self.assertRegex(self.finish(recorders["slow"], 2), r"out usually has a gap of (9\d\.\d|10\d) ms.*'gap>3\d0ms'")
        said = self.finish(recorders["named"], 2)
        for name in ("cam", "before", "infer", "infer.src", "on_buffer", "out"):
            self.assertIn(name, said.split("The names are: ")[1].split(". See")[0].split(", "))
        self.assertEqual([path.name for path in self.tmp.iterdir()], ["old.db"])
        self.assertEqual((self.tmp / "old.db").read_text(), "old")


class Refusals(HiccupCase):
    def refuse(self, *args, status):
        """The command would leave a file, had it been started."""
        said = self.dstop("record", *args, "--", "touch", "started", status=status).stderr
        self.assertFalse((self.tmp / "started").exists())
        return said

    def test_a_trigger_that_cannot_be_parsed(self):
        for when, words in (("gap>150", "150ms or 150s"), ("gap<5ms", "too long"), (">5ms", "before '>'"),
                            ("gap>soon", "not 'soon'"), ("gap>0ms", "above zero")):
            self.assertIn(words, self.refuse("--when", when, status=2))
        self.assertIn("one trigger", self.refuse("--when", "gap>1s", "--when", "a>1s", status=2))

    def test_a_sign_that_the_shell_took(self):
        done = subprocess.run(f"{DSTOP} record --when gap>150ms -- {sys.executable}", shell=True, cwd=self.tmp,
                              capture_output=True, text=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("Quote it", done.stderr)

    def test_an_output_that_cannot_be_written(self):
        (self.tmp / "capture.db").write_text("old")
        self.assertIn("exists", self.refuse("--when", "gap>1s", status=1))
        self.assertIn("cannot create", self.refuse("--when", "gap>1s", "-o", "no/such.db", status=1))
        self.assertEqual((self.tmp / "capture.db").read_text(), "old")


if __name__ == "__main__":
    unittest.main()
