"""What tracing costs a real GPU program: dstop, nsys, torch.profiler and bare CUPTI in one run.

The time of a launch drifts by more than the costs measured here. So each variant is a process of its
own, all of them take turns in bursts of about 10 ms, and each burst is set against the untraced one
beside it. A figure is the median over rounds of fresh processes, with its range.

Name `models`, `launches` or `sites` to run only those parts.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benching import figure, row
from harness import DSTOP
from on_gpu import HERE, LAUNCHER, NSYS, ask
from recording import one, rows

ROUNDS = int(os.environ.get("DSTOP_ROUNDS", 5))
BURSTS = 40
TORCH_ROUNDS = int(os.environ.get("DSTOP_TORCH_ROUNDS", 5))
SITE_ROUNDS = int(os.environ.get("DSTOP_SITE_ROUNDS", 7))
SITE_BURSTS = 100
FRAMES = {"8": 40, "256": 8}  # that one answer times, by batch
seen = defaultdict(list)
order = random.Random(1)


@contextmanager
def running(*command):
    process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               stderr=subprocess.DEVNULL, text=True, start_new_session=True)
    try:
        while (line := process.stdout.readline()) != "ready\n":
            assert line, f"{command} ended early"
        yield process
    finally:
        os.killpg(process.pid, 9)
        process.wait()


@contextmanager
def recording(process, *flags):
    recorder = subprocess.Popen([DSTOP, "record", "-p", str(process.pid), "-d", "10m", "-f",
                                 "-o", f"{process.pid}.db", *flags],
                                stderr=subprocess.PIPE, text=True)
    assert "Recording" in recorder.stderr.readline()
    yield
    recorder.terminate()
    assert "0 lost" in recorder.stderr.read()
    recorder.wait()
    time.sleep(0.1)


@contextmanager
def under_nsys(*command):
    """Ends the program in order, since nsys has it in a group of its own."""
    with running(NSYS, "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "-f", "true",
                 "-o", "report", *command) as process:
        yield process
        process.stdin.close()
        process.wait(120)


def launches():
    with ExitStack() as stack:
        def start(*words, under=()):
            return stack.enter_context(running(*under, LAUNCHER, 0, *words))

        each = {name: start() for name in ("none", "twin", "dstop", "light", "after", "thread after", "bare",
                                           "bare-calls")}
        each.update({name: start("graph") for name in ("idle after", "loop", "loop after")})
        each["sleeping"] = start(under=(DSTOP, "run", "--"))
        if NSYS:
            each["nsys"] = stack.enter_context(under_nsys(LAUNCHER, 0))
        for name, process in each.items():
            ask(process, name.split()[0])  # bare, bare-calls, loop and thread are commands
            if "after" in name:
                with recording(process):
                    ask(process, "burst")
                    ask(process, name.split()[0])
                ask(process, "burst")
        stack.enter_context(recording(each["dstop"]))
        stack.enter_context(recording(each["light"], "--light"))
        turns = [{name: ask(each[name], "burst") / 1000 for name in order.sample(list(each), len(each))}
                 for _ in range(BURSTS)]
    for name in each:
        floor = "loop" if name == "loop after" else "none"
        seen[name].append(statistics.median(turn[name] for turn in turns))
        seen[f"{name} adds"].append(statistics.median(turn[name] - turn[floor] for turn in turns))
        seen[f"{name} slower"].append(statistics.median(100 * (turn[name] / turn[floor] - 1) for turn in turns))


def models():
    program = [sys.executable, HERE / "timed_model.py", *(f"{batch}={count}" for batch, count in FRAMES.items())]
    with running(*program) as process:
        for _ in range(TORCH_ROUNDS):
            for batch in (8, 256):
                seen[f"none {batch}"].append(ask(process, str(batch)))
                with recording(process):
                    seen[f"dstop {batch}"].append(ask(process, str(batch)))
            with recording(process, "--light"):
                seen["light 256"].append(ask(process, "256"))
            seen["kernels 256"].append(one(Path(f"{process.pid}.db").resolve(), "SELECT count(*) FROM kernels") / FRAMES["256"])
        seen["profiler"] = [ask(process, "8 profile") for _ in range(TORCH_ROUNDS)]
    if NSYS:
        with under_nsys(*program) as process:
            for batch in FRAMES:
                seen[f"nsys {batch}"] = [ask(process, batch) for _ in range(TORCH_ROUNDS)]


def taking_us(capture):
    """What taking stacks adds to the average launch. A stack is taken just before its call, so the gap before a
    sampled launch is set against the usual gap at that place of a frame. Other stacks are put at the same price."""
    made = rows(capture, "SELECT name, start_ns, end_ns, stack IS NOT NULL FROM calls ORDER BY start_ns")
    gaps, place = defaultdict(lambda: ([], [])), 0
    for (name, _, end_ns, _), (_, start_ns, _, sited) in zip(made, made[1:]):
        place = 0 if "Synchronize" in name else place + 1
        gaps[place][sited].append(start_ns - end_ns)
    usual = {place: statistics.median(plain) for place, (plain, sited) in gaps.items() if len(plain) > len(sited)}
    stack_ns = statistics.median(gap - usual[place] for place in usual for gap in gaps[place][1])
    return stack_ns / 1000 * sum(call[3] for call in made) / sum("Launch" in call[0] for call in made)


def sites(name, command, line, to_us):
    """Two processes differ by more than sites cost, so they swap roles in each round."""
    core = {max(os.sched_getaffinity(0))}
    with running(*command) as first, running(*command) as second:
        for _ in range(SITE_ROUNDS):
            added = []
            for sited, plain in ((first, second), (second, first)):
                with recording(sited, "--keep-cupti"), recording(plain, "--keep-cupti", "--no-stacks"):
                    for process in (sited, plain):
                        os.sched_setaffinity(process.pid, core)
                    turns = [{process: ask(process, line) for process in order.sample([sited, plain], 2)}
                             for _ in range(SITE_BURSTS)]
                    for process in (sited, plain):
                        os.sched_setaffinity(process.pid, os.sched_getaffinity(0))
                capture = Path(f"{sited.pid}.db").resolve()
                scale = to_us(one(capture, "SELECT count(*) FROM kernels") / SITE_BURSTS)
                added.append(scale * statistics.median(turn[sited] - turn[plain] for turn in turns))
                seen[f"{name} plain"].append(scale * statistics.median(turn[plain] for turn in turns))
                seen[f"{name} taking"].append(taking_us(capture))
            seen[f"{name} sites"].append(statistics.mean(added))


def report_sites():
    sites("C++", [LAUNCHER, 0], "burst", lambda _: 1 / 1000)
    sites("PyTorch", [sys.executable, HERE / "timed_model.py", "8=1"], "8", lambda kernels: 1000 / kernels)
    for name in ("C++", "PyTorch"):
        added, taking = ([1000 * us for us in seen[f"{name} {part}"]] for part in ("sites", "taking"))
        row(f"Sites and samples add to a launch, {name}", figure(added, "ns", 0),
            f"--no-stacks {figure(seen[f'{name} plain'], 'µs')}", "100 ns", statistics.median(added) < 100)
        row("Of that, taking the sites' stacks", figure(taking, "ns", 0), "", "100 ns", statistics.median(taking) < 100)


def median(name):
    return statistics.median(seen[name]) if seen[name] else float("nan")


def report_launches():
    for _ in range(ROUNDS):
        launches()
    print(f"An untraced launch takes {figure(seen['none'], 'µs')}; a second untraced process differs by "
          f"{figure(seen['twin slower'], '%')}")
    for name, peer, words, most in (("dstop", "nsys", "nsys", 0.8),
                                    ("dstop", "bare-calls", "bare CUPTI, same records", 1.1),
                                    ("light", "bare", "bare CUPTI, kernels only", 1.1)):
        ratio = median(f"{name} adds") / median(f"{peer} adds")
        row(f"Added to a launch, {name}", f"{figure(seen[f'{name} adds'], 'µs')}: {ratio:.2f} of the peer's",
            f"{words} {figure(seen[f'{peer} adds'], 'µs')}", most, ratio <= most)
    for work, name, most in (("under a sleeping agent", "sleeping", 1), ("after a window", "after", 3),
                             ("after a window, graph idle", "idle after", None),
                             ("after a window, graph running", "loop after", None),
                             ("after a window, two threads", "thread after", None)):
        row(f"A launch {work}", figure(seen[f"{name} slower"], "%"), "untraced", f"{most}%" if most else "none",
            most is None or median(f"{name} slower") <= most)


def report_models():
    models()
    row("ResNet-50, batch 8", f"{figure(seen['dstop 8'], 'ms')}: {median('dstop 8') / median('none 8') - 1:+.0%}",
        f"untraced {figure(seen['none 8'], 'ms')}; nsys {figure(seen['nsys 8'], 'ms')}; torch.profiler {figure(seen['profiler'], 'ms')}",
        "below both", median("dstop 8") < median("nsys 8") and median("dstop 8") < median("profiler"))
    slower = median("dstop 256") / median("none 256") - 1
    row("ResNet-50, batch 256", f"{figure(seen['dstop 256'], 'ms')}: {slower:+.1%}", figure(seen["none 256"], "ms"), "1%", slower <= 0.01)
    added = {name: 1000 * (median(f"{name} 256") - median("none 256")) / median("kernels 256")
             for name in ("dstop", "light", "nsys")}
    row(f"The same, added to each of its {median('kernels 256'):.0f} kernels",
        f"{added['dstop']:.2f} µs; with --light {added['light']:.2f} µs",
        f"nsys {added['nsys']:.2f} µs, from {figure(seen['nsys 256'], 'ms')}" if NSYS else "not run", "no more than nsys",
        added["dstop"] <= added["nsys"] if NSYS else None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part, report in (("models", report_models), ("launches", report_launches), ("sites", report_sites)):
            if part in sys.argv[1:] or len(sys.argv) == 1:
                report()
