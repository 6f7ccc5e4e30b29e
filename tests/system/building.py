"""Runs make in this checkout, as a contributor would."""

import os
import shutil
import subprocess
import unittest

from harness import PATIENCE, ROOT

can_build = unittest.skipUnless(shutil.which("cc") and PATIENCE == 1, "needs a compiler, and no emulator")


def make(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return subprocess.run(["make", "--no-print-directory", "-C", ROOT, *arguments], env=inherited | variables,
                          stdin=subprocess.DEVNULL, capture_output=True, text=True)
