"""Verdicts and causes on real recordings whose answers are known."""

import json
import shutil

import foreign
from examples import ANSWERS, EXAMPLES, ExampleCase, answer, example, warnings
from harness import TRACES, Case, needs_traces


@needs_traces
class NsightScenarios(Case):
    def each(self, check):
        expected = json.loads((TRACES / "scenarios" / "expected.json").read_text())
        self.assertEqual(len(expected), 13)
        for name, facts in expected.items():
            with self.subTest(name):
                report = check(TRACES / "scenarios" / name, facts)
                verdict, cause = answer(report)
                self.assertIn(verdict, facts["verdict"], report["sentence"])
                self.assertIn(cause, facts["cause"] or [None])

    def changed(self, path, script):
        copy = self.tmp / "changed.sqlite"
        shutil.copyfile(path, copy)
        foreign.change(copy, script)
        return self.report(copy)

    def test_each_gives_its_verdict_cause_models_and_figures(self):
        def check(path, facts):
            report = self.report(path)
            (gpu,) = report["gpus"]
            self.assertEqual({key: gpu[key] for key in facts["gpus"]["0"]}, facts["gpus"]["0"])
            self.assertEqual({model["name"] for model in gpu["models"]}, {"detector", "classifier"})
            turns = gpu["verdict"] == "time-sliced"
            self.assertEqual(gpu["parallel_ns"], 0 if turns else gpu["overlap_ns"])
            return report
        self.each(check)

    def test_no_answer_needs_ranges(self):
        self.each(lambda path, facts: self.changed(path, "DROP TABLE NVTX_EVENTS"))

    def test_no_answer_needs_the_names_of_kernels_or_ranges(self):
        self.each(lambda path, facts: self.changed(path, """
            UPDATE StringIds SET value = 'k' || char(97 + id % 26, 97 + id / 26 % 26)
                WHERE id IN (SELECT demangledName FROM CUPTI_ACTIVITY_KIND_KERNEL UNION
                             SELECT shortName FROM CUPTI_ACTIVITY_KIND_KERNEL UNION
                             SELECT textId FROM NVTX_EVENTS);
            UPDATE NVTX_EVENTS SET text = replace(replace(text, 'e', 'u'), 'r', 'z')"""))


@needs_traces
class PublicTraces(Case):
    def test_overlap_across_gpus_or_inside_a_stream_is_not_parallel(self):
        for name in ("nsys-2026.2-two-procs-two-gpus.sqlite",
                     "kineto-2026-b200-same-stream-overlap.json.gz"):
            gpus = self.report(TRACES / "public" / name)["gpus"]
            self.assertEqual({(gpu["verdict"], gpu["parallel_ns"]) for gpu in gpus}, {("single", 0)})

    def test_four_kernels_in_four_streams_are_serial_on_thin_evidence(self):
        report = self.report(TRACES / "public" / "nsys-2026.1-four-streams-serial.sqlite")
        self.assertEqual(report["verdict"], "serial")
        self.assertIn("thin-evidence", warnings(report))

    def test_no_gpu_work_is_unknown(self):
        for name in ("nsys-2023.4-no-cuda.sqlite", "kineto-2024-cpu-only.json.gz"):
            report = self.report(TRACES / "public" / name)
            self.assertEqual((report["verdict"], report["gpus"]), ("unknown", []))
            self.assertTrue(report["warnings"])


class Examples(ExampleCase):
    def test_each_gives_its_verdict_and_first_cause(self):
        self.assertEqual({path.stem for path in EXAMPLES.rglob("*.db")}, set(ANSWERS))
        for name, right in ANSWERS.items():
            with self.subTest(name):
                report = self.report(example(name))
                self.assertEqual(answer(report), right, report["sentence"])
                self.assertTrue(report["complete"])

    def test_so_does_each_third_of_each(self):
        for name, right in ANSWERS.items():
            third = self.report(example(name))["window_ns"] // 3
            for start in (0, third, 2 * third):
                with self.subTest(name, start=start):
                    report = self.report(example(name), "--from", f"{start}ns",
                                         "--to", f"{start + third}ns")
                    self.assertEqual(answer(report), right, report["sentence"])

    def test_so_does_each_without_its_ranges(self):
        for name, right in ANSWERS.items():
            with self.subTest(name):
                path = self.altered(self.events(name),
                                    lambda event: event["cat"] != "user_annotation" and event)
                report = self.report(path)
                self.assertEqual(report["stages"], [])
                self.assertEqual(answer(report), right, report["sentence"])

    def test_two_light_workers_are_uncontended_at_any_phase(self):
        trace = self.events("pytorch")
        pid = self.report(example("pytorch"))["gpus"][0]["models"][1]["pid"]
        for shift_us in range(1500, 33_000, 3000):
            with self.subTest(shift_us):
                report = self.report(self.altered(trace, lambda event: (
                    {**event, "ts": round(event["ts"] + shift_us, 3)} if event["pid"] == pid
                    else event)))
                self.assertEqual(report["verdict"], "uncontended", report["sentence"])

    def test_bars_that_overlap_across_processes_are_not_parallel(self):
        (gpu,) = self.report(example("procs"))["gpus"]
        self.assertGreater(gpu["overlap_ns"], gpu["kernel_busy_ns"] / 2)
        self.assertEqual((gpu["parallel_ns"], gpu["parallel_share"]), (0, 0))

    def test_the_evidence_names_the_call_or_the_range(self):
        for name, words in (("device-sync", "blocked in cuCtxSynchronize inside"),
                            ("malloc-free", "blocked in cuMemFree"),
                            ("pageable-copy", "blocked in cuMemcpyDtoHAsync"),
                            ("default-stream", "a memset on the legacy default stream"),
                            ("gpu-full", "blocks for 132 SMs"), ("starved", "asleep in decode"),
                            ("pytorch", "asleep outside CUDA")):
            with self.subTest(name):
                self.assertIn(words, self.report(example(name))["gpus"][0]["causes"][0]["evidence"])

    def test_a_fix_names_the_framework_only_where_it_is_seen(self):
        for name in ("pytorch", "starved"):
            fix = self.report(example(name))["gpus"][0]["causes"][0]["fix"]
            self.assertEqual("In PyTorch" in fix, name == "pytorch")

    def test_only_programs_that_wait_for_launches_are_warned_of_it(self):
        warned = {name for name in ANSWERS if "launch-bound" in warnings(self.report(example(name)))}
        self.assertEqual(warned, {"pytorch", "launch-bound", "before"})

    def test_a_frame_or_two_is_thin_evidence_of_timing(self):
        self.assertIn("thin-evidence", warnings(self.report(example("starved"), "--to", "30ms")))
        self.assertEqual(warnings(self.report(example("starved"))), [])

    def test_without_gpu_data_nothing_about_the_gpu_is_zero(self):
        report = self.report(example("no-cupti"))
        self.assertEqual(report["gpus"], [])
        self.assertIn("no-cupti", warnings(report))
        self.assertEqual({process["kernels"] for process in report["processes"]}, {None})
        self.assertEqual({stage["gpu_ns"] for stage in report["stages"]}, {None})
