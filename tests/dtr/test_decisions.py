"""Deciding from bounds: random regimes, current practice, real trials' wrinkles, and gamma."""

import numpy as np
import pandas as pd
import pytest
import two_stages
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from two_stages import MIXES, design, random_model, random_regime, table, true_value

import causalbrl as cb

ONE = cb.DTR([([], "X")], "Y")
TWO = [([], "X1"), (["S"], "X2")]


def ends(answer):
    return answer.lower, answer.upper


def mixed_value(types, first, second):
    """Each type's value when X1 = 1 with chance `first`, and X2 = 1 with `second`[x1, s2]."""
    total = 0.0
    for x1, x2 in np.ndindex(2, 2):
        s2 = types.state(x1)
        chance = abs(1 - x1 - first) * abs(1 - x2 - second[x1, s2])
        total = total + chance * types.outcome(x1, s2, x2)
    return total


@pytest.mark.parametrize("randomized", MIXES)
@settings(max_examples=5)
@given(seed=st.integers(0, 9999), size=st.sampled_from([10, 10**6]))
def test_random_regimes_equal_the_response_type_program(randomized, seed, size):
    generator, counts = np.random.default_rng(seed), np.zeros([2] * 5)
    law = random_model(seed, randomized)[0][1]
    counts[1] = generator.multinomial(size, law.ravel() / law.sum()).reshape(law.shape)
    limits = cb.dtr_bounds(design(randomized), table(counts), "n")
    types, values, regimes = two_stages.Types(counts[1], randomized), [], []
    for _ in range(2):
        first, second = generator.choice([0, 0.3, 1]), generator.choice([0, 0.2, 0.7, 1], (2, 2))
        values.append(mixed_value(types, first, second))
        regimes.append(
            {
                "X1": {0: 1 - first, 1: first},
                "X2": lambda h, p=second: {0: 1 - p[h["X1"], h["S2"]], 1: p[h["X1"], h["S2"]]},
            }
        )
    assert ends(limits.value(regimes[0])) == pytest.approx(types.ends(values[0]), abs=1e-8)
    assert ends(limits.compare(*regimes)) == pytest.approx(
        types.ends(values[0] - values[1]), abs=1e-8
    )
    practice = counts[..., 1].sum() / size
    assert ends(limits.compare(regimes[0])) == pytest.approx(
        types.ends(values[0]) - practice, abs=1e-8
    )


def test_records_that_follow_a_regime_say_that_it_matches_practice():
    answer = cb.dtr_bounds(ONE, {"X": [1, 1, 0], "Y": [0, 1, 0], "n": [490, 490, 20]}, "n").compare(
        {"X": 1}
    )
    assert ends(answer) == pytest.approx((0, 0.02))
    low, high = answer.confidence_interval()
    assert -0.01 < low < 0.02 < high < 0.045


def test_a_randomised_stage_can_rule_treatments_out():
    records = cb.datasets.calgb8923()
    dtr = cb.DTR([([], "induction"), (["remission"], "second")], "alive", randomized=["induction"])
    assert cb.dtr_bounds(dtr, records, "n").ruled_out(level=None).empty

    dtr = cb.DTR([([], "X")], "Y", randomized=["X"], minimize=True)
    limits = cb.dtr_bounds(dtr, {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [9, 3, 3, 9]}, "n")
    assert limits.ruled_out(level=None).iloc[0].tolist() == ["", "X", 1, 0.75, 0, 0.25]
    assert limits.ruled_out().empty


@pytest.mark.parametrize("randomized", MIXES[1:])
@given(seed=st.integers(0, 9999))
def test_the_best_treatment_is_never_ruled_out(randomized, seed):
    law, assigned = random_model(seed, randomized, concentration=0.2)
    out = cb.dtr_bounds(design(randomized), table(law), "n").ruled_out(level=None)
    last = assigned[..., 1]
    for row in out.itertuples():
        path = tuple(int(part[-1]) for part in row.history.split(", "))
        values = last[path] if row.treatment == "X2" else last[path].max(-1).sum(-1)
        assert values[row.ruled_out] <= values[row.better] + 1e-9


