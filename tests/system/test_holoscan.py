"""Operators of the real Holoscan SDK, which runs with no GPU. `make test-holoscan` fetches it."""

import os
import signal
import sqlite3
import statistics
import subprocess
import threading
import time
import unittest
from contextlib import closing
from pathlib import Path

from harness import DSTOP, ROOT, Case

MS = 1_000_000
SDK = Path(os.environ.get("DSTOP_HOLOSCAN", "/nonexistent"))
OPERATORS_MS = {"camera": 2, "detector": 20, "writer": 5}


@unittest.skipUnless(SDK.is_dir(), "the Holoscan SDK is not here; run make test-holoscan")
class Application(Case):
    def launch(self, scheduler, shape, *launcher, **variables):
        environment = dict(os.environ, **variables,
                           LD_LIBRARY_PATH=next(SDK.glob("lib/*/site-packages/nvidia/cu13/lib")))
        with open(self.tmp / "log", "w") as log:
            self.target = self.start(*launcher, SDK / "bin" / "python",
                                     ROOT / "tests" / "programs" / "stages" / "operators.py", scheduler, shape,
                                     env=environment, stderr=log)
        self.await_line("flowing\n")

    def await_line(self, line):
        self.assertIn(line, iter(self.target.stdout.readline, ""), (self.tmp / "log").read_text())

    def attach(self, length):
        (self.tmp / "holoscan.db").unlink(missing_ok=True)
        self.dstop("record", "-p", self.target.pid, "-d", length, "-o", "holoscan.db")
        self.assertIsNone(self.target.poll())
        self.assertNotIn("[error]", (self.tmp / "log").read_text())


class Stages(Application):
    def record(self, scheduler, *launcher, **variables):
        self.launch(scheduler, "saturated", *launcher, **variables)
        self.attach("1s")
        found = self.report("holoscan.db")
        stages = {stage["name"]: stage for stage in found["stages"]}
        ports = {"camera.out", "detector.in", "detector.out", "writer.in"}
        unnamed = {name for name in stages if name.startswith("(_core.")}  # of its Python binding
        self.assertEqual(set(OPERATORS_MS), set(stages) - ports - unnamed)
        for name, length_ms in OPERATORS_MS.items():
            self.assertGreaterEqual(stages[name]["median_ns"], length_ms * MS)
            self.assertAlmostEqual(stages[name]["count"], stages["detector"]["count"], delta=3)
        self.assertEqual(found["bottleneck"]["name"], "detector", found["bottleneck"])
        return found["bottleneck"]

    def test_greedy_attached_late(self):
        bottleneck = self.record("greedy")
        self.assertEqual(bottleneck["workers"], 1)
        self.assertIn("Greedy", bottleneck["evidence"])

    def test_multi_thread_attached_late(self):
        bottleneck = self.record("multi")
        self.assertGreater(bottleneck["workers"], 1)
        self.assertIn("multi-threaded", bottleneck["evidence"])

    def test_event_based_attached_late(self):
        self.assertGreater(self.record("event")["workers"], 1)

    def test_holoscans_own_ranges_do_not_count_an_operator_twice(self):
        self.record("greedy", DSTOP, "run", "--", HOLOSCAN_ENABLE_PROFILE="1")

    def test_holoscans_own_ranges_attached_late(self):
        self.record("greedy", HOLOSCAN_ENABLE_PROFILE="1")


