"""Holds dstop's predictions against a stopwatch, on the five programs in predicted/.

Each program is timed untraced and recorded by a late attach. The first change of its report is then made,
and timed. With --keep, every change is timed instead, and FOLDER gets truth.json and captures/, so that
predictions can be scored without a GPU. A rate is the median of three timings. A speed-up is the geometric
mean over the models.
"""

import argparse
import json
import lzma
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benching import row
from harness import DSTOP, wait_for
from predicted.stopwatch import FIELDS, FRAMES, LAST, PAUSED, SIZE_BYTES, open_slots

FOLDER = Path(__file__).resolve().with_name("predicted")
NVCC = os.environ.get("NVCC") or shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
MPS = "nvidia-cuda-mps-control"
TIMINGS = 3
WARM_FRAMES = 5
TOLERANCE = 0.2
# Each program's number of models, and the changes and pairs that --keep times. A pair is in alphabetical order.
PROGRAMS = {
    "video_loop.py": (2, """launch-together threads processes cuda-graphs pinned-copies cuda-graphs+launch-together
        cuda-graphs+threads cuda-graphs+pinned-copies cuda-graphs+processes"""),
    "search_service.py": (2, """drop-lock own-streams processes cuda-graphs pinned-copies drop-lock+own-streams
        cuda-graphs+drop-lock drop-lock+pinned-copies"""),
    "image_filters.py": (2, """stream-sync drop-event-wait processes cuda-graphs pinned-copies
        drop-event-wait+stream-sync"""),
    "radar.cu": (2, """reuse-buffers leave-default-stream processes cuda-graphs pinned-copies
        leave-default-stream+reuse-buffers pinned-copies+reuse-buffers"""),
    "call_workers.py": (3, """one-process mps cuda-graphs pinned-copies cuda-graphs+mps cuda-graphs+one-process
        mps+pinned-copies"""),
}


class Program:
    """A running program, whose models are paused except while they are timed."""

    def __init__(self, process, slots, count):
        self.process, self.slots, self.models = process, slots, range(count)

    def read(self, field):
        if self.process.poll() is not None:
            raise AssertionError(f"{' '.join(map(str, self.process.args))} ended early")
        return [self.slots[model * FIELDS + field] for model in self.models]

    def wait_until_set_up(self):
        wait_for(lambda: all(self.read(LAST)), f"{self.process.args} to be set up", timeout=60)

    @contextmanager
    def running(self, models):
        before = self.read(FRAMES)
        for model in models:
            self.slots[model * FIELDS + PAUSED] = 0
        try:
            wait_for(lambda: all(self.read(FRAMES)[model] >= before[model] + WARM_FRAMES for model in models),
                     f"frames of {self.process.args}", timeout=10)
            yield
        finally:
            for model in models:
                self.slots[model * FIELDS + PAUSED] = 1

    def rates(self, seconds):
        """Times from the end of one frame to the end of another, so that a slow model's rate is not rounded."""
        before = zip(self.read(FRAMES), self.read(LAST))
        time.sleep(seconds)
        after = zip(self.read(FRAMES), self.read(LAST))
        return [round((last - first) / (ended - began), 1) if ended > began else 0
                for (first, began), (last, ended) in zip(before, after)]

    def together(self, seconds):
        with self.running(self.models):
            return [statistics.median(rates) for rates in zip(*(self.rates(seconds) for _ in range(TIMINGS)))]

    def alone(self, model, seconds):
        with self.running([model]):
            return self.rates(seconds)[model]

    def record(self, path):
        """Returns the rates while dstop records."""
        with self.running(self.models):
            recorder = subprocess.Popen([DSTOP, "record", "-p", str(self.process.pid), "-d", "1s", "-f", "-o", path],
                                        stderr=subprocess.PIPE, text=True)
            said = recorder.stderr.readline()
            time.sleep(0.1)
            rates = self.rates(0.8)
            said += recorder.communicate(timeout=60)[1]
        assert recorder.returncode == 0, said
        return rates


