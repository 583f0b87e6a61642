"""What was seen of some steps, checked and coded, and which of a layout's transitions each was."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from causalbrl.errors import DataError, listing
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import Array, Bools, Floats, Ints, group_rows, widen
from causalbrl.numerics.blocks import NOT_DRAWN

UNSEEN = NOT_DRAWN - 1


class Observations(NamedTuple):
    pair: Ints
    next_state: Ints
    reward: Floats  # NaN where it was not seen
    ends: Ints  # 1, 0 or UNSEEN
    drawn: Mapping[str, Array]  # by site: its value, or UNSEEN
    remark: str  # where each came from, for messages; {} stands for its position
    position: Ints

    @classmethod
    def of(cls, layout: Layout, reward: Floats | None = None, remark: str = "") -> "Observations":
        """Each of a layout's transitions, as it would be seen."""
        count, reward = len(layout.ends), layout.reward if reward is None else reward
        return cls(
            layout.pair,
            layout.next_state.astype(np.int64),
            np.full(count, np.nan) if reward is None else reward,
            layout.ends.astype(np.int64),
            layout.drawn,
            remark,
            np.arange(count),
        )

    def take(self, rows: Array) -> "Observations":
        drawn = {site: values[rows] for site, values in self.drawn.items()}
        columns = self.pair[rows], self.next_state[rows], self.reward[rows], self.ends[rows]
        return Observations(*columns, drawn, self.remark, self.position[rows])

    def distinct(self) -> tuple["Observations", Ints]:
        """Each different observation once, and how often it occurs."""
        reward = np.where(np.isnan(self.reward), np.inf, self.reward)
        keys = [self.pair, self.next_state, reward, self.ends, *self.drawn.values()]
        group, first = group_rows(keys, len(self.pair))
        return self.take(first), np.bincount(group)

    def where(self, at: Any) -> str:
        return self.remark.format(self.position[at])

    def refusal(self, space: Space, at: Any, reason: str) -> DataError:
        if not space.available.flat[self.pair[at]]:
            return space.unavailable(self.pair[at], self.where(at))
        return DataError(
            f"The prior rules out the transition "
            f"({space.describe(self.pair[at], self.next_state[at])}){self.where(at)}: {reason}. "
            "Check the data, or use a prior that allows it."
        )


class Sightings(NamedTuple):
    """Observations, in the terms that an agent's kernels take."""

    pair: Ints
    where: Ints  # the transition or, under a flat prior, the next state
    slot: Ints
    reward: Floats
    ends: Bools


def coded(
    space: Space,
    states: Any,
    actions: Any,
    next_states: Any,
    rewards: Any = None,
    terminated: Any = None,
    outcomes: Any = None,
    remark: str = ", at position {}",
) -> Observations:
    """From sequences of equal length. None stands for what was not seen."""
    if not isinstance(outcomes, Mapping | None):
        raise DataError("outcomes must be a dict from the name of a site to what it drew.")
    named = {"states": states, "actions": actions, "next states": next_states}
    extras = {"rewards": rewards, "terminated": terminated}
    extras |= {f"outcomes of {site!r}": values for site, values in (outcomes or {}).items()}
    named |= {name: column for name, column in extras.items() if column is not None}
    try:
        lengths = {name: len(column) for name, column in named.items()}
    except TypeError:
        raise DataError("Give sequences, one item a step: [s], [a], [s_next].") from None
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{length} {name}" for name, length in lengths.items())
        raise DataError(f"The sequences must be equally long, but there are {counts}.")
    count = len(states)
    reward = _numbers("rewards", rewards, count)
    drawn: dict[str, Array] = {}
    for site, values in (outcomes or {}).items():
        if values is not None:
            table = _whole(f"outcomes of {site!r}", values, count, range(NOT_DRAWN, 2**31))
            names = [f"{site}[{at}]" for at in range(table.shape[1])]
            drawn |= dict(zip(names if len(names) > 1 else [site], table.T, strict=True))
    if reward.shape[1] > 1 or np.isinf(reward).any():
        raise DataError("Each reward must be one finite number.")
    return Observations(
        space.states.codes(states) * len(space.actions) + space.actions.codes(actions),
        space.states.codes(next_states),
        reward[:, 0],
        _whole("terminated", terminated, count, range(2))[:, 0],
        drawn,
        remark,
        np.arange(count),
    )


