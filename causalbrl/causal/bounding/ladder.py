"""Climb from the cheapest method that answers to the dearest."""

from dataclasses import dataclass, replace
from functools import partial

import networkx as nx
import numpy as np

from causalbrl.causal.answer import NO_SAMPLE_SIZE, Answer, Evidence, Resample
from causalbrl.causal.bounding.algebra import combine_ranges
from causalbrl.causal.bounding.compatibility import check_independences
from causalbrl.causal.bounding.formulas import write_formula
from causalbrl.causal.bounding.problem import Problem
from causalbrl.causal.bounding.question import Question
from causalbrl.causal.bounding.resampling import Resampler
from causalbrl.causal.bounding.scales import MOST_EXACT_VALUES
from causalbrl.causal.bounding.sequential import recognise
from causalbrl.causal.bounding.witness import attaining_mixtures, find_witnesses
from causalbrl.causal.diagram import CausalDiagram
from causalbrl.causal.query import Operation
from causalbrl.errors import DataError, LimitError


def answer_question(text: str, question: Question, time_limit: float) -> Answer:
    question = _with_ranges_for_thresholds(question)
    unranged = _with_provisional_ranges(question)
    try:
        answer = _solve(text, unranged, time_limit)
    except LimitError:
        if (looser := _loosened(text, unranged, time_limit)) is None:
            raise
        answer = replace(looser, sharp=looser.lower == looser.upper, find_witnesses=None)
    for name in unranged.ranges.keys() - question.ranges.keys():
        advice = f"give ranges={{{name!r}: (low, high)}}, or list its values in levels=."
        if answer.upper - answer.lower > 1e-9 * np.ptp(unranged.ranges[name]):
            raise DataError(
                f"Bounds on the mean of {name} depend on how far it could range: {advice}"
            )
        answer = replace(
            answer, evidence=f"An interval depends on how far {name} could range: {advice}"
        )
    return answer


def _loosened(text: str, question: Question, time_limit: float) -> Answer | None:
    """A valid answer to a question that is too large as it stands, if there is a way to one."""
    if (smaller := _without_side_effects(question)) is not None:
        answer = answer_question(text, smaller, time_limit)
        return replace(answer, method=f"{answer.method}, on the causes of the query alone")
    if not isinstance(query := question.query, Operation):
        return None
    left, right = sides = [
        answer_question(text, replace(question, query=side), time_limit / 2)
        for side in (query.left, query.right)
    ]
    lower, upper = combine_ranges(
        query.symbol, (left.lower, left.upper), (right.lower, right.upper)
    )
    evidence: Evidence | str = _CombinedEvidence(query.symbol, left, right)
    evidence = next((side.evidence for side in sides if isinstance(side.evidence, str)), evidence)
    cells = [side.thinnest_cell for side in sides if side.thinnest_cell]
    thinnest = min(cells, key=lambda cell: cell[1], default=None)
    misfit = max(left.misfit, right.misfit)
    return Answer(
        text, lower, upper, False, "each term by itself", thinnest, evidence, None, misfit
    )


def _with_provisional_ranges(question: Question) -> Question:
    """A mean needs no range if it is identified, and then any range gives the same answer."""
    numbers = {name: question.unranged_numbers(name) for name in question.averaged}
    return _around(question, {name: own for name, own in numbers.items() if not own <= {0, 1}})


def _with_ranges_for_thresholds(question: Question) -> Question:
    """For a number that is only compared, any range will do that has room on every side."""
    numbers = {
        name: own.union(question.cuts(name))
        for name in question.named - question.averaged
        if not (own := question.unranged_numbers(name)) <= {0, 1}
        and (len(own) > MOST_EXACT_VALUES or question.compares_with_unseen(name, own))
        and question.may_round(name)
    }
    return _around(question, numbers)


def _around(question: Question, numbers: dict[str, set[float]]) -> Question:
    ranges = dict(question.ranges)
    for name, own in numbers.items():
        spread = max(own) - min(own) or abs(max(own)) or 1
        ranges[name] = min(own) - spread, max(own) + spread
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
    attained = None
    if closed := recognise(question, graph, dict(sample.scales)):
        evidence, misfit = closed.evidence, check_independences(graph, sample, closed.modelled)
        lower, upper = closed.evidence.bounds(closed.evidence.counts)
        sharp, method, thinnest = True, "closed form", closed.thinnest_cell
    else:
        solved = problem.solve()
        lower, upper = (float(end.limit) + 0.0 for end in solved.ends)
        attained = attaining_mixtures(solved)
        sharp, method, misfit = solved.sharp, solved.method, solved.misfit
        evidence, thinnest = (
            _ProgramEvidence(question, time_limit),
            problem.thinnest_cell(solved.used),
        )
    is_point = method == "identified" or (
        method == "closed form" and upper - lower <= 1e-12 * np.ptp(problem.limits())
    )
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
        partial(find_witnesses, problem, attained),
    )


@dataclass(frozen=True)
class _ProgramEvidence:
    question: Question
    time_limit: float
    interval_method = "Clopper–Pearson limits on every frequency"

    def widened(self, risk: float) -> tuple[float, float]:
        return Problem(self.question, self.time_limit / 3, rounding="always").widened(risk)

    def resampler(self) -> Resample:
        return Resampler(Problem(self.question, self.time_limit))


@dataclass(frozen=True)
class _CombinedEvidence:
    symbol: str
    left: Answer
    right: Answer
    interval_method = "each term's, with the risk shared"

    def widened(self, risk: float) -> tuple[float, float]:
        left, right = (side.confidence_interval(1 - risk / 2) for side in (self.left, self.right))
        return combine_ranges(self.symbol, left, right)

    def resampler(self) -> Resample:
        both = self.left.evidence, self.right.evidence
        sides = [evidence.resampler() for evidence in both if not isinstance(evidence, str)]

        def resample(generator: np.random.Generator) -> tuple[float, float]:
            seed = generator.integers(2**63)  # both terms see the same resample
            return combine_ranges(self.symbol, *(own(np.random.default_rng(seed)) for own in sides))

        return resample
