import joblib
import numpy as np
import pytest
from scipy import stats

import causalbrl as cb
from causalbrl.numerics.replicates import replicates


def test_draws_are_independent_and_the_first_do_not_depend_on_the_count():
    draws = replicates(lambda: np.random.Generator.random, 2003, seed=0)
    assert len(set(draws)) == 2003
    assert stats.kstest(draws, "uniform").pvalue > 0.01
    assert replicates(lambda: np.random.Generator.random, 60, seed=0) == draws[:60]


def intervals():
    random = np.random.default_rng(0)
    age, given = random.normal(size=300), random.integers(2, size=300)
    records = {"age": age, "X": given, "Y": (random.random(300) < 0.3 + 0.3 * given).astype(int)}
    records["Z"] = random.integers(2, size=300)
    dtr = cb.DTR([(["age"], "X")], "Y", continuous=["age"])
    answer = cb.bounds("P(Y=1 | do(X=1))", cb.CausalDiagram.parse("Z -> X -> Y, X <-> Y"), records)
    return (
        answer.confidence_interval(method="bootstrap", resamples=95, seed=1),
        cb.estimate(dtr, records, method="ipw", seed=0).value({"X": 1}).confidence_interval(),
    )


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_intervals_do_not_depend_on_the_workers(backend):
    with joblib.parallel_config(backend, n_jobs=2):
        spread = intervals()
    assert spread == intervals()
