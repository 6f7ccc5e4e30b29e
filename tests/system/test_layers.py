"""The agent's modules, each a .c and its .h, depend on each other in one direction only."""

import graphlib
import re
import unittest

from harness import ROOT

AGENT = ROOT / "capture" / "agent"


def includes():
    found = {}
    for path in AGENT.rglob("*.[ch]"):
        module = str(path.relative_to(AGENT).with_suffix(""))
        names = re.findall(r'#include "capture/agent/(.*)\.h"', path.read_text())
        found.setdefault(module, set()).update(set(names) - {module})
    return found


class Layers(unittest.TestCase):
    def test_no_module_includes_itself_by_way_of_others(self):
        order = list(graphlib.TopologicalSorter(includes()).static_order())
        self.assertLess(order.index("wire"), order.index("agent"))

    def test_the_core_knows_no_source(self):
        used = set().union(*(names for module, names in includes().items() if module.startswith("core/")))
        self.assertEqual({name for name in used if not name.startswith("core/")}, {"door", "wire"})
