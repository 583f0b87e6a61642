"""A learner's moves, as kernels. Stepping by hand and `run` both call these.

A learner has a `known`, which is a tuple of all the float arrays that observing changes, and a
`space`, which holds its settings, its `stream` and the array `q` that it plans into.
"""

from typing import Any

from causalbrl.dtr.tree import Tree, first_arm
from causalbrl.numerics.arrays import Ints
from causalbrl.numerics.jit import generic_kernel, kernel
from causalbrl.numerics.sampling import best_at_random


@generic_kernel
def planning(known: Any, tree: Tree, space: Any, root: int) -> None:
    """Fill in `space.q` for all that can follow a first state. By default, all arms tie."""


@generic_kernel
def learning(known: Any, tree: Tree, space: Any, path: Ints, outcome: float) -> None:
    """Count an episode: its path of states and treatments, and its outcome in [0, 1]."""


@generic_kernel
def count_conflicts(known: Any) -> int:
    """At how many histories the online data have contradicted the bounds."""
    return 0


@kernel
def plan(known: Any, tree: Tree, space: Any, root: int) -> None:
    planning(known, tree, space, root)


@kernel
def learn(known: Any, tree: Tree, space: Any, path: Ints, outcome: float) -> None:
    learning(known, tree, space, path, outcome)


@kernel
def choose(tree: Tree, space: Any, stage: int, node: int) -> int:
    """The planned treatment at a node, ties broken at random."""
    first = first_arm(tree, stage, node)
    return best_at_random(space.stream, space.q, first, tree.treatments[stage])
