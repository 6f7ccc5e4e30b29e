"""dstop export: what it writes, and what it leaves alone."""

import csv
import gzip
import json
import os
import random
import resource
import signal
import subprocess
from collections import defaultdict
from contextlib import suppress
from decimal import Decimal

import foreign
from foreign import change, query
from harness import BUILD, DSTOP, SANITIZED, Case, wait_for


class Export(Case):
    def setUp(self):
        super().setUp()
        self.nsys = foreign.write_nsys(self.tmp / "run.sqlite")

    def events(self, source):
        text = self.dstop("export", source, "-o", "-", "--format", "json").stdout
        return json.loads(text, parse_float=Decimal)["traceEvents"]

    def rows(self, source):
        self.dstop("export", source, "-f", "-o", "out.csv")
        with open(self.tmp / "out.csv", newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def metered(self):
        """A capture with a meter that reads -4.5, and a loss."""
        self.dstop("export", self.nsys, "-o", "metered.db")
        change(self.tmp / "metered.db", """
            INSERT INTO raw_text SELECT max(id) + 1, 'gpu.heat' FROM raw_text;
            INSERT INTO raw_meter SELECT 0, max(id), 0, 0, 10, 0, 0, 0 FROM raw_text;
            UPDATE raw_slice SET arg = 4294967251, length = 0
                WHERE lane = (SELECT id FROM raw_lane WHERE kind = 4);
            UPDATE raw_lane SET kind = 8, owner = 0, process = NULL WHERE kind = 4;
            UPDATE raw_label SET kind = 21 WHERE kind = 18;
            INSERT INTO raw_loss VALUES (0, 0, NULL, 1, 1500000, 1600000, 12)""")
        return self.tmp / "metered.db"

    def test_json_has_tracks_kernels_and_arrows(self):
        events = self.events(self.nsys)
        names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
        kernels = [e for e in events if e.get("cat") == "kernel"]
        self.assertEqual([(e["ph"], e["ts"], e["dur"], names[e["pid"], e["tid"]]) for e in kernels],
                         [("X", 50, 400, "GPU 2 stream 13 infer"), ("X", 60, 100, "GPU 3 stream 13")])
        self.assertEqual((names[10, 0], names[10, 10]), ("app", "main"))
        arrows = defaultdict(list)
        for event in events:
            if event["ph"] in "sf":
                arrows[event["id"]].append((event["pid"], event["tid"], event["ts"]))
        self.assertEqual(list(arrows.values()), [[(10, 10, 10), (10, kernels[0]["tid"], 50)],
                                                 [(20, 21, 10), (20, kernels[1]["tid"], 60)]])

    def test_meters_and_losses_reach_every_format(self):
        source = self.metered()
        self.assertEqual(query(source, "SELECT meter, value FROM samples"), [("gpu.heat", -4.5)])
        self.assertEqual([(e["ph"], e["name"], e["args"]) for e in self.events(source)
                          if e["ph"] in "Cb"],
                         [("C", "gpu.heat", {"value": Decimal("-4.5")}),
                          ("b", "records lost", {"count": 12})])
        self.assertEqual([(row["kind"], row["value"]) for row in self.rows(source) if row["value"]],
                         [("sample", "-4.5"), ("lost", "12")])

    def test_slices_nest_on_every_track(self):
        chance = random.Random(3)
        kinds = ["user_annotation", "cuda_runtime", "kernel"]
        source = self.tmp / "tangle.json"
        source.write_text(foreign.kineto([
            foreign.event(chance.choice(kinds), "x", chance.randint(1, 3000), chance.randint(0, 40))
            for _ in range(1500)]))
        tracks = defaultdict(list)
        for event in self.events(source):
            if event["ph"] == "X":
                tracks[event["pid"], event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
        self.assertEqual(sum(map(len, tracks.values())), 1500)
        for slices in tracks.values():
            ends = []
            for start, end in sorted(slices, key=lambda times: (times[0], -times[1])):
                ends = [later for later in ends if later > start]
                self.assertLessEqual(end, min(ends, default=end))
                ends.append(end)

    def test_exports_read_back_as_they_were(self):
        source = self.metered()
        views = ("capture", "processes", "streams", "gpus", "kernels", "copies", "ranges", "events",
                 "samples", "coverage", "losses")
        for part in ((), ("--from", "100us", "--to", "700us")):
            self.dstop("export", source, "-f", "-o", "direct.db", *part)
            for name in ("out.json", "out.JSON.gz", "out.db"):
                self.dstop("export", source, "-f", "-o", name, *part)
                self.dstop("export", name, "-f", "-o", "back.db")
                for view in views:
                    self.assertCountEqual(query(self.tmp / "back.db", f"SELECT * FROM {view}"),
                                          query(self.tmp / "direct.db", f"SELECT * FROM {view}"))
        self.assertIn("traceEvents", json.loads(gzip.open(self.tmp / "out.JSON.gz").read()))

    def test_json_still_reads_without_what_dstop_added(self):
        (self.tmp / "bare.json").write_text(json.dumps(self.events(self.nsys), default=float))
        self.assertEqual([(gpu["id"], gpu["kernel_sum_ns"]) for gpu in self.report("bare.json")["gpus"]],
                         [(2, 400_000), (3, 100_000)])

    def test_csv_lists_work_with_its_launch(self):
        kernel = next(row for row in self.rows(self.nsys) if row["kind"] == "kernel")
        self.assertEqual(kernel, dict(
            kind="kernel", pid="10", process="app", tid="10", thread="main", gpu="2", context="1",
            stream="13", name="conv(float*, int)", start_ns="50000", duration_ns="400000",
            correlation="1", queue_ns="30000", size_bytes="", value=""))

    def test_names_stay_text(self):
        names = ["=1+1", "+x", "-x", "@SUM(A)", " =x", 'a,"b"', "a\r\nb\x1b\u202e", "é😀\\",
                 "\U000e0041"]
        source = self.tmp / "names.json"
        source.write_bytes(json.dumps([dict(ph="X", name=name, ts=10 + i, dur=1) for i, name
                                       in enumerate([*names, "BAD 5"])]).encode()
                           .replace(b"BAD", b"\xff\xc3"))
        self.assertEqual([row["name"] for row in self.rows(source)],
                         ["'=1+1", "'+x", "'-x", "'@SUM(A)", "' =x", 'a,"b"',
                          "a\ufffd\ufffdb\ufffd\ufffd", "é😀\\", "\ufffd", "\ufffd\ufffd 5"])
        self.assertEqual([e["name"] for e in self.events(source) if e["ph"] == "X"], [*names, "?? 5"])

    def test_a_capture_goes_through_a_pipe(self):
        piped = subprocess.run([SANITIZED, "export", self.nsys, "-o", "-", "--format", "db"],
                               capture_output=True, check=True).stdout
        (self.tmp / "piped.db").write_bytes(piped)
        self.assertEqual(self.report("piped.db"), self.report(self.nsys))

    def test_nothing_is_replaced_by_accident(self):
        kept = self.tmp / "kept.json"
        kept.write_text("mine")
        (self.tmp / "link.json").symlink_to(kept)
        before = self.nsys.read_bytes()
        for args, status, message in [
            (["-o", kept], 1, "exists. Replace it with -f"),
            (["-f", "-o", "link.json"], 1, "symbolic link"),
            (["-f", "-o", self.nsys, "--format", "db"], 1, "is being read"),
            (["-f", "-o", kept, "--from", "9"], 1, "earlier time"),
            (["-o", "no/such.csv"], 1, "cannot create"),
            (["-o", "/dev/full", "--format", "csv"], 1, "No space left"),
            (["-o", "out.txt"], 2, "--format"),
            (["-o", "out", "--format", "xml"], 2, "not 'xml'"),
            ([], 2, "needs -o"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.dstop("export", self.nsys, *args, status=status).stderr)
        self.assertEqual((kept.read_text(), self.nsys.read_bytes()), ("mine", before))
        self.assertCountEqual(os.listdir(self.tmp), ["kept.json", "link.json", "run.sqlite"])

    def test_a_failed_write_keeps_the_old_file(self):
        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

        for name in ("out.json", "out.json.gz", "out.csv", "out.db"):
            (self.tmp / name).write_text("old")
            done = self.dstop("export", self.nsys, "-f", "-o", name, status=1, preexec_fn=limit)
            self.assertIn("File too large", done.stderr)
            self.assertEqual([path.read_text() for path in self.tmp.glob("out.*")], ["old"])
            (self.tmp / name).unlink()

    def test_a_cancelled_export_leaves_no_part_of_itself(self):
        subprocess.run([BUILD / "tests" / "bench" / "make_capture", "large.db", "2e6"],
                       cwd=self.tmp, check=True, capture_output=True)
        folder = self.tmp / "out"
        folder.mkdir()
        (folder / "old.json").write_text("old")

        def written():
            with suppress(FileNotFoundError):
                return any(path.stat().st_size > 100 for path in folder.iterdir())

        for name, number in (("new.json.gz", signal.SIGINT), ("old.json", signal.SIGTERM)):
            writer = self.start(DSTOP, "export", "large.db", "-f", "-o", folder / name,
                                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
            wait_for(written, "the export to begin")
            writer.send_signal(number)
            self.assertEqual(writer.wait(), -number)
            self.assertEqual([path.read_text() for path in folder.iterdir()], ["old"])
