"""Files, opened as frames. Knowing which columns are wanted finds the header and the separator."""

import csv
import struct
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from causalbrl.errors import DataError, suggestion
from causalbrl.numerics import forking
from causalbrl.records.sheets import HEADER_ROWS, likeness, read_grid, spelt_as, wanted_places
from causalbrl.records.text import read_text


def read_file(path: Path, names: Sequence[str], sheet: str | None = None) -> Any:
    workbook, kind = partial(_excel, title=sheet), path.suffix.lower()
    readers: dict[str, Any] = {".xlsx": workbook, ".xlsm": workbook, ".dta": _stata}
    readers |= {".parquet": _parquet, ".pq": _parquet}
    if sheet is not None and readers.get(kind) is not workbook:
        raise DataError(f"{path.name} is not an .xlsx workbook, so it has no sheet {sheet!r}.")
    if not path.is_file():
        raise DataError(f"There is no file {str(path)!r}.")
    try:
        return readers.get(kind, read_text)(path, names)
    except UnicodeDecodeError:
        raise DataError(
            f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8', or as .xlsx, .dta or .parquet."
        ) from None
    except DataError:
        raise
    except (ValueError, LookupError, SyntaxError, csv.Error, struct.error, BadZipFile) as error:
        raise DataError(f"Cannot read {path.name}: {str(error).strip()}") from error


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
    sheet, above = book[best[0]], found[best[0]][1]
    grid = pd.DataFrame(list(sheet.values), dtype=object)
    if grid.empty:
        raise DataError(f"{path.name} is empty.")
    for merged in sheet.merged_cells.ranges:  # only the first of its cells holds the value
        if (top := merged.min_row - 1) > above:
            grid.iloc[top : merged.max_row, merged.min_col - 1] = grid.iat[top, merged.min_col - 1]
    wanted = wanted_places(grid.iloc[above], names)
    if grid.iloc[above + 1 :, wanted].isna().any(axis=None):
        written = openpyxl.load_workbook(path)[sheet.title]
        for cell in (row[at] for row in written.iter_rows(above + 2) for at in wanted):
            kept = sheet[cell.coordinate]
            if cell.data_type == "f" and kept.value is None and kept.data_type == "n":
                raise DataError(
                    f"Cell {cell.coordinate} holds a formula that was never worked out. Open "
                    f"{path.name} in a spreadsheet program, and save it."
                )
    return read_grid(grid.iloc[above], grid.set_axis(grid.index + 1).iloc[above + 1 :], names)


def _stata(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """The columns that are not wanted are left empty, so their value labels need not be sound."""
    with pd.read_stata(path, iterator=True) as reader:
        header = list(reader.variable_labels())
        titles = spelt_as(header, names)
        wanted = [own for own, title in zip(header, titles, strict=True) if title in names]
        frame = reader.read(columns=wanted or header[:1], convert_categoricals=bool(wanted))
    return pd.DataFrame({own: frame.get(own, np.int8(0)) for own in header}).set_axis(
        titles, axis=1
    )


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
