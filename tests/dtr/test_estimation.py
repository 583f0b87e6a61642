from contextlib import suppress
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causaldata import nhefs_complete
from hypothesis import given
from hypothesis import strategies as st
from random_models import Model
from scipy import stats
from scipy.special import expit
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier
from two_stages import design, random_model, random_regime, table, true_value

import causalbrl as cb

METHODS = ["aipw", "gformula", "qlearning", "ipw"]
BOTH = ("X1", "X2")
CONTINUOUS = cb.DTR([(["S1"], "X1"), (["S2"], "X2")], "Y", continuous=["S1", "S2"])
ALWAYS, NEVER = dict.fromkeys(BOTH, 1), dict.fromkeys(BOTH, 0)


def two_stage_records(size, seed):
    """Treating at both stages is worth 2.5 against neither. The best X2 is 1 when S2 < 2."""
    generator = np.random.default_rng(seed)
    s1 = generator.normal(size=size)
    x1 = generator.random(size) < expit(0.6 * s1)
    s2 = 0.5 * s1 + x1 + generator.normal(size=size)
    x2 = generator.random(size) < expit(0.6 * s2 - 0.3)
    y = s1 + x1 + s2 + x2 * (1 - 0.5 * s2) + generator.normal(size=size)
    return pd.DataFrame({"S1": s1, "X1": x1, "S2": s2, "X2": x2, "Y": y})


def is_covered_often_enough(estimates, truth):
    hits = sum(low <= truth <= high for low, high in (e.confidence_interval() for e in estimates))
    return hits >= stats.binom.ppf(0.005, len(estimates), 0.95)


@given(st.integers(0, 9999), st.sampled_from(METHODS))
def test_without_confounding_a_table_gives_the_true_value(seed, method):
    law, assigned = random_model(seed, BOTH)
    regime, rules = random_regime(np.random.default_rng(seed))
    study = cb.estimate(design(), table(law), method, "n")
    assert study.value(rules).estimate == pytest.approx(true_value(assigned, regime))
    assert study.compare(rules).estimate == pytest.approx(
        true_value(assigned, regime) - law[..., 1].sum()
    )
    best = assigned[..., 1].max(-1).sum(-1).max(-1).sum()
    assert study.value(dict(study.best_regime())).estimate == pytest.approx(best)


def test_calgb_matches_its_figures():
    dtr = cb.DTR([([], "induction"), (["remission", "rerandomized"], "second")], "alive")
    study = cb.estimate(dtr, cb.datasets.calgb8923(), weights="n")
    values = [
        study.value(
            {"induction": first, "second": lambda h, arm=arm: arm if h["rerandomized"] else "none"}
        ).estimate
        for first in (1, 2)
        for arm in ("arm 0", "arm 1")
    ]
    assert values == pytest.approx([0.3765, 0.4134, 0.4308, 0.4718], abs=5e-5)
    with pytest.raises(
        cb.DataError, match=r"Nobody with induction=1, remission=0.* received second='arm 0'"
    ):
        study.value({"induction": 1, "second": "arm 0"})


