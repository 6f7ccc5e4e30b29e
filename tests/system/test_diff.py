"""dstop diff, on real captures and on copies with one known change."""

import json
import re

import zoo
from examples import ANSWERS, ExampleCase, example
from harness import DSTOP, ROOT, TRACES, needs_traces
from zoo import needs_zoo


def changes(diff, subject):
    return {row["name"]: row for row in diff[subject] if row["changed"]}


class Diff(ExampleCase):
    def diff(self, before, after, *args):
        return json.loads(self.dstop("diff", before, after, "--json", *args).stdout)

    def text(self, before, after):
        text = self.dstop("diff", before, after).stdout
        self.assertLessEqual(max(map(len, text.splitlines())), 80)
        return " ".join(text.split())

    def test_removing_a_sync_turns_serial_into_parallel(self):
        files = example("device-sync"), example("parallel")
        diff = self.diff(*files)
        (gpu,) = diff["gpus"]
        self.assertEqual(gpu["verdict"], {"before": "serial", "after": "parallel", "changed": True})
        self.assertEqual(gpu["cause"], {"before": "host-sync", "after": None, "changed": True})
        self.assertTrue(diff["changed"] and gpu["parallel_share"]["changed"])
        self.assertEqual(set(changes(diff, "stages")), {"detector", "classifier"})
        for stage in changes(diff, "stages").values():
            self.assertAlmostEqual(stage["rate_hz"]["after"] / stage["rate_hz"]["before"], 2, delta=0.1)
        self.assertEqual(changes(diff, "kernels"), {})
        self.assertTrue(self.text(*files).startswith("CHANGED from serial to parallel"))
        self.assertTrue(self.text(*files[::-1]).startswith("CHANGED from parallel to serial"))

    def test_it_leads_with_each_models_rate(self):
        files = example("device-sync"), example("parallel")
        diff, text = self.diff(*files), self.text(*files)
        self.assertEqual(set(changes(diff, "models")), {"detector", "classifier"})
        rates = ", ".join(f"{model['name']} {model['rate_hz']['before']:.0f} → {model['rate_hz']['after']:.0f} fps"
                          for model in diff["models"])
        self.assertTrue(text.startswith(f"CHANGED from serial to parallel: {rates} Measured "), text)
        self.assertAlmostEqual(diff["speedups"][0]["traced"], 2, delta=0.1)

    def test_models_are_known_again_under_other_names(self):
        after = self.altered(self.events("demo"), lambda event: event["cat"] == "kernel" and event)
        was = {model["name"]: model["streams"] for model in self.report(example("demo"))["gpus"][0]["models"]}
        now = {model["name"]: model["streams"] for model in self.report(after)["gpus"][0]["models"]}
        names = {model["names"]["before"]: model["names"]["after"]
                 for model in self.diff(example("demo"), after)["models"]}
        for name in ("detector", "classifier"):
            self.assertEqual(now[names[name]], was[name])

    def test_there_is_no_speedup_when_a_model_has_gone(self):
        files = example("parallel"), example("single")
        self.assertEqual(self.diff(*files)["speedups"], [])
        self.assertRegex(self.text(*files), r"no speed-up can be given.* classifier fps \d+ - \(gone\)")

    @needs_traces
    def test_nsight_exports_compare_too(self):
        diff = self.diff(*(TRACES / "scenarios" / f"{name}.sqlite"
                           for name in ("device-sync", "parallel")))
        self.assertEqual(diff["gpus"][0]["verdict"],
                         {"before": "serial", "after": "parallel", "changed": True})
        self.assertEqual(changes(diff, "kernels"), {})

    def test_another_cause_is_a_change_though_the_verdict_stays(self):
        (gpu,) = self.diff(example("device-sync"), example("pageable-copy"))["gpus"]
        self.assertFalse(gpu["verdict"]["changed"])
        self.assertEqual(gpu["cause"],
                         {"before": "host-sync", "after": "blocking-copy", "changed": True})

    def test_two_windows_of_one_run_do_not_differ_whatever_their_lengths(self):
        for name in ANSWERS:
            with self.subTest(name):
                third = f"{self.report(example(name))['window_ns'] // 3}ns"
                files = self.cut(name, "--to", third), self.cut(name, "--from", third)
                diff = self.diff(*files)
                self.assertGreater(diff["after"]["window_ns"], 1.5 * diff["before"]["window_ns"])
                self.assertFalse(diff["changed"], self.dstop("diff", *files).stdout)
                self.assertTrue(self.text(*files).startswith("NO CHANGE"))

    def test_time_a_frame_does_not_depend_on_the_window(self):
        diff = self.diff(example("demo"), self.cut("demo", "--to", "1"))
        self.assertAlmostEqual(diff["before"]["frames"] / diff["after"]["frames"], 2, delta=0.1)
        self.assertGreater(len(diff["kernels"]), 3)
        for kernel in diff["kernels"]:
            figure = kernel["per_frame_ns"]
            self.assertAlmostEqual(figure["after"] / figure["before"], 1, delta=0.05)

    def test_only_the_kernel_that_got_faster_is_marked(self):
        after = self.altered(self.events("demo"), lambda event: (
            {**event, "dur": round(event["dur"] * 0.7, 3)} if event["name"] == "relu" else event))
        marked = changes(self.diff(example("demo"), after), "kernels")
        self.assertEqual(list(marked), ["relu"])
        figure = marked["relu"]["mean_ns"]
        self.assertAlmostEqual(figure["after"] / figure["before"], 0.7, 2)
        self.assertRegex(self.text(example("demo"), after), r"relu mean [\d.]+ µs [\d.]+ µs -30%")

    def test_a_kernel_that_went_has_no_figures_after(self):
        after = self.altered(self.events("demo"), lambda event: event["name"] != "relu" and event)
        marked = changes(self.diff(example("demo"), after), "kernels")
        self.assertEqual(list(marked), ["relu"])
        self.assertIsNone(marked["relu"]["mean_ns"]["after"])
        self.assertIn("(gone)", self.text(example("demo"), after))
        self.assertIn("(new)", self.text(after, example("demo")))

    def test_kernels_that_were_not_recorded_have_not_gone(self):
        files = example("demo"), example("no-cupti")
        diff = self.diff(*files)
        self.assertEqual((diff["before"]["gpu_recorded"], diff["after"]["gpu_recorded"]), (True, False))
        self.assertEqual((changes(diff, "gpus"), changes(diff, "kernels")), ({}, {}))
        self.assertIn("GPU work was not recorded after", self.text(*files))
        self.assertNotIn("(gone)", self.text(*files))

    def test_every_field_is_documented(self):
        text = self.dstop("diff", example("demo"), example("demo"), "--json").stdout
        documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "report.md").read_text()))
        self.assertEqual(set(re.findall(r'"(\w+)":', text)) - documented, set())

    def test_a_missing_file_fails_and_one_file_is_wrong_usage(self):
        done = self.dstop("diff", example("demo"), "absent.db", status=1)
        self.assertEqual(done.stdout, "")
        self.assertIn("absent.db", done.stderr)
        self.dstop("diff", example("demo"), status=2)


@needs_zoo
class Zoo(ExampleCase):
    def test_real_programs_before_and_after_one_change(self):
        truth = zoo.truth()
        for name, case in truth.items():
            for change, facts in case.get("changes", {}).items():
                with self.subTest(f"{name} {change}"):
                    files = zoo.capture(name), zoo.capture(facts["gives"])
                    diff = json.loads(self.dstop("diff", *files, "--json", binary=DSTOP).stdout)
                    (speedup,) = diff["speedups"]
                    self.assertIn(change, speedup["prediction"]["id"].split("+"))
                    self.assertTrue(speedup["prediction"]["made"])
                    if case.get("unsteady"):
                        continue
                    # Each rate tells whether the right two models were matched.
                    stopwatch = sorted(zip(case["traced_hz"], truth[facts["gives"]]["traced_hz"]),
                                       key=lambda pair: pair[1] / pair[0])
                    found = sorted(model["rate_hz"]["after"] / model["rate_hz"]["before"] for model in diff["models"])
                    for ratio, (before, after) in zip(found, stopwatch, strict=True):
                        self.assertAlmostEqual(ratio * before / after, 1, delta=0.2)
