"""The zoo against its published figures, and Gymnasium both ways."""

import gymnasium
import numpy as np
import pytest
from causalbrl.models import (
    chain,
    confounded,
    double_loop,
    grid,
    inventory,
    marble_maze,
    paint_polish,
    queueing,
    river_swim,
)
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TransformReward

import causalbrl as cb

ZOO = (
    chain,
    confounded,
    double_loop,
    grid,
    inventory,
    marble_maze,
    paint_polish,
    queueing,
    river_swim,
)
TOY_TEXT = ["FrozenLake-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1", "Taxi-v4"]


def test_the_zoo_has_its_published_values():
    assert cb.solve(paint_polish.world()).values[0] == pytest.approx(4.1811, abs=5e-5)
    assert cb.solve(marble_maze.world()).values[0] == pytest.approx(0.3365, abs=5e-5)
    assert cb.solve(grid.world(5), 1, horizon=1000).values[0] == pytest.approx(92, abs=0.5)
    assert cb.solve(grid.world(10), 1, horizon=2000).values[0] == pytest.approx(87, abs=0.5)
    assert cb.solve(river_swim.world()).policy.tolist() == [river_swim.RIGHT] * 6
    agent = cb.BEB(double_loop.prior(), double_loop.reward, beta=1)
    assert cb.run(agent, double_loop.world(), 1000, 100, 0).mean == pytest.approx(386, abs=2)


def test_the_zoo_takes_its_parameters():
    assert cb.solve(chain.world(slip=0, length=9), 1, horizon=100).values[0] == pytest.approx(92)
    one, two = (cb.solve(paint_polish.world(n), 1, horizon=300).values[0] for n in (1, 2))
    assert two == pytest.approx(2 * one)
    assert not paint_polish.world(replace=True).terminal


@pytest.mark.parametrize("model", ZOO, ids=lambda model: model.__name__)
def test_each_problem_is_an_environment_and_comes_back_unchanged(model):
    world = model.world()
    env = world.to_gymnasium()
    env.action_space.seed(0)
    check_env(env, skip_render_check=True)
    again = cb.MDP.from_gymnasium(env)
    assert cb.solve(again).q_values == pytest.approx(cb.solve(world).q_values, abs=1e-5)


def test_an_environment_draws_by_its_chances_and_refuses_what_is_not_available():
    env, arrivals = inventory.world().to_gymnasium(), []
    for seed in range(2000):
        env.reset(seed=seed)
        arrivals.append(env.step(7)[0])
    expected = inventory.world().transitions[0, 7]
    assert np.bincount(arrivals, minlength=11) / 2000 == pytest.approx(expected, abs=0.03)
    while env.step(0)[0] == 0:
        env.step(10)
    with pytest.raises(cb.DataError, match="not available"):
        env.step(10)


@pytest.mark.parametrize("name", TOY_TEXT)
def test_toy_text_models_are_solved_as_their_lists_say(name):
    env = gymnasium.make(name)
    values, listed = cb.solve(env, 0.95, 1e-9).values, env.unwrapped.P
    for state, rows in listed.items():
        backed_up = max(
            sum(p * (reward + 0.95 * values[to] * (not ends)) for p, to, reward, ends in row)
            for row in rows.values()
        )
        assert values[state] == pytest.approx(backed_up, abs=1e-8)
    expected = np.zeros((len(listed), env.action_space.n, len(listed)))
    for state, action in np.ndindex(expected.shape[:2]):
        for p, to, _, _ in listed[state][action]:
            expected[state, action, to] += p
    assert np.allclose(cb.MDP.from_gymnasium(env).transitions, expected)


@pytest.mark.parametrize(
    ("name", "steps", "least"),
    [("FrozenLake-v1", 20_000, 0.012), ("CliffWalking-v1", 3000, -1.01), ("Taxi-v4", 15_000, 0.45)],
)
def test_agents_learn_the_toy_text_problems(name, steps, least):
    env = gymnasium.make(name)
    world = cb.MDP.from_gymnasium(env)
    agent = cb.BOLT(cb.MDPPrior.flat(world.num_states, world.num_actions), world.rewards)
    curve = cb.run(agent, env, steps, seed=0, checkpoints=5).curve[0]
    assert (curve[-1] - curve[-2]) / (steps / 5) > least  # near the best reward a step


def test_a_world_knows_which_states_only_ever_end_an_episode():
    assert cb.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1")).terminal == [5, 7, 11, 12, 15]
    assert len(cb.MDP.from_gymnasium(gymnasium.make("Taxi-v4")).terminal) == 4


