"""Threads that hang in every kind of frame, two workers, and three threads that keep going.

It prints one line of JSON: each thread's stack as Python itself gives it. It runs from Python 3.8,
needs the fake CUDA, and ends with its input.
"""

import ctypes
import gc
import json
import multiprocessing
import os
import sys
import threading
import time

# It takes several samples to know whose a collection is, and a slow dstop takes fewer.
COLLECTION_US = int(100_000 * float(os.environ.get("DSTOP_PATIENCE", "1")))
never = threading.Lock()
never.acquire()
libc, libc_with_gil = ctypes.CDLL(None), ctypes.PyDLL(None)


def hang():
    never.acquire()


def generator():
    yield 1
    hang()


def delegator():
    yield from generator()


def in_generators():
    for _ in delegator():
        pass


async def coroutine():
    hang()


async def awaiter():
    await coroutine()


def in_coroutines():
    awaiter().send(None)


class Model:
    def __init__(self, last):
        if last:
            self.forward()

    def forward(self):
        return self.weights

    @property
    def weights(self):
        return self[0]

    def __getitem__(self, _):
        return [hang() for _ in range(1)]


def in_methods():
    """Often enough for the interpreter to specialise the call, which then has a frame of its own."""
    for turn in range(500):
        Model(turn == 499)


def in_callbacks():
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(_a, _b):
        return sorted([1], key=lambda _: hang())

    libc.qsort((ctypes.c_int * 2)(), 2, 4, compare)


def in_a_handler():
    try:
        raise ValueError
    except ValueError:
        print(
            "never",
            hang(),
        )


def in_a_class_body():
    class Late:
        hang()


def in_recursion(depth=150):
    return in_recursion(depth - 1) if depth else hang()


def in_other_alphabets():
    source = "def größe():\n  検出()\ndef 検出():\n  𠮷()\n" + "\n" * 40000 + "def 𠮷():\n  hang()\ngröße()"
    exec(compile(source, "/nowhere/modèle-模型.py", "exec"), {"hang": hang})


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def in_a_thread_of_c(_):
    libc.prctl(15, b"from C")
    threading.current_thread().name = "from C"
    hang()


def holder():
    while True:
        libc_with_gil.usleep(30000)
        time.sleep(0.02)


class Garbage:
    def __del__(self):
        libc_with_gil.usleep(COLLECTION_US)


def collector():
    while True:
        garbage = Garbage()
        garbage.cycle = garbage
        del garbage
        gc.collect(0)
        time.sleep(0.02)


def results(gpu):
    while True:
        yield gpu.cuCtxSynchronize()


def détecte(gpu):
    for _ in results(gpu):
        gpu.cuLaunchKernel(1000)
        time.sleep(0.03)


def described(frame):
    while frame:
        code = frame.f_code
        yield [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]
        frame = frame.f_back


def stack_at_rest(thread):
    while True:
        frame = sys._current_frames().get(thread.ident)
        if frame and frame.f_code is hang.__code__ and frame.f_lineno > frame.f_code.co_firstlineno:
            return list(described(frame))
        time.sleep(0.01)


def worker(pipe):
    threading.Thread(target=lambda main: pipe.send(stack_at_rest(main)), args=[threading.current_thread()]).start()
    hang()


def start(job, name, *arguments):
    thread = threading.Thread(target=job, name=name, args=arguments, daemon=True)
    thread.start()
    return thread


def main():
    gc.disable()
    workers = {}
    for method in ("fork", "spawn"):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.get_context(method).Process(target=worker, args=[theirs], name=f"by {method}",
                                                    daemon=True).start()
        workers[f"by {method}"] = ours.recv()

    jobs = [job for name, job in globals().items() if name.startswith("in_") and job is not in_a_thread_of_c]
    threads = [start(job, job.__name__) for job in jobs] + [start(hang, "caméra № 1 📷")]
    libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, in_a_thread_of_c, None)
    while not (foreign := [thread for thread in threading.enumerate() if thread.name == "from C"]):
        time.sleep(0.01)
    stacks = {thread.name: stack_at_rest(thread) for thread in threads + foreign}

    gpu = ctypes.CDLL("libcuda.so.1")
    gpu.cuInit(0)
    start(holder, "holder")
    start(collector, "collector")
    start(détecte, "launcher", gpu)
    print(json.dumps({"threads": stacks, "workers": workers}), flush=True)
    sys.stdin.read()
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(0)


if __name__ == "__main__":
    main()
