"""Traces as they travel: compressed, in archives, through pipes, and as Nsight reports."""

import gzip
import json
import lzma
import os
import random
import shutil
import signal
import tarfile
import unittest

import foreign
from foreign import kernel, kineto
from harness import BUILD, DSTOP, ROOT, SANITIZED, needs_root, wait_for
from importing import Imports, capped
from packing import OTHERS, PACKERS, tar, with_log, zipped, zstd
from pane import alive, open_pane

REPORT_HEAD = b"NVIDIA Tegra Profiler Report 1\n"


class Packed(Imports):
    def setUp(self):
        super().setUp()
        self.scratch = self.tmp / "scratch"
        self.scratch.mkdir()
        self.env = dict(os.environ, TMPDIR=str(self.scratch))
        self.text = kineto().encode()
        self.export = foreign.write_nsys(self.tmp / "run.sqlite").read_bytes()

    def tearDown(self):
        self.assertEqual(os.listdir(self.scratch), [])

    def dstop(self, *args, **options):
        return super().dstop(*args, **{"env": self.env, **options})

    def shell(self, line, **options):
        """With `dstop` as a command."""
        return self.dstop("-c", f'dstop() {{ "$0" "$@"; }}; {line}', options.pop("binary", SANITIZED), binary="bash",
                          **options)


class Forms(Packed):
    def test_every_kind_in_every_wrapping_gives_the_same_from_a_file_or_a_pipe(self):
        capture = self.convert(self.write(self.text)).read_bytes()
        own = self.dstop("export", "trace.json", "-o", "-", "--format", "json").stdout.encode()
        for kind, data in dict(pytorch=self.text, nsys=self.export, capture=capture, own=own).items():
            expected = self.report(self.write(data, "file"))
            self.assertTrue(expected["gpus"])
            for form, pack in PACKERS.items():
                with self.subTest(kind=kind, form=form):
                    self.write(pack(data), "file")
                    self.assertEqual(self.report("file"), expected)
                    piped = self.shell("cat file | dstop report - --json", binary=DSTOP)
                    self.assertEqual(json.loads(piped.stdout), expected)

    def test_other_ways_to_give_a_pipe_and_a_part_of_one(self):
        self.write(gzip.compress(kineto([kernel(1000 + 10 * i, 5, i + 1) for i in range(100)]).encode()))
        part = "--json --from 207us --to 407us"
        for line in (f"dstop report <(cat trace.json) {part}", f"dstop report - {part} < trace.json",
                     f"cat trace.json | dstop report /dev/stdin {part}",
                     f"mkfifo fifo; (sleep 0.2; cat trace.json > fifo) & dstop report fifo {part}"):
            with self.subTest(line):
                self.assertEqual(json.loads(self.shell(line).stdout)["gpus"][0]["kernels"], 20)
        self.assertIn("standard input is empty", self.shell("true | dstop report -", status=1).stderr)

    def test_the_viewer_takes_keys_after_a_pipe(self):
        self.write(lzma.compress(self.text))
        pane = open_pane(self, "sh", "-c", f"cat trace.json | {DSTOP} -")
        pane.expect(r"standard input[^$]*GPU 0")
        pane.press("q")
        pane.expect("exit=0$")
        open_pane(self, DSTOP, "-").expect("standard input is a terminal")

    def test_text_in_a_file_needs_no_temporary_file(self):
        self.env["TMPDIR"] = str(self.tmp / "absent")
        self.assertTrue(self.report(self.write(PACKERS["tar.gz"](self.text)))["complete"])
        self.assertIn("Set TMPDIR", self.refusal(self.write(gzip.compress(self.export))))

    def test_several_traces_are_listed_with_a_command_that_opens_one(self):
        files = {**OTHERS, "rank 0's.json": self.text, "résumé/run.sqlite": self.export}
        for pack in (zipped, lambda files: tar(files, "w:gz")):
            message = self.refusal(self.write(pack(files), "my runs").name, env=dict(self.env, LC_ALL="C"))
            self.assertIn(r"holds 2 traces: 'rank 0'\''s.json', 'résumé/run.sqlite'.", message)
            self.assertIn("GPU 0  Orin", self.shell(message.partition("Open one with: ")[2]).stdout)
        many = self.refusal(self.write(zipped({f"rank{i:03}.json": self.text for i in range(300)})))
        self.assertRegex(many, r"300 traces: rank000.json, .* and \d+ more. Open one with: unzip")

    def test_a_database_of_something_else_is_no_trace(self):
        foreign.change(self.tmp / "results.db", "CREATE TABLE t (a)")
        other = (self.tmp / "results.db").read_bytes()
        for trace in (self.text, self.export):
            expected = self.report(self.write(trace))
            self.assertEqual(self.report(self.write(tar({"a.db": other, "b": trace, "c.db": other}))), expected)

    def test_an_archive_without_a_trace_says_what_it_has(self):
        self.assertIn("holds no file that is a dstop capture", self.refusal(self.write(zipped(OTHERS))))
        self.assertIn("a/host.xplane.pb is an XPlane",
                      self.refusal(self.write(tar({**OTHERS, "a/host.xplane.pb": b"\n\1"}))))

    def test_nothing_is_written_under_an_archives_names(self):
        inside = self.tmp / "a" / "b"
        inside.mkdir(parents=True)
        for name in ("../up.sqlite", str(self.tmp / "absolute.sqlite"), "here.sqlite"):
            for pack in (tar, zipped):
                path = self.write(pack({name: self.export}), "archive")
                before = sorted(self.tmp.rglob("*"))
                self.dstop("report", path, cwd=inside)
                self.assertEqual(sorted(self.tmp.rglob("*")), before)

    def test_a_name_cannot_move_the_cursor(self):
        self.assertNotIn("\x1b", self.refusal(self.write(tar({"\x1b[2Ja": self.text, "b\nc": self.text}))))


