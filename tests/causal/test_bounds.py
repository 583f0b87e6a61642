"""`cb.bounds` against brute force and published figures."""

import pickle
from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import Model, instrument_bounds, random_diagram
from scipy import stats

import causalbrl as cb
from causalbrl.causal.bounding import expansion, ladder
from causalbrl.causal.bounding.problem import Problem

EFFECT = "P(Y=1 | do(X=1)) - P(Y=1 | do(X=0))"
INSTRUMENT = "Z -> X -> Y, X <-> Y"
NAPKIN = "W -> Z -> X -> Y, W <-> X, W <-> Y"
parse = cb.CausalDiagram.parse


def ends(answer):
    return answer.lower, answer.upper


def true_effect(model):
    return model.mean(model.world(X=1)["Y"] == 1) - model.mean(model.world(X=0)["Y"] == 1)


def assert_attained(answer, query, law):
    assert answer.sharp
    for witness, end in zip(answer.witnesses(), ends(answer), strict=True):
        assert witness.evaluate(query) == pytest.approx(end, abs=2e-5)
        for row in law.to_dict("records"):
            event = ", ".join(f"{name}={row[name]}" for name in law.columns[:-1])
            assert witness.evaluate(f"P({event})") == pytest.approx(row["n"], abs=2e-5)


@settings(max_examples=25)
@given(st.integers(0, 9999), st.permutations("ABCD"), st.sampled_from([0, 3]))
def test_on_any_diagram_the_truth_is_inside_and_sharp_ends_are_attained(seed, roles, noise):
    model = Model(random_diagram(seed, 4), seed, noise=noise)
    with np.errstate(all="ignore"):
        questions = model.questions(*sorted(roles[:2]), roles[2])
    for query, truth in questions.items():
        if np.isfinite(truth):
            answer = cb.bounds(query, model.diagram, model.law(), "n", time_limit=0.3)
            assert answer.lower - 1e-5 <= truth <= answer.upper + 1e-5
            if answer.sharp and np.isfinite(answer.upper):
                assert_attained(answer, query, model.law())


@pytest.mark.parametrize("sizes", [(2, 2, 2), (3, 2, 4), (3, 3, 3), (4, 4, 3)])
def test_an_instrument_gives_what_the_plain_program_does(sizes):
    model = Model(INSTRUMENT, 1, dict(zip("ZXY", sizes, strict=True)))
    law = model.law().n.to_numpy().reshape(sizes)
    law = law / law.sum(axis=(1, 2), keepdims=True)
    queries = {
        "E(Y | do(X=1)) - E(Y | do(X=0))": lambda x, y: y[:, 1] - y[:, 0],
        "P(Y[X=1] > Y[X=0], X[Z=1] != X[Z=0])": lambda x, y: (
            (y[:, 1] > y[:, 0]) & (x[:, 1] != x[:, 0])
        ),
    }
    for query, scores in queries.items():
        answer = cb.bounds(query, model.diagram, model.law(), "n", model.levels)
        assert ends(answer) == pytest.approx(instrument_bounds(law, scores), abs=1e-7)
        assert_attained(answer, query, model.law())


def test_samples_from_the_witnesses_look_alike_but_respond_differently():
    model = Model(INSTRUMENT, 2)
    answer = cb.bounds(EFFECT, model.diagram, model.law(), "n")
    for witness, end in zip(answer.witnesses(), ends(answer), strict=True):
        seen = witness.sample(20_000, seed=0).groupby(["Z", "X", "Y"]).size()
        assert stats.chisquare(seen, model.law().n * 20_000).pvalue > 0.001
        treated, untreated = (witness.sample(20_000, seed=0, do={"X": x}).Y.mean() for x in (1, 0))
        assert treated - untreated == pytest.approx(end, abs=0.02)


@pytest.mark.parametrize(
    ("diagram", "formula"),
    [
        ("W -> X -> Y, W -> Y", "Σ_{W} P(W) P(Y=1 | W, X=1)"),
        ("X -> M -> Y, X <-> Y", "Σ_{M} P(M | X=1) (Σ_{X} P(X) P(Y=1 | X, M))"),
        (
            NAPKIN,
            "(Σ_{W} P(W) P(X=1 | W, any Z) P(Y=1 | W, any Z, X=1)) / "
            "(Σ_{W} P(W) P(X=1 | W, any Z))",
        ),
        ("X -> M -> Y", "Σ_{M} P(M | X=1) P(Y=1 | M)"),
    ],
)
def test_an_identified_effect_is_a_point_with_its_formula(diagram, formula):
    model = Model(diagram, 3)
    answer = cb.bounds(EFFECT, model.diagram, model.law(), "n")
    assert ends(answer) == pytest.approx([true_effect(model)] * 2)
    assert (answer.method, answer.misfit) == ("identified", 0)
    assert cb.bounds("P(Y=1 | do(X=1))", model.diagram, model.law(), "n").formula == formula
    assert_attained(answer, EFFECT, model.law())

    noisy = cb.bounds(EFFECT, model.diagram, model.sample(20_000, seed=0), "n")
    assert noisy.lower == noisy.upper == pytest.approx(true_effect(model), abs=0.04)
    low, high = noisy.confidence_interval()
    assert low < true_effect(model) < high < low + 0.4


