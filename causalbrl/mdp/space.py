"""The states and actions of a problem: their names, which actions apply, and where it ends."""

from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from causalbrl.errors import DataError, LimitError, ModelError, listing
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Array, Bools, Ints
from causalbrl.records.levels import Label, Levels

MOST_PAIRS = 5_000_000


@dataclass(frozen=True, eq=False)
class Space:
    """Pair s·A + a is action a in state s. In a terminal state, every action ends at once."""

    states: Levels
    actions: Levels
    available: Bools  # (S, A)
    terminal: Bools  # (S,)

    @classmethod
    def checked(
        cls, states: Levels, actions: Levels, available: Any = None, terminal: Iterable[Label] = ()
    ) -> "Space":
        check_pairs(*(shape := (len(states), len(actions))))
        is_list = isinstance(terminal, Iterable) and not isinstance(terminal, str)
        listed = list(terminal) if is_list else []
        is_mask = states.numbered and any(isinstance(item, bool | np.bool_) for item in listed)
        if is_mask or not is_list:
            raise ModelError(f"terminal must be a list of states, not {terminal!r:.60}.")
        is_terminal = np.zeros(len(states), bool)
        is_terminal[states.codes(listed)] = True
        if callable(available):
            available = [[bool(available(s, a)) for a in actions.labels] for s in states.labels]
        mask = np.ones(shape, bool) if available is None else np.array(available)
        if mask.shape != shape or not np.isin(mask, [0, 1]).all():
            raise ModelError(
                f"available must be a function of (state, action), or True or False for each "
                f"pair in an array {shape}."
            )
        mask = mask.astype(bool) | is_terminal[:, None]
        for stuck in np.flatnonzero(~mask.any(axis=1))[:1]:
            raise ModelError(
                f"State {states[stuck]!r} has no available action. Give it one, or list it in "
                "terminal=[...]."
            )
        return cls(states, actions, mask, is_terminal)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.states), len(self.actions), len(self.states)

    @property
    def pairs(self) -> int:
        return self.available.size

    @property
    def live_pairs(self) -> Ints:
        """Those that are available, in states that are not terminal."""
        return np.flatnonzero(self.available & ~self.terminal[:, None])

    @property
    def final_pairs(self) -> Ints:
        return np.flatnonzero(self.terminal.repeat(len(self.actions)))

    def describe(self, pair: Any, next_state: Any = None) -> str:
        state, action = divmod(int(pair), len(self.actions))
        text = f"state {self.states[state]!r}, action {self.actions[action]!r}"
        return text if next_state is None else f"{text}, next state {self.states[next_state]!r}"

    def columns(self, pair: Array, next_state: Array) -> dict[str, Array]:
        """The names of some transitions, for a table."""
        state, action = np.divmod(pair, len(self.actions))
        return {
            "state": self.states.decode(state),
            "action": self.actions.decode(action),
            "next_state": self.states.decode(next_state.astype(np.int64)),
        }

    def unavailable(self, pair: Any, remark: str = "") -> DataError:
        state, action = divmod(int(pair), len(self.actions))
        others = listing(self.actions[other] for other in np.flatnonzero(self.available[state]))
        return DataError(
            f"Action {self.actions[action]!r} is not available in state {self.states[state]!r}"
            f"{remark}. The available ones are {others}."
        )

    def check_same(self, other: "Space", ours: str, theirs: str) -> None:
        """Numbered states or actions fit named ones, in order."""
        for kind in "states", "actions":
            one, two = getattr(self, kind), getattr(other, kind)
            if len(one) != len(two):
                raise ModelError(f"The {ours} has {len(one)} {kind}, but the {theirs} {len(two)}.")
            if not (one.numbered or two.numbered) and tuple(one.labels) != tuple(two.labels):
                raise ModelError(
                    f"The {kind} of the {ours} are {listing(one.labels)}, but those of the "
                    f"{theirs} are {listing(two.labels)}. List the same ones in the same order."
                )


class OnSpace:
    """What worlds, priors and bounds all tell of their space."""

    space: Space

    @property
    def num_states(self) -> int:
        return len(self.space.states)

    @property
    def num_actions(self) -> int:
        return len(self.space.actions)

    @property
    def states(self) -> Sequence[Label]:
        return self.space.states.labels

    @property
    def actions(self) -> Sequence[Label]:
        return self.space.actions.labels

    @property
    def available(self) -> Bools:
        """Which actions can be taken in which states, as an array (S, A)."""
        return self.space.available.copy()

    @property
    def terminal(self) -> list[Label]:
        """The states that were declared terminal."""
        return [self.space.states[state] for state in np.flatnonzero(self.space.terminal)]


def check_pairs(states: int, actions: int) -> None:
    if states * actions > MOST_PAIRS:
        raise LimitError(
            f"{states:,} states and {actions:,} actions pass the limit of {MOST_PAIRS:,} pairs."
        )


def check_count(kind: str, count: int) -> None:
    """Refuse too many states, or actions, before they are listed."""
    if count > MOST_PAIRS:
        raise LimitError(f"{count:,} {kind}s pass the limit of {MOST_PAIRS:,} pairs.")


def levels(kind: str, count: int | None, labels: Sequence[Label] | None) -> Levels:
    """States or actions, given by number or by name."""
    if (count is None) == (labels is None):
        raise ModelError(f"Give either num_{kind}s or {kind}s=[...], and not both.")
    if labels is None:
        return Levels(f"the {kind}", range(arguments.whole(f"num_{kind}s", count)))
    if isinstance(labels, Sized):
        check_count(kind, len(labels))
    return Levels(f"the {kind}", tuple(labels) if isinstance(labels, range) else labels)
