from itertools import product

import numpy as np
import pytest
from causalbrl.models import chain
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

import causalbrl as cb


def random_tables(seed, states, actions):
    generator = np.random.default_rng(seed)
    chances = generator.dirichlet(np.ones(states), (states, actions))
    chances *= (generator.random(chances.shape) < 0.6) | (chances == chances.max(-1, keepdims=True))
    return chances / chances.sum(-1, keepdims=True), generator.normal(size=chances.shape)


def best_over_all_policies(chances, rewards, discount):
    states, actions, _ = chances.shape
    each, expected = np.arange(states), (chances * rewards).sum(-1)
    values = [
        np.linalg.solve(np.eye(states) - discount * chances[each, policy], expected[each, policy])
        for policy in product(range(actions), repeat=states)
    ]
    return np.max(values, axis=0)


@given(st.integers(0, 99), st.integers(1, 8), st.integers(1, 2), st.sampled_from([0, 0.5, 0.999]))
def test_values_are_within_the_tolerance_of_the_best_policy(seed, states, actions, discount):
    chances, rewards = random_tables(seed, states, actions)
    solution = cb.solve(cb.MDP(chances, rewards), discount, tolerance=1e-6)
    assert solution.values == pytest.approx(
        best_over_all_policies(chances, rewards, discount), abs=1.001e-6
    )
    q_values = (chances * (rewards + discount * solution.values)).sum(-1)
    assert solution.policy.tolist() == q_values.argmax(axis=1).tolist()


def test_every_form_of_the_tables_gives_the_same_world():
    chances, rewards = random_tables(0, 4, 3)
    flat = sparse.csr_matrix(chances.reshape(12, 4))
    forms = [
        (flat, rewards),
        (flat, sparse.coo_array(rewards.reshape(12, 4))),
        (chances.tolist(), (chances * rewards).sum(-1)),
        (chances.astype(np.float32), lambda s, a, arrival: rewards[s, a, arrival]),
    ]
    for form in forms:
        values = cb.solve(cb.MDP(*form), 0.9).values
        assert values == pytest.approx(best_over_all_policies(chances, rewards, 0.9), abs=1e-5)


def test_chain_is_worth_its_known_value_over_a_thousand_steps():
    assert cb.solve(chain.world(), 1, horizon=1000).values[0] == pytest.approx(366.58, abs=0.005)


@pytest.mark.parametrize(
    ("chances", "rewards", "message"),
    [
        ([[[0.5, 0.499]], [[0, 1]]], [[0], [0]], "state 0, action 0 sum to 0.999"),
        ([[[1.5, -0.5]], [[0, 1]]], [[0], [0]], "cannot be negative"),
        ([[[0.5, 0.5]], [[0, 1]]], [[0], [np.nan]], "state 1, action 0.* is NaN"),
        ([[[0.5, 0.5]], [[0, 1]]], lambda *_: np.nan, "is NaN"),
        ([[[0.5, 0.5]], [[0, 1]]], [0, 1], r"rewards have shape \(2,\)"),
        ([[0.5, 0.5], [0, 1]], [[0], [0]], r"transitions have shape \(2, 2\)"),
    ],
)
def test_bad_tables_are_refused(chances, rewards, message):
    with pytest.raises(cb.ModelError, match=message):
        cb.MDP(chances, rewards)


def test_a_discount_of_one_needs_a_horizon():
    with pytest.raises(cb.CausalBRLError, match="discount of 1 with no horizon"):
        cb.solve(chain.world(), discount=1)


def corridor(length):
    """Value has far to travel, and the end of the corridor leads to itself."""
    chances = np.zeros((length, 2, length))
    for state in range(length):
        for action, move in enumerate((-1, 1)):
            chances[state, action, np.clip(state + move, 0, length - 1)] += 0.7
            chances[state, action, state] += 0.3
    rewards = np.zeros((length, 2))
    rewards[-1, 1], rewards[0, 0] = 1.0, 0.2
    return chances, rewards


def by_linear_program(chances, rewards, discount):
    states = len(chances)
    rows = discount * chances - np.eye(states)[:, None]
    return linprog(
        np.ones(states), rows.reshape(-1, states), -rewards.ravel(), bounds=(None, None)
    ).x


@pytest.mark.parametrize("discount", [0.9, 0.999])
@pytest.mark.parametrize("scale", [1.0, -1.0, 1e12])
def test_a_slowly_mixing_world_matches_the_linear_program(discount, scale):
    chances, rewards = corridor(150)
    expected = by_linear_program(chances, np.sign(scale) * rewards, discount)
    solution = cb.solve(cb.MDP(chances, scale * rewards), discount)
    assert solution.values / abs(scale) == pytest.approx(expected, abs=2e-6)


@given(st.integers(0, 99), st.integers(2, 6), st.sampled_from([0, 0.9, 0.999]))
def test_terminal_states_and_unavailable_actions_equal_their_long_forms(seed, states, discount):
    chances, rewards = random_tables(seed, states, 2)
    available = np.ones((states, 2), bool)
    available[1, seed % 2] = False
    solution = cb.solve(cb.MDP(chances, rewards, terminal=[0], available=available), discount)
    chances[0], rewards[0] = np.eye(states)[0], 0.0
    chances[1], rewards[1] = chances[1, 1 - seed % 2], rewards[1, 1 - seed % 2]
    expected = best_over_all_policies(chances, rewards, discount)
    assert solution.values == pytest.approx(expected, abs=1.001e-6)
    assert (solution.policy[1], solution.q_values[1, seed % 2]) == (1 - seed % 2, -np.inf)


@given(st.integers(0, 99), st.integers(1, 6))
def test_a_policy_is_worth_the_solution_of_its_equations(seed, states):
    chances, rewards = random_tables(seed, states, 2)
    world, draw = cb.MDP(chances, rewards, actions=["a", "b"]), np.random.default_rng(seed)
    mixed, pure = draw.dirichlet([1, 1], states), draw.integers(2, size=states)
    named = ["ab"[action] for action in pure]
    forms = [(mixed, mixed), ("uniform", np.full((states, 2), 0.5))]
    forms += [
        (form, np.eye(2)[pure]) for form in (named, dict(enumerate(named)), named.__getitem__)
    ]
    for policy, weights in forms:
        moves = np.einsum("sa,sat->st", weights, chances)
        paid = (weights * (chances * rewards).sum(-1)).sum(-1)
        expected = np.linalg.solve(np.eye(states) - 0.9 * moves, paid)
        assert cb.evaluate(world, policy, 0.9) == pytest.approx(expected, abs=1e-6)
        assert cb.evaluate(world, policy, 1, horizon=2) == pytest.approx(paid + moves @ paid)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"terminal": [True, False]}, "list of states"),
        ({"terminal": [2]}, "not a known value of the state"),
        ({"available": [[False], [True]]}, "State 0 has no available action"),
        ({"available": [True, True]}, r"array \(2, 1\)"),
        ({"start": {0: 0.5, 1: 0.6}}, "sum to 1"),
        ({"time_limit": 0}, "time_limit must be"),
    ],
)
def test_bad_episodes_are_refused(settings, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.MDP([[[0.5, 0.5]], [[0, 1]]], [[0], [0]], **settings)


@pytest.mark.parametrize("policy", [[0], [[0.5, 0.6]] * 5, {0: 0}, [2] * 5, "greedy"])
def test_bad_policies_are_refused(policy):
    with pytest.raises(cb.DataError):
        cb.evaluate(chain.world(), policy)
