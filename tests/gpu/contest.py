"""Processes that take turns at the same work, each under another tracer, for bench_overhead.py.

A peer that fails drops out with a line that says why, and the others go on.
"""

import itertools
import os
import random
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness import DSTOP
from on_gpu import NSYS

START_S, ANSWER_S = 120, 30
NO_SAMPLES = ("-s", "none", "--cpuctxsw=none")
order = random.Random(1)
sessions = (f"bench{os.getpid()}n{number}" for number in itertools.count())


def nsys(*words: str, check: bool = True) -> None:
    subprocess.run([str(NSYS), *words], check=check, capture_output=True, timeout=ANSWER_S)


class Contest(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.each: dict[str, subprocess.Popen] = {}
        self.sessions: dict[str, str] = {}

    def start(self, name: str, *command: object) -> None:
        process = self.each[name] = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            bufsize=0, start_new_session=True)
        self.callback(self.end, process)

    def start_nsys(self, name: str, verb: str, *words: object) -> None:
        """The verb is `profile`, or `launch` for one that does not collect yet. No report is made."""
        if not NSYS:
            return
        session = self.sessions[name] = next(sessions)
        self.start(name, NSYS, verb, f"--session-new={session}", "-t", "cuda,nvtx", *words)
        self.callback(self.end_nsys, session)

    @staticmethod
    def end(process: subprocess.Popen) -> None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for pipe in (process.stdin, process.stdout):
            if pipe:
                pipe.close()

    @staticmethod
    def end_nsys(session: str) -> None:
        """nsys has the program in a group of its own."""
        with suppress(subprocess.SubprocessError):
            nsys("shutdown", f"--session={session}", "--kill=sigkill")

    @contextmanager
    def forgiving(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            if name not in self.sessions and name != "profiler":
                raise
            print(f"{name} dropped out: {error}", file=sys.stderr, flush=True)
            del self.each[name]

    def read(self, name: str, most_s: float) -> str:
        pipe = self.each[name].stdout
        assert pipe
        if not select.select([pipe], [], [], most_s)[0]:
            raise TimeoutError(f"{name} did not answer")
        if not (line := pipe.readline()):
            raise ChildProcessError(f"{name} ended early")
        return line.decode(errors="replace")

    def await_all(self) -> None:
        for name in list(self.each):
            with self.forgiving(name):
                while self.read(name, START_S) != "ready\n":
                    pass

    def ask(self, name: str, line: str) -> float:
        pipe = self.each[name].stdin
        assert pipe
        pipe.write(f"{line}\n".encode())
        while True:
            with suppress(ValueError):  # nsys has lines of its own there
                return float(self.read(name, ANSWER_S))

    def at_once(self, work: Callable[[str], None]) -> None:
        """For what is not timed."""
        with ThreadPoolExecutor(len(self.each)) as pool:
            list(pool.map(work, list(self.each)))

    def turns(self, count: int, lines: dict[str, str]) -> dict[str, list[float]]:
        """Each process's answers to its line."""
        answers: dict[str, list[float]] = {name: [] for name in lines}
        for _ in range(count):
            for name in order.sample(list(lines), len(lines)):
                if name in self.each:
                    with self.forgiving(name):
                        answers[name].append(self.ask(name, lines[name]))
        return {name: found for name, found in answers.items() if len(found) == count}

    def capture(self, name: str) -> Path:
        return Path(f"{self.each[name].pid}.db").resolve()

    @contextmanager
    def recording(self, name: str, *flags: str) -> Iterator[None]:
        """A window of dstop's, or a collection of nsys's."""
        if name in self.sessions:
            session = f"--session={self.sessions[name]}"
            nsys("start", session, *NO_SAMPLES, "-f", "true", "-o", self.sessions[name])
            yield
            nsys("stop", session, check=False)  # which fails where it cannot convert its report
            return
        command = [DSTOP, "record", "-p", self.each[name].pid, "-d", "10m", "-f", "-o", self.capture(name), *flags]
        with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as recorder:
            assert recorder.stderr
            try:
                assert "Recording" in (said := recorder.stderr.readline()), said
                yield
            finally:
                recorder.terminate()
                said = recorder.stderr.read()
        assert " 0 lost" in said, said
        time.sleep(0.1)
