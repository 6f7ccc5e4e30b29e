"""Command lines as people really type them, each through a real shell."""

import gzip
import json
import os
import re
import shlex
import shutil
import signal
import subprocess

from boards import Isolated
from harness import PATIENCE, SANITIZED, wait_for
from hiccups import HiccupCase
from pane import open_pane
from recording import FORMS, Recording, rows

from examples import example


class Typed(Recording):
    def setUp(self) -> None:
        super().setUp()
        shutil.copy(example("demo"), self.tmp / "demo.db")

    def sh(self, line: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        return self.dstop("-c", f'PATH="{SANITIZED.parent}:$PATH"; {line}', binary="sh", status=status)

    def assert_same(self, plain: str, *others: str) -> None:
        expected = self.sh(plain).stdout
        for line in others:
            with self.subTest(line):
                self.assertEqual(self.sh(line).stdout, expected)


class Files(Typed):
    def test_a_file_needs_no_command(self) -> None:
        self.assert_same("dstop open demo.db", "dstop demo.db", "cp demo.db plain; dstop plain")
        self.assert_same("dstop open demo.db --to 1", "dstop demo.db --to 1", "dstop --to 1 demo.db",
                         "dstop --ascii --to 1000 ms demo.db --no-mouse")
        pane = open_pane(self, SANITIZED, "--ascii", "demo.db")
        pane.expect("detector")
        pane.press("q")
        pane.expect("exit=0")

    def test_a_commands_name_wins(self) -> None:
        self.assertIn("report needs a file", self.sh("cp demo.db report; dstop report", 2).stderr)
        self.assert_same("dstop open demo.db", "dstop ./report", "dstop open report")

    def test_with_no_file_it_is_still_live_mode(self) -> None:
        for words in ("", "--ascii", "--name demo.db", "-- cat demo.db"):
            self.assertIn("live mode needs a terminal", self.sh(f"dstop {words}", 1).stderr)

    def test_mistakes_are_named(self) -> None:
        self.assertIn("cannot open absent.db", self.sh("dstop absent.db", 1).stderr)
        for words, said in (*((f"{typo} demo.db", "Did you mean dstop report?")
                              for typo in ("reprot", "REPORT", "rep", "reort", "repport", "repurt", "reports")),
                            ("4112", "run: dstop -p 4112"), ("python3 app.py", "dstop -- python3"),
                            ("''", "'' is not a command"), ("--json report demo.db", "command comes before"),
                            ("--to soon demo.db", "--to needs a time"),
                            ("demo.db --all", "--all is not an option of this command. See: dstop open --help"),
                            ("--all demo.db", "did not expect 'demo.db'"),
                            ("demo.db demo.db", "did not expect 'demo.db'")):
            with self.subTest(words):
                self.assertIn(said, self.sh(f"dstop {words}", 2).stderr)

    def test_a_dash_is_a_file(self) -> None:
        opened = self.sh("dstop open - </dev/null", 1).stderr
        for words in ("-", "--ascii -", "report -", "show -", "export - -o a.csv", "diff demo.db -"):
            self.assertEqual(self.sh(f"dstop {words} </dev/null", 1).stderr, opened)
        self.assertIn("only one of the two can be -", self.sh("dstop diff - -", 2).stderr)
        self.assertIn("is the file that is being read", self.sh("dstop export - -fo demo.db <demo.db", 1).stderr)


class Values(Typed):
    def test_times(self) -> None:
        self.assert_same("dstop report demo.db --from 0.2 --to 1",
                         "dstop report demo.db --from '200 ms' --to 1sec",
                         "dstop report demo.db --from 200 ms --to=1 SEC",
                         "dstop report --from 200MS --to 1 Second demo.db")

    def test_a_file_that_is_called_as_a_unit_stays_the_file(self) -> None:
        self.assert_same("dstop report demo.db --to 1", "cp demo.db ms; dstop report --to 1 ms",
                         "dstop report demo.db --to 1000 ms")

    def test_sizes_and_themes(self) -> None:
        show = "CLICOLOR_FORCE=1 dstop show demo.db "
        self.assert_same(show + "--size 80x24 --theme light --memory 2G",
                         show + "--size 80X24 --theme Light --memory '2 GB'",
                         show + "--size '80 x 24' --theme LIGHT --memory 1.5 gib",
                         show + "--size 80 x 24 --theme light --memory 2gb",
                         show + "--size 80×24 --theme light")
        self.assertNotEqual(self.sh(show + "--theme Dark").stdout, self.sh(show + "--theme Light").stdout)

    def test_verdicts(self) -> None:
        report = f"dstop report {example('single')} --expect "
        self.sh(report + "SINGLE")
        for typed, meant in (("SERIAL", "serial"), ("'partly parallel'", "partly-parallel"),
                             ("PARTLY PARALLEL", "partly-parallel"), ("Partly_Parallel", "partly-parallel"),
                             ("timesliced", "time-sliced"), ("Time Sliced", "time-sliced")):
            with self.subTest(typed):
                self.assertIn(f"expected {meant}, but the verdict is single", self.sh(report + typed, 3).stderr)

    def test_rates(self) -> None:
        for typed in ("detector=31 FPS", "detector = 31 hz", "'detector=0.031 kHz '"):
            with self.subTest(typed):
                self.assertIn("expected 'detector' at 31 fps",
                              self.sh(f"dstop report --expect-rate {typed} demo.db", 3).stderr)

    def test_triggers(self) -> None:
        for typed in ("GAP > 2 MINUTES", "gap>2Min", "Gap>=2 m"):
            with self.subTest(typed):
                said = self.sh(f"dstop record --when '{typed}' -d 50 ms -- sleep 60", 3).stderr
                self.assertRegex(said, "(?i)Waiting for gap>2m, at most 50.0 ms")

    def test_what_is_unclear_is_refused_with_the_cause(self) -> None:
        for words, said in (("report demo.db --to 1,5s", "decimals or thousands"),
                            ("report demo.db --memory 1,5G", "decimals or thousands"),
                            ("report demo.db --expect-rate detector=29,97", "decimals or thousands"),
                            ("record --when 'gap>1,5s' -- true", "decimals or thousands"),
                            ("report demo.db --memory 512B", "1M or more"),
                            ("report demo.db --expect partly", "needs parallel, partly-parallel, .* not 'partly'"),
                            ("report demo.db --expect-rate a=1 b=2", "did not expect 'b=2'"),
                            ("report demo.db --to 1 fortnight", "did not expect 'fortnight'"),
                            ("show demo.db --size 80", "columns and rows"),
                            ("diff a b c d", "did not expect 'c'")):
            with self.subTest(words):
                self.assertRegex(self.sh(f"dstop {words}", 2).stderr, said)


class Hints(Typed):
    def test_the_way_to_see_a_recording_can_be_pasted(self) -> None:
        long = "/".join(["a folder " * 20] * 3)
        (self.tmp / long).mkdir(parents=True)
        for name in ("my run.db", "it's $(touch bad);*.db", "-x.db", "~", "検出.db", "-a\tb\n%s\\'.db", "caf\udce9.db",
                     f"{long}/x.db"):
            with self.subTest(ascii(name)):
                said = self.sh(f"dstop record -o {shlex.quote(name)} -- true").stderr
                self.assertTrue((self.tmp / name).exists())
                self.assertIn("Processes", self.sh(said.split("To see it, run: ")[1]).stdout)
        self.assertFalse((self.tmp / "bad").exists())

    def test_a_trigger_can_be_pasted(self) -> None:
        target = self.python("""say("ready"); frames(name=b"it's $x")""")
        record = f"dstop record -p {target.pid} -d 1s --when "
        said = self.sh(record + shlex.quote("it's $x > 1 min"), 3).stderr
        pasted = said.split("nothing met --when ")[1].split(" in ")[0]
        self.assertIn("Waiting for it's $x>1m,", self.sh(record + pasted, 3).stderr)


class Outputs(Typed):
    def setUp(self) -> None:
        super().setUp()
        (self.tmp / "demo.db").unlink()
        self.target = self.ready(FORMS)
        self.line = f"dstop record -p {self.target.pid} -d 300ms --no-meters -o "

    def files(self) -> list[str]:
        return sorted(path.name for path in self.tmp.iterdir())

    def assert_hint_opens_it(self, said: str) -> None:
        self.assertIn("forms", self.sh(said.split("To see it, run: ")[1]).stdout)

    def test_json_is_json_and_opens(self) -> None:
        for name, read in (("a b.json", open), ("-A.JSON.GZ", gzip.open)):
            self.assert_hint_opens_it(self.sh(self.line + shlex.quote(name)).stderr)
            with read(self.tmp / name) as file:
                self.assertIn("wide 検出", {event.get("name") for event in json.load(file)["traceEvents"]})
            self.assertEqual((self.tmp / name).stat().st_mode & 0o777, 0o600)
        self.assertEqual(self.files(), ["-A.JSON.GZ", "a b.json"])

    def test_what_dstop_cannot_open_gets_no_such_hint(self) -> None:
        for name, start, tool in (("x.csv", "kind,pid,", "spreadsheet"), ("x.folded", r".*;.* \d+\n", "flamegraph.pl")):
            said = self.sh(self.line + name).stderr
            self.assertRegex((self.tmp / name).read_text(), f"^{start}")
            self.assertIn(tool, said)
            self.assertNotIn("dstop open", said)
        self.assertEqual(self.files(), ["x.csv", "x.folded"])

    def test_any_other_name_is_a_capture(self) -> None:
        for name in ("x.db", "x.json.db", "x.txt", "json"):
            self.sh(self.line + name)
            self.assertEqual(rows(self.tmp / name, "SELECT pid FROM processes"), [(self.target.pid,)])

    def test_refusals_come_before_the_command_starts(self) -> None:
        (self.tmp / "x.json").write_text("old")
        for words, status, said in (("x.json", 1, "x.json exists"), ("x.json --when 'gap>1s'", 1, "x.json exists"),
                                    ("no/x.csv", 1, "cannot create no/x.csv:"),
                                    ("x.folded --no-stacks", 2, "only stacks"), ("x.folded --light", 2, "--light")):
            self.assertIn(said, self.sh(f"dstop record -o {words} -- touch started", status).stderr)
        self.assertEqual((self.files(), (self.tmp / "x.json").read_text()), (["x.json"], "old"))

    def test_force_replaces_only_the_named_file(self) -> None:
        for name in ("x.csv", "x.csv.db"):
            (self.tmp / name).write_text("old")
        self.assertNotIn("kept", self.sh("dstop record -fo x.csv -- ./absent", 1).stderr)
        self.assertEqual((self.tmp / "x.csv").read_text(), "old")
        self.sh(self.line + "x.csv -f")
        self.assertIn("frame", (self.tmp / "x.csv").read_text())
        self.assertEqual((self.files(), (self.tmp / "x.csv.db").read_text()), (["x.csv", "x.csv.db"], "old"))

    def test_a_failed_export_keeps_the_recording(self) -> None:
        recorder = self.begin(self.target, "-o", "x y.json")
        (self.tmp / "x y.json").mkdir()
        recorder.send_signal(signal.SIGINT)
        said = recorder.stderr.read()
        self.assertEqual(recorder.wait(), 1, said)
        self.assertIn("is a folder", said)
        self.assert_hint_opens_it(said)

    def test_a_format_that_cannot_hold_it_keeps_the_recording(self) -> None:
        def unsampled() -> str:
            """So short a command is seldom sampled."""
            (self.tmp / "x.folded").unlink(missing_ok=True)
            done = self.dstop("record", "-o", "x.folded", "--", "true", status=None)
            return done.stderr if done.returncode == 1 else ""

        self.assertRegex(wait_for(unsampled, "a recording with no stack"),
                         "cannot write folded stacks.* kept as a capture.* dstop open x.folded.db\n")
        self.assertEqual(self.files(), ["x.folded.db"])
        self.assertGreater(self.report("x.folded.db")["window_ns"], 0)

    def test_a_signal_during_the_export_keeps_the_recording(self) -> None:
        os.mkfifo(self.tmp / "x.csv")
        recorder = self.begin(self.target, "-o", "x.csv")
        recorder.send_signal(signal.SIGINT)
        self.assertIn("x.csv.db", next(line for line in recorder.stderr if line.startswith("Recorded")))
        wait_for(lambda: recorder.send_signal(signal.SIGINT) or recorder.poll() == -signal.SIGINT, "its end")
        self.assertIn("forms", self.sh("dstop x.csv.db").stdout)

    def test_a_file_that_came_meanwhile_is_kept(self) -> None:
        recorder = self.start(SANITIZED, "record", "-p", self.target.pid, "-d", "10m", "-o", "x.csv",
                              stderr=subprocess.PIPE)
        self.assertIn("Recording", recorder.stderr.readline())
        (self.tmp / "x.csv").write_text("came meanwhile")
        self.finish(recorder)
        self.assertEqual((self.files(), (self.tmp / "x.csv").read_text()), (["x.csv", "x.csv.2"], "came meanwhile"))


class Stalls(HiccupCase):
    def test_a_stall_is_written_as_the_name_says(self) -> None:
        target = self.spawn("range", 30)
        recorder = self.watch(target, "--when", f"infer>{0.3 * PATIENCE}s", "-o", "x.json", until="Watching")
        self.order(target, "sleep", 0.4 * PATIENCE)
        self.assertIn("dstop open x.json\n", self.finish(recorder))
        events = json.loads((self.tmp / "x.json").read_text())["traceEvents"]
        self.assertGreater(max(event["dur"] for event in events if event.get("name") == "infer"), 3e5 * PATIENCE)
        self.assertEqual([path.name for path in self.tmp.iterdir()], ["x.json"])


class Apart(Isolated):
    """Here pgrep and discovery find only what the test started."""

    def shell(self, line: str) -> list[str]:
        script = f'cd {self.tmp}; PATH="{SANITIZED.parent}:$PATH"; {line}'
        return ["sh", "-c", script]

    def sh(self, line: str, status: int = 0) -> str:
        return self.call(*self.shell(f"exec 2>&1; {line}"), status=status)

    def pipeline(self) -> int:
        """Starts a program with NVTX ranges, whose command holds 'forms'."""
        process = self.inside("sh", "-c", 'echo $$; exec "$0"', FORMS)
        pid = int(process.stdout.readline())
        self.assertEqual(process.stdout.readline(), "ready\n")
        return pid

    def recorded(self) -> list[int]:
        return [pid for pid, in rows(self.tmp / "capture.db", "SELECT pid FROM processes ORDER BY pid")]


class Pids(Apart):
    RECORD = "dstop record -f -d 50ms --no-meters --no-stacks"

    def test_any_number_with_anything_between(self) -> None:
        pids = [self.pipeline() for _ in range(3)]
        for typed in ("$(pgrep forms)", '"$(pgrep forms)"', '"$(pgrep -d " " forms)"', "$(pgrep -d , forms)",
                      '$(pgrep -d ", " forms)', "$(pgrep forms) $(pgrep forms)", "$(pgrep -w forms)"):
            with self.subTest(typed):
                self.assertNotIn("left out", self.sh(f"{self.RECORD} -p {typed} -o capture.db"))
                self.assertEqual(self.recorded(), pids)

    def test_live_mode_takes_them_too(self) -> None:
        pids = [self.pipeline() for _ in range(2)]
        pane = open_pane(self, *self.enter, *self.shell("dstop -p $(pgrep forms) --no-meters"))
        for pid in pids:
            pane.expect(f"forms {pid}")
        pane.press("q")
        pane.expect("exit=0")

    def test_a_parent_with_its_children_is_taken_once(self) -> None:
        pids = self.pose("name:family", "fork", "fork")
        self.sh(f"{self.RECORD} -p $(pgrep family)")
        self.assertEqual(self.recorded(), pids)
        alone = self.sh(f"dstop doctor -p {pids[0]} | grep -c ' process '")
        self.assertEqual(self.sh("dstop doctor -p $(pgrep family) | grep -c ' process '"), alone)
        self.assertGreaterEqual(int(alone), len(pids))

    def test_the_shell_that_ran_pgrep_is_left_out(self) -> None:
        pid = self.pipeline()
        (self.tmp / "profile.sh").write_text(f'{self.RECORD} -p $(pgrep -f "$1"); true')
        for line in (f"{self.RECORD} -p $(pgrep -f forms); true", f"exec {self.RECORD} -p $(pgrep -f forms)",
                     "exec sh profile.sh forms"):
            with self.subTest(line):
                self.assertRegex(self.sh(line), r"(?s)left out: it is dstop, or started it.*Recorded")
                self.assertEqual(self.recorded(), [pid])
        for start in ("", "exec"):
            self.assertIn("nothing else matches", self.sh(f"{start} {self.RECORD} -p $(pgrep -f absent) || exit 1", 1))

    def test_a_script_may_still_name_itself(self) -> None:
        said = self.sh(f"echo $$; {self.RECORD} -p $$ || exit 1")
        self.assertEqual(self.recorded(), [int(said.split()[0])])

    def test_one_that_has_ended_is_left_out(self) -> None:
        pid = self.pipeline()
        self.assertIn("process 99999 is left out: it has ended", self.sh(f"{self.RECORD} -p 99999 {pid}"))
        self.assertEqual(self.recorded(), [pid])
        self.assertIn("there is no process 99998", self.sh(f"{self.RECORD} -p 99998 99999", 1))

    def test_none_at_all_never_falls_back_on_discovery(self) -> None:
        self.pipeline()
        for command in ("record", "live", "doctor", ""):
            for typed in ("-p $(pgrep absent)", '-p "$(pgrep absent)"', "-p $(pgrep absent) --cupti x",
                          "--pid=$(pgrep absent)", "-p $(pgrep absent) -- true"):
                with self.subTest(f"{command} {typed}"):
                    self.assertIn("-p has no process id after it", self.sh(f"dstop {command} {typed}", 2))
        self.assertIn("not '12x'", self.sh("dstop record -p 12 12x", 2))


class NoTarget(Apart):
    RECORD = "dstop record -f -d 50ms --no-meters --no-cupti"

    def listed(self, said: str) -> list[int]:
        return [int(pid) for pid in re.findall(r"^ +(\d+)  root ", said, re.M)]

    def test_the_only_pipeline_is_taken_and_several_are_listed(self) -> None:
        self.assertIn("no running process uses CUDA, NVTX or GStreamer", self.sh(self.RECORD, 1))
        first = self.pipeline()
        self.assertEqual(self.listed(self.sh(self.RECORD)), [])
        self.assertEqual(self.recorded(), [first])
        [second] = self.pose(f"map:{self.library('libgstreamer-1.0.so.0')}")
        said = self.sh(self.RECORD + " -o other.db", 1)
        self.assertEqual(self.listed(said), [first, second])
        self.assertIn("2 pipelines are running. Choose with -p PID\n", said)
        self.assertFalse((self.tmp / "other.db").exists())

    def test_the_only_one_with_cuda_is_taken_among_others(self) -> None:
        other, [user] = self.pipeline(), self.pose(*self.cuda)
        said = self.sh(self.RECORD)
        self.assertIn(f"Taking {user}, the only one that uses CUDA", said)
        self.assertEqual((self.listed(said), self.recorded()), ([other, user], [user]))
        self.pose(*self.cuda)
        self.assertRegex(self.sh(self.RECORD, 1), "3 pipelines are running.* --all")
