"""What must not change an answer, and what may only narrow it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from random_models import Model

import causalbrl as cb

DIAGRAMS = [
    "Z -> X -> Y, X <-> Y",
    "Z -> X -> Y, Z -> Y",
    "Z -> X -> Y, Z -> Y, X <-> Y",
    "X -> Z -> Y, X <-> Y",
    "X -> Z -> Y, X -> Y, Z <-> Y",
]
QUERIES = [
    "P({Y}[{X}={x1}]={y1}) - P({Y}[{X}={x0}]={y1})",
    "P({Y}[{X}={x0}]={y1} | {X}={x1})",
    "P({Y}[{X}={x1}]={y1}, {Y}[{X}={x0}]={y0})",
    "P({Y}[{X}={x1}]={y1}) / P({Y}[{X}={x0}]={y1})",
]
PLAIN = {"X": "X", "Y": "Y", "x0": 0, "x1": 1, "y0": 0, "y1": 1}
seeds, diagrams = st.integers(0, 10**6), st.sampled_from(DIAGRAMS)


def ends(answer):
    return answer.lower, answer.upper


@given(diagrams, st.sampled_from(QUERIES), seeds)
def test_names_labels_and_order_change_nothing_and_counts_equal_their_rows(diagram, query, seed):
    counts = Model(diagram, seed, {"Z": 3}).sample(2000, seed)
    generator = np.random.default_rng(seed)
    names = dict(zip("XYZ", generator.permutation(["a b", "é", "X1"]).tolist(), strict=True))
    words = {name: generator.permutation(["None", "<b>", "z"]).tolist() for name in "XYZ"}
    rows = counts.loc[counts.index.repeat(counts.n)].sample(frac=1, random_state=seed)
    rows = pd.DataFrame(
        {names[n]: np.take(words[n], rows[n]) for n in generator.permutation(list("XYZ"))}
    )
    edges = generator.permutation(diagram.split(", "))
    renamed = ", ".join(edges).translate({ord(n): f'"{names[n]}"' for n in names})
    parts = {n: f'"{names[n]}"' for n in "XY"}
    parts |= {f"{n.lower()}{code}": f'"{words[n][code]}"' for n in "XY" for code in (0, 1)}
    levels = {names["Y"]: generator.permutation(words["Y"][:2]).tolist()}
    one = cb.bounds(query.format(**PLAIN), diagram, counts, "n")
    other = cb.bounds(query.format(**parts), renamed, rows, levels=levels)
    assert ends(other) == pytest.approx(ends(one), abs=1e-5)


@given(diagrams, st.sampled_from(QUERIES), seeds)
def test_more_assumptions_never_widen_a_bound(diagram, query, seed):
    model = Model(diagram, seed)
    one, zero = model.world(X=1)["Y"], model.world(X=0)["Y"]
    true = [
        f"P(Y[X=1]=0, Y[X=0]=1) <= {model.mean(one < zero) + 0.02}",
        f"E(Y[X=1]) >= {model.mean(one) - 0.05}",
        f"E(Y[X=0] | X=1) <= {model.mean(zero, model.world()['X'] == 1) + 0.01}",
    ]
    found = [
        ends(cb.bounds(query.format(**PLAIN), diagram, model.law(), "n", assumptions=true[:count]))
        for count in range(len(true) + 1)
    ]
    lowers, uppers = np.transpose(found)
    assert (lowers[1:] >= lowers[:-1] - 1e-5).all()
    assert (uppers[1:] <= uppers[:-1] + 1e-5).all()


@settings(max_examples=20)
@given(diagrams, st.booleans(), st.integers(-12, 18), st.sampled_from([0, -3, 1e6]), seeds)
@example(DIAGRAMS[0], False, -12, 0, 1)
@example(DIAGRAMS[2], True, 18, 1e6, 1)
def test_rescaling_an_outcome_rescales_its_bounds(diagram, among_untreated, power, shift, seed):
    model = Model(diagram, seed, {"Y": 3})
    counts, truth = (
        model.sample(10**5, seed),
        model.mean(model.world(X=1)["Y"] - model.world(X=0)["Y"]),
    )

    is_linear = (
        diagram == DIAGRAMS[0] and not among_untreated
    )  # other intervals' searches stop early

    def answer(unit, origin):
        found = cb.bounds(
            f"E(Y[X=1]{' | X=0' * among_untreated})",
            diagram,
            counts.assign(Y=(counts.Y + origin) * unit),
            "n",
            ranges={"Y": (origin * unit, (origin + 2) * unit)},
            assumptions=f"E(Y[X=1]) - E(Y[X=0]) <= {float((truth + 0.1) * unit)}",
        )
        back = [*ends(found), *(found.confidence_interval() if is_linear else ())]
        return found.sharp, np.array(back) / unit - origin

    scaled, plain = answer(10.0**power, shift), answer(1.0, 0)
    assert scaled[0] == plain[0]
    assert scaled[1] == pytest.approx(plain[1], abs=2e-5)


@given(seeds, st.sampled_from([None, 2.0]), st.floats(-9, 9), st.floats(-100, 100))
def test_bounds_on_regimes_ignore_order_and_follow_the_outcomes_scale(seed, gamma, power, shift):
    generator, unit = np.random.default_rng(seed), 10.0**power
    rows = pd.DataFrame(generator.integers(2, size=(300, 4)), columns=["S1", "X1", "S2", "X2"])
    rows["Y"] = generator.integers(5, size=300) / 4
    counts = rows.value_counts().reset_index().iloc[::-1, ::-1]
    counts = counts.assign(Y=(counts.Y + shift) * unit, X2=np.take(["b", "a"], counts.X2))
    stages = [(["S1"], "X1"), (["S2"], "X2")]
    plain = cb.dtr_bounds(cb.DTR(stages, "Y", outcome_range=(0, 1)), rows, gamma=gamma)
    design = cb.DTR(stages, "Y", {"S2": [1, 0]}, (shift * unit, (1 + shift) * unit))
    changed = cb.dtr_bounds(design, counts, "count", gamma=gamma)
    for one, other in (
        (
            plain.value({"X1": 1, "X2": lambda h: h["S2"]}),
            changed.value({"X1": 1, "X2": lambda h: "ba"[h["S2"]]}),
        ),
        (plain.value(plain.safest()), changed.value(changed.safest())),
    ):
        assert other.lower / unit - shift == pytest.approx(one.lower, abs=1e-9)
        assert other.sharp == one.sharp


def test_an_interval_keeps_to_what_the_assumptions_allow():
    counts = Model(DIAGRAMS[2], 3).sample(800, 0)
    effect = cb.queries.average_effect("X", "Y")
    answer = cb.bounds(effect, DIAGRAMS[2], counts, "n", assumptions="Y[X=1] >= Y[X=0]")
    assert answer.confidence_interval()[0] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("rarity", [1e-2, 1e-5, 1e-7])
def test_a_rare_condition_costs_no_precision(rarity):
    """Tian and Pearl's bounds on necessity, with nothing confounded."""
    treated, untreated = 3 * rarity, 2 * rarity
    law = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1]}
    law["n"] = [1 - untreated, untreated, 1 - treated, treated]
    query = "P(Y[X=0]=0, Y[X=1]=1) / (P(Y[X=1]=1, Y[X=0]=1) + P(Y[X=0]=0, Y[X=1]=1))"
    assert ends(cb.bounds(query, "X -> Y", law, "n")) == pytest.approx((1 / 3, 1), abs=1e-5)


