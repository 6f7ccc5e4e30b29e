"""The check that every way of installing must pass."""

import json
import os
import subprocess

from harness import BUILD, PATIENCE, Case


class InstallCase(Case):
    def run_ok(self, *command, **options):
        # An outer make must not hand its variables or its job slots to an inner one.
        options.setdefault("env", {name: value for name, value in os.environ.items()
                                   if not name.startswith(("MAKE", "MFLAGS"))})
        done = subprocess.run(list(map(str, command)), text=True, capture_output=True,
                              stdin=subprocess.DEVNULL, timeout=600 * PATIENCE, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def assert_records_and_opens(self, dstop, demo=(BUILD / "examples" / "demo",)):
        pipeline = self.start(*demo, stderr=subprocess.DEVNULL)
        self.assertEqual(pipeline.stdout.readline(), "ready\n")
        self.dstop("record", "-p", pipeline.pid, "-d", 0.5 * PATIENCE, "-f", binary=dstop)
        report = json.loads(self.dstop("report", "capture.db", "--json", binary=dstop).stdout)
        self.assertGreaterEqual(sum(bool(process["ranges"]) for process in report["processes"]), 2)
        self.assertIn("capture.db", self.dstop("show", "capture.db", binary=dstop).stdout)
        self.assertTrue(self.dstop("open", "capture.db", binary=dstop).stdout)
        self.assertIsNone(pipeline.poll())
