"""Spread bounds from records over a learner's tree."""

import numpy as np

from causalbrl.causal.row_bounds import RowBounds
from causalbrl.dtr.bounds import DTRBounds
from causalbrl.dtr.design import DTR
from causalbrl.dtr.tree import Tree
from causalbrl.errors import ModelError
from causalbrl.numerics.arrays import Floats


def bounds_for(dtr: DTR, bounds: DTRBounds) -> DTRBounds:
    """The same records' bounds, in the levels of a learner's design."""
    if not isinstance(bounds, DTRBounds):
        raise ModelError(f"bounds= takes the result of cb.dtr_bounds, not {type(bounds).__name__}.")
    theirs = bounds.dtr
    if any(
        getattr(dtr, part) != getattr(theirs, part)
        for part in ("stages", "outcome", "outcome_range", "clip")
    ) or set(dtr.randomized) != set(theirs.randomized):
        raise ModelError(f"The learner is for {dtr}, but the bounds are for {theirs}.")
    return DTRBounds(dtr.with_levels(theirs.levels), bounds.counts)


def boxes(tree: Tree, rows: RowBounds | None) -> tuple[Floats, Floats]:
    """The lower and upper end at each node. A history with no records gets [0, 1]."""
    lower, upper = np.zeros(tree.node_start[-1]), np.ones(tree.node_start[-1])
    if rows is None:
        return lower, upper
    arm = np.zeros(1, np.int64)  # each recorded arm's place among all the arms of its stage
    for stage, tier in enumerate(rows.histories.tiers):
        node = arm[tier.parent] * tier.shape.states + tier.state
        arm = (node[:, None] * tier.shape.treatments + np.arange(tier.shape.treatments)).ravel()
        if stage + 1 < len(tree.treatments):
            low, high = rows.transitions(stage)
        else:
            least, most = rows.outcomes()
            low, high = np.column_stack([1 - most, least]), np.column_stack([1 - least, most])
        tree.rows(lower, stage)[arm], tree.rows(upper, stage)[arm] = low, np.maximum(low, high)
    return lower, upper
