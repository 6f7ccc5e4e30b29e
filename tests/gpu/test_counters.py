"""--counters on a real GPU. Only one process can sample, so nothing else may run beside these."""

import bisect
import json
import os
import signal
import statistics
import subprocess
import sys
import time
import unittest
from pathlib import Path
from types import SimpleNamespace

from counting import KEYS, helper_of, losses, mean_percent, readings
from harness import DSTOP, ROOT, needs_root
from on_gpu import HERE, OTHERS, OnGpu
from pane import Pane, cpu_seconds, resident_bytes
from recording import notes, one, rows

ZOO = ROOT.parent / "shared" / "zoo"
CASES = os.environ.get("DSTOP_CASES", "cupy-memory-bound loop-graphs-sync-b128 loop-graphs-sync-b16 procs-b128 "
                                      "threads-graphs-b1 cameras-30fps").split()
SECONDS = float(os.environ.get("DSTOP_LIVE_SECONDS", "180"))
# One kernel of a few milliseconds on every SM, with rests between.
BLINKER = """
    import time
    a = torch.rand(8192, 8192, device="cuda").half()
    a @ a
    print("ready", flush=True)
    while True:
        a @ a
        torch.cuda.synchronize()
        time.sleep(0.007)
"""


def edge_errors_us(capture, from_ns=0):
    """How far from each long kernel's start the SMs are seen to start, allowing for the part of a sample."""
    taken = readings(capture)
    rises = [end - (end - start) * min(1, value / max(after[2], 1))
             for before, (start, end, value), after in zip(taken, taken[1:], taken[2:]) if before[2] == 0 < value]
    starts = [start for start, in rows(capture, "SELECT start_ns FROM kernels WHERE duration_ns > 5e5 AND start_ns > ?",
                                       max(from_ns, rises[0])) if start < rises[-1]]
    return [min((rise - start for rise in rises[at - 1:at + 1]), key=abs) / 1000
            for start in starts for at in [bisect.bisect(rises, start)]]


