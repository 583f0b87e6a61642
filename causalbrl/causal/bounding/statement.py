"""Write a question out as an objective and constraints."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from causalbrl.causal.assumptions import Assumption
from causalbrl.causal.bounding import algebra
from causalbrl.causal.bounding.algebra import Cell, Constraint, Linear, Pattern, Ratio
from causalbrl.causal.bounding.expansion import Expander
from causalbrl.causal.bounding.graph import District, Graph
from causalbrl.causal.bounding.identification import Identifier
from causalbrl.causal.bounding.linear import Effort
from causalbrl.causal.bounding.observations import district_source, experiment_source
from causalbrl.causal.bounding.pieces import linked_cells
from causalbrl.causal.bounding.program import Program
from causalbrl.causal.bounding.sample import Sample
from causalbrl.causal.query import Expression
from causalbrl.errors import ModelError

MOST_INDEPENDENCES = 3000
MOST_LOOSE_VARIABLES = 12


@dataclass(frozen=True)
class Statement:
    objective: Ratio
    constraints: list[Constraint]
    is_exact: bool  # every solution is a model of the diagram, and not of a looser one
    unknown: set[District]  # the districts that have unknowns
    constrained: set[District]  # those that assumptions and experiments are about
    used: set[District]


class Writer:
    def __init__(
        self,
        graph: Graph,
        sample: Sample,
        assumptions: Sequence[Assumption],
        experiments: Sequence[Sample],
    ) -> None:
        self.graph, self.sample = graph, sample
        self.assumptions, self.experiments = assumptions, experiments
        self.identifier = Identifier(graph, sample)

    def expander(self, opened: Collection[District]) -> Expander:
        """What the records identify becomes a number, except in the `opened` districts."""

        def known(pattern: Pattern) -> float | None:
            is_open = self.graph.district_of[pattern[0][0][0]] in opened
            return None if is_open else self.identifier.chance(pattern)

        return Expander(self.graph, self.sample, known, self.graph.baseline not in opened)

    def write(
        self,
        query: Expression,
        opened: Collection[District] = (),
        risk: float | None = None,
        whole: Collection[District] = (),
    ) -> Statement:
        """Given `risk`, frequencies may lie anywhere within their confidence limits.

        The `whole` districts get all their constraints, and the others those that bear on the rest.
        """
        graph, expander = self.graph, self.expander(opened)
        stated = [self._assumed(assumption, expander) for assumption in self.assumptions]
        trials = [s for trial in self.experiments if (s := experiment_source(expander, trial))]
        # The districts of an experiment are found by writing it, and the risk is shared among them.
        drafts = [constraint for trial in trials for constraint in trial.constraints(None)]
        constrained = set(expander.used)
        objective = expander.ratio(query)
        expressions = [objective.top, objective.bottom, *(c.expression for c in stated + drafts)]
        patterns = algebra.patterns_in(expressions)

        names = {name for pattern in patterns for (name, _), _ in pattern}
        unknown = {graph.district_of[name] for name in names}.union(whole)
        names |= set(() if risk else graph.baseline)  # a model needs all of it
        sources = [
            district_source(
                graph, self.sample, tuple(n for n in d if d != graph.baseline or n in names)
            )
            for d in graph.districts
            if d in unknown
        ]
        each = risk and risk / max(sum(len(source.tallies) for source in sources + trials), 1)
        stated += [c for trial in trials for c in trial.constraints(each)] if risk else drafts
        seen = [constraint for source in sources for constraint in source.constraints(each)]

        own = [algebra.patterns_in([constraint.expression]) for constraint in seen]
        leader = linked_cells(patterns + [pattern for found in own for pattern in found])
        wanted = {leader[pattern[0][0]] for pattern in patterns}
        wanted |= {first for cell, first in leader.items() if graph.district_of[cell[0]] in whole}
        stated += [
            c
            for c, found in zip(seen, own, strict=True)
            if found and leader[found[0][0][0]] in wanted
        ]
        pieces: dict[Cell, list[Cell]] = {}
        for cell, first in leader.items():
            if first in wanted:
                pieces.setdefault(first, []).append(cell)
        independences, is_exact = self._independences(list(pieces.values()))
        return Statement(
            objective, stated + independences, is_exact, unknown, constrained, expander.used
        )

    def program(self, statement: Statement, effort: Effort) -> Program:
        objective = statement.objective
        return Program(
            statement.constraints, [objective.top, objective.bottom], self.sample.size, effort
        )

    def _assumed(self, assumption: Assumption, expander: Expander) -> Constraint:
        margin = expander.ratio(assumption.margin)
        if not (margin.has_positive_bottom or assumption.is_equality):
            raise ModelError(
                f"The assumption {assumption.text!r} divides by something whose sign is not known. "
                "Multiply both sides out."
            )
        expression = algebra.scaled(1 / margin.unit, margin.top)
        if (
            assumption.violation is not None
            and not assumption.leeway
            and not isinstance(expression, Linear)
        ):
            # A violation is ruled out in every stratum that is seen, whatever the strata's weights.
            expression = self.expander(()).ratio(assumption.margin).top
            expression = expression if isinstance(expression, Linear) else margin.top
        low, high = margin.limits
        if high < -margin.unit or low > margin.unit:  # its constant may be too large for a solver
            expression = algebra.constant(math.copysign(1.0, high))
        return Constraint(expression, assumption.is_equality, None, lambda: assumption.text)

    def _independences(self, pieces: list[list[Cell]]) -> tuple[list[Constraint], bool]:
        """Variables with no hidden cause in common have independent types."""
        found: list[Constraint] = []
        is_exact = True
        for cells in pieces:
            names = {name for name, _ in cells}
            if (
                all(names <= self.graph.siblings(name) for name in names)
                or len(names) <= MOST_LOOSE_VARIABLES
            ):
                is_exact &= self.graph.is_star(names)
            else:
                is_exact = False
                continue
            for sides in self.graph.independent_sets(names):
                left, right = ([cell for cell in cells if cell[0] in side] for side in sides)
                size = math.prod(self.sample.size(name) for name, _ in left + right)
                if len(found) + size > MOST_INDEPENDENCES:
                    is_exact = False
                    continue
                pairs = [*product(self._patterns(left), self._patterns(right))]
                # Those of single cells follow from the rest, but make the relaxation far tighter.
                singles = (
                    [p for cell in side for p in self._patterns([cell])] for side in (left, right)
                )
                for one, other in dict.fromkeys([*pairs, *product(*singles)]):
                    joint = algebra.chance_of(tuple(sorted(one + other)))
                    apart = algebra.product(algebra.chance_of(one), algebra.chance_of(other))
                    found.append(Constraint(algebra.total([(1, joint), (-1, apart)]), True))
        return found, is_exact

    def _patterns(self, cells: list[Cell]) -> Iterator[Pattern]:
        """Every way to fill in the cells."""
        cells = sorted(cells)
        values = product(*(range(self.sample.size(name)) for name, _ in cells))
        return (tuple(zip(cells, codes, strict=True)) for codes in values)
