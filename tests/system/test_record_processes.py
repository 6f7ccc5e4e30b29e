"""Every way for a process to start, move and end."""

import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

from harness import DSTOP, SANITIZED, needs_root, wait_for
from ordinary import NOBODY, child_of
from recording import FAKES, FORMS, RUN, Recording, notes, one, rows


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Commands(Recording):
    def launch(self, body, *flags):
        done = self.dstop("record", "-f", "--no-meters", *flags, "--", *self.script(body),
                          env=self.environment())
        return self.tmp / "capture.db", done.stdout

    def test_workers_give_every_kernel_under_each_start_method(self):
        for method in ("fork", "spawn", "forkserver"):
            with self.subTest(method):
                capture, _ = self.launch(f"""
                    import multiprocessing
                    if __name__ == "__main__":
                        context = multiprocessing.get_context("{method}")
                        workers = [context.Process(target=work, args=(100,)) for _ in range(3)]
                        [worker.start() for worker in workers]
                        [worker.join() for worker in workers]""")
                for view in ("kernels", "ranges"):
                    self.assertEqual(rows(capture, f"SELECT count(*) FROM {view} GROUP BY pid"),
                                     [(100,)] * 3)
                self.assertEqual(rows(capture, "SELECT text FROM notes WHERE level = 'incomplete'"), [])

    def test_a_daemon_that_closes_everything_is_followed_to_its_end(self):
        capture, _ = self.launch("""
            import time
            if os.fork() == 0:
                os.setsid()
                if os.fork() == 0:
                    os.closerange(0, 4096); time.sleep(0.3); work(50)""")
        self.assertEqual(one(capture, "SELECT count(*) FROM kernels"), 50)

    def test_the_time_limit_ends_a_stubborn_command_and_its_daemon(self):
        capture, said = self.launch("""
            import signal, time
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            if os.fork() == 0:
                os.setsid()
                if os.fork(): os._exit(0)
            os.write(1, b"%d\\n" % os.getpid())
            while True: nvtx.burst(b"tick", 1); time.sleep(0.01)""", "--delay", "1.5", "-d", "0.3")
        self.assertEqual([alive(pid) for pid in said.split()], [False, False])
        self.assertEqual(one(capture, "SELECT count(DISTINCT pid) FROM ranges"), 2)
        self.assertLess(one(capture, "SELECT end_ns FROM capture"), 1.4e9)
        self.assertNotIn("target-died", notes(capture))

    def test_keep_leaves_the_command_running(self):
        recorder = self.start(DSTOP, "record", "-d", "0.2", "--keep", "--", "sh", "-c", "echo $$; read x",
                              stderr=subprocess.DEVNULL)
        pid = int(recorder.stdout.readline())
        self.assertEqual(recorder.wait(), 0)
        self.assertTrue(alive(pid))
        recorder.stdin.close()
        wait_for(lambda: not alive(pid), "the command to end")

    def test_run_becomes_the_command_and_adds_no_thread_or_descriptor_to_a_shell(self):
        script = "echo $$ $(ls /proc/$$/task) $(ls /proc/$$/fd | grep -c ...); exit 7"
        process = self.start(*RUN, "sh", "-c", script)
        self.assertEqual(process.stdout.read().split(), [str(process.pid)] * 2 + ["0"])
        self.assertEqual(process.wait(), 7)

    @needs_root
    def test_programs_that_need_to_be_alone_still_work(self):
        for command in (["unshare", "-U", "true"], [*NOBODY, "true"]):
            self.assertEqual(self.dstop("run", "--", *command).stderr, "")
            self.assertEqual(self.dstop("record", "-f", "--", "sh", "-c", '"$@" && echo ok', "sh", *command).stdout,
                             "ok\n")


