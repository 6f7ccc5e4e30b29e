"""--counters, with a fake of CUPTI's PM sampling whose load is a square wave on the monotonic clock."""

import fcntl
import os
import re
import signal
import subprocess
from pathlib import Path

from counting import KEYS, helper_of, losses, readings
from harness import BUILD, PATIENCE, ROOT, SANITIZED, wait_for
from pane import open_pane
from recording import Recording, notes, one, rows

PM = BUILD / "tests" / "counters"
SAMPLED = "SELECT count(*) > 20 FROM samples WHERE meter = 'gpu.sm_active'"
# Its ranges are named by their time, which ties the capture's axis to the monotonic clock.
TARGET = """
    import time
    say('ready')
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        nvtx.push(b'at ' + '_'.join(str(time.monotonic_ns())).encode().translate(bytes.maketrans(
            b'0123456789', b'abcdefghij')))
        nvtx.pop()
"""


class Counters(Recording):
    def setUp(self):
        super().setUp()
        self.target = self.python(TARGET)

    def faking(self, fault="", **more):
        return {**os.environ, "LD_LIBRARY_PATH": str(PM), "FAKE_PM": fault, "FAKE_PM_LOCK": str(self.tmp / "lock"),
                **{name: str(value) for name, value in more.items()}}

    def counted(self, fault="", *options, seconds=0.3, name="capture.db", **more):
        self.said = self.dstop("record", "-p", self.target.pid, "-d", seconds, "-o", name, "-f", "--no-meters",
                               "--counters", *options, env=self.faking(fault, **more)).stderr
        return self.tmp / name

    def counting(self, fault="", **more):
        recorder = self.start(SANITIZED, "record", "-p", self.target.pid, "-d", "10m", "-f", "--no-meters",
                              "--counters", stderr=subprocess.PIPE, env=self.faking(fault, **more))
        self.assertIn("Recording", recorder.stderr.readline())
        return recorder

    def hardware_is_free(self):
        with open(self.tmp / "lock") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    def keys(self, capture):
        return [key for key, in rows(capture, "SELECT DISTINCT meter FROM samples WHERE meter LIKE 'gpu%' ORDER BY 1")]

    def assert_tiled(self, capture):
        """From the first sample to the window's end, each instant is either sampled or lost."""
        spans = sorted(readings(capture) + losses(capture))
        self.assertEqual([span[1] for span in spans[:-1]], [span[0] for span in spans[1:]])
        self.assertAlmostEqual(spans[-1][1], one(capture, "SELECT end_ns FROM capture"), delta=500_000)

    def assert_other_lanes(self, capture):
        self.assertGreater(one(capture, "SELECT count(*) FROM ranges"), 3)
        self.assertIsNone(self.target.poll())
        self.assertEqual(rows(capture, "SELECT text FROM notes WHERE level = 'incomplete' AND id != 'cut-short'"), [])

    def test_the_lanes_cover_the_window_on_the_axis_of_the_events(self):
        capture = self.counted()
        self.assertEqual(self.keys(capture), KEYS)
        self.assertEqual([name for name in notes(capture) if "counters" in name], [])
        self.assert_tiled(capture)
        self.assertEqual(readings(capture)[0][0], 0)
        for key, busy in zip(KEYS, (600, 800, 100, 400)):
            self.assertEqual({value for _, _, value in readings(capture, key)}, {0, busy})
        digits = str.maketrans("abcdefghij", "0123456789", "at _"[1:])
        zero_ns = max(int(name[3:].translate(digits)) - start_ns
                      for name, start_ns in rows(capture, "SELECT name, start_ns FROM ranges WHERE name LIKE 'at %'"))
        doubt_ns = 200_000 * PATIENCE  # the target reads the clock before it makes its range
        for start_ns, end_ns, value in readings(capture):
            if end_ns - start_ns > 2 * doubt_ns:
                for time_ns in start_ns + doubt_ns, end_ns - doubt_ns:
                    self.assertEqual(value > 0, (time_ns + zero_ns) % 20_000_000 < 10_000_000)
        self.assertLess(len(readings(capture)), 300, "equal samples are merged")
        self.assertTrue(self.hardware_is_free())

    def test_each_refusal_gives_the_other_lanes_and_one_line_with_the_fix(self):
        (self.tmp / "proc").mkdir()
        (self.tmp / "proc" / "meminfo").write_text("MemTotal: 8000000 kB\nMemAvailable: 204800 kB\n")
        for fault, options, more, words in (
                ("no-right", (), {}, "only root.*sudo"),
                ("no-gpu", (), {}, "no GPU.*CUDA_VISIBLE_DEVICES"),
                ("no-metric", (), {}, "refuses every metric.*--cupti"),
                ("no-memory", (), {}, "too little free memory.*Free some"),
                ("other-clock", (), {}, "clock.*--cupti"),
                ("", ("--cupti", "/dev/null"), {}, "not a shared library.*Name a file"),
                ("old", (), {}, "CUPTI 12.6.*is older.*--cupti"),
                ("", (), {"DSTOP_BOARD_ROOT": self.tmp}, "only 200 MiB.*Free 512 MiB"),
                ("", (), {"FAKE_PM_GPUS": 2}, "several GPUs.*CUDA_VISIBLE_DEVICES=0")):
            with self.subTest(words):
                capture = self.counted(fault, *options, seconds=0.15, **more)
                self.assertRegex(notes(capture)["no-counters"], "^no hardware counters: .*" + words)
                self.assertEqual(len(re.findall("hardware counters", self.said)), 1)
                self.assertEqual(self.keys(capture), [])
                self.assert_other_lanes(capture)

    def test_a_refused_metric_leaves_the_others(self):
        capture = self.counted("orin-12.6")
        self.assertEqual(self.keys(capture), KEYS[1:])
        self.assertRegex(notes(capture)["counters-refused"], "no counter for memory bandwidth.*JetPack 7")

    def test_a_second_recording_is_told_and_the_first_goes_on(self):
        first = self.counting()
        self.await_capture(SAMPLED)
        self.target = self.python(TARGET)
        self.assertRegex(notes(self.counted(name="second.db"))["no-counters"], "another tool is using them")
        self.assertNotIn("no-counters", notes(self.finish(first)))

    def test_a_crash_costs_only_the_rest_of_these_lanes(self):
        recorder = self.counting("crash")
        self.await_capture("SELECT count(*) FROM notes WHERE id = 'no-counters'")
        capture = self.finish(recorder)
        self.assertRegex(notes(capture)["no-counters"], "crashed in their helper process.*Segmentation")
        self.assertLess(max((end for _, end, _ in readings(capture)), default=0), 250e6)
        self.assert_other_lanes(capture)

    def test_a_hung_helper_is_ended_with_the_window_and_its_time_is_lost(self):
        recorder = self.counting("hang")
        self.await_capture("SELECT max(end_ns) > 4e8 FROM ranges")
        capture = self.finish(recorder)
        self.assertTrue(self.hardware_is_free())
        self.assertGreater(losses(capture)[-1][1] - losses(capture)[-1][0], 1e8)
        self.assert_tiled(capture)

    def test_an_overflow_is_lost_time_and_sampling_goes_on(self):
        recorder = self.counting("overflow")
        self.await_capture("SELECT count(*) FROM notes WHERE id = 'counters-lost'")
        capture = self.finish(recorder)
        self.assert_tiled(capture)
        self.assertGreater(readings(capture)[-1][1], losses(capture)[0][1])
        for key in KEYS:
            self.assertEqual(losses(capture, key), losses(capture))

    def test_a_buffer_that_always_overflows_is_given_up(self):
        recorder = self.counting("always-overflow")
        self.await_capture("SELECT count(*) FROM notes WHERE id = 'no-counters'")
        self.assertRegex(notes(self.finish(recorder))["no-counters"], "keeps overflowing")

    def test_a_slow_helper_drops_samples_and_says_so(self):
        capture = self.counted("slow", seconds=0.8)
        self.assert_tiled(capture)
        self.assertRegex(notes(capture)["counters-lost"], "were lost.*free core")
        for start_ns, end_ns, count in losses(capture):
            self.assertAlmostEqual(count, (end_ns - start_ns) / 100_000, delta=1)

    def test_a_value_that_cannot_be_right_is_lost_and_not_zero(self):
        capture = self.counted("nan")
        self.assertEqual({value for _, _, value in readings(capture)}, {800})
        self.assertGreater(len(losses(capture)), 5)

    def test_the_hardware_is_free_however_dstop_ends(self):
        for number in signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV:
            with self.subTest(number):
                recorder = self.counting()
                helper = helper_of(recorder)
                self.assertEqual(Path(f"/proc/{helper}/oom_score_adj").read_text(), "1000\n")
                self.assertFalse(self.hardware_is_free())
                recorder.send_signal(number)
                recorder.wait()
                wait_for(self.hardware_is_free, "the helper to end")
                self.target = self.python(TARGET)
        self.assertEqual(self.keys(self.counted()), KEYS)

    def test_a_recording_waits_for_the_helper_of_a_killed_one(self):
        recorder = self.counting("slow-end")
        self.target = self.python(TARGET)
        recorder.kill()
        capture = self.counted()
        self.assertNotIn("no-counters", notes(capture))
        self.assertEqual(readings(capture)[0][0], 0)

    def test_a_process_that_cannot_be_entered_has_them_too(self):
        first = self.begin(self.target)
        capture = self.counted("", "--no-stacks", name="second.db")
        self.finish(first)
        self.assertEqual(self.keys(capture), KEYS)

    def test_a_key_starts_and_stops_them_in_live_mode(self):
        with open(self.tmp / "lock", "w") as other_tool:
            fcntl.flock(other_tool, fcntl.LOCK_EX)
            pane = open_pane(self, SANITIZED, "-p", self.target.pid, "--no-meters", LD_LIBRARY_PATH=PM,
                             FAKE_PM_LOCK=self.tmp / "lock")
            pane.expect("LIVE")
            pane.type("C")
            pane.expect("another tool is using them")
        pane.type("C")
        pane.expect(r"SMs active +[1-8]\d%")
        self.assertNotIn("another tool", pane.screen())
        pane.type("C")
        pane.expect("counters are off")
        self.assertTrue(self.hardware_is_free())

    def test_of_several_gpus_only_the_pipelines_is_taken(self):
        def replaying():
            return self.python("cuda(); say('ready'); input()",
                               FAKE_CUPTI_REPLAY=ROOT / "tests" / "fixtures" / "cupti" / "parallel")
        recorder = self.begin(replaying())
        uuid = self.await_capture("SELECT uuid FROM gpus")
        self.finish(recorder)
        (self.tmp / "capture.db").unlink()
        self.target = replaying()
        recorder = self.counting(FAKE_PM_GPUS=3, FAKE_PM_UUID=uuid[4:].replace("-", ""))
        self.await_capture(SAMPLED)
        capture = self.finish(recorder)
        self.assertNotIn("no-counters", notes(capture))
        self.assertEqual(self.keys(capture), KEYS)
