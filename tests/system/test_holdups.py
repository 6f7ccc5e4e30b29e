"""Real programs with no annotation, attached late: the report must name the guilty thread and line."""

import contextlib
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, DSTOP, PATIENCE, ROOT, Case, needs_root, wait_for
from recording import one

PROGRAMS = ROOT / "tests" / "programs" / "holdups"
SCRIPTS = [PROGRAMS / "pipelines.py", PROGRAMS.parent / "sampled" / "workers.py"]
PYTHON = "/usr/bin/python3"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
WORKERS = {"detector", "classifier"}
WATCHED = """SELECT min(end_ns) - max(start_ns) > ? AND count(*) = 2 * (SELECT count(*) FROM processes)
             FROM coverage WHERE source IN ('states', 'stacks')"""
# Other work on the machine would really be what holds these programs back.
FIRST = ["nice", "-n", "-15"] if os.geteuid() == 0 else []


def line_with(name, pattern):
    lines = next(path for path in [*SCRIPTS, PROGRAMS / name] if path.name == name).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if re.search(pattern, line)]
    return number


def marked(name, mark, case):
    return line_with(name, rf"{mark}:[\w -]*(?<![\w-]){case}(?![\w-])")


@unittest.skipUnless(os.path.exists(PYTHON), f"needs {PYTHON}")
class Holdups(Case):
    before, under = FIRST, []

    def setUp(self):
        super().setUp()
        self.tmp.chmod(0o777)
        for path in (DSTOP, BUILD / "tests" / "holdups" / "native", *SCRIPTS):
            shutil.copy(path, self.tmp)

    def watch(self, program, case):
        command = [PYTHON, self.tmp / program] if program.endswith(".py") else [self.tmp / program]
        target = self.start(*self.before, *command, case)
        self.assertEqual(target.stdout.readline(), "ready\n")
        if program == "workers.py" or case == "nearly":
            time.sleep(0.7 * PATIENCE)  # for its queues to fill
        path = self.record(target, f"{program}-{case}.db")
        os.killpg(target.pid, 9)
        return path

    def record(self, target, name):
        """Until every process has been watched for long enough, however slow the start is."""
        recorder = self.start(*self.before, *self.under, self.tmp / "dstop", "record", "-p", target.pid, "-d", "10m",
                              "-o", name, "--no-meters", stderr=subprocess.DEVNULL)

        def long_enough():
            time.sleep(0.1)
            with contextlib.suppress(sqlite3.Error):
                return one(self.tmp / name, WATCHED, 1.1e9 * min(PATIENCE, 4))

        wait_for(long_enough, name, 60)
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.wait(60 * PATIENCE), 0)
        return self.tmp / name

    def reports(self, *runs):
        """Programs that mostly sleep do not disturb each other, unless they are emulated."""
        with ThreadPoolExecutor(len(runs) if PATIENCE == 1 else 1) as pool:
            paths = list(pool.map(lambda run: self.watch(*run), runs))
        return dict(zip(runs, (json.loads(self.dstop("report", path, "--json").stdout) for path in paths)))

    def expect(self, report, kind, names, function, line=None):
        found = report["bottleneck"]
        said = f"{found['sentence']} {found['evidence']}"
        self.assertEqual(found["kind"], kind, said)
        self.assertIn(found["name"], names, said)
        self.assertEqual(found["site"]["function"], function, said)
        if line:
            self.assertEqual(found["site"]["line"], line, said)
        # Where the machine took a core away, that is a real stall, and may be the headline.
        lost_cores = tuple(stall["brief"] for stall in report["stalls"] if stall["cause"] == "core")
        if not report["sentence"].endswith(lost_cores):
            self.assertEqual(report["sentence"], found["sentence"])
        return found

    def shares(self, report, tid):
        (states,) = [thread["states"] for process in report["processes"] for thread in process["threads"]
                     if thread["tid"] == tid]
        return {name: time_ns / sum(states.values()) for name, time_ns in states.items()}

    def expect_work(self, report, name, function):
        """On a crowded machine it is true, too, that the thread waits for a core."""
        core = self.shares(report, report["bottleneck"]["tid"])["core_ns"]
        kind = "thread" if core < 0.2 else "core" if core > 0.4 else report["bottleneck"]["kind"]
        self.assertIn(kind, ("thread", "core"))
        self.expect(report, kind, {name}, function)

    def check_workers(self):
        reports = self.reports(*(("workers.py", case) for case in ("gil", "lock", "queue")))
        gil = self.expect(reports["workers.py", "gil"], "gil", WORKERS, "suppress_boxes")
        lock = self.expect(reports["workers.py", "lock"], "lock", WORKERS, "detect",
                           line_with("workers.py", r"sleep\(0\.04"))
        queue = self.expect(reports["workers.py", "queue"], "thread", {"upload"}, "upload",
                            line_with("workers.py", r"sleep\(0\.05"))
        for found in (gil, lock):
            self.assertEqual(set(re.findall("detector|classifier", found["sentence"])), WORKERS)
        self.assertEqual(lock["wait_site"]["line"], line_with("workers.py", "with model_lock"))
        self.assertRegex(queue["evidence"], "(detector|classifier) waits at a full queue")
        return reports


