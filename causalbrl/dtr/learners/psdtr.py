"""The baselines: posterior sampling, and treatment by lot."""

import math
from typing import Any, NamedTuple

import numpy as np

from causalbrl.dtr.bounds import dtr_bounds
from causalbrl.dtr.design import DTR
from causalbrl.dtr.learners.base import Learner, checked_design
from causalbrl.dtr.learners.steps import learning, planning
from causalbrl.dtr.learners.tallies import Tallies, count_step, new_tallies
from causalbrl.dtr.tree import Tree, first_arm, first_child, subtree
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import inner_kernel
from causalbrl.numerics.sampling import dirichlet, log_gamma_draw, normal
from causalbrl.numerics.seeds import Stream, streams

PRIOR_SPREAD = 1 / 12  # the variance of a uniform outcome


class _Space(NamedTuple):
    samples: bool
    is_binary: bool
    best_end: int
    value: Floats  # by node
    row: Floats  # scratch, by node
    drawn: Floats
    q: Floats
    stream: Stream


class PSDTR(Learner):
    """Posterior sampling: for each patient, draw a model and follow its best regime.

    Each row has a flat Dirichlet prior, or a Normal-inverse-gamma one if the outcome is a number.
    `pooled` records are counted as if they were online episodes. That is wrong if they are
    confounded, and is here to show by how much.

    >>> dtr = cb.DTR([([], "X")], "Y", levels={"X": ["a", "b"]})
    >>> learner = cb.PSDTR(dtr, seed=0)
    >>> for _ in range(50):
    ...     treatment = learner.act({})
    ...     learner.observe({"X": treatment, "Y": treatment == "b"})
    >>> learner.regime().act({})
    'b'
    """

    _samples = True

    def __init__(
        self, dtr: DTR, *, pooled: Any = None, weights: str | None = None, seed: int | None = None
    ) -> None:
        checked_design(dtr, type(self).__name__)
        limits = None if pooled is None else dtr_bounds(dtr, pooled, weights)
        super().__init__(dtr if limits is None else limits.dtr)
        known = new_tallies(self.tree, limits and limits.rows(None))
        scratch = [np.zeros_like(known.arrivals) for _ in range(3)]
        settings = self._samples, dtr.scale.is_binary, int(not dtr.minimize)
        self._start(
            known, _Space._make([*settings, *scratch, self.tree.barred.copy(), streams(seed)])
        )

    def _expected(self, stage: int, gain: Floats) -> Floats:
        counts = self.tree.rows(self.known.arrivals, stage) + 1
        return (counts * self.tree.rows(gain, stage)).sum(axis=1) / counts.sum(axis=1)


class UniformDTR(PSDTR):
    """A plain trial: every treatment is assigned by lot, whatever has been learned.

    >>> cb.UniformDTR(cb.DTR([([], "X")], "Y", levels={"X": ["a", "b"]}))
    UniformDTR(0 episodes)
    """

    _samples = False


@planning.register
def _plan(known: Tallies, tree: Tree, space: _Space, root: int) -> None:
    last = len(tree.treatments) - 1
    for stage in range(last if space.samples else -1, -1, -1):
        first, end = subtree(tree, root, stage)
        for node in range(first, end):
            best = -math.inf
            for treatment in range(tree.treatments[stage]):
                arm = first_arm(tree, stage, node) + treatment
                child = first_child(tree, stage, arm)
                if stage < last:
                    _draw_row(known, space, child, child + tree.states[stage + 1])
                    q = 0.0
                    for at in range(child, child + tree.states[stage + 1]):
                        q += space.drawn[at] * space.value[at]
                else:
                    q = _draw_mean(known, space, arm, child)
                    q = q if space.best_end else 1.0 - q
                space.q[arm] = q + tree.barred[arm]
                best = max(best, space.q[arm])
            space.value[node] = best


@inner_kernel
def _draw_row(known: Tallies, space: _Space, first: int, last: int) -> None:
    for at in range(first, last):
        space.row[at] = known.arrivals[at] + 1.0
    dirichlet(space.stream, space.row, first, last, space.drawn)


@inner_kernel
def _draw_mean(known: Tallies, space: _Space, arm: int, child: int) -> float:
    """The Normal-inverse-gamma prior is worth one outcome at mid-range, of uniform spread."""
    if space.is_binary:
        _draw_row(known, space, child, child + 2)
        return space.drawn[child + 1]
    size = known.visits[arm] + 1.0
    mean = (known.arrivals[child + 1] + 0.5) / size
    scatter = PRIOR_SPREAD + max(known.squares[arm] + 0.25 - size * mean * mean, 0.0)
    variance = 0.5 * scatter * math.exp(-log_gamma_draw(space.stream, 0.5 * size))
    return min(max(mean + math.sqrt(variance / size) * normal(space.stream), 0.0), 1.0)


@learning.register
def _learn(known: Tallies, tree: Tree, space: _Space, path: Ints, outcome: float) -> None:
    node = path[0]
    for stage in range(len(tree.treatments)):
        node = count_step(known, tree, stage, node, path, outcome)[1]