def responders_stay():
    dtr = cb.DTR(TWO, "Y", available={"X2": lambda h: ["stay"] if h["S"] else ["a", "b"]})
    rows = [(0, 1, "stay", 0, 10), (0, 0, "a", 0, 5), (0, 0, "b", 1, 5), (1, 0, "a", 0, 2)]
    return dtr, pd.DataFrame(rows, columns=[*dtr.variables, "n"])


def test_only_available_treatments_are_given_or_recorded():
    dtr, records = responders_stay()
    limits = cb.dtr_bounds(dtr, records, "n")
    safest = limits.safest()
    assert [safest.act({"X1": x, "S": s}) for x, s in [(0, 1), (0, 0), (1, 1)]] == [
        "stay",
        "b",
        "stay",
    ]
    for asked in limits, cb.estimate(dtr, records, weights="n"):
        with pytest.raises(cb.DataError, match="X2='a' is not available after X1=0, S=1"):
            asked.value({"X1": 0, "X2": "a"})
    with pytest.raises(cb.DataError, match="X2='stay' is not available"):
        cb.dtr_bounds(dtr, records.assign(X2=["stay", "a", "b", "stay"]), "n")


def test_a_regime_recommends_for_each_row():
    dtr, records = responders_stay()
    patients = pd.DataFrame({"X1": [None, 0, 0], "S": [np.nan, 1, 0]}, index=["new", "well", "ill"])
    advice = cb.dtr_bounds(dtr, records, "n").safest().recommend(patients)
    assert advice.X1.to_dict() == {"new": 0, "well": 0, "ill": 0}
    assert advice.X2.dropna().to_dict() == {"well": "stay", "ill": "b"}


LEAVERS = pd.DataFrame({"X1": 1, "S": [None, 0, 0, 1], "X2": [None, None, 1, 0], "Y": [0, 1, 1, 1]})


def test_those_who_leave_early_count_as_final_or_as_unknown():
    regime = {"X1": 1, "X2": lambda history: 1 - history["S"]}
    with pytest.raises(cb.DataError, match="'S' has 1 missing value"):
        cb.dtr_bounds(cb.DTR(TWO, "Y"), LEAVERS)
    assert ends(cb.dtr_bounds(cb.DTR(TWO, "Y"), LEAVERS, missing="unknown").value(regime)) == (
        0.5,
        1,
    )
    final = cb.DTR(TWO, "Y", early_exit=True)
    limits = cb.dtr_bounds(final, LEAVERS)
    assert ends(limits.value(regime)) == (0.75, 0.75)
    assert ends(limits.compare(limits.safest(), {"X1": 1, "X2": 1})) == (0, 0.25)
    assert "left" not in repr(limits.safest())
    assert cb.estimate(final, LEAVERS).value(regime).estimate == 0.75
    with pytest.raises(cb.DataError, match="'S' is missing in 1 records that go on to 'X2'"):
        cb.dtr_bounds(final, LEAVERS.assign(X2=1))


def test_repeating_each_patient_does_not_narrow_a_clustered_interval():
    generator = np.random.default_rng(0)
    once = pd.DataFrame(
        {
            "id": range(400),
            "X": generator.integers(2, size=400),
            "Y": generator.integers(2, size=400),
        }
    )
    repeated = pd.concat([once] * 9)
    expected = (
        cb.dtr_bounds(ONE, once).value({"X": 1}).confidence_interval(method="bootstrap", seed=0)
    )
    answer = cb.dtr_bounds(ONE, repeated, cluster="id").value({"X": 1})
    assert answer.confidence_interval() == pytest.approx(expected, abs=0.008)
    assert "bootstrap of clusters" in repr(answer)
    errors = [
        cb.estimate(ONE, rows, cluster=by).value({"X": 1}).standard_error
        for rows, by in [(once, None), (repeated, "id")]
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.01)


@given(st.integers(0, 9999), st.floats(1, 20))
def test_gamma_equals_the_program_over_density_ratios(seed, gamma):
    generator = np.random.default_rng(seed)
    records = pd.DataFrame(
        {"X": [0, *generator.integers(2, size=12), 1], "Y": generator.normal(size=14)}
    )
    treated, share = records.Y[records.X == 1].to_numpy(), records.X.mean()
    extremes = [
        sign
        * optimize.linprog(
            sign * treated,
            A_eq=[np.ones(len(treated))],
            b_eq=[len(treated)],
            bounds=(1 / gamma, gamma),
        ).fun
        for sign in (1, -1)
    ]
    answer = cb.dtr_bounds(ONE, records, gamma=gamma).value({"X": 1})
    assert ends(answer) == pytest.approx(
        share * treated.mean() + (1 - share) * np.array(extremes) / len(treated), abs=1e-6
    )
    assert answer.sharp


