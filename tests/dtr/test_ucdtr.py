import math
import pickle

import cvxpy as cp
import numpy as np
import pytest
from causalbrl.models import alcohol, random_dtr
from hypothesis import given, settings
from hypothesis import strategies as st
from two_stages import design, random_model, table

import causalbrl as cb

ONE_STAGE = cb.DTR([([], "X")], "Y", levels={"X": ["a", "b"]})


@pytest.fixture(scope="module")
def binary():
    scm, dtr = random_dtr.scm("binary", 1), random_dtr.dtr("binary")
    return scm, dtr, cb.dtr_bounds(dtr, scm.sample(20_000, seed=0))


def test_the_radii_are_the_papers():
    learner = cb.UCDTR(design(), delta=0.1)
    for episode in range(2000):
        s2 = episode % 4 == 0
        learner.observe({"S1": 0, "X1": 1, "S2": s2, "X2": 0, "Y": s2 or episode % 4 == 1})
    mean_radius = math.sqrt(2 * math.log(2 * 2 * 4 * 4 * 2001 / 0.1) / 1500)
    assert learner.q_values({"S1": 0, "X1": 1, "S2": 0}) == pytest.approx(
        {0: 1 / 3 + mean_radius, 1: 1}
    )
    radius = learner.program({"S1": 0, "X1": 1}).param_dict["radius"].value
    assert radius == pytest.approx(math.sqrt(6 * 2 * math.log(2 * 2 * 2 * 2 * 2001 / 0.1) / 2000))


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from([0, 40, 3000]), st.booleans())
def test_the_compiled_plan_equals_the_cvxpy_one(seed, episodes, minimize):
    law, assigned = random_model(seed)
    dtr = design(minimize=minimize)
    limits = cb.dtr_bounds(dtr, table(np.round(law * 1e5)), "n")
    learners = [cb.UCDTR(dtr, limits, solver=solver) for solver in ("auto", "cvxpy")]
    for episode in (
        table(assigned)
        .sample(episodes, replace=True, weights="n", random_state=0)
        .to_dict("records")
    ):
        for learner in learners:
            learner.observe(episode)
    for s1 in 0, 1:
        greedy, stated = (learner.q_values({"S1": s1}) for learner in learners)
        assert greedy == pytest.approx(stated, abs=1e-7)
        optimum = learners[0].program({"S1": s1, "X1": 1}).solve(cp.HIGHS)
        assert greedy[1] == pytest.approx(1 - optimum if minimize else optimum, abs=1e-7)


def test_both_solvers_run_alike(binary):
    scm, dtr, limits = binary
    greedy, stated = (
        cb.run(cb.UCDTR(dtr, limits, solver=solver), scm, episodes=40, seed=0).curve
        for solver in ("auto", "cvxpy")
    )
    assert greedy == pytest.approx(stated)


def test_users_constraints_bind_until_the_data_contradict_them():
    learner = cb.UCDTR(ONE_STAGE, constraints=lambda p, h: [p[1] <= 0.1] * (h["X"] == "a"))
    assert learner.q_values({}) == pytest.approx({"a": 0.1, "b": 1})
    for _ in range(40):
        learner.observe({"X": "a", "Y": 1})
    assert [(found.history, found.dropped) for found in learner.conflicts] == [
        ({"X": "a"}, "constraints")
    ]
    assert learner.q_values({})["a"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (lambda p, h: [p[0] >= 2], "no distribution meets"),
        (lambda p, h: [cp.square(p[0]) >= 0.1], "convex"),
        (lambda p, h: [p[5] >= 0], "raised IndexError"),
    ],
)
def test_bad_constraints_are_refused(constraints, message):
    with pytest.raises(cb.ModelError, match=message):
        cb.UCDTR(ONE_STAGE, constraints=constraints)


def test_bounds_are_widened_and_dropped_when_online_data_contradict_them():
    limits = cb.dtr_bounds(ONE_STAGE, {"X": ["a", "b"], "Y": [0, 1], "n": [95, 5]}, "n")
    assert cb.UCDTR(ONE_STAGE, limits, widen=False).q_values({})["a"] == pytest.approx(0.05)
    learner = cb.UCDTR(ONE_STAGE, limits)
    assert 0.1 < learner.q_values({})["a"] < 0.15
    for _ in range(60):
        learner.observe({"X": "a", "Y": 1})
    assert [found.dropped for found in learner.conflicts] == ["bounds"]
    assert learner.q_values({})["a"] == 1


