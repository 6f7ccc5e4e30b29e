"""Following a frame of a real GStreamer pipeline, and what the report and the pages say of sick ones."""

import json
import os
import re
import shutil
import unittest

from harness import DSTOP, ROOT
from recording import FAKES, line_of, rows
from test_stages import PYTHON, StagesCase

PROGRAMS = ROOT / "tests" / "programs" / "stages"
UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
TIME = r"([\d.]+) (ns|µs|ms|s)\b"


def times_ns(text):
    return [float(number) * UNITS[unit] for number, unit in re.findall(TIME, text)]


@unittest.skipUnless(shutil.which("gst-launch-1.0"), "GStreamer is not installed")
class Pipelines(StagesCase):
    def record(self, pid, length):
        self.dstop("record", "-p", pid, "-d", length, "-o", "frames.db", "-f", binary=DSTOP)

    def show(self, keys, size="120x36", *more):
        return self.dstop("show", "frames.db", "--size", size, "--keys", keys, *more,
                          env={**os.environ, "LC_ALL": "C.UTF-8"}).stdout

    def frame(self, keys, *more):
        """Its first line, its parts, and its steps. The parts must add up."""
        page = self.show(keys, "300x50", *more).splitlines()
        self.assertIn(" = ", page[2], "\n".join(page))
        whole, parts = page[2].split(" = ")
        self.assertAlmostEqual(sum(times_ns(parts)) / times_ns(whole)[0], 1, delta=0.011)
        first = next(at for at, line in enumerate(page) if line.startswith("  step "))
        steps = [line[2:page[first].index(" on ")].strip() for line in page[first + 1:-4] if line.strip()]
        return page[1], {re.sub(TIME, "", part).strip(): times_ns(part)[0] for part in parts.split(" + ")}, steps

    def case(self, name, length="1s"):
        target = self.spawn(PYTHON, PROGRAMS / "paths.py", name)
        self.record(json.loads(target.stdout.readline())[name], length)

    def test_through_elements_threads_and_the_gpu_and_into_a_stall(self):
        target = self.spawn("env", f"LD_LIBRARY_PATH={FAKES}", PYTHON, PROGRAMS / "followed.py")
        self.assertEqual(target.stdout.readline(), "ready\n")
        self.record(target.pid, "2.5s")
        ends = [0, 2.5e9, *(time for row in rows(self.tmp / "frames.db", """
            SELECT start_ns, end_ns, (start_ns + end_ns) / 2 FROM events WHERE kind = 'probe' AND duration_ns > 3e8
            """) for time in row)]
        calm_ms = max(range(2500), key=lambda ms: min(abs(ms * 1e6 - end) for end in ends))
        calm = ["--from", f"{max(calm_ms - 400, 0)}ms", "--to", f"{calm_ms + 400}ms"]
        title, parts, steps = self.frame("/network<Enter>F", *calm)
        self.assertRegex(title, r"cam → out at [\d.]+ s: delivered")
        wanted = ["cam", "wait in before", "infer", "probe detect", "network", "cuLaunchKernel",
                  "wait: cuCtxSynchronize", "wait in out", "after the pull", "publish"]
        self.assertEqual([step for step in steps if step in wanted], wanted)
        self.assertGreater(parts["on the GPU"], 4e6)
        self.assertLess(parts["on the GPU"], 8.1e6)
        self.assertNotIn("unknown", parts)
        for keys in ("/network<Enter>]F", "/network<Enter>][F", "/network<Enter>F.,",
                     "/network<Enter>FG<Enter>F", "/network<Enter>Fgj<Enter>F"):
            self.assertEqual(self.frame(keys, *calm), (title, parts, steps), keys)

        stall = self.report("frames.db")["stalls"][0]
        line = line_of(PROGRAMS / "followed.py", "# the stall")
        at = f"{stall['at_ns'] // 10**9}.{stall['at_ns'] // 10**6 % 1000:03} s"
        self.assertRegex(self.show("6", "80x24"), rf"(?s)> +{at} +\d+ ms .*followed.py:{line}\n.*time.sleep\(0.4\)")
        self.assertRegex(self.show("6<Enter>"), r"\[1 Timeline\](?s:.*) took \d+ ms")
        self.assertRegex(self.show("0" + "h" * 120 + "x").splitlines()[-1], r" took (over )?\d+ ms")
        self.assertIn("There is no later stall", self.show("x" * 20))
        text = self.dstop("report", "frames.db").stdout
        self.assertRegex(text, r"cam → out .* \d+ stalls?\b|cam → out .*\n +\d+ stalls?\b")
        self.assertRegex(text.split("\n\n")[2], rf"\AStalls, longest first\n  At {at}, in ")
        self.assertNotRegex(text, r"(?m)cam → out .* ok$")

    def test_a_leaky_queue(self):
        self.case("leaky", "1.5s")
        endings = {self.frame("/detect<Enter>F" + "," * back)[0].split(": ")[1].split("  ")[0] for back in range(5)}
        self.assertEqual(endings, {"delivered", "dropped at before"})
        _, parts, _ = self.frame("/detect<Enter>F")
        self.assertGreater(parts["in queues"], 100e6)

        text = self.dstop("report", "frames.db").stdout
        answer, table, *_ = text.split("\n\n")
        self.assertTrue(" ".join(answer.split()).startswith("DROPPING " + self.report("frames.db")["sentence"]))
        self.assertRegex(table, r"\A +in +fps +latency +dropped\n  cam → out .* dropping at before\Z")
        self.assertRegex(text, r"max .* fill +held\n  cam .*\n(.*\n)*  before .* \d+% +\d.*\n  infer ")
        self.assertLessEqual(max(map(len, text.splitlines())), 80)
        page = self.show("3", "80x50")
        self.assertRegex(page, r"> cam → out .* dropping at before\n")
        self.assertRegex(page, r"max .* fill +held\n(.*\n)*  before .* \d+% +\d")
        self.assertRegex(self.show("3<Enter>"), r"\[1 Timeline\](?s:.*)\n in before:src")

    def test_a_probe_that_drops_is_named(self):
        self.case("discards", "0.6s")
        endings = {self.frame("/detect<Enter>F" + later)[0].split(": ")[1].split("  ")[0] for later in ("", ".")}
        self.assertEqual(endings, {"delivered", "dropped at probe detect"})

    def test_what_cannot_be_matched_is_not_guessed(self):
        self.case("container", "0.6s")
        title, _, steps = self.frame("/slow<Enter>F")
        self.assertIn("cannot be matched past pages", title)
        self.assertEqual(steps[-2:], ["encoder", "pages"])

    def test_a_long_table_keeps_its_order_and_the_stage_that_limits(self):
        fast = [f"identity name=step{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
        target = self.spawn("gst-launch-1.0", *" ! ".join(
            ["fakesrc", *fast, "work name=slow sleep=10000 say=1", "fakesink name=end async=false"]).split(), "-q")
        target.stdout.readline()
        self.record(target.pid, "0.5s")
        self.assertTrue(rows(self.tmp / "frames.db", "SELECT 1 FROM events WHERE name = 'stepz'"))
        table = self.dstop("report", "frames.db").stdout.partition("calls/s")[2].partition("\n\n")[0]
        *names, rest = [line.split()[0] for line in table.splitlines()[1:]]
        self.assertEqual(rest, "and")
        self.assertIn("slow", names)
        order = [stage["name"] for stage in self.report("frames.db")["stages"]]
        self.assertEqual(names, [name for name in order if name in names])
