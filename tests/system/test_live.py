"""Live mode, driven in tmux, on targets that use real NVTX and the fake CUDA."""

import os
import re
import signal

from boards import Isolated
from harness import BUILD, DSTOP, SANITIZED, wait_for
from pane import alive, open_pane, resident_bytes
from recording import Recording, one, rows

BUSY = "gpu = cuda(); say('ready'); frames(gpu)"
BLOCKS = "[▁-█]"


def in_any_order(*patterns):
    """For the rows of different processes, since one that the machine stalls comes first."""
    return "".join(f"(?=.*{pattern})" for pattern in patterns)


class Watching(Recording):
    def watch(self, target, *options, binary=SANITIZED, **more):
        pane = open_pane(self, binary, "-p", target.pid, "--no-meters", *options, **more)
        pane.expect("LIVE")
        return pane

    def launch(self, body, *options):
        variables = {name: value for name, value in self.environment().items()
                     if os.environ.get(name) != value}
        return open_pane(self, SANITIZED, "--no-meters", *options, "--", *self.script(body),
                         TMPDIR=self.tmp, **variables)

    def save(self, pane):
        pane.type("S")
        return self.tmp / pane.expect(r"dstop open (\S+\.db)")[1]


class Attached(Watching):
    def test_it_rolls_and_leaves_the_pipeline_running(self):
        target = self.python(BUSY)
        pane = self.watch(target)
        pane.expect(rf"(?s)GPU 0 busy +\d+%│.*{BLOCKS}.*  frame +│.*stream 13.*{target.pid}.*cuda")
        first = pane.row("stream 13")
        wait_for(lambda: pane.row("stream 13") != first, "the timeline to roll")
        for key, wanted in [("4", r"(?s)in the last.*kernel +spin"), ("3", r"> frame"),
                            ("5", "recorded +ranges.*kernels"), ("o", "did not start")]:
            pane.type(key)
            pane.expect(wanted)
        pane.quit()
        pane.expect(r"\Aexit=0$")
        self.assertEqual(self.cupti_log()[-1], "finalize")
        self.assert_exits_cleanly(target)

    def test_what_stays_in_the_pipeline_is_told_on_leaving(self):
        target = self.python("""
            gpu = cuda(); say('ready')
            while not select.select([0], [], [], .01)[0]: gpu.cuGraphLaunch(9)""")
        pane = self.watch(target)
        pane.expect("stream 13")
        pane.quit()
        pane.expect(rf"\Awarning: CUPTI stays in process {target.pid}.*graphs")
        self.assert_exits_cleanly(target)

    def test_a_death_is_told_on_leaving(self):
        target = self.python(BUSY)
        pane = self.watch(target)
        pane.expect(r"GPU 0 busy +\d+%")
        target.kill()
        pane.expect("ENDED")
        pane.quit()
        pane.expect(rf"\Awarning: process {target.pid} .* died")

    def test_a_frozen_screen_holds_still_and_what_is_saved_opens(self):
        target = self.python("""
            gpu = cuda(); say('ready'); frames(gpu, b'before'); frames(gpu, b'after')""")
        pane = self.watch(target)
        pane.expect(r"(?s)all [\d.]+ s.*before")
        pane.type("/before\r]")
        frozen = pane.expect(r"(?s)FROZEN.*kernel spin.*length 200 µs.*Quit")[0]
        self.tell(target, "")
        pane.type("5")
        held = pane.expect(r"holds +([\d,]+) events in")[1]
        wait_for(lambda: int(pane.expect(r"holds +([\d,]+) events in")[1].replace(",", "")) >
                 int(held.replace(",", "")) + 300, "recording to go on")
        pane.type("1")
        pane.expect(re.escape(frozen))
        early = self.save(pane)
        pane.type(" 4")
        pane.expect(r"(?s)LIVE.*range +after")
        late = self.save(pane)
        pane.quit()
        query = "SELECT count(*) FROM ranges WHERE name = 'after'"
        self.assertEqual(one(early, query), 0)
        self.assertGreater(one(late, query), 0)
        self.assertTrue(self.report(late)["complete"])
        reopened = open_pane(self, SANITIZED, "open", late.name)
        reopened.expect(r"(?s)GPU 0 busy +\d+%.*before")
        reopened.quit()

    def test_the_trigger_holds_the_latest_and_the_slowest(self):
        target = self.python("""
            import itertools, time
            gpu = cuda(); say('ready')
            for number in itertools.count():
                slow = select.select([sys.stdin], [], [], 0.01)[0] and os.read(0, 9)
                nvtx.push(b'frame %d' % number)
                gpu.cuLaunchKernel(1500000 if slow else 5000)
                gpu.cuCtxSynchronize()
                nvtx.pop()
                if slow:
                    say(number)""")
        pane = self.watch(target)
        pane.expect(r"(?s)all [\d.]+ s.*frame +│")
        pane.type("t")
        shown = r"(?s)LATEST frame.*its start.*range frame (\d+) "
        first = int(pane.expect(shown)[1])
        wait_for(lambda: int(pane.expect(shown)[1]) > first, "a later frame")
        pane.type("t")
        self.tell(target, "slow")
        pane.expect(rf"(?s)SLOWEST frame.*range frame {target.stdout.readline().strip()} ")
        pane.expect(r"GPU time 1\.50 s")
        pane.type("t")
        pane.expect("LIVE")

    def test_it_holds_a_beat_still_and_freezes_on_what_meets_when(self):
        target = self.python("""
            import time
            say('ready')
            while True:
                nvtx.push(b'frame')
                time.sleep(2 if select.select([0], [], [], 0.02)[0] and input() else 0)
                nvtx.pop()""")
        pane = self.watch(target, "--when", "frame>1.5s")
        pane.expect(r"(?s)awaits frame>.*held still on the latest frame")
        self.tell(target, "slow")
        pane.expect(r"(?s)FROZEN.*STALL.*!!!.*range frame .*length 2\.\d\d s.*frame took 2\.\d\d s")
        pane.quit()

    def test_a_condition_that_names_nothing_is_refused_with_the_names(self):
        pane = self.watch(self.python("say('ready'); frames()"), "--when", "nonesuch>40ms")
        pane.expect(r"(?s)\Adstop: --when names 'nonesuch'.*frame.*exit=2")

    def test_time_under_a_running_kernel_is_not_idle(self):
        target = self.python("""
            gpu = cuda(); say('ready'); frames(gpu)
            nvtx.push(b'stuck'); gpu.cuLaunchKernel(600000000); gpu.cuCtxSynchronize()""")
        pane = self.watch(target)
        pane.expect(r"GPU 0 busy +\d+%")
        self.tell(target, "")
        pane.expect(r"GPU 0 busy +–│·{94}$")
        self.assertEqual(pane.row("stream 13"), "·" * 94)
        pane.expect("│ *stuck")
        os.killpg(target.pid, signal.SIGKILL)
        pane.expect(r"(?s)ENDED.*died.*GPU 0 busy +[^│]*│·{20}")

    def test_rare_kernels_arrive_and_a_step_of_the_wall_clock_moves_nothing(self):
        target = self.python("""
            gpu = cuda(); say('ready')
            for step in 0, 3600, -7200:
                input()
                ctypes.CDLL('libcupti.so.13').fake_cupti_step(step)
                nvtx.push(b'rare'); gpu.cuLaunchKernel(300); gpu.cuCtxSynchronize(); nvtx.pop()
            input()""")
        pane = self.watch(target)
        pane.type("4")
        for count in 1, 2, 3:
            self.tell(target, "")
            pane.expect(rf"kernel +spin +{count} ")
        self.assertEqual(one(self.save(pane), """SELECT count(*) FROM kernels k JOIN ranges r
            ON k.start_ns BETWEEN r.start_ns - 5e7 AND r.start_ns + r.duration_ns + 5e7"""), 3)

    def test_processes_and_threads_come_and_go(self):
        target = self.python("""
            import threading
            say('ready'); frames()
            if not (child := os.fork()):
                ctypes.CDLL(None).prctl(15, b'newcomer')
                frames(cuda(), b'guest'); sys.exit()
            say(child); os.wait()
            thread = threading.Thread(target=frames, args=(None, b'late thread'), name='late')
            thread.start(); say(thread.native_id); thread.join()""")
        pane = self.watch(target, size=(120, 50))
        pane.expect("1 process ")
        self.tell(target, "")
        child = int(target.stdout.readline())
        pane.expect(rf"(?s)2 processes.*GPU 0 busy.*guest.*newcomer {child}")
        self.tell(target, "")
        thread = int(target.stdout.readline())
        pane.expect("(?s)1 process " + in_any_order(f"newcomer {child} +│ ended", rf"late {thread} *│[^\n]*{BLOCKS}"))
        pane.expect("^>▾ GPU 0")
        self.assert_exits_cleanly(target)
        pane.expect(r"(?s)ENDED.*The pipeline has ended")
        pane.type("/late thread\r")
        pane.expect("range late thread")
        self.assertTrue(self.report(self.save(pane))["complete"])
        pane.quit()

    def test_threads_and_processes_that_have_left_the_history_are_forgotten(self):
        target = self.python("""
            import threading
            def brief(gpu=None, seconds=0.01):
                nvtx.push(b'of %d' % threading.get_native_id())
                gpu and gpu.cuLaunchKernel(100)
                select.select([], [], [], seconds); nvtx.pop()
            say('ready'); nvtx.push(b'throughout')
            while not select.select([0], [], [], 0)[0]:
                if not os.fork():
                    gpu = cuda()
                    for _ in range(20): brief(gpu, 0.02)
                    sys.exit()
                for _ in range(30):
                    thread = threading.Thread(target=brief); thread.start(); thread.join()
                say(os.wait()[0], thread.native_id)""")
        pane = self.watch(target, "--history", "1s", size=(120, 50))
        pane.expect("GPU 0 busy")
        passed = []
        for key in "23451" * 4:
            passed.append(tuple(map(int, target.stdout.readline().split())))
            pane.type(key)
        capture = self.save(pane)
        self.assertLess(one(capture, "SELECT count(*) FROM processes"), 13)
        self.assertEqual(rows(capture, "SELECT count(*) FROM threads WHERE tid IN (%d, %d)" % passed[0]), [(0,)])
        self.assertLess(one(capture, "SELECT count(*) FROM threads"), 30 * 12)
        self.assertEqual(rows(capture, "SELECT DISTINCT name = 'of ' || tid, pid = tid FROM ranges "
                                       "WHERE name LIKE 'of %' ORDER BY 2"), [(1, 0), (1, 1)])
        self.assertEqual(one(capture, f"SELECT count(*) FROM kernels WHERE pid = {target.pid}"), 0)
        pane.quit()

    def test_memory_is_bounded_and_the_oldest_goes_first(self):
        target = self.python("""
            say('ready'); input(); nvtx.push(b'oldest'); nvtx.pop()
            for line in sys.stdin:
                for _ in range(50):
                    nvtx.burst(b'flood', 2000); select.select([], [], [], 0.005)
                nvtx.push(line.strip().encode()); nvtx.pop()""")
        pane = self.watch(target, "--memory", "4M", binary=DSTOP)
        self.tell(target, "")
        pane.type("4")
        pane.expect("range +oldest")
        pane.type(" 5")
        start = resident_bytes(pane.pid)
        # 1.2 million ranges would take 29 MB, and a frozen view holds on to all that it can.
        for _ in range(12):
            held = pane.expect("holds +(.*)")[1]
            self.tell(target, "newest")
            wait_for(lambda: pane.expect("holds +(.*)")[1] != held, "more events")
        pane.type("1")
        pane.expect("has been dropped")
        pane.type(" 4")

        # The screen has only the last moments, so the target goes on until it is seen.
        def shows_newest():
            self.tell(target, "newest")
            return re.search(r"(?s)LIVE.*range +newest", pane.screen())
        wait_for(shows_newest, "the newest range on the screen")
        self.assertLess(resident_bytes(pane.pid) - start, 16 << 20)
        self.assertEqual(one(self.save(pane), "SELECT count(*) FROM ranges WHERE name = 'oldest'"), 0)

    def test_bad_bytes_in_names_draw_as_text(self):
        target = self.python(r"""
            ctypes.CDLL(None).prctl(15, b'\033[2J\xff\n')
            say('ready'); frames(None, b'a\xff\xc3(\033[H\nz')""")
        pane = self.watch(target)
        pane.type("4")
        pane.expect(r"(?s)\A dstop  ● LIVE  \S+ \d+ .*range  a\S+z +\d+ ")
        pane.quit()

    def test_a_refusal_is_told_after_the_screen_is_given_back(self):
        target = self.python(BUSY)
        self.watch(target)
        second = open_pane(self, SANITIZED, "-p", target.pid)
        second.expect(rf"(?s)\Adstop: .*{target.pid}.*exit=1")
        self.assertIn("ssh -t", self.dstop("-p", target.pid, status=1).stderr)


