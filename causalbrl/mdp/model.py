"""A Markov decision process whose dynamics are known."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from causalbrl.errors import ModelError
from causalbrl.mdp.layout import Layout, numbers
from causalbrl.numerics.arrays import Floats, Ints, indices, starts, sums, widen
from causalbrl.records.levels import Label, Levels

ROUNDING = 4 * float(np.finfo(np.float32).eps)


def rounding_allowance(terms: Any) -> Any:
    """How far from 1 a row of float32 probabilities can sum."""
    return ROUNDING * (1 + np.sqrt(terms))


class MDP:
    """Known transitions and rewards: a problem to solve, or a world for agents to act in.

    `transitions` is an array (S, A, S), or a SciPy sparse array (S·A, S) with row s·A + a.
    `rewards` is (S, A), either of those shapes, or a function of (state, action, next_state).
    `states` and `actions` optionally name the indices. `start` defaults to the first state.

    >>> world = cb.MDP([[[0.5, 0.5]], [[0.0, 1.0]]], rewards=[[0.0], [1.0]])
    >>> world
    MDP(2 states, 1 actions, 3 transitions, start=0)
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        start: Label = None,
        *,
        states: Sequence[Label] | None = None,
        actions: Sequence[Label] | None = None,
    ) -> None:
        (num_states, num_actions), pair, next_state, chance = _entries(transitions)
        layout = Layout(
            _named("state", states, num_states),
            _named("action", actions, num_actions),
            starts(pair, num_states * num_actions),
            indices(next_state),
        )
        self._fill(layout, chance, rewards, start)

    @classmethod
    def from_layout(cls, layout: Layout, chance: Floats, rewards: Any, start: Label) -> Self:
        """Build from one probability for each transition of a layout."""
        kept = chance != 0
        row_start = starts(layout.pair[kept], len(layout.row_start) - 1)
        possible = Layout(layout.states, layout.actions, row_start, layout.next_state[kept])
        world = cls.__new__(cls)
        world._fill(possible, chance[kept], rewards, start)
        return world

    def _fill(self, layout: Layout, chance: Floats, rewards: Any, start: Label) -> None:
        self.layout = layout
        self.chance = _normalised(layout, chance)
        self.reward = layout.rewards(rewards)
        self.start = layout.states[0 if start is None else layout.states.code(start)]

    @property
    def num_states(self) -> int:
        return len(self.layout.states)

    @property
    def num_actions(self) -> int:
        return len(self.layout.actions)

    @property
    def states(self) -> Sequence[Label]:
        return self.layout.states.labels

    @property
    def actions(self) -> Sequence[Label]:
        return self.layout.actions.labels

    @property
    def transitions(self) -> Floats:
        """The probabilities, as an array (S, A, S)."""
        return self.layout.dense(self.chance)

    @property
    def rewards(self) -> Floats:
        """The expected reward of each pair, as an array (S, A)."""
        expected = sums(self.layout.pair, self.chance * self.reward)
        return expected.reshape(self.num_states, self.num_actions)

    def to_arrays(self, sparse: bool = False) -> tuple[Any, Any]:
        """Transitions and rewards, each (S, A, S) or else sparse (S·A, S)."""
        return self.layout.table(self.chance, sparse), self.layout.table(self.reward, sparse)

    def __repr__(self) -> str:
        return (
            f"MDP({self.num_states:,} states, {self.num_actions} actions, "
            f"{len(self.chance):,} transitions, start={self.start!r})"
        )


def _entries(transitions: Any) -> tuple[tuple[int, int], Ints, Ints, Floats]:
    """The sizes (S, A), and the pair, next state and probability of each nonzero entry."""
    is_sparse = hasattr(transitions, "tocsr")
    table: Any = transitions if is_sparse else numbers(transitions, "transitions")
    shape = table.shape
    fits = (
        len(shape) == 2 and 0 not in shape and shape[0] % shape[1] == 0
        if is_sparse
        else len(shape) == 3 and 0 not in shape and shape[0] == shape[2]
    )
    if not fits:
        raise ModelError(
            f"The transitions have shape {shape}. Give an array (S, A, S) indexed by state, "
            "action and next state, or a SciPy sparse array (S*A, S) with row s*A + a."
        )
    if is_sparse:
        table = table.tocsr(copy=True)
        table.sum_duplicates()
        table.eliminate_zeros()
        pair = np.repeat(np.arange(shape[0]), np.diff(table.indptr))
        return (shape[1], shape[0] // shape[1]), pair, table.indices, widen(table.data)
    table = table.reshape(-1, shape[0])
    pair, next_state = np.nonzero(table)
    return shape[:2], pair, next_state, table[pair, next_state]


def _named(kind: str, labels: Sequence[Label] | None, count: int) -> Levels:
    levels = Levels(f"the {kind}", range(count) if labels is None else labels)
    if len(levels) != count:
        raise ModelError(f"{len(levels)} {kind}s are named, but the transitions have {count}.")
    return levels


def _normalised(layout: Layout, chance: Floats) -> Floats:
    for at in np.flatnonzero(~(chance >= 0) | np.isinf(chance))[:1]:
        raise ModelError(
            f"The probability of {layout.describe(layout.pair[at], layout.next_state[at])} is "
            f"{chance[at]}. Probabilities cannot be negative, infinite or NaN."
        )
    terms = np.diff(layout.row_start)
    total = sums(layout.pair, chance, len(terms))
    wrong = np.flatnonzero(np.abs(total - 1) > rounding_allowance(terms))
    if len(wrong):
        raise ModelError(
            f"The probabilities for {layout.describe(wrong[0])} sum to {total[wrong[0]]:.8g}, "
            f"not 1 ({len(wrong):,} of {len(terms):,} rows are off). Each row over the next "
            "state must sum to 1; a final state should lead to itself."
        )
    return chance / total[layout.pair]
