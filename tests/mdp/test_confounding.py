from itertools import product

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from causalbrl.models import chain, confounded
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import causalbrl as cb

SIZES = {"num_states": 2, "num_actions": 2, "reward_range": (0, 1)}


@pytest.fixture(scope="module")
def log():
    return confounded.logs(50_000, seed=0)


@pytest.fixture(scope="module")
def limits(log):
    return cb.mdp_bounds(**log, **SIZES)


def test_the_logs_mislead_and_the_bounds_do_not(log, limits):
    world, naive = confounded.world(), confounded.prior().update(**log)
    assert cb.solve(world).values == pytest.approx([16.4, 16.4])
    assert cb.Exploit(naive).q_values() == pytest.approx(np.full((2, 2), 2), abs=0.4)
    assert np.ravel(limits.optimal_values(level=None)) == pytest.approx(
        [1.8, 1.8, 18.2, 18.2], abs=0.1
    )
    low, high = limits.confidence_interval()
    assert ((low <= world.transitions) & (world.transitions <= high)).all()
    assert ((low <= limits.lower) & (limits.upper <= high)).all()


def test_agents_that_trust_the_logs_guess_and_bounded_ones_do_not():
    world, prior, earned = confounded.world(), confounded.prior(), []
    for seed in range(12):
        log = confounded.logs(20_000, seed)
        limits = cb.mdp_bounds(**log, **SIZES)
        agents = [new(prior, bounds=limits) for new in (cb.BOLT, cb.BEB)]
        agents.append(cb.BOLT(prior.update(**log)))
        earned.append([cb.run(agent, world, 300, 10, seed).mean / 300 for agent in agents])
    bolt, beb, naive = np.transpose(earned)
    assert min(bolt.min(), beb.min()) > 0.7  # the best policy earns 0.82, and the worst 0.18
    assert naive.min() < 0.5 < naive.mean() < 0.75


def random_log(seed, steps=300, states=3):
    """A world with a hidden die that sways the logger, the reward and the next state."""
    draw = np.random.default_rng(seed)
    moves = draw.dirichlet(np.full(states, 0.5), (2, states, 2))
    pays, takes = draw.random((2, states, 2)), draw.beta(0.4, 0.4, (2, states))
    rows, state = [], 0
    for hidden, one, two, three in zip(
        draw.integers(2, size=steps), *draw.random((3, steps)), strict=True
    ):
        action = int(one < takes[hidden, state])
        arrival = int(moves[hidden, state, action].cumsum().searchsorted(two))
        rows.append((state, action, arrival, int(three < pays[hidden, state, action])))
        state = arrival
    *columns, rewards = np.array(rows).T
    limits = cb.mdp_bounds(*columns, states, 2, rewards=rewards, reward_range=(0, 1))
    return cb.MDP(moves.mean(0), pays.mean(0)), limits


@given(st.integers(0, 999), st.sampled_from([1, 30, 3000]))
def test_widened_bounds_hold_the_true_values(seed, steps):
    world, limits = random_log(seed, steps)
    low, high = limits.optimal_values(0.8)
    best, safest = cb.solve(world, 0.8).values, limits.safest(0.8)
    assert ((low <= best) & (best <= high)).all()
    assert (cb.evaluate(world, safest.policy, 0.8) >= safest.values).all()
    low, high = limits.policy_values("uniform", 0.8)
    value = cb.evaluate(world, "uniform", 0.8)
    assert ((low <= value) & (value <= high)).all()
    floors = [limits.policy_values(policy, 0.8)[0] for policy in product(range(2), repeat=3)]
    assert np.max(floors, axis=0) == pytest.approx(safest.values, abs=1e-6)


def extreme(gain, low, high, side):
    bounds = np.column_stack([low, high])
    return -side * linprog(-side * gain, A_eq=[np.ones(len(gain))], b_eq=[1], bounds=bounds).fun


