"""The shape of the tree: what may use what, and that a name stands for one thing."""

import collections
import graphlib
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, ROOT

LAYERS = ("model", "capture", "tui")
FILES = sorted(path.relative_to(ROOT) for layer in LAYERS for pattern in ("*.[ch]", "*.def")
               for path in (ROOT / layer).rglob(pattern))
AGENT = Path("capture/agent")


def module(path):
    """A .c file and its header are one module."""
    return Path(path).with_suffix("")


def includes():
    return {(module(path), module(name)) for path in FILES
            for name in re.findall(r'#include "(.*)"', (ROOT / path).read_text())}


def symbols(sources, option):
    listed = subprocess.check_output(["nm", "-APg", option, *(path.with_suffix(".o") for path in sources)],
                                     cwd=BUILD, text=True)
    return [(module(path), name) for path, name in re.findall(r"^(\S+): (\S+)", listed, re.M)]


def references():
    """A header can declare another file's functions, so the objects are asked too."""
    found = set()
    for in_agent in (True, False):
        program = [path for path in FILES if path.suffix == ".c" and (AGENT in path.parents) == in_agent]
        homes = {name: home for home, name in symbols(program, "--defined-only")}
        found |= {(user, homes[name]) for user, name in symbols(program, "--undefined-only") if name in homes}
    return found


def in_order(uses):
    """Raises CycleError, which names the circle."""
    graph = collections.defaultdict(set)
    for user, used in uses:
        if user != used:
            graph[str(user)].add(str(used))
    return list(graphlib.TopologicalSorter(graph).static_order())


def repeated(places):
    return {name: paths for name, paths in places.items() if len(paths) > 1}


@unittest.skipUnless(shutil.which("nm"), "needs nm")
class Dependencies(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.uses = includes() | references()

    def test_modules_make_no_circle(self):
        order = in_order(self.uses)
        self.assertLess(order.index("model/trace/trace"), order.index("tui/main"))

    def test_folders_make_no_circle(self):
        order = in_order((user.parent, used.parent) for user, used in self.uses)
        self.assertLess(order.index("model/base"), order.index("tui/commands"))

    def test_a_layer_uses_none_above_it(self):
        self.assertEqual({(user, used) for user, used in self.uses
                          if LAYERS.index(used.parts[0]) > LAYERS.index(user.parts[0])}, set())

    def test_the_agent_shares_only_the_protocol_and_the_list_of_calls(self):
        outside = {str(used) for user, used in self.uses if AGENT in user.parents and AGENT not in used.parents}
        self.assertEqual(outside, {"capture/protocol/wire", "capture/protocol/mailbox", "model/naming/cuda_calls"})

    def test_the_agents_core_knows_no_source(self):
        folders = {str(used.parent) for user, used in self.uses if user.parent == AGENT / "core"}
        self.assertEqual(folders, {"capture/agent/core", "capture/protocol"})

    def test_the_manual_lists_the_folders_in_an_order_that_holds(self):
        manual = (ROOT / "docs/architecture.md").read_text().partition("## The folders")[2].partition("\n## ")[0]
        listed = re.findall(r"^\| `(\w+/\w+)/` \|", manual, re.M)
        pairs = {tuple("/".join(path.parts[:2]) for path in pair) for pair in self.uses if pair[0] != Path("tui/main")}
        self.assertEqual({folder for pair in pairs for folder in pair}, set(listed))
        self.assertEqual({(user, used) for user, used in pairs if listed.index(used) > listed.index(user)}, set())


class Names(unittest.TestCase):
    def test_every_file_is_in_a_folder_of_its_layer(self):
        self.assertEqual([str(path) for path in FILES if len(path.parts) == 2], ["tui/main.c"])

    def test_every_path_in_the_docs_exists(self):
        for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
            named = re.findall(r"`((?:capture|model|tui|tests|scripts|examples)/[\w./-]*)`", page.read_text())
            # The recipes make up a source called locks.
            self.assertEqual([name for name in named if "locks" not in name and not (ROOT / name).exists()], [])

    def test_no_two_modules_share_a_name(self):
        places = collections.defaultdict(list)
        for path in FILES:
            # A command's file is called as the command is.
            if path.suffix == ".c" and path.parent != Path("tui/commands"):
                places[path.name].append(path)
        self.assertEqual(repeated(places), {})

    def test_no_two_types_share_a_name(self):
        places = collections.defaultdict(list)
        for path in FILES:
            # A build has one of the two architectures' files.
            if path.name != "aarch64.c":
                for name in re.findall(r"(?:struct|enum|union) (\w+) \{", (ROOT / path).read_text()):
                    places[name].append(path)
        self.assertEqual(repeated(places), {})
