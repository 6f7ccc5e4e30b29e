"""What a file says about its own losses, and the traces of tools other than PyTorch."""

import json
import random

import foreign
from foreign import event, kernel, kineto, query, who
from harness import DSTOP, ROOT, TRACES, needs_traces
from importing import Imports

FAULTS = TRACES / "faults"
REAL = ROOT / "tests/fixtures/profilers"
HOUR_US = 3600 * 10**6


def warned(report):
    return {warning["id"]: warning["text"] for warning in report["warnings"]}


def figures(gpu):
    return [gpu[key] for key in ("id", "kernels", "streams", "kernel_sum_ns", "kernel_busy_ns", "overlap_ns")]


@needs_traces
class Faults(Imports):
    def test_stray_clock(self):
        report = self.report(FAULTS / "stray-clock.sqlite")
        self.assertAlmostEqual(report["window_ns"], 1e9, delta=1e6)
        self.assertRegex(warned(report)["stray-times"], "another clock: 1$")

    def test_needs_root(self):
        report = self.report(FAULTS / "needs-root.sqlite")
        self.assertFalse(report["complete"])
        self.assertIn("launched as root", warned(report)["profiler-failed"])
        self.assertNotIn("-t cuda", json.dumps(report))

    def test_nsys_lost_records(self):
        report = self.report(FAULTS / "nsys-lost-records.sqlite")
        self.assertEqual((report["complete"], report["lost"], report["verdict"]), (False, 2, "single"))
        self.assertIn("Could not parse 2", warned(report)["profiler-lost"])
        self.assertNotIn("--light", json.dumps(report))

    def test_first_kernels_dropped(self):
        report = self.report(FAULTS / "first-kernels-dropped.json")
        self.assertEqual((report["complete"], report["lost"]), (False, 12))
        self.assertIn("12 of 24 launches", warned(report)["missing-kernels"])

    def test_managed_memory(self):
        self.assertEqual(warned(self.report(FAULTS / "managed-memory.sqlite")), {})

    def test_whole_graph(self):
        report = self.report(FAULTS / "whole-graph.sqlite")
        self.assertEqual((report["gpus"][0]["whole_graphs"], report["gpus"][0]["kernels"]), (20, 20))
        self.assertIn("--cuda-graph-trace=node", warned(report)["whole-graphs"])
        self.assertIn("20 runs were recorded whole", self.dstop("report", FAULTS / "whole-graph.sqlite").stdout)

    def test_wal_pending(self):
        self.assertEqual(self.report(FAULTS / "wal-pending.sqlite")["gpus"][0]["kernels"], 240)

    def test_jax(self):
        self.assertEqual(figures(self.report(FAULTS / "jax.json")["gpus"][0]), [0, 24, 2, 24e6, 12e6, 12e6])

    def test_onnxruntime(self):
        self.assertEqual(figures(self.report(FAULTS / "onnxruntime.json")["gpus"][0])[:4], [0, 24, 2, 24e6])

    def test_begin_end(self):
        self.assertEqual(query(self.convert(FAULTS / "begin-end.json"),
                               "SELECT name, count(*), max(duration_ns) FROM ranges GROUP BY 1"),
                         [("classifier", 12, 1_030_000), ("detector", 12, 1_030_000)])

    def test_an_orin_with_tensorrt(self):
        report = self.report(TRACES / "public/nsys-orin-tensorrt-vlm.sqlite")
        gpu, = report["gpus"]
        self.assertEqual(figures(gpu), [0, 1786, 6, 446_385_088, 445_740_352, 644_736])
        self.assertEqual((gpu["whole_graphs"], gpu["whole_graph_sum_ns"]), (127, 2_104_041_376))
        self.assertEqual((report["verdict"], report["complete"], list(warned(report))),
                         ("single", True, ["whole-graphs"]))
        self.assertEqual(report["bottleneck"]["kind"], "unknown")

    def test_no_other_file_is_said_to_have_lost_anything(self):
        lossy = ("needs-root", "nsys-lost-records", "first-kernels-dropped", "stray-clock", "expected")
        for path in (*TRACES.glob("*/*.sqlite"), *TRACES.glob("*/*.json*")):
            if path.stem not in lossy:
                with self.subTest(path.name):
                    ids = set(warned(json.loads(self.dstop("report", path, "--json", binary=DSTOP).stdout)))
                    self.assertFalse(ids & {"missing-kernels", "stray-times", "profiler-lost", "profiler-failed",
                                            "profiler-warning"})


