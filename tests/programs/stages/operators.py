"""Holoscan applications that need no GPU: operators.py greedy|multi|event SHAPE.

Each says "flowing" once it runs, or "hung". In the file `truth` it writes the time of every frame that a source
emits, and of every one that a sink receives, with its latency. A line of input makes the detector hang.
"""

import os
import sys
import threading
import time

from holoscan.conditions import CountCondition, PeriodicCondition
from holoscan.core import Application, ConditionType, IOSpec, Operator, Tracker
from holoscan.operators import PingRxOp, PingTxOp
from holoscan.schedulers import EventBasedScheduler, GreedyScheduler, MultiThreadScheduler

POP, REJECT = 0, 1
SCHEDULER, SHAPE = sys.argv[1:]
TRUTH = open("truth", "w", buffering=1)  # noqa: SIM115
HANG = threading.Event()


def work(length_ms):
    if length_ms:
        time.sleep(length_ms / 1000)


class Step(Operator):
    """With a policy, the queue before it drops. `waits` is whether it waits for room in the queue after it."""

    def __init__(self, fragment, name, *conditions, work_ms=0, inputs=("in",), policy=None, room=1, waits=True):
        self.work_ms, self.input_names, self.policy, self.room, self.waits = work_ms, inputs, policy, room, waits
        super().__init__(fragment, *conditions, name=name)

    def add_inputs(self, spec):
        for name in self.input_names:
            port = spec.input(name)
            if self.policy is not None:
                port.connector(IOSpec.ConnectorType.DOUBLE_BUFFER, capacity=self.room, policy=self.policy)

    def add_output(self, spec):
        port = spec.output("out")
        if not self.waits:
            port.condition(ConditionType.NONE)

    def births(self, op_input):
        return {source: born for name in self.input_names for source, born in op_input.receive(name)}


class Camera(Step):
    def setup(self, spec):
        self.add_output(spec)

    def compute(self, op_input, op_output, context):
        work(self.work_ms)
        TRUTH.write(f"{time.time_ns()} {self.name} - 0\n")
        op_output.emit([(self.name, time.time_ns())], "out")


class Still(Camera):
    def compute(self, op_input, op_output, context):
        super().compute(op_input, op_output, context)
        self.stop_execution()


class Detector(Step):
    def setup(self, spec):
        self.add_inputs(spec)
        self.add_output(spec)

    def compute(self, op_input, op_output, context):
        births = self.births(op_input)
        work(self.work_ms)
        if HANG.is_set() and self.name == "detector":
            print("hung", flush=True)
            time.sleep(9999)
        op_output.emit(list(births.items()), "out")


class Writer(Step):
    frames = 0

    def setup(self, spec):
        self.add_inputs(spec)

    def compute(self, op_input, op_output, context):
        births, now = self.births(op_input), time.time_ns()
        TRUTH.write("".join(f"{now} {source} {self.name} {now - born}\n" for source, born in births.items()))
        work(self.work_ms)
        self.frames += 1
        if self.frames == 5 and self.name == "writer":
            print("flowing", flush=True)


class Display(Writer):
    shown = None

    def births(self, op_input):
        before, self.shown = self.shown, op_input.receive("in")
        return dict(self.shown) if self.shown and self.shown != before else {}


class Pipeline(Application):
    def compose(self):
        getattr(self, SHAPE)()

    def beat(self, name, rate_hz):
        """Two beats on one path share no factor, or the latencies would fall in clusters, with no sure median."""
        return PeriodicCondition(self, recess_period=10**9 // rate_hz, name=f"{name}_beat")

    def camera(self, name, rate_hz, *conditions, **options):
        return Camera(self, name, self.beat(name, rate_hz), *conditions, **options)

    def line(self, *steps):
        for before, after in zip(steps, steps[1:]):
            self.add_flow(before, after)

    def saturated(self):
        self.line(Camera(self, "camera", work_ms=2), Detector(self, "detector", work_ms=20),
                  Writer(self, "writer", work_ms=5))

    def busy(self):
        self.line(Camera(self, "camera"), Detector(self, "detector"), Writer(self, "writer"))

    def chain(self):
        self.line(self.camera("camera", 30), Detector(self, "detector", work_ms=10), Writer(self, "writer", work_ms=2))

    def slow_detector(self, policy):
        """One thread never lets the camera get ahead, unless the detector keeps a slower beat."""
        if SCHEDULER == "greedy":
            return Detector(self, "detector", self.beat("detector", 19), work_ms=5, policy=policy)
        return Detector(self, "detector", work_ms=45, policy=policy)

    def popping(self):
        self.line(self.camera("camera", 50, waits=False), self.slow_detector(POP), Writer(self, "writer"))

    def rejecting(self):
        self.line(self.camera("camera", 50, waits=False), self.slow_detector(REJECT), Writer(self, "writer"))

    def broadcast(self):
        camera = self.camera("camera", 50, waits=False)
        self.line(camera, self.slow_detector(POP), Writer(self, "writer"))
        self.line(camera, Detector(self, "scaler", work_ms=3), Writer(self, "display"))

    def join(self):
        fusion = Detector(self, "fusion", work_ms=5, inputs=("near", "far"))
        detector = Detector(self, "detector", work_ms=10)
        self.line(self.camera("left", 25), detector)
        self.add_flow(detector, fusion, {("out", "near")})
        self.add_flow(self.camera("right", 25), fusion, {("out", "far")})
        self.line(fusion, Writer(self, "writer"))

    def native(self):
        """Two operators in C++, beside the chain."""
        self.chain()
        self.line(PingTxOp(self, self.beat("ping", 40), name="ping"), PingRxOp(self, name="pong"))

    def latest(self):
        """A port that keeps only the newest message, and gives it again until there is a newer one."""
        self.add_flow(self.camera("camera", 20), Display(self, "writer", self.beat("writer", 47)), {("out", "in")},
                      IOSpec.ConnectorType.ASYNC_BUFFER)

    def shared(self):
        """Two cameras on one port."""
        writer = Writer(self, "writer", policy=POP, room=8)
        self.line(self.camera("left", 20), writer)
        self.line(self.camera("right", 30), writer)

    def beside(self):
        """A second camera beside the chain."""
        self.chain()
        self.line(self.camera("rear", 30), Detector(self, "scaler", work_ms=10), Writer(self, "display"))

    def finished(self):
        """Sources that have sent all that they had, beside the chain."""
        self.chain()
        self.line(self.camera("clip", 100, CountCondition(self, 2)), Detector(self, "scaler"), Writer(self, "display"))
        self.line(Still(self, "still"), Writer(self, "printer"))


def hang_on_request():
    if sys.stdin.readline():
        HANG.set()


# By default these schedulers may take a moment with nothing ready for a deadlock, and stop.
WORKERS = {"worker_thread_number": 3 if SHAPE == "saturated" else 8, "stop_on_deadlock": False}
application = Pipeline()
schedulers = {
    "greedy": lambda: GreedyScheduler(application),
    "multi": lambda: MultiThreadScheduler(application, **WORKERS),
    "event": lambda: EventBasedScheduler(application, **WORKERS),
}
TRACKER = Tracker(application).__enter__() if os.environ.get("TRACK_FLOWS") else None
application.scheduler(schedulers[SCHEDULER]())
threading.Thread(target=hang_on_request, daemon=True).start()
application.run()
