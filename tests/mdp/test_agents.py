import copy
import pickle
from functools import partial
from itertools import product

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from causalbrl.models import chain
from hypothesis import given
from hypothesis import strategies as st

import causalbrl as cb

REWARDS = np.fromfunction(np.vectorize(chain.reward), (5, 2, 5), dtype=int)
AGENTS = [partial(cb.Exploit, epsilon=0.1), partial(cb.BEB, beta=1), partial(cb.BOLT, eta=7)]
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


def walk(agent, steps=60):
    state, actions = 0, []
    for step in range(steps):
        actions.append(agent.act(state))
        arrival = min(state + 1, 4) if (actions[-1] == 0) != (step % 5 == 3) else 0
        agent.observe(state, actions[-1], arrival)
        state = arrival
    return actions


@pytest.mark.parametrize("new_agent", AGENTS)
class TestEveryAgent:
    def test_a_refused_observation_changes_nothing(self, new_agent):
        agent, twin = (new_agent(chain.prior("semi"), REWARDS, seed=1) for _ in range(2))
        for transition in (0, 0, 3), (0, 2, 1), (-1, 0, 0), (0, 0, 1.5):
            with pytest.raises(cb.DataError):
                agent.observe(*transition)
        assert walk(agent) == walk(twin)
        assert (agent.q_values() == twin.q_values()).all()

    @pytest.mark.parametrize(
        "duplicate", [lambda a: a.copy(), copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))]
    )
    def test_a_copy_goes_on_alike_and_apart(self, new_agent, full, duplicate):
        agent = new_agent(full, REWARDS, seed=1)
        walk(agent, 7)
        twin, before = duplicate(agent), agent.q_values()
        actions = walk(twin)
        assert (agent.q_values() == before).all()
        assert walk(agent) == actions

    def test_observing_equals_starting_from_the_posterior(self, new_agent):
        agent = new_agent(chain.prior("semi"), REWARDS, tolerance=1e-9, seed=1)
        walk(agent)
        fresh = new_agent(agent.posterior, REWARDS, tolerance=1e-9)
        assert agent.q_values() == pytest.approx(fresh.q_values())

    def test_array_scalars_serve_as_states(self, new_agent, full):
        agent = new_agent(full, REWARDS)
        agent.observe(np.int8(1), torch.tensor(0), 2.0)
        assert agent.posterior["transitions"].concentration[1, 0, 2] == pytest.approx(1.2)

    def test_bad_settings_are_refused(self, new_agent, full):
        with pytest.raises(cb.CausalBRLError, match="discount of 1"):
            new_agent(full, REWARDS, discount=1)
        with pytest.raises(cb.ModelError, match="NaN"):
            new_agent(full, REWARDS * np.nan)
        with pytest.raises(cb.CausalBRLError, match="tolerance must be"):
            new_agent(full, REWARDS, tolerance=0)
