"""`bounds` and `relax`: climb from the cheapest method that answers to the dearest."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from causalbrl.causal.answer import NO_SAMPLE_SIZE, Answer, Evidence
from causalbrl.causal.bounding.compatibility import check_independences
from causalbrl.causal.bounding.formulas import write_formula
from causalbrl.causal.bounding.problem import Problem
from causalbrl.causal.bounding.question import Question, read_question
from causalbrl.causal.bounding.sequential import recognise
from causalbrl.causal.bounding.witness import find_witnesses
from causalbrl.causal.diagram import CausalDiagram
from causalbrl.errors import ContradictionError, DataError, LimitError
from causalbrl.numerics import arguments
from causalbrl.records.levels import Label

TIME_LIMIT = 30.0


def bounds(
    query: str,
    diagram: CausalDiagram,
    records: Any,
    weights: str | None = None,
    levels: Mapping[str, Iterable[Label]] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    missing: str = "refuse",
    assumptions: Iterable[str] | None = None,
    experiments: Mapping[Any, Any] | None = None,
    *,
    time_limit: float = TIME_LIMIT,
) -> Answer:
    """The least and the most that `query` can be, in the models of `diagram` that fit `records`.

    `weights` names a column of counts. `levels` lists a variable's values in order, seen or not,
    and `ranges` gives a numeric outcome's limits. With missing="unknown", a missing outcome could
    have been anything. `assumptions` hold for every unit, as "Y[X=1] >= Y[X=0]", or in probability.
    `experiments` maps a variable, or a tuple of them, to records in which chance assigned it.
    After `time_limit` seconds, the answer is one that is valid but may not be sharp.

    >>> diagram = cb.CausalDiagram.parse("assigned -> received -> survived, received <-> survived")
    >>> effect = cb.queries.average_effect("received", "survived")
    >>> answer = cb.bounds(effect, diagram, cb.datasets.vitamin_a(), weights="n")
    >>> round(answer.lower, 4), round(answer.upper, 4), answer.sharp
    (-0.1946, 0.0054, True)
    """
    question = read_question(
        query, diagram, records, weights, levels, ranges, missing, assumptions, experiments
    )
    return _answer(query, question, arguments.real("time_limit", time_limit))


def relax(
    assumption: str,
    query: str,
    diagram: CausalDiagram,
    records: Any,
    by: Iterable[float] = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1),
    *,
    weights: str | None = None,
    levels: Mapping[str, Iterable[Label]] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    missing: str = "refuse",
    assumptions: Iterable[str] = (),
    experiments: Mapping[Any, Any] | None = None,
    time_limit: float = TIME_LIMIT,
) -> pd.DataFrame:
    """How the bounds move as `assumption` gives way, with one row for each amount in `by`.

    An amount is the share of units that may break it or, for one in probability, how far it may be
    off. A row is `refuted`, and has no bounds, if the records contradict even that. The other
    arguments are those of `bounds`.

    >>> diagram = cb.CausalDiagram.parse("X -> Y, X <-> Y")
    >>> records = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
    >>> effect = cb.queries.average_effect("X", "Y")
    >>> cb.relax("Y[X=1] >= Y[X=0]", effect, diagram, records, [0, 0.1], weights="n").round(2)
        by  lower  upper  sharp  refuted
    0  0.0    0.0   0.78   True    False
    1  0.1   -0.1   0.78   True    False
    """
    texts = [assumption, *([assumptions] if isinstance(assumptions, str) else assumptions)]
    question = read_question(
        query, diagram, records, weights, levels, ranges, missing, texts, experiments
    )
    strict, *others = question.assumptions
    rows = []
    for amount in by:
        loose = strict.relaxed(arguments.real("Each amount in by", amount))
        try:
            answer = _answer(
                query,
                replace(question, assumptions=[*loose, *others]),
                arguments.real("time_limit", time_limit),
            )
            rows.append((float(amount), answer.lower, answer.upper, answer.sharp, False))
        except ContradictionError:
            rows.append((float(amount), math.nan, math.nan, False, True))
    return pd.DataFrame(rows, columns=["by", "lower", "upper", "sharp", "refuted"])


def _answer(text: str, question: Question, time_limit: float) -> Answer:
    unranged = _with_provisional_ranges(question)
    try:
        answer = _solve(text, unranged, time_limit)
    except LimitError:
        if (smaller := _without_side_effects(unranged)) is None:
            raise
        answer = _solve(text, smaller, time_limit)
        method = f"{answer.method}, on the causes of the query alone"
        answer = replace(
            answer, sharp=answer.lower == answer.upper, method=method, find_witnesses=None
        )
    for name in unranged.ranges.keys() - question.ranges.keys():
        advice = f"give ranges={{{name!r}: (low, high)}}, or list its values in levels=."
        if not math.isclose(answer.lower, answer.upper, rel_tol=1e-9, abs_tol=1e-12):
            raise DataError(
                f"Bounds on the mean of {name} depend on how far it could range: {advice}"
            )
        answer = replace(
            answer, evidence=f"An interval depends on how far {name} could range: {advice}"
        )
    return answer


def _with_provisional_ranges(question: Question) -> Question:
    """A mean needs no range if it is identified, and then any range gives the same answer."""
    ranges = dict(question.ranges)
    for name in {term.mean.name for term in question.terms() if term.mean is not None}:
        labels = [
            v for t in question.tables.values() if name in t.columns for v in t.columns[name].labels
        ]
        is_open = name not in ranges and name not in question.levels and not set(labels) <= {0, 1}
        if is_open and all(
            isinstance(label, int | float) and math.isfinite(label) for label in labels
        ):
            spread = max(labels) - min(labels) or 1
            ranges[name] = min(labels) - spread, max(labels) + spread
    return replace(question, ranges=ranges)


def _without_side_effects(question: Question) -> Question | None:
    """Variables that cause none of the query's only tighten the bounds, so they may go."""
    graph, diagram = question.diagram.graph, question.diagram
    needed = question.named | question.forced
    needed = needed.union(*(nx.ancestors(graph, name) for name in needed))
    if needed >= set(diagram.observed):
        return None
    tables = {forced: counts.only(needed) for forced, counts in question.tables.items()}
    smaller = CausalDiagram(nx.DiGraph(graph.subgraph(needed)), diagram.latent & needed)
    return replace(question, diagram=smaller, tables=tables)


