"""What sampling the hardware counters costs a program that is bound by the GPU.

The program is timed with and without a recording in turn. The recording is of another process, so that
nothing but the counters can reach the program.
"""

import os
import statistics
import sys
import tempfile

from bench_overhead import recording, running
from benching import figure, row
from counting import mean_percent
from on_gpu import HERE, ask

ROUNDS = int(os.environ.get("DSTOP_TORCH_ROUNDS", 5))


def main():
    slower = []
    with running(sys.executable, HERE / "timed_model.py", "256=12") as process, \
            running(sys.executable, "-c", "print('ready', flush=True); input()") as bystander:
        for _ in range(ROUNDS):
            before = ask(process, "256")
            with recording(bystander, "--counters"):
                during = ask(process, "256")
            slower.append(100 * (2 * during / (before + ask(process, "256")) - 1))
            assert mean_percent(os.path.abspath(f"{bystander.pid}.db"), "gpu.sm_active") > 50
    row("ResNet-50, batch 256, under --counters", figure(slower, "%", 2), "not sampled", "1%",
        statistics.median(slower) < 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
