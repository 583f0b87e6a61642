"""Test that what a logger saw does not last from one step to the next."""

import numpy as np
from scipy.special import chdtrc

from causalbrl.errors import DataError
from causalbrl.mdp.observations import Observations
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import Ints, group_rows, starts

FALSE_ALARMS = 1e-4
FEWEST_EXPECTED = 10


def check_fresh_confounder(space: Space, log: Observations) -> None:
    """Pearson's test that, given the state, the action does not depend on the step before.

    It uses the steps that begin where the one before them ended, so a shuffled log passes.
    """
    state, action = np.divmod(log.pair, len(space.actions))
    before = np.flatnonzero(log.next_state[:-1] == state[1:])
    if not len(before):
        return
    paid = np.nan_to_num(log.reward[before])
    context = 2 * log.pair[before] + (paid > paid.mean())
    state, action = state[before + 1], action[before + 1]
    order, start = np.argsort(state, kind="stable"), starts(state, len(space.states))
    parts = [_pearson(context[own], action[own]) for own in np.split(order, start[1:-1])]
    statistic, freedom = np.sum(parts, axis=0)
    if freedom and chdtrc(freedom, statistic) < FALSE_ALARMS:
        raise DataError(
            "Given the state, the logged action depends on the step before (χ² = "
            f"{statistic:,.0f} on {freedom:.0f} degrees of freedom). If something hidden lasts "
            "across steps, the bounds do not hold: make it part of the state. If the logger only "
            "went by what is in the log, as a learning agent does, pass check_persistence=False."
        )


def _pearson(context: Ints, action: Ints) -> tuple[float, int]:
    """The statistic and its degrees of freedom, with the rare rows and columns left out."""
    if len(context) < 4 * FEWEST_EXPECTED:
        return 0.0, 0
    row, column = (group_rows([side], len(side))[0] for side in (context, action))
    table = np.zeros((row.max() + 1, column.max() + 1))
    np.add.at(table, (row, column), 1.0)
    while min(table.shape) > 1 and table.sum() >= FEWEST_EXPECTED:
        rows, columns = table.sum(axis=1), table.sum(axis=0)
        if rows.min() * columns.min() >= FEWEST_EXPECTED * rows.sum() > 0:
            expected = np.outer(rows, columns) / rows.sum()
            return ((table - expected) ** 2 / expected).sum(), (len(rows) - 1) * (len(columns) - 1)
        is_row = rows.min() * len(rows) <= columns.min() * len(columns)
        axis, margin = (0, rows) if is_row else (1, columns)
        rarest = np.argsort(margin)[: 1 + len(margin) // 8]
        table = np.delete(table, rarest, axis)
    return 0.0, 0
