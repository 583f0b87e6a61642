"""Numeric columns, cut into the bins that a user states."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.errors import CausalBRLError, DataError
from causalbrl.numerics import arguments
from causalbrl.records.columns import read_numbers
from causalbrl.records.counts import count_rows
from causalbrl.records.frames import View, check_columns, column_names, open_records
from causalbrl.records.levels import plain

MOST_BINS = 100


def binned(
    records: Any,
    cuts: Mapping[str, Iterable[float]] | None = None,
    quantiles: Mapping[str, int | Iterable[float]] | None = None,
    weights: str | None = None,
) -> "Binned":
    """The same records, with numeric columns replaced by labels such as "40 to <65".

    `cuts` lists a column's cut points, each of which starts a bin. `quantiles` gives a number of
    equal bins, or the shares at which to cut; a count table needs its `weights` for those. The
    result serves wherever records do, and its `cuts` will bin new patients in the same way.

    >>> ages = {"age": [31, 40, 58, 77]}
    >>> cb.binned(ages, {"age": [40, 65]}).to_frame()["age"].tolist()
    ['<40', '40 to <65', '40 to <65', '>=65']
    >>> cb.binned(ages, quantiles={"age": 2}).cuts
    {'age': [50]}
    """
    for argument, given in ("cuts", cuts), ("quantiles", quantiles):
        if not (given is None or isinstance(given, Mapping)):
            raise CausalBRLError(f"{argument}= takes a dict whose keys are columns.")
    points = {name: _rising(f"cut point of {name}", own) for name, own in (cuts or {}).items()}
    for name, shares in (quantiles or {}).items():
        if name in points:
            raise CausalBRLError(f"Give {name!r} either cut points or quantiles, and not both.")
        points[name] = _quantiles(records, name, _shares(name, shares), weights)
    if not points:
        raise CausalBRLError('Give cuts={"age": [40, 65]}, or quantiles={"age": 4}.')
    return Binned(records, points, bool(quantiles) and weights is None)


@dataclass(frozen=True, eq=False)
class Binned(View):
    records: Any = field(repr=False)
    cuts: dict[str, list[float]]
    counted_rows: bool = field(repr=False)  # quantiles took each row as one patient

    def open(self, names: Sequence[str], weights: str | None = None) -> Any:
        if weights is not None and self.counted_rows:
            raise DataError(f"The quantiles counted each row once. Give binned {weights=} too.")
        frame = open_records(self.records, [*names, *self.cuts], weights)
        check_columns(list(self.cuts), column_names(frame))
        label = _in_pandas if isinstance(frame, pd.DataFrame) else _lazily
        for name, cuts in self.cuts.items():
            frame = label(frame, name, cuts)
        return frame


def _labels(cuts: list[float]) -> list[str]:
    return [f"<{cuts[0]}", *(f"{a} to <{b}" for a, b in pairwise(cuts)), f">={cuts[-1]}"]


def _in_pandas(frame: pd.DataFrame, name: str, cuts: list[float]) -> pd.DataFrame:
    values, frame = read_numbers(frame[name]), frame.copy(deep=False)
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values, side="right"))
    frame[name] = pd.Categorical.from_codes(codes, _labels(cuts), ordered=True)
    return frame


def _lazily(frame: Any, name: str, cuts: list[float]) -> Any:
    import narwhals as nw

    kind = frame.collect_schema()[name]
    if not kind.is_numeric():
        raise DataError(f"Column {name!r} holds {kind}, and only numbers can be binned.")
    # A float32 of 0.7 is a little less than 0.7, and still belongs in the bin that starts there.
    edges = np.array(cuts, np.float32 if kind == nw.Float32 else np.float64).tolist()
    value, (lowest, *others) = nw.col(name).cast(nw.Float64), map(nw.lit, _labels(cuts))
    label = lowest
    for edge, above in zip(edges, others, strict=True):
        label = nw.when(value >= edge).then(above).otherwise(label)
    return frame.with_columns(nw.when(value.abs() < np.inf).then(label).alias(name))


def _rising(what: str, given: Any, low: float = -math.inf, high: float = math.inf) -> list[float]:
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = [plain(arguments.real(f"Each {what}", v, low, high, strict=True)) for v in listed]
    if not 0 < len(values) < MOST_BINS or any(a >= b for a, b in pairwise(values)):
        raise CausalBRLError(
            f"Each {what} must exceed the one before, with 1 to {MOST_BINS - 1} of them: {values}."
        )
    return values


def _shares(name: str, given: Any) -> list[float]:
    if isinstance(given, int | np.integer):
        count = min(arguments.whole(f"The number of bins of {name}", given, 2), MOST_BINS + 1)
        given = np.arange(1, count) / count
    return _rising(f"quantile of {name}", given, 0, 1)


def _quantiles(records: Any, name: str, shares: list[float], weights: str | None) -> list[float]:
    """Each cut falls in the gap between values that is nearest its share. Ties stay together."""
    counts = count_rows(records, [name], weights, may_be_missing=[name], numeric=[name])
    is_known = ~np.isnan(counts.numbers[name])
    values, code = np.unique(counts.numbers[name][is_known], return_inverse=True)
    if len(values) < 2:
        raise DataError(f"Column {name!r} has fewer than two values, so it has no quantiles.")
    so_far = np.cumsum(np.bincount(code, counts.weights[is_known]))
    gaps = {int(np.abs(so_far[:-1] - share * so_far[-1]).argmin()) for share in shares}
    return [_roundest(values[gap], values[gap + 1]) for gap in sorted(gaps)]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    near = (
        float(f"{end:.{digits}g}") for digits in range(1, 18) for end in ((low + high) / 2, high)
    )
    return plain(next(number for number in near if low < number <= high))
