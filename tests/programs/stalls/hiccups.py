"""A steady pipeline that stalls on request, and times that itself. usage: hiccups.py gst|range|loop FPS

Each line of input is a cause and a length in seconds, such as "lock 0.2". It answers with the wall clock at the
start of the longest gap between two frames, and that gap's length. The end of input ends it."""

import ctypes
import gc
import os
import subprocess
import sys
import threading
import time

FORM, PERIOD = sys.argv[1], 1 / int(sys.argv[2])
model_lock = threading.Lock()
orders, arrivals = [], []


def spin(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass


def redraw(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until: pass  # noqa: E701 - line: work


def flush(seconds):
    time.sleep(seconds)  # line: sleep


def fetch(seconds):
    timer = ctypes.CDLL(None).timerfd_create(time.CLOCK_MONOTONIC, 0)
    ctypes.CDLL(None).timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 0, *divmod(int(seconds * 1e9), 10**9)), None)
    os.read(timer, 8)  # line: input
    os.close(timer)


def detect():
    with model_lock:
        spin(PERIOD / 20)
    while orders:
        function, seconds = orders.pop()
        function(seconds)


def collect(seconds):
    gc.collect()  # line: collection


def hold_gil(seconds):
    ctypes.PyDLL(None).usleep(int(seconds * 1e6))  # line: gil


def reload_model(seconds):
    with model_lock:
        time.sleep(seconds)  # line: lock


def take_core(seconds):
    """A child takes the one core of this process."""
    hog.stdin.write(f"{seconds}\n")
    hog.stdin.flush()
    hog.stdout.readline()


def run_loop():
    if FORM == "range":
        from kit import nvtx
    due = time.monotonic()
    while True:
        due = max(due + PERIOD, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0.0005))
        arrivals.append(time.time())
        del arrivals[:-1000]
        if FORM == "range":
            nvtx.push(b"frame")
            nvtx.push(b"infer")
        detect()
        if FORM == "range":
            nvtx.pop()
            nvtx.pop()


def start_gstreamer():
    import gi
    gi.require_version("Gst", "1.0")
    from gi.repository import Gst

    def on_buffer(pad, info):
        detect()
        return Gst.PadProbeReturn.OK

    def on_arrival(pad, info):
        arrivals.append(time.time())
        del arrivals[:-1000]
        return Gst.PadProbeReturn.OK

    Gst.init(None)
    pipeline = Gst.parse_launch(f"videotestsrc name=cam is-live=true ! video/x-raw,width=64,height=48,"
                                f"framerate={sys.argv[2]}/1 ! queue name=before ! identity name=infer ! "
                                "queue name=after ! fakesink name=out sync=false")
    pipeline.get_by_name("infer").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, on_buffer)
    pipeline.get_by_name("infer").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, on_arrival)
    pipeline.set_state(Gst.State.PLAYING)
    return pipeline, Gst


def housekeeping():
    own = {"work": redraw, "sleep": flush, "input": fetch}
    others = {"collection": collect, "gil": hold_gil, "lock": reload_model, "core": take_core}
    for line in sys.stdin:
        cause, seconds = line.split()
        since = arrivals[-1]
        if cause == "end":
            pipeline.send_event(Gst.Event.new_eos())
            continue
        if cause in own:
            orders.append((own[cause], float(seconds)))
            time.sleep(float(seconds) + PERIOD)
        elif cause in others:
            others[cause](float(seconds))
        else:
            time.sleep(float(seconds))
        done = time.time()
        while arrivals[-2] < done:
            time.sleep(PERIOD)
        times = [at for at in list(arrivals) if at >= since]
        length, at = max((b - a, a) for a, b in zip(times, times[1:]))
        print(at, length, flush=True)
    os._exit(0)


gc.disable()
if "HICCUPS_GARBAGE" in os.environ:
    tracks = [[i] for i in range(int(os.environ["HICCUPS_GARBAGE"]))]
if "HICCUPS_HOG" in os.environ:
    hog = subprocess.Popen([sys.executable, os.environ["HICCUPS_HOG"]], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           text=True)
if FORM == "gst":
    pipeline, Gst = start_gstreamer()
else:
    threading.Thread(target=run_loop, name="camera", daemon=True).start()
while len(arrivals) < 3:
    time.sleep(PERIOD)
keeper = threading.Thread(target=housekeeping, name="housekeeping")
keeper.start()
print("flowing", flush=True)
keeper.join()
