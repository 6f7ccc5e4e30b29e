"""Live mode through a real sshd, which each test starts on loopback with keys of its own."""

import getpass
import os
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path

from harness import SANITIZED, wait_for
from pane import NO_LEAK_CHECK, alive, open_pane
from recording import Recording

SSHD = "/usr/sbin/sshd"
BUSY = "gpu = cuda(); say('ready'); frames(gpu); say('resting'); sys.stdin.read()"


def counter(pid, file, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[1])


class OverSsh(Recording):
    def setUp(self):
        super().setUp()
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        for key in "host", "user":
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.tmp / key],
                           check=True)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        (self.tmp / "known").write_text(
            f"[127.0.0.1]:{self.port} {(self.tmp / 'host.pub').read_text()}")
        (self.tmp / "sshd.conf").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.tmp}/host\nPidFile none\n"
            f"AuthorizedKeysFile {self.tmp}/user.pub\nStrictModes no\nUsePAM no\n"
            "AuthenticationMethods publickey\nAcceptEnv LANG LC_*\nLogLevel INFO\n")
        server = self.start(SSHD, "-D", "-e", "-f", self.tmp / "sshd.conf", stderr=subprocess.PIPE)
        self.assertIn("listening", server.stderr.readline())

    def connect(self, *arguments, before="", **variables):
        """Returns the pane, whose command is the client, and the pid of dstop on the far side."""
        command = shlex.join(map(str, [SANITIZED, "--no-meters", *arguments]))
        pane = open_pane(self, "ssh", "-tt", "-F", "/dev/null", "-p", self.port, "-i", "user",
                         "-o", "BatchMode=yes", "-o", "IdentityAgent=none", "-o", "SendEnv=LANG",
                         "-o", "UserKnownHostsFile=known", f"{getpass.getuser()}@127.0.0.1",
                         f"{NO_LEAK_CHECK} {before} cd {self.tmp}; echo $$ > far.pid; exec {command}",
                         **variables)
        pane.expect("LIVE")
        return pane, int((self.tmp / "far.pid").read_text())

    def test_an_unknown_terminal_and_locale_with_keys_a_resize_and_a_save(self):
        target = self.python(BUSY)
        pane, _ = self.connect("-p", target.pid, TERM="xterm-kitty", LANG="xx_XX.UTF-8")
        pane.expect(r"GPU 0 busy +\d+%│.*[▁-█]")
        pane.resize(80, 24)
        pane.expect(r"\A dstop(.*\n){23} \? Help.{66}q Quit$")
        pane.type("/spin\r")
        pane.press("Enter")
        pane.expect(r"spin\(float\*, int\)")
        pane.type("S")
        saved = self.tmp / pane.expect(r"dstop open (\S+\.db)")[1]
        pane.quit()
        self.assertGreater(self.report(saved)["gpus"][0]["kernels"], 0)
        self.assert_exits_cleanly(target)

    def test_a_dropped_connection_stops_the_agents(self):
        target = self.python(BUSY)
        for before in "", "trap '' HUP;":
            with self.subTest(before):
                pane, far = self.connect("-p", target.pid, before=before, LANG="C.UTF-8")
                pane.expect(r"GPU 0 busy +\d+%")
                self.assertNotEqual(self.cupti_log()[-1], "finalize")
                os.kill(pane.pid, signal.SIGKILL)
                wait_for(lambda: not alive(far), "dstop to end")
                self.assertEqual(self.cupti_log()[-1], "finalize")
        self.tell(target, "")
        self.assertEqual(target.stdout.readline(), "resting\n")
        wait_for(lambda: os.listdir(f"/proc/{target.pid}/task") == [str(target.pid)], "the agent's thread to end")
        self.assert_exits_cleanly(target)

    def test_a_dropped_connection_ends_a_started_command(self):
        pane, far = self.connect("--", "sh", "-c", "echo $$ > command.pid; exec tail -f /dev/null")
        path = self.tmp / "command.pid"
        command = int(wait_for(lambda: path.exists() and path.read_text(), "the command"))
        os.kill(pane.pid, signal.SIGKILL)
        wait_for(lambda: not alive(far) and not alive(command), "dstop and its command to end")

    def test_a_silent_link_is_sent_no_frames_and_recording_goes_on(self):
        target = self.python(BUSY)
        pane, far = self.connect("-p", target.pid, LANG="C.UTF-8")
        pane.expect(r"all [\d.]+ s")

        def written_after(wakes):
            """dstop wakes twenty times a second, which is this test's clock."""
            until = counter(far, "status", "voluntary_ctxt_switches") + wakes
            wait_for(lambda: counter(far, "status", "voluntary_ctxt_switches") > until, "wakes", 60)
            return counter(far, f"task/{far}/io", "syscw")

        os.kill(pane.pid, signal.SIGSTOP)
        try:
            before = written_after(20)
            self.assertLessEqual(written_after(130) - before, 5, "only requests for its status")
        finally:
            os.kill(pane.pid, signal.SIGCONT)
        pane.expect(r"(?s)lost 0.*all ([6-9]|\d\d)[\d.]* s")
        pane.quit()
