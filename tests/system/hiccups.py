"""Drives tests/programs/stalls/hiccups.py, for the tests of stalls and of --when, and for their soak."""

import contextlib
import os
import re
import sqlite3
import subprocess
import sys

from harness import BUILD, DSTOP, ROOT, Case

PROGRAMS = ROOT / "tests" / "programs" / "stalls"
GI_PYTHON = "/usr/bin/python3"  # the one that has Debian's gi
CORE = max(os.sched_getaffinity(0))


def line_of(cause):
    """Where the programs say that this cause is."""
    for path in sorted(PROGRAMS.glob("*.py")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if re.search(rf"line: {cause}$", line):
                return path.name, number
    raise KeyError(cause)


def site_of(stall):
    site = (stall["culprit"] or {}).get("site") or {}
    return os.path.basename(site.get("file") or ""), site.get("line")


def go_first():
    """Keeps other processes from stalling the target, where that is allowed."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))


def go_first_on_one_core():
    go_first()
    os.sched_setaffinity(0, {CORE})


class HiccupCase(Case):
    def spawn(self, form, rate_hz=50, prepare=go_first, **variables):
        environment = dict(os.environ, KIT_BUILT=BUILD / "tests", PYTHONPATH=ROOT / "tests" / "programs" / "record",
                           GST_REGISTRY=BUILD / "tests" / "gstreamer-registry.bin", **variables)
        target = self.start(GI_PYTHON if form == "gst" else sys.executable, PROGRAMS / "hiccups.py", form, rate_hz,
                            env=environment, preexec_fn=prepare)
        self.assertEqual(target.stdout.readline(), "flowing\n")
        return target

    def watch(self, target, *args, until="Recording", binary=DSTOP):
        """Starts dstop record, and returns once it has said `until`."""
        recorder = self.start(binary, "record", "-p", target.pid, *args, stderr=subprocess.PIPE)
        said = ""
        while until not in said:
            line = recorder.stderr.readline()
            self.assertTrue(line, said)
            said += line
        return recorder

    def finish(self, recorder, status=0):
        said = recorder.stderr.read()
        self.assertNotRegex(said, "Sanitizer|runtime error:")
        self.assertEqual(recorder.wait(), status, said)
        return said

    @staticmethod
    def order(target, cause, seconds):
        target.stdin.write(f"{cause} {seconds}\n")
        target.stdin.flush()

    def stall(self, target, cause, seconds):
        """The wall clock at the start of the long gap, and its length, as the program saw them."""
        self.order(target, cause, seconds)
        return tuple(map(float, target.stdout.readline().split()))

    def assert_found(self, path, stalls, timed, name):
        """Returns the one stall at that time, whose length must be the program's own."""
        with contextlib.closing(sqlite3.connect(f"file:{self.tmp / path}?mode=ro", uri=True)) as capture:
            zero_ns, = capture.execute("SELECT zero_unix_ns FROM capture").fetchone()
        at, length = timed
        middle_ns = (at + length / 2) * 1e9 - zero_ns
        found = [stall for stall in stalls if 0 < middle_ns - stall["at_ns"] < stall["length_ns"]]
        self.assertEqual(len(found), 1, (timed, middle_ns, stalls))
        self.assertEqual(found[0]["name"], name, stalls)
        self.assertAlmostEqual(found[0]["length_ns"] / 1e9, length, delta=length / 10 + found[0]["usual_ns"] / 1e9)
        return found[0]
