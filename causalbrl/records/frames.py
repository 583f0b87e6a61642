"""Whatever holds the records, opened as a frame, and its rows brought into pandas."""

import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.errors import DataError, LimitError, suggestion
from causalbrl.records.display import Tabular
from causalbrl.records.files import read_file

MOST_SAMPLED_CELLS = 1_000_000_000
_PATTERN = re.compile(r"\*|\^.*\$")


class AbsentColumnError(DataError):
    """The records lack a column."""


class View(Tabular):
    """Records that are rearranged as they are read, so only the columns in use need be sound."""

    @abstractmethod
    def open(self, names: Sequence[str], weights: str | None = None) -> Any:
        """As `open_records`."""

    def to_frame(self) -> pd.DataFrame:
        """Every row and column."""
        return read_rows(self, [name for name in column_names(self.open([])) if name != ""]).pipe(
            plainly
        )


@dataclass(frozen=True)
class Sheet(View):
    path: Path
    title: str

    def open(self, names: Sequence[str], weights: str | None = None) -> Any:
        return read_file(self.path, names, self.title)


def read_records(records: Any, columns: Sequence[str], sheet: str | None = None) -> pd.DataFrame:
    """The named columns of a file or frame, just as causalbrl reads them.

    A file's rows keep their numbers. `sheet` picks one sheet of an Excel workbook.

    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "trial.csv").write_text("A trial\\nDrug;Dose\\nNone;0\\nnew ;2,5\\n")
    ...     cb.read_records(Path(folder, "trial.csv"), ["drug", "dose"])
       drug  dose
    3  None   0.0
    4   new   2.5
    """
    if sheet is not None and not isinstance(records, str | os.PathLike):
        raise DataError("sheet= is for the path of an Excel workbook.")
    names = [columns] if isinstance(columns, str) else list(columns)
    frame = read_rows(records if sheet is None else Sheet(Path(records), sheet), names)
    return plainly(frame)


def plainly(frame: pd.DataFrame) -> pd.DataFrame:
    """With the types that pandas would give these values."""
    return frame.astype(object).where(frame.notna(), np.nan).infer_objects()


def open_records(records: Any, names: Sequence[str], weights: str | None = None) -> Any:
    """A pandas frame, or a lazy narwhals one. `names` are the columns to look for."""
    if isinstance(records, View):
        return records.open(names, weights)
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
    except (TypeError, AttributeError, nw.exceptions.NarwhalsError) as error:
        raise DataError(
            f"The records must be a DataFrame or a path, not {type(records).__name__}."
            if isinstance(error, TypeError | AttributeError)
            else f"The records do not form a table: {error}"
        ) from error


def column_names(frame: Any) -> list[Any]:
    return list(frame.columns if isinstance(frame, pd.DataFrame) else frame.collect_schema())


def open_columns(records: Any, names: Sequence[str], weights: str | None = None) -> Any:
    """As `open_records`, with just the named columns, all of which must be there."""
    frame = open_records(records, names, weights)
    check_columns(names, column_names(frame))
    if isinstance(frame, pd.DataFrame):
        return pd.DataFrame({name: frame[name] for name in names}, frame.index, copy=False)

    import narwhals as nw

    for name in filter(_PATTERN.fullmatch, names):
        raise DataError(
            f"Polars and DuckDB read the name {name!r} as a pattern. Rename the column."
        )
    schema = frame.collect_schema()
    decimals = [nw.col(name).cast(nw.Float64) for name in names if schema[name] == nw.Decimal]
    return frame.select(*names).with_columns(decimals) if decimals else frame.select(*names)


def check_columns(names: Sequence[str], present: list[Any]) -> None:
    for name in names:
        if name not in present:
            raise AbsentColumnError(
                f"The records have no column {name!r}. {suggestion(name, present)}"
            )
        if present.count(name) > 1:
            raise DataError(
                f"The records have {present.count(name)} columns named {name!r}. Rename or "
                "delete all but one."
            )


def check_sample_size(rows: int, columns: int) -> None:
    if rows * columns > MOST_SAMPLED_CELLS:
        raise LimitError(f"A sample may hold {MOST_SAMPLED_CELLS:,} values. Draw it in parts.")


def read_rows(records: Any, names: Sequence[str]) -> pd.DataFrame:
    """The named columns, with every row in its place."""
    return gathered(open_columns(records, names))


def gathered(frame: Any) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    try:
        rows = frame.collect(backend="pandas" if frame.implementation.is_duckdb() else None)
    except MemoryError:
        raise
    except Exception as error:  # each engine has its own kinds, and reads its source only now
        raise DataError(f"The records cannot be read: {str(error).strip()}") from error
    if rows.implementation.is_pandas():
        return rows.to_native()
    columns = {
        own.name: own.to_numpy() if own.dtype.is_numeric() else own.to_list()
        for own in rows.iter_columns()
    }
    return pd.DataFrame(columns, copy=False)
