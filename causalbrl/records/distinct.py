"""A frame's distinct rows, counted where the frame is, so that the rows are never copied."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalbrl.numerics import forking
from causalbrl.numerics.arrays import Floats
from causalbrl.records.frames import column_names, gathered

FEW_ROWS = 200_000  # fewer are merged later, by their codes, in less time than Polars takes to load


class Distinct(NamedTuple):
    """Rows that may still repeat. A row's index is that of the first like it, if that is known."""

    rows: pd.DataFrame
    repeats: Floats  # how many of the user's rows each stands for
    weight: Floats | None = None  # their sum, if the weights column holds only an example of each

    @classmethod
    def each(cls, frame: Any) -> "Distinct":
        return cls(rows := gathered(frame), np.ones(len(rows)))


def distinct_rows(frame: Any, weights: str | None) -> Distinct:
    if not isinstance(frame, pd.DataFrame):
        return _counted_lazily(frame, weights)
    if len(frame) <= FEW_ROWS or not forking.is_polars_safe:
        return Distinct.each(frame)
    if _mostly_differ(frame.iloc[:: len(frame) // 20_000]):  # as with a continuous outcome
        return Distinct.each(frame)

    import polars as pl

    keys = pl.DataFrame({str(at): _key(column) for at, (_, column) in enumerate(frame.items())})
    groups = keys.lazy().with_row_index("row").group_by(keys.columns)
    counted = groups.agg(pl.col("row").min(), pl.len()).sort("row").collect(engine="streaming")
    return Distinct(frame.iloc[counted["row"].to_numpy()], counted["len"].to_numpy().astype(float))


def _mostly_differ(sample: pd.DataFrame) -> bool:
    try:
        return bool(sample.duplicated().mean() < 0.1)
    except TypeError:  # cells that cannot be labels, which are refused by column later
        return True


def _key(column: pd.Series) -> Any:
    """An array that is equal where the column is."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    codes, labels = pd.factorize(column)
    return codes.astype(np.min_scalar_type(-len(labels) - 1))


def _counted_lazily(frame: Any, weights: str | None) -> Distinct:
    import narwhals as nw

    names = column_names(frame)
    keys = [f"key{at}" for at in range(len(names))]
    columns = {key: nw.col(name) for key, name in zip(keys, names, strict=True)}
    totals = {"repeats": nw.len()}
    if weights is not None and frame.collect_schema()[weights].is_numeric():
        # Sound weights are summed, and leave only a sign of whether they were whole.
        weight, at = nw.col(weights).cast(nw.Float64), names.index(weights)
        example = nw.when(weight == weight.round()).then(1.0).otherwise(0.5)
        is_sound = (weight >= 0) & (weight < np.inf)
        columns |= {keys[at]: nw.when(is_sound).then(example).otherwise(weight), "weight": weight}
        totals["weight"] = nw.col("weight").sum()
    counted = gathered(frame.select(**columns).group_by(keys).agg(**totals))
    rows = counted[keys].set_axis(names, axis=1).set_axis([None] * len(counted))
    return Distinct(rows, *(counted[name].to_numpy(float, na_value=np.nan) for name in totals))