def test_a_threshold_on_a_continuous_outcome_needs_no_range():
    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"X": generator.integers(2, size=500), "Y": generator.normal(50, 9, 500)})
    for diagram in "X -> Y, X <-> Y", "Z -> X -> Y, X <-> Y":
        records = rows.assign(Z=rows.X ^ (generator.random(500) < 0.3))
        direct = cb.bounds("P(Y > 52 | do(X=1))", diagram, records)
        cut = cb.bounds("P(Y=1 | do(X=1))", diagram, records.assign(Y=rows.Y > 52))
        assert ends(direct) == pytest.approx(ends(cut))


@pytest.mark.parametrize(
    ("event", "expected"),
    [("Y>50", (0, 0.4)), ("Y<50", (0.6, 1)), ("Y>12, Y<18", (0, 0.4)), ("Y>15", (0.48, 0.88))],
)
def test_a_number_may_fall_where_none_was_seen(event, expected):
    records = {"X": [0, 0, 1, 1], "Y": [10, 20, 10, 30], "n": [30, 10, 12, 48]}
    answer = cb.bounds(f"P({event} | do(X=1))", "X -> Y, X <-> Y", records, "n")
    assert (answer.lower, answer.upper) == pytest.approx(expected)
    assert np.ptp(answer.confidence_interval()) > 0.42


def test_an_experiments_column_in_another_case_is_not_left_out():
    records = {"W": [0, 0, 1, 1], "X": [0, 1, 0, 1], "Y": [0, 1, 1, 0]}
    trials = {"X": {"W": [0, 1], "X": [1, 1], "y": [1, 0]}}
    with pytest.raises(cb.DataError, match=r"no column 'Y'\. Did you mean 'y'"):
        cb.bounds("E(Y[X=1])", "W -> X -> Y, W -> Y, X <-> Y", records, experiments=trials)
