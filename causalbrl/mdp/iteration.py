"""Value iteration: the one backup that `solve` and every agent share."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as unsigned  # spares each index the test for a negative one

from causalbrl.mdp.layout import Layout
from causalbrl.numerics.arrays import Array, Floats, Indices, Ints, starts
from causalbrl.numerics.jit import kernel

RESOLUTION = 2.0**-50  # a relative change this small is rounding error
ONE = unsigned(1)
SHORT_ROW = 6  # a loop of fixed length is unrolled, and most rows end within it
# A state's best row counts. A row has transitions first:last, whose chances begin at `chances`.
ROW = np.dtype([(field, np.uint32) for field in ("first", "last", "chances", "law", "action")])


class Backup(NamedTuple):
    """The tables behind Q(s, a) = chance·g + lift·max g + bonus, with g = R + γV.

    Pairs with the same *law* share their chance, lift and bonus, so a tied prior changes in one
    place. A pair has one row, or one for each of the models that it may choose between.
    """

    discount: float
    state_start: Indices  # each state's rows
    rows: Array
    next_state: Indices
    reward: Floats
    is_lifted: bool
    chance: Floats
    lift: Floats  # by law
    bonus: Floats  # by law


def list_rows(layout: Layout, pair: Ints, chances: Any, law: Any) -> tuple[Indices, Array]:
    """A backup's `state_start` and `rows`, from each row's pair in rising order."""
    rows = np.empty(len(pair), ROW)
    state, rows["action"] = np.divmod(pair, len(layout.actions))
    rows["first"], rows["last"] = layout.row_start[pair], layout.row_start[pair + 1]
    rows["chances"], rows["law"] = chances, law
    return starts(state, len(layout.states)), rows


@kernel
def row_value(backup: Backup, values: Floats, row: Any) -> float:
    size = row.last - row.first
    sums = _add(backup, values, row, unsigned(0), backup.bonus[row.law], -math.inf)
    for offset in range(1, SHORT_ROW):
        if offset >= size:
            break
        sums = _add(backup, values, row, unsigned(offset), *sums)
    else:
        for offset in range(SHORT_ROW, size):
            sums = _add(backup, values, row, unsigned(offset), *sums)
    total, top = sums
    return total + backup.lift[row.law] * top if backup.is_lifted else total


@kernel
def _add(
    backup: Backup, values: Floats, row: Any, offset: Any, total: float, top: float
) -> tuple[float, float]:
    """Take one transition into a row's mean and maximum."""
    transition = row.first + offset
    gain = backup.reward[transition] + backup.discount * values[backup.next_state[transition]]
    return total + backup.chance[row.chances + offset] * gain, gain if gain > top else top


@kernel
def sweep(backup: Backup, values: Floats, updated: Floats) -> tuple[float, float]:
    """Back up every state into `updated`, which may be `values` itself.

    Returns the smallest and the largest change.
    """
    least, most = math.inf, -math.inf
    row = unsigned(0)
    for state in range(len(values)):
        best, end = -math.inf, backup.state_start[state + 1]
        while row < end:
            value = row_value(backup, values, backup.rows[row])
            best = value if value > best else best
            row += ONE
        change = best - values[state]
        least = change if change < least else least
        most = change if change > most else most
        updated[state] = best
    return least, most


@kernel
def settle(backup: Backup, values: Floats, tolerance: float) -> None:
    """Sweep in place until no value moves by `tolerance`, as the BOLT paper does."""
    sweeps = 0
    while True:
        least, most = sweep(backup, values, values)
        change, sweeps = max(most, -least), sweeps + 1
        if change < tolerance or (sweeps % 64 == 0 and change <= RESOLUTION * largest(values)):
            return


@kernel
def largest(values: Floats) -> float:
    size = 0.0
    for value in values:
        size = max(size, abs(value))
    return size


@kernel
def fill_q_row(backup: Backup, values: Floats, state: int, out: Floats) -> None:
    for action in range(len(out)):
        out[action] = -math.inf
    for at in range(backup.state_start[state], backup.state_start[state + 1]):
        row = backup.rows[at]
        out[row.action] = max(out[row.action], row_value(backup, values, row))


@kernel
def _fill_q_table(backup: Backup, values: Floats, out: Floats) -> None:
    for state in range(len(values)):
        fill_q_row(backup, values, state, out[state])


def q_table(backup: Backup, values: Floats, num_actions: int) -> Floats:
    table = np.empty((len(values), num_actions))
    _fill_q_table(backup, values, table)
    return table
