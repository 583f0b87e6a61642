import numpy as np
import pytest
from causalbrl.models import chain, paint_polish, queueing
from hypothesis import given
from hypothesis import strategies as st

import causalbrl as cb
from causalbrl import theory


def brute_force(counts, rewards, state, horizon, discount):
    """Equation 2, as it is written."""
    best = -np.inf if horizon else 0.0
    for action in range(counts.shape[1] if horizon else 0):
        value = 0.0
        for arrival, chance in enumerate(counts[state, action] / counts[state, action].sum()):
            after = counts.copy()
            after[state, action, arrival] += 1
            later = brute_force(after, rewards, arrival, horizon - 1, discount)
            value += chance * (rewards[state, action, arrival] + discount * later)
        best = max(best, value)
    return best


@st.composite
def flat_problems(draw):
    states, generator = draw(st.integers(2, 3)), np.random.default_rng(draw(st.integers(0, 999)))
    concentration = draw(st.sampled_from([1e-3, 0.3, 2.0]))
    seen = generator.integers([[states], [2], [states]], size=(3, draw(st.integers(0, 8))))
    counts = np.full((states, 2, states), concentration)
    np.add.at(counts, tuple(seen), 1)
    prior = cb.MDPPrior.flat(states, 2, concentration).update(*seen)
    return prior, counts, generator.random(counts.shape)


@given(flat_problems(), st.integers(1, 4), st.sampled_from([0, 0.9, 1]))
def test_lemma_4_1_bolt_and_beb_are_optimistic(problem, horizon, discount):
    prior, counts, rewards = problem
    exact = theory.bayes_optimal_value(prior, rewards, 0, horizon, discount)
    assert exact == pytest.approx(brute_force(counts, rewards, 0, horizon, discount))
    bolt = cb.BOLT(prior, rewards, theory.optimistic_eta(horizon), discount, horizon=horizon)
    beb = cb.BEB(
        prior, rewards, theory.optimistic_beta(horizon, discount), discount, horizon=horizon
    )
    assert min(bolt.q_values()[0].max(), beb.q_values()[0].max()) >= exact - 1e-12


def test_without_optimism_the_lemma_fails():
    prior = cb.MDPPrior.flat(1, 2, rewards=[0, 1])
    exact = theory.bayes_optimal_value(prior, None, 0, 2, 1)
    assert exact == pytest.approx(0.5 + 0.5 * 0.75 + 0.5 * 0.5)  # stay after a win, else switch
    assert cb.BOLT(prior, None, 0, 1, horizon=2).q_values().max() < exact


def test_the_bayes_optimal_agent_earns_its_value_in_worlds_from_its_prior():
    prior, totals = cb.MDPPrior.flat(1, 2, rewards=[0, 1]), []
    agent = cb.BayesOptimal(prior, horizon=6, discount=1)
    for seed in range(300):
        totals.append(cb.run(agent, prior.sample_mdp(seed=seed), 6, seed=seed + 1000).mean)
    value = theory.bayes_optimal_value(prior, None, 0, 6, 1)
    assert abs(np.mean(totals) - value) < 3 * np.std(totals) / np.sqrt(300) < value - 3


def test_a_policys_exact_bayesian_value_is_its_mean_over_the_posterior():
    posterior = queueing.prior().update([3, 3, 4], ["fast"] * 3, [3, 3, 4])  # all ambiguous
    policy = ["slow"] * 3 + ["fast"] * 8
    value = lambda **more: theory.bayesian_value(posterior, queueing.reward, policy, 3, **more)  # noqa: E731
    exact, drawn = value(horizon=6), value(horizon=6, draws=500, seed=0)
    assert exact.exact
    assert abs(exact - drawn) < drawn.error < 0.1


def test_the_bayesian_value_is_not_the_value_in_the_mean_model():
    prior = cb.MDPPrior.sparse([[[1, 1]], [[0, 1]]])  # it stays, and earns 1, with a uniform chance
    value = theory.bayesian_value(prior, [[1], [0]], [0, 0], 0, 0.9, draws=600, seed=0)
    assert abs(value + np.log(0.1) / 0.9) < value.error < 0.3  # ∫ dp / (1 − 0.9p), and not 1.82


@given(st.floats(1e-6, 5), st.floats(0.01, 0.999))
def test_the_horizon_is_the_first_whose_tail_is_small(epsilon, discount):
    steps = theory.horizon(epsilon, discount)
    assert discount**steps / (1 - discount) <= epsilon * (1 + 1e-9)
    assert steps == 1 or discount ** (steps - 1) / (1 - discount) > epsilon * (1 - 1e-9)


def test_the_sample_complexities_differ_as_the_two_theorems_say():
    sizes = 5, 2, 0.1, 0.9
    steps = theory.horizon(0.05, 0.9)
    bolt = theory.bolt_sample_complexity(*sizes)
    assert bolt == pytest.approx(10 * steps**2 / (0.1 * 0.1) ** 2 * np.log(200))
    assert theory.beb_sample_complexity(*sizes) == pytest.approx(4 * steps**2 * bolt)


def test_exact_planning_refuses_what_is_too_large(monkeypatch):
    monkeypatch.setattr("causalbrl.mdp.lookahead.MOST_WORK", 20_000)
    assert theory.bayes_optimal_value(chain.prior("tied"), chain.reward, 0, 20) > 0
    with pytest.raises(cb.LimitError, match="shorter horizon"):
        cb.BayesOptimal(paint_polish.prior(), paint_polish.reward, horizon=30).act(("---",))
