"""Checks on scalar arguments, so that no kernel sees a bad one."""

import math
from numbers import Real
from typing import Any

from causalbrl.errors import CausalBRLError, LimitError, suggestion


def whole(name: str, value: Any, least: int = 1, most: float = 2**63 - 1) -> int:
    """A whole number; 1e4 counts as one."""
    if not (_is_finite(value) and value == int(value) and value >= least):
        raise CausalBRLError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if value > most:
        raise LimitError(f"{name} can be at most {most:,}.")
    return int(value)


def real(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, strict: bool = False
) -> float:
    """A finite number from `low` to `high`, the ends excluded when `strict`."""
    if not (_is_finite(value) and (low < value < high if strict else low <= value <= high)):
        if high < math.inf:
            wanted = f"{'strictly ' if strict else ''}between {low:g} and {high:g}"
        elif low == -math.inf:
            wanted = "that is finite"
        else:
            wanted = f"{'above' if strict else 'of at least'} {low:g}"
        raise CausalBRLError(f"{name} must be a number {wanted}, not {value!r}.")
    return float(value)


def option(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise CausalBRLError(f"{name}={value!r} is not an option. {suggestion(value, choices)}")
    return value


def interval(name: str, value: Any) -> tuple[float, float]:
    """A pair (low, high) of finite numbers with low < high."""
    ends = tuple(value) if hasattr(value, "__iter__") else ()
    if not (len(ends) == 2 and all(map(_is_finite, ends)) and ends[0] < ends[1]):
        raise CausalBRLError(f"{name} must be finite (low, high) with low < high, not {value!r}.")
    return float(ends[0]), float(ends[1])


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf


def _is_finite(value: Any) -> bool:
    return (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and -math.inf < _as_float(value) < math.inf
    )
