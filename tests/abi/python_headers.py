"""Holds dstop's offsets for CPython against the real headers, internal ones too.

Run as a program, it checks each Python that is named by its folder, for x86-64 and aarch64:
python_headers.py TABLES.so PREFIX...
"""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OURS = [ROOT / "capture/protocol/python_layout.h", ROOT / "capture/python/python_versions.h"]
MACHINES = ("x86_64", "aarch64")

RUNTIME, INTERPRETER, THREAD, CODE = "_PyRuntimeState", "PyInterpreterState", "PyThreadState", "PyCodeObject"
OBJECT_FRAME, FRAME, GIL = "PyFrameObject", "_PyInterpreterFrame", "struct _gil_runtime_state"


def at(struct, member, size_bytes=8):
    """Its offset, or -1 if it has another size than dstop reads. 0 bytes is any size."""
    sized = f"sizeof (({struct} *)0)->{member} == {size_bytes}" if size_bytes else "1"
    return f"({sized} ? (long)offsetof({struct}, {member}) : -1)"


def state_bits(assignment):
    return f"({{ PyASCIIObject s = {{0}}; s.state.{assignment}; ((unsigned char *)&s)[PYTHON_STRING_STATE]; }})"


def before(function):
    return f"4096 - (long){function}((PyObject *)4096)"