class Logs(Packed):
    def test_a_pending_log_is_read_wherever_it_lies_and_never_changed(self):
        files = with_log(self.tmp / "run.sqlite", "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = end + 7")
        expected = self.report("run.sqlite")
        self.assertNotEqual(self.report(self.write(files["copy.db"], "copy.db")), expected)
        self.write(files["copy.db-wal"], "copy.db-wal")
        (self.tmp / "link").symlink_to("copy.db")
        self.write(tar(dict(reversed(files.items())), "w:gz"), "both")
        before = {path: path.read_bytes() for path in self.tmp.iterdir() if path.is_file()}
        for name in ("copy.db", "link", "both"):
            self.assertEqual(self.report(name), expected)
        self.assertEqual({path: path.read_bytes() for path in self.tmp.iterdir() if path.is_file()}, before)

    def test_a_captures_log_is_read_too_and_a_torn_one_is_not(self):
        capture = self.convert("run.sqlite")
        old = self.report(capture)
        files = with_log(capture, "UPDATE raw_slice SET length = length / 2")
        self.write(files["copy.db"], "copy.db")
        self.write(files["copy.db-wal"], "copy.db-wal")
        self.assertEqual(self.report("copy.db"), self.report(capture))
        self.assertNotEqual(self.report("copy.db"), old)
        self.write(files["copy.db-wal"][:-1], "copy.db-wal")
        self.assertEqual(self.report("copy.db"), old)


class Damage(Packed):
    def test_a_changed_bit_or_a_cut_never_passes_for_a_whole_trace(self):
        chance = random.Random(3)
        text = kineto([kernel(1000 + 10 * i, chance.randint(1, 9), i + 1) for i in range(600)]).encode()
        for data in (text, self.export):
            expected = self.report(self.write(data))
            for form in ("gzip", "xz", "zstd", "bzip2", "zip", "tar.gz"):
                packed = PACKERS[form](data)
                for trial in range(12):
                    at = chance.randrange(len(packed))
                    changed = bytes([packed[at] ^ 1 << trial % 8]) + packed[at + 1:] if trial % 4 else b""
                    with self.subTest(form=form, at=at, cut=not changed):
                        done = self.dstop("report", self.write(packed[:at] + changed), "--json", status=None,
                                          binary=DSTOP)
                        self.assertIn(done.returncode, (0, 1))
                        if done.returncode == 0 and json.loads(done.stdout)["complete"]:
                            self.assertEqual(json.loads(done.stdout), expected)


