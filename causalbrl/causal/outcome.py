"""An outcome's scale: how its labels become numbers, and those become shares of its range."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from causalbrl.errors import DataError, ModelError
from causalbrl.numerics.arrays import Floats
from causalbrl.records.levels import Label, Levels, plain


def is_number(label: Label) -> bool:
    return isinstance(label, int | float)


@dataclass(frozen=True)
class Outcome:
    """With neither `levels` nor `limits`, the outcome is taken to be 0 or 1, and checked to be."""

    name: str
    levels: Levels | None = None
    limits: tuple[float, float] | None = None
    clip: bool = False

    def __post_init__(self) -> None:
        if self.clip and self.limits is None:
            raise ModelError("clip=True needs outcome_range=(low, high) to clip to.")
        if self.is_text and self.limits is not None:
            raise ModelError(
                f"{self.name} is text, scored 0, 1, ..., so it takes no outcome_range=."
            )
        if self.range[0] == self.range[1]:
            raise ModelError(f"The outcome {self.name} needs at least two levels.")

    @cached_property
    def is_text(self) -> bool:
        return self.levels is not None and not all(map(is_number, self.levels.labels))

    @cached_property
    def range(self) -> tuple[float, float]:
        if self.limits is not None:
            return self.limits
        if self.levels is None:
            return 0.0, 1.0
        numbers = [self.number(label) for label in self.levels.labels]
        return min(numbers), max(numbers)

    @property
    def is_binary(self) -> bool:
        """Whether it is known beforehand to take only the two ends of its range."""
        if self.levels is None:
            return self.limits is None
        return tuple(sorted(map(self.number, self.levels.labels))) == self.range

    @property
    def mean(self) -> str:
        """What the mean of its numbers is, in words."""
        if not (self.levels and self.is_text):
            return f"E({self.name})"
        if len(labels := self.levels.labels) == 2:
            return f"P({self.name}={labels[1]})"
        return f"E({self.name}, from {labels[0]}=0 to {labels[-1]}={len(labels) - 1})"

    def number(self, label: Label) -> float:
        """Text is scored by its place in the levels."""
        if self.levels is not None:
            code = self.levels.code(label)
            return float(code if self.is_text else self.levels[code])
        if not is_number(label := plain(label)):
            raise DataError(
                f"The outcome {self.name} has the value {label!r}, which is not a number. List "
                f"a text outcome worst first, as in levels={{{self.name!r}: ['died', 'lived']}}."
            )
        return float(label)

    def share(self, label: Label) -> float:
        """One label, scaled. A plainly valid one skips the arrays, which would be slow."""
        number, (low, high) = self.number(label), self.range
        if number in (low, high) or (self.limits is not None and low < number < high):
            return (number - low) / (high - low)
        return float(self.scaled(np.array([number]))[0])

    def label(self, share: float) -> Label:
        """The inverse of `share`."""
        number = min(max(self.unscaled(share), self.range[0]), self.range[1])
        if self.levels is None:
            return plain(number)
        return min(self.levels.labels, key=lambda label: abs(self.number(label) - number))

    def scaled(self, numbers: Floats) -> Floats:
        """From the outcome's units to [0, 1]."""
        low, high = self.range
        if self.levels is None and self.limits is None:
            for value in numbers[(numbers != 0) & (numbers != 1)][:1]:
                raise DataError(
                    f"The outcome {self.name} takes the value {value:g}, so it is not 0/1. Bounds "
                    "depend on how bad or good it could have been: give the DTR "
                    "outcome_range=(low, high)."
                )
        outside = np.isnan(numbers) if self.clip else ~((numbers >= low) & (numbers <= high))
        for value in numbers[outside][:1]:
            raise DataError(
                f"The outcome {self.name} takes the value {value:.10g}, outside "
                f"outcome_range=({low:g}, {high:g}). Widen the range, or pass clip=True to clip."
            )
        return (numbers.clip(low, high) - low) / (high - low)

    def unscaled(self, shares: Any) -> Any:
        low, high = self.range
        return low + (high - low) * shares
