"""Two CuPy threads smooth pictures, a large one and a preview. Each has a stream, but waits for the device.

The preview also waits for an event of the large picture's stream, although it reads nothing from there.
"""

import cupy
import cupyx
import numpy
from stopwatch import chosen_changes, run_apart

CHANGES = chosen_changes("stream-sync", "drop-event-wait", "processes", "cuda-graphs", "pinned-copies")
BILATERAL = cupy.RawKernel(r"""
extern "C" __global__ void bilateral(const unsigned char *in, unsigned char *out, int width, int height, int radius)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    float centre = in[y * width + x], sum = 0, weights = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            float value = in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
            float weight = expf(-(dx * dx + dy * dy) / 50.0f - (value - centre) * (value - centre) / 800.0f);
            sum += weight * value;
            weights += weight;
        }
    out[y * width + x] = sum / weights + 0.5f;
}""", "bilateral")
TILE = 16
events = {}


def smoother(height, width, radius, passes, record=None, wait_for=None):
    empty = cupyx.empty_pinned if "pinned-copies" in CHANGES else numpy.empty
    picture, smooth = empty((height, width), numpy.uint8), empty((height, width), numpy.uint8)
    picture[:] = numpy.random.default_rng(1).integers(256, size=picture.shape, dtype=numpy.uint8)
    buffers = [cupy.asarray(picture), cupy.asarray(picture)]
    stream = cupy.cuda.Stream(non_blocking=True)
    sizes = tuple(numpy.int32(size) for size in (width, height, radius))
    if record:
        events[record] = cupy.cuda.Event(disable_timing=True)

    def launch():
        for index in range(passes):
            BILATERAL((width // TILE, height // TILE), (TILE, TILE),
                      (buffers[index % 2], buffers[1 - index % 2], *sizes), stream=stream)

    launch()
    cupy.cuda.runtime.deviceSynchronize()
    graph = None
    if "cuda-graphs" in CHANGES:
        stream.begin_capture()
        launch()
        graph = stream.end_capture()

    def frame():
        buffers[0].set(picture, stream=stream)
        if wait_for in events and "drop-event-wait" not in CHANGES:
            stream.wait_event(events[wait_for])
        if graph is None:
            launch()
        else:
            graph.launch(stream)
        if record:
            events[record].record(stream)
        if "stream-sync" in CHANGES:
            stream.synchronize()
        else:
            cupy.cuda.runtime.deviceSynchronize()
        buffers[passes % 2].get(stream=stream, out=smooth)

    return frame


if __name__ == "__main__":
    run_apart([lambda: smoother(720, 1280, radius=7, passes=10, record="large"),
               lambda: smoother(96, 160, radius=3, passes=24, wait_for="large")], "processes" in CHANGES)
