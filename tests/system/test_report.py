"""dstop report: its fields, its options, its text and its exit status."""

import re

import foreign
from examples import ANSWERS, ExampleCase, answer, example, warnings
from harness import ROOT

SHARE = (int, float)
# What scripts rely on. A list stands for each of its items.
FIELDS = {
    "format": int, "window_ns": int, "complete": bool, "lost": int,
    "warnings": [{"id": str, "pid": (int, type(None)), "text": str}],
    "processes": [{"pid": int, "name": str, "kernels": int, "ranges": int,
                   "threads": [{"tid": int, "name": str, "cpu_ns": int}]}],
    "gpus": [{"id": int, "kernels": int, "streams": int, "kernel_sum_ns": int,
              "kernel_busy_ns": int, "overlap_ns": int, "parallel_ns": int, "verdict": str,
              "parallel_share": SHARE,
              "models": [{"name": str, "pid": int, "streams": [int], "busy_ns": int}],
              "pairs": [{"a": str, "b": str, "verdict": str, "parallel_share": SHARE}],
              "causes": [{"id": str, "share": SHARE, "evidence": str, "fix": str, "at_ns": int}]}],
    "stages": [{"name": str, "pid": int, "count": int, "wall_ns": int, "self_ns": int,
                "gpu_ns": int}],
    "bottleneck": {"name": (str, type(None)), "pid": (int, type(None)), "evidence": str},
}


