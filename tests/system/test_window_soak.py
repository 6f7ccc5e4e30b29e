"""Whole windows over awkward programs; and, in make soak, how long a target can be kept waiting."""

import subprocess
import time
import unittest

from attaching import BUSY, FULL, ROUNDS, UNTIMED, AttachCase
from harness import BUILD, PATIENCE
from ordinary import HARM, HARMLESS_LIBRARY, WAYS, Ordinary
from recording import notes, rows

MS = 1_000_000
WINDOWS = max(1, ROUNDS // 20)


class Windows(AttachCase, Ordinary):
    def test_awkward_programs(self):
        """A library with NVTX makes each worth entering."""
        groups = [BUSY[at:at + 2] for at in range(0, len(BUSY), 2)] + [UNTIMED]
        for modes in groups * WINDOWS:
            targets = [self.awkward(mode, LD_PRELOAD=str(BUILD / "tests" / "targets" / "libranges.so"))
                       for mode in modes]
            capture = self.record(",".join(str(target.pid) for target in targets), seconds=0.05)
            entered = {pid for pid, in rows(capture, "SELECT pid FROM coverage WHERE source = 'ranges'")}
            self.assertLessEqual({target.pid for target in targets}, entered, (modes, notes(capture)))
            for target in targets:
                self.finish(target)
            self.doCleanups()
            self.setUp()


@unittest.skipUnless(FULL and PATIENCE == 1, "make soak times these, and not under emulation")
class Waits(Ordinary):
    def longest(self, before, cuda, windows):
        """Of each step, through the attach, the window and its end; and of an exit in a window."""
        environment = self.environment(**{"LD_PRELOAD": BUILD / "tests" / "fakes" / "libcuda.so.1"} if cuda else {})
        target = self.ordinary(*["cuda"] * cuda, before=before, env=environment)
        longest = {"fork": 0, "dlopen": 0}
        recorder = self.start(BUILD / "dstop", "record", "-p", target.pid, "-d", "0.15", "-f", "--no-meters",
                              stderr=subprocess.DEVNULL) if windows else self.start("sleep", "0.25")
        while recorder.poll() is None:
            for step in longest:
                longest[step] = max(longest[step], self.take(target, f"{step}:{HARMLESS_LIBRARY}"))
        self.assertEqual(recorder.returncode, 0)
        recorder = self.begin(target) if windows else None
        began_ns = self.take(target, "exit")
        self.assertEqual(target.wait(), 0)
        longest["exit"] = time.monotonic_ns() - began_ns
        if recorder:
            self.assertNotIn("target-died", notes(self.finish(recorder, interrupt=False)))
        return longest

    def in_constructor(self, before, windows):
        target = self.ordinary(before=before)
        recorder = self.begin(target) if windows else None
        fork_ns, exit_ns = map(int, self.ask(target, f"dlopen:{HARM}/slow.so").split())
        self.assertEqual(target.wait(), 0)
        longest = {"fork in a constructor": fork_ns, "exit in a constructor": time.monotonic_ns() - exit_ns}
        if recorder:
            self.finish(recorder, interrupt=False)
        return longest

    def test_fork_exit_and_dlopen(self):
        for way, before in WAYS.items():
            for cuda in (False, True):
                worst = {True: {}, False: {}}
                for _ in range(WINDOWS):
                    for windows, found in worst.items():
                        under = before if windows else []
                        times = {**self.longest(under, cuda, windows), **({} if cuda else self.in_constructor(under, windows))}
                        found.update({step: max(found.get(step, 0), ns) for step, ns in times.items()})
                        self.doCleanups()
                        self.setUp()
                for step, ns in worst[True].items():
                    print(f"{way}{', CUDA' * cuda}: longest {step} {ns / MS:.1f} ms; "
                          f"without dstop {worst[False][step] / MS:.1f} ms", flush=True)
                    with self.subTest(way=way, cuda=cuda, step=step):
                        self.assertLess(ns - worst[False][step], (500 if cuda and step == "exit" else 20) * MS)