@pytest.mark.parametrize("randomized", MIXES)
@settings(max_examples=10)
@given(seed=st.integers(0, 9999))
def test_gamma_runs_from_the_estimate_to_the_bounds_that_assume_nothing(randomized, seed):
    generator, dtr, law = (
        np.random.default_rng(seed),
        design(randomized),
        table(random_model(seed, randomized, 2)[0]),
    )
    regimes = random_regime(generator)[1], random_regime(generator)[1]
    limits, study = cb.dtr_bounds(dtr, law, "n", gamma=1), cb.estimate(dtr, law, weights="n")
    assert ends(limits.value(regimes[0])) == pytest.approx([study.value(regimes[0]).estimate] * 2)
    assert ends(limits.compare(*regimes)) == pytest.approx(
        [study.compare(*regimes).estimate] * 2, abs=1e-9
    )
    free = ends(cb.dtr_bounds(dtr, law, "n").value(regimes[0]))
    assert ends(limits.at(1e7).value(regimes[0])) == pytest.approx(free, abs=1e-4)
    swept = limits.sweep(*regimes)
    assert (np.diff(swept.lower) <= 1e-12).all()
    assert (np.diff(swept.upper) >= -1e-12).all()


@given(st.integers(0, 9999))
def test_gamma_holds_the_truth_when_one_hidden_cause_acts_at_both_stages(seed):
    generator = np.random.default_rng(seed)
    tables = [generator.dirichlet([0.3, 0.3], (2, *[2] * place)) for place in range(5)]
    for place in 1, 3:  # the hidden cause doubles the odds
        odds = np.exp(generator.normal(size=[2] * place)) * np.reshape([1, 2], (2, *[1] * place))
        tables[place] = np.stack([1 / (1 + odds), odds / (1 + odds)], -1)
    law = np.einsum("ua,uax,uaxb,uaxbz,uaxbzy->axbzy", *tables) / 2
    assigned = np.einsum("ua,uaxb,uaxbzy->axbzy", *tables[::2]) / 2
    limits = cb.dtr_bounds(design(), table(law), "n", gamma=2)
    (one, first), (other, second) = random_regime(generator), random_regime(generator)
    for answer, truth in [
        (limits.value(first), true_value(assigned, one)),
        (limits.compare(first, second), true_value(assigned, one) - true_value(assigned, other)),
    ]:
        assert answer.lower - 1e-9 <= truth <= answer.upper + 1e-9
    assert limits.value(limits.safest()).lower >= limits.value(first).lower - 1e-9


def test_a_decision_tips_where_its_bounds_meet_zero():
    limits = cb.dtr_bounds(
        ONE, {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}, "n", gamma=1
    )
    tipping = limits.tipping_point({"X": 1}, {"X": 0})
    assert limits.at(tipping).compare({"X": 1}, {"X": 0}).lower == pytest.approx(0, abs=1e-7)
    assert limits.tipping_point({"X": 1}, {"X": 1}) == 1


def test_bad_requests_are_refused():
    records = pd.DataFrame({"S": [0.1, 0.2, 0.3], "X": [0, 1, 1], "Y": [0.5, 2, 3]})
    with pytest.raises(cb.CausalBRLError, match="gamma must be a number of at least 1"):
        cb.dtr_bounds(ONE, records, gamma=0.9)
    with pytest.raises(cb.ModelError, match=r"'S' is continuous.*cb.binned"):
        cb.dtr_bounds(cb.DTR([(["S"], "X")], "Y", outcome_range=(0, 5), continuous=["S"]), records)
    with pytest.raises(cb.DataError, match=r"Nobody has S=0.1, X=1.*outcome_range"):
        cb.dtr_bounds(cb.DTR([(["S"], "X")], "Y"), records, gamma=2).value({"X": 1})
    with pytest.raises(cb.ModelError, match=r"sum to 0\.9, not 1"):
        cb.dtr_bounds(ONE, records, gamma=2).value({"X": {0: 0.5, 1: 0.4}})
