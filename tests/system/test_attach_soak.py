"""First attaches of the real agent to awkward programs. DSTOP_SOAK sets how many to each."""

import itertools
import os
import random
import signal
import time
from collections import Counter

from attaching import BUSY, FULL, ROUNDS, UNTIMED, AttachCase, has_library, is_asleep, is_traced
from harness import PATIENCE, wait_for

TIMED = ("nanosleep sleep_until timed_poll ppoll select condition timed_epoll sigtimedwait "
         "timed_recv").split()
LEAST_SUCCESSES = 0.99 * ROUNDS
WAIT_MS = 700
MS = 1_000_000


def batches(modes, size):
    names = iter(modes * ROUNDS)
    while batch := list(itertools.islice(names, size)):
        yield batch


class Soak(AttachCase):
    def setUp(self):
        super().setUp()
        self.results = Counter()
        self.errors = Counter()

    def renew(self):
        """Forgets the ended targets, whose pids will be used again."""
        self.doCleanups()
        AttachCase.setUp(self)

    def attach_all(self, modes, targets, mortal=False):
        outcomes = self.attach(*(target.pid for target in targets))
        for mode, target, outcome in zip(modes, targets, outcomes):
            self.results[mode, outcome.result] += 1
            if outcome.result != "done":
                self.errors[mode, outcome.error.partition(": ")[2]] += 1
            elif not mortal:
                self.assertTrue(has_library(target.pid), mode)
        return outcomes

    def conclude(self, modes, allowed=("done",)):
        for mode in modes:
            counts = {result: count for (name, result), count in self.results.items()
                      if name == mode}
            if FULL:
                print(f"{mode}: {counts}", flush=True)
        for mode in modes:
            good = sum(self.results[mode, result] for result in allowed)
            self.assertGreaterEqual(good, LEAST_SUCCESSES, self.errors)

    def test_busy_programs(self):
        for modes in batches(BUSY, 1):
            target = self.awkward(*modes)
            self.attach_all(modes, [target])
            self.finish(target)
            self.renew()
        self.conclude(BUSY)

    def test_untimed_waits(self):
        for modes in batches(UNTIMED, 10):
            targets = [self.settled(mode) for mode in modes]
            self.attach_all(modes, targets)
            for target in targets:
                wait_for(lambda: is_asleep(target.pid), "the target to block again")
                self.finish(target)
            self.renew()
        self.conclude(UNTIMED)

    def check_waits(self, mode, lines, outcome):
        """A wait may grow by the time for which attach held it, and by the scheduler's delays.
        Starting it over would add more than half of its length."""
        for line in lines:
            began, ended = map(int, line.split()[1:])
            held = max(0, min(outcome.ended_ns, ended) - max(outcome.began_ns, began))
            self.assertGreaterEqual(ended - began, (WAIT_MS - 10) * MS, mode)
            self.assertLess(ended - began - held, 1.5 * WAIT_MS * MS, mode)

    def test_timed_waits_keep_their_length(self):
        for modes in batches(TIMED, 27 if PATIENCE == 1 else 5):
            targets = [self.settled(mode, WAIT_MS) for mode in modes]
            time.sleep(0.6 * WAIT_MS / 1000)  # not a wait for anything: the attach comes mid-wait
            outcomes = self.attach_all(modes, targets)
            seen = [[] for _ in targets]
            for target, outcome, lines in zip(targets, outcomes, seen):
                while not lines or int(lines[-1].split()[2]) < outcome.ended_ns:
                    more = os.read(target.stdout.fileno(), 65536).decode()
                    self.assertRegex(more, r"\A(waited \d+ \d+\n)+\Z", target.args)
                    lines += more.splitlines()
            for target in targets:
                target.send_signal(signal.SIGUSR1)
            for mode, target, outcome, lines in zip(modes, targets, outcomes, seen):
                self.finish(target)
                self.check_waits(mode, lines, outcome)
            self.renew()
        self.conclude(TIMED)

    def test_programs_that_end_meanwhile(self):
        chance = random.Random(1)
        for modes in batches(["exit", "exec"], 1):
            target = self.awkward(*modes, int(chance.uniform(0, 15000) * PATIENCE))
            self.attach_all(modes, [target], mortal=True)
            self.assertEqual((target.stdout.read(), target.wait()), ("ok\n", 0))
            self.renew()
        self.conclude(["exit", "exec"], allowed=("done", "gone"))

    def kill_at_each_step(self, args, helper):
        """Goes on until an attach needs fewer steps than it was allowed."""
        steps = itertools.count(1) if ROUNDS >= 1000 else itertools.chain(range(1, 14), range(14, 9999, 23))
        for kills, step in enumerate(steps):
            target = self.awkward(*args, **({"AWKWARD_ANY_ERRNO": "1"} if helper else {}))
            outcomes = self.attach(target.pid, KILL_AT=str(step),
                                   **({"KILL_HELPER": "1"} if helper else {}))
            if not helper and not outcomes:
                wait_for(lambda: has_library(target.pid), "the helper to finish alone")
            wait_for(lambda: not is_traced(target.pid), "the helper to let go")
            self.finish(target)
            self.renew()
            if outcomes:
                self.assertGreater(step, 40)
                if FULL:
                    print(f"{args[0]}: {'helper' if helper else 'dstop'} killed at {kills} steps")
                return

    def test_dstop_killed_at_each_step(self):
        for args in (["epoll"], ["nanosleep", 60000], ["vector"], ["malloc"])[:4 if FULL else 1]:
            self.kill_at_each_step(args, helper=False)

    def test_helper_killed_at_each_step(self):
        for args in (["vector"], ["nanosleep", 60000], ["read"], ["malloc"])[:4 if FULL else 2]:
            self.kill_at_each_step(args, helper=True)
