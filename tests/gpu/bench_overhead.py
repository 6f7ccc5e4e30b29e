"""What tracing costs a real GPU program: dstop, nsys, torch.profiler and bare CUPTI in one run.

The time of a launch drifts by more than the costs measured here. So each variant is a process of its
own, all of them take turns in short bursts, and each burst is set against the untraced one beside it.
A figure is the median over rounds of fresh processes, with its range.

Name `launches`, `graphs`, `models` or `sites` to run only those parts. One that fails, or takes more than
DSTOP_PART_SECONDS, prints the rows of the rounds that it has done.
"""

import os
import signal
import statistics
import sys
import tempfile
import time
import traceback
from collections import defaultdict

from benching import figure, row
from contest import NO_SAMPLES, Contest
from harness import DSTOP
from on_gpu import HERE, LAUNCHER
from recording import one, rows

ROUNDS = int(os.environ.get("DSTOP_ROUNDS", 5))
TORCH_ROUNDS = int(os.environ.get("DSTOP_TORCH_ROUNDS", 3))
SITE_ROUNDS = int(os.environ.get("DSTOP_SITE_ROUNDS", 5))
PART_SECONDS = int(os.environ.get("DSTOP_PART_SECONDS", 600))
BURSTS, TORCH_BURSTS, SITE_BURSTS = 24, 8, 60
FRAMES = {"8": 6, "256": 3}  # that one answer times, by batch
GRAPH_NODES = 200
MODEL = [sys.executable, HERE / "timed_model.py"]
seen = defaultdict(list)


def compare(answers, scale, floor="none", prefix=""):
    """Keeps this round's figures, each against the floor's burst of the same turn."""
    for name, own in answers.items():
        pairs = list(zip(own, answers[floor]))
        seen[f"{prefix}{name}"].append(scale * statistics.median(own))
        seen[f"{prefix}{name} adds"].append(scale * statistics.median(it - bare for it, bare in pairs))
        seen[f"{prefix}{name} times"].append(statistics.median(it / bare for it, bare in pairs))
        seen[f"{prefix}{name} slower"].append(100 * (seen[f"{prefix}{name} times"][-1] - 1))


def median(name):
    return statistics.median(seen[name]) if seen[name] else float("nan")


def at_most(value, limit):
    """None where a peer did not run."""
    return None if value != value or limit != limit else value <= limit


def launches():
    """A name's first word is the command that sets its process up."""
    plain, graph = [LAUNCHER, 0], [LAUNCHER, 0, "graph"]
    afters = {"after": plain, "thread after": plain, "idle after": graph, "loop after": graph}
    with Contest() as contest:
        for name in ("none", "twin", "dstop", "light", "bare", "bare-calls"):
            contest.start(name, *plain)
        contest.start("loop", *graph)
        contest.start("sleeping", DSTOP, "run", "--", *plain)
        contest.start_nsys("nsys", "profile", *NO_SAMPLES, *plain)
        contest.start_nsys("sleeping nsys", "launch", *plain)
        for name, command in afters.items():
            contest.start(name, *command)
            contest.start_nsys(f"{name} nsys", "launch", *command)
        contest.await_all()

        def prepare(name):
            with contest.forgiving(name):
                contest.ask(name, name.split()[0])
                if "after" in name:
                    with contest.recording(name):
                        contest.ask(name, "burst")
                        contest.ask(name, name.split()[0])
                    contest.ask(name, "burst")

        contest.at_once(prepare)
        with contest.recording("dstop"), contest.recording("light", "--light"):
            answers = contest.turns(BURSTS, dict.fromkeys(contest.each, "burst"))
    compare({name: answers.pop(name) for name in list(answers) if "loop" in name}, 1 / 1000, "loop")
    compare(answers, 1 / 1000)


