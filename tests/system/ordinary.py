"""Drives tests/programs/harm/ordinary, and looks at what dstop has left in a process."""

import os
import select
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, DSTOP, PATIENCE, wait_for
from recording import RUN, Recording, one

HARM = BUILD / "tests" / "harm"
ORDINARY = HARM / "ordinary"
WATCH = HARM / "watch"
HARMLESS_LIBRARY = BUILD / "tests" / "attach" / "sum.so"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
WAYS = {"late": [], "run": RUN}
FORKING = ["sh", "-c", '"$@"; exit', "sh"]
NEEDED = {int(number): (user, name) for number, user, name in
          (line.split(" ", 2) for line in subprocess.check_output([WATCH], text=True).splitlines())}


def calls_since_again(log):
    return set(map(int, log.read_text().rpartition("again\n")[2].split()))


def status_kib(pid, field):
    return next(int(line.split()[1]) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
                if line.startswith(field + ":"))


def belongings(pid):
    """Its threads, its descriptors, and any pool."""
    return (len(os.listdir(f"/proc/{pid}/task")), sorted(os.listdir(f"/proc/{pid}/fd")),
            "dstop-agent-control" in Path(f"/proc/{pid}/maps").read_text())


def has_agent(pid):
    return "dstop-agent" in Path(f"/proc/{pid}/maps").read_text()


def child_of(pid):
    return int(wait_for(lambda: Path(f"/proc/{pid}/task/{pid}/children").read_text(), "a child").split()[0])


class Ordinary(Recording):
    def ordinary(self, *steps, before=(), **options):
        return self.ready(*before, ORDINARY, *steps, **options)

    def ask(self, target, step):
        self.tell(target, step)
        self.assertTrue(select.select([target.stdout], [], [], 30 * PATIENCE)[0], f"{step} hangs")
        return target.stdout.readline()

    def take(self, target, step):
        answer = self.ask(target, step)
        self.assertRegex(answer, r"^ok \d+$", f"{step}; its status is {target.poll()}")
        return int(answer.split()[1])

    def frames(self, capture):
        return one(capture, "SELECT count(*) FROM ranges WHERE name = 'frame'")

    def await_new_frames(self):
        self.await_capture("SELECT count(*) FROM ranges")
        since_ns = self.await_capture("SELECT end_ns FROM capture")
        self.await_capture(f"SELECT count(*) FROM ranges WHERE start_ns > {since_ns + 3e8 * PATIENCE}")

    def begin(self, target, *more):
        (self.tmp / "capture.db").unlink(missing_ok=True)
        return super().begin(target, *more)

    def public(self):
        """Copies of dstop and the program that any user may run."""
        self.tmp.chmod(0o777)
        return [shutil.copy(program, self.tmp) for program in (DSTOP, ORDINARY)]

    def launch(self, *command):
        """Records a command to its end, and returns the capture."""
        self.dstop("record", "-f", "--no-meters", "--", *command)
        return self.tmp / "capture.db"