class RealTraces(Imports):
    def test_jax(self):
        report = self.report(REAL / "jax.json.gz")
        self.assertEqual(figures(report["gpus"][0])[:4], [0, 200, 1, 617_827])
        self.assertTrue(report["complete"])
        self.assertIn("does not record what the host waits for", report["advice"])
        self.assertIn("no-waits", warned(report))
        self.assertNotIn("PyTorch", json.dumps(report))
        capture = self.convert(REAL / "jax.json.gz")
        self.assertEqual(query(capture, "SELECT origin FROM capture"), [("xla",)])
        self.assertEqual(query(capture, "SELECT call, count(*), min(tid) > 0 FROM kernels GROUP BY 1"),
                         [("cuGraphLaunch", 120, 1), ("cuLaunchKernel", 80, 1)])
        self.assertEqual(query(capture, "SELECT DISTINCT grid_x, block_x, registers, shared_bytes FROM kernels "
                                        "WHERE name = 'triton_softmax_10'"), [(256, 128, 26, 16)])
        self.assertEqual(query(capture, "SELECT direction, from_memory, to_memory, count(*), max(size_bytes) "
                                        "FROM copies GROUP BY 1"),
                         [("device-to-host", "device", "pinned", 40, 524_288),
                          ("host-to-device", "pinned", "device", 20, 524_288)])
        self.assertEqual(query(capture, "SELECT name, count(*) FROM ranges GROUP BY 1"),
                         [("frame", 20), ("jit_classifier", 20), ("jit_detector", 20)])
        self.assertEqual([model["name"] for model in report["gpus"][0]["models"]], ["jit_detector", "jit_classifier"])

    def test_pytorch_with_quotes_in_names(self):
        capture = self.convert(REAL / "pytorch-names.json.gz")
        self.assertEqual(list(self.notes(capture)), ["unescaped-text"])
        self.assertEqual(query(capture, "SELECT count(*) FROM kernels"), [(69,)])
        self.assertEqual(query(capture, "SELECT count(*), sum(name = 'say \"hello\"') FROM ranges"), [(22, 3)])

    def test_pytorch_with_a_graph(self):
        report = self.report(REAL / "pytorch-graph.json.gz")
        self.assertEqual((report["complete"], report["gpus"][0]["kernels"]), (True, 90))

    def test_page_migrations_have_no_launch_and_harmless_diagnostics_no_warning(self):
        report = self.report(REAL / "nsys-managed.sqlite.xz")
        self.assertEqual((report["verdict"], report["complete"], warned(report)), ("parallel", True, {}))

    def test_onnx_runtime_without_kernels_is_told_its_own_fix(self):
        report = self.report(REAL / "onnxruntime-cpu.json.gz")
        self.assertIn("--enable_cuda_profiling", warned(report)["no-kernels"])
        self.assertEqual([(stage["name"], stage["count"]) for stage in report["stages"]], [("model_run", 20)])


def named(pid, name, tid=None):
    return dict(ph="M", pid=pid, tid=tid, name="process_name" if tid is None else "thread_name", args=dict(name=name))


def whole(pid, tid, time, length, name, category=None, **arguments):
    return dict(ph="X", cat=category, pid=pid, tid=tid, ts=time, dur=length, name=name, args=arguments)


