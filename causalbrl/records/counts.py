"""Any frame, reduced to its distinct rows and how often each occurs."""

import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.errors import DataError, LimitError
from causalbrl.numerics.arrays import Array, Floats, group_rows, sums
from causalbrl.numerics.intervals import resampled
from causalbrl.records.columns import (
    MISSING,
    Column,
    as_numbers,
    read_column,
    read_numbers,
    refuse_missing,
    with_gaps,
)
from causalbrl.records.distinct import Distinct, distinct_rows
from causalbrl.records.frames import open_columns
from causalbrl.records.levels import Label, plain
from causalbrl.records.sheets import tidy

MOST_RECORDS = 1e15  # floats count exactly up to here
_MARGIN = re.compile(r"(grand |sub-?)?totals?:?|sum:?|all|overall|both|combined", re.IGNORECASE)


@dataclass(frozen=True)
class Counts:
    """The distinct rows of a table, each with a positive weight."""

    columns: Mapping[str, Column]
    weights: Floats
    whole: bool  # whether the weights are counts of records, and so carry a sample size
    numbers: Mapping[str, Floats] = field(default_factory=dict)  # NaN where missing

    def only(self, names: Collection[str]) -> "Counts":
        """The same rows, with fewer columns."""
        return replace(
            self, columns={n: column for n, column in self.columns.items() if n in names}
        )

    def digest(self, names: Iterable[str]) -> str:
        """The same for the same records, in any order and as rows or counts. Files store it."""
        rows = np.zeros(len(self.weights), np.uint64)
        for name in sorted(names):
            if name in self.numbers:
                values = self.numbers[name]
                cells = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
            else:
                column = self.columns[name]
                texts = (ascii(label).encode() for label in (*column.labels, None))
                cells = np.array([*map(zlib.crc32, texts)], np.uint64)[column.codes]
            rows = _scrambled(rows + cells + np.uint64(1))
        weights = self.weights if self.whole else self.weights / self.weights.sum() * 2**30
        return f"{rows @ weights.round().astype(np.uint64):016x}"

    def resampled(self, generator: np.random.Generator) -> "Counts":
        return replace(self, weights=resampled(self.weights, generator))


def _scrambled(bits: Array) -> Array:
    for _ in range(3):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits


def count_rows(
    records: Any,
    names: Sequence[str],
    weights: str | None,
    may_be_missing: Collection[str] = (),
    numeric: Collection[str] = (),
    merge: bool = True,
    *,
    levels: Mapping[str, Collection[Label]] | None = None,
    outcomes: Collection[str] = (),
    advice: Mapping[str, str] | None = None,
) -> Counts:
    """Count the rows of `records` over the named columns. No row is dropped silently.

    The `numeric` ones are read as numbers, not labels. Merging rows is a waste if few are alike.
    `levels` and `outcomes` settle what NA means. `advice` is what to do about a column's gaps.
    """
    if weights is not None and not isinstance(weights, str):
        raise DataError("weights= takes the name of the column of counts, not the counts.")
    if weights in names:
        raise DataError(f"Column {weights!r} cannot be both the weights and a variable.")
    opened = open_columns(records, [*names, *([] if weights is None else [weights])], weights)
    frame, repeats, summed = distinct_rows(opened, weights) if merge else Distinct.each(opened)
    if len(frame) == 0:
        raise DataError("The records have no rows.")
    columns = [read_column(frame[name], name) for name in names if name not in numeric]
    for at, column in enumerate(columns):
        name = column.name
        if name in (levels or {}) or name in outcomes or name in may_be_missing:
            columns[at] = with_gaps(column, (levels or {}).get(name), name in outcomes)
    numbers = {name: read_numbers(frame[name]) for name in names if name in numeric}
    gaps = {column.name: column.codes == MISSING for column in columns}
    gaps |= {name: np.isnan(values) for name, values in numbers.items()}
    for name in names:
        if name not in may_be_missing:
            refuse_missing(frame[name], gaps[name], repeats, (advice or {}).get(name, ""))
    each = np.ones(len(frame)) if weights is None else _read_weights(frame[weights], repeats)
    total, first = each * repeats if summed is None else summed, np.arange(len(frame))
    if weights is not None:
        if not total.any():
            raise DataError(f"Every weight in column {weights!r} is zero.")
        if total.sum() > MOST_RECORDS:
            raise LimitError(
                f"The weights in column {weights!r} sum to {total.sum():.3g}, past the limit of "
                f"{MOST_RECORDS:.0e}. Weights count records."
            )
        for column in columns:
            _refuse_margin(column, total)
    if merge:
        group, first = group_rows(
            [*(column.codes for column in columns), *numbers.values()], len(frame)
        )
        total = sums(group, total)
    kept = first[total > 0]
    return Counts(
        {column.name: Column(column.name, column.labels, column.codes[kept]) for column in columns},
        total[total > 0],
        bool((each == np.round(each)).all()),
        {name: values[kept] for name, values in numbers.items()},
    )


def _read_weights(series: pd.Series, repeats: Floats) -> Floats:
    refuse_missing(series, series.isna().to_numpy(), repeats)
    weights = as_numbers(series)
    for wrong, fault in (~np.isfinite(weights), "not finite numbers"), (weights < 0, "negative"):
        if wrong.any():
            raise DataError(
                f"{repeats[wrong].sum():,.0f} of the weights in column {series.name!r} are "
                f"{fault}, such as {plain(series[wrong].iloc[0])!r}. Weights count records."
            )
    return weights


def _refuse_margin(column: Column, weights: Floats) -> None:
    """A table's own totals would be taken for one more treatment, and count everyone twice."""
    for code, label in enumerate(column.labels if len(column.labels) > 2 else ()):
        is_named_so = isinstance(label, str) and _MARGIN.fullmatch(tidy(label))
        if is_named_so and np.isclose(2 * weights[column.codes == code].sum(), weights.sum(), 1e-9):
            raise DataError(
                f"The rows with {label!r} in column {column.name!r} add up to all the others, so "
                "they look like totals. Delete them or, if it is a value of its own, rename it."
            )
