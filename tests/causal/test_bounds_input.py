"""Tables and questions as people bring them: each gives the clean answer, or names its fault."""

from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import Model

import causalbrl as cb

EFFECT = "P(Y=1 | do(X=1)) - P(Y=1 | do(X=0))"
parse = cb.CausalDiagram.parse
INSTRUMENT, BOW = parse("Z -> X -> Y, X <-> Y"), parse("X -> Y, X <-> Y")
LIPID = cb.datasets.cholestyramine().set_axis(["Z", "X", "Y", "n"], axis=1)
PUBLISHED = pytest.approx((0.3913, 0.7792), abs=5e-5)


def ends(answer):
    return answer.lower, answer.upper


def instrument_counts(*counts):
    return pd.DataFrame(product((0, 1), repeat=3), columns=["Z", "X", "Y"]).assign(n=counts)


@pytest.mark.parametrize(
    "labels",
    [
        ("placebo", "drug"),
        (1, 2),
        (False, True),
        ("0", "1"),
        ("no dose", 'the "full" one'),
        (-0.5, 2.5),
    ],
)
def test_any_labels_serve(labels):
    records = LIPID.assign(**{name: [labels[code] for code in LIPID[name]] for name in "ZXY"})
    query = cb.queries.average_effect("X", "Y", labels[1], labels[0], event=labels[1])
    assert ends(cb.bounds(query, INSTRUMENT, records, "n")) == PUBLISHED


@pytest.mark.parametrize(
    "names", [("X1", "X", "X11"), ("E", "P", "do"), ("sent a letter", "took it", "got well")]
)
def test_any_names_serve(names):
    z, x, y = names
    diagram = parse(f"{z} -> {x} -> {y}, {x} <-> {y}")
    records = LIPID.set_axis([*names, "n"], axis=1)
    for query in cb.queries.average_effect(x, y), f"P({y}=1 | do({x}=1)) - P({y}=1 | do({x}=0))":
        assert ends(cb.bounds(query, diagram, records, "n")) == PUBLISHED


def test_latent_mediators_and_latents_with_parents_are_projected_out():
    edges = [
        ("Z", "dose"),
        ("dose", "X"),
        ("X", "M"),
        ("M", "Y"),
        ("G", "U"),
        ("U", "X"),
        ("U", "M"),
    ]
    diagram = cb.CausalDiagram(nx.DiGraph(edges), ["dose", "M", "U", "G"])
    assert ends(cb.bounds(EFFECT, diagram, LIPID, "n")) == PUBLISHED


def test_proportions_unused_columns_and_empty_levels_change_nothing():
    shares = LIPID.assign(n=LIPID.n / LIPID.n.sum() * 0.999, note=np.nan)
    answer = cb.bounds(EFFECT, INSTRUMENT, shares, "n", levels={"Z": [0, 1, 2], "X": [0, 1, 9]})
    assert ends(answer) == PUBLISHED
    assert "no confidence interval" in repr(answer)
    unseen = cb.bounds("P(Y=1 | do(X=9))", INSTRUMENT, LIPID, "n", levels={"X": [0, 1, 9]})
    assert ends(unseen) == pytest.approx((0, 1))


def test_a_level_seen_in_one_arm_only_leaves_its_share_unknown():
    records = {"W": ["a", "a", "b"], "X": [0, 1, 0], "Y": [0, 1, 1], "n": [40, 40, 20]}
    diagram = parse("W -> X -> Y, W -> Y")
    assert ends(cb.bounds(EFFECT, diagram, records, "n")) == pytest.approx((0.6, 0.8))
    assert ends(cb.bounds(f"1 * ({EFFECT})", diagram, records, "n")) == pytest.approx((0.6, 0.8))


def test_an_outcome_that_never_occurred_could_have():
    assert ends(cb.bounds("P(Y=1 | do(X=1))", BOW, {"X": [0, 1], "Y": [0, 0]})) == (0, 0.5)
    with pytest.raises(cb.DataError, match=r"holds only 'no'.*levels="):
        cb.bounds("P(Y=no | do(X=1))", BOW, {"X": [0, 1], "Y": ["no", "no"]})


