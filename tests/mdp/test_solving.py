from itertools import product

import numpy as np
import pytest
from causalbrl.models import chain
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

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