def test_two_districts_multiply():
    model = Model("A -> M -> Y, B -> Y, A <-> M, B <-> Y", 4)
    law, query = model.law(), "P(Y=1 | do(A=1, B=1))"

    def share(event, among="n >= 0"):
        return law.query(among).query(event).n.sum() / law.query(among).n.sum()

    answer = cb.bounds(query, model.diagram, law, "n")
    first = share("A == 1 and M == 1") + np.array([0, share("A == 0")])
    floor = [share("B == 1") * share("Y == 1", f"B == 1 and M == {m}") for m in (0, 1)]
    mixes = (1 - first) * floor[0] + first * floor[1]
    assert ends(answer) == pytest.approx((mixes.min(), mixes.max() + share("B == 0")), abs=1e-5)
    assert_attained(answer, query, law)


def test_separate_hidden_causes_keep_an_instrument_useful():
    model = Model("Z -> X -> Y, Z <-> X, X <-> Y", 5)
    law = model.law().n.to_numpy().reshape(2, 2, 2)
    plain = instrument_bounds(law / law.sum((1, 2), keepdims=True), lambda x, y: y[:, 1] - y[:, 0])
    assert ends(cb.bounds(EFFECT, model.diagram, model.law(), "n")) == pytest.approx(plain)


def test_witnesses_keep_unrelated_types_independent():
    model, query = Model(NAPKIN, 6), "P(Y[X=1]=1, Y[X=0]=0 | X=1)"
    answer = cb.bounds(query, model.diagram, model.law(), "n")
    assert_attained(answer, query, model.law())
    for witness in answer.witnesses():
        types = next(frame for frame in witness.types() if "W" in frame).reset_index()
        joint = types.pivot_table("share", ["X[Z=0]", "X[Z=1]"], ["Y[X=0]", "Y[X=1]"], "sum", 0)
        assert joint.to_numpy() == pytest.approx(np.outer(joint.sum(axis=1), joint.sum()), abs=1e-5)


def sequential_model(stages, randomized):
    names = [f"{kind}{stage}" for stage in range(stages) for kind in "SX"] + ["Y"]
    graph = nx.DiGraph(combinations(names, 2))
    graph.add_edges_from(("U", name) for name in names if name not in randomized)
    return Model(cb.CausalDiagram(graph, ["U"]), stages)


@pytest.mark.parametrize(
    ("stages", "randomized"), [(2, []), (2, ["X0"]), (2, ["X1"]), (3, []), (3, ["X0", "X2"])]
)
def test_regimes_agree_with_dtr_bounds_and_with_the_program(stages, randomized, monkeypatch):
    model = sequential_model(stages, randomized)
    records = model.sample(3000, seed=0)
    dtr = cb.DTR([([f"S{k}"], f"X{k}") for k in range(stages)], "Y", randomized=randomized)
    regime = dict.fromkeys(dtr.treatments, 1)
    other = regime | {dtr.treatments[-1]: 0}
    first, second = (
        f"E(Y | do({', '.join(f'{name}={x}' for name, x in rules.items())}))"
        for rules in (regime, other)
    )
    limits = cb.dtr_bounds(dtr, records, "n")
    expected = {first: limits.value(regime), f"{first} - {second}": limits.compare(regime, other)}
    for query, reference in expected.items():
        answer = cb.bounds(query, model.diagram, records, "n")
        assert answer.method == "closed form"
        assert ends(answer) == pytest.approx(ends(reference))
        assert answer.confidence_interval() == pytest.approx(reference.confidence_interval())
    monkeypatch.setattr(ladder, "recognise", lambda *_: None)
    for query, reference in expected.items():
        assert ends(cb.bounds(query, model.diagram, records, "n")) == pytest.approx(ends(reference))


