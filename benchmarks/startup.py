"""New processes, in wall time. A cold one has no compiled kernels on disk."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.timing import Comparison, Timing, measure

TABLES = """
import causalbrl as cb
cb.datasets.vitamin_a().to_csv("vitamin.csv", index=False)
cb.datasets.calgb8923().to_csv("trial.csv", index=False)
for name, table in ("vitamin", cb.datasets.vitamin_a()), ("trial", cb.datasets.calgb8923()):
    table.sample(10**6, replace=True, weights="n", ignore_index=True).to_csv(f"long_{name}.csv")
"""
BOUNDS = """bounds vitamin.csv --weights n --query "P(survived=1 | do(received=1))"
    --graph "assigned -> received -> survived, received <-> survived" """
REGIMES = "regimes trial.csv --weights n --stage induction --stage remission:second --outcome alive"
NO_PROGRAM = """
import causalbrl as cb
world = cb.MDP([[[0.5, 0.5]], [[0.1, 0.9]]], [[0.0], [1.0]])
cb.run(cb.BOLT(cb.MDPPrior.flat(2, 1), world.rewards), world, steps=1000)
"""


def process(folder: str, program: str, *words: str) -> Timing:
    peaks, command = [], [Path(sys.executable).with_name(program), *words]
    with tempfile.TemporaryDirectory() as kernels:

        def job() -> None:
            own = os.environ | {"NUMBA_CACHE_DIR": kernels}
            child = subprocess.Popen(command, cwd=folder, env=own, stdout=subprocess.DEVNULL)
            _, child.returncode, usage = os.wait4(child.pid, 0)
            assert child.returncode == 0, command
            peaks.append(1024 * usage.ru_maxrss)

        return replace(measure(job, clock=time.perf_counter), peak=min(peaks))


def at_length(line: str) -> str:
    return line.replace(" ", " long_", 1).replace("--weights n", "")


def compare() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", TABLES], cwd=folder, check=True)

        def importing(names: str) -> tuple[str, float]:
            return f"`import {names}`", process(folder, "python", "-c", f"import {names}").warm

        pyro, allowed = importing("pyro"), "the time allowed"
        ours = process(folder, "python", "-c", "import causalbrl")
        yield Comparison("`import causalbrl`", ours, *pyro)
        ours = process(folder, "python", "-c", NO_PROGRAM)
        yield Comparison(
            "A first `run`, with a flat prior", ours, *importing("numba, scipy.sparse")
        )
        reading = "import pandas; pandas.read_csv('long_trial.csv')"
        reader = (
            "pandas `read_csv`, in a new process",
            process(folder, "python", "-c", reading).warm,
        )
        for name, line, peer in (
            ("`causalbrl --help`", "--help", (allowed, 0.3, 1)),
            ("`causalbrl bounds`", BOUNDS, (allowed, 1.5, 1)),
            ("`causalbrl regimes`", REGIMES, importing("pandas, scipy.special")),
            ("`causalbrl bounds`, 1,000,000 rows", at_length(BOUNDS), reader),
            ("`causalbrl regimes`, 1,000,000 rows", at_length(REGIMES), reader),
            ("`causalbrl run`, Chain", "run chain --prior semi", pyro),
            ("`causalbrl run`, a grid of 2,500", "run grid --set size=50 --trials 10", pyro),
            ("`causalbrl run`, alcohol", "run alcohol --episodes 2000 --trials 20", pyro),
            ("`causalbrl sweep`, Chain", "sweep chain --prior full --grid eta=1,7,50", pyro),
            ("`causalbrl demo`", "demo", pyro),
        ):
            ours = process(folder, "causalbrl", *shlex.split(line))
            yield Comparison(name, ours, *peer)
