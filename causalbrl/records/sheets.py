"""A grid of cells, as people type it, turned into columns of labels and numbers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalbrl.errors import DataError
from causalbrl.numerics.arrays import Array, Bools, Floats

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|#+)")
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_GAP = re.compile(r"na|n/a|nan|null|\.[a-z]?", re.IGNORECASE)
_NO_NUMBER = frozenset({"missing", "-", "?"})  # among text, these may well be labels
_PADDED = re.compile(r"0\d+")
HEADER_ROWS = 100  # the header must be among so many
ENOUGH_ROWS = 5  # to tell that the first is unlike the rest
FEW_LABELS = 1000


def tidy(cell: Any) -> str:
    """Without the differences that cannot be seen in a spreadsheet."""
    text = "" if cell is None else str(cell)
    if text.isascii() and text.isalnum():
        return text
    text = unicodedata.normalize("NFC", text)
    return " ".join(text.replace("\0", " ").split())


def means_gap(label: Any) -> bool:
    """Whether it is how R, SAS or Stata writes a missing value."""
    return isinstance(label, str) and bool(_GAP.fullmatch(label))


def likeness(row: Iterable[Any], names: Sequence[str]) -> int:
    """How many of the wanted names a row holds. The header is the first row that holds the most."""
    return len({tidy(cell).casefold() for cell in row} & {tidy(name).casefold() for name in names})


def spelt_as(header: Iterable[Any], names: Sequence[str]) -> list[str]:
    """The header, with the wanted names as they were asked for. An exact match comes first."""
    cells = [tidy(cell) for cell in header]
    loose = {tidy(name).casefold(): name for name in names if tidy(name) not in cells}
    exact = {tidy(name): name for name in names}
    return [exact.get(cell, loose.get(cell.casefold(), cell)) for cell in cells]


def wanted_places(header: Iterable[Any], names: Sequence[str]) -> list[int]:
    return [at for at, title in enumerate(spelt_as(header, names)) if title in names]


def read_grid(
    header: Iterable[Any], body: pd.DataFrame, names: Sequence[str], dots_may_group: bool = False
) -> pd.DataFrame:
    """`body` is indexed by row number. Only the wanted columns are read."""
    titles = spelt_as((None if pd.isna(cell) else cell for cell in header), names)
    wanted = {at: _Cells.of(body.iloc[:, at]) for at, name in enumerate(titles) if name in names}
    is_used = np.zeros(len(body), bool)
    for cells in wanted.values():
        is_used |= cells.is_filled
    for at in range(len(titles)):
        if at not in wanted and len(blank := np.flatnonzero(~is_used)):
            is_used[blank] = _Cells.of(body.iloc[blank, at]).is_filled
    rows = body.index[is_used]
    _refuse_totals(body, is_used, list(wanted))
    read, is_odd = dict.fromkeys(range(len(titles))), []
    for at, (codes, labels, decimals) in wanted.items():
        codes = codes[is_used]
        if len(rows) >= ENOUGH_ROWS:
            first = labels[codes[0]]
            is_odd.append(not _NUMBER.fullmatch(first) and (codes == codes[0]).sum() == 1)
        read[at] = values = _values(
            titles[at], labels, codes, rows, dots_may_group and decimals is None
        )
        if decimals is not None:
            is_numeric = all(isinstance(label, int | float) for label in values.categories)
            others = np.asarray(values, float if is_numeric else object)
            read[at] = np.where(np.isnan(decimals[is_used]), others, decimals[is_used])
    if len(is_odd) > 1 and all(is_odd):
        raise DataError(
            f"Row {rows[0]} shares no value with any other, so it looks like a row of units or "
            "notes. Delete it or, if it is a record, move it further down."
        )
    return pd.DataFrame(read, rows).set_axis(titles, axis=1)


def _refuse_totals(body: pd.DataFrame, is_used: Bools, wanted: list[int]) -> None:
    """One last row that is named so, or several that add up to the rest."""
    rows = body.index[is_used]
    for at, cell in enumerate(body.loc[rows[-1]] if len(rows) else ()):
        if _TOTAL.fullmatch(label := tidy(cell)):
            cells = _Cells.of(body.iloc[:, at])
            is_named = (cells.labels == label)[cells.codes]
            if is_named.sum() == 1:
                raise DataError(f"Row {rows[-1]} looks like a row of totals. Delete it.")
            numbers = body.iloc[:, wanted].apply(pd.to_numeric, errors="coerce")
            own, whole = numbers[is_named].sum(), numbers.sum()
            if (
                2 * is_named.sum() < len(rows)
                and ((own > is_named.sum()) & (2 * own == whole)).any()
            ):
                raise DataError(
                    f"The rows with {label!r}, from row {body.index[is_named][0]}, add up to all "
                    "the others, so they look like totals. Delete them."
                )


class _Cells(NamedTuple):
    """A column. Where it has many plain decimals, one of them stands for all among the labels."""

    codes: Array
    labels: Array
    decimals: Floats | None  # then each row's own, or NaN

    @classmethod
    def of(cls, column: pd.Series) -> "_Cells":
        codes, found = pd.factorize(column)
        distinct, decimals = np.array([*map(str, found.tolist()), ""], object), None
        if len(distinct) > FEW_LABELS:
            is_plain = np.fromiter(map(_DECIMAL.fullmatch, distinct), bool, len(distinct))
            if is_plain.any():
                decimals = np.where(is_plain, distinct, np.nan).astype(np.float64)[codes]
                distinct = np.append(distinct[is_plain.argmax()], distinct[~is_plain])
                codes = np.where(is_plain, 0, (~is_plain).cumsum())[codes]
        same, labels = pd.factorize(np.array([*map(tidy, distinct)], object))
        return cls(same.astype(np.min_scalar_type(len(labels)))[codes], labels, decimals)

    @property
    def is_filled(self) -> Bools:
        return (self.labels != "")[self.codes]


def _values(name: str, labels: Any, codes: Any, rows: Any, dots_may_group: bool) -> Any:
    """Text stays as it was typed. Only among numbers does a word such as NA mean missing."""
    uses = dict(zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True))
    typed = [label for label in labels if uses[label] and label]
    numbers = [label for label in typed if _NUMBER.fullmatch(label)]
    words = set(typed).difference(numbers)
    gaps = {word for word in words if means_gap(word) or word.casefold() in _NO_NUMBER}
    truths = {word for word in words if word.casefold() in ("true", "false")}
    gaps = gaps if (gaps == words if numbers else truths and gaps | truths == words) else set()

    def refuse(label: str, fault: str) -> DataError:
        row = rows[np.argmax(labels[codes] == label)]
        return DataError(f"Row {row} has {label!r} in column {name!r}, {fault}.")

    for word in sorted(words - gaps):
        if _ERROR.fullmatch(word):
            raise refuse(word, "which is a spreadsheet error. Fix the cell, or empty it")
        if word.casefold() == name.casefold() and uses[word] == 1:
            raise refuse(word, "so it looks like a second header. Delete it")
        if numbers and uses[word] == 1:
            raise refuse(word, "among numbers. Delete a row of units or notes, or fix the cell")
    padded: dict[str, str] = {}
    for code in filter(_PADDED.fullmatch, numbers):
        bare = str(int(code))
        if (other := bare if uses.get(bare) else padded.setdefault(bare, code)) != code:
            raise refuse(
                code, f"which also has {other!r}. Write them alike, or as words if they differ"
            )
    dotted = [label for label in numbers if "." in label] if dots_may_group else []
    if 0 < len(dotted) < len(numbers) and all(_THOUSANDS.fullmatch(n) for n in dotted):
        raise refuse(
            dotted[0],
            "where the point may or may not be a decimal one. Save numbers with no thousands "
            "separators, or with commas between the cells",
        )
    with_comma = [label for label in numbers if "," in label]
    if with_comma and (
        all(map(_THOUSANDS.fullmatch, with_comma)) or any("." in n for n in numbers)
    ):
        raise refuse(
            with_comma[0],
            "where the comma may or may not be a decimal one. Save numbers with no thousands "
            "separators, and with a point for decimals",
        )

    meaning: dict[str, Any] = dict.fromkeys(["", *gaps])
    meaning |= {label: as_label(label) for label in numbers}
    if not numbers and gaps | truths == words:
        meaning |= {word: as_label(word) for word in truths}
    same, values = pd.factorize(np.array([meaning.get(label, label) for label in labels], object))
    return pd.Categorical.from_codes(same[codes], pd.Index(values, dtype=object))


def as_label(text: str) -> Any:
    """A number if it is written as one, and otherwise the text."""
    if not _NUMBER.fullmatch(text):
        return {"true": True, "false": False}.get(text.casefold(), text)
    return int(text) if text.lstrip("+-").isdigit() else float(text.replace(",", "."))
