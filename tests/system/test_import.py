"""Nsight Systems exports and PyTorch traces, as users have them."""

import csv
import gzip
import json
import os
import random
import signal
import subprocess
import zlib
from collections import defaultdict

import foreign
from foreign import kernel, kineto, kineto_events, query
from harness import DSTOP, TRACES, needs_traces
from importing import Imports, capped
from pane import Pane

FIGURES = ("kernels", "streams", "kernel_sum_ns", "kernel_busy_ns", "overlap_ns")


class PublicTraces(Imports):
    @needs_traces
    def test_each_gives_its_figures_and_so_do_its_exports(self):
        expected = json.loads((TRACES / "public" / "expected.json").read_text())
        self.assertEqual(len(expected), 12)
        for name, facts in expected.items():
            with self.subTest(name):
                source = TRACES / "public" / name
                report = self.report(source)
                self.assertEqual({str(gpu["id"]): {key: gpu[key] for key in FIGURES}
                                  for gpu in report["gpus"]}, facts["gpus"])
                for out in ("out.json.gz", "out.db"):
                    self.dstop("export", source, "-f", "-o", out, binary=DSTOP)
                    again = self.dstop("report", out, "--json", binary=DSTOP).stdout
                    self.assertEqual(json.loads(again), report)
                self.dstop("export", source, "-f", "-o", "out.csv", binary=DSTOP)
                lengths = defaultdict(list)
                with open(self.tmp / "out.csv", newline="", encoding="utf-8") as file:
                    for row in csv.DictReader(file):
                        if row["kind"] == "kernel":
                            lengths[row["gpu"]].append(int(row["duration_ns"]))
                self.assertEqual({gpu: (len(own), sum(own)) for gpu, own in lengths.items()},
                                 {gpu: (own["kernels"], own["kernel_sum_ns"])
                                  for gpu, own in facts["gpus"].items()})


