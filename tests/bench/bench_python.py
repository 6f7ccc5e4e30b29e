"""What sampling costs a CPU-bound Python program, and what it costs dstop beside py-spy."""

import math
import os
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
FEWEST_PAIRS, MOST_PAIRS, ERROR_PERCENT = 20, int(os.environ.get("DSTOP_PAIRS", "120")), 0.3
PAIR_HALF_S, WINDOW_S, WINDOWS = 0.3, 5, 3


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


def timed_ns(target, pieces, recorded):
    """Both halves of a pair follow the same work, so that both find the core warm."""
    if not recorded:
        work_ns(target, pieces // 4)
        return work_ns(target, pieces)
    with subprocess.Popen(record(target, 600), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as recorder:
        recorder.stderr.readline()
        spent_ns = timed_ns(target, pieces, False)
        recorder.send_signal(signal.SIGINT)
        recorder.stderr.read()
    assert_sampled(spent_ns / 1e9)
    return spent_ns


def slowdown():
    percents, error = [], math.inf
    with busy(0) as target:
        pieces = round(PAIR_HALF_S * 1e9 / (work_ns(target, 200) / 200))
        while len(percents) < MOST_PAIRS and (len(percents) < FEWEST_PAIRS or error > ERROR_PERCENT):
            order = (True, False) if len(percents) % 2 else (False, True)
            spent_ns = {recorded: timed_ns(target, pieces, recorded) for recorded in order}
            percents.append(100 * math.log(spent_ns[True] / spent_ns[False]))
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
