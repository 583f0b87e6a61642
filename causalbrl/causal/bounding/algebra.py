"""Polynomials in the chances of patterns, kept factored, and ratios of them."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from causalbrl.errors import ModelError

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
    # If it matches a frequency that is only its constant: what was forced, the tally and the cell.
    frequency: tuple[tuple[str, ...], Any, tuple[int, int]] | None = None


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


def factored(polynomial: Polynomial) -> Polynomial:
    """a·b + a·c as a·(b + c), whose relaxation is far tighter when b and c nearly cancel."""
    if isinstance(polynomial, Linear):
        return polynomial
    alike: dict[object, tuple[Polynomial, list[tuple[float, Polynomial]]]] = {}
    for factor, left, right in polynomial.products:
        key = frozenset(left.terms.items()) if isinstance(left, Linear) else left
        alike.setdefault(key, (left, []))[1].append((factor, right))
    merged = [
        (rights[0][0], product(left, rights[0][1]))
        if len(rights) == 1
        else (1.0, product(left, total(rights)))
        for left, rights in alike.values()
    ]
    return total([(1.0, polynomial.linear), *merged])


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
    spread: float = 0.0  # about how far it can vary

    def __post_init__(self) -> None:
        factors = [f for part in (self.top, self.bottom) for f in linear_part(part).terms.values()]
        if not (
            1e-100 < self.size < 1e100 and self.unit > 1e-100 and all(map(math.isfinite, factors))
        ):
            raise ModelError("The question's numbers are too large or too small. Rescale them.")

    @classmethod
    def of(
        cls, top: Polynomial, bottom: Polynomial, limits: Range, positive: bool, spread: float
    ) -> "Ratio":
        if divisor := number(bottom):
            return cls(scaled(1 / divisor, top), ONE, limits, True, spread)
        return cls(top, bottom, limits, positive, spread)

    @property
    def origin(self) -> float:
        """Of the values that it can take, the nearest to 0."""
        nearest = min(max(self.limits[0], 0.0), self.limits[1])
        return nearest if math.isfinite(nearest) else 0.0

    @property
    def size(self) -> float:
        """About how large it is."""
        return max(self.spread, abs(self.origin)) or 1.0

    @property
    def unit(self) -> float:
        """Solvers' tolerances are shares of this, so an outcome's own units do not matter."""
        return self.spread or self.size

    def combined(self, symbol: str, other: "Ratio") -> "Ratio":
        limits = combine_ranges(symbol, self.limits, other.limits)
        positive = self.has_positive_bottom and other.has_positive_bottom
        left, right, bottom = self.top, other.top, self.bottom
        if symbol == "*":
            spread = max(self.spread * other.size, self.size * other.spread)
            top, bottom = product(left, right), product(bottom, other.bottom)
            return self.of(top, bottom, limits, positive, spread)
        if not _same(bottom, other.bottom):
            left, right = product(left, other.bottom), product(right, bottom)
            bottom = product(bottom, other.bottom)
        if symbol == "/":
            top, bottom = scaled(1 / other.size, left), scaled(1 / other.size, right)
            spread = max(self.spread, self.size * other.spread / other.size) / other.size
            return self.of(top, bottom, limits, positive and other.limits[0] >= 0, spread)
        top = factored(total([(1, left), (1 if symbol == "+" else -1, right)]))
        return self.of(top, bottom, limits, positive, max(self.spread, other.spread))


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
