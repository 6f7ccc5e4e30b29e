"""The CUPTI path, driven by a fake that replays buffers saved from a real GPU."""

import gzip
import resource
import struct
from pathlib import Path

from harness import ROOT, wait_for
from recording import FAKES, RUN, Recording, notes, one, rows

SAVED = ROOT / "tests" / "fixtures" / "cupti"
BUSY = "gpu = cuda(); say('ready'); frames(gpu)"


def saved_work(name):
    """The finished kernels' (stream, correlation, length), and the count of unfinished ones."""
    data, at, kernels = gzip.decompress((SAVED / f"{name}.bin.gz").read_bytes()), 0, []
    while at < len(data):
        size, = struct.unpack_from("<I", data, at)
        if size and struct.unpack_from("<I", data, at + 4)[0] == 10:
            start, end, stream, correlation = struct.unpack_from("<QQ16xI40xI", data, at + 20)
            kernels.append((stream, correlation, end - start) if start and end else None)
        at += 4 + size
    return sorted(filter(None, kernels)), kernels.count(None)


class Replay(Recording):
    def replay(self, name):
        target = self.python("cuda(); say('ready'); input()", FAKE_CUPTI_REPLAY=SAVED / name)
        capture = self.record(target, seconds=2.5)
        kernels, unfinished = saved_work(name)
        self.assertEqual(sorted(rows(capture, "SELECT stream, correlation, duration_ns FROM kernels")),
                         kernels)
        self.assertEqual(rows(capture, "SELECT * FROM losses"), [], "cut is not lost")
        self.assertEqual(notes(capture).get("unfinished-work", "0 ").split()[0], str(unfinished))
        self.assertEqual(one(capture, "SELECT count(*) FROM kernels WHERE start_ns < launch_ns"), 0)
        self.assertRegex(one(capture, "SELECT name FROM gpus"), "H100")
        return capture

    def test_two_threads_each_launch_once(self):
        capture = self.replay("parallel")
        self.assertEqual(rows(capture, "SELECT DISTINCT call FROM kernels"), [("cuLaunchKernel",)])
        self.assertEqual(one(capture, "SELECT count(DISTINCT tid) FROM kernels"), 2)
        self.assertEqual(one(capture, "SELECT count(*) - count(DISTINCT correlation) FROM calls"), 0)
        self.assertEqual(rows(capture, "SELECT DISTINCT kind FROM streams WHERE stream IN (13, 14)"),
                         [("non-blocking",)])

    def test_a_graph_shows_its_kernels_and_cupti_stays(self):
        capture = self.replay("graph")
        self.assertEqual(one(capture, "SELECT min(in_graph) FROM kernels"), 1)
        self.assertIn("CUDA graphs", notes(capture)["cupti-stays"])

    def test_copies_keep_their_memory_kinds(self):
        self.assertEqual(
            rows(self.replay("pageable-copy"), "SELECT direction, to_memory, count(*) FROM copies"),
            [("device-to-host", "pageable", 238)])

    def test_a_full_queue_is_cut_and_never_sets_the_scale(self):
        capture = self.replay("event-chain")
        self.assertGreater(one(capture, "SELECT min(start_ns) FROM events WHERE kind = 'kernel'"), 0)


class Calls(Recording):
    """Callbacks as (domain, id, site, correlation, first argument, second argument, result)."""

    def called(self, *callbacks):
        target = self.python(f"""
            gpu = cuda(); say("ready"); frames(gpu)
            for each in {callbacks}: ctypes.CDLL("libcupti.so.13").fake_cupti_call(*each)
            frames(name=b"done")""")
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM ranges WHERE name = 'done'")
        return self.finish(recorder)

    def test_only_whole_outer_calls_are_kept(self):
        capture = self.called(
            (2, 131, 0, 9001, 13, 0, 0), (1, 126, 0, 9001, 13, 0, 0), (1, 126, 1, 9001, 13, 0, 0),
            (2, 131, 1, 9001, 13, 0, 0),
            (2, 211, 0, 9002, 0, 0, 0), (1, 307, 0, 9002, 0, 0, 0), (1, 307, 1, 9002, 0, 0, 0),
            (2, 211, 1, 9002, 0, 0, 0),
            (2, 41, 1, 9003, 0, 0, 0),  # began before the window
            (2, 41, 0, 9004, 0, 0, 0),  # its end was never heard
            (1, 126, 0, 9005, 13, 0, 0), (1, 126, 1, 9005, 13, 0, 0))
        self.assertEqual(rows(capture, "SELECT correlation, name FROM calls WHERE correlation > 9000 ORDER BY 1"),
                         [(9001, "cudaStreamSynchronize"), (9002, "cuLaunchKernel"), (9005, "cuStreamSynchronize")])

    def test_waits_name_their_stream_and_event(self):
        calls = [(135, 0x1000, 13, 0), (147, 14, 0x1000, 0), (137, 0x9000, 0, 0), (131, 14, 0, 0),
                 (131, 15, 0, 400), (131, 100, 0, 0)]
        capture = self.called(*((2, call, site, 9001 + n, first, second, result)
                                for n, (call, first, second, result) in enumerate(calls) for site in (0, 1)))
        self.assertEqual(rows(capture, """SELECT l.kind, s.number, l.event FROM raw_label l
            LEFT JOIN raw_stream s ON s.id = l.stream - 1 WHERE l.kind IN (13, 15, 16, 17) ORDER BY 1, 2"""),
                         [(13, None, 0), (13, 14, 0), (15, None, 2), (16, 14, 1), (17, 13, 1)])
        self.assertEqual(one(capture, "SELECT count(*) FROM calls WHERE correlation > 9000"), len(calls))


