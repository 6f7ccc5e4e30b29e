"""What the report and the Why view say of counters, residency and engines' jobs, and of files that lack facts."""

import contextlib
import re
import shutil
import sqlite3
import unittest

import zoo
from harness import ROOT, TRACES
from test_report import keys_of

from examples import ExampleCase, answer, example, warnings

MS = 1_000_000
# The numbers under which captures store these: see model/trace/kinds.def.
LANE_CALLS, LANE_SYNCS, LANE_METER, LANE_ENGINE = 3, 7, 8, 13
GRAPH, SAMPLE, RESIDENT, JOB = 12, 21, 40, 41
IN_GRAPH = 8


class Editor:
    """Adds rows to a capture."""

    def __init__(self, db):
        self.db = db

    def add(self, table, **fields):
        columns = [row[1] for row in self.db.execute(f"PRAGMA table_info({table})")]
        (fields["id"],) = self.db.execute(f"SELECT ifnull(max(id) + 1, 0) FROM {table}").fetchone()
        self.db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})",
                        [fields.get(column, 0) for column in columns])
        return fields["id"]

    def text(self, value):
        found = self.db.execute("SELECT id FROM raw_text WHERE value = ?", [value]).fetchone()
        return found[0] if found else self.add("raw_text", value=value)

    def lane(self, kind, key, name):
        meter = self.add("raw_meter", key=self.text(key), name=self.text(name), divisor=1)
        return self.add("raw_lane", kind=kind, owner=meter, process=None)

    def slices(self, lane, label, rows):
        for start, length, arg in rows:
            self.add("raw_slice", lane=lane, label=label, start=start, length=length, arg=arg)


class Edited(ExampleCase):
    @contextlib.contextmanager
    def editing(self, source):
        """Leaves a copy at self.path. Its slices are then numbered anew, so that none is missed as damage."""
        self.path = self.tmp / "edited.db"
        shutil.copyfile(source, self.path)
        with contextlib.closing(sqlite3.connect(self.path)) as db:
            yield Editor(db)
            db.executescript("""
                CREATE TEMP TABLE kept AS SELECT lane, start, length, label, arg FROM raw_slice ORDER BY id;
                DELETE FROM raw_slice;
                INSERT INTO raw_slice SELECT rowid, * FROM kept;
                DELETE FROM raw_batch;
                INSERT INTO raw_batch SELECT 0, 1, max(id), min(start), max(start + length) FROM raw_slice;""")

    def text(self, path):
        lines = self.dstop("report", path).stdout.splitlines()
        self.assertLessEqual(max(map(len, lines)), 80)
        return " ".join(" ".join(lines).split())

    def why(self, path):
        return " ".join(self.dstop("show", path, "--view", "verdict", "--size", "100x200").stdout.split())

    def assert_documented(self, value):
        self.assertEqual(keys_of(value) - set(re.findall(r"`(\w+)`", (ROOT / "docs/report.md").read_text())), set())


