"""The real dstop records and tests an Orin's sources, from fake drivers that write the real ones' bytes."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path
from typing import Any

from boards import lay_out
from harness import BUILD, DSTOP, ROOT, SANITIZED, Case, needs_root
from recording import FAKES, notes, rows

sys.path.append(str(ROOT / "tests" / "programs" / "orin"))
import hardware  # noqa: E402
from hardware import ACK_IDLE, DECODER, DLA1, JPEG, REQUEST, RESTORING, SAVED, START, VIC  # noqa: E402

FAKE = str(BUILD / "tests" / "board" / "orin.so")
SAMPLE, RESIDENT, JOB, LOST, MS = 21, 40, 41, 42, 1_000_000
SLICES = """
    SELECT s.start, s.length, s.arg, n.value, b.event,
           (SELECT a.number FROM raw_argument a WHERE a.id = b.arguments - 1)
    FROM raw_slice s JOIN raw_label b ON b.id = s.label JOIN raw_lane l ON l.id = s.lane
    JOIN raw_meter m ON m.id = l.owner JOIN raw_text k ON k.id = m.key LEFT JOIN raw_text n ON n.id = b.name
    WHERE k.value = ? AND b.kind = ? ORDER BY s.start"""


@unittest.skipUnless(os.stat("/proc/self/ns/pid").st_ino == 0xEFFFFFFC, "needs the host's pid namespace")
class Orin(Case):
    def setUp(self) -> None:
        super().setUp()
        self.board = lay_out("jetpack6-orin", self.tmp / "board")
        hardware.install(self.board)
        self.hardware = hardware.Hardware(self.board, FAKE)
        self.capture = self.tmp / "capture.db"
        self.target = self.start("cat").pid
        self.env = {**os.environ, "DSTOP_BOARD_ROOT": str(self.board), "LD_PRELOAD": FAKE, "TMPDIR": str(self.tmp),
                    "PYTHONDONTWRITEBYTECODE": "1",
                    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}

    def begin(self, *command: object, **env: str) -> Any:
        command = command or (SANITIZED, "record", "-p", self.target, "-d", "10m", "-f")
        recorder = self.start(*command, stderr=subprocess.PIPE, env={**self.env, **env})
        self.assertIn("Recording", recorder.stderr.readline())
        return recorder

    def finish(self, recorder: Any) -> str:
        time.sleep(0.1)  # the fake moves records into the ring on a thread
        recorder.send_signal(signal.SIGINT)
        said: str = recorder.stderr.read()
        self.assertEqual(recorder.wait(), 0, said)
        return said

    def record(self, *more: object, seconds: float = 0.05, **env: str) -> dict[str, str]:
        self.dstop("record", "-p", self.target, "-d", seconds, "-f", *more, env={**self.env, **env})
        found: dict[str, str] = notes(self.capture)
        return {name: text for name, text in found.items() if name in ("no-residency", "no-engine-jobs")}

    def slices(self, key: str, kind: int) -> list[Any]:
        return list(rows(self.capture, SLICES, key, kind))

    def take_turns(self, *pids: int) -> None:
        """Each holds the GPU for 2 ms, and a switch takes 1 ms."""
        began_ns = time.monotonic_ns()
        time.sleep(0.003 * len(pids))
        for index, pid in enumerate(pids):
            at_ns = began_ns + 3 * MS * index
            steps = (RESTORING, 0), (START, 0.5), (REQUEST, 2), (ACK_IDLE, 2.5), (SAVED, 2.75)
            self.hardware.entries(*((tag, pid + 7, pid, at_ns + int(ms * MS)) for tag, ms in steps))


class Recordings(Orin):
    def test_turns_and_jobs_with_gaps_and_an_unpaired_start(self) -> None:
        other = self.start("sleep", "100").pid
        recorder = self.begin()
        self.take_turns(self.target, other, self.target)
        self.hardware.sequence += 15
        self.take_turns(other)
        self.hardware.entries((START, 5, other, time.monotonic_ns()))
        self.take_turns(self.target)
        self.hardware.run(VIC, 1, 0.01)
        self.hardware.run(DLA1, 1, 0.02, "nvdla_ftrace")
        self.hardware.submit(JPEG, 2)
        self.hardware.lose(4)
        self.hardware.run(DECODER, 3, 0.005)
        self.assertRegex(self.finish(recorder), "(?s)gaps in (GPU residency|engine jobs): records came faster.*gaps in")
        turns = self.slices("gpu.residency", RESIDENT)
        ours, theirs = (self.target, "cat", self.target + 7), (other, "sleep", other + 7)
        self.assertEqual([turn[2:5] for turn in turns], [ours, theirs, ours, theirs, ours])
        for turn in turns:
            self.assertAlmostEqual(turn[1], 2 * MS, delta=0.02 * MS)
        self.assertEqual([loss[2] for loss in self.slices("gpu.residency", LOST)], [15, 1])
        name = Path("/proc/self/comm").read_text().strip()
        for key, least_ms in ("vic.jobs", 10), ("dla1.jobs", 20), ("decoder.jobs", 5):
            [(start_ns, length_ns, _, submitter, _, pid)] = self.slices(key, JOB)
            self.assertGreater(start_ns, turns[-1][0])
            self.assertGreater(length_ns, least_ms * MS * 0.99)
            self.assertEqual((submitter, pid), (name, os.getpid()))
            self.assertEqual([loss[2] for loss in self.slices(key, LOST)], [4])
        self.assertIn((threading.get_native_id(),), rows(self.capture, "SELECT number FROM raw_argument"))
        self.assertEqual(self.slices("encoder.jobs", LOST), [])

    def test_a_full_ring_is_lost_time_and_not_a_long_turn(self) -> None:
        recorder = self.begin()
        now_ns = time.monotonic_ns()
        entries = [(RESTORING, 1, self.target, now_ns)] * 21842 + [(START, 1, self.target, now_ns)]
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        self.hardware.entries(*entries)
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        self.assertEqual(self.slices("gpu.residency", RESIDENT), [])
        self.assertEqual([loss[2] for loss in self.slices("gpu.residency", LOST)], [1])

    def test_over_current_events_are_counted_once_from_the_start(self) -> None:
        recorder = self.begin()
        for alarm, count in (1, 2), (1, 5), (3, 27394):
            (self.tmp / "count").write_text(f"{count}\n")
            (self.tmp / "count").replace(self.board / f"sys/class/hwmon/hwmon3/oc{alarm}_event_cnt")
            time.sleep(0.4)
        self.finish(recorder)
        self.assertEqual(sum(sample[2] for sample in self.slices("power.overcurrent", SAMPLE)), 7)

    def test_a_process_that_cannot_be_entered_still_gives_the_lanes(self) -> None:
        held = self.start(DSTOP, "run", "--", BUILD / "tests" / "harm" / "ordinary")
        held.stdout.readline()
        self.target = held.pid
        self.begin(DSTOP, "record", "-p", held.pid, "-d", "10m", "-o", "first.db", "--no-meters")
        self.dstop("record", "-p", held.pid, "-d", 0.05, "--no-meters", status=1, env=self.env)
        recorder = self.begin()
        self.take_turns(held.pid)
        self.assertIn("another dstop", self.finish(recorder))
        self.assertEqual([turn[2] for turn in self.slices("gpu.residency", RESIDENT)], [held.pid])

    @needs_root
    def test_in_a_pid_namespace_pids_are_matched_or_nothing_is_drawn(self) -> None:
        script = 'sleep 100 >/dev/null 2>&1 & exec "$0" record -p $! -d "$1" -f'
        inside = ["unshare", "-pf", "--mount-proc", "--kill-child", "sh", "-c", script, DSTOP]
        self.dstop(*inside[1:], 0.05, binary=inside[0], env=self.env)
        self.assertIn("--pid=host", notes(self.capture)["no-residency"])
        recorder = self.begin("unshare", "-m", "sh", "-c", 'mount --bind /proc board/proc && exec "$@"', "sh",
                              *inside, "10m")
        dstop = int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())
        sleeper = int(Path(f"/proc/{dstop}/task/{dstop}/children").read_text().split()[0])
        self.take_turns(sleeper, self.target)
        os.kill(dstop, signal.SIGINT)
        self.assertEqual(recorder.wait(), 0)
        self.assertEqual([turn[2:4] for turn in self.slices("gpu.residency", RESIDENT)], [(2, "sleep"), (0, "cat")])


class Faults(Orin):
    def only(self, found: dict[str, str], note: str, pattern: str) -> None:
        self.assertRegex(found[note], pattern)
        self.assertTrue(rows(self.capture, "SELECT 1 FROM raw_meter"))

    def test_a_lone_context_and_no_meters(self) -> None:
        self.assertEqual([text[:22] for text in self.record().values()], ["the GPU never switched"])
        self.assertEqual(self.record("--no-meters"), {})
        self.assertEqual(rows(self.capture, "SELECT * FROM raw_meter"), [])

    def test_other_machines_say_nothing(self) -> None:
        self.assertEqual(self.record(DSTOP_BOARD_ROOT=str(self.tmp / "none")), {})
        self.assertEqual(self.record(DSTOP_BOARD_ROOT=str(lay_out("thor", self.tmp / "thor"))), {})

    def test_a_second_reader_is_told_and_gets_the_jobs(self) -> None:
        self.begin(DSTOP, "record", "-p", self.start("cat").pid, "-d", "10m", "-o", "first.db")
        recorder = self.begin()
        self.hardware.run(VIC, 1, 0.001)
        self.assertRegex(self.finish(recorder), "no GPU residency: another tool .*sudo fuser -v")
        self.assertEqual(len(self.slices("vic.jobs", JOB)), 1)

    def test_each_refusal_has_its_line(self) -> None:
        self.only(self.record(FAKE_ORIN="ring"), "no-residency", "^no GPU residency: .*make a ring.*--self-test")
        self.only(self.record(FAKE_ORIN="perf"), "no-engine-jobs", "^no engine jobs: .*(sudo|--cap-add PERFMON)")
        layout = self.board / "sys/kernel/tracing/events"
        for path in layout.glob("*/job_timestamps/format"):
            path.write_text(path.read_text().replace("begin", "start"))
        (self.board / "dev/nvgpu/igpu0/ctxsw").unlink()
        found = self.record()
        self.only(found, "no-engine-jobs", "a field is missing")
        self.only(found, "no-residency", "there is no /dev/nvgpu/igpu0/ctxsw. Run dstop on the host")
        old = self.record(DSTOP_BOARD_ROOT=str(lay_out("jetpack5-orin", self.tmp / "old")))
        self.only(old, "no-engine-jobs", "JetPack 6")

    def test_a_wrong_timer_and_a_driver_that_hangs_leave_lost_time(self) -> None:
        for fault, seconds, text in ("slow", 0.6, "nanoseconds"), ("hang", 0.1, "stopped answering"):
            self.only(self.record(seconds=seconds, FAKE_ORIN=fault), "no-residency", text)
            self.assertGreater(sum(loss[1] for loss in self.slices("gpu.residency", LOST)), seconds * 999 * MS)


class Doctor(Orin):
    def self_test(self, **env: str) -> str:
        """The fake GPU has one stream and no copies, so the first window always fails."""
        program = self.tmp / "gst-launch-1.0"
        program.write_text(f'#!/bin/sh\nexec {sys.executable} {hardware.__file__} "$@"\n')
        program.chmod(0o755)
        env = {**self.env, "PATH": f"{self.tmp}:{os.environ['PATH']}",
               "LD_LIBRARY_PATH": str(BUILD / "tests" / "board" / "driver"), **env}
        output: str = self.dstop("doctor", "--self-test", "--cupti", FAKES / "libcupti.so.13", binary=DSTOP,
                                 status=1, env=env).stdout
        return output

    @needs_root
    def test_the_self_test_proves_each_source_that_it_can_try(self) -> None:
        output = self.self_test()
        for line in ("ok +residency +dstop records", "ok +engines +dstop records",
                     r"ok +graphs +with --light",
                     r"ok +residency +[1-9]\d+ turns of the pipeline, [1-9]\d+ of a second",
                     r"ok +residency +[1-9]\d+ of \d+ kernels start and end in their own",
                     "ok +VIC +30 frames gave 30 VIC jobs", "WARN +codecs +not tested", "ok +no harm"):
            self.assertRegex(output, line)

    @needs_root
    def test_the_self_test_refutes_a_clock_that_is_off_and_jobs_that_do_not_come(self) -> None:
        for path in self.board.glob("sys/kernel/tracing/events/tegra/job_submit/format"):
            path.write_text(path.read_text().replace("offset:40", "offset:16"))
        output = self.self_test(FAKE_ORIN="skew")
        self.assertRegex(output, r"FAIL +residency +\d+ of \d+ kernels start and end")
        self.assertRegex(output, "FAIL +VIC +gaps in engine jobs: some have times that cannot be right")
        self.assertTrue(all(Path(path).exists() for path in re.findall("kept .*: (.*)", output)))
