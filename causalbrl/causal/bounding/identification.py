"""Which patterns the records identify, by the algorithm of Tian and Pearl (2002)."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from causalbrl.causal.bounding.algebra import Pattern
from causalbrl.causal.bounding.graph import District, Graph
from causalbrl.causal.bounding.sample import Sample


@dataclass(frozen=True)
class Conditional:
    name: str
    given: tuple[str, ...]

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset([self.name, *self.given])


@dataclass(frozen=True)
class Summed:
    over: tuple[str, ...]
    inner: "Formula"

    @cached_property
    def free(self) -> frozenset[str]:
        return self.inner.free - set(self.over)


Factor = Conditional | Summed


@dataclass(frozen=True)
class Formula:
    top: tuple[Factor, ...]
    bottom: tuple[Factor, ...] = ()

    @classmethod
    def of(cls, top: Iterable[Factor], bottom: Iterable[Factor]) -> "Formula":
        kept, rest = list(top), []
        for factor in bottom:
            if factor in kept:
                kept.remove(factor)
            else:
                rest.append(factor)
        return cls(tuple(kept), tuple(rest))

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset().union(*(factor.free for factor in self.top + self.bottom))

    def summed(self, names: Iterable[str]) -> "Formula":
        """Sum over variables that are listed in order, leaving out what sums to 1."""
        top, bottom = list(self.top), list(self.bottom)
        over: list[str] = []
        for name in reversed(list(names)):
            users = [factor for factor in (*top, *bottom) if name in factor.free]
            sole = users[0] if len(users) == 1 and users[0] in top else None
            if isinstance(sole, Summed):
                top.remove(sole)
                simpler = sole.inner.summed([name])
                if any(isinstance(part, Summed) and name in part.over for part in simpler.top):
                    top, over = [*top, sole], [*over, name]
                else:
                    simpler = simpler.summed(sole.over)
                    top, bottom = [*top, *simpler.top], [*bottom, *simpler.bottom]
            elif sole is not None and sole.name == name:
                top.remove(sole)
            else:
                over.append(name)
        inside = [[f for f in side if f.free.intersection(over)] for side in (top, bottom)]
        total = [Summed(tuple(over[::-1]), Formula.of(*inside))] if over else []
        return Formula.of(
            [*(factor for factor in top if factor not in inside[0]), *total],
            [factor for factor in bottom if factor not in inside[1]],
        )


def identify(graph: Graph, wanted: District) -> Formula | None:
    """The law of a connected set of variables when all others are forced, if it is identified."""
    scope = graph.district_of[wanted[0]]
    formula = Formula(tuple(Conditional(name, graph.given(name)) for name in scope))
    while True:
        needed = graph.ancestors(wanted, among=scope)
        formula = formula.summed(name for name in scope if name not in needed)
        if len(needed) == len(wanted):
            return formula
        if len(needed) == len(scope):
            return None
        order = [name for name in scope if name in needed]
        scope = next(part for part in graph.components(needed) if wanted[0] in part)
        top: list[Factor] = []
        bottom: list[Factor] = []
        for place in map(order.index, scope):
            upto, before = formula.summed(order[place + 1 :]), formula.summed(order[place:])
            top += upto.top + before.bottom
            bottom += upto.bottom + before.top
        formula = Formula.of(top, bottom)


def single_worlds(
    graph: Graph, cells: Collection[tuple[tuple[str, tuple[object, ...]], object]]
) -> Iterable[tuple[District, dict[str, object] | None]]:
    """Split a pattern into independent parts, each with the one world it is about, if any."""
    for part in graph.components({name for (name, _), _ in cells}):
        world: dict[str, object] = {}
        claims = [
            claim
            for (name, inputs), value in cells
            if name in part
            for claim in zip(
                (name, *(p.name for p in graph.parents[name])), (value, *inputs), strict=True
            )
        ]
        is_single = all(world.setdefault(name, value) == value for name, value in claims)
        yield part, world if is_single else None


class Identifier:
    def __init__(self, graph: Graph, sample: Sample) -> None:
        self.graph, self.sample = graph, sample
        self._formulas: dict[District, Formula | None] = {}
        self._chances: dict[Pattern, float] = {}

    def formula(self, part: District) -> Formula | None:
        if part not in self._formulas:
            self._formulas[part] = identify(self.graph, part)
        return self._formulas[part]

    def chance(self, pattern: Pattern) -> float | None:
        """None if the diagram does not identify it, or the records have a gap where it would."""
        names = tuple(name for (name, _), _ in pattern)
        if names[0] in self.graph.baseline:
            return self.sample.marginal(names).get(tuple(value for _, value in pattern), 0.0)
        if pattern not in self._chances:
            parts = single_worlds(self.graph, pattern)
            self._chances[pattern] = _product([self._part(part, world) for part, world in parts])
        return None if math.isnan(chance := self._chances[pattern]) else chance

    def _part(self, part: District, world: Mapping[str, object] | None) -> float:
        formula = None if world is None else self.formula(part)
        if world is None or formula is None:
            return math.nan
        # The formula may mention variables that, by the diagram, make no difference: pool them.
        idle = tuple(sorted(formula.free - set(world)))
        total = mass = 0.0
        for codes, share in self.sample.marginal(idle).items() if idle else [((), 1.0)]:
            value = self._evaluate(formula, {**world, **dict(zip(idle, codes, strict=True))})
            if not math.isnan(value):
                total, mass = total + share * value, mass + share
        return total / mass if mass else math.nan

    def _evaluate(self, formula: Formula, world: Mapping[str, Any]) -> float:
        top, bottom = (
            _product([self._factor(factor, world) for factor in side])
            for side in (formula.top, formula.bottom)
        )
        return top / bottom if bottom else math.nan

    def _factor(self, factor: Factor, world: Mapping[str, Any]) -> float:
        if isinstance(factor, Conditional):
            rows = self.sample.tally((factor.name,), factor.given).complete_rows
            row = rows.get(tuple(world[name] for name in factor.given))
            return math.nan if row is None else row[world[factor.name]]
        return sum(
            self._evaluate(factor.inner, {**world, **dict(zip(factor.over, codes, strict=True))})
            for codes in product(*(range(self.sample.size(name)) for name in factor.over))
        )


def _product(chances: list[float]) -> float:
    """An unknown chance (NaN) does not matter beside a zero."""
    return 0.0 if 0.0 in chances else math.prod(chances)
