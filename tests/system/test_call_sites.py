"""The stacks of CUDA calls, with the fake CUDA and real Pythons. A kernel's length says which code launched it."""

from collections import defaultdict
from pathlib import Path
from unittest.mock import ANY

import pythons
from harness import BUILD, ROOT
from recording import Recording, line_of, notes, one, rows

CALLERS = BUILD / "tests" / "targets" / "callers"
SOURCE = ROOT / "tests" / "programs" / "record" / "callers.c"


def stacks(capture):
    """Each as (function, file, line, module) for its frames, innermost first. None is no stack."""
    found = defaultdict(list)
    for stack, *frame in rows(capture, "SELECT stack, function, file, line, module FROM stack_frames "
                                       "ORDER BY stack, depth"):
        found[stack].append(tuple(frame))
    return found


def calls(capture):
    """Each call's name, stack, and the microseconds of the kernel that it launched, in order."""
    known = stacks(capture)
    lengths = dict(rows(capture, "SELECT correlation, duration_ns / 1000 FROM kernels"))
    return [(name, known[stack], lengths.get(correlation)) for name, stack, correlation in
            rows(capture, "SELECT name, stack, correlation FROM calls ORDER BY start_ns")]


def own(stack):
    return [frame for frame in stack if "/targets/callers" in frame[3]]


class Sites(Recording):
    def until(self, target, count, *flags):
        """Records until that many calls have been made."""
        recorder = self.begin(target, "-o", "capture.db", *flags)
        self.await_capture(f"SELECT count(*) >= {count} FROM calls")
        capture = self.finish(recorder)
        self.assert_exits_cleanly(target)
        return capture


class Native(Sites):
    def callers(self, *words, program=CALLERS, count=300, flags=()):
        return self.until(self.ready(program, *words, env=self.environment()), count, *flags)

    def assert_true_stacks(self, made):
        for _, stack, length_us in made:
            if stack and length_us:
                self.assertEqual([frame[0] for frame in own(stack)[:2]],
                                 ["run_engine", "detect" if length_us == 1 else "classify"])

    def test_waits_and_first_launches_have_their_function_and_line(self):
        for words, outermost in ((["in-turn"], "main"), (["in-turn", "thread"], "loop")):
            with self.subTest(words):
                capture = self.callers(*words)
                made = calls(capture)
                self.assert_true_stacks(made)
                waits = [stack for name, stack, _ in made if name == "cuCtxSynchronize"]
                self.assertEqual({own(stack)[0][:3] for stack in waits},
                                 {(name, str(SOURCE), line_of(SOURCE, f"wait in {name}"))
                                  for name in ("detect", "classify")})
                for (before, _, _), (_, stack, _) in zip(made, made[1:]):
                    self.assertTrue(stack or before != "cuCtxSynchronize")
                for stack in waits:
                    self.assertIn(outermost, [frame[0] for frame in stack])
                    self.assertEqual(Path(stack[0][3]).name, "libcuda.so.1")
                self.assertGreater(one(capture, "SELECT end_ns - start_ns FROM coverage WHERE source = 'sites'"), 0)
                self.assertNotIn("no-sites", notes(capture))

    def test_without_debug_information_it_is_the_function_in_its_program(self):
        bare = CALLERS.with_name("callers-bare")
        made = calls(self.callers("in-turn", program=bare))
        self.assertEqual({own(stack)[0][:3] for name, stack, _ in made if name == "cuCtxSynchronize"},
                         {("detect", str(bare), None), ("classify", str(bare), None)})

    def assert_each_change_has_a_stack_and_few_others(self, made):
        launches = [(stack, length_us) for _, stack, length_us in made[-4000:] if length_us]
        firsts = [after for before, after in zip(launches, launches[1:]) if before[1] != after[1]]
        self.assertGreater(len(firsts), 20)
        self.assertTrue(all(stack for stack, _ in firsts))
        self.assertLess(sum(bool(stack) for stack, _ in launches), len(launches) / 8)
        return firsts

    def test_engines_in_one_stream_are_told_apart_by_their_ranges(self):
        firsts = self.assert_each_change_has_a_stack_and_few_others(calls(self.callers("engines", count=8000)))
        self.assertEqual({(length_us, own(stack)[2][2]) for stack, length_us in firsts},
                         {(1, line_of(SOURCE, "first engine")), (2, line_of(SOURCE, "second engine"))})

    def test_a_change_of_stream_gets_a_stack(self):
        self.assert_each_change_has_a_stack_and_few_others(calls(self.callers("streams", count=8000)))

    def test_a_stream_of_waits_is_known_again_and_not_copied(self):
        recorder = self.begin(self.ready(CALLERS, "waits", env=self.environment()), "-o", "capture.db")
        # More than the allowance for copies gives before this times out.
        self.await_capture("SELECT count(stack) > 12000 FROM calls")
        made = calls(self.finish(recorder))
        self.assertEqual({own(stack)[0][0] if stack else None for _, stack, _ in made[-1000:]}, {"waits"})

    def test_stacks_that_never_repeat_are_true_or_missing(self):
        capture = self.callers("shifting", count=10000)
        self.assertEqual(one(capture, "SELECT count(*) FROM kernels WHERE call IS NULL AND start_ns > 1e7"), 0)
        made = calls(capture)
        self.assert_true_stacks(made)
        self.assertGreater(sum(bool(stack) for _, stack, _ in made), 100)

    def test_a_coroutines_stack_is_not_read(self):
        capture = self.callers("coroutine")
        self.assertIn("coroutine", notes(capture)["no-sites"])
        made = calls(capture)
        self.assert_true_stacks(made)
        self.assertEqual({length_us for _, stack, length_us in made if stack and length_us}, {1})

    def test_no_stacks_takes_none(self):
        capture = self.callers("in-turn", flags=["--no-stacks"])
        self.assertEqual(one(capture, "SELECT count(stack) FROM calls"), 0)
        self.assertEqual(rows(capture, "SELECT * FROM coverage WHERE source = 'sites'"), [])


