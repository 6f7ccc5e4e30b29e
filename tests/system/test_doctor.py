"""dstop doctor names each fault with its fix, and enters nothing; --self-test records for real."""

import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
from pathlib import Path

from boards import FAKE_NVML, NOBODY, Isolated
from harness import BUILD, DSTOP, SANITIZED, Case, wait_for


class Checks(Isolated):
    def doctor(self, *arguments, status=0, under=(), **env):
        program = self.public(SANITIZED) if under else SANITIZED
        return self.call(*under, program, "doctor", *arguments, status=status, **env)

    def scope(self, number):
        path = Path(self.env["DSTOP_BOARD_ROOT"], "proc/sys/kernel/yama/ptrace_scope")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number}\n")

    def test_an_orin(self):
        self.board("jetpack6-orin")
        [pid] = self.pose(*self.cuda)
        output = self.doctor()
        for line in (r"ok +board +NVIDIA Jetson Orin NX, L4T 36\.4\.7 \(JetPack 6\)",
                     r"WARN +CUPTI .*sudo apt install 'cuda-cupti-12-\?'",
                     r"note +Jetson .*must run as root; sudo dstop alone is not enough",
                     r"WARN +residency .*there is no /dev/nvgpu/igpu0/ctxsw", r"WARN +engines .*tracepoints",
                     r"note +MPS .*nvidia-cuda-mps-control -d", r"ok +meters +GPU load, GPU clock",
                     rf"note +pipelines .*dstop doctor -p {pid}\n"):
            self.assertRegex(output, line)

    def test_jetpack_5_has_no_mps(self):
        self.board("jetpack5-orin")
        output = self.doctor()
        self.assertRegex(output, r"MPS .*needs JetPack 6\.1")
        self.assertRegex(output, r"note +engines .*JetPack 6")
        self.assertIn("no GPU temperature: the sensor is offline", output)

    def test_mps_nsys_and_nvml_are_seen(self):
        [mps], [nsys] = self.pose("name:nvidia-cuda-mps-control"), self.pose("name:nsys")
        output = self.doctor(**FAKE_NVML)
        self.assertRegex(output, rf"ok +MPS +running as process {mps}:")
        self.assertRegex(output, rf"WARN +conflicts .*process {nsys},")
        self.assertRegex(output, r"ok +GPU +0 is Fake GPU 0")

    def test_the_advice_to_run_as_root_keeps_the_paths(self):
        self.board("jetpack6-orin")
        advice = re.search("Start it with: (sudo .*) COMMAND", self.doctor())[1]
        sudo = 'sudo() { shift; env -u LD_LIBRARY_PATH -u PYTHONPATH PATH=/usr/bin "$@"; }; '
        paths = {"PATH": "/a b:" + self.env["PATH"], "LD_LIBRARY_PATH": "/c d", "PYTHONPATH": "/e"}
        self.assertEqual(self.call("sh", "-c", f"{sudo}{advice} printenv {' '.join(paths)}", **paths).splitlines(),
                         list(paths.values()))

    def test_rights(self):
        self.scope(1)
        self.assertRegex(self.doctor(), r"ok +attach")
        self.assertRegex(self.doctor(under=NOBODY), r"WARN +attach .*kernel.yama.ptrace_scope=0")
        self.assertRegex(self.doctor(under=["setpriv", "--bounding-set=-sys_ptrace"]),
                         r"WARN +attach .*--cap-add SYS_PTRACE")
        self.scope(3)
        self.assertRegex(self.doctor(), r"WARN +attach .*dstop run -- COMMAND")

    def test_a_container_is_told_its_flags(self):
        self.board("jetpack6-orin")
        contained = ["unshare", "-m", "sh", "-c",
                     'mount -t tmpfs none /run && touch /run/.containerenv && exec "$@"', "sh"]
        output = self.doctor(under=contained)
        self.assertIn("docker run --runtime nvidia --user 0 --cap-add SYS_PTRACE", output)
        self.assertIn("run dstop on the host, which lends its own", output)

    def test_a_healthy_tree_is_not_entered(self):
        cupti = self.library("lib/libcupti.so.13")
        pids = self.pose("fork", *self.cuda, LD_LIBRARY_PATH=str(cupti.parent))
        output = self.doctor("-p", pids[0])
        self.assertEqual(re.findall(r"note +process +(\d+)", output), list(map(str, pids)))
        self.assertEqual(re.findall("ok +attach +(it has no CUDA|nothing forbids)", output),
                         ["it has no CUDA", "nothing forbids"])
        self.assertIn(f"it will load {cupti}\n", output)
        self.assertNotIn("dstop-agent", self.call("cat", *(f"/proc/{pid}/maps" for pid in pids)))

    def test_each_fault_of_a_process_fails_with_its_fix(self):
        self.board("jetpack6-orin")
        nsight = f"map:{self.library('libToolsInjection64.so')}"
        [pid] = self.pose(self.cuda[0], "hold:/dev/nvgpu/igpu0/ctrl", nsight, "name:a\x1b[2Jb",
                          "user:1000", CUDA_LAUNCH_BLOCKING="1")
        output = self.doctor("-p", pid, status=1)
        for line in ("FAIL +CUPTI .*apt install", "FAIL +Jetson .*sudo -E env PATH=.* COMMAND",
                     "FAIL +conflicts .*without nsys", "WARN +settings .*env -u CUDA_LAUNCH"):
            self.assertRegex(output, line)
        self.assertNotIn("\x1b", output)
        self.assertRegex(self.doctor("-p", pid, status=1, under=NOBODY),
                         f"FAIL +attach .*sudo dstop -p {pid}")

    def test_bad_input(self):
        self.assertIn("there is no process 99999", self.doctor("-p", 99999, status=1))
        self.assertIn("is not a shared library", self.doctor("--cupti", "/nowhere", status=1))
        self.doctor("--self-test", "-p", 1, status=2)
        self.assertIn("TMPDIR", self.doctor("--self-test", status=1, TMPDIR="/nowhere"))


