"""Arithmetic on numbers that know how far off they may be."""

from causalbrl.errors import ModelError
from causalbrl.numerics.value import Value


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
