"""On a real GPU, after a late attach: programs with no ranges name their models and their guilty line."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import BUILD, DSTOP
from on_gpu import HERE, OnGpu
from recording import line_of, rows
from zoo import ZOO, needs_zoo

PROGRAM = ZOO / "zoo.py"
NETWORKS = HERE / "two_networks.cu"


def place(site: dict[str, Any] | None) -> tuple[str, int | None] | None:
    return site and (Path(site["file"]).name, site["line"])


def expected(program: str, step: str) -> list[tuple[str, tuple[str, int | None]]]:
    return [(function, (program, None) if "bare" in program else
             (NETWORKS.name, line_of(NETWORKS, f"{step} in {function}"))) for function in ("detect", "classify")]


class Sites(OnGpu):
    def first_gpu(self, capture: Path) -> dict[str, Any]:
        (gpu,) = self.report(capture)["gpus"]
        self.measured(f"{capture.stem}: {[(model['name'], place(model.get('site'))) for model in gpu['models']]}, "
                      f"{[(cause['id'], place(cause.get('site'))) for cause in gpu['causes']]}")
        return gpu

    def zoo_case(self, name: str) -> dict[str, Any]:
        subprocess.run([sys.executable, PROGRAM, DSTOP, self.tmp, name], check=True, timeout=120)
        self.keep(self.tmp / f"{name}.db", name)
        gpu = self.first_gpu(self.tmp / f"{name}.db")
        self.assertEqual(len({model["name"] for model in gpu["models"]}), 2)
        for model in gpu["models"]:
            self.assertNotRegex(model["name"], r"^stream \d")
            self.assertEqual(Path(model["site"]["file"]).name, PROGRAM.name)
        return gpu

    @needs_zoo
    def test_a_loop_that_reads_each_result_back(self) -> None:
        gpu = self.zoo_case("loop-default-b64")
        self.assertEqual({place(model["site"]) for model in gpu["models"]},
                         {("zoo.py", line_of(PROGRAM, "run = lambda: model(x)"))})
        self.assertEqual(place(gpu["causes"][0]["site"]), ("zoo.py", line_of(PROGRAM, "out.cpu()")))

    @needs_zoo
    def test_a_pageable_copy_that_holds_the_urgent_model_back(self) -> None:
        gpu = self.zoo_case("priority-b128")
        self.assertEqual(place(gpu["causes"][0]["site"]), ("zoo.py", line_of(PROGRAM, "out.cpu()")))

    @needs_zoo
    def test_python_work_under_the_gil(self) -> None:
        cause = self.zoo_case("python-postprocess")["causes"][0]
        self.assertEqual((cause["id"], place(cause["site"])), ("gil", ("zoo.py", line_of(PROGRAM, "sum(k * k"))))

    def test_a_cpp_program_names_its_functions(self) -> None:
        for name in ("two_networks", "two_networks-bare"):
            with self.subTest(name):
                target = self.ready(BUILD / "tests" / name)
                capture = self.record(target, seconds=1, name=f"{name}.db")
                self.assert_exits_cleanly(target)
                self.keep(capture, name)
                self.assert_whole(capture)
                self.assertEqual(rows(capture, "SELECT DISTINCT name FROM calls WHERE stack IS NULL"),
                                 [("cuLaunchKernel",)])
                gpu = self.first_gpu(capture)
                self.assertCountEqual([(model["site"]["function"], place(model["site"])) for model in gpu["models"]],
                                      expected(name, "launch"))
                guilty = gpu["causes"][0]["site"]
                self.assertIn((guilty["function"], place(guilty)), expected(name, "wait"))
