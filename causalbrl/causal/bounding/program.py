"""Optimise over the models that meet some constraints, by the cheapest means that serves."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from causalbrl.causal.bounding import algebra
from causalbrl.causal.bounding.algebra import Constraint, Linear, Polynomial, Range
from causalbrl.causal.bounding.alternation import alternate
from causalbrl.causal.bounding.linear import Effort, LinearProgram, Optimum, Point, Unfinished
from causalbrl.causal.bounding.pieces import split

MOST_LISTED_TYPES = 2**17
MOST_BRANCHED_COLUMNS = 20_000
FEASIBLE = 1e-6  # how far SCIP's solutions may miss a constraint


class Program:
    """Call `fit` first."""

    def __init__(
        self,
        constraints: Sequence[Constraint],
        objectives: Sequence[Polynomial],
        size_of: Callable[[str], int],
        effort: Effort,
    ) -> None:
        self.constraints, self.effort = constraints, effort
        self.curved = [c for c in constraints if not isinstance(c.expression, Linear)]
        flat = [c for c in constraints if isinstance(c.expression, Linear)]
        patterns = algebra.patterns_in([*objectives, *(c.expression for c in constraints)])
        self.pieces = split(patterns, size_of)
        is_linear = not self.curved and all(isinstance(part, Linear) for part in objectives)
        is_listed = sum(piece.num_types for piece in self.pieces) <= MOST_LISTED_TYPES
        numbers = {pattern: number for number, pattern in enumerate(patterns)}
        self.linear = LinearProgram(flat, numbers, self.pieces, is_listed and not is_linear)
        self.can_branch = (
            not self.linear.searched and self.linear.fits.shape[0] <= MOST_BRANCHED_COLUMNS
        )
        self.has_branched = False
        self.budget = 0.0
        self.fitted: Point | None = None  # None if no model was found in time
        self._ranges: dict[frozenset[object], Range] = {}

    def fit(self, deadline: float) -> bool:
        """Find the models that come closest. False if it is proved that none can."""
        if (found := self.linear.fit(deadline)) is None:
            return False
        self.budget, point = found
        self.fitted = self._repaired(point, [], deadline)
        if self.fitted is None and self.can_branch:
            best = self._branch(None, math.inf, deadline)
            if best.limit == -math.inf:
                return False
            self.fitted = best.point
            if best.point is not None and self.misfit()[0] > FEASIBLE:
                self.budget = self._cost(best.point) * (1 + 1e-6) + FEASIBLE
            self._ranges.clear()
        self.linear.allow(self.budget + 1e-9 * (1 + self.budget) * (self.budget > 1e-12))
        return True

    def misfit(self) -> tuple[float, Constraint | None]:
        """The most that the closest model misses a frequency by, and which one that is."""
        if self.fitted is None or (self.budget < 1e-8 and not self.curved):
            return 0.0, None
        point = self.fitted
        misses = [(_miss(c, point), c) for c in self.constraints if c.weight is not None]
        return max(misses, key=lambda miss: miss[0], default=(0.0, None))

    def maximize(self, objective: Polynomial, deadline: float) -> Optimum:
        if (value := algebra.number(objective)) is not None:
            return Optimum(value, self.fitted)
        try:
            if isinstance(objective, Linear):
                relaxed = self.linear.maximize(objective, deadline)
                if point := self._repaired(relaxed.point, [objective], deadline):
                    return Optimum(relaxed.limit, point)
                limit = relaxed.limit
            else:
                limit = self._limits([objective], deadline)[objective][1]
        except Unfinished:
            return Optimum(math.inf, self.fitted)
        if (
            self.fitted is not None
            and limit - algebra.value_at(objective, self.fitted.chance) <= self.effort.gap
        ):
            return Optimum(limit, self.fitted)
        if not self.can_branch or time.monotonic() > deadline:
            return Optimum(limit, self.fitted)
        best = self._branch(objective, self.budget if self.budget > 1e-8 else 0.0, deadline)
        if best.limit == -math.inf:  # rounding error, or no fit was found: the relaxation stands
            return Optimum(limit, self.fitted)
        return Optimum(min(limit, best.limit), best.point or self.fitted)

    def _branch(self, objective: Polynomial | None, budget: float, deadline: float) -> Optimum:
        from causalbrl.causal.bounding.polynomial import PolynomialProgram

        self.has_branched = True
        parts = [c.expression for c in self.curved] + ([] if objective is None else [objective])
        program = PolynomialProgram(
            self.linear, self.constraints, self._limits(parts, deadline), budget
        )
        return program.maximize(objective, self.effort, deadline)

    def _limits(self, parts: Sequence[Polynomial], deadline: float) -> dict[Polynomial, Range]:
        """Each linear part's range by the linear program, while a third of the time lasts."""
        deadline -= (deadline - time.monotonic()) * 2 / 3

        def of_linear(form: Linear) -> Range:
            key: frozenset[object] = frozenset(form.terms.items())
            if key in self._ranges:
                return self._ranges[key]
            offset = form.terms.get(algebra.CERTAIN, 0.0)
            factors = [factor for pattern, factor in form.terms.items() if pattern]
            low = offset + sum(factor for factor in factors if factor < 0)
            high = offset + sum(factor for factor in factors if factor > 0)
            if factors and time.monotonic() < deadline:
                with suppress(Unfinished):
                    negated = Linear({pattern: -factor for pattern, factor in form.terms.items()})
                    high = min(high, self.linear.maximize(form, deadline).limit)
                    low = max(low, -self.linear.maximize(negated, deadline).limit)
                self._ranges[key] = min(low, high), max(low, high)
            return min(low, high), max(low, high)

        return algebra.ranges(parts, of_linear)

    def _repaired(
        self, point: Point | None, held: list[Polynomial], deadline: float
    ) -> Point | None:
        """From a solution of the linear constraints to one of all, if that is easily found."""
        if point is None or all(_miss(c, point) <= FEASIBLE / 10 for c in self.curved):
            return point
        with suppress(Unfinished):
            return alternate(self.constraints, held, point, deadline)
        return None

    def _cost(self, point: Point) -> float:
        return sum((c.weight or 0.0) * _miss(c, point) for c in self.constraints)


def _miss(constraint: Constraint, point: Point) -> float:
    value = algebra.value_at(constraint.expression, point.chance)
    return abs(value) if constraint.is_equality else max(-value, 0.0)
