"""Each variable's values, and what a query's words and comparisons mean among them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from causalbrl.causal.outcome import is_number
from causalbrl.causal.query import COMPARISONS, Word
from causalbrl.errors import DataError, ModelError, listing
from causalbrl.numerics.arrays import Bools, Floats
from causalbrl.records.columns import Column
from causalbrl.records.levels import Label, Levels, in_order

MOST_NUMBERS = 100
MOST_EXACT_VALUES = 20


@dataclass(frozen=True)
class Scale:
    levels: Levels
    is_declared: bool  # its order and its ends are known, and not just those that were seen
    is_rounded: bool = False  # a number, split between the levels on either side of it

    @property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.levels.labels))

    def code(self, word: Word) -> int:
        return self.levels.code(word.label_in(self.levels))

    def numbers(self) -> Floats:
        if not self.is_numeric:
            name = self.levels.name
            raise ModelError(
                f"{name} is text, so it has no mean. Ask for a probability, such as "
                f"P({name}={self.levels[-1]}), which in cb.queries is event={self.levels[-1]!r}."
            )
        return np.array(self.levels.labels, np.float64)

    def holds(self, comparison: str, word: Word) -> Bools:
        """By code: whether the value compares so with a label."""
        if comparison in ("=", "!="):
            return COMPARISONS[comparison](np.arange(len(self.levels)), self.code(word))
        if self.is_numeric and word.number is not None:
            return COMPARISONS[comparison](self.numbers(), word.number)
        ranks = self._ranks()
        return COMPARISONS[comparison](ranks, ranks[self.code(word)])

    def holds_against(self, comparison: str, other: "Scale") -> Bools:
        """By code and the other's code: whether the values compare so."""
        if self.is_numeric and other.is_numeric:
            return COMPARISONS[comparison](self.numbers()[:, None], other.numbers())
        if tuple(self.levels.labels) != tuple(other.levels.labels):
            raise ModelError(
                f"{self.levels.name} and {other.levels.name} have different values, so they "
                "cannot be compared."
            )
        ranks = np.arange(len(self.levels)) if comparison in ("=", "!=") else self._ranks()
        return COMPARISONS[comparison](ranks[:, None], ranks)

    def _ranks(self) -> Floats:
        if self.is_numeric:
            return self.numbers()
        if not self.is_declared:
            raise ModelError(
                f"The values of {self.levels.name} are text, which has no order. Put "
                f"{listing(self.levels.labels)} from low to high, in "
                f"levels={{{self.levels.name!r}: [...]}}."
            )
        return np.arange(float(len(self.levels)))


def seen_scale(name: str, columns: Sequence[Column], may_be_constant: bool) -> Scale:
    """For a variable with no declared levels. One that is only 0, or only 1, could be either."""
    labels = _seen(columns)
    if len(labels) > MOST_NUMBERS and all(map(is_number, labels)):
        raise Column(name, labels, np.empty(0, np.int64)).continuous()
    levels = Column(name, labels, np.empty(0, np.int64)).seen_levels() if labels else None
    if set(labels) <= {0, 1} and labels:
        is_boolean = isinstance(labels[0], bool)
        return Scale(Levels(name, [False, True] if is_boolean else [0, 1]), is_declared=True)
    if levels is None or (len(levels) == 1 and not may_be_constant):
        raise DataError(
            f"Column {name!r} holds {f'only {labels[0]!r}' if labels else 'no value'}. The answer "
            f"depends on what else it could have been: list all its values in levels=."
        )
    return Scale(levels, is_declared=False)


def around(cuts: Iterable[float]) -> list[float]:
    """Each cut, and the nearest number on either side of it."""
    return [math.nextafter(cut, side) for cut in cuts for side in (-math.inf, cut, math.inf)]


def ranged_scale(
    name: str,
    columns: Sequence[Column],
    limits: tuple[float, float],
    cuts: Iterable[float],
    rounding: str,
) -> Scale:
    """For a number with known limits. `rounding` is "never", "if many" or "always".

    Rounding at random to the nearest levels keeps every mean, and the side of every cut.
    """
    labels, (low, high) = _seen(columns), limits
    are_numbers = set(map(type, labels)) <= {int, float}  # and then they are in order
    for label in labels[:1] + labels[-1:] if are_numbers else labels:
        if not (is_number(label) and low <= label <= high):
            raise DataError(
                f"Column {name!r} holds {label!r}, which is not a number within its range "
                f"({low:g}, {high:g})."
            )
    marks = {low, high, *(mark for mark in around(cuts) if low <= mark <= high)}
    is_many = len(labels) > MOST_EXACT_VALUES
    if rounding == "never" and is_many:
        raise Column(name, labels, np.empty(0, np.int64)).continuous()
    if rounding == "never" or marks.issuperset(labels) or (rounding == "if many" and not is_many):
        return Scale(Levels(name, sorted(marks.union(labels))), is_declared=True)
    return Scale(Levels(name, sorted(marks)), is_declared=True, is_rounded=True)


def _seen(columns: Sequence[Column]) -> list[Label]:
    if len(columns) == 1:
        return list(columns[0].labels)
    return in_order({label for column in columns for label in column.labels})
