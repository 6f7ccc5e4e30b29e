"""Every real Python, attached late, all in one recording. Python's own tracebacks are the truth."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import unittest
from collections import namedtuple

import pythons
from harness import PATIENCE, ROOT
from ordinary import child_of
from recording import Recording

PROGRAMS = ROOT / "tests" / "programs" / "versions"
SCRIPT = PROGRAMS / "parked.py"
LINES = SCRIPT.read_text().splitlines()
Target = namedtuple("Target", "process pid truth")


def line_of(text):
    [number] = [number for number, line in enumerate(LINES, 1) if line.strip() == text]
    return number


class Builds(Recording):
    """Gives the command of each way in which a Python comes."""

    def own(self):
        return [sys.executable]

    def shared(self):
        prefix = pythons.fetched("3.10").parents[1]
        if not shutil.which("cc"):
            self.skipTest("needs a compiler")
        subprocess.run(["cc", "-o", self.tmp / "embedded", PROGRAMS / "embedded.c", f"-L{prefix}/lib",
                        f"-Wl,-rpath,{prefix}/lib", "-lpython3.10"], check=True)
        return ["env", f"PYTHONHOME={prefix}", self.tmp / "embedded"]

    def stripped(self):
        """Under a name that says nothing of Python."""
        program = pythons.fetched("3.8")
        if not shutil.which("strip"):
            self.skipTest("needs strip")
        subprocess.run(["strip", "-o", self.tmp / "engine", program], check=True)
        return ["env", f"PYTHONHOME={program.parents[1]}", self.tmp / "engine"]

    def contained(self):
        """Before 3.11 a thread's id is only in the C library, and here it is not the host's."""
        if os.geteuid() != 0:
            self.skipTest("needs root")
        inside = self.tmp / "inside"
        inside.mkdir()
        return ["unshare", "-pfm", "--mount-proc", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"',
                pythons.fetched("3.10").parents[1], inside, inside / "bin" / "python3"]

    def command(self, name):
        return [pythons.fetched(name)] if name[0].isdigit() else getattr(self, name)()


class Versions(unittest.TestCase):
    READ = (*pythons.SUPPORTED, "own", "shared", "stripped", "contained")
    REFUSED = {pythons.FREE_THREADED: "free-threaded", pythons.UNKNOWN: pythons.UNKNOWN}

    @classmethod
    def setUpClass(cls):
        rig = cls.rig = Builds()
        rig.setUp()
        cls.addClassCleanup(rig.doCleanups)
        started, cls.absent, cls.targets = {}, {}, {}
        for name in (*cls.READ, *cls.REFUSED):
            try:
                started[name] = rig.start(*rig.command(name), SCRIPT, env=rig.environment(PYTHONDONTWRITEBYTECODE=""))
            except unittest.SkipTest as reason:
                cls.absent[name] = str(reason)
        for name, process in started.items():
            truth = json.loads(process.stdout.readline())
            cls.targets[name] = Target(process, child_of(process.pid) if name == "contained" else process.pid, truth)

        # A busy machine needs longer to get round to every process.
        for seconds in (1.5, 5, 15):
            cls.load(rig.record(",".join(str(target.pid) for target in cls.targets.values()),
                                seconds=seconds * PATIENCE))
            if all(cls.has_enough(name, target.pid) for name, target in cls.targets.items()):
                break

    @classmethod
    def load(cls, capture):
        """Each view is read once."""
        cls.tables = sqlite3.connect(":memory:")
        cls.addClassCleanup(cls.tables.close)
        cls.tables.execute("ATTACH ? AS capture", [str(capture)])
        for view in ("processes", "threads", "notes", "frames", "stack_frames", "stacks", "gil", "calls"):
            cls.tables.execute(f"CREATE TABLE main.{view} AS SELECT * FROM capture.{view}")
        for view in ("kernels", "states"):
            cls.tables.execute(f"CREATE TABLE main.{view} AS SELECT DISTINCT pid FROM capture.{view}")
        cls.tables.execute("DETACH capture")

    @classmethod
    def ask(cls, query, *values):
        return cls.tables.execute(query, values).fetchall()

    @classmethod
    def has_enough(cls, name, pid):
        wanted = [f"calls WHERE pid = {pid} AND name = 'cuCtxSynchronize'"]
        if name in cls.READ:
            wanted += [f"gil WHERE pid = {pid} AND {which}" for which in ("kind = 'gc'", "thread = 'holder'")]
            wanted += [f"calls WHERE pid = {pid} AND name = 'cuCtxSynchronize' AND stack"]
        return all(cls.ask(f"SELECT count(*) > 1 FROM {rows}") == [(1,)] for rows in wanted)

    def each(self, check, names=READ):
        for name in names:
            with self.subTest(name):
                if name in self.absent:
                    self.skipTest(self.absent[name])
                check(self.targets[name])

    def stacks(self, view, where, *values):
        """The different ones, each from its innermost frame."""
        return [[list(frame) for frame in self.ask(
            "SELECT function, file, line FROM stack_frames WHERE stack = ? ORDER BY depth", stack)]
            for stack, in self.ask(f"SELECT DISTINCT stack FROM {view} WHERE {where}", *values)]

    def test_hung_threads_have_their_names_and_the_stacks_that_python_gives(self):
        def check(target):
            self.assertEqual(len(target.truth["threads"]), 10)
            for thread, truth in target.truth["threads"].items():
                self.assertEqual(self.stacks("stacks", "pid = ? AND thread = ?", target.pid, thread), [truth], thread)
        self.each(check)

    def test_a_process_is_called_by_its_script_and_a_worker_by_its_name(self):
        """A program that only holds a Python keeps its own name."""
        def check(target):
            program = os.path.basename(target.process.args[-2])
            self.assertEqual(self.ask("SELECT p.name, t.name FROM processes p JOIN threads t USING (process_id) "
                                      "WHERE p.pid = ? AND tid = p.pid", target.pid),
                             [(program, program) if program in ("embedded", "engine") else ("parked.py", "MainThread")])
            for worker, truth in target.truth["workers"].items():
                self.assertEqual(self.stacks("stacks", "tid IN (SELECT pid FROM processes WHERE parent_pid = ? "
                                             "AND name GLOB ?)", target.pid, f"*{worker}*"), [truth], worker)
        self.each(check)

    def test_the_gil_has_one_holder_and_never_a_hung_one(self):
        def check(target):
            held = self.ask("SELECT thread, start_ns, end_ns FROM gil WHERE pid = ? AND kind = 'gil' "
                            "ORDER BY start_ns", target.pid)
            self.assertEqual({thread for thread, _, _ in held} - {"launcher"}, {"holder", "collector"})
            self.assertEqual([pair for pair in zip(held, held[1:]) if pair[0][2] > pair[1][1]], [])
        self.each(check)

    def test_a_collection_is_its_threads(self):
        def check(target):
            self.assertEqual(self.ask("SELECT DISTINCT thread FROM gil WHERE pid = ? AND kind = 'gc'", target.pid),
                             [("collector",)])
            self.assertIn([line_of("def __del__(self):") + 1, line_of("gc.collect(0)")], [
                [line for _, _, line in stack[:2]]
                for stack in self.stacks("stacks", "pid = ? AND thread = 'collector'", target.pid)])
        self.each(check)

    def test_a_wait_has_its_call_site(self):
        def check(target):
            [stack] = self.stacks("calls", "pid = ? AND name = 'cuCtxSynchronize' AND stack AND NOT "
                                  "EXISTS (SELECT 1 FROM frames WHERE id = stack AND module NOT NULL)", target.pid)
            self.assertEqual(stack[:2], [["results", str(SCRIPT), line_of("yield gpu.cuCtxSynchronize()")],
                                         ["détecte", str(SCRIPT), line_of("for _ in results(gpu):")]])
            self.assertEqual(stack[2:], target.truth["threads"]["in_generators"][-3:])
        self.each(check)

    def test_nothing_is_said_to_be_missing(self):
        self.each(lambda target: self.assertEqual(
            self.ask("SELECT text FROM notes WHERE pid = ? AND id GLOB 'python-*' AND id != 'python-torn'",
                     target.pid), []))

    def test_a_python_that_cannot_be_read_has_the_other_lanes_and_one_note(self):
        for name, words in self.REFUSED.items():
            def check(target, words=words):
                [(note,)] = self.ask("SELECT text FROM notes WHERE pid = ? AND id GLOB 'python-*'", target.pid)
                self.assertIn(words, note)
                for view in ("kernels", "calls", "states"):
                    self.assertTrue(self.ask(f"SELECT 1 FROM {view} WHERE pid = ?", target.pid), view)
                self.assertEqual(self.ask("SELECT * FROM gil WHERE pid = ?", target.pid), [])
                for view in ("stacks", "calls"):
                    self.assertEqual(self.ask(f"SELECT * FROM {view} JOIN stack_frames f USING (stack) "
                                              "WHERE pid = ? AND f.module IS NULL", target.pid), [])
            self.each(check, [name])

    def test_all_end_well(self):
        self.each(lambda target: self.rig.assert_exits_cleanly(target.process), [*self.READ, *self.REFUSED])