class FromOutside(Edited):
    def test_a_pipeline_with_no_kernels_still_has_holders_engines_and_counters(self):
        with self.editing(example("no-cupti")) as editor:
            (end,) = editor.db.execute("SELECT to_ns - base_ns FROM raw_capture").fetchone()
            starts = range(0, end - 4 * MS, 4 * MS)
            held = editor.lane(LANE_ENGINE, "gpu.residency", "held by")
            for name, pid, offset, length in (("lidar\x1b[2J", 77, 0, 3 * MS), ("", 0, 3 * MS, MS)):
                label = editor.add("raw_label", kind=RESIDENT, name=editor.text(name), event=pid)
                editor.slices(held, label, [(start + offset, length, pid) for start in starts])
            editor.slices(editor.lane(LANE_ENGINE, "decoder.jobs", "Decoder"),
                          editor.add("raw_label", kind=JOB, name=editor.text("camera")),
                          [(start, 2 * MS, 0) for start in starts])
            editor.slices(editor.lane(LANE_METER, "gpu.sm_active", "SMs active"),
                          editor.add("raw_label", kind=SAMPLE), [(0, end, 200)])
        report = self.report(self.path)
        self.assertEqual((report["verdict"], report["gpus"], report["lost"]), ("unknown", [], 0))
        first, second = report["residency"]["holders"]
        self.assertEqual((first["pid"], first["traced"], second["pid"], second["name"]), (77, False, None, None))
        self.assertAlmostEqual(first["share"], 0.75, delta=0.02)
        (engine,) = report["engines"]
        self.assertEqual((engine["id"], engine["median_ns"], engine["queue_median_ns"]), ("decoder", 2 * MS, None))
        self.assertAlmostEqual(engine["busy_share"], 0.5, delta=0.02)
        (gpu,) = report["untraced_gpus"]
        self.assertEqual((gpu["counters"]["sm_active"], gpu["counters"]["dram"], gpu["bound_by"]), (0.2, None, None))
        self.assert_documented([report["residency"], engine, gpu])
        for shown in (self.text(self.path), self.why(self.path)):
            self.assertNotIn("\x1b", shown)
            self.assertRegex(shown, r"held, busy or not, by lidar.* \(77\) for 7\d%, a process that dstop cannot see")
            self.assertRegex(shown, r"Decoder.* 2.00 ms.* jobs from camera")
            self.assertRegex(shown, r"SMs active\D*20%")

    def test_what_was_not_recorded_is_null(self):
        report = self.report(example("parallel"))
        gpu = report["gpus"][0]
        kernel = gpu["use"]["kernels"][0]
        self.assertEqual((report["residency"], report["engines"], report["untraced_gpus"]), (None, [], []))
        self.assertEqual({gpu["counters"], gpu["bound_by"], gpu["models"][0]["counters"], kernel["counters"],
                          kernel["preempted_ns"]}, {None})


class Counters(Edited):
    def test_the_example_is_bound_by_memory(self):
        path = example("counters")
        gpu = self.report(path)["gpus"][0]
        self.assertEqual(gpu["bound_by"], "memory")
        with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as db:
            for key in ("sm_active", "warps", "tensor", "dram"):
                (mean,) = db.execute(f"""
                    SELECT total(arg * length) / total(length) / 1000 FROM raw_slice s
                    JOIN raw_label b ON b.id = s.label JOIN raw_lane l ON l.id = s.lane
                    JOIN raw_meter m ON m.id = l.owner JOIN raw_text t ON t.id = m.key
                    WHERE b.kind = {SAMPLE} AND t.value = 'gpu.{key}'""").fetchone()
                self.assertAlmostEqual(gpu["counters"][key], mean, delta=0.01)
        self.assertAlmostEqual(gpu["gain"], 1, delta=0.15)
        self.assert_documented(gpu["counters"])
        first = " ".join(self.dstop("show", path, "--size", "80x24").stdout.split())
        for shown in (self.text(path), self.why(path), first):
            self.assertRegex(shown, "bound by memory")
            self.assertNotIn("--counters", shown)

    def test_the_counters_outrank_grids_that_would_leave_room(self):
        path = self.tmp / "small.db"
        shutil.copyfile(example("counters"), path)
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.executescript("UPDATE raw_label SET grid_x = 40 WHERE grid_x > 0")
        self.assertAlmostEqual(self.report(path)["gpus"][0]["gain"], 1, delta=0.15)

    def test_counters_are_asked_for_only_where_the_answer_turns_on_them(self):
        self.assertEqual(self.text(example("gpu-full")).count("record with --counters"), 1)
        self.assertIn("record with --counters", self.why(example("gpu-full")))
        for name in ("launch-bound", "starved", "device-sync", "single"):
            with self.subTest(name):
                self.assertNotIn("counters", self.text(example(name)))

    @zoo.needs_zoo
    def test_kernels_that_stretch_each_other_ask_for_them(self):
        self.assertIn("--counters", zoo.gpu("cupy-memory-bound")["counters_advice"])
        self.assertIsNone(zoo.gpu("cameras-30fps")["counters_advice"])


