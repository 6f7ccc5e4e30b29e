"""Counters, residency and engines' jobs in captures and exports."""

import csv
import io
import json
import re
import shutil
from pathlib import Path
from typing import Any

import orin_capture
from foreign import change, query
from harness import ROOT, Case
from threaded import MS, NUMBERS

VIEWS = ("samples", "residency", "jobs", "hardware_losses")


class Stored(Case):
    def setUp(self) -> None:
        super().setUp()
        self.path = orin_capture.pipeline().write(self.tmp / "hardware.db")

    def export(self, form: str, source: Path) -> str:
        return str(self.dstop("export", source, "-o", "-", "--format", form).stdout)

    def test_a_lost_stretch_is_a_loss_and_never_a_reading(self) -> None:
        self.assertEqual(query(self.path, "SELECT sum(duration_ns), sum(value * duration_ns) / sum(duration_ns) "
                                          "FROM samples WHERE meter = 'gpu.sm_active'"), [(140 * MS, 36)])
        self.assertEqual(query(self.path, "SELECT DISTINCT unit FROM samples"), [("%",)])
        self.assertEqual(query(self.path, "SELECT meter, start_ns, end_ns, count FROM hardware_losses")[3:], [
            ("gpu.dram", 100 * MS, 120 * MS, 200), ("gpu.residency", 122 * MS, 130 * MS, 3),
            ("decoder.jobs", 120 * MS, 128 * MS, 1), ("vic.jobs", 0, 20 * MS, None)])

    def test_turns_and_jobs_name_their_owners(self) -> None:
        self.assertEqual(query(self.path, "SELECT process_id, pid, process, context, sum(duration_ns) FROM residency "
                                          "GROUP BY pid"),
                         [(0, 10, "app", 11, 162 * MS), (None, 77, "render", 78, 18 * MS)])
        self.assertEqual(query(self.path, "SELECT engine, process_id, pid, process, tid, thread, min(start_ns), "
                                          "submit_ns, queue_ns, count(*) FROM jobs GROUP BY tid"), [
            ("decoder", None, None, None, None, None, 190 * MS, None, None, 1),
            ("decoder", 0, 10, "app", 11, "source", MS, 750_000, 250_000, 10),
            ("vic", 0, 10, "app", 13, "scaler", 25 * MS, 24_900_000, 100_000, 9),
            ("vic", None, 77, "render", 78, None, 32 * MS, 31_950_000, 50_000, 9)])

    def test_the_manuals_questions_have_answers(self) -> None:
        examples = re.findall(r'sqlite3 hardware\.db "(.*?)"', (ROOT / "docs/format.md").read_text(), re.S)
        self.assertEqual([len(query(self.path, sql)) for sql in examples], [4, 2, 4])

    def test_exports_read_back_whole(self) -> None:
        for name in ("out.db", "out.json"):
            self.dstop("export", self.path, "-o", name)
            self.dstop("export", name, "-f", "-o", "back.db")
            for view in VIEWS:
                self.assertCountEqual(query(self.tmp / "back.db", f"SELECT * FROM {view}"),
                                      query(self.path, f"SELECT * FROM {view}"))

    def test_a_part_keeps_all_that_touches_it(self) -> None:
        self.dstop("export", self.path, "-o", "part.db", "--from", "110ms", "--to", "125ms")
        for view in VIEWS:
            start = "time_ns" if view == "samples" else "start_ns"
            sql = (f"SELECT {start} - {{0}}, duration_ns FROM {view} "
                   f"WHERE {start} + duration_ns > {{0}} AND {start} < {{1}}")
            kept = query(self.tmp / "part.db", sql.format(0, 15 * MS))
            self.assertCountEqual(kept, query(self.path, sql.format(110 * MS, 125 * MS)))
            self.assertTrue(kept, view)

    def test_csv_has_every_kind(self) -> None:
        rows = {row["kind"]: {key: value for key, value in row.items() if value and key != "kind"}
                for row in csv.DictReader(io.StringIO(self.export("csv", self.path))) if row["tid"] != "78"}
        self.assertEqual(rows["job"], {"pid": "10", "process": "app", "tid": "13", "thread": "scaler",
                                       "name": "vic.jobs", "start_ns": "185000000", "duration_ns": "4000000",
                                       "queue_ns": "100000"})
        self.assertEqual(rows["resident"], {"pid": "10", "process": "app", "context": "11", "name": "gpu.residency",
                                            "start_ns": "191000000", "duration_ns": "9000000"})
        self.assertEqual(rows["sample"],
                         {"name": "gpu.dram", "start_ns": "178000000", "duration_ns": "2000000", "value": "0"})
        self.assertEqual((rows["samples-lost"]["value"], rows["engine-lost"]["value"]), ("200", "3"))

    def test_perfetto_stops_a_counter_where_its_samples_stop_and_ties_jobs_to_threads(self) -> None:
        events: list[dict[str, Any]] = json.loads(self.export("json", self.path))["traceEvents"]
        self.assertEqual([(e["ts"], e["args"]) for e in events if e["name"] == "gpu.dram" and e["args"]["%"] < 0],
                         [(100_000, {"%": -1}), (180_000, {"%": -1})])
        tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        bars = {(tracks[e["tid"]].replace(" (overlapping)", ""), e["name"]) for e in events if e["ph"] == "X"}
        self.assertLessEqual({("gpu.dram lost", "lost samples"), ("gpu.residency", "render 77"), ("vic.jobs", "scaler"),
                              ("gpu.residency", "lost records"), ("decoder.jobs", "nvdec0"), ("vic.jobs", "render 77"),
                              ("vic.jobs", "not recorded"), ("decoder.jobs", "unknown process")}, bars)
        self.assertEqual([(e["ph"], tracks[e["tid"]], e["ts"]) for e in events if e["cat"] == "job"][:2],
                         [("s", "source", 750), ("f", "decoder.jobs", 1000)])

    def test_a_damaged_capture_is_refused_or_read_but_never_crashes(self) -> None:
        meter, engine = NUMBERS["LANE_METER"], NUMBERS["LANE_ENGINE"]
        hardware = f"(SELECT id FROM raw_lane WHERE kind IN ({meter}, {engine}))"
        for status, damage in [
                (1, f"UPDATE raw_lane SET owner = 0 WHERE kind IN ({meter}, {engine})"),
                (0, f"UPDATE raw_lane SET kind = {meter + engine} - kind WHERE kind IN ({meter}, {engine})"),
                (0, f"UPDATE raw_lane SET owner = 0 WHERE kind = {engine}"),
                (0, f"UPDATE raw_slice SET arg = 4294967295 - id, start = start % 3000000 WHERE lane IN {hardware}"),
                (0, "UPDATE raw_meter SET key = (SELECT max(key) FROM raw_meter); "
                    "UPDATE raw_argument SET number = -1"),
                (0, "UPDATE raw_text SET value = CASE value WHEN 'gpu.residency' THEN 'gpu2147483647.dram' "
                    "WHEN 'gpu.warps' THEN 'gpu.residency' WHEN 'vic.jobs' THEN 'gpu.warps' ELSE value END; "
                    f"UPDATE raw_meter SET process = 1; UPDATE raw_slice SET length = 0 WHERE lane IN {hardware}")]:
            with self.subTest(damage):
                path = Path(shutil.copy(self.path, self.tmp / "damaged.db"))
                change(path, damage)
                for command in ("export -o - --format csv", "export -o - --format json", "report", "show --view info",
                                "show --keys 0gz" + "j.[F<Esc>t<Enter>q" * 9 + "/app<Enter>f"):
                    name, *options = command.split()
                    self.dstop(name, path, *options, status=status)