def report_launches():
    print(f"An untraced launch takes {figure(seen['none'], 'µs')}; a second untraced process differs by "
          f"{figure(seen['twin slower'], '%')}")
    for name, peer, words, most in (("dstop", "nsys", "nsys", 0.7),
                                    ("dstop", "bare-calls", "bare CUPTI, same records", 1.1),
                                    ("light", "nsys", "nsys", 0.7),
                                    ("light", "bare", "bare CUPTI, kernels only", 1.1)):
        ratio = median(f"{name} adds") / median(f"{peer} adds")
        row(f"Added to a launch, {name}", f"{figure(seen[f'{name} adds'], 'µs')}: {ratio:.2f} of the peer's",
            f"{words} {figure(seen[f'{peer} adds'], 'µs')}", most, at_most(ratio, most))
    for work, name, most in (("under a sleeping agent", "sleeping", 1), ("after a window", "after", 3),
                             ("after a window, graph idle", "idle after", None),
                             ("after a window, graph running", "loop after", None),
                             ("after a window, two threads", "thread after", None)):
        row(f"A launch {work}", figure(seen[f"{name} slower"], "%", 1),
            f"nsys, {'after' if 'after' in name else 'before'} a collection {figure(seen[f'{name} nsys slower'], '%', 1)}",
            f"{most}%" if most else "", most and at_most(median(f"{name} slower"), most))


def graphs():
    program = [LAUNCHER, 0, "graph", GRAPH_NODES]
    with Contest() as contest:
        for name in ("none", "dstop", "light"):
            contest.start(name, *program)
        contest.start("light run", DSTOP, "run", "--", *program)
        contest.start("light start", DSTOP, "record", "--light", "-f", "-o", "start.db", "--", *program)
        for level in ("graph", "node"):
            contest.start_nsys(f"nsys {level}", "profile", *NO_SAMPLES, f"--cuda-graph-trace={level}", *program)
        contest.await_all()
        with contest.recording("dstop"), contest.recording("light", "--light"), \
                contest.recording("light run", "--light"):
            answers = contest.turns(BURSTS, dict.fromkeys(contest.each, "replay"))
    compare(answers, 1 / 1000, prefix="graph ")


def report_graphs():
    print(f"An untraced replay of {GRAPH_NODES} nodes takes {figure(seen['graph none'], 'µs', 0)}")
    for work, name, level, words in (("with its nodes", "dstop", "node", "with nodes"),
                                     ("--light, attached late", "light", "graph", "whole"),
                                     ("--light, under dstop run", "light run", "graph", "whole"),
                                     ("--light, started by dstop record", "light start", "graph", "whole")):
        ours, theirs = f"graph {name} times", f"graph nsys {level} times"
        row(f"A graph's replay, {work}", figure(seen[ours], "times as long"),
            f"nsys, {words} {figure(seen[theirs], 'times')}", "no more than nsys", at_most(median(ours), median(theirs)))


def models():
    program = [*MODEL, *(f"{batch}={count}" for batch, count in FRAMES.items())]
    with Contest() as contest:
        for name in ("none", "twin", "dstop", "light", "profiler"):
            contest.start(name, *program)
        contest.start_nsys("nsys", "profile", *NO_SAMPLES, *program)
        contest.await_all()
        for batch in FRAMES:
            lines = {name: batch for name in contest.each if name != "profiler"}
            with contest.recording("dstop"), contest.recording("light", "--light"):
                answers = contest.turns(TORCH_BURSTS, {**lines, "profiler": "8 profile"} if batch == "8" else lines)
            compare(answers, 1, prefix=f"{batch} ")
        seen["kernels"].append(one(contest.capture("light"), "SELECT count(*) FROM kernels") / TORCH_BURSTS / FRAMES["256"])


def report_models():
    print(f"Untraced, ResNet-50 takes {figure(seen['8 none'], 'ms')} at batch 8, and {figure(seen['256 none'], 'ms')} at 256; "
          f"a second process differs by {figure(seen['8 twin slower'], '%', 1)} and {figure(seen['256 twin slower'], '%', 1)}")
    for peer, words in (("nsys", "nsys"), ("profiler", "torch.profiler")):
        row("ResNet-50, batch 8", f"{figure(seen['8 dstop slower'], '%', 1)}; with --light {figure(seen['8 light slower'], '%', 1)}",
            f"{words} {figure(seen[f'8 {peer} slower'], '%', 1)}", "below the peer",
            at_most(median("8 dstop slower"), median(f"8 {peer} slower")))
    row("ResNet-50, batch 256", figure(seen["256 dstop slower"], "%"), f"nsys {figure(seen['256 nsys slower'], '%')}",
        "1%", at_most(median("256 dstop slower"), 1))
    added = {name: 1000 * median(f"256 {name} adds") / median("kernels") for name in ("dstop", "light", "nsys")}
    row(f"The same, added to each of its {median('kernels'):.0f} kernels",
        f"{added['dstop']:.2f} µs; with --light {added['light']:.2f} µs", f"nsys {added['nsys']:.2f} µs",
        "no more than nsys", at_most(added["dstop"], added["nsys"]))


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


