"""The walk-through quotes its programs as they are, and what dstop prints for its captures."""

import os
import re

from harness import ROOT, Case

FOLDER = ROOT / "examples" / "walkthrough"
PAGE = (ROOT / "docs" / "walkthrough.md").read_text()
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```\n", PAGE, re.M | re.S)


def pattern(quoted):
    """Matches the quoted lines, where a line of three dots stands for any lines."""
    return "".join(r"(?:.*\n)*?" if line == "...\n" else re.escape(line) for line in quoted.splitlines(True))


class Walkthrough(Case):
    def test_the_output_is_what_dstop_prints(self):
        runs = [text.split("\n", 1) for _, text in BLOCKS if text.startswith("$ dstop ")]
        self.assertEqual({command.split()[2] for command, _ in runs}, {"report", "diff"})
        for command, quoted in runs:
            with self.subTest(command):
                printed = self.dstop(*command.split()[2:], cwd=FOLDER, env={**os.environ, "LC_ALL": "C.UTF-8"}).stdout
                self.assertTrue(re.fullmatch(pattern(quoted), printed),
                                f"The page has:\n{quoted}\ndstop prints:\n{printed}")

    def test_the_code_is_the_programs(self):
        quotes = [text for language, text in BLOCKS if language == "python"]
        self.assertEqual(len(quotes), 2)
        for name, quoted in zip(("slow.py", "mended.py"), quotes):
            self.assertRegex((FOLDER / name).read_text(), pattern(quoted))

    def test_the_lines_that_the_captures_name_have_not_moved(self):
        for name, number, code in (("slow.py", 17, "segmenter(frame)"), ("mended.py", 25, "segmenter_graph.replay()"),
                                   ("mended.py", 26, "gpu_mask.cpu()")):
            self.assertIn(f"{name}:{number}", PAGE)
            self.assertIn(code, (FOLDER / name).read_text().splitlines()[number - 1])