@pytest.mark.parametrize("seed", range(4))
def test_value_bounds_are_fixed_points_of_the_linear_programs(seed):
    limits, rewards = random_log(seed)[1], np.random.default_rng(seed).normal(size=(3, 2, 3))
    low, high = limits.confidence_interval()
    for side, values in zip((-1, 1), limits.optimal_values(0.9, rewards), strict=True):
        gain = rewards + 0.9 * values
        q = [extreme(gain[pair], low[pair], high[pair], side) for pair in np.ndindex(3, 2)]
        assert np.reshape(q, (3, 2)).max(axis=1) == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_agents_stay_between_the_value_bounds(seed):
    limits, rewards = random_log(seed, 3000)[1], np.random.default_rng(seed).normal(size=(3, 2, 3))
    low, high = limits.optimal_values(0.95, rewards)
    wrong = cb.MDPPrior.flat(3, 2).update(*np.zeros((3, 500), int))
    for new_agent in cb.BOLT, cb.BEB:
        for optimism in 0, 3, 1e12:
            agent = new_agent(wrong, rewards, optimism, tolerance=1e-9, bounds=limits)
            values = agent.q_values().max(axis=1)
            assert ((low - 1e-6 <= values) & (values <= high + 1e-6)).all()
        assert values == pytest.approx(high, abs=1e-5)


def test_bounds_from_an_empty_log_leave_bolt_as_it_is():
    prior, nothing = chain.prior("semi"), cb.mdp_bounds([], [], [], 5, 2)
    free, bounded = (
        cb.BOLT(prior, chain.reward, 7, tolerance=1e-9, bounds=own) for own in (None, nothing)
    )
    assert bounded.q_values() == pytest.approx(free.q_values())


def test_a_confounder_that_lasts_is_refused_and_a_fresh_one_is_not():
    draw = np.random.default_rng(0)
    mood, states = draw.integers(2, size=100).repeat(20), draw.integers(3, size=2001)
    actions = mood ^ (draw.random(2000) < 0.2)
    with pytest.raises(cb.DataError, match="depends on the step before"):
        cb.mdp_bounds(states[:-1], actions, states[1:], 3, 2)
    assert cb.mdp_bounds(states[:-1], actions, states[1:], 3, 2, check_persistence=False)
    assert cb.mdp_bounds(states[:-1], draw.permutation(actions), states[1:], 3, 2)


def test_names_and_terminal_states_come_from_a_prior():
    prior = cb.MDPPrior.flat(states=["ill", "well"], actions=["wait", "treat"], terminal=["well"])
    limits = cb.mdp_bounds(["ill"] * 4, ["treat"] * 3 + ["wait"], ["well"] * 4, like=prior)
    low, high = limits.policy_values({"ill": "treat"}, 0.5, -np.ones((2, 2)), level=None)
    assert (low, high) == (pytest.approx([-1 / (1 - 0.5 / 4), 0]), pytest.approx([-1, 0]))


def test_bad_logs_are_refused(limits):
    for settings, message in [
        ({"rewards": [0.5]}, "go together"),
        ({"rewards": [2], "reward_range": (0, 1)}, "reward 2, at position 0 is not in"),
        ({"terminal": [0]}, "acts in a terminal state"),
        ({"like": confounded.prior()}, "Give one or the other"),
    ]:
        with pytest.raises(cb.CausalBRLError, match=message):
            cb.mdp_bounds([0], [0], [1], 2, 2, **settings)
    with pytest.raises(cb.CausalBRLError, match="mean rewards are confounded"):
        cb.mdp_bounds([0], [0], [1], 2, 2).optimal_values()
    with pytest.raises(cb.LimitError):
        cb.mdp_bounds([0], [0], [1], 10_000, 2)
    with pytest.raises(cb.ModelError, match="log has 2 states"):
        cb.BOLT(chain.prior("tied"), chain.reward, bounds=limits)
    with pytest.raises(cb.DataError, match="it is in the log"):
        cb.BOLT(chain.prior("tied"), chain.reward, bounds=cb.mdp_bounds([0], [0], [3], 5, 2))


def test_endings_that_are_not_declared_as_terminal_states_still_end_the_value():
    def world(can_enter_alive):
        def step(state, action):
            luck = int(pyro.sample("luck", dist.Categorical(torch.tensor([0.5, 0.25, 0.25]))))
            return cb.Transition(int(luck == 2 or (luck == 1 and can_enter_alive)), None, luck == 2)

        return cb.MDPPrior.from_pyro(lambda: step, 2, 1).to_mdp(np.ones((2, 1)))

    log = [0] * 4000, [0] * 4000, [0, 0, 0, 1] * 1000
    low, high = cb.mdp_bounds(*log, like=world(False)).optimal_values(rewards=np.ones((2, 1)))
    assert 3 < low[0] < cb.solve(world(False)).values[0] < high[0] < 4
    with pytest.raises(cb.ModelError, match="ends the episode at some times and not at others"):
        cb.mdp_bounds(*log, like=world(True))
