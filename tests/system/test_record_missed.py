"""Work is recorded, or else the capture says that it was not."""

import os
import shutil
import subprocess
import unittest

from harness import BUILD, DSTOP, PATIENCE
from ordinary import HARM, HARMLESS_LIBRARY, ORDINARY, WAYS, Ordinary
from recording import FAKES, RUN, notes, one, rows

PYPI = BUILD / "tests" / "pypi"
LEGACY = PYPI / "nvidia-nvtx-cu12-12.6.77" / "nvidia" / "nvtx" / "lib" / "libnvToolsExt.so.1"
PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
needs_pypi = unittest.skipUnless((PYPI / "fetched").exists(), "NVIDIA's wheels could not be fetched from PyPI")


class Missed(Ordinary):
    def incomplete(self, capture):
        return {name for name, in rows(capture, "SELECT id FROM notes WHERE level = 'incomplete'")} - {"cut-short"}

    def names(self, capture):
        return {name for name, in rows(capture, "SELECT name FROM ranges WHERE NOT cut")}


@needs_pypi
class NvidiasPackages(Missed):
    def test_libnvtoolsext(self):
        for way, before in WAYS.items():
            for first in ("pass", "nvtx.nvtxMarkA(b'started')"):
                with self.subTest(way=way, first=first):
                    target = self.ready(*before, *self.plain_python(f"""
                        import ctypes, select
                        nvtx = ctypes.CDLL("{LEGACY}"); {first}; print("ready", flush=True); input()
                        while not select.select([0], [], [], 0.005)[0]:
                            nvtx.nvtxRangePushA(b"legacy"); nvtx.nvtxRangePop()"""))
                    recorder = self.begin(target)
                    self.tell(target, "go")
                    self.await_capture("SELECT count(*) FROM ranges WHERE name = 'legacy'")
                    self.assertEqual(self.incomplete(self.finish(recorder)), set())
                    self.assertEqual(self.names(self.record(target, seconds=0.1 * PATIENCE)), {"legacy"})
                    self.assert_exits_cleanly(target)

    def annotated(self, version, before):
        target = self.ready(*before, *self.plain_python("""
            import nvtx, select
            @nvtx.annotate("detect")
            def detect(): return select.select([0], [], [], 0.005)[0]
            detect(); print("ready", flush=True)
            while not detect(): pass"""), env={**os.environ, "PYTHONPATH": str(PYPI / f"nvtx-{version}")})
        return self.record(target, seconds=0.2 * PATIENCE)

    def test_pythons_nvtx_under_run(self):
        for version in ("0.2.11", "0.2.12", "0.2.17"):
            capture = self.annotated(version, RUN)
            self.assertEqual((self.names(capture), self.incomplete(capture)), ({"detect"}, set()), version)

    def test_pythons_nvtx_after_a_late_attach(self):
        capture = self.annotated("0.2.11", [])
        self.assertEqual((len(self.names(capture)), self.incomplete(capture)), (1, set()))
        for version in ("0.2.12", "0.2.17"):
            capture = self.annotated(version, [])
            self.assertFalse(self.report(capture)["complete"])
            self.assertRegex(self.dstop("show", capture, "--size", "80x24").stdout, "! .*with dstop run")


class TensorRT(Missed):
    def engine(self, first="engine.enqueue()", before=(), name="libnvinfer.so.10"):
        library = shutil.copy(BUILD / "tests" / "targets" / "libnvinfer.so", self.tmp / name)
        return self.ready(*before, *self.plain_python(f"""
            import ctypes, select
            engine = ctypes.CDLL("{library}"); {first}; print("ready", flush=True); input()
            while not select.select([0], [], [], 0.005)[0]: engine.enqueue()"""))

    def test_every_window_after_a_late_attach_says_that_its_ranges_are_missing(self):
        for name in ("libnvinfer.so.8", "libnvinfer_lean.so.10"):
            target = self.engine(name=name)
            self.tell(target, "go")
            for _ in range(2):
                capture = self.record(target, seconds=0.1 * PATIENCE)
                self.assertEqual(self.names(capture), set())
                self.assertIn("tensorrt-nvtx", notes(capture))
            self.assertRegex(self.dstop("show", capture, "--size", "80x24").stdout, "! .*with dstop run")
            self.assert_exits_cleanly(target)

    def test_nothing_is_missing_under_run_or_if_the_attach_comes_before_its_first_use(self):
        for options in ({"before": RUN}, {"first": "pass"}):
            target = self.engine(**options)
            recorder = self.begin(target)
            self.tell(target, "go")
            self.await_capture("SELECT count(*) FROM ranges WHERE name = 'ExecutionContext::enqueue'")
            self.assertNotIn("tensorrt-nvtx", notes(self.finish(recorder)))
            self.assertNotIn("tensorrt-nvtx", notes(self.record(target, seconds=0.1)))
            self.assert_exits_cleanly(target)

    def test_its_plugins_are_not_taken_for_it(self):
        self.assertNotIn("tensorrt-nvtx", notes(self.record(self.engine(name="libnvinfer_plugin.so.10"), seconds=0.1)))


