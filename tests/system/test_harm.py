"""Ordinary programs come through dstop as they went in: before, during and after a window."""

import glob
import itertools
import os
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import BUILD, DSTOP, PATIENCE, ROOT, needs_root, wait_for
from ordinary import (HARM, HARMLESS_LIBRARY, NOBODY, ORDINARY, WAYS, Ordinary, belongings, child_of,
                      has_agent, status_kib)
from recording import RUN, notes, one, rows

PLAIN = ROOT / "tests" / "programs" / "attach" / "plain.c"
STATIC = BUILD / "tests" / "attach" / "plain-static"
needs_user_namespaces = unittest.skipIf(subprocess.run(["unshare", "-U", "true"], capture_output=True).returncode,
                                        "needs the right to make user namespaces")


class Steps(Ordinary):
    def check(self, step, *first, under=()):
        for way, before in WAYS.items():
            for when in ("before", "during", "after"):
                with self.subTest(way=way, when=when):
                    target = self.ordinary(*first, before=[*under, *before])
                    if when == "after":
                        self.assertGreater(self.frames(self.record(target, seconds=0.1 * PATIENCE)), 0)
                    recorder = self.begin(target) if when == "during" else None
                    if recorder:
                        self.await_capture("SELECT count(*) FROM ranges")
                    self.take(target, step)
                    if recorder:
                        self.await_new_frames()
                        self.assertEqual(rows(self.finish(recorder), "SELECT * FROM losses"), [])
                    self.assert_exits_cleanly(target)

    def test_a_fork_handler_that_uses_nvtx(self):
        self.check(f"fork:{HARMLESS_LIBRARY}", "atfork")

    def test_a_fork_while_the_agent_starts(self):
        for before in WAYS.values():
            target = self.ordinary(before=before, env={**os.environ, "LD_PRELOAD": str(HARM / "forking.so")})
            self.assertGreater(self.frames(self.record(target, seconds=0.1 * PATIENCE)), 0)
            self.assert_exits_cleanly(target)

    @needs_root
    def test_dropping_root_with_capabilities_kept(self):
        self.check("drop-root")

    @needs_user_namespaces
    def test_a_new_user_namespace_after_a_thread_has_come_and_gone(self):
        self.check("unshare", "thread")

    @needs_user_namespaces
    def test_a_new_user_namespace_through_dlsym_in_a_window(self):
        for before in WAYS.values():
            target = self.python("""
                say("ready"); frames()
                say(str(ctypes.CDLL("libc.so.6").unshare(0x10000000)))""", before=before)
            recorder = self.begin(target)
            self.await_capture("SELECT count(*) FROM ranges")
            self.assertEqual(self.ask(target, "go"), "0\n")
            self.finish(recorder, interrupt=False)

    def test_a_large_allocation_under_a_limit(self):
        self.check("malloc:150", under=["prlimit", "--as=200000000"])

    @needs_root
    def test_locking_memory_as_a_user(self):
        dstop, ordinary = self.public()
        for windows in (0, 1):
            target = self.ready("prlimit", f"--memlock={8 << 20}", *NOBODY, dstop, "run", "--", ordinary)
            for _ in range(windows):
                self.assertGreater(self.frames(self.record(target, seconds=0.1 * PATIENCE)), 0)
            self.take(target, "mlockall")
            self.assertGreater(self.frames(self.record(target, seconds=0.1 * PATIENCE)), 0)
            self.assert_exits_cleanly(target)

    @needs_root
    def test_locking_memory_as_root_pins_no_pool(self):
        alone, under = self.ordinary("mlockall"), self.ordinary("mlockall", before=RUN)
        self.assertLess(status_kib(under.pid, "VmLck") - status_kib(alone.pid, "VmLck"), 2048)

    def test_a_constructor_that_forks_and_exits_while_it_holds_the_loader(self):
        for before, ending in itertools.product(WAYS.values(), ({}, {"EXIT_AT_ONCE": "1"})):
            target = self.ordinary(before=before, env={**os.environ, **ending})
            recorder = self.begin(target)
            fork_ns, exit_ns = map(int, self.ask(target, f"dlopen:{HARM}/slow.so").split())
            self.assertEqual(target.wait(30), 0)
            # Far above what any machine takes; a wait for the agent took 3 s. make soak times these.
            self.assertLess(max(fork_ns, time.monotonic_ns() - exit_ns), 1e9 * min(PATIENCE, 2.5))
            self.assertNotIn("target-died", notes(self.finish(recorder, interrupt=False)))