class Life(Recording):
    def test_cupti_is_removed_after_each_window(self):
        target = self.python(BUSY)
        for window in (1, 2):
            capture = self.record(target)
            self.assertEqual(rows(capture, "SELECT DISTINCT name, call, duration_ns FROM kernels WHERE call NOT NULL"),
                             [("spin(float*, int)", "cuLaunchKernel", 200000)])
            self.assertEqual({name for name, in rows(capture, "SELECT name FROM calls")},
                             {"cuLaunchKernel", "cuCtxSynchronize"})
            self.assertEqual(one(capture, """SELECT count(*) FROM kernels k WHERE start_ns > 2e7 AND NOT EXISTS (
                SELECT 1 FROM ranges r WHERE k.launch_ns BETWEEN r.start_ns - 2e4 AND r.end_ns)"""), 0)
            wait_for(lambda: self.cupti_log().count("finalize") == window, "CUPTI to be removed")
        self.assert_exits_cleanly(target)

    def test_an_idle_target_takes_a_second_window_before_the_removal(self):
        target = self.python("gpu = cuda(); say('ready'); input(); frames(gpu)")
        self.assertIn("none was launched", notes(self.record(target, seconds=0.1))["no-gpu-work"])
        recorder = self.begin(target)
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM kernels")
        self.assertNotIn("finalize", self.cupti_log())
        self.finish(recorder)

    def test_cupti_stays_where_removing_it_is_not_known_to_be_safe(self):
        graph = "gpu = cuda(); say('ready')\nwhile not select.select([0], [], [], .01)[0]: gpu.cuGraphLaunch(9)"
        for body, flags, variables in ((graph, ["--light"], {}), (BUSY, ["--keep-cupti"], {}),
                                       (BUSY, [], {"FAKE_CUPTI_VERSION": 14}),
                                       (BUSY, [], {"FAKE_CUPTI_VERSION": 28})):
            target = self.python(body, **variables)
            self.assertIn("until it restarts", notes(self.record(target, *flags))["cupti-stays"])
            self.assert_exits_cleanly(target)
            self.assertEqual(self.cupti_log()[-1], "disable")

    def test_that_cupti_stays_is_told_even_when_the_file_fails(self):
        target = self.python(BUSY)
        recorder = self.begin(target, "--keep-cupti")
        self.await_capture("SELECT count(*) FROM kernels")
        resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (1, 1))
        self.assertRegex(recorder.stderr.read(), "(?s)CUPTI stays.*dstop: ")
        self.assertEqual(recorder.wait(), 1)
        self.assert_exits_cleanly(target)

    def test_cupti_is_not_loaded_before_the_process_initialises_cuda(self):
        for before in ([], RUN):
            target = self.python("ctypes.CDLL('libcuda.so.1'); say('ready'); frames(); frames(cuda())", before)
            recorder = self.begin(target)
            self.await_capture("SELECT count(*) FROM ranges")
            with open(f"/proc/{target.pid}/maps") as maps:
                self.assertNotIn("libcupti", maps.read())
            self.tell(target, "go")
            self.await_capture("SELECT count(*) FROM kernels")
            self.finish(recorder).unlink()

    def test_a_sleeping_agent_loads_no_cupti(self):
        target = self.python(BUSY, RUN)
        with open(f"/proc/{target.pid}/maps") as maps:
            self.assertNotIn("libcupti", maps.read())

    def test_the_agent_stops_by_itself_when_dstop_is_killed(self):
        target = self.python(BUSY)
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        recorder.kill()
        wait_for(lambda: "finalize" in self.cupti_log(), "the agent to stop")
        self.assertEqual(one(self.tmp / "capture.db", "SELECT cut_short FROM capture"), 1)
        self.assertGreater(one(self.record(target), "SELECT count(*) FROM kernels"), 0)
        self.assert_exits_cleanly(target)

    def test_time_under_a_running_kernel_is_unknown(self):
        target = self.python("""
            gpu = cuda(); say("ready"); frames(gpu); gpu.cuLaunchKernel(600000000); frames(name=b"later")""")
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.await_capture("SELECT count(*) > 60 FROM ranges WHERE name = 'later'")
        capture = self.finish(recorder)
        self.assertLess(one(capture, "SELECT end_ns FROM coverage WHERE source = 'kernels'"),
                        one(capture, "SELECT min(start_ns) FROM ranges WHERE name = 'later'"))
        self.assertIn("unfinished-work", notes(capture))

    def test_dropped_records_are_counted(self):
        capture = self.record(self.python(BUSY, FAKE_CUPTI_DROP=17))
        self.assertEqual(one(capture, "SELECT sum(count) FROM losses"), 17)

    def test_a_stream_that_deepstream_renames_in_the_window_keeps_its_first_name(self):
        target = self.python("""
            gpu = cuda(); say("ready"); frames(gpu)
            nvtx.name_stream(13, b"nvdsinfer_infer_uid=1"); nvtx.name_stream(13, b"nvdsinfer_postproc_uid=1")
            frames(gpu, b"named")""")
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM ranges")
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM ranges WHERE name = 'named'")
        for capture in (self.finish(recorder), self.record(target, seconds=0.1, name="later.db")):
            self.assertEqual(one(capture, "SELECT name FROM streams WHERE stream = 13"), "nvdsinfer_infer_uid=1")

    def test_switches_and_facts(self):
        target = self.python("gpu = cuda(); nvtx.name_stream(13, b'first'); nvtx.name_stream(13, b'second')\n"
                             "say('ready'); frames(gpu)", RUN, FAKE_MPS=1)
        for flags, sources in (([], "calls copies kernels memsets ranges sites"), (["--no-cupti"], "ranges"),
                               (["--light"], "copies kernels memsets"),
                               (["--no-calls", "--no-copies", "--no-memsets"], "kernels ranges")):
            capture = self.record(target, *flags, seconds=0.3)
            self.assertEqual(" ".join(source for source, in rows(capture,
                "SELECT source FROM coverage WHERE source NOT IN "
                "('cpu', 'elements', 'gil', 'stacks', 'states', 'wakeups') ORDER BY 1")), sources)
            self.assertEqual(one(capture, "SELECT count(*) > 0 FROM calls"), "calls" in sources)
        self.assertEqual(one(capture, "SELECT mps FROM processes"), 1)
        self.assertEqual(one(capture, "SELECT name FROM streams WHERE stream = 13"), "first")


