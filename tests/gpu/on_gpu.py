"""What the recorder's GPU tests share. Set OUT to keep their captures in $OUT/captures."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from harness import BUILD
from recording import Recording, one, rows

HERE = Path(__file__).resolve().parent
LAUNCHER = BUILD / "tests" / "launcher"
CROWD = BUILD / "tests" / "crowd"
DEMO = BUILD / "examples" / "demo"
OTHERS = [os.path.abspath(path) for path in os.environ.get("OTHER_CUPTI", "").split(":") if path]
NSYS = os.environ.get("NSYS") or shutil.which("nsys")


def ask(process, line):
    process.stdin.write(line + "\n")
    process.stdin.flush()
    return float(process.stdout.readline())


def nsys_export(report):
    """Converts REPORT.nsys-rep, or the .qdstrm that an nsys with no libdw leaves, to SQLite."""
    if not report.with_suffix(".nsys-rep").exists():
        importer, = Path(NSYS).resolve().parents[1].glob("linux-desktop*/QdstrmImporter")
        subprocess.run([importer, "-i", report.with_suffix(".qdstrm"), "-o", report.with_suffix(".nsys-rep")],
                       env={**os.environ, "LD_LIBRARY_PATH": os.environ.get("NSYS_LIBRARIES", "")},
                       check=True, capture_output=True)
    subprocess.run([NSYS, "export", "-t", "sqlite", "-o", report.with_suffix(".sqlite"),
                    report.with_suffix(".nsys-rep")], check=True, capture_output=True)
    return report.with_suffix(".sqlite")


class OnGpu(Recording):
    def torch_script(self, body):
        path = self.tmp / "program.py"
        path.write_text("import os, select, sys, torch\n" + textwrap.dedent(body))
        return [sys.executable, path]

    def assert_whole(self, capture):
        self.assertEqual(rows(capture, "SELECT * FROM losses"), [])
        self.assertEqual(rows(capture, "SELECT text FROM notes WHERE level = 'incomplete'"), [])
        self.assertEqual(one(capture, "SELECT count(*) FROM kernels WHERE start_ns < launch_ns"), 0)
        self.assertEqual(one(capture, "SELECT count(*) FROM kernels WHERE call IS NULL AND start_ns > 1e8"), 0)
        self.assertEqual(rows(capture, """SELECT * FROM coverage WHERE source = 'kernels'
            AND end_ns < (SELECT end_ns FROM capture)"""), [])

    def keep(self, capture, name):
        if "OUT" in os.environ:
            folder = Path(os.environ["OUT"]) / "captures"
            folder.mkdir(exist_ok=True)
            shutil.copy(capture, folder / f"{name}.db")

    def measured(self, text):
        print(f"measured: {text}", flush=True)
