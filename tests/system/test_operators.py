"""The agent's stand-ins and its reading of the graph, on a fake of Holoscan that aborts when it is misused.

test_holoscan.py has the real SDK.
"""

import re
import unittest
from pathlib import Path

from harness import BUILD, DSTOP, Case

APPLICATION = BUILD / "tests" / "holoscan" / "application"
PATHS = {("camera", "writer"), ("camera", "tracker"), ("left", "mixer"), ("right", "mixer"), ("gauge", "display"),
         ("clip", "player")}


@unittest.skipUnless(APPLICATION.exists(), "needs a C++ compiler")
class Operators(Case):
    def launch(self, mode, *launcher):
        self.target = self.start(*launcher, APPLICATION, mode)
        self.assertEqual(self.target.stdout.readline(), "ready\n")

    def record(self, length="0.5s"):
        (self.tmp / "x.db").unlink(missing_ok=True)
        self.dstop("record", "-p", self.target.pid, "-d", length, "-o", "x.db")
        self.assertIsNone(self.target.poll())
        return {(path["source"], path["sink"]): path for path in self.report("x.db")["pipelines"]}

    def check_flowing(self, paths):
        self.assertEqual(set(paths), PATHS)
        self.assertIsNone(paths.pop(("clip", "player"))["state"])
        lossy = paths.pop(("camera", "tracker"))
        self.assertEqual((lossy["state"], lossy["dropped_at"]), ("dropping", "detector"))
        self.assertAlmostEqual(lossy["out_hz"] / lossy["in_hz"], 0.25, delta=0.05)
        self.assertLess(lossy["latency_ns"], 2_000_000, "it is taken in the turn in which it is published")
        for path in paths.values():
            self.assertEqual((path["state"], path["dropped"]), ("ok", 0), path)
            self.assertAlmostEqual(path["out_hz"] / lossy["in_hz"], 1, delta=0.1)
            self.assertGreater(path["latency_ns"], 0)

    def test_each_message_counts_once_on_its_own_flow_in_every_window(self):
        self.launch("flowing")
        self.check_flowing(self.record())
        self.check_flowing(self.record())

    def test_under_dstop_run(self):
        self.launch("flowing", DSTOP, "run", "--")
        self.check_flowing(self.record())

    def test_a_hang_from_before_the_attach_names_its_operator(self):
        self.launch("hung")
        paths = self.record("1.5s")
        self.assertEqual(set(paths), PATHS)
        self.assertIsNone(paths.pop(("clip", "player"))["state"])
        self.assertEqual({path["state"] for path in paths.values()}, {"stuck"})
        self.assertEqual(paths["camera", "tracker"]["stuck_in"], "detector")

    def test_a_graph_that_has_finished_is_not_stuck(self):
        self.launch("finished")
        self.assertEqual({ends: path["state"] for ends, path in self.record("1.5s").items()}, dict.fromkeys(PATHS))

    def test_a_graph_that_is_being_taken_down_is_asked_nothing_and_is_not_stuck(self):
        self.launch("stopping")
        paths = self.record("1.2s")
        self.assertEqual(set(paths), PATHS)
        self.assertNotIn("stuck", {path["state"] for path in paths.values()})

    def test_a_context_is_not_used_once_it_is_destroyed(self):
        self.launch("restarting")
        self.assertEqual(set(self.record()), PATHS)

    def test_a_port_that_cannot_be_seen_leaves_no_path(self):
        self.launch("unknown-port")
        self.assertEqual(self.record("0.3s"), {})

    def test_a_holoscan_that_is_only_loaded_does_not_get_the_signals(self):
        self.launch("unused")
        self.assertEqual(self.record("0.3s"), {})
        caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{self.target.pid}/status").read_text())
        self.assertEqual(int(caught[1], 16) & 0x7fffffff, 0)