def test_the_published_bounds():
    for records, outcome, expected in [
        (cb.datasets.vitamin_a(), "survived", (-0.1946, 0.0054)),
        (cb.datasets.cholestyramine(), "improved", (0.3913, 0.7792)),
    ]:
        records = records.rename(columns={"assigned": "Z", "received": "X", outcome: "Y"})
        answer = cb.bounds(EFFECT, parse(INSTRUMENT), records, "n")
        assert ends(answer) == pytest.approx(expected, abs=5e-5)
    low, high = answer.confidence_interval()
    assert 0.2 <= low < high <= 0.9
    resampled = answer.confidence_interval(method="bootstrap", resamples=300, seed=0)
    assert resampled == pytest.approx((0.30, 0.83), abs=0.025)

    diagram = parse("assigned -> received -> survived, received <-> survived")
    ratio = cb.bounds(
        cb.queries.risk_ratio("received", "survived"), diagram, cb.datasets.vitamin_a(), "n"
    )
    assert ends(ratio) == pytest.approx(np.array([9663, 12082]) / 12094 / (11514 / 11588))


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        (cb.queries.necessity_and_sufficiency, (0.002, 0.016)),
        (cb.queries.necessity, (1, 1)),
        (cb.queries.sufficiency, (0.002, 0.031)),
    ],
)
def test_an_experiment_joins_the_survey_as_in_tian_and_pearl(question, expected):
    survey, trial = cb.datasets.tian_pearl()
    diagram, query = parse("drug -> death, drug <-> death"), question("drug", "death")
    answer = cb.bounds(query, diagram, survey, "n", experiments={"drug": trial})
    assert ends(answer) == pytest.approx(expected, abs=5e-4)
    assert answer.sharp


def test_an_experiment_may_force_several_variables_and_record_few():
    model = Model("W -> X -> M -> Y, W -> Y, X -> Y, X <-> Y, M <-> Y", 7)
    trial = pd.concat([model.law(X=x, M=m) for x, m in product((0, 1), repeat=2)])
    truth = model.mean(model.world(X=1, M=0)["Y"])
    for columns in ["X", "M", "Y", "n"], ["W", "X", "M", "Y", "n"]:
        experiments = {("X", "M"): trial[columns]}
        answer = cb.bounds(
            "E(Y | do(X=1, M=0))", model.diagram, model.law(), "n", experiments=experiments
        )
        assert ends(answer) == pytest.approx((truth, truth), abs=1e-5)


def test_without_defiers_the_effect_on_compliers_is_walds_ratio():
    counts = pd.DataFrame(product((0, 1), repeat=3), columns=["Z", "X", "Y"])
    counts["n"] = [40, 30, 10, 20, 10, 10, 25, 55]
    query = "E(Y[X=1] | X[Z=1] > X[Z=0]) - E(Y[X=0] | X[Z=1] > X[Z=0])"
    answer = cb.bounds(query, parse(INSTRUMENT), counts, "n", assumptions=["X[Z=1] >= X[Z=0]"])
    assert ends(answer) == pytest.approx([(0.65 - 0.5) / (0.8 - 0.3)] * 2, abs=1e-6)


def test_relaxing_an_assumption_widens_the_answer_until_it_is_no_assumption():
    arguments = (
        EFFECT,
        parse(INSTRUMENT),
        cb.datasets.cholestyramine().set_axis([*"ZXY", "n"], axis=1),
    )
    table = cb.relax("Y[X=1] = Y[X=0]", *arguments, by=[0, 0.45, 0.6, 1], weights="n")
    assert table.refuted.tolist() == [True, False, False, False]
    assert table.lower[1:].is_monotonic_decreasing
    assert table.upper[1:].is_monotonic_increasing
    assert (table.lower[3], table.upper[3]) == pytest.approx(ends(cb.bounds(*arguments, "n")))
    in_probability = cb.bounds(*arguments, "n", assumptions="P(Y[X=1] != Y[X=0]) <= 0.45")
    assert (table.lower[1], table.upper[1]) == pytest.approx(ends(in_probability))


def test_a_ratio_whose_denominator_can_reach_zero_is_infinite():
    records = {"X": [0, 1, 1], "Y": [0, 0, 1], "n": [50, 20, 30]}
    answer = cb.bounds(cb.queries.risk_ratio("X", "Y"), parse("X -> Y, X <-> Y"), records, "n")
    assert ends(answer) == pytest.approx((0.3 / 0.5, np.inf))
    assert answer.sharp
    assert cb.bounds(cb.queries.risk_ratio("X", "Y"), parse("X -> Y"), records, "n").lower == np.inf


def test_direct_and_indirect_effects_follow_the_mediation_formula():
    model = Model("X -> M -> Y, X -> Y", 9)
    one, zero = model.world(X=1), model.world(X=0)
    crossed = model.mean(model.world(X=1, M=zero["M"])["Y"])
    for question, truth in [
        (cb.queries.natural_direct_effect, crossed - model.mean(zero["Y"])),
        (cb.queries.natural_indirect_effect, model.mean(one["Y"]) - crossed),
    ]:
        answer = cb.bounds(question("X", "M", "Y"), model.diagram, model.law(), "n")
        assert ends(answer) == pytest.approx((truth, truth))


