"""The health of real GStreamer pipelines, attached to late, against what each measures itself."""

import json
import shutil
import subprocess
import time
import unittest

from harness import DSTOP, PATIENCE, ROOT, TRACES
from test_stages import MS, PYTHON, TRIES, StagesCase

PATHS = ROOT / "tests" / "programs" / "stages" / "paths.py"
FAULTS = TRACES.parent / "faults" / "cameras.py"
WINDOW_S = 2


@unittest.skipUnless(shutil.which("gst-launch-1.0"), "GStreamer is not installed")
class PathsCase(StagesCase):
    def judge(self, **checks):
        """Runs the cases side by side. One whose figures are off is measured again."""
        checks = {name.replace("_", "-"): check for name, check in checks.items()}
        target = self.spawn(PYTHON, PATHS, *checks)
        pids = json.loads(target.stdout.readline())
        for tries_left in reversed(range(TRIES)):
            self.dstop("record", "-p", target.pid, "-d", f"{WINDOW_S}s", "-o", "paths.db", "-f", binary=DSTOP)
            end = time.monotonic()
            print(end - WINDOW_S, end, file=target.stdin, flush=True)
            truths, found = json.loads(target.stdout.readline()), self.report("paths.db")
            for case, check in list(checks.items()):
                self.truth = truths[case]
                self.paths = {(path["source"], path["sink"]): path
                              for path in found["pipelines"] if path["pid"] == pids[case]}
                self.stages = {stage["name"]: stage for stage in found["stages"] if stage["pid"] == pids[case]}
                self.limit = next((one for one in found["bottlenecks"] if one["pid"] == pids[case]), None)
                try:
                    check()
                    del checks[case]
                except (AssertionError, KeyError, TypeError) as error:
                    if not tries_left:
                        raise AssertionError(f"{case}: {error!r}\n{self.paths}\n{self.truth}") from error
            if not checks:
                return

    def assert_rate(self, path, field, counted):
        self.assertAlmostEqual(path[field] / self.truth["rates"][counted], 1, delta=0.05, msg=field)

    def assert_latency(self, path, counted="out"):
        self.assertIsNotNone(path["latency_ns"])
        low_ns, high_ns = self.truth["latencies"][counted]
        self.assertTrue(0.9 * low_ns <= path["latency_ns"] <= 1.1 * high_ns, "latency")
        self.assertGreaterEqual(path["latency_p99_ns"], path["latency_ns"])

    def flows(self, sink="out", dropped_at=None):
        path = self.paths["cam", sink]
        self.assertEqual((path["state"], path["dropped_at"]), ("dropping" if dropped_at else "ok", dropped_at))
        self.assert_rate(path, "in_hz", "cam")
        self.assert_rate(path, "out_hz", sink)
        # Those that are still on their way may yet be dropped.
        self.assertAlmostEqual(path["dropped"], path["frames_in"] - path["frames_out"], delta=4)
        self.assertEqual(path["dropped"] > 0, bool(dropped_at))
        return path

    def healthy(self):
        self.assertEqual(len(self.paths), 1)
        self.assert_latency(self.flows())

    def drops_at(self, element):
        return lambda: self.assert_latency(self.flows(dropped_at=element))

    def stuck_in(self, name):
        def check():
            path = self.paths["cam", "out"]
            self.assertEqual((path["state"], path["stuck_in"], path["out_hz"], path["latency_ns"]),
                             ("stuck", name, 0, None))
        return check


