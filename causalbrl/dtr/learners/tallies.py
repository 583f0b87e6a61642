"""Counts on a learner's tree. An arm's row is stored at its child nodes."""

from typing import Any, NamedTuple

import numpy as np

from causalbrl.causal.row_bounds import RowBounds
from causalbrl.dtr.learners.boxes import recorded_arms
from causalbrl.dtr.tree import Tree, first_arm, first_child
from causalbrl.numerics.arrays import Floats, Ints, sums
from causalbrl.numerics.jit import inner_kernel


class Tallies(NamedTuple):
    episodes: Floats  # one number
    visits: Floats  # by arm
    arrivals: Floats  # by node; the outcome y adds 1 − y and y to its two
    squares: Floats  # by arm: the sum of y², at the last stage


def new_tallies(tree: Tree, rows: RowBounds | None = None) -> Tallies:
    """Empty, or else those of some records."""
    arms, nodes = tree.arm_start[-1], tree.node_start[-1]
    tallies = Tallies(np.zeros(1), np.zeros(arms), np.zeros(nodes), np.zeros(arms))
    if rows is None:
        return tallies
    histories = rows.histories
    for stage, (tier, arm) in enumerate(
        zip(histories.tiers, recorded_arms(histories), strict=True)
    ):
        tallies.visits[tree.arms(stage)][arm] = tier.count.ravel()
        node = arm[:: tier.shape.treatments] // tier.shape.treatments
        tallies.arrivals[tree.nodes(stage)][node] = tier.count.sum(axis=1)
    total, squares = (
        sums(tier.arm, histories.weights * histories.least**power, len(arm)) for power in (1, 2)
    )
    tree.rows(tallies.arrivals, stage)[arm] = np.column_stack([tier.count.ravel() - total, total])
    tallies.squares[tree.arms(stage)][arm] = squares
    return tallies


@inner_kernel
def count_step(
    known: Any, tree: Tree, stage: int, node: int, path: Ints, outcome: float
) -> tuple[int, int]:
    """Count one stage of an episode. Returns its arm, and the node that follows."""
    arm = first_arm(tree, stage, node) + path[2 * stage + 1]
    child = first_child(tree, stage, arm)
    if stage == 0:
        known.episodes[0] += 1.0
        known.arrivals[node] += 1.0
    known.visits[arm] += 1.0
    if stage + 1 < len(tree.treatments):
        child += path[2 * stage + 2]
        known.arrivals[child] += 1.0
    else:
        known.arrivals[child] += 1.0 - outcome
        known.arrivals[child + 1] += outcome
        known.squares[arm] += outcome * outcome
    return arm, child
