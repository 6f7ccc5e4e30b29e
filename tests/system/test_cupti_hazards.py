"""CUPTI starts and stops beside busy threads. The fake aborts where a real one has crashed or hung."""

import itertools
import select
import time

from harness import wait_for
from pane import resident_bytes
from recording import FAKES, Recording, notes, one

CUPTI_11_4, CUPTI_12_6, CUPTI_13_0, CUPTI_13_0_1, CUPTI_13_2 = 14, 24, 130000, 130001, 130200


class Hazards(Recording):
    def crowd(self, version, *calls, then="pass", **variables):
        """A thread for each call, which makes it over and over."""
        return self.python(f"""
            import threading
            gpu, stop = cuda(), threading.Event()
            def repeat(call):
                while not stop.wait(0.0001): eval(call)
            threads = [threading.Thread(target=repeat, args=(call,)) for call in {calls}]
            [thread.start() for thread in threads]
            say("ready"); sys.stdin.readline(); {then}; stop.set()""",
                           FAKE_HAZARDS=1, FAKE_CUPTI_VERSION=version, **variables)

    def test_an_old_cupti_starts_and_stops_while_threads_launch_new_kernels(self):
        target = self.crowd(CUPTI_12_6, *["gpu.cuLaunchKernel(1)"] * 3)
        for _ in range(3):
            capture = self.record(target, seconds=0.2)
            self.assertEqual(one(capture, "SELECT count(DISTINCT tid) FROM calls"), 3)
        self.assert_exits_cleanly(target)

    def test_any_cupti_starts_while_threads_load_code(self):
        for version in (CUPTI_11_4, CUPTI_12_6, CUPTI_13_0_1):
            for variables in ({}, {"FAKE_SUBSCRIBE_NEEDS_DRIVER": 1}):
                with self.subTest(version=version, variables=variables):
                    target = self.crowd(version, *["gpu.cuLibraryLoadData(1)"] * 3, **variables)
                    self.assertEqual(one(self.record(target, seconds=0.2), "SELECT count(DISTINCT tid) FROM calls"), 3)
                    self.assert_exits_cleanly(target)

    def test_tracing_is_never_switched_off_during_a_load_or_a_launch(self):
        for version, call in ((CUPTI_12_6, "gpu.cuGraphLaunch(1)"), (CUPTI_13_0, "gpu.cuGraphLaunch(1)"),
                              (CUPTI_13_0_1, "gpu.cuLibraryLoadData(3000)")):
            for flags in ([], ["--light"]):
                with self.subTest(version=version, flags=flags):
                    target = self.crowd(version, call, call)
                    self.assertIn("cupti-stays", notes(self.record(target, *flags, seconds=0.2)))
                    self.assert_exits_cleanly(target)
                    self.assertEqual(self.cupti_log()[-1], "disable")

    def test_tracing_is_never_switched_off_during_a_memset_or_a_copy_within_the_gpu(self):
        calls = [f"gpu.{name}(1000)" for name in ("cuMemsetD32Async", "cuMemcpyAsync", "cuMemcpyDtoDAsync")]
        for version, flags in ((CUPTI_12_6, []), (CUPTI_13_0_1, []), (CUPTI_13_2, ["--light"])):
            with self.subTest(version=version, flags=flags):
                target = self.crowd(version, *calls * 2)
                self.assertNotIn("cupti-still-on", notes(self.record(target, *flags, seconds=0.1)))
                self.assert_exits_cleanly(target)
                self.assertEqual(self.cupti_log()[-1], "disable")
                self.assertNotIn("met-copy", self.cupti_log())

    def test_conditional_graphs_are_made_and_destroyed_apart_from_launches_and_from_cuptis_thread(self):
        remake = "gpu.cuGraphInstantiateWithFlags(100), gpu.cuGraphExecDestroy(100)"
        built = {"before the attach": (remake, {"FAKE_CONDITIONAL_NODE": 1}),
                 "after it": ("gpu.cuGraphConditionalHandleCreate(), " + remake, {})}
        for (when, (call, variables)), flags in itertools.product(built.items(), ([], ["--light"])):
            with self.subTest((when, flags)):
                target = self.crowd(CUPTI_13_0_1, *["gpu.cuGraphLaunch(1)", call] * 2, FAKE_GRAPH_RACE=1, **variables)
                for _ in range(2):
                    self.assertGreater(one(self.record(target, *flags, seconds=0.2), "SELECT count(*) FROM work"), 0)
                self.assert_exits_cleanly(target)

    def test_a_destruction_that_blocks_holds_one_launch_and_none_without_conditional_graphs(self):
        for variables, held in (({"FAKE_CONDITIONAL_NODE": 1}, 1), ({}, 0)):
            with self.subTest(variables):
                target = self.python("""
                    import threading, time
                    gpu = cuda(); say("ready"); frames(gpu)
                    gpu.cuGraphInstantiateWithFlags(1)
                    threading.Thread(target=gpu.cuGraphExecDestroy, args=(1000000000,), daemon=True).start()
                    time.sleep(0.2)
                    for _ in range(5000): gpu.cuGraphLaunch(1)
                    say("launched"); frames(gpu)""", FAKE_HAZARDS=1, **variables)
                recorder = self.begin(target)
                self.await_capture("SELECT count(*) FROM kernels")
                self.tell(target, "go")
                wait_for(lambda: select.select([target.stdout], [], [], 0)[0], "the launches")
                self.assertEqual(target.stdout.readline(), "launched\n")
                self.assertEqual(one(self.finish(recorder), """SELECT count(*) FROM calls
                    WHERE name = 'cuGraphLaunch' AND end_ns - start_ns >= 1e9"""), held)
                self.assert_exits_cleanly(target)
                (self.tmp / "capture.db").unlink(missing_ok=True)

    def test_a_copy_that_waits_for_the_gpu_does_not_keep_tracing_on(self):
        target = self.python("""
            gpu = cuda(); say("ready"); frames(gpu)
            import threading
            for call in gpu.cuMemcpyDtoH, gpu.cuMemcpyAsync:
                threading.Thread(target=call, args=(100000000,), daemon=True).start()
            say("waiting"); frames(gpu)""", FAKE_HAZARDS=1)
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "waiting\n")
        self.assertNotIn("cupti-still-on", notes(self.finish(recorder)))
        self.assertEqual(self.cupti_log()[-2:], ["met-copy", "disable"])
        self.assert_exits_cleanly(target)

    def test_a_buffer_that_was_taken_from_under_a_launch_lasts_through_the_next_window(self):
        for flush in ("forced", "ordinary"):
            with self.subTest(flush):
                target = self.crowd(CUPTI_13_0_1, *["gpu.cuLaunchKernel(1)"] * 2, FAKE_LATE_RECORD=flush,
                                    MALLOC_PERTURB_=165, MALLOC_MMAP_THRESHOLD_=1 << 17)
                sizes = []
                for _ in range(8):
                    self.assertGreater(one(self.record(target, seconds=0.1), "SELECT count(*) FROM kernels"), 0)
                    sizes.append((resident_bytes(target.pid), resident_bytes(target.pid, "VmData")))
                for early, late in zip(sizes[1], sizes[-1]):
                    self.assertLess(late - early, 3 << 20, "and no longer, since each takes 1 MiB")
                self.assert_exits_cleanly(target)

    def test_a_launch_that_is_under_way_at_the_end_is_not_cut_off(self):
        target = self.crowd(CUPTI_13_0_1, *["gpu.cuLaunchKernel(1)"] * 2, FAKE_LATE_LAUNCH=1)
        self.assertNotIn("unfinished-work", notes(self.record(target, seconds=0.1)))
        self.assert_exits_cleanly(target)

    def test_tracing_stops_for_good_where_cupti_leaks_after_work_that_was_cut_off(self):
        target = self.python("""
            gpu = cuda(); say("ready"); frames(gpu); gpu.cuLaunchKernel(3000000); say("queued")
            input(); gpu.cuCtxSynchronize(); say("idle"); frames(gpu)
            for _ in range(2000):
                for _ in range(1000): gpu.cuLaunchKernel(1)
                gpu.cuCtxSynchronize()
            nvtx.push(b"after"); nvtx.pop(); say("done"); frames(gpu)""", FAKE_CUPTI_LEAK=40)
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "queued\n")
        self.assertIn("unfinished-work", notes(self.finish(recorder)))
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "idle\n")
        before = resident_bytes(target.pid, "RssAnon")
        recorder = self.begin(target, "--no-calls", "--no-stacks")
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "done\n")
        capture = self.finish(recorder)
        self.assertLess(resident_bytes(target.pid, "RssAnon") - before, 72 << 20, "all of them would take 92 MiB")
        self.assertEqual(one(capture, "SELECT level FROM notes WHERE id = 'cupti-leaks'"), "incomplete")
        self.assertLess(one(capture, "SELECT end_ns FROM coverage WHERE source = 'kernels'"),
                        one(capture, "SELECT min(start_ns) FROM ranges WHERE name = 'after'"))
        capture = self.record(target, seconds=0.1)
        self.assertIn("Restart", notes(capture)["cupti-leaks"])
        self.assertEqual(one(capture, "SELECT count(*) FROM coverage WHERE source = 'kernels'"), 0)
        self.assertGreater(one(capture, "SELECT count(*) FROM ranges"), 0)
        self.assertEqual(self.cupti_log()[-1], "disable")
        self.assert_exits_cleanly(target)

    def test_the_buffers_of_a_long_queue_do_not_stay_in_memory(self):
        target = self.python("""
            gpu = cuda(); say("ready"); frames(gpu); gpu.cuLaunchKernel(1000000)
            for _ in range(150000): gpu.cuLaunchKernel(1)
            gpu.cuCtxSynchronize(); say("done"); frames(gpu)""", MALLOC_PERTURB_=165)
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        before = resident_bytes(target.pid, "RssAnon")
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "done\n")
        self.assertGreater(resident_bytes(target.pid, "RssAnon") - before, 24 << 20)
        self.finish(recorder)
        self.assertLess(resident_bytes(target.pid, "RssAnon") - before, 12 << 20)
        self.assert_exits_cleanly(target)

    def test_a_long_load_leaves_tracing_on_until_the_next_window_ends(self):
        target = self.python("""
            import threading, time
            gpu = cuda(); say("ready"); frames(gpu)
            loader = threading.Thread(target=gpu.cuLibraryLoadData, args=(5000000,))
            loader.start(); time.sleep(0.1); say("loading"); launches = 0
            while loader.is_alive(): gpu.cuLaunchKernel(1); time.sleep(0.01); launches += 1
            say(launches); frames(gpu)""", FAKE_HAZARDS=1, FAKE_CUPTI_VERSION=CUPTI_12_6)
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "loading\n")
        self.assertIn("Record once more", notes(self.finish(recorder))["cupti-still-on"])
        self.assertNotIn("disable", self.cupti_log())
        self.assertGreater(int(target.stdout.readline()), 10)
        capture = self.record(target)
        self.assertNotIn("cupti-still-on", notes(capture))
        self.assertEqual(one(capture, "SELECT count(*) FROM kernels WHERE end_ns < 0"), 0)
        self.assertEqual(self.cupti_log()[-1], "disable")
        self.assert_exits_cleanly(target)

    def test_cupti_is_removed_only_where_one_thread_uses_cuda(self):
        for flags in ([], ["--light"]):
            with self.subTest(flags):
                removals = self.cupti_log().count("finalize") if flags else 0
                target = self.crowd(CUPTI_13_0_1, "gpu.cuLaunchKernel(1)", "gpu.cuLaunchKernel(1)")
                self.assertIn("several threads", notes(self.record(target, *flags, seconds=0.2))["cupti-stays"])
                self.assert_exits_cleanly(target)
                self.assertEqual(self.cupti_log().count("finalize"), removals)
                target = self.crowd(CUPTI_13_0_1, "gpu.cuLaunchKernel(1)")
                self.assertNotIn("cupti-stays", notes(self.record(target, *flags, seconds=0.2)))
                wait_for(lambda: self.cupti_log().count("finalize") == removals + 1, "CUPTI to be removed")
                self.assert_exits_cleanly(target)

    def test_the_next_window_keeps_out_of_a_removal_that_is_under_way(self):
        target = self.python('gpu = cuda(); say("ready"); frames(gpu)', FAKE_HAZARDS=1, FAKE_SLOW_FINALIZE=1)
        for _ in range(2):
            self.assertGreater(one(self.record(target, seconds=0.2), "SELECT count(*) FROM kernels"), 0)
            time.sleep(0.1)
        self.assertIn("finalize", self.cupti_log())
        self.assert_exits_cleanly(target)

    def test_a_second_thread_calls_a_pending_removal_off(self):
        target = self.python("""
            import threading, time
            gpu = cuda(); say("ready"); input()
            loader = threading.Thread(target=gpu.cuLibraryLoadData, args=(300000,))
            loader.start(); time.sleep(0.1)
            for _ in range(150): gpu.cuLaunchKernel(1); time.sleep(0.01)
            say("done"); frames(gpu)""", FAKE_HAZARDS=1)
        self.assertNotIn("cupti-stays", notes(self.record(target, seconds=0.1)))
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "done\n")
        self.assert_exits_cleanly(target)
        self.assertNotIn("finalize", self.cupti_log())

    def test_where_cupti_stays_the_next_window_uses_the_same_callbacks(self):
        target = self.crowd(CUPTI_12_6, "gpu.cuLaunchKernel(1000), gpu.cuCtxSynchronize()")
        for flags in ([], ["--light"], []):
            capture = self.record(target, *flags, seconds=0.2)
            self.assertEqual(one(capture, "SELECT count(*) > 0 FROM calls"), not flags)
        self.assertEqual([line for line in self.cupti_log() if "subscribe" in line or "callback" in line],
                         ["subscribe"])
        self.assert_exits_cleanly(target)

    def test_a_profiler_gets_a_cupti_that_has_stayed(self):
        for version in (CUPTI_12_6, CUPTI_13_2):
            with self.subTest(version):
                target = self.crowd(version, *["gpu.cuLaunchKernel(1)"] * 3,
                                    then=f"say(ctypes.CDLL('{FAKES}/libprofiler.so').start_profiler())")
                self.assertIn("cupti-stays", notes(self.record(target, seconds=0.2)))
                self.tell(target, "go")
                self.assertEqual(target.stdout.readline(), "0\n")
                self.assert_exits_cleanly(target)

    def test_cupti_11_stops_before_a_graph_that_it_cannot_trace(self):
        target = self.python("""
            gpu = cuda(); say("ready"); frames(gpu); gpu.cuGraphLaunch(9); frames(gpu, b"after")""",
                             FAKE_HAZARDS=1, FAKE_CUPTI_VERSION=CUPTI_11_4)
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.await_capture("SELECT count(*) > 20 FROM ranges WHERE name = 'after'")
        capture = self.finish(recorder)
        self.assertEqual(one(capture, "SELECT level FROM notes WHERE id = 'cupti-old-graph'"), "incomplete")
        self.assertLess(one(capture, "SELECT end_ns FROM coverage WHERE source = 'kernels'"),
                        one(capture, "SELECT min(start_ns) FROM ranges WHERE name = 'after'"))
        self.assert_exits_cleanly(target)

    def test_cupti_11_holds_such_a_graph_until_a_load_lets_tracing_stop(self):
        target = self.python("""
            import threading, time
            gpu = cuda(); say("ready"); frames(gpu)
            threading.Thread(target=gpu.cuLibraryLoadData, args=(1500000,)).start(); time.sleep(0.1)
            gpu.cuGraphLaunch(9); say("launched"); frames(gpu)""", FAKE_HAZARDS=1, FAKE_CUPTI_VERSION=CUPTI_11_4)
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "launched\n")
        found = notes(self.finish(recorder))
        self.assertEqual(("cupti-old-graph" in found, "cupti-still-on" in found), (True, False))
        self.assert_exits_cleanly(target)

    def test_cupti_11_traces_graphs_in_a_command_that_dstop_starts(self):
        self.dstop("record", "-f", "--no-meters", "--",
                   *self.script("gpu = cuda(); gpu.cuGraphLaunch(9); gpu.cuCtxSynchronize()"),
                   env=self.environment(FAKE_CUPTI_VERSION=CUPTI_11_4))
        self.assertEqual(one(self.tmp / "capture.db", "SELECT count(*) FROM kernels WHERE in_graph"), 1)
