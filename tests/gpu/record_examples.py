"""Records the captures in examples/, from which the screenshots are drawn. Usage: ... FOLDER

A capture holds its processes' command lines, so every program is started by its bare name.
"""

import os
import subprocess
import sys
from pathlib import Path

from harness import DSTOP
from on_gpu import DEMO, HERE

SCENARIOS = ("parallel partly procs shared-stream default-stream device-sync malloc-free "
             "pageable-copy event-chain host-lock gpu-full starved").split()


def record(path, length, command, *flags):
    search = os.pathsep.join([str(DEMO.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(command, cwd=HERE, env={**os.environ, "PATH": search},
                          stdout=subprocess.PIPE, text=True) as target:
        try:
            assert target.stdout.readline() == "ready\n", command
            subprocess.run([DSTOP, "record", "-p", str(target.pid), "-d", length, "-f", "-o", path,
                            *flags], check=True)
        finally:
            target.terminate()
    path.chmod(0o644)


def main():
    folder = Path(sys.argv[1])
    scenarios = folder / "scenarios"
    scenarios.mkdir(parents=True, exist_ok=True)
    record(folder / "demo.db", "2s", ["demo"])
    record(folder / "pytorch.db", "1s", [Path(sys.executable).name, "two_workers.py"])
    # Stacks would hold this machine's paths.
    record(folder / "counters.db", "400ms", [Path(sys.executable).name, "two_filters.py"], "--counters", "--no-stacks")
    for name in SCENARIOS:
        record(scenarios / f"{name}.db", "400ms", ["demo", "--scenario", name])
    record(scenarios / "launch-bound.db", "30ms", ["demo", "--scenario", "launch-bound"])
    record(scenarios / "single.db", "400ms", ["demo", "--only", "detector"])
    record(scenarios / "no-cupti.db", "400ms", ["demo"], "--no-cupti")


if __name__ == "__main__":
    main()
