"""Which models a recording has, and their rates, against a stopwatch or how the file was built."""

import shutil

import foreign
import zoo
from harness import ROOT, TRACES, Case, needs_traces
from zoo import needs_zoo

from examples import example

# Each half and each third, as shares of the window.
PARTS = [(0, 1 / 2), (1 / 2, 1), (0, 1 / 3), (1 / 3, 2 / 3), (2 / 3, 1)]


class ModelsCase(Case):
    def models(self, path, *args):
        return self.report(path, *args)["gpus"][0]["models"]

    def parts(self, path):
        """The models of the whole, and then of each part."""
        report = self.report(path)
        yield (0, 1), report["gpus"][0]["models"]
        for part in PARTS:
            start, end = (f"{int(share * report['window_ns'])}ns" for share in part)
            yield part, self.models(path, "--from", start, "--to", end)

    def assert_rates(self, models, rates, tolerance):
        found = sorted(model["rate_hz"] or 0 for model in models)
        self.assertEqual(len(found), len(rates))
        for rate, right in zip(found, sorted(rates), strict=True):
            self.assertAlmostEqual(rate / right, 1, delta=tolerance, msg=found)


@needs_zoo
class Zoo(ModelsCase):
    def test_each_part_of_each_capture_has_the_stopwatchs_models_and_rates(self):
        self.assertGreaterEqual(len(zoo.truth()), 45)
        for name, facts in zoo.truth().items():
            names = {model["name"] for model in zoo.gpu(name)["models"]}
            for part in [(), *PARTS]:
                with self.subTest(name, part=part):
                    models = zoo.gpu(name, *part)["models"]
                    self.assert_rates(models, facts["traced_hz"], 0.2)
                    self.assertEqual({model["name"] for model in models}, names)

    def test_a_plain_loop_has_the_models_that_ranges_show(self):
        named = self.models(zoo.capture("loop-default-named"))
        plain = self.models(zoo.capture("loop-default-b64"))
        self.assertEqual([(model["name"], model["grouped_by"]) for model in plain],
                         [("model 1", "wait"), ("model 2", "wait")])
        for one, other in zip(plain, named, strict=True):
            ratio = one["gpu_per_frame_ns"] / other["gpu_per_frame_ns"]
            self.assertAlmostEqual(ratio, 1, delta=0.02)

    def test_a_prefetching_stream_counts_with_its_model(self):
        (model,) = self.models(zoo.capture("one-model-prefetch"))
        self.assertEqual(model["streams"], [7, 13])


@needs_traces
class Faults(ModelsCase):
    def test_each_part_of_each_has_its_models(self):
        networks = [[20], [21], [22]]
        answers = {
            "numbered-layers": ([[7]], 111.1),
            "helper-streams": ([[14, 78, 79], [16]], 250),
            "holoscan-serial-models": (networks, 30),
            "holoscan-parallel-models": (networks, 30),
            "holoscan-pool": (networks, 30),
            "gpu-limit-two-streams": ([[13], [14]], 50),
            "deepstream-like": ([[31, 21], [32, 22]], 30),
        }
        for name, (streams, rate) in answers.items():
            for part, models in self.parts(TRACES / "faults" / f"{name}.sqlite"):
                with self.subTest(name, part=part):
                    self.assertEqual(sorted(model["streams"] for model in models), streams)
                    self.assert_rates(models, [rate] * len(streams), 0.01)

    def test_start_up_does_not_dilute_the_rate(self):
        self.assert_rates(self.models(TRACES / "faults" / "startup-dilutes.sqlite"), [100], 0.01)


@needs_traces
class Scenarios(ModelsCase):
    def test_a_frame_is_one_range_and_is_found_without_it_too(self):
        paths = sorted((TRACES / "scenarios").glob("*.sqlite"))
        self.assertEqual(len(paths), 13)
        for path in paths:
            with self.subTest(path.name):
                models = self.models(path)
                for model in models:
                    ((ranges,),) = foreign.query(path, f"""
                        SELECT count(*) FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId
                        WHERE coalesce(text, value) = '{model["name"]}' AND end IS NOT NULL""")
                    self.assertIn(ranges - model["frames"], (0, 1, 2))
                copy = shutil.copyfile(path, self.tmp / "plain.sqlite")
                foreign.change(copy, "DROP TABLE NVTX_EVENTS")
                self.assert_rates(self.models(copy), [model["rate_hz"] for model in models], 0.05)


@needs_traces
class Public(ModelsCase):
    def test_a_single_inference_has_no_rate(self):
        for name in ("kineto-2025-bert-h100", "kineto-2026-b200-same-stream-overlap"):
            (model,) = self.models(TRACES / "public" / f"{name}.json.gz")
            self.assertIsNone(model["rate_hz"])

    def test_each_graph_run_of_a_language_model_is_a_frame(self):
        (model,) = self.models(TRACES / "public" / "nsys-orin-tensorrt-vlm.sqlite")
        self.assertIn(127 - model["frames"], (0, 1, 2))


class Programs(ModelsCase):
    """The right answers are in tests/fixtures/programs/README.md."""

    def gpu(self, name):
        gpu, = self.report(ROOT / "tests" / "fixtures" / "programs" / f"{name}.db.xz")["gpus"]
        self.assertEqual({model["name"] for model in gpu["models"]}, {"detect", "classify"})
        return gpu

    def test_with_too_few_frames_layers_give_no_rate_and_no_model_is_taken_for_a_warm_up(self):
        for name, classify in (("slow-cameras", 1.42), ("gil-starved", None), ("ros-executor", None)):
            with self.subTest(name):
                rates = {model["name"]: model["rate_hz"] and round(model["rate_hz"], 2)
                         for model in self.gpu(name)["models"]}
                self.assertEqual(rates, {"detect": None, "classify": classify})

    def test_models_that_starve_for_the_gil_are_not_said_to_have_time_to_spare(self):
        self.assertRegex(self.gpu("gil-starved")["sentence"], "but wait for Python's GIL$")

    def test_lines_tell_two_models_apart_where_nothing_else_does(self):
        for name, rate in (("one-helper", 757), ("tensorrt-one-stream", 1525)):
            with self.subTest(name):
                gpu = self.gpu(name)
                self.assertEqual(gpu["verdict"], "serial")
                self.assert_rates(gpu["models"], [rate, rate], 0.05)

    def test_launch_bound_engines_are_advised_what_paid_and_not_what_hurt(self):
        changes = {change["id"]: change for change in self.gpu("tensorrt-waits")["changes"]}
        self.assertNotIn("threads", changes)
        self.assertTrue(changes["launch-together"]["low"] < 1.18 < changes["launch-together"]["high"])


class Examples(ModelsCase):
    def test_the_cameras_run_at_thirty_frames_a_second(self):
        for name in ("demo", "pytorch"):
            self.assert_rates(self.models(example(name)), [30, 30], 0.01)
