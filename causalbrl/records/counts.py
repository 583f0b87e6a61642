"""Any frame, reduced to its distinct rows and how often each occurs."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.errors import DataError, suggestion
from causalbrl.numerics.arrays import Bools, Floats, Ints, group_rows, sums, widen
from causalbrl.numerics.intervals import resampled
from causalbrl.records.files import read_file
from causalbrl.records.levels import Label, Levels, in_order, plain
from causalbrl.records.sheets import tidy

MISSING = -1
MOST_FRACTIONAL_LEVELS = 20


@dataclass(frozen=True)
class Column:
    """One column of the distinct rows: codes into `labels`, or MISSING."""

    name: str
    labels: Sequence[Label]
    codes: Ints

    def seen_levels(self) -> Levels:
        """The labels as levels, for a column whose levels were not declared."""
        fractional = sum(isinstance(label, float) for label in self.labels)
        if fractional > MOST_FRACTIONAL_LEVELS:
            raise self.continuous()
        spellings: dict[str, Label] = {}
        for label in self.labels:
            other = spellings.setdefault(tidy(label).casefold(), label)
            if other is not label:
                raise DataError(
                    f"Column {self.name!r} holds both {other!r} and {label!r}. Spell them alike "
                    "if they are one value, or list both in levels= if they are two."
                )
        return Levels(self.name, self.labels)

    def continuous(self) -> DataError:
        return DataError(
            f"Column {self.name!r} has {len(self.labels):,} distinct numbers, so it looks "
            "continuous. Bin it first, with pandas.cut or pandas.qcut, or list its levels. An "
            "outcome can instead be given a range."
        )

    def recoded(self, levels: Levels) -> Ints:
        """Each row's code in `levels`; missing values stay MISSING."""
        used = np.unique(self.codes[self.codes != MISSING])
        table = np.full(len(self.labels) + 1, MISSING)
        table[used] = [levels.code(self.labels[code]) for code in used]
        return table[self.codes]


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

    def resampled(self, generator: np.random.Generator) -> "Counts":
        return replace(self, weights=resampled(self.weights, generator))


def count_rows(
    records: Any,
    names: Sequence[str],
    weights: str | None,
    may_be_missing: Collection[str] = (),
    numeric: Collection[str] = (),
    merge: bool = True,
) -> Counts:
    """Count the rows of `records` over the named columns. No row is dropped silently.

    The `numeric` ones are read as numbers, not labels. Merging rows is a waste if few are alike.
    """
    if weights is not None and not isinstance(weights, str):
        raise DataError("weights= takes the name of the column of counts, not the counts.")
    if weights in names:
        raise DataError(f"Column {weights!r} cannot be both the weights and a variable.")
    frame, repeats = _as_pandas(records, [*names, *([] if weights is None else [weights])])
    if len(frame) == 0:
        raise DataError("The records have no rows.")
    columns = [_read_column(frame[name], name) for name in names if name not in numeric]
    numbers = {name: _read_numbers(frame[name]) for name in names if name in numeric}
    gaps = {column.name: column.codes == MISSING for column in columns}
    gaps |= {name: np.isnan(values) for name, values in numbers.items()}
    for name in names:
        if name not in may_be_missing:
            _refuse_missing(frame[name], gaps[name], repeats)
    each = np.ones(len(frame)) if weights is None else _read_weights(frame[weights], repeats)
    total, first = each * repeats, np.arange(len(frame))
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


def _read_numbers(series: pd.Series) -> Floats:
    numbers = (
        series
        if series.dtype.kind in "biuf"
        else pd.to_numeric(series.astype(object), errors="coerce")
    )
    values = widen(
        numbers.to_numpy(np.float32 if numbers.dtype == np.float32 else np.float64, na_value=np.nan)
    )
    if (wrong := np.isinf(values) | (np.isnan(values) & series.notna().to_numpy())).any():
        raise DataError(
            f"Column {series.name!r} has the value {plain(series[wrong].iloc[0])!r}, which is not "
            f"a finite number. List a text outcome worst first, as in "
            f"levels={{{series.name!r}: ['died', 'lived']}}."
        )
    return values


