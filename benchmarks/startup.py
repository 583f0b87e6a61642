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
        for name, line, peer in (
            ("--help", "--help", (allowed, 0.3, 1)),
            ("bounds", BOUNDS, (allowed, 1.5, 1)),
            ("regimes", REGIMES, importing("pandas, scipy.special")),
            ("run chain", "run chain --prior semi --agent BOLT", pyro),
            ("run alcohol", "run alcohol --agent BayesDTR --episodes 2000 --trials 20", pyro),
            ("sweep chain", "sweep chain --prior full --agent BOLT --grid eta=1,7,50", pyro),
        ):
            ours = process(folder, "causalbrl", *shlex.split(line))
            yield Comparison(f"`causalbrl {name}`", ours, *peer)
