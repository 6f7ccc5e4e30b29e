"""dstop's idea of each CPython's structs and line tables, against its headers and its own answers."""

import json
import os
import re
import subprocess
import sys

import pythons
from harness import BUILD, ROOT, Case

sys.path.insert(0, str(ROOT / "tests" / "abi"))
import python_headers  # noqa: E402

TABLES = BUILD / "tests" / "python" / "tables.so"


class Layouts(Case):
    def setUp(self):
        super().setUp()
        self.tables = python_headers.Tables(TABLES)

    def prefix(self, version, machine):
        if not python_headers.compiler(machine):
            self.skipTest(f"needs a compiler for {machine}")
        return pythons.fetched(version).parents[1]

    def hold(self, machine):
        for version in pythons.SUPPORTED:
            with self.subTest(version):
                count, false = python_headers.check(self.tables, self.prefix(version, machine), machine)
                self.assertEqual(false, [])
                self.assertGreater(count, 50)

    def test_offsets_hold_on_x86_64(self):
        self.hold("x86_64")

    def test_offsets_hold_on_aarch64(self):
        self.hold("aarch64")

    def test_every_field_and_version_is_checked(self):
        self.assertEqual(python_headers.unchecked(self.tables), [])
        known = [f"3.{minor}" for minor in range(100) if self.tables.library.python_versions_find(minor)]
        self.assertEqual(known, list(pythons.SUPPORTED))

    def test_a_moved_field_is_caught(self):
        machine = os.uname().machine
        right = self.tables.fields(10)["code_name"]
        _, false = python_headers.check(self.tables, self.prefix("3.10", machine), machine, code_name=right + 8)
        self.assertEqual(false, [f"code_name is {right + 8}, and should be {right}"])

    def test_a_module_has_its_dict_where_no_header_says(self):
        offset = re.search(r"PYTHON_MODULE_DICT = (\d+)", python_headers.declarations())[1]
        for program in pythons.at_hand().values():
            subprocess.run([program, "-c", "import ctypes as c; "
                            f"assert c.c_void_p.from_address(id(c) + {offset}).value == id(vars(c))"], check=True)

    def test_lines_are_those_that_python_gives(self):
        """make python-abi-test takes the whole library."""
        for version, program in pythons.at_hand().items():
            with self.subTest(version):
                done = subprocess.run([program, ROOT / "tests/abi/python_lines.py", TABLES, "12"],
                                      capture_output=True, text=True)
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
                self.assertGreater(json.loads(done.stdout)["tried"], 5000)
