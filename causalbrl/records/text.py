"""Delimited text. Knowing which columns are wanted finds the header and the separator."""

import csv
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pandas as pd

from causalbrl.errors import DataError
from causalbrl.records.sheets import HEADER_ROWS, likeness, read_grid, wanted_places


class _Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    lines_above: int
    cells: list[str]
    separator: str


def read_text(path: Path, names: Sequence[str]) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig") as text:
        tops = {sign: [*islice(_rows(text, sign), HEADER_ROWS + 1)] for sign in ",;\t|"}
        header = max(
            (row for rows in tops.values() for row in rows[:HEADER_ROWS]),
            key=lambda row: (
                likeness(row.cells, names),
                any(row.cells),
                -row.number,
                len(row.cells),
            ),
            default=None,
        )
        if header is None:
            raise DataError(f"{path.name} is empty.")
        width = max(len(row.cells) for row in tops[header.separator][header.number - 1 :])
        body = _body(text, header, width, names)
        text.seek(0)
        if sum(1 for _ in text) > header.lines_above + 1 + len(body):
            _refuse_swallowed_rows(text, header)
    for spare in range(len(header.cells), width):  # a separator may end each row
        for number in body.index[body.pop(spare).astype(str).str.strip() != ""][:1]:
            raise _too_long(number, header)
    return read_grid(header.cells, body, names, dots_may_group=header.separator == ";")


def _rows(text: TextIO, separator: str) -> Iterator[_Row]:
    text.seek(0)
    reader, above = csv.reader(text, delimiter=separator, skipinitialspace=True), 0
    with suppress(csv.Error):  # under the wrong separator, a quote may never close
        for number, cells in enumerate(reader, 1):
            yield _Row(number, above, cells, separator)
            above = reader.line_num


def _body(text: TextIO, header: _Row, width: int, names: Sequence[str]) -> pd.DataFrame:
    """The wanted columns are kept as typed."""
    text.seek(0)
    lines = iter(text.readline, "")
    for _ in range(header.lines_above):
        next(lines)
    next(csv.reader(lines, delimiter=header.separator, skipinitialspace=True))
    wanted = wanted_places(header.cells, names)
    as_typed: dict[str, Any] = {"na_filter": False, "skip_blank_lines": False}
    as_typed |= {"skipinitialspace": True, "dtype": dict.fromkeys(wanted, object)}
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            body = pd.read_csv(text, sep=header.separator, names=range(max(width, 1)), **as_typed)
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise _too_long(header.number + int(found[1]), header) from None
        raise
    return body.set_axis(pd.RangeIndex(len(body)) + header.number + 1)


def _too_long(number: int, header: _Row) -> DataError:
    return DataError(
        f"Row {number} has more cells than the header's {len(header.cells)}. Give each column a "
        f"title, that of row names too, and quote any cell that holds {header.separator!r}."
    )


def _refuse_swallowed_rows(text: TextIO, header: _Row) -> None:
    each = len(header.cells) - 1
    for row in islice(_rows(text, header.separator), header.number, None):
        for cell in row.cells:
            if (breaks := cell.count("\n")) and cell.count(row.separator) == breaks * each > 0:
                raise DataError(
                    f"A quote in row {row.number} takes the next {breaks:,} rows into one cell. "
                    "Delete it if it is stray, or else the cell's line breaks."
                )
