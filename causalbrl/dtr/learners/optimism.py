"""UC-DTR's confidence sets and its optimistic backward induction, as kernels."""

import math
from typing import NamedTuple

import numpy as np

from causalbrl.dtr.learners.steps import count_conflicts, learning, planning
from causalbrl.dtr.learners.tallies import count_step, new_tallies
from causalbrl.dtr.tree import Tree, first_arm, first_child, subtree
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import inner_kernel, kernel
from causalbrl.numerics.optimism import best_expectation, enter_box, rank
from causalbrl.numerics.seeds import Stream

SLACK = 1e-9  # a ball that misses its box by less than this still touches it


class Knowledge(NamedTuple):
    """All that changes as a learner observes, starting with its tallies."""

    episodes: Floats
    visits: Floats  # N, from online episodes alone
    arrivals: Floats
    squares: Floats
    shrink: Floats  # by arm: 1/√N, or infinity where N = 0 and there is no ball
    conflict: Floats  # by arm: the episode at which its box was dropped, or 0
    centre: Floats  # by node: the empirical row
    lower: Floats  # by node: the causal bounds
    upper: Floats


class Workspace(NamedTuple):
    """A learner's settings, and the arrays that it plans in."""

    radius_factor: Floats  # by stage
    radius_log: Floats  # by stage
    best_end: int  # 1 to seek the outcome's high end, 0 for its low end
    value: Floats  # by node: its optimistic value, in [0, 1]
    q: Floats  # by arm
    order: Ints
    row: Floats
    stream: Stream


def new_knowledge(tree: Tree, lower: Floats, upper: Floats) -> Knowledge:
    arms, nodes = tree.arm_start[-1], tree.node_start[-1]
    return Knowledge(
        *new_tallies(tree), np.full(arms, np.inf), np.zeros(arms), np.zeros(nodes), lower, upper
    )


def new_workspace(tree: Tree, delta: float, minimize: bool, stream: Stream) -> Workspace:
    """The radii are those of the paper, with |S̄ₖ||X̄ₖ| the number of arms at stage k:

    ‖P − P̂‖₁ ≤ √(6 |Sₖ₊₁| log(2K |S̄ₖ||X̄ₖ| t / δ) / N)
    |E − Ê| ≤ √(2 log(2K |S||X| t / δ) / N), which is half the L1 distance of its two-entry row.
    """
    stages, widest = len(tree.treatments), tree.states.max()
    value = np.zeros(tree.node_start[-1])
    tree.rows(value, stages - 1)[:, int(not minimize)] = 1.0
    return Workspace(
        radius_factor=np.append(6.0 * tree.states[1:-1], 4 * 2.0),
        radius_log=np.log(2 * stages * np.diff(tree.arm_start) / delta),
        best_end=int(not minimize),
        value=value,
        q=np.zeros(tree.arm_start[-1]),
        order=np.zeros(widest, np.int64),
        row=np.zeros(widest),
        stream=stream,
    )


@inner_kernel
def unit_radius(space: Workspace, stage: int, log_time: float) -> float:
    """The L1 radius of a history seen once, before the episode whose number has this log."""
    return math.sqrt(space.radius_factor[stage] * (space.radius_log[stage] + log_time))


@planning.register
def _plan(known: Knowledge, tree: Tree, space: Workspace, root: int) -> None:
    log_time, last = math.log(known.episodes[0] + 1.0), len(tree.treatments) - 1
    for stage in range(last, -1, -1):
        unit, size = unit_radius(space, stage, log_time), tree.states[stage + 1]
        first, end = subtree(tree, root, stage)
        arm = first_arm(tree, stage, first)
        child = first_child(tree, stage, arm)
        for parent in range(first, end):
            best = 0.0
            for _ in range(tree.treatments[stage]):
                radius = unit * known.shrink[arm]
                if stage == last:  # with two entries, the greedy solution is one line
                    sought = child + space.best_end
                    q = min(known.centre[sought] + 0.5 * radius, known.upper[sought])
                else:
                    q = best_expectation(
                        space.value, known.centre, radius, known.lower, known.upper,
                        child, size, space.order, space.row,
                    )  # fmt: skip
                space.q[arm] = q + tree.barred[arm]
                best = max(best, space.q[arm])
                arm, child = arm + 1, child + size
            space.value[parent] = best


@learning.register
def _learn(known: Knowledge, tree: Tree, space: Workspace, path: Ints, outcome: float) -> None:
    """Online data are unconfounded, so a box that their ball no longer reaches is dropped."""
    node = path[0]
    for stage in range(len(tree.treatments)):
        arm, node = count_step(known, tree, stage, node, path, outcome)
        child, size = first_child(tree, stage, arm), tree.states[stage + 1]
        known.shrink[arm] = 1.0 / math.sqrt(known.visits[arm])
        is_inside = True
        for at in range(child, child + size):
            known.centre[at] = known.arrivals[at] / known.visits[arm]
            is_inside &= known.lower[at] <= known.centre[at] <= known.upper[at]
        if not is_inside and _misses_box(known, space, stage, arm, child, size):
            known.conflict[arm] = known.episodes[0]
            for at in range(child, child + size):
                known.lower[at], known.upper[at] = 0.0, 1.0


@count_conflicts.register
def _count_conflicts(known: Knowledge) -> int:
    count = 0
    for dropped_at in known.conflict:
        count += dropped_at > 0.0
    return count


@inner_kernel
def _misses_box(
    known: Knowledge, space: Workspace, stage: int, arm: int, child: int, size: int
) -> bool:
    for position in range(size):
        space.order[position] = position
    gap = enter_box(known.centre, known.lower, known.upper, child, size, space.order, space.row)
    radius = unit_radius(space, stage, math.log(known.episodes[0] + 1.0)) * known.shrink[arm]
    return gap > radius + SLACK


@kernel
def estimate_cautiously(
    tree: Tree, known: Knowledge, space: Workspace, stage: int, loss: Floats, out: Floats
) -> None:
    """Each arm's expected `loss` at the next node, with its empirical row moved into its box.

    Where that leaves a choice, as it does with no data, the largest loss is taken.
    """
    size = tree.states[stage + 1]
    for offset in range(len(out)):
        child = first_child(tree, stage, tree.arm_start[stage] + offset)
        rank(loss, child, size, space.order)
        enter_box(known.centre, known.lower, known.upper, child, size, space.order, space.row)
        out[offset] = 0.0
        for position in range(size):
            out[offset] += space.row[position] * loss[child + position]