class Nsight(Imports):
    def export(self, tables=None):
        (self.tmp / "run.sqlite").unlink(missing_ok=True)
        return foreign.write_nsys(self.tmp / "run.sqlite", tables)

    def test_every_table_arrives(self):
        capture = self.convert(self.export())
        self.assertEqual(query(capture, "SELECT origin, zero_unix_ns, end_ns FROM capture"),
                         [("nsys", 1_700_000_000 * 10**9 + 1_000_000, 1_000_000)])
        self.assertEqual(query(capture, "SELECT pid, name, command, mps FROM processes"),
                         [(10, "app", "/opt/app", 1), (20, None, None, 1)])
        self.assertEqual(query(capture, "SELECT * FROM gpus"),
                         [(2, "Small", "aa", 8), (3, "Big", "bb", 16)])
        self.assertEqual(
            query(capture, "SELECT pid, gpu, context, stream, name, priority, kind FROM streams"),
            [(10, 2, 1, 13, "infer", -1, "non-blocking"), (20, 3, 5, 13, None, 0, "blocking"),
             (10, 2, 1, 7, None, 0, "default")])
        self.assertEqual(query(capture, "SELECT green_parent FROM raw_stream"), [(0,), (1,), (0,)])
        self.assertEqual(
            query(capture, "SELECT pid, name, call, thread, launch_ns, queue_ns FROM kernels"),
            [(10, "conv(float*, int)", "cudaLaunchKernel", "main", 10_000, 30_000),
             (20, "conv(float*, int)", "cudaLaunchKernel", None, 10_000, 45_000)])
        self.assertEqual(
            query(capture, "SELECT size_bytes, direction, from_memory, to_memory FROM copies"),
            [(64, "device-to-host", "device", "pageable")])
        self.assertEqual(
            query(capture, "SELECT name, domain, category, end_ns, cut FROM ranges ORDER BY 4"),
            [("buffer", None, None, 200_000, 0), ("frame 7", "net", "layers", 900_000, 0),
             ("open", None, None, 1_000_000, 1)])
        self.assertEqual(dict(query(capture, "SELECT kind, count(*) FROM events GROUP BY 1")),
                         dict(call=4, kernel=2, copy=1, memset=1, graph=1, range=2, span=1, mark=1,
                              os=1, cpu=1))
        self.assertEqual(
            query(capture, "SELECT kind, stream, event FROM raw_label WHERE kind BETWEEN 13 AND 17"),
            [(13, 1, 0), (17, 1, 9)])
        self.assertEqual(query(capture, "SELECT source FROM coverage WHERE pid = 20"),
                         [("calls",), ("kernels",), ("copies",), ("memsets",)])

    def test_it_opens_without_any_one_table(self):
        for name in foreign.nsys_tables():
            with self.subTest(name):
                tables = foreign.nsys_tables()
                del tables[name]
                kernels = sum(gpu["kernels"] for gpu in self.report(self.export(tables))["gpus"])
                self.assertEqual(kernels, 0 if name.endswith("KERNEL") else 2)

    def test_a_missing_column_is_named_and_its_source_is_unknown(self):
        path = self.export()
        foreign.change(path, "ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL RENAME COLUMN start TO began")
        capture = self.convert(path)
        level, text = self.notes(capture)["unread-CUPTI_ACTIVITY_KIND_KERNEL"]
        self.assertEqual(level, "incomplete")
        self.assertIn("no such column: start", text)
        self.assertEqual(query(capture, "SELECT * FROM coverage WHERE source = 'kernels'"), [])

    def test_an_export_with_no_cuda_says_so(self):
        tables = {name: table for name, table in foreign.nsys_tables().items()
                  if not name.startswith("CUPTI")}
        report = self.report(self.export(tables))
        self.assertEqual(report["gpus"], [])
        self.assertIn("no-kernels", [warning["id"] for warning in report["warnings"]])
        self.assertEqual([process["kernels"] for process in report["processes"]], [None])

    def test_a_view_in_the_file_is_never_run(self):
        path = self.export()
        foreign.change(path, """DROP TABLE OSRT_API; CREATE VIEW OSRT_API AS WITH RECURSIVE
            n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
            SELECT max(i) AS start, 1 AS end, 1 AS globalTid FROM n""")
        self.assertEqual(len(self.report(path)["gpus"]), 2)

    def test_a_file_in_wal_mode_gains_no_side_files(self):
        path = self.export()
        foreign.change(path, "PRAGMA journal_mode = WAL")
        before = path.read_bytes()
        self.assertEqual(len(self.report(path)["gpus"]), 2)
        self.assertEqual((list(self.tmp.iterdir()), path.read_bytes()), ([path], before))

    def test_a_part_keeps_the_launch_of_its_kernel(self):
        capture = self.convert(self.export(), "--from", "300us", "--to", "400us")
        self.assertEqual(query(capture, "SELECT start_ns, end_ns FROM capture"), [(0, 100_000)])
        self.assertEqual(query(capture, "SELECT pid, thread, launch_ns FROM kernels"),
                         [(10, "main", -290_000)])