# What each field or constant must be, from the minor version that is the key. Before the first, a
# field must be 0, and a constant is not used, as with None.
FIELDS = {
    "minor": {8: "PY_MINOR_VERSION"},
    "thread_frame": {8: at(THREAD, "frame"), 11: at(THREAD, "cframe"), 13: at(THREAD, "current_frame")},
    "has_cframe": {11: "1", 13: "0"},
    "cframe_frame": {11: at("_PyCFrame", "current_frame"), 13: "0"},
    "frame_previous": {8: at(OBJECT_FRAME, "f_back"), 11: at(FRAME, "previous")},
    "frame_code": {8: at(OBJECT_FRAME, "f_code"), 11: at(FRAME, "f_code"), 13: at(FRAME, "f_executable")},
    "frame_instruction": {8: at(OBJECT_FRAME, "f_lasti", 4), 11: at(FRAME, "prev_instr"), 13: at(FRAME, "instr_ptr")},
    "instruction_form": {8: "PYTHON_INSTRUCTION_BYTES", 10: "PYTHON_INSTRUCTION_UNITS",
                         11: "PYTHON_INSTRUCTION_POINTER"},
    "frame_owner": {11: at(FRAME, "owner", 1)},
    "code_name": {8: at(CODE, "co_name")},
    "code_filename": {8: at(CODE, "co_filename")},
    "code_qualified_name": {11: at(CODE, "co_qualname")},
    "code_first_line": {8: at(CODE, "co_firstlineno", 4)},
    "code_line_table": {8: at(CODE, "co_lnotab"), 10: at(CODE, "co_linetable")},
    "code_instructions": {8: at(CODE, "co_code"), 11: at(CODE, "co_code_adaptive", 0)},
    "code_first_traceable": {11: at(CODE, "_co_firsttraceable", 4)},
    "code_version": {12: at(CODE, "co_version", 4)},
    "ascii_data": {8: "sizeof(PyASCIIObject)"},
    "compact_data": {8: "sizeof(PyCompactUnicodeObject)"},
    "runtime_interpreter": {8: at(RUNTIME, "interpreters.main")},
    "runtime_main_thread": {8: at(RUNTIME, "main_thread")},
    "runtime_gil": {8: at(RUNTIME, "ceval.gil", 0), 12: "0"},
    "interpreter_gil": {12: at(INTERPRETER, "_gil", 0)},
    "runtime_collecting": {8: at(RUNTIME, "gc.collecting", 4), 9: "0"},
    "interpreter_collecting": {9: at(INTERPRETER, "gc.collecting", 4)},
    "interpreter_threads": {8: at(INTERPRETER, "tstate_head"), 11: at(INTERPRETER, "threads.head")},
    "interpreter_modules": {8: at(INTERPRETER, "modules"), 12: at(INTERPRETER, "imports.modules")},
    "thread_pthread": {8: at(THREAD, "thread_id")},
    "thread_native_id": {11: at(THREAD, "native_thread_id")},
    "type_cached_keys": {11: at("PyHeapTypeObject", "ht_cached_keys")},
    "values_items": {11: at("PyDictValues", "values", 0)},
    "frame_state": {8: at(OBJECT_FRAME, "f_executing", 1), 10: at(OBJECT_FRAME, "f_state", 1), 11: "0"},
    "executing_state": {8: "1", 10: "FRAME_EXECUTING", 11: "0"},
    "return_opcodes[0]": {11: "RETURN_VALUE"},
    "return_opcodes[1]": {11: "RETURN_VALUE", 12: "RETURN_CONST", 14: "RETURN_VALUE"},
}
CONSTANTS = {
    "PYTHON_OBJECT_TYPE": {8: at("PyObject", "ob_type")},
    "PYTHON_OBJECT_SIZE": {8: f'{at("PyVarObject", "ob_size")} | {at("PyASCIIObject", "length")}'},
    "PYTHON_BYTES_DATA": {8: at("PyBytesObject", "ob_sval", 0)},
    "PYTHON_STRING_STATE": {8: at("PyASCIIObject", "state", 0)},
    "PYTHON_STRING_KIND_SHIFT": {8: f'__builtin_ctz({state_bits("kind = 7")})'},
    "PYTHON_STRING_KIND_MASK": {8: f'{state_bits("kind--")} >> PYTHON_STRING_KIND_SHIFT'},
    "PYTHON_STRING_COMPACT": {8: state_bits("compact = 1")},
    "PYTHON_STRING_ASCII": {8: state_bits("ascii = 1")},
    "PYTHON_CODE_TAG_BITS": {14: "Py_TAG_BITS"},
    "PYTHON_OWNER_GENERATOR": {11: "FRAME_OWNED_BY_GENERATOR"},
    "PYTHON_OWNER_ENTRY": {11: "FRAME_OWNED_BY_FRAME_OBJECT + 1", 12: "FRAME_OWNED_BY_CSTACK",
                           14: "FRAME_OWNED_BY_INTERPRETER"},
    "PYTHON_THREAD_PREVIOUS": {8: at(THREAD, "prev")},
    "PYTHON_THREAD_NEXT": {8: at(THREAD, "next")},
    "PYTHON_THREAD_INTERPRETER": {8: at(THREAD, "interp")},
    "PYTHON_GIL_HOLDER": {8: at(GIL, "last_holder")},
    "PYTHON_GIL_LOCKED": {8: at(GIL, "locked", 4)},
    "PYTHON_GIL_SWITCHES": {8: at(GIL, "switch_number")},
    "PYTHON_GIL_BYTES": {8: f"sizeof({GIL})"},
    "PYTHON_TYPE_NAME": {8: at("PyTypeObject", "tp_name")},
    "PYTHON_TYPE_BASIC_SIZE": {8: at("PyTypeObject", "tp_basicsize")},
    "PYTHON_TYPE_FLAGS": {8: at("PyTypeObject", "tp_flags")},
    "PYTHON_TYPE_DICT_OFFSET": {8: at("PyTypeObject", "tp_dictoffset")},
    # No header has a module's struct before 3.10. test_python_abi.py looks into a real module.
    "PYTHON_MODULE_DICT": {10: at("PyModuleObject", "md_dict")},
    "PYTHON_DICT_KEYS": {8: at("PyDictObject", "ma_keys")},
    "PYTHON_DICT_VALUES": {8: at("PyDictObject", "ma_values")},
    "PYTHON_TYPE_INLINE_VALUES": {13: "Py_TPFLAGS_INLINE_VALUES"},
    "PYTHON_TYPE_MANAGED_DICT": {11: "Py_TPFLAGS_MANAGED_DICT"},
    "PYTHON_TYPE_IS_STRING": {8: "Py_TPFLAGS_UNICODE_SUBCLASS"},
    "PYTHON_TYPE_IS_DICT": {8: "Py_TPFLAGS_DICT_SUBCLASS"},
    "PYTHON_MANAGED_DICT_BEFORE": {11: "-MANAGED_DICT_OFFSET", 12: before("_PyObject_DictOrValuesPointer"),
                                   13: "-MANAGED_DICT_OFFSET"},
    "PYTHON_MANAGED_VALUES_BEFORE": {11: before("_PyObject_ValuesPointer"), 12: None},
    # No header has these. No thread has its name in test_python_versions.py if one is wrong.
    "PYTHON_OLD_KEYS_SLOTS": {},
    "PYTHON_OLD_KEYS_COUNT": {},
    "PYTHON_OLD_KEYS_INDEXES": {},
    "PYTHON_KEYS_LOG2_INDEX_BYTES": {11: at("PyDictKeysObject", "dk_log2_index_bytes", 1)},
    "PYTHON_KEYS_KIND": {11: at("PyDictKeysObject", "dk_kind", 1) + " + DICT_KEYS_GENERAL"},
    "PYTHON_KEYS_COUNT": {11: at("PyDictKeysObject", "dk_nentries")},
    "PYTHON_KEYS_INDEXES": {11: at("PyDictKeysObject", "dk_indices", 0)},
    "PYTHON_ENTRY_BYTES": {11: "sizeof(PyDictKeyEntry)"},
    "PYTHON_STRING_ENTRY_BYTES": {11: "sizeof(PyDictUnicodeEntry)"},
    "PYTHON_LONG_DIGIT_BITS": {8: "PyLong_SHIFT"},
    "PYTHON_LONG_FLAG_BITS": {12: "_PyLong_NON_SIZE_BITS"},
    "PYTHON_LONG_DIGITS": {8: at("PyLongObject", "ob_digit", 0), 12: at("PyLongObject", "long_value.ob_digit", 0)},
}
# These are dstop's own.
NOT_PYTHONS = r"unused.*|PYTHON_(INSTRUCTION_\w+|\w+_MINOR|PUBLISHED_BYTES)"

