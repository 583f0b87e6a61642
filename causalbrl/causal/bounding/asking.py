"""The public calls: `bounds` and `relax`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from causalbrl.causal.answer import Answer
from causalbrl.causal.bounding.ladder import answer_question
from causalbrl.causal.bounding.question import read_question
from causalbrl.causal.diagram import CausalDiagram
from causalbrl.errors import ContradictionError
from causalbrl.numerics import arguments
from causalbrl.records.levels import Label

TIME_LIMIT = 30.0


def bounds(
    query: str,
    diagram: CausalDiagram | str,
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
    return answer_question(query, question, arguments.real("time_limit", time_limit))


def relax(
    assumption: str,
    query: str,
    diagram: CausalDiagram | str,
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
            answer = answer_question(
                query,
                replace(question, assumptions=[*loose, *others]),
                arguments.real("time_limit", time_limit),
            )
            rows.append((float(amount), answer.lower, answer.upper, answer.sharp, False))
        except ContradictionError:
            rows.append((float(amount), math.nan, math.nan, False, True))
    table = pd.DataFrame(rows, columns=["by", "lower", "upper", "sharp", "refuted"])
    table.attrs["measure"] = query
    return table
