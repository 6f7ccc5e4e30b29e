"""What sampling the hardware counters costs a program that is bound by the GPU.

The program is timed with and without a recording in turn. The recording is of another process, so that
nothing but the counters can reach the program.
"""

import os
import statistics
import sys
import tempfile

from benching import figure, row
from contest import Contest
from counting import mean_percent
from on_gpu import HERE

ROUNDS = int(os.environ.get("DSTOP_ROUNDS", 5))


def main():
    slower = []
    with Contest() as contest:
        contest.start("model", sys.executable, HERE / "timed_model.py", "256=12")
        contest.start("bystander", sys.executable, "-c", "print('ready', flush=True); input()")
        contest.await_all()
        for _ in range(ROUNDS):
            before = contest.ask("model", "256")
            with contest.recording("bystander", "--counters"):
                during = contest.ask("model", "256")
            slower.append(100 * (2 * during / (before + contest.ask("model", "256")) - 1))
            assert mean_percent(contest.capture("bystander"), "gpu.sm_active") > 50
    row("ResNet-50, batch 256, under --counters", figure(slower, "%", 2), "not sampled", "1%",
        statistics.median(slower) < 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