@pytest.mark.parametrize("time_limit", [0, 0.05])
def test_a_time_limit_gives_a_valid_answer_marked_not_sharp(time_limit):
    model = Model(INSTRUMENT, 1, dict.fromkeys("ZXY", 6))
    answer = cb.bounds(EFFECT, model.diagram, model.law(), "n", time_limit=time_limit)
    assert -1 <= answer.lower <= true_effect(model) <= answer.upper <= 1
    assert not answer.sharp
    assert "time limit" in answer.method


def test_many_covariates_need_no_table_of_all_their_values():
    generator, names = np.random.default_rng(0), [f"W{number}" for number in range(40)]
    patterns = generator.integers(2, size=(300, 40))[generator.integers(300, size=20_000)]
    records = pd.DataFrame(patterns, columns=names)
    records["X"] = generator.random(20_000) < 0.3 + 0.4 * records.W0
    records["Y"] = generator.random(20_000) < 0.2 + 0.2 * records.X + 0.4 * records.W0
    diagram = parse("X -> Y, " + ", ".join(f"{name} -> X, {name} -> Y" for name in names))
    means = records.groupby([*names, "X"]).Y.mean().unstack()
    expected = (means[True] - means[False]) @ records.groupby(names).size() / 20_000
    assert ends(cb.bounds(EFFECT, diagram, records)) == pytest.approx((expected, expected))
    assert cb.bounds(cb.queries.risk_ratio("X", "Y"), diagram, records).method == "identified"


def test_a_ratio_past_the_limit_is_bounded_a_term_at_a_time(monkeypatch):
    model = Model("W -> X -> Y, W -> Y, X <-> Y", 0, {"W": 4})
    arguments = cb.queries.risk_ratio("X", "Y"), model.diagram, model.sample(5000, seed=0), "n"
    whole = pickle.loads(pickle.dumps(cb.bounds(*arguments)))
    monkeypatch.setattr(expansion, "MOST_STRATA", 3)
    apart = cb.bounds(*arguments)
    assert (apart.method, apart.sharp) == ("each term by itself", False)
    assert ends(apart) == pytest.approx(ends(whole))
    for method in "default", "bootstrap":
        low, high = apart.confidence_interval(method=method, resamples=200, seed=0)
        assert 0.8 * apart.lower < low < apart.lower < apart.upper < high < 1.25 * apart.upper


COVERAGE = {
    "instrument": (Model(INSTRUMENT, 1), EFFECT, []),
    "on the boundary": (Model(INSTRUMENT, 11, noise=0), EFFECT, []),
    "ratio": (Model(INSTRUMENT, 2), "P(Y[X=0]=0 | X=1, Y=1)", []),
    "assumption": (Model(INSTRUMENT, 3), EFFECT, ["P(Y[X=1] < Y[X=0]) <= 0.4"]),
    "front door": (Model("X -> M -> Y, X <-> Y", 3), "P(Y=1 | do(X=1))", []),
}


@pytest.mark.parametrize("size", [6, 300])
@pytest.mark.parametrize("case", ["instrument", "assumption", "experiment", "ratio"])
def test_a_resample_gets_the_bounds_that_its_records_would(case, size):
    model, query, assumptions = COVERAGE.get(case, COVERAGE["instrument"])
    query = "E(Y[X=1]) / (1 + E(Y[X=0]))" if case == "ratio" else query
    trials = {"X": {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [20, 21, 19, 25]}}
    given = {"levels": model.levels, "assumptions": assumptions}
    given["experiments"] = trials if case == "experiment" else None
    evidence = cb.bounds(query, model.diagram, model.sample(size, 0), "n", **given).evidence
    resample, compared = evidence.resampler(), 0
    assert resample.program is not None
    for seed in range(30):
        found = resample(np.random.default_rng(seed))
        question = evidence.question.resampled(np.random.default_rng(seed))
        solved = Problem(question, 30).solve(checked=False)
        if solved.misfit < 1e-6:
            assert found == pytest.approx([end.limit for end in solved.ends], abs=1e-7)
            compared += 1
    assert compared > 3


@pytest.mark.parametrize("size", [20, 200])
@pytest.mark.parametrize("case", COVERAGE)
def test_the_interval_covers_both_true_ends(case, size):
    model, query, assumptions = COVERAGE[case]
    settings_ = {"weights": "n", "levels": model.levels, "assumptions": assumptions}
    truth, covered = cb.bounds(query, model.diagram, model.law(), **settings_), []
    for seed in range(20 if case in ("front door", "ratio") else 100):
        records = model.sample(size, seed)
        if case != "ratio" or records.query("X == 1 and Y == 1").n.any():
            low, high = cb.bounds(query, model.diagram, records, **settings_).confidence_interval()
            covered.append(low - 1e-7 <= truth.lower and truth.upper <= high + 1e-7)
    assert np.mean(covered) >= 0.95
