"""dstop report --expect-rate."""

import json
from pathlib import Path

from examples import ExampleCase, example

GPU_WORK = ("kernel", "gpu_memcpy", "gpu_memset")


class ExpectRate(ExampleCase):
    def expect(self, path: Path, *wishes: str, status: int) -> list[str]:
        done = self.dstop("report", path, *(f"--expect-rate={wish}" for wish in wishes), status=status)
        self.assertEqual("Processes" in done.stdout, status != 2)
        return done.stderr.splitlines()

    def stages(self, *paced: tuple[str, int, float]) -> Path:
        """Ten seconds of ranges, each given by its name, pid and rate."""
        events = [{"ph": "X", "cat": "user_annotation", "name": name, "pid": pid, "tid": pid + 100 * index,
                   "ts": 1000 + round(frame * 1e6 / rate_hz), "dur": 20_000}
                  for index, (name, pid, rate_hz) in enumerate(paced) for frame in range(round(10 * rate_hz))]
        path = self.tmp / "stages.json"
        path.write_text(json.dumps({"traceEvents": events}))
        return path

    def test_a_rate_is_taken_as_people_type_it(self) -> None:
        forms = ("{}", "{}.0", "{}fps", "{} Hz", " {} FPS", "{}/s")
        for rate, status in ((29, 0), (31, 3)):
            said = self.expect(example("demo"), *(f"detector={form.format(rate)}" for form in forms), status=status)
            self.assertEqual(len(said), len(forms) if status else 0)
        self.expect(example("demo"), "detector = .5", status=0)

    def test_what_is_no_rate_is_wrong_usage(self) -> None:
        for wish in ("detector", "=30", " =30", "detector=", "detector=0", "detector=-3", "detector=fps",
                     "detector=29,97", "detector=30ms", "detector=nan", "detector=inf", "detector=0x1e",
                     "detector=1.2.3", "detector=" + "9" * 400):
            with self.subTest(wish):
                self.assertIn("such as detector=30", self.expect(example("demo"), wish, status=2)[0])

    def test_a_camera_may_be_one_percent_short(self) -> None:
        path = self.stages(("exact", 1, 29.998), ("ntsc", 1, 29.97), ("dropping", 1, 29))
        self.expect(path, "exact=30", "ntsc=30", status=0)
        (said,) = self.expect(path, "exact=30", "dropping=30", "ntsc=30", status=3)
        self.assertRegex(said, r"^dstop: expected 'dropping' at 30 fps, but that stage runs at 29\.\d fps in pid 1$")

    def test_a_name_may_hold_spaces_and_equals_signs(self) -> None:
        path = self.stages(("infer mode=fast now", 1, 30), ("infer", 1, 10))
        self.expect(path, "infer mode=fast now=30", status=0)
        self.expect(path, "infer=30", status=3)

    def test_every_process_with_that_name_must_keep_up(self) -> None:
        path = self.stages(("infer", 1, 30), ("infer", 2, 15))
        self.expect(path, "infer=15", status=0)
        self.assertIn("in pid 2", self.expect(path, "infer=30", status=3)[0])

    def test_an_unknown_name_lists_those_that_ran(self) -> None:
        (said,) = self.expect(example("demo"), "detect=1", status=3)
        self.assertRegex(said, "no model or stage of that name ran. These did: 'detector', 'classifier', .*'frame'")
        self.assertEqual(said.count("'detector'"), 1)
        many = self.stages(*((f"\x1b[2J{letter * 60}", 1, 1) for letter in "abcdefghijklmnopqrstuvwxyz"))
        (said,) = self.expect(many, "x=1", status=3)
        self.assertTrue(said.endswith("and more, which --json has") and "\x1b" not in said, said)

    def test_a_model_needs_no_range(self) -> None:
        path = self.altered(self.events("demo"), lambda event: event["cat"] == "kernel" and event)
        report = self.report(path)
        self.assertEqual(report["stages"], [])
        for model in report["gpus"][0]["models"]:
            self.expect(path, f"{model['name']}=30", status=0)
            self.assertIn("that model runs at 30.0 fps", self.expect(path, f"{model['name']}=31", status=3)[0])

    def test_a_rate_that_is_not_known_does_not_pass(self) -> None:
        path = self.altered(self.events("demo"), lambda event: event["cat"] == "kernel" and event)
        model = self.report(path, "--to", "40ms")["gpus"][0]["models"][0]
        self.assertIsNone(model["rate_hz"])
        done = self.dstop("report", path, "--to", "40ms", "--expect-rate", f"{model['name']}=1", status=3)
        self.assertIn("is not known", done.stderr)

    def test_a_model_that_has_stopped_does_not_pass(self) -> None:
        trace = self.events("demo")
        stop = min(event["ts"] for event in trace["traceEvents"] if event["ph"] == "X") + 1e6
        path = self.altered(trace, lambda event: (event["ts"] < stop or event["cat"] not in GPU_WORK) and event)
        self.assertRegex(self.expect(path, "detector=30", status=3)[0], r"did no work in the last [\d.]+ m?s")

    def test_a_recording_that_is_not_complete_does_not_pass(self) -> None:
        path = self.altered(self.events("parallel"), lambda event: event)
        self.expect(path, "detector=1", status=0)
        path.write_text(path.read_text()[:-5000])
        self.assertIn("not complete", self.expect(path, "detector=1", status=3)[0])

    def test_it_goes_with_json_and_with_expect(self) -> None:
        done = self.dstop("report", example("demo"), "--json", "--expect", "serial", "--expect-rate", "detector=60",
                          status=3)
        self.assertEqual(json.loads(done.stdout)["verdict"], "parallel")
        self.assertEqual(len(done.stderr.splitlines()), 2)
