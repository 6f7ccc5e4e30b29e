"""What tracing costs a real GPU program: dstop, nsys, torch.profiler and bare CUPTI in one run.

Every variant is a fresh process, the variants take turns, and each figure is a median with its range.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager

from harness import DSTOP
from on_gpu import HERE, LAUNCHER, NSYS, ask

ROUNDS = int(os.environ.get("DSTOP_ROUNDS", 5))
TORCH_ROUNDS = int(os.environ.get("DSTOP_TORCH_ROUNDS", 5))
seen = defaultdict(list)


@contextmanager
def running(*command):
    process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               stderr=subprocess.DEVNULL, text=True, start_new_session=True)
    try:
        while (line := process.stdout.readline()) != "ready\n":
            assert line, f"{command} ended early"
        yield process
    finally:
        os.killpg(process.pid, 9)
        process.wait()


@contextmanager
def recording(process, *flags):
    recorder = subprocess.Popen([DSTOP, "record", "-p", str(process.pid), "-d", "10m", "-f", *flags],
                                stderr=subprocess.PIPE, text=True)
    assert "Recording" in recorder.stderr.readline()
    yield
    recorder.terminate()
    assert "0 lost" in recorder.stderr.read()
    recorder.wait()
    time.sleep(0.1)


@contextmanager
def under_nsys(*command):
    """Ends the program in order, since nsys has it in a group of its own."""
    with running(NSYS, "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "-f", "true",
                 "-o", "report", *command) as process:
        yield process
        process.stdin.close()
        process.wait(120)


def launches():
    def rate(name, process):
        seen[name].append(ask(process, "rate") / 1000)

    with running(LAUNCHER) as process:
        rate("none", process)
        with recording(process):
            rate("dstop", process)
        rate("after", process)
        with recording(process, "--light"):
            rate("light", process)
    with running(DSTOP, "run", "--", LAUNCHER) as process:
        rate("sleeping", process)
    for mode in ("bare", "bare-calls"):
        with running(LAUNCHER) as process:
            ask(process, mode)
            rate(mode, process)
    for mode in ("idle", "loop"):
        with running(LAUNCHER, 1, "graph") as process:
            ask(process, mode)
            rate(f"graph {mode}", process)
            with recording(process):
                time.sleep(0.1)
            rate(f"graph {mode} after", process)
    if NSYS:
        with under_nsys(LAUNCHER) as process:
            rate("nsys", process)


def models():
    program = [sys.executable, HERE / "timed_model.py"]
    with running(*program) as process:
        for _ in range(TORCH_ROUNDS):
            for batch in (8, 256):
                seen[f"none {batch}"].append(ask(process, str(batch)))
                with recording(process):
                    seen[f"dstop {batch}"].append(ask(process, str(batch)))
        seen["profiler"] = [ask(process, "8 profile") for _ in range(TORCH_ROUNDS)]
    if NSYS:
        with under_nsys(*program) as process:
            seen["nsys 8"] = [ask(process, "8") for _ in range(TORCH_ROUNDS)]


def median(name):
    return statistics.median(seen[name]) if seen[name] else float("nan")


def figure(name, unit):
    values = seen[name]
    return f"{median(name):.2f} {unit} ({min(values):.2f} to {max(values):.2f})" if values else "not run"


def row(work, measured, peer, target, met):
    print(f"| {work} | {measured} | {peer} | {target} | {'met' if met else 'MISSED'} |", flush=True)


def main():
    for _ in range(ROUNDS):
        launches()
    added = {name: median(name) - median("none") for name in ("dstop", "nsys", "bare-calls", "bare", "light")}
    for peer, words, most in (("nsys", "nsys", 0.8), ("bare-calls", "bare CUPTI, same records", 1.1)):
        ratio = added["dstop"] / added[peer]
        row("A launch", f"{figure('dstop', 'µs')}: adds {ratio:.2f} of the peer's",
            f"{words} {figure(peer, 'µs')}; untraced {figure('none', 'µs')}", most, ratio <= most)
    row("A launch, --light", figure("light", "µs"), f"bare CUPTI, kernels only {figure('bare', 'µs')}", "none", True)
    for work, name, floor, most in (("under a sleeping agent", "sleeping", "none", 0.01),
                                    ("after a window", "after", "none", 0.03),
                                    ("after a window, graph idle", "graph idle after", "graph idle", None),
                                    ("after a window, graph running", "graph loop after", "graph loop", None)):
        slower = median(name) / median(floor) - 1
        row(f"A launch {work}", f"{figure(name, 'µs')}: {slower:+.1%}", figure(floor, "µs"),
            f"{most:.0%}" if most else "none", most is None or slower <= most)
    models()
    row("ResNet-50, batch 8", f"{figure('dstop 8', 'ms')}: {median('dstop 8') / median('none 8') - 1:+.0%}",
        f"untraced {figure('none 8', 'ms')}; nsys {figure('nsys 8', 'ms')}; torch.profiler {figure('profiler', 'ms')}",
        "below both", median("dstop 8") < median("nsys 8") and median("dstop 8") < median("profiler"))
    slower = median("dstop 256") / median("none 256") - 1
    row("ResNet-50, batch 256", f"{figure('dstop 256', 'ms')}: {slower:+.1%}", figure("none 256", "ms"), "1%", slower <= 0.01)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
