"""Array types, and the few array operations that NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.uint32]  # unsigned, so that kernels skip the test for negative indices
Array = NDArray[Any]
_SEVEN_DIGITS = 10.0 ** (6.0 - np.arange(-50, 40))  # by a number's power of ten


def indices(values: Any) -> Indices:
    return np.ascontiguousarray(values, dtype=np.uint32)


def sums(group: Array, values: Array, count: int = 0) -> Floats:
    """The total of each of at least `count` groups. Unlike `bincount`, always as floats."""
    return np.bincount(group, values, count).astype(np.float64, copy=False)


def starts(owner: Array, count: int) -> Indices:
    """Offsets of each owner's run in an array sorted by `owner`, with the total at the end."""
    return indices(np.concatenate([[0], np.cumsum(np.bincount(owner, minlength=count))]))


def owners(start: Array) -> Ints:
    """The inverse of `starts`."""
    return np.repeat(np.arange(len(start) - 1), np.diff(start))


def spans(first: Array, length: Array) -> Ints:
    """The ranges first[i] : first[i] + length[i], end to end."""
    length = length.astype(np.int64)
    return np.repeat(first - np.cumsum(length) + length, length) + np.arange(length.sum())


def group_rows(columns: list[Array], rows: int) -> tuple[Ints, Ints]:
    """Number the distinct rows in sorted order: each row's group, and each group's first row."""
    key, size = np.zeros(rows, np.int64), 1
    for array in columns if rows else []:
        for column in array.reshape(rows, -1).T:
            codes, count = _codes(column)
            if size * count >= 2**62:
                key, size = _ranks(key)
            key, size = key * count + codes, size * count
    if size <= 4 * rows:
        present = np.bincount(key, minlength=size) > 0
        group, size = (np.cumsum(present) - 1)[key], int(present.sum())
    else:
        group, size = _ranks(key)
    first = np.empty(size, np.int64)
    first[group[::-1]] = np.arange(rows)[::-1]
    return group, first


def _codes(column: Array) -> tuple[Ints, int]:
    """Order-preserving codes, without a sort when the values are whole and close together."""
    low, high = float(column.min()), float(column.max())
    if -(2**31) < low <= high < low + 2**24 and high < 2**31:
        whole = column.astype(np.int64)
        if column.dtype.kind != "f" or (whole == column).all():
            return whole - int(low), int(high - low) + 1
    return _ranks(column)


def _ranks(column: Array) -> tuple[Ints, int]:
    distinct, rank = np.unique(column, return_inverse=True)
    return rank, len(distinct)


def widen(values: Any) -> Floats:
    """To float64, reading a float32 as the decimal that was typed: 0.2, not 0.200000003."""
    values = np.asarray(values)
    wide = values.astype(np.float64)
    if values.dtype != np.float32:
        return wide
    with np.errstate(all="ignore"):
        scale = _SEVEN_DIGITS.take((np.log10(np.abs(wide)) + 50).astype(np.intp), mode="clip")
        typed = np.rint(wide * scale) / scale
        return np.where(typed.astype(np.float32) == values, typed, wide)


def frozen(array: Array) -> Array:
    """A read-only view, for arrays that results hand out."""
    view = array.view()
    view.flags.writeable = False
    return view