@contextmanager
def mps_environment():
    with tempfile.TemporaryDirectory() as folder:
        env = {"CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        subprocess.run([MPS, "-d"], env={**os.environ, **env}, check=True, timeout=30)
        try:
            yield env
        finally:
            subprocess.run([MPS], input="quit\n", text=True, env={**os.environ, **env}, timeout=30)


@contextmanager
def started(name, change="", env=()):
    count = PROGRAMS[name][0]
    command = [sys.executable, FOLDER / name] if name.endswith(".py") else [f"./{Path(name).stem}"]
    with tempfile.NamedTemporaryFile() as file:
        file.truncate(SIZE_BYTES)
        slots = open_slots(file.name)
        for model in range(count):
            slots[model * FIELDS + PAUSED] = 1
        process = subprocess.Popen([*command, *change.split()], start_new_session=True,
                                   env={**os.environ, **dict(env), "STOPWATCH": file.name})
        try:
            yield Program(process, slots, count)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def time_changes(name, changes, seconds):
    """Returns each change's rates, or None if it did not run. All are set up at once, and timed in turn."""
    rates = dict.fromkeys(changes)
    with ExitStack() as stack:
        under_mps = [change for change in changes if "mps" in change.split("+")]
        env = stack.enter_context(mps_environment()) if under_mps and shutil.which(MPS) else None
        programs = {change: stack.enter_context(started(name, change, env if change in under_mps else ()))
                    for change in changes if env or change not in under_mps}
        for program in programs.values():
            with suppress(AssertionError):
                program.wait_until_set_up()
        for change, program in programs.items():
            try:
                rates[change] = program.together(seconds)
            except AssertionError as error:
                print(error, file=sys.stderr)
    return rates


def speedup(before, after):
    return round(statistics.geometric_mean(new / old for old, new in zip(before, after)), 2)


def check_first_change(name, seconds):
    with started(name) as program:
        program.wait_until_set_up()
        before = program.together(seconds)
        program.record("capture.db")
    report = subprocess.run([DSTOP, "report", "capture.db", "--json"], stdout=subprocess.PIPE, check=True)
    gpus = json.loads(report.stdout)["gpus"]
    changes = gpus[0].get("changes") if gpus else None
    target = f"within {TOLERANCE:.0%}"
    if not changes or changes[0]["speedup"] is None:
        row(name, "no prediction", "not run", target, False)
        return
    first = changes[0]
    predicted = f"predicted {first['speedup']:.2f}x ({first['low']:.2f} to {first['high']:.2f})"
    after = time_changes(name, [first["id"]], seconds)[first["id"]]
    if after is None:
        row(f"{name}, `{first['id']}`", predicted, "not run", target, None)
        return
    measured = speedup(before, after)
    row(f"{name}, `{first['id']}`", predicted, f"measured {measured:.2f}x", target,
        abs(first["speedup"] / measured - 1) <= TOLERANCE)


def keep_truth(name, seconds, folder):
    case = Path(name).stem.replace("_", "-")
    with started(name) as program:
        changed = time_changes(name, PROGRAMS[name][1].split(), seconds)
        program.wait_until_set_up()
        together = program.together(seconds)
        alone = [program.alone(model, seconds) for model in program.models]
        traced = program.record("capture.db")
    (folder / "captures").mkdir(parents=True, exist_ok=True)
    (folder / "captures" / f"{case}.db.xz").write_bytes(lzma.compress(Path("capture.db").read_bytes()))
    path = folder / "truth.json"
    truth = json.loads(path.read_text()) if path.exists() else {}
    truth[case] = {"alone_hz": alone, "together_hz": together, "traced_hz": traced,
                   "gain": round(sum(both / one for both, one in zip(together, alone)), 2),
                   "changes": {change: {"speedup": speedup(together, rates), "together_hz": rates}
                               for change, rates in changed.items() if rates and all(rates)}}
    path.write_text(json.dumps(truth, indent=1) + "\n")
    print(f"{case}: timed {len(truth[case]['changes'])} of {len(changed)} changes", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=lambda text: Path(text).resolve(), metavar="FOLDER")
    parser.add_argument("--seconds", type=float, default=1, help="the length of one timing")
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS), help=", ".join(PROGRAMS))
    options = parser.parse_args()
    if set(options.programs) - set(PROGRAMS):
        parser.error(f"the programs are {', '.join(PROGRAMS)}")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in options.programs:
            if name.endswith(".cu"):
                subprocess.run([NVCC, "-O2", "-arch=native", "-o", Path(name).stem, FOLDER / name], check=True)
            if options.keep:
                keep_truth(name, options.seconds, options.keep)
            else:
                check_first_change(name, options.seconds)


if __name__ == "__main__":
    main()
