"""Runs the unit and system tests, and ends with one line of totals. Names narrow the run."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

TESTS = Path(__file__).resolve().parent
# These start no target and watch no clock. Like the unit tests they run side by side. The others run
# one at a time and mostly sleep, so in a whole run these take the CPU time that they leave.
UNTIMED = {"test_build", "test_counters_abi", "test_cupti_abi", "test_diff", "test_expect_rate", "test_lint",
           "test_models", "test_options", "test_packed", "test_predictions", "test_python_abi", "test_reading",
           "test_report", "test_structure", "test_tables", "test_verdicts"}


def run_unit(program, launcher):
    done = subprocess.run([*launcher, str(program)], cwd=TESTS.parent, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    seen = {mark: set(re.findall(rf"^\[ *{mark} *\] (\w+)$", done.stdout, re.M))
            for mark in ("OK", "FAILED", "SKIPPED")}
    failed = len(seen["FAILED"]) or int(done.returncode != 0 or not any(seen.values()))
    for name in seen["SKIPPED"]:
        print(f"skipped {program.name} {name}")
    if failed:
        print(f"FAILED {program}\n{done.stdout}")
    return Counter(passed=len(seen["OK"]), failed=failed, skipped=len(seen["SKIPPED"]))


def relay(name, output):
    """Prints what another run of this program printed, and returns its totals."""
    totals = re.search(r"^(\d+) passed, (\d+) failed(?:, (\d+) skipped)?\n\Z", output, re.M)
    print(output[:totals.start()] if totals else f"FAILED {name}\n{output}\n", end="", flush=True)
    passed, failed, skipped = map(int, totals.groups(0)) if totals else (0, 1, 0)
    return Counter(passed=passed, failed=failed, skipped=skipped)


def run_apart(path, builds):
    done = subprocess.run([sys.executable, __file__, "--only", "system", "--build", builds[0],
                           "--sanitized", builds[-1], path.name], stdout=subprocess.PIPE, text=True)
    return relay(path.name, done.stdout)


@contextmanager
def untimed_beside(totals):
    """Runs the untimed part of this run meanwhile."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        beside = subprocess.Popen([TESTS.parent / "scripts" / "in-spare-time", sys.executable, __file__,
                                   "--untimed", *sys.argv[1:]], stdout=output)
        try:
            yield
            beside.wait()
        finally:
            beside.terminate()
        output.seek(0)
        totals.update(relay("the untimed tests", output.read()))


def run_system(path, totals):
    sys.path[:0] = [str(path.parent), str(TESTS / "system")]
    suite = unittest.defaultTestLoader.discover(str(path.parent), path.name, str(path.parent))
    result = unittest.TestResult()
    began = time.monotonic()
    suite.run(result)
    problems = result.failures + result.errors
    for test, trace in problems:
        print(f"FAILED {test}\n{trace}")
    for test, reason in result.skipped:
        print(f"skipped {test}: {reason}")
    # A subtest stands for its test; a class that fails or skips in set-up was never counted as run.
    failed = {getattr(test, "test_case", test) for test, _ in problems}
    skipped = {getattr(test, "test_case", test) for test, _ in result.skipped} - failed
    not_passed = sum(isinstance(test, unittest.TestCase) for test in failed | skipped)
    totals.update(passed=result.testsRun - not_passed, failed=len(failed), skipped=len(skipped))
    print(f"{path.name}: {result.testsRun} run in {time.monotonic() - began:.0f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only files whose name holds one of these")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--sanitized", type=Path, help="a second build, under ASan and UBSan")
    parser.add_argument("--only", choices=["unit", "system", "gpu"])
    parser.add_argument("--launcher", default="", help="runs the unit tests, as qemu-aarch64 does")
    parser.add_argument("--untimed", action="store_true", help="only the tests that watch no clock")
    options = parser.parse_args()
    builds = [build.resolve() for build in (options.build, options.sanitized) if build]
    os.environ.update(DSTOP_BUILD=str(builds[0]), DSTOP_SANITIZED=str(builds[-1]))

    def chosen(folder, pattern):
        if folder not in ([options.only] if options.only else ["unit", "system"]):
            return []
        return [path for path in sorted((TESTS / folder).glob(pattern))
                if not options.names or any(name in path.name for name in options.names)]

    units = [build / "tests" / "unit" / source.stem for source in chosen("unit", "*_test.c") for build in builds]
    system = chosen("system", "test_*.py")
    apart = [path for path in system if path.stem in UNTIMED and (len(system) > 1 or units or options.untimed)]
    serial = [] if options.untimed else [path for path in system + chosen("gpu", "test_*.py") if path not in apart]
    totals = Counter()
    if serial and apart and not options.names:
        untimed = untimed_beside(totals)
    else:
        untimed = nullcontext()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            # The longest are among the last by name, and should not be left to run alone at the end.
            runs = [pool.submit(run_unit, program, shlex.split(options.launcher)) for program in reversed(units)]
            runs += [pool.submit(run_apart, path, builds) for path in reversed(apart)]
        totals = sum((run.result() for run in runs), totals)
    with untimed:
        for path in serial:
            run_system(path, totals)
    skipped = f", {totals['skipped']} skipped" if totals["skipped"] else ""
    print(f"{totals['passed']} passed, {totals['failed']} failed{skipped}")
    return 1 if totals["failed"] or not totals["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
