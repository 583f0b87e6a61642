"""Spread bounds from records over a learner's tree."""

import numpy as np

from causalbrl.causal.histories import Histories
from causalbrl.causal.row_bounds import RowBounds
from causalbrl.dtr.bounds import DTRBounds
from causalbrl.dtr.cohort import Cohort
from causalbrl.dtr.design import DTR
from causalbrl.dtr.tree import Tree
from causalbrl.errors import ModelError
from causalbrl.numerics.arrays import Floats, Ints


def bounds_for(dtr: DTR, bounds: DTRBounds) -> DTRBounds:
    """The same records' bounds, in the levels of a learner's design."""
    if not isinstance(bounds, DTRBounds):
        raise ModelError(
            f"bounds= takes what cb.dtr_bounds gives without gamma=, not {type(bounds).__name__}."
        )
    theirs = bounds.dtr
    if theirs.exits:
        raise ModelError("A learner cannot use records that stop before the last treatment.")
    if any(
        getattr(dtr, part) != getattr(theirs, part)
        for part in ("stages", "outcome", "outcome_range", "clip")
    ) or set(dtr.randomized) != set(theirs.randomized):
        raise ModelError(f"The learner is for {dtr}, but the bounds are for {theirs}.")
    if bounds.cohort.clusters is not None:
        raise ModelError(
            "A learner widens bounds as for independent records, so it takes no cluster=."
        )
    return DTRBounds(Cohort.of(dtr.with_levels(theirs.levels), bounds.cohort.source))


def boxes(tree: Tree, rows: RowBounds | None) -> tuple[Floats, Floats]:
    """The lower and upper end at each node. A history with no records gets [0, 1]."""
    lower, upper = np.zeros(tree.node_start[-1]), np.ones(tree.node_start[-1])
    if rows is None:
        return lower, upper
    for stage, arm in enumerate(recorded_arms(rows.histories)):
        if stage + 1 < len(tree.treatments):
            low, high = rows.transitions(stage)
        else:
            least, most = rows.outcomes()
            low, high = np.column_stack([1 - most, least]), np.column_stack([1 - least, most])
        tree.rows(lower, stage)[arm], tree.rows(upper, stage)[arm] = low, np.maximum(low, high)
    return lower, upper


def recorded_arms(histories: Histories) -> list[Ints]:
    """By stage: each recorded arm's place among all the arms of the stage."""
    places = [np.zeros(1, np.int64)]
    for tier in histories.tiers:
        node, width = (
            places[-1][tier.parent] * tier.shape.states + tier.state,
            tier.shape.treatments,
        )
        places.append((node[:, None] * width + np.arange(width)).ravel())
    return places[1:]