def _solve(text: str, question: Question, time_limit: float) -> Answer:
    problem = Problem(question, time_limit)
    graph, sample = problem.graph, problem.sample
    evidence: Evidence
    thinnest: tuple[str, float] | None
    solved = None
    if closed := recognise(question, graph, dict(sample.scales)):
        evidence, misfit = closed.evidence, check_independences(graph, sample, closed.modelled)
        lower, upper = closed.evidence.bounds(closed.evidence.counts)
        sharp, method, thinnest = True, "closed form", closed.thinnest_cell
    else:
        solved = problem.solve()
        lower, upper = (float(end.limit) + 0.0 for end in solved.ends)
        sharp, method, misfit = solved.sharp, solved.method, solved.misfit
        evidence, thinnest = (
            _ProgramEvidence(question, time_limit),
            problem.thinnest_cell(solved.used),
        )
    is_point = method in ("identified", "closed form") and math.isclose(lower, upper, abs_tol=1e-12)
    formula = write_formula(graph, question.query) if is_point else None
    return Answer(
        text,
        lower,
        upper,
        bool(sharp),
        "identified" if formula else method,
        thinnest,
        evidence if all(counts.whole for counts in question.tables.values()) else NO_SAMPLE_SIZE,
        formula,
        misfit if misfit > 1e-6 else 0.0,
        partial(find_witnesses, problem, solved),
    )


@dataclass(frozen=True)
class _ProgramEvidence:
    question: Question
    time_limit: float
    interval_method = "Clopper–Pearson limits on every frequency"

    def widened(self, risk: float) -> tuple[float, float]:
        return Problem(self.question, self.time_limit / 3, rounding="always").widened(risk)

    def resample(self, generator: np.random.Generator) -> tuple[float, float]:
        problem = Problem(self.question.resampled(generator), self.time_limit)
        try:
            low, high = problem.solve(checked=False).ends
        except DataError:  # this resample never saw what the query conditions on
            return problem.limits()
        return low.limit, high.limit
