"""No seccomp filter kills a target for what dstop does, and harmless ones keep nothing from it."""

import os
import resource
import signal
import subprocess
import unittest
from pathlib import Path

from harness import DSTOP, PATIENCE, wait_for
from ordinary import (FORKING, HARMLESS_LIBRARY, NEEDED, ORDINARY, WATCH, Ordinary, calls_since_again, child_of,
                      has_agent)
from recording import RUN, notes, one, rows

X86 = os.uname().machine == "x86_64"
NUMBERS = [*range(337 if X86 else 295), *range(424, 470)]  # those between are never assigned
REBOOT, SCHED_SETSCHEDULER = (169, 144) if X86 else (142, 119)
FCHMOD = next(number for number, (_, name) in NEEDED.items() if name == "fchmod")
# Without this right dstop cannot read filters, as on the kernels of L4T.
BLIND = ["setpriv", "--bounding-set=-sys_admin"]
needs_filter_reading = unittest.skipUnless(
    os.geteuid() == 0 and "Seccomp:\t0" in Path("/proc/self/status").read_text(),
    "needs root with no seccomp filter of its own")


def no_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@needs_filter_reading
class List(Ordinary):
    STEPS = ("thread", f"fork:{HARMLESS_LIBRARY}", "drop-root")

    def watched(self, *command):
        watcher = self.ready(WATCH, "calls", *FORKING, *command, env=self.environment(FAKE_CUPTI_LOG=""))
        return watcher, child_of(child_of(watcher.pid))

    def ordinary_calls(self, before, windows):
        watcher, pid = self.watched(*before, ORDINARY)
        if windows:
            self.assertGreater(self.frames(self.record(pid, seconds=0.3 * PATIENCE)), 0)
            recorder = self.begin(pid)
            self.await_capture("SELECT count(*) FROM ranges")
        for step in self.STEPS:
            self.take(watcher, step)
        self.assert_exits_cleanly(watcher)
        if windows:
            self.finish(recorder, interrupt=False)
        return calls_since_again(self.tmp / "calls")

    def pipeline_calls(self):
        """Of a window with GStreamer and the fake CUDA, in a program that is already running."""
        watcher, pid = self.watched(*self.script("""
            gst, gpu = ctypes.CDLL("libgstreamer-1.0.so.0"), cuda()
            gst.gst_init(None, None); gst.gst_parse_launch.restype = ctypes.c_void_p
            pipeline = gst.gst_parse_launch(b"videotestsrc is-live=true ! queue ! fakesink", None)
            gst.gst_element_set_state(ctypes.c_void_p(pipeline), 4)
            ctypes.CDLL(None).usleep(1)  # the fake's own, whenever a wait finds it busy
            say("ready"); frames(gpu)"""))
        self.record(pid, "--no-cupti", "--no-elements", seconds=0.3 * PATIENCE)
        own = calls_since_again(self.tmp / "calls")
        watcher.send_signal(signal.SIGUSR1)
        self.assertGreater(one(self.record(pid, seconds=0.5 * PATIENCE), "SELECT count(*) FROM kernels"), 0)
        return calls_since_again(self.tmp / "calls") - own

    def test_it_is_what_attach_and_the_agent_really_do(self):
        own = self.ordinary_calls([], False)
        seen = self.ordinary_calls([], True) | self.ordinary_calls(RUN, True) | self.pipeline_calls()
        self.assertEqual(seen - own - set(NEEDED), set(), "add these to capture/attach/syscalls.c")
        self.assertEqual([name for number, (user, name) in NEEDED.items() if user == "agent" and number not in seen],
                         [], "these are no longer needed")


