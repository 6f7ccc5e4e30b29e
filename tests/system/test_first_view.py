"""The opening view of real captures, judged from the printed screen against the zoo's truth."""

import contextlib
import os
import re
import sqlite3
import subprocess
import unittest
from collections import Counter

import zoo
from harness import DSTOP, ROOT

UNITS_NS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}


def show(capture, size):
    return subprocess.check_output([DSTOP, "show", capture, "--size", size], encoding="utf-8",
                                   env={**os.environ, "LC_ALL": "C.UTF-8", "NO_COLOR": "1"})


def visible_ns(screen):
    """From the ruler's numbers, to within a column at each end."""
    base, unit, ruler = re.search(r"^ (?:([\d.]+) s \+ )?(\S*s) +│([─┬▼].*)$", screen, re.M).groups()
    ticks = [(tick.start(), float(base or 0) * 1e9 + int(tick[1]) * UNITS_NS[unit])
             for tick in re.finditer(r"┬(\d+)", ruler)]
    (first, first_ns), (last, last_ns) = ticks[0], ticks[-1]
    column_ns = (last_ns - first_ns) / (last - first)
    return first_ns - first * column_ns, first_ns + (len(ruler) - first) * column_ns


def kernels_in(capture, pid, stream, span):
    with contextlib.closing(sqlite3.connect(f"file:{capture}?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM kernels WHERE pid = ? AND stream = ? AND "
                                "start_ns BETWEEN ? AND ?", (pid, stream, *span)).fetchone()[0]


class Cameras(unittest.TestCase):
    """A real recording of two cameras at 20 fps. The first takes 100 ms over a frame, in detect."""

    def test_the_sick_camera_is_the_headline_and_its_bottleneck_is_in_sight(self):
        for size in "80x24", "120x36":
            screen = show(ROOT / "tests" / "fixtures" / "cameras.db", size)
            self.assertRegex(screen.splitlines()[1], "DROPPING .* at before")
            self.assertRegex(screen, r"20\.0 +(9\.9\d|10\.0) +2\d\d ms +\d+  dropping at before\n"
                                     r".*20\.0 +20\.0 +2\.\d\d ms +0  ok\n")
            self.assertRegex(screen, r"(?m)^> +detect +│.*\{detect +\}")
            from_ns, to_ns = visible_ns(screen)
            self.assertAlmostEqual((to_ns - from_ns) / 100e6, 3, delta=0.3)
        self.assertRegex(screen, r"(?s)(camera[01] \d+ .*cam:src.*before:src.*after:src.*state.*){2}")


@zoo.needs_zoo
class Zoo(unittest.TestCase):
    def check(self, name, size):
        screen, gpu = show(zoo.capture(name), size), zoo.gpu(name)
        span = visible_ns(screen)
        frames = (span[1] - span[0]) / 1e9 * min(zoo.truth()[name]["traced_hz"])
        self.assertTrue(2 <= frames <= 5, f"{frames:.1f} frames of the slowest model:\n{screen}")

        self.assertEqual(len(gpu["models"]), len(zoo.truth()[name]["traced_hz"]))
        wanted = Counter()
        for model in gpu["models"]:
            self.assertRegex(screen, rf"(?m)^   {re.escape(model['name'])} +\d", "its row of the table")
            # The window's edges cut a frame each.
            wanted[model["pid"], model["streams"][0]] += 2 * model["kernels"] / (model["frames"] + 2)
        for (pid, stream), kernels in wanted.items():
            self.assertGreaterEqual(kernels_in(zoo.capture(name), pid, stream, span), kernels, screen)
        streams = re.search(r"(?s)streams at once[^\n]*\n(.*?)^(?:.[▾▸]|─)", screen, re.M)[1]
        self.assertGreaterEqual(len(re.findall(r"%[│↓].*[▁-█▒\[{]", streams)), len(wanted), screen)

        for model in gpu["models"] if len(wanted) == 1 and len(gpu["models"]) > 1 else []:
            self.assertRegex(streams, rf"│.*\[{re.escape(model['name'][:4])}", "bars in a shared stream")

        busy = int(re.search(r"GPU 0 busy +<?(\d+)%", screen)[1])
        self.assertAlmostEqual(busy, 100 * gpu["use"]["busy_share"], delta=10, msg=screen)
        self.assertLessEqual(len(re.findall(r"(?m)^ ! ", screen)), 1, screen)
        self.assertNotIn("dstop-agent", screen)

    def test_it_opens_on_two_frames_and_the_work_of_every_model(self):
        for name in sorted(path.name.partition(".")[0] for path in zoo.ZOO.glob("captures/*.xz")):
            for size in "80x24", "120x36":
                with self.subTest(name, size=size):
                    self.check(name, size)