class Limits(Packed):
    def test_a_bomb_is_refused_under_a_cap(self):
        blanks = zstd(b" " * (1 << 26))
        header = tarfile.TarInfo("huge")
        header.size = 1 << 40
        for name, start in (("text", self.text[:-2]), ("declared", header.tobuf(tarfile.GNU_FORMAT))):
            with self.subTest(name):
                path = self.write(zstd(start) + blanks * 1600)
                self.assertIn("more than the limit of 3.00 GiB", self.refusal(path, **capped(100 << 20)))
        self.assertIn("is not a dstop capture", self.refusal(self.write(zstd(b"y\n" * (1 << 20)) * 9000)))

    def test_an_archive_of_countless_files_is_refused(self):
        folder = tarfile.TarInfo("a")
        folder.type = tarfile.DIRTYPE
        self.assertIn("limit of 100000 files", self.refusal(self.write(zstd(folder.tobuf() * 100_001))))

    def test_the_limit_on_a_files_size_is_kept(self):
        self.write(zstd(self.export) + zstd(bytes(1 << 26)))
        for line in ("dstop report trace.json", "yes | dstop report -"):
            self.assertIn("larger than the 1.00 MiB", self.shell(f"ulimit -f 1024; {line}", status=1).stderr)

    @needs_root
    def test_the_free_space_is_never_used_up(self):
        self.write(zstd(self.export) + zstd(bytes(1 << 26)))
        done = self.dstop("-m", "sh", "-c", 'mount -t tmpfs -o size=10m none scratch && "$0" report trace.json', DSTOP,
                          binary="unshare", status=1)
        self.assertRegex(done.stderr, r"9\.00 MiB of free space .* Set TMPDIR")

    def test_ctrl_c_during_a_pipe_leaves_nothing(self):
        reader = self.start(DSTOP, "report", "-", env=self.env,
                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        reader.stdin.write(" " * (1 << 20))
        reader.stdin.flush()
        reader.send_signal(signal.SIGINT)
        self.assertEqual(reader.wait(), -signal.SIGINT)


class Reports(Packed):
    def setUp(self):
        super().setUp()
        self.env["PATH"] = f"{ROOT / 'tests/fakes'}:{os.environ['PATH']}"
        self.write(REPORT_HEAD + self.export, "my run.nsys-rep")

    def test_a_report_opens_however_it_is_named_or_packed(self):
        expected = self.report("run.sqlite")
        self.write(b"\0\n" + self.export, "old.qdrep")
        self.write(PACKERS["zip"](REPORT_HEAD + self.export), "packed")
        before = os.listdir(self.tmp)
        for name in ("my run.nsys-rep", "old.qdrep", "packed"):
            self.assertEqual(self.report(name), expected)
        self.assertEqual(json.loads(self.shell("cat my*rep | dstop report - --json").stdout), expected)
        self.assertEqual(os.listdir(self.tmp), before)

    def test_without_nsys_the_message_gives_the_command(self):
        self.env["PATH"] = str(self.scratch)
        self.assertIn("nsys export -t sqlite -o 'my run.sqlite' 'my run.nsys-rep'", self.refusal("my run.nsys-rep"))

    def test_a_failure_is_given_in_its_own_words(self):
        self.env["FAKE_NSYS"] = "fail"
        self.assertIn('"Exportation error: Version mismatch."', self.refusal("my run.nsys-rep"))

    @needs_root
    def test_an_export_that_outgrows_the_free_space_is_ended(self):
        self.env["FAKE_NSYS"] = "grow"
        done = self.dstop("-m", "sh", "-c", 'mount -t tmpfs -o size=10m none scratch && "$0" report my*rep; ls scratch',
                          DSTOP, binary="unshare")
        self.assertEqual(done.stdout, "")
        self.assertIn("of free space", done.stderr)

    def test_progress_is_shown_and_a_signal_ends_nsys_and_leaves_nothing(self):
        for number in (signal.SIGINT, signal.SIGTERM, None):
            gate = self.tmp / f"gate-{number}"
            pane = open_pane(self, DSTOP, "my run.nsys-rep", FAKE_NSYS=gate, PATH=self.env["PATH"], TMPDIR=self.scratch)
            pane.expect(r"nsys is exporting my run.nsys-rep: 42% \(Ctrl-C cancels\)")
            pid_file = gate.with_suffix(".pid")
            nsys = int(wait_for(lambda path=pid_file: path.exists() and path.read_text(), "nsys's pid"))
            if number:
                os.kill(pane.pid, number)
                pane.expect(f"exit={128 + number}$")
            else:
                gate.touch()
                pane.expect("GPU 2")
            self.assertEqual(os.listdir(self.scratch), [])
            wait_for(lambda pid=nsys: not alive(pid), "nsys to end")


@unittest.skipUnless(shutil.which("nsys"), "needs nsys")
class RealNsys(Packed):
    def test_a_real_report_gives_what_its_export_does(self):
        self.dstop("profile", "-t", "nvtx", "-s", "none", "--cpuctxsw", "none", "-o", "real",
                   BUILD / "tests/stages-ranges", "batches", 3000, binary="nsys", env=os.environ)
        self.dstop("export", "-t", "sqlite", "-o", "real.sqlite", "real.nsys-rep", binary="nsys", env=os.environ)
        expected = self.report("real.sqlite")
        self.assertTrue(expected["stages"])
        self.assertEqual(self.report("real.nsys-rep"), expected)
        self.assertEqual(json.loads(self.shell("gzip < real.nsys-rep | dstop report - --json").stdout), expected)
