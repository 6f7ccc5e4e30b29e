"""What finding stages costs, and what the GStreamer hooks cost the pipeline."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benching import figure, row

BUILD = Path(os.environ["DSTOP_BUILD"]).resolve()
ELEMENTS = 10
BUFFER_BYTES = 1


def finding():
    lines = subprocess.check_output([BUILD / "tests" / "bench" / "stages"], text=True).splitlines()
    found, scanned = zip(*(map(float, line.split()) for line in lines))
    row("Stages of 10 million events", figure(found, "s"), f"one scan {figure(scanned, 's')}", "2 s",
        statistics.median(found) < 2)


def push_us(output):
    """The time of one push, from how fast the pipeline's output grows."""
    began, first = time.monotonic(), output.stat().st_size
    time.sleep(0.3)
    pushes = (output.stat().st_size - first) / BUFFER_BYTES * (ELEMENTS + 1)
    return (time.monotonic() - began) * 1e6 / max(pushes, 1)


def hooks(folder):
    output = folder / "output"
    pipeline = (f"fakesrc sizetype=fixed sizemax={BUFFER_BYTES} ! " + "identity ! " * ELEMENTS +
                f"filesink buffer-mode=unbuffered location={output}")
    target = subprocess.Popen(["gst-launch-1.0", "-q", *pipeline.split()])
    try:
        time.sleep(1)
        before = [push_us(output) for _ in range(5)]
        recorder = subprocess.Popen([BUILD / "dstop", "record", "-p", str(target.pid), "-d", "2500ms",
                                     "-o", folder / "x.db"], stdout=subprocess.DEVNULL,
                                    stderr=subprocess.DEVNULL)
        time.sleep(0.5)
        during = [push_us(output) for _ in range(5)]
        assert recorder.wait() == 0
        after = [push_us(output) for _ in range(5)]
    finally:
        target.kill()
        target.wait()
    floor = statistics.median(before)
    peer = f"before the attach {figure(before, 'µs')}"
    row("A GStreamer push, recorded", figure(during, "µs"), peer, "3 µs more",
        statistics.median(during) < floor + 3)
    row("A GStreamer push, after the window", figure(after, "µs"), peer, "0.05 µs more",
        statistics.median(after) < floor + 0.05)


finding()
with tempfile.TemporaryDirectory() as scratch:
    hooks(Path(scratch))
