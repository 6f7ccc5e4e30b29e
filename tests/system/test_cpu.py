"""When each thread was on a CPU, with every level of rights."""

import subprocess
import unittest
from collections import namedtuple

from boards import rows
from harness import PATIENCE, SANITIZED, Case, needs_root

FOLLOW = SANITIZED.parent / "tests" / "programs" / "board" / "follow"
BURN_MS = 60
Thread = namedtuple("Thread", "exact_ms sampled_ms")


class Threads(Case):
    def follow(self, rights, work, under=()):
        done = subprocess.run([*under, FOLLOW, rights, work], capture_output=True, text=True,
                              timeout=120 * PATIENCE)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.notes = dict(rows(done.stdout, "note"))
        if rights != "none" and "its threads" in self.notes.get("cpu-sampled", ""):
            raise unittest.SkipTest(self.notes["cpu-sampled"])
        covered_ns, elapsed_ns = map(int, rows(done.stdout, "covered")[0])
        self.assertLessEqual(covered_ns, elapsed_ns)
        self.lost = sum(int(row[0]) for row in rows(done.stdout, "loss"))
        self.count = len(rows(done.stdout, "thread"))
        threads = {}
        for name, exact_ns, sampled_ns, lane_rows, end_ns in rows(done.stdout, "thread"):
            self.assertLessEqual(int(lane_rows), 1, f"{name} was on two CPUs at once")
            self.assertLessEqual(int(end_ns), elapsed_ns)
            threads[name] = Thread(int(exact_ns) / 1e6, int(sampled_ns) / 1e6)
        return threads

    def assert_burned(self, milliseconds):
        """A virtual machine's thread can be on a CPU that the host has taken away."""
        self.assertGreater(milliseconds, BURN_MS * 0.8)
        self.assertLess(milliseconds, BURN_MS * 2.5 * PATIENCE)

    @needs_root
    def test_root_sees_every_thread_from_its_birth(self):
        threads = self.follow("all", "come-and-go")
        self.assert_burned(threads["renamed"].exact_ms)
        self.assert_burned(threads["late"].exact_ms)
        self.assertGreater(threads["brief"].exact_ms, 0.8)
        self.assertLess(threads["asleep"].exact_ms, 5 * PATIENCE)
        self.assertEqual((self.notes, self.lost), ({}, 0))

    def test_a_user_gets_exact_runs_after_a_threads_first_moments(self):
        threads = self.follow("own", "come-and-go")
        self.assert_burned(threads["renamed"].exact_ms)
        self.assert_burned(sum(threads["late"]))
        self.assertNotIn("cpu-sampled", self.notes)

    def test_without_perf_time_is_sampled_and_says_so(self):
        threads = self.follow("none", "come-and-go")
        self.assert_burned(threads["renamed"].sampled_ms)
        self.assert_burned(threads["late"].sampled_ms)
        self.assertEqual({thread.exact_ms for thread in threads.values()}, {0})
        self.assertIn("--cap-add PERFMON", self.notes["cpu-sampled"])

    def test_a_thread_that_never_leaves_its_cpu(self):
        for rights in ("all", "own"):
            with self.subTest(rights):
                self.assertGreater(self.follow(rights, "spin")["follow"].exact_ms, BURN_MS * 0.9)

    def test_two_thousand_threads(self):
        for rights in ("all", "none", "few"):
            with self.subTest(rights):
                self.assert_burned(sum(self.follow(rights, "crowd")["late"]))
                self.assertGreaterEqual(self.count, 2002)
                if rights == "few":
                    self.assertIn("ulimit", self.notes["cpu-sampled"])

    def test_an_overflow_is_a_loss_and_recording_goes_on(self):
        for rights in ("all", "own"):
            with self.subTest(rights):
                self.assert_burned(sum(self.follow(rights, "flood")["late"]))
                self.assertGreater(self.lost, 0)

    def test_in_a_time_namespace(self):
        under = ["unshare", "--fork", "--time", "--monotonic", "100000"]
        if subprocess.run([*under, "true"], capture_output=True).returncode:
            self.skipTest("needs the right to make a time namespace")
        self.assert_burned(self.follow("all", "come-and-go", under)["renamed"].exact_ms)