class PyTorch(Imports):
    def test_every_kind_of_event_arrives_with_exact_times(self):
        capture = self.convert(self.write(kineto()))
        self.assertEqual(self.notes(capture), {})
        self.assertEqual(query(capture, "SELECT origin, zero_unix_ns, end_ns FROM capture"),
                         [("pytorch", 1712195495505500140, 200_000)])
        self.assertEqual(
            query(capture, "SELECT pid, process, thread, start_ns, duration_ns, queue_ns, grid_z "
                           "FROM kernels"), [(50, "python", "loop", 82_861, 4_928, 19_861, 4)])
        self.assertEqual(query(capture, "SELECT gpu, name, sm_count FROM gpus"), [(0, "Orin", 16)])
        self.assertEqual(
            query(capture, "SELECT size_bytes, direction, from_memory, to_memory FROM copies"),
            [(16, "device-to-host", "device", "pinned")])
        self.assertEqual(dict(query(capture, "SELECT kind, count(*) FROM events GROUP BY 1")),
                         dict(call=3, kernel=1, copy=1, range=1, operator=1))
        self.assertEqual(
            query(capture, "SELECT kind, stream, event FROM raw_label WHERE kind BETWEEN 13 AND 17 "
                           "ORDER BY 1"), [(16, 2, 5), (17, 1, 5)])

    def test_the_wrapping_does_not_matter(self):
        text = kineto()
        expected = self.report(self.write(text))
        forms = {
            "mark.json": "\ufeff" + text,
            "windows.json": text.replace("\n", "\r\n"),
            "with space's.sqlite": text,
            "packed.json": gzip.compress(("\ufeff" + text).encode()),
            "joined.gz": gzip.compress(text[:500].encode()) + gzip.compress(text[500:].encode()),
            "plain.json.gz": text.replace("\n", ""),
            "comma.json": text.replace("\n],", ",\n],"),
            "inf.json": text.replace('"bytes": 16', '"rate": -nan, "bytes": 16, "peak": inf'),
        }
        for name, content in forms.items():
            with self.subTest(name):
                self.assertEqual(self.report(self.write(content, name)), expected)

    def test_unescaped_names_are_read_and_their_place_is_given(self):
        for name in ('say "hi", ok', 'x["key"]', '{"a": "b", "c": [1]}', "two\nlines\t\x1b[2J",
                     "C:\\Users\\new\\", "new\\", "\\", 'a "b" \\', '"', 'a"}'):
            with self.subTest(name):
                text = kineto(kineto_events(name))
                capture = self.convert(self.write(text))
                self.assertEqual(query(capture, "SELECT name FROM ranges"), [(name,)])
                self.assertEqual(query(capture, "SELECT count(*) FROM events"), [(7,)])
                level, note = self.notes(capture)["unescaped-text"]
                at = text.index(f'"{name}", "pid": 50')
                self.assertEqual(level, "warning")
                self.assertIn(f"line {text.count(chr(10), 0, at) + 1}, byte {at}", note)

    def test_a_windows_path_is_read_in_any_string(self):
        text = kineto()
        expected = self.report(self.write(text))
        for old, new in (('"bytes": 16', '"Call stack": "torch\\nn\\module.py(9)", "bytes": 16'),
                         ('"trace.json"', '"C:\\Users\\new\\trace.json"')):
            with self.subTest(new):
                report = self.report(self.write(text.replace(old, new)))
                self.assertEqual([warning["id"] for warning in report["warnings"]
                                  if warning not in expected["warnings"]], ["unescaped-text"])
                self.assertEqual({**report, "warnings": []}, {**expected, "warnings": []})

    def test_valid_json_is_never_mended(self):
        chance = random.Random(1)
        names = ["".join(chance.choices(['"', "\\", ",", "}", "]", " ", ":", "é", "😀", "\n",
                                         '"pid":', "{"], k=chance.randint(1, 9)))
                 for _ in range(3000)]
        events = [dict(name=name, args={name: [name, {"name": name}]}, ph="X", ts=10 + i, dur=1)
                  for i, name in enumerate(names)]
        for indent, plain in ((None, True), (1, False)):
            capture = self.convert(self.write(json.dumps(events, indent=indent, ensure_ascii=plain)))
            self.assertEqual(list(self.notes(capture)), ["no-kernels"])
            self.assertEqual(query(capture, "SELECT name FROM events ORDER BY start_ns"),
                             [(name,) for name in names])

    def test_a_cut_file_gives_what_came_before_the_cut(self):
        events = [kernel(1000 + 10 * i, 5, i + 1) for i in range(400)]
        text = kineto([foreign.event("cpu_op", "whole", 1000, 5000), *events])
        chance = random.Random(2)
        for size in [chance.randrange(600, len(text) - 200) for _ in range(8)]:
            capture = self.convert(self.write(text[:size]))
            count = text.count("\n  }", 0, size) - 1
            self.assertEqual(query(capture, "SELECT count(*) FROM kernels"), [(count,)])
            self.assertEqual(query(capture, "SELECT end_ns FROM coverage WHERE source = 'kernels'"),
                             [(count * 10_000 - 5_000,)])
            self.assertIn(f"byte {size},", self.notes(capture)["cut-short"][1])

    def test_a_cut_gzip_stream_gives_each_whole_block_before_the_cut(self):
        text = kineto([kernel(1000 + 10 * i, 5, i + 1) for i in range(4000)]).encode()
        packed = gzip.compress(text)
        packed = packed[:len(packed) // 2]
        whole = len(zlib.decompressobj(31).decompress(packed)) // 65536 * 65536
        report = self.report(self.write(packed))
        self.assertFalse(report["complete"])
        self.assertIn("cut-short", [warning["id"] for warning in report["warnings"]])
        self.assertEqual(report["gpus"][0]["kernels"], text.count(b"\n  }", 0, whole))

    def test_an_event_that_is_not_json_is_skipped(self):
        events = [kernel(1000 + 10 * i, "5 5" if i == 3 else 5, i + 1) for i in range(9)]
        capture = self.convert(self.write(kineto(events)))
        self.assertEqual(query(capture, "SELECT count(*) FROM kernels"), [(8,)])
        level, text = self.notes(capture)["bad-json"]
        self.assertEqual(level, "incomplete")
        self.assertIn("line 22,", text)

    def test_kernels_at_time_zero_are_lost_and_keep_the_scale(self):
        report = self.report(self.write(kineto([*kineto_events(), kernel(0, 0, 2), kernel(0, 9, 3)])))
        self.assertEqual((report["window_ns"], report["lost"], report["complete"]),
                         (200_000, 2, False))
        self.assertEqual(report["gpus"][0]["kernels"], 1)

    def test_impossible_lengths_are_left_out_and_no_sum_overflows(self):
        year_us = 365 * 24 * 3600 * 10**6
        for length, count, kept in ((year_us + 1, 3, 0), (year_us, 400, 63)):
            report = self.report(self.write(kineto([
                kernel(10, 5, 1), *(kernel(10, length, i + 2, stream=i % 4) for i in range(count))])))
            self.assertFalse(report["complete"])
            self.assertIn("bad-events", [warning["id"] for warning in report["warnings"]])
            self.assertEqual(report["gpus"][0]["kernel_sum_ns"], 1000 * (5 + kept * length))

    def test_a_trace_may_begin_at_zero(self):
        report = self.report(self.write(kineto([kernel(0, 9, 1), kernel(20, 5, 2)])))
        self.assertEqual((report["window_ns"], report["lost"], report["gpus"][0]["kernels"]),
                         (25_000, 0, 2))

    def test_limits_are_stated_and_exact(self):
        def nested(depth):
            return kineto().replace("[[1, 2], []]", "[" * (depth - 4) + "]" * (depth - 4))

        def named(size):
            return kineto(kineto_events("n" * size))

        def number(size):
            return kineto().replace("[[1, 2], []]", "1" * size)

        for make, limit in ((nested, 64), (named, 1 << 20), (number, 4096)):
            self.assertTrue(self.report(self.write(make(limit)))["complete"])
            self.assertRegex(self.refusal(self.write(make(limit + 1))), rf"limit of {limit} .* line")
        self.assertIn("limit of 64", self.refusal(self.write("[" * 10**7)))

    def test_the_memory_limit_holds_and_a_part_fits(self):
        path = self.write(kineto([kernel(1000 + 10 * i, 5, i + 1) for i in range(60_000)]))
        self.assertIn("--from and --to", self.refusal(path, "--memory", "1M"))
        report = self.report(path, "--memory", "1M", "--from", "100.007ms", "--to", "200.007ms")
        self.assertEqual(report["gpus"][0]["kernels"], 10_000)

    def test_memory_does_not_grow_with_the_text(self):
        padded = foreign.event("cpu_op", "op", 10, 1, stack="x" * 100_000) + ","
        with gzip.open(self.tmp / "big.gz", "wt", compresslevel=1) as file:
            file.writelines(["[", *[padded] * 1500, kernel(10, 1, 1), "]"])
        done = self.dstop("export", "big.gz", "-o", "big.db", **capped(80 << 20))
        self.assertNotIn("cut", done.stderr)
        self.assertEqual(query(self.tmp / "big.db", "SELECT count(*) FROM kernels"), [(1,)])


class Memory(Imports):
    def kernels(self, count):
        return self.write("[" + ",".join(f'{{"ph":"X","cat":"kernel","ts":{10 + 2 * i},"dur":1}}'
                                         for i in range(count)) + "]")

    def least_cap(self, *args):
        """Bisects. Each cap that is too tight must be named as the reason."""
        tight, enough = 4 << 20, 260 << 20
        while enough - tight > 1 << 15:
            cap = (tight + enough) // 2
            done = self.dstop(*args, status=None, **capped(cap))
            if done.returncode == 0:
                enough = cap
                continue
            tight = cap
            if self.dstop("--version", status=None, **capped(cap - (1 << 20))).returncode == 0:
                self.assertRegex(done.stderr, r"\Adstop: [^\n]*memory[^\n]*\n\Z")
        return enough

    def test_a_tight_cap_is_never_taken_for_damage(self):
        path = self.write(gzip.compress(kineto().encode()))
        cap = self.least_cap("report", path)
        self.assertEqual(json.loads(self.dstop("report", path, "--json", **capped(cap)).stdout),
                         self.report(path))

    def test_events_are_not_held_twice(self):
        count, export = 1_000_000, ("export", "trace.json", "-f", "-o", "out.db", "--memory", "1G")
        self.kernels(1)
        fixed = self.least_cap(*export)
        self.kernels(count)
        self.dstop(*export, **capped(fixed + 42 * count))
        self.assertEqual(query(self.tmp / "out.db", "SELECT count(*), sum(start) - count(*) * "
                                                    "min(start) FROM raw_slice"),
                         [(count, 1000 * count * (count - 1))])

    def test_a_cap_from_outside_is_found_and_a_part_fits(self):
        path = self.kernels(1_000_000)
        self.assertIn("--from and --to", self.refusal(path, **capped(36 << 20)))
        done = self.dstop("report", path, "--json", "--to", "9999.5us", **capped(36 << 20))
        self.assertEqual(json.loads(done.stdout)["gpus"][0]["kernels"], 5000)


class LongLoads(Imports):
    def setUp(self):
        """3 GB of text, from one gzip member many times over."""
        super().setUp()
        member = gzip.compress(b'{"ph":"i"},' * 10**6)
        self.path = self.write(gzip.compress(f"[{kernel(10, 1, 1)},".encode()) + member * 280)

    def pane(self, *args):
        pane = Pane(self.tmp, DSTOP, *args)
        self.addCleanup(pane.close)
        return pane

    def test_the_viewer_shows_progress_and_q_cancels(self):
        pane = self.pane("open", self.path)
        pane.expect(r"loading [1-9]\d?% .*trace.json .*q cancels", timeout=60)
        pane.press("q")
        pane.expect("exit=0$")

    def test_a_terminal_shows_progress_and_a_cancelled_export_leaves_nothing(self):
        (self.tmp / "out").mkdir()
        pane = self.pane("export", self.path, "-o", "out/trace.db")
        pane.expect(r"reading trace.json: +\d+% \(Ctrl-C cancels\)")
        os.kill(pane.pid, signal.SIGINT)
        pane.expect("exit=130$")
        self.assertEqual(os.listdir(self.tmp / "out"), [])

    def test_a_log_gets_whole_lines_of_progress(self):
        reader = self.start(DSTOP, "report", self.path, stderr=subprocess.PIPE)
        self.assertRegex(reader.stderr.readline(), r"\Adstop: reading trace.json: +\d+%\n\Z")

    def test_a_value_past_a_limit_is_refused_before_the_rest_is_read(self):
        rest = self.path.read_bytes()
        for value in ("[" * 65, '"' + "n" * (2 << 20) + '"', "1" * (2 << 20)):
            path = self.write(gzip.compress(f'[{{"a": {value}'.encode()) + rest)
            self.assertRegex(self.refusal(path), r"limit of \d+ .* line 1,")


class OtherFiles(Imports):
    def test_each_gets_one_message_with_its_fix(self):
        foreign.change(self.tmp / "other.db", "CREATE TABLE t (a)")
        nsys = foreign.write_nsys(self.tmp / "run.sqlite").read_bytes()
        cases = [
            ("empty.db", b"", "is empty"),
            ("photo.db", b"\x89PNG\r\n", "not a dstop capture"),
            ("other.db", None, "SQLite database, but not a dstop capture"),
            ("half.sqlite", nsys[:len(nsys) // 2], "is truncated"),
            ("package.json", b'{"name": "x", "files": [{}]}', "no trace events"),
            ("start.json", b'{"traceEvents": [{"ph', "cut off at line 1"),
            ("wide.json", kineto().encode("utf-16"), "iconv"),
            ("r.qdstrm", b"\0\1", "QdstrmImporter -i r.qdstrm -o r.nsys-rep && nsys export"),
            ("absent.db", None, "No such file"),
            (".", None, "is a folder"),
            ("/dev/null", None, "is a device"),
        ]
        for name, content, message in cases:
            with self.subTest(name):
                if content is not None:
                    self.write(content, name)
                self.assertIn(message, self.refusal(name))
