"""What the viewer sends, how soon it answers a key, and what live mode costs."""

import fcntl
import os
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import contextmanager
from pathlib import Path

from benching import row
from harness import BUILD, DSTOP, ROOT
from pane import cpu_seconds, resident_bytes

ASK, ANSWER = b"\033[5n", b"\033[0n"
LINK_BYTES_A_SECOND = 256_000 / 8
KEYS_A_SECOND = 30
EVENTS_A_SECOND = 20_000
HISTORY_S = 30
# A frame is a range around launches that each make a call and a kernel, and a wait.
PIPELINE = f"""
import itertools, time
from kit import *
gpu = cuda(); say('ready'); began = time.monotonic()
for frame in itertools.count():
    nvtx.push(b'frame %d' % frame)
    for model in b'detector', b'classifier':
        nvtx.push(model)
        for layer in range(49):
            gpu.cuLaunchKernel(10 + (frame * 7 + layer) % 50)
        nvtx.pop()
    gpu.cuCtxSynchronize()
    nvtx.pop()
    time.sleep(max(0, began + (frame + 1) * 200 / {EVENTS_A_SECOND} - time.monotonic()))
"""


class Terminal:
    """A 120x36 terminal behind a link that, as SSH does, takes any amount and delivers it slowly."""

    def __init__(self, *arguments, rate=float("inf"), answers=True):
        self.rate, self.answers = rate, answers
        self.sent, self.free_at, self.answers_due, self.longest_wait = b"", 0, [], 0
        self.near, far = os.openpty()
        fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("4H", 36, 120, 0, 0))
        variables = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
        self.process = subprocess.Popen([DSTOP, *map(str, arguments)], stdin=far, stdout=far,
                                        env=variables, start_new_session=True)
        os.close(far)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.near)
        self.process.wait()

    def run(self, seconds, keys=""):
        """Types the keys, and returns the bytes that dstop wrote in that time."""
        os.write(self.near, keys.encode())
        before, end = len(self.sent), time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            if self.answers_due and self.answers_due[0] <= now:
                self.answers_due.pop(0)
                os.write(self.near, ANSWER)
            elif select.select([self.near], [], [], min([end, *self.answers_due]) - now)[0]:
                self.take(os.read(self.near, 1 << 16))
        return len(self.sent) - before

    def take(self, data):
        now = time.monotonic()
        self.free_at = max(self.free_at, now) + len(data) / self.rate
        self.longest_wait = max(self.longest_wait, self.free_at - now)
        self.sent += data
        if self.answers and ASK in self.sent[-len(data) - len(ASK) + 1:]:
            self.answers_due.append(self.free_at)

    def settle(self):
        while not self.sent or self.run(1):
            self.run(0.1)


def redraws(path):
    """The bytes of a whole frame of each view, and of the timeline at each zoom."""
    with Terminal("open", path) as terminal:
        terminal.settle()
        sizes = [terminal.run(0.15, keys + "\f") for keys in [*"123?541", "0", *["ww"] * 16]]
        return sizes, terminal.run(2)


def sending(paths, what):
    sizes, stills = zip(*map(redraws, paths))
    sizes = sum(sizes, [])
    row(f"A 120x36 redraw of {what}, the largest of {len(sizes)}", f"{max(sizes) / 1000:.1f} KB",
        f"median {statistics.median(sizes) / 1000:.1f} KB", "10 KB", max(sizes) <= 10_000)
    row("A still screen", f"{sum(stills)} bytes in {2 * len(stills)} s", "", "0", not any(stills))
    return max(sizes)


def held_keys(path, frame_bytes):
    frame_s = frame_bytes / LINK_BYTES_A_SECOND
    for answers, kind in (True, "that answers"), (False, "that never answers"):
        with Terminal("open", path, rate=LINK_BYTES_A_SECOND, answers=answers) as terminal:
            terminal.settle()
            terminal.run(0.5, "ss")
            terminal.longest_wait, keys = 0, "d" * 90 + "sssswwww" * 8
            for key in keys:
                terminal.run(1 / KEYS_A_SECOND, key)
            released = time.monotonic()
            terminal.settle()
        row(f"Held keys at 256 kbit/s, on a terminal {kind}",
            f"no byte waits over {terminal.longest_wait * 1000:.0f} ms; still "
            f"{max(0, terminal.free_at - released) * 1000:.0f} ms after the last key",
            f"its largest frame takes {frame_s * 1000:.0f} ms", "under two frames",
            terminal.longest_wait < 2 * frame_s)


