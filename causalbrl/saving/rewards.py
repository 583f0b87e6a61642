"""An agent's known rewards, as a usual one for each pair and a list of exceptions."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from causalbrl.mdp.flat import FlatModel
from causalbrl.mdp.flat_rewards import FlatRewards
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import Floats, Ints, group_rows
from causalbrl.saving.archive import Document
from causalbrl.saving.parts import Part
from causalbrl.saving.spaces import read_moves, write_moves


def write_listed_rewards(layout: Layout, reward: Floats) -> Document | None:
    if layout.reward is not None:
        return None
    first = _distinct(layout)
    first = first[reward[first] != 0]
    moves = write_moves(layout.space, layout.pair[first], layout.next_state[first])
    return {"usual": np.zeros(layout.space.available.shape), **moves, "reward": reward[first]}


def write_flat_rewards(space: Space, model: FlatModel) -> Document | None:
    if model.pays:
        return None
    rows, usual = model.backup.rows, np.zeros(space.available.shape)
    usual[space.available], own = rows["usual"], model.backup.outcomes[1 : rows["last"].max()]
    moves = write_moves(space, own["pair"], own["next_state"])
    return {"usual": usual, **moves, "reward": own["reward"]}


def read_flat_rewards(part: Part, space: Space) -> FlatRewards:
    pair, next_state = read_moves(part, space)
    part.check(np.diff(pair * len(space.states) + next_state) > 0, "state", "be sorted")
    usual = part.floats("usual", space.available.shape).ravel()
    return FlatRewards.of(space, usual, pair, next_state, part.floats("reward", pair.shape))


def read_listed_rewards(part: Part, layout: Layout) -> Any:
    space, given, first = layout.space, read_flat_rewards(part, layout.space), _distinct(layout)
    reward = given.usual[layout.pair]
    exception, transition = layout.candidates(given.pair, given.next_state)
    reward[transition] = given.reward[exception]
    cells = layout.pair[first], layout.next_state[first]
    return csr_array((reward[first], cells), shape=(space.pairs, len(space.states)))


def _distinct(layout: Layout) -> Ints:
    """One transition for each pair and next state, in their order."""
    return group_rows([layout.pair, layout.next_state], len(layout.pair))[1]