def keys_of(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_of, value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


class Fields(ExampleCase):
    def conforms(self, value, form, where):
        if isinstance(form, dict):
            for key in form:
                self.conforms(value[key], form[key], f"{where}.{key}")
        elif isinstance(form, list):
            self.assertTrue(value, where)
            for item in value:
                self.conforms(item, form[0], where)
        else:
            self.assertIsInstance(value, form, where)

    def test_every_promised_field_is_there(self):
        report = self.report(example("pytorch"))
        self.conforms(report, FIELDS, "report")
        self.assertEqual(report["format"], 1)

    def test_every_field_is_documented(self):
        pages = "".join((ROOT / "docs" / name).read_text() for name in ("report.md", "stages.md", "stalls.md", "pipelines.md"))
        report = self.report(example("pytorch"))
        models = {model["name"] for model in report["gpus"][0]["models"]}
        self.assertEqual(keys_of(report) - models - set(re.findall(r"`(\w+)`", pages)), set())

    def test_the_figures_agree_with_sql_over_the_capture(self):
        for name in ("pytorch", "parallel", "procs"):
            with self.subTest(name):
                report = self.report(example(name))
                (gpu,) = report["gpus"]
                kernels = foreign.query(example(name), "SELECT start_ns, end_ns, pid FROM kernels")
                edges = sorted((min(max(time, 0), report["window_ns"]), step)
                               for start, end, _ in kernels
                               if end > 0 and start < report["window_ns"]
                               for time, step in ((start, 1), (end, -1)))
                depth, spent = 0, [0, 0, 0]
                for (time, step), (following, _) in zip(edges, edges[1:]):
                    depth += step
                    spent[depth] += following - time
                self.assertEqual(
                    [gpu[key] for key in ("kernels", "kernel_sum_ns", "kernel_busy_ns", "overlap_ns")],
                    [len(edges) // 2, spent[1] + 2 * spent[2], spent[1] + spent[2], spent[2]])
                self.assertEqual(sum(process["kernels"] for process in report["processes"]),
                                 gpu["kernels"])

    def test_the_parts_add_up(self):
        for name in set(ANSWERS) - {"no-cupti"}:
            with self.subTest(name):
                report = self.report(example(name))
                (gpu,) = report["gpus"]
                use = gpu["use"]
                self.assertAlmostEqual(sum(use["idle_ns"].values()) / gpu["judged_ns"],
                                       1 - use["busy_share"], 4)
                self.assertGreaterEqual(min(use["idle_ns"].values()), 0)
                self.assertTrue(1 <= use["gain_bound"] <= len(gpu["models"]))
                self.assertLess(sum(cause["share"] for cause in gpu["causes"]), 1.001)
                for cause in gpu["causes"]:
                    self.assertTrue(0 <= cause["at_ns"] <= report["window_ns"])
                for pair in gpu["pairs"]:
                    self.assertAlmostEqual(pair["together_ns"] / gpu["models"][1]["busy_ns"],
                                           gpu["parallel_share"], 4)

    def test_the_cost_brackets_what_eager_pytorch_was_measured_to_pay(self):
        report = self.report(example("pytorch"))
        launches = max(process["kernels"] for process in report["processes"])
        cost = {key: report["tracing_cost"][key] * report["window_ns"] / launches
                for key in ("least_share", "share")}
        self.assertTrue(cost["least_share"] < 5000 and 11_000 < cost["share"] < 17_000, cost)

    def test_the_cost_of_another_tool_is_not_known(self):
        report = self.report(foreign.write_nsys(self.tmp / "run.sqlite"))
        self.assertEqual(set(report["tracing_cost"].values()), {None})


class Options(ExampleCase):
    def test_expect_exits_with_3_for_every_other_verdict(self):
        verdicts = {verdict: name for name, (verdict, _) in ANSWERS.items()}
        self.assertEqual(len(verdicts), 7)
        for right, name in verdicts.items():
            for expected in verdicts:
                done = self.dstop("report", example(name), "--expect", expected,
                                  status=0 if expected == right else 3)
                self.assertTrue(done.stdout.startswith(right.upper()))
                self.assertEqual(f"the verdict is {right}" in done.stderr, expected != right)

    def test_expect_fails_on_a_recording_that_is_not_complete(self):
        path = self.altered(self.events("parallel"), lambda event: event)
        path.write_text(path.read_text()[:-5000])
        report = self.report(path)
        self.assertEqual((report["verdict"], report["complete"]), ("parallel", False))
        done = self.dstop("report", path, "--expect", "parallel", status=3)
        self.assertIn("NOT COMPLETE", done.stdout)
        self.assertIn("not complete", done.stderr)

    def test_wrong_usage_exits_with_2_and_a_bad_file_with_1(self):
        path = example("parallel")
        for args, status in (([path, "--expect", "fast"], 2), ([path, "--from", "soon"], 2),
                             ([path, "--from", "2", "--to", "1"], 2), ([], 2), (["absent.db"], 1)):
            done = self.dstop("report", *args, status=status)
            self.assertEqual(done.stdout, "")
            self.assertTrue(done.stderr.startswith("dstop"))

    def test_from_and_to_divide_the_figures(self):
        whole, first, second = (self.report(example("parallel"), *span)
                                for span in ([], ["--to", "150ms"], ["--from", "0.15"]))
        self.assertEqual(first["window_ns"], 150_000_000)
        self.assertEqual(second["window_ns"], whole["window_ns"] - 150_000_000)
        for key in ("kernel_sum_ns", "kernel_busy_ns", "overlap_ns", "parallel_ns"):
            self.assertEqual(first["gpus"][0][key] + second["gpus"][0][key], whole["gpus"][0][key])

    def test_an_instance_lies_in_the_chosen_time_and_counts_from_the_start_of_the_file(self):
        report = self.report(example("device-sync"), "--from", "300ms", "--to", "350ms")
        self.assertTrue(295e6 < report["gpus"][0]["causes"][0]["at_ns"] < 350e6)

    def test_a_time_with_no_kernels_is_unknown(self):
        (start, end), *_ = foreign.query(example("starved"), """
            SELECT end_ns, next_ns FROM (SELECT end_ns, lead(start_ns) OVER (ORDER BY start_ns)
                                         AS next_ns FROM kernels) ORDER BY end_ns - next_ns
            LIMIT 1 OFFSET 1""")
        report = self.report(example("starved"), "--from", f"{(2 * start + end) // 3}ns",
                             "--to", f"{(start + 2 * end) // 3}ns")
        self.assertEqual(report["verdict"], "unknown")
        self.assertTrue(report["warnings"])

    def models(self, name, *texts):
        report = self.report(example(name), *(arg for text in texts for arg in ("--model", text)))
        return report, {model["name"]: model for model in report["gpus"][0]["models"]}

    def test_models_are_named_by_range_stream_or_thread(self):
        report, found = self.models("host-lock")
        tids = {thread["name"]: thread["tid"] for process in report["processes"]
                for thread in process["threads"]}
        for text_of in (lambda name: name[:5], lambda name: f"thread {tids[name]}",
                        lambda name: f"s{found[name]['streams'][0]}"):
            report, named = self.models("host-lock", *map(text_of, found))
            self.assertEqual(answer(report), ANSWERS["host-lock"])
            for name, model in found.items():
                own = named[text_of(name)]
                self.assertEqual((own["streams"], own["grouped_by"]), (model["streams"], "user"))
                # The range of the frame in which the window opened was not seen.
                self.assertAlmostEqual(own["kernels"], model["kernels"], delta=8)

    def test_one_named_model_is_single(self):
        report, named = self.models("parallel", "detector")
        self.assertEqual((report["verdict"], list(named)), ("single", ["detector"]))

    def test_a_model_that_matches_nothing_gives_no_verdict(self):
        report, _ = self.models("parallel", "detector", "classifier", "tracker")
        self.assertEqual((report["verdict"], warnings(report)), ("unknown", ["no-such-model"]))
        self.assertIsNone(report["gpus"][0]["parallel_share"])


class Text(ExampleCase):
    def test_it_fits_80_columns_and_says_what_the_json_says(self):
        for name in ANSWERS:
            with self.subTest(name):
                report = self.report(example(name))
                done = self.dstop("report", example(name))
                self.assertEqual(done.stderr, "")
                self.assertLessEqual(max(map(len, done.stdout.splitlines())), 80)
                text = " ".join(done.stdout.split())
                self.assertTrue(text.startswith(f"{report['verdict'].upper()} {report['sentence']}"))
                for cause in (cause for gpu in report["gpus"] for cause in gpu["causes"]):
                    self.assertIn(f"{cause['evidence']} Fix: {cause['fix']}", text)
                for warning in report["warnings"]:
                    self.assertIn(warning["text"], text)
                self.assertNotRegex(text, r"about <|1\.00 times|\bnan\b|\binf\b|\(null\)")

    def test_it_leads_with_the_advice_and_gives_every_rate_and_change(self):
        marks = {"frames": "more frames", "headroom": "headroom only", "no-help": "would not help",
                 "hurts": "would hurt"}
        for name in ("device-sync", "procs", "pytorch", "gpu-full"):
            with self.subTest(name):
                report = self.report(example(name))
                (gpu,) = report["gpus"]
                text = " ".join(self.dstop("report", example(name)).stdout.split())
                self.assertTrue(text.startswith(
                    f"{report['verdict'].upper()} {report['sentence']} → {report['advice']}"), text)
                self.assertIn(f"Gain {gpu['gain']:.2f}x over taking turns", text)
                for model in gpu["models"]:
                    shown = re.search(rf"fps alone GPU/frame latency .*?{re.escape(model['name'])} (\S+) (\S+)", text)
                    for cell, key in zip(shown.groups(), ("rate_hz", "alone_hz")):
                        self.assertAlmostEqual(float(cell) / model[key], 1, delta=0.006)
                places = [text.index(f"{marks[change['outlook']]} {change['brief']}: {change['speedup']:.2f}x "
                                     f"({change['low']:.2f}-{change['high']:.2f}x)") for change in gpu["changes"]]
                self.assertEqual(places, sorted(places))
                for change in gpu["changes"]:
                    if change["outlook"] in ("frames", "headroom"):
                        self.assertIn(change["text"], text)
                    self.assertEqual(list(change["rates_hz"]), [model["name"] for model in gpu["models"]])

    def test_the_first_screen_has_the_advice_and_the_rates(self):
        report = self.report(example("device-sync"))
        screen = self.dstop("show", example("device-sync"), "--size", "80x24", "--ascii").stdout
        banner = screen.partition("\n all ")[0]
        self.assertLessEqual(len(banner.splitlines()), 7)
        self.assertIn(f"-> {report['advice']}".replace("→", "->"), " ".join(banner.split()))
        for model in report["gpus"][0]["models"]:
            self.assertRegex(banner, rf"{model['name']} +{model['rate_hz']:.0f} ")

    def test_the_health_table_follows_the_answer_and_is_the_only_table_of_models(self):
        text = self.dstop("report", example("device-sync")).stdout
        self.assertRegex(text.split("\n\n")[1], r"\A +fps +alone +GPU/frame +latency\n  detector .*\n  classifier .*\Z")
        self.assertNotRegex(text, r"(?m)^  Model ")

    def test_a_fix_is_not_given_again_as_a_change(self):
        for name in ANSWERS:
            text = " ".join(self.dstop("report", example(name)).stdout.split())
            for gpu in self.report(example(name))["gpus"]:
                for advice in {cause["fix"] for cause in gpu["causes"]} | {change["text"] for change in gpu["changes"]}:
                    self.assertLessEqual(text.count(advice), 1, name)

    def test_a_cause_has_its_time_as_the_screen_gives_it(self):
        at_ns = self.report(example("device-sync"))["gpus"][0]["causes"][0]["at_ns"]
        self.assertIn(f"as at 0.{at_ns // 10**6:03} s\n", self.dstop("report", example("device-sync")).stdout)

    def test_a_warning_is_given_once_in_the_text_and_each_time_in_the_json(self):
        path = self.tmp / "workers.db"
        self.dstop("export", ROOT / "tests/fixtures/workers.db", "-o", path)
        pids = [process["pid"] for process in self.report(path)["processes"]]
        foreign.change(path, "".join(f"""
            INSERT INTO raw_text SELECT max(id) + 1, 'cupti-stays' FROM raw_text;
            INSERT INTO raw_text SELECT max(id) + 1, 'CUPTI stays in process {pid} for {reason}' FROM raw_text;
            INSERT INTO raw_note SELECT (SELECT count(*) FROM raw_note), max(id) - 1, max(id), {row}, 1 FROM raw_text;
            """ for row, (pid, reason) in enumerate(zip(pids, ("graphs", "graphs", "threads", "graphs")))))
        self.assertEqual(sorted(warnings(self.report(path))), ["cupti-stays"] * 4 + ["no-gpu-work", "no-kernels"])
        text = self.dstop("report", path).stdout
        self.assertIn(f"CUPTI stays in process {pids[0]} for graphs\n    Likewise processes {pids[1]}, {pids[3]}.\n", text)
        self.assertEqual([text.count(part) for part in ("cupti-stays", "no-gpu-work", "no-kernels")], [2, 1, 0])

    def test_dstops_own_thread_is_not_among_the_users(self):
        path = example("demo")
        own = foreign.query(path, "SELECT pid, count(*) FROM threads WHERE name IS NOT 'dstop-agent' GROUP BY pid")
        self.assertTrue(foreign.query(path, "SELECT tid FROM threads WHERE name = 'dstop-agent'"))
        self.assertEqual([(process["pid"], len(process["threads"])) for process in self.report(path)["processes"]], own)
        text = self.dstop("report", path).stdout.partition("\nProcesses")[2]
        for pid, count in own:
            self.assertRegex(text, rf" {pid} +{count} ")

    def test_overlap_that_is_only_turns_is_called_so(self):
        text = " ".join(self.dstop("report", example("procs")).stdout.split())
        self.assertRegex(text, r"Overlap \d+ ms in the picture, but .* taking turns")

    def test_a_name_cannot_drive_the_terminal(self):
        path = self.tmp / "trace.json"
        path.write_text(foreign.kineto(foreign.kineto_events("a\\u001b[2Jb\\u202ec")))
        text = self.dstop("report", path).stdout
        self.assertIn("[2Jb", text)
        self.assertNotRegex(text, "[\x1b\u202e]")