class Started(Watching):
    TALKER = r"""
        import time
        open('pid', 'w').write(str(os.getpid()))
        say('\033[31mred\033[0m \033[2Jnews'); print('a complaint', file=sys.stderr)
        while True:
            nvtx.push(b'frame'); time.sleep(0.01); nvtx.pop(); say('tick')
            if os.path.exists('stop'):
                sys.exit(3)"""

    def command_pid(self):
        return int(wait_for(lambda: (self.tmp / "pid").exists() and (self.tmp / "pid").read_text(),
                            "the command"))

    def test_its_output_is_on_a_key_and_it_ends_with_dstop(self):
        pane = self.launch(self.TALKER)
        pane.expect(rf"(?s)LIVE.*│[^\n]*{BLOCKS}.*o Output")
        self.assertNotRegex(pane.settled().replace(self.tmp.name, ""), "news|tick|complaint")
        pane.type("o")
        pane.expect(r"(  tick.*\n){30}")
        pane.type("g")
        pane.expect("red news\n  a complaint")
        pane.quit()
        self.assertFalse(alive(self.command_pid()))

    def test_the_title_names_the_command_and_not_a_child(self):
        pane = open_pane(self, SANITIZED, "--no-meters", "--", BUILD / "examples" / "demo")
        pane.expect(r"LIVE  demo \d+ .*3 processes")
        pane.quit()

    def test_it_can_be_kept(self):
        pane = self.launch(self.TALKER, "--keep")
        pid = self.command_pid()
        self.addCleanup(wait_for, lambda: not alive(pid), "the command to end")
        self.addCleanup((self.tmp / "stop").touch)
        pane.expect("LIVE")
        pane.quit()
        log = self.tmp / pane.expect(r"goes on in (\S+)")[1]
        pane.close()
        size = log.stat().st_size
        wait_for(lambda: log.stat().st_size > size + 50, "more output")

    def test_one_that_fails_at_once_shows_why(self):
        pane = self.launch("import nonesuch")
        pane.expect("No module named 'nonesuch'")