# From 3.13 these fields are taken from the running Python: the sum of some members of
# _Py_DebugOffsets, and of the distance from the member that those lead to.
HEAD = at(RUNTIME, "interpreters.head")
PUBLISHED = {
    "runtime_interpreter": (["runtime_state.interpreters_head"], f'{at(RUNTIME, "interpreters.main")} - {HEAD}'),
    "runtime_main_thread": (["runtime_state.interpreters_head"], f'{at(RUNTIME, "main_thread")} - {HEAD}'),
    "interpreter_gil": (["interpreter_state.gil_runtime_state"], "0"),
    "interpreter_collecting": (["interpreter_state.gc", "gc.collecting"], "0"),
    "interpreter_threads": (["interpreter_state.threads_head"], "0"),
    "interpreter_modules": (["interpreter_state.imports_modules"], "0"),
    "thread_pthread": (["thread_state.thread_id"], "0"),
    "thread_native_id": (["thread_state.native_thread_id"], "0"),
    "thread_frame": (["thread_state.current_frame"], "0"),
}
HEADERS = ["Python", "frameobject", "opcode", *(f"internal/pycore_{name}" for name in (
    "pystate", "runtime", "interp", "frame", "interpframe", "stackref", "dict", "moduleobject", "object"))]


def declarations():
    return re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in OURS), flags=re.S)


class Tables:
    """dstop's table of versions, as the compiler built it."""

    def __init__(self, library):
        self.library = ctypes.CDLL(str(library))
        members = []
        for body in re.findall(r"struct python_(?:layout|version) \{(.*?)\};", declarations(), re.S):
            for bits, names in re.findall(r"uint(\d+)_t ([^;]*);", body):
                for name, count in re.findall(r"(\w+)(?:\[(\d+)\])?", names):
                    members += [(f"{name}[{index}]" if count else name, getattr(ctypes, f"c_uint{bits}"))
                                for index in range(int(count or 1))]
        self.names = [name for name, _ in members]
        self.struct = type("Version", (ctypes.Structure,), {"_fields_": members})
        self.library.python_versions_find.restype = ctypes.POINTER(self.struct)
        self.library.python_versions_adopt.restype = ctypes.c_bool

    def fields(self, minor, published=None):
        """With `published`, as dstop has them for a runtime that begins with those words; or None."""
        version = self.struct.from_buffer_copy(self.library.python_versions_find(minor).contents)
        if published is not None:
            words = (ctypes.c_uint64 * 512)(int.from_bytes(b"xdebugpy", "little"))
            for index, value in published.items():
                words[index] = value
            if not self.library.python_versions_adopt(ctypes.byref(version), words):
                return None
        return {name: getattr(version, name) for name in self.names}


def in_force(history, minor):
    return history.get(max((first for first in history if first <= minor), default=None))