def read_rows(records: Any, names: list[str]) -> pd.DataFrame:
    """The named columns, with every row in its place."""
    frame = open_records(records, names)
    _check_columns(names, column_names(frame))
    if isinstance(frame, pd.DataFrame):
        return frame[names]
    return pd.DataFrame(frame.collect().to_dict(as_series=False))[names]


def column_names(frame: Any) -> list[Any]:
    return list(frame.columns if isinstance(frame, pd.DataFrame) else frame.collect_schema())


def open_records(records: Any, names: Sequence[str]) -> Any:
    """A pandas frame, or a lazy narwhals one. `names` are the columns to look for in a file."""
    if isinstance(records, str | os.PathLike):
        records = read_file(Path(records), names)
    if isinstance(records, Mapping | list):
        try:
            records = pd.DataFrame(records)
        except (ValueError, TypeError) as error:
            raise DataError(f"The records do not form a table: {error}.") from error
    if isinstance(records, pd.DataFrame):
        return records

    import narwhals as nw

    try:
        return nw.from_native(records).lazy()
    except (TypeError, AttributeError) as error:
        raise DataError(
            f"The records must be a DataFrame or a path, not {type(records).__name__}."
        ) from error


def _as_pandas(records: Any, names: list[str]) -> tuple[pd.DataFrame, Floats]:
    """The needed columns, and how many of the user's rows each row stands for."""
    frame = open_records(records, names)
    _check_columns(names, column_names(frame))
    if isinstance(frame, pd.DataFrame):
        return frame[names], np.ones(len(frame))

    import narwhals as nw

    size = nw.generate_temporary_column_name(8, names)
    counted = frame.group_by(names).agg(nw.len().alias(size)).collect().to_dict(as_series=False)
    repeats = np.array(counted.pop(size), np.float64)
    return pd.DataFrame(counted, [None] * len(repeats)), repeats  # these rows have no numbers


def _check_columns(names: list[str], present: list[Any]) -> None:
    for name in names:
        if name not in present:
            raise DataError(f"The records have no column {name!r}. {suggestion(name, present)}")
        if present.count(name) > 1:
            raise DataError(f"The records have {present.count(name)} columns named {name!r}.")


def _read_column(series: pd.Series, name: str) -> Column:
    try:
        codes, distinct = pd.factorize(series)
    except TypeError as error:
        raise DataError(f"Column {name!r} holds values that cannot be labels: {error}.") from error
    values = np.asarray(distinct) if distinct.dtype.kind == "f" else distinct
    labels = [plain(label) for label in (widen(values) if distinct.dtype.kind == "f" else values)]
    kept = in_order(
        {label for label in labels if not (isinstance(label, str) and not label.strip())}
    )
    position = {label: code for code, label in enumerate(kept)}
    table = np.array([*(position.get(label, MISSING) for label in labels), MISSING])
    return Column(name, kept, table[codes])


def _read_weights(series: pd.Series, repeats: Floats) -> Floats:
    _refuse_missing(series, series.isna().to_numpy(), repeats)
    weights = pd.to_numeric(series, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    for wrong, fault in (~np.isfinite(weights), "not finite numbers"), (weights < 0, "negative"):
        if wrong.any():
            raise DataError(
                f"{repeats[wrong].sum():,.0f} of the weights in column {series.name!r} are "
                f"{fault}, such as {plain(series[wrong].iloc[0])!r}. Weights count records."
            )
    if not weights.any():
        raise DataError(f"Every weight in column {series.name!r} is zero.")
    return weights


def _refuse_missing(series: pd.Series, gaps: Bools, repeats: Floats) -> None:
    if missing := repeats[gaps].sum():
        row = series.index[gaps.argmax()]
        first = "" if pd.isna(row) is True else f", first in row {row}"
        raise DataError(
            f"Column {series.name!r} has {missing:,.0f} missing value{'' if missing == 1 else 's'} "
            f"in {repeats.sum():,.0f} rows{first}. "
            "Dropping rows can bias the answer, so none is dropped for you: fill them in, give "
            "them a label of their own or, for an outcome, pass missing='unknown'."
        )
