"""A backup whose rows stay between bounds on each transition's probability."""

from typing import Any, NamedTuple

import numpy as np

from causalbrl.mdp.iteration import Backup, row_value
from causalbrl.numerics.arrays import Array, Floats, Indices, Ints
from causalbrl.numerics.jit import inner_kernel, signed
from causalbrl.numerics.optimism import enter_box, rank, shift_upward


class BoxedBackup(NamedTuple):
    """A `Backup`, then its box and some scratch space."""

    discount: float
    state_start: Indices
    rows: Array
    target: Indices
    reward: Floats
    is_lifted: bool
    chance: Floats
    lift: Floats
    bonus: Floats
    lower: Floats
    upper: Floats
    side: float  # 1 to take the best of the rows that are left, −1 the worst
    gain: Floats
    order: Ints
    entered: Floats

    def fixed(self) -> tuple[Any, ...]:
        return self.state_start, self.rows, self.reward, self.lower, self.upper


def boxed(backup: Backup, lower: Floats, upper: Floats, side: float = 1.0) -> BoxedBackup:
    longest = int((backup.rows["last"] - backup.rows["first"]).max())
    scratch = np.zeros(longest), np.zeros(longest, np.int64), np.zeros(longest)
    return BoxedBackup(*backup, lower, upper, side, *scratch)


@row_value.register
def _row_value(backup: BoxedBackup, values: Floats, row: Any) -> float:
    """Clip the chances to the box, and settle the difference in the agent's favour.

    BOLT's chances fall short of 1 by its lift, which so goes to the best outcomes that have room.
    A bonus can raise the value as far as the box's best row, and no further.
    """
    first, size = signed(row.first), signed(row.last) - signed(row.first)
    lower, upper = backup.lower[first:], backup.upper[first:]
    for at in range(size):
        gain = backup.reward[first + at] + backup.discount * values[backup.target[first + at]]
        backup.gain[at] = backup.side * gain
    rank(backup.gain, 0, size, backup.order)
    enter_box(backup.chance[row.chances :], lower, upper, 0, size, backup.order, backup.entered)
    value = _expected(backup, size)
    if backup.bonus[row.law] > 0.0:
        shift_upward(1.0, lower, upper, 0, size, backup.order, backup.entered)
        value = min(value + backup.bonus[row.law], _expected(backup, size))
    return value


@inner_kernel
def _expected(backup: BoxedBackup, size: int) -> float:
    total = 0.0
    for at in range(size):
        total += backup.entered[at] * backup.gain[at]
    return backup.side * total