def test_text_has_an_order_only_once_it_is_declared():
    records = LIPID.assign(Y=LIPID.Y.map({0: "worse", 1: "better"}))
    arguments = "P(Y[X=1] > worse) - P(Y[X=0] > worse)", BOW, records, "n"
    with pytest.raises(cb.ModelError, match="no order"):
        cb.bounds(*arguments)
    answer = cb.bounds(*arguments, {"Y": ["worse", "better"]}, assumptions=["Y[X=1] >= Y[X=0]"])
    assert ends(answer) == pytest.approx((0, (158 + 52 + 78) / 337))


def test_a_bare_word_may_be_a_variable():
    answer = cb.bounds("P(Y[X=1]=1)", BOW, LIPID, "n", assumptions=["Y[X=1] >= Y"])
    assert answer.lower == pytest.approx((14 + 12 + 78) / 337)


@pytest.fixture(scope="module")
def scores():
    generator = np.random.default_rng(0)
    frail, z = generator.random(4000), generator.integers(2, size=4000)
    x = (generator.random(4000) < z * (1 - 0.5 * frail)).astype(int)
    return pd.DataFrame(
        {"Z": z, "X": x, "Y": 50 + 10 * x - 30 * frail + generator.uniform(-5, 5, 4000)}
    )


def test_a_numeric_outcome_is_bounded_through_its_range(scores):
    arm, ranges = scores[scores.Z == 1], {"Y": (0, 100)}
    answer = cb.bounds("E(Y | do(X=1))", INSTRUMENT, scores, ranges=ranges)
    assert ends(answer) == pytest.approx([arm.Y.where(arm.X == 1, end).mean() for end in (0, 100)])
    low, high = answer.confidence_interval()
    assert answer.lower - 5 < low < answer.lower < 45 < answer.upper < high < answer.upper + 5
    for query in "P(Y > 47 | do(X=1))", "1 * P(Y > 47 | do(X=1))":
        tail = cb.bounds(query, BOW, scores, ranges=ranges)
        assert tail.lower == pytest.approx(((scores.X == 1) & (scores.Y > 47)).mean())
        assert tail.sharp
    helped = cb.bounds("E(Y[X=1])", BOW, scores, ranges=ranges, assumptions="Y[X=1] >= Y[X=0]")
    assert helped.lower == pytest.approx(scores.Y.mean())


def test_a_mean_needs_a_range_unless_it_is_identified(scores):
    with pytest.raises(cb.DataError, match="ranges="):
        cb.bounds("E(Y | do(X=1))", INSTRUMENT, scores)
    with pytest.raises(cb.DataError, match=r"not a number within its range \(0, 50\)"):
        cb.bounds("E(Y | do(X=1))", INSTRUMENT, scores, ranges={"Y": (0, 50)})
    answer = cb.bounds("E(Y | do(Z=1))", parse("Z -> Y"), scores)
    assert answer.lower == pytest.approx(scores.Y[scores.Z == 1].mean())
    with pytest.raises(cb.DataError, match="ranges="):
        answer.confidence_interval()


@pytest.mark.parametrize("diagram", [BOW, INSTRUMENT])
def test_unknown_outcomes_could_have_been_anything(diagram):
    records = pd.concat([LIPID, pd.DataFrame({"Z": [1], "X": [1], "Y": [np.nan], "n": [20]})])
    arguments = "P(Y=1 | do(X=1))", diagram
    filled = [cb.bounds(*arguments, records.fillna(y), "n") for y in (0, 1)]
    answer = cb.bounds(*arguments, records, "n", missing="unknown")
    assert ends(answer) == pytest.approx((filled[0].lower, filled[1].upper))
    with pytest.raises(cb.DataError, match="'Y' has 1 missing value"):
        cb.bounds(*arguments, records, "n")


def test_a_misfit_within_noise_is_shown_and_one_beyond_it_is_refused():
    counts = np.array([52, 18, 15, 15, 18, 52, 15, 15])
    answer = cb.bounds(EFFECT, INSTRUMENT, instrument_counts(*counts), "n")
    assert 0.01 < answer.misfit <= 0.04 + 1e-6
    assert answer.lower <= answer.upper
    with pytest.raises(cb.ContradictionError, match="instrumental inequality for Z on X, Y"):
        cb.bounds(EFFECT, INSTRUMENT, instrument_counts(*counts * 1000), "n")


