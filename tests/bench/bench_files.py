"""How large captures are, and what opening one takes as it grows. Needs 3 GB of scratch space."""

import fcntl
import json
import os
import pty
import re
import resource
import select
import shlex
import statistics
import struct
import subprocess
import tempfile
import termios
import time
from pathlib import Path

from benching import figure, row
from foreign import event, kernel, query
from harness import BUILD, DSTOP
from pane import resident_bytes

PROGRAMS = BUILD / "tests" / "bench"
RUNS = 5
MILLION = 10**6
CROWD = (64, 2000, 1000)  # processes, threads and streams
TRACE_BYTES, CAP_BYTES = 2 * 10**9, 10**9
PATIENCE_S = 300


def make(path, events, *shape):
    subprocess.run([PROGRAMS / "make_capture", path, str(events), *map(str, shape)], check=True,
                   capture_output=True)
    return query(path, "SELECT max(id) FROM raw_slice")[0][0]


def view(path, first=b"GPU 0", until=rb"PARALLEL|SERIAL|TIME-SLICED|SINGLE", program=DSTOP, **options):
    """Runs `dstop open` on a terminal until it shows its verdict."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 36, 120, 0, 0))
    began = time.monotonic()
    viewer = subprocess.Popen([program, "open", path], stdin=terminal, stdout=terminal,
                              stderr=terminal, env=dict(os.environ, TERM="screen-256color"),
                              **options)
    os.close(terminal)
    shown, first_s, writes = b"", None, []
    try:
        while not re.search(until, shown):
            assert select.select([screen], [], [], PATIENCE_S)[0], shown
            shown += os.read(screen, 1 << 16)
            writes.append(time.monotonic() - began)
            if first_s is None and first in shown:
                first_s = writes[-1]
        return dict(first_s=first_s, verdict_s=writes[-1], shown=shown,
                    silence_s=max(b - a for a, b in zip([0, *writes], writes)),
                    bytes=resident_bytes(viewer.pid, "VmHWM"))
    finally:
        viewer.kill()
        viewer.wait()
        os.close(screen)


def sum_s(path):
    began = time.monotonic()
    subprocess.run(["sqlite3", "-readonly", path, "SELECT sum(length) FROM raw_slice"], check=True,
                   capture_output=True)
    return time.monotonic() - began


def load_s(path):
    return json.loads(subprocess.check_output([PROGRAMS / "time_load", path]))["all_s"]


def size(path):
    ranges = make(path, 2 * MILLION, 1, 2, 0)
    listed = query(path, "SELECT count(*) FROM ranges WHERE duration_ns > 0 AND name != ''")[0][0]
    each = path.stat().st_size / ranges
    row("File size, 2 million ranges", f"{each:.1f} bytes a range",
        f"the ranges view lists {listed / ranges:.0%}", "32 bytes", each <= 32 and listed == ranges)


def opening(path, millions, shape=(), baseline_ns=None):
    """Returns the time that loading takes for each event."""
    events = make(path, millions * MILLION, *shape)
    what = f"{millions} million events"
    if shape:
        what += " of {} processes, {:,} threads and {:,} streams".format(*shape)
    views, sums, loads = zip(*((view(path), sum_s(path), load_s(path)) for _ in range(RUNS)))
    firsts = [run["first_s"] for run in views]
    ratios = [first / summed for first, summed in zip(firsts, sums)]
    row(f"First screen, {what}", f"{figure(firsts, 's', 3)}, {figure(ratios, 'of the sum', 3)}",
        f"sqlite3 sums a column in {figure(sums, 's')}", "less than the sum, and 1 s",
        statistics.median(ratios) < 1 and statistics.median(firsts) < 1)
    sizes = [run["bytes"] / events for run in views]
    row(f"Peak memory, {what}", figure(sizes, "bytes an event", 1),
        f"{statistics.median(sizes) * events / MILLION:.0f} MB in all",
        "40 bytes" if millions >= 10 else "", statistics.median(sizes) <= 40)
    verdicts = [run["verdict_s"] for run in views]
    each_ns = statistics.median(loads) / events * 1e9
    growth = each_ns / (baseline_ns or each_ns)
    row(f"All loaded, {what}", f"{figure(loads, 's')}, {each_ns:.0f} ns an event",
        f"{growth:.2f} of the time an event at 1 million; the verdict at {figure(verdicts, 's')}",
        "2 times the time an event" if baseline_ns else "", growth <= 2)
    return each_ns


def pytorch_step():
    """A step of 100 launches, in the densest layout that Kineto writes. Times and ids are `%d`."""
    def arrow(phase, pid, tid):
        return (f'  {{\n    "ph": "{phase}", "id": %d, "pid": {pid}, "tid": {tid}, "ts": %d.250,\n'
                '    "cat": "ac2g", "name": "ac2g"\n  }')

    operator = event("cpu_op", "aten::conv2d", "%d.125", 18, **{"External id": 7, "Ev Idx": 7})
    call = event("cuda_runtime", "cudaLaunchKernel", "%d.250", 5, cbid=211, correlation=-1)
    work = kernel("%d.500", 12, -1, "void cutlass::Kernel<cutlass_80_tensorop_s1688gemm>(Params)")
    launch = ",\n".join([operator, call, arrow("s", 50, 50), work, arrow("f", 0, 7), ""])
    return event("user_annotation", "ProfilerStep#%d", "%d", 2000) + ",\n", launch.replace("-1", "%d")


def write_pytorch(path):
    """Returns the number of events that are not arrows."""
    step, launch = pytorch_step()
    count = 0
    with open(path, "w") as file:
        written = file.write('{\n"schemaVersion": 1,\n"traceEvents": [\n')
        while written < TRACE_BYTES:
            at = 1712195495000000 + 20 * count
            if count % 100 == 0:
                written += file.write(step % (count // 100, at))
            count += 1
            written += file.write(launch % (at, at + 1, count, count, at + 1, at + 7, count, count,
                                            at + 7))
        file.write('{"ph": "M"}\n]}\n')
    return 3 * count + (count + 99) // 100


def capped_views(path, programs):
    """Three runs of each program, in turns."""
    return list(zip(*([view(path, program=program,
                            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES,) * 2))
                       for program in programs] for _ in range(3))))


def pytorch(path):
    """DSTOP_PEER names another build of dstop, whose speed with gzip is the measure."""
    events = write_pytorch(path)
    peers = [os.environ["DSTOP_PEER"]] if "DSTOP_PEER" in os.environ else []
    for form, packer in (("plain", None), ("gzip", "gzip -6"), ("zstd", "zstd -q"), ("tar.xz", "tar -P -I 'xz -1'")):
        packed = path.with_name(form) if packer else path
        if packer:
            with open(packed, "wb") as out:
                subprocess.run([*shlex.split(packer), "-c", path], stdout=out, check=True)
        runs, *others = capped_views(packed, [DSTOP, *(peers if form == "gzip" else [])])
        work = f"A 2 GB PyTorch trace of {events / MILLION:.1f} million events, {form}"
        row(f"{work}, under a 1 GB cap", figure([run["verdict_s"] for run in runs], "s to the verdict", 1),
            figure([run["bytes"] / MILLION for run in runs], "MB at the peak", 0), "opens",
            all(run["first_s"] for run in runs))
        silences = [run["silence_s"] for run in runs]
        row(f"{work}: the longest time with no progress drawn", figure(silences, "s"), "", "2 s",
            statistics.median(silences) < 2 and all(b"loading" in run["shown"] for run in runs))
        if form == "gzip":
            speeds = [other["verdict_s"] / run["verdict_s"] for peer in others for run, other in zip(runs, peer)]
            row(f"{work}: speed", figure(speeds, "of the peer's"), "", "0.8",
                statistics.median(speeds) >= 0.8 if speeds else None)


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "file"
        size(path)
        baseline_ns = opening(path, 1)
        for millions, shape in ((10, ()), (10, CROWD), (100, ())):
            path.unlink()
            opening(path, millions, shape, baseline_ns)
        pytorch(path)


if __name__ == "__main__":
    main()
