"""Recognise a question about sequential treatments, which has a closed form."""

from dataclasses import dataclass

import numpy as np

from causalbrl.causal.bounding.graph import Graph
from causalbrl.causal.bounding.question import Question
from causalbrl.causal.bounding.scales import Scale
from causalbrl.causal.histories import (
    Course,
    Histories,
    StageShape,
    check_arms,
    grow_tiers,
    thinnest_arm,
)
from causalbrl.causal.query import Operation, Term, Word
from causalbrl.causal.regime_bounds import RegimeEvidence
from causalbrl.causal.rules import describe
from causalbrl.numerics.arrays import Floats, group_rows
from causalbrl.records.columns import MISSING


@dataclass(frozen=True)
class Sequential:
    evidence: RegimeEvidence
    modelled: list[str]  # the variables whose mechanisms the answer rests on
    thinnest_cell: tuple[str, float]


def recognise(question: Question, graph: Graph, scales: dict[str, Scale]) -> Sequential | None:
    """One outcome under one course of treatment, or the difference of two such."""
    query = question.query
    is_difference = isinstance(query, Operation) and query.symbol == "-"
    sides = [query.left, query.right] if is_difference else [query]  # type: ignore[union-attr]
    terms = [side for side in sides if isinstance(side, Term) and not side.given]
    if question.assumptions or len(question.tables) > 1 or len(terms) < len(sides):
        return None
    variables = [list(term.variables()) for term in terms]
    if any(len(found) > 1 or len(list(found[0].nested())) > 1 for found in variables):
        return None
    outcome = variables[0][0].name
    courses = [
        {name: scales[name].code(word) for name, word in found[0].world if isinstance(word, Word)}
        for found in variables
    ]
    if (
        any(found[0].name != outcome for found in variables)
        or courses[0].keys() != courses[-1].keys()
    ):
        return None
    scores = [_scores(term, scales[outcome]) for term in terms]
    if (
        (is_difference and courses[0] == courses[1])
        or (scores[0] != scores[-1]).any()
        or not np.ptp(scores[0])
    ):
        return None
    stages = _stages(graph, outcome, set(courses[0]))
    return (
        stages and _closed_form(question, graph, scales, stages, outcome, scores[0], courses)
    ) or None


def _scores(term: Term, scale: Scale) -> Floats:
    if term.mean is not None:
        return scale.numbers()
    event = term.events[0]
    assert isinstance(event.value, Word)
    return scale.holds(event.comparison, event.value).astype(np.float64)


def _stages(graph: Graph, outcome: str, treatments: set[str]) -> list[tuple[list[str], str]] | None:
    """The outcome must see everything, and share the one hidden cause there may be."""
    seen, facets = graph.causes(outcome), [f for f in graph.facets if f != set(graph.baseline)]
    if not treatments or not treatments <= seen:
        return None
    facets = [facet for facet in facets if facet & (seen | {outcome})]
    if facets and (
        len(facets) > 1 or outcome not in facets[0] or not facets[0] <= seen | {outcome}
    ):
        return None
    reached = graph.reached_from(treatments)
    if any(p.natural and p.name in reached for own in graph.parents.values() for p in own):
        return None
    order = sorted(seen, key=lambda name: (name in reached, graph.place[name]))
    stages: list[tuple[list[str], str]] = []
    covariates: list[str] = []
    for place, name in enumerate(order):
        is_free = name in treatments or name not in reached
        if facets and name not in graph.baseline and not graph.causes(name) <= seen:
            return None  # an instrument
        if not is_free and graph.causes(name) != set(order[:place]):
            return None
        if name in treatments:
            stages.append((covariates, name))
        covariates = [] if name in treatments else [*covariates, name]
    return None if covariates else stages


def _closed_form(
    question: Question,
    graph: Graph,
    scales: dict[str, Scale],
    stages: list[tuple[list[str], str]],
    outcome: str,
    scores: Floats,
    courses: list[dict[str, int]],
) -> Sequential:
    counts, scale = question.tables[()], scales[outcome]
    names = [name for seen, treatment in stages for name in (*seen, treatment)]
    codes = {name: counts.columns[name].recoded(scales[name].levels) for name in names}
    groups = [group_rows([codes[name] for name in seen], len(counts.weights)) for seen, _ in stages]
    shapes = [
        StageShape(
            len(first), len(scales[given].levels), graph.district_of[given] == (given,), bool(seen)
        )
        for (seen, given), (_, first) in zip(stages, groups, strict=True)
    ]
    for _, treatment in stages:
        check_arms(scales[treatment].levels, len(counts.weights))
    given = [codes[treatment] for _, treatment in stages]
    tiers = grow_tiers(shapes, [state for state, _ in groups], given, counts.weights)

    column, limits = counts.columns[outcome], (float(scores.min()), float(scores.max()))
    if scale.is_rounded:
        scored = np.interp([*column.labels, 0], scale.numbers(), scores)[column.codes]
    else:
        scored = scores[column.recoded(scale.levels)]
    shares = (scored - limits[0]) / (limits[1] - limits[0])
    least, most = (np.where(column.codes == MISSING, end, shares) for end in (0.0, 1.0))
    is_mean = any(term.mean is not None for term in question.terms())
    is_binary = not is_mean or (len(scores) == 2 and outcome not in question.ranges)
    histories = Histories(tiers, counts.weights, least, most, is_binary)
    plans = [
        Course.of(
            tiers,
            [
                1.0 * (np.arange(t.shape.treatments) == course[n])
                for t, (_, n) in zip(tiers, stages, strict=True)
            ],
        )
        for course in courses
    ]

    stage, arm, count = thinnest_arm(tiers, plans)
    node, code = divmod(arm, shapes[stage].treatments)
    row, treatment = np.argmax(tiers[stage].node == node), stages[stage][1]
    history = {name: codes[name][row] for name in names[: names.index(treatment)]} | {
        treatment: code
    }
    where = describe({name: scales[name].levels[code] for name, code in history.items()})
    modelled = [
        name
        for name in graph.reached_from(courses[0])
        if name in (*names, outcome) and name not in courses[0]
    ]
    return Sequential(
        RegimeEvidence.of(histories, limits, plans[0], plans[1] if len(plans) == 2 else None),
        modelled,
        (where, count),
    )
