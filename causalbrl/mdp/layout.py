"""Which transitions are possible, and the reward of each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from causalbrl.errors import DataError, LimitError, ModelError
from causalbrl.numerics.arrays import Array, Floats, Indices, Ints, owners, widen
from causalbrl.records.levels import Levels

MOST_DENSE_CELLS = 500_000_000


@dataclass(frozen=True)
class Layout:
    """The possible transitions, in rows: pair s·A + a owns row_start[pair]:row_start[pair + 1]."""

    states: Levels
    actions: Levels
    row_start: Indices
    next_state: Indices

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.states), len(self.actions), len(self.states)

    @cached_property
    def pair(self) -> Ints:
        return owners(self.row_start)

    @cached_property
    def _sorted_keys(self) -> tuple[Ints, Ints]:
        keys = self.pair * len(self.states) + self.next_state
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def find(self, pair: Ints, next_state: Array) -> Ints:
        """The position of each transition, or −1 where it is not possible."""
        keys, order = self._sorted_keys
        wanted = pair * len(self.states) + next_state
        at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[at] == wanted, order[at], -1)

    def describe(self, pair: Any, next_state: Any = None) -> str:
        state, action = divmod(int(pair), len(self.actions))
        text = f"state {self.states[state]!r}, action {self.actions[action]!r}"
        return text if next_state is None else f"{text}, next state {self.states[next_state]!r}"

    def ruled_out(self, pair: Any, next_state: Any, remark: str = "") -> DataError:
        row = self.next_state[self.row_start[pair] : self.row_start[pair + 1]]
        possible = ", ".join(repr(self.states[state]) for state in np.sort(row)[:10])
        return DataError(
            f"The prior rules out the transition ({self.describe(pair, next_state)}){remark}: it "
            f"can only lead to {possible}{', ...' * (len(row) > 10)}. Check the data, or use a "
            "prior that allows it."
        )

    def dense(self, values: Floats) -> Floats:
        """One value a transition, spread into an array (S, A, S)."""
        states, actions, _ = self.shape
        if states * actions * states > MOST_DENSE_CELLS:
            raise LimitError(
                f"A dense array of shape {self.shape} passes the limit of {MOST_DENSE_CELLS:,} "
                "cells. Ask for the sparse one, with sparse=True."
            )
        table = np.zeros((states * actions, states))
        table[self.pair, self.next_state] = values
        return table.reshape(self.shape)

    def table(self, values: Floats, sparse: bool) -> Any:
        """As `dense`, or a SciPy array (S·A, S)."""
        if not sparse:
            return self.dense(values)
        from scipy.sparse import csr_array

        shape = len(self.row_start) - 1, len(self.states)
        return csr_array((values, (self.pair, self.next_state)), shape=shape)

    def rewards(self, rewards: Any) -> Floats:
        """The reward of each transition, from any of the forms that users give."""
        if callable(rewards):
            values = self._called(rewards)
        else:
            values = self._looked_up(rewards if hasattr(rewards, "tocsr") else numbers(rewards))
        for at in np.flatnonzero(~np.isfinite(values))[:1]:
            raise _not_finite(values[at], self.describe(self.pair[at], self.next_state[at]))
        return np.ascontiguousarray(values)

    def _called(self, reward_of: Any) -> Floats:
        values = np.empty(len(self.pair))
        states, actions = self.states.labels, self.actions.labels
        rows = zip(self.pair.tolist(), self.next_state.tolist(), strict=True)
        for at, (pair, next_state) in enumerate(rows):
            state, action = divmod(pair, len(actions))
            reward = reward_of(states[state], actions[action], states[next_state])
            try:
                values[at] = float(reward)
            except (TypeError, ValueError):
                raise _not_finite(repr(reward), self.describe(pair, next_state)) from None
        return values

    def _looked_up(self, table: Any) -> Floats:
        states, actions, _ = self.shape
        if table.shape not in ((states, actions), self.shape, (states * actions, states)):
            raise ModelError(
                f"The rewards have shape {table.shape}. Give {(states, actions)}, {self.shape}, "
                f"{(states * actions, states)} or a function of (state, action, next_state)."
            )
        if hasattr(table, "tocsr"):
            if table.shape == (states, actions):
                return widen(table.toarray()).ravel()[self.pair]
            return widen(table.tocsr()[self.pair, self.next_state]).ravel()
        if table.shape == (states, actions):
            return table.ravel()[self.pair]
        table = table.reshape(-1, states)
        for pair, next_state in np.argwhere(np.isnan(table))[:1]:
            raise _not_finite("nan", self.describe(pair, next_state))
        return table[self.pair, self.next_state]


def numbers(values: Any, what: str = "rewards") -> Floats:
    try:
        return widen(values.detach().numpy() if hasattr(values, "detach") else values)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The {what} must be an array of numbers: {error}") from error


def _not_finite(reward: object, where: str) -> ModelError:
    shown = "NaN" if str(reward) == "nan" else reward
    return ModelError(f"The reward for {where} is {shown}. Rewards must be finite numbers.")
