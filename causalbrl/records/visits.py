"""One row a visit, turned into one row a patient."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.errors import DataError, LimitError, suggestion
from causalbrl.numerics.arrays import Ints
from causalbrl.records.columns import MISSING, Column, read_column, refuse_missing
from causalbrl.records.frames import View, column_names, open_records, plainly, read_rows
from causalbrl.records.sheets import means_gap

MOST_VISITS = 200


def visits(records: Any, patient: str, visit: str) -> "Visits":
    """Records with one row a visit, to be read as one row a `patient`.

    Column `dose` at visit 2 is then named `dose_2`. Plain `dose` is the patient's only value, as
    for a baseline covariate or a final outcome. The result serves wherever records do.

    >>> long = {"id": [7, 7, 9], "week": [1, 2, 1], "dose": [5, 10, 5], "sex": ["f", "f", "m"]}
    >>> cb.visits(long, patient="id", visit="week").to_frame()
       id  dose_1  dose_2 sex
    0   7       5    10.0   f
    1   9       5     NaN   m
    """
    if not (isinstance(patient, str) and isinstance(visit, str)) or patient == visit:
        raise DataError("patient= and visit= each name a different column.")
    return Visits(records, patient, visit)


@dataclass(frozen=True, eq=False)
class Visits(View):
    records: Any = field(repr=False)
    patient: str
    visit: str

    def open(self, names: Sequence[str], weights: str | None = None) -> pd.DataFrame:
        stems = [name[:at] for name in names for at, sign in enumerate(name + "_") if sign == "_"]
        frame = open_records(self.records, [self.patient, self.visit, *stems], weights)
        present = [
            n for n in column_names(frame) if isinstance(n, str) and n not in ("", self.visit)
        ]
        if not names:
            frame = open_records(self.records, [self.patient, self.visit, *present])
        used = [name for name in present if name in stems or not names]
        table = _Table(read_rows(frame, [*dict.fromkeys([self.patient, self.visit, *used])]), self)

        sources: dict[str, list[tuple[str, int | None]]] = {}
        for column in dict.fromkeys(present):
            sources.setdefault(column, []).append((column, None))
            for code, label in enumerate(table.visits.labels):
                sources.setdefault(f"{column}_{label}", []).append((column, code))
        wanted = names or [name for column in used for name in table.names_for(column)]
        wide = {}
        for name in wanted:
            if len(found := sources.get(name, [])) > 1:
                raise DataError(
                    f"{name!r} could come from {found[0][0]!r} or {found[1][0]!r}. Rename one."
                )
            if found:
                wide[name] = table.values(*found[0])
            elif any(name.startswith(f"{column}_") for column in present):
                raise DataError(f"No visit gives {name!r}. {suggestion(name, sources)}")
        # The other names are there only to be offered in place of a misspelt one.
        others = [name for name in sources if names and name not in wide][:2000]
        index = pd.Index(table.patients.labels, name=self.patient) if names else None
        return pd.DataFrame(wide | dict.fromkeys(others, np.int8(0)), index)

    def to_frame(self) -> pd.DataFrame:
        """One row a patient. A column that changes between visits is spread over them."""
        return plainly(self.open([]))


class _Table:
    def __init__(self, rows: pd.DataFrame, view: Visits) -> None:
        self.rows = rows
        self.patients, self.visits = self._key(view.patient), self._key(view.visit)
        if len(self.visits.labels) > MOST_VISITS:
            raise LimitError(
                f"Column {view.visit!r} has {len(self.visits.labels):,} values, past the limit of "
                f"{MOST_VISITS}. In place of dates, number each patient's visits 1, 2, ..."
            )
        pair = pd.Index(self.patients.codes * len(self.visits.labels) + self.visits.codes)
        for row in np.flatnonzero(pair.duplicated())[:1]:
            visit = self.visits.labels[self.visits.codes[row]]
            raise DataError(
                f"{self._who(row)} has a second row for {view.visit}={visit!r}, in row "
                f"{rows.index[row]}. Keep one row a visit."
            )

    def _key(self, name: str) -> Column:
        column = read_column(self.rows[name], name)
        refuse_missing(self.rows[name], column.codes == MISSING, np.ones(len(self.rows)))
        column.check_spellings()
        return column

    def _who(self, row: Any) -> str:
        return f"{self.patients.name}={self.patients.labels[self.patients.codes[row]]!r}"

    def names_for(self, column: str) -> list[str]:
        changes = len(self._only_rows(column)[1])
        return [f"{column}_{label}" for label in self.visits.labels] if changes else [column]

    def values(self, column: str, visit: int | None) -> Any:
        if visit is not None:
            chosen = self._by_patient(np.flatnonzero(self.visits.codes == visit))
        else:
            chosen, differing = self._only_rows(column)
            for row in differing[:1]:
                both = self.rows[column].iloc[[row, chosen[self.patients.codes[row]]]].tolist()
                raise DataError(
                    f"Column {column!r} changes between the visits of {self._who(row)}, which has "
                    f"{both[0]!r} and {both[1]!r}. Name the visit that you "
                    f"mean, as in '{column}_{self.visits.labels[-1]}'."
                )
        return self.rows[column].array.take(chosen, allow_fill=True)

    def _by_patient(self, rows: Ints) -> Ints:
        chosen = np.full(len(self.patients.labels), -1)
        chosen[self.patients.codes[rows]] = rows
        return chosen

    def _only_rows(self, column: str) -> tuple[Ints, Ints]:
        """A row that holds each patient's value, and the rows that disagree with it."""
        read = read_column(self.rows[column], column)
        codes, is_gap = read.codes, np.array([*map(means_gap, read.labels), True])
        # A word such as NA is the patient's value only if there is no other.
        chosen = self._by_patient(filled := np.flatnonzero(~is_gap[codes]))
        chosen = np.where(chosen < 0, self._by_patient(np.flatnonzero(codes != MISSING)), chosen)
        return chosen, filled[codes[filled] != codes[chosen[self.patients.codes[filled]]]]
