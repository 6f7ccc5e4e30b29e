"""On a real GPU: the verdict and first cause after a late attach, held against measured throughput."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from examples import ANSWERS
from harness import BUILD, DSTOP, Case

DEMO = BUILD / "examples" / "demo"
TORCH = Path(__file__).with_name("torch_two_models.py")
# The gain is the frames done in a time, over those of running the models in turn.
GAINS = {"parallel": (1.6, 2.2), "uncontended": (1.6, 2.2), "serial": (0.7, 1.3),
         "time-sliced": (0.5, 1.15), "partly-parallel": (1.6, 2.2)}
SCENARIOS = {
    **{name: answer for name, answer in ANSWERS.items()
       if name not in ("counters", "demo", "pytorch", "single", "no-cupti", "before", "after")},
    "graph": ("parallel", None),
    "contexts": ("time-sliced", "time-slicing"),
}


class Verdicts(Case):
    def rates(self, scenario, *args, env=None):
        done = subprocess.run([DEMO, "--scenario", scenario, "--seconds", "0.5", *args], env=env,
                              capture_output=True, text=True, timeout=60)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return [float(rate) for rate in re.findall(r"([\d.]+) frames", done.stdout)]

    def gain(self, scenario, env=None):
        alone = self.rates(scenario, "--only", "detector", env=env)
        # Elsewhere the two models do equal work.
        unequal = scenario in ("starved", "partly")
        alone += self.rates(scenario, "--only", "classifier") if unequal else alone
        return sum(both / one for both, one in zip(self.rates(scenario, env=env), alone))

    def record(self, process, name, *args, length="1s"):
        folder = Path(os.environ["OUT"], "captures") if os.environ.get("OUT") else self.tmp
        folder.mkdir(exist_ok=True)
        path = folder / f"{name}.db"
        self.dstop("record", "-p", process.pid, "-d", length, "-f", "-o", path, *args, binary=DSTOP)
        return path

    def record_demo(self, scenario, name, *args, env=None, length="1s"):
        demo = self.start(DEMO, "--scenario", scenario, env=env)
        self.assertEqual(demo.stdout.readline(), "ready\n")
        path = self.record(demo, name, *args, length=length)
        demo.terminate()
        self.assertEqual(demo.wait(30), 0)
        return path

    def check(self, path, verdict, causes, gain=None):
        report = self.report(path)
        (gpu,) = report["gpus"]
        first = gpu["causes"][0]["id"] if gpu["causes"] else None
        print(f"  {path.stem:22} {gpu['verdict']:12} share {gpu['parallel_share'] or 0:.2f}  "
              f"gain {'-' if gain is None else round(gain, 2):<5} predicted {gpu['gain'] or 0:.2f}  {first or ''}", flush=True)
        self.assertTrue(report["complete"], report["warnings"])
        self.assertEqual(gpu["verdict"], verdict, gpu["sentence"])
        self.assertIn(first, causes, gpu["causes"])
        if gain is not None:
            self.assertEqual({model["name"] for model in gpu["models"]}, {"detector", "classifier"})
            self.assertTrue(GAINS[verdict][0] <= gain <= GAINS[verdict][1], f"gain {gain:.2f}")
        return gpu["gain"]

    def test_each_scenario(self):
        for scenario, (verdict, cause) in SCENARIOS.items():
            with self.subTest(scenario):
                length = "200ms" if scenario == "launch-bound" else "1s"
                path = self.record_demo(scenario, scenario, length=length)
                gain = self.gain(scenario)
                self.assertAlmostEqual(self.check(path, verdict, [cause], gain), gain, delta=0.15)

    def test_the_default_pipeline_is_parallel(self):
        self.check(self.record_demo("pipeline", "pipeline"), "parallel", [None])

    def test_gpu_work_alone_still_gives_the_verdict(self):
        path = self.record_demo("device-sync", "device-sync-light", "--light")
        self.check(path, "serial", [None])

    def test_launch_blocking(self):
        env = {**os.environ, "CUDA_LAUNCH_BLOCKING": "1"}
        self.check(self.record_demo("device-sync", "launch-blocking", env=env), "serial",
                   ["host-sync"])

    def test_two_processes_under_mps(self):
        control = shutil.which("nvidia-cuda-mps-control")
        if not control:
            self.skipTest("nvidia-cuda-mps-control is not installed")
        env = dict(os.environ)
        for name in ("PIPE", "LOG"):
            (self.tmp / name).mkdir()
            env[f"CUDA_MPS_{name}_DIRECTORY"] = str(self.tmp / name)
        subprocess.run([control, "-d"], env=env, check=True, timeout=30)
        self.addCleanup(subprocess.run, [control], input="quit\n", text=True, env=env, timeout=30)
        path = self.record_demo("procs", "procs-mps", env=env)
        self.check(path, "parallel", [None], self.gain("procs", env))

    def test_pytorch(self):
        waits = ["host-sync", "blocking-copy"]
        for way, verdict, causes in (("threads", "serial", ["shared-stream"]),
                                     ("item", "serial", waits), ("item-streams", "serial", waits),
                                     ("graphs", "parallel", [None])):
            with self.subTest(way):
                program = self.start(sys.executable, TORCH, way)
                gain = float(program.stdout.readline().split()[1])
                path = self.record(program, f"torch-{way}")
                program.stdin.close()
                self.assertEqual(program.wait(60), 0)
                self.check(path, verdict, causes, gain)

    def test_diff_tells_a_fix_from_noise(self):
        before = self.record_demo("device-sync", "diff-before")
        again = self.record_demo("device-sync", "diff-again", length="2s")
        after = self.record_demo("parallel", "diff-after")
        same = json.loads(self.dstop("diff", before, again, "--json").stdout)
        self.assertFalse(same["changed"], self.dstop("diff", before, again).stdout)
        fixed = json.loads(self.dstop("diff", before, after, "--json").stdout)
        self.assertTrue(fixed["changed"])
        self.assertEqual(fixed["gpus"][0]["verdict"],
                         {"before": "serial", "after": "parallel", "changed": True})
