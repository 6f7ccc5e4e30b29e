"""What a range costs its program, how soon a window can be seen, and how much can be recorded.

Nsight Systems is the peer, if `nsys` is on the path or NSYS names it. It needs no GPU for this.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from bench_files import view
from benching import figure, row
from harness import BUILD, DSTOP
from recording import one

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "gpu"))
from on_gpu import NSYS, ask, nsys_export  # noqa: E402

RANGES = BUILD / "tests" / "bench" / "ranges"
ROUNDS, BURSTS, WINDOW, SUSTAINED_S = 5, 20, 2_000_000, 30
LANES = b"preprocess"  # the row of these ranges is drawn
seen = defaultdict(list)


@contextmanager
def running(*under):
    with subprocess.Popen([*under, RANGES], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as process:
        assert "ready\n" in iter(process.stdout.readline, "")
        yield process
        process.communicate()


@contextmanager
def recording(process):
    with subprocess.Popen([DSTOP, "record", "-p", str(process.pid), "-d", "10m", "-f"],
                          stderr=subprocess.PIPE, text=True) as recorder:
        assert "Recording" in recorder.stderr.readline()
        yield
        recorder.terminate()
        recorder.communicate()


def window(name, process):
    """WINDOW ranges in bursts, each beside a burst of the floor."""
    bursts = [(ask(process, f"ranges {WINDOW // BURSTS}"), ask(process, f"clock {WINDOW // BURSTS}"))
              for _ in range(BURSTS)]
    seen[name].append(statistics.median(ranges for ranges, _ in bursts))
    seen[f"{name} clock"].append(statistics.median(clock for _, clock in bursts))
    return time.monotonic()


def one_round():
    with running(DSTOP, "run", "--") as process:
        window("sleeping", process)
    with running() as process:
        window("none", process)
        with recording(process):
            ended = window("dstop", process)
        closed = time.monotonic()
        seen["dstop screen"].append(closed - ended + view("capture.db", LANES, LANES)["first_s"])
        assert one("capture.db", "SELECT count(*) FROM ranges") == WINDOW
        seen["dstop bytes"].append(os.path.getsize("capture.db") / WINDOW)
    if NSYS:
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report")
            with running(NSYS, "profile", "-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o", report) as process:
                ended = window("nsys", process)
            assert report.with_suffix(".nsys-rep").exists(), "nsys's importer did not run: it needs libdw1"
            seen["nsys screen"].append(time.monotonic() - ended)
            seen["nsys bytes"].append(nsys_export(report).stat().st_size / WINDOW)
            seen["nsys export"].append(time.monotonic() - ended)


def median(name):
    return statistics.median(seen[name]) if seen[name] else float("nan")


def sustained():
    with running() as process:
        with recording(process):
            rate = 1e9 / ask(process, f"paced {SUSTAINED_S * 1_000_000}")
    lost = SUSTAINED_S * 1_000_000 - one("capture.db", "SELECT count(*) FROM ranges")
    row(f"Recording for {SUSTAINED_S} s on two cores", f"{rate / 1e6:.2f} million ranges a second, {lost} lost",
        "", "1 million, none lost", lost == 0 and rate > 0.995e6)


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for _ in range(ROUNDS):
        one_round()
    ratio = median("dstop") / median("dstop clock")
    row("A recorded range", f"{figure(seen['dstop'], 'ns', 0)}: {ratio:.2f} of two clock reads",
        f"two clock reads {figure(seen['dstop clock'], 'ns', 0)}; nsys {figure(seen['nsys'], 'ns', 0)}", 2, ratio <= 2)
    row("A range under a sleeping agent", figure(seen["sleeping"], "ns", 1), f"no tool {figure(seen['none'], 'ns', 1)}",
        "10 ns more", median("sleeping") - median("none") <= 10)
    times = median("nsys screen") / median("dstop screen")
    row("From the end of 2 million ranges to the first screen", f"{figure(seen['dstop screen'], 's', 2)}: 1/{times:.0f}",
        f"nsys, to its report file {figure(seen['nsys screen'], 's', 1)}, and to its export {figure(seen['nsys export'], 's', 1)}",
        "1/25", times >= 25 if NSYS else None)
    row("A recorded range in the file", figure(seen["dstop bytes"], "bytes", 1), f"nsys SQLite {figure(seen['nsys bytes'], 'bytes', 0)}",
        "32 bytes", median("dstop bytes") <= 32)
    sustained()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