@pytest.mark.parametrize(
    ("episode", "message"),
    [
        ({"X": "c", "Y": 1}, "'c' is not a known value of X"),
        ({"X": "a", "Y": 0.5}, "not 0/1"),
        ({"X": "a", "Y": math.nan}, "nan"),
        ({"X": "a", "y": 1}, "no 'Y'"),
    ],
)
def test_a_refused_episode_changes_nothing(episode, message):
    learner = cb.UCDTR(ONE_STAGE, seed=0)
    before = pickle.dumps(learner.known)
    with pytest.raises(cb.DataError, match=message):
        learner.observe(episode)
    assert pickle.dumps(learner.known) == before


def test_a_learner_needs_levels_or_records():
    with pytest.raises(cb.ModelError, match="values of 'X' are not known"):
        cb.UCDTR(cb.DTR([([], "X")], "Y"))


def test_a_copy_goes_on_alike_and_apart():
    learner = cb.UCDTR(ONE_STAGE, seed=0)
    learner.act({})
    twins = learner.copy(), pickle.loads(pickle.dumps(learner)), learner
    for twin in twins:
        twin.observe({"X": "a", "Y": 1})
    assert len({(twin.episodes, *(twin.act({}) for _ in range(30))) for twin in twins}) == 1


def test_regret_is_the_shortfall_of_the_outcomes_from_the_best_regime():
    scm, dtr = alcohol.scm(), alcohol.dtr()
    result = cb.run(cb.UCDTR(dtr), scm, episodes=2000, trials=200, seed=0)
    gap = result.total_reward + result.regret - 2000 * scm.value(scm.best_regime(dtr))
    assert abs(gap.mean()) < 4 * gap.std() / math.sqrt(200)


def test_threads_do_not_change_the_regret(binary):
    scm, dtr, limits = binary
    learner = cb.UCDTR(dtr, limits)
    one, two = (cb.run(learner, scm, episodes=500, trials=9, seed=0, workers=n) for n in (1, 2))
    assert (one.curve == two.curve).all()


def test_regret_on_random_models_is_near_the_papers_and_bounds_lower_it():
    """The paper's figure has about 590 and 475 at 11,000 episodes, on models of its own."""
    dtr, regrets = random_dtr.dtr("binary"), []
    for seed in range(25):
        scm = random_dtr.scm("binary", seed)
        learners = cb.UCDTR(dtr), cb.UCDTR(dtr, cb.dtr_bounds(dtr, scm.sample(20_000, seed)))
        regrets.append([cb.run(each, scm, episodes=11_000, seed=seed).mean for each in learners])
    without, with_bounds = np.mean(regrets, axis=0)
    assert (without, with_bounds) == pytest.approx((590, 475), rel=0.2)
    assert with_bounds < 0.9 * without


@pytest.mark.parametrize(
    "status", [*cp.settings.INACCURATE, *cp.settings.INF_OR_UNB, *cp.settings.ERROR, None]
)
def test_only_an_optimal_solve_passes(monkeypatch, status):
    def solve(problem, **options):
        if status is None:
            raise cp.SolverError("out of memory")
        problem._status, problem._value = status, 0.5

    learner = cb.UCDTR(cb.DTR([([], "X")], "Y", {"X": [0, 1]}), solver="cvxpy")
    monkeypatch.setattr(cp.Problem, "solve", solve)
    with pytest.raises(cb.CausalBRLError, match="optimistic program"):
        learner.act({})


def test_constraints_may_bring_variables_of_their_own_but_no_unset_numbers():
    def hope(constraints):
        return cb.UCDTR(cb.DTR([([], "X")], "Y", {"X": [0, 1]}), constraints=constraints).q_values(
            {}
        )

    assert hope(lambda p, _: [p[1] == 0.3 * cp.Variable(integer=True)])[0] == pytest.approx(0.9)
    assert hope(lambda p, _: (p[at] <= 0.6 for at in range(2)))[0] == pytest.approx(0.6)
    for unset in cp.Parameter(), np.nan:
        with pytest.raises(cb.CausalBRLError):
            hope(lambda p, _, limit=unset: [p[1] <= limit])
