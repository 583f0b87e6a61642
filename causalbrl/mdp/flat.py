"""Planning under a flat prior, in time and memory that follow what has been observed.

The prior's counts are the same for every next state, so their share of θ·g needs only the mean of
the values, and max g only the best few states. Each pair links a list of the outcomes that it has
had, and of the next states whose reward is not its usual one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causalbrl.mdp.flat_rewards import FlatRewards
from causalbrl.mdp.iteration import row_value, survey
from causalbrl.mdp.observations import Sightings
from causalbrl.mdp.optimism import ETA, Optimism, bonus_of, keep_pace, new_pace
from causalbrl.mdp.planning import STALE, Planner, absorb
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import Array, Floats, Indices, Ints, indices, starts
from causalbrl.numerics.jit import inner_kernel, kernel, signed

UNMET, FINAL, LIVE = range(3)  # a state is taken as final while it has only ever ended episodes
NONE = 0  # the end of a list; no outcome is stored there
_WEIGHTS = "usual", "mean", "prior", "seen", "squares", "scale", "lift", "bonus"
PAIR = np.dtype(
    [(name, float) for name in _WEIGHTS]
    + [(name, np.uint32) for name in ("head", "action", "first", "last")]  # its exceptions
)
OUTCOME = np.dtype(
    [("count", float), ("reward", float)]
    + [(name, np.uint32) for name in ("link", "target", "next_state", "pair")]
)


class FlatBackup(NamedTuple):
    discount: float
    state_start: Indices
    rows: Array  # of PAIR, for the available ones
    outcomes: Array  # of OUTCOME; the exceptions come first, sorted
    ranking: Ints  # the states with the best values, more of them than any pair has exceptions
    mean_value: Floats  # one number

    def fixed(self) -> tuple[Any, ...]:
        return (self.state_start,)


class FlatModel(NamedTuple):
    backup: FlatBackup
    optimism: Optimism
    pace: Floats
    row_of: Indices  # by pair
    status: Ints  # by state
    used: Ints  # one number: how many places of `outcomes` are taken
    concentration: float
    pays: bool  # whether rewards are outcomes

    def fixed(self) -> tuple[Any, ...]:
        return (self.row_of,)

    def with_room(self, more: int) -> "FlatModel":
        """This model, or a larger one if so many more outcomes would not fit."""
        outcomes = self.backup.outcomes
        if self.used[0] + more <= len(outcomes):
            return self
        longer = np.concatenate([outcomes, np.zeros(len(outcomes) // 2 + more, OUTCOME)])
        return self._replace(backup=self.backup._replace(outcomes=longer))

    def counted(self) -> tuple[Sightings, Floats]:
        """The outcomes that have been observed, and how often."""
        own = self.backup.outcomes[self.backup.outcomes["count"] > 0]
        pair, where = own["pair"].astype(np.int64), own["next_state"].astype(np.int64)
        reward = own["reward"] * self.pays
        return Sightings(pair, where, 0 * pair, reward, own["target"] != where), own["count"]


def build_flat_model(
    space: Space,
    rewards: FlatRewards,
    concentration: float,
    reward_values: int,
    optimism: Optimism,
    discount: float,
    seen: float,
) -> FlatModel:
    """`reward_values` is how many there are where rewards are outcomes, and else 0."""
    states, pair = len(space.states), np.flatnonzero(space.available)
    state, rows = pair // len(space.actions), np.zeros(len(pair), PAIR)
    start = 1 + starts(rewards.pair, space.pairs)
    rows["action"], rows["first"], rows["last"] = (
        pair % len(space.actions),
        start[pair],
        start[pair + 1],
    )
    rows["head"] = np.where(rows["first"] < rows["last"], rows["first"], NONE)
    rows["usual"], rows["mean"] = rewards.usual[pair], rewards.mean[pair]
    rows["prior"] = concentration * states * max(reward_values, 1) * ~space.terminal[state]
    rows["squares"] = concentration * rows["prior"]

    outcomes = np.zeros(1 + len(rewards.pair), OUTCOME)
    own, following = outcomes[1:], np.arange(len(rewards.pair)) + 2
    own["pair"], own["next_state"], own["reward"] = rewards.pair, rewards.next_state, rewards.reward
    own["target"] = rewards.next_state
    own["link"] = np.where(following < start[rewards.pair + 1], following, NONE)

    ranking = np.zeros(min(int(np.diff(start).max()) + 1, states), np.int64)
    backup = FlatBackup(discount, starts(state, states), rows, outcomes, ranking, np.zeros(1))
    row_of = indices(space.available.ravel().cumsum() - 1 + ~space.available.ravel())
    status, used = np.full(states, UNMET), np.array([len(outcomes)])
    model = FlatModel(
        backup,
        optimism,
        new_pace(optimism, seen),
        row_of,
        status,
        used,
        concentration,
        reward_values > 0,
    )
    _weigh_all(model)
    return model


@survey.register
def _survey(backup: FlatBackup, values: Floats) -> None:
    ranking, total = backup.ranking, 0.0
    for state in range(len(values) - 1):
        value, place = values[state], min(state, len(ranking))
        total += value
        while place > 0 and values[ranking[place - 1]] < value:
            if place < len(ranking):
                ranking[place] = ranking[place - 1]
            place -= 1
        if place < len(ranking):
            ranking[place] = state
    backup.mean_value[0] = total / (len(values) - 1)


@row_value.register
def _row_value(backup: FlatBackup, values: Floats, row: Any) -> float:
    total = row.prior * (row.mean + backup.discount * backup.mean_value[0])
    top, at = -math.inf, row.head
    while at != NONE:
        outcome = backup.outcomes[at]
        gain = outcome.reward + backup.discount * values[outcome.target]
        total += outcome.count * gain
        top, at = gain if gain > top else top, outcome.link
    total = row.scale * total + row.bonus
    if row.lift == 0.0:
        return total
    for state in backup.ranking:
        if _exception(backup, row, state) == NONE:
            top = max(top, row.usual + backup.discount * values[state])
            break
    return total + row.lift * top


@inner_kernel
def _exception(backup: FlatBackup, row: Any, next_state: int) -> int:
    low, high = signed(row.first), signed(row.last)
    while low < high:
        middle = (low + high) // 2
        if backup.outcomes[middle].next_state == next_state:
            return middle
        if backup.outcomes[middle].next_state < next_state:
            low = middle + 1
        else:
            high = middle
    return NONE


@absorb.register
def _absorb(
    model: FlatModel, planner: Planner, pair: int, where: int, slot: int, reward: float, ends: bool
) -> None:
    _count(model, pair, where, reward, ends, 1.0)
    if model.optimism.growth > 0.0 and keep_pace(model.optimism, model.pace):
        _weigh_all(model)
    planner.clock[STALE] = 1


@kernel
def count_all(model: FlatModel, seen: Sightings, times: Floats) -> None:
    for at in range(len(times)):
        _count(model, seen.pair[at], seen.where[at], seen.reward[at], seen.ends[at], times[at])


@inner_kernel
def _count(
    model: FlatModel, pair: int, next_state: int, reward: float, ends: bool, times: float
) -> None:
    """There must be room for one more outcome."""
    backup = model.backup
    row, outcomes = backup.rows[model.row_of[pair]], backup.outcomes
    if not model.pays:
        exception = _exception(backup, row, next_state)
        reward = row.usual if exception == NONE else outcomes[exception].reward
    target = len(backup.state_start) - 1 if ends else next_state
    at = signed(row.head)
    while at != NONE:
        own = outcomes[at]
        if own.next_state == next_state and own.target == target and own.reward == reward:
            break
        at = signed(own.link)
    if at == NONE:
        at = model.used[0]
        model.used[0] += 1
        own = outcomes[at]
        own.pair, own.next_state, own.target, own.reward = pair, next_state, target, reward
        own.link, row.head = row.head, at
    row.squares += times * (2.0 * (model.concentration + outcomes[at].count) + times)
    outcomes[at].count += times
    row.seen += times
    state = pair // (len(model.row_of) // len(model.status))
    _meet(model, state, LIVE)
    _meet(model, next_state, FINAL if ends else LIVE)
    _weigh(model, state, row)


@inner_kernel
def _meet(model: FlatModel, state: int, status: int) -> None:
    """No step is ever taken from a final state, so nothing else would undo its prior's promise."""
    if model.status[state] < status:
        model.status[state] = status
        _weigh_state(model, state)


@kernel
def _weigh_all(model: FlatModel) -> None:
    for state in range(len(model.status)):
        _weigh_state(model, state)


@inner_kernel
def _weigh_state(model: FlatModel, state: int) -> None:
    for at in range(model.backup.state_start[state], model.backup.state_start[state + 1]):
        _weigh(model, state, model.backup.rows[at])


@inner_kernel
def _weigh(model: FlatModel, state: int, row: Any) -> None:
    if row.prior == 0.0 or model.status[state] == FINAL:  # it is terminal, or seems to be
        row.scale, row.lift, row.bonus = 0.0, 0.0, 0.0
    else:
        total = row.prior + row.seen
        row.scale = 1.0 / (total + model.pace[ETA])
        row.lift = model.pace[ETA] * row.scale
        row.bonus = bonus_of(model.optimism, total, row.squares)