class Counters(OnGpu):
    def blinker(self):
        return self.ready(*self.torch_script(BLINKER))

    def assert_counted(self, capture):
        self.assertEqual(rows(capture, "SELECT text FROM notes WHERE id LIKE '%counters%' AND level != 'info'"), [])
        if losses(capture):
            self.measured(f"lost: {losses(capture)}")
        for key in KEYS:
            self.assertGreater(sum(end - start for start, end, _ in readings(capture, key)),
                               0.99 * one(capture, "SELECT end_ns - start_ns FROM capture"))

    @unittest.skipUnless(ZOO.is_dir(), "../shared/zoo is not here")
    def test_the_zoo_has_its_known_figures(self):
        card = subprocess.check_output(["nvidia-smi", "-L"], text=True)
        if "H100" not in card:
            self.skipTest(f"the known figures are of an H100, not of {card.strip()}")
        truth = json.loads((ZOO / "truth.json").read_text())
        targets = {name: self.start(sys.executable, HERE / "zoo_case.py", ZOO, name) for name in CASES}
        for target in targets.values():
            self.assertEqual(target.stdout.readline(), "ready\n")
            os.killpg(target.pid, signal.SIGSTOP)
        for name, target in targets.items():
            os.killpg(target.pid, signal.SIGCONT)
            time.sleep(0.3)
            with self.subTest(name):
                # The known figures are of the untraced program.
                plain = self.record(target, "--counters", "--no-cupti", "--no-stacks", seconds=1, name="plain.db")
                traced = self.record(target, "--counters", seconds=1.2)
                self.keep(traced, name)
                for key in "sm_active", "dram":
                    self.measured(f"{name} {key}: {mean_percent(plain, f'gpu.{key}'):.1f}, known {truth[name][key]}, "
                                  f"traced {mean_percent(traced, f'gpu.{key}'):.1f}")
                self.assert_counted(plain)
                self.assert_counted(traced)
                for key in "sm_active", "dram":
                    self.assertAlmostEqual(mean_percent(plain, f"gpu.{key}"), truth[name][key], delta=5)
            os.killpg(target.pid, signal.SIGKILL)

    @unittest.skipUnless(ZOO.is_dir(), "../shared/zoo is not here")
    def test_two_filters_are_called_bound_by_memory(self):
        target = self.ready(sys.executable, HERE / "zoo_case.py", ZOO, "cupy-memory-bound")
        capture = self.record(target, "--counters", seconds=1)
        gpu = self.report(capture)["gpus"][0]
        self.measured(f"cupy-memory-bound: {gpu['counters']}")
        self.assert_counted(capture)
        self.assertEqual(gpu["bound_by"], "memory")

    def test_the_samples_lie_on_the_kernels_axis(self):
        target = self.blinker()
        for cupti in [None, *OTHERS]:
            with self.subTest(cupti):
                capture = self.record(target, "--counters", *(["--cupti", cupti] if cupti else []), seconds=1)
                if "is older" in notes(capture).get("no-counters", ""):
                    self.assertGreater(one(capture, "SELECT count(*) FROM kernels"), 50)
                    continue
                errors = edge_errors_us(capture)
                self.measured(f"{cupti}: edges are off by {statistics.median(errors):.0f} µs; "
                              f"{[round(mean_percent(capture, key), 1) for key in KEYS]}")
                self.assert_counted(capture)
                self.assertLess(abs(statistics.median(errors)), 50)

    def test_the_next_recording_gets_them_however_the_last_ended(self):
        target, other = self.blinker(), self.ready(*self.plain_python("print('ready', flush=True); input()"))
        for victims in ("dstop",), ("helper",), ("helper", "dstop"):
            with self.subTest(victims):
                recorder = self.begin(other, "--counters")
                pids = {"dstop": recorder.pid, "helper": helper_of(recorder)}
                if victims == ("dstop",):
                    self.assertIn("another tool", notes(self.record(target, "--counters", name="2.db"))["no-counters"])
                for victim in victims:
                    os.kill(pids[victim], signal.SIGKILL)
                self.assert_counted(self.record(target, "--counters", name="next.db"))
                recorder.kill()
                recorder.wait()

    def test_an_overflow_is_lost_time_and_sampling_goes_on(self):
        recorder = self.begin(self.blinker(), "--counters")
        helper = helper_of(recorder)
        for number, seconds in (signal.SIGCONT, 0.5), (signal.SIGSTOP, 3.5), (signal.SIGCONT, 2):
            os.kill(helper, number)
            time.sleep(seconds)
        capture = self.finish(recorder)
        lost = losses(capture)
        self.measured(f"a stop of 3.5 s lost {lost}")
        self.assertGreater(sum(end - start for start, end, _ in lost), 2.5e9)
        self.assertLess(abs(statistics.median(edge_errors_us(capture, lost[-1][1]))), 50)

    @needs_root
    def test_a_user_gets_them_or_is_told_why_not(self):
        self.tmp.chmod(0o777)
        program = self.tmp / "dstop"
        program.write_bytes(DSTOP.read_bytes())
        program.chmod(0o755)
        subprocess.run([program, "record", "--counters", "--", "sleep", "2"], cwd=self.tmp, user=65534, group=65534,
                       check=True, capture_output=True)
        said = notes(self.tmp / "capture.db").get("no-counters")
        self.measured(f"as a user: {said or 'sampled'}")
        self.assertTrue("sudo" in said if said else readings(self.tmp / "capture.db"))

    def test_live_mode_has_flat_memory_and_stays_on_the_axis(self):
        pane = Pane(self.tmp, DSTOP, "-p", self.blinker().pid, "--counters", "--history", f"{min(30, SECONDS / 6)}s",
                    size=(120, 36))
        self.addCleanup(pane.close)
        pane.expect(r"SMs active +\d+%", 60)
        names, pids = ("dstop", "its helper"), (pane.pid, helper_of(SimpleNamespace(pid=pane.pid)))
        began, cpu, sizes = time.monotonic(), [cpu_seconds(pid) for pid in pids], []
        while time.monotonic() < began + SECONDS:
            time.sleep(SECONDS / 90)
            if gone := [name for name, pid in zip(names, pids) if not Path(f"/proc/{pid}").exists()]:
                pane.type("5")
                self.fail(f"{gone[0]} ended after {time.monotonic() - began:.0f} s:\n{pane.screen()}")
            sizes.append([resident_bytes(pid) for pid in pids])
        seconds = time.monotonic() - began
        loads = [(cpu_seconds(pid) - before) / seconds for pid, before in zip(pids, cpu)]
        pane.press("S")
        saved = self.tmp / pane.expect(r"dstop open (\S+\.db)", 60)[1]
        if "OUT" in os.environ:
            Path(os.environ["OUT"], "live.txt").write_text(pane.screen())
        pane.quit()
        for name, load, each in zip(names, loads, zip(*sizes)):
            middle, last = (statistics.median(each[len(each) * n // 3:len(each) * (n + 1) // 3]) for n in (1, 2))
            self.measured(f"{name}: {middle / 2**20:.0f} MiB, then {last / 2**20:.0f} MiB; {load:.0%} of a core")
            self.assertLess(last, middle * 1.1 + 2**21)
        errors = edge_errors_us(saved)
        self.measured(f"after {seconds:.0f} s edges are off by {statistics.median(errors[-100:]):.0f} µs")
        self.assertEqual(losses(saved), [])
        self.assertLess(abs(statistics.median(errors[-100:])), 50)
