"""What each thread waits for and who wakes it, in real programs, with every level of rights."""

import os
import shutil
import sqlite3
import subprocess
import sys
import unittest
from collections import Counter, defaultdict, namedtuple
from contextlib import closing
from itertools import pairwise

from harness import BUILD, DSTOP, PATIENCE, SANITIZED, Case, needs_root

WAITS = BUILD / "tests" / "programs" / "states" / "waits"
AS_USER = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"] if os.geteuid() == 0 else []
WINDOW_S = 0.7 * PATIENCE
State = namedtuple("State", "tid state call start_ns end_ns sampled cut futex woken_by waker_tid")
# By the thread's name in waits.c: its wait, and the calls that this may be on either architecture.
REASONS = {
    "semaphore": ("lock", {"futex"}), "hung": ("lock", {"futex"}),
    "pipe": ("io", {"read"}), "udp": ("io", {"recvfrom"}), "tcp": ("io", {"poll", "ppoll"}), "input": ("io", {"read"}),
    "feeder": ("sleep", {"clock_nanosleep"}), "asleep": ("sleep", {"clock_nanosleep"}),
    "select": ("sleep", {"select", "pselect6"}), "poll": ("sleep", {"poll", "ppoll"}),
    "stopped": ("other", {None}), "waits": ("other", {"wait4"}),
}
# Two threads hold the GIL for 30 ms at a time: the other's timed wait ends five times meanwhile. The third is
# parked before they begin, since on its way there it would wait for the GIL as long as they do.
TAKING_TURNS = """
import ctypes, sys, threading
keeps_gil = ctypes.PyDLL(None)
keeps_gil.prctl(0x59616d61, ctypes.c_long(-1))  # PR_SET_PTRACER_ANY
def hold():
    while True:
        keeps_gil.usleep(30000)
sys.setswitchinterval(100)  # start() returns only once the thread has blocked
threading.Thread(target=threading.Event().wait).start()
sys.setswitchinterval(0.005)
threading.Thread(target=hold).start()
print("ready", flush=True)
hold()
"""


def share(states, *kinds):
    return (sum(s.end_ns - s.start_ns for s in states if s.state in kinds)
            / (states[-1].end_ns - states[0].start_ns))


