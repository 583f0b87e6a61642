"""The only way to read a document: each field is checked as it is taken."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from causalbrl.errors import CausalBRLError, DataError, LimitError, ModelError
from causalbrl.numerics.arrays import Array, Bools, Floats, Ints
from causalbrl.numerics.seeds import Stream
from causalbrl.records.levels import Label, plain
from causalbrl.saving.archive import Document

LARGEST = 1e300
MOST_COUNT = 2.0**53
DEEPEST_LABEL = 32
Shape = tuple[int | None, ...] | None  # None for any length, or any shape


class Lacking(CausalBRLError):
    """The file is sound, but the functions that were handed to `load` do not go with it."""


@dataclass
class Loading:
    """What the caller of `load` has granted."""

    bytes_left: float
    constraints: Any = None
    available: Mapping[str, Any] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)


class Part:
    """One object of a document."""

    def __init__(self, fields: Mapping[str, Any], loading: Loading, place: str = "") -> None:
        self.fields, self.loading, self.place = fields, loading, place

    def check(self, holds: Any, name: str, wanted: str) -> None:
        if not np.all(holds):
            raise DataError(f"{self.place}{name} must {wanted}.")

    def spend(self, size: float, purpose: str) -> None:
        """Call this before building anything that the file's own size does not limit."""
        self.loading.bytes_left -= size
        if self.loading.bytes_left < 0:
            raise LimitError(
                f"The file asks for far more memory or work than its size accounts for, for "
                f"{purpose}. If you trust it, load it with limited=False."
            )

    def has(self, name: str) -> bool:
        return self.fields.get(name) is not None

    def _typed(self, name: str, kinds: tuple[type, ...], wanted: str) -> Any:
        self.check(type(self.fields.get(name)) in kinds, name, f"be {wanted}")
        return self.fields[name]

    def part(self, name: str) -> "Part":
        return Part(self._typed(name, (dict,), "an object"), self.loading, f"{self.place}{name}.")

    def items(self, name: str) -> list[Any]:
        return self._typed(name, (list,), "a list")

    def parts(self, name: str, count: int | None = None) -> list["Part"]:
        items = self.items(name)
        self.check(all(type(item) is dict for item in items), name, "list objects")
        self.check(count in (None, len(items)), name, f"have {count} items")
        place = f"{self.place}{name}"
        return [Part(item, self.loading, f"{place}[{at}].") for at, item in enumerate(items)]

    def flag(self, name: str) -> bool:
        return self._typed(name, (bool,), "true or false")

    def text(self, name: str) -> str:
        return self._typed(name, (str,), "text")

    def texts(self, name: str) -> list[str]:
        items = self.items(name)
        is_text = all(type(item) is str for item in items)
        self.check(is_text and len(set(items)) == len(items), name, "list distinct names")
        return items

    def whole(self, name: str, low: int = 0, high: int = 2**63 - 1) -> int:
        value = self._typed(name, (int,), "a whole number")
        self.check(low <= value <= high, name, f"be from {low} to {high}")
        return value

    def number(self, name: str, low: float = -LARGEST, high: float = LARGEST) -> float:
        value = self._typed(name, (int, float), "a number")
        self.check(low <= value <= high, name, f"be from {low:g} to {high:g}")
        return value

    def interval(self, name: str) -> tuple[float, float] | None:
        if not self.has(name):
            return None
        ends = self.part(name)
        return ends.number("low"), ends.number("high")

    def _array(self, name: str, kind: str, shape: Shape) -> Array:
        array = self._typed(name, (np.ndarray,), "an array")
        self.check(array.dtype.kind in kind, name, "have another type")
        if shape is not None:
            sides = zip(shape, array.shape, strict=False)
            fits = array.ndim == len(shape) and all(one in (None, two) for one, two in sides)
            self.check(fits, name, f"have shape {shape}, not {array.shape}")
        return array

    def flags(self, name: str, shape: Shape) -> Bools:
        return self._array(name, "b", shape).copy()

    def codes(self, name: str, shape: Shape, end: int, low: int = 0) -> Ints:
        array = self._array(name, "iu", shape).astype(np.int64)
        self.check((array >= low) & (array < end), name, f"be from {low} to {end - 1}")
        return array

    def floats(
        self,
        name: str,
        shape: Shape,
        low: float = -LARGEST,
        high: float = LARGEST,
        gaps: bool = False,
    ) -> Floats:
        """With `gaps`, NaN is allowed."""
        array = self._array(name, "f", shape).astype(np.float64)
        fits = (array >= low) & (array <= high) | (gaps & np.isnan(array))
        self.check(fits, name, f"be from {low:g} to {high:g}")
        return array

    def counts(self, name: str, shape: Shape) -> Floats:
        """Whole and positive."""
        return self.codes(name, shape, int(MOST_COUNT), 1).astype(np.float64)

    def stream(self) -> Stream:
        return np.array([self.whole("stream", 0, 2**64 - 1)], np.uint64)

    def label(self, name: str) -> Label:
        return self._label(self.fields.get(name), name, 0)

    def labels(self, name: str) -> list[Label]:
        return [self._label(item, name, 0) for item in self.items(name)]

    def _label(self, value: Any, name: str, depth: int) -> Label:
        if type(value) in (str, bool) or (value is None and depth):
            return value
        if type(value) in (int, float) and abs(value) <= LARGEST:
            return value
        if type(value) is dict and str(value.get("number")) in ("inf", "-inf"):
            return float(value["number"])
        self.check(type(value) is list and depth < DEEPEST_LABEL, name, "hold labels")
        return tuple(self._label(item, name, depth + 1) for item in value)


def write_label(label: Label) -> Any:
    label = plain(label)
    if isinstance(label, tuple):
        return [write_label(item) for item in label]
    if type(label) is float and math.isinf(label):
        return {"number": str(label)}
    if label is None or (type(label) in (str, int, float, bool) and label == label):
        return label
    raise ModelError(
        f"The label {label!r:.60} is a {type(label).__name__}, which cannot be saved. Use text, "
        "numbers, True and False, or tuples of those."
    )


def write_labels(labels: Sequence[Label]) -> list[Any]:
    return [write_label(label) for label in labels]


def write_interval(ends: tuple[float, float] | None) -> Document | None:
    return None if ends is None else {"low": float(ends[0]), "high": float(ends[1])}
