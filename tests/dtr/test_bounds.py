from itertools import product

import numpy as np
import pandas as pd
import pytest
import two_stages
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from two_stages import MIXES, design, random_model, random_regime, sharp_bounds, table

import causalbrl as cb
from causalbrl.demo import calgb


def ends(answer):
    return answer.lower, answer.upper


def test_calgb_matches_the_figures_worked_from_its_counts():
    everyone = calgb.regime_values(["remission"], ["induction"]).values()
    expected = [[0.2124, 0.5078], [0.2124, 0.5337], [0.2359, 0.5487], [0.2564, 0.5692]]
    assert np.array([*map(ends, everyone)]) == pytest.approx(np.array(expected), abs=5e-5)
    some = calgb.regime_values(["remission", "rerandomized"], ["induction", "second"]).values()
    for answer, value in zip(some, [0.3765, 0.4134, 0.4308, 0.4718], strict=True):
        assert ends(answer) == pytest.approx((value, value), abs=5e-5)


@pytest.mark.parametrize("randomized", MIXES)
@settings(max_examples=8)
@given(seed=st.integers(0, 9999), size=st.sampled_from([12, 10**6]))
def test_values_and_differences_equal_the_response_type_program(randomized, seed, size):
    generator = np.random.default_rng(seed)
    counts = generator.multinomial(size, random_model(seed, randomized)[0].ravel())
    counts = counts.reshape([2] * 5)
    limits = cb.dtr_bounds(design(randomized), table(counts), "n")
    (regime, rules), (other, other_rules) = random_regime(generator), random_regime(generator)
    assert ends(limits.value(rules)) == pytest.approx(sharp_bounds(counts, randomized, regime))
    difference = sharp_bounds(counts, randomized, regime, other)
    assert ends(limits.compare(rules, other_rules)) == pytest.approx(difference, abs=1e-9)


@pytest.mark.parametrize("randomized", MIXES)
def test_some_model_attains_each_end_at_each_history(randomized):
    """Theorems 4 and 6: models with the same records, whose effects reach both of our ends."""
    law = random_model(1, randomized)[0]
    rows = cb.dtr_bounds(design(randomized), table(law), "n").table()
    types = two_stages.Types(law[1], randomized)
    for row in rows[rows.S1 == 1].itertuples():
        arrives = types.state(row.X1) == row.S2
        if row.stage == 1:
            attained = types.ends(arrives)
        else:
            attained = types.ends(types.outcome(row.X1, row.S2, row.X2), among=arrives)
        assert (row.lower, row.upper) == pytest.approx(attained, abs=1e-8)
        assert row.upper - row.lower == pytest.approx(1 - row.w)


@pytest.mark.parametrize("randomized", MIXES)
@given(seed=st.integers(0, 9999), minimize=st.booleans())
@settings(max_examples=5)
def test_the_safest_regime_has_the_best_worst_case_of_all(randomized, seed, minimize):
    dtr = design(randomized, minimize=minimize)
    limits = cb.dtr_bounds(dtr, table(random_model(seed, randomized)[0]), "n")

    def worst(regime):
        return -limits.value(regime).upper if minimize else limits.value(regime).lower

    regimes = [
        {"X1": lambda h, b=b: b[h["S1"]], "X2": lambda h, b=b: b[2 + 2 * h["S1"] + h["S2"]]}
        for b in product((0, 1), repeat=6)
    ]
    assert worst(limits.safest()) == pytest.approx(max(map(worst, regimes)))


@pytest.mark.parametrize("randomized", MIXES)
@pytest.mark.parametrize("size", [30, 2000])
def test_intervals_cover_the_true_bounds(randomized, size):
    generator, covered = np.random.default_rng(size), []
    for seed in range(80):
        law = random_model(seed, randomized)[0]
        counts = generator.multinomial(size, law.ravel())
        truth, sample = (cb.dtr_bounds(design(randomized), table(n), "n") for n in (law, counts))
        regimes = random_regime(generator)[1], random_regime(generator)[1]
        pairs = [
            (truth.value(regimes[0]), sample.value(regimes[0])),
            (truth.compare(*regimes), sample.compare(*regimes)),
            (truth.value(sample.safest()), sample.value(sample.safest())),
        ]
        intervals = [(true, *found.confidence_interval(0.9)) for true, found in pairs]
        rows = sample.table(0.9).merge(truth.table(), on=["stage", *two_stages.NAMES[:-1]])
        inside = (rows.ci_lower <= rows.lower_y + 1e-9) & (rows.upper_y - 1e-9 <= rows.ci_upper)
        held = [
            low - 1e-9 <= true.lower and true.upper <= high + 1e-9 for true, low, high in intervals
        ]
        covered.append([*held, inside.all()])
    assert np.sum(covered, axis=0).min() >= stats.binom.ppf(0.005, len(covered), 0.9)


def test_the_bootstrap_nears_the_normal_interval():
    records = {"X": [0, 1, 1], "Y": [0, 0, 1], "n": [2000, 3000, 5000]}
    answer = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), records, "n").value({"X": 1})
    expected = 0.5 - 1.96 * 0.005, 0.7 + 1.96 * np.sqrt(0.21e-4)
    assert answer.confidence_interval(method="bootstrap", seed=0) == pytest.approx(
        expected, abs=1e-3
    )


def test_three_stages_with_any_covariates_labels_and_a_numeric_outcome():
    generator = np.random.default_rng(0)
    choices = {"age": ["young", "old"], "site": [3, 7, 9], "A": [True, False], "B": ["x", "y", "z"]}
    choices |= {"lab": [-1.5, 2.5], "C": ["None", "NA"], "Y": np.linspace(-5, 15, 97)}
    records = pd.DataFrame({name: generator.choice(v, 3000) for name, v in choices.items()})
    stages = [(["age", "site"], "A"), ([], "B"), (["lab"], "C")]
    limits = cb.dtr_bounds(cb.DTR(stages, "Y", outcome_range=(-5, 15)), records)
    regime = {
        "A": lambda h: h["age"] == "old",
        "B": "y",
        "C": lambda h: "NA" if h["lab"] > 0 else "None",
    }
    followed = ((records.age == "old") == records.A) & (records.B == "y")
    followed &= (records.C == "NA") == (records.lab > 0)
    expected = [records.Y.where(followed, end).mean() for end in (-5, 15)]
    assert ends(limits.value(regime)) == pytest.approx(expected)
    assert limits.compare(regime, regime).confidence_interval() == (0, 0)


def test_an_unknown_outcome_widens_the_answer():
    records = {"X": [1, 1, 1, 0], "Y": ["lived", "died", None, "died"]}
    dtr = cb.DTR([([], "X")], "Y", levels={"Y": ["died", "lived"]})
    assert ends(cb.dtr_bounds(dtr, records, missing="unknown").value({"X": 1})) == (0.25, 0.75)


@pytest.mark.parametrize(
    ("regime", "message"),
    [
        ({"X1": 0}, "no rule for 'X2'"),
        ({"X1": 0, "x2": 0}, "Did you mean 'X2'"),
        ({"X1": 2, "X2": 0}, "2 is not a known value of X1"),
        ({"X1": lambda h: h["S2"], "X2": 0}, "'S2', which is not seen before X1"),
    ],
)
def test_a_bad_regime_is_refused(regime, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.dtr_bounds(design(), table(np.ones(32)), "n").value(regime)
