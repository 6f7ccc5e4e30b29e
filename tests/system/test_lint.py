"""make lint goes by each clang-tidy's exit status, whatever it prints."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ROOT


class Lint(unittest.TestCase):
    def lint(self, tidy):
        """Lints two files with a shell script for clang-tidy, which gets the file as $2."""
        with tempfile.TemporaryDirectory() as folder:
            for name, script in (("clang-format", "true"), ("clang-tidy", tidy)):
                Path(folder, name).write_text(f"#!/bin/sh\n{script}\n")
                Path(folder, name).chmod(0o755)
            return subprocess.run(
                ["make", "-s", "-C", ROOT, "lint", "FILES=one.c two.c", "TIDY_FLAGS=", "CC=true"],
                capture_output=True, text=True,
                env={**os.environ, "PATH": f"{folder}:{os.environ['PATH']}", "MAKEFLAGS": ""})

    def test_chatter_is_no_failure(self):
        done = self.lint(r"printf '5 warnings generated7 warnings generated.\n.\n' >&2")
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "", ""))

    def test_a_silent_death_is_a_failure(self):
        done = self.lint('[ "$2" != two.c ] || kill -9 $$')
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("two.c", done.stderr)
        self.assertNotIn("one.c", done.stderr)

    def test_every_file_shows_its_findings(self):
        done = self.lint('echo "$2: bad"; exit 1')
        self.assertNotEqual(done.returncode, 0)
        self.assertEqual(sorted(done.stdout.splitlines()), ["one.c: bad", "two.c: bad"])
