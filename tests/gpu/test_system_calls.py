"""The system calls that the real CUPTI makes in a target are on dstop's list."""

import signal
import time

from on_gpu import LAUNCHER, OnGpu
from ordinary import FORKING, NEEDED, WATCH, calls_since_again, child_of
from recording import one


class List(OnGpu):
    def test_it_has_what_cupti_adds_to_a_running_program(self):
        for words in ([], ["graph"]):
            watcher = self.ready(WATCH, "calls", *FORKING, LAUNCHER, 1, *words)
            pid = child_of(child_of(watcher.pid))
            watcher.send_signal(signal.SIGUSR1)
            time.sleep(1)
            for _ in range(2):
                self.assertGreater(one(self.record(pid), "SELECT count(*) FROM kernels"), 0)
            seen = calls_since_again(self.tmp / "calls")
            self.measured(f"system calls in two windows: {sorted(seen)}")
            self.assert_exits_cleanly(watcher)
            with self.subTest(words):
                self.assertEqual(seen - set(NEEDED), set(), "add these to capture/attach/syscalls.c")
