"""A late attach gives the whole truth about a real GPU."""

import signal
import statistics
import subprocess
import sys
import unittest

from on_gpu import DEMO, HERE, LAUNCHER, NSYS, OnGpu, ask, nsys_export
from recording import RUN, one, rows

KERNELS_A_FRAME = 8


def medians(lengths):
    """For each kernel, one for each length it is launched with: a median between two would jump."""
    by_name, found = {}, {}
    for name, length in sorted(lengths):
        groups = by_name.setdefault(name, [[]])
        if groups[-1] and length > 1.1 * groups[-1][-1]:
            groups.append([])
        groups[-1].append(length)
    for name, groups in by_name.items():
        for rank, group in enumerate(group for group in groups if len(group) >= 20):
            found[name, rank] = statistics.median(group)
    return found


class Truth(OnGpu):
    def test_two_forked_pytorch_workers_twice_over(self):
        target = self.ready(sys.executable, HERE / "two_workers.py")
        for _ in range(2):
            capture = self.record(target, seconds=5)
            self.keep(capture, "two-workers")
            self.assert_whole(capture)
            for view in ("kernels", "copies", "calls", "ranges"):
                counts = rows(capture, f"SELECT count(*) FROM {view} GROUP BY pid")
                self.measured(f"two workers, {view}: {counts}")
                self.assertEqual(len(counts), 2)
        target.send_signal(signal.SIGUSR1)
        self.assertEqual(target.stdout.readline(), "late worker ok\n")
        target.terminate()
        self.assertEqual(target.wait(60), 0)

    def demo(self, scenario):
        target = self.ready(DEMO, "--scenario", scenario, "--seconds", "60")
        self.dstop("record", "-p", target.pid, "-d", 2, "-f")
        capture = self.tmp / "capture.db"
        self.keep(capture, f"demo-{scenario}")
        self.assert_whole(capture)
        self.assertEqual(rows(capture, """
            WITH k AS (SELECT tid, launch_ns, count(*) AS n FROM kernels GROUP BY 1, 2)
            SELECT DISTINCT (SELECT sum(n) FROM k WHERE k.tid = r.tid
                AND k.launch_ns BETWEEN r.start_ns AND r.end_ns)
            FROM ranges r WHERE name IN ('detector', 'classifier') AND NOT cut
                AND end_ns < 1.9e9 AND start_ns < 5e8"""), [(KERNELS_A_FRAME,)])
        target.terminate()
        self.assertEqual(target.wait(60), 0)
        return capture

    def test_a_graph_made_before_the_attach_shows_its_kernels(self):
        self.assertEqual(one(self.demo("graph"), "SELECT min(in_graph) FROM kernels"), 1)

    @unittest.skipUnless(NSYS, "nsys is not on the path, and NSYS is not set")
    def test_the_demo_has_every_kernel_at_the_length_that_nsys_gives(self):
        ours = medians(rows(self.demo("pipeline"), "SELECT name, duration_ns FROM kernels"))
        subprocess.run([NSYS, "profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none",
                        "--trace-fork-before-exec=true", "-o", self.tmp / "r", DEMO, "--seconds", "2"],
                       capture_output=True, timeout=120)
        theirs = medians(rows(nsys_export(self.tmp / "r"), """SELECT value, end - start
            FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName"""))
        self.assertEqual(set(ours), set(theirs))
        worst = max(abs(ours[name] / theirs[name] - 1) for name in ours)
        self.measured(f"median kernel lengths differ from nsys's by at most {worst:.2%}")
        self.assertLess(worst, 0.03)

    def test_three_workers_give_exactly_300_kernels(self):
        for method in ("fork", "spawn", "forkserver"):
            with self.subTest(method):
                self.dstop("record", "-f", "--", *self.torch_script(f"""
                    import multiprocessing
                    def work():
                        numbers = torch.empty(8, device="cuda")
                        for _ in range(100): numbers.add_(1)
                        torch.cuda.synchronize(); os._exit(0)
                    if __name__ == "__main__":
                        context = multiprocessing.get_context("{method}")
                        workers = [context.Process(target=work) for _ in range(3)]
                        [worker.start() for worker in workers]
                        [worker.join() for worker in workers]"""))
                capture = self.tmp / "capture.db"
                self.keep(capture, f"workers-{method}")
                self.assertEqual(rows(capture, "SELECT count(*) FROM kernels GROUP BY pid"), [(100,)] * 3)
                self.assertEqual(one(capture, "SELECT count(*) FROM gpus WHERE uuid NOT NULL"), 1)
                self.assertEqual(rows(capture, "SELECT text FROM notes WHERE level = 'incomplete'"), [])

    def test_runtime_calls_are_tied_to_their_work_and_streams(self):
        target = self.ready(*self.torch_script("""
            first, second = torch.cuda.Stream(), torch.cuda.Stream()
            numbers = torch.zeros(8, device="cuda"); numbers.sum().item(); print("ready", flush=True)
            while not select.select([0], [], [], 0.005)[0]:
                with torch.cuda.stream(first): numbers.add_(1)
                second.wait_stream(first)
                with torch.cuda.stream(second): numbers.sum().item()
                torch.cuda.synchronize()"""))
        capture = self.record(target)
        self.keep(capture, "runtime-calls")
        self.assert_whole(capture)
        self.assertEqual({name.removesuffix("WithFlags") for name, in rows(capture, "SELECT name FROM calls")},
                         {"cuLaunchKernel", "cudaEventRecord", "cudaStreamWaitEvent", "cudaMemcpyAsync",
                          "cudaStreamSynchronize", "cudaDeviceSynchronize"})
        first, second = (one(capture, f"SELECT stream FROM kernels WHERE (name LIKE '%reduce%') = {n}") for n in (0, 1))
        self.assertEqual(rows(capture, """SELECT DISTINCT l.kind, s.number, s.gpu NOT NULL FROM raw_label l
            JOIN raw_stream s ON s.id = l.stream - 1 ORDER BY 1"""),
                         [(13, second, 1), (16, second, 1), (17, first, 1)])

    def test_rarer_calls_are_recorded(self):
        """The graphics and semaphore calls have nothing to work on here. A call that fails counts too."""
        target = self.ready(*self.torch_script("""
            from ctypes import CDLL, CFUNCTYPE, byref, c_void_p
            driver, handle = CDLL("libcuda.so.1"), c_void_p()
            numbers, host = torch.zeros(8, device="cuda"), torch.zeros(4096)
            callback = CFUNCTYPE(None, c_void_p)(lambda _: None)
            code = b".version 7.0\\n.target sm_52\\n.address_size 64\\n.entry nothing() { ret; }"
            print("ready", flush=True)
            while not select.select([0], [], [], 0.02)[0]:
                driver.cuGraphicsMapResources(0, None, None)
                driver.cuGraphicsUnregisterResource(None)
                driver.cuEGLStreamConsumerAcquireFrame(None, None, None, 0)
                driver.cuWaitExternalSemaphoresAsync(None, None, 0, None)
                assert not any((driver.cuStreamAddCallback(None, callback, None, 0),
                                driver.cuStreamWaitValue32_v2(None, c_void_p(numbers.data_ptr()), 0, 0),
                                driver.cuMemHostRegister_v2(c_void_p(host.data_ptr()), 4096, 0),
                                driver.cuMemHostUnregister(c_void_p(host.data_ptr())),
                                driver.cuModuleLoadData(byref(handle), code), driver.cuModuleUnload(handle)))"""))
        found = {name.removesuffix("_v2") for name, in rows(self.record(target), "SELECT name FROM calls")}
        self.assertEqual(found, {
            "cuGraphicsMapResources", "cuGraphicsUnregisterResource", "cuEGLStreamConsumerAcquireFrame",
            "cuWaitExternalSemaphoresAsync", "cuStreamAddCallback", "cuStreamWaitValue32", "cuMemHostRegister",
            "cuMemHostUnregister", "cuModuleLoadData", "cuModuleUnload"})
        self.assert_exits_cleanly(target)

    def test_a_kernel_that_is_loaded_by_its_first_launch_belongs_to_that_launch(self):
        self.dstop("record", "-f", "--", *self.torch_script("""
            numbers = torch.rand(64, 64, device="cuda")
            numbers.sin().sort()[0].cumsum(0).matmul(numbers).sum().item()"""))
        capture = self.tmp / "capture.db"
        self.keep(capture, "first-launches")
        self.assertGreater(one(capture, "SELECT count(*) FROM kernels"), 5)
        self.assertEqual(rows(capture, "SELECT name, call FROM kernels WHERE ifnull(call, '') NOT LIKE '%Launch%'"), [])

    def test_a_stream_named_before_the_window(self):
        target = self.ready(*RUN, LAUNCHER)
        ask(target, "name"), ask(target, "burst")
        capture = self.record(target, seconds=0.2)
        self.assertEqual(rows(capture, """SELECT DISTINCT s.name, s.kind FROM streams s
            JOIN kernels k USING (stream)"""), [("counting", "non-blocking")])

    def test_a_quiet_pipeline_is_known_up_to_the_last_half_second(self):
        target = self.ready(*self.torch_script("""
            numbers = torch.zeros(8, device="cuda"); print("ready", flush=True)
            while not select.select([0], [], [], 0.3)[0]: numbers.add_(1)"""))
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) > 4 FROM kernels")
        recorder.kill()
        recorder.wait()
        behind_ns = one(self.tmp / "capture.db", """SELECT (SELECT end_ns FROM capture) - end_ns
            FROM coverage WHERE source = 'kernels'""")
        self.measured(f"GPU records are {behind_ns / 1e6:.0f} ms behind")
        self.assertLess(behind_ns, 4e8)
