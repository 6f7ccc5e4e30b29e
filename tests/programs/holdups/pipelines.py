"""Pipelines with no annotation, each held back by one known line. usage: pipelines.py CASE

A line that ends in `# guilty: CASE` is that case's answer. Every case also has the threads that
real programs have beside their pipeline: a heartbeat, and a listener that nobody calls.
"""

import concurrent.futures
import multiprocessing
import os
import queue
import socket
import sys
import threading
import time

CASE = sys.argv[1]
model_lock = threading.Lock()
table_lock = threading.Lock()
fork = multiprocessing.get_context("fork")


def thread(name, target, *args):
    threading.Thread(target=target, args=args, name=name, daemon=True).start()


def process(target, *args):
    fork.Process(target=target, args=args, name=target.__name__, daemon=True).start()


def heartbeat():
    while True:
        time.sleep(0.25)


def listen():
    ours, _theirs = socket.socketpair()
    ours.recv(1)


def camera(frames):
    while True:
        time.sleep(1 / 30 if CASE == "nearly" else 1 / 60)  # guilty: healthy
        if CASE == "loop":
            time.sleep(0.001)  # With one wait a frame, its share for the GIL lies on the rule's 15%.
        frames.put(0)


def suppress_boxes(boxes):
    """One call into C, which keeps the GIL to its end."""
    return sum(range(boxes))  # guilty: hog core


def detect(frames, results):
    while True:
        frames.get()
        with model_lock:
            time.sleep(0.001)
        results.put(suppress_boxes(100))


def infer(frames, results):
    thread("detector", detect, frames, results)
    thread("classifier", detect, frames, results)
    threading.Event().wait()


def upload(results):
    while True:
        results.get()
        time.sleep({"threads": 0.05, "nearly": 0.05, "hung": 1000}.get(CASE, 0.001))  # guilty: threads nearly hung


def in_processes():
    frames, results = fork.Queue(2), fork.Queue(2)
    process(camera, frames)
    process(infer, frames, results)
    process(upload, results)


def in_threads():
    frames, results = queue.Queue(2), queue.Queue(2)
    thread("camera", camera, frames)
    thread("detector", detect, frames, results)
    thread("upload", upload, results)


def housekeeping():
    while True:
        suppress_boxes(3_000_000)


def beside_a_hog():
    in_threads()
    thread("housekeeping", housekeeping)


def count_boxes():
    while True:
        total = 0
        for box in range(100_000):
            total += box


def beside_a_loop():
    """Python hands the GIL on after 5 ms, which a frame then pays at each of its waits."""
    in_threads()
    thread("counter", count_boxes)


def encode(frames):
    while True:
        frames.recv_bytes()
        time.sleep(0.03)  # guilty: pipe


def produce(frames):
    while True:
        frames.send_bytes(bytes(200_000))


def through_a_pipe():
    reader, writer = fork.Pipe(duplex=False)
    process(encode, reader)
    process(produce, writer)


def fetch(_):
    time.sleep(0.03)  # guilty: pool


def submit():
    with concurrent.futures.ThreadPoolExecutor(3, "fetcher") as pool:
        while True:
            list(pool.map(fetch, range(30)))


def write_frames(lock):
    while True:
        with lock:
            time.sleep(0.02)  # guilty: shared-lock
        time.sleep(0.002)


def lock_between_processes():
    lock = fork.Lock()
    process(write_frames, lock)
    process(write_frames, lock)


def cross(first, second):
    with first:
        time.sleep(0.05)
        with second:  # guilty: deadlock
            pass


def deadlock():
    thread("tracker", cross, model_lock, table_lock)
    thread("writer", cross, table_lock, model_lock)


def crowd_one_core():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    process(housekeeping)
    process(housekeeping)


def keep_time():
    due = time.monotonic()
    for frame in range(10**9):
        time.sleep(0.002 + frame * 7 % 10 / 1000)
        due = max(due + 1 / 30, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))  # guilty: paced


STARTS = {
    "healthy": in_processes,
    "hung": in_processes,
    "nearly": in_threads,
    "threads": in_threads,
    "hog": beside_a_hog,
    "loop": beside_a_loop,
    "pipe": through_a_pipe,
    "pool": lambda: thread("feeder", submit),
    "shared-lock": lock_between_processes,
    "deadlock": deadlock,
    "core": crowd_one_core,
    "paced": lambda: thread("player", keep_time),
}
STARTS[CASE]()
thread("heartbeat", heartbeat)
thread("listener", listen)
time.sleep(0.7)  # for the queues to fill
print("ready", flush=True)
sys.stdin.read()
