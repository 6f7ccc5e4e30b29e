"""What sampling native threads costs dstop, and how well the samples share out a thread's time."""

import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness import BUILD, DSTOP

SECONDS = 5
CASES = {"a pipeline: 4 busy threads, 40 asleep": ["mix", "mix", "nap", "nap", *["idle"] * 40],
         "40 busy threads": ["nap"] * 40,
         "2,000 threads asleep": ["idle"] * 2000}


def cpu_ns(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def share_of_a_core(pid, capture, *options):
    """Once it has started up."""
    with subprocess.Popen([DSTOP, "record", "-p", str(pid), "-d", str(SECONDS + 3), "-o", capture, *options],
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as recorder:
        time.sleep(2)
        before_ns = cpu_ns(recorder.pid)
        time.sleep(SECONDS)
        return (cpu_ns(recorder.pid) - before_ns) / SECONDS / 1e9


def working_shares(capture):
    """By its samples, and by its states."""
    with closing(sqlite3.connect(capture)) as tables:
        return tables.execute("""
            SELECT sum(duration_ns * (stack IN (SELECT stack FROM stack_frames WHERE function = 'work'))) * 1.0
                   / sum(duration_ns),
                   (SELECT sum(duration_ns * (state != 'sleep')) * 1.0 / sum(duration_ns)
                    FROM states WHERE thread = 'mix')
            FROM stacks WHERE thread = 'mix'""").fetchone()


def main():
    for name, threads in CASES.items():
        with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
                [BUILD / "tests" / "native" / "workers-O2", *threads], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE) as target:
            target.stdout.readline()
            without = share_of_a_core(target.pid, f"{folder}/without.db", "--no-stacks")
            sampling = share_of_a_core(target.pid, f"{folder}/with.db")
            print(f"{name}: dstop takes {sampling:.1%} of a core, and {without:.1%} with --no-stacks")
            if "mix" in threads:
                sampled, awake = working_shares(f"{folder}/with.db")
                print(f"  threads that are awake for {awake:.0%} of their time work in {sampled:.0%} of their samples")
            target.communicate()


if __name__ == "__main__":
    main()
