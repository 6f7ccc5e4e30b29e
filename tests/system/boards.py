"""Fake boards and fake GPU processes, in namespaces where no other process or device shows."""

import os
import subprocess
import sys
import unittest
from pathlib import Path

from harness import BUILD, PATIENCE, ROOT, SANITIZED, Case

FILES = ROOT / "tests" / "fixtures" / "boards"
PROBE = SANITIZED.parent / "tests" / "programs" / "board" / "probe"
FAKE_NVML = {"LD_LIBRARY_PATH": str(BUILD / "tests" / "board")}
POSE = [sys.executable, "-S", str(ROOT / "tests" / "programs" / "board" / "pose.py")]
MEMINFO = "MemTotal:        8388608 kB\nMemFree:          102400 kB\nMemAvailable:    5242880 kB"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

# An empty /dev but for plain files with the devices' names, and none of this machine's CUDA.
SET_UP = """
mkdir dev && touch dev/null && mount --bind /dev/null dev/null && mount --rbind dev /dev
mkdir -p /dev/nvgpu/igpu0
for node in nvidia0 nvidiactl nvidia-uvm nvgpu/igpu0/ctrl; do echo x > /dev/$node; done
for folder in /usr/local/cuda* /usr/local/lib/python3*/*-packages/nvidia /opt/cuda; do
    [ -d "$folder" ] && mount -t tmpfs none "$folder"
done
for file in /usr/lib/*/libcupti.so* /usr/lib/*/libnvidia-ml.so* /usr/lib64/libnvidia-ml.so*; do
    [ -f "$file" ] && mount --bind /dev/null "$file"
done
echo ready
exec cat
"""


def lay_out(name, root):
    """Makes the board's files under root, with this machine's own account of CPU time."""
    lines = (FILES / f"{name}.tree").read_text().splitlines() + ["proc/stat -> /proc/stat", f"proc/meminfo = {MEMINFO}"]
    for line in lines:
        if not line.startswith("#"):
            path, sign, content = line.split(" ", 2)
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            if sign == "->":
                (root / path).symlink_to(content)
            else:
                (root / path).write_text(content.replace("\\n", "\n").replace("\\0", "\0") + "\n")
    return root


def rows(text, kind):
    return [line.split("\t")[1:] for line in text.splitlines() if line.startswith(kind + "\t")]


class Isolated(Case):
    """Each test has a pid and a mount namespace of its own. Pids are that namespace's."""

    def setUp(self):
        super().setUp()
        self.tmp.chmod(0o755)
        holder = self.start("unshare", "-pf", "--mount-proc", "sh", "-c", SET_UP,
                            stderr=subprocess.DEVNULL)
        if holder.stdout.readline() != "ready\n":
            raise unittest.SkipTest("needs the right to make namespaces")
        spaces = f"/proc/{holder.pid}/ns"
        self.enter = ["nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        self.env = {"PATH": os.environ["PATH"], "DSTOP_BOARD_ROOT": str(self.tmp / "board")}
        (self.tmp / "board" / "proc").mkdir(parents=True)
        (self.tmp / "board" / "proc" / "stat").symlink_to("/proc/stat")
        (self.tmp / "board" / "proc" / "meminfo").write_text(MEMINFO + "\n")
        self.cuda = [f"map:{self.library('lib/libcuda.so.1')}", "hold:/dev/nvidia0"]

    def board(self, name):
        self.env["DSTOP_BOARD_ROOT"] = str(lay_out(name, self.tmp / name))
        return self.tmp / name

    def library(self, path):
        """Any shared library for this machine will do, since it is never loaded."""
        path = self.tmp / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((BUILD / "agent.so").read_bytes())
        return path

    def public(self, program):
        """A copy that any user may run."""
        copy = self.tmp / Path(program).name
        if not copy.exists():
            copy.write_bytes(Path(program).read_bytes())
            copy.chmod(0o755)
        return copy

    def inside(self, *command, **env):
        return self.start(*self.enter, *command, env={**self.env, **env})

    def pose(self, *steps, under=(), **env):
        """Returns the pids of the chain of processes, from the top down."""
        line = self.inside(*under, *POSE, *steps, **env).stdout.readline()
        self.assertTrue(line.endswith("\n"))
        return [int(pid) for pid in line.split()]

    def call(self, *command, status=0, **env):
        done = subprocess.run([*self.enter, *map(str, command)], env={**self.env, **env}, text=True,
                              capture_output=True, stdin=subprocess.DEVNULL, errors="replace",
                              timeout=120 * PATIENCE)
        self.assertNotRegex(done.stderr, "Sanitizer|runtime error:")
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout
