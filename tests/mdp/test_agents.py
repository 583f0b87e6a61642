import tracemalloc
from itertools import product

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from causalbrl.models import chain, grid
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.special import expit

import causalbrl as cb
from causalbrl.mdp.dense import Dense
from causalbrl.mdp.patience import Patient

REWARDS = np.fromfunction(np.vectorize(chain.reward), (5, 2, 5), dtype=int)
transitions = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1), st.integers(0, 4)))


@pytest.fixture(scope="module")
def full():
    return chain.prior("full")


def optimal_q(chances, rewards, bonus=0.0):
    """Plain value iteration. `chances` is (S, A, models, S), and the best model counts."""
    values = np.zeros(len(chances))
    for _ in range(600):
        q = (chances * (rewards + 0.95 * values)[:, :, None]).sum(-1).max(-1) + bonus
        values = q.max(axis=1)
    return q


def taught(agent, seen):
    counts = np.full((5, 2, 5), 0.2)
    for transition in seen:
        agent.observe(*transition)
        counts[transition] += 1
    return counts


@given(transitions, st.floats(0, 200))
def test_bolt_equals_the_papers_mdp_over_actions_and_fictitious_states(full, seen, eta):
    agent = cb.BOLT(full, REWARDS, eta, tolerance=1e-10)
    boosted = taught(agent, seen)[:, :, None] + eta * np.eye(5)
    expected = optimal_q(boosted / boosted.sum(-1, keepdims=True), REWARDS)
    assert agent.q_values() == pytest.approx(expected, abs=1e-7)


@given(transitions, st.floats(0, 200))
def test_beb_adds_its_bonus_to_the_mean_model(full, seen, beta):
    agent = cb.BEB(full, REWARDS, beta, tolerance=1e-10)
    counts = taught(agent, seen)
    total = counts.sum(-1)
    expected = optimal_q((counts / total[..., None])[:, :, None], REWARDS, beta / (1 + total))
    assert agent.q_values() == pytest.approx(expected, abs=1e-7)


@given(st.integers(0, 999), st.integers(1, 20), st.integers(1, 3), st.sampled_from([0, 3, None]))
def test_side_by_side_sweeps_keep_within_half_the_plain_error(seed, states, actions, eta):
    generator, shape = np.random.default_rng(seed), (states, actions, states)
    possible = generator.random(shape) < 0.7
    possible[:, 1:] &= generator.random((states, actions - 1, 1)) < 0.8
    possible[:, 0, 0] = True
    rewards, counts = generator.normal(-seed % 3 - 1, size=shape), 0.5 * possible
    agent = cb.BOLT(cb.MDPPrior.sparse(possible, 0.5), rewards, eta, tolerance=0.001)
    assert isinstance(agent.knowledge.model, Dense)
    for transition in generator.choice(np.argwhere(possible), 30):
        agent.act(transition[0])
        agent.observe(*transition)
        counts[tuple(transition)] += 1
    boosted = counts[:, :, None] + agent.knowledge.model.pace[0] * possible[..., None] * np.eye(
        states
    )
    chances = boosted / np.maximum(boosted.sum(-1, keepdims=True), 1e-9)
    first = possible.argmax(-1)[
        ..., None, None
    ]  # stands in for the outcomes that cannot be boosted
    chances = np.where(possible[..., None], chances, np.take_along_axis(chances, first, 2))
    expected = optimal_q(chances, rewards, np.where(possible.any(-1), 0, -np.inf))
    assert agent.q_values() == pytest.approx(expected, abs=0.0005 * 0.95**2 / 0.05)


def slip_then_wind():
    slip = pyro.sample("slip", dist.Beta(1.0, 2.0))
    wind = pyro.sample("wind", dist.Beta(3.0, 1.0))

    def step(state, action):
        if action == 1:
            return pyro.sample("known", dist.Categorical(torch.tensor([0.5, 0.5, 0, 0])))
        return 2 * pyro.sample("s", dist.Bernoulli(slip)) + pyro.sample("w", dist.Bernoulli(wind))

    return step


def test_each_block_of_a_step_is_optimistic_and_known_steps_are_not():
    prior = cb.MDPPrior.from_pyro(slip_then_wind, 4, 2)
    rewards = np.random.default_rng(0).random((4, 2, 4))
    slip, wind = np.array([2.0, 2.0]), np.array([2.0, 3.0])  # after one slip in no wind

    def models(eta):
        rows = [
            np.outer(slip + eta * one, wind + eta * two).ravel() / (4 + eta) / (5 + eta)
            for one, two in product(np.eye(2), repeat=2)
        ]
        return np.broadcast_to([rows, [[0.5, 0.5, 0, 0]] * 4], (4, 2, 4, 4))

    bolt, beb = (
        cb.BOLT(prior, rewards, 3, tolerance=1e-9),
        cb.BEB(prior, rewards, 2, tolerance=1e-9),
    )
    for agent in bolt, beb:
        agent.observe(0, 0, 2)
    assert bolt.q_values() == pytest.approx(optimal_q(models(3), rewards))
    assert beb.q_values() == pytest.approx(optimal_q(models(0), rewards, [1 / 5 + 1 / 6, 0]))


