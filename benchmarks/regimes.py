"""Causal models, and bounds and estimates for regimes, against the plain libraries beneath them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyro
from causalbrl.models import alcohol, random_dtr
from sklearn.linear_model import LogisticRegression, Ridge

import causalbrl as cb
from benchmarks.timing import Comparison, beside


def under_a_plate(scm: cb.SCM, size: int) -> None:
    with pyro.plate("units", size):
        scm.program()


def models() -> Iterator[Comparison]:
    for name, scm in ("discrete", random_dtr.scm(seed=0)), ("continuous", alcohol.scm()):
        for size in 1000, 1_000_000:
            plated = "the program in a `pyro.plate`", partial(under_a_plate, scm, size)
            yield beside(f"`SCM.sample`, {name}, {size:,} rows", partial(scm.sample, size), *plated)
    plated = "100,000 rows in a `pyro.plate`", partial(under_a_plate, scm, 100_000)
    query, dtr = "E(abstinent | do(first=medication))", alcohol.dtr()
    yield beside("A new SCM, and `evaluate`", lambda: alcohol.scm().evaluate(query), *plated)
    yield beside("A new SCM, and `best_regime`", lambda: alcohol.scm().best_regime(dtr), *plated)


def bounds(stages: int, size: int) -> Comparison:
    dtr = cb.DTR([([f"S{k}"], f"X{k}") for k in range(stages)], "Y", outcome_range=(0, 2))
    cells = np.random.default_rng(0).integers(3, size=(size, 2 * stages + 1))
    records = pd.DataFrame(cells, columns=dtr.variables)

    def decide() -> None:
        limits = cb.dtr_bounds(dtr, records)
        limits.value(limits.safest()).confidence_interval()

    name = f"Safest regime and its interval, {stages} stages, {size:,} rows"
    return beside(name, decide, "pandas `groupby`", lambda: records.groupby(list(records)).size())


def fit_alone(features: np.ndarray, treated: np.ndarray, outcome: np.ndarray) -> None:
    for fold in range(5):
        train = np.arange(len(outcome)) % 5 != fold
        LogisticRegression(C=100, solver="newton-cholesky").fit(features[train], treated[train])
        for arm in train & treated, train & ~treated:
            Ridge(alpha=0.1).fit(features[arm], outcome[arm])


def estimates(size: int) -> Iterator[Comparison]:
    generator, names = np.random.default_rng(0), [f"W{number}" for number in range(10)]
    covariates = generator.normal(size=(size, 10))
    treated = generator.logistic(size=size) < covariates[:, 0]
    outcome = treated + covariates.sum(axis=1) + generator.normal(size=size)
    records = pd.DataFrame(covariates, columns=names).assign(X=treated, Y=outcome)
    dtr, regimes = cb.DTR([(names, "X")], "Y", continuous=names), ({"X": 1}, {"X": 0})
    features = np.hstack([covariates, covariates**2])
    alone = "five folds of scikit-learn", partial(fit_alone, features, treated, outcome)

    def estimate(method: str) -> None:
        cb.estimate(dtr, records, method=method, seed=0).compare(*regimes).confidence_interval()

    name, target = f"Doubly robust estimate, {size:,} rows", 0.67 if size == 100_000 else None
    yield beside(name, partial(estimate, "aipw"), *alone, target)
    if size <= 1000:
        for method in "ipw", "gformula":
            yield beside(
                f"`{method}` and its bootstrap, {size:,} rows", partial(estimate, method), *alone
            )
    name = f"Bounds under `gamma`, {size:,} rows"
    yield beside(
        name, lambda: cb.dtr_bounds(dtr, records, gamma=1.5).compare(*regimes).lower, *alone
    )


def compare() -> Iterator[Comparison]:
    yield from models()
    for stages, size in (2, 1000), (2, 3_000_000), (6, 1_000_000):
        yield bounds(stages, size)
    for size in 1000, 100_000:
        yield from estimates(size)
