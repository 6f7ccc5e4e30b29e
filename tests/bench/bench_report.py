"""What the report takes on a million events, and how that grows. Times are CPU time."""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from benching import figure, row
from harness import BUILD, DSTOP

PROGRAMS = BUILD / "tests" / "bench"
RUNS = 5
MILLION = 10**6
# Ten times the input may take twice that, as it no longer fits the caches. A square takes 100 times.
GROWTH = 20
FRAME_EVENTS = 20  # of one thread in make_capture


def make(program, path, *words):
    subprocess.run([PROGRAMS / program, path, *map(str, words)], check=True, capture_output=True)
    return path


def report_s(path):
    report = subprocess.Popen([DSTOP, "report", path, "--json"], stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(report.pid, 0)
    report.returncode = os.waitstatus_to_exitcode(status)
    assert report.returncode == 0, path
    return usage.ru_utime + usage.ru_stime


def growth(what, small, large):
    """The two take turns. Returns the times of the larger."""
    smalls, larges = zip(*((report_s(small), report_s(large)) for _ in range(RUNS)), strict=True)
    ratios = [after / before for before, after in zip(smalls, larges, strict=True)]
    row(f"The report, from {what}", figure(ratios, "times", 1),
        f"{figure(smalls, 's', 3)}, then {figure(larges, 's')}", f"{GROWTH} times",
        statistics.median(ratios) <= GROWTH)
    return larges


def events(folder, what, *words):
    small, large = (make("make_models", folder / f"{count}.db", count, *words)
                    for count in (MILLION // 10, MILLION))
    times = growth(f"100,000 to a million {what}", small, large)
    gpu = json.loads(subprocess.check_output([DSTOP, "report", large, "--json"]))["gpus"][0]
    predicted = sum(change["speedup"] is not None for change in gpu.get("changes", []))
    row(f"The report on a million {what}", figure(times, "s"),
        f"{len(gpu['models'])} models, and {predicted} changes predicted", "1 s, with predictions",
        statistics.median(times) < 1 and predicted > 0)


def owners(folder, what, least, frames, shape):
    """`shape` gives the processes, threads and streams for a count. Each runs that many frames."""
    small, large = (make("make_capture", folder / f"{what} {count}.db",
                         count * frames * FRAME_EVENTS, *shape(count))
                    for count in (least, 10 * least))
    growth(f"{least:,} to {10 * least:,} {what}", small, large)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        events(folder, "events")
        events(folder, "events with stacks", "stacks")
        growth("400 to 4,000 stalls", *(make("make_stalls", folder / f"stalls {seconds}.db", seconds)
                                        for seconds in (100, 1000)))
        owners(folder, "streams", 5000, 1, lambda count: (1, 2, count))
        owners(folder, "threads, with a stream each", 500, 10, lambda count: (1, count, count))
        owners(folder, "processes", 500, 10, lambda count: (count, count, count))


if __name__ == "__main__":
    main()