def one_step(space: Space, *step: Any) -> Observations:
    """From a state, action, next state, reward, whether it terminated, and a dict of outcomes."""
    *columns, outcomes = step
    if isinstance(outcomes, Mapping):
        outcomes = {site: [value] for site, value in outcomes.items()}
    state, action, next_state, reward, ends = ([value] for value in columns)
    seen = coded(space, state, action, next_state, reward, ends, outcomes, remark="")
    if reward[0] is not None and np.isnan(seen.reward[0]):
        raise DataError("The reward is NaN. Rewards must be finite numbers.")
    return seen


def _numbers(name: str, values: Any, count: int) -> Floats:
    if values is None or count == 0:
        return np.full((count, 1), np.nan)
    try:
        return widen(values).reshape(count, -1)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} must be numbers: {error}") from None


def _whole(name: str, values: Any, count: int, valid: range) -> Ints:
    table = _numbers(name, values, count)
    seen = table[~np.isnan(table)]
    for wrong in seen[(seen < valid.start) | (seen >= valid.stop) | (seen != np.floor(seen))][:1]:
        wanted = "True or False" if len(valid) == 2 else "whole numbers (-1 for not drawn)"
        raise DataError(f"The {name} must be {wanted}, not {wrong:g}.")
    return np.where(np.isnan(table), UNSEEN, table).astype(np.int64)


def is_same_reward(seen: Floats, declared: Floats) -> Bools:
    """Equal but for the rounding of float32, in which Pyro programs compute."""
    return np.abs(seen - declared) <= 1e-6 * np.abs(declared) + 1e-12


def match(layout: Layout, seen: Observations) -> Ints:
    """The one transition that each observation was.

    An end that the layout does not declare is let through, because agents learn those.
    """
    space, count = layout.space, len(seen.pair)
    query, found = layout.candidates(seen.pair, seen.next_state)

    def keep(fits: Bools) -> Any:
        """Narrow the candidates, and return an observation that is left with none."""
        nonlocal query, found
        query, found = query[fits], found[fits]
        return next(iter(np.flatnonzero(np.bincount(query, minlength=count) == 0)), None)

    if (at := keep(np.ones(len(query), bool))) is not None:
        row = layout.next_state[slice(*layout.row_start[seen.pair[at] :][:2])]
        possible = listing((space.states[state] for state in np.unique(row)), 10)
        raise seen.refusal(space, at, f"it can only lead to {possible}")
    if layout.reward is not None:
        fits = np.isnan(seen.reward[query]) | is_same_reward(
            seen.reward[query], layout.reward[found]
        )
        before = query, layout.reward[found]
        if (at := keep(fits)) is not None:
            possible = listing(np.unique(before[1][before[0] == at]).tolist())
            raise seen.refusal(space, at, f"it can pay {possible}, not {seen.reward[at]:g}")
        gap = np.nan_to_num(np.abs(seen.reward[query] - layout.reward[found]))
        nearest = np.full(count, np.inf)
        np.minimum.at(nearest, query, gap)
        keep(gap == nearest[query])
    for site, values in layout.drawn.items():
        if (at := keep(values[found] == seen.drawn[site][query])) is not None:
            raise seen.refusal(space, at, f"it does not go with {site}={seen.drawn[site][at]}")
    can_end = np.bincount(query, layout.ends[found], count) > 0
    wanted = np.where(can_end, seen.ends, UNSEEN)[query]
    if (at := keep((wanted == UNSEEN) | (wanted == layout.ends[found]))) is not None:
        raise seen.refusal(space, at, "it ends the episode, but was seen not to")
    for at in np.flatnonzero(np.bincount(query, minlength=count) > 1)[:1]:
        missing = "whether it terminated" if np.ptp(1 * layout.ends[found[query == at]]) else ""
        raise DataError(
            f"The transition ({space.describe(seen.pair[at], seen.next_state[at])})"
            f"{seen.where(at)} can go in several ways. Give {missing or 'its reward'} too."
        )
    return found