MODELS = """
    import threading
    gpu = cuda()

    def layers(length_us):
        for _ in range(7):
            gpu.cuLaunchKernel(length_us)  # launch

    class Net:
        def __init__(self):
            layers(3)  # in a constructor

    def größe():
        while True:
            gpu.cuGraphLaunch(4)  # in a generator
            yield

    def frame(steps):
        layers(1)  # first model
        layers(2)  # second model
        Net()
        next(steps)
        line = 6 + next(turns) % 3
        exec(compile("\\n" * (line - 1) + f"gpu.cuGraphLaunch({line})", "/made.py", "exec"))
        gpu.cuCtxSynchronize()  # wait

    def loop():
        steps = größe()
        while not select.select([sys.stdin], [], [], 0.002)[0]:
            frame(steps)

    import itertools
    turns = itertools.count()
    thread = threading.Thread(target=loop)
    thread.start()
    say("ready")
    thread.join()
"""

# Python ends while its daemon threads stand still, some of them in the agent's walk.
ENDING = """
    import threading, time
    gpu, libc, ending = cuda(), ctypes.CDLL(None), threading.Event()
    libc.__cxa_atexit(nvtx.say_resumed, None, None)

    def work():
        while not ending.wait(0.05):
            gpu.cuCtxSynchronize()
        nvtx.stall_in(cupti.fake_cupti_call)

    for _ in range(60):
        threading.Thread(target=work, daemon=True).start()
    say("ready")
    input()
    cupti = ctypes.CDLL("libcupti.so.13")
    ending.set()
    while ctypes.c_int.in_dll(nvtx, "stalled_count").value < 60:
        time.sleep(0.002)
"""


