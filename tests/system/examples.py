"""The real GPU captures in examples/, their right answers, and altered copies of them."""

import json

from harness import DSTOP, ROOT, Case

EXAMPLES = ROOT / "examples"
# The verdict and the first cause follow from how each program is built.
ANSWERS = {
    "counters": ("parallel", "gpu-full"),
    "demo": ("parallel", None),
    "pytorch": ("uncontended", "starved"),
    "parallel": ("parallel", None),
    "partly": ("partly-parallel", "starved"),
    "starved": ("uncontended", "starved"),
    "procs": ("time-sliced", "time-slicing"),
    "shared-stream": ("serial", "shared-stream"),
    "default-stream": ("serial", "default-stream"),
    "device-sync": ("serial", "host-sync"),
    "malloc-free": ("serial", "implicit-sync"),
    "pageable-copy": ("serial", "blocking-copy"),
    "event-chain": ("serial", "event-wait"),
    "host-lock": ("serial", "host-serial"),
    "gpu-full": ("serial", "gpu-full"),
    "launch-bound": ("serial", "launch-bound"),
    "single": ("single", None),
    "no-cupti": ("unknown", None),
    "before": ("serial", "launch-bound"),
    "after": ("serial", "blocking-copy"),
}


def example(name):
    (path,) = EXAMPLES.rglob(f"{name}.db")
    return path


def answer(report):
    causes = [cause["id"] for gpu in report["gpus"] for cause in gpu["causes"]]
    return report["verdict"], causes[0] if causes else None


def warnings(report):
    return [warning["id"] for warning in report["warnings"]]


class ExampleCase(Case):
    def events(self, name):
        """The example as a trace in JSON, which opens as the capture does."""
        path = self.tmp / f"{name}.json"
        self.dstop("export", example(name), "-f", "-o", path, binary=DSTOP)
        return json.loads(path.read_text())

    def altered(self, trace, alter):
        """Writes a copy in which each event is alter(event), or is left out for None."""
        events = [alter(event) if event["ph"] == "X" else event for event in trace["traceEvents"]
                  if event["ph"] not in "sf"]
        path = self.tmp / "altered.json"
        path.write_text(json.dumps({**trace, "traceEvents": [event for event in events if event]}))
        return path

    def cut(self, name, *span):
        path = self.tmp / f"{name}{''.join(span)}.db"
        self.dstop("export", example(name), "-f", "-o", path, *span, binary=DSTOP)
        return path
