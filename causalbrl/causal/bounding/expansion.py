"""From a query to a polynomial: sum over the copies of its variables, a district at a time."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product as combinations

import numpy as np

from causalbrl.causal.bounding import algebra
from causalbrl.causal.bounding.algebra import ONE, Cell, Linear, Pattern, Polynomial, Ratio
from causalbrl.causal.bounding.graph import District, Graph
from causalbrl.causal.bounding.sample import Sample
from causalbrl.causal.query import Event, Expression, Operation, Term, Variable, Word
from causalbrl.causal.worlds import Worlds
from causalbrl.errors import DataError, LimitError
from causalbrl.numerics.arrays import Bools, Floats

MOST_TERMS, MOST_STRATA = 300_000, 30_000


def natural_limits(query: Expression, sample: Sample) -> tuple[float, float]:
    """What the query is limited to in any model at all."""
    if isinstance(query, Operation):
        sides = natural_limits(query.left, sample), natural_limits(query.right, sample)
        return algebra.combine_ranges(query.symbol, *sides)
    if not isinstance(query, Term):
        return query, query
    if query.mean is None:
        return 0.0, 1.0
    numbers = sample.scales[query.mean.name].numbers()
    return float(numbers.min()), float(numbers.max())


def _origin(low: float, high: float) -> float:
    """A mean is summed from here, so that a large offset costs it no precision."""
    return float(min(max(low, 0.0), high))


@dataclass
class Expander:
    """`known` gives a pattern's chance, or None to leave it unknown. `used` lists the districts."""

    graph: Graph
    sample: Sample
    known: Callable[[Pattern], float | None]
    is_baseline_known: bool
    used: set[District] = field(default_factory=set)
    terms: int = 0

    def ratio(self, query: Expression) -> Ratio:
        if isinstance(query, Operation):
            return self.ratio(query.left).combined(query.symbol, self.ratio(query.right))
        if not isinstance(query, Term):
            return Ratio(algebra.constant(query), ONE, (query, query))
        top, bottom = self.sides(query)
        if self.is_baseline_known and algebra.number(self._sum(query.given, None).total()) == 0:
            raise DataError(
                f"The query conditions on {', '.join(map(str, query.given))}, which cannot happen "
                "or is never seen in the records."
            )
        low, high = limits = natural_limits(query, self.sample)
        top = algebra.total([(1, top), (_origin(low, high), bottom)])
        return Ratio.of(top, bottom, limits, True, high - low)

    def sides(self, term: Term) -> tuple[Polynomial, Polynomial]:
        """Above and below the bar. A baseline that the conditions pin down cancels."""
        top, bottom = self._sum(term.events + term.given, term.mean), self._sum(term.given, None)
        cancels = top.baseline == bottom.baseline and top.pins_baseline() and bottom.pins_baseline()
        return top.total(skip_baseline=cancels), bottom.total(skip_baseline=cancels)

    def _sum(self, events: Sequence[Event], mean: Variable | None) -> "_Sum":
        return _Sum(self, events, mean)

    def spend(self, terms: int) -> None:
        self.terms += terms
        if self.terms > MOST_TERMS:
            raise LimitError(
                f"Written out, the question passes the limit of {MOST_TERMS:,} terms, or of "
                f"{MOST_STRATA:,} strata. Use "
                "fewer variables or levels, or summarise covariates in a score."
            )


