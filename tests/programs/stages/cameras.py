"""GStreamer from Python. Each pipeline prints its pid once buffers flow.

cameras.py probe PAD MS DESCRIPTION   one pipeline with a sleeping probe on PAD, such as a.src
cameras.py fork DESCRIPTION...        a server that forks one process for each pipeline
cameras.py grow DESCRIPTION BRANCH    for each line of input, adds BRANCH to the tee called t
"""

import os
import sys
import time

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402


def play(description):
    Gst.init(None)
    pipeline = Gst.parse_launch(description)
    pipeline.set_state(Gst.State.PLAYING)
    pipeline.get_state(Gst.CLOCK_TIME_NONE)
    return pipeline


def announce():
    os.write(1, f"{os.getpid()}\n".encode())


def probe(pad, length_ms, description):
    def sleep(_pad, _info):
        time.sleep(float(length_ms) / 1000)
        return Gst.PadProbeReturn.OK

    pipeline = play(description)
    element, name = pad.split(".")
    pipeline.get_by_name(element).get_static_pad(name).add_probe(Gst.PadProbeType.BUFFER, sleep)
    announce()
    sys.stdin.read()


def fork(*descriptions):
    for description in descriptions:
        if os.fork() == 0:
            _pipeline = play(description)
            announce()
            time.sleep(600)
            os._exit(0)
    sys.stdin.read()


def grow(description, branch):
    pipeline = play(description)
    announce()
    for _ in sys.stdin:
        added = Gst.parse_bin_from_description(branch, True)
        pipeline.add(added)
        added.sync_state_with_parent()
        pipeline.get_by_name("t").link(added)
        announce()


{"probe": probe, "fork": fork, "grow": grow}[sys.argv[1]](*sys.argv[2:])