class Python(Sites):
    def test_lines_are_true_with_the_gil_released_and_code_freed(self):
        (_, script), top = self.script(MODELS), self.tmp
        marks = {1: "first model", 2: "second model", 3: "in a constructor", 4: "in a generator"}
        # One that is keyed by content and one by version. test_python_versions.py runs them all.
        versions = list(pythons.at_hand().items())
        for version, program in dict([versions[0], versions[-1]]).items():
            with self.subTest(version):
                target = self.ready(program, script, env=self.environment())
                made = calls(self.until(target, 500))
                (top / "capture.db").unlink()
                seen = defaultdict(set)
                for name, stack, length_us in made:
                    if stack and (length_us or name == "cuCtxSynchronize"):
                        seen[length_us].add(stack[(length_us or 4) < 4][:3])
                        self.assertRegex(stack[-1][0], r"^(Thread\.)?_bootstrap$")
                constructor = "Net.__init__" if int(version[2:]) >= 11 else "__init__"
                functions = {1: "frame", 2: "frame", 3: constructor, 4: "größe"}
                self.assertEqual(seen, {
                    None: {("frame", str(script), line_of(script, "# wait"))},
                    **{us: {(functions[us], str(script), line_of(script, mark))} for us, mark in marks.items()},
                    **{us: {("<module>", "/made.py", us)} for us in (6, 7, 8)}})
                self.assertTrue(all(stack for name, stack, _ in made[-100:] if name != "cuLaunchKernel"))

    def test_a_free_threaded_python_gives_calls_with_no_stacks(self):
        _, script = self.script(MODELS)
        capture = self.until(self.ready(pythons.fetched(pythons.FREE_THREADED), script, env=self.environment()), 300)
        self.assertIn("cannot read its Python", notes(capture)["no-sites"])
        self.assertEqual(one(capture, "SELECT count(stack) FROM calls"), 0)
        self.assertEqual(rows(capture, "SELECT * FROM coverage WHERE source = 'sites'"), [])

    def test_forked_workers_from_start_up(self):
        command = self.script("""
            def worker():
                gpu = cuda()
                for _ in range(60):
                    select.select([], [], [], 0.005)
                    gpu.cuCtxSynchronize()
            if os.fork() == 0:
                worker()
                os._exit(0)
            os.wait()
        """)
        self.dstop("record", "-o", "capture.db", "--no-meters", "--", *command, env=self.environment())
        made = calls(self.tmp / "capture.db")
        self.assertEqual({tuple(frame[0] for frame in stack) for _, stack, _ in made if stack},
                         {("worker", "<module>")})

    def test_python_frees_nothing_as_it_ends_while_a_daemon_thread_reads_its_frames(self):
        _, script = self.script(ENDING)
        # 3.8 frees the most, and these variables make freed memory useless.
        target = self.ready(next(iter(pythons.at_hand().values())), script,
                            env=self.environment(PYTHONMALLOC="malloc", MALLOC_PERTURB_=165))
        recorder = self.begin(target, "-o", "capture.db")
        self.await_capture("SELECT count(stack) FROM calls")
        self.tell(target, "end")
        self.assertGreater(int(target.stdout.readline()), 0)
        self.assertEqual(target.wait(60), 0)
        self.finish(recorder, interrupt=False)


PROBES = """
    import functools, gi
    gi.require_version("Gst", "1.0")
    from gi.repository import Gst

    def count_objects(pad, info):
        return Gst.PadProbeReturn.OK

    def crop(margin, pad, info):
        return Gst.PadProbeReturn.OK

    class Tracker:
        def update(self, pad, info):
            return Gst.PadProbeReturn.OK

    def replacement(pad, info):
        return Gst.PadProbeReturn.OK

    def pad(name):
        return pipeline.get_by_name(name).get_static_pad("src")

    Gst.init(None)
    pipeline = Gst.parse_launch("fakesrc ! identity name=a sleep-time=3000 ! identity name=b ! identity name=c ! "
                                "identity name=d ! fakesink async=false")
    first = pad("a").add_probe(Gst.PadProbeType.BUFFER, count_objects)
    pad("b").add_probe(Gst.PadProbeType.BUFFER, functools.partial(crop, 8))
    pad("c").add_probe(Gst.PadProbeType.BUFFER, Tracker().update)
    ctypes.CDLL("libgstreamer-1.0.so.0").gst_pad_add_probe(
        ctypes.c_void_p(hash(pad("d"))), int(Gst.PadProbeType.BUFFER), nvtx.pass_buffer, None, None)
    pipeline.set_state(Gst.State.PLAYING)
    say("ready")
    input()
    pad("a").remove_probe(first)
    pad("a").add_probe(Gst.PadProbeType.BUFFER, replacement)
    sys.stdin.read()
"""
PROBED = """SELECT DISTINCT e.name, f.function, f.file, f.line FROM events e JOIN raw_label l ON l.id = e.label
    LEFT JOIN frames f ON f.id = l.stack WHERE e.kind = 'probe'"""


class Probes(Recording):
    def test_probes_from_before_the_attach_and_after_have_their_function(self):
        _, script = self.script(PROBES)
        target = self.ready("/usr/bin/python3", script, env=self.environment())
        recorder = self.begin(target, "-o", "capture.db")
        self.await_capture(f"SELECT count(*) = 4 FROM ({PROBED})")
        self.tell(target, "replace")
        self.await_capture(f"SELECT count(*) >= 5 FROM ({PROBED})")
        library = SOURCE.with_name("ranges.c")
        self.assertCountEqual(rows(self.finish(recorder), PROBED), [
            ("a.src", "count_objects", str(script), line_of(script, "def count_objects")),
            ("a.src", "replacement", str(script), line_of(script, "def replacement")),
            ("b.src", "crop", str(script), line_of(script, "def crop")),
            ("c.src", ANY, str(script), line_of(script, "def update")),
            ("d.src", "pass_buffer", str(library), ANY)])
