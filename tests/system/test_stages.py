"""Stages and the bottleneck of real pipelines, attached to late, and of files."""

import contextlib
import os
import shutil
import subprocess
import sys
import unittest

from harness import BUILD, DSTOP, PATIENCE, ROOT, TRACES, Case, needs_traces

MS = 1_000_000
PYTHON = "/usr/bin/python3"  # the one that has Debian's gi
CAMERAS = ROOT / "tests" / "programs" / "stages" / "cameras.py"
QUEUES = CAMERAS.with_name("queues.py")
FAST = "fakesrc name=src"
SINK = "fakesink name=sink async=false"
# What a loaded machine adds to a sleep is real, so a figure that is off is measured again.
TRIES = 4
# Under emulation the pushes and wake-ups around a sleep really take up to this much more.
EMULATION_MS = 0 if PATIENCE == 1 else 1.5


def go_first():
    """Keeps other processes from stretching the target's sleeps, where that is allowed."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))


def live(rate):
    return f"videotestsrc name=src is-live=true ! video/x-raw,width=64,height=48,framerate={rate}/1"


def sleeper(name, length_ms):
    return f"identity name={name} sleep-time={length_ms * 1000}"


class StagesCase(Case):
    def spawn(self, *command):
        environment = dict(os.environ, KIT_BUILT=BUILD / "tests",
                           PYTHONPATH=ROOT / "tests" / "programs" / "record",
                           GST_PLUGIN_PATH=BUILD / "tests" / "stages",
                           GST_REGISTRY=BUILD / "tests" / "gstreamer-registry.bin")
        return self.start(*command, env=environment, stderr=subprocess.PIPE, preexec_fn=go_first)

    def check(self, target, assertions, length="600ms"):
        """Records the target, and calls assertions() with self.stages and self.found set."""
        for tries_left in reversed(range(TRIES)):
            self.dstop("record", "-p", target.pid, "-d", length, "-o", "stages.db", "-f")
            self.found = self.report("stages.db")
            self.stages = {stage["name"]: stage for stage in self.found["stages"]}
            self.assertIsNone(target.poll())
            try:
                return assertions()
            except AssertionError:
                if not tries_left:
                    raise

    def assert_costs(self, name, length_ms):
        self.assertIn(name, self.stages)
        stage = self.stages[name]
        # An emulated Python really spends milliseconds on entering and leaving a probe.
        slack_ms = EMULATION_MS * (3 if stage["kind"] == "probe" else 1)
        self.assertAlmostEqual(stage["median_ns"] / MS, length_ms,
                               delta=max(0.05 * length_ms, 0.2) + slack_ms, msg=stage)

    def assert_blames(self, name):
        self.assertEqual(self.found["bottleneck"]["name"], name, self.found["bottleneck"])

    def expect(self, target, blamed, **costs_ms):
        def assertions():
            for name, length_ms in costs_ms.items():
                self.assert_costs(name, length_ms)
            self.assert_blames(blamed)
        self.check(target, assertions)


@unittest.skipUnless(shutil.which("gst-launch-1.0"), "GStreamer is not installed")
class GStreamerCase(StagesCase):
    def launch(self, description):
        """One element of the description must say when buffers flow."""
        target = self.spawn("gst-launch-1.0", "-q", *description.split())
        self.assertEqual(target.stdout.readline(), "flowing\n")
        return target

    def python(self, *words):
        target = self.spawn(PYTHON, CAMERAS, *words)
        return target, int(target.stdout.readline())


class Placement(GStreamerCase):
    def test_before_a_queue(self):
        self.expect(self.launch(f"{FAST} ! {sleeper('slow', 10)} ! queue name=q ! "
                                f"{sleeper('fast', 2)} ! work say=1 ! {SINK}"),
                    "slow", slow=10, fast=2, q=0, sink=0)

    def test_after_a_full_queue_whose_time_is_waiting(self):
        self.expect(self.launch(f"{FAST} ! {sleeper('fast', 2)} ! queue name=q max-size-buffers=3 ! "
                                f"{sleeper('slow', 10)} ! work say=1 ! {SINK}"),
                    "slow", slow=10, fast=2, q=0)
        queue = self.stages["q"]
        self.assertGreater(queue["wait_ns"], 10 * queue["self_ns"])
        self.assertGreater(queue["latency_ns"], 25 * MS)

    def test_on_one_branch_of_a_tee(self):
        queue = "queue max-size-buffers=3"
        self.expect(self.launch(f"{FAST} ! tee name=t ! {queue} ! {sleeper('fast', 3)} ! {SINK} "
                                f"t. ! {queue} ! {sleeper('slow', 10)} ! work say=1 ! fakesink"),
                    "slow", slow=10, fast=3, t=0)

    def test_in_a_bin_in_a_bin(self):
        self.expect(self.launch(f"( name=outer ( name=inner {sleeper('slow', 10)} ) ) "
                                f"{FAST} ! {sleeper('before', 2)} ! slow. "
                                f"slow. ! {sleeper('after', 3)} ! work say=1 ! {SINK}"),
                    "slow", before=2, slow=10, after=3)
        self.assertFalse({"outer", "inner", ""} & set(self.stages))

    def test_in_a_python_probe(self):
        for pad in ("a.src", "b.sink"):
            with self.subTest(pad):
                target, _ = self.python("probe", pad, 20, f"{FAST} ! {sleeper('a', 2)} ! "
                                                          f"{sleeper('b', 3)} ! {SINK}")
                self.expect(target, pad, a=2, b=3, **{pad: 20})
                self.assertEqual(self.stages[pad]["kind"], "probe")

    def test_on_an_elements_own_thread(self):
        for settings in ("room=2", "room=2 hidden=1"):
            with self.subTest(settings):
                self.expect(self.launch(f"{FAST} ! {sleeper('before', 2)} ! work name=infer say=1 "
                                        f"sleep=10000 {settings} ! {sleeper('after', 3)} ! {SINK}"),
                            "infer", before=2, infer=10, after=3)
                self.assertGreater(self.stages["infer"]["latency_ns"], 25 * MS)
                self.assertLess(self.stages["infer"]["self_ns"], self.found["window_ns"])

    def test_on_an_own_thread_whose_queue_never_fills(self):
        self.expect(self.launch(f"{live(100)} ! work name=infer say=1 sleep=20000 room=100000 "
                                f"hidden=1 ! {SINK}"), "infer", infer=20)

    def test_behind_a_buffer_list(self):
        self.expect(self.launch(f"{FAST} ! work lists=1 ! {sleeper('slow', 10)} ! work say=1 ! {SINK}"),
                    "slow", slow=10)

    def test_in_pull_mode(self):
        target, _ = self.python("fork", f"{FAST} can-activate-pull=true sizetype=fixed ! "
                                        f"{sleeper('slow', 10)} ! {SINK} can-activate-pull=true "
                                        "can-activate-push=false")
        self.expect(target, "slow", slow=10, src=0, sink=0)

    def test_on_a_pad_added_after_the_attach(self):
        target, _ = self.python("grow", f"{FAST} ! {sleeper('first', 2)} ! tee name=t ! {SINK}",
                                f"{sleeper('slow', 10)} ! fakesink async=false")
        self.expect(target, "first", first=2)
        print(file=target.stdin, flush=True)
        target.stdout.readline()
        self.expect(target, "slow", first=2, slow=10)


class Kinds(GStreamerCase):
    def test_burning_is_told_from_sleeping(self):
        def assertions():
            burns, sleeps = self.stages["burns"], self.stages["sleeps"]
            self.assertAlmostEqual(burns["cpu_ns"] / burns["count"] / MS, 5, delta=0.25 + EMULATION_MS)
            self.assertLess(sleeps["cpu_ns"] / sleeps["count"] / MS, 0.25 + EMULATION_MS)
            self.assertGreater(sleeps["off_cpu_ns"] / sleeps["count"] / MS, 4.75 - EMULATION_MS)
        self.check(self.launch(f"{FAST} ! work name=burns burn=5000 ! {sleeper('sleeps', 5)} ! "
                               f"work say=1 ! {SINK}"), assertions)

    def test_a_slow_live_source_is_not_blamed_on_an_element(self):
        for middle in (sleeper("a", 10), f"queue ! {sleeper('a', 10)}",
                       "work name=a sleep=10000 room=2"):
            with self.subTest(middle):
                self.expect(self.launch(f"{live(30)} ! {middle} ! work say=1 ! {SINK}"), None, a=10)
                self.assertEqual(self.found["bottleneck"]["kind"], "source")

    def test_a_muxer_that_waits_for_cameras_is_not_blamed(self):
        second = live(30).replace("name=src", "name=other")
        target = self.launch(f"{live(30)} ! compositor name=mux ! {sleeper('a', 5)} ! work say=1 ! "
                             f"{SINK} {second} ! mux.")
        self.check(target, lambda: self.assertEqual(self.found["bottleneck"]["kind"], "source"))

    def test_a_muxer_that_is_held_up_is_not_blamed(self):
        source = "videotestsrc ! video/x-raw,width=64,height=48"
        for muxer in "compositor", "funnel":
            with self.subTest(muxer):
                self.expect(self.launch(f"{source} ! {muxer} name=mux ! {sleeper('slow', 10)} ! "
                                        f"work say=1 ! {SINK} {source} ! mux."), "slow", slow=10)

    def test_a_sinks_wait_for_the_clock_is_not_work(self):
        source = live(50).replace("is-live=true", "")
        self.expect(self.launch(f"{source} ! queue ! {sleeper('a', 5)} ! work say=1 ! "
                                "fakesink name=sink sync=true"), None, a=5, sink=0)
        self.assertEqual(self.found["bottleneck"]["kind"], "clock")
        self.assertGreater(self.stages["sink"]["wait_ns"], 200 * MS)

    def test_a_server_shows_the_stages_of_each_camera(self):
        target, first = self.python("fork", *(f"{FAST} ! {sleeper('decode', length)} ! "
                                              f"{sleeper('infer', 12 - length)} ! {SINK}"
                                              for length in (2, 4, 9)))
        pids = sorted([first] + [int(target.stdout.readline()) for _ in range(2)])

        def assertions():
            costs = {(stage["pid"], stage["name"]): stage["median_ns"] / MS
                     for stage in self.found["stages"] if stage["factory"] == "identity"}
            pairs = sorted((costs.get((pid, "decode"), 0), costs.get((pid, "infer"), 0)) for pid in pids)
            for found, wanted in zip(sum(pairs, ()), (2, 10, 4, 8, 9, 3)):
                self.assertAlmostEqual(found, wanted, delta=0.5 + EMULATION_MS)
            self.assertEqual(sorted(each["name"] or "" for each in self.found["bottlenecks"]),
                             ["decode", "infer", "infer"])
        self.check(target, assertions)

    def test_the_pipeline_gives_the_same_output_and_no_warning(self):
        frames = 400
        description = (f"videotestsrc num-buffers={frames} pattern=ball ! video/x-raw,width=64,"
                       f"height=48 ! queue ! work say=1 sleep=4000 ! videoconvert ! tee ! "
                       "queue ! filesink location=")
        plain, traced = self.launch(description + "plain"), self.launch(description + "traced")
        for _ in range(2):
            self.dstop("record", "-p", traced.pid, "-d", "100ms", "-o", "x.db", "-f", status=None)
            if (self.tmp / "x.db").exists() and not hasattr(self, "found"):
                self.found = self.report("x.db")
        self.assertTrue(self.found["stages"])
        self.assertEqual([(each.communicate()[1], each.returncode) for each in (plain, traced)],
                         [("", 0)] * 2)
        self.assertEqual((self.tmp / "plain").read_bytes(), (self.tmp / "traced").read_bytes())


class Queues(StagesCase):
    def flow(self, *command):
        target = self.spawn(*command)
        self.assertEqual(target.stdout.readline(), "flowing\n")
        return target

    def python(self, *words):
        return self.flow(sys.executable, "-B", QUEUES, *words)

    def expect_kind(self, target, kind):
        self.check(target, lambda: self.assertEqual(self.found["bottleneck"]["kind"], kind,
                                                    self.found["bottleneck"]), "1s")

    def test_the_slower_end_of_a_queue_in_c(self):
        for lengths_us, slower in ((4000, 10000), "consume"), ((10000, 4000), "produce"):
            with self.subTest(slower):
                self.expect(self.flow(BUILD / "tests" / "stages-ranges", "queue", *lengths_us),
                            slower)

    def test_a_python_producer_that_waits_for_room_is_not_blamed(self):
        for steps in ("sleep:4", "sleep:10"), ("burn:7", "sleep:12"), ("sleep:2", "burn:10"):
            with self.subTest(steps):
                self.expect(self.python("thread", *steps), "consume")

    def test_nor_is_one_whose_consumer_is_a_child_process(self):
        def assertions():
            self.assertEqual({each["pid"] == target.pid: each["name"]
                              for each in self.found["bottlenecks"]}, {True: None, False: "consume"})
            self.assert_blames("consume")
        target = self.python("process", "sleep:4", "sleep:10")
        self.check(target, assertions)

    def test_a_camera_is_the_source(self):
        self.expect_kind(self.python("thread", "tick:33", "sleep:10"), "source")

    def test_requests_at_random_are_not_a_paced_source(self):
        self.expect_kind(self.python("thread", "random:20", "sleep:2"), "thread")
        self.assertIn("sleeps", self.found["bottleneck"]["sentence"])


@needs_traces
class Files(Case):
    def test_start_up_dilutes_no_rate(self):
        found = self.report(TRACES / "faults" / "startup-dilutes.sqlite")
        self.assertEqual(found["bottleneck"]["name"], "decode")
        stages = {stage["name"]: stage for stage in found["stages"]}
        for name, load in ("decode", 0.9), ("infer", 0.099):
            self.assertEqual(stages[name]["count"], 100)
            self.assertAlmostEqual(stages[name]["rate_hz"], 100, delta=0.5)
            self.assertAlmostEqual(stages[name]["load"], load, delta=0.005)

    def test_a_muxer_only_waits_for_its_source(self):
        bottleneck = self.report(TRACES / "faults" / "deepstream-like.sqlite")["bottleneck"]
        self.assertEqual((bottleneck["kind"], bottleneck["name"]), ("source", None))
        self.assertIn("30.0/s", bottleneck["sentence"])

    def test_loading_a_real_model_is_not_named(self):
        bottleneck = self.report(TRACES / "public" / "nsys-orin-tensorrt-vlm.sqlite")["bottleneck"]
        self.assertEqual(bottleneck["kind"], "unknown")
        self.assertIn("end before most of the GPU's work", bottleneck["sentence"])


class Counters(Case):
    def test_a_million_batch_numbers_are_one_stage(self):
        self.dstop("record", "-o", "batches.db", "--", BUILD / "tests" / "stages-ranges", "batches",
                   1_000_000, binary=DSTOP)
        found = self.report("batches.db")
        self.assertEqual({stage["name"]: stage["count"] for stage in found["stages"]},
                         {"nvinfer 1 queueInput": 1_000_000, "ExecutionContext::enqueue": 1000})
