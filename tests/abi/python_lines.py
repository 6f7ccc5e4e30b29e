"""Run by a real Python: holds dstop's line decoder against that Python's own idea of its library.

python_lines.py TABLES.so STEP takes every STEPth file, and prints the offsets tried and the faults.
"""

import ctypes
import dis
import json
import os
import sys
import types
import warnings
from pathlib import Path

MINOR = sys.version_info[1]
# Steps and lengths that one entry of a table cannot hold, in both directions.
AWKWARD = "".join(
    "def f(a):\n    while a:" + "\n" * gap + "        g(a," + "\n" * gap + "          a)\n"
    + "    return " + " " * gap + " + ".join(["a.b"] * min(gap, 130)) + "\n"
    for gap in (1, 31, 32, 63, 64, 126, 127, 128, 129, 255, 256, 257, 2048, 70000))

find = ctypes.CDLL(sys.argv[1]).python_lines_find
find.argtypes = [ctypes.c_uint, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int32, ctypes.c_int64]


def within(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from within(constant)


def ranges(code):
    if MINOR >= 10:
        return code.co_lines()
    starts = list(dis.findlinestarts(code))
    ends = [start for start, _ in starts[1:]] + [len(code.co_code)]
    return [(start, end, line) for (start, line), end in zip(starts, ends)]


def sources(step):
    yield "awkward", AWKWARD
    paths = [path for path in sorted(Path(os.__file__).parent.rglob("*.py"))
             if not {"test", "tests", "site-packages", "encodings", "pydoc_data"} & set(path.parts)]
    for path in paths[::step]:
        yield str(path), path.read_bytes()


warnings.simplefilter("ignore")
tried, faults = 0, []
for name, source in sources(int(sys.argv[2])):
    for code in within(compile(source, name, "exec")):
        table = code.co_linetable if MINOR >= 10 else code.co_lnotab
        for start, end, line in ranges(code):
            for offset in {start, end - 2} if end > start else ():
                tried += 1
                ours = find(MINOR, table, len(table), code.co_firstlineno, offset)
                if ours != (line or 0):
                    faults.append(f"{name}: {code.co_name} + {offset} is on line {line}, not {ours}")
print(json.dumps({"tried": tried, "faults": faults[:10]}))
sys.exit(bool(faults))
