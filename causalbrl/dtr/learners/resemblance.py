"""Dirichlet priors from confounded records, one for each view of whom the records stand for.

A true row is w·P + (1 − w)·φ, where P is the recorded one and φ the fate of those who were treated
otherwise. Each *view* says how much φ resembles P.
"""

from typing import NamedTuple

import numpy as np

from causalbrl.causal.row_bounds import RowBounds
from causalbrl.dtr.learners.boxes import recorded_arms
from causalbrl.dtr.learners.tallies import Tallies
from causalbrl.dtr.tree import Tree
from causalbrl.numerics.arrays import Floats


class View(NamedTuple):
    name: str
    resemblance: float  # φ is centred this far from the uniform row towards P,
    optimism: float  # then this far towards the best outcome,
    strength: float  # and is as sure as a Dirichlet with this many counts
    weight: float


VIEWS = (
    View("unrelated", 0.0, 0.0, 2.0, 0.0),  # the sceptic's, which any one row can fall back on
    View("loosely alike", 0.25, 0.0, 3.0, 0.25),
    View("much alike", 0.75, 0.0, 15.0, 0.35),
    View("the same", 1.0, 0.0, 255.0, 0.25),
    View("better off", 0.0, 0.5, 4.0, 0.15),
)


def priors(
    tree: Tree, rows: RowBounds | None, logged: Tallies, dispersion: float, best_end: int
) -> Floats:
    """Concentrations (nodes, views), by matching each row's mean and total variance."""
    concentration = np.ones((tree.node_start[-1], len(VIEWS)))
    for stage in range(len(tree.treatments)):
        counts = tree.rows(logged.arrivals, stage)
        size, levels = counts.sum(axis=1, keepdims=True), counts.shape[1]
        if levels == 1:
            continue
        share, pool = np.zeros_like(size), np.zeros_like(size)
        if rows is not None:
            arm = recorded_arms(rows.histories)[stage]
            share[arm, 0], pool[arm, 0] = rows.share(stage), rows.pool[stage]
        share *= pool / (pool + 1)
        is_last = stage + 1 == len(tree.treatments)
        size = size / dispersion if is_last else size
        recorded = (counts / (dispersion if is_last else 1) + 2 / levels) / (size + 2)
        for place, view in enumerate(VIEWS):
            others = view.resemblance * recorded + (1 - view.resemblance) / levels
            if is_last:
                others += view.optimism * (np.eye(2)[best_end] - others)
            mean = share * recorded + (1 - share) * others
            variance = (1 - share) ** 2 * _spread(others) / (view.strength + 1)
            variance += (
                (share + (1 - share) * view.resemblance) ** 2 * _spread(recorded) / (size + 3)
            )
            variance += share * (1 - share) * (1 - _spread(recorded - others)) / (pool + 2)
            total = np.maximum(_spread(mean) / variance - 1, 1.0)
            concentration[tree.nodes(stage + 1), place] = (mean * total).ravel()
    return concentration


def _spread(row: Floats) -> Floats:
    return 1 - (row**2).sum(axis=1, keepdims=True)