class Dialects(Imports):
    def read(self, events):
        return self.convert(self.write(json.dumps(dict(traceEvents=events))))

    def test_tensorflow_counts_each_kernel_once(self):
        details = "regs:32 static_shared:16 dynamic_shared:48 grid:2,3,4 block:64,1,1 occ_pct:50"
        capture = self.read([
            named(2, "orin /device:GPU:1 (pid 2)"), named(2, "Stream #7(Compute,Memset)", 40),
            named(2, "TensorFlow Ops", 3735928562), named(2, "Launch Stats for Stream #7", 41), named(9, "/host:CPU"),
            whole(9, 5, 10, 3, "gemm", correlation_id="1"),
            whole(9, 5, 14, 1, "MemoryAlloc", correlation_id="4", memalloc_details="num_bytes:8"),
            whole(2, 40, 20, 5, "gemm", correlation_id="1", kernel_details=details),
            whole(2, 40, 26, 1, "memcpy32_post", correlation_id="2", kernel_details=details),
            whole(2, 40, 28, 1, "Memset", correlation_id="3", memset_details="kind:device num_bytes:8 async:1"),
            named(2, "renamed", 8), whole(2, 8, 30, 5, "relu", kernel_details=details),
            whole(2, 3735928562, 20, 7, "MatMul"), whole(2, 41, 20, 7, "launches")])
        self.assertEqual(self.notes(capture), {})
        self.assertEqual(query(capture, "SELECT gpu, stream, name, call, grid_z, shared_bytes FROM kernels"),
                         [(1, 7, "gemm", "cuLaunchKernel", 4, 64), (1, 7, "memcpy32_post", None, 4, 64),
                          (1, 8, "relu", None, 4, 64)])
        self.assertEqual(dict(query(capture, "SELECT kind, count(*) FROM events GROUP BY 1")),
                         dict(kernel=3, memset=1, call=1, operator=1))

    def test_tensorflow_1s_timeline(self):
        planes = ["Allocators", "/device:GPU:0/stream:all Compute", "/device:GPU:0/stream:31 Compute",
                  "/device:GPU:0/memcpy Compute", "/device:GPU:0/stream:32 Compute",
                  "/device:GPU:0/stream:33<MemcpyD2H> Compute", "/job:localhost/replica:0/task:0/device:GPU:0 Compute",
                  "/job:localhost/replica:0/task:0/device:CPU:0 Compute"]
        events = [(1, 0, "Conv2D"), (2, 0, "Conv2D"), (2, 10, "Conv2D"), (3, 10, "Conv2D"), (3, 20, "MEMCPYHtoD"),
                  (4, 20, "MEMCPYHtoD"), (5, 30, "unknown"), (6, 0, "Conv2D"), (7, 0, "NoOp")]
        capture = self.read([*(named(pid, name) for pid, name in enumerate(planes)),
                             *(whole(pid, 0, 10**15 + time, 9, name, "Op") for pid, time, name in events)])
        self.assertEqual(self.notes(capture), {})
        self.assertEqual(query(capture, "SELECT gpu, stream, name FROM kernels"), [(0, 31, "Conv2D")])
        self.assertEqual(query(capture, "SELECT stream, direction FROM copies ORDER BY 1"),
                         [(31, None), (32, "host-to-device"), (33, "device-to-host")])
        self.assertEqual(query(capture, "SELECT count(DISTINCT pid), count(*) FROM threads"), [(1, 2)])

    def test_jax_at_its_limit_of_events_is_cut_short(self):
        head = json.dumps([named(1, "/device:GPU:0"), whole(1, 7, 5, 1, "fusion")])[:-1]
        for count, complete in ((999_998, True), (999_999, False)):
            path = self.write(head + "".join(f',{{"ph":"X","ts":{9 + i},"dur":1}}' for i in range(count)) + "]")
            report = json.loads(self.dstop("report", path, "--json", binary=DSTOP).stdout)
            self.assertEqual(report["complete"], complete)

    def test_onnx_runtimes_copies_are_no_kernels(self):
        def work(name, time, grid):
            return whole(-1, -1, time, 5, name, "Kernel", stream="13", grid_x=grid, grid_y=grid, grid_z=grid)

        capture = self.read([work("MemcpyHostToDevice", 10, "-1"), work("conv", 20, "4"),
                             work("MemcpyDeviceArrayToHost", 30, "-1"), whole(50, 50, 5, 40, "model_run", "Session")])
        self.assertEqual(query(capture, "SELECT pid, gpu, stream, name, grid_y FROM kernels"), [(50, 0, 13, "conv", 4)])
        self.assertEqual(query(capture, "SELECT direction FROM copies"), [("host-to-device",), ("device-to-host",)])

    def test_an_unknown_tools_trace_is_not_said_to_have_no_gpu_work(self):
        report = self.report(self.write(json.dumps([whole("CUDA functions", 0, 10, 5, "add")])))
        self.assertIn("cannot tell", report["sentence"])
        self.assertIn("does not know the tool", warned(report)["no-kernels"])
        self.assertNotRegex(json.dumps(report), "no CUDA kernels|no GPU work|ProfilerActivity")

    def test_begins_and_ends_pair_by_thread_or_by_id(self):
        def edge(phase, tid, time, name="", **more):
            return dict(ph=phase, pid=1, tid=tid, ts=time, name=name, **more)

        capture = self.read([
            edge("E", 1, 9), edge("B", 1, 10, "outer"), edge("B", 2, 11, "other"), edge("B", 1, 12, "inner"),
            edge("b", 1, 13, "request", id="0xa"), edge("b", 1, 14, "request", id="0xb"), edge("E", 1, 15),
            edge("e", 2, 16, "request", id="0xa"), edge("E", 1, 20), edge("e", 2, 30, "request", id="0xb")])
        self.assertEqual(query(capture, "SELECT name, start_ns / 1000, end_ns / 1000, cut FROM ranges ORDER BY 2"),
                         [("outer", 0, 10, 0), ("other", 1, 20, 1), ("inner", 2, 5, 0), ("request", 3, 6, 0),
                          ("request", 4, 20, 0)])
        self.assertRegex(self.notes(capture)["unpaired-events"][1], ": 1$")

    def test_formats_that_are_not_read_are_named(self):
        foreign.change(self.tmp / "run.nvvp", "CREATE TABLE StringTable (value);"
                       "CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, correlationId);"
                       "CREATE TABLE CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL (start, end)")
        pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
        for name, content, message in (
                ("run.nvvp", None, "an nvprof .* nsys profile"),
                ("host.xplane.pb", b"\n\1", r"an XPlane .*\.trace\.json\.gz"),
                ("renamed", b"\n{\x08\x01\x12\r/device:GPU:0", "an XPlane"),
                ("pointer.json", pointer, "Git LFS pointer.* git lfs pull"),
                ("pointer.nsys-rep", pointer, "Git LFS pointer"),
                ("page.json", b"\n\n<!doctype html>", "a web page"),
                ("run.pftrace", b"\n\0", "Perfetto protobuf"),
                ("run.ncu-rep", b"NVR\0", "Nsight Compute"),
                ("run.7z", b"7z\xbc\xaf'\x1c", "Unpack it")):
            with self.subTest(name):
                if content:
                    self.write(content, name)
                self.assertRegex(self.refusal(name), message)


