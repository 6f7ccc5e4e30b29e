"""The real NVML: its meters under load, and a process that shares the GPU untraced."""

import sqlite3
import sys
from contextlib import closing

from harness import DSTOP, Case

BUSY = """
import torch
x = torch.randn(4096, 4096, device="cuda")
(x @ x).sum().item()
print(flush=True)
while True:
    (x @ x).sum().item()
"""


class Nvml(Case):
    def record(self, name, *pids):
        self.dstop("record", "-p", ",".join(map(str, pids)), "-d", "2s", "-o", name, binary=DSTOP)
        report = self.dstop("report", name, binary=DSTOP).stdout
        return " ".join(report.split())

    def test_meters_and_an_untraced_process(self):
        ours, stranger = (self.start(sys.executable, "-c", BUSY) for _ in range(2))
        for process in (ours, stranger):
            self.assertEqual(process.stdout.readline(), "\n")
        self.assertNotIn("is also open in", self.record("both.db", ours.pid, stranger.pid))
        self.assertIn("is also open in", self.record("one.db", ours.pid))
        with closing(sqlite3.connect(self.tmp / "one.db")) as capture:
            seen = {key: (count, most) for key, count, most in capture.execute(
                "SELECT meter, count(*), max(value) FROM samples GROUP BY meter")}
        print(seen)
        for key, least, most in (("gpu.load", 50, 100), ("gpu.clock", 200, 4000),
                                 ("gpu.temperature", 10, 110), ("gpu.power", 20, 1500),
                                 ("memory.load", 0, 100), ("gpu.memory", 100, 200_000),
                                 ("memory.used", 100, 4_000_000), ("process.memory", 100, 20_000)):
            with self.subTest(key):
                self.assertGreaterEqual(seen[key][0], 3)
                self.assertTrue(least <= seen[key][1] <= most, seen[key])
