"""The forms in which options may be typed, and what is said of the others."""

import json
import os
import shutil

from harness import ROOT, SANITIZED, Case

FILE = ROOT / "examples/scenarios/single.db"


class Options(Case):
    def test_every_form_gives_the_same(self):
        shutil.copy(FILE, self.tmp / "--odd")
        expected = self.report(FILE, "--to", "0.1")
        for words in (["--json", "--to=0.1", FILE], ["--to", "0.1", FILE, "--json"],
                      ["--json", "--to", "0.1", "--", "--odd"]):
            for env in (os.environ, os.environ | {"POSIXLY_CORRECT": "1"}):
                self.assertEqual(json.loads(self.dstop("report", *words, env=env).stdout), expected)

    def test_letters_may_be_joined_and_a_value_may_look_like_an_option(self):
        for words in (["-oa.csv"], ["-fo", "a.csv"], ["-f", "-o", "--", "--format", "csv"]):
            self.dstop("export", FILE, *words)
        self.assertEqual((self.tmp / "--").read_bytes(), (self.tmp / "a.csv").read_bytes())

    def test_mistakes_are_named(self):
        for words, said in (
            ("report x --js", "--js is not an option of this command"),
            ("report x --mode a", "--mode is not an option of this command"),
            ("report x --mode", "--mode is not an option of this command"),
            ("report x --m a", "--m is not an option of this command"),
            ("report x --all", "--all is not an option of this command"),
            ("report x -d5", "-d5 is not an option of this command"),
            ("export x -fz", "-fz is not an option of this command"),
            ("report x -é", "-é is not an option of this command"),
            ("report x --json=1", "--json takes no value"),
            ("report x --to", "--to needs a time"),
            ("report x --to=", "--to needs a time .*, not ''"),
            ("export x -o", "-o needs some text"),
            ("report x y", "did not expect 'y'"),
            ("record --", "-- needs a command after it"),
            ("record -p 1 -- true --json", "give a command or running processes, not both"),
            (f"show {FILE} --view details",
             "--view needs one of timeline, verdict, stages, top, info, stalls, help, not"),
        ):
            with self.subTest(words):
                self.assertRegex(self.dstop(*words.split(), status=2).stderr, f"^dstop: {said}.*--help\n$")

    def test_json_that_cannot_be_written_is_a_failure(self):
        for command in (f"report {FILE}", f"diff {FILE} {FILE}"):
            done = self.dstop("-c", f'"$0" {command} --json >/dev/full', SANITIZED, binary="sh", status=1)
            self.assertIn("cannot write to standard output: No space left", done.stderr)