def call(name, time, correlation, tid=50):
    return event("cuda_runtime", name, time, 4, tid=tid, correlation=correlation)


def loop(count, dropped=(), waits=True):
    """A launch each 100 us, whose kernel takes 80."""
    events = []
    for i in range(count):
        at = 1000 + 100 * i
        events += [call("cudaLaunchKernel", at, at), *[kernel(at + 10, 80, at)] * (i not in dropped),
                   *[event("cuda_runtime", "cudaStreamSynchronize", at + 5, 90, correlation=at + 1)] * waits]
    return events


class MissingKernels(Imports):
    def lost(self, events, *args):
        report = self.report(self.write(kineto(events)), *args)
        self.assertEqual(report["complete"], report["lost"] == 0)
        return report["lost"]

    def test_any_dropped_kernel_is_counted_and_its_time_is_lost_not_idle(self):
        chance = random.Random(4)
        for dropped in ({0}, {39}, set(range(40)), *(set(chance.sample(range(40), size)) for size in (1, 5, 20))):
            events = loop(40, dropped)
            chance.shuffle(events)
            self.assertEqual(self.lost(events), len(dropped))
            spans = query(self.convert("trace.json"), "SELECT start_ns, end_ns FROM losses")
            self.assertEqual({i for i in range(40) if any(a <= 100_000 * i + 50_000 < b for a, b in spans)}, dropped)

    def test_work_that_was_still_queued_at_the_end_is_no_loss(self):
        self.assertEqual(self.lost(loop(40, {38, 39}, waits=False)), 0)
        self.assertEqual(self.lost(loop(40, range(20, 36), waits=False)), 16)
        self.assertEqual(self.lost(loop(40, range(20, 40), waits=False)), 20)

    def test_a_part_counts_only_its_own(self):
        self.assertEqual(self.lost(loop(40, {2, 3, 20}), "--from", "1ms", "--to", "3.005ms"), 1)
        self.assertEqual(self.lost(loop(40, {2}), "--from", "1ms", "--to", "3.005ms"), 0)

    def test_launches_into_a_graph_are_no_loss(self):
        built = [call("cudaLaunchKernel", 20, 901), call("cudaLaunchKernel", 30, 902, tid=51)]
        begin, end = call("cudaStreamBeginCapture", 10, 900), call("cudaStreamEndCapture", 40, 903)
        replay = [call("cudaGraphLaunch", 50, 904), kernel(60, 9, 904)]
        self.assertEqual(self.lost([begin, *built, end, *loop(9)]), 0)
        self.assertEqual(self.lost([*built, end, *loop(9)]), 0)
        self.assertEqual(self.lost([built[0], *replay, *loop(9)]), 0)
        self.assertEqual(self.lost([*built, *loop(9)]), 2)
        self.assertEqual(self.lost([begin, *built, end, replay[0], *loop(9, {3})]), 2)


