"""The demo pipeline's promises, and its PTX and declarations against NVIDIA's where those are."""

import os
import re
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, ROOT, Case

DEMO = BUILD / "examples" / "demo"
CUDA_INCLUDE = Path("/usr/local/cuda/include")
DECLARATIONS = """
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include "examples/demo/driver.h"
#define X(name, ...) \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(&name), __typeof__(driver.name)), #name);
DRIVER_CALLS(X)
_Static_assert(+DRIVER_SM_COUNT == +CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT &&
    +DRIVER_THREADS_PER_SM == +CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR &&
    +DRIVER_STREAM_NON_BLOCKING == +CU_STREAM_NON_BLOCKING &&
    +DRIVER_EVENT_NO_TIMING == +CU_EVENT_DISABLE_TIMING &&
    +DRIVER_CAPTURE_THREAD_LOCAL == +CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, "constants");
"""


def demo(*args):
    return subprocess.run([DEMO, *args], capture_output=True, text=True, timeout=60)


class DemoPipeline(Case):
    def test_every_scenario_runs_and_prints_its_rates(self):
        names = [line.split()[0] for line in demo("--list").stdout.splitlines()]
        self.assertEqual(len(names), 16)
        for name in names:
            with self.subTest(name):
                done = demo("--scenario", name, "--seconds", "0.02")
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertRegex(done.stdout, r"^ready\ndetector [\d.]+ frames a second\n"
                                              r"classifier [\d.]+ frames a second\n$")

    def test_a_signal_ends_it_cleanly(self):
        for number in (signal.SIGTERM, signal.SIGINT):
            process = self.start(DEMO, "--only", "classifier", stderr=subprocess.DEVNULL)
            self.assertEqual(process.stdout.readline(), "ready\n")
            process.send_signal(number)
            self.assertEqual(re.findall(r"^\w+", process.stdout.read(), re.M), ["classifier"])
            self.assertEqual(process.wait(), 0)
            self.assertRaises(ProcessLookupError, os.killpg, process.pid, 0)

    def test_wrong_usage(self):
        for args in (["--scenario", "none"], ["--only", "none"], ["--seconds", "x"], ["--seconds"]):
            self.assertEqual(demo(*args).returncode, 2, args)

    @unittest.skipUnless(shutil.which("ptxas"), "ptxas is not here")
    def test_the_ptx_assembles_for_an_orin(self):
        (self.tmp / "demo.ptx").write_text(demo("--ptx").stdout)
        done = subprocess.run(["ptxas", "-arch=sm_87", "demo.ptx"], cwd=self.tmp, text=True,
                              capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    @unittest.skipUnless((CUDA_INCLUDE / "cuda.h").exists(), "cuda.h is not here")
    def test_the_declarations_are_nvidias(self):
        done = subprocess.run(["cc", "-fsyntax-only", "-I", ROOT, "-I", CUDA_INCLUDE, "-xc", "-"],
                              input=DECLARATIONS, text=True, capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)