class WholeGraphs(Recording):
    """The fake aborts if they are timed whole in a process that may have made one unseen."""

    RUNS = "gpu = cuda(); gpu.cuLaunchKernel(5); [gpu.cuGraphLaunch(9) for _ in range(3)]; gpu.cuCtxSynchronize()"
    LOOP = "gpu = cuda(); say('ready')\nwhile not select.select([0], [], [], .01)[0]: gpu.cuGraphLaunch(9)"

    def work(self, capture):
        return rows(capture, """SELECT kind, end_ns - start_ns, count(*) FROM events
            WHERE kind IN ('graph', 'kernel') GROUP BY 1, 2""")

    def test_light_times_them_whole_from_the_start_on_the_versions_that_were_tried(self):
        whole, nodes = [("graph", 9000, 3), ("kernel", 5000, 1)], [("kernel", 5000, 1), ("kernel", 9000, 3)]
        for flags, version, work in ((["--light"], 130001, whole), (["--light"], 130200, whole), ([], 130001, nodes),
                                     (["--light"], 130000, nodes), (["--light"], 130300, nodes)):
            self.dstop("record", "-f", "--no-meters", *flags, "--", *self.script(self.RUNS),
                       env=self.environment(FAKE_CUPTI_VERSION=version))
            self.assertEqual(self.work(self.tmp / "capture.db"), work, (flags, version))

    def test_a_window_that_opens_later_has_their_nodes_and_says_so(self):
        for before in ([], RUN):
            target = self.python(self.LOOP, before)
            capture = self.record(target, "--light", seconds=0.2)
            self.assertEqual([kind for kind, _, _ in self.work(capture)], ["kernel"])
            self.assertIn("dstop record --light -- COMMAND", notes(capture)["graph-nodes"])
            self.assert_exits_cleanly(target)

    def test_so_has_the_window_after_one_that_timed_them_whole(self):
        target = self.python("nvtx.push(b'first'); say('ready'); frames()\n" + self.LOOP, RUN)
        recorder = self.begin(target, "--light")
        wait_for(lambda: "dstop-agent-control" in Path(f"/proc/{target.pid}/maps").read_text(), "the window")
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM events WHERE kind = 'graph'")
        found = notes(self.finish(recorder))
        self.assertEqual(("graph-nodes" in found, "CUDA graphs" in found["cupti-stays"]), (False, True))
        self.assertEqual([kind for kind, _, _ in self.work(self.record(target, "--light", seconds=0.2))], ["kernel"])
        self.assert_exits_cleanly(target)


