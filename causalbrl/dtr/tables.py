"""The bounds at each history, as a DataFrame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.causal.histories import Tier
from causalbrl.causal.row_bounds import RowBounds
from causalbrl.dtr.coding import Coding
from causalbrl.dtr.design import DTR
from causalbrl.errors import LimitError
from causalbrl.numerics.arrays import Floats, Ints

MOST_TABLE_ROWS = 10_000_000


def bounds_table(dtr: DTR, rows: RowBounds, widened: RowBounds | None) -> pd.DataFrame:
    """A stage's rows give the chance of each next state; the last stage's give the mean outcome."""
    coding, tiers = dtr.coding(), rows.histories.tiers
    widths = [*(shape.states for shape in coding.shapes[1:]), 1]
    size = sum(tier.count.size * width for tier, width in zip(tiers, widths, strict=True))
    if size > MOST_TABLE_ROWS:
        raise LimitError(
            f"The table would have {size:,} rows, past the limit of {MOST_TABLE_ROWS:,}. "
            "value, compare and safest do not need it."
        )

    def own(name: str) -> str:
        """One of the table's own columns, kept clear of the user's variables."""
        return own(name + "_") if name in dtr.variables else name

    def ends(bounds: RowBounds, stage: int) -> list[Floats]:
        if stage + 1 < len(tiers):
            return [end.ravel() for end in bounds.transitions(stage)]
        return [dtr.scale.unscaled(end) for end in bounds.outcomes()]

    frames = []
    for stage, (tier, width) in enumerate(zip(tiers, widths, strict=True)):
        arm, state = np.divmod(np.arange(tier.count.size * width), width)
        columns = _history_columns(coding, tiers, stage, arm)
        quantity = dtr.scale.mean
        if stage + 1 < len(tiers):
            if not (following := _state_columns(coding, stage + 1, state)):
                continue
            columns, quantity = columns | following, f"P({', '.join(following)})"
        numbers = {"count": tier.count.ravel()[arm], "w": rows.share(stage)[arm]}
        numbers["lower"], numbers["upper"] = ends(rows, stage)
        if widened is not None:
            numbers["count"] = numbers["count"].astype(np.int64)
            numbers["ci_lower"], numbers["ci_upper"] = ends(widened, stage)
        columns |= {own("stage"): stage + 1, own("quantity"): quantity}
        frames.append(pd.DataFrame(columns | {own(name): value for name, value in numbers.items()}))
    order = [own("stage"), *dtr.variables[:-1], own("quantity"), *map(own, numbers)]
    return _without_stand_ins(pd.concat(frames, ignore_index=True)[order], dtr)


def _without_stand_ins(table: pd.DataFrame, dtr: DTR) -> pd.DataFrame:
    """Those who have left are coded as having each later variable's first level, and no other."""
    levels, variables = dtr.levels, dtr.variables[:-1]
    for flag in dtr.exits:
        for name in variables[variables.index(flag) + 1 :]:
            is_blank = table[flag].eq(True) & table[name].notna()
            stand_in = name in dtr.exits or levels[name][0]
            table = table[~is_blank | table[name].map(lambda own, one=stand_in: own == one)].copy()
            table.loc[is_blank[table.index], name] = np.nan
    return table.reset_index(drop=True)


def _history_columns(
    coding: Coding, tiers: Sequence[Tier], stage: int, arm: Ints
) -> dict[str, Any]:
    columns = {}
    for earlier in reversed(range(stage + 1)):
        tier, levels = tiers[earlier], coding.treatments[earlier]
        node, treatment = np.divmod(arm, len(levels))
        columns[levels.name] = levels.decode(treatment).astype(object)
        columns |= _state_columns(coding, earlier, tier.state[node])
        arm = tier.parent[node]
    return columns


def _state_columns(coding: Coding, stage: int, state: Ints) -> dict[str, Any]:
    codes = coding.covariate_codes(stage, state)
    return {levels.name: levels.decode(code).astype(object) for levels, code in codes}
