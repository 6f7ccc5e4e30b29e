"""What sampling costs a CPU-bound Python program, and what it costs dstop beside py-spy."""

import math
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

from benching import figure, row
from harness import BUILD, DSTOP, ROOT
from recording import one

PY_SPY = BUILD / "py-spy" / "bin" / "py-spy"
RATE_HZ = 100  # PYTHON_TICK_NS
TARGET_PERCENT = 1
# Pairs are added until the error is small enough to judge by.
FEWEST_PAIRS, MOST_PAIRS, ERROR_PERCENT = 10, int(os.environ.get("DSTOP_PAIRS", "30")), 0.2
TURN_S, TURNS, WINDOW_S, WINDOWS = 0.005, 250, 5, 3
order = random.Random(1)


@contextmanager
def busy(waiting_threads):
    with subprocess.Popen([sys.executable, ROOT / "tests/programs/versions/busy.py", str(waiting_threads)],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1,
                          start_new_session=True) as target:
        try:
            target.stdout.readline()
            yield target
        finally:
            target.kill()


def work_ns(target, pieces):
    print(pieces, file=target.stdin)
    return int(target.stdout.readline())


def record(target, seconds):
    return [DSTOP, "record", "-p", str(target.pid), "-d", str(seconds), "-f", "--no-meters"]


def assert_sampled(seconds):
    sampled_ns = one("capture.db", "SELECT total(duration_ns) FROM stacks JOIN stack_frames f USING (stack) "
                                   "WHERE f.function = 'piece'")
    assert sampled_ns > seconds * 0.8e9, f"dstop has stacks for only {sampled_ns / 1e9:.2f} of {seconds:.2f} s"


def log_ratio(recorded, plain, pieces):
    """A core's speed drifts by far more than the target, so two twins take brief turns on one."""
    spent_ns = {recorded: 0, plain: 0}
    with subprocess.Popen(record(recorded, 600), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as recorder:
        recorder.stderr.readline()
        work_ns(recorded, 50 * pieces)
        for _ in range(TURNS):
            for target in order.sample([recorded, plain], 2):
                spent_ns[target] += work_ns(target, pieces)
        recorder.send_signal(signal.SIGINT)
        recorder.stderr.read()
    assert_sampled(spent_ns[recorded] / 1e9)
    return math.log(spent_ns[recorded] / spent_ns[plain])


def slowdown():
    percents, error = [], math.inf
    with busy(0) as first, busy(0) as second:
        for target in (first, second):
            os.sched_setaffinity(target.pid, {max(os.sched_getaffinity(0))})
        pieces = max(round(TURN_S * 1e9 / (work_ns(first, 200) / 200)), 1)
        while len(percents) < MOST_PAIRS and (len(percents) < FEWEST_PAIRS or error > ERROR_PERCENT):
            # The twins differ a little, so each is recorded once.
            percents.append(50 * (log_ratio(first, second, pieces) + log_ratio(second, first, pieces)))
            error = 2 * statistics.stdev(percents) / math.sqrt(len(percents)) if percents[1:] else math.inf
    mean = statistics.mean(percents)
    doubt = ", too noisy to tell" if abs(mean - TARGET_PERCENT) < error else ""
    row("Sampling slows a CPU-bound Python program", f"{mean:.2f}% ± {error:.2f} (95%, {len(percents)} pairs{doubt})",
        "", f"{TARGET_PERCENT}%", mean + error < TARGET_PERCENT)


def cpu_percent(command):
    """Of a core, from its start to its end."""
    began = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0 and time.monotonic() - began > WINDOW_S * 0.9, command
    return 100 * (usage.ru_utime + usage.ru_stime) / WINDOW_S


def beside_py_spy(waiting_threads):
    """py-spy also reads waiting threads, and does not stop the program, which would cost it more."""
    ours, theirs = [], []
    with busy(waiting_threads) as target:
        print(10**9, file=target.stdin)
        for _ in range(WINDOWS):
            ours.append(cpu_percent(record(target, WINDOW_S)))
            assert_sampled(WINDOW_S)
            if PY_SPY.exists():
                theirs.append(cpu_percent([PY_SPY, "record", f"--pid={target.pid}", f"--duration={WINDOW_S}",
                                           f"--rate={RATE_HZ}", "--idle", "--threads", "--nonblocking",
                                           "--format=raw", "--output=spy.txt"]))
    row(f"dstop's CPU at {RATE_HZ} Hz, one busy Python thread and {waiting_threads} waiting",
        figure(ours, "% of a core"), f"py-spy: {figure(theirs, '%')}", "less",
        statistics.median(ours) < statistics.median(theirs) if theirs else None)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    slowdown()
    for count in (0, 16):
        beside_py_spy(count)
