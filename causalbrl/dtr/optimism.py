"""UC-DTR's confidence sets and its optimistic backward induction, as kernels."""

import math
from typing import NamedTuple

import numpy as np

from causalbrl.dtr.tree import Tree, first_arm, first_child
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import kernel
from causalbrl.numerics.optimism import best_expectation, enter_box, rank
from causalbrl.numerics.sampling import best_at_random
from causalbrl.numerics.seeds import Stream

SLACK = 1e-9  # a ball that misses its box by less than this still touches it


class Knowledge(NamedTuple):
    """All that changes as a learner observes. An arm's row is stored at its child nodes."""

    episodes: Floats  # one number
    visits: Floats  # by arm: N, from online episodes alone
    shrink: Floats  # by arm: 1/√N, or infinity where N = 0 and there is no ball
    conflict: Floats  # by arm: the episode at which its box was dropped, or 0
    arrivals: Floats  # by node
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
    blank = np.zeros(1), np.zeros(arms), np.full(arms, np.inf), np.zeros(arms)
    return Knowledge(*blank, np.zeros(nodes), np.zeros(nodes), lower, upper)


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


@kernel
def unit_radius(space: Workspace, stage: int, log_time: float) -> float:
    """The L1 radius of a history seen once, before the episode whose number has this log."""
    return math.sqrt(space.radius_factor[stage] * (space.radius_log[stage] + log_time))


@kernel
def subtree(tree: Tree, stage: int, node: int, later: int) -> tuple[int, int]:
    """The range of nodes at stage `later` that descend from a node."""
    width = 1
    for between in range(stage, later):
        width *= tree.treatments[between] * tree.states[between + 1]
    first = tree.node_start[later] + (node - tree.node_start[stage]) * width
    return first, first + width


@kernel
def plan(tree: Tree, known: Knowledge, space: Workspace, stage: int, node: int) -> None:
    """Fill in the optimistic values of a node and of all that can follow it."""
    log_time, last = math.log(known.episodes[0] + 1.0), len(tree.treatments) - 1
    for later in range(last, stage - 1, -1):
        unit, size = unit_radius(space, later, log_time), tree.states[later + 1]
        first, end = subtree(tree, stage, node, later)
        arm = first_arm(tree, later, first)
        child = first_child(tree, later, arm)
        for parent in range(first, end):
            best = 0.0
            for _ in range(tree.treatments[later]):
                radius = unit * known.shrink[arm]
                if later == last:  # with two entries, the greedy solution is one line
                    sought = child + space.best_end
                    q = min(known.centre[sought] + 0.5 * radius, known.upper[sought])
                else:
                    q = best_expectation(
                        space.value, known.centre, radius, known.lower, known.upper,
                        child, size, space.order, space.row,
                    )  # fmt: skip
                space.q[arm] = q
                best = max(best, q)
                arm, child = arm + 1, child + size
            space.value[parent] = best


@kernel
def choose(tree: Tree, space: Workspace, stage: int, node: int) -> int:
    """The planned treatment at a node, ties broken at random."""
    return best_at_random(
        space.stream, space.q, first_arm(tree, stage, node), tree.treatments[stage]
    )


@kernel
def learn(tree: Tree, known: Knowledge, space: Workspace, path: Ints, outcome: float) -> None:
    """Count an episode: its path of states and treatments, and its outcome in [0, 1].

    Online data are unconfounded, so a box that their ball no longer reaches is dropped for good.
    """
    known.episodes[0] += 1.0
    node, last = path[0], len(tree.treatments) - 1
    for stage in range(last + 1):
        arm = first_arm(tree, stage, node) + path[2 * stage + 1]
        child, size = first_child(tree, stage, arm), tree.states[stage + 1]
        if stage == last:
            known.arrivals[child] += 1.0 - outcome
            known.arrivals[child + 1] += outcome
        else:
            node = child + path[2 * stage + 2]
            known.arrivals[node] += 1.0
        known.visits[arm] += 1.0
        known.shrink[arm] = 1.0 / math.sqrt(known.visits[arm])
        is_inside = True
        for at in range(child, child + size):
            known.centre[at] = known.arrivals[at] / known.visits[arm]
            is_inside &= known.lower[at] <= known.centre[at] <= known.upper[at]
        if not is_inside and _misses_box(known, space, stage, arm, child, size):
            known.conflict[arm] = known.episodes[0]
            for at in range(child, child + size):
                known.lower[at], known.upper[at] = 0.0, 1.0


@kernel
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
