"""What people do by mistake, or as other programs taught them, gives no wrong answer."""

import json

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import pytest

import causalbrl as cb
from causalbrl.cli import main

TWO = [([], "a"), (["r"], "b")]
LEAVERS = pd.DataFrame(
    {
        "a": ["x"] * 10,
        "r": ["no"] * 6 + [None] * 4,
        "b": ["p"] * 2 + ["q"] * 4 + [None] * 4,
        "y": [1, 0] * 3 + [1] * 4,
    }
)


def test_na_in_a_text_outcome_is_a_gap_unless_it_is_listed(tmp_path):
    rows = "a,yes\n" * 40 + "a,no\n" * 20 + "a,NA\n" * 40 + "NA,yes\n" * 50 + "NA,no\n" * 50
    (path := tmp_path / "r.csv").write_text("drug,well\n" + rows)

    def ends(drug="a", **options):
        answer = cb.bounds(f"P(well=yes | do(drug={drug}))", "drug -> well", path, **options)
        return pytest.approx((answer.lower, answer.upper))

    with pytest.raises(cb.DataError, match=r"40 missing .*missing='unknown'.*'NA' is a value"):
        ends()
    assert ends(missing="unknown") == (0.4, 0.8)
    assert ends(missing="unknown", levels={"well": ["no", "yes"]}) == (0.4, 0.8)
    assert ends("NA", missing="unknown") == (0.5, 0.5)
    assert ends(levels={"well": ["no", "yes", "NA"]}) == (0.4, 0.4)


def test_na_at_a_later_stage_is_settled_by_levels(tmp_path):
    LEAVERS.to_csv(path := tmp_path / "r.csv", na_rep="NA")
    with pytest.raises(cb.DataError, match="may be a label or a gap"):
        cb.dtr_bounds(cb.DTR(TWO, "y", early_exit=True), path)
    dtr = cb.DTR(TWO, "y", {"r": ["no", "yes"], "b": ["p", "q"]}, early_exit=True)
    answer = cb.dtr_bounds(dtr, path).value({"a": "x", "b": "q"})
    assert (answer.lower, answer.upper) == pytest.approx((0.6, 0.8))


def test_those_who_left_had_no_treatment():
    limits = cb.dtr_bounds(cb.DTR(TWO, "y", {"r": ["no", "yes"]}, early_exit=True), LEAVERS)
    assert limits.safest().act({"a": "x", "r": "yes"}) == "q"
    gone = limits.table().query("`left before b` == True")
    assert gone[["r", "b"]].isna().all(axis=None)
    assert gone[["count", "lower"]].to_numpy().tolist() == [[10, 0.4], [4, 1]]


def test_the_advice_on_gaps_fits_the_call():
    with pytest.raises(cb.DataError, match=r"'r' has 4 missing.* drop-outs.*early_exit=True"):
        cb.dtr_bounds(cb.DTR(TWO, "y"), LEAVERS)
    with pytest.raises(cb.DataError, match=r"or use cb\.dtr_bounds with missing='unknown'"):
        cb.estimate(cb.DTR([([], "X")], "Y"), {"X": [0, 1], "Y": [1, None]})
    ages = {"age": np.arange(50) / 3, "X": [0, 1] * 25, "Y": [0, 1] * 25}
    with pytest.raises(cb.DataError, match="continuous="):
        cb.estimate(cb.DTR([(["age"], "X")], "Y"), ages)
    with pytest.raises(cb.DataError, match="Turn dates into numbers"):
        cb.binned({"day": ["2021-03-04"]}, quantiles={"day": 2})


@pytest.mark.parametrize(
    "test",
    [lambda r: r == "No", lambda r: r != "no ", lambda r: r == 0, bool, lambda r: r in ["NO"]],
)
def test_a_rule_that_could_never_tell_labels_apart_is_refused(test):
    dtr, regime = cb.DTR(TWO, "y"), {"a": "x", "b": lambda h: "p" if test(h["r"]) else "q"}
    for ask in (
        lambda: cb.dtr_bounds(dtr, LEAVERS[:6]).value(regime),
        lambda: dtr.recommend(regime, LEAVERS[:6]),
    ):
        with pytest.raises(cb.ModelError, match="A rule"):
            ask()


def test_a_learner_notices_a_misspelt_treatment_a_gap_and_a_table():
    levels = {"a": ["x", "z"], "r": ["no", "yes"], "b": ["p", "q"], "y": ["none", "bad"]}
    learner = cb.PSDTR(cb.DTR(TWO, "y", levels))
    assert learner.act({"name": "other keys are ignored"}) in levels["a"]
    with pytest.raises(cb.DataError, match="misspelt as 'A'"):
        learner.act({"A": "x", "R": "no"})
    with pytest.raises(cb.DataError, match=r"The value of y is missing\. It must"):
        learner.observe({"a": "x", "r": "no", "b": "p", "y": None})
    with pytest.raises(cb.DataError, match="one patient's"):
        learner.observe(LEAVERS)


def test_a_minimised_text_outcome_has_one_scale_everywhere(tmp_path):
    def program():
        given = pyro.sample("X", dist.Bernoulli(0.5))
        pyro.sample("pain", dist.Bernoulli(0.6 - 0.4 * given))

    scm = cb.SCM(program, "X -> pain", {"pain": ["none", "bad"]})
    cb.save(cb.DTR.from_scm(scm, ["X"], "pain", minimize=True), tmp_path / "file")
    best = scm.best_regime(dtr := cb.load(tmp_path / "file"))
    assert repr(scm.value(best)) == repr(scm.value({"X": 1}))
    assert repr(scm.value(best)).startswith("P(pain=bad) = 0.2")
    records = scm.sample(4000, seed=0)
    limits = cb.dtr_bounds(dtr, records)
    assert limits.value(limits.safest()).lower == pytest.approx(0.2, abs=0.03)
    assert cb.run(cb.BayesDTR(dtr, records), scm, episodes=200, seed=0).mean < 5
    with pytest.raises(cb.ModelError, match="reverse its levels"):
        cb.DTR([([], "X")], "pain", {"pain": ["bad", "none"]}, minimize=True)


def test_json_has_true_booleans(tmp_path, capsys):
    cb.datasets.calgb8923().to_csv(path := tmp_path / "trial.csv")
    line = "--weights n --stage induction --stage remission:second --outcome alive --gamma 2 --json"
    assert main(["regimes", str(path), *line.split()]) == 0
    assert json.loads(capsys.readouterr().out)["sharp"] is False


@pytest.mark.parametrize(("label", "typed"), [(1, "1"), ("1", 1), (">=65", ">= 65"), (True, "yes")])
def test_a_rule_that_takes_a_number_for_text_is_refused(label, typed):
    dtr = cb.DTR([(["S"], "X")], "Y")
    with pytest.raises(cb.ModelError, match="A rule compares"):
        dtr.recommend({"X": lambda h: h["S"] == typed}, {"S": [label]})
    assert dtr.recommend({"X": lambda h: h["S"] != label}, {"S": [label]})["X"].tolist() == [False]


def test_a_rule_sees_real_truth_values():
    rule = {"X": lambda h: {True: "a", False: "b"}[h["S"] is True]}
    assert cb.DTR([(["S"], "X")], "Y").recommend(rule, {"S": [True, False]})["X"].tolist() == [
        *"ab"
    ]
