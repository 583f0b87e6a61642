"""A number that knows how far off it may be."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from causalbrl.errors import ModelError


class Value(float):
    """A float with an `error`: 0 when it is exact, else the half-width of a 99.9% interval.

    >>> cb.Value(0.25), cb.Value(0.431234, error=0.0003)
    (0.25, 0.43123 ± 0.0003)
    """

    error: float
    measure: str  # what it is of, where that is not plain

    def __new__(cls, value: float, error: float = 0.0, measure: str = "") -> "Value":
        number = super().__new__(cls, value)
        number.error, number.measure = float(error), measure
        return number

    @property
    def exact(self) -> bool:
        return self.error == 0

    def __repr__(self) -> str:
        name = f"{self.measure} = " * bool(self.measure)
        if self.exact:
            return name + repr(float(f"{self:.12g}"))
        digits = 1 - math.floor(math.log10(self.error)) if math.isfinite(self.error) else 4
        return f"{name}{self:.{max(digits, 0)}f} ± {self.error:.2g}"


def sample_mean(draws: Sequence[float]) -> Value:
    """The mean of independent draws, with Student's margin."""
    error = stdtrit(len(draws) - 1, 0.9995) * np.std(draws, ddof=1) / math.sqrt(len(draws))
    return Value(float(np.mean(draws)), error)


def combine(symbol: str, left: Value, right: Value) -> Value:
    """Arithmetic that carries the worst case of both errors."""
    if symbol in "+-":
        return Value(left + right if symbol == "+" else left - right, left.error + right.error)
    if symbol == "*":
        error = abs(left) * right.error + abs(right) * left.error + left.error * right.error
        return Value(left * right, error)
    if abs(right) <= right.error:
        raise ModelError(f"The query divides by {right!r}, which is zero or too close to tell.")
    ratio = left / right
    return Value(ratio, (left.error + abs(ratio) * right.error) / (abs(right) - right.error))
