"""Thread states, sampled stacks and sites in SQL, Perfetto, CSV and folded stacks."""

import csv
import io
import json
import random
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from decimal import Decimal

import threaded
from foreign import change, query
from harness import DSTOP, ROOT, Case
from threaded import DETECT, MAIN, MS, TAKE

VIEWS = ("states", "stacks", "stack_frames", "frames", "gil", "calls", "events", "coverage")
APP = "app.py (10);MainThread (10);<module> (app.py:60);"
FEED = "feed (20);decoder (21);main (feed);decode (feed.cc:8);(libjpeg.so.8)"


class Exports(Case):
    def write(self, capture=None):
        return (capture or threaded.pipeline()).write(self.tmp / "threads.db")

    def exported(self, path, kind, *options):
        return self.dstop("export", path, "-o", "-", "--format", kind, *options).stdout

    def folded(self, path, *options):
        """Microseconds by stack."""
        lines = [line.rsplit(" ", 1) for line in self.exported(path, "folded", *options).split("\n")[:-1]]
        self.assertEqual(len(lines), len(dict(lines)))
        return {stack: int(count) for stack, count in lines}

    def tracks(self, path):
        """The events of each named track, in the order of the file."""
        events = json.loads(self.exported(path, "json"), parse_float=Decimal)["traceEvents"]
        names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
        tracks = defaultdict(list)
        for event in events:
            if event["ph"] != "M":
                tracks[names.get(event["tid"])].append(event)
        return tracks


class Views(Exports):
    def test_a_wait_has_its_call_and_its_waker(self):
        self.assertEqual(
            query(self.write(), "SELECT thread, state, call, duration_ns / 1000000, sampled, cut, futex, woken_by, "
                                "waker_pid, waker_tid FROM states WHERE state != 'running'"),
            [("MainThread", "io", "read", 30, 0, 0, None, "thread", 20, 21),
             ("MainThread", "gil", "futex", 5, 0, 0, 5, "thread", 10, 11),
             ("saver", "sleep", "clock_nanosleep", 60, 0, 0, None, "interrupt", None, None),
             ("saver", "lock", None, 24, 1, 1, None, None, None, None),
             ("decoder", "io", "recvfrom", 10, 0, 0, None, "outside", None, None)])

    def test_a_tid_that_two_processes_have_is_taken_from_the_waiters_own(self):
        capture = threaded.pipeline()
        capture.thread(30, "later", 11, "other")
        self.assertEqual(query(self.write(capture), "SELECT waker_pid FROM states WHERE waker_tid = 11"), [(10,)])

    def test_stacks_of_samples_and_calls_lead_to_their_frames(self):
        path = self.write()
        frames = "function, file, line, module"
        self.assertEqual(query(path, f"SELECT {frames} FROM calls JOIN stack_frames USING (stack) ORDER BY depth DESC"),
                         [(*frame, None) for frame in threaded.FETCH])
        self.assertEqual(query(path, f"SELECT {frames}, duration_ns FROM stacks WHERE pid = 20"),
                         [(None, "/usr/lib/libjpeg.so.8", None, "/usr/lib/libjpeg.so.8", 90 * MS)])
        self.assertEqual(query(path, "SELECT c.function FROM stacks s JOIN frames f ON f.id = s.stack "
                                     "JOIN frames c ON c.id = f.caller WHERE pid = 20"),
                         [("decode(char const*, int)",)])
        self.assertEqual(query(path, "SELECT kind, thread, duration_ns / 1000000 FROM gil"),
                         [("gil", "MainThread", 20), ("gil", "saver", 15), ("gc", "saver", 10)])

    def test_the_manuals_queries_find_the_line_and_the_waker(self):
        path = self.write()
        examples = re.findall(r'sqlite3 threads\.db "(.*?)"', (ROOT / "docs/format.md").read_text(), re.S)
        answers = [subprocess.check_output(["sqlite3", path, sql], text=True).splitlines()[0] for sql in examples]
        self.assertEqual(answers, ["MainThread|io|decoder|30.0", "MainThread|take|17|40.0", "detect|42|1|15.0"])

    def test_the_csv_names_a_sample_by_its_site(self):
        rows = csv.DictReader(io.StringIO(self.exported(self.write(), "csv")))
        self.assertEqual([row["name"] for row in rows if row["kind"] == "stack"],
                         ["detect at app.py:41", "detect at app.py:42", "take at app.py:17", "detect at app.py:41",
                          "decode at feed.cc:8"])

    def test_every_export_reads_back_and_a_part_keeps_long_waits_whole(self):
        path = self.write()
        for part in ((), ("--from", "50ms", "--to", "55ms")):
            self.dstop("export", path, "-f", "-o", "direct.db", *part)
            self.dstop("export", path, "-f", "-o", "out.json", *part)
            self.dstop("export", "out.json", "-f", "-o", "back.db")
            for view in VIEWS:
                self.assertCountEqual(query(self.tmp / "back.db", f"SELECT * FROM {view}"),
                                      query(self.tmp / "direct.db", f"SELECT * FROM {view}"), view)
            self.assertEqual(self.report("out.json"), self.report("direct.db"))
            self.assertEqual(self.folded("out.json"), self.folded(path, *part))
        self.assertEqual(query(self.tmp / "back.db", "SELECT start_ns, end_ns, waker_pid FROM states WHERE tid = 10"),
                         [(-10 * MS, 20 * MS, 20)])
        self.assertEqual(query(self.tmp / "back.db", "SELECT function, duration_ns FROM stacks WHERE tid = 10"),
                         [("take", 40 * MS)])


