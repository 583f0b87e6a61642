"""Optimistic backward induction with each step solved by cvxpy."""

import math
from functools import cached_property

import numpy as np

from causalbrl.causal.rules import describe
from causalbrl.dtr.coding import Coding
from causalbrl.dtr.learners.optimism import Knowledge, Workspace, unit_radius
from causalbrl.dtr.learners.program import Constraints, OptimisticProgram, Row
from causalbrl.dtr.tree import Tree, first_arm, first_child, subtree
from causalbrl.errors import CausalBRLError, LimitError, ModelError
from causalbrl.numerics.arrays import Floats, Ints

MOST_CONSTRAINED_HISTORIES = 20_000


def row_of(tree: Tree, known: Knowledge, space: Workspace, arm: int) -> Row:
    stage = tree.stage_of(arm)
    child = first_child(tree, stage, arm)
    own = slice(child, child + tree.states[stage + 1])
    radius = unit_radius(space, stage, math.log(known.episodes[0] + 1)) * known.shrink[arm]
    values, centre, lower, upper = (
        array[own].copy() for array in (space.value, known.centre, known.lower, known.upper)
    )
    return Row(values, centre, float(radius), lower, upper)


class Programs:
    """One program for each size of row, and one for each history with constraints of its own."""

    def __init__(self, tree: Tree, coding: Coding, constraints: Constraints | None) -> None:
        self.tree, self.coding, self.constraints = tree, coding, constraints
        self.plain = {size: OptimisticProgram(size) for size in set(tree.states[1:].tolist())}
        self.constrained: dict[int, OptimisticProgram] = {}
        if constraints is None:
            return
        if tree.arm_start[-1] > MOST_CONSTRAINED_HISTORIES:
            raise LimitError(
                f"constraints= needs a program for each of {tree.arm_start[-1]:,} histories, past "
                f"the limit of {MOST_CONSTRAINED_HISTORIES:,}."
            )
        for arm in range(tree.arm_start[-1]):
            if (program := self.fresh(arm, constrained=True)).extra:
                self.constrained[arm] = program

    def fresh(self, arm: int, constrained: bool) -> OptimisticProgram:
        size = int(self.tree.states[self.tree.stage_of(arm) + 1])
        history = self.coding.history(self.tree.path_to(arm))
        return OptimisticProgram(
            size, self.constraints if constrained and size > 1 else None, history
        )

    def check_feasible(self, known: Knowledge, space: Workspace) -> None:
        for arm, program in self.constrained.items():
            if program.solve(row_of(self.tree, known, space, arm)) is None:
                raise ModelError(
                    f"At history {describe(program.history)}, no distribution meets both "
                    "constraints= and the bounds. Loosen the constraints there."
                )

    @cached_property
    def extents(self) -> Floats:
        """How far each constrained set reaches, both ways along one line. It tells sets apart."""
        ends = []
        for arm, program in self.constrained.items():
            size = int(self.tree.states[self.tree.stage_of(arm) + 1])
            line, free = np.sqrt(np.arange(size) / size), (np.zeros(size), np.ones(size))
            ends += [program.solve(Row(way, free[0], 2.0, *free)) for way in (line, -line)]
        return np.array(ends, float)

    def contradicted(self, known: Knowledge, space: Workspace, path: Ints) -> list[int]:
        """The arms along a path whose constraints the data now rule out."""
        arms = [self.tree.locate(path[:end].tolist()) for end in range(2, len(path) + 1, 2)]
        return [
            arm
            for arm in arms
            if arm in self.constrained
            and self.constrained[arm].solve(row_of(self.tree, known, space, arm)) is None
        ]

    def plan(self, known: Knowledge, space: Workspace, root: int, lifted: dict[int, int]) -> None:
        """As the compiled `plan`. Constraints do not apply at the `lifted` arms."""
        tree = self.tree
        for stage in reversed(range(len(tree.treatments))):
            for parent in range(*subtree(tree, root, stage)):
                arms = first_arm(tree, stage, parent) + np.arange(tree.treatments[stage])
                for arm in arms.tolist():
                    row = row_of(tree, known, space, arm)
                    own = None if arm in lifted else self.constrained.get(arm)
                    optimum = (own or self.plain[len(row.values)]).solve(row)
                    if optimum is None:
                        raise CausalBRLError(
                            "cvxpy found a feasible optimistic program infeasible."
                        )
                    space.q[arm] = optimum + tree.barred[arm]
                space.value[parent] = space.q[arms].max()
