"""What the recorder's Python targets use: real NVTX, and the fake CUDA."""

import ctypes
import os
import select
import sys

BUILT = os.environ["KIT_BUILT"]
nvtx = ctypes.CDLL(f"{BUILT}/targets/libranges.so")


def cuda():
    library = ctypes.CDLL("libcuda.so.1")
    assert library.cuInit(0) == 0
    return library


def say(*words):
    print(*words, flush=True)


def frames(gpu=None, name=b"frame"):
    """Makes a range, with a kernel in it, every 5 ms until a line or the end of input comes."""
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        nvtx.push(name)
        if gpu:
            gpu.cuLaunchKernel(200)
            gpu.cuCtxGetDevice()
            gpu.cuCtxSynchronize()
        nvtx.pop()
    return os.read(0, 100).decode().strip()


def work(count, name=b"work"):
    """Launches exactly `count` kernels, each in a range, and leaves at once."""
    gpu = cuda()
    for _ in range(count):
        nvtx.push(name)
        gpu.cuLaunchKernel(10)
        nvtx.pop()
    gpu.cuCtxSynchronize()
    os._exit(0)