class Recording(Case):
    def test_an_agent_and_its_recorder_are_seen(self):
        target = self.start(DSTOP, "run", "--", BUILD / "tests" / "harm" / "ordinary")
        target.stdout.readline()
        recorder = self.start(DSTOP, "record", "-p", target.pid, "-d", "10m", stderr=subprocess.PIPE)
        wait_for(lambda: f":{self.control_inode(target.pid)} " in Path("/proc/locks").read_text(),
                 "the recorder's lock")
        self.assertRegex(self.dstop("doctor", "-p", target.pid, status=1).stdout,
                         "FAIL +attach +another dstop")
        recorder.send_signal(signal.SIGINT)
        recorder.wait()
        self.assertRegex(self.dstop("doctor", "-p", target.pid).stdout, "holds dstop's agent")

    @staticmethod
    def control_inode(pid):
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            if "dstop-agent-control" in line:
                return line.split()[4]
        return None

    def test_the_self_test_passes_from_a_lone_copy_and_leaves_nothing(self):
        copy = self.tmp / "copy"
        copy.write_bytes(DSTOP.read_bytes())
        copy.chmod(0o755)
        output = self.dstop("doctor", "--self-test", binary=copy,
                            env=dict(os.environ, TMPDIR=str(self.tmp))).stdout
        for window in (1, 2):
            self.assertRegex(output, rf"ok +window {window} +[1-9]\d+ ranges from 2 of 2 processes")
        for topic in ("graphs", "counters", "residency", "VIC", "codecs"):
            self.assertRegex(output, rf"note +{topic} +not tested: ")
        self.assertRegex(output, r"ok +no harm .*\n\nSelf-test passed")
        self.assertEqual(list(self.tmp.iterdir()), [copy])

    def failed_self_test(self, **env):
        cupti = BUILD / "tests" / "fakes" / "libcupti.so.13"
        env = dict(os.environ, TMPDIR=str(self.tmp), LD_LIBRARY_PATH=str(BUILD / "tests" / "board" /
                                                                         "driver"), **env)
        output = self.dstop("doctor", "--self-test", "--cupti", cupti, binary=DSTOP, status=1,
                            env=env).stdout
        self.assertIn("\nSelf-test FAILED.", output)
        return output

    def test_the_self_test_fails_on_a_gpu_with_one_stream_and_no_copies(self):
        output = self.failed_self_test()
        self.assertRegex(output, r"FAIL +window 1 +\d+ kernels, 0 copies.* ([1-9]\d*) of \1 frames")
        self.assertRegex(output, "FAIL +window 1 +the verdict is serial, and should be parallel")
        self.assertRegex(output, "ok +no harm .*right results")
        self.assertGreater(self.report(re.search("kept .*: (.*)", output)[1])["gpus"][0]["kernels"], 0)

    def test_the_self_test_tells_of_a_pipeline_that_tracing_kills(self):
        self.assertRegex(self.failed_self_test(FAKE_DIE_WHEN_TRACED="1"),
                         "FAIL +no harm .*died of signal 9.*--no-cupti")

    def test_on_a_terminal_lines_fit(self):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 20, 80, 0, 0))
        doctor = self.start(SANITIZED, "doctor", stdout=theirs, env=dict(os.environ, TERM="xterm"))
        os.close(theirs)
        with open(ours, errors="replace") as screen:
            lines = []
            while not lines or "failure" not in lines[-1]:
                lines.append(screen.readline().rstrip())
        self.assertEqual(doctor.wait(), 0)
        self.assertRegex("\n".join(lines), "WARN +terminal +80x20 is under 80x24")
        self.assertEqual([line for line in lines if len(line) > 80 and " " in line[17:]], [])
