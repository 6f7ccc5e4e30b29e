"""Drops, stalls and one frame's way, where the time goes on a real GPU."""

import os
import re
import sys
import time
import unittest

from harness import BUILD, DSTOP
from on_gpu import OnGpu

MS = 1_000_000
BUNDLE = BUILD / "tests" / "gstreamer"

# Thirty frames a second. For each line of input, another thread has the GPU or the GIL for a while.
CAMERA = """
import gc, threading, time
x, big = torch.randn(1024, 1024, device="cuda"), torch.randn(16384, 16384, device="cuda")
tracks = [[i] for i in range(4_000_000)]

def train():
    (big @ big @ big).sum().item()

def disturb():
    for line in sys.stdin:
        began = time.monotonic()
        train() if line == "gpu\\n" else gc.collect()
        print(time.monotonic() - began, flush=True)

def detect():
    return (x @ x).relu().sum().item()

train(), detect()
threading.Thread(target=disturb, name="disturber", daemon=True).start()
print(flush=True)
due = time.monotonic()
while True:
    detect()
    due = max(due + 1 / 30, time.monotonic())
    time.sleep(max(0, due - time.monotonic()))
"""


class Health(OnGpu):
    @unittest.skipUnless(BUNDLE.is_dir(), "run make gstreamer-bundle first")
    def test_frames_are_dropped_before_an_element_whose_kernels_are_too_slow(self):
        environment = dict(os.environ, LD_LIBRARY_PATH=BUNDLE / "lib", GST_REGISTRY_FORK="no",
                           GST_PLUGIN_SYSTEM_PATH=BUNDLE / "plugins", GST_PLUGIN_PATH=BUILD / "tests" / "stages",
                           GST_REGISTRY=self.tmp / "registry.bin")
        pipeline = ("fakesrc name=cam sizetype=fixed sizemax=100 datarate=5000 sync=true format=time ! "
                    "queue name=before leaky=downstream max-size-buffers=1 ! work name=infer gpu=40000 sync=1 ! "
                    "work say=1 ! fakesink name=out async=false")
        target = self.start(BUNDLE / "gst-launch-1.0", "-q", *pipeline.split(), env=environment)
        self.assertEqual(target.stdout.readline(), "flowing\n")
        self.dstop("record", "-p", target.pid, "-d", "2s", "-o", "leaky.db")
        self.keep(self.tmp / "leaky.db", "leaky")
        found = self.report("leaky.db")
        (path,) = found["pipelines"]
        self.measured(path)
        self.assertEqual((path["state"], path["dropped_at"], found["bottleneck"]["name"]),
                         ("dropping", "before", "infer"))
        self.assertAlmostEqual(path["in_hz"], 50, delta=2.5)
        self.assertAlmostEqual(path["out_hz"], 25, delta=1.25)
        self.assertTrue(40 * MS <= path["latency_ns"] <= 62 * MS)
        # The kernel may start before its launch has returned, and that part is given by itself.
        parts = re.findall(r"([\d.]+) (ms|µs) on the GPU", self.dstop("show", "leaky.db", "--keys", "F").stdout)
        self.assertAlmostEqual(sum(float(time) / (1000 if unit == "µs" else 1) for time, unit in parts), 40, delta=0.15)

    def camera(self):
        target = self.start(*self.torch_script(CAMERA))
        self.assertEqual(target.stdout.readline(), "\n")
        return target

    def disturb(self, target, how, *options):
        recorder = self.start(DSTOP, "record", "-p", target.pid, "-o", f"{how}.db", *options, stderr=sys.stderr)
        self.addCleanup(lambda: (self.tmp / f"{how}.db").exists() and self.keep(self.tmp / f"{how}.db", how))
        time.sleep(4)
        print(how, file=target.stdin, flush=True)
        length_s = float(target.stdout.readline())
        self.assertEqual(recorder.wait(30), 0)
        stalls = self.report(f"{how}.db")["stalls"]
        self.measured(f"{how} for {length_s:.3f} s: {stalls}")
        (stall,) = [stall for stall in stalls if stall["length_ns"] > 100 * MS]
        self.assertAlmostEqual(stall["length_ns"] / 1e9, length_s, delta=0.05)
        self.assertEqual(stall["culprit"]["name"], "disturber")
        return stall

    def test_a_stall_names_the_thread_that_had_the_gpu(self):
        self.assertEqual(self.disturb(self.camera(), "gpu", "-d", "6s")["cause"], "gpu")

    def test_a_wait_catches_a_collection_between_a_models_frames(self):
        stall = self.disturb(self.camera(), "gc", "--when", "gap>100ms", "-d", "20s")
        self.assertEqual(stall["culprit"]["site"]["function"], "disturb")
