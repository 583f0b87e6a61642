"""What a new process pays, with kernels cached on disk and without."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.timing import Comparison

FIRST_RUN = """
import causalbrl as cb
from causalbrl.models import chain
cb.run(cb.BOLT(chain.prior("full"), chain.reward, eta=7), chain.world(), steps=10)
"""


def wall_time(code: str, **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)
    return time.perf_counter() - start


def compare() -> Iterator[Comparison]:
    ours, pyro = (min(wall_time(f"import {name}") for _ in "123") for name in ("causalbrl", "pyro"))
    yield Comparison("`import causalbrl`", ours, "`import pyro`", pyro)
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (wall_time(FIRST_RUN, NUMBA_CACHE_DIR=cache) for _ in "12")
    yield Comparison("New process to a first `run`", warm, "the same, with no kernel cache", cold)
