"""A producer and a consumer with a queue: queues.py thread|process PRODUCE CONSUME.

A step is KIND:MS. `sleep` and `burn` are work inside the range. `tick` waits for a clock and `random`
for a request, before the range. Each range also holds its wait at the queue, as most programs' do.
"""

import hashlib
import itertools
import multiprocessing
import queue
import random
import sys
import threading
import time

from kit import nvtx, say

BLOCK = bytes(1 << 16)  # hashing this much lets the GIL go


def wait(step):
    kind, length_s = step
    if kind == "tick":
        time.sleep(length_s - time.monotonic() % length_s)
    elif kind == "random":
        time.sleep(random.expovariate(1 / length_s))


def work(step):
    kind, length_s = step
    end_s = time.thread_time() + length_s
    if kind == "sleep":
        time.sleep(length_s)
    while kind == "burn" and time.thread_time() < end_s:
        hashlib.sha256(BLOCK)


def consume(items, step):
    for count in itertools.count():
        nvtx.push(b"consume")
        items.get()
        work(step)
        nvtx.pop()
        if count == 10:
            say("flowing")


def main(how, *steps):
    first, second = ((kind, float(ms) / 1000) for kind, ms in (step.split(":") for step in steps))
    threaded = how == "thread"
    items = (queue.Queue if threaded else multiprocessing.Queue)(2)
    (threading.Thread if threaded else multiprocessing.Process)(
        target=consume, args=(items, second)).start()
    while True:
        wait(first)
        nvtx.push(b"produce")
        work(first)
        items.put(None)
        nvtx.pop()


main(*sys.argv[1:])
