"""Compiles, runs and frees code, collects, starts and ends threads, and forks, until its input ends.

Names and lines tell whether a stack can be true. Every call names its callee on its own line. The
function via_N runs only code of layout N, and half of that code has its thread and its turn in its
names. The rest has the same names every time, at the same addresses. It runs from Python 3.8.
"""

import ctypes
import gc
import itertools
import os
import select
import sys
import threading
import time

LAYOUTS, DEPTH = 4, 4
gpu = None
faults = []


def source_of(layout, mark):
    """A tree of short calls, some through generators. It gives 2 ** DEPTH for each of its rounds."""
    gap = "\n" * layout
    text = ""
    for depth, side in itertools.product(range(DEPTH), ("left", "right")):
        left, right = f"left_{depth + 1}{mark}()", f"right_{depth + 1}{mark}()"
        if (depth + layout) % DEPTH == 0:
            text += f"def both_{side}{mark}():\n    yield {left}\n{gap}    yield {right}\n"
            text += f"def {side}_{depth}{mark}():\n{gap}    return sum(both_{side}{mark}())\n"
        else:
            text += f"def {side}_{depth}{mark}():\n    total = {left}\n{gap}    return total + {right}\n"
    text += f"def left_{DEPTH}{mark}():\n{gap}    return sum(range(20)) // 190\n"
    text += f"def right_{DEPTH}{mark}():\n    return 1\n"
    return text + (f"def rounds{mark}(count):\n    total = 0\n    for _ in range(count):\n"
                   f"        total += left_0{mark}()\n{gap}    wait_for_gpu()\n    return total\n")


def wait_for_gpu():
    if gpu:
        gpu.cuLaunchKernel(10)
        gpu.cuCtxSynchronize()


def run(layout, turn):
    mark = f"_{threading.get_native_id()}_{turn}" if turn // LAYOUTS % 2 else ""
    names = {"wait_for_gpu": wait_for_gpu}
    exec(compile(source_of(layout, mark), f"/generated/code{mark}.py", "exec"), names)
    count = (1, 30, 1000)[turn % 3]
    if names[f"rounds{mark}"](count) != count * 2**DEPTH:
        faults.append(f"a wrong sum in turn {turn}")
    if turn % 5:
        names.clear()  # or else it is left to the collector


def via_0(turn):
    run(0, turn)


def via_1(turn):
    run(1, turn)


def via_2(turn):
    run(2, turn)


def via_3(turn):
    run(3, turn)


def take_turn(turn):
    (via_0, via_1, via_2, via_3)[turn % LAYOUTS](turn)


def steady():
    for turn in itertools.count():
        take_turn(turn)


def brief(turn):
    take_turn(turn)
    time.sleep(turn % 3 * 0.02)


def child():
    global gpu
    gpu = None
    until = time.monotonic() + 0.4
    for turn in itertools.count():
        take_turn(turn)
        time.sleep(0.01)
        if time.monotonic() > until:
            os._exit(len(faults))


def reap(pid, options):
    ended, status = os.waitpid(pid, options)
    if ended and status:
        faults.append(f"a child ended with status {status}")
    return ended


def main():
    global gpu
    gpu = ctypes.CDLL("libcuda.so.1")
    gpu.cuInit(0)
    threading.excepthook = faults.append
    threading.Thread(target=steady, name="steady", daemon=True).start()
    print("ready", flush=True)
    pid = forks = 0
    for turn in itertools.count():
        if select.select([sys.stdin], [], [], 0)[0]:
            break
        threading.Thread(target=brief, args=[turn], name=f"brief {turn}").start()
        gc.collect()
        if not pid or reap(pid, os.WNOHANG):
            forks += 1
            pid = os.fork()
            if pid == 0:
                child()
    if pid:
        reap(pid, 0)
    print(forks, turn, *faults, flush=True)
    os._exit(len(faults))


if __name__ == "__main__":
    main()
