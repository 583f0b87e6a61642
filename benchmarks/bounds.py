"""`cb.bounds` against the plain response-type program, in cvxpy and in HiGHS."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import optimize, sparse

import causalbrl as cb
from benchmarks.timing import Comparison, beside, measure, seconds

INSTRUMENT = cb.CausalDiagram.parse("Z -> X -> Y, X <-> Y")


def instrument_law(levels: int) -> np.ndarray:
    """P(x, y | z), with a hidden cause that has eight levels."""
    draw = partial(np.random.default_rng(levels).dirichlet, np.full(levels, 0.5))
    return np.einsum("uzx,uxy->zxy", draw((8, levels)), draw((8, levels))) / 8


def instrument_records(law: np.ndarray) -> pd.DataFrame:
    cells = list(product(range(len(law)), repeat=3))
    return pd.DataFrame(cells, columns=["Z", "X", "Y"]).assign(n=law.ravel())


def plain_program(law: np.ndarray, in_cvxpy: bool) -> list[float]:
    levels = len(law)
    types = np.indices([levels] * 2 * levels).reshape(2 * levels, -1).T
    treatment, outcome = types[:, :levels], types[:, levels:]
    rows = (np.arange(levels) * levels + treatment) * levels
    rows += np.take_along_axis(outcome, treatment, 1)
    columns = np.repeat(np.arange(len(types)), levels)
    matrix = sparse.csr_array((np.ones(rows.size), (rows.ravel(), columns)))
    effect = 1.0 * (outcome[:, 1] == 1) - (outcome[:, 0] == 1)
    if not in_cvxpy:
        return [
            s * optimize.linprog(s * effect, A_eq=matrix, b_eq=law.ravel()).fun for s in (1, -1)
        ]
    shares = cp.Variable(len(types), nonneg=True)
    goals = cp.Minimize(effect @ shares), cp.Maximize(effect @ shares)
    return [cp.Problem(goal, [matrix @ shares == law.ravel()]).solve(cp.HIGHS) for goal in goals]


def back_door(covariates: int, size: int) -> tuple[cb.CausalDiagram, pd.DataFrame]:
    generator, names = np.random.default_rng(0), [f"W{number}" for number in range(covariates)]
    records = pd.DataFrame(
        generator.integers(2, size=(size, covariates + 2)), None, [*names, "X", "Y"]
    )
    edges = ", ".join(f"{name} -> X, {name} -> Y" for name in names)
    return cb.CausalDiagram.parse(f"X -> Y, {edges}"), records


def extras(effect: str, levels: int) -> Iterator[Comparison]:
    """What else an answer gives, beside the plain program's time for the bounds alone."""
    law = instrument_law(levels)
    given = effect, INSTRUMENT, instrument_records((law * 1000).round()), "n"
    answer, harmless = partial(cb.bounds, *given), "Y[X=1] >= Y[X=0]"
    plain = "the plain program in cvxpy", seconds(partial(plain_program, law, True))
    jobs = {
        "its exact interval": lambda: answer().confidence_interval(),
        "its bootstrap interval": lambda: answer().confidence_interval(method="bootstrap"),
        "its witnesses": lambda: answer().witnesses(),
        "`relax` in 5 steps": partial(
            cb.relax, harmless, *given[:3], by=[0.6, 0.7, 0.8, 0.9, 1], weights="n"
        ),
        "a conditional counterfactual": partial(
            cb.bounds, cb.queries.necessity("X", "Y"), *given[1:]
        ),
    }
    for name, job in jobs.items():
        yield Comparison(f"Instrument, {levels} levels, {name}", measure(job), *plain)


def compare() -> Iterator[Comparison]:
    effect, plain = cb.queries.average_effect("X", "Y", event=1), 0.0
    for levels in 2, 3, 4, 5, 6:
        law = instrument_law(levels)
        job = partial(cb.bounds, effect, INSTRUMENT, instrument_records(law), "n")
        name, ours = f"Instrument, {levels} levels", measure(job)
        if levels > 4:
            yield Comparison(name, ours, "the plain program in HiGHS, 4 levels", plain)
            continue
        peer = partial(plain_program, law, in_cvxpy=levels < 4)
        answer = job()
        np.testing.assert_allclose([answer.lower, answer.upper], peer(), atol=1e-6)
        plain = seconds(peer)
        solver, target = ("cvxpy", None) if levels < 4 else ("HiGHS", 5)
        yield Comparison(name, ours, f"the plain program in {solver}", plain, target)
    for covariates, size in (2, 1000), (20, 100_000):
        diagram, records = back_door(covariates, size)
        job = partial(cb.bounds, effect, diagram, records)
        counting = "pandas `groupby`", lambda rows=records: rows.groupby(list(rows)).size()
        yield beside(f"Back door, {covariates} covariates, {size:,} rows", job, *counting)
    for levels in 2, 3:
        yield from extras(effect, levels)
