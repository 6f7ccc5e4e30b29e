"""A terminal for tests: tmux on a socket of its own, which is polled and never slept on."""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from harness import wait_for

# A hang-up brings SIGCONT, which can cancel the stop that LeakSanitizer then waits for without end.
NO_LEAK_CHECK = "export ASAN_OPTIONS=detect_leaks=0;"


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
    """Runs a command in `folder`. After it, the pane shows `exit=STATUS` and stays.

    A variable that is None is taken out of the command's environment."""

    count = 0

    def __init__(self, folder, *command, size=(120, 36), **variables):
        Pane.count += 1
        self.socket = Path(folder) / f"tmux-{Pane.count}"
        self.pid_file = Path(folder) / f"pid-{Pane.count}"
        variables = {"TERM": "screen-256color", "LC_ALL": "C.UTF-8", "NO_COLOR": None,
                     "COLORFGBG": None, **variables}
        line = shlex.join(["sh", "-c", f'echo $$ > {self.pid_file}; exec "$@"', "sh", "env",
                           *(f"-u{name}" for name, value in variables.items() if value is None),
                           *(f"{name}={value}" for name, value in variables.items()
                             if value is not None), *map(str, command)])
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

    def mouse(self, button, x, y):
        """Sends xterm's report of a press at a cell, counted from 0."""
        self.type(f"\033[<{button};{x + 1};{y + 1}M")

    def state(self, name):
        return self.tmux("display", "-p", f"#{{{name}}}").strip()

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def expect(self, pattern, timeout=20):
        """Waits for the pattern to be on the screen, and returns the match."""
        return wait_for(lambda: re.search(pattern, self.screen(), re.M),
                        lambda: f"{pattern!r} on this screen:\n{self.screen()}", timeout)

    def row(self, label):
        """Waits for the first row whose label matches, and returns its time area."""
        return self.expect(rf"^[^│\n]*{label}[^│\n]*│(.*)$")[1]

    def settled(self):
        """The screen once two looks in a row agree, so that it is not half a frame."""
        return wait_for(lambda: (first := self.screen()) == self.screen() and first, "a still screen")

    def expect_gone(self, pattern):
        wait_for(lambda: not re.search(pattern, self.screen(), re.M),
                 lambda: f"{pattern!r} to leave this screen:\n{self.screen()}")

    def quit(self):
        self.press("C-c")
        self.expect("exit=0$")

    def hang_up(self):
        """A sanitized command needs NO_LEAK_CHECK for this."""
        self.tmux("kill-server")
        self.socket.unlink(missing_ok=True)

    def close(self):
        if not self.socket.exists():
            return
        pid, shell = self.pid, self.state("pane_pid")
        try:
            with suppress(ProcessLookupError, FileNotFoundError):
                if f"PPid:\t{shell}\n" in Path(f"/proc/{pid}/status").read_text(errors="replace"):
                    os.kill(pid, signal.SIGHUP)
                    wait_for(lambda: not alive(pid), "the command to end")
        finally:
            self.hang_up()


def open_pane(case, *command, **options):
    """A pane in the test's folder, which is closed when the test ends."""
    pane = Pane(case.tmp, *command, **options)
    case.addCleanup(pane.close)
    return pane
