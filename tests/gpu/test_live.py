"""Live mode on a real GPU."""

import os
import statistics
import sys
import time
from pathlib import Path

from harness import BUILD, DSTOP, Case
from pane import Pane, cpu_seconds, resident_bytes

SECONDS = float(os.environ.get("DSTOP_LIVE_SECONDS", "180"))
# Memory grows until the history is full, which a short run must reach too.
HISTORY = min(30, SECONDS / 6)


class Live(Case):
    def watch(self, target, *options, size=(120, 36)):
        pane = Pane(self.tmp, DSTOP, "-p", target.pid, *options, size=size)
        self.addCleanup(pane.close)
        pane.expect(r"GPU \d+ busy +\d+%", 60)
        return pane

    def started(self, *command):
        target = self.start(*command)
        self.assertIn("ready", next((line for line in target.stdout if "ready" in line), ""))
        return target

    def test_follows_two_workers_with_flat_memory(self):
        target = self.started(sys.executable, Path(__file__).with_name("two_workers.py"),
                              "--seconds", int(SECONDS + 120))
        pane = self.watch(target, "--history", f"{HISTORY}s")
        began, cpu, sizes, screens = time.monotonic(), cpu_seconds(pane.pid), [], set()
        while time.monotonic() < began + SECONDS:
            time.sleep(SECONDS / 90)  # the pace of the samples
            sizes.append(resident_bytes(pane.pid))
            screens.add(pane.expect(r"(?s)LIVE.*")[0])
        load = (cpu_seconds(pane.pid) - cpu) / (time.monotonic() - began)
        middle, last = (statistics.median(sizes[len(sizes) * n // 3:len(sizes) * (n + 1) // 3])
                        for n in (1, 2))
        print(f"live for {SECONDS:.0f} s: {middle / 2**20:.0f} MiB, then {last / 2**20:.0f} MiB, "
              f"at most {max(sizes) / 2**20:.0f} MiB; {load:.0%} of a core")
        self.assertLess(last, middle * 1.1 + 2**21)
        self.assertGreater(len(screens), len(sizes) * 0.9)
        self.assertNotRegex(pane.screen(), r"lost [1-9]")
        pane.press("S")
        saved = self.tmp / pane.expect(r"dstop open (\S+\.db)", 60)[1]
        pane.quit()
        self.assertIsNone(target.poll())
        workers = [each for each in self.report(saved)["processes"] if each["kernels"]]
        self.assertEqual(len(workers), 2)
        self.assertRegex(self.dstop("show", saved).stdout, r"GPU \d+ busy")

    def test_gives_the_verdict_and_holds_a_frame(self):
        target = self.started(BUILD / "examples" / "demo", "--scenario", "device-sync")
        pane = self.watch(target, "--history", "4s")
        for size in (120, 36), (80, 24):
            pane.resize(*size)
            pane.expect(r"all 4\.00 s")
            pane.expect(r"(?s)LIVE.*SERIAL.*detector.*classifier.*\n.{%d}Quit" % (size[0] - 5))
            pane.press("t")
            pane.expect(r"(?s)LATEST.*▏detec")
            pane.press("Escape")
        pane.quit()
        self.assertIsNone(target.poll())