def test_a_flat_prior_takes_a_state_as_final_until_it_is_seen_to_go_on():
    agent = cb.BEB(cb.MDPPrior.flat(2, 1), [[0], [1]], tolerance=1e-9)
    agent.observe(0, 0, 1, terminated=True)
    assert agent.q_values()[1, 0] == 0
    agent.observe(0, 0, 1, terminated=False)
    assert agent.q_values()[1, 0] > 1
    again = cb.BEB(agent.posterior, [[0], [1]], tolerance=1e-9)
    assert again.q_values() == pytest.approx(agent.q_values())


class Right:
    def act(self, state):
        return 1

    def observe(self, state, action, next_state):
        pass


def test_an_environment_whose_list_is_wrong_is_stepped_instead():
    doubled = TransformReward(gymnasium.make("CliffWalking-v1"), lambda reward: 2 * reward)
    assert cb.run(Right(), doubled, 3).mean == -600
    stale = gymnasium.make("CliffWalking-v1").unwrapped
    stale.__class__ = type("Windy", (type(stale),), {"step": lambda *_: (0, 5, False, False, {})})
    assert cb.run(cb.Exploit(cb.MDPPrior.flat(48, 4), np.zeros((48, 4))), stale, 3).mean == 15
    for env, reason in [
        (doubled, "wrapper TransformReward"),
        (stale, "does not list"),
        (gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (gymnasium.make("CartPole-v1"), "does not list"),
    ]:
        with pytest.raises(cb.ModelError, match=reason):
            cb.solve(env)


def test_a_time_limit_restarts_the_episode():
    env = gymnasium.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False, max_episode_steps=2)
    rewards, prior = np.eye(4)[3] + np.zeros((4, 4, 1)), cb.MDPPrior.flat(4, 4)
    assert cb.run(cb.BOLT(prior, rewards), env, 500, seed=0).mean == 0
    env = gymnasium.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False, max_episode_steps=3)
    assert cb.run(cb.BOLT(prior, rewards), env, 600, seed=0).mean > 150


def test_a_prior_takes_its_states_from_an_environment_of_tuples():
    env = gymnasium.make("Blackjack-v1")
    prior = cb.MDPPrior.flat(like=env, rewards=[-1, 0, 1])
    assert (prior.num_states, prior.num_actions, prior.states[1]) == (32 * 11 * 2, 2, (0, 0, 1))
    assert -300 < cb.run(cb.Exploit(prior), env, 300, seed=0).mean < 0
    with pytest.raises(cb.ModelError, match="Wrap it so that they are Discrete"):
        cb.MDPPrior.flat(like=gymnasium.make("CartPole-v1"))


def test_an_environment_of_arrays_is_learned_as_one_of_tuples():
    class Switches(gymnasium.Env):
        observation_space = gymnasium.spaces.MultiDiscrete([2, 2], start=[0, 5])
        action_space = gymnasium.spaces.MultiDiscrete([2, 2])

        def reset(self, *, seed=None, options=None):
            return np.array([0, 5]), {}

        def step(self, action):
            return np.add(action, [0, 5]), float(sum(action)), False, False, {}

    agent = cb.BOLT(cb.MDPPrior.flat(like=Switches()), lambda state, action: sum(action))
    assert cb.run(agent, Switches(), 20, seed=0).mean == 40


def test_a_simulator_keeps_to_the_worlds_names_and_chances():
    names = {"states": ["dry", "wet"], "actions": ["wait"]}
    world = cb.MDP([[[0.7, 0.3]], [[0.7, 0.3]]], lambda state, action: state == "wet", **names)
    simulator = world.simulator(seed=0)
    states = [simulator.reset(), *(simulator.step("wait")[0] for _ in range(4000))]
    assert states.count("wet") / 4000 == pytest.approx(0.3, abs=0.025)
    assert simulator.step("wait")[1] == (states[-1] == "wet")


def test_nothing_goes_on_in_a_terminal_state():
    world = cb.MDP([[[1, 0]], [[1, 0]]], [[0], [1]], terminal=[0])
    with pytest.raises(cb.ModelError, match="starts in 0, which is terminal"):
        cb.run(cb.BOLT(cb.MDPPrior.flat(like=world), world.rewards), world, 5)
    simulator = cb.MDP([[[1, 0]], [[1, 0]]], [[0], [1]], start=1, terminal=[0]).simulator()
    assert (simulator.reset(), simulator.step(0)[:3]) == (1, (0, 1, True))
    with pytest.raises(cb.CausalBRLError, match="Call reset"):
        simulator.step(0)


@pytest.mark.parametrize(("name", "count"), [("FrozenLake-v1", 5), ("Taxi-v4", 4)])
def test_bounds_take_an_environments_endings(name, count):
    assert len(cb.mdp_bounds([], [], [], like=gymnasium.make(name)).terminal) == count
