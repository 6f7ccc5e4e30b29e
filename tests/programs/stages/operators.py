"""A three-operator Holoscan application: operators.py greedy|multi|event. It needs no GPU."""

import sys
import time

from holoscan.core import Application, Operator
from holoscan.schedulers import EventBasedScheduler, GreedyScheduler, MultiThreadScheduler


class Camera(Operator):
    def setup(self, spec):
        spec.output("out")

    def compute(self, op_input, op_output, context):
        time.sleep(0.002)
        op_output.emit(0, "out")


class Detector(Operator):
    def setup(self, spec):
        spec.input("in")
        spec.output("out")

    def compute(self, op_input, op_output, context):
        frame = op_input.receive("in")
        time.sleep(0.020)
        op_output.emit(frame, "out")


class Writer(Operator):
    frames = 0

    def setup(self, spec):
        spec.input("in")

    def compute(self, op_input, op_output, context):
        op_input.receive("in")
        time.sleep(0.005)
        self.frames += 1
        if self.frames == 5:
            print("flowing", flush=True)


class Pipeline(Application):
    def compose(self):
        detector = Detector(self, name="detector")
        self.add_flow(Camera(self, name="camera"), detector)
        self.add_flow(detector, Writer(self, name="writer"))


# By default these schedulers may take a moment with nothing ready for a deadlock, and stop.
WORKERS = {"worker_thread_number": 3, "stop_on_deadlock": False}
application = Pipeline()
schedulers = {
    "greedy": lambda: GreedyScheduler(application),
    "multi": lambda: MultiThreadScheduler(application, **WORKERS),
    "event": lambda: EventBasedScheduler(application, **WORKERS),
}
application.scheduler(schedulers[sys.argv[1]]())
application.run()