class Leftovers(Ordinary):
    def test_nothing_is_left_but_code(self):
        alone = self.ordinary()
        for way, before in WAYS.items():
            target = self.ordinary(before=before)
            self.assertEqual(belongings(target.pid), belongings(alone.pid))
            sizes = []
            for _ in range(3):
                self.assertGreater(self.frames(self.record(target, seconds=0.1 * PATIENCE)), 0)
                wait_for(lambda: belongings(target.pid) == belongings(alone.pid), way, timeout=0.5)
                sizes.append(status_kib(target.pid, "VmSize"))
            self.assertEqual(len(set(sizes)), 1)
            self.assertLess(sizes[0] - status_kib(alone.pid, "VmSize"), 3072)

    def test_nor_when_dstop_is_killed(self):
        for before in WAYS.values():
            target = self.ordinary(before=before)
            found = belongings(target.pid)
            recorder = self.begin(target)
            self.await_capture("SELECT count(*) FROM ranges")
            recorder.kill()
            wait_for(lambda: belongings(target.pid) == found, "the agent to leave")

    def test_nor_in_a_child_that_was_forked_in_the_window(self):
        for before in WAYS.values():
            target = self.python("""
                say("ready"); frames()
                if os.fork() == 0: frames(name=b"child"); os._exit(0)
                os.wait()""", before)
            found = belongings(target.pid)
            recorder = self.begin(target)
            self.tell(target, "go")
            self.await_capture("SELECT count(*) FROM ranges WHERE name = 'child'")
            self.finish(recorder)
            wait_for(lambda: belongings(child_of(target.pid)) == found, "the agent to leave", timeout=0.5)

    def test_nor_in_a_child_that_is_woken_as_it_opens_its_own_window(self):
        """dstop attaches to a child that has been quiet for 30 ms, so some of these meet it."""
        target = self.python("""
            import time
            say("ready"); frames()
            for quiet_ms in range(25, 70):
                if os.fork() == 0: time.sleep(quiet_ms / 1000); frames(name=b"child"); os._exit(0)
                time.sleep(0.02)
            os.wait()""")
        found = belongings(target.pid)
        recorder = self.begin(target)
        self.tell(target, "go")
        self.await_capture("SELECT count(DISTINCT pid) = 45 FROM ranges WHERE name = 'child'")
        self.finish(recorder)
        children = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().split()
        self.assertEqual(len(children), 45)
        wait_for(lambda: all(belongings(child) == found for child in children), "the agents to leave", timeout=0.5)

    def test_nor_in_what_a_kept_command_starts_later(self):
        recorder = self.start(DSTOP, "record", "-d", "0.2", "--keep", "--", "sh", "-c",
                              f"read line; echo $$; exec {ORDINARY}", stderr=subprocess.DEVNULL)
        self.assertEqual(recorder.wait(), 0)
        self.tell(recorder, "go")
        pid = int(recorder.stdout.readline())
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        self.assertEqual(belongings(pid), belongings(self.ordinary().pid))
        recorder.stdin.close()

    def test_a_thread_under_run_only_where_gstreamer_or_cuda_has_threads_too(self):
        target = self.python("""
            import threading
            def hold(): say("ready"); input()
            def held():
                thread = threading.Thread(target=hold); thread.start(); thread.join()
            held(); ctypes.CDLL("libgstreamer-1.0.so.0"); held(); say("alone"); input()""", RUN)
        self.assertEqual(belongings(target.pid)[0], 2)
        self.assertEqual(self.ask(target, "go"), "ready\n")
        self.assertEqual(belongings(target.pid)[0], 3)
        self.assertEqual(self.ask(target, "go"), "alone\n")
        wait_for(lambda: belongings(target.pid)[0] == 1, "the agent's thread to end")

    def test_a_window_under_run_needs_no_ptrace(self):
        ptrace = {"x86_64": 101, "aarch64": 117}[os.uname().machine]
        gpu = self.python("gpu = cuda(); say('ready')\nwhile not select.select([0], [], [], .005)[0]: "
                          "gpu.cuLaunchKernel(100)", RUN)
        for target, view in ((self.ordinary(before=RUN), "ranges"), (gpu, "kernels")):
            for _ in range(2):
                self.dstop(f"deny:{ptrace}", "exec", DSTOP, "record", "-p", target.pid, "-d", 0.2 * PATIENCE,
                           "-f", binary=ORDINARY)
                self.assertGreater(one(self.tmp / "capture.db", f"SELECT count(*) FROM {view}"), 0)

    @needs_root
    def test_also_from_outside_its_container(self):
        outer = self.ordinary(before=["unshare", "-ipfm", "--mount-proc", *RUN])
        pid = child_of(outer.pid)
        self.assertIn("no ptrace is needed", self.dstop("doctor", "-p", pid, status=None).stdout)
        self.assertGreater(self.frames(self.record(pid, seconds=0.1 * PATIENCE)), 0)


