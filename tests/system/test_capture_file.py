"""capture.db as a file: its views, what ends a writer, and what is wrong with a bad one."""

import os
import re
import shutil
import stat
import subprocess

from foreign import change, query
from harness import BUILD, DSTOP, ROOT, Case, needs_root, wait_for

MAKE_CAPTURE = BUILD / "tests" / "bench" / "make_capture"
FORMAT_1 = ROOT / "tests" / "fixtures" / "format1.db"


class Captures(Case):
    def make(self, events, *shape, name="capture.db"):
        subprocess.run([MAKE_CAPTURE, name, str(events), *map(str, shape)], cwd=self.tmp,
                       check=True, capture_output=True)
        return self.tmp / name

    def assert_cut_short(self, path):
        """Returns the window's length. make_capture starts 400,000 kernels a second."""
        report = self.report(path)
        self.assertFalse(report["complete"])
        self.assertIn("cut-short", [warning["id"] for warning in report["warnings"]])
        self.assertEqual(report["gpus"][0]["kernels"], report["window_ns"] // 2500)
        return report["window_ns"]

    def test_a_capture_from_the_first_release_opens(self):
        report = self.report(FORMAT_1)
        self.assertEqual(report["window_ns"], query(FORMAT_1, "SELECT end_ns FROM capture")[0][0])
        ranges = {process["pid"]: process["ranges"] for process in report["processes"]
                  if process["ranges"]}
        self.assertEqual(len(ranges), 2)
        self.assertEqual(ranges, dict(query(FORMAT_1, "SELECT pid, count(*) FROM ranges GROUP BY 1")))

    def test_the_first_releases_capture_and_export_keep_every_row_of_every_view(self):
        views = query(FORMAT_1, "SELECT name FROM sqlite_master WHERE type = 'view' AND name != 'writer'")
        for old in (FORMAT_1, FORMAT_1.with_suffix(".json.gz")):
            self.dstop("export", old, "-f", "-o", "new.db")
            for view, in views:
                columns = ", ".join(name for name, in query(FORMAT_1, f"SELECT name FROM pragma_table_info('{view}')")
                                    if name != "version")
                self.assertCountEqual(query(self.tmp / "new.db", f"SELECT {columns} FROM {view}"),
                                      query(FORMAT_1, f"SELECT {columns} FROM {view}"), view)

    def test_no_table_or_view_has_lost_a_column(self):
        def columns(path):
            return set(query(path, "SELECT m.name, c.name FROM sqlite_master m, "
                                   "pragma_table_info(m.name) c"))

        self.assertEqual(columns(FORMAT_1) - columns(self.make(100)), set())

    def test_the_manual_names_every_view_and_column_and_its_queries_run(self):
        path, manual = self.make(1000), (ROOT / "docs" / "format.md").read_text()
        for view, in query(path, "SELECT name FROM sqlite_master"):
            line = re.search(rf"^\| `{view}` \|.*", manual, re.M)
            self.assertTrue(line, view)
            if not view.startswith("raw_"):
                for column, in query(path, f"SELECT name FROM pragma_table_info('{view}')"):
                    self.assertIn(f"`{column}`", line[0])
        examples = re.findall(r'sqlite3 capture\.db "(.*?)"', manual, re.S)
        self.assertGreater(len(examples), 1)
        for sql in examples:
            done = subprocess.run(["sqlite3", path, sql], capture_output=True, check=True)
            self.assertNotEqual(done.stdout, b"")

    def test_the_views_put_names_and_launches_together(self):
        path = self.make(400)
        self.assertEqual(
            query(path, "SELECT process, thread, call, start_ns, queue_ns FROM kernels LIMIT 2"),
            [("worker0", "thread0", "cudaLaunchKernel", 1600, 400),
             ("worker0", "thread0", "cudaLaunchKernel", 5200, 3200)])
        self.assertEqual(query(path, "SELECT name FROM ranges WHERE pattern = 'frame ' AND tid = 1000"),
                         [(f"frame {n}",) for n in range(10)])

    def test_a_range_takes_at_most_32_bytes(self):
        self.assertLess(self.make(300_000, 1, 2, 0).stat().st_size, 32 * 300_000)

    def test_a_killed_writer_leaves_one_file_that_opens(self):
        for megabytes in (7, 12):
            path = self.tmp / f"{megabytes}.db"
            writer = self.start(MAKE_CAPTURE, path, 1e9)
            wait_for(lambda: path.exists() and path.stat().st_size > megabytes << 20, "growth")
            writer.kill()
            writer.wait()
            self.assertEqual(list(self.tmp.glob(f"{megabytes}.db?*")), [])
            path.chmod(0o400)
            before = path.read_bytes()
            self.assertGreaterEqual(self.assert_cut_short(path), 200_000_000)
            self.assertEqual(path.read_bytes(), before)

    @needs_root
    def test_a_full_disk_leaves_a_file_that_opens_even_read_only(self):
        if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
            self.skipTest("cannot make a mount namespace")
        (self.tmp / "small").mkdir()
        script = """mount -t tmpfs -o size=7m none small && ! "$1" small/c.db 1e7 &&
                    mount -o remount,ro small && "$2" report small/c.db && cp small/* ."""
        done = subprocess.run(["unshare", "-m", "sh", "-c", script, "sh", MAKE_CAPTURE, DSTOP],
                              cwd=self.tmp, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, "No space left on device.*is kept")
        self.assertEqual(self.assert_cut_short(self.tmp / "c.db"), 200_000_000)
        self.assertEqual(query(self.tmp / "c.db", "PRAGMA integrity_check"), [("ok",)])
        self.assertEqual(query(self.tmp / "c.db", "SELECT cut_short FROM capture"), [(1,)])

    @needs_root
    def test_a_file_is_private_and_belongs_to_whoever_called_sudo(self):
        source = self.make(100)
        sudo = dict(os.environ, SUDO_UID="1234", SUDO_GID="4321")
        for name in ("out.db", "out.db", "out.json", "out.csv"):
            self.dstop("export", source, "-f", "-o", name, env=sudo, umask=0)
            status = (self.tmp / name).stat()
            self.assertEqual((stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid),
                             (0o600, 1234, 4321))

    def test_a_bad_capture_gets_one_message(self):
        good = self.make(1000, name="good.db")
        cases = [
            (lambda path: os.truncate(path, 50), "is truncated"),
            (lambda path: os.truncate(path, path.stat().st_size - 1), "is truncated"),
            ("PRAGMA user_version = 2", "format 2.*newer dstop"),
            ("DROP TABLE raw_slice", "is damaged"),
            ("DELETE FROM raw_capture", "raw_capture cannot be read"),
            ("UPDATE raw_thread SET process = 7", "raw_thread cannot be read"),
            ("UPDATE raw_label SET name = 9999", "raw_label cannot be read"),
            ("UPDATE raw_label SET stack = 1", "raw_label cannot be read"),
            ("INSERT INTO raw_frame VALUES (0, 1, 0, 0, 0, 0)", "raw_frame cannot be read"),
            ("UPDATE raw_coverage SET process = 7", "raw_coverage cannot be read"),
            ("UPDATE raw_lane SET owner = 9999", "raw_lane cannot be read"),
            ("UPDATE raw_batch SET last_slice = 1 << 60", "raw_batch cannot be read"),
        ]
        for spoil, message in cases:
            with self.subTest(message):
                path = shutil.copy(good, self.tmp / "bad.db")
                spoil(path) if callable(spoil) else change(path, spoil)
                self.assertRegex(self.dstop("report", path, status=1).stderr,
                                 rf"\Adstop: [^\n]*{message}[^\n]*\n\Z")

    def test_slices_that_cannot_be_right_are_lost(self):
        path = self.make(1000)
        change(path, """UPDATE raw_slice SET lane = -1 WHERE id = 1;
                        UPDATE raw_slice SET label = 9999 WHERE id = 2;
                        DELETE FROM raw_slice WHERE id = 3""")
        report = self.report(path)
        self.assertEqual((report["lost"], report["complete"]), (3, False))

    def test_what_a_later_dstop_may_add_is_passed_over(self):
        path = self.make(1000)
        expected = self.report(path)
        change(path, "CREATE TABLE raw_new (a); ALTER TABLE raw_label ADD COLUMN colour")
        self.assertEqual(self.report(path), expected)
        change(path, "UPDATE raw_label SET kind = 99 WHERE kind = 19")
        report = self.report(path)
        self.assertIn("newer-events", [warning["id"] for warning in report["warnings"]])
        self.assertEqual(report["gpus"][0]["kernels"], 400)

    def test_too_many_events_are_refused_and_a_part_opens(self):
        path = self.make(600_000)
        self.assertRegex(self.dstop("report", path, "--memory", "8M", status=1).stderr,
                         "600000 events.*--from and --to")
        report = self.report(path, "--memory", "8M", "--from", "400ms", "--to", "410ms")
        self.assertEqual((report["window_ns"], report["gpus"][0]["kernels"]), (10_000_000, 4000))
        self.assertIn("ends at 600 ms", self.dstop("report", path, "--from", "1", status=1).stderr)

    def test_the_limit_on_events_is_stated_before_any_is_read(self):
        path = self.make(1000)
        change(path, "UPDATE raw_batch SET last_slice = 2000000001")
        os.truncate(path, 4 << 30)
        self.assertRegex(self.dstop("report", path, "--memory", "1000G", status=1).stderr,
                         "limit of 2000000000 events.*--from and --to")

    def test_a_recording_goes_through_a_pipe(self):
        done = subprocess.run([DSTOP, "record", "-o", "-", "--", BUILD / "examples" / "demo",
                               "--seconds", "0.3"], cwd=self.tmp, capture_output=True, check=True)
        self.assertEqual(os.listdir(self.tmp), [])
        path = self.tmp / "piped.db"
        path.write_bytes(done.stdout)
        self.assertEqual(query(path, "PRAGMA integrity_check"), [("ok",)])
        self.assertEqual(query(path, "SELECT cut_short FROM capture"), [(0,)])
        self.assertGreater(sum(p["ranges"] or 0 for p in self.report(path)["processes"]), 0)
