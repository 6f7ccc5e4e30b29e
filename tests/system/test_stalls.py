"""Stalls of real programs, each with a known cause and a length that the program measured itself."""

import signal
import sys
import unittest

import zoo
from harness import PATIENCE, TRACES, needs_root, needs_traces
from hiccups import PROGRAMS, HiccupCase, go_first_on_one_core, line_of, site_of

STALL_S = 0.12 * PATIENCE
CALM_S = 0.25 * PATIENCE
# What a loaded machine does to a frame is real, so a run with another cause is made again.
TRIES = 3
REPORTED = {"sleep": "work"}
OWN = ("work", "sleep", "input")


class Causes(HiccupCase):
    def attempt(self, target, check):
        for tries_left in reversed(range(TRIES)):
            try:
                return check(self.watch(target, "-d", "1m", "-o", "stalls.db", "-f"))
            except AssertionError:
                if not tries_left:
                    raise

    def stop(self, target, recorder):
        self.stall(target, "calm", 0.1)
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        return self.report("stalls.db")["stalls"]

    def check_causes(self, target, name, thread, causes):
        def check(recorder):
            timed = {}
            for cause in causes:
                self.stall(target, "calm", CALM_S)
                timed[cause] = self.stall(target, cause, STALL_S)
            stalls = self.stop(target, recorder)
            for cause in causes:
                stall = self.assert_found("stalls.db", stalls, timed[cause], name)
                self.assertEqual((stall["cause"], site_of(stall)), (REPORTED.get(cause, cause), line_of(cause)), stall)
                self.assertEqual(stall["culprit"]["name"], thread if cause in OWN else "housekeeping")
                self.assertEqual((stall["pid"], stall["culprit"]["pid"]), (target.pid, target.pid))
                self.assertAlmostEqual(stall["usual_ns"], 20e6, delta=2e6)
            self.assertEqual(len([stall for stall in stalls if stall["cause"] != "core"]), len(causes), stalls)
            lengths = [stall["length_ns"] for stall in stalls]
            self.assertEqual(lengths, sorted(lengths, reverse=True))
        self.attempt(target, check)

    def test_a_gstreamer_pipeline_has_one_stall_for_each_event(self):
        self.check_causes(self.spawn("gst", HICCUPS_GARBAGE="2500000"), "out", "before:src",
                          ("collection", "gil", "lock", "sleep"))

    def test_ranges(self):
        self.check_causes(self.spawn("range"), "frame", "camera", ("work", "input", "lock"))

    @needs_root
    def test_a_loop_with_no_ranges(self):
        self.check_causes(self.spawn("loop"), "camera", "camera", ("gil", "work"))

    @needs_root
    def test_a_lost_core_is_named_with_who_had_it(self):
        stranger = self.start(sys.executable, PROGRAMS / "hog.py", preexec_fn=go_first_on_one_core)
        target = self.spawn("range", prepare=go_first_on_one_core, HICCUPS_HOG=str(PROGRAMS / "hog.py"))

        def check(recorder):
            self.stall(target, "calm", CALM_S)
            own = self.stall(target, "core", STALL_S)
            self.stall(target, "calm", CALM_S)
            self.order(target, "calm", STALL_S)
            print(STALL_S, file=stranger.stdin, flush=True)
            stranger.stdout.readline()
            other = tuple(map(float, target.stdout.readline().split()))
            stalls = self.stop(target, recorder)
            stall = self.assert_found("stalls.db", stalls, own, "frame")
            self.assertEqual((stall["cause"], site_of(stall)), ("core", line_of("core")), stall)
            stall = self.assert_found("stalls.db", stalls, other, "frame")
            self.assertEqual((stall["cause"], stall["culprit"]), ("core", None))
            self.assertIn("not recorded", stall["evidence"])
        self.attempt(target, check)


@needs_traces
class Files(HiccupCase):
    @zoo.needs_zoo
    def test_steady_gpu_programs_have_none(self):
        for name in ("cameras-30fps", "holoscan-workers", "llm-and-vision", "python-postprocess"):
            with self.subTest(name):
                self.assertEqual(zoo.report(name)["stalls"], [])

    def test_start_up_is_none(self):
        self.assertEqual(self.report(TRACES / "faults" / "startup-dilutes.sqlite")["stalls"], [])


if __name__ == "__main__":
    unittest.main()