def test_the_assumption_at_fault_is_named():
    assumptions = ["X[Z=1] >= X[Z=0]", "Y[X=1] <= Y[X=0]"]
    with pytest.raises(
        cb.ContradictionError, match=r"contradict the assumption 'Y\[X=1\] <= Y\[X=0\]', by"
    ):
        cb.bounds(EFFECT, INSTRUMENT, LIPID, "n", assumptions=assumptions)


def test_a_missing_edge_is_named():
    records = Model("X -> M -> Y, X -> Y", 0).sample(50_000, seed=0)
    with pytest.raises(cb.ContradictionError, match="Y is independent of X given M="):
        cb.bounds(EFFECT, parse("X -> M -> Y"), records, "n")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"query": "P(y=1 | do(X=1))"}, "no variable 'y'. Did you mean 'Y'"),
        ({"query": "P(Y=1 | do(X=yes))"}, "'yes' is not a value of X"),
        ({"query": "P(Y=1 | do(X=1)) +* 2"}, "character 19"),
        ({"query": "P(Y=1 | Z=0, X=1)"}, "conditions on Z=0, X=1, which cannot happen"),
        ({"query": "P(Y=1 | X[Z=0]=1, X[Z=1]=1)"}, "cannot happen"),
        ({"query": "P(Y[X=Z[X=0]]=1)"}, "its own value"),
        ({"records": LIPID.rename(columns={"Z": "z"})}, "no column 'Z'. Did you mean 'z'"),
        ({"assumptions": ["Y[X=1] => Y[X=0]"]}, "Assumptions look like"),
        ({"assumptions": ["P(Y[X=1]=1) >= 2"]}, "contradict the assumption"),
        ({"levels": {"x": [0, 1]}}, "Did you mean 'X'"),
        ({"levels": {"X": [1, 2]}}, "0 is not a known value of X"),
        ({"experiments": {"X": LIPID[["X", "n"]]}}, "records no other variable"),
        ({"diagram": [("X", "Y")]}, "CausalDiagram is needed here"),
        ({"diagram": parse("Z -> X -> Y", latent=["X"])}, "'X' is latent"),
    ],
)
def test_a_bad_question_is_refused(changes, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.bounds(
            **{"query": EFFECT, "diagram": INSTRUMENT, "records": LIPID, "weights": "n"} | changes
        )


@pytest.mark.parametrize("values", [np.linspace(0, 1, 40), np.arange(400)])
def test_a_continuous_covariate_is_refused_with_how_to_bin_it(values):
    records = pd.DataFrame({"Z": values, "X": 0, "Y": 1})
    with pytest.raises(cb.DataError, match=r"'Z' has .* looks continuous.*cb.binned"):
        cb.bounds(EFFECT, INSTRUMENT, records)


def test_a_problem_past_the_limit_is_refused():
    records = pd.DataFrame(product(range(12), repeat=3), columns=["Z", "X", "Y"])
    with pytest.raises(cb.LimitError, match=r"10\^26 response types"):
        cb.bounds(EFFECT, INSTRUMENT, records)


def test_side_effects_that_make_it_too_large_are_left_out():
    generator = np.random.default_rng(0)
    records = LIPID.loc[LIPID.index.repeat(LIPID.n)]
    records = records.assign(**{f"S{k}": generator.integers(9, size=337) for k in range(8)})
    edges = ", ".join(f"X -> S{k}, U -> S{k}" for k in range(8))
    answer = cb.bounds(EFFECT, parse(f"Z -> X -> Y, U -> X, U -> Y, {edges}", ["U"]), records)
    assert ends(answer) == PUBLISHED
    assert not answer.sharp


PIECES = [
    "P(",
    "E(",
    ")",
    "Y",
    "X",
    "=1",
    "=0",
    "[X=1]",
    "|",
    "do(",
    ",",
    "-",
    "/",
    "0",
    ">",
    "Y[X=0]",
    "P(Y=1)",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=9), st.booleans())
def test_any_text_gives_an_answer_or_our_error(pieces, as_assumption):
    text = "".join(pieces)
    query, assumptions = (EFFECT, [text]) if as_assumption else (text, [])
    try:
        answer = cb.bounds(query, BOW, LIPID, "n", assumptions=assumptions)
    except cb.CausalBRLError:
        return
    assert answer.lower <= answer.upper
