"""Builds dstop with nothing changed but the rows of kinds.def."""

import collections
import csv
import io
import json
import os
import re
import tempfile
from pathlib import Path

from building import can_build, make
from foreign import change, query
from harness import DSTOP, ROOT, Case

TABLES = Path("model/trace/kinds.def")
ROWS = (ROOT / TABLES).read_text()


def count(table):
    return len(re.findall(rf"^\w+\({table}_", ROWS, re.M))


@can_build
class Rebuilt(Case):
    rows = ROWS

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="dstop-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.build = Path(folder.name)
        (cls.build / TABLES).parent.mkdir(parents=True)
        (cls.build / TABLES).write_text(cls.rows)
        done = make(f"-sj{os.cpu_count()}", f"B={cls.build}", f"CPPFLAGS=-iquote {cls.build}", "CFLAGS=-O0",
                    "WERROR=-Werror", "all", f"{cls.build}/tests/programs/made_up_source")
        assert done.returncode == 0, done.stderr

    def rebuilt(self, *arguments):
        return self.dstop(*arguments, binary=self.build / "dstop", env={"LC_ALL": "C.UTF-8"}).stdout


class MadeUpSource(Rebuilt):
    """Its numbers are the highest, and its lane is to be drawn between the ranges and the CPU."""

    rows = ROWS.replace("LANE(LANE_CPU,", f"""
        SOURCE(SOURCE_LOCKS, {count("SOURCE")}, .name = "locks")
        LANE(LANE_LOCKS, {count("LANE")}, .owner = OWNER_THREAD, .source = SOURCE_LOCKS, .caption = "locks",
             .track = "held locks", .rows = 1, .traits = LANE_IS_ACTIVITY)
        SLICE(SLICE_LOCK, {count("SLICE")}, .name = "lock", .category = "mutex", .lane = LANE_LOCKS,
              .sources = 1 << SOURCE_LOCKS)
        LANE(LANE_CPU,""")
    events = [("lock", 4113, "rare" if at == 3 else "usual", at * 10**6, 800_000) for at in range(5)]

    def setUp(self):
        super().setUp()
        self.path = self.tmp / "locks.db"
        self.dstop(self.path, "lock", binary=self.build / "tests/programs/made_up_source")

    def assert_holds_it(self, path):
        self.assertEqual(query(path, "SELECT kind, tid, name, start_ns, duration_ns FROM events WHERE name != '' "
                                     "ORDER BY start_ns"), self.events)
        self.assertEqual(query(path, "SELECT source, start_ns, end_ns FROM coverage ORDER BY 1"),
                         [("cpu", 0, 10**7), ("locks", 0, 5 * 10**6)])

    def test_it_is_stored(self):
        self.assert_holds_it(self.path)

    def test_it_is_loaded_from_a_capture_and_from_an_export(self):
        self.rebuilt("export", self.path, "-o", "locks.json")
        details = [self.rebuilt("show", path, "--keys", "/rare<Enter><Enter>").splitlines()[1:]
                   for path in (self.path, "locks.json")]
        self.assertEqual(details[0], details[1])
        self.assertRegex("\n".join(details[0]), r'waiters +-3\n +holder +cam "0"\n\n.*stack.*\n'
                                                r"\W+detect +app.py:42\n +main +app.py:7\n")
        self.rebuilt("export", "locks.json", "-o", "again.db")
        self.assert_holds_it(self.tmp / "again.db")

    def test_it_is_drawn_in_its_place_and_unknown_where_it_was_not_recorded(self):
        self.assertRegex(self.rebuilt("show", self.path, "--keys", "0"),
                         r"thread 4113 *│.range.*\n +locks +│(\W+usual){3}\W+rare\W+usual[^·\n]*·{40,}\n\W+cpu ")
        self.assertRegex(self.rebuilt("show", self.path, "--view", "info"), r"recorded +cpu, locks\n")

    def test_it_is_searched(self):
        self.assertRegex(self.rebuilt("show", self.path, "--keys", "/rar<Enter>"),
                         r"─ lock rare ─.*\n length 800 µs +at 0.003")

    def test_it_is_exported(self):
        lines = csv.DictReader(io.StringIO(self.rebuilt("export", self.path, "-o", "-", "--format", "csv")))
        self.assertEqual([(line["kind"], int(line["tid"]), line["name"], int(line["start_ns"]),
                           int(line["duration_ns"])) for line in lines if line["name"]], self.events)
        events = json.loads(self.rebuilt("export", self.path, "-o", "-", "--format", "json"))["traceEvents"]
        tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
        self.assertEqual([(tracks[event["tid"]], event["ts"], event["args"]["holder"], event["args"]["waiters"])
                          for event in events if event["cat"] == "mutex"],
                         [("thread 4113 held locks", at * 1000, 'cam "0"', -3) for at in range(5)])

    def test_a_dstop_without_the_rows_opens_the_rest_and_says_so(self):
        report = self.report(self.path)
        self.assertIn("newer-events", [warning["id"] for warning in report["warnings"]])
        self.assertEqual(report["processes"][0]["threads"][0]["cpu_ns"], 10**7)


class OtherNumbers(Rebuilt):
    """Every source, lane and event has its number counted from the other end."""

    rows = re.sub(r"^(\w+\((SOURCE|LANE|SLICE)_\w+), (\d+)",
                  lambda row: f"{row[1]}, {count(row[2]) - 1 - int(row[3])}", ROWS, flags=re.M)

    def renumbered(self, capture):
        """The capture as the rebuilt dstop would have written it."""
        path = self.tmp / capture.name
        self.dstop("export", capture, "-o", path, binary=DSTOP)
        self.assertEqual(query(path, "SELECT * FROM raw_loss"), [])
        change(path, f"""UPDATE raw_label SET kind = {count("SLICE") - 1} - kind;
                         UPDATE raw_lane SET kind = {count("LANE") - 1} - kind;
                         UPDATE raw_coverage SET source = {count("SOURCE") - 1} - source""")
        return path

    def test_nothing_depends_on_their_order(self):
        for capture in (ROOT / "examples/pytorch.db", ROOT / "examples/scenarios/event-chain.db"):
            path = self.renumbered(capture)
            for command in ("report --json", "export -o - --format csv", "show --view top", "show --view info",
                            "show --size 120x80 --keys H", "show --keys /launch<Enter>]<Enter>"):
                with self.subTest(capture=capture.name, command=command):
                    name, *options = command.split()
                    usual = self.dstop(name, capture, *options, binary=DSTOP, env={"LC_ALL": "C.UTF-8"}).stdout
                    self.assertTrue(self.rebuilt(name, path, *options) == usual)
            self.rebuilt("export", path, "-fo", "again.db")
            for view in ("* FROM events", "meter, time_ns, value, unit FROM samples", "* FROM coverage"):
                listed = [collections.Counter(query(each, f"SELECT {view}"))
                          for each in (capture, self.tmp / "again.db")]
                self.assertTrue(listed[0] == listed[1], view)
