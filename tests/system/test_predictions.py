"""Rates alone, gains and predicted changes, against a stopwatch or how a file was built."""

import json
import random
import shutil
import statistics
import subprocess
import sys

import foreign
import zoo
from harness import DSTOP, TRACES, Case, needs_traces
from zoo import needs_zoo

from examples import ExampleCase, example


def speedups(gpu):
    return {change["id"]: change["speedup"] for change in gpu["changes"]}


def causes(gpu):
    return [cause["id"] for cause in gpu["causes"]]


def steady():
    return {name: facts for name, facts in zoo.truth().items() if not facts.get("unsteady")}


@needs_zoo
class Stopwatch(Case):
    def test_the_zoos_own_scorer_passes(self):
        done = subprocess.run([sys.executable, zoo.ZOO / "score.py", DSTOP], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_the_truth_is_mostly_inside_a_narrow_range(self):
        inside, widths = [], []
        for name, facts in zoo.truth().items():
            for change in zoo.gpu(name)["changes"]:
                self.assertTrue(change["low"] <= change["speedup"] <= change["high"])
                if measured := facts.get("changes", {}).get(change["id"]):
                    inside.append(change["low"] <= measured["speedup"] <= change["high"])
                    widths.append(change["high"] / change["low"])
        self.assertGreaterEqual(statistics.mean(inside), 0.85)
        self.assertLess(statistics.median(widths), 1.4)

    def test_the_slowdown_is_within_7_points(self):
        missed = set()
        for name, facts in steady().items():
            kept = statistics.geometric_mean(
                traced / untraced for traced, untraced in zip(facts["traced_hz"], facts["together_hz"], strict=True))
            if abs(zoo.report(name)["tracing_cost"]["slowdown"] - (1 - kept)) > 0.07:
                missed.add(name)
        # The manual lists these as misses.
        self.assertLessEqual(missed, {"threads-streams-b16", "threads-graphs-three", "holoscan-workers"})

    def test_the_unedited_replay_gives_the_recorded_rates(self):
        errors = [zoo.gpu(name)["replay_error"] for name in steady() if "light" not in name]
        self.assertLess(statistics.median(errors), 0.03)
        self.assertLess(max(errors), 0.12)

    def test_the_gain_is_the_sum_of_each_rate_over_its_rate_alone(self):
        for name in steady().keys() - {"threads-streams-b1-light"}:
            gpu = zoo.gpu(name)
            shares = [model["rate_hz"] / model["alone_hz"] for model in gpu["models"]]
            self.assertAlmostEqual(gpu["gain"], sum(shares), delta=0.001, msg=name)
            if gpu["verdict"] in ("serial", "uncontended"):
                self.assertEqual(gpu["verdict"] == "uncontended", min(shares) >= 0.85, name)

    def test_the_first_line_gives_the_cause_and_the_best_change(self):
        for name, cause, change, words in (
                ("priority-b128", "blocking-copy", "pinned-copies", "cudaMemcpyAsync blocks"),
                ("python-postprocess", "gil", "processes", "GIL"),
                ("threads-default-b1", "gil", "cuda-graphs", "GIL"),
                ("loop-default-b1", "launch-bound", "cuda-graphs", "faster than they are launched"),
                ("lock-around-model", "host-serial", "drop-lock", "take turns"),
                ("holoscan-greedy", "blocking-copy", "threads", "cudaMemcpyAsync blocks")):
            with self.subTest(name):
                gpu = zoo.gpu(name)
                self.assertEqual((causes(gpu)[0], gpu["changes"][0]["id"]), (cause, change))
                self.assertIn(words, gpu["sentence"])
                self.assertRegex(gpu["advice"], rf"^{gpu['changes'][0]['brief']}: \d+ → \d+.* fps")
        self.assertIn("EventBasedScheduler", zoo.gpu("holoscan-greedy")["changes"][0]["text"])

    def test_what_does_not_pay_is_not_advised(self):
        for name, words in (("loop-graphs-sync-b128", "the GPU is full"), ("cupy-memory-bound", "the GPU is full"),
                            ("cameras-30fps", "the source sets the rate")):
            self.assertEqual(zoo.gpu(name)["advice"], f"no change would give more frames: {words}")
        self.assertIn("would not pay", zoo.gpu("loop-graphs-sync-b128")["causes"][0]["fix"])
        self.assertEqual({change["id"]: change["outlook"] for change in zoo.gpu("procs-b1")["changes"]}["one-process"],
                         "hurts")

    def test_without_calls_there_is_no_prediction_and_no_cause_is_made_up(self):
        gpu = zoo.gpu("threads-streams-b1-light")
        self.assertEqual((gpu["gain"], gpu["changes"]), (None, []))
        self.assertIn("launch calls were not recorded", gpu["advice"])
        self.assertIn("does not show why", gpu["sentence"])


@needs_zoo
class Altered(Case):
    def altered(self, name, script):
        path = shutil.copyfile(zoo.capture(name), self.tmp / "altered.db")
        foreign.change(path, script)
        return self.report(path)["gpus"][0]

    def test_names_and_the_clock_change_nothing(self):
        chance = random.Random(14)
        for name in chance.sample(sorted(steady()), 8):
            shift_ns, salt = chance.randrange(10**12), chance.randrange(26)
            with self.subTest(name, shift_ns=shift_ns):
                times = [f"{source}_{end}_ns" for source in ("ranges", "elements", "calls", "kernels", "copies",
                                                             "memsets", "cpu") for end in ("from", "to")]
                gpu = self.altered(name, f"""
                    UPDATE raw_text SET value = char(97 + (id + {salt}) % 26, 97 + id / 26 % 26, 97 + id / 676)
                        WHERE id IN (SELECT name FROM raw_label WHERE kind IN (0, 9))
                        AND value NOT LIKE '%:%' OR id IN (SELECT name FROM raw_label WHERE kind = 9);
                    UPDATE raw_capture SET from_ns = from_ns + {shift_ns}, to_ns = to_ns + {shift_ns},
                        zero_ns = zero_ns + {shift_ns}, base_ns = base_ns + {shift_ns};
                    UPDATE raw_batch SET from_ns = from_ns + {shift_ns}, to_ns = to_ns + {shift_ns};
                    UPDATE raw_process SET {", ".join(f"{time} = {time} + {shift_ns}" for time in times)}""")
                whole = zoo.gpu(name)
                self.assertEqual((gpu["verdict"], gpu["gain"], speedups(gpu)),
                                 (whole["verdict"], whole["gain"], speedups(whole)))

    def test_each_half_has_the_verdict_and_a_prediction_within_the_range(self):
        """Real halves differ as real runs do. The unit tests hold steady traces to 5%."""
        moved = []
        for name in steady():
            whole = zoo.gpu(name)
            for part in ((0, 1 / 2), (1 / 2, 1)):
                with self.subTest(name, part=part):
                    half = zoo.gpu(name, *part)
                    self.assertEqual(half["verdict"], whole["verdict"])
                    for change in whole["changes"]:
                        if "+" not in change["id"]:
                            again = speedups(half)[change["id"]]
                            self.assertTrue(change["low"] - 0.01 <= again <= change["high"] + 0.01, change)
                            moved.append(abs(again / change["speedup"] - 1) > 0.05)
        self.assertLess(statistics.mean(moved), 0.07)

    def test_mps_is_offered_only_where_the_board_has_it(self):
        for board, cupti, offered in (("Orin", 20, False), ("Orin", 24, True), ("Xavier", 14, False)):
            gpu = self.altered("procs-graphs-b1", f"""
                UPDATE raw_text SET value = '{board}' WHERE id = (SELECT name FROM raw_gpu);
                UPDATE raw_text SET value = 'CUPTI version {cupti}' WHERE value LIKE 'CUPTI version %'""")
            self.assertEqual("mps" in speedups(gpu), offered)
            self.assertEqual("nvidia-cuda-mps" in json.dumps(gpu), offered)

    def test_the_words_fit_the_direction_of_the_copy(self):
        up = self.altered("priority-b128", """
            UPDATE raw_label SET direction = 1, from_memory = 1, to_memory = 3, size_bytes = 1000000 WHERE kind = 10""")
        for gpu, said, unsaid in ((zoo.gpu("priority-b128"), ".cpu()", ".to("), (up, ".to(", ".cpu()")):
            (text,) = [change["text"] for change in gpu["changes"] if change["id"] == "pinned-copies"]
            self.assertIn(said, text)
            self.assertNotIn(unsaid, text)

    def test_lost_calls_give_no_prediction(self):
        gpu = self.altered("loop-graphs-sync-b16", """
            INSERT INTO raw_loss
            SELECT 0, (SELECT process FROM raw_stream), NULL, 4, from_ns, to_ns, 9 FROM raw_capture""")
        self.assertEqual((gpu["gain"], gpu["changes"], gpu["advice"]), (None, [], "no prediction: records were lost"))


@needs_traces
class Faults(Case):
    """The "Answers" rows of traces/faults/README.md."""

    def fault(self, name, *args):
        report = self.report(TRACES / "faults" / f"{name}.sqlite", *args)
        return report, report["gpus"][0]

    def test_lock_then_copy(self):
        _, gpu = self.fault("lock-then-copy")
        self.assertEqual((gpu["verdict"], causes(gpu)[0], gpu["changes"][0]["id"]),
                         ("serial", "host-serial", "drop-lock"))

    def test_gpu_limit_two_streams(self):
        report, gpu = self.fault("gpu-limit-two-streams")
        self.assertEqual((report["bottleneck"]["kind"], report["bottleneck"]["name"]), ("stage", "infer"))
        self.assertIn("GPU", report["bottleneck"]["sentence"])
        self.assertIn("the GPU is full", gpu["advice"])

    def test_startup_dilutes(self):
        report, _ = self.fault("startup-dilutes")
        self.assertEqual(report["bottleneck"]["name"], "decode")
        self.assertIn("100/s", report["bottleneck"]["sentence"])

    def test_numbered_layers(self):
        _, gpu = self.fault("numbered-layers")
        self.assertEqual((gpu["verdict"], len(gpu["models"])), ("single", 1))

    def test_helper_streams(self):
        _, gpu = self.fault("helper-streams")
        self.assertEqual((len(gpu["models"]), causes(gpu)), (2, ["host-sync"]))
        self.assertNotIn("drop-event-wait", speedups(gpu))

    def test_d2d_copy(self):
        _, gpu = self.fault("d2d-copy")
        self.assertIn("from device to device", gpu["causes"][causes(gpu).index("blocking-copy")]["evidence"])
        self.assertNotIn("pinned", json.dumps(gpu))

    def test_deepstream_like(self):
        report, gpu = self.fault("deepstream-like")
        self.assertEqual(report["bottleneck"]["kind"], "source")
        self.assertIn("30.0/s", report["bottleneck"]["sentence"])
        self.assertEqual(set(speedups(gpu).values()), {1})

    def test_holoscan_serial_models_at_any_length(self):
        for span in ((), ("--to", "300ms")):
            _, gpu = self.fault("holoscan-serial-models", *span)
            best = gpu["changes"][0]
            self.assertEqual((len(gpu["models"]), causes(gpu)[0]), (3, "event-wait"))
            self.assertEqual((best["id"], best["outlook"], best["speedup"]), ("drop-event-wait", "headroom", 1))
            self.assertIn("parallel_inference", gpu["causes"][0]["fix"])

    def test_holoscan_parallel_models_and_pool(self):
        for name in ("holoscan-parallel-models", "holoscan-pool"):
            _, gpu = self.fault(name)
            self.assertEqual((gpu["verdict"], len(gpu["models"]), gpu["gain"]), ("parallel", 3, 3))


@needs_traces
class Scenarios(Case):
    def test_the_gain_and_the_best_change_agree_with_the_stopwatch(self):
        expected = json.loads((TRACES / "scenarios" / "expected.json").read_text())
        # In these one thread ends before the other begins, or the stopwatch's gain is that of unequal loops.
        for name in expected.keys() - {"host-lock.sqlite", "starved.sqlite"}:
            with self.subTest(name):
                (gpu,) = self.report(TRACES / "scenarios" / name)["gpus"]
                self.assertAlmostEqual(gpu["gain"], expected[name]["measured_gain"], delta=0.06)
                # Mended, these are the scenario "parallel".
                if expected[name]["cause"] not in ([], ["gpu-full"], ["launch-bound"]):
                    self.assertAlmostEqual(gpu["changes"][0]["speedup"] * gpu["gain"],
                                           expected["parallel.sqlite"]["measured_gain"], delta=0.15)


class Examples(ExampleCase):
    def test_each_fault_has_the_change_that_mends_it(self):
        mended_hz = self.report(example("parallel"))["gpus"][0]["models"][0]["untraced_hz"]
        for name, changes in (("shared-stream", {"own-streams"}), ("default-stream", {"leave-default-stream"}),
                              ("device-sync", {"threads", "launch-together"}), ("event-chain", {"drop-event-wait"}),
                              ("pageable-copy", {"threads", "launch-together"}), ("host-lock", {"drop-lock"})):
            with self.subTest(name):
                best = self.report(example(name))["gpus"][0]["changes"][0]
                self.assertIn(best["id"], changes)
                for rate_hz in best["rates_hz"].values():
                    self.assertAlmostEqual(rate_hz / mended_hz, 1, delta=0.07)

    def test_a_paced_pipeline_gains_latency_and_no_frames(self):
        gpu = self.report(example("pytorch"))["gpus"][0]
        self.assertEqual((gpu["changes"][0]["id"], gpu["changes"][0]["outlook"]), ("cuda-graphs", "headroom"))
        self.assertEqual(set(speedups(gpu).values()), {1})
        self.assertRegex(gpu["advice"], r"no more frames, but \d+% less latency")

    def test_too_few_frames_give_no_prediction(self):
        gpu = self.report(example("device-sync"), "--to", "6ms")["gpus"][0]
        self.assertEqual((gpu["gain"], gpu["changes"]), (None, []))
        self.assertIn("too few frames", gpu["advice"])

    def test_a_trace_in_json_gives_the_same(self):
        (own,) = self.report(example("device-sync"))["gpus"]
        report = self.report(self.altered(self.events("device-sync"), lambda event: event))
        self.assertAlmostEqual(report["gpus"][0]["changes"][0]["speedup"], own["changes"][0]["speedup"], delta=0.05)
