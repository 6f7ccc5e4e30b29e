"""A late attach under JetPack 5's CUPTI 11.4, which lists no device or stream, and can crash on a copy."""

import gzip
import struct
from pathlib import Path

from harness import ROOT
from recording import FAKES, Recording, notes, one, rows

OLD = ("--cupti", FAKES / "libcupti.so.11.4")
CUPTI_11_4 = 14
BUSY = "gpu = cuda(); say('ready'); frames(gpu)"
LIMITS = "SELECT sm_count, warps_per_sm, blocks_per_sm, registers_per_sm, shared_bytes_per_sm FROM raw_gpu"
STREAMS = "SELECT stream, priority, kind FROM streams WHERE stream IN (SELECT stream FROM kernels) ORDER BY 1"


def save(stem: Path, records: list[bytes], names: str) -> Path:
    data = b"".join(struct.pack("<I", len(record)) + record for record in records)
    stem.with_suffix(".bin.gz").write_bytes(gzip.compress(data, 1))
    stem.with_suffix(".names").write_text(names)
    return stem


def save_as_records(capture: Path, stem: Path) -> Path:
    """A real capture's streams, calls and kernels, laid out as CUPTI gave them."""
    names = [name for (name,) in rows(capture, "SELECT DISTINCT name FROM kernels")]
    flags = {"blocking": 1, "non-blocking": 2, "default": 3}
    ids = {"cuLaunchKernel": 307, "cuStreamSynchronize": 126}
    calls = "SELECT name, start_ns, end_ns, tid, correlation FROM calls ORDER BY start_ns"
    kernels = """SELECT name, correlation, registers, start_ns, end_ns, 0, 1, stream,
        grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, 0 FROM kernels"""
    records = []
    for stream, priority, kind in rows(capture, STREAMS):
        records.append(struct.pack("<IIIiI", 37, 1, stream, priority, flags[kind]))
    for name, start, end, tid, correlation in rows(capture, calls):
        records.append(struct.pack("<IIqqIII", 4, ids[name], start, end, 1, tid, correlation))
    for name, correlation, *fields in rows(capture, kernels):
        records.append(struct.pack("<I2xH8xqq8x11I8xI8xQ104x", 10, *fields, correlation, names.index(name) + 1))
    return save(stem, records, "".join(f"{number:x} {name}\n" for number, name in enumerate(names, 1)))


def without_unfinished(saved: Path, stem: Path) -> Path:
    """Work that the window's end cut off would leave the whole replay unknown."""
    data, at, records = gzip.decompress(saved.with_suffix(".bin.gz").read_bytes()), 0, []
    while at < len(data):
        size, = struct.unpack_from("<I", data, at)
        record, at = data[at + 4:at + 4 + size], at + 4 + size
        if size and (record[0] not in (1, 2, 10) or all(struct.unpack_from("<qq", record, 16))):
            records.append(record)
    return save(stem, records, saved.with_suffix(".names").read_text())


