"""A terminal for tests: tmux on a socket of its own, which is polled and never slept on."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from harness import wait_for


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid, field="VmRSS"):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


class Pane:
    """Runs a command in `folder`. After it, the pane shows `exit=STATUS` and stays."""

    count = 0

    def __init__(self, folder, *command, size=(120, 36), **variables):
        Pane.count += 1
        self.socket = Path(folder) / f"tmux-{Pane.count}"
        self.pid_file = Path(folder) / f"pid-{Pane.count}"
        variables = {"TERM": "screen-256color", "LC_ALL": "C.UTF-8", **variables}
        line = shlex.join(["sh", "-c", f'echo $$ > {self.pid_file}; exec "$@"', "sh", "env", "-u",
                           "NO_COLOR", *(f"{name}={value}" for name, value in variables.items()),
                           *map(str, command)])
        self.tmux("-f", "/dev/null", "set", "-g", "status", "off", ";", "new-session", "-d",
                  "-c", folder, "-x", size[0], "-y", size[1], "sh", "-c",
                  f"{line}; echo exit=$?; exec cat")

    def tmux(self, *arguments):
        return subprocess.run(["tmux", "-u", "-S", str(self.socket), *map(str, arguments)],
                              check=True, capture_output=True, text=True, errors="replace",
                              stdin=subprocess.DEVNULL).stdout

    @property
    def pid(self):
        return int(wait_for(lambda: self.pid_file.exists() and self.pid_file.read_text(), "a pid"))

    def screen(self, colors=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if colors else []))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def expect(self, pattern, timeout=20):
        """Waits for the pattern to be on the screen, and returns the match."""
        return wait_for(lambda: re.search(pattern, self.screen(), re.M),
                        lambda: f"{pattern!r} on this screen:\n{self.screen()}", timeout)

    def expect_gone(self, pattern):
        wait_for(lambda: not re.search(pattern, self.screen(), re.M),
                 lambda: f"{pattern!r} to leave this screen:\n{self.screen()}")

    def quit(self):
        self.press("C-c")
        self.expect("exit=0$")

    def close(self):
        pid = self.pid
        self.tmux("kill-server")
        wait_for(lambda: not alive(pid), "the command to end with its terminal")
