"""Operators of the real Holoscan SDK, which runs with no GPU. `make test-holoscan` fetches it."""

import os
import subprocess
import unittest
from pathlib import Path

from harness import DSTOP, ROOT, Case

MS = 1_000_000
SDK = Path(os.environ.get("DSTOP_HOLOSCAN", "/nonexistent"))
OPERATORS_MS = {"camera": 2, "detector": 20, "writer": 5}


@unittest.skipUnless(SDK.is_dir(), "the Holoscan SDK is not here; run make test-holoscan")
class Holoscan(Case):
    def record(self, scheduler, *launcher, **variables):
        environment = dict(os.environ, **variables,
                           LD_LIBRARY_PATH=next(SDK.glob("lib/*/site-packages/nvidia/cu13/lib")))
        target = self.start(*launcher, SDK / "bin" / "python",
                            ROOT / "tests" / "programs" / "stages" / "operators.py", scheduler,
                            env=environment, stderr=subprocess.DEVNULL)
        self.assertEqual(target.stdout.readline(), "flowing\n")
        self.dstop("record", "-p", target.pid, "-d", "1s", "-o", "holoscan.db")
        self.assertIsNone(target.poll())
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