def published_claims(tables, minor):
    """Finds the words that each field follows by changing one at a time."""
    base = tables.fields(minor, {})
    changed = {word: tables.fields(minor, {word: 1}) for word in range(1, 512)}
    refused = [word for word, fields in changed.items() if fields is None]
    yield "the word that says free-threaded", sum(refused) * 8, at("_Py_DebugOffsets", "free_threaded")
    for name in tables.names:
        words = [word for word, fields in changed.items() if fields and fields[name] != base[name]]
        members, distance = PUBLISHED.get(name, ([], None))
        yield f"the number of words behind {name}", len(words), len(members)
        for word, member in zip(words, members):
            yield f"the word of {member}", word * 8, at("_Py_DebugOffsets", member)
            yield f"that {member} is read", f"{word * 8} < PYTHON_PUBLISHED_BYTES", 1
        if members:
            yield f"what is added to {name}", base[name], distance


def published_by(prefix):
    """The words with which the runtime of this machine's Python begins."""
    said = subprocess.check_output([prefix / "bin/python3", "-c", "import ctypes as c; "
                                    "print(*(c.c_uint64 * 512).in_dll(c.pythonapi, '_PyRuntime'))"])
    return dict(enumerate(map(int, said.split())))


def claims_of(tables, minor, fields):
    yield "the size of the table's rows", ctypes.sizeof(tables.struct), "sizeof(struct python_version)"
    for name, history in FIELDS.items():
        if name in fields:
            yield name, fields[name], in_force(history, minor) or 0
    for name, history in CONSTANTS.items():
        if in_force(history, minor):
            yield name, name, in_force(history, minor)
    if minor >= 13:
        yield from published_claims(tables, minor)


def unchecked(tables):
    names = [*tables.names, *re.findall(r"\b(PYTHON_\w+) =", declarations())]
    return [name for name in names if name not in {**FIELDS, **CONSTANTS} and not re.fullmatch(NOT_PYTHONS, name)]


def compiler(machine):
    """None where it, or its C library's headers, are not installed."""
    has_headers = any(Path(folder).is_dir() for folder in (f"/usr/include/{machine}-linux-gnu/bits",
                                                           f"/usr/{machine}-linux-gnu/include/bits"))
    return shutil.which(f"{machine}-linux-gnu-gcc") if has_headers else None


def evaluate(include, machine, expressions):
    """The compiler works them out, so nothing has to run on that machine."""
    source = "#define Py_BUILD_CORE\n#define _GNU_SOURCE\n#include <stddef.h>\n"
    source += "".join(f'#include "{name}.h"\n' for name in HEADERS if (include / f"{name}.h").exists())
    source += "".join(f'#include "{path}"\n' for path in OURS) + "void values(void) {\n"
    source += "".join(f'__asm__ volatile("# VALUE %c0" :: "i"((long)({text})));\n' for text in expressions) + "}"
    with tempfile.TemporaryDirectory() as scratch:
        # Old versions include it, and no struct holds anything of it.
        Path(scratch, "crypt.h").touch()
        done = subprocess.run([compiler(machine), "-S", "-O1", "-DNDEBUG", "-w", *(f"-I{folder}" for folder in (
            scratch, ROOT, include, include / "internal")), "-xc", "-", "-o", "-"],
            input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    values = [int(value) for value in re.findall(r"# VALUE (-?\d+)", done.stdout)]
    assert len(values) == len(expressions)
    return values


def built_for(prefix):
    with open(prefix / "bin/python3", "rb") as program:
        return {62: "x86_64", 183: "aarch64"}[program.read(20)[18]]


def check(tables, prefix, machine, **changed):
    """Returns how many claims were made, and those that are false."""
    include = next(prefix.glob("include/python3.*/Python.h")).parent
    minor = int(include.name.split(".")[1])
    fields = tables.fields(minor)
    if minor >= 13 and machine == built_for(prefix) == os.uname().machine:
        fields = tables.fields(minor, published_by(prefix))
    elif minor >= 13:
        fields = {name: value for name, value in fields.items() if name not in PUBLISHED}
    claims = list(claims_of(tables, minor, fields | changed))
    values = evaluate(include, machine, [side for _, *sides in claims for side in sides])
    return len(claims), [f"{name} is {ours}, and should be {theirs}"
                         for (name, _, _), ours, theirs in zip(claims, values[::2], values[1::2]) if ours != theirs]


def main():
    tables = Tables(Path(sys.argv[1]).resolve())
    failed = unchecked(tables)
    print("".join(f"{name} is not checked\n" for name in failed), end="")
    for prefix in sys.argv[2:]:
        for machine in MACHINES:
            count, false = check(tables, Path(prefix), machine)
            print(f"{prefix}, {machine}: {count} claims, {len(false)} false", *false, sep="\n  ", flush=True)
            failed += false
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
