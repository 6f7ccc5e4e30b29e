"""What every system test needs: paths, a scratch folder, running dstop, and polling."""

import json
import os
import re
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DSTOP_BUILD", ROOT / "build")).resolve()
DSTOP = BUILD / "dstop"
# The same program under ASan and UBSan, where it was built.
SANITIZED = Path(os.environ.get("DSTOP_SANITIZED", BUILD)).resolve() / "dstop"
TRACES = Path(os.environ.get("DSTOP_TRACES", ROOT.parent / "shared" / "traces"))
# Stretches every deadline, for emulated machines.
PATIENCE = float(os.environ.get("DSTOP_PATIENCE", "1"))
# A test that runs on spare time may get no core for a long while.
DEADLINE_FACTOR = PATIENCE * (10 if os.sched_getscheduler(0) == os.SCHED_IDLE else 1)

needs_traces = unittest.skipUnless(TRACES.is_dir(), "../shared/traces is not here")
needs_root = unittest.skipUnless(os.geteuid() == 0, "needs root")


def wait_for(probe, what, timeout=20):
    """Polls until probe() is true, and returns that value."""
    deadline = time.monotonic() + timeout * DEADLINE_FACTOR
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what() if callable(what) else what}")
        time.sleep(0.02)
    return value


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="dstop-test-")
        self.addCleanup(folder.cleanup)
        self.tmp = Path(folder.name)

    def dstop(self, *args, status=0, binary=SANITIZED, timeout=120, **options):
        """Runs dstop to its end and checks the exit status, unless that is None."""
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("cwd", self.tmp)
        done = subprocess.run([str(binary), *map(str, args)], capture_output=True, text=True,
                              errors="replace", timeout=timeout * DEADLINE_FACTOR, **options)
        # Whether a load lasts long enough to show progress depends on the machine.
        done.stderr = re.sub(r"(?m)^dstop: (reading|unpacking|receiving|nsys is exporting) .*\n", "", done.stderr)
        self.assertNotRegex(done.stderr, "Sanitizer|runtime error:")
        if status is not None:
            self.assertEqual(done.returncode, status, done.stderr)
        return done

    def report(self, path, *args):
        return json.loads(self.dstop("report", path, "--json", *args).stdout)

    def start(self, *command, **options):
        """Starts a process in a group of its own, which is killed when the test ends."""
        options.setdefault("stdin", subprocess.PIPE)
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("cwd", self.tmp)
        process = subprocess.Popen(list(map(str, command)), text=True, start_new_session=True,
                                   **options)
        self.addCleanup(self._end, process)
        return process

    @staticmethod
    def _end(process):
        try:
            os.killpg(process.pid, 9)
        except ProcessLookupError:
            pass
        process.wait()
        for pipe in (process.stdin, process.stdout, process.stderr):
            try:
                if pipe:
                    pipe.close()
            except BrokenPipeError:
                pass
