"""A 20 fps camera whose probe runs 8 ms of fake GPU work, and whose application pulls each frame.

Every thirtieth frame, the probe also sleeps for 400 ms.
"""

import time

import gi
from kit import cuda, nvtx, say

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402


def detect(pad, info):
    nvtx.push(b"network")
    gpu.cuLaunchKernel(8000)
    gpu.cuCtxSynchronize()
    nvtx.pop()
    if info.get_buffer().offset % 30 == 29:
        time.sleep(0.4)  # the stall
    return Gst.PadProbeReturn.OK


gpu = cuda()
Gst.init(None)
pipeline = Gst.parse_launch("videotestsrc name=cam is-live=true ! video/x-raw,width=64,height=48,framerate=20/1 ! "
                            "queue name=before ! identity name=infer ! appsink name=out sync=false")
pipeline.get_by_name("infer").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, detect)
pipeline.set_state(Gst.State.PLAYING)
pipeline.get_by_name("out").emit("pull-sample")
say("ready")
while pipeline.get_by_name("out").emit("pull-sample"):
    nvtx.push(b"publish")
    time.sleep(0.003)
    nvtx.pop()
