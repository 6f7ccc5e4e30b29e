"""What following 2,000 threads costs dstop, with perf and without."""

import os
import statistics
import subprocess
from pathlib import Path

FOLLOW = Path(os.environ.get("DSTOP_BUILD", "build"), "tests", "programs", "board", "follow")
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