class States(Case):
    def launch(self, *command):
        target = self.start(*command)
        self.assertEqual(target.stdout.readline(), "ready\n")
        return target

    def for_user(self, program):
        self.tmp.chmod(0o777)
        return shutil.copy(program, self.tmp)

    def record(self, target, *under, binary=SANITIZED, window_s=WINDOW_S):
        command = [*under, binary, "record", "-p", target.pid, "-d", f"{window_s}s", "--no-stacks", "-o", "states.db"]
        self.dstop(*command[1:], binary=command[0])
        return self.load()

    def load(self):
        """The states by the name of their thread."""
        threads = defaultdict(list)
        with closing(sqlite3.connect(self.tmp / "states.db")) as capture:
            self.notes = {row[0]: row[-1] for row in capture.execute("SELECT * FROM notes")}
            self.sources = {row[0] for row in capture.execute("SELECT source FROM coverage WHERE end_ns > start_ns")}
            fields = ", ".join(State._fields)
            for name, *row in capture.execute(f"SELECT thread, {fields} FROM states ORDER BY start_ns"):
                threads[name].append(State(*row))
        return threads

    def need_wakeups(self):
        if "no-wakeups" in self.notes:
            raise unittest.SkipTest(self.notes["no-wakeups"])

    def need_switches(self):
        if "cpu-sampled" in self.notes:
            raise unittest.SkipTest(self.notes["cpu-sampled"])

    def check_reasons(self, threads):
        for name, states in threads.items():
            self.assertTrue(all(a.end_ns == b.start_ns for a, b in pairwise(states)), f"{name}: {states}")
            self.assertGreater(states[-1].end_ns - states[0].start_ns, WINDOW_S * 0.5e9, name)
        for name, (kind, calls) in REASONS.items():
            states = [s for s in threads[name] if s.state not in ("running", "core")]
            self.assertGreater(share(states, kind), 0.5, f"{name}: {states}")
            self.assertLessEqual({s.call for s in states if s.state == kind}, calls, name)
            self.assertLessEqual({s.state for s in states}, {kind, "other"}, name)
        for name in ("rival-1", "rival-2"):
            self.assertGreater(share(threads[name], "running", "core"), 0.99)
            self.assertGreater(share(threads[name], "core"), 0.25)
        futexes = [{s.futex for s in threads[name] if s.state == "lock"} for name in ("semaphore", "hung")]
        self.assertEqual([len(futexes[0]), len(futexes[1]), len(futexes[0] | futexes[1])], [1, 1, 2])
        self.assertTrue(all(s.cut for s in threads["hung"]))
        self.assertGreater(len(threads["hung"]), 1, "a long wait is written in pieces")

    def check_wakers(self, threads):
        self.need_wakeups()
        self.check_reasons(threads)
        self.assertLessEqual({"states", "wakeups"}, self.sources)
        feeder = ("thread", threads["feeder"][0].tid)
        wakers = {"semaphore": feeder, "pipe": feeder, "udp": feeder, "tcp": feeder, "input": ("outside", None),
                  "feeder": ("interrupt", None), "select": ("interrupt", None)}
        for name, waker in wakers.items():
            seen = Counter((s.woken_by, s.waker_tid) for s in threads[name] if s.woken_by)
            self.assertGreater(seen[waker], seen.total() * 0.7, f"{name}: {seen}")
        self.assertEqual({s.woken_by for s in threads["hung"]}, {None})

    def with_ticks(self):
        """Input from a process that is not recorded."""
        ticker = self.start("sh", "-c", "while sleep 0.1; do echo; done")
        return ticker.stdout

    @needs_root
    def test_root_sees_reasons_and_wakers_beside_a_storm_in_another_process(self):
        self.launch(WAITS, "ping-pong")
        target = self.start(WAITS, "all", stdin=self.with_ticks())
        self.assertEqual(target.stdout.readline(), "ready\n")
        threads = self.record(target)
        self.check_wakers(threads)
        self.assertNotIn("wakeups-paused", self.notes)
        for name in ("semaphore", "pipe", "udp"):
            # The first filter holds for 250 ms, and lacks a thread that had not yet run.
            filtered_ns = threads[name][0].start_ns + 250e6 * PATIENCE
            waits = [s for s in threads[name] if s.state not in ("running", "core") and s.end_ns > filtered_ns]
            self.assertGreater(len(waits), 5, name)
            self.assertEqual([s for s in waits if not (s.woken_by or s.cut)], [], name)

    @needs_root
    def test_in_a_pid_namespace_wakers_have_its_ids(self):
        under = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        if subprocess.run([*under, "true"], capture_output=True).returncode:
            self.skipTest("needs the right to make a pid namespace")
        script = f"""exec 3<&0; mkfifo said; {WAITS} all <&3 >said & read word <said
                     {SANITIZED} record -p $! -d {WINDOW_S}s --no-stacks -o states.db </dev/null"""
        self.dstop(*under[1:], "sh", "-c", script, binary=under[0], stdin=self.with_ticks())
        threads = self.load()
        self.check_wakers(threads)
        self.assertLess(threads["feeder"][0].tid, 50)

    def test_a_user_gets_exact_times_and_sampled_reasons(self):
        target = self.launch(*AS_USER, self.for_user(WAITS), "all")
        threads = self.record(target, *AS_USER, binary=self.for_user(DSTOP))
        self.need_switches()
        if "wakeups" in self.sources:
            self.skipTest("every user may record tracepoints here")
        self.check_reasons(threads)
        self.assertIn("sudo", self.notes["no-wakeups"])
        self.assertEqual({s.woken_by for states in threads.values() for s in states}, {None})
        self.assertFalse(any(s.sampled for s in threads["rival-1"] + threads["hung"]))

    def test_without_perf_every_state_is_a_sample(self):
        threads = self.record(self.launch(WAITS, "all"), WAITS, "no-perf", window_s=WINDOW_S * 2)
        self.check_reasons(threads)
        self.assertTrue(all(s.sampled for states in threads.values() for s in states))
        self.assertIn("no-wakeups", self.notes)
        self.assertNotIn("wakeups", self.sources)

    @needs_root
    def test_a_wait_for_the_gil_is_one_wait_that_its_holder_ends(self):
        threads = self.record(self.launch(sys.executable, "-c", TAKING_TURNS))
        self.need_wakeups()
        by_tid = defaultdict(list)
        for state in (s for states in threads.values() for s in states):
            by_tid[state.tid].append(state)
        holders = [tid for tid, states in by_tid.items() if share(states, "gil") > 0.2]
        self.assertEqual(len(holders), 2, by_tid)
        self.assertEqual([share(states, "lock") for tid, states in by_tid.items() if tid not in holders], [1])
        for tid, other in (holders, holders[::-1]):
            waits = [s for s in by_tid[tid] if s.state == "gil"]
            self.assertNotIn("interrupt", {s.woken_by for s in waits})
            if "DSTOP_GUEST" in os.environ:
                self.skipTest("under emulation, a try for the GIL runs for too long to be joined")
            joined = [s for s in waits if s.end_ns - s.start_ns > 20e6 and s.waker_tid == other]
            self.assertGreater(sum(s.end_ns - s.start_ns for s in joined),
                               sum(s.end_ns - s.start_ns for s in waits) * 0.4, waits)

    @needs_root
    def test_a_storm_of_switches_is_thinned(self):
        threads = self.record(self.launch(WAITS, "ping-pong"), binary=DSTOP)
        self.need_wakeups()
        if not {"wakeups-paused", "states-thinned"} & set(self.notes) and len(threads["ping"]) < 4000 * WINDOW_S:
            self.skipTest("this machine is too slow for a storm")
        self.assertIn("states-thinned", self.notes)
        for name in ("ping", "pong"):
            self.assertLess(len(threads[name]), 7000 * WINDOW_S + 500)
            self.assertTrue(any(s.sampled for s in threads[name]))
            self.assertLessEqual({s.state for s in threads[name]}, {"running", "core", "lock", "other"})
