"""Two CuPy filters, each with a thread and a stream. They overlap, and gain nothing: memory is the limit."""

import threading

import cupy

SOURCE = """extern "C" __global__ void NAME(float4 *pixels, long count) {
    for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * (long)blockDim.x) {
        float4 pixel = pixels[i];
        pixel.x += 1;
        pixels[i] = pixel;
    }
}"""
PIXELS = 1 << 26
started = threading.Barrier(2, lambda: print("ready", flush=True))


def run(name):
    kernel = cupy.RawKernel(SOURCE.replace("NAME", name), name)
    pixels, stream = cupy.zeros(4 * PIXELS, "f"), cupy.cuda.Stream(non_blocking=True)
    blocks = 2 * cupy.cuda.Device().attributes["MultiProcessorCount"]

    def frame():
        cupy.cuda.nvtx.RangePush(name)
        kernel((blocks,), (512,), (pixels, cupy.int64(PIXELS)), stream=stream)
        stream.synchronize()
        cupy.cuda.nvtx.RangePop()

    frame()
    started.wait()
    while True:
        frame()


for each in "denoise", "sharpen":
    threading.Thread(target=run, args=(each,)).start()
