"""The bounds on one quantity, with their sampling uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from causalbrl.errors import CausalBRLError, DataError
from causalbrl.numerics import arguments
from causalbrl.numerics.replicates import replicates
from causalbrl.records.display import Tabular, upright

NO_SAMPLE_SIZE = (
    "The weights are not whole counts, so they carry no sample size and the bounds cannot be "
    "widened for sampling error. Give the counts themselves."
)
Resample = Callable[[np.random.Generator], tuple[float, float]]


class Evidence(Protocol):
    """The records behind an answer."""

    @property
    def interval_method(self) -> str: ...
    def resampler(self) -> Resample: ...
    def widened(self, risk: float) -> tuple[float, float]: ...


@dataclass(frozen=True)
class Bootstrapped:
    """Evidence for which no interval is known that holds at every sample size."""

    resample: Resample
    interval_method: str
    resamples: int = 1000

    def resampler(self) -> Resample:
        return self.resample

    def widened(self, risk: float) -> tuple[float, float]:
        return _percentiles(self.resampler, risk, self.resamples, seed=0)


def _percentiles(
    resampler: Callable[[], Resample], risk: float, count: int, seed: int | None
) -> tuple[float, float]:
    lows, highs = np.transpose(replicates(resampler, count, seed))
    low = np.quantile(lows, risk / 2, method="lower")
    return float(low), float(np.quantile(highs, 1 - risk / 2, method="higher"))


@dataclass(frozen=True, eq=False)
class Answer(Tabular):
    """`lower` and `upper` are the bounds at the observed frequencies.

    `sharp` is True only when some model that fits the records is proved to attain each end.

    >>> answer = cb.bounds("P(Y=1 | do(X=1))", "X -> Y, X <-> Y", {"X": [0, 1], "Y": [0, 1]})
    >>> answer.lower, answer.upper, answer.sharp
    (0.5, 1.0, True)
    """

    question: str
    lower: float
    upper: float
    sharp: bool
    method: str
    thinnest_cell: tuple[str, float] | None  # where the fewest records bear on it, and how many
    evidence: Evidence | Bootstrapped | str = field(repr=False)  # or why there can be no interval
    formula: str | None = None  # in the records' probabilities, if the query is identified
    misfit: float = 0.0  # the most that a frequency had to move to fit the diagram
    find_witnesses: Callable[[], tuple[Any, Any]] | None = field(default=None, repr=False)
    _intervals: dict[float, tuple[float, float]] = field(default_factory=dict, init=False)

    def witnesses(self) -> tuple[Any, Any]:
        """Two `cb.Witness` models that fit the records, and attain `lower` and `upper`."""
        if self.find_witnesses is None:
            raise CausalBRLError(
                "This answer comes with no models. Those of cb.bounds do, if sharp."
            )
        return self.find_witnesses()

    def confidence_interval(
        self,
        level: float = 0.95,
        method: str = "default",
        *,
        resamples: int = 2000,
        seed: int | None = None,
    ) -> tuple[float, float]:
        """An interval that holds both true bounds, and so the truth, with chance `level`.

        The default holds at every sample size, unless it is printed as a bootstrap. "bootstrap" is
        tighter, but needs a large sample in every cell.
        """
        risk = 1 - arguments.real("level", level, 0, 1, strict=True)
        arguments.option("method", method, ("default", "bootstrap"))
        if isinstance(self.evidence, str):
            raise DataError(self.evidence)
        if method == "default":
            if risk not in self._intervals:
                self._intervals[risk] = self.evidence.widened(risk)
            low, high = self._intervals[risk]
        else:
            count = arguments.whole("resamples", resamples)
            low, high = _percentiles(self.evidence.resampler, risk, count, seed)
        return float(min(low, self.lower)), float(max(high, self.upper))

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """One row, so that `pandas.concat` makes a table of many answers."""
        interval, how = (np.nan, np.nan), self.evidence
        if not isinstance(how, str):
            interval, how = self.confidence_interval(level), how.interval_method
        row = {"question": self.question, "lower": self.lower, "upper": self.upper}
        row |= {"ci_lower": interval[0], "ci_upper": interval[1], "sharp": self.sharp}
        row |= {"method": self.method, "formula": self.formula, "misfit": self.misfit or np.nan}
        return pd.DataFrame([row | interval_columns(level, how, self.thinnest_cell)])

    def _shown(self) -> tuple[str, pd.DataFrame]:
        return upright(self.to_frame())

    def __repr__(self) -> str:
        quality = "sharp" if self.sharp else "valid, but not proved sharp"
        lines = [
            f"{self.question}: {format_pair(self.lower, self.upper)} ({quality}; {self.method})"
        ]
        if self.formula is not None:
            lines.append(f"= {self.formula}")
        if self.misfit:
            lines.append(f"misfit: a frequency is up to {self.misfit:.2g} from the closest model's")
        if isinstance(self.evidence, str):
            lines.append(f"no confidence interval. {self.evidence}")
        else:
            interval, method = (
                format_pair(*self.confidence_interval()),
                self.evidence.interval_method,
            )
            lines.append(f"95% confidence interval: {interval} ({method})")
        if self.thinnest_cell is not None:
            where, count = self.thinnest_cell
            lines.append(f"thinnest cell: {where} ({count:,.10g} records)")
        return "\n  ".join(lines)


def interval_columns(level: float, how: str, cell: tuple[str, float] | None) -> dict[str, Any]:
    where, count = cell or (None, np.nan)
    return {"ci_level": level, "ci_method": how, "thinnest_cell": where, "thinnest_count": count}


def format_pair(low: float, high: float) -> str:
    digits = ".4f" if 0.01 <= max(abs(low), abs(high)) < 1e4 else ".4g"
    return f"[{low + 0.0:{digits}}, {high + 0.0:{digits}}]"
