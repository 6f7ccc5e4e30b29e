"""busy.py THREADS: computes, 20 calls deep, beside that many waiting threads.

For each number that it reads it does that many pieces of work, and prints the nanoseconds taken.
"""

import sys
import threading
import time


def overlap(box, other):
    return max(0, min(box[1], other[1]) - max(box[0], other[0]))


def piece():
    boxes = [(at, at + 7) for at in range(60)]
    return sum(overlap(box, other) for box in boxes for other in boxes)


def serve():
    print("ready", flush=True)
    for line in sys.stdin:
        began_ns = time.monotonic_ns()
        for _ in range(int(line)):
            piece()
        print(time.monotonic_ns() - began_ns, flush=True)


def deep(job, depth=20):
    return deep(job, depth - 1) if depth else job()


for _ in range(int(sys.argv[1])):
    threading.Thread(target=deep, args=[threading.Event().wait], daemon=True).start()
deep(serve)