def test_beb_says_when_it_is_only_exploit():
    with pytest.warns(cb.CausalBRLWarning, match="acts as Exploit"):
        cb.BEB(chain.prior("tied"), REWARDS, beta=1)


def test_ties_are_broken_evenly_and_epsilon_is_the_chance_of_a_random_action(full):
    tied = cb.Exploit(full, REWARDS, seed=0)
    assert np.mean([tied.act(0) for _ in range(4000)]) == pytest.approx(0.5, abs=0.03)
    greedy = cb.Exploit(full, [[1, 0]] * 5, epsilon=0.4, seed=0)
    assert np.mean([greedy.act(0) for _ in range(4000)]) == pytest.approx(0.2, abs=0.03)


def flat_case(seed, states, form):
    """Random rewards of one form, the same as an array (S, A, S), and some transitions."""
    generator = np.random.default_rng(seed)
    rewards = generator.normal(size=(states, 2, states)).round(1)
    if form == "pairs":
        rewards[:] = rewards[:, :, :1]
    elif form != "dense":
        rewards *= generator.random(rewards.shape) < 0.5
    given = {
        "pairs": rewards[:, :, 0],
        "dense": rewards,
        "sparse": sparse.csr_array(rewards.reshape(-1, states)),
        "function": lambda *cell: rewards[cell],
    }[form]
    return given, rewards, generator.integers([states, 2, states], size=(seed % 30, 3)).tolist()


@given(
    st.integers(0, 999),
    st.integers(1, 7),
    st.sampled_from(["pairs", "dense", "sparse", "function"]),
    st.floats(0, 20),
)
def test_a_flat_prior_plans_as_if_every_transition_were_listed(seed, states, form, eta):
    given, rewards, seen = flat_case(seed, states, form)
    prior, counts = cb.MDPPrior.flat(states, 2, 0.3), np.full((states, 2, states), 0.3)
    agent = cb.BOLT(prior, given, eta, tolerance=1e-10)
    for transition in seen:
        agent.observe(*transition)
        counts[tuple(transition)] += 1
    boosted = counts[:, :, None] + eta * np.eye(states)
    expected = optimal_q(boosted / boosted.sum(-1, keepdims=True), rewards)
    assert agent.q_values() == pytest.approx(expected, abs=1e-7)
    for posterior in agent.posterior, agent.posterior.tabulated():
        assert posterior.mean_transitions() == pytest.approx(counts / counts.sum(-1, keepdims=True))


