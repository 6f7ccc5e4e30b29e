"""Runs every command that the README shows, and follows the links of all the docs."""

import os
import re
import shutil
import subprocess
import unittest

from harness import BUILD, ROOT, Case, needs_root
from pane import open_pane

README = (ROOT / "README.md").read_text()
COMMANDS = [line.partition("#")[0].strip()
            for block in re.findall(r"^```\n(.*?)^```", README, re.M | re.S) for line in block.splitlines()]
# In a pid namespace of its own, the demo is the only pipeline that can be found.
BESIDE_THE_DEMO = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "bash", "-c",
                   'coproc "$0"; read -r _ <&"${COPROC[0]}"; eval "$1"', BUILD / "examples" / "demo"]


class Readme(Case):
    def make(self, *arguments):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
        done = subprocess.run(["make", "-C", ROOT, f"B={os.path.relpath(BUILD, ROOT)}", *arguments], env=variables,
                              stdin=subprocess.DEVNULL, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    @unittest.skipUnless(shutil.which("cc"), "needs a compiler")
    def test_the_make_commands(self):
        self.assertEqual([line for line in COMMANDS if "dstop" not in line], ["make demo", "make test"])
        self.assertIn("tests/run.py", self.make("--dry-run", "test"), "make test runs this very test")
        said = self.make("demo")
        self.assertRegex(said, r"detector +\d+ +\d+ ")
        self.assertRegex(said, "PARALLEL|dstop open examples/demo.db")
        self.assertRegex(said, r"a thread and a stream: \d+ (→|->) \d+ fps")

    @needs_root
    def test_the_dstop_commands(self):
        (self.tmp / "examples").symlink_to(ROOT / "examples")
        for line in (line for line in COMMANDS if "dstop" in line):
            with self.subTest(line):
                typed = line.replace("sudo ", "").replace("4112", "$COPROC_PID")
                pane = open_pane(self, *BESIDE_THE_DEMO, typed, PATH=f"{BUILD}:{os.environ['PATH']}")
                if pane.expect(r"q Quit|exit=", 60)[0] == "q Quit":
                    pane.expect("demo")
                    pane.press("q")
                # The doctor fails a machine that has no GPU.
                pane.expect("exit=[01]$" if "doctor" in line else "exit=0$")
        self.assertIn("detector", (self.tmp / "run.json").read_text())

    def test_links_lead_somewhere(self):
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
            for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(f"{page.name}: {path}#{heading}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if heading:
                        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                        self.assertIn(heading, [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-"))
                                                for each in headings])

    def test_every_page_is_in_the_readme(self):
        for page in ROOT.glob("docs/*.md"):
            self.assertIn(f"(docs/{page.name})", README)
