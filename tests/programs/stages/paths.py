"""GStreamer pipelines that time themselves: paths.py CASE..., one forked process for each.

It prints their pids when they are flowing. For a line "FROM TO" of monotonic seconds, it prints
each one's rates in that time, and the 40th and 60th percentile of its latencies.
Elements called cam* are sources, and out* sinks.
"""

import json
import multiprocessing
import os
import statistics
import sys
import threading
import time

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstBase", "1.0")
from gi.repository import Gst, GstBase  # noqa: E402

PICTURE = "video/x-raw,format=I420,width=64,height=48"
OUT = "fakesink name=out sync=false async=false"
LEAKY = "queue name=before leaky=downstream max-size-buffers=4"


def cam(rate=20, name="cam"):
    return f"videotestsrc name={name} is-live=true pattern=ball ! {PICTURE},framerate={rate}/1"


def slow(length_ms, name="slow"):
    return f"identity name={name} sleep-time={length_ms * 1000}"


CASES = {
    "healthy": f"{cam()} ! queue name=before ! {slow(20)} ! queue name=after ! {OUT}",
    "leaky": f"{cam()} ! {LEAKY} ! identity name=infer ! queue name=after ! {OUT}",
    "leaky-upstream": f"{cam()} ! queue name=before leaky=upstream max-size-buffers=2 ! {slow(100)} ! {OUT}",
    "appsink": f"{cam()} ! appsink name=out drop=true max-buffers=2 sync=false",
    "two-appsinks": f"{cam()} ! tee name=t t. ! queue ! appsink name=out drop=true max-buffers=2 sync=false "
                    "t. ! queue ! appsink name=out2 drop=true max-buffers=2 sync=false",
    "backlog": f"{cam()} ! appsink name=out sync=false",
    "probe": f"{cam()} ! {LEAKY} ! identity name=infer ! queue name=after ! {OUT}",
    "discards": f"{cam()} ! identity name=infer ! {slow(10)} ! {OUT}",
    "transcode": f"{cam(30)} ! theoraenc name=first ! queue ! theoradec name=decoder ! videoconvert ! videoscale ! "
                 f"video/x-raw,format=Y444,width=128,height=96 ! queue ! {slow(15)} ! theoraenc name=encoder ! {OUT}",
    "container": f"{cam(30)} ! {slow(10)} ! theoraenc name=encoder ! oggmux name=pages ! {OUT}",
    "tee": f"{cam()} ! tee name=t t. ! {LEAKY} ! {slow(100)} ! {OUT} "
           f"t. ! queue ! {slow(10, 'quick')} ! fakesink name=out2 sync=false async=false",
    "funnel": f"funnel name=mux ! queue ! {slow(10)} ! {OUT} {cam()} ! mux. {cam(5, 'cam2')} ! mux.",
    "mixer": f"compositor name=mux emit-signals=true ! {PICTURE},framerate=20/1 ! {slow(10)} ! {OUT} "
             f"{cam()} ! queue ! mux. {cam(5, 'cam2')} ! queue ! mux.",
    "batches": f"nvstreammux name=mux ! {slow(10)} ! {OUT} {cam()} ! mux.sink_0 {cam(5, 'cam2')} ! mux.sink_1",
    "waiting-muxer": f"nvstreammux name=waits ! {OUT} {cam()} ! {LEAKY} ! waits.sink_0 "
                     f"{cam(5, 'cam2')} ! queue ! waits.sink_1",
    "bins": f"( name=front {cam()} ! queue name=inner ) ! ( name=back {LEAKY} ! {slow(100)} ) ! {OUT}",
    "unstamped": f"appsrc name=cam is-live=true caps={PICTURE},framerate=0/1 ! {LEAKY} ! videoconvert ! "
                 f"video/x-raw,format=RGB ! {slow(100)} ! {OUT}",
    "decimated": f"{cam()} ! videorate name=rate ! video/x-raw,framerate=10/1 ! {OUT}",
    "valve": f"{cam()} ! valve name=gate ! {OUT}",
    "dead": f"{cam()} ! {LEAKY} ! identity name=infer ! queue name=after ! {OUT}",
    "jammed": f"{cam()} ! queue name=before max-size-buffers=1 ! identity name=infer ! queue name=after ! {OUT}",
    "jammed-native": f"{cam()} ! queue name=before max-size-buffers=1 ! identity name=slow ! {OUT}",
    "silent": f"appsrc name=cam is-live=true caps={PICTURE},framerate=0/1 ! queue ! {OUT}",
    "silent-input": f"funnel name=mux ! {OUT} {cam(20, 'cam2')} ! mux. "
                    f"appsrc name=cam is-live=true caps={PICTURE},framerate=0/1 ! mux.",
    "unpulled": f"{cam()} ! appsink name=out drop=true max-buffers=2 sync=false",
    "paused": f"{cam()} ! queue ! {OUT}",
    "ended": f"videotestsrc name=cam is-live=true num-buffers=8 ! {PICTURE} ! queue ! {OUT}",
    "file": "filesrc name=file location=clip.ogg ! oggdemux ! theoradec name=cam ! videoconvert ! "
            f"identity name=pace sync=true ! queue ! {slow(10)} ! theoraenc ! {OUT}",
    "churn": f"{cam()} ! queue ! {OUT}",
    "scripted": f"{cam()} ! identity name=last {OUT}",
}
HANGS = ("dead", "jammed")