class Flowing(PathsCase):
    def test_healthy_pipelines_lose_nothing_and_keep_their_latency(self):
        def probe():
            self.healthy()
            self.assertEqual(list(self.stages), ["cam", "cam.src", "capsfilter0", "before", "infer", "infer.src",
                                                 "after", "out.sink", "out"])
            self.assertLess(self.stages["after"]["latency_ns"], PATIENCE * MS)
            self.assertGreaterEqual(self.stages["infer.src"]["max_ns"], self.stages["infer.src"]["p99_ns"])
            self.assertEqual((self.stages["after"]["held"], self.stages["infer"]["held"]), (0, None))

        def container():
            path = self.paths["cam", "out"]
            self.assertEqual((path["state"], path["dropped"], path["latency_ns"]), ("ok", 0, None))
            self.assert_rate(path, "out_hz", "cam")
            self.assertEqual((path["part_from"], path["part_to"]), ("cam", "pages"))

        def file():
            path = self.paths["file", "out"]
            self.assertEqual((path["state"], path["dropped"]), ("ok", 0))
            self.assert_rate(path, "in_hz", "cam")
            self.assert_rate(path, "out_hz", "out")
            self.assert_latency(path)

        def scripted():
            path = self.paths["cam", "out"]
            self.assertEqual((path["state"], path["out_hz"], path["dropped"]), (None, None, None))

        clip = "videotestsrc num-buffers=1800 pattern=ball ! video/x-raw,width=64,height=48 ! theoraenc ! oggmux"
        subprocess.run(["gst-launch-1.0", "-q", *clip.split(), "!", "filesink", "location=clip.ogg"], cwd=self.tmp,
                       check=True)
        self.judge(healthy=self.healthy, transcode=self.healthy, probe=probe, container=container, file=file,
                   scripted=scripted)

    def test_drops_are_counted_where_they_happen(self):
        def leaky():
            self.drops_at("before")()
            self.assertEqual(self.paths["cam", "out"]["site"]["function"], "detect")
            self.assertEqual(self.stages["before"]["most_held"], 4)
            self.assertGreaterEqual(self.stages["before"]["fill"], 0.75)

        def appsink():
            self.drops_at("out")()
            self.assertEqual((self.limit["kind"], self.limit["site"]["function"]), ("thread", "consume"))

        def valve():
            path = self.paths["cam", "out"]
            self.assertEqual((path["state"], path["dropped_at"], path["out_hz"]), ("dropping", "gate", 0))

        def backlog():
            path = self.paths["cam", "out"]
            self.assertEqual((path["dropped"], path["backlog_at"], self.limit["kind"]), (0, "out", "thread"))
            self.assert_rate(path, "out_hz", "out")

        self.judge(leaky=leaky, appsink=appsink, valve=valve, backlog=backlog, leaky_upstream=self.drops_at("before"),
                   bins=self.drops_at("before"), unstamped=self.drops_at("before"), discards=self.drops_at("slow"),
                   decimated=lambda: self.flows(dropped_at="rate"))

    def test_each_branch_and_each_input_is_a_path_of_its_own(self):
        def tee():
            self.drops_at("before")()
            self.assert_latency(self.flows("out2"), "out2")

        def two_appsinks():
            self.drops_at("out")()
            self.flows("out2")

        def muxed():
            for source in ("cam", "cam2"):
                path = self.paths[source, "out"]
                self.assertEqual((path["state"], path["dropped"]), ("ok", 0))
                self.assert_rate(path, "in_hz", source)
                self.assert_rate(path, "out_hz", source)

        def followed():
            muxed()
            self.assert_latency(self.paths["cam", "out"])

        def batches():
            muxed()
            self.assertEqual([path["latency_ns"] for path in self.paths.values()], [None, None])

        def waiting_muxer():
            self.assertIn("waits keeps step with cam2", self.flows(dropped_at="before")["sentence"])
            self.assertEqual(self.paths["cam2", "out"]["state"], "ok")

        self.judge(waiting_muxer=waiting_muxer, tee=tee, two_appsinks=two_appsinks,
                   funnel=followed, mixer=followed, batches=batches)


class Stopped(PathsCase):
    def test_a_pipeline_that_was_stuck_before_the_attach_says_in_what(self):
        def silent_input():
            self.stuck_in("cam")()
            self.assertEqual(self.paths["cam2", "out"]["state"], "ok")

        def at_rest():
            self.assertEqual({path["state"] for path in self.paths.values()} - {None}, set())

        self.judge(dead=self.stuck_in("detect"), jammed=self.stuck_in("detect"), jammed_native=self.stuck_in("slow"),
                   silent=self.stuck_in("cam"), silent_input=silent_input, unpulled=self.stuck_in("out"),
                   paused=at_rest, ended=at_rest)

    def test_pipelines_that_come_and_go_are_not_stuck_and_take_no_harm(self):
        def churn():
            self.flows()
            self.assertGreater(len([name for name in self.stages if name.startswith("compositor")]), 5)
            self.assertEqual({path["state"] for path in self.paths.values()} - {None}, {"ok"})

        self.judge(churn=churn)

    def test_a_pipeline_that_runs_to_its_end_is_healthy(self):
        self.dstop("record", "-o", "whole.db", "--", "gst-launch-1.0", "-q", "videotestsrc", "is-live=true",
                   "num-buffers=20", "!", "queue", "!", "fakesink", binary=DSTOP)
        (path,) = self.report("whole.db")["pipelines"]
        self.assertEqual((path["state"], path["dropped"]), ("ok", 0))


@unittest.skipUnless(FAULTS.exists() and shutil.which("gst-launch-1.0"), "needs ../shared/faults and GStreamer")
class Cameras(StagesCase):
    def test_the_faulty_camera_is_the_headline_and_the_other_is_well(self):
        cases = {"leaky": ("dropping", "before", None, 10), "appsink": ("dropping", "out", None, 10),
                 "dead": ("stuck", "before", "detect", 0), "probe": ("ok", None, None, 20)}
        targets = {case: self.spawn(PYTHON, FAULTS, case) for case in cases}
        time.sleep(2 * PATIENCE)
        for case, (state, dropped_at, stuck_in, out_hz) in cases.items():
            def check(state=state, dropped_at=dropped_at, stuck_in=stuck_in, out_hz=out_hz):
                sick, well = self.found["pipelines"]
                self.assertEqual((sick["state"], sick["dropped_at"], sick["stuck_in"]), (state, dropped_at, stuck_in))
                self.assertAlmostEqual(sick["in_hz"], 20, delta=1)
                self.assertAlmostEqual(sick["out_hz"], out_hz, delta=0.05 * out_hz)
                self.assertEqual((well["state"], well["dropped"]), ("ok", 0))
                if state != "ok":
                    self.assertEqual(self.found["sentence"], sick["sentence"])
                    self.assertEqual(self.found["bottleneck"]["pid"], sick["pid"])
                    self.assertNotEqual(self.found["bottleneck"]["kind"], "source")

            with self.subTest(case):
                self.check(targets[case], check, "1200ms")