class Facts(Recording):
    def replay(self, stem: Path, *flags: object, **variables: object) -> Path:
        target = self.python("cuda(); say('ready'); input()", FAKE_CUPTI_REPLAY=stem, **variables)
        recorder = self.begin(target, *flags)
        self.await_capture("SELECT count(*) FROM kernels")
        return self.finish(recorder).rename(self.tmp / f"{target.pid}.db")

    def causes(self, capture: Path) -> tuple[str, list[str]]:
        gpu, = self.report(capture)["gpus"]
        return gpu["verdict"], [cause["id"] for cause in gpu["causes"]]

    def assert_same_without_the_records(self, stem: Path, whole: Path, cause: str) -> None:
        for flags in ((), ("--light",)):
            asked = self.replay(stem, *OLD, *flags, FAKE_CUPTI_VERSION=CUPTI_11_4)
            self.assertEqual(rows(asked, "SELECT name, uuid FROM gpus"),
                             [("a fake GPU", "GPU-abababab-abab-abab-abab-abababababab")])
            self.assertEqual(rows(asked, LIMITS), rows(whole, LIMITS))
            self.assertEqual(rows(asked, STREAMS), rows(whole, STREAMS))
            default = rows(asked, "SELECT stream FROM streams WHERE kind = 'default'")
            self.assertEqual(default, [(7,)] if cause == "default-stream" else [])
            verdict, causes = self.causes(asked)
            self.assertEqual((verdict, causes[:1]), ("serial", [cause]), flags)

    def test_the_default_stream_keeps_its_cause(self) -> None:
        stem = without_unfinished(ROOT / "tests" / "fixtures" / "cupti" / "default-stream", self.tmp / "saved")
        self.assert_same_without_the_records(stem, self.replay(stem), "default-stream")

    def test_a_full_gpu_keeps_its_cause(self) -> None:
        whole = ROOT / "examples" / "scenarios" / "gpu-full.db"
        self.assert_same_without_the_records(save_as_records(whole, self.tmp / "full"), whole, "gpu-full")

    def test_a_stream_is_asked_about_only_outside_a_capture_and_in_each_window(self) -> None:
        target = self.python("""
            gpu = cuda(); captured = ctypes.c_uint64.in_dll(gpu, "fake_cuda_captured")
            ctypes.c_uint64.in_dll(gpu, "fake_cuda_stream").value = captured.value = 13
            (ctypes.c_int * 128).in_dll(gpu, "fake_cuda_streams")[26:28] = 1, -2
            say("ready"); frames(gpu); captured.value = 99; say("captured"); frames(gpu)
            """, FAKE_CUPTI_VERSION=CUPTI_11_4)
        self.assertEqual([kind for _, _, kind in rows(self.record(target, *OLD, seconds=0.1), STREAMS)], [None])
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "captured\n")
        for _ in range(2):
            self.assertEqual(rows(self.record(target, *OLD, seconds=0.1), STREAMS), [(13, -2, "non-blocking")])
        self.assert_exits_cleanly(target)


class Limits(Recording):
    def covered(self, capture: Path) -> set[str]:
        return {source for source, in rows(capture, "SELECT source FROM coverage")} & {"kernels", "copies", "memsets"}

    def test_copies_are_unknown_by_default_and_the_note_says_how_to_get_them(self) -> None:
        target = self.python(BUSY, FAKE_CUPTI_VERSION=CUPTI_11_4, FAKE_HAZARDS=1)
        capture = self.record(target, *OLD, seconds=0.1)
        self.assertEqual(self.covered(capture), {"kernels", "memsets"})
        self.assertIn("add --copies", notes(capture)["copies-off"])
        self.assertIn("cannot see CUDA graphs that were made before", notes(capture)["cupti"])
        self.assertNotIn("copies-off", notes(self.record(target, "--no-copies", seconds=0.1)))
        self.assert_exits_cleanly(target)

    def test_copies_come_on_request_and_from_11_5(self) -> None:
        for version, flags in ((15, ["--copies"]), (16, [])):
            capture = self.record(self.python(BUSY, FAKE_CUPTI_VERSION=version), *OLD, *flags, seconds=0.1)
            self.assertEqual(self.covered(capture), {"kernels", "copies", "memsets"})
            self.assertNotIn("copies-off", notes(capture))
        self.assertIn("Drop one", self.dstop("record", "-f", "--copies", "--no-copies", "--", "true", status=1).stderr)

    def test_a_graph_stops_tracing_under_a_driver_that_may_lack_the_cure(self) -> None:
        graphs = "gpu = cuda(); say('ready')\nwhile not select.select([0], [], [], .01)[0]: gpu.cuGraphLaunch(9)"
        for driver, stopped in ((12000, True), (12010, False)):
            target = self.python(graphs, FAKE_CUPTI_VERSION=20, FAKE_DRIVER_VERSION=driver)
            capture = self.record(target, "--cupti", FAKES / "libcupti.so.13", seconds=0.2)
            self.assertEqual("cupti-old-graph" in notes(capture), stopped)
            self.assertEqual(one(capture, "SELECT count(*) = 0 FROM kernels"), stopped)
            self.assert_exits_cleanly(target)
