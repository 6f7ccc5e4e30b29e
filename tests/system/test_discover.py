"""Which processes make a pipeline, and which one is its top."""

import shlex

from boards import NOBODY, POSE, PROBE, Isolated, rows
from harness import BUILD, wait_for

CUDA, NVTX, GSTREAMER = 1, 2, 4


class Discover(Isolated):
    def pipelines(self):
        """Each top's count of processes and what they use."""
        return {int(row[0]): (int(row[1]), int(row[2]))
                for row in rows(self.call(PROBE, "pipelines"), "pipeline")}

    def pids(self, *text):
        return [int(row[0]) for row in rows(self.call(PROBE, "pids", *text), "pid")]

    def test_cuda_needs_both_the_library_and_a_device(self):
        self.pose(self.cuda[0])
        self.pose(self.cuda[1])
        [desktop] = self.pose(*self.cuda)
        [jetson] = self.pose(self.cuda[0], "map:/dev/nvgpu/igpu0/ctrl")
        self.assertEqual(self.pipelines(), {desktop: (1, CUDA), jetson: (1, CUDA)})
        self.assertEqual(self.pids(), [desktop, jetson])

    def test_the_top_is_the_parent_that_forked_or_spawned(self):
        top, _, worker = self.pose("spawn", "fork", *self.cuda)
        self.assertEqual(self.pipelines(), {top: (3, CUDA)})
        self.assertEqual(self.pids(), [worker])

    def test_a_parent_that_started_a_new_session_is_not_the_top(self):
        _, job = self.pose("session", *self.cuda)
        self.assertEqual(self.pipelines(), {job: (1, CUDA)})

    def test_hosts_are_never_the_top(self):
        names = ["sshd", "tmux: server", "containerd-shim", "systemd", "sudo"]
        jobs = [self.pose(f"name:{name}", "fork", "name:job", *self.cuda)[1] for name in names]
        self.assertEqual(sorted(self.pipelines()), jobs)

    def test_a_script_joins_its_programs_and_a_shell_does_not(self):
        job = shlex.join([*POSE, *self.cuda])
        both = f"exec 3<&0; {job} <&3 & {job} <&3 & wait"
        shell = self.inside("sh", "-c", both)
        apart = [int(shell.stdout.readline()) for _ in range(2)]
        (self.tmp / "run.sh").write_text("echo $$; " + both)
        script = self.inside("sh", self.tmp / "run.sh")
        top = [int(script.stdout.readline()) for _ in range(3)][0]
        self.assertEqual(self.pipelines(), {top: (3, CUDA), **dict.fromkeys(apart, (1, CUDA))})

    def test_nvtx_that_is_compiled_in_is_found(self):
        self.inside("sh", "-c", f"exec {BUILD}/examples/demo 2>/dev/null")
        wait_for(lambda: any(count > 1 for count, _ in self.pipelines().values()), "the demo")
        self.assertEqual([uses for _, uses in self.pipelines().values()], [NVTX])

    def test_user_container_and_flags(self):
        libraries = [f"map:{self.library(name)}" for name in
                     ("libgstreamer-1.0.so.0.2003.0", "libnvdsgst_infer.so", "libtorch_cuda.so")]
        self.pose(*libraries, "user:65534", under=["unshare", "-pf"], CUDA_LAUNCH_BLOCKING="1")
        [row] = rows(self.call(PROBE, "pipelines"), "pipeline")
        self.assertEqual([row[1], row[2], row[3], row[5]],
                         ["1", str(GSTREAMER), "nobody", str(2 | 8 | 32 | 64)])
        self.assertNotEqual(row[4], "")

    def test_other_users_processes_are_counted(self):
        self.pose(*self.cuda)
        output = self.call(*NOBODY, self.public(PROBE), "pipelines")
        self.assertEqual(rows(output, "pipeline"), [])
        self.assertEqual(rows(output, "hidden"), [["2"]])

    def test_a_name_never_matches_dstop_or_its_ancestors(self):
        [by_name] = self.pose("name:needle")
        [by_command] = self.pose(f"map:{self.library('a/needle.so')}")
        output = self.call("sh", "-c", f"{PROBE} pids needle; true")
        self.assertEqual(rows(output, "pid"), [[str(by_name)], [str(by_command)]])
        self.assertEqual(self.pids("no such text"), [])
