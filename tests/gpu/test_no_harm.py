"""A process comes through many windows on a real GPU with its results and its memory unchanged."""

import os
from concurrent.futures import ThreadPoolExecutor

from on_gpu import LAUNCHER, OTHERS, OnGpu, ask
from pane import resident_bytes
from recording import notes, one

WINDOWS = int(os.environ.get("DSTOP_WINDOWS", 100))


class NoHarm(OnGpu):
    def windows(self, target, what, between=lambda: None, flags=()):
        sizes = []
        for _ in range(WINDOWS):
            capture = self.record(target, *flags, seconds=0.05, name=f"{target.pid}.db")
            self.assertGreater(one(capture, "SELECT count(*) FROM kernels"), 0, notes(capture))
            between()
            sizes.append(resident_bytes(target.pid) // 1024)
        self.measured(f"{what}: resident KiB after windows {sizes[::max(1, WINDOWS // 10)]} {sizes[-1]}")
        self.assert_exits_cleanly(target)
        return capture, sizes

    def test_one_launching_thread_survives_each_removal_of_cupti(self):
        capture, _ = self.windows(self.ready(LAUNCHER, 1), "one launching thread")
        self.assertNotIn("cupti-stays", notes(capture))

    def test_several_launching_threads_keep_cupti_and_survive_on_a_shared_gpu(self):
        rivals = [self.ready(LAUNCHER, 2) for _ in range(3)]
        target = self.ready(LAUNCHER, 4, env={**os.environ, "MALLOC_PERTURB_": "165"})
        capture, sizes = self.windows(target, "four launching threads")
        self.assertIn("several threads", notes(capture)["cupti-stays"])
        self.assertLess(sizes[-1] - sizes[len(sizes) // 5], 8 * 1024)
        for rival in rivals:
            self.assert_exits_cleanly(rival)

    def test_several_copying_threads_survive_on_a_busy_machine(self):
        def attach(library):
            target = self.ready(LAUNCHER, 4)
            ask(target, "copy")
            capture, sizes = self.windows(target, f"four copying threads, {library or 'its own CUPTI'}",
                                          flags=["--cupti", library] if library else [])
            self.assertGreater(one(capture, "SELECT count(*) FROM copies"), 0)
            self.assertLess(sizes[-1] - sizes[len(sizes) // 5], 16 * 1024, library)

        rivals = [self.ready(LAUNCHER, 4) for _ in range(len(os.sched_getaffinity(0)) // 2)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(attach, [None, *OTHERS]))
        for rival in rivals:
            self.assert_exits_cleanly(rival)

    def test_a_graph_that_runs_only_between_windows(self):
        target = self.ready(LAUNCHER, 1, "graph")
        capture, _ = self.windows(target, "an idle graph", lambda: ask(target, "graph"))
        self.measured(f"with an idle graph: {notes(capture)}")

    def test_pytorch_with_graphs_keeps_its_outputs_and_its_size(self):
        target = self.ready(*self.torch_script("""
            import torchvision
            model = torchvision.models.resnet18().eval().cuda()
            image, graph = torch.rand(1, 3, 224, 224, device="cuda"), torch.cuda.CUDAGraph()
            with torch.no_grad():
                model(image); torch.cuda.synchronize()
                with torch.cuda.graph(graph): scores = model(image)
            graph.replay(); first = scores.clone(); print("ready", flush=True)
            while not select.select([0], [], [], 0.001)[0]:
                scores.zero_(); graph.replay()
                assert torch.equal(scores, first)"""))
        capture, sizes = self.windows(target, "PyTorch with a graph")
        self.assertIn("cupti-stays", notes(capture))
        self.assertLess(sizes[-1] - sizes[len(sizes) // 5], 8 * 1024)

    def test_torch_profiler_before_and_during_a_window(self):
        target = self.ready(*self.torch_script("""
            numbers = torch.zeros(8, device="cuda"); print("ready", flush=True)
            def work():
                while not select.select([0], [], [], 0.002)[0]: numbers.add_(1)
                os.read(0, 99)
            work()
            with torch.profiler.profile() as profile:
                print("profiling", flush=True); work(); torch.cuda.synchronize()
            print(sum(event.device_type.name == "CUDA" for event in profile.events()), flush=True)
            work()"""))
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "profiling\n")
        self.assertIn("gave way", notes(self.finish(recorder))["cupti-conflict"])
        self.assertIn("cupti-conflict", notes(self.record(target)))
        self.assertGreater(ask(target, "go"), 0, "the program's own profile has kernels")
        self.measured(f"after torch.profiler has ended: {notes(self.record(target))}")
        self.assert_exits_cleanly(target)