class WallClock(Recording):
    """Each line of input lists steps of the clock, in seconds. Five frames go before and after each."""

    def stepped(self, *lines, **variables):
        """The start of each frame whose kernel is not there, at the time when it ran."""
        target = self.python("""
            def burst():
                for _ in range(5):
                    nvtx.push(b"frame"); gpu.cuLaunchKernel(200); gpu.cuCtxSynchronize(); nvtx.pop()
            gpu = cuda(); say("ready")
            for line in sys.stdin:
                burst()
                for seconds in line.split():
                    ctypes.CDLL("libcupti.so.13").fake_cupti_step(int(seconds)); burst()
                nvtx.push(b"done"); nvtx.pop()""", **variables)
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) = 2 FROM coverage WHERE source IN ('kernels', 'ranges')")
        for told, line in enumerate(lines, 1):
            self.tell(target, line)
            self.await_capture(f"""SELECT count(*) = {told} FROM ranges WHERE name = 'done'
                AND end_ns < (SELECT end_ns FROM coverage WHERE source = 'kernels')""")
        self.capture = self.finish(recorder)
        self.assertEqual(one(self.capture, "SELECT count(*) FROM ranges WHERE name = 'frame'"),
                         sum(5 + 5 * len(line.split()) for line in lines))
        return [start for start, in rows(self.capture, """SELECT start_ns FROM ranges r WHERE name = 'frame'
            AND NOT EXISTS (SELECT 1 FROM kernels k WHERE (k.start_ns + k.end_ns) / 2 BETWEEN r.start_ns AND r.end_ns)""")]

    def assert_nothing_moves(self, *lines, **variables):
        self.assertEqual(self.stepped(*lines, **variables), [])
        self.assertEqual(rows(self.capture, "SELECT * FROM losses"), [])

    def test_a_step_moves_nothing(self):
        self.assert_nothing_moves("", "3600", "-7200", "5", "-5", "")

    def test_a_step_is_seen_also_where_reading_the_clock_is_slow(self):
        self.assert_nothing_moves("", "3600", "-7200", "", FAKE_CUPTI_SLOW_CLOCK=1)

    def test_a_step_in_the_first_buffer_moves_nothing(self):
        self.assert_nothing_moves("3600")

    def test_work_between_two_steps_in_one_buffer_is_lost_where_it_ran(self):
        for steps in ("3600 -7200", "5 5", "-5 -5", "3600 -3600"):
            with self.subTest(steps):
                missing = self.stepped("", steps)
                self.assertEqual(one(self.capture, "SELECT total(count) FROM losses"), len(missing))
                for start in missing:
                    self.assertTrue(rows(self.capture, "SELECT 1 FROM losses WHERE ? BETWEEN start_ns AND end_ns", start))
                self.assertEqual(one(self.capture, "SELECT count(*) FROM kernels") + len(missing), 20)
                self.capture.unlink()


class Missing(Recording):
    def assert_other_lanes_only(self, capture, note, words):
        self.assertIn(words, notes(capture)[note])
        self.assertGreater(one(capture, "SELECT count(*) FROM ranges"), 0)
        self.assertEqual(rows(capture, "SELECT * FROM coverage WHERE source = 'kernels'"), [])

    def test_a_libcupti_that_does_not_load(self):
        (self.tmp / "libcupti.so.13").write_text("not a library")
        capture = self.record(self.python(BUSY), "--cupti", self.tmp / "libcupti.so.13")
        self.assert_other_lanes_only(capture, "no-cupti", "--cupti")

    def test_no_privilege(self):
        capture = self.record(self.python(BUSY, FAKE_CUPTI_ERROR=35))
        self.assert_other_lanes_only(capture, "cupti-failed", "must run as root")

    def test_another_profiler_that_was_there_first_is_left_alone(self):
        target = self.python(f"assert ctypes.CDLL('{FAKES}/libprofiler.so').start_profiler() == 0\n{BUSY}")
        self.assert_other_lanes_only(self.record(target), "cupti-conflict", "another profiler")
        self.assertEqual(self.cupti_log(), ["subscribe"])

    def test_a_profiler_that_starts_later_gets_cupti(self):
        target = self.python(f"""
            profiler = ctypes.CDLL("{FAKES}/libprofiler.so")
            gpu = cuda(); say("ready"); frames(gpu); say(profiler.start_profiler()); frames(gpu)""")
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "0\n")
        self.assertIn("gave way", notes(self.finish(recorder))["cupti-conflict"])
        self.assert_exits_cleanly(target)
        self.assertEqual(self.cupti_log()[-3:], ["disable", "unsubscribe", "subscribe"])
