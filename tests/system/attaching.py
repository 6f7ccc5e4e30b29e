"""Starts the awkward targets of tests/programs/attach, attaches to them, and checks their health."""

import os
import select
import signal
import subprocess
import time
from collections import namedtuple
from pathlib import Path

from harness import BUILD, PATIENCE, Case, wait_for

PROGRAMS = BUILD / "tests" / "attach"
AGENT = BUILD / "agent.so"
FULL = "DSTOP_SOAK" in os.environ
ROUNDS = int(os.environ.get("DSTOP_SOAK", "3"))
BUSY = ("malloc malloc-threads dlopen vector storm storm-wait storm-aside two-waits fork "
        "fork-threads spawn threads").split()
UNTIMED = "read recv accept poll epoll pause sigsuspend sigwait semaphore waitpid".split()
Outcome = namedtuple("Outcome", "result began_ns ended_ns error")


def has_library(pid):
    return any("memfd:attach-test" in (task / "maps").read_text()
               for task in Path(f"/proc/{pid}/task").iterdir())


def is_traced(pid):
    return "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text()


def is_asleep(pid, state="S"):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == state


class AttachCase(Case):
    def launch(self, *command, **options):
        target = self.start(*command, **options)
        self.assertEqual(os.read(target.stdout.fileno(), 6), b"ready\n")
        return target

    def awkward(self, *args, **environment):
        return self.launch(PROGRAMS / "awkward", *args, env={**os.environ, **environment})

    def settled(self, *args, **environment):
        target = self.awkward(*args, **environment)
        # Any target may pass through D on its way there, while the disk reads its code.
        state = {"vfork": "D", "no-main": "Z"}.get(args[0], "S")
        wait_for(lambda: is_asleep(target.pid, state), "the target to block")
        return target

    def attach(self, *pids, library=AGENT, prefix=(), **environment):
        """The outcome for each pid; none if the attaching program was killed."""
        done = subprocess.run([*prefix, PROGRAMS / "load", library, *map(str, pids)], text=True,
                              stdout=subprocess.PIPE, env={**os.environ, **environment},
                              timeout=60 * PATIENCE)
        self.assertIn(done.returncode, (0, -signal.SIGKILL) if "KILL_AT" in environment else (0,))
        found = {}
        for line in done.stdout.splitlines():
            pid, result, began, ended, error = line.split(" ", 4)
            found[int(pid)] = Outcome(result, int(began), int(ended), error)
        return [] if done.returncode else [found[pid] for pid in pids]

    def finish(self, target, pid=None):
        """Asks it to end, again if it was just about to block, and returns the lines before "ok"."""
        deadline, output = time.monotonic() + 30 * PATIENCE, b""
        while not output.endswith(b"ok\n"):
            self.assertLess(time.monotonic(), deadline, f"{target.args} hangs")
            try:
                os.kill(pid or target.pid, signal.SIGUSR1)
            except ProcessLookupError:
                pass
            if select.select([target.stdout], [], [], 0.2)[0]:
                if not (more := os.read(target.stdout.fileno(), 65536)):
                    break
                output += more
        *lines, last = output.decode().splitlines() or [""]
        self.assertEqual((last, target.wait(30 * PATIENCE)), ("ok", 0), target.args)
        target.stdin.close()
        target.stdout.close()
        return lines