class WithoutDeviceAndStreams(Edited):
    """As after a late attach on JetPack 5, where the driver does not answer either."""

    def check(self, name, whole, bare):
        whole, bare = self.report(whole), self.report(bare)
        self.assertEqual(answer(bare), answer(whole))
        if name in ("default-stream", "gpu-full"):
            self.assertEqual(answer(bare), ("serial", name))
            self.assertIn("inferred", bare["gpus"][0]["causes"][0]["evidence"])
            self.assertNotIn("inferred", whole["gpus"][0]["causes"][0]["evidence"])
            before, after = whole["gpus"][0]["changes"][0], bare["gpus"][0]["changes"][0]
            self.assertEqual(after["id"], before["id"])
            self.assertAlmostEqual(after["speedup"], before["speedup"], delta=0.1)

    def test_captures_keep_their_causes(self):
        for name in ("default-stream", "gpu-full", "event-chain", "host-lock", "pageable-copy", "parallel"):
            with self.subTest(name):
                with self.editing(example(name)) as editor:
                    editor.db.executescript("""
                        UPDATE raw_gpu SET uuid = 0, name = 0, sm_count = 0, warps_per_sm = 0, blocks_per_sm = 0,
                            registers_per_sm = 0, shared_bytes_per_sm = 0;
                        UPDATE raw_stream SET kind = 0, priority = 0;""")
                self.check(name, example(name), self.path)

    @unittest.skipUnless((TRACES / "scenarios").is_dir(), "../shared/traces is not here")
    def test_nsight_exports_keep_their_causes(self):
        for name in ("default-stream", "gpu-full", "event-chain"):
            with self.subTest(name):
                whole, bare = TRACES / "scenarios" / f"{name}.sqlite", self.tmp / f"{name}.sqlite"
                shutil.copyfile(whole, bare)
                with contextlib.closing(sqlite3.connect(bare)) as db:
                    for table in ("GPU", "CUDA_DEVICE", "CUDA_CONTEXT_INFO", "CUDA_STREAM"):
                        db.execute(f"DROP TABLE TARGET_INFO_{table}")
                self.check(name, whole, bare)


@zoo.needs_zoo
class WholeGraphs(Edited):
    def lighten(self, name):
        """As --light records it: one slice for each run of a graph, and no calls."""
        with self.editing(zoo.capture(name)) as editor:
            label = editor.add("raw_label", kind=GRAPH, name=editor.text("graph"))
            editor.db.executescript(f"""
                INSERT INTO raw_slice SELECT NULL, min(lane), min(start), max(start + length) - min(start), {label}, arg
                    FROM raw_slice s JOIN raw_label b ON b.id = s.label WHERE b.flags & {IN_GRAPH} GROUP BY arg;
                DELETE FROM raw_slice WHERE label IN (SELECT id FROM raw_label WHERE flags & {IN_GRAPH})
                    OR lane IN (SELECT id FROM raw_lane WHERE kind IN ({LANE_CALLS}, {LANE_SYNCS}));
                UPDATE raw_process SET calls_from_ns = 0, calls_to_ns = 0;""")
        return self.report(self.path)

    def test_they_give_rates_and_cost_no_more_than_launches(self):
        for name in ("threads-graphs-b1", "loop-graphs-sync-b16"):
            with self.subTest(name):
                light, full = self.lighten(name), zoo.report(name)
                rates = [sorted(model["rate_hz"] for model in report["gpus"][0]["models"]) for report in (light, full)]
                self.assertEqual(len(rates[0]), 2)
                for seen, wanted in zip(*rates):
                    self.assertAlmostEqual(seen / wanted, 1, delta=0.03)
                self.assertLess(light["tracing_cost"]["least_share"], full["tracing_cost"]["least_share"] / 10)
                self.assertIsNone(light["tracing_cost"]["slowdown"])
                self.assertIn("whole-graphs", warnings(light))
                text = self.text(self.path)
                self.assertRegex(text, r"\d+ graphs in stream.* Graphs \d+ runs were recorded whole")
                self.assertNotRegex(text, "nsys|Kernels 0|Overlap none|run together")
