"""A point estimate with its standard error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from causalbrl.causal.answer import NO_SAMPLE_SIZE, format_pair, interval_columns
from causalbrl.dtr.cohort import Cohort
from causalbrl.errors import DataError
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats, Ints, sums
from causalbrl.records.display import Tabular, upright

Spread = tuple[float, float]  # a standard error, and its degrees of freedom


@dataclass(frozen=True, eq=False)
class Estimate(Tabular):
    """It is right only if the histories hold all that confounds the treatments.

    >>> records = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
    >>> cb.estimate(cb.DTR([([], "X")], "Y"), records, weights="n").value({"X": 1}).estimate
    0.8
    """

    question: str
    estimate: float
    method: str
    thinnest_cell: tuple[str, float]
    find_spread: Callable[[], Spread] | None = field(repr=False)  # None if weights are not counts

    @cached_property
    def _spread(self) -> Spread:
        if self.find_spread is None:
            raise DataError(NO_SAMPLE_SIZE)
        return self.find_spread()

    @property
    def standard_error(self) -> float:
        """Of `estimate`, with records or else clusters as the independent units."""
        return self._spread[0]

    def confidence_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Student's interval, which is approximate in small samples."""
        level = arguments.real("level", level, 0, 1, strict=True)
        error, freedom = self._spread
        margin = float(stdtrit(freedom, (1 + level) / 2) * error) if freedom >= 1 else math.inf
        return self.estimate - margin, self.estimate + margin

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """One row, so that `pandas.concat` makes a table of many estimates."""
        error, (low, high), how = np.nan, (np.nan, np.nan), NO_SAMPLE_SIZE
        if self.find_spread is not None:
            error, (low, high), how = (
                self.standard_error,
                self.confidence_interval(level),
                "Student",
            )
        row = {"question": self.question, "estimate": self.estimate, "standard_error": error}
        row |= {"ci_lower": low, "ci_upper": high}
        row |= {"method": f"{self.method}; assumes no hidden confounding"}
        return pd.DataFrame([row | interval_columns(level, how, self.thinnest_cell)])

    def _shown(self) -> tuple[str, pd.DataFrame]:
        return upright(self.to_frame())

    def __repr__(self) -> str:
        interval = "no confidence interval: the weights are not counts"
        if self.find_spread is not None:
            interval = f"95% confidence interval: {format_pair(*self.confidence_interval())}"
        where, count = self.thinnest_cell
        return (
            f"{self.question}: {self.estimate + 0.0:.5g} ({self.method}; assumes no hidden "
            f"confounding)\n  {interval}\n  thinnest cell: {where} ({count:,.10g} records)"
        )


def spread_of_mean(cohort: Cohort, scores: Floats) -> Spread:
    """Records, or else clusters, are the independent units."""
    weights, size = cohort.weights, cohort.weights.sum()
    deviations = scores - np.average(scores, weights=weights)
    squares, units = weights @ deviations**2, size
    if cohort.clusters is not None:
        squares = (sums(cohort.clusters, weights * deviations) ** 2).sum()
        units = len(np.unique(cohort.clusters))
    return float(np.sqrt(squares * units / max(units - 1, 1)) / size), float(units - 1)


def allowing_for_thin_cells(cohort: Cohort, spread: Spread, cell: Ints, leverage: Floats) -> Spread:
    """Residuals from a thin cell's own mean understate its variance, and may all be zero.

    So each cell gets one more residual of typical size, and the degrees of freedom are Welch's.
    `leverage` is the weight that each record's residual has in its score.
    """
    weights = cohort.weights
    size = np.maximum(sums(cell, weights), 1e-300)
    squares = sums(
        cell, weights * (cohort.outcome - (sums(cell, weights * cohort.outcome) / size)[cell]) ** 2
    )
    freedom = np.maximum(size - 1, 0).sum()
    typical = (
        squares.sum() / freedom if freedom else np.cov(cohort.outcome, aweights=weights, ddof=0)
    )
    scale = sums(cell, weights * leverage**2) / size / weights.sum() ** 2
    variance = spread[0] ** 2 + typical * scale.sum()
    parts = ((scale * (squares + typical)) ** 2 / np.maximum(size, 1)).sum()
    welch = max(variance**2 / parts, 1.0) if parts else math.inf
    return math.sqrt(variance), min(spread[1], welch)
