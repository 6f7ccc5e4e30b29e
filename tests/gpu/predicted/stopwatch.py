"""What the programs of this folder share: their arguments, their loops, and the count of their frames.

A program's one argument is the changes to make, as `a` or `a+b`. With none it runs as it was written.
The file named by STOPWATCH holds three doubles for each model, which bench_predictions.py reads and
writes while the program runs. Without that file every model runs until the program is interrupted.
"""

import mmap
import multiprocessing
import os
import sys
import threading
import time

PAUSED, FRAMES, LAST = range(3)  # LAST is when the newest frame ended, and 0 until the model is set up
FIELDS = 3
SIZE_BYTES = mmap.PAGESIZE


def open_slots(path):
    if not path:
        return memoryview(mmap.mmap(-1, SIZE_BYTES)).cast("d")
    with open(path, "r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), SIZE_BYTES)).cast("d")


def chosen_changes(*known):
    changes = set("+".join(sys.argv[1:]).split("+")) - {""}
    if changes - set(known):
        sys.exit(f"{sys.argv[0]}: the changes that it knows are {', '.join(known)}")
    return changes


def turns(*models):
    """Yields those of the models that are to run a frame, and then counts it."""
    slots = open_slots(os.environ.get("STOPWATCH"))
    for model in models:
        slots[model * FIELDS + LAST] = time.monotonic()
    while True:
        due = [model for model in models if not slots[model * FIELDS + PAUSED]]
        if not due:
            time.sleep(0.02)
            continue
        yield due
        for model in due:
            slots[model * FIELDS + LAST] = time.monotonic()
            slots[model * FIELDS + FRAMES] += 1


def run_apart(makers, processes):
    """Gives each model a thread or a process. A maker sets one up, and returns the function for a frame."""
    def loop(model, frame):
        for _ in turns(model):
            frame()

    def work(model, make):
        loop(model, make())

    if processes:
        fork = multiprocessing.get_context("fork")
        workers = [fork.Process(target=work, args=pair, daemon=True) for pair in enumerate(makers)]
    else:
        workers = [threading.Thread(target=loop, args=(model, make()), daemon=True)
                   for model, make in enumerate(makers)]
    for worker in workers:
        worker.start()
    while all(worker.is_alive() for worker in workers):
        time.sleep(1)
    sys.exit(f"{sys.argv[0]}: a worker ended")
