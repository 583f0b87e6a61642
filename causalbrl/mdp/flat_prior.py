"""The flat prior, kept as one concentration and a list of counts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import gammaln

from causalbrl.errors import DataError, LimitError, ModelError, listing
from causalbrl.mdp.layout import Layout, check_dense
from causalbrl.mdp.observations import UNSEEN, Observations, Sightings, is_same_reward
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.rewards import numbers
from causalbrl.mdp.space import Space
from causalbrl.mdp.structure import Structure
from causalbrl.mdp.summary import beta_interval, summary, tails
from causalbrl.mdp.support import independent_rows
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Array, Floats, group_rows, sums
from causalbrl.numerics.value import Value

if TYPE_CHECKING:
    import pandas as pd

MOST_LISTED = 8_000_000


class FlatPrior(MDPPrior):
    """What `MDPPrior.flat` returns. Only what needs every transition, as sampling does, lists them.

    The end of an episode is learned as a part of each outcome.
    """

    def __init__(
        self, space: Space, concentration: float | None, rewards: Sequence[float] | None
    ) -> None:
        self.space, self.reward_values = space, None if rewards is None else _values(rewards)
        self.width = len(space.states) * (1 if rewards is None else len(_values(rewards)))
        concentration = 1 / self.width if concentration is None else concentration
        self.concentration = arguments.real("concentration", concentration, strict=True)
        none = np.empty(0, np.int64)
        self.seen, self.times = Sightings(none, none, none, np.empty(0), none > 0), np.empty(0)
        self.looked_up: dict[Any, Any] = {}  # spares `observe` the checks
        self._listed: list[MDPPrior] = []  # the empty prior's table, which posteriors share

    @property
    def exact(self) -> bool:
        return True

    @property
    def num_observations(self) -> float:
        return float(self.times.sum())

    def sight(self, seen: Observations) -> Sightings:
        space, state = self.space, seen.pair // self.num_actions
        for site in seen.drawn:
            raise DataError(f"A flat prior has no step, so it cannot observe the site {site!r}.")
        for at in np.flatnonzero(~space.available.ravel()[seen.pair])[:1]:
            raise space.unavailable(seen.pair[at], seen.where(at))
        for at in np.flatnonzero(space.terminal[state] & (seen.next_state != state))[:1]:
            raise seen.refusal(space, at, "nothing leaves a terminal state")
        is_final = space.terminal[seen.next_state]
        for at in np.flatnonzero(is_final & (seen.ends == 0))[:1]:
            raise seen.refusal(space, at, "it ends the episode, but was seen not to")
        reward = np.zeros(len(state))
        if (values := self.reward_values) is not None:
            reward = values[((values[1:] + values[:-1]) / 2).searchsorted(seen.reward)]
            for at in np.flatnonzero(~is_same_reward(seen.reward, reward) & ~space.terminal[state]):
                given = (
                    "none was given" if np.isnan(seen.reward[at]) else f"not {seen.reward[at]:g}"
                )
                raise seen.refusal(
                    space, at, f"its rewards are {listing(values.tolist())}, {given}"
                )
        return Sightings(seen.pair, seen.next_state, 0 * state, reward, is_final | (seen.ends == 1))

    def counted(self, seen: Observations, times: Array) -> Self:
        both = Sightings._make(map(np.append, self.seen, self.sight(seen)))
        return self.with_counts(both, np.append(self.times, times))

    def with_counts(self, seen: Sightings, times: Floats) -> Self:
        group, first = group_rows(list(seen), len(times))
        distinct = Sightings._make(column[first] for column in seen)
        return self.replaced(seen=distinct, times=sums(group, times))

    def log_marginal_likelihood(self, seed: int | None = None, particles: int = 4000) -> Value:
        seen, each, mass = self.seen, self.concentration, self.concentration * self.width
        times = self.times * ~self.space.terminal[seen.pair // self.num_actions]
        counts = sums(group_rows([seen.pair, seen.where, seen.reward], len(times))[0], times)
        totals = sums(seen.pair, times)
        gained = (gammaln(each + counts) - gammaln(each)).sum()
        return Value(gained - (gammaln(mass + totals) - gammaln(mass)).sum())

    def mean_transitions(self, sparse: bool = False) -> Any:
        if sparse:
            return super().mean_transitions(sparse)
        space, states = self.space, check_dense(self.space)
        counts = np.zeros((space.pairs, states))
        counts[space.live_pairs] = self.concentration * self.width / states
        counts[space.final_pairs, space.final_pairs // self.num_actions] = 1.0
        np.add.at(counts, (self.seen.pair, self.seen.where), self.times)
        totals = counts.sum(axis=1, keepdims=True)
        return np.divide(counts, totals, out=counts, where=totals > 0).reshape(space.shape)

    def to_frame(self, level: float = 0.95, draws: int = 2000, seed: int = 0) -> "pd.DataFrame":
        """One row a transition, under the names of its state, action and next state.

        >>> cb.MDPPrior.flat(2, 1).update([0], [0], [1]).to_frame().round(2)[:2]
           state  action  next_state  mean   low  high
        0      0       0           0  0.25  0.00  0.85
        1      0       0           1  0.75  0.15  1.00
        """
        self._check_listable("mean_transitions()")
        return self._summary(tails(level), {}, math.inf)

    def _summary(self, quantiles: Floats, drawn: dict[str, Floats], most: float) -> "pd.DataFrame":
        live, seen, values = self.space.live_pairs, self.seen, self.reward_values
        size, per_state = int(min(len(live) * self.width, most)), self.width // self.num_states
        row, outcome = np.divmod(np.arange(size), self.width)
        names = self.space.columns(live[row], outcome // per_state)
        cell = live.searchsorted(seen.pair) * self.width + seen.where * per_state
        if values is not None:
            names["reward"] = values[outcome % per_state]
            cell += values.searchsorted(seen.reward)
        kept = np.isin(seen.pair, live) & (cell < size)
        own = self.concentration + sums(cell[kept], self.times[kept], size)
        total = sums(seen.pair, self.times, self.space.pairs)[live[row]]
        total += self.concentration * self.width
        return summary(names, own / total, beta_interval(own, total, quantiles))

    def extent(self) -> tuple[int, float]:
        return len(self.space.live_pairs), self.concentration

    def tabulated(self) -> MDPPrior:
        return self._table

    @cached_property
    def _table(self) -> MDPPrior:
        if not self._listed:
            self._listed.append(MDPPrior(independent_rows(self._layout(), self.concentration)))
        seen, count = self.seen, len(self.times)
        is_live = ~self.space.terminal[seen.pair // self.num_actions]
        ends = np.where(seen.ends, 1, UNSEEN)
        ended = group_rows([seen.pair, seen.where, seen.reward], count)[0]
        ends[(np.bincount(ended)[ended] > 1) & ~seen.ends] = 0  # so that wavering is refused
        listed = Observations(seen.pair, seen.where, seen.reward * is_live, ends, {}, "", ended)
        return self._listed[0].counted(listed, self.times)

    def _check_listable(self, way_out: str) -> None:
        if (count := len(self.space.live_pairs) * self.width) > MOST_LISTED:
            raise LimitError(
                f"This needs all {count:,} transitions of the flat prior, past the limit of "
                f"{MOST_LISTED:,}. Use {way_out}, or cb.MDPPrior.sparse."
            )

    def _layout(self) -> Layout:
        self._check_listable("an agent that does not sample and has no bounds, such as BOLT")
        live, values = self.space.live_pairs, self.reward_values
        next_state = np.arange(self.num_states).repeat(self.width // self.num_states)
        layout = Layout.of(self.space, live.repeat(self.width), np.tile(next_state, len(live)))
        if values is None:
            return layout
        return replace(layout, reward=np.tile(values, len(live) * self.num_states))

    @cached_property
    def structure(self) -> Structure:  # type: ignore[override]
        return self._table.structure

    @cached_property
    def evidence(self) -> Floats:  # type: ignore[override]
        return self._table.evidence

    @cached_property
    def endings(self) -> Array:  # type: ignore[override]
        return self._table.endings

    def _unknowns(self) -> str:
        return f"flat, {self.concentration:.3g} an outcome"


def _values(rewards: Sequence[float]) -> Floats:
    values = numbers(rewards)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise ModelError(
            "A flat prior's `rewards` lists the values that a reward can take, such as [0, 1]. "
            "Known rewards go to the agent."
        )
    return np.unique(values)