class Running(Recording):
    def test_a_worker_born_inside_the_window(self):
        for before in ([], RUN):
            target = self.python("""
                import subprocess
                say("ready"); frames()
                if os.fork() == 0: frames(cuda(), b"forked"); os._exit(0)
                subprocess.run([sys.executable, "-c", "from kit import *; frames(cuda(), b'spawned')"])""", before)
            recorder = self.begin(target)
            self.await_capture("SELECT count(*) FROM ranges")
            self.tell(target, "go")
            self.await_capture("SELECT count(DISTINCT pid) = 2 FROM kernels")
            self.assertEqual(one(self.finish(recorder), "SELECT count(DISTINCT name) FROM ranges WHERE NOT cut"), 3)
            (self.tmp / "capture.db").unlink()

    def test_threads_are_in_the_order_of_their_births_and_not_of_their_events(self):
        target = self.python("""
            import threading, time
            def work():
                while True: nvtx.push(b"work"); nvtx.pop(); time.sleep(0.0001)
            threading.Thread(target=threading.Event().wait, name="first", daemon=True).start()
            threading.Thread(target=work, name="second", daemon=True).start()
            say("ready"); input()""")
        born = [int(tid) for tid in os.listdir(f"/proc/{target.pid}/task")]
        # Events arrive before dstop's first look only if it is short of time.
        on_one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
        for _ in range(3):
            self.start(*on_one_core, "sh", "-c", "while :; do :; done")
        for _ in range(5):
            recorder = self.start(*on_one_core, SANITIZED, "record", "-p", target.pid, "-d", "100ms", "-f",
                                  stderr=subprocess.PIPE)
            (process,) = self.report(self.finish(recorder, interrupt=False))["processes"]
            self.assertEqual([thread["tid"] for thread in process["threads"] if thread["tid"] in born], born)

    def test_a_worker_forked_between_windows_can_use_cuda_and_is_recorded(self):
        target = self.python("""
            ctypes.CDLL("libcuda.so.1"); say("ready"); input()
            if os.fork() == 0: gpu = cuda(); say("forked"); frames(gpu); os._exit(0)
            os.wait()""")
        self.record(target, seconds=0.1)
        self.tell(target, "go")
        self.assertEqual(target.stdout.readline(), "forked\n")
        self.assertGreater(one(self.record(target), "SELECT count(*) FROM kernels"), 0)

    def test_leaving_by_underscore_exit_hands_over_the_last_kernels(self):
        target = self.python("cuda(); say('ready'); input(); work(100)")
        recorder = self.begin(target)
        self.tell(target, "go")
        capture = self.finish(recorder, interrupt=False)
        self.assertEqual(one(capture, "SELECT count(*) FROM kernels"), 100)
        self.assertNotIn("target-died", notes(capture))

    def test_a_death_is_reported_with_its_signal(self):
        target = self.python("gpu = cuda(); say('ready'); frames(gpu)")
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM kernels")
        target.send_signal(signal.SIGKILL)
        self.assertRegex(notes(self.finish(recorder, interrupt=False))["target-died"],
                         "signal 9 .*--no-cupti")

    def test_exec_inside_the_window(self):
        target = self.python(f"say('ready'); frames(); os.execv('{FORMS}', ['forms'])")
        recorder = self.begin(target)
        self.await_capture("SELECT count(*) FROM ranges")
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM ranges WHERE name = 'late string' AND process = 'forms'")
        self.assertNotIn("target-died", notes(self.finish(recorder)))

    def test_a_daemon_that_left_a_run_is_still_found(self):
        target = self.python("""
            if os.fork() == 0:
                os.setsid()
                if os.fork() == 0: say("ready"); frames(name=b"daemon")
                os._exit(0)
            os.wait(); select.select([0], [], [])""", RUN)
        self.assertEqual(rows(self.record(target), "SELECT DISTINCT name FROM ranges WHERE NOT cut"),
                         [("daemon",)])

    def test_a_program_that_closes_and_reuses_every_descriptor(self):
        target = self.python("""
            say("ready"); frames()
            os.closerange(3, 4096)
            mine = [os.open("mine", os.O_WRONLY | os.O_CREAT) for _ in range(300)]
            say("closed"); frames(name=b"after")
            assert all(os.fstat(fd).st_size == 0 for fd in mine)""")
        recorder = self.begin(target)
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM ranges WHERE name = 'after'")
        self.finish(recorder)
        self.assertGreater(one(self.record(target), "SELECT count(*) FROM ranges"), 0)
        self.assert_exits_cleanly(target)

    def test_the_agent_does_not_keep_a_finished_process_alive(self):
        target = self.python("say('ready'); input(); ctypes.CDLL(None).pthread_exit(0)")
        self.record(target, seconds=0.1)
        self.tell(target, "go")
        self.assertEqual(target.wait(20), 0)

    def test_a_second_dstop_is_told(self):
        target = self.ready(FORMS)
        recorder = self.begin(target)
        said = self.dstop("record", "-p", target.pid, "-o", "second.db", status=1).stderr
        self.assertIn("another dstop is recording", said)
        self.await_capture("SELECT count(*) FROM ranges")
        self.finish(recorder)

    def test_an_agent_of_another_version_is_left_alone(self):
        hello = struct.pack("<QI", 0x31746E6567617364, 0)
        target = self.python(f"""
            import struct
            fd = os.memfd_create("dstop-agent-control")
            os.write(fd, {hello} + struct.pack("<i48s", os.getpid(), b"0.0.1")); say("ready"); input()""")
        self.assertIn("agent of dstop 0.0.1", self.dstop("record", "-p", target.pid, status=1).stderr)
        self.assertNotIn("dstop-agent.so", Path(f"/proc/{target.pid}/maps").read_text())