class Perfetto(Exports):
    def test_samples_nest_and_are_marked(self):
        bars = self.tracks(self.write())["MainThread 10 sampled stacks"]
        self.assertEqual([(bar["name"], bar["ts"] // 1000, bar["dur"] // 1000) for bar in bars], [
            ("<module> at app.py:60", 0, 75), ("detect at app.py:41", 0, 20), ("detect at app.py:42", 20, 20),
            ("cpu at _tensor.py:900", 20, 20), ("take at app.py:17", 40, 35),
            ("<module> at app.py:60", 90, 10), ("detect at app.py:41", 90, 10)])
        self.assertEqual(bars[1]["args"], {"sampled": True, "file": "/opt/app.py", "line": 41})

    def test_a_call_has_its_site_and_stack(self):
        self.assertEqual([call["args"] for call in self.tracks(self.write())["MainThread"]], [
            {"correlation": 2},
            {"correlation": 1, "site": "detect at app.py:42",
             "stack": ["cpu at _tensor.py:900", "detect at app.py:42", "<module> at app.py:60"]}])

    def test_states_and_the_gil_have_tracks_and_an_arrow_leads_from_the_waker(self):
        tracks = self.tracks(self.write())
        self.assertEqual([(event["name"], event["args"]) for event in tracks["saver 11 GIL"]],
                         [("holds the GIL", {"sampled": True}), ("garbage collection", {"sampled": True})])
        self.assertEqual([(event["name"], event["args"]) for event in tracks["MainThread 10 state"][:2]], [
            ("running", {"state": "running"}),
            ("waits for I/O", {"state": "io", "call": "read", "woken by": "thread", "waker pid": 20, "waker tid": 21})])
        arrows = defaultdict(dict)
        for name, events in tracks.items():
            for event in events:
                if event["cat"] == "wakeup":
                    arrows[event["id"]][event["ph"]] = (name, round(event["ts"] / 1000))
        self.assertCountEqual(arrows.values(), [{"s": ("decoder 21 state", 70), "f": ("MainThread 10 state", 70)},
                                                {"s": ("saver 11 state", 75), "f": ("MainThread 10 state", 75)}])

    def test_random_samples_keep_their_stacks_and_their_time(self):
        chance, capture = random.Random(7), threaded.Capture(3000)
        thread, samples, at = capture.thread(1, "p", 1, "t"), [], 0
        while at < 2900:
            stack = [(chance.choice("ab"), "x.py", chance.randint(1, 2)) for _ in range(chance.randint(1, 4))]
            samples.append((at, at + chance.randint(1, 20), stack))
            capture.slice(thread, "STACK", *samples[-1][:2], stack=stack)
            at = samples[-1][1] + chance.choice([0, 0, 0, 5])
        path, expected = self.write(capture), Counter()
        bars = self.tracks(path)["t 1 sampled stacks"]
        for start, end, stack in samples:
            self.assertEqual([bar["name"] for bar in bars if bar["ts"] <= start * 1000 < bar["ts"] + bar["dur"]],
                             [f"{name} at {file}:{line}" for name, file, line in stack])
            frames = "".join(f"{name} ({file}:{line});" for name, file, line in stack)
            expected[f"p (1);t (1);{frames}[state unknown]"] += (end - start) * 1000
        self.assertEqual(sum(bar["dur"] for bar in bars),
                         sum((end - start) * 1000 * len(stack) for start, end, stack in samples))
        self.assertEqual(self.folded(path), expected)


class Folded(Exports):
    def test_time_goes_to_the_stack_and_the_state_that_the_samples_met(self):
        path = self.write()
        self.assertEqual(self.folded(path), {
            APP + "detect (app.py:41)": 25_000,
            APP + "detect (app.py:41);[state unknown]": 5_000,
            APP + "detect (app.py:42);cpu (_tensor.py:900)": 10_000,
            APP + "detect (app.py:42);cpu (_tensor.py:900);[wait: gpu]": 15_000,
            APP + "take (app.py:17);[wait: io]": 30_000,
            APP + "take (app.py:17);[wait: gil]": 5_000,
            FEED: 90_000})
        self.assertEqual(self.folded(path, "--from", "45ms", "--to", "60ms"),
                         {APP + "take (app.py:17);[wait: io]": 15_000, FEED: 15_000})
        self.dstop("export", path, "-o", "out.folded")
        self.assertEqual((self.tmp / "out.folded").read_text(), self.exported(path, "folded"))

    def test_a_line_that_computes_gets_none_of_the_next_lines_sleep(self):
        capture = threaded.Capture(1000)
        thread = capture.thread(10, "app.py", 10, "MainThread")
        for at in range(0, 700, 7):
            capture.slice(thread, "RUNNING", at, at + 2)
            capture.slice(thread, "WAIT_SLEEP", at + 2, at + 7)
        for at in range(0, 700, 10):
            capture.slice(thread, "STACK", at, at + 10, stack=DETECT if at % 7 < 2 else TAKE)
        # A stack that stays has the states of all its time.
        capture.slice(thread, "STACK", 700, 1000, stack=[MAIN], arg=290_000)
        capture.slice(thread, "RUNNING", 700, 800)
        capture.slice(thread, "WAIT_CORE", 800, 950)
        self.assertEqual(self.folded(self.write(capture)), {
            APP + "detect (app.py:41)": 200_000, APP + "take (app.py:17);[wait: sleep]": 500_000,
            APP[:-1]: 100_000, APP + "[wait: core]": 150_000, APP + "[state unknown]": 50_000})

    def test_names_cannot_add_a_frame_a_line_or_a_count(self):
        capture = threaded.Capture(10)
        thread = capture.thread(1, "# a;b", 2, "x\n\x1b[2J 5")
        capture.slice(thread, "STACK", 0, 10, stack=[("f;g\u2028\r 7", "/my dir/a;\t.py", 3)])
        capture.slice(thread, "RUNNING", 0, 10)
        self.assertEqual(self.folded(self.write(capture)),
                         {"_ a,b (1);x\ufffd\ufffd[2J 5 (2);f,g\ufffd\ufffd 7 (a,\ufffd.py:3)": 10_000})

    def test_without_samples_it_says_what_to_do_and_writes_nothing(self):
        capture = threaded.Capture(100)
        capture.slice(capture.thread(1, "p", 1, "t"), "STACK", 0, 10, stack=DETECT)
        for source, options, message in ((ROOT / "tests/fixtures/format1.db", (), "no sampled stacks.*dstop record"),
                                         (self.write(capture), ("--from", "50ms"), "in that time.*--from")):
            self.assertRegex(self.dstop("export", source, "-o", "out.folded", *options, status=1).stderr, message)
            self.assertFalse((self.tmp / "out.folded").exists())


class Bursts(Exports):
    """A thread runs for 1 ms of every 30. Samples in a row see it asleep, all but one at 180.5 ms."""

    def bursts(self, blocked=0, running=0, length=360):
        capture = threaded.Capture(length)
        thread = capture.thread(10, "app.py", 10, "MainThread")
        for at in range(0, length, 30):
            capture.slice(thread, "RUNNING", at, at + 1)
            capture.slice(thread, "WAIT_SLEEP", at + 1, at + 30)
        capture.slice(thread, "STACK", 5, 180.5, stack=TAKE, arg=170_000, flags=blocked)
        capture.slice(thread, "STACK", 180.5, 190, stack=DETECT, flags=running)
        capture.slice(thread, "STACK", 190, length, stack=TAKE, arg=(length - 200) * 1000, flags=blocked)
        return self.write(capture)

    def test_unseen_bursts_go_to_the_stack_that_was_seen_running(self):
        for flags in ((), (threaded.SEEN_BLOCKED, threaded.SEEN_RUNNING)):
            self.assertEqual(self.folded(self.bursts(*flags)), {
                APP + "detect (app.py:41)": 11_000, APP + "take (app.py:17);[wait: sleep]": 344_000})

    def test_bursts_far_from_any_such_sample_are_unknown(self):
        unknown = "app.py (10);MainThread (10);[stack unknown]"
        self.assertEqual(self.folded(self.bursts(), "--to", "150ms"),
                         {unknown: 4_000, APP + "take (app.py:17);[wait: sleep]": 141_000})
        folded = self.folded(self.bursts(length=3000))
        self.assertEqual((folded[APP + "detect (app.py:41)"], folded[unknown]), (36_000, 63_000))

    def test_the_report_gives_a_site_the_same_time(self):
        sites = self.report(self.bursts())["processes"][0]["threads"][0]["sites"]
        self.assertEqual([(site["function"], site["ns"]) for site in sites],
                         [("take", 344 * MS), ("detect", 11 * MS)])

    def test_perfetto_has_no_stack_where_the_thread_did_something_else(self):
        bars = self.tracks(self.bursts())["MainThread 10 sampled stacks"]
        self.assertEqual([(bar["name"], bar["ts"], bar["dur"]) for bar in bars
                          if 150_000 <= bar["ts"] < 240_000 and "module" not in bar["name"]],
                         [("take at app.py:17", 151_000, 29_000), ("detect at app.py:41", 180_500, 500),
                          ("take at app.py:17", 190_000, 20_000), ("take at app.py:17", 211_000, 29_000)])

    def test_the_timeline_has_no_stack_in_an_unseen_burst(self):
        path = self.bursts()
        self.assertIn("take", self.dstop("show", path, "--from", "62ms", "--to", "88ms").stdout)
        self.assertNotIn("take", self.dstop("show", path, "--from", "60ms", "--to", "61ms").stdout)

    def test_a_line_keeps_a_burst_in_which_a_sample_saw_it_hold_the_gil(self):
        capture = threaded.Capture(60)
        thread = capture.thread(10, "app.py", 10, "MainThread")
        for kind, start, end in (("WAIT_IO", 0, 28), ("RUNNING", 28, 32), ("WAIT_IO", 32, 60), ("GIL", 30, 40)):
            capture.slice(thread, kind, start, end)
        capture.slice(thread, "STACK", 0, 60, stack=TAKE, arg=50_000)
        self.assertEqual(self.folded(self.write(capture)),
                         {APP + "take (app.py:17)": 4_000, APP + "take (app.py:17);[wait: io]": 56_000})

    def test_a_blocked_stack_gets_no_running_time_from_states_that_are_samples_too(self):
        capture = threaded.Capture(30)
        thread = capture.thread(10, "app.py", 10, "MainThread")
        for at, kind in ((0, "WAIT_SLEEP"), (10, "RUNNING"), (20, "WAIT_SLEEP")):
            capture.slice(thread, kind, at, at + 10, flags=threaded.SAMPLED)
            capture.slice(thread, "STACK", at, at + 10, stack=TAKE, flags=threaded.SEEN_BLOCKED)
        self.assertEqual(self.folded(self.write(capture)), {
            "app.py (10);MainThread (10);[stack unknown]": 10_000, APP + "take (app.py:17);[wait: sleep]": 20_000})


class Damage(Exports):
    def assert_everything_takes(self, path):
        for kind in ("json", "csv", "folded"):
            self.assertLess(len(self.exported(path, kind)), 500_000)
        for view in ("timeline", "top"):
            self.dstop("show", path, "--view", view)
        return self.report(path)

    def test_a_chain_that_leads_forward_or_round_is_refused_and_its_view_ends(self):
        good = self.write()
        for spoil in ("caller = 1 WHERE id = 0", "caller = 4 WHERE id = 0", "caller = -1", "caller = 1 << 32",
                      "module = 9999"):
            path = self.tmp / "bad.db"
            shutil.copy(good, path)
            change(path, f"UPDATE raw_frame SET {spoil}")
            self.assertIn("raw_frame cannot be read", self.dstop("export", path, "-o", "out.folded", status=1).stderr)
            self.assertLessEqual(len(query(path, "SELECT * FROM stack_frames LIMIT 100")), 10)

    def test_a_stack_past_the_limit_is_left_out_whole(self):
        capture = threaded.Capture(20)
        thread = capture.thread(1, "p", 1, "t")
        capture.slice(thread, "STACK", 0, 10, stack=[("f", "x.py", 1)] * 1024)
        capture.slice(thread, "STACK", 10, 20, stack=[("f", "x.py", 1)] * 1025)
        capture.slice(thread, "CALL", 10, 11, "cudaFree", [("f", "x.py", 1)] * 20_000)
        path = self.write(capture)
        self.assertIn("long-stacks", [warning["id"] for warning in self.assert_everything_takes(path)["warnings"]])
        self.assertEqual([(stack.count("x.py"), "[stack unknown]" in stack) for stack in self.folded(path)],
                         [(1024, False), (0, True)])
        self.assertEqual(len(self.tracks(path)["t 1 sampled stacks"]), 200)

    def test_slices_in_the_wrong_lane_are_lost(self):
        capture = threaded.pipeline()
        thread = capture.thread(10, "app.py", 12, "odd")
        for kind, lane in (("WAIT_IO", "CALLS"), ("CALL", "STATE"), ("RUNNING", "STACKS"), ("STACK", "GIL")):
            capture.slice(thread, kind, 0, 10, lane=lane)
        self.assertEqual(self.assert_everything_takes(self.write(capture))["lost"], 4)

    def test_overlaps_empty_stacks_and_wild_wakers_do_no_harm(self):
        capture = threaded.pipeline()
        thread = capture.thread(10, "app.py", 12, "odd")
        for start, end, arg in ((0, 50, 12), (10, 60, 0xFFFFFFFF), (20, 20, 999), (60, 60, 10)):
            capture.slice(thread, "WAIT_LOCK", start, end, arg=arg)
            capture.slice(thread, "STACK", start, end, arg=arg)
        path = self.write(capture)
        self.assertEqual(self.assert_everything_takes(path)["lost"], 0)
        self.assertEqual(self.folded(path)["app.py (10);odd (12);[stack unknown];[wait: lock]"], 50_000)

    def test_frames_with_no_module_column_open(self):
        path = self.write()
        change(path, """CREATE TABLE earlier AS SELECT id, caller, function, file, line FROM raw_frame;
                        DROP TABLE raw_frame;
                        CREATE TABLE raw_frame (id INTEGER PRIMARY KEY, caller, function, file, line);
                        INSERT INTO raw_frame SELECT * FROM earlier""")
        self.assertEqual(self.folded(path)[APP + "detect (app.py:41)"], 25_000)


class Recorded(Exports):
    def test_a_real_programs_flame_graph_tells_its_work_from_its_sleep(self):
        (self.tmp / "real.py").write_text("import time\n"
                                          "def work(until):\n"
                                          "    while time.process_time() < until: pass\n"
                                          "work(time.process_time() + 0.3)\n"
                                          "time.sleep(0.6)\n")
        self.dstop("record", "-o", "real.db", "--", sys.executable, "real.py", binary=DSTOP)
        stacks = [stack.split(";", 2)[2] for stack in self.folded("real.db")]
        self.assertIn("<module> (real.py:4);work (real.py:3)", stacks)
        self.assertIn("<module> (real.py:5);[wait: sleep]", stacks)
        self.dstop("export", "real.db", "-o", "real.json")
        self.assertEqual(self.report("real.json"), self.report("real.db"))