@needs_filter_reading
class Sweep(Ordinary):
    """Each system call is denied in turn, to a process of its own."""

    def start_all(self, numbers, command):
        targets = {number: self.start(*command(f"deny:{number}"), preexec_fn=no_core, stderr=subprocess.DEVNULL)
                   for number in numbers}
        return {number: target for number, target in targets.items() if target.stdout.readline() == "ready\n"}

    def await_outcome(self, target, refused):
        """Attaches take turns, and many take a while. One that is to be refused may be recorded first."""
        def known():
            return target.poll() is not None or self.await_capture(f"""SELECT 1 + EXISTS (
                SELECT 1 FROM notes WHERE pid = {target.pid} UNION ALL
                SELECT 1 FROM coverage WHERE pid = {target.pid} AND source = 'ranges' AND NOT {refused})""") == 2
        wait_for(known, f"{target.args} to be recorded or refused")

    def survivors(self, numbers, command, during=None, record=True):
        targets = self.start_all(numbers, command)
        recorder = self.begin(",".join(str(target.pid) for target in [self.ordinary(), *targets.values()])) \
            if record else None
        for number, target in targets.items():
            if during:
                self.ask(target, during(f"deny:{number}"))
        if recorder:
            for number, target in targets.items():
                self.await_outcome(target, number in NEEDED)
            self.await_new_frames()
            capture = self.finish(recorder)
            recorded = {pid for pid, in rows(capture, "SELECT DISTINCT pid FROM ranges")}
            told = {pid for pid, in rows(capture, "SELECT pid FROM notes WHERE text LIKE '%seccomp%'")}
            for number, target in targets.items():
                if target.poll() is None:
                    self.assertTrue(target.pid in (told if number in NEEDED else recorded), (
                        number, rows(capture, "SELECT text FROM notes WHERE pid = ?", target.pid),
                        rows(capture, "SELECT * FROM coverage WHERE pid = ?", target.pid)))
        for target in targets.values():
            target.stdin.close()
        lived = {number for number, target in targets.items() if target.wait(60 * PATIENCE) == 0}
        self.doCleanups()
        self.setUp()
        return lived

    def sweep(self, alone, under, during=None, numbers=NUMBERS, spared=()):
        size, tried = 120 if PATIENCE == 1 else 20, 0
        for at in range(0, len(numbers), size):
            fit = self.survivors(numbers[at:at + size], alone, during, record=False) - set(spared)
            self.assertEqual(self.survivors(sorted(fit), under, during), fit)
            tried += len(fit)
        self.assertGreater(tried, len(numbers) * 2 // 3)

    @staticmethod
    def started(deny):
        return [ORDINARY, deny, "exec", ORDINARY, "pace:50"]

    def test_late(self):
        self.sweep(self.started, self.started)

    def test_under_run(self):
        self.sweep(self.started, lambda deny: [*RUN, *self.started(deny)])

    def test_around_run(self):
        """dstop is a program too, and cannot start without memory. It then stays out."""
        own = [number for number, (_, name) in NEEDED.items() if name in ("getrandom", "brk")]
        self.sweep(self.started, lambda deny: [ORDINARY, deny, "exec", *RUN, ORDINARY, "pace:50"], spared=own)

    def test_a_filter_that_the_program_installs_in_the_window(self):
        for before in ([], RUN):
            self.sweep(lambda deny: [ORDINARY, "pace:50"], lambda deny: [*before, ORDINARY, "pace:50"],
                       during=lambda deny: deny, numbers=[*sorted(NEEDED), REBOOT])


@needs_filter_reading
class Judgement(Ordinary):
    def verdicts(self, pid, under=()):
        """What the recorder and the doctor say, which must agree."""
        program = [*under, DSTOP]
        recorded = self.dstop(*program[1:], "record", "-p", pid, "-d", 0.1 * PATIENCE, "-f", binary=program[0],
                              status=None)
        doctor = self.dstop(*program[1:], "doctor", "-p", pid, binary=program[0], status=None)
        self.assertEqual(recorded.returncode, doctor.returncode, recorded.stderr + doctor.stdout)
        if recorded.returncode == 0:
            self.assertGreater(self.frames(self.tmp / "capture.db"), 0)
            return None
        self.assertIn(recorded.stderr.removeprefix("dstop: "), doctor.stdout)
        return recorded.stderr

    def test_systemds_filter_against_resources_keeps_nothing_back(self):
        for before in ([], RUN):
            target = self.ordinary(f"deny:{SCHED_SETSCHEDULER}", "exec", ORDINARY, before=before)
            self.assertIsNone(self.verdicts(target.pid))
            self.assert_exits_cleanly(target)

    def test_a_lethal_filter_is_named(self):
        for before in ([], RUN):
            target = self.ordinary(f"deny:{FCHMOD}", "exec", ORDINARY, before=before)
            self.assertIn("would kill it for fchmod", self.verdicts(target.pid))
            self.assertIn("cannot read", self.verdicts(target.pid, BLIND))
            self.assert_exits_cleanly(target)

    def test_a_knock_from_before_the_filter_opens_no_window(self):
        target = self.ordinary("pace:600000", before=RUN)
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM coverage WHERE source = 'ranges'")
        recorder.send_signal(signal.SIGSTOP)
        self.take(target, f"deny:{FCHMOD}")
        self.take(target, "push:frame")
        recorder.send_signal(signal.SIGCONT)
        self.await_capture("SELECT count(*) FROM notes WHERE text LIKE '%seccomp%'")
        self.finish(recorder)
        self.assert_exits_cleanly(target)

    def test_a_window_that_closes_just_after_the_agent_has_left_says_so(self):
        for before in ([], RUN):
            target = self.ordinary(before=before)
            recorder = self.begin(target)
            self.await_new_frames()
            recorder.send_signal(signal.SIGSTOP)
            self.take(target, f"deny:{REBOOT}")
            recorder.send_signal(signal.SIGINT)
            recorder.send_signal(signal.SIGCONT)
            capture = self.finish(recorder, interrupt=False)
            if not rows(capture, "SELECT * FROM losses"):  # as when dstop was slow enough to enter again
                self.assertIn("again, after its agent had to leave", notes(capture)["not-traced"])
            self.assert_exits_cleanly(target)

    def test_a_filter_of_dstops_own_says_nothing_of_another(self):
        target = self.ordinary(f"deny:{FCHMOD}")
        self.assertIn("cannot read", self.verdicts(target.pid, [ORDINARY, f"refuse:{REBOOT}", "exec"]))
        self.assertFalse(has_agent(target.pid))

    def test_dockers_profile_where_filters_cannot_be_read(self):
        def container(*command):
            outer = self.ready("unshare", "-pfm", "--mount-proc", "sh", "-c",
                               'mount -t tmpfs none /run && : >/run/.containerenv && exec "$@"', "sh", *command)
            return child_of(outer.pid)

        profile = [ORDINARY, f"refuse:{REBOOT}", "exec"]
        self.assertIsNone(self.verdicts(container(*profile, ORDINARY), BLIND))
        self.assertIsNone(self.verdicts(container(*profile, *RUN, ORDINARY), BLIND))
        self.assertIn("cannot read", self.verdicts(container(*profile, ORDINARY, f"deny:{FCHMOD}"), BLIND))
        privileged = container(*FORKING, ORDINARY, f"deny:{FCHMOD}")
        self.assertIn("cannot read", self.verdicts(child_of(privileged), BLIND))

    def test_run_tries_the_filter_that_it_has(self):
        for number, words in ((REBOOT, "^$"), (FCHMOD, "without the agent.*would kill it for fchmod")):
            outer = self.ready(ORDINARY, f"deny:{number}", "exec", *FORKING, *RUN, ORDINARY, stderr=subprocess.PIPE)
            pid = child_of(outer.pid)
            self.assertEqual(has_agent(pid), number == REBOOT)
            self.assertEqual(self.verdicts(pid, BLIND) is None, number == REBOOT)
            self.assert_exits_cleanly(outer)
            self.assertRegex(outer.stderr.read(), words)

    def test_a_command_that_inherits_dstops_filter(self):
        for number in (REBOOT, next(number for number, (_, name) in NEEDED.items() if name == "membarrier")):
            recorder = self.ready(ORDINARY, f"deny:{number}", "exec", DSTOP, "record", "-f", "--", ORDINARY,
                                  stderr=subprocess.PIPE)
            wait_for(lambda: (self.tmp / "capture.db").exists(), "the capture")
            self.await_capture("SELECT count(*) FROM " + ("ranges" if number == REBOOT else "notes WHERE id = 'not-traced'"))
            self.take(recorder, "thread")
            self.assert_exits_cleanly(recorder)
            self.assertNotIn("target-died", notes(self.tmp / "capture.db"))
            (self.tmp / "capture.db").unlink()
