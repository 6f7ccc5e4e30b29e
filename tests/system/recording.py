"""Starts targets for the recorder's tests, and reads captures through their SQL views."""

import os
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing

from harness import BUILD, DSTOP, ROOT, SANITIZED, Case, wait_for

FAKES = BUILD / "tests" / "fakes"
FORMS = BUILD / "tests" / "targets" / "forms"
RUN = [DSTOP, "run", "--"]


def rows(path, query, *values):
    with closing(sqlite3.connect(f"file:{path}?mode=ro&immutable=1", uri=True)) as database:
        return database.execute(query, values).fetchall()


def one(path, query, *values):
    return rows(path, query, *values)[0][0]


def notes(path):
    return dict(rows(path, "SELECT id, text FROM notes"))


def line_of(path, mark):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if mark in line)


class Recording(Case):
    def environment(self, **more):
        return {**os.environ, "LD_LIBRARY_PATH": str(FAKES), "KIT_BUILT": str(BUILD / "tests"),
                "PYTHONPATH": str(ROOT / "tests" / "programs" / "record"),
                "PYTHONDONTWRITEBYTECODE": "1", "FAKE_CUPTI_LOG": str(self.tmp / "cupti.log"),
                **{name: str(value) for name, value in more.items()}}

    def script(self, body):
        return self.plain_python("from kit import *\n" + textwrap.dedent(body))

    def plain_python(self, body):
        path = self.tmp / "target.py"
        path.write_text(textwrap.dedent(body))
        return [sys.executable, path]

    def ready(self, *command, **options):
        process = self.start(*command, **options)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def python(self, body, before=(), **variables):
        """Starts a Python target, which says `ready`, with the fake CUDA on its path."""
        return self.ready(*before, *self.script(body), env=self.environment(**variables))

    def record(self, target, *more, seconds=0.5, name="capture.db"):
        self.dstop("record", "-p", getattr(target, "pid", target), "-d", seconds, "-o", name, "-f",
                   "--no-meters", *more)
        return self.tmp / name

    def begin(self, target, *more, **options):
        """Starts a window with no end in sight, and returns once it is open."""
        recorder = self.start(SANITIZED, "record", "-p", getattr(target, "pid", target), "-d", "10m",
                              "-f", "--no-meters", *more, stderr=subprocess.PIPE, **options)
        self.assertIn("Recording", recorder.stderr.readline())
        return recorder

    def finish(self, recorder, interrupt=True):
        if interrupt:
            recorder.send_signal(2)
        said = recorder.stderr.read()
        self.assertEqual(recorder.wait(), 0, said)
        return self.tmp / "capture.db"

    def await_capture(self, query):
        """Waits until the capture that is being written answers the query with something true."""
        def answer():
            try:
                return one(self.tmp / "capture.db", query)
            except (sqlite3.Error, IndexError):
                return None
        return wait_for(answer, query)

    def tell(self, target, line):
        target.stdin.write(line + "\n")
        target.stdin.flush()

    def assert_exits_cleanly(self, target):
        target.stdin.close()
        self.assertEqual(target.wait(60), 0)

    def cupti_log(self):
        path = self.tmp / "cupti.log"
        return path.read_text().split() if path.exists() else []
