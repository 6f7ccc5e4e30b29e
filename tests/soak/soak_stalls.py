"""The long check of stalls and --when, on Python GStreamer pipelines of 30 frames a second.
DSTOP_SOAK_S is its length, 600 unless set. The targets get no priority, so a busy machine stalls them."""

import os
import signal
import sys
import time
import unittest
from collections import Counter
from pathlib import Path

from hiccups import HiccupCase, line_of, site_of

LENGTH_S = float(os.environ.get("DSTOP_SOAK_S", "600"))
MOST_CORE_SHARE = 0.02
MOST_GROWTH_KIB = 1024


def cpu_s(pid, name=None):
    return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()
               if name in (None, (task / "comm").read_text().strip())) / 1e9


def resident_kib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024


class Soak(HiccupCase):
    def test_a_healthy_pipeline_and_a_long_wait(self):
        healthy, awaited = self.spawn("gst", 30, prepare=None), self.spawn("gst", 30)
        recorder = self.watch(healthy, "-d", "24h", "-o", "healthy.db")
        waiter = self.watch(awaited, "--when", "gap>150ms", "-o", "caught.db", until="Watching")

        def cost_s():
            return cpu_s(waiter.pid), cpu_s(awaited.pid, "dstop-agent")

        time.sleep(LENGTH_S / 10)
        began, first_costs, first_kib = time.monotonic(), cost_s(), resident_kib(waiter.pid)
        time.sleep(LENGTH_S * 9 / 10)
        self.assertIsNone(waiter.poll(), "it fired with no stall")
        own, agent = ((now - first) / (time.monotonic() - began) for now, first in zip(cost_s(), first_costs))
        last_kib = resident_kib(waiter.pid)
        timed = self.stall(awaited, "gil", 0.2)
        self.finish(waiter)
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)

        report = self.report("healthy.db")
        stall = self.assert_found("caught.db", self.report("caught.db")["stalls"], timed, "out")
        print(f"\nhealthy for {report['window_ns'] / 1e9:.0f} s, at a load of {os.getloadavg()[2]:.1f}: "
              f"dropped {[path['dropped'] for path in report['pipelines']]}, "
              f"stalls {dict(Counter(found['brief'] for found in report['stalls']))}\n"
              f"waiting: dstop {own:.2%} of a core, its thread in the target {agent:.2%}; "
              f"{first_kib} KiB, then {last_kib} KiB\ncaught: {stall['evidence']}", file=sys.stderr)
        self.assertEqual([path["dropped"] for path in report["pipelines"]], [0])
        self.assertTrue(report["stalls_judged"])
        self.assertEqual([found for found in report["stalls"] if found["cause"] != "core"], [])
        self.assertLess(own + agent, MOST_CORE_SHARE)
        self.assertLess(last_kib - first_kib, MOST_GROWTH_KIB)
        self.assertEqual((stall["culprit"]["name"], site_of(stall)), ("housekeeping", line_of("gil")))


if __name__ == "__main__":
    unittest.main()
