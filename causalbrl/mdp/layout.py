"""Which transitions are possible, and the reward of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from causalbrl.errors import LimitError
from causalbrl.mdp.rewards import check_rewards_given, rewards_at
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import (
    Array,
    Bools,
    Floats,
    Indices,
    Ints,
    indices,
    owners,
    spans,
    starts,
    sums,
)

MOST_DENSE_CELLS = 500_000_000


@dataclass(frozen=True)
class Layout:
    """The possible transitions, in rows: pair s·A + a owns row_start[pair]:row_start[pair + 1].

    Two transitions of a pair may share their next state, and differ in what else is seen.
    """

    space: Space
    row_start: Indices
    next_state: Indices
    ends: Bools  # whether the episode terminates
    reward: Floats | None = None  # where rewards are part of the outcome
    drawn: Mapping[str, Array] = field(default_factory=dict)  # at the sites that can be seen

    @classmethod
    def of(cls, space: Space, pair: Ints, next_state: Array) -> "Layout":
        """From transitions that are sorted by pair."""
        ends = space.terminal[next_state]
        return cls(space, starts(pair, space.pairs), indices(next_state), ends)

    @cached_property
    def pair(self) -> Ints:
        return owners(self.row_start)

    @property
    def target(self) -> Indices:
        """Whose value follows each transition. After the end it is that of state S, always 0."""
        return indices(np.where(self.ends, len(self.space.states), self.next_state))

    def take(self, kept: Array) -> "Layout":
        return Layout(
            self.space,
            starts(self.pair[kept], self.space.pairs),
            self.next_state[kept],
            self.ends[kept],
            None if self.reward is None else self.reward[kept],
            {site: values[kept] for site, values in self.drawn.items()},
        )

    @cached_property
    def _sorted_keys(self) -> tuple[Ints, Ints]:
        keys = self.pair * len(self.space.states) + self.next_state
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def candidates(self, pair: Ints, next_state: Array) -> tuple[Ints, Ints]:
        """Every match of a query to a transition with its pair and next state, as two lists."""
        keys, order = self._sorted_keys
        wanted = pair * len(self.space.states) + next_state
        first = keys.searchsorted(wanted)
        count = keys.searchsorted(wanted, "right") - first
        return np.arange(len(wanted)).repeat(count), order[spans(first, count)]

    def dense(self, values: Floats) -> Floats:
        """One value a transition, added up into an array (S, A, S)."""
        states = check_dense(self.space)
        cell = self.pair * states + self.next_state
        return sums(cell, values, self.space.pairs * states).reshape(self.space.shape)

    def table(self, values: Floats, sparse: bool) -> Any:
        """As `dense`, or a SciPy array (S·A, S)."""
        if not sparse:
            return self.dense(values)
        from scipy.sparse import csr_array

        shape = self.space.pairs, len(self.space.states)
        return csr_array((values, (self.pair, self.next_state)), shape=shape)

    def rewards(self, rewards: Any) -> Floats:
        """The reward of each transition: its own, or else from what the user gives."""
        check_rewards_given(rewards, self.reward is not None)
        if self.reward is not None:
            return self.reward
        return rewards_at(self.space, rewards, self.pair, self.next_state)


def check_dense(space: Space) -> int:
    if space.pairs * len(space.states) > MOST_DENSE_CELLS:
        raise LimitError(
            f"A dense array of shape {space.shape} passes the limit of {MOST_DENSE_CELLS:,} "
            "cells. Ask for the sparse one, with sparse=True."
        )
    return len(space.states)