@needs_root
class Privileges(Recording):
    def public_copy(self, path):
        self.tmp.chmod(0o777)
        return shutil.copy(path, self.tmp)

    def test_another_user_cannot_record(self):
        for before in ([], RUN):
            target = self.ready(*before, FORMS)
            said = self.dstop(*NOBODY[1:], self.public_copy(DSTOP), "record", "-p", target.pid,
                              binary="setpriv", status=1).stderr
            self.assertIn("sudo", said)

    def test_a_user_records_their_own_process(self):
        target = self.ready(*NOBODY, self.public_copy(DSTOP), "run", "--", self.public_copy(FORMS))
        self.dstop(*NOBODY[1:], self.tmp / "dstop", "record", "-p", target.pid, "-d", "0.3", binary="setpriv")
        self.assertGreater(one(self.tmp / "capture.db", "SELECT count(*) FROM ranges"), 0)

    def test_a_program_that_drops_privileges(self):
        target = self.python("say('ready'); frames(); os.setuid(65534); frames(name=b'dropped')", RUN)
        recorder = self.begin(target)
        self.tell(target, "go")
        self.await_capture("SELECT count(*) FROM ranges WHERE name = 'dropped'")
        self.finish(recorder)
        self.assertGreater(one(self.record(target), "SELECT count(*) FROM ranges"), 0)

    def test_a_container_with_its_own_ids_clock_and_no_libcupti(self):
        inside = self.tmp / "inside"
        inside.mkdir()
        shutil.copy(FAKES / "libcuda.so.1", inside)
        walls = ["unshare", "-Urpfn", "--mount-proc", "--time", "--monotonic", "86400", "sh", "-c",
                 f'mount -t tmpfs none {FAKES} && mount -o remount,ro,bind / && exec "$@"', "sh"]
        if subprocess.run([*walls, "true"], stderr=subprocess.DEVNULL).returncode:
            self.skipTest("these namespaces cannot be made here")
        outer = self.python("""
            import threading
            gpu = cuda(); worker = threading.Thread(target=frames, args=(gpu,)); worker.start(); say("ready")""",
                            walls, LD_LIBRARY_PATH=inside)
        pid = child_of(outer.pid)
        tids = set(map(int, os.listdir(f"/proc/{pid}/task"))) - {pid}
        capture = self.record(pid, "--cupti", FAKES / "libcupti.so.13")
        self.assertIn("lent by the host", notes(capture)["cupti"])
        for view in ("kernels", "ranges"):
            self.assertEqual(rows(capture, f"SELECT DISTINCT pid, tid FROM {view} WHERE tid NOT NULL"), [(pid, *tids)])
        self.assertEqual(rows(capture, "SELECT * FROM losses"), [])
        self.assert_exits_cleanly(outer)