def test_nhefs_matches_hernan_and_robins_and_tips_near_its_figure():
    records = nhefs_complete.load_pandas().data
    numbers = ["age", "smokeintensity", "smokeyrs", "wt71"]
    stages = [(["sex", "race", "education", "exercise", "active", *numbers], "qsmk")]
    dtr, regimes = cb.DTR(stages, "wt82_71", continuous=numbers), ({"qsmk": 1}, {"qsmk": 0})
    weighted = cb.estimate(dtr, records, "ipw", seed=0).compare(*regimes)
    assert weighted.estimate == pytest.approx(3.44, abs=0.005)
    assert weighted.confidence_interval() == pytest.approx((2.4, 4.5), abs=0.15)
    assert cb.estimate(dtr, records, seed=0).compare(*regimes).estimate == pytest.approx(
        3.44, abs=0.25
    )

    limits = cb.dtr_bounds(dtr, records, gamma=1.5)
    answer = limits.compare(*regimes)
    assert (answer.lower, answer.upper) == pytest.approx((1, 6), abs=0.2)
    assert not answer.sharp
    assert limits.at(1).compare(*regimes).lower == pytest.approx(weighted.estimate)
    assert limits.tipping_point(*regimes) == pytest.approx(1.8, abs=0.1)
    bare = cb.DTR(
        [([], "qsmk")],
        "wt82_71",
        outcome_range=(records.wt82_71.min() - 1e-3, records.wt82_71.max() + 1e-3),
    )
    free = cb.dtr_bounds(bare, records).compare(*regimes)
    assert free.upper - free.lower == pytest.approx(np.ptp(records.wt82_71), abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_effect_with_continuous_covariates(method):
    effect = cb.estimate(CONTINUOUS, two_stage_records(4000, 0), method, seed=0).compare(
        ALWAYS, NEVER
    )
    assert abs(effect.estimate - 2.5) < 3 * effect.standard_error < 0.5


@pytest.mark.parametrize(
    ("wrong", "fooled"),
    [
        ({"outcome_model": DummyRegressor()}, "gformula"),
        ({"propensity_model": DummyClassifier()}, "ipw"),
    ],
)
def test_the_doubly_robust_estimate_survives_either_model_being_wrong(wrong, fooled):
    records = two_stage_records(40_000, 1)
    robust, single = (
        cb.estimate(CONTINUOUS, records, m, seed=0, **wrong).compare(ALWAYS, NEVER)
        for m in ("aipw", fooled)
    )
    assert robust.estimate == pytest.approx(2.5, abs=0.1)
    assert abs(single.estimate - 2.5) > 0.4


def test_doubly_robust_intervals_cover():
    studies = (
        cb.estimate(CONTINUOUS, two_stage_records(600, seed), seed=seed) for seed in range(100)
    )
    estimates = [study.compare(ALWAYS, NEVER) for study in studies]
    assert is_covered_often_enough(estimates, 2.5)
    spread = np.std([e.estimate for e in estimates])
    assert np.median([e.standard_error for e in estimates]) == pytest.approx(spread, rel=0.3)


@pytest.mark.parametrize("size", [100, 2000])
def test_intervals_from_tables_cover(size):
    (law, assigned), generator = random_model(0, BOTH, concentration=2), np.random.default_rng(0)
    (regime, rules), estimates = random_regime(generator), []
    for counts in generator.multinomial(size, law.ravel(), 400):
        with suppress(cb.DataError):  # some history has nobody on the regime's treatment
            estimates.append(cb.estimate(design(), table(counts), weights="n").value(rules))
    assert len(estimates) > 200
    assert is_covered_often_enough(estimates, true_value(assigned, regime))


def test_a_learned_regime_is_not_credited_with_the_noise_that_chose_it():
    dtr, generator, gains = cb.DTR([(["S"], "X")], "Y"), np.random.default_rng(0), []
    for seed in range(60):
        records = pd.DataFrame(
            {"S": generator.integers(12, size=400), "X": generator.integers(3, size=400)}
        )
        study = cb.estimate(dtr, records.assign(Y=generator.normal(size=400)), seed=seed)
        best = study.best_regime()
        gains.append([study.value(best).estimate, study.value(dict(best)).estimate])
    honest, flattering = np.mean(gains, axis=0)
    assert abs(honest) < 0.04 < 0.2 < flattering


@pytest.mark.parametrize("model", [None, make_pipeline(PolynomialFeatures(), Ridge())])
def test_q_learning_finds_a_threshold_in_a_continuous_covariate(model):
    study = cb.estimate(
        CONTINUOUS, two_stage_records(8000, 2), "qlearning", outcome_model=model, seed=0
    )
    best = study.best_regime()
    advice = best.recommend(pd.DataFrame({"S1": 1.0, "S2": [0.0, 1.0, 3.3]}))
    assert advice.to_numpy().tolist() == [[True, True], [True, True], [True, False]]
    assert best["X2"]({"S1": 1.0, "X1": True, "S2": 3.3}) is False
    truth = 2 + stats.norm(1, np.sqrt(1.25)).expect(lambda s2: max(1 - 0.5 * s2, 0))
    assert study.value(best).estimate == pytest.approx(truth, abs=0.12)


def test_positivity_is_reported_and_its_failure_refused():
    records = {"X": [0, 1, 1], "Y": [0, 0, 1], "n": [90, 5, 5]}
    report = cb.estimate(cb.DTR([([], "X")], "Y"), records, weights="n").positivity({"X": 1})
    assert report.loc["X"].tolist() == pytest.approx([10, 10, 0.1, 10, 1])
    study = cb.estimate(
        CONTINUOUS, two_stage_records(300, 0), propensity_model=DecisionTreeClassifier()
    )
    with pytest.raises(cb.DataError, match="almost no chance"):
        study.value(ALWAYS)
    listed = cb.DTR([(["S1"], "X1")], "Y", {"X1": [0, 1, 2]}, continuous=["S1"])
    for method in METHODS:
        with pytest.raises(cb.DataError, match="Nobody received X1=2"):
            cb.estimate(listed, two_stage_records(300, 0), method).value({"X1": 2})


@given(st.integers(0, 9999))
def test_where_the_back_door_criterion_holds_the_estimate_is_the_truth(seed):
    generator, names = np.random.default_rng(seed), ["S1", "X1", "S2", "X2", "Y"]
    graph = nx.DiGraph(edge for edge in combinations(names, 2) if generator.random() < 0.7)
    graph.add_nodes_from(names)
    graph.add_edges_from(
        (latent, str(name)) for latent in "UV" for name in generator.choice(names, 2, False)
    )
    model = Model(cb.CausalDiagram(graph, ["U", "V"]), seed)
    if cb.back_door(design(), model.diagram):
        study = cb.estimate(design(), model.law(), weights="n", diagram=model.diagram)
        truth = model.mean(model.world(X1=1, X2=model.world(X1=1)["S2"])["Y"])
        assert study.value(
            {"X1": 1, "X2": lambda history: history["S2"]}
        ).estimate == pytest.approx(truth)
    else:
        with pytest.raises(cb.ModelError, match="criterion fails"):
            cb.estimate(design(), model.law(), weights="n", diagram=model.diagram)


@pytest.mark.parametrize(
    ("hidden", "holds"),
    [("S2 <-> Y", True), ("X1 <-> X2", True), ("X1 <-> S2", False), ("X2 <-> Y", False)],
)
def test_the_back_door_criterion_on_known_diagrams(hidden, holds):
    diagram = cb.CausalDiagram.parse(f"S1 -> X1 -> S2 -> X2 -> Y, S1 -> Y, X1 -> Y, {hidden}")
    assert bool(cb.back_door(design(), diagram)) == holds
