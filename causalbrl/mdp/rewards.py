"""Read rewards from any of the forms that users give."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np

from causalbrl.errors import ModelError
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import Array, Floats, Ints, widen


def check_rewards_given(rewards: Any, are_outcomes: bool) -> None:
    if are_outcomes and rewards is not None:
        raise ModelError("The prior gives the rewards itself, so leave `rewards` out, or None.")
    if rewards is None and not are_outcomes:
        raise ModelError(
            "The rewards are missing. Give them as an array or a function. To learn them instead, "
            "return cb.Transition(next_state, reward) from the prior's step, or give "
            "cb.MDPPrior.flat their possible values."
        )


def rewards_at(space: Space, rewards: Any, pair: Ints, next_state: Array) -> Floats:
    """The rewards of these transitions. Nothing is earned in a terminal state."""
    values = np.zeros(len(pair))
    live: Any = ~space.terminal[pair // len(space.actions)] if space.terminal.any() else slice(None)
    read = _called if callable(rewards) else _looked_up
    values[live] = read(space, rewards, pair[live], next_state[live])
    for at in np.flatnonzero(~np.isfinite(values))[:1]:
        raise _not_finite(values[at], space.describe(pair[at], next_state[at]))
    return values


def reward_table(space: Space, rewards: Any) -> Any:
    """An array, dense or sparse, of one of the shapes that are allowed."""
    table = rewards if hasattr(rewards, "tocsr") else numbers(rewards)
    shapes = space.shape[:2], space.shape, (space.pairs, len(space.states))
    if table.shape not in shapes:
        raise ModelError(
            "The rewards have shape {}. Give {}, {}, {} or a function of (state, action, "
            "next_state).".format(table.shape, *shapes)
        )
    return table


def _called(space: Space, reward_of: Any, pairs: Ints, next_states: Array) -> Floats:
    values = np.empty(len(pairs))
    states, actions = space.states.labels, space.actions.labels
    taken = _parameters_taken(reward_of)
    for at, (pair, next_state) in enumerate(zip(pairs.tolist(), next_states.tolist(), strict=True)):
        state, action = divmod(pair, len(actions))
        reward = reward_of(*(states[state], actions[action], states[next_state])[:taken])
        try:
            values[at] = float(reward)
        except (TypeError, ValueError):
            raise _not_finite(repr(reward), space.describe(pair, next_state)) from None
    return values


def _parameters_taken(reward_of: Any) -> int:
    try:
        signature = inspect.signature(reward_of)
    except ValueError:  # it is compiled, and does not say
        return 3
    for count in 3, 2:
        with suppress(TypeError):
            signature.bind(*range(count))
            return count
    raise ModelError("A reward function takes (state, action, next_state), or (state, action).")


def _looked_up(space: Space, rewards: Any, pair: Ints, next_state: Array) -> Floats:
    table = reward_table(space, rewards)
    is_sparse = hasattr(table, "tocsr")
    if table.shape == space.shape[:2]:
        return widen(table.toarray() if is_sparse else table).ravel()[pair]
    if is_sparse:
        return widen(table.tocsr()[pair, next_state]).ravel() if len(pair) else np.empty(0)
    table = table.reshape(space.pairs, -1)
    for own, arrival in np.argwhere(np.isnan(table) & space.available.reshape(-1, 1))[:1]:
        raise _not_finite("nan", space.describe(own, arrival))
    return table[pair, next_state]


def numbers(values: Any, what: str = "rewards") -> Floats:
    try:
        return widen(values.detach().numpy() if hasattr(values, "detach") else values)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The {what} must be an array of numbers: {error}") from error


def _not_finite(reward: object, where: str) -> ModelError:
    shown = "NaN" if str(reward) == "nan" else reward
    return ModelError(f"The reward for {where} is {shown}. Rewards must be finite numbers.")
