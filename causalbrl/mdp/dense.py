"""Replanning where most pairs can lead to most states, each by odds of its own.

The backup is mirrored in a table that puts several states side by side, so that a sweep backs them
up at once. While nothing ends, a sweep whose changes lie in [low, high] proves that V* lies that
range times γ/(1 − γ) above the new values (MacQueen 1966). So the sweeps stop when the changes
differ by less than the tolerance, and the values move to the middle of the range. One more sweep
would then move none by half the tolerance.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from causalbrl.mdp.belief import Belief
from causalbrl.mdp.iteration import ONE, RESOLUTION, Backup, largest
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.optimism import ETA, Optimism, Outlook, absorb_into_outlook
from causalbrl.mdp.planning import STALE, Planner, absorb, appraise, greedy_row
from causalbrl.numerics.arrays import Bools, Floats, Indices, indices, owners
from causalbrl.numerics.jit import inner_kernel
from causalbrl.numerics.lanes import LANES, larger, largest_lane, load, multiply_add, spread, store

LEAST_FILLED = 0.25
CELL = unsigned(2 * LANES)
STRIDE = unsigned(LANES)


class Dense(NamedTuple):
    """An `Outlook`, and its mirror."""

    backup: Backup
    optimism: Optimism
    pace: Floats
    chance_start: Indices
    laws: Laws
    belief: Any
    # (groups of states, A, 1 + S, 2, LANES): the expected reward and bonus, and the lift; then for
    # each next state, γ times its chance, and its reward
    table: Floats
    place: Indices  # by row: where its lane of the table starts
    row_of: Indices  # by pair
    values: Floats  # two lots, each padded to whole groups: before a sweep and after it
    padding: Floats  # by lane: 0 for a state, −∞ past the last
    flags: Bools

    def fixed(self) -> tuple[Any, ...]:
        return self.chance_start, self.laws, self.place, self.row_of, self.padding


MIRRORED, ENDED = 0, 1  # positions in `Dense.flags`


def dense_model(outlook: Outlook, available: Bools) -> Dense | None:
    """None unless the table would be well filled, and each step would change one row of it."""
    backup, laws, (states, actions) = outlook.backup, outlook.laws, available.shape
    pair, size = np.flatnonzero(available), backup.rows["last"] - backup.rows["first"]
    if len(size) != len(pair) or len(backup.target) < LEAST_FILLED * available.size * states:
        return None
    row, target = np.arange(len(size)).repeat(size), backup.target.astype(np.int64)
    sharers = np.bincount(backup.rows["law"], minlength=len(laws.own_block))
    if (
        not isinstance(outlook.belief, Belief)
        or (np.bincount(laws.law_block, sharers[owners(laws.law_block_start)]) > 1).any()
        or (target == states).any()
        or np.bincount(row * states + target).max() > 1
    ):
        return None
    groups, state = -(-states // LANES), pair // actions
    table = np.zeros((groups, actions, 1 + states, 2, LANES))
    lanes = state // LANES, pair % actions, 0, 0, state % LANES
    place, table[:, :, 0, 0] = np.ravel_multi_index(lanes, table.shape), -math.inf
    table[-1, :, 0, 0, (states - 1) % LANES + 1 :] = 0.0
    table[:, :, 1:, 1] = -1e300
    table.ravel()[place[row] + (1 + target) * 2 * LANES + LANES] = backup.reward
    padding = np.where(np.arange(groups * LANES) < states, 0.0, -math.inf)
    row_of = indices(np.maximum(available.ravel().cumsum() - 1, 0))
    mirror = table.ravel(), indices(place), row_of, np.zeros(2 * len(padding)), padding
    return Dense(*outlook, *mirror, np.zeros(2, bool))


@absorb.register
def _absorb(
    model: Dense, planner: Planner, pair: int, where: int, slot: int, reward: float, ends: bool
) -> None:
    eta = model.pace[ETA]
    absorb_into_outlook(model, planner, where, slot, ends)
    if ends:  # the table has no place for that, so from now on it is left alone
        model.flags[ENDED] = True
    if not model.flags[ENDED]:
        _mirror(model, unsigned(model.row_of[unsigned(pair)]))
    if eta != model.pace[ETA]:
        model.flags[MIRRORED] = False


@appraise.register
def _appraise(model: Dense, planner: Planner, state: int) -> None:
    if planner.horizon == 0 and planner.clock[STALE] and not model.flags[ENDED]:
        if not model.flags[MIRRORED]:
            for row in range(len(model.place)):
                _mirror(model, unsigned(row))
            model.flags[MIRRORED] = True
        planner.clock[STALE] = 0
        _settle(model, planner.values[0], len(planner.q_row), planner.tolerance)
    greedy_row(model.backup, planner, state)


@inner_kernel
def _mirror(model: Dense, at: Any) -> None:
    backup, place = model.backup, unsigned(model.place[at])
    row = backup.rows[at]
    expected, transition, own = backup.bonus[row.law], unsigned(row.first), unsigned(row.chances)
    while transition < row.last:
        chance = backup.chance[own]
        expected += chance * backup.reward[transition]
        model.table[place + CELL * (ONE + backup.target[transition])] = backup.discount * chance
        transition, own = transition + ONE, own + ONE
    model.table[place], model.table[place + STRIDE] = expected, backup.lift[row.law]


@inner_kernel
def _settle(model: Dense, out: Floats, actions: int, tolerance: float) -> None:
    table, values, discount = model.table, model.values, model.backup.discount
    width, states = unsigned(len(model.padding)), unsigned(len(out) - 1)
    old, new, sweeps = unsigned(0), width, 0
    while True:
        at, first = unsigned(0), unsigned(0)
        rise = fall = spread(-math.inf)
        while first < width:
            best = spread(-math.inf)
            for _ in range(actions):
                total, lift, top = load(table, at), load(table, at + STRIDE), spread(-math.inf)
                at, target = at + CELL, unsigned(0)
                while target < states:
                    value = spread(values[old + target])
                    total = multiply_add(load(table, at), value, total)
                    if model.backup.is_lifted:
                        gain = multiply_add(spread(discount), value, load(table, at + STRIDE))
                        top = larger(gain, top)
                    at, target = at + CELL, target + ONE
                if model.backup.is_lifted:
                    total = multiply_add(lift, top, total)
                best = larger(total, best)
            store(values, new + first, best)
            change = multiply_add(spread(-1.0), load(values, old + first), best)
            padding = load(model.padding, first)
            rise = larger(multiply_add(spread(1.0), change, padding), rise)
            fall = larger(multiply_add(spread(-1.0), change, padding), fall)
            first += STRIDE
        high, low = largest_lane(rise), -largest_lane(fall)
        old, new, sweeps = new, old, sweeps + 1
        if high - low < tolerance or (
            sweeps % 64 == 0 and high - low <= 8 * RESOLUTION * largest(values)
        ):
            break
    shift, first = 0.5 * (low + high) * (discount / (1.0 - discount)), unsigned(0)
    while first < width:
        store(values, first, multiply_add(spread(1.0), spread(shift), load(values, old + first)))
        first += STRIDE
    first = unsigned(0)
    while first < states:
        out[first] = values[first]
        first += ONE
