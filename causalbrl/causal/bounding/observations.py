"""What records say about the unknowns: one constraint for each conditional frequency."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from causalbrl.causal.bounding import algebra
from causalbrl.causal.bounding.algebra import Constraint, Pattern, Polynomial
from causalbrl.causal.bounding.expansion import Expander
from causalbrl.causal.bounding.graph import District, Graph
from causalbrl.causal.bounding.sample import Codes, Sample, Tally
from causalbrl.causal.query import Event, Term, Variable, Word
from causalbrl.errors import LimitError

MOST_FREQUENCIES = 100_000
NOMINAL_SIZE = 1000  # stands in for the sample size when the weights carry none
World = Mapping[str, int]


@dataclass(frozen=True)
class Source:
    """Tallies that chain, each given all before it, and how to write one of their frequencies."""

    sample: Sample
    tallies: Sequence[Tally]
    sides: Callable[[World, Tally], tuple[Polynomial, Polynomial]]

    def constraints(self, risk: float | None) -> Iterator[Constraint]:
        """Each frequency as seen or, given each tally's `risk`, within its confidence limits."""
        if (size := sum(tally.counts.size for tally in self.tallies)) > MOST_FREQUENCIES:
            raise LimitError(
                f"The program for {', '.join(self.tallies[-1].names)} would match {size:,} "
                f"frequencies, past the limit of {MOST_FREQUENCIES:,}. Use fewer variables or "
                "levels, or summarise covariates in a score."
            )
        reach: dict[Codes, float] = {(): 1.0}  # the chance of the tallies so far
        before: tuple[str, ...] = ()
        for tally in self.tallies:
            limits = None if risk is None else tally.limits(risk)
            weights, reached = _precision(tally), {}
            for row, column, world in self._cells(tally):
                top, bottom = self.sides(world, tally)
                share, so_far = (
                    tally.shares[row, column],
                    reach.get(tuple(map(world.__getitem__, before)), 1.0),
                )
                reached[tuple(world.values())] = so_far * share
                source = partial(self._describe, tally, row, column, world)
                if limits is None:
                    gap = algebra.total([(1, top), (-share, bottom)])
                    weight = weights[row, column] / max(so_far, 1e-3)
                    cell = self.sample.forced, tally, (row, column)
                    frequency = cell if algebra.number(bottom) == 1 else None
                    yield Constraint(gap, not tally.missing[row, 0], weight, source, frequency)
                    continue
                for sign, limit in (1, limits[0][row, column]), (-1, limits[1][row, column]):
                    if 0 < limit < 1:
                        gap = algebra.total([(sign, top), (-sign * limit, bottom)])
                        yield Constraint(gap, False, None, source)
            reach, before = reached, tally.given + tally.names

    def _cells(self, tally: Tally) -> Iterator[tuple[int, int, dict[str, int]]]:
        values = list(product(*(range(self.sample.size(name)) for name in tally.names)))
        for row, setting in enumerate(tally.settings.tolist()):
            for column, codes in enumerate(values):
                yield (
                    row,
                    column,
                    dict(zip(tally.given + tally.names, (*setting, *codes), strict=True)),
                )

    def _describe(self, tally: Tally, row: int, column: int, world: World) -> str:
        event, given = (
            self.sample.describe(names, [world[name] for name in names])
            for names in (tally.names, tally.given)
        )
        return f"P({event}{' | ' * bool(given)}{given}) = {tally.shares[row, column]:.3f}"


def _precision(tally: Tally) -> np.ndarray:
    """One over each frequency's standard error."""
    size = tally.totals if tally.whole else NOMINAL_SIZE * tally.totals / tally.totals.sum()
    return np.sqrt(size / (tally.shares * (1 - tally.shares) + 1 / (size + 1)))


def _chain(sample: Sample, steps: Iterable[tuple[str, Collection[str]]]) -> list[Tally]:
    """From each variable and what it is given, with runs that need nothing new taken jointly."""
    blocks: list[tuple[tuple[str, ...], tuple[str, ...]]] = []
    for name, given in steps:
        joins = blocks and set(given) == set(blocks[-1][0] + blocks[-1][1])
        if joins and not sample.is_partial(name):
            blocks[-1] = (*blocks[-1][0], name), blocks[-1][1]
        else:
            blocks.append(((name,), tuple(given)))
    return [sample.tally(names, given) for names, given in blocks]


def pattern_at(graph: Graph, names: Iterable[str], world: World) -> Pattern:
    cells = ((name, tuple(world[parent.name] for parent in graph.parents[name])) for name in names)
    return tuple(sorted((cell, world[cell[0]]) for cell in cells))


def district_source(graph: Graph, sample: Sample, district: District) -> Source:
    """A district's law factors into its variables' conditionals (Tian and Pearl 2002).

    Of the baseline, any part may be given as the district.
    """

    def sides(world: World, tally: Tally) -> tuple[Polynomial, Polynomial]:
        before = [name for name in tally.given if name in district]
        top, bottom = (
            pattern_at(graph, names, world) for names in ([*before, *tally.names], before)
        )
        return algebra.chance_of(top), algebra.chance_of(bottom)

    if district[0] in graph.baseline:
        return Source(sample, [sample.tally(district, ())], sides)
    return Source(sample, _chain(sample, ((name, graph.given(name)) for name in district)), sides)


def experiment_source(expander: Expander, sample: Sample) -> Source | None:
    """An experiment may record any of the variables. Its baseline is taken as given."""
    graph = expander.graph
    recorded = [name for name in graph.order if name in sample.codes and name not in sample.forced]
    given = [*sample.forced, *(name for name in recorded if name in graph.baseline)]
    results = sorted((name for name in recorded if name not in given), key=sample.is_partial)

    def sides(world: World, tally: Tally) -> tuple[Polynomial, Polynomial]:
        words = {name: Word.of(sample.scales[name].levels[code]) for name, code in world.items()}
        forced = tuple((name, words[name]) for name in sample.forced)
        events, conditions = (
            tuple(Event(Variable(name, forced), "=", words[name]) for name in names)
            for names in (tally.names, tally.given[len(forced) :])
        )
        return expander.sides(Term(events, None, conditions))

    steps = [(name, given + results[:place]) for place, name in enumerate(results)]
    return Source(sample, _chain(sample, steps), sides) if results else None