class Libraries(Missed):
    def test_a_thread_that_loads_libraries_without_end_hides_no_range(self):
        for _ in range(int(os.environ.get("DSTOP_SOAK", "40")) // 8):
            target = self.ordinary(f"keep-loading:{HARMLESS_LIBRARY}")
            capture = self.record(target, seconds=0.2 * PATIENCE)
            self.assertEqual(one(capture, "SELECT start_ns FROM coverage WHERE source = 'ranges'"), 0)
            self.assertGreater(self.frames(capture), 0)
            self.assert_exits_cleanly(target)

    def test_one_that_comes_and_goes_is_counted(self):
        target = self.ordinary()
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM ranges")
        for _ in range(20):
            self.take(target, f"dlopen:{HARM}/brief.so")
        self.await_new_frames()
        told = notes(self.finish(recorder))
        self.assertEqual(sum(int(told.get(name, ", 0 ").split(", ")[1].split()[0])
                             for name in ("missed-libraries", "hooked-late")), 20)

    def test_under_run_it_is_recorded(self):
        target = self.ordinary(before=RUN)
        recorder = self.begin(target)
        for _ in range(20):
            self.take(target, f"dlopen:{HARM}/brief.so")
        self.await_new_frames()
        capture = self.finish(recorder)
        self.assertEqual(one(capture, "SELECT count(*) FROM ranges WHERE name = 'brief'"), 20)
        self.assertEqual(self.incomplete(capture), set())

    @unittest.skipUnless(os.geteuid() == 0, "needs root, for perf")
    def test_also_in_a_process_that_had_nothing_to_give(self):
        target = self.ready(*self.plain_python(f"""
            import _ctypes
            print("ready", flush=True); input(); _ctypes.dlclose(_ctypes.dlopen("{HARM}/brief.so")); input()"""))
        recorder = self.begin(target)
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM notes WHERE id = 'missed-libraries'")
        self.finish(recorder)

    def test_a_profiler_that_is_first_loaded_in_the_window_gets_cupti(self):
        starts = (f"ctypes.CDLL('{FAKES}/libprofiler.so').start_profiler()",
                  "ctypes.CDLL('libcupti.so.13').cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), None)")
        for start in starts:
            target = self.python(f"gpu = cuda(); say('ready'); frames(gpu); say({start}); frames(gpu)")
            recorder = self.begin(target)
            self.await_capture("SELECT count(*) FROM kernels")
            self.assertEqual(self.ask(target, "go"), "0\n")
            self.assertIn("gave way", notes(self.finish(recorder))["cupti-conflict"])


class Children(Missed):
    def brief(self, command, before=(), recorder_under=()):
        target = self.ordinary(before=before)
        recorder = self.start(*recorder_under, DSTOP, "record", "-p", target.pid, "-d", "10m", "-f",
                              stderr=subprocess.PIPE)
        self.assertIn("Recording", recorder.stderr.readline())
        for _ in range(10):
            self.take(target, f"sh:exec {command}")
        self.await_new_frames()
        return self.finish(recorder)

    WORK = f"{ORDINARY} push:brief pop quit"

    @unittest.skipUnless(os.geteuid() == 0, "needs root, for perf")
    def test_those_with_work_are_counted(self):
        capture = self.brief(self.WORK)
        entered = one(capture, "SELECT count(*) FROM notes WHERE id = 'entered-late'")
        self.assertRegex(notes(capture)["missed-processes"], f"^{10 - entered} processes .*ordinary.*dstop run")

    @unittest.skipUnless(os.geteuid() == 0, "needs root, for perf")
    def test_those_without_are_not(self):
        capture = self.brief("true")
        self.assertEqual(self.incomplete(capture), set(), notes(capture))

    def test_without_perf_there_is_a_least_count(self):
        capture = self.brief(self.WORK, recorder_under=[ORDINARY, f"refuse:{PERF_EVENT_OPEN}", "exec"])
        self.assertRegex(notes(capture)["missed-processes"], "^at least [1-9]")

    def test_under_run_each_is_recorded(self):
        capture = self.brief(self.WORK, RUN)
        self.assertEqual(one(capture, "SELECT count(DISTINCT pid) FROM ranges WHERE name = 'brief'"), 10)
        self.assertEqual(self.incomplete(capture), set())


class OpenRanges(Missed):
    def whole(self, capture):
        return rows(capture, """SELECT kind, name FROM ranges WHERE cut AND start_ns = 0
            AND end_ns = (SELECT end_ns FROM capture) ORDER BY 1, 2""")

    def test_one_that_is_open_throughout_in_a_busy_or_a_hung_process(self):
        for pace in (5, -1):
            target = self.ordinary(f"pace:{pace}", "push:outer", "push:inner", "start:job", before=RUN)
            for _ in range(2):
                capture = self.record(target, seconds=0.2 * PATIENCE)
                self.assertEqual(self.whole(capture),
                                 [("range", "inner"), ("range", "outer"), ("span", "job")])
                self.assertRegex(self.dstop("show", capture).stdout, "(?s)outer.*inner")
                self.assertEqual(self.incomplete(capture), set())

    def test_one_that_ends_in_the_window_keeps_its_name(self):
        for pace in (5, -1):
            target = self.ordinary(f"pace:{pace}", "push:outer", "push:inner", "start:job", before=RUN)
            recorder = self.begin(target)
            for step in ("pop", "end", "push:later"):
                self.take(target, step)
            self.await_capture("SELECT count(*) FROM ranges WHERE name = 'job'")
            capture = self.finish(recorder)
            self.assertEqual([row[1] for row in self.whole(capture)], ["outer"])
            self.assertEqual(rows(capture, "SELECT name, start_ns > 0 FROM ranges WHERE name != 'frame' ORDER BY 1"),
                             [("inner", 0), ("job", 0), ("later", 1), ("outer", 0)])
            self.assertEqual([row[1] for row in self.whole(self.record(target, seconds=0.1))], ["later", "outer"])

    def test_those_that_have_no_room_are_counted(self):
        for pace in (5, -1):
            target = self.ordinary(f"pace:{pace}", *[f"push:{'x' * 200}"] * 12, before=RUN)
            capture = self.record(target, seconds=0.1 * PATIENCE)
            unkept = int(notes(capture)["unkept-ranges"].split(", ")[1].split()[0])
            self.assertEqual(len(self.whole(capture)) + unkept, 12)


class Names(Missed):
    def test_fifty_thousand_registered_strings(self):
        capture = self.launch(ORDINARY, "strings:50000", "quit")
        self.assertEqual(rows(capture, "SELECT pattern, count(DISTINCT name) FROM ranges GROUP BY 1"),
                         [("string ", 50000)])
        self.assertTrue(self.report(capture)["complete"])

    def test_more_than_there_is_room_for(self):
        told = notes(self.launch(ORDINARY, "strings:40000,900", "quit"))
        self.assertIn("more NVTX strings", told["too-many-names"])
        self.assertNotIn("unnamed-ranges", told)


class Growth(Missed):
    def test_an_agent_with_fewer_sources_and_unknown_records_is_recorded(self):
        """The target plays the agent: it knows only ranges, and writes a type and a field that are new."""
        target = self.python("""
            import fcntl, mmap, struct, time
            fd = os.memfd_create("dstop-agent-control", os.MFD_ALLOW_SEALING)
            os.ftruncate(fd, 65536 + 64 * 16384); fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
            memory, request, status, pool = mmap.mmap(fd, 0), 4096, 8192, 12288
            struct.pack_into("<QIi48sI", memory, 0, 0x31746E6567617364, 2, os.getpid(), b"9.9", 1 | 1 << 20)
            struct.pack_into("<qq", memory, status + 32, time.monotonic_ns(), time.monotonic_ns())
            def follow(stage):
                while memory[request] < stage: time.sleep(0.005)
            say("ready"); follow(1); memory[status] = 1; input()
            now = time.monotonic_ns()
            records = (struct.pack("<HHIqQB7s", 1, 32, 0, now, 0, 0, b"grow") + struct.pack("<HHIqQ", 900, 24, 0, now, 5)
                       + struct.pack("<HHIqQ", 2, 24, 0, now + 1000, 77))
            struct.pack_into(f"<IIQiI{len(records)}s", memory, 65536, 2, len(records), 0, os.getpid(), 0, records)
            struct.pack_into("<QQ", memory, pool, 1, 1)
            follow(2); memory[status] = 3; input()""")
        recorder = self.begin(target)
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM ranges")
        capture = self.finish(recorder)
        self.assertEqual(rows(capture, "SELECT name, duration_ns FROM ranges"), [("grow", 1000)])
        self.assertEqual(rows(capture, "SELECT * FROM losses"), [])
        self.assertEqual(rows(capture, "SELECT source FROM coverage WHERE source NOT IN "
                                       "('cpu', 'states', 'wakeups', 'stacks', 'gil')"), [("ranges",)])
        self.assertIn("cannot record", notes(capture)["other-agent"])
