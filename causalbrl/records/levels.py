"""A variable's labels, and their codes 0, 1, ..."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence, Sized
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from causalbrl.errors import DataError, LimitError, ModelError, listing, suggestion
from causalbrl.numerics.arrays import Ints

Label = Any
MOST_LEVELS = 100_000
MOST_READ = 1000  # nobody reads a longer list, and the order costs time
TRUTHS = dict.fromkeys(["yes", "true", "t"], True) | dict.fromkeys(["no", "false", "f"], False)
_DIGITS = re.compile(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)")


def plain(label: Label) -> Label:
    """The label as Python would write it: no NumPy or torch scalars, and 1 for 1.0."""
    if isinstance(label, tuple):
        parts = tuple(map(plain, label))
        return label if hasattr(label, "_fields") and parts == label else parts
    if isinstance(label, (str, int)) and not isinstance(label, (bool, Enum)):
        return str(label) if isinstance(label, str) else int(label)
    if getattr(label, "shape", None) == () and not isinstance(label, np.datetime64):
        label = label.item()
    return int(label) if isinstance(label, float) and label.is_integer() else label


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Sorted, even when the labels are of mixed types."""
    labels = list(labels)
    if len(labels) <= MOST_READ and all(isinstance(label, str) for label in labels):
        return sorted(labels, key=_as_read)
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def _as_read(text: str) -> tuple[Any, ...]:
    """So "week 2" precedes "week 10", and bins run from "<40" to ">=65"."""
    parts = [float(part) if at % 2 else part for at, part in enumerate(_DIGITS.split(text))]
    return not text.startswith("<"), text.startswith(">"), parts, text


class Levels:
    """The values that a variable can take, in order."""

    def __init__(self, name: str, labels: Iterable[Label]) -> None:
        self.name = name
        self.labels: Sequence[Label] = labels if isinstance(labels, range) else self._check(labels)
        self.numbered = labels == range(len(labels)) if isinstance(labels, range) else False

    @classmethod
    def of_column(cls, name: str, labels: Iterable[Label]) -> "Levels":
        if isinstance(labels, Sized) and len(labels) > MOST_LEVELS:
            raise LimitError(
                f"{name!r} has {len(labels):,} values, past the limit of {MOST_LEVELS:,}. Group "
                "them, or leave out a column that identifies rows."
            )
        return cls(name, labels)

    def _check(self, labels: Iterable[Label]) -> tuple[Label, ...]:
        if isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
            raise ModelError(f"Give the levels of {self.name} as a list, not as {labels!r}.")
        checked = tuple(map(plain, labels))
        if not checked:
            raise ModelError(f"The list of levels of {self.name} is empty.")
        for label in checked:
            if not isinstance(label, Hashable) or label is None or label != label:
                raise ModelError(
                    f"{label!r} cannot be a level of {self.name}: use text, numbers or tuples."
                )
        label, times = Counter(checked).most_common(1)[0]
        if times > 1:
            raise ModelError(f"The levels of {self.name} list {label!r} {times} times.")
        return checked

    @cached_property
    def _codes(self) -> dict[Label, int]:
        return {label: code for code, label in enumerate(self.labels)}

    def code(self, label: Label) -> int:
        try:
            return self._codes[label]
        except (KeyError, TypeError):
            label = plain(tuple(label) if getattr(label, "ndim", 0) == 1 else label)
        if label not in self and (same := self.as_truth(label)) is not None:
            label = same
        if label is None or (isinstance(label, float) and label != label):
            raise DataError(
                f"The value of {self.name} is missing. It must be one of {listing(self.labels)}."
            )
        if label not in self:
            raise DataError(
                f"{label!r} is not a known value of {self.name}. {suggestion(label, self.labels)}"
            )
        return self._codes[label]

    def as_truth(self, label: Label) -> Label | None:
        """The level that says the same: readers such as DuckDB turn yes and no into booleans."""
        same: list[Label]
        if isinstance(label, str) and all(isinstance(own, bool) for own in self.labels):
            same = [own for own in self.labels if own is TRUTHS.get(label.casefold())]
        else:
            words = (own for own in self.labels if isinstance(own, str) and isinstance(label, bool))
            same = [word for word in words if TRUTHS.get(word.casefold()) is label]
        return same[0] if len(same) == 1 else None

    def codes(self, labels: Any) -> Ints:
        """The codes of a sequence of labels."""
        if self.numbered and hasattr(labels, "__array__"):
            array = np.asarray(labels)
            if array.ndim == 1 and array.dtype.kind in "iu":
                for unknown in array[(array < 0) | (array >= len(self))][:1]:
                    self.code(unknown)
                return array.astype(np.int64)
        return np.fromiter(map(self.code, labels), np.int64)

    def decode(self, codes: Ints) -> Any:
        """An array of labels, of a numeric type where they all are numbers."""
        if self.numbered:
            return np.array(codes, np.int64)
        if all(isinstance(label, int | float) for label in self.labels):
            return np.array(self.labels)[codes]
        return np.fromiter(self.labels, object, len(self))[codes]

    def __contains__(self, label: Label) -> bool:
        try:
            return label in self._codes
        except TypeError:
            return False

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, code: Any) -> Label:
        return self.labels[code]