@given(st.integers(0, 999), st.sampled_from([None, 3]))
def test_a_flat_prior_equals_its_table_with_unknown_rewards_and_episodes(seed, horizon):
    available = [[True, False], [True, True], [True, True]]
    prior = cb.MDPPrior.flat(3, 2, rewards=[-2, 0.5], terminal=[2], available=available)
    pair, arrival, paid = np.random.default_rng(seed).integers(3, size=(3, seed % 12))
    rewards = np.where(paid, -2, 0.5)
    posterior = prior.update(pair.clip(max=1), pair // 2, arrival, rewards=rewards)
    listed = posterior.tabulated()
    assert posterior.log_marginal_likelihood() == pytest.approx(listed.log_marginal_likelihood())
    for new_agent in cb.BOLT, cb.BEB, cb.VarianceBonus, cb.RMax:
        ours, theirs = (new_agent(p, tolerance=1e-10, horizon=horizon) for p in (posterior, listed))
        assert ours.q_values() == pytest.approx(theirs.q_values(), abs=1e-7)


def test_a_flat_prior_of_ten_thousand_states_takes_little_memory():
    world = grid.world(100)
    cb.run(cb.BOLT(grid.flat_prior(2), grid.rewards(2), 1), grid.world(2), steps=1)
    tracemalloc.start()
    agent = cb.BOLT(grid.flat_prior(100).update([0], [0], [9999]), grid.rewards(100), 1)
    cb.run(agent, world, steps=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # one number for each pair of states would be 800e6
    with pytest.raises(cb.LimitError, match="does not sample"):
        cb.PSRL(agent.prior, grid.rewards(100))
    with pytest.raises(cb.LimitError, match="call the reward function"):
        cb.BOLT(agent.prior, lambda *_: 0.0)


@pytest.mark.parametrize("kind", ["traced", "flat"])
@given(transitions)
def test_the_other_bonuses_follow_their_formulas(full, kind, seen):
    prior = full if kind == "traced" else cb.MDPPrior.flat(5, 2)
    variance, rmax, mbie = (
        new(prior, REWARDS, 2, tolerance=1e-10) for new in (cb.VarianceBonus, cb.RMax, cb.MBIEEB)
    )
    counts, _, _ = (taught(agent, seen) for agent in (variance, rmax, mbie))
    total, observed = counts.sum(-1), (counts - 0.2).round()
    spread = np.sqrt([[stats.dirichlet(row).var().sum() for row in rows] for rows in counts])
    expected = optimal_q((counts / total[..., None])[:, :, None], REWARDS, 2 * spread)
    assert variance.q_values() == pytest.approx(expected, abs=1e-7)

    tried = observed.sum(-1)
    frequencies = observed / np.maximum(tried, 1)[..., None]
    for agent, least, bonus, top in (rmax, 2, 0, 20), (mbie, 1, 2 / np.sqrt(tried.clip(1)), 60):
        is_known = tried >= least
        rows = (frequencies * is_known[..., None])[:, :, None]
        expected = optimal_q(rows, REWARDS, np.where(is_known, bonus, top))
        assert agent.q_values() == pytest.approx(expected, abs=1e-6)


def test_boltzmann_takes_actions_by_the_softmax_of_q(full):
    agent = cb.Boltzmann(full, [[1, 0]] * 5, temperature=2, seed=0)
    assert np.mean([agent.act(0) for _ in range(4000)]) == pytest.approx(expit(-0.5), abs=0.025)


@pytest.mark.parametrize("kind", ["traced", "flat"])
def test_the_default_eta_follows_its_formula(full, kind):
    prior = full if kind == "traced" else cb.MDPPrior.flat(5, 2)
    agent = cb.BOLT(prior, REWARDS, tolerance=1e-9)
    taught(agent, [(0, 0, 1)] * 10)
    fixed = cb.BOLT(agent.posterior, REWARDS, 6 * 0.2 * 2**0.1 / 10**0.2, tolerance=1e-9)
    assert agent.q_values() == pytest.approx(fixed.q_values())


def test_skipped_sweeps_leave_a_large_tied_prior_within_its_tolerance():
    prior, rewards, draw = grid.prior(32), grid.rewards(32), np.random.default_rng(0)
    agent, state = cb.BOLT(prior, rewards, eta=0, tolerance=0.01, seed=0), 33
    assert isinstance(agent.knowledge.model, Patient)
    for veer in draw.choice([1, 32, -32], 400, p=[0.7, 0.2, 0.1]):
        agent.act(state)
        agent.observe(state, 1, state + veer)
    mean = cb.MDP(agent.posterior.mean_transitions(sparse=True), rewards)
    exact, ours = cb.solve(mean).q_values, agent.q_values()
    residual = rewards + 0.95 * (mean.transitions @ ours.max(axis=1)) - ours
    assert np.abs(residual).max() < 0.01
    assert ours == pytest.approx(exact, rel=0.2)  # even far from the goal, where values are tiny


def bandit(arms=2):
    wins = pyro.sample("wins", dist.Beta(1.0, 1.0).expand([arms]))
    return lambda state, arm: cb.Transition(0, pyro.sample("won", dist.Bernoulli(wins[arm])))


@pytest.fixture(scope="module")
def played():
    """The arms are Beta(3, 2) and Beta(1, 1)."""
    return cb.MDPPrior.from_pyro(bandit, 1, 2).update([0] * 3, [0] * 3, [0] * 3, rewards=[1, 1, 0])


def test_psrl_takes_each_action_with_the_chance_that_it_is_best(played):
    agent, chosen = cb.PSRL(played, discount=0, seed=0), []
    for seed in range(1500):
        own = agent.copy()
        own.reseed(seed)
        chosen.append(own.act(0))
    assert np.mean(chosen) == pytest.approx(0.4, abs=0.04)  # P(uniform > Beta(3, 2))


def test_psrl_keeps_its_model_for_a_period_or_an_episode(played):
    agent, changed = cb.PSRL(played, period=3, discount=0, seed=0), []
    agent.act(0)
    for step in range(8):
        before = agent.q_values()
        agent.observe(0, agent.act(0), 0, reward=0, truncated=step == 3)
        changed.append(bool((agent.q_values() != before).any()))
    assert np.flatnonzero(changed).tolist() == [2, 3, 6]


def test_boss_takes_the_best_of_its_samples_until_a_pair_is_known(played):
    agent = cb.BOSS(played, samples=4, known=3, discount=0)
    best = []
    for seed in range(300):
        agent.reseed(seed)
        best.append(agent.q_values()[0, 1])
    assert stats.kstest(best, stats.beta(4, 1).cdf).pvalue > 0.01  # the largest of four uniforms
    changed = []
    for _ in range(6):
        agent.act(0)
        before = agent.q_values()
        agent.observe(0, 1, 0, reward=1)
        changed.append(bool((agent.q_values() != before).any()))
    assert np.flatnonzero(changed).tolist() == [2]


def test_bamcp_approaches_the_bayes_optimal_value_and_explores_as_it_does():
    # The first arm is known to pay 0.55, so the second is worth trying only for what it teaches.
    wins = [1] * 549 + [0] * 449
    prior = cb.MDPPrior.from_pyro(bandit, 1, 2).update(*np.zeros((3, 998), int), rewards=wins)
    exact = cb.BayesOptimal(prior, horizon=5, discount=1).q_values()[0]
    searched = cb.BAMCP(prior, None, 300_000, 3, 1, seed=0, horizon=5).q_values()[0]
    assert exact.argmax() == searched.argmax() == 1
    assert cb.Exploit(prior, horizon=5, discount=1).act(0) == 0
    assert searched[1] == pytest.approx(exact[1], abs=0.04)
