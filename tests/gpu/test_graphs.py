"""--light times a graph whole where the window is open from the program's start, and nowhere else.

DSTOP_GRAPH_STARTS is the number of fresh processes. OTHER_CUPTI is as in test_versions.py.
"""

import itertools
import os
import re
import shlex
import signal
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import DSTOP
from on_gpu import CROWD, LAUNCHER, OTHERS, OnGpu, ask
from recording import notes, one, rows

STARTS = int(os.environ.get("DSTOP_GRAPH_STARTS", 100))
MIXES = ["launch graph graph", "graph new-graph update-graph", "graph odd-graph"]
MODEL = """
    model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(20))).cuda().requires_grad_(False)
    numbers = torch.rand(8, 64, device="cuda"); wanted = model(numbers); torch.cuda.synchronize()
    def made():
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()): scores = model(numbers.clone())
        return graph, scores
    graphs = [made()]; print("ready", flush=True)
    while not select.select([0], [], [], 0.001)[0]:
        graphs[1:] = [made()]
        for graph, scores in graphs:
            scores.zero_(); graph.replay()
            assert torch.allclose(scores, wanted)"""


def count(capture: Path, kind: str) -> int:
    return int(one(capture, "SELECT count(*) FROM events WHERE kind = ?", kind))


class WholeGraphs(OnGpu):
    def each(self, work: Callable[..., None], cases: list[tuple]) -> None:
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            for case, result in [(case, pool.submit(work, number, *case)) for number, case in enumerate(cases)]:
                with self.subTest(case):
                    result.result()

    def from_the_start(self, number: int, flags: list[str], *command: object) -> tuple[subprocess.Popen, Path]:
        """The program outlives the window, and a shell tells how it ends."""
        capture = self.tmp / f"start{number}.db"
        return self.ready(DSTOP, "record", "--keep", "--no-meters", "-o", capture, *flags, "--",
                          "sh", "-c", f"{shlex.join(map(str, command))}; echo status $?",
                          stderr=subprocess.DEVNULL, env={**os.environ, "MALLOC_PERTURB_": "165"}), capture

    def end_window(self, recorder: subprocess.Popen) -> None:
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.wait(60), 0)

    def assert_has_nodes(self, pid: int, *flags: str) -> None:
        capture = self.record(pid, *flags, seconds=0.1, name=f"{pid}.db")
        self.assertEqual((count(capture, "graph"), "cupti-still-on" in notes(capture)), (0, False))
        self.assertGreater(count(capture, "kernel"), 0, notes(capture))

    def come_through(self, number: int, flags: list[str], *command: object) -> None:
        """Whole graphs, then two windows in which some graphs are ones that CUPTI did not see made."""
        recorder, capture = self.from_the_start(number, ["--light", *flags], *command)
        time.sleep(0.3)
        self.end_window(recorder)
        pid = one(capture, "SELECT pid FROM streams")
        self.assert_has_nodes(pid, "--light")
        self.assert_has_nodes(pid)
        self.assertEqual(recorder.communicate("", 60)[0], "status 0\n")
        whole = 130001 <= int(re.findall(r"\d+", notes(capture)["cupti"])[0]) < 130300
        self.assertEqual(count(capture, "graph") > 0, whole, notes(capture))
        self.assertEqual(one(capture, "SELECT count(*) = 0 FROM kernels WHERE in_graph"), whole)
        if whole:
            self.assertEqual(rows(capture, "SELECT * FROM losses"), [])

    def test_busy_threads_come_through_whole_graphs_and_later_windows(self) -> None:
        libraries = [[], *(["--cupti", path] for path in OTHERS if path.endswith(".so.13"))]
        cases = [(flags, CROWD, *mix.split()) for flags in libraries for mix in MIXES]
        self.each(self.come_through, list(itertools.islice(itertools.cycle(cases), STARTS)))
        self.measured(f"{STARTS} processes from their start, on {len(libraries)} libraries")

    def test_cupti_is_still_removed_where_no_graph_ran(self) -> None:
        def start(number: int) -> None:
            recorder, capture = self.from_the_start(number, ["--light"], LAUNCHER, 1)
            time.sleep(1.2)  # a recent load would keep it in
            self.end_window(recorder)
            self.assert_has_nodes(one(capture, "SELECT pid FROM streams"))
            self.assertEqual(recorder.communicate("", 60)[0], "status 0\n")
            self.assertNotIn("cupti-stays", notes(capture))

        self.each(start, [()] * max(1, STARTS // 6))

    def test_pytorch_keeps_its_outputs(self) -> None:
        self.each(self.come_through, [([], *self.torch_script(MODEL))] * max(1, STARTS // 12))

    def test_a_late_attach_keeps_to_the_nodes(self) -> None:
        def attach(_: int, mix: str) -> None:
            target = self.ready(CROWD, *mix.split())
            self.assert_has_nodes(target.pid, "--light")
            self.assert_exits_cleanly(target)

        self.each(attach, list(itertools.islice(itertools.cycle((mix,) for mix in MIXES), STARTS)))

    def test_graphs_are_launched_while_another_thread_makes_and_destroys_others(self) -> None:
        def attach(number: int, habit: str) -> None:
            target = self.ready(CROWD, "graph", habit, env={**os.environ, "MALLOC_PERTURB_": "165"})
            self.record(target, seconds=0.5, name=f"{number}.db")
            self.assert_exits_cleanly(target)

        self.each(attach, [("odd-graph",), ("new-condition",)] * STARTS)

    def test_conditional_graphs_are_made_by_two_threads_and_beside_cuptis_own(self) -> None:
        """From the start: calls that are under way at a late attach hold no lock."""
        def start(number: int) -> None:
            recorder, capture = self.from_the_start(number, [], CROWD, "condition", "new-condition")
            time.sleep(1)
            self.end_window(recorder)
            self.assertGreater(count(capture, "kernel"), 0, notes(capture))
            self.assertEqual(recorder.communicate("", 60)[0], "status 0\n")

        self.each(start, [()] * STARTS)

    def test_each_run_has_one_bar_that_fits_the_stopwatch(self) -> None:
        recorder, capture = self.from_the_start(0, ["--light"], LAUNCHER, 0, "graph", 200)
        run_ns = ask(recorder, "replay")
        self.end_window(recorder)
        lengths = [length for length, in rows(capture, "SELECT end_ns - start_ns FROM events WHERE kind = 'graph'")]
        self.assertEqual(len(lengths), 37)
        self.assertTrue(run_ns / 2 < statistics.median(lengths) < run_ns, (run_ns, lengths))
