"""One column of a table, read as labels or as numbers."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from causalbrl.errors import DataError
from causalbrl.numerics.arrays import Bools, Floats, Ints, widen
from causalbrl.records.levels import Label, Levels, in_order, plain
from causalbrl.records.sheets import means_gap, tidy

MISSING = -1
MOST_FRACTIONAL_LEVELS = 20
_DATE = re.compile(r"\d+([-/.])\d+\1\d+")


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


def _as_heard(label: Label) -> str:
    """Without letter case, wide forms of letters, or a full stop."""
    return unicodedata.normalize("NFKC", tidy(label)).casefold().rstrip(".,;")


def with_gaps(column: Column, levels: Collection[Label] | None, is_outcome: bool) -> Column:
    """R writes a gap as NA. It is a label only if the levels list it."""
    gaps = [
        label
        for label in (column.labels if str in set(map(type, column.labels)) else ())
        if means_gap(label) and label not in (levels or ())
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


def as_numbers(series: pd.Series) -> Floats:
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
    values = as_numbers(series)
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