class Picker(Isolated):
    def test_it_lists_pipelines_as_they_come_and_enter_attaches(self):
        pane = open_pane(self, *self.enter, SANITIZED, **self.env)
        pane.expect("No pipeline is running")
        [poser] = self.pose(*self.cuda)
        pane.expect(rf"> {poser} +root +1 +CUDA ")
        demo = self.inside("sh", "-c", f"exec {BUILD}/examples/demo 2>/dev/null")
        pid = pane.expect(r"^  (\d+) +root +3 +NVTX .*demo")[1]
        pane.press("Down")
        pane.expect(f"> {pid} ")
        pane.press("Enter")
        pane.expect(f"(?s)LIVE  demo {pid} .*3 processes" + in_any_order("camera", "detector", "classifier"))
        pane.quit()
        self.assertIsNone(demo.poll())
        self.assertNotIn("dstop", self.call("cat", f"/proc/{poser}/maps").replace(str(self.tmp), ""))

    def test_a_name_goes_straight_in_and_a_refusal_leads_back_to_the_list(self):
        self.inside("sh", "-c", f"exec {BUILD}/examples/demo 2>/dev/null").stdout.readline()
        first = open_pane(self, *self.enter, SANITIZED, "--name", "examples/demo", **self.env)
        first.expect("(?s)LIVE" + in_any_order("camera", "detector"))
        second = open_pane(self, *self.enter, SANITIZED, **self.env)
        second.expect(r"> \d+ .*demo")
        second.press("Enter")
        second.expect(r"(?s)Choose a pipeline.*record")
        second.type("q")
        second.expect("exit=0")
