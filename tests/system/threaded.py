"""Made-up captures with thread states, sampled stacks and sites. Times are in milliseconds."""

import re
import sqlite3
import subprocess
from contextlib import closing

from harness import DSTOP, ROOT

MS = 10**6
NUMBERS = {name: int(number) for name, number in
           re.findall(r"^[A-Z]+\((\w+), (\d+)", (ROOT / "model/trace/kinds.def").read_text(), re.M)}
CUT_END, SAMPLED, SEEN_BLOCKED, SEEN_RUNNING = 2, 32, 64, 128
OUTSIDE, INTERRUPT = 0x7FFFFFFE, 0x7FFFFFFF
LANES = {"STACK": "STACKS", "GIL": "GIL", "GC": "GIL", "CALL": "CALLS"}
TORCH = "/usr/lib/python3/dist-packages/torch/_tensor.py"

MAIN = ("<module>", "/opt/app.py", 60)
DETECT = (MAIN, ("detect", "/opt/app.py", 41))
FETCH = (MAIN, ("detect", "/opt/app.py", 42), ("cpu", TORCH, 900))
TAKE = (MAIN, ("take", "/opt/app.py", 17))
DECODE = (("main", "/opt/feed", 0, "/opt/feed"), ("decode(char const*, int)", "/src/feed.cc", 8, "/opt/feed"),
          ("", "/usr/lib/libjpeg.so.8", 0, "/usr/lib/libjpeg.so.8"))


class Capture:
    def __init__(self, length_ms):
        self.length_ns = int(length_ms * MS)
        self.tables = {name: {} for name in ("text", "process", "thread", "lane", "frame", "label", "meter",
                                             "argument", "gpu", "stream")}
        self.slices = []
        self.sources = ["CALLS", "STATES", "WAKEUPS", "STACKS", "GIL", "SITES"]
        self.text("")

    def add(self, table, **row):
        rows = self.tables[table]
        return rows.setdefault(tuple(row.items()), len(rows))

    def text(self, value):
        return self.add("text", value=value)

    def thread(self, pid, process_name, tid, name):
        process = self.add("process", pid=pid, name=self.text(process_name), life_to_ns=self.length_ns)
        return process, self.add("thread", process=process, tid=tid, name=self.text(name))

    def stack(self, frames):
        """From the outermost: a function, a file, a line and, for native code, a module."""
        link = 0
        for function, file, line, *module in frames:
            link = 1 + self.add("frame", caller=link, function=self.text(function), file=self.text(file), line=line,
                                module=self.text("".join(module)))
        return link

    def slice(self, thread, kind, start_ms, end_ms, name="", stack=(), arg=0, lane=None, **label):
        lane = self.add("lane", kind=NUMBERS["LANE_" + (lane or LANES.get(kind, "STATE"))], owner=thread[1],
                        process=thread[0])
        label = self.add("label", kind=NUMBERS["SLICE_" + kind], name=self.text(name), stack=self.stack(stack), **label)
        self.slices.append({"lane": lane, "start": int(start_ms * MS), "length": int((end_ms - start_ms) * MS),
                            "label": label, "arg": arg})

    def write(self, path):
        """dstop makes the tables and views, and their rows are replaced."""
        subprocess.run([DSTOP, "export", ROOT / "tests/fixtures/format1.db", "--to", "1us", "-f", "-o", path],
                       check=True, stderr=subprocess.DEVNULL)
        tables = {name: [dict(row) for row in rows] for name, rows in self.tables.items()}
        tables["slice"] = self.slices
        tables["capture"] = [{"to_ns": self.length_ns, "finished": 1}]
        tables["batch"] = [{"first_slice": 1, "last_slice": len(self.slices), "to_ns": self.length_ns}]
        tables["coverage"] = [{"process": process, "source": NUMBERS["SOURCE_" + source], "to_ns": self.length_ns}
                              for process in range(len(tables["process"]))
                              for source in self.sources]
        with closing(sqlite3.connect(path)) as database, database:
            for table, in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                columns = [name for name, in database.execute(f"SELECT name FROM pragma_table_info('{table}')")]
                database.execute(f"DELETE FROM {table}")
                database.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(columns))})", (
                    [number, *(row.get(column, 0) for column in columns[1:])]
                    for number, row in enumerate(tables.get(table[4:], ()), table == "raw_slice")))
        return path


def pipeline():
    """For 100 ms, a Python thread computes, waits for the GPU, and waits for a native process that feeds it."""
    capture = Capture(100)
    main, saver = capture.thread(10, "app.py", 10, "MainThread"), capture.thread(10, "app.py", 11, "saver")
    feeder = capture.thread(20, "feed", 21, "decoder")
    for stack, start, end in ((DETECT, 0, 20), (FETCH, 20, 40), (TAKE, 40, 80), (DETECT, 90, 100)):
        capture.slice(main, "STACK", start, end, stack=stack, arg=(end - start - 10) * 1000)
    capture.slice(main, "CALL", 25, 40, "cudaStreamSynchronize", FETCH, arg=1)
    capture.slice(main, "CALL", 5, 6, "cudaLaunchKernel", arg=2)
    capture.slice(main, "RUNNING", 0, 40)
    capture.slice(main, "WAIT_IO", 40, 70, "read", arg=21)
    capture.slice(main, "WAIT_GIL", 70, 75, "futex", arg=11, event=5)
    capture.slice(main, "RUNNING", 75, 95)
    capture.slice(main, "GIL", 0, 20)
    capture.slice(saver, "WAIT_SLEEP", 0, 60, "clock_nanosleep", arg=INTERRUPT)
    capture.slice(saver, "RUNNING", 60, 76)
    capture.slice(saver, "WAIT_LOCK", 76, 100, flags=SAMPLED | CUT_END)
    capture.slice(saver, "GIL", 60, 75)
    capture.slice(saver, "GC", 62, 72)
    capture.slice(feeder, "WAIT_IO", 0, 10, "recvfrom", arg=OUTSIDE)
    capture.slice(feeder, "RUNNING", 10, 100)
    capture.slice(feeder, "STACK", 10, 100, stack=DECODE, arg=80_000)
    return capture
