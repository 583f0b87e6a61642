"""The rewards of all S² transitions of a flat prior, as a usual one a pair and some exceptions."""

from typing import Any, NamedTuple

import numpy as np

from causalbrl.errors import LimitError
from causalbrl.mdp.rewards import check_rewards_given, reward_table, rewards_at
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import Floats, Ints, sums

MOST_CALLS = 20_000_000
BATCH_CELLS = 2**20


class FlatRewards(NamedTuple):
    usual: Floats  # by pair; where rewards are outcomes, the best of them
    mean: Floats  # by pair, over all its outcomes
    pair: Ints  # by exception, in rising order
    next_state: Ints
    reward: Floats

    @classmethod
    def of(
        cls, space: Space, usual: Floats, pair: Ints, next_state: Ints, reward: Floats
    ) -> "FlatRewards":
        mean = usual + sums(pair, reward - usual[pair], space.pairs) / len(space.states)
        return cls(usual, mean, pair, next_state, reward)


def flat_rewards(space: Space, rewards: Any, outcomes: Floats | None) -> FlatRewards:
    check_rewards_given(rewards, outcomes is not None)
    if isinstance(rewards, FlatRewards):
        return rewards
    usual, live = np.zeros(space.pairs), space.live_pairs
    pair, next_state, reward = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
    if outcomes is not None:
        usual[live] = 1.0
        return FlatRewards(usual * outcomes.max(), usual * outcomes.mean(), pair, pair, reward)
    table = rewards if callable(rewards) else reward_table(space, rewards)
    if not callable(table) and table.shape == space.shape[:2]:
        usual[live] = rewards_at(space, table, live, np.zeros_like(live))
    elif hasattr(table, "tocsr"):
        cells = table.tocsr(copy=True)
        cells.sum_duplicates()
        pair, next_state = (side.astype(np.int64) for side in cells.nonzero())
        pair, next_state = pair[np.isin(pair, live)], next_state[np.isin(pair, live)]
        reward = rewards_at(space, cells, pair, next_state)
    elif len(live):
        pair, next_state, reward = _scanned(space, table, usual)
    return FlatRewards.of(space, usual, pair, next_state, reward)


def _scanned(space: Space, rewards: Any, usual: Floats) -> tuple[Any, ...]:
    """Read every reward, a few pairs at a time. Fills `usual`, and returns the exceptions."""
    live, states, found = space.live_pairs, len(space.states), []
    if callable(rewards) and len(live) * states > MOST_CALLS:
        raise LimitError(
            f"A flat prior would call the reward function {len(live) * states:,} times, past the "
            f"limit of {MOST_CALLS:,}. Give the rewards as an array (S, A), or sparse (S*A, S)."
        )
    for pairs in np.array_split(
        live, 1 + len(live) * states // BATCH_CELLS if callable(rewards) else 1
    ):
        cells = pairs.repeat(states), np.tile(np.arange(states), len(pairs))
        block = rewards_at(space, rewards, *cells).reshape(-1, states)
        usual[pairs] = np.partition(block, states // 2, axis=1)[:, states // 2]
        row, next_state = np.nonzero(block != usual[pairs, None])
        found.append((pairs[row], next_state, block[row, next_state]))
    return tuple(map(np.concatenate, zip(*found, strict=True)))
