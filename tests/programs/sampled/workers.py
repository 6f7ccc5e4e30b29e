"""camera -> infer (two threads) -> upload, joined by queues, with no annotation. The argument is the fault."""

import multiprocessing
import sys
import threading
import time

FAULT = sys.argv[1]
model_lock = threading.Lock()


def camera(frames):
    while True:
        time.sleep(1 / 60)
        frames.put(0)  # a full queue


def suppress_boxes():
    total = 0
    for k in range(1_000_000 if FAULT == "gil" else 1000):
        total += k * k  # the work
    return total


def detect(frames, results):
    while True:
        frames.get()
        with model_lock:  # the lock
            time.sleep(0.04 if FAULT == "lock" else 0.001)  # the hold
        results.put(suppress_boxes())


def infer(frames, results):
    for name in ("detector", "classifier"):
        threading.Thread(target=detect, args=(frames, results), name=name).start()
    threading.Event().wait()  # to return would close the queue's feeder, if it has started


def upload(results):
    results.get()
    print("ready", flush=True)
    while True:
        results.get()
        time.sleep(0.05 if FAULT == "queue" else 0.001)  # the upload


a, b = multiprocessing.Queue(4), multiprocessing.Queue(4)
for step, queues in ((camera, (a,)), (infer, (a, b)), (upload, (b,))):
    multiprocessing.get_context("fork").Process(target=step, args=queues, name=step.__name__).start()
