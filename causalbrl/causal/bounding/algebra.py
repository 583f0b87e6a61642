"""Polynomials in the chances of patterns, kept factored, and ratios of them."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

Cell = tuple[str, tuple[int, ...]]  # a variable, and its parents' codes
Pattern = tuple[tuple[Cell, int], ...]  # sorted
Range = tuple[float, float]
CERTAIN: Pattern = ()


@dataclass(frozen=True, eq=False)
class Linear:
    terms: dict[Pattern, float]  # the constant is that of CERTAIN


@dataclass(frozen=True, eq=False)
class Nonlinear:
    """`linear` plus a sum of products. Parts are shared, so walks over one keep a memo."""

    linear: Linear
    products: tuple[tuple[float, "Polynomial", "Polynomial"], ...]


Polynomial = Linear | Nonlinear


class Constraint(NamedTuple):
    """expression = 0, or ≥ 0. One with a `weight` may be bent, at that cost, to fit a sample."""

    expression: Polynomial
    is_equality: bool
    weight: float | None = None
    source: Callable[[], str] = str  # describes it, for a message


def constant(value: float) -> Linear:
    return Linear({CERTAIN: value} if value else {})


def chance_of(pattern: Pattern) -> Linear:
    return Linear({pattern: 1.0})


ONE = constant(1.0)


def number(polynomial: Polynomial) -> float | None:
    """Its value, if it has no unknowns."""
    if isinstance(polynomial, Linear) and len(polynomial.terms) == (CERTAIN in polynomial.terms):
        return polynomial.terms.get(CERTAIN, 0.0)
    return None


def total(parts: Iterable[tuple[float, Polynomial]]) -> Polynomial:
    """A weighted sum."""
    terms: dict[Pattern, float] = {}
    products: list[tuple[float, Polynomial, Polynomial]] = []
    for weight, part in parts:
        if weight and isinstance(part, Nonlinear):
            products += [(weight * factor, left, right) for factor, left, right in part.products]
        for pattern, factor in linear_part(part).terms.items():
            terms[pattern] = terms.get(pattern, 0.0) + weight * factor
    linear = Linear({pattern: factor for pattern, factor in terms.items() if factor})
    return Nonlinear(linear, tuple(products)) if products else linear


def linear_part(polynomial: Polynomial) -> Linear:
    return polynomial if isinstance(polynomial, Linear) else polynomial.linear


def scaled(weight: float, polynomial: Polynomial) -> Polynomial:
    return polynomial if weight == 1 else total([(weight, polynomial)])


def product(left: Polynomial, right: Polynomial) -> Polynomial:
    for one, other in (left, right), (right, left):
        if (value := number(one)) is not None:
            return scaled(value, other)
    return Nonlinear(Linear({}), ((1.0, left, right),))


def parts(polynomials: Iterable[Polynomial]) -> Iterator[Polynomial]:
    """Each distinct part, after the parts that it is made of."""
    seen: set[Polynomial] = set()

    def visit(part: Polynomial) -> Iterator[Polynomial]:
        if part not in seen:
            seen.add(part)
            for _, left, right in part.products if isinstance(part, Nonlinear) else ():
                yield from visit(left)
                yield from visit(right)
            yield part

    for polynomial in polynomials:
        yield from visit(polynomial)


def patterns_in(polynomials: Iterable[Polynomial]) -> list[Pattern]:
    found = (pattern for part in parts(polynomials) for pattern in linear_part(part).terms)
    return [pattern for pattern in dict.fromkeys(found) if pattern]


def ranges(
    polynomials: Iterable[Polynomial], of_linear: Callable[[Linear], Range]
) -> dict[Polynomial, Range]:
    """Limits on every part, by interval arithmetic."""
    found: dict[Polynomial, Range] = {}
    for part in parts(polynomials):
        low, high = of_linear(linear_part(part))
        for factor, left, right in part.products if isinstance(part, Nonlinear) else ():
            least, most = _times((factor, factor), _times(found[left], found[right]))
            low, high = low + least, high + most
        found[part] = low, high
    return found


def value_at(polynomial: Polynomial, chance: Callable[[Pattern], float]) -> float:
    def of_linear(linear: Linear) -> Range:
        value = sum(factor * chance(pattern) for pattern, factor in linear.terms.items())
        return value, value

    return ranges([polynomial], of_linear)[polynomial][0]


def _times(left: Range, right: Range) -> Range:
    corners = [one * other if one and other else 0.0 for one in left for other in right]
    return min(corners), max(corners)


@dataclass(frozen=True)
class Ratio:
    """A query's value, and the limits that it has in any model at all."""

    top: Polynomial
    bottom: Polynomial
    limits: Range
    has_positive_bottom: bool = True

    @classmethod
    def of(
        cls, top: Polynomial, bottom: Polynomial, limits: Range, positive: bool = True
    ) -> "Ratio":
        if divisor := number(bottom):
            return cls(scaled(1 / divisor, top), ONE, limits)
        return cls(top, bottom, limits, positive)

    def combined(self, symbol: str, other: "Ratio") -> "Ratio":
        limits = combine_ranges(symbol, self.limits, other.limits)
        positive = self.has_positive_bottom and other.has_positive_bottom
        left, right, bottom = self.top, other.top, self.bottom
        if symbol == "*":
            return self.of(product(left, right), product(bottom, other.bottom), limits, positive)
        if not _same(bottom, other.bottom):
            left, right = product(left, other.bottom), product(right, bottom)
            bottom = product(bottom, other.bottom)
        if symbol == "/":
            return self.of(left, right, limits, positive and other.limits[0] >= 0)
        return self.of(
            total([(1, left), (1 if symbol == "+" else -1, right)]), bottom, limits, positive
        )


def combine_ranges(symbol: str, left: Range, right: Range) -> Range:
    low, high = right
    if symbol == "/" and (low < 0 < high or low == high == 0):
        return -math.inf, math.inf
    if symbol == "/":
        return _times(left, (1 / high if high else -math.inf, 1 / low if low else math.inf))
    if symbol == "*":
        return _times(left, right)
    return (left[0] + low, left[1] + high) if symbol == "+" else (left[0] - high, left[1] - low)


def _same(left: Polynomial, right: Polynomial) -> bool:
    return left is right or (
        isinstance(left, Linear) and isinstance(right, Linear) and left.terms == right.terms
    )
