"""The pool between an agent and dstop, under ThreadSanitizer."""

import subprocess
import unittest

from harness import BUILD, Case

PROGRAM = BUILD / "tests" / "pool-races"


@unittest.skipUnless(PROGRAM.exists(), "only make test builds with ThreadSanitizer")
class Races(Case):
    def test_writers_and_the_reader_do_not_race(self):
        # An older ThreadSanitizer cannot start under a newer kernel's random addresses.
        fixed = subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode == 0
        done = subprocess.run([*["setarch", "-R"] * fixed, PROGRAM], capture_output=True, text=True)
        if "unexpected memory mapping" in done.stderr:
            self.skipTest("ThreadSanitizer cannot start on this kernel")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("[  PASSED  ] 3 test(s)", done.stderr)
