"""What make tells a newcomer, and which Python it checks."""

import subprocess

from building import can_build, make
from harness import BUILD, ROOT, Case


@can_build
class Make(Case):
    def test_missing_packages_are_named_before_anything_is_compiled(self):
        own = subprocess.check_output(["cc", "-print-file-name=include"], text=True).strip()
        for header in ("features.h", "curses.h", "zlib.h"):
            (self.tmp / header).touch()
        done = make("-j4", f"B={self.tmp}/build", f"CC=cc -nostdinc -isystem {own} -isystem {self.tmp}")
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("apt-get install libsqlite3-dev libyajl-dev libiberty-dev libdw-dev libarchive-dev nettle-dev "
                      "liblzma-dev libzstd-dev libbz2-dev\n", done.stderr)
        self.assertNotIn("error:", done.stderr)
        self.assertEqual(done.stdout, "")

    def test_a_missing_compiler_is_named(self):
        done = make(f"B={self.tmp}/build", "CC=absent-cc")
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("apt-get install gcc\n", done.stderr)
        self.assertNotIn("absent-cc", done.stderr)

    def test_a_file_takes_one_short_line(self):
        def compiled(*options):
            return make("-B", f"B={self.tmp}", f"{self.tmp}/model/base/text.o", *options).stdout

        self.assertEqual(compiled(), "  CC  model/base/text.c\n")
        self.assertEqual(compiled("-s"), "")
        self.assertRegex(compiled("V=1"), r"^ *cc .* -c -o .*text\.c\n$")


@can_build
class PythonChecks(Case):
    def lint(self, *files):
        done = make("-s", f"B={BUILD}", "lint", f"FILES={' '.join(map(str, files))}")
        return done.returncode == 0, done.stdout

    def script(self, text):
        (self.tmp / "new.py").write_text(text)
        return self.tmp / "new.py"

    def test_a_new_file_is_linted_and_outside_tests_needs_types(self):
        if make("-s", f"B={BUILD}", f"{BUILD}-checkers/installed").returncode != 0:
            self.skipTest("ruff and mypy cannot be installed here")
        self.assertEqual(self.lint(self.script("def one() -> int:\n    return 1\n")), (True, ""))
        for text, finding in (("import os\n", "F401"), ("def one():\n    return 1\n", "no-untyped-def")):
            passed, said = self.lint(self.script(text))
            self.assertFalse(passed)
            self.assertIn(finding, said)

    def test_a_new_test_is_linted_without_types_and_an_old_file_not_at_all(self):
        said = make("-n", f"B={BUILD}", "lint", "FILES=tests/system/test_build.py scripts/screenshots.py").stdout
        self.assertRegex(said, r"ruff check .* tests/system/test_build.py\n")
        self.assertNotRegex(said, "bin/mypy|screenshots")

    def test_every_unchecked_file_exists(self):
        listed = (ROOT / "scripts/unchecked-python").read_text().splitlines()[1:]
        self.assertEqual([name for name in listed if not (ROOT / name).exists()], [])
