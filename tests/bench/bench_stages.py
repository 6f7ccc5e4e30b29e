"""What finding stages costs, and what the GStreamer hooks cost the pipeline."""

import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benching import figure, row

BUILD = Path(os.environ["DSTOP_BUILD"]).resolve()
ELEMENTS = 10
BUFFER_BYTES = 1
TURNS = 25


def finding():
    lines = subprocess.check_output([BUILD / "tests" / "bench" / "stages"], text=True).splitlines()
    found, scanned = zip(*(map(float, line.split()) for line in lines))
    row("Stages of 10 million events", figure(found, "s"), f"one scan {figure(scanned, 's')}", "2 s",
        statistics.median(found) < 2)


class Pipeline:
    def __init__(self, output):
        self.output = output
        elements = (f"fakesrc sizetype=fixed sizemax={BUFFER_BYTES} ! " + "identity ! " * ELEMENTS +
                    f"filesink buffer-mode=unbuffered location={output}")
        self.process = subprocess.Popen(["gst-launch-1.0", "-q", *elements.split()])

    def push_us(self):
        """Gives it a short turn. The time of one push, from how fast its output grows."""
        self.process.send_signal(signal.SIGCONT)
        time.sleep(0.01)
        began, first = time.monotonic(), self.output.stat().st_size
        time.sleep(0.05)
        pushes = (self.output.stat().st_size - first) / BUFFER_BYTES * (ELEMENTS + 1)
        spent = time.monotonic() - began
        self.process.send_signal(signal.SIGSTOP)
        return spent * 1e6 / max(pushes, 1)


def compare(work, target, twin, allowed_us):
    """The two take turns, as the machine's own speed drifts by more than the hooks cost."""
    target.process.send_signal(signal.SIGSTOP)
    ours, floor = zip(*((target.push_us(), twin.push_us()) for _ in range(TURNS)))
    target.process.send_signal(signal.SIGCONT)
    row(work, figure(ours, "µs"), f"never attached to {figure(floor, 'µs')}",
        f"{allowed_us} µs more", statistics.median(ours) < statistics.median(floor) + allowed_us)


def hooks(folder):
    target, twin = Pipeline(folder / "target"), Pipeline(folder / "twin")
    try:
        time.sleep(1)
        twin.process.send_signal(signal.SIGSTOP)
        recorder = subprocess.Popen([BUILD / "dstop", "record", "-p", str(target.process.pid), "-d",
                                     "4s", "-o", folder / "x.db"], stdout=subprocess.DEVNULL,
                                    stderr=subprocess.DEVNULL)
        time.sleep(0.5)
        compare("A GStreamer push, recorded", target, twin, 3)
        assert recorder.wait() == 0
        compare("A GStreamer push, after the window", target, twin, 0.05)
    finally:
        for pipeline in target, twin:
            pipeline.process.kill()
            pipeline.process.wait()


finding()
with tempfile.TemporaryDirectory() as scratch:
    hooks(Path(scratch))
