"""The two ends of a ratio, each as a proved limit and the best model found."""

import math
import time
from dataclasses import replace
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
    origin, (least, most), ends = ratio.origin, ratio.limits, []
    centred = algebra.total([(1, ratio.top), (-origin, ratio.bottom)])
    for unit, until in (-ratio.unit, halfway), (ratio.unit, deadline):
        end = _highest(program, algebra.scaled(1 / unit, centred), ratio.bottom, until)
        limit = min(max(origin + unit * end.limit, least), most)
        ends.append(End(limit, origin + unit * end.attained, end.point))
    return ends[0], ends[1]._replace(limit=max(ends[0].limit, ends[1].limit))


def _highest(program: Program, top: Polynomial, bottom: Polynomial, deadline: float) -> End:
    if algebra.number(bottom) == 1:
        best = program.maximize(top, deadline)
        return End(best.limit, _value(top, best.point), best.point)
    most = program.maximize(bottom, _share(deadline))
    least = program.maximize(algebra.scaled(-1, bottom), _share(deadline))
    if most.limit <= ZERO and least.limit <= ZERO:
        is_only_small = min(most.limit, least.limit) < 0 and not isinstance(bottom, Linear)
        return (
            End(math.inf, math.nan, None) if is_only_small else _over_zero(program, top, deadline)
        )
    if most.limit <= ZERO:
        top, bottom, most, least = algebra.scaled(-1, top), algebra.scaled(-1, bottom), least, most
    point = most.point
    if least.limit > 1e-6 or not _value(bottom, point) > ZERO:  # the sign can change
        return End(math.inf, math.nan, None)

    if most.limit < 0.1:  # the tolerances below are shares of the largest bottom
        top, bottom = (algebra.scaled(1 / most.limit, part) for part in (top, bottom))
        most, least = (replace(own, limit=own.limit / most.limit) for own in (most, least))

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
            is_seen = sign * _value(top, best.point) > ZERO
            return End(sign * math.inf, sign * math.inf if is_seen else math.nan, best.point)
    raise DataError(
        "The query is 0/0 in every model that fits: it conditions on an event that cannot happen, "
        "or divides one such chance by another."
    )


def _value(polynomial: Polynomial, point: Point | None) -> float:
    return math.nan if point is None else algebra.value_at(polynomial, point.chance)


def _share(deadline: float) -> float:
    return deadline - (deadline - time.monotonic()) * 2 / 3