def keys(path, shape):
    lines = subprocess.check_output([BUILD / "tests" / "bench" / "time_keys", path], text=True)
    presses = sorted((float(ms), zoom, tour)
                     for ms, zoom, tour in (line.split("\t") for line in lines.splitlines()))
    worst_ms, zoom, tour = presses[-1]
    row(f"A frame on {shape}, the slowest of {len(presses)} keys",
        f"{worst_ms:.1f} ms (`{tour}`, {zoom} steps in)",
        f"median {presses[len(presses) // 2][0]:.2f} ms", "8 ms", worst_ms < 8)


@contextmanager
def started(*command, **variables):
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                               env={**os.environ, **variables}, start_new_session=True)
    try:
        process.stdout.readline()
        yield process
    finally:
        os.killpg(process.pid, 9)
        process.wait()


def live_sending():
    with started(BUILD / "examples" / "demo") as demo, Terminal("-p", demo.pid) as terminal:
        terminal.run(2)
        rates = [terminal.run(3, keys) / 3000 for keys in ("", "wwww", "t", "4")]
        terminal.run(1, "1 ")
        frozen = terminal.run(2)
    row("Live mode on the demo: rolling, zoomed in, triggered, Top",
        ", ".join(f"{rate:.1f}" for rate in rates) + " KB/s", "", "30 KB/s", max(rates) <= 30)
    row("Live mode, frozen", f"{frozen} bytes in 2 s", "", "0", frozen == 0)


def live_cost():
    with started(sys.executable, "-Bc", PIPELINE, KIT_BUILT=str(BUILD / "tests"),
                 LD_LIBRARY_PATH=str(BUILD / "tests" / "fakes"),
                 PYTHONPATH=str(ROOT / "tests" / "programs" / "record")) as target:
        before = resident_bytes(target.pid)
        with Terminal("-p", target.pid) as terminal:
            terminal.run(HISTORY_S + 2)
            shares, rates = [], []
            for _ in range(3):
                spent = cpu_seconds(terminal.process.pid)
                rates.append(terminal.run(5) / 5000)
                shares.append((cpu_seconds(terminal.process.pid) - spent) / 5 * 100)
            added = (resident_bytes(target.pid, "VmHWM") - before) / 2**20
            own = resident_bytes(terminal.process.pid, "VmHWM") / 2**20
            terminal.sent = b""
            terminal.run(0.5, "\f")
            assert b"LIVE" in terminal.sent and "╳╳".encode() not in terminal.sent, terminal.sent
    work, share = f"Live mode at {EVENTS_A_SECOND:,} events a second", statistics.median(shares)
    row(f"{work}, with a full history", f"{share:.1f}% of a CPU ({min(shares):.1f} to "
        f"{max(shares):.1f})", f"dstop's peak memory {own:.0f} MiB", "5%", share < 5)
    row(f"{work}, added to the target", f"{added:.1f} MiB", "with the fake CUPTI", "16 MiB",
        added <= 16)
    row(f"{work}, sent", f"{max(rates):.1f} KB/s", "", "30 KB/s", max(rates) <= 30)


def make_capture(path, events, *shape):
    subprocess.run([BUILD / "tests" / "bench" / "make_capture", path, str(events), *map(str, shape)],
                   check=True, stderr=subprocess.DEVNULL)
    return path


def main():
    with tempfile.TemporaryDirectory() as scratch:
        dense = make_capture(Path(scratch, "dense.db"), 1e5, 2, 12, 6)
        sending(sorted((ROOT / "examples").glob("*.db")), "the examples")
        sending([ROOT / "tests" / "fixtures" / "cameras.db"], "two cameras")
        held_keys(dense, sending([dense], "a capture that fills every cell"))
        sending([make_capture(Path(scratch, "sampled.db"), 1e5, 2, 12, 0, 50)], "states and samples")
        for name, shape in (("2 threads", []), ("2,000 threads and 1,000 streams", [64, 2000, 1000]),
                            ("12 threads with states and 5,000 stacks", [2, 12, 2, 5000])):
            keys(make_capture(Path(scratch, "large.db"), 1e7, *shape), f"10 million events of {name}")
        subprocess.run([BUILD / "tests" / "bench" / "make_hardware", Path(scratch, "large.db"), "180"], check=True)
        keys(Path(scratch, "large.db"), "3 minutes of counters, turns and jobs")
    live_sending()
    live_cost()


if __name__ == "__main__":
    main()
