"""Small made-up Nsight Systems exports and PyTorch traces, with a little of everything."""

import json
import sqlite3
from contextlib import closing

NONE = 0xFFFFFFFF


def query(path, sql):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        return database.execute(sql).fetchall()


def change(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def who(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


def nsys_tables():
    """Two processes that each call their own GPU device 0. Times start at 1,000,000."""
    a, b, main = who(10), who(20), who(10, 10)
    place = "start end deviceId contextId greenContextId streamId correlationId globalPid"
    return {
        "StringIds": ("id value", [
            (1, "cudaLaunchKernel_v7000"), (2, "_Z4convPfi"), (3, "main"), (4, "frame 7"),
            (5, "poll"), (6, "cudaEventRecord_v3020"), (7, "cudaStreamSynchronize_v3020")]),
        "TARGET_INFO_SESSION_START_TIME": ("utcEpochNs", [(1_700_000_000 * 10**9,)]),
        "TARGET_INFO_GPU": ("id name uuid smCount", [(2, "Small", "aa", 8), (3, "Big", "bb", 16)]),
        "TARGET_INFO_CUDA_DEVICE": ("gpuId cudaId pid", [(2, 0, 10), (3, 0, 20)]),
        "TARGET_INFO_CUDA_STREAM": ("streamId processId priority flag",
                                    [(13, 10, NONE, 2), (13, 20, 0, 1)]),
        "TARGET_INFO_CUDA_CONTEXT_INFO": (
            "nullStreamId processId contextId parentContextId isGreenContext", [(7, 10, 1, 0, 0)]),
        "TARGET_INFO_NVTX_CUDA_STREAM": ("name processId streamId", [("infer", 10, 13)]),
        "PROCESSES": ("globalPid name", [(a, "/opt/app"), (who(99), "nvidia-cuda-mps")]),
        "ThreadNames": ("nameId globalTid", [(3, main), (3, who(99, 99))]),
        "NVTX_EVENTS": ("start end eventType text textId globalTid domainId category", [
            (-5000, None, 75, "net", None, main, 1, None),
            (-5000, None, 33, "layers", None, main, 1, 4),
            (1_000_000, 1_900_000, 59, None, 4, main, 1, 4),
            (1_100_000, 1_200_000, 60, "buffer", None, main, 0, None),
            (1_150_000, None, 34, "tick", None, main, 0, None),
            (1_950_000, None, 59, "open", None, main, 0, None)]),
        "CUPTI_ACTIVITY_KIND_RUNTIME": ("start end globalTid correlationId nameId", [
            (1_011_000, 1_019_000, main, 1, 1), (1_010_000, 1_020_000, main, 1, 1),
            (1_030_000, 1_031_000, main, 2, 6), (1_040_000, 1_500_000, main, 3, 7),
            (1_010_000, 1_015_000, who(20, 21), 1, 1)]),
        "CUPTI_ACTIVITY_KIND_KERNEL": (place + " demangledName gridX", [
            (1_050_000, 1_450_000, 0, 1, None, 13, 1, a, 2, 4),
            (1_060_000, 1_160_000, 0, 1, 5, 13, 1, b, 2, 4)]),
        "CUPTI_ACTIVITY_KIND_MEMCPY": (place + " bytes copyKind srcKind dstKind",
                                       [(1_600_000, 1_700_000, 0, 1, None, 7, 4, a, 64, 2, 2, 0)]),
        "CUPTI_ACTIVITY_KIND_MEMSET": (place + " bytes",
                                       [(1_700_000, 1_710_000, 0, 1, None, 7, 5, a, 8)]),
        "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": (place, [(1_800_000, 2_000_000, 0, 1, None, 13, 6, a)]),
        "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION": (
            place + " syncType eventId", [(1_041_000, 1_499_000, 0, 1, None, 13, 3, a, 2, NONE)]),
        "CUPTI_ACTIVITY_KIND_CUDA_EVENT": ("contextId streamId correlationId globalPid eventId",
                                           [(1, 13, 2, a, 9)]),
        "OSRT_API": ("start end globalTid nameId", [(1_000_500, 1_000_900, who(10, 11), 5)]),
        "SCHED_EVENTS": ("start isSchedIn globalTid",
                         [(1_000_000, 1, main), (1_040_000, 0, main)]),
    }


def nsys_metrics():
    """For nsys_tables(): SM activity of its second GPU, and the same as an older export has them."""
    kind, times = 1 << 48 | 3, range(900_000, 1_500_000, 100_000)
    return {
        "TARGET_INFO_GPU_METRICS": ("typeId metricId metricName", [(kind, 0, "SMs Active [Throughput %]")]),
        "GPU_METRICS": ("timestamp typeId metricId value", [(time, kind, 0, 40) for time in times]),
        "GENERIC_EVENTS": ("rawTimestamp typeId data", [(time, kind, '{"SM Active":"40"}') for time in times]),
    }


def write_nsys(path, tables=None):
    with closing(sqlite3.connect(path)) as database, database:
        for name, (columns, rows) in (nsys_tables() if tables is None else tables).items():
            columns = [f"[{column}]" for column in columns.split()]
            database.execute(f"CREATE TABLE {name} ({','.join(columns)})")
            database.executemany(f"INSERT INTO {name} VALUES ({','.join('?' * len(columns))})", rows)
    return path


def event(category, name, time, length, pid=50, tid=50, **arguments):
    """Laid out as Kineto does it. The name and the numbers go in as they are, unescaped."""
    return (f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": {pid}, '
            f'"tid": {tid},\n    "ts": {time}, "dur": {length},\n'
            f'    "args": {json.dumps(arguments)}\n  }}')


def kernel(time, length, correlation, name="gemm", stream=7):
    return event("kernel", name, time, length, 0, stream, device=0, context=1, stream=stream,
                 correlation=correlation, grid=[2, 3, 4], block=[32, 1, 1])


def kineto_events(name="step 1"):
    return [
        kernel("1712195495505583.001", "4.928", 1),
        event("user_annotation", name, "1712195495505500.140", "200"),
        event("cpu_op", "aten::mm", "1712195495505510", "60", dims=[[1, 2], []]),
        event("cuda_runtime", "cudaLaunchKernel", "1712195495505543.140", "20", correlation=1),
        event("cuda_runtime", "cudaEventRecord", "1712195495505571", "1", correlation=2),
        event("cuda_runtime", "cudaStreamWaitEvent", "1712195495505573", "1", correlation=3),
        event("cuda_sync", "Stream Wait Event", "1712195495505573", "1", 0, 8, context=1, stream=8,
              correlation=3, wait_on_stream=7, wait_on_cuda_event_record_corr_id=2,
              wait_on_cuda_event_id=5),
        event("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", "1712195495505600", "2", 0, 8,
              device=0, context=1, stream=8, correlation=4, bytes=16),
        event("gpu_user_annotation", "step 1", "1712195495505583", "20", 0, 7),
        event("Trace", "PyTorch Profiler (0)", "1712195495000000", "900000", '"Spans"', '"P"'),
        '{"name": "process_name", "ph": "M", "pid": 50, "tid": 0, "args": {"name": "python"}}',
        '{"name": "thread_name", "ph": "M", "pid": 50, "tid": 50, '
        '"args": {"name": "thread 50 (loop)"}}',
    ]


def kineto(events=None):
    return ('{\n"schemaVersion": 1,\n"deviceProperties": [{"id": 0, "name": "Orin", "numSms": 16}],'
            '\n"traceEvents": [\n' + ",\n".join(kineto_events() if events is None else events) +
            '\n],\n"traceName": "trace.json"\n}\n')
