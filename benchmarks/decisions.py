"""Bounds on long histories, and a doubly robust estimate against fitting its models alone."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge

import causalbrl as cb
from benchmarks.timing import Comparison, seconds


def fit_alone(features: np.ndarray, treated: np.ndarray, outcome: np.ndarray) -> None:
    for fold in range(5):
        train = np.arange(len(outcome)) % 5 != fold
        LogisticRegression(C=100, solver="newton-cholesky").fit(features[train], treated[train])
        for arm in train & treated, train & ~treated:
            Ridge(alpha=0.1).fit(features[arm], outcome[arm])


def compare() -> Iterator[Comparison]:
    generator = np.random.default_rng(0)
    dtr = cb.DTR([([f"S{stage}"], f"X{stage}") for stage in range(6)], "Y", outcome_range=(0, 2))
    records = pd.DataFrame(generator.integers(3, size=(10**6, 13)), columns=dtr.variables)

    def decide() -> None:
        limits = cb.dtr_bounds(dtr, records)
        limits.value(limits.safest()).confidence_interval()

    counting = seconds(lambda: records.groupby(list(records)).size(), repeats=2)
    name = "Safest regime and its bounds, 6 stages, 1,000,000 rows"
    yield Comparison(name, seconds(decide, repeats=2), "pandas `groupby`", counting)

    covariates = generator.normal(size=(100_000, 10))
    treated = generator.logistic(size=len(covariates)) < covariates[:, 0]
    outcome = treated + covariates.sum(axis=1) + generator.normal(size=len(covariates))
    names = [f"W{number}" for number in range(10)]
    records = pd.DataFrame(covariates, columns=names).assign(X=treated, Y=outcome)
    dtr = cb.DTR([(names, "X")], "Y", continuous=names)
    ours = seconds(lambda: cb.estimate(dtr, records).compare({"X": 1}, {"X": 0}).standard_error)
    alone = seconds(partial(fit_alone, np.hstack([covariates, covariates**2]), treated, outcome))
    yield Comparison("Doubly robust estimate, 100,000 rows", ours, "its models alone", alone, 0.67)
