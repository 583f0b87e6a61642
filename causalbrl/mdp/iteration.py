"""Value iteration: the one sweep that all agents share.

A backup is any NamedTuple with `state_start` and `rows`, for which `row_value` is registered. The
values have one more place than there are states: it holds 0, and follows the end of an episode.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as unsigned  # spares each index the test for a negative one

from causalbrl.mdp.layout import Layout
from causalbrl.numerics.arrays import Array, Floats, Indices, Ints, starts
from causalbrl.numerics.jit import generic_kernel, inner_kernel, kernel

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
    target: Indices
    reward: Floats
    is_lifted: bool
    chance: Floats
    lift: Floats  # by law
    bonus: Floats  # by law

    def fixed(self) -> tuple[Any, ...]:
        return self.state_start, self.rows, self.reward


def list_rows(layout: Layout, pair: Ints, chances: Any, law: Any) -> tuple[Indices, Array]:
    """A backup's `state_start` and `rows`, from each row's pair in rising order."""
    rows = np.empty(len(pair), ROW)
    state, rows["action"] = np.divmod(pair, len(layout.space.actions))
    rows["first"], rows["last"] = layout.row_start[pair], layout.row_start[pair + 1]
    rows["chances"], rows["law"] = chances, law
    return starts(state, len(layout.space.states)), rows


@generic_kernel
def survey(backup: Backup, values: Floats) -> None:
    """Work out, before a sweep, whatever its rows need to know of the values as a whole."""


@generic_kernel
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


@inner_kernel
def _add(
    backup: Backup, values: Floats, row: Any, offset: Any, total: float, top: float
) -> tuple[float, float]:
    """Take one transition into a row's mean and maximum."""
    transition = row.first + offset
    gain = backup.reward[transition] + backup.discount * values[backup.target[transition]]
    return total + backup.chance[row.chances + offset] * gain, gain if gain > top else top


@inner_kernel
def sweep(backup: Any, values: Floats, updated: Floats, cap: float) -> tuple[float, float]:
    """Back up every state into `updated`, which may be `values` itself, to at most `cap`.

    Returns the smallest and the largest change.
    """
    survey(backup, values)
    least, most = math.inf, -math.inf
    row = unsigned(0)
    for state in range(len(values) - 1):
        best, end = -math.inf, backup.state_start[state + 1]
        while row < end:
            value = row_value(backup, values, backup.rows[row])
            best = value if value > best else best
            row += ONE
        best = best if best < cap else cap
        change = best - values[state]
        least = change if change < least else least
        most = change if change > most else most
        updated[state] = best
    return least, most


@inner_kernel
def settle(backup: Any, values: Floats, tolerance: float, cap: float) -> None:
    """Sweep in place until no value moves by `tolerance`, as the BOLT paper does."""
    sweeps = 0
    while True:
        least, most = sweep(backup, values, values, cap)
        change, sweeps = max(most, -least), sweeps + 1
        if change < tolerance or (sweeps % 64 == 0 and change <= RESOLUTION * largest(values)):
            return


@kernel
def largest(values: Floats) -> float:
    size = 0.0
    for value in values:
        size = max(size, abs(value))
    return size


@inner_kernel
def fill_q_row(backup: Any, values: Floats, state: int, cap: float, out: Floats) -> None:
    """An action that is not available gets −∞. The values must have been surveyed."""
    for action in range(len(out)):
        out[action] = -math.inf
    for at in range(backup.state_start[state], backup.state_start[state + 1]):
        row = backup.rows[at]
        out[row.action] = max(out[row.action], min(row_value(backup, values, row), cap))
