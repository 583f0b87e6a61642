"""The tree of every possible history, in flat arrays.

Stage k's nodes are the arms of stage k − 1, each followed by every state; its arms are its nodes,
each followed by every treatment. One more tier of nodes ends the tree: the outcome's low and high
ends, so that a mean outcome is a row of probabilities like any other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalbrl.causal.rules import Seen
from causalbrl.dtr.coding import Coding
from causalbrl.errors import LimitError
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import kernel

MOST_HISTORIES = 10_000_000


class Tree(NamedTuple):
    states: Ints  # by stage, then 2 for the outcome
    treatments: Ints  # by stage
    node_start: Ints  # by stage, the outcome's tier included, then the total
    arm_start: Ints  # by stage, then the total
    barred: Floats  # by arm: 0, or −∞ if its treatment is not available there

    def nodes(self, stage: int) -> slice:
        return slice(self.node_start[stage], self.node_start[stage + 1])

    def arms(self, stage: int) -> slice:
        return slice(self.arm_start[stage], self.arm_start[stage + 1])

    def rows(self, by_node: Floats, stage: int) -> Floats:
        """A view (arms, next states) of what follows each arm of a stage."""
        return by_node[self.nodes(stage + 1)].reshape(-1, self.states[stage + 1])

    def locate(self, path: Sequence[int]) -> int:
        """The node (odd length) or arm (even length) that a path ends at."""
        index, sizes = 0, (self.states, self.treatments)
        for position, number in enumerate(path):
            index = index * sizes[position % 2].item(position // 2) + number
        return index + (self.arm_start, self.node_start)[len(path) % 2].item((len(path) - 1) // 2)

    def stage_of(self, arm: int) -> int:
        return int(np.searchsorted(self.arm_start, arm, side="right")) - 1

    def path_to(self, arm: int) -> list[int]:
        stage = self.stage_of(arm)
        sizes = np.column_stack([self.states[: stage + 1], self.treatments[: stage + 1]]).ravel()
        return [int(step) for step in np.unravel_index(arm - self.arm_start[stage], sizes)]


def build_tree(coding: Coding) -> Tree:
    shapes, nodes, arms = coding.shapes, [], [1]
    for shape in shapes:
        nodes.append(arms[-1] * shape.states)
        arms.append(nodes[-1] * shape.treatments)
    if arms[-1] > MOST_HISTORIES:
        raise LimitError(
            f"This design has {arms[-1]:,} possible histories, past the limit of "
            f"{MOST_HISTORIES:,}. Use fewer stages, covariates or levels."
        )
    tree = Tree(
        np.array([*(shape.states for shape in shapes), 2]),
        np.array([shape.treatments for shape in shapes]),
        np.cumsum([0, *nodes, 2 * arms[-1]]),
        np.cumsum([0, *arms[1:]]),
        np.zeros(sum(arms[1:])),
    )
    for stage in coding.restricted:
        variables = coding.seen_before(stage)
        codes = np.unravel_index(np.arange(nodes[stage]), [1, *map(len, variables)])[1:]
        columns = {v.name: Seen(own, v.decode) for v, own in zip(variables, codes, strict=True)}
        is_available = coding.available_at(stage, columns, nodes[stage]).ravel()
        tree.barred[tree.arms(stage)] = np.where(is_available, 0.0, -np.inf)
    return tree


@kernel
def first_arm(tree: Tree, stage: int, node: int) -> int:
    return tree.arm_start[stage] + (node - tree.node_start[stage]) * tree.treatments[stage]


@kernel
def first_child(tree: Tree, stage: int, arm: int) -> int:
    return tree.node_start[stage + 1] + (arm - tree.arm_start[stage]) * tree.states[stage + 1]


@kernel
def subtree(tree: Tree, root: int, stage: int) -> tuple[int, int]:
    """The range of a stage's nodes that descend from a first state."""
    width = 1
    for earlier in range(stage):
        width *= tree.treatments[earlier] * tree.states[earlier + 1]
    first = tree.node_start[stage] + root * width
    return first, first + width
