"""What holds for every agent. Each is set to explore so little that it ends up near the optimum."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from causalbrl.models import chain

import causalbrl as cb
from causalbrl.mdp.agents.base import Agent

AGENTS = {
    "Exploit": partial(cb.Exploit, epsilon=0.01),
    "Boltzmann": partial(cb.Boltzmann, temperature=0.01),
    "BEB": partial(cb.BEB, beta=0.1),
    "BOLT": partial(cb.BOLT, eta=0.5),
    "BOLT by default": cb.BOLT,
    "VarianceBonus": partial(cb.VarianceBonus, beta=0.01),
    "RMax": partial(cb.RMax, known=1),
    "MBIEEB": partial(cb.MBIEEB, beta=0.01),
    "BOSS": partial(cb.BOSS, samples=3, known=4),
    "PSRL": cb.PSRL,
    "BAMCP": partial(cb.BAMCP, simulations=40),
    "BayesOptimal": partial(cb.BayesOptimal, horizon=3),
}
pytestmark = [
    pytest.mark.parametrize("new_agent", AGENTS.values(), ids=AGENTS),
    pytest.mark.filterwarnings("ignore:Every state and action draws"),
]


@pytest.fixture(scope="module")
def semi():
    return chain.prior("semi")


def certain(next_states, rewards, **settings):
    """A world with no chance in it, and a flat posterior that has seen it all many times."""
    next_states = np.array(next_states)
    world = cb.MDP(np.eye(len(next_states))[next_states], rewards, **settings)
    settings.pop("time_limit", None)
    live = world.available & ~np.isin(world.states, world.terminal)[:, None]
    state, action = np.repeat(np.nonzero(live), 2000, axis=1)
    prior = cb.MDPPrior.flat(*next_states.shape, 1e-3, **settings)
    return world, prior.update(state, action, next_states[state, action])


def walk(agent, steps=40):
    state, actions = 0, []
    for step in range(steps):
        actions.append(agent.act(state))
        arrival = min(state + 1, 4) if (actions[-1] == 0) != (step % 5 == 3) else 0
        agent.observe(state, actions[-1], arrival)
        state = arrival
    return actions


def test_the_list_has_every_agent(new_agent):
    public = {getattr(cb, name) for name in cb.__all__}
    listed = {getattr(new, "func", new) for new in AGENTS.values()}
    assert {own for own in public if isinstance(own, type) and issubclass(own, Agent)} <= listed


def test_a_refused_observation_changes_nothing(new_agent, semi):
    agent, twin = (new_agent(semi, chain.reward, seed=1) for _ in range(2))
    for transition in (0, 0, 3), (0, 2, 1), (-1, 0, 0), (0, 0, 1.5), (0, 0, [1]):
        with pytest.raises(cb.DataError):
            agent.observe(*transition)
    for extras in (
        {"reward": np.nan},
        {"reward": "high"},
        {"terminated": 2},
        {"truncated": "yes"},
        {"outcomes": {"slipped": 1}},
        {"outcomes": {"sliped": 0}},
        {"outcomes": [1]},
    ):
        with pytest.raises(cb.DataError):
            agent.observe(0, 0, 1, **extras)
    assert walk(agent) == walk(twin)
    assert (agent.q_values() == twin.q_values()).all()


def test_a_copy_goes_on_alike_and_apart(new_agent, semi):
    for duplicate in lambda a: a.copy(), copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a)):
        agent = new_agent(semi, chain.reward, seed=1)
        walk(agent, 7)
        twin, before = duplicate(agent), agent.q_values()
        actions = walk(twin)
        assert (agent.q_values() == before).all()
        assert walk(agent) == actions


def test_its_posterior_counts_what_it_saw(new_agent, semi):
    agent = new_agent(semi, chain.reward)
    agent.observe(np.int8(1), torch.tensor(0), 2.0)
    agent.observe(1, 1, 2, reward=0.0, terminated=False, outcomes={"slipped": 1})
    agent.observe(1, 1, 2)
    assert agent.posterior.mean("slip") == pytest.approx([1 / 3, 3 / 4])
    assert "3 observations" in repr(agent)
    assert semi.num_observations == 0


class Stepped:
    """Hides an agent, so that `run` has to step it from Python."""

    def __init__(self, agent):
        self.agent, self.prior = agent, agent.prior

    def act(self, state):
        return self.agent.act(state)

    def observe(self, state, action, next_state, **extras):
        self.agent.observe(state, action, next_state, **extras)

    def reseed(self, seed):
        if isinstance(self.agent, Agent):
            self.agent.planner.stream[0] = seed
        else:
            self.agent.reseed(seed)


def test_run_equals_stepping_by_hand_draw_for_draw(new_agent):
    chances = np.random.default_rng(0).dirichlet(np.ones(4), (4, 2))
    rewards = np.random.default_rng(1).normal(size=(4, 2, 4))
    world = cb.MDP(chances, rewards, {0: 0.3, 1: 0.7}, terminal=[3], time_limit=4)
    for prior in cb.MDPPrior.flat(4, 2), cb.MDPPrior.sparse(chances):
        agent = new_agent(prior, rewards)
        stepped = cb.run(Stepped(agent), world, 30, trials=3, seed=0)
        assert stepped.curve == pytest.approx(cb.run(agent, world, 30, 3, 0, workers=2).curve)


def test_it_never_takes_an_unavailable_action(new_agent):
    rewards, available = [[0, 9, 0], [9, 0, 0]], [[True, False, True], [False, True, True]]
    world = cb.MDP(np.full((2, 3, 2), 0.5), rewards, available=available)
    agent = new_agent(cb.MDPPrior.flat(2, 3, available=available), rewards, seed=0)
    assert cb.run(agent, world, 100, seed=0).mean == 0
    assert (np.isinf(agent.q_values()) == ~world.available).all()
    with pytest.raises(cb.DataError, match="Action 1 is not available in state 0"):
        agent.observe(0, 1, 0)
    with pytest.raises(cb.ModelError, match=r"available=world\.available"):
        cb.run(new_agent(cb.MDPPrior.flat(2, 3), rewards), world, 1)


def test_termination_ends_the_value_and_truncation_does_not(new_agent):
    moves, rewards = [[1], [1]], [[1.0], [100.0]]
    declared = new_agent(certain(moves, rewards, terminal=[1])[1], rewards, seed=0)
    assert declared.q_values()[:, 0] == pytest.approx([1, 0], abs=0.1)
    ended, cut = (new_agent(cb.MDPPrior.sparse(np.eye(2)[moves]), rewards) for _ in range(2))
    ended.observe(0, 0, 1, terminated=True)
    cut.observe(0, 0, 1, terminated=False, truncated=True)
    assert ended.q_values()[0, 0] == 1
    assert cut.q_values()[0, 0] > 100
    assert cb.solve(ended.posterior.sample_mdp(rewards)).values[0] == pytest.approx(1)
    with pytest.raises(cb.DataError, match="at some times and not at others"):
        ended.observe(0, 0, 1, terminated=False)


def test_with_a_horizon_it_plans_for_the_steps_that_are_left(new_agent):
    # Action 1 pays now. Action 0 leads to a state that pays more, if there is time to collect.
    rewards = [[0.0, 1.0], [5.0, 5.0]]
    world, prior = certain([[1, 0], [0, 0]], rewards, time_limit=3)
    agent = new_agent(prior, rewards, discount=1, horizon=3, seed=0)
    assert agent.q_values().max(axis=1) == pytest.approx([6, 10], abs=1.5)
    assert cb.run(agent, world, 300, seed=0).mean == pytest.approx(600, abs=15)
    agent.observe(0, 1, 0)
    agent.observe(0, 1, 0)
    assert agent.q_values()[0] == pytest.approx([0, 1], abs=0.01)


@pytest.mark.parametrize("scale", [1e-9, 1.0, -1.0, 1e200])
def test_one_state_and_rewards_of_any_size(new_agent, scale):
    rewards = scale * np.array([[1.0, 2.0, 3.0]])
    world, prior = certain([[0, 0, 0]], rewards)
    for discount in 0.0, 0.5:
        agent = new_agent(prior, rewards, discount=discount, seed=0)
        assert agent.q_values().argmax() == rewards.argmax()
        assert np.isfinite(cb.run(agent, world, 20, seed=0).mean)


def test_one_action_and_an_absorbing_state(new_agent):
    world, prior = certain([[1], [1]], [[3.0], [-1.0]])
    assert cb.run(new_agent(prior, [[3.0], [-1.0]]), world, 10).mean == -6


def test_it_learns_unknown_rewards(new_agent):
    prior = cb.MDPPrior.flat(1, 2, rewards=[0, 0.1])
    world = prior.to_mdp(None, {"transitions": [[[0.95, 0.05], [0.1, 0.9]]]})
    agent = new_agent(prior, discount=0.5)
    assert np.median(cb.run(agent, world, 200, trials=5, seed=0).total_reward) > 12
    with pytest.raises(cb.DataError, match=r"not 0\.5"):
        agent.observe(0, 0, 0, reward=0.5)
    with pytest.raises(cb.DataError, match="reward"):
        agent.observe(0, 0, 0)


def test_bad_settings_are_refused(new_agent, semi):
    with pytest.raises(cb.CausalBRLError, match="discount must be"):
        new_agent(semi, chain.reward, discount=1.5)
    with pytest.raises(cb.CausalBRLError, match="horizon must be"):
        new_agent(semi, chain.reward, horizon=0)
    with pytest.raises(cb.ModelError, match="NaN"):
        new_agent(semi, np.full((5, 2), np.nan))
    with pytest.raises(cb.ModelError, match="rewards are missing"):
        new_agent(semi)
    with pytest.raises(cb.ModelError, match=r"takes a cb\.MDPPrior"):
        new_agent(chain.world(), chain.reward)
