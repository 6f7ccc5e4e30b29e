"""Makes a fuzz target's corpus folder, with small valid files in it if it reads files."""

import gzip
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
import foreign
import orin_capture
import packing
import threaded
from harness import DSTOP, ROOT


def export(source, target):
    subprocess.run([DSTOP, "export", source, "-o", target], check=True, stderr=subprocess.DEVNULL)
    return target


def shrink(path):
    """With small pages and no views, most mutations land on data that dstop reads."""
    views = foreign.query(path, "SELECT name FROM sqlite_master WHERE type = 'view'")
    foreign.change(path, "".join(f"DROP VIEW {name};" for name, in views) +
                   "PRAGMA page_size = 512; VACUUM")
    return path.read_bytes()


def ring(*kinds):
    """A sealed block with one record of each kind, in the form that ring_fuzz.c takes."""
    def record(kind, at):
        body = (struct.pack("<QB", 5, 0) + b"frame 7\0d\0c\0" if kind < 8 else b"name\0" if kind < 12 else
                struct.pack("<q", at + 500) + struct.pack("<26I", *[1] * 26) if kind < 16 else
                struct.pack("<26I", *[1] * 26))
        body += bytes(-len(body) % 8)
        return struct.pack("<HHIq", kind, 16 + len(body), 1, at) + body
    return block(b"".join(record(kind, 1000 * at) for at, kind in enumerate(kinds)))


def stacks():
    """Python code, a stack of it, a native stack, and a call with each stack."""
    key = 1 << 63
    messages = [(1, struct.pack("<iHHBBH", 3, 2, 4, 1, 2, 12) + b"fnf\0.\0" + bytes([0x80, 0, 0xe8, 2, 0x80, 0])),
                (2, struct.pack("<Qq", key, 2)), (0, bytes(64))]
    parts = b"".join(struct.pack("<HHIqQ4I", 23, 40 + len(body) + -len(body) % 8, kind, 1, key + at, 0, len(body),
                                 len(body), 0) + body + bytes(-len(body) % 8) for at, (kind, body) in enumerate(messages))
    calls = b"".join(struct.pack("<HHIqqiIQ", 12, 40, 1, 5, 9, 7, 1, site) for site in (key + 1, key + 2, 1))
    return block(parts + struct.pack("<HHIq8s", 11, 24, 1, 0, b"name") + calls)


def block(records):
    return bytes([3 + len(records) // 8]) + struct.pack("<IIQiI", 2, len(records), 1, 7, 0) + records


def sample(name):
    """A real trace, with one event of each name on each thread that has GPU work or launches it."""
    trace = json.loads(gzip.decompress((ROOT / "tests/fixtures/profilers" / name).read_bytes()))
    events = trace if isinstance(trace, list) else [event for event in trace["traceEvents"] if event.get("ph") == "M"
                                                    or {"correlation_id", "step_num"} & set(event.get("args", ()))]
    return json.dumps(list({(event["pid"], event.get("tid"), event["name"][:6]): event for event in events}.values()))


def dialects():
    planes = ["/gpu:0/stream:all Compute", "/gpu:0/stream:7 Compute", "/gpu:0/memcpy Compute", "/job:a/cpu:0 Compute"]
    return [sample("jax.json.gz"), sample("onnxruntime-cpu.json.gz"),
            json.dumps([*(dict(ph="M", pid=pid, name="process_name", args=dict(name=name)) for pid, name in enumerate(planes)),
                        *(dict(ph="X", pid=pid, ts=9, dur=2, name="MEMCPYHtoD") for pid in range(4))]),
            json.dumps([dict(ph=phase, cat="Kernel", id="0x1", pid=1, tid=1, ts=10 + at, dur=1, name="a", args=dict(grid_x="-1"))
                        for at, phase in enumerate("BbBEeXE")]),
            foreign.kineto([*(foreign.event("cuda_runtime", name, 10 * at, 1, correlation=at) for at, name in enumerate(
                ["cudaStreamBeginCapture", "cudaLaunchKernel", "cudaStreamEndCapture", "cudaGraphLaunch", "cuLaunchKernel",
                 "cudaDeviceSynchronize"], 1)), foreign.kernel(45, 1, 4), foreign.kernel(10**15, 1, 9)])]


def wrappings(folder):
    text = foreign.kineto().encode()
    small = foreign.write_nsys(folder / "small.sqlite", dict(list(foreign.nsys_tables().items())[:2]))
    shrink(small)
    return [*(pack(text) for pack in packing.PACKERS.values()), packing.zipped({"a": text, "b": small.read_bytes()}),
            packing.tar(packing.with_log(small, "UPDATE StringIds SET value = 'x'"))]


def seeds(folder):
    nsys = foreign.write_nsys(folder / "nsys.sqlite")
    rough = foreign.kineto([*foreign.kineto_events('a "b" \\c\t'), foreign.kernel(0, 0, 3)])
    (folder / "rough.json").write_text(rough)
    metered = export(nsys, folder / "metered.db")
    foreign.change(metered, """
        INSERT INTO raw_meter VALUES (0, 1, 2, 3, 10, 1000, 0, 0);
        UPDATE raw_lane SET kind = 8, owner = 0, process = NULL WHERE kind = 4;
        UPDATE raw_label SET kind = 21 WHERE kind = 18""")
    threads = threaded.pipeline().write(folder / "threads.db")
    hardware = orin_capture.pipeline().write(folder / "hardware.db")
    sampled = foreign.write_nsys(folder / "sampled.sqlite", {
        **foreign.nsys_tables(), **foreign.nsys_metrics(), "ANALYSIS_DETAILS": ("duration", [(10**9,)]),
        "DIAGNOSTIC_EVENT": ("severity text globalPid", [(3, "CUPTI dropped 2 records", foreign.who(10))])})
    return {
        "chrome": [foreign.kineto().encode(), rough.encode(), gzip.compress(rough.encode()),
                   ("\ufeff[" + ",".join(foreign.kineto_events()) + ",]").encode(),
                   export(metered, folder / "own.json").read_bytes(),
                   export(threads, folder / "threads.json").read_bytes(), *(text.encode() for text in dialects())],
        "packed": wrappings(folder),
        "capture": [shrink(metered), shrink(export(folder / "rough.json", folder / "rough.db")), shrink(threads),
                    shrink(hardware)],
        "ring": [ring(*range(9)) + ring(*range(9, 20)), ring(1, 1, 4) * 4 + ring(2, 0, 5, 2), stacks()],
        "nsys": [shrink(nsys), shrink(sampled)],
        "orin": [b"".join(struct.pack("<BBHIQQ", (5, 1, 10, 3)[at % 4], 0, at, 1 + at // 4, 9, 50 * at) for at in range(12)),
                 struct.pack("<HB13xII8xQ", 100, 1, 0x5D, 7, 300) + struct.pack("<HB5xI4xQQ8x", 101, 2, 7, 400, 500)],
    }


def main(target, corpus):
    Path(corpus).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate(seeds(Path(folder)).get(target, [])):
            (Path(corpus) / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    main(*sys.argv[1:])
