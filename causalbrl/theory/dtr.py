"""The theorems of Zhang and Bareinboim (2019), for outcomes scaled to [0, 1].

K is the number of stages, and |S||X| that of whole sequences of states and treatments.
"""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np

from causalbrl.causal.bounding.asking import bounds
from causalbrl.causal.bounding.witness import Witness
from causalbrl.causal.diagram import CausalDiagram
from causalbrl.causal.query import Word
from causalbrl.causal.rules import Rules
from causalbrl.dtr.bounds import DTRBounds
from causalbrl.dtr.design import DTR
from causalbrl.dtr.learners.boxes import boxes
from causalbrl.dtr.tree import build_tree
from causalbrl.errors import CausalBRLError, ModelError
from causalbrl.numerics import arguments
from causalbrl.records.levels import Label


def regret_bound(
    dtr: DTR, episodes: int, delta: float = 0.05, bounds: DTRBounds | None = None
) -> float:
    """With chance 1 − δ, regret is below this: Theorem 1 for UC-DTR, or with `bounds` Theorem 7.

    >>> from causalbrl.models import random_dtr
    >>> round(cb.theory.regret_bound(random_dtr.dtr("binary"), 10_000))
    41709
    """
    time, stages = arguments.whole("episodes", episodes), len(dtr.stages)
    delta = arguments.real("delta", delta, 0, 1, strict=True)
    size = _sequences(dtr if bounds is None else bounds.dtr)
    learning = 12 * stages * math.sqrt(size * time * math.log(2 * stages * size * time / delta))
    if bounds is not None:
        learning = min(learning, _total_width(bounds) * time)
    return learning + 4 * stages * math.sqrt(time * math.log(2 * time / delta))


def gap_regret_bound(dtr: DTR, episodes: int, gap: float) -> float:
    """The leading term of Theorems 2 and 8, 33²K²|S||X| log T / Δ. Lower-order terms are left out.

    `gap` is the least shortfall of a suboptimal regime: of any in Theorem 2, and in Theorem 8 of
    those that the bounds do not rule out.

    >>> from causalbrl.models import random_dtr
    >>> round(cb.theory.gap_regret_bound(random_dtr.dtr("binary"), 10_000, gap=0.1))
    6419239
    """
    time, gap = arguments.whole("episodes", episodes), arguments.real("gap", gap, strict=True)
    return (33 * len(dtr.stages)) ** 2 * _sequences(dtr) * math.log(time) / gap


def regret_lower_bound(dtr: DTR, episodes: int) -> float:
    """Theorem 3: on some model of this size, any learner's regret is at least 0.05 √(|S||X|T).

    >>> from causalbrl.models import random_dtr
    >>> cb.theory.regret_lower_bound(random_dtr.dtr("binary"), 10_000)
    20.0
    """
    return 0.05 * math.sqrt(_sequences(dtr) * arguments.whole("episodes", episodes))


def indistinguishable_models(limits: DTRBounds, treatments: Rules) -> tuple[Witness, Witness]:
    """Theorem 4: two models with the same records, in which fixed treatments differ the most.

    >>> limits = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), {"X": [0, 1, 1, 1], "Y": [0, 0, 1, 1]})
    >>> [m.evaluate("E(Y | do(X=1))") for m in cb.theory.indistinguishable_models(limits, {"X": 1})]
    [0.5, 0.75]
    """
    if not isinstance(treatments, Mapping) or set(treatments) != set(limits.dtr.treatments):
        raise ModelError(f"Give a dict with a label for each of {list(limits.dtr.treatments)}.")
    return _witnesses(limits, "", treatments)


def attaining_models(limits: DTRBounds, history: Mapping[str, Label]) -> tuple[Witness, Witness]:
    """Theorem 6: two models with the same records, which attain the ends of one row of `table()`.

    `history` ends in the next state to bound the chance of, or in the last treatment.

    >>> records = {"X1": [0, 1, 1, 1], "S": [0, 0, 1, 1], "X2": [0, 0, 0, 1], "Y": [0, 0, 1, 1]}
    >>> limits = cb.dtr_bounds(cb.DTR([([], "X1"), (["S"], "X2")], "Y"), records)
    >>> models = cb.theory.attaining_models(limits, {"X1": 1, "S": 1})
    >>> [model.evaluate("P(S=1 | do(X1=1))") for model in models]
    [0.5, 0.75]
    """
    dtr, coding = limits.dtr, limits.recorded.coding
    given = coding.treatments_given(history)
    if given == 0:
        raise CausalBRLError(f"The history needs a treatment: add {dtr.treatments[0]!r}.")
    labels = coding.history(coding.path(history, min(2 * given + 1, 2 * len(dtr.stages))))
    following = dtr.stages[given][0] if given < len(dtr.stages) else ()
    event = _settings({name: labels.pop(name) for name in following})
    return _witnesses(limits, event, labels)


def _witnesses(
    limits: DTRBounds, event: str, history: Mapping[str, Label]
) -> tuple[Witness, Witness]:
    """For the chance of `event` after `history` or, if there is none, for the mean outcome."""
    dtr, cohort = limits.dtr, limits.cohort
    if dtr.exits or dtr.available:
        raise ModelError("This is for designs in which everyone can get every treatment.")
    hidden, count = ("_" * max(map(len, dtr.variables)) + end for end in "Un")
    graph = nx.DiGraph(combinations(dtr.variables, 2))
    graph.add_edges_from((hidden, name) for name in dtr.variables if name not in dtr.randomized)
    records: dict[str, Any] = {
        name: cohort.levels[name].decode(cohort.values[name]) for name in dtr.variables[:-1]
    }
    forced = {name: label for name, label in history.items() if name in dtr.treatments}
    seen = _settings({name: label for name, label in history.items() if name not in forced})
    asked = f"P({event}" if event else f"E({Word.of(dtr.outcome)}"
    return bounds(
        f"{asked} | do({_settings(forced)}){', ' * bool(seen)}{seen})",
        CausalDiagram(graph, [hidden]),
        records | {dtr.outcome: cohort.outcome, count: cohort.weights},
        count,
        {name: dtr.levels[name] for name in records},
        {dtr.outcome: dtr.scale.range},
        missing="unknown",
    ).witnesses()


def _settings(labels: Mapping[str, Label]) -> str:
    return ", ".join(f"{Word.of(name)}={Word.of(label)}" for name, label in labels.items())


def _sequences(dtr: DTR) -> int:
    return math.prod(shape.states * shape.treatments for shape in dtr.coding().shapes)


def _total_width(limits: DTRBounds) -> float:
    """‖C‖₁: over the stages, the widest row's total width, and the widest mean outcome's."""
    tree = build_tree(limits.recorded.coding)
    lower, upper = boxes(tree, limits.rows(None))
    widths = [
        tree.rows(upper - lower, stage).sum(axis=1).max() for stage in range(len(tree.treatments))
    ]
    return float(np.sum(widths) - widths[-1] / 2)  # the outcome's row holds its width twice
