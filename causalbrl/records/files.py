"""Files, opened as frames. Knowing which columns are wanted finds the header and the separator."""

import csv
import struct
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from causalbrl.errors import DataError, suggestion
from causalbrl.numerics import forking
from causalbrl.records.sheets import likeness, read_grid, spelt_as

HEADER_ROWS = 100  # the header must be among so many


def read_file(path: Path, names: Sequence[str], sheet: str | None = None) -> Any:
    workbook, kind = partial(_excel, title=sheet), path.suffix.lower()
    readers: dict[str, Any] = {".xlsx": workbook, ".xlsm": workbook, ".dta": _stata}
    readers |= {".parquet": _parquet, ".pq": _parquet}
    if sheet is not None and readers.get(kind) is not workbook:
        raise DataError(f"{path.name} is not an .xlsx workbook, so it has no sheet {sheet!r}.")
    if not path.is_file():
        raise DataError(f"There is no file {str(path)!r}.")
    try:
        return readers.get(kind, _text)(path, names)
    except UnicodeDecodeError:
        raise DataError(
            f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8', or as .xlsx, .dta or .parquet."
        ) from None
    except DataError:
        raise
    except (ValueError, LookupError, SyntaxError, csv.Error, struct.error, BadZipFile) as error:
        raise DataError(f"Cannot read {path.name}: {str(error).strip()}") from error


def _text(path: Path, names: Sequence[str]) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig") as text:
        lines = list(islice(text, HEADER_ROWS))
        readings = [
            (likeness(cells, names), bool(line.strip()), -number, len(cells), separator)
            for number, line in enumerate(lines)
            for separator in ",;\t|"
            for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        ]
        if not readings:
            raise DataError(f"{path.name} is empty.")
        *_, above, _, separator = max(readings)

        def read(**options: Any) -> pd.DataFrame:
            text.seek(0)
            for _ in range(-above):
                text.readline()
            as_typed = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                return pd.read_csv(text, sep=separator, **as_typed, **options)

        # With a second row, which if longer than the header would quietly become an index below.
        top = read(header=None, dtype=object, nrows=2)
        wanted = [at for at, name in enumerate(spelt_as(top.iloc[0], names)) if name in names]
        body = read(header=0, names=list(top), dtype=dict.fromkeys(wanted, object))
    return read_grid(top.iloc[0], body.set_axis(body.index + 2 - above), names)


def _excel(path: Path, names: Sequence[str], title: str | None) -> pd.DataFrame:
    import openpyxl

    book = openpyxl.load_workbook(path, data_only=True)
    titles, found = [sheet.title for sheet in book], {}
    if title is not None and title not in titles:
        raise DataError(f"{path.name} has no sheet {title!r}. {suggestion(title, titles)}")
    for sheet in book if title is None else [book[title]]:
        scores = [likeness(row, names) for row in islice(sheet.values, HEADER_ROWS)] or [0]
        found[sheet.title] = max(scores), scores.index(max(scores))
    best = [title for title, (score, _) in found.items() if score == max(found.values())[0]]
    if len(best) > 1 and found[best[0]][0]:
        raise DataError(
            f"Sheets {best[0]!r} and {best[1]!r} both have these columns. Pick one with "
            "cb.read_records(..., sheet=)."
        )
    grid = pd.DataFrame(list(book[best[0]].values), dtype=object)
    if grid.empty:
        raise DataError(f"{path.name} is empty.")
    above = found[best[0]][1]
    return read_grid(grid.iloc[above], grid.set_axis(grid.index + 1).iloc[above + 1 :], names)


def _stata(path: Path, names: Sequence[str]) -> pd.DataFrame:
    frame = pd.read_stata(path)
    return frame.set_axis(spelt_as(frame.columns, names), axis=1)


def _parquet(path: Path, names: Sequence[str]) -> Any:
    if not forking.is_polars_safe:
        try:
            rows = pd.read_parquet(path)
        except ImportError:
            raise DataError(
                "Polars cannot read Parquet in a forked process. Install pyarrow, or start "
                "processes with 'spawn'."
            ) from None
        return rows.set_axis(spelt_as(rows.columns, names), axis=1)

    import polars

    frame = polars.scan_parquet(path, glob=False)
    try:
        header = frame.collect_schema().names()
    except polars.exceptions.PolarsError as error:
        raise ValueError(error) from error
    return frame.rename(dict(zip(header, spelt_as(header, names), strict=True)))
