"""Draws screenshots/ from the real captures in examples/ and tests/fixtures/. Usage: screenshots.py BUILD"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from screen_image import render

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES, SCREENSHOTS = ROOT / "examples", ROOT / "screenshots"
# Each picture's scenario of the demo pipeline.
VERDICTS = {"parallel": "parallel", "partly-parallel": "partly", "uncontended": "starved",
            "time-sliced": "procs", "serial": "device-sync", "single": "single", "unknown": "no-cupti"}
CAUSES = {"time-slicing": "procs", "host-sync": "device-sync", "implicit-sync": "malloc-free",
          "blocking-copy": "pageable-copy", "event-wait": "event-chain", "host-serial": "host-lock",
          **{name: name for name in ("shared-stream", "default-stream", "gpu-full", "launch-bound", "starved")}}


def draw(name: str, size: str, program: str, *arguments: str | Path) -> None:
    environment = {"PATH": os.environ["PATH"], "CLICOLOR_FORCE": "1", "LANG": "C.UTF-8"}
    screen = subprocess.run([Path(sys.argv[1], program), *arguments], env=environment, check=True,
                            stdout=subprocess.PIPE, encoding="utf-8").stdout
    render(screen, SCREENSHOTS / f"{name}.png", int(size.partition("x")[0]))


def shoot(name: str, capture: str, size: str, *options: str) -> None:
    draw(name, size, "dstop", "show", EXAMPLES / f"{capture}.db", "--size", size, *options)


def main() -> None:
    SCREENSHOTS.mkdir(exist_ok=True)
    shoot("viewer-120x36", "demo", "120x36")
    shoot("viewer-80x24", "demo", "80x24")
    shoot("pytorch", "pytorch", "120x36")
    shoot("counters-120x36", "counters", "120x36")
    shoot("stages", "pytorch", "100x20", "--view", "stages")
    draw("answer", "100x26", "dstop", "show", EXAMPLES / "walkthrough" / "before.db", "--size", "100x26")
    draw("threads", "100x26", "dstop", "show", ROOT / "tests" / "fixtures" / "workers.db", "--size", "100x26")
    for size in ("120x36", "80x24"):
        draw(f"cameras-{size}", size, "dstop", "show", ROOT / "tests" / "fixtures" / "cameras.db", "--size", size)
    shoot("frame", "demo", "100x24", "--keys", "F")
    for verdict, scenario in VERDICTS.items():
        shoot(f"verdict-{verdict}", f"scenarios/{scenario}", "100x22")
    for cause, scenario in CAUSES.items():
        shoot(f"cause-{cause}", f"scenarios/{scenario}", "100x24", "--view", "verdict")
    for size in ("120x36", "80x24"):
        draw(f"live-{size}", size, "tests/programs/screens/live_screen", EXAMPLES / "demo.db", *size.split("x"), "")


if __name__ == "__main__":
    main()
