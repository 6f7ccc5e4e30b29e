"""What attach refuses, what it copes with, and that the target runs on either way."""

import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from attaching import PROGRAMS, AttachCase, has_library, is_asleep
from harness import ROOT, needs_root, wait_for

HOOK = PROGRAMS / "hook.so"
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
needs_namespaces = unittest.skipUnless(
    subprocess.run("unshare -Urpfm --mount-proc true", shell=True, capture_output=True).returncode
    == 0 and os.geteuid() == 0, "needs root and namespaces")
needs_filter_reading = unittest.skipUnless(
    os.geteuid() == 0 and "Seccomp:\t0" in Path("/proc/self/status").read_text(),
    "needs root with no seccomp filter of its own")


def descriptors(pid):
    """Asks every thread, as a main thread that has ended lists none."""
    return {link.name for link in Path(f"/proc/{pid}/task").glob("*/fd/*")}


class Attach(AttachCase):
    def expect(self, pid, result, words="", library=HOOK, **options):
        [outcome] = self.attach(pid, library=library, **options)
        self.assertEqual(outcome.result, result, outcome.error)
        self.assertRegex(outcome.error, words or "^$")

    def expect_of(self, mode, result, words=""):
        target = self.settled(mode)
        before = descriptors(target.pid)
        self.assertIn("1", before)
        self.expect(target.pid, result, words)
        self.assertEqual(descriptors(target.pid), before)
        self.assertEqual(self.finish(target), ["loaded"] * (result == "done"))

    def test_each_attach_loads_afresh_and_leaves_no_descriptor(self):
        target = self.settled("nanosleep", 60000)
        before = descriptors(target.pid)
        for _ in range(5):
            self.expect(target.pid, "done")
        self.assertEqual(descriptors(target.pid), before)
        self.assertEqual(self.finish(target), ["loaded"] * 5)

    def test_two_attaches_at_once(self):
        target = self.settled("poll")
        loads = [self.start(PROGRAMS / "load", HOOK, target.pid) for _ in range(2)]
        results = [load.stdout.read().split()[1] for load in loads]
        self.assertIn("done", results)
        self.assertEqual(self.finish(target), ["loaded"] * results.count("done"))

    def test_no_safe_point(self):
        cases = {("in-handler",): "in a signal handler", ("in-loader",): "loading libraries",
                 ("on-fiber",): "not its thread's own", ("half-written",): "cannot be interrupted",
                 ("timed_epoll", 60000): "would prolong", ("vfork",): "between vfork and exec"}
        targets = [self.settled(*args) for args in cases]
        child = int(targets[-1].stdout.readline().split()[1])
        pids = [target.pid for target in targets[:-1]] + [child]
        for pid, words, outcome in zip(pids, cases.values(), self.attach(*pids, library=HOOK)):
            self.assertEqual(outcome.result, "busy", words)
            self.assertRegex(outcome.error, f"{words}.*dstop run")
            self.assertFalse(has_library(pid))
        os.kill(child, signal.SIGUSR1)
        for target in targets:
            self.finish(target)

    def test_a_thread_that_waits_under_a_lock_of_libc_is_not_borrowed(self):
        target = self.settled("in-setuid")
        self.assertEqual(self.attach(target.pid)[0].result, "busy")
        self.finish(target)

    def test_a_signal_during_the_attach_still_ends_the_wait(self):
        for args in (["pause"], ["read"], ["epoll"], ["sigsuspend"], ["nanosleep", 600000]):
            target = self.settled(*args, HOOK=str(signal.SIGUSR1.value))
            self.expect(target.pid, "done")
            wait_for(lambda: target.poll() is not None, f"{args} to be woken")
            self.assertEqual(target.stdout.read(), "loaded\nok\n")

    def test_an_ignored_signal_during_the_attach_ends_no_wait(self):
        target = self.settled("epoll", HOOK=str(signal.SIGCHLD.value))
        self.expect(target.pid, "done")
        wait_for(lambda: is_asleep(target.pid), "the target to block again")
        self.finish(target)

    def test_stopped_during_and_before_the_attach(self):
        target = self.settled("read", HOOK=str(signal.SIGSTOP.value))
        self.expect(target.pid, "done")
        wait_for(lambda: "State:\tT" in Path(f"/proc/{target.pid}/status").read_text(), "the stop")
        self.expect(target.pid, "busy", f"stopped. Run: kill -CONT {target.pid}")
        target.send_signal(signal.SIGCONT)
        self.assertEqual(self.finish(target), ["loaded"])

    def test_a_library_that_crashes_does_not_take_the_target_along(self):
        target = self.settled("read", HOOK="crash")
        self.expect(target.pid, "failed", "raised signal 11")
        self.finish(target)

    def test_a_target_that_exits_under_the_attach(self):
        target = self.settled("read", HOOK="exit")
        self.expect(target.pid, "gone", "exited")
        self.expect(target.pid, "gone", "exited")
        self.assertEqual(target.wait(), 0)
        self.expect(target.pid, "gone", "no such process")

    def test_a_file_that_is_no_library(self):
        target = self.settled("read")
        self.expect(target.pid, "failed", "agent: invalid ELF header", library=__file__)
        self.finish(target)

    def test_a_main_thread_that_has_ended(self):
        self.expect_of("no-main", "done")

    def test_no_free_descriptor(self):
        self.expect_of("no-descriptors", "failed", "Too many open files")

    def test_already_traced(self):
        self.expect(self.settled("traced").pid, "denied", f"process {os.getpid()} .* is tracing it")

    def test_static(self):
        self.expect(self.launch(PROGRAMS / "plain-static").pid, "unsupported", "statically linked")

    @unittest.skipUnless(shutil.which("musl-gcc"), "needs musl-gcc")
    def test_musl(self):
        program = self.tmp / "plain"
        subprocess.run(["musl-gcc", "-o", program, ROOT / "tests/programs/attach/plain.c"],
                       check=True)
        self.expect(self.launch(program).pid, "unsupported", "uses musl")

    @needs_filter_reading
    def test_seccomp(self):
        self.expect_of("filter-kills", "unsupported", "would kill it for memfd_create")
        self.expect_of("filter-fails", "failed", "Operation not permitted")
        self.expect_of("filter-harmless", "done")

    @needs_root
    def test_a_filter_that_cannot_be_read(self):
        target = self.settled("filter-kills")
        self.expect(target.pid, "denied", "filter that dstop cannot read", prefix=[
            "setpriv", "--bounding-set=-sys_admin"])
        self.finish(target)

    @needs_namespaces
    def test_a_containers_one_filter_need_not_be_read(self):
        script = 'mount -t tmpfs none /run && : >/run/.containerenv && exec "$0" filter-harmless'
        target = self.launch("unshare", "-m", "sh", "-c", script, PROGRAMS / "awkward")
        self.expect(target.pid, "done", prefix=["setpriv", "--bounding-set=-sys_admin"])
        self.finish(target)

    @needs_root
    def test_other_users(self):
        self.expect_of("nobody", "done")
        target = self.settled("nobody")
        self.expect(target.pid, "denied", "--cap-add SYS_PTRACE",
                    prefix=["setpriv", "--bounding-set=-sys_ptrace"])
        self.finish(target)

    @needs_root
    def test_without_root(self):
        self.tmp.chmod(0o755)
        for name in ("load", "hook.so", "plain"):
            shutil.copy(PROGRAMS / name, self.tmp)

        def attach(target):
            return subprocess.run([*AS_NOBODY, "./load", "hook.so", str(target.pid)], cwd=self.tmp,
                                  text=True, capture_output=True).stdout

        theirs = self.launch("./plain")
        self.assertIn(f"another user. Run: sudo dstop -p {theirs.pid}", attach(theirs))
        scopes = [YAMA.read_text().strip() if YAMA.exists() else "0"]
        if "DSTOP_GUEST" in os.environ:  # a machine made for this run, whose settings may change
            self.addCleanup(YAMA.write_text, scopes[0])
            scopes = ["0", "1", "2"]
        for scope in scopes:
            if len(scopes) > 1:
                YAMA.write_text(scope)
            self.assertIn(" done " if scope == "0" else f"ptrace_scope is {scope}",
                          attach(self.launch(*AS_NOBODY, "./plain")))

    @needs_namespaces
    def test_a_container_with_a_read_only_root(self):
        script = ('mount --rbind / "$0" && mount -o remount,bind,ro "$0" && '
                  'mount -t proc proc "$0/proc" && exec chroot "$0" "$1" poll')
        outer = self.launch("unshare", "-Urpfmn", "sh", "-c", script, self.tmp,
                            PROGRAMS / "awkward")
        inner = int(subprocess.check_output(["pgrep", "-P", str(outer.pid)]))
        self.expect(inner, "done")
        self.assertEqual(self.finish(outer, inner), ["loaded"])

    @needs_namespaces
    def test_a_container_with_no_proc(self):
        self.expect_of("no-proc", "unsupported", "no /proc")
