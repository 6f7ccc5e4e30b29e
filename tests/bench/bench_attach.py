"""The longest stall of a spinning thread while dstop attaches to its process and records it."""

import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ.get("DSTOP_BUILD", "build")).resolve()
NVTX_LIBRARY = BUILD / "tests/targets/libranges.so"  # dstop enters no process without one
RUNS = 21
TARGET_MS = 20


def longest_gap_ms(target):
    target.send_signal(signal.SIGUSR1)
    return int(target.stdout.readline()) / 1e6


def measure(arguments, folder):
    """One first attach, and the same length of time with none."""
    with subprocess.Popen([BUILD / "tests/attach/stall", *arguments], stdout=subprocess.PIPE,
                          env={**os.environ, "LD_PRELOAD": NVTX_LIBRARY}) as target:
        try:
            target.stdout.readline()
            longest_gap_ms(target)
            time.sleep(0.15)
            floor = longest_gap_ms(target)
            subprocess.run([BUILD / "dstop", "record", "-p", str(target.pid), "-d", "0.1", "-f"],
                           cwd=folder, check=True, capture_output=True)
            assert "dstop-agent" in Path(f"/proc/{target.pid}/maps").read_text()
            return longest_gap_ms(target), floor
        finally:
            target.kill()


def spread(values):
    return f"{statistics.median(values):.1f} ms ({min(values):.1f} to {max(values):.1f})"


def main():
    for work, arguments in (("its only thread is borrowed", []),
                            ("another thread sleeps in poll", ["sleeper"])):
        with tempfile.TemporaryDirectory() as folder:
            stalls, floors = zip(*(measure(arguments, folder) for _ in range(RUNS)))
        print(f"| Longest stall at attach, no CUDA; {work} | {spread(stalls)} "
              f"| no attach: {spread(floors)} | under {TARGET_MS} ms "
              f"| {'met' if statistics.median(stalls) < TARGET_MS else 'MISSED'} |")


if __name__ == "__main__":
    main()
