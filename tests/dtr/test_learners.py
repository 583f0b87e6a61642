"""What every learner must do, and what BayesDTR must do better."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
from causalbrl.models import alcohol, cancer, random_dtr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from two_stages import design, random_model, table

import causalbrl as cb
from causalbrl.cli import main
from causalbrl.reproduce.dtr import LEARNERS, regrets

ONE_STAGE = cb.DTR([([], "X")], "Y", levels={"X": ["a", "b"]})


@pytest.fixture(scope="module")
def clinic():
    scm = alcohol.scm()
    return scm, alcohol.dtr(), scm.sample(5000, seed=0)


def treat(learner, patients):
    given = []
    for patient in patients.to_dict("records"):
        history = {"severity": patient["severity"]}
        history |= {"first": learner.act(history), "response": patient["response"]}
        history["second"] = learner.act(history)
        learner.observe(history | {"abstinent": patient["abstinent"]})
        given.append((history["first"], history["second"]))
    return given


@pytest.mark.parametrize("name", LEARNERS)
class TestEveryLearner:
    def test_a_copy_goes_on_alike_whatever_is_refused_or_asked(self, name, clinic):
        _, dtr, records = clinic
        learner = LEARNERS[name](dtr, records)
        treat(learner, records[:30])
        twins = learner.copy(), pickle.loads(pickle.dumps(learner))
        episode = records.iloc[0].to_dict()
        for fault, message in ({"second": "swap"}, "'swap'"), ({"abstinent": 1.5}, "1.5, outside"):
            with pytest.raises(cb.DataError, match=message):
                learner.observe(episode | fault)
        learner.regime()
        assert (
            treat(learner, records[:200])
            == treat(twins[0], records[:200])
            == treat(twins[1], records[:200])
        )

    @pytest.mark.parametrize("minimize", [False, True])
    def test_it_finds_the_best_regime_among_the_available_treatments(self, name, minimize):
        scm, allowed = random_dtr.scm("binary", 4), "S1 == 0 or X2 == 0"
        dtr = design(minimize=minimize, available={"X2": lambda h: [0] if h["S1"] else [0, 1]})
        learner = LEARNERS[name](dtr, scm.sample(500, seed=0).query(allowed))
        assert np.isfinite(cb.run(learner, scm, episodes=500, seed=0).regret).all()
        assert {learner.act({"S1": 1, "X1": 0, "S2": 0}) for _ in range(20)} == {0}
        with pytest.raises(cb.DataError, match="X2=1 is not available after S1=1"):
            learner.observe(dict.fromkeys(dtr.variables, 1))
        for seed, (first, second) in enumerate(np.ndindex(2, 2)):
            trial = scm.sample(3000, seed, do={"X1": first, "X2": second}).query(allowed)
            for episode in trial.to_dict("records"):
                learner.observe(episode)
        best = scm.value(scm.best_regime(dtr))
        assert scm.value(learner.regime()) == pytest.approx(best, abs=0.01)

    def test_every_trial_starts_from_the_learner_as_it_stands(self, name):
        scm, dtr = random_dtr.scm("strong", 1), design()
        learner = LEARNERS[name](dtr, scm.sample(100, seed=0))
        for episode in scm.sample(400, seed=1).to_dict("records"):
            learner.observe(episode)
        for state in 0, 1:
            learner.act({"S1": state})
        runs = (cb.run(learner, scm, episodes=3000, trials=8, seed=0, workers=n) for n in (1, 2))
        assert (next(runs).curve == next(runs).curve).all()

    def test_a_tree_past_the_limit_is_refused_with_its_size(self, name):
        stages = [([f"S{k}"], f"X{k}") for k in range(9)]
        dtr = cb.DTR(stages, "Y", {f"{kind}{k}": [0, 1, 2] for kind in "SX" for k in range(9)})
        with pytest.raises(cb.LimitError, match="387,420,489 possible histories"):
            LEARNERS[name](dtr, pd.DataFrame(0, [0], dtr.variables))


def test_posterior_sampling_picks_a_treatment_as_often_as_it_is_best():
    learner = cb.PSDTR(ONE_STAGE, seed=0)
    for treatment, outcome in [("a", 1), ("a", 1), ("a", 0), ("b", 0), ("b", 1)]:
        learner.observe({"X": treatment, "Y": outcome})
    is_best = stats.beta(3, 2).expect(stats.beta(2, 2).cdf)
    assert np.mean([learner.act({}) == "a" for _ in range(8000)]) == pytest.approx(
        is_best, abs=0.02
    )


def test_uniform_assignment_has_the_regret_of_a_coin():
    scm, dtr = random_dtr.scm("binary", 2), random_dtr.dtr("binary")
    coin = dict.fromkeys(dtr.treatments, {0: 0.5, 1: 0.5})  # noqa: RUF024
    shortfall = scm.value(scm.best_regime(dtr)) - scm.value(coin)
    assert cb.run(cb.UniformDTR(dtr), scm, episodes=10**6, seed=0).mean == pytest.approx(
        1e6 * shortfall, rel=0.01
    )


def test_a_users_own_learner_runs_and_the_compiled_loop_matches_stepping(clinic):
    class Wrapper:
        def __init__(self, inner):
            self.inner, self.dtr = inner, inner.dtr

        def act(self, history):
            return self.inner.act(history)

        def observe(self, episode):
            self.inner.observe(episode)

    scm, dtr, records = clinic
    learner = cb.BayesDTR(dtr, records)  # its index has no ties here, so only the patients matter
    compiled, stepped = (
        cb.run(own, scm, episodes=400, trials=2, seed=0) for own in (learner, Wrapper(learner))
    )
    assert stepped.curve == pytest.approx(compiled.curve)
    assert stepped.total_reward == pytest.approx(compiled.total_reward)


def test_each_trial_of_a_users_learner_draws_afresh():
    class Coin:
        def __init__(self):
            self.dtr, self.generator = random_dtr.dtr(), random.Random(0)

        def act(self, history):
            return self.generator.randrange(2)

        def observe(self, episode):
            assert set(episode) == set(self.dtr.variables)

    scm = random_dtr.scm("binary", 2)
    own, ours = (
        cb.run(each, scm, episodes=1, trials=3000, seed=0)
        for each in (Coin(), cb.UniformDTR(Coin().dtr))
    )
    assert own.mean == pytest.approx(ours.mean, rel=0.1)


@pytest.mark.parametrize(
    ("family", "shape"),
    [("binary", {}), ("strong", {"stages": 3}), ("binary", {"continuous": True})],
)
def test_bayes_dtr_has_less_regret_than_posterior_sampling(family, shape):
    models = (random_dtr.scm(family, seed, **shape) for seed in range(8))
    results = regrets(random_dtr.dtr(family, **shape), models, ["BayesDTR", "PSDTR"], episodes=3000)
    assert results["BayesDTR"].mean < 0.8 * results["PSDTR"].mean


@pytest.mark.parametrize(("others", "view"), [(0.3, "the same"), (0.8, "better off")])
def test_bayes_dtr_learns_whom_the_records_stand_for(others, view):
    sites, generator = list(range(12)), np.random.default_rng(0)
    dtr = cb.DTR([(["S"], "X")], "Y")
    records = pd.DataFrame(
        [(s, x, y, 300 if y else 700) for s in sites for x in (0, 1) for y in (0, 1)],
        columns=[*"SXYn"],
    )
    learner = cb.BayesDTR(dtr, records, "n")
    for site, treatment, draw in zip(
        *generator.integers([[12], [2], [1000]], size=(3, 6000)), strict=True
    ):
        learner.observe({"S": site, "X": treatment, "Y": draw < 500 * (0.3 + others)})
    assert learner.trust()[view] > 0.9


def test_the_cancer_simulator_gives_the_trials_rates_and_its_records_do_not():
    scm = cancer.scm()
    assert scm.evaluate("P(remission=1 | do(induction=2))") == pytest.approx(106 / 195)
    treated = "do(induction=1, second='arm 1')"
    assert scm.evaluate(f"P(alive=1 | {treated}, remission=1)") == pytest.approx(28 / 37)
    assert scm.evaluate(f"P(alive=1 | {treated}, remission=0)") == pytest.approx(13 / 94)
    assert scm.evaluate("E(alive | induction=2)") < scm.evaluate("E(alive | induction=1)")
    assert scm.best_regime(cancer.dtr()).act({}) == 2


def test_one_command_draws_the_regret_curves(tmp_path, capsys):
    assert main(["reproduce", "dtr", "--trials", "2", "--output", str(tmp_path)]) == 0
    assert "PSDTR, records pooled" in capsys.readouterr().out
    assert (tmp_path / "regret.png").stat().st_size > 10_000


@given(st.integers(0, 10**6))
def test_lemma_one(seed):
    """A causal gap between successive histories is at most the observational one."""
    law, assigned = random_model(seed)
    seen, forced = law.sum(axis=(3, 4)), assigned[:, :, :, 0].sum(axis=-1)
    assert (
        forced - forced.sum(2, keepdims=True) <= seen - seen.sum(2, keepdims=True) + 1e-12
    ).all()
    assert (
        assigned - assigned.sum(4, keepdims=True) <= law - law.sum(4, keepdims=True) + 1e-12
    ).all()


@pytest.mark.parametrize(
    "history", [{"S1": 1, "X1": 0, "S2": 1}, {"S1": 0, "X1": 1, "S2": 1, "X2": 0}]
)
def test_theorem_six_gives_two_models_with_the_same_records_that_attain_a_row(history):
    law = table(random_model(3)[0])
    limits = cb.dtr_bounds(design(), law, "n")
    rows = limits.table()
    row = rows[(rows[list(history)] == pd.Series(history)).all(axis=1)].iloc[0]
    query = "E(Y | do(X1=1, X2=0), S1=0, S2=1)" if "X2" in history else "P(S2=1 | do(X1=0), S1=1)"
    models = cb.theory.attaining_models(limits, history)
    assert [model.evaluate(query) for model in models] == pytest.approx([row.lower, row.upper])
    for model in (*models, *cb.theory.indistinguishable_models(limits, {"X1": 1, "X2": 1})):
        found = [
            model.evaluate("P(S1={}, X1={}, S2={}, X2={}, Y={})".format(*cell))
            for cell in np.ndindex(*[2] * 5)
        ]
        assert found == pytest.approx(law.n.tolist(), abs=1e-7)


def test_the_regret_bounds_hold_and_tight_causal_bounds_lower_them():
    scm, dtr = random_dtr.scm("binary", 0), random_dtr.dtr("binary")
    regret = cb.run(cb.UCDTR(dtr), scm, episodes=10_000, trials=20, seed=0).regret.max()
    assert cb.theory.regret_lower_bound(dtr, 10_000) < regret < cb.theory.regret_bound(dtr, 10_000)
    limits = cb.dtr_bounds(ONE_STAGE, {"X": ["a", "b", "b", "b"], "Y": [0, 0, 1, 1]})
    deviation = 4 * np.sqrt(100 * np.log(4000))
    assert cb.theory.regret_bound(ONE_STAGE, 100, bounds=limits) == pytest.approx(75 + deviation)
