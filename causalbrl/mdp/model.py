"""A Markov decision process whose dynamics are known."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from causalbrl.errors import ModelError
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.rewards import numbers
from causalbrl.mdp.simulator import Simulator
from causalbrl.mdp.space import OnSpace, Space, check_pairs
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Bools, Floats, Ints, frozen, group_rows, sums, widen
from causalbrl.numerics.seeds import streams
from causalbrl.records.levels import Label, Levels

if TYPE_CHECKING:
    from causalbrl.mdp.environment import Environment

ROUNDING = 4 * float(np.finfo(np.float32).eps)


def rounding_allowance(terms: Any) -> Any:
    """How far from 1 a row of float32 probabilities can sum."""
    return ROUNDING * (1 + np.sqrt(terms))


class MDP(OnSpace):
    """Known transitions and rewards: a problem to solve, or a world for agents to act in.

    `transitions` is an array (S, A, S), or a SciPy sparse array (S·A, S) with row s·A + a.
    `rewards` is (S, A), either of those shapes, or a function of (state, action, next_state) or
    of (state, action).
    `states` and `actions` optionally name the indices. `start` is a state, by default the first,
    or a dict from states to their chances.

    Entering a `terminal` state ends the episode and its value. After `time_limit` steps, `run` cuts
    an episode short. `available` is a function of (state, action) or an array (S, A). The rows of
    terminal states and unavailable actions are not read.

    >>> world = cb.MDP([[[0.5, 0.5]], [[0.0, 1.0]]], rewards=[[0.0], [1.0]])
    >>> world
    MDP(2 states, 1 actions, 3 transitions, start=0)
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        start: Any = None,
        *,
        states: Sequence[Label] | None = None,
        actions: Sequence[Label] | None = None,
        terminal: Iterable[Label] = (),
        available: Any = None,
        time_limit: int | None = None,
    ) -> None:
        entries: list[Any]
        (num_states, num_actions), *entries = nonzero_entries(transitions)
        names = named("state", states, num_states), named("action", actions, num_actions)
        space = Space.checked(*names, available, terminal)
        if len(space.live_pairs) < space.pairs:
            live, final = np.isin(entries[0], space.live_pairs), space.final_pairs
            loops = final, final // num_actions, np.ones(len(final))
            entries = [np.append(old[live], new) for old, new in zip(entries, loops, strict=True)]
            order = np.argsort(entries[0], kind="stable")
            entries = [column[order] for column in entries]
        self._fill(Layout.of(space, *entries[:2]), entries[2], rewards, start, time_limit)

    @classmethod
    def from_layout(
        cls, layout: Layout, chance: Floats, rewards: Any, start: Any, time_limit: int | None
    ) -> Self:
        """Build from one probability for each transition of a layout."""
        world, kept = cls.__new__(cls), chance != 0
        world._fill(layout.take(kept), chance[kept], rewards, start, time_limit)
        return world

    @staticmethod
    def from_gymnasium(env: Any) -> "MDP":
        """The model of an environment that lists it in `env.unwrapped.P`, as the toy-text ones do.

        >>> import gymnasium
        >>> cb.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
        MDP(16 states, 4 actions, 148 transitions, start=0)
        """
        from causalbrl.mdp.toy_text import read_model

        return read_model(env)

    def simulator(self, seed: int | None = None) -> Simulator:
        """Something to step by hand, as an environment is, but under the world's own names.

        >>> world = cb.MDP([[[0, 1]], [[0, 1]]], [[5], [0]], states=["in", "out"], actions=["go"])
        >>> simulator = world.simulator(seed=0)
        >>> simulator.reset(), simulator.step("go")
        ('in', ('out', 5.0, False, False, {}))
        """
        return Simulator(self, streams(seed), self.space)

    def to_gymnasium(self) -> "Environment":
        """This world as a Gymnasium environment, whose states and actions are numbered from 0.

        >>> cb.MDP([[[0.0, 1.0]], [[0.0, 1.0]]], [[5.0], [0.0]]).to_gymnasium().reset(seed=0)[0]
        0
        """
        from causalbrl.mdp.environment import Environment

        return Environment(self)

    def _fill(
        self, layout: Layout, chance: Floats, rewards: Any, start: Any, time_limit: int | None
    ) -> None:
        self.layout, self.space = layout, layout.space
        self.chance = _normalised(layout, chance)
        self.reward = layout.rewards(rewards)
        expected = sums(layout.pair, self.chance * self.reward, self.space.pairs)
        self.rewards = frozen(expected.reshape(self.num_states, -1))  # by pair, in expectation
        self.target, self.can_end = layout.target, bool(layout.ends.any())
        self.is_dense = len(chance) == self.space.pairs * self.num_states and bool(
            (self.target.reshape(-1, self.num_states) == np.arange(self.num_states)).all()
        )
        self.start_state, self.start_chance = _starts(self.space, start)
        self.time_limit = None if time_limit is None else arguments.whole("time_limit", time_limit)

    @property
    def start(self) -> Any:
        """The first state or, if there are several, a dict from each to its chance."""
        states = [self.states[state] for state in self.start_state]
        chances = dict(zip(states, self.start_chance.tolist(), strict=True))
        return chances if len(states) > 1 else states[0]

    @property
    def terminal(self) -> list[Label]:
        """The states that were declared terminal, or that a run can enter only by terminating."""
        is_reached, is_final = self.reached(self.space.available), self.space.terminal.copy()
        is_final[self.layout.next_state[is_reached[self.layout.pair // self.num_actions]]] = True
        is_final &= self.space.terminal | ~is_reached
        return [self.space.states[state] for state in np.flatnonzero(is_final)]

    def reached(self, allowed: Bools) -> Bools:
        """The states in which a run can come to act, if it keeps to the `allowed` pairs."""
        layout, size = self.layout, self.num_states
        goes_on = allowed.ravel()[layout.pair] & ~layout.ends
        roots = np.full(len(self.start_state), size)
        sources = np.append(layout.pair[goes_on] // self.num_actions, roots)
        arrivals = np.append(layout.next_state[goes_on], self.start_state)
        moves = csr_array((np.ones(len(sources)), (sources, arrivals)), (size + 1, size + 1))
        return np.isin(np.arange(size), breadth_first_order(moves, size, return_predecessors=False))

    @property
    def transitions(self) -> Floats:
        """The probabilities, as an array (S, A, S)."""
        return self.layout.dense(self.chance)

    def to_arrays(self, sparse: bool = False) -> tuple[Any, Any]:
        """Transitions and expected rewards, each (S, A, S) or else sparse (S·A, S).

        They do not say which transitions end an episode.
        """
        layout = self.layout
        cell = group_rows([layout.pair, layout.next_state], len(self.chance))[0]
        share = self.chance / sums(cell, self.chance)[cell]
        return layout.table(self.chance, sparse), layout.table(share * self.reward, sparse)

    def __repr__(self) -> str:
        count = len(self.start_state)
        start = f"start={self.start!r}" if count == 1 else f"{count:,} starts"
        return (
            f"MDP({self.num_states:,} states, {self.num_actions} actions, "
            f"{len(self.chance):,} transitions, {start})"
        )


def _starts(space: Space, start: Any) -> tuple[Ints, Floats]:
    chances = start if isinstance(start, Mapping) else None
    labels = [space.states[0] if start is None else start] if chances is None else list(chances)
    state = space.states.codes(labels)
    chance = numbers([1.0] if chances is None else list(chances.values()), "chances of starting")
    if not ((chance >= 0).all() and abs(chance.sum() - 1) <= rounding_allowance(len(chance))):
        raise ModelError("The chances of the start states must be at least 0, and sum to 1.")
    return state[chance > 0], chance[chance > 0] / chance.sum()


def nonzero_entries(transitions: Any) -> tuple[tuple[int, int], Ints, Ints, Floats]:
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
        check_pairs(shape[1], shape[0] // shape[1])
        table = table.tocsr(copy=True)
        table.sum_duplicates()
        table.eliminate_zeros()
        pair = np.repeat(np.arange(shape[0]), np.diff(table.indptr))
        return (shape[1], shape[0] // shape[1]), pair, table.indices, widen(table.data)
    table = table.reshape(-1, shape[0])
    pair, next_state = np.nonzero(table)
    return shape[:2], pair, next_state, table[pair, next_state]


def named(kind: str, labels: Sequence[Label] | None, count: int) -> Levels:
    levels = Levels(f"the {kind}", range(count) if labels is None else labels)
    if len(levels) != count:
        raise ModelError(f"{len(levels)} {kind}s are named, but the transitions have {count}.")
    return levels


def _normalised(layout: Layout, chance: Floats) -> Floats:
    for at in np.flatnonzero(~(chance >= 0) | np.isinf(chance))[:1]:
        where = layout.space.describe(layout.pair[at], layout.next_state[at])
        raise ModelError(
            f"The probability of {where} is {chance[at]}. Probabilities cannot "
            "be negative, infinite or NaN."
        )
    terms = np.diff(layout.row_start)
    total = sums(layout.pair, chance, len(terms))
    is_off = np.abs(total - 1) > rounding_allowance(terms)
    wrong = np.flatnonzero(is_off & layout.space.available.ravel())
    if len(wrong):
        raise ModelError(
            f"The probabilities for {layout.space.describe(wrong[0])} sum to "
            f"{total[wrong[0]]:.8g}, not 1 ({len(wrong):,} of {len(terms):,} rows are off). Each "
            "row must sum to 1, unless terminal= or available= leaves it out."
        )
    return chance / total[layout.pair]