def sites_of(kind, command, line, to_us, *backtraces):
    """Two processes differ by more than sites cost, so dstop's two swap roles in each round."""
    with Contest() as contest:
        for name in ("first", "second"):
            contest.start(name, *command)
        contest.start_nsys("nsys", "profile", *NO_SAMPLES, *command)
        contest.start_nsys("nsys stacks", "profile", "--cudabacktrace=kernel:0", *backtraces, *command)
        contest.await_all()
        for _ in range(SITE_ROUNDS):
            added = []
            for sited, plain in (("first", "second"), ("second", "first")):
                with contest.recording(sited, "--keep-cupti"), contest.recording(plain, "--keep-cupti", "--no-stacks"):
                    ours = contest.turns(SITE_BURSTS, {sited: line, plain: line})
                scale = to_us(one(contest.capture(sited), "SELECT count(*) FROM kernels") / SITE_BURSTS)
                added.append(scale * statistics.median(it - bare for it, bare in zip(ours[sited], ours[plain])))
                seen[f"{kind} plain"].append(scale * statistics.median(ours[plain]))
                seen[f"{kind} taking"].append(taking_us(contest.capture(sited)))
            seen[f"{kind} sites"].append(statistics.mean(added))
            theirs = contest.turns(TORCH_BURSTS, {"nsys": line, "nsys stacks": line})
            if "nsys" in theirs:
                compare(theirs, scale, "nsys", f"{kind} ")


def sites():
    sites_of("C++", [LAUNCHER, 0], "burst", lambda _: 1 / 1000)
    sites_of("PyTorch", [*MODEL, "8=1"], "8", lambda kernels: 1000 / kernels,
             "--python-backtrace=cuda")


def report_sites():
    for kind in (kind for kind in ("C++", "PyTorch") if seen[f"{kind} sites"]):
        added, taking, theirs = ([1000 * us for us in seen[f"{kind} {part}"]] for part in ("sites", "taking", "nsys stacks adds"))
        print(f"In {kind} a launch takes {figure(seen[f'{kind} plain'], 'µs')} with --no-stacks, and "
              f"{figure(seen[f'{kind} nsys'], 'µs')} under nsys")
        peer = f"nsys, a backtrace for each launch {figure(theirs, 'ns', 0)}"
        row(f"Sites and samples add to a launch, {kind}", figure(added, "ns", 0), peer, "100 ns", statistics.median(added) < 100)
        row("Of that, taking the sites' stacks", figure(taking, "ns", 0), peer, "100 ns", statistics.median(taking) < 100)


def out_of_time(*_):
    raise RuntimeError(f"the part took more than {PART_SECONDS} s")


def run_part(measure, rounds, report):
    """Whether all of it ran."""
    began, done = time.monotonic(), 0
    signal.alarm(PART_SECONDS)
    try:
        for _ in range(rounds):
            measure()
            done += 1
    except Exception:
        traceback.print_exc()
    signal.alarm(0)
    print(f"\n{measure.__name__}: {done} of {rounds} rounds in {time.monotonic() - began:.0f} s", flush=True)
    report()
    return done == rounds


def main():
    signal.signal(signal.SIGALRM, out_of_time)
    parts = ((launches, ROUNDS, report_launches), (graphs, ROUNDS, report_graphs),
             (models, TORCH_ROUNDS, report_models), (sites, 1, report_sites))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        whole = [run_part(*part) for part in parts if part[0].__name__ in sys.argv[1:] or len(sys.argv) == 1]
    return 0 if all(whole) else 1


if __name__ == "__main__":
    sys.exit(main())