class _Sum:
    """The chance of some events, each unit weighted by a variable's value if `mean` names one."""

    def __init__(self, expander: Expander, events: Sequence[Event], mean: Variable | None) -> None:
        self.expander, graph, scales = expander, expander.graph, expander.sample.scales
        worlds = Worlds(graph.parents, lambda name, word: scales[name].code(word))
        weights: list[tuple[int, Floats | Bools]] = []
        self.pairs: list[tuple[int, int, Bools]] = []
        for event in events:
            own, scale = worlds.add(event.variable), scales[event.variable.name]
            if isinstance(event.value, Word):
                weights.append((own, scale.holds(event.comparison, event.value)))
            else:
                table = scale.holds_against(event.comparison, scales[event.value.name])
                self.pairs.append((own, worlds.add(event.value), table))
        if mean is not None:
            numbers = scales[mean.name].numbers()
            weights.append((worlds.add(mean), numbers - _origin(numbers.min(), numbers.max())))
        self.copies = copies = worlds.copies
        self.weights = [np.ones(len(scales[copy.name].levels)) for copy in copies]
        for number, weight in weights:
            self.weights[number] = self.weights[number] * weight

        members: dict[District, list[int]] = {}
        for number, copy in enumerate(copies):
            if copy.inputs is not None:
                members.setdefault(graph.district_of[copy.name], []).append(number)
        expander.used.update(members)
        self.own_baseline = members.get(graph.baseline, [])
        self.baseline = {copies[number].name for number in self.own_baseline}
        self.steps = sorted(
            members.values(), key=lambda own: max(graph.place[copies[n].name] for n in own)
        )

    def pins_baseline(self) -> bool:
        return all(np.count_nonzero(self.weights[number]) == 1 for number in self.own_baseline)

    def total(self, skip_baseline: bool = False) -> Polynomial:
        self.skip_baseline = skip_baseline
        forced = {n: copy.value for n, copy in enumerate(self.copies) if copy.inputs is None}
        assigned = set(forced)
        self.fresh: list[list[int]] = []  # by step: the copies that get their values there
        for own in self.steps:
            touched = {*own, *(n for number in own for n in self.copies[number].inputs or ())}
            self.fresh.append(sorted(touched - assigned))
            assigned |= touched
        self.live: list[list[int]] = []  # by step: the earlier copies that still matter
        needed: set[int] = set()
        for own, fresh in reversed(list(zip(self.steps, self.fresh, strict=True))):
            needed |= {*own, *(n for number in own for n in self.copies[number].inputs or ())}
            needed |= {n for *pair, _ in self.pairs if set(pair) & set(fresh) for n in pair}
            needed -= set(fresh)
            self.live.insert(0, sorted(needed))
        self.memo: dict[tuple[int, ...], Polynomial] = {}
        return algebra.scaled(self._weight(forced, list(forced)), self._from(0, forced))

    def _from(self, step: int, values: Mapping[int, int]) -> Polynomial:
        if step == len(self.steps):
            return ONE
        key = (step, *(values[number] for number in self.live[step]))
        if key not in self.memo:
            by_rest: dict[Polynomial, dict[Pattern, float]] = {}
            for codes in self._options(step):
                grown = {**values, **dict(zip(self.fresh[step], codes, strict=True))}
                weight, pattern = self._chance(step, grown)
                if weight:
                    terms = by_rest.setdefault(self._from(step + 1, grown), {})
                    terms[pattern] = terms.get(pattern, 0.0) + weight
            self.memo[key] = algebra.total(
                (1.0, algebra.product(Linear(terms), rest)) for rest, terms in by_rest.items()
            )
        return self.memo[key]

    def _options(self, step: int) -> Iterable[tuple[int, ...]]:
        expander, fresh = self.expander, self.fresh[step]
        if (
            self.steps[step] is self.own_baseline
            and expander.is_baseline_known
            and not self.skip_baseline
        ):
            seen = expander.sample.marginal(tuple(self.copies[number].name for number in fresh))
            expander.spend(len(seen) if len(seen) <= MOST_STRATA else MOST_TERMS + 1)
            return seen
        options = [np.flatnonzero(self.weights[number]).tolist() for number in fresh]
        expander.spend(math.prod(map(len, options)))
        return combinations(*options)

    def _weight(self, values: Mapping[int, int], fresh: list[int]) -> float:
        for left, right, holds in self.pairs:
            is_due = (left in fresh or right in fresh) and left in values and right in values
            if is_due and not holds[values[left], values[right]]:
                return 0.0
        return math.prod(float(self.weights[number][values[number]]) for number in fresh)

    def _chance(self, step: int, values: Mapping[int, int]) -> tuple[float, Pattern]:
        """A step's factor, as a number times the chance of a pattern."""
        weight = self._weight(values, self.fresh[step])
        if not weight or (self.skip_baseline and self.steps[step] is self.own_baseline):
            return weight, algebra.CERTAIN
        cells: dict[Cell, int] = {}
        for number in self.steps[step]:
            name, inputs, _ = self.copies[number]
            cell = name, tuple(values[parent] for parent in inputs or ())
            if cells.setdefault(cell, values[number]) != values[number]:
                return 0.0, algebra.CERTAIN
        pattern = tuple(sorted(cells.items()))
        known = self.expander.known(pattern)
        return (weight, pattern) if known is None else (weight * known, algebra.CERTAIN)
