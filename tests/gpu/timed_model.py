"""timed_model.py BATCH=FRAMES...

For each line `BATCH [profile]` of input, prints ResNet-50's median milliseconds a frame. Every copy
is timed on the same core, so that they compare.
"""

import contextlib
import os
import statistics
import sys
import time

import torch
import torchvision


def frame_ms(images):
    began = time.perf_counter()
    model(images)
    torch.cuda.synchronize()
    return (time.perf_counter() - began) * 1000


torch.set_grad_enabled(False)
model = torchvision.models.resnet50().eval().cuda()
frames = dict(argument.split("=") for argument in sys.argv[1:])
batches = {size: torch.rand(int(size), 3, 224, 224, device="cuda") for size in frames}
for images in [*batches.values()] * 3:
    frame_ms(images)
print("ready", flush=True)
for line in sys.stdin:
    size, *profile = line.split()
    with torch.profiler.profile() if profile else contextlib.nullcontext():
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {max(allowed)})
        times = [frame_ms(batches[size]) for _ in range(int(frames[size]))]
        os.sched_setaffinity(0, allowed)
    print(statistics.median(times), flush=True)