class Paths:
    """Each path against what the application has measured itself over the same time."""

    def paths(self):
        return {(path["source"], path["sink"]): path for path in self.report("holoscan.db")["pipelines"]}

    def measured(self, source, sink):
        with closing(sqlite3.connect(self.tmp / "holoscan.db")) as capture:
            start, end = capture.execute("SELECT zero_unix_ns + c.start_ns, zero_unix_ns + c.end_ns"
                                         " FROM capture, coverage c WHERE source = 'elements'").fetchone()
        rows = [line.split() for line in (self.tmp / "truth").read_text().split("\n")[:-1]]
        rows = [row for row in rows if start <= int(row[0]) < end and row[1] == source]
        sent, latencies = [row for row in rows if row[2] == "-"], [int(row[3]) for row in rows if row[2] == sink]
        return len(sent), len(latencies), (end - start) / 1e9, statistics.median(latencies)

    def check(self, path, dropped_at=None):
        sent, received, seconds, latency_ns = self.measured(path["source"], path["sink"])
        self.assertEqual((path["state"], path["dropped_at"]), ("dropping" if dropped_at else "ok", dropped_at), path)
        self.assertAlmostEqual(path["in_hz"] * seconds / sent, 1, delta=0.05)
        self.assertAlmostEqual(path["out_hz"] * seconds / received, 1, delta=0.05)
        self.assertAlmostEqual(path["latency_ns"] / latency_ns, 1, delta=0.1)
        # A drop is known only once a later frame is taken, and either end of the window can cut one off.
        undecided = path["in_hz"] * path["latency_p99_ns"] / 1e9 + 2 if dropped_at else 0
        self.assertAlmostEqual(path["dropped"], sent - received if dropped_at else 0, delta=undecided)

    def record(self, shape, *ends, **variables):
        self.launch(self.scheduler, shape, **variables)
        self.attach("3s")
        paths = self.paths()
        self.assertEqual(set(paths), set(ends))
        return [paths[each] for each in ends]

    def test_a_healthy_chain(self):
        self.check(*self.record("chain", ("camera", "writer")))

    def test_a_queue_that_drops_its_oldest(self):
        self.check(*self.record("popping", ("camera", "writer")), "detector")

    def test_a_queue_that_refuses_the_newest(self):
        self.check(*self.record("rejecting", ("camera", "writer")), "detector")

    def test_a_broadcast_with_one_lossy_branch(self):
        lossy, whole = self.record("broadcast", ("camera", "writer"), ("camera", "display"))
        self.check(lossy, "detector")
        self.check(whole)

    def test_a_join(self):
        for path in self.record("join", ("left", "writer"), ("right", "writer")):
            self.check(path)

    def test_operators_in_cpp(self):
        chain, native = self.record("native", ("camera", "writer"), ("ping", "pong"))
        self.check(chain)
        self.assertEqual((native["state"], native["dropped"]), ("ok", 0))
        self.assertAlmostEqual(native["out_hz"] / native["in_hz"], 1, delta=0.05)

    def test_a_source_that_has_finished_is_not_stuck(self):
        chain, clip, still = self.record("finished", ("camera", "writer"), ("clip", "display"), ("still", "printer"))
        self.check(chain)
        self.assertEqual((clip["state"], still["state"]), (None, None))

    def test_two_cameras_on_one_port(self):
        for path, rate_hz in zip(self.record("shared", ("left", "writer"), ("right", "writer")), (20, 30)):
            self.assertEqual((path["state"], path["dropped"]), ("ok", 0))
            self.assertAlmostEqual(path["out_hz"] / rate_hz, 1, delta=0.05)

    def test_a_port_that_keeps_the_latest(self):
        self.check(*self.record("latest", ("camera", "writer")))

    def test_with_holoscans_own_flow_tracking(self):
        self.check(*self.record("chain", ("camera", "writer"), TRACK_FLOWS="1"))

    def hang(self):
        print(file=self.target.stdin, flush=True)
        self.await_line("hung\n")

    def check_stuck(self):
        paths = self.paths()
        self.assertEqual(len(paths), 2)
        for ends, path in paths.items():
            if ends == ("rear", "display") and self.scheduler != "greedy":
                self.check(path)
            else:
                self.assertEqual((path["state"], path["stuck_in"]), ("stuck", "detector"))
                self.assertEqual(path["site"]["function"], "compute")

    def test_a_hang_before_the_window(self):
        self.launch(self.scheduler, "beside")
        self.hang()
        self.attach("2s")
        self.check_stuck()

    def test_a_hang_in_the_window(self):
        self.launch(self.scheduler, "beside")
        timer = threading.Timer(1.5, self.hang)
        timer.start()
        self.attach("4s")
        timer.join()
        self.check_stuck()

    def test_a_busy_application_survives_many_windows_and_ends_in_the_last(self):
        self.launch(self.scheduler, "busy")
        for _ in range(20):
            self.attach("0.1s")
        self.attach("1s")
        path = self.paths()["camera", "writer"]
        self.assertEqual((path["state"], path["dropped"]), ("ok", 0))
        recorder = self.start(DSTOP, "record", "-p", self.target.pid, "-d", "60s", "-o", "last.db",
                              stderr=subprocess.PIPE)
        self.assertIn("Recording", recorder.stderr.readline())
        time.sleep(0.5)
        self.target.send_signal(signal.SIGINT)
        self.target.wait(3)
        log = (self.tmp / "log").read_text()
        self.assertIn("Graph execution finished", log)
        self.assertNotRegex(log, r"\[error\](?!.*KeyboardInterrupt)")  # which it logs with no dstop too


class Greedy(Paths, Application):
    scheduler = "greedy"


class MultiThread(Paths, Application):
    scheduler = "multi"


class EventBased(Paths, Application):
    scheduler = "event"
