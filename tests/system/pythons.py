"""Finds the real Pythons that `make pythons` fetched."""

import os
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD

FOLDER = Path(os.environ.get("DSTOP_PYTHONS", f"{BUILD}-pythons"))
SUPPORTED = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14")
FREE_THREADED, UNKNOWN = "3.14t", "3.15"


def fetched(version):
    """Its program; raises SkipTest where it is not here."""
    program = FOLDER / version / "bin" / "python3"
    if not program.exists():
        raise unittest.SkipTest(f"Python {version} is not here; make pythons fetches it, with micromamba")
    return program


def at_hand():
    """Every supported one that was fetched, by version; or else the one that runs the tests."""
    programs = {version: FOLDER / version / "bin" / "python3" for version in SUPPORTED}
    return {version: program for version, program in programs.items() if program.exists()} or \
        {"{}.{}".format(*sys.version_info): Path(sys.executable)}


def side_by_side(job, items):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(job, items))
