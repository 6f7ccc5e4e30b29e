"""Windows over a Python that never holds still. No stack may be shown that cannot be true."""

import ast
import functools
import linecache
import re
import sys
from collections import Counter

import pythons
from attaching import FULL, ROUNDS
from harness import PATIENCE, ROOT, Case
from recording import Recording, rows

SCRIPT = ROOT / "tests" / "programs" / "versions" / "churn.py"
sys.path.insert(0, str(SCRIPT.parent))
import churn  # noqa: E402

# The outermost function of a thread. The last is a weak reference's callback, as a thread ends.
ROOTS = {"<module>", "_bootstrap", "_remove"}
# One of each design: frames that are objects, frames in a stack, and code with a version.
BRIEFLY = ("3.8", "3.11", "3.14")
GENERATED = re.compile(r"/generated/code(_(\d+)_(\d+))?\.py")


@functools.cache
def functions_in(source):
    """The lines of each, by name. What has no name of its own is left out."""
    found = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef):
            first = min(part.lineno for part in (node, *node.decorator_list))
            found.setdefault(node.name, set()).update(range(first, node.end_lineno + 1))
    return found


@functools.cache
def library_source(file):
    return "".join(linecache.getlines(file))


def fault_in(stack, tid, thread):
    """Why a stack, from its outermost frame, cannot be this thread's; or None."""
    if stack[0][0].rpartition(".")[2] not in ROOTS:
        return "it has lost its root"
    layout = mark = calling = None
    for qualified, file, line in stack:
        function, generated = qualified.rpartition(".")[2], GENERATED.fullmatch(file)
        is_ours = generated or file == str(SCRIPT)
        if generated:
            if layout is None or mark not in (None, generated[1] or ""):
                return f"{file} is not the code that its caller ran"
            mark = generated[1] or ""
            if mark and (int(generated[2]) != tid or int(generated[3]) % churn.LAYOUTS != layout):
                return f"{file} is another thread's or another turn's"
            if mark and re.fullmatch(r"brief \d+", thread) and thread != f"brief {generated[3]}":
                return f"{file} is not the turn of {thread}"
            if function != "<module>" and function[len(function) - len(mark):] != mark:
                return f"{function} is not in {file}"
            function = function.removesuffix(mark)
        source = churn.source_of(layout, "") if generated else library_source(file)
        if not source and not file.startswith("<frozen "):
            return f"there is no {file}"
        if source and function[0] != "<" and line and line not in functions_in(source).get(function, ()):
            return f"{function} has no line {line}"
        if is_ours and calling is not None and not re.search(
                r"\bexec\b" if function == "<module>" else rf"\b{function}\b", calling):
            return f"{function} is not called by: {calling.strip()}"
        if is_ours and calling is None and function not in ("<module>", "steady", "brief"):
            return f"{function} is called by none of the program's lines"
        if function.startswith("via_"):
            layout = int(function[4:])
        calling = (source.splitlines()[line - 1].replace("{mark}", "") if line else "") if is_ours else None
    return None


def stacks_in(capture, view):
    """Python's, as pid, tid, thread and frames from the outermost."""
    frames = {number: rest for number, *rest in rows(capture, "SELECT id, caller, function, file, line FROM frames "
                                                              "WHERE module IS NULL")}
    for pid, tid, thread, link in rows(capture, f"SELECT DISTINCT pid, tid, thread, stack FROM {view}"):
        stack = []
        while link in frames:
            link, *frame = frames[link]
            stack.insert(0, tuple(frame))
        if stack:
            yield pid, tid, thread or "", stack


class Judge(Case):
    def test_each_kind_of_false_stack_is_known(self):
        def ours(function, text):
            lines = SCRIPT.read_text().splitlines()
            return function, str(SCRIPT), next(number for number in sorted(functions_in("\n".join(lines))[function])
                                               if text in lines[number - 1])

        def made(function, text, mark="_7_5"):
            lines = churn.source_of(1, "").splitlines()
            return function + mark, f"/generated/code{mark}.py", next(
                number for number in sorted(functions_in("\n".join(lines))[function]) if text in lines[number - 1])

        true = [("<module>", str(SCRIPT), len(SCRIPT.read_text().splitlines())), ours("main", "child()"),
                ours("child", "take_turn"), ours("take_turn", "via_"), ours("via_1", "run"), ours("run", "rounds"),
                made("rounds", "left_0"), made("left_0", "right_1"), made("right_1", "left_2")]
        self.assertIsNone(fault_in(true, 7, "brief 5"))
        for stack, tid, thread in ((true, 8, ""), (true, 7, "brief 4"), (true[1:], 7, ""),
                                   (true[:3] + true[4:], 7, ""), ([*true[:-1], made("left_1", "left_2")], 7, ""),
                                   ([*true[:-1], made("right_1", "left_2", "_7_13")], 7, ""),
                                   ([*true[:-1], (*true[-1][:2], 1)], 7, "")):
            self.assertIsNotNone(fault_in(stack, tid, thread), stack)


class Churn(Recording):
    def soak(self, programs, windows, seconds):
        environment = self.environment(PYTHONDONTWRITEBYTECODE="", PYTHONWARNINGS="ignore")
        targets = {version: self.ready(program, SCRIPT, env=environment) for version, program in programs.items()}
        seen, faults = Counter(), []
        for _ in range(windows):
            capture = self.record(",".join(str(target.pid) for target in targets.values()), seconds=seconds * PATIENCE)
            parents = dict(rows(capture, "SELECT pid, parent_pid FROM processes"))
            for view in ("stacks", "calls"):
                for pid, tid, thread, stack in stacks_in(capture, view):
                    [version] = [version for version, target in targets.items() if target.pid in (pid, parents[pid])]
                    kind = view if pid == targets[version].pid else "children"
                    seen[version, kind] += any(GENERATED.match(file) for _, file, _ in stack)
                    if fault := fault_in(stack, tid, thread):
                        faults.append(f"{version}, {view}, {thread} ({tid}): {fault}\n  " + " > ".join(
                            f"{function}:{line}" for function, _, line in stack))
        for version, target in targets.items():
            target.stdin.close()
            said = target.stdout.read()
            self.assertEqual(target.wait(60), 0, f"{version}: {said}")
            if FULL:
                print("Python {}: {} forks and {} threads;".format(version, *said.split()), "different stacks in new",
                      "code:", ", ".join(f"{kind} {count}" for (of, kind), count in seen.items() if of == version))
        self.assertEqual(len(faults), 0, "these cannot be true:\n" + "\n".join(faults[:20]))
        return seen

    def test_no_false_stack_and_no_harm(self):
        """make soak gives each version the machine to itself, so that it runs while it is read."""
        programs = pythons.at_hand()
        if not FULL:
            programs = {version: programs[version] for version in BRIEFLY if version in programs} or programs
            seen = self.soak(programs, 1, 2)
            for kind in ("stacks", "calls"):
                self.assertGreater(sum(seen[version, kind] for version in programs), 0, kind)
            return
        for version, program in programs.items():
            with self.subTest(version):
                seen = self.soak({version: program}, max(1, ROUNDS // 100), 3)
                for kind in ("stacks", "calls", "children"):
                    self.assertGreater(seen[version, kind], 0, kind)