class Nsight(Imports):
    def report_of(self, **tables):
        (self.tmp / "run.sqlite").unlink(missing_ok=True)
        return self.report(foreign.write_nsys(self.tmp / "run.sqlite", {**foreign.nsys_tables(), **tables}))

    def told(self, *texts, pid=10, severity=2):
        report = self.report_of(DIAGNOSTIC_EVENT=("severity text globalPid", [(severity, t, who(pid)) for t in texts]))
        return report["complete"], report["lost"], [key for key in warned(report) if key.startswith("profiler")]

    def test_each_diagnostic_of_a_loss_is_told_and_no_harmless_one(self):
        lost = ["profiler-lost"]
        self.assertEqual(self.told("CUPTI dropped 70 records. Some CUPTI events might be missing.",
                                   "Number of incomplete CUPTI events dropped: 3. Incomplete events appear"),
                         (False, 73, lost))
        self.assertEqual(self.told("Not all CUDA events might have been collected."), (False, 0, lost))
        self.assertEqual(self.told("Not all CUDA events might have been collected.", pid=99), (True, 0, []))
        self.assertEqual(self.told("CUDA injection initialization failed.", pid=99), (False, 0, ["profiler-failed"]))
        self.assertEqual(self.told("Something new broke.", severity=3), (True, 0, ["profiler-warning"]))
        self.assertEqual(self.told("Scheduling information is absent.", "Number of CUPTI events produced: \t70",
                                   "Number of incomplete CUPTI events dropped: 0."), (True, 0, []))

    def test_a_failed_launch_is_no_loss_and_a_told_one_is_counted_once(self):
        columns, rows = foreign.nsys_tables()["CUPTI_ACTIVITY_KIND_RUNTIME"]
        for result, told, lost in ((9, 0, 0), (0, 0, 1), (0, 1, 1), (0, 3, 3)):
            calls = [(*row, 0) for row in rows] + [(1_035_000, 1_036_000, who(10, 10), 77, 1, result)]
            report = self.report_of(CUPTI_ACTIVITY_KIND_RUNTIME=(columns + " returnValue", calls),
                                    DIAGNOSTIC_EVENT=("text globalPid", [(f"CUPTI dropped {told} records", who(10))]))
            self.assertEqual(report["lost"], lost)

    def test_the_sessions_length_decides_what_is_astray(self):
        def window_ns(length_s, at_s, count):
            waits = [(at_s * 10**9 + i, at_s * 10**9 + i + 1, who(10, 11), 5) for i in range(count)]
            return self.report_of(ANALYSIS_DETAILS=("duration", [(length_s * 10**9,)]),
                                  OSRT_API=("start end globalTid nameId", waits))["window_ns"]

        self.assertEqual(window_ns(1, 300, 9), 1_000_000)
        self.assertGreater(window_ns(9000, 8000, 1), 7999 * 10**9)


class Strays(Imports):
    def test_no_stray_time_sets_the_scale(self):
        base = 50 * HOUR_US
        events = [kernel(base + 100 * i, 80, i + 1) for i in range(30)]
        for strays, lost in (([event("cpu_op", "late", base + 2 * HOUR_US, 5)], 0),
                             ([event("user_annotation", "early", 7, 5), event("cpu_op", "x", 10**15, 5)], 0),
                             ([event("cpu_op", "endless", base, 900 * HOUR_US)], 0),
                             ([kernel(10**15, 80, 99)], 1), ([kernel(5, base, 99)], 1)):
            for order in ([*strays, *events], [*events, *strays]):
                with self.subTest(strays[0][:70]):
                    report = self.report(self.write(kineto(order)))
                    self.assertEqual((report["window_ns"], report["lost"], report["gpus"][0]["kernels"]),
                                     (2_980_000, lost, 30))
                    self.assertIn("untimed-kernels" if lost else "stray-times", warned(report))
        part = self.report(self.write(kineto([event("cpu_op", "early", 7, 5), *events])), "--to", "990us")
        self.assertEqual(part["gpus"][0]["kernels"], 10)

    def test_a_pause_is_no_other_clock(self):
        first = [kernel(10 + 100 * i, 80, i + 1) for i in range(30)]
        for later in ([kernel(HOUR_US // 2, 80, 99)], [kernel(9 * HOUR_US + 100 * i, 80, 99 + i) for i in range(9)]):
            report = self.report(self.write(kineto(first + later)))
            self.assertEqual((report["gpus"][0]["kernels"], report["complete"]), (30 + len(later), True))
