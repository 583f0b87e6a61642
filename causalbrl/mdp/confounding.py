"""Bounds on an MDP from the logs of a policy that saw something which was not logged.

If that is drawn afresh at each step, P(s′, a | s) ≤ T(s, a, s′) ≤ P(s′, a | s) + 1 − P(a | s): the
steps at which another action was taken could have gone anywhere, and paid anything.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from causalbrl.errors import CausalBRLError, DataError, LimitError, ModelError
from causalbrl.mdp.flat_prior import FlatPrior
from causalbrl.mdp.gym_spaces import chosen_space, is_environment
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.model import MDP
from causalbrl.mdp.observations import Observations, coded, is_same_reward
from causalbrl.mdp.persistence import check_fresh_confounder
from causalbrl.mdp.robust import extreme_values
from causalbrl.mdp.solving import Solution, checked_discount, policy_chances
from causalbrl.mdp.space import OnSpace, Space
from causalbrl.mdp.toy_text import read_model
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Array, Floats, frozen, group_rows, sums
from causalbrl.numerics.intervals import mean_floor
from causalbrl.records.display import Tabular
from causalbrl.records.levels import Label

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 20_000_000
LEVEL = 0.95


def mdp_bounds(
    states: Any,
    actions: Any,
    next_states: Any,
    num_states: int | None = None,
    num_actions: int | None = None,
    *,
    rewards: Any = None,
    reward_range: tuple[float, float] | None = None,
    terminal: Iterable[Label] = (),
    like: Any = None,
    check_persistence: bool = True,
) -> "MDPBounds":
    """Bound the transitions, and the rewards if they are logged, from sequences of equal length.

    In place of the sizes, `like` is a prior or a world whose names, terminal states and available
    actions are to be used. A log is refused if its actions depend on the step before, given the
    state, because a confounder that lasts breaks the bounds.

    >>> limits = cb.mdp_bounds([0, 0, 0, 0], [0, 0, 0, 1], [1, 1, 0, 1], 2, 2)
    >>> limits.lower[0, 0], limits.upper[0, 0]
    (array([0.25, 0.5 ]), array([0.5 , 0.75]))
    """
    if like is None and None in (num_states, num_actions):
        raise ModelError("Give num_states and num_actions, or like= a prior or a world.")
    like = read_model(like) if is_environment(like) else like
    space = chosen_space(like, (num_states, num_actions), terminal=terminal)
    space = space if like is None else _with_ends(space, like)
    if space.pairs * len(space.states) > MOST_CELLS:
        raise LimitError(f"Bounds of shape {space.shape} pass the limit of {MOST_CELLS:,} cells.")
    log = coded(space, states, actions, next_states, rewards)
    for at in np.flatnonzero(~space.available.ravel()[log.pair])[:1]:
        raise space.unavailable(log.pair[at], log.where(at))
    for at in np.flatnonzero(space.terminal[log.pair // len(space.actions)])[:1]:
        raise DataError(
            f"The log acts in a terminal state ({space.describe(log.pair[at])}){log.where(at)}."
        )
    if (rewards is None) != (reward_range is None):
        raise CausalBRLError(
            "Logged rewards and reward_range=(low, high) go together: the range is what a step "
            "could have paid under the actions that were not taken."
        )
    if reward_range is not None:
        low, high = reward_range = arguments.interval("reward_range", reward_range)
        for at in np.flatnonzero(~((log.reward >= low) & (log.reward <= high)))[:1]:
            raise DataError(
                f"The reward {log.reward[at]:g}{log.where(at)} is not in {reward_range}."
            )
    if check_persistence:
        check_fresh_confounder(space, log)
    return MDPBounds(space, *log.distinct(), reward_range)


def _with_ends(space: Space, like: Any) -> Space:
    """A log cannot say that a step ended its episode, so the state that it led to must."""
    if isinstance(like, MDPBounds):
        return space
    if isinstance(like, FlatPrior):
        pair, arrival, ends = like.seen.pair, like.seen.where, like.seen.ends
    else:
        layout = like.layout if isinstance(like, MDP) else like.layout_with_endings
        pair, arrival, ends = layout.pair, layout.next_state.astype(np.int64), layout.ends
    is_final = space.terminal.copy()
    is_final[arrival[ends]] = True
    is_acted_in = like.reached(space.available) if isinstance(like, MDP) else ~is_final
    goes_on = is_acted_in[pair // len(space.actions)] & ~ends
    for at in np.flatnonzero(goes_on & is_final[arrival])[:1]:
        raise ModelError(
            f"Entering state {space.states[arrival[at]]!r} ends the episode at some times and not "
            "at others, which the log does not show. Give endings a terminal state of their own."
        )
    final = [space.states[state] for state in np.flatnonzero(is_final)]
    return Space.checked(space.states, space.actions, space.available, final)


class MDPBounds(OnSpace, Tabular):
    """What `mdp_bounds` returns. `lower` and `upper` are at the observed frequencies.

    All else is widened for sampling error, to hold at once with chance `level`; None leaves that
    out. The limits are valid although a state's number of visits depends on how the log went.

    >>> from causalbrl.models import confounded
    >>> log = confounded.logs(10_000, seed=0)
    >>> limits = cb.mdp_bounds(**log, like=confounded.prior(), reward_range=(0, 1))
    >>> limits.safest().policy  # the logger's habit, of which most is known
    array([1, 0])
    """

    def __init__(
        self,
        space: Space,
        log: Observations,
        times: Array,
        reward_range: tuple[float, float] | None,
    ) -> None:
        self.space, self.reward_range, self.num_steps = space, reward_range, int(times.sum())
        self._planned = self.num_steps / self.num_states  # visits, as known before the log
        self._reward_floors: dict[float | None, list[Floats]] = {}
        self._log, self._times = log, times
        self._tried = sums(self._log.pair, self._times, space.pairs)
        self._visits = self._tried.reshape(self.num_states, -1).sum(axis=1).repeat(self.num_actions)

    @cached_property
    def lower(self) -> Floats:
        """An array (S, A, S)."""
        return frozen(self._layout.dense(self.box(self._layout, None)[0]))

    @cached_property
    def upper(self) -> Floats:
        """An array (S, A, S)."""
        return frozen(self._layout.dense(self.box(self._layout, None)[1]))

    def confidence_interval(self, level: float = LEVEL) -> tuple[Floats, Floats]:
        """`lower` and `upper`, widened."""
        low, high = self.box(self._layout, level)
        return self._layout.dense(low), self._layout.dense(high)

    def reward_bounds(self, level: float | None = LEVEL) -> tuple[Floats, Floats]:
        """Around each pair's expected reward, as two arrays (S, A)."""
        if self.reward_range is None:
            raise CausalBRLError(
                "The rewards are missing. Pass known ones here as rewards=, or the logged ones to "
                "mdp_bounds with their reward_range. The log's mean rewards are confounded, so do "
                "not pass those as known."
            )
        (low, high), risk = self.reward_range, self._risk(self._layout, level)
        if risk not in self._reward_floors:
            scaled = (self._log.reward - low) / (high - low)
            self._reward_floors[risk] = [
                self._mean_score(own, risk) for own in (scaled, 1 - scaled)
            ]
        (above, below), is_live = self._reward_floors[risk], ~self.space.terminal[:, None]
        return (low + (high - low) * above) * is_live, (high - (high - low) * below) * is_live

    def _mean_score(self, scores: Floats, risk: float | None) -> Floats:
        """A floor on each pair's mean score, where steps that took another action score 0."""
        pairs, notches = np.arange(self.space.pairs), 8 * np.sqrt(1 + self._planned)
        if risk is not None and len(np.unique(scores)) > notches:
            scores = np.floor(scores * notches) / notches  # far quicker, and errs on the safe side
        counts = np.append(self._times, self._visits - self._tried)
        group = np.append(self._log.pair, pairs)
        floors = self._floor(np.append(scores, 0.0 * pairs), counts, group, len(pairs), risk)
        return floors.reshape(self.num_states, -1)

    def optimal_values(
        self, discount: float = 0.95, rewards: Any = None, level: float | None = LEVEL
    ) -> tuple[Floats, Floats]:
        """Two arrays (S,) around V*. `rewards` are known ones; by default the log's are bounded."""
        low, high = (self._extreme(side, discount, rewards, level)[0] for side in (-1, 1))
        return low, high

    def policy_values(
        self, policy: Any, discount: float = 0.95, rewards: Any = None, level: float | None = LEVEL
    ) -> tuple[Floats, Floats]:
        """Two arrays (S,) around the value of a policy, in any form that `cb.evaluate` takes."""
        chances = policy_chances(self.space, policy)
        low, high = (self._extreme(side, discount, rewards, level, chances)[0] for side in (-1, 1))
        return low, high

    def safest(
        self, discount: float = 0.95, rewards: Any = None, level: float | None = LEVEL
    ) -> Solution:
        """The policy with the best worst case. Its `values` are what it is sure to earn."""
        values, q_values, error = self._extreme(-1, discount, rewards, level)
        policy = self.space.actions.decode(q_values.argmax(axis=1))
        found = frozen(values), frozen(policy), frozen(q_values), error
        return Solution(*found, states=self.states, actions=self.actions)

    def to_frame(self, level: float = LEVEL) -> "pd.DataFrame":
        """One row a transition: its bounds, then their widened ends as `low` and `high`.

        `tried` is how often the log took the action in the state.

        >>> cb.mdp_bounds([0, 0, 0, 0], [0, 0, 0, 1], [1, 1, 0, 1], 2, 2).to_frame().iloc[:2, :6]
           state  action  next_state  tried  lower  upper
        0      0       0           0      3   0.25   0.50
        1      0       0           1      3   0.50   0.75
        """
        import pandas as pd

        layout = self._layout
        ends = (*self.box(layout, None), *self.box(layout, level))
        columns = self.space.columns(layout.pair, layout.next_state)
        columns["tried"] = self._tried[layout.pair].astype(np.int64)
        return pd.DataFrame(
            columns | dict(zip(("lower", "upper", "low", "high"), ends, strict=True))
        )

    def box(self, layout: Layout, level: float | None = LEVEL) -> tuple[Floats, Floats]:
        """Bounds on each transition of a layout, which may tell more apart than the log does."""
        self.space.check_same(layout.space, "log", "prior")
        log, count = self._log, len(layout.ends)
        query, found = layout.candidates(log.pair, log.next_state)
        if layout.reward is not None and self.reward_range is not None:
            fits = is_same_reward(log.reward[query], layout.reward[found])
            query, found = query[fits], found[fits]
        matches = np.bincount(query, minlength=len(log.pair))
        for at in np.flatnonzero(matches == 0)[:1]:
            raise log.refusal(layout.space, at, "yet it is in the log, with its reward if any")
        surely = sums(found, self._times[query] * (matches[query] == 1), count)
        elsewhere = self._tried[layout.pair] - sums(found, self._times[query], count)
        risk, visits = self._risk(layout, level), self._visits[layout.pair]
        low, high = self._share(surely, visits, risk), 1 - self._share(elsewhere, visits, risk)
        is_only = np.diff(layout.row_start)[layout.pair] == 1
        return np.where(is_only, 1.0, low), np.maximum(high, low)

    def _risk(self, layout: Layout, level: float | None) -> float | None:
        """That of each one-sided limit."""
        if level is None:
            return None
        limits = 2 * len(layout.ends) + 2 * self.space.pairs * (self.reward_range is not None)
        return (1 - arguments.real("level", level, 0, 1, strict=True)) / limits

    def _share(self, successes: Floats, trials: Floats, risk: float | None) -> Floats:
        alike, first = group_rows([successes, trials], len(trials))
        counts, each = (
            np.append(successes[first], (trials - successes)[first]),
            np.arange(len(first)),
        )
        scores = np.repeat([1.0, 0.0], len(first))
        return self._floor(scores, counts, np.tile(each, 2), len(first), risk)[alike]

    def _floor(
        self, scores: Floats, counts: Floats, group: Array, groups: int, risk: float | None
    ) -> Floats:
        if risk is None:
            size = np.maximum(sums(group, counts, groups), 1.0)
            return sums(group, scores * counts, groups) / size
        return mean_floor(scores, counts, group, groups, risk, self._planned)

    @cached_property
    def _layout(self) -> Layout:
        """Every transition that is possible."""
        space = self.space
        possible = np.zeros((space.pairs, self.num_states), bool)
        possible[space.live_pairs] = True
        possible[space.final_pairs, space.final_pairs // self.num_actions] = True
        return Layout.of(space, *np.nonzero(possible))

    def _extreme(
        self,
        side: int,
        discount: float,
        rewards: Any,
        level: float | None,
        policy: Floats | None = None,
    ) -> tuple[Floats, Floats, float]:
        layout = self._layout
        if rewards is None:
            reward = self.reward_bounds(level)[side > 0].ravel()[layout.pair]
        else:
            reward = layout.rewards(rewards)
        discount = checked_discount(discount, np.abs(reward).max())
        box = self.box(layout, level)
        return extreme_values(replace(layout, reward=reward), *box, side, discount, policy)

    def __repr__(self) -> str:
        live = self.space.live_pairs
        shares = self._tried[live] / np.maximum(self._visits[live], 1.0)
        thinnest = live[np.argmin(self._tried[live])] if len(live) else 0
        low, high = self.box(self._layout)
        return (
            f"MDPBounds({self.num_states:,} states, {self.num_actions} actions, "
            f"{self.num_steps:,} steps; widths up to {1 - shares.min(initial=1):.3g}, or "
            f"{(high - low).max():.3g} with 95% confidence; thinnest: "
            f"{self.space.describe(thinnest)}, with {self._tried[thinnest]:,.0f} steps)"
        )
