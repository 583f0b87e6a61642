"""Value iteration: the one backup that `solve` and every agent share."""

import math
from typing import NamedTuple

from numpy import uint64 as unsigned  # spares each index the test for a negative one

from causalbrl.numerics.arrays import Floats, Indices
from causalbrl.numerics.jit import kernel

RESOLUTION = 2.0**-50  # a relative change this small is rounding error


class Backup(NamedTuple):
    """The tables behind Q(s, a) = chance·g + lift·max g + bonus, with g = R + γV.

    Pairs with the same *law* share their chance, lift and bonus, so a tied prior changes in one
    place. A law may hold several rows of chances, end to end; the best of them counts.
    """

    num_actions: int
    discount: float
    row_start: Indices
    next_state: Indices
    reward: Floats
    law_of: Indices
    chance_start: Indices
    chance: Floats
    lift: Floats
    bonus: Floats


@kernel
def q_value(backup: Backup, values: Floats, pair: int) -> float:
    law = backup.law_of[unsigned(pair)]
    first, last = backup.row_start[unsigned(pair)], backup.row_start[unsigned(pair + 1)]
    at, end = unsigned(backup.chance_start[law]), backup.chance_start[law + unsigned(1)]
    best = top = -math.inf
    while True:
        expected, transition = 0.0, unsigned(first)
        while transition < last:
            gain = backup.reward[transition] + backup.discount * values[backup.next_state[transition]]
            expected += backup.chance[at] * gain
            top = gain if gain > top else top
            at, transition = at + unsigned(1), transition + unsigned(1)
        best = expected if expected > best else best
        if at >= end:
            return best + (backup.lift[law] * top + backup.bonus[law])


@kernel
def sweep(backup: Backup, values: Floats, updated: Floats) -> tuple[float, float]:
    """Back up every state into `updated`, which may be `values` itself.

    Returns the smallest and the largest change.
    """
    least, most = math.inf, -math.inf
    for state in range(len(values)):
        best = -math.inf
        for pair in range(state * backup.num_actions, (state + 1) * backup.num_actions):
            q = q_value(backup, values, pair)
            best = q if q > best else best
        change = best - values[state]
        least = change if change < least else least
        most = change if change > most else most
        updated[state] = best
    return least, most


@kernel
def settle(backup: Backup, values: Floats, tolerance: float) -> None:
    """Sweep in place until no value moves by `tolerance`, as the BOLT paper does."""
    while True:
        least, most = sweep(backup, values, values)
        change = max(most, -least)
        if change < tolerance or change <= RESOLUTION * largest(values):
            return


@kernel
def largest(values: Floats) -> float:
    size = 0.0
    for value in values:
        size = max(size, abs(value))
    return size


@kernel
def fill_q_values(backup: Backup, values: Floats, first_pair: int, out: Floats) -> None:
    for offset in range(len(out)):
        out[offset] = q_value(backup, values, first_pair + offset)
