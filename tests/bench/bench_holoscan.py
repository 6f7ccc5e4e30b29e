"""What the stand-ins add to one Holoscan message, published and received. The ports are a fake's, which do little."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benching import figure, row

BUILD = Path(os.environ["DSTOP_BUILD"]).resolve()
TURNS = 25


def start():
    process = subprocess.Popen([BUILD / "tests" / "holoscan" / "application", "timed"], stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE, text=True)
    process.stdout.readline()
    return process


def message_ns(process):
    time.sleep(0.02)
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(work, target, twin, allowed_ns):
    ours, floor = zip(*((message_ns(target), message_ns(twin)) for _ in range(TURNS)))
    row(work, figure(ours, "ns"), f"never attached to {figure(floor, 'ns')}", f"{allowed_ns} ns more",
        statistics.median(ours) < statistics.median(floor) + allowed_ns)


with start() as target, start() as twin, tempfile.TemporaryDirectory() as folder:
    recorder = subprocess.Popen([BUILD / "dstop", "record", "-p", str(target.pid), "-d", "3s", "-o", f"{folder}/x.db"],
                                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    time.sleep(0.5)
    compare("A Holoscan message, recorded", target, twin, 1000)
    assert recorder.wait() == 0
    report = json.loads(subprocess.check_output([BUILD / "dstop", "report", f"{folder}/x.db", "--json"]))
    assert any(path["out_hz"] for path in report["pipelines"]), "no message was recorded"
    compare("A Holoscan message, after the window", target, twin, 50)