class Bystanders(Ordinary):
    def test_a_launcher_script_is_not_entered_and_keeps_its_descriptors(self):
        script = f'{ORDINARY} 0<&0 & exec 3<"$0"; read line <&3; exec 200>lock; flock 200 && echo locked; wait'
        os.mkfifo(self.tmp / "cue")
        shell = self.ready("bash", "-c", script, "cue")
        capture = self.record(shell, seconds=0.2 * PATIENCE)
        self.assertFalse(has_agent(shell.pid))
        self.assertGreater(self.frames(capture), 0)
        self.assertTrue(self.report(capture)["complete"])
        self.assertEqual(one(capture, "SELECT count(*) FROM coverage WHERE source = 'cpu'"), 2)
        (self.tmp / "cue").write_text("go\n")
        self.assertEqual(shell.stdout.readline(), "locked\n")

    def test_a_static_program_beside_the_pipeline_changes_no_answer(self):
        target = self.python(f"""
            import subprocess
            static = subprocess.Popen(["{STATIC}"], stdin=subprocess.PIPE); frames(cuda())""")
        report = self.report(self.record(target, seconds=0.5 * PATIENCE))
        self.assertEqual((report["complete"], report["gpus"][0]["verdict"], len(report["processes"])),
                         (True, "single", 2))

    def test_one_is_entered_when_it_loads_something(self):
        target = self.ready(*self.plain_python("""
            print("ready", flush=True); input()
            import kit; kit.frames()"""), env=self.environment())
        recorder = self.begin(target)
        self.await_capture("SELECT end_ns > 2e8 FROM capture")
        self.assertFalse(has_agent(target.pid))
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM ranges")
        self.assertIn("dstop run", notes(self.finish(recorder))["entered-late"])


class Run(Ordinary):
    def assert_unchanged(self, *command, **options):
        """Directly and as a child, with the same output, errors and status."""
        def outcome(*before):
            done = subprocess.run([*before, *map(str, command)], capture_output=True, text=True, cwd=self.tmp,
                                  stdin=subprocess.DEVNULL, timeout=120 * PATIENCE, **options)
            return done.returncode, done.stdout, done.stderr

        alone = outcome()
        self.assertEqual(alone[0], 0, alone)
        self.assertEqual(outcome(*RUN), alone)
        self.assertEqual(outcome(*RUN, "bash", "-c", '"$@"; exit', "bash"), outcome("bash", "-c", '"$@"; exit', "bash"))
        status, said, errors = outcome(DSTOP, "record", "-f", "--")
        self.assertEqual((status, said), alone[:2])
        self.assertNotIn("ld.so", errors)

    def compile(self, *compiler):
        subprocess.run([*compiler, "-o", self.tmp / "plain", PLAIN], check=True)
        return self.tmp / "plain"

    @unittest.skipUnless(shutil.which("musl-gcc"), "needs musl-gcc")
    def test_musl(self):
        program = self.compile("musl-gcc")
        self.assert_unchanged(program)
        capture = self.record(self.ready(*RUN, program), seconds=0.1)
        self.assertTrue(self.report(capture)["complete"])
        self.assertEqual(one(capture, "SELECT count(*) FROM coverage WHERE source = 'cpu'"), 1)

    def test_32_bits(self):
        for loader in glob.glob("/lib32/ld-linux.so.2") + glob.glob("/usr/arm-linux-gnueabihf/lib/ld-linux-armhf.so.3"):
            command = [loader, "--library-path", Path(loader).parent, Path(loader).parent / "libc.so.6"]
            try:
                subprocess.run(command, capture_output=True)
            except OSError:
                break
            return self.assert_unchanged(*command)
        self.skipTest("needs a 32-bit C library, and a machine that runs it")

    def test_asan(self):
        program = self.compile("gcc", "-fsanitize=address")
        self.assert_unchanged(program, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
        self.assert_unchanged("env", "ASAN_OPTIONS=detect_leaks=0", program)
        said = self.dstop("run", "--", "printenv", "ASAN_OPTIONS", binary=DSTOP, env={**os.environ, "ASAN_OPTIONS": "a=1"})
        self.assertRegex(said.stdout, "^a=1:")

    def test_inherited_signal_dispositions(self):
        def ignore_and_block():
            for number in (signal.SIGPIPE, signal.SIGINT, signal.SIGTERM, signal.SIGXFSZ, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

        for prepare in (None, ignore_and_block):
            self.assert_unchanged("grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status", preexec_fn=prepare)


class NoMemory(Ordinary):
    def test_a_target_with_no_room_says_so_and_runs_on(self):
        for way, before in WAYS.items():
            for room_kib in (0, 300, 2000, 10000):
                with self.subTest(way=way, room_kib=room_kib):
                    target = self.ordinary("malloc:0", before=before)
                    found = belongings(target.pid)
                    limit = (status_kib(target.pid, "VmSize") + room_kib) << 10
                    subprocess.run(["prlimit", "-p", str(target.pid), f"--as={limit}"], check=True)
                    done = self.dstop("record", "-p", target.pid, "-d", 0.3 * PATIENCE, "-f", status=None)
                    self.assertRegex(done.stderr, f"lack of memory.*prlimit -p {target.pid}")
                    self.assertEqual(belongings(target.pid), found)
                    self.assert_exits_cleanly(target)

    def test_so_does_a_dstop_with_no_room(self):
        target = self.ordinary()
        found, refusals = belongings(target.pid), 0
        for mebibytes in (24, 32, 48, 64, *range(84, 104)):
            done = self.dstop(f"--as={mebibytes << 20}", DSTOP, "record", "-p", target.pid, "-d", 0.1, "-f",
                              "--no-meters", binary="prlimit", status=None, timeout=8)
            self.assertTrue(done.returncode == 0 or "memory" in done.stderr, done.stderr)
            refusals += done.returncode == 1
        self.assertGreater(refusals, 0)
        wait_for(lambda: belongings(target.pid) == found, "the agent to leave")
