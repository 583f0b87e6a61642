"""Samples never fit a diagram exactly. Refuse those that miss it by more than sampling error."""

import time
from collections.abc import Collection, Sequence

import numpy as np

from causalbrl.causal.assumptions import Assumption
from causalbrl.causal.bounding.algebra import Constraint
from causalbrl.causal.bounding.graph import District, Graph
from causalbrl.causal.bounding.linear import Effort, Unfinished
from causalbrl.causal.bounding.sample import Sample
from causalbrl.causal.bounding.statement import Writer
from causalbrl.errors import ContradictionError, LimitError
from causalbrl.numerics.arrays import group_rows, sums
from causalbrl.records.columns import MISSING

RISK = 1e-3  # of refusing records that do come from the diagram, for each kind of check
PATIENCE = 0.5  # seconds to spend on proving that no model of a polynomial program fits


def check_independences(graph: Graph, sample: Sample, names: Collection[str]) -> float:
    """Test each variable against each earlier one that should not matter. Returns the misfit."""
    tests = [
        (name, graph.given(name), other)
        for name in graph.order
        if name in names and name not in graph.baseline and (sample.codes[name] != MISSING).all()
        for other in graph.order[: graph.place[name]]
        if other not in graph.given(name) and not sample.is_partial(other)
    ]
    misfit = 0.0
    for name, given, other in tests:
        tally = sample.tally((name,), (*given, other))
        group, first = group_rows([tally.settings[:, :-1]] if given else [], len(tally.settings))
        pooled = np.column_stack([sums(group, column) for column in tally.counts.T])
        expected = tally.totals * (pooled / pooled.sum(axis=1, keepdims=True))[group]
        gap = float(np.abs(tally.counts - expected).max() / tally.totals.sum())
        misfit = max(misfit, gap)
        if gap > 1e-9:
            low, high = tally.limits(RISK / len(tests))
            starts = np.sort(first)
            apart = np.maximum.reduceat(low, starts) > np.minimum.reduceat(high, starts)
            for row in starts[apart.any(axis=1)][:1]:
                where = sample.describe(given, tally.settings[row, :-1].tolist())
                raise ContradictionError(
                    f"By the diagram, {name} is independent of {other}"
                    f"{f' given {where}' if given else ''}, but in the records it is not, by more "
                    f"than sampling error. The diagram lacks an edge, such as {other} -> {name} or "
                    f"{other} <-> {name}."
                )
    return misfit


def is_refuted(writer: Writer, districts: Collection[District], deadline: float) -> bool:
    """Whether it is proved that no model comes within sampling error of the records."""
    try:
        statement = writer.write(0.0, writer.graph.districts, RISK, whole=districts)
        program = writer.program(statement, Effort(1.0, 50))
        return not program.fit(
            min(deadline, time.monotonic() + PATIENCE) if program.curved else deadline
        )
    except (LimitError, Unfinished):
        return False


def refusal(
    writer: Writer,
    districts: Collection[District],
    worst: tuple[float, Constraint | None],
    deadline: float,
) -> ContradictionError:
    """Find what is at fault: a district of the diagram, or the least of the added knowledge."""

    def refutes(knowledge: Sequence[Assumption | Sample], among: Collection[District]) -> bool:
        assumptions = [item for item in knowledge if isinstance(item, Assumption)]
        experiments = [item for item in knowledge if isinstance(item, Sample)]
        return is_refuted(
            Writer(writer.graph, writer.sample, assumptions, experiments), among, deadline
        )

    beyond = "by more than sampling error" if writer.sample.whole else "by more than rounding"
    miss, constraint = worst
    detail = f" The closest model misses {constraint.source()} by {miss:.3f}." if constraint else ""
    for district in sorted(districts):
        if refutes([], [district]):
            return ContradictionError(
                f"The records break {_constraint_name(writer.graph, district)} {beyond}.{detail} "
                "The diagram lacks an edge or a hidden cause."
            )
    knowledge: list[Assumption | Sample] = [*writer.assumptions, *writer.experiments]
    for item in list(knowledge):
        if refutes(rest := [other for other in knowledge if other is not item], districts):
            knowledge = rest
    named = [
        f"the assumption {item.text!r}"
        if isinstance(item, Assumption)
        else f"the experiment on {', '.join(item.forced)}"
        for item in knowledge
    ]
    return ContradictionError(
        f"In this diagram, the records contradict {' together with '.join(named) or 'it'}, "
        f"{beyond}.{detail} cb.relax shows how far an assumption must give."
    )


def _constraint_name(graph: Graph, district: District) -> str:
    outside = [graph.causes(name) - set(district) for name in district]
    instruments = sorted(set.union(*outside) - outside[-1] - graph.reached_from(district))
    if instruments:
        return f"the instrumental inequality for {', '.join(instruments)} on {', '.join(district)}"
    return f"a constraint that the diagram puts on {', '.join(district)}"
