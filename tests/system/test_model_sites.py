"""From a late attach to the user's line: programs with no ranges, on the fake CUDA."""

import json
import subprocess
from pathlib import Path

from harness import BUILD, DSTOP, ROOT
from recording import Recording, line_of

TARGETS = BUILD / "tests" / "targets"
ENGINES = ROOT / "tests" / "programs" / "record" / "engines.c"

MODELS = """
    import threading
    gpu = cuda()
    lock = threading.Lock()

    def launch(count, length_us):
        for _ in range(count):
            gpu.cuLaunchKernel(length_us)

    def detect():
        launch(4, 1500)  # launches detect
        gpu.cuCtxSynchronize()  # waits for detect

    def classify():
        launch(4, 500)  # launches classify
        gpu.cuCtxSynchronize()  # waits for classify

    def loop(*models):
        while not select.select([sys.stdin], [], [], 0)[0]:
            for model in models:
                model()

    say("ready")
"""


class Lines(Recording):
    def judge(self, target, waits=40):
        recorder = self.begin(target, "-o", "capture.db")
        self.await_capture(f"SELECT count(*) >= {waits} FROM calls WHERE name = 'cuCtxSynchronize'")
        self.capture = self.finish(recorder)
        self.assert_exits_cleanly(target)
        return self.gpu()

    def gpu(self, *words):
        (gpu,) = json.loads(subprocess.check_output([DSTOP, "report", self.capture, "--json", *words]))["gpus"]
        return gpu

    def line(self, mark):
        return line_of(self.tmp / "target.py", mark)

    def test_a_python_loop_names_its_functions_and_the_wait_between_them(self):
        gpu = self.judge(self.python(MODELS + "    loop(detect, classify)"))
        self.assertEqual({(model["name"], model["grouped_by"], model["site"]["line"]) for model in gpu["models"]},
                         {(name, "site", self.line(f"launches {name}")) for name in ("detect", "classify")})
        wait = next(cause for cause in gpu["causes"] if cause["id"] == "host-sync")
        self.assertIn(wait["site"]["line"], (self.line("waits for detect"), self.line("waits for classify")))
        self.assertIn(f"cuCtxSynchronize at target.py:{wait['site']['line']}", wait["evidence"])
        place = f"target.py:{self.line('launches classify')}"
        self.assertEqual({(model["name"], model["site"]["function"])
                          for model in self.gpu("--model", "detect", "--model", place)["models"]},
                         {("detect", "detect"), (place, "classify")})

    def test_a_thread_is_called_by_its_own_name_and_else_by_its_function(self):
        gpu = self.judge(self.python(MODELS + """
    threading.Thread(target=loop, args=(detect,), name="front").start()
    threading.Thread(target=loop, args=(classify,)).start()
"""))
        self.assertEqual({(model["name"], model["site"]["function"]) for model in gpu["models"]},
                         {("front", "detect"), ("classify", "classify")})

    def test_a_c_program_names_its_functions(self):
        gpu = self.judge(self.ready(TARGETS / "callers", "in-turn", env=self.environment()))
        self.assertEqual({(model["name"], Path(model["site"]["file"]).name) for model in gpu["models"]},
                         {("detect", "callers.c"), ("classify", "callers.c")})

    def test_nameless_engines_are_separated_and_named_by_their_enqueues(self):
        gpu = self.judge(self.ready(TARGETS / "engines", env=self.environment()))
        models = {model["name"]: model for model in gpu["models"]}
        first, second = (f"engines.c:{line_of(ENGINES, f'{which} engine */')}" for which in ("first", "second"))
        self.assertCountEqual(models, [first, second])
        self.assertAlmostEqual(models[first]["kernels"] / models[second]["kernels"], 6 / 4, delta=0.15)
