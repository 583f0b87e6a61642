"""UCᶜ-DTR against its own cvxpy statement, and the handling of records against plain libraries."""

from collections.abc import Iterator
from functools import partial

import pyro
from causalbrl.models import random_dtr

import causalbrl as cb
from benchmarks.timing import Comparison, seconds


def by_hand(learner: cb.UCDTR, patients: list[dict[str, int]]) -> None:
    """The patients' states do not respond to the treatments, which does not matter for timing."""
    learner = learner.copy()
    for patient in patients:
        history = {"S1": patient["S1"]}
        history |= {"X1": learner.act(history), "S2": patient["S2"]}
        learner.observe(history | {"X2": learner.act(history), "Y": patient["Y"]})


def under_a_plate(scm: cb.SCM, size: int) -> None:
    with pyro.plate("units", size):
        scm.program()


def compare() -> Iterator[Comparison]:
    scm, dtr = random_dtr.scm("binary", seed=0), random_dtr.dtr("binary")
    records = scm.sample(20_000, seed=0)
    limits = cb.dtr_bounds(dtr, records)

    def through_run(solver: str, episodes: int, trials: int) -> float:
        learner = cb.UCDTR(dtr, limits, solver=solver)
        job = partial(cb.run, learner, scm, episodes=episodes, trials=trials, seed=0, workers=1)
        return seconds(job, episodes * trials, repeats=3)

    peer = '`solver="cvxpy"`', through_run("cvxpy", 100, 1)
    yield Comparison("UCᶜ-DTR episode, `run`", through_run("auto", 10_000, 300), *peer, 1000)
    job = partial(by_hand, cb.UCDTR(dtr, limits, seed=0), records.to_dict("records"))
    yield Comparison("UCᶜ-DTR episode, `act` and `observe`", seconds(job, len(records)), *peer)

    def bayes() -> None:
        cb.run(cb.BayesDTR(dtr, records), scm, episodes=10_000, trials=300, seed=0, workers=1)

    compiled = "`UCDTR`", through_run("auto", 10_000, 300)
    yield Comparison("`BayesDTR` episode, `run`", seconds(bayes, 3_000_000), *compiled, 0.5)

    for size in 1000, 3_000_000:
        records = scm.sample(size, seed=0)
        ours = seconds(lambda: cb.dtr_bounds(dtr, records).safest())  # noqa: B023
        counting = seconds(records.value_counts)
        yield Comparison(f"Safest regime, {size:,} rows", ours, "pandas `value_counts`", counting)
    ours, plated = seconds(partial(scm.sample, 10**6)), seconds(partial(under_a_plate, scm, 10**6))
    yield Comparison("Sample 1,000,000 rows", ours, "the program in a `pyro.plate`", plated)
