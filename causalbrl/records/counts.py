"""Any frame, reduced to its distinct rows and how often each occurs."""

import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.errors import DataError, LimitError
from causalbrl.numerics.arrays import Array, Bools, Floats, Ints, group_rows, sums, widen
from causalbrl.numerics.intervals import resampled
from causalbrl.records.distinct import Distinct, distinct_rows
from causalbrl.records.frames import open_columns
from causalbrl.records.levels import Label, Levels, in_order, plain
from causalbrl.records.sheets import tidy

MISSING = -1
MOST_RECORDS = 1e15  # floats count exactly up to here
MOST_FRACTIONAL_LEVELS = 20
NO_VALUE = frozenset({"na", "n/a", "nan", "null"})
_DATE = re.compile(r"\d+([-/.])\d+\1\d+")
_MARGIN = re.compile(r"(grand |sub-?)?totals?:?|sum:?|all|overall|both|combined", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """One column of the distinct rows: codes into `labels`, or MISSING."""

    name: str
    labels: Sequence[Label]
    codes: Ints

    def seen_levels(self, *advice: str) -> Levels:
        """The labels as levels, for a column whose levels were not declared."""
        fractional = sum(isinstance(label, float) for label in self.labels)
        if fractional > MOST_FRACTIONAL_LEVELS:
            raise self.continuous(*advice)
        levels = Levels.of_column(self.name, self.labels)
        self.check_spellings()
        return levels

    def check_spellings(self) -> None:
        spellings: dict[str, Label] = {}
        for label in self.labels if str in set(map(type, self.labels)) else ():
            other = spellings.setdefault(_as_heard(label), label)
            if other is not label:
                raise DataError(
                    f"Column {self.name!r} holds both {other!r} and {label!r}. Spell them alike "
                    "if they are one value, or list both in levels= if they are two."
                )

    def continuous(
        self, advice: str = "An outcome can instead have its limits in ranges=."
    ) -> DataError:
        return DataError(
            f"Column {self.name!r} has {len(self.labels):,} distinct numbers, so it looks "
            f"continuous. Bin it with cb.binned, or list its levels. {advice}"
        )

    def recoded(self, levels: Levels) -> Ints:
        """Each row's code in `levels`; missing values stay MISSING."""
        used = np.unique(self.codes[self.codes != MISSING])
        table = np.full(len(self.labels) + 1, MISSING)
        for code in used:  # a file's 1 was typed as "1", and may be declared so
            label = self.labels[code]
            table[code] = levels.code(
                label if label in levels or str(label) not in levels else str(label)
            )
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


def _as_heard(label: Label) -> str:
    """Without letter case, wide forms of letters, or a full stop."""
    return unicodedata.normalize("NFKC", tidy(label)).casefold().rstrip(".,;")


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
            columns[at] = _with_gaps(column, (levels or {}).get(name), name in outcomes)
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


def _with_gaps(column: Column, levels: Collection[Label] | None, is_outcome: bool) -> Column:
    """R writes a gap as NA. It is a label only if the levels list it."""
    gaps = [
        label
        for label in (column.labels if str in set(map(type, column.labels)) else ())
        if isinstance(label, str) and label.casefold() in NO_VALUE and label not in (levels or ())
    ]
    if not gaps:
        return column
    if levels is None and not is_outcome:
        raise DataError(
            f"Column {column.name!r} holds {gaps[0]!r}, which may be a label or a gap. List its "
            f"values in levels=, with {gaps[0]!r} among them only if it is a label."
        )
    is_kept = np.array([*(label not in gaps for label in column.labels), False])
    codes = np.where(is_kept, is_kept.cumsum() - 1, MISSING)[column.codes]
    return Column(column.name, [*compress(column.labels, is_kept)], codes)


def _as_numbers(series: pd.Series) -> Floats:
    """NaN for whatever is not a number."""
    numbers = series
    if series.dtype.kind not in "biuf":
        codes, distinct = pd.factorize(series)
        distinct = pd.to_numeric(pd.Series([*distinct, None], dtype=object), errors="coerce")
        numbers = distinct.iloc[codes]
    return widen(
        numbers.to_numpy(np.float32 if numbers.dtype == np.float32 else np.float64, na_value=np.nan)
    )


def read_numbers(series: pd.Series) -> Floats:
    values = _as_numbers(series)
    if (wrong := np.isinf(values) | (np.isnan(values) & series.notna().to_numpy())).any():
        label = plain(series[wrong].iloc[0])
        advice = f"List a text outcome worst first: levels={{{series.name!r}: ['died', 'lived']}}"
        if _DATE.match(str(label)):
            advice = "Turn dates into numbers, such as the year or the days since enrolment"
        raise DataError(
            f"Column {series.name!r} has the value {label!r}, which is not a finite number. "
            f"{advice}."
        )
    return values


def read_column(series: pd.Series, name: str) -> Column:
    is_numeric = series.dtype.kind in "iuf"
    try:
        codes, distinct = pd.factorize(series)
    except TypeError as error:
        raise DataError(f"Column {name!r} holds values that cannot be labels: {error}.") from error
    values = widen(distinct) if distinct.dtype.kind == "f" else distinct
    if is_numeric:  # there may be millions
        numbers, rank = np.unique(np.asarray(values), return_inverse=True)
        labels = numbers.tolist()
        if numbers.dtype.kind == "f":
            labels = [int(number) if number.is_integer() else number for number in labels]
        return Column(name, labels, np.append(rank, MISSING)[codes])
    labels = [*map(plain, values)]
    kept = in_order(
        {label for label in labels if not (isinstance(label, str) and not label.strip())}
    )
    position = {label: code for code, label in enumerate(kept)}
    table = np.array([*(position.get(label, MISSING) for label in labels), MISSING])
    return Column(name, kept, table[codes])


def _read_weights(series: pd.Series, repeats: Floats) -> Floats:
    refuse_missing(series, series.isna().to_numpy(), repeats)
    weights = _as_numbers(series)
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


def refuse_missing(series: pd.Series, gaps: Bools, repeats: Floats, advice: str = "") -> None:
    if missing := repeats[gaps].sum():
        row, unit = series.index[gaps.argmax()], series.index.name
        first = (
            "" if pd.isna(row) is True else f", first {f'at {unit}' if unit else 'in row'} {row}"
        )
        hint = ""
        if isinstance(word := series.iloc[gaps.argmax()], str) and word.strip():
            hint = f" If {word!r} is a value, list it in levels=."
        elif first and isinstance(series.dtype, pd.StringDtype):
            hint = (
                " pandas.read_csv takes 'None' and 'NA' for missing: pass the file's path instead."
            )
        raise DataError(
            f"Column {series.name!r} has {missing:,.0f} missing value{'' if missing == 1 else 's'} "
            f"in {repeats.sum():,.0f} rows{first}. "
            "Dropping rows can bias the answer, so none is dropped for you: fill them in, "
            f"{advice or 'or give them a label of their own'}.{hint}"
        )
