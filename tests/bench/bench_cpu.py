"""What following 2,000 threads costs dstop, and what recording states costs a busy target."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ.get("DSTOP_BUILD", "build"))
FOLLOW = BUILD / "tests" / "programs" / "board" / "follow"
WAITS = BUILD / "tests" / "programs" / "states" / "waits"
WINDOW_S = 2.5
TARGET_PERCENT = 5


def percent(rights):
    lines = subprocess.check_output([FOLLOW, rights, "long-crowd"], text=True).splitlines()
    spent_ns, elapsed_ns = next(line.split()[1:] for line in lines if line.startswith("cost\t"))
    return 100 * int(spent_ns) / int(elapsed_ns)


for rights, how in (("all", "with dstop's own rights"), ("none", "sampled")):
    runs = sorted(percent(rights) for _ in range(3))
    median = statistics.median(runs)
    print(f"| CPU lanes of 2,000 sleeping threads, {how} | {median:.1f}% of a CPU "
          f"({runs[0]:.1f} to {runs[-1]:.1f}) | | {TARGET_PERCENT}% | "
          f"{'met' if median <= TARGET_PERCENT else 'MISSED'} |")


def progress(loop: subprocess.Popen[str]) -> tuple[int, int]:
    """Its turns, and its CPU time."""
    assert loop.stdin and loop.stdout
    print(file=loop.stdin, flush=True)
    turns, cpu_ns = map(int, loop.stdout.readline().split())
    return turns, cpu_ns


def turn_ns(loop: subprocess.Popen[str], length_s: float) -> tuple[float, float]:
    """The CPU time of a turn, and the turns in a second."""
    before = progress(loop)
    time.sleep(length_s)
    after = progress(loop)
    turns = after[0] - before[0]
    return (after[1] - before[1]) / turns, turns / length_s


def record(mode: str) -> tuple[float, float, float, float, float]:
    """A turn's CPU time alone and recorded, turns a second, dstop's share of a CPU, bytes a second."""
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [WAITS, mode], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as loop:
        assert loop.stdout
        loop.stdout.readline()
        alone_ns, _ = turn_ns(loop, 0.7)
        capture = Path(folder, "capture.db")
        dstop = subprocess.Popen([BUILD / "dstop", "record", "-p", str(loop.pid), "-d", f"{WINDOW_S}s",
                                  "--no-stacks", "--no-meters", "-o", capture], stderr=subprocess.DEVNULL)
        time.sleep(0.3)
        recorded_ns, rate_hz = turn_ns(loop, WINDOW_S - 0.4)
        usage = os.wait4(dstop.pid, 0)[2]
        return (alone_ns, recorded_ns, rate_hz, (usage.ru_utime + usage.ru_stime) / WINDOW_S,
                capture.stat().st_size / WINDOW_S)


for mode, what, most_percent in (("calls", "system calls that never block", 3),
                                 ("paced", "a futex ping-pong with 100 µs of work a turn", None),
                                 ("ping-pong", "a bare futex ping-pong", None)):
    alone, recorded, rate, share, growth = map(statistics.median, zip(*(record(mode) for _ in range(3))))
    slower = 100 * (recorded / alone - 1)
    verdict = "| |" if most_percent is None else \
        f"{most_percent}% | {'met' if slower <= most_percent else 'MISSED'} |"
    print(f"| CPU and state lanes of {what}, {rate:,.0f} turns/s | {slower:+.1f}% ({recorded - alone:+.0f} ns a turn); "
          f"dstop {100 * share:.0f}% of a CPU, {growth / 1e6:.2f} MB/s | | {verdict}")