@needs_root
class WithWakeUps(Holdups):
    def test_the_workers_share_the_gil_or_a_lock_or_wait_for_the_last(self):
        reports = self.check_workers()
        queue = reports["workers.py", "queue"]
        self.assertEqual({process["name"] for process in queue["processes"]},
                         {"workers.py", "camera", "infer", "upload"})
        (upload,) = [process["threads"][0] for process in queue["processes"] if process["name"] == "upload"]
        # It is watched only from when it is found, and the machine decides how long it waits for a core.
        watched_ns = sum(upload["states"].values())
        self.assertTrue(1e9 < watched_ns <= queue["window_ns"], watched_ns)
        self.assertGreater(upload["states"]["sleep_ns"], 0.9 * (watched_ns - upload["states"]["core_ns"]))
        self.assertEqual(upload["sites"][0]["line"], queue["bottleneck"]["site"]["line"])
        text = self.dstop("report", self.tmp / "workers.py-lock.db").stdout
        self.assertRegex(text, r"\ALOCK  ")
        self.assertNotIn("UNKNOWN", text)
        self.assertIn("with model_lock:", text)
        self.assertNotIn(b"model_lock", (self.tmp / "workers.py-lock.db").read_bytes())

    def test_python_pipelines_that_wait(self):
        answers = {
            "healthy": ("thread", {"camera"}, "camera"),
            "threads": ("thread", {"upload"}, "upload"),
            "pipe": ("thread", {"encode"}, "encode"),
            "pool": ("thread", {"fetcher_0", "fetcher_1", "fetcher_2"}, "fetch"),
            "shared-lock": ("lock", {"write_frames"}, "write_frames"),
            "hung": ("stuck", {"upload"}, "upload"),
            "deadlock": ("stuck", {"tracker", "writer"}, "cross"),
            "paced": ("source", {"player"}, "keep_time"),
        }
        for (program, case), report in self.reports(*(("pipelines.py", case) for case in answers)).items():
            with self.subTest(case):
                self.expect(report, *answers[case], marked(program, "guilty", case))

    def test_native_pipelines(self):
        reports = self.reports(*(("native", case) for case in ("lock", "queue", "hung", "work")))
        for case, answer in {"lock": ("lock", WORKERS, "detect"), "queue": ("thread", {"writer"}, "store"),
                             "hung": ("stuck", {"writer"}, "store")}.items():
            with self.subTest(case):
                self.expect(reports["native", case], *answer, marked("native.c", "guilty", case))
        self.assertEqual(reports["native", "lock"]["bottleneck"]["wait_site"]["line"],
                         marked("native.c", "waits", "lock"))
        self.expect_work(reports["native", "work"], "writer", "compress")

    def test_a_thread_beside_the_pipeline_that_hogs_the_gil(self):
        (report,) = self.reports(("pipelines.py", "hog")).values()
        self.expect(report, "gil", {"housekeeping"}, "suppress_boxes", marked("pipelines.py", "guilty", "hog"))

    def test_a_python_loop_beside_the_pipeline_costs_it_the_gil(self):
        (report,) = self.reports(("pipelines.py", "loop")).values()
        self.expect(report, "gil", {"counter"}, "count_boxes")

    def test_a_probe_that_hangs_is_the_answer_though_the_camera_goes_on(self):
        target = self.start(PYTHON, PROGRAMS.parent / "stages" / "cameras.py", "probe", "infer.src", 10**7,
                            "videotestsrc is-live=true ! queue name=before leaky=downstream ! identity name=infer ! "
                            "fakesink async=false")
        self.assertEqual(target.stdout.readline(), f"{target.pid}\n")
        self.expect(self.report(self.record(target, "hung.db")), "stuck", {"before:src"}, "sleep")

    def test_processes_that_crowd_one_core(self):
        (report,) = self.reports(("pipelines.py", "core")).values()
        self.expect(report, "core", {"housekeeping"}, "suppress_boxes", marked("pipelines.py", "guilty", "core"))


class AsAUser(Holdups):
    before = FIRST + NOBODY if os.geteuid() == 0 else []

    def test_the_workers_give_the_same_answers_with_no_wake_ups(self):
        self.check_workers()


class WithoutPerf(Holdups):
    under = [BUILD / "tests" / "programs" / "states" / "waits", "no-perf"]

    def test_the_workers_give_the_same_answers_from_samples_alone(self):
        self.check_workers()

    def test_a_camera_that_mostly_sleeps_but_meets_a_full_queue_sets_no_pace(self):
        (report,) = self.reports(("pipelines.py", "nearly")).values()
        found = self.expect(report, "thread", {"upload"}, "upload", marked("pipelines.py", "guilty", "nearly"))
        self.assertNotIn("Each such wait", found["evidence"], "samples cannot tell one sleep from the next")