class Relay(Gst.Element):
    """An element in Python, whose pushes no import slot sees."""

    def __init__(self):
        super().__init__(name="relay")
        self.output, entry = Gst.Pad.new("src", Gst.PadDirection.SRC), Gst.Pad.new("sink", Gst.PadDirection.SINK)
        entry.set_chain_function_full(lambda pad, parent, buffer: self.output.push(buffer))
        entry.set_event_function_full(lambda pad, parent, event: self.output.push_event(event))
        self.add_pad(entry)
        self.add_pad(self.output)


class Stopwatch:
    """A frame is known by its timestamp, or else by its number."""

    def __init__(self):
        self.events = {}
        self.mixed = {}  # by the timestamp of a mixer's picture: that of cam's in it

    def note(self, name, buffer):
        key = buffer.offset if buffer.pts == Gst.CLOCK_TIME_NONE else buffer.pts
        self.events.setdefault(name, []).append((time.monotonic(), self.mixed.pop(key, key) if name == "out" else key))

    def mix(self, mixer, segment, stamp, *others):
        sample = GstBase.Aggregator.peek_next_sample(mixer, mixer.get_static_pad("sink_0"))
        if sample:
            self.mixed[stamp] = sample.get_buffer().pts

    def watch(self, element, pad):
        def count(pad, info):
            self.note(element.get_name(), info.get_buffer())
            return Gst.PadProbeReturn.OK
        element.get_static_pad(pad).add_probe(Gst.PadProbeType.BUFFER, count)

    def read(self, start, end):
        rates, latencies = {}, {}
        for name, events in list(self.events.items()):
            seen = [event for event in events if start <= event[0] < end]
            rates[name] = (len(seen) - 1) / (seen[-1][0] - seen[0][0]) if len(seen) > 1 else 0
            born = {key: at for at, key in self.events.get("cam", [])}
            times = [at - born[key] for at, key in seen if key in born]
            # Where they fall into groups, the median jumps with each frame that is counted or not.
            latencies[name] = [value * 1e9 for value in statistics.quantiles(times, n=10)[3:6:2]] if times[1:] else None
        return {"rates": rates, "latencies": latencies}


def detect(pad, info, case, frames):
    frames.append(None)
    if case == "discards" and len(frames) % 2:
        return Gst.PadProbeReturn.DROP
    time.sleep(9999 if case in HANGS and len(frames) > 3 else {"leaky": 0.1, "probe": 0.04}.get(case, 0))
    return Gst.PadProbeReturn.OK


def consume(sink, watch, pause):
    while True:
        watch.note(sink.get_name(), sink.emit("pull-sample").get_buffer())
        time.sleep(pause)


def feed(source, frames):
    start = time.monotonic()
    for number in range(frames):
        buffer = Gst.Buffer.new_wrapped(bytes(64 * 48 * 3 // 2))
        buffer.offset = number
        source.emit("push-buffer", buffer)
        time.sleep(max(0, start + (number + 1) / 20 - time.monotonic()))


def churn():
    while True:
        brief = Gst.parse_launch("( videotestsrc num-buffers=5 ! queue ) ! compositor ! tee name=t t. ! queue ! "
                                 "appsink name=brief sync=false t. ! queue ! fakesink")
        brief.set_state(Gst.State.PLAYING)
        for _ in range(3):
            brief.get_by_name("brief").emit("pull-sample")
        brief.set_state(Gst.State.NULL)


def beside(function, *arguments):
    threading.Thread(target=function, args=arguments, name=function.__name__, daemon=True).start()


def run(case, pipe):
    Gst.init(None)
    pipeline, watch = Gst.parse_launch(CASES[case]), Stopwatch()
    find = pipeline.get_by_name
    if case == "scripted":
        pipeline.add(relay := Relay())
        find("last").link(relay)
        relay.link(find("out"))
    if case == "mixer":
        find("mux").connect("samples-selected", watch.mix)
    if find("infer"):
        find("infer").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, detect, case, [])
    for element in filter(None, map(find, ("cam", "cam2"))):
        watch.watch(element, "src")
    for element in (find("out"), find("out2")):
        if element and element.get_factory().get_name() != "appsink":
            watch.watch(element, "sink")
    pipeline.set_state(Gst.State.PLAYING)
    for element, pause in ((find("out"), 0.1), (find("out2"), 0)):
        if element and element.get_factory().get_name() == "appsink" and case != "unpulled":
            beside(consume, element, watch, pause)
    if find("cam").get_factory().get_name() == "appsrc":
        beside(feed, find("cam"), 10**6 if case == "unstamped" else 3)
    if case == "churn":
        beside(churn)
    time.sleep(0.7)
    if case == "paused":
        pipeline.set_state(Gst.State.PAUSED)
    if case == "valve":
        find("gate").set_property("drop", True)
    if case == "jammed-native":
        find("slow").set_property("sleep-time", 2_000_000_000)
    time.sleep(0.3)
    pipe.send(os.getpid())
    while True:
        pipe.send(watch.read(*pipe.recv()))


def main():
    pipes = {}
    for case in sys.argv[1:]:
        pipes[case], theirs = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=run, args=(case, theirs), daemon=True).start()
        theirs.close()
    print(json.dumps({case: pipe.recv() for case, pipe in pipes.items()}), flush=True)
    for line in sys.stdin:
        for pipe in pipes.values():
            pipe.send([float(word) for word in line.split()])
        print(json.dumps({case: pipe.recv() for case, pipe in pipes.items()}), flush=True)


main()
