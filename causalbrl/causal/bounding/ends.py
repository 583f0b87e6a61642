"""The two ends of a ratio, each as a proved limit and the best model found."""

import math
import time
from typing import NamedTuple

from causalbrl.causal.bounding import algebra
from causalbrl.causal.bounding.algebra import Linear, Polynomial, Ratio
from causalbrl.causal.bounding.linear import Point
from causalbrl.causal.bounding.program import Program
from causalbrl.errors import DataError

ZERO = 1e-9
MET = 3e-6  # a limit this close to a model's value is attained


class End(NamedTuple):
    limit: float
    attained: float  # the value in `point`
    point: Point | None

    def is_met(self, unit: float) -> bool:
        return self.limit == self.attained or abs(self.limit - self.attained) <= MET * unit


def find_ends(program: Program, ratio: Ratio, deadline: float) -> tuple[End, End]:
    halfway = (time.monotonic() + deadline) / 2
    low = _highest(program, algebra.scaled(-1, ratio.top), ratio.bottom, halfway)
    high = _highest(program, ratio.top, ratio.bottom, deadline)
    least, most = ratio.limits
    lower, upper = min(max(-low.limit, least), most), max(min(high.limit, most), least)
    return End(lower, -low.attained, low.point), End(max(lower, upper), high.attained, high.point)


def _highest(program: Program, top: Polynomial, bottom: Polynomial, deadline: float) -> End:
    if algebra.number(bottom) == 1:
        best = program.maximize(top, deadline)
        return End(best.limit, _value(top, best.point), best.point)
    most = program.maximize(bottom, _share(deadline))
    least = program.maximize(algebra.scaled(-1, bottom), _share(deadline))
    if most.limit <= ZERO and least.limit <= ZERO:
        return _over_zero(program, top, deadline)
    if most.limit <= ZERO:
        top, bottom, most, least = algebra.scaled(-1, top), algebra.scaled(-1, bottom), least, most
    point = most.point
    if least.limit > 1e-6 or not _value(bottom, point) > ZERO:  # the sign can change
        return End(math.inf, math.nan, None)

    # Dinkelbach's method: a higher ratio exists exactly when top − ratio·bottom can be positive.
    ratio = _value(top, point) / _value(bottom, point)
    while True:
        excess = algebra.total([(1, top), (-ratio, bottom)])
        best = program.maximize(excess, _share(deadline))
        is_linear = isinstance(excess, Linear) and not program.curved
        if not _value(excess, best.point) > (ZERO if is_linear else program.effort.gap / 10) * max(
            abs(ratio), 1
        ):
            break
        point = best.point
        if _value(bottom, point) <= (ZERO if is_linear else 1e-7):
            return End(math.inf, math.inf, point)
        ratio = _value(top, point) / _value(bottom, point)
    if is_linear and best.limit <= 10 * ZERO * max(abs(ratio), 1):
        return End(ratio, ratio, point)
    if -least.limit > ZERO:
        return End(ratio + max(best.limit, 0.0) / -least.limit, ratio, point)
    ceiling = program.maximize(top, deadline).limit
    return End(ceiling / most.limit if ceiling <= 0 else math.inf, ratio, point)


def _over_zero(program: Program, top: Polynomial, deadline: float) -> End:
    for sign in 1, -1:
        best = program.maximize(algebra.scaled(sign, top), deadline)
        if best.limit > ZERO:
            return End(sign * math.inf, sign * math.inf, best.point)
    raise DataError(
        "The query is 0/0 in every model that fits: it conditions on an event that cannot happen, "
        "or divides one such chance by another."
    )


def _value(polynomial: Polynomial, point: Point | None) -> float:
    return math.nan if point is None else algebra.value_at(polynomial, point.chance)


def _share(deadline: float) -> float:
    return deadline - (deadline - time.monotonic()) * 2 / 3
