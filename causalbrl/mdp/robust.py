"""The best or worst values over all the MDPs whose transitions lie in a box."""

import numpy as np

from causalbrl.mdp.boxes import BoxedBackup, boxed
from causalbrl.mdp.iteration import RESOLUTION, Backup, fill_q_row, list_rows
from causalbrl.mdp.layout import Layout
from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.jit import kernel

TOLERANCE = 1e-9  # as a share of the largest value that is possible


def extreme_values(
    layout: Layout, lower: Floats, upper: Floats, side: int, discount: float, policy: Floats | None
) -> tuple[Floats, Floats, float]:
    """The values of the best policy or a given one, their Q, and their error.

    `side` is 1 for the best MDP and −1 for the worst. The values err only outwards.
    """
    space, reward, nothing = layout.space, layout.rewards(None), np.zeros(1)
    pair = np.flatnonzero(space.available)
    rows = list_rows(layout, pair, layout.row_start[pair], law=0)
    plain = Backup(discount, *rows, layout.target, reward, False, lower, nothing, nothing)
    backup, reach = boxed(plain, lower, upper, float(side)), discount / (1 - discount)
    values, q = np.zeros(len(space.states) + 1), np.empty(space.available.shape)
    tolerance = max(TOLERANCE, 1024 * reach * RESOLUTION) * np.abs(reward).max() / (1 - discount)
    while True:
        _fill_q(backup, values, q)
        best = (
            q.max(axis=1) if policy is None else (np.where(policy > 0, q, 0) * policy).sum(axis=1)
        )
        change, values[:-1] = best - values[:-1], best
        error = reach * float(np.ptp(change))
        if error <= tolerance:
            shift = reach * (change.max() if side > 0 else change.min()) * ~space.terminal
            return best + shift, q + shift[:, None], error


@kernel
def _fill_q(backup: BoxedBackup, values: Floats, q: Floats) -> None:
    for state in range(len(q)):
        fill_q_row(backup, values, state, np.inf, q[state])
