"""The bounds on one quantity, with their sampling uncertainty."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from causalbrl.errors import DataError
from causalbrl.numerics import arguments, seeds
from causalbrl.numerics.arrays import Floats

NO_SAMPLE_SIZE = (
    "The weights are not whole counts, so they carry no sample size and the bounds cannot be "
    "widened for sampling error. Give the counts themselves."
)


class Evidence(Protocol):
    """The records behind an answer, as distinct cells."""

    @property
    def counts(self) -> Floats: ...
    @property
    def interval_method(self) -> str: ...
    def bounds(self, counts: Floats) -> tuple[float, float]: ...
    def widened(self, risk: float) -> tuple[float, float]: ...


@dataclass(frozen=True, eq=False)
class Answer:
    """`lower` and `upper` are the bounds at the observed frequencies.

    `sharp` is True only when some model that fits the records is proved to attain each end.
    """

    question: str
    lower: float
    upper: float
    sharp: bool
    method: str
    thinnest_cell: tuple[str, float] | None  # where the fewest records bear on it, and how many
    evidence: Evidence | None = field(repr=False)  # None when the weights are not counts

    def confidence_interval(
        self,
        level: float = 0.95,
        method: str = "exact",
        *,
        resamples: int = 2000,
        seed: int | None = None,
    ) -> tuple[float, float]:
        """An interval that holds both true bounds, and so the truth, with chance `level`.

        The default holds at every sample size. "bootstrap" is tighter, but needs a large sample
        in every cell.
        """
        risk = 1 - arguments.real("level", level, 0, 1, strict=True)
        arguments.option("method", method, ("exact", "bootstrap"))
        if self.evidence is None:
            raise DataError(NO_SAMPLE_SIZE)
        if method == "exact":
            low, high = self.evidence.widened(risk)
        else:
            generator, counts = seeds.generator(seed), self.evidence.counts
            size, shares = int(counts.sum()), counts / counts.sum()
            lows, highs = np.transpose(
                [
                    self.evidence.bounds(generator.multinomial(size, shares).astype(np.float64))
                    for _ in range(arguments.whole("resamples", resamples))
                ]
            )
            low, high = np.quantile(lows, risk / 2), np.quantile(highs, 1 - risk / 2)
        return float(min(low, self.lower)), float(max(high, self.upper))

    def __repr__(self) -> str:
        quality = "sharp" if self.sharp else "valid, but not proved sharp"
        lines = [f"{self.question}: {_pair(self.lower, self.upper)} ({quality}; {self.method})"]
        if self.evidence is None:
            lines.append("no confidence interval: the weights are not counts")
        else:
            interval, method = _pair(*self.confidence_interval()), self.evidence.interval_method
            lines.append(f"95% confidence interval: {interval} ({method})")
        if self.thinnest_cell is not None:
            where, count = self.thinnest_cell
            lines.append(f"thinnest cell: {where} ({count:,.10g} records)")
        return "\n  ".join(lines)


def _pair(low: float, high: float) -> str:
    digits = ".4f" if 0.01 <= max(abs(low), abs(high)) < 1e4 else ".4g"
    return f"[{low + 0.0:{digits}}, {high + 0.0:{digits}}]"
