"""Trials of a learner in a structural causal model.

A learner sees only the history, so drawing each next state from its distribution given the
history and the assigned treatments is the same as drawing the hidden variables themselves.
"""

from typing import NamedTuple

import numpy as np

from causalbrl.causal.scm import SCM
from causalbrl.dtr.optimism import Knowledge, Workspace, choose, learn, plan
from causalbrl.dtr.tree import Tree, first_arm, first_child
from causalbrl.dtr.truth import Truth
from causalbrl.dtr.ucdtr import UCDTR
from causalbrl.experiments.trials import DONE, STOP, Batch, restore
from causalbrl.numerics.arrays import Floats, Indices, Ints
from causalbrl.numerics.jit import kernel
from causalbrl.numerics.sampling import pick
from causalbrl.numerics.seeds import Stream


class _World(NamedTuple):
    chance: Floats  # by node
    shortfall: Floats  # by arm
    atom_start: Indices  # by arm of the last stage
    atom_chance: Floats
    atom_value: Floats  # scaled to [0, 1]


class LearnerTrials:
    def __init__(self, learner: UCDTR, scm: SCM) -> None:
        truth = Truth(scm, learner.dtr)
        self.learner, self.model_error = learner, truth.best_value.error
        self.world = _World(truth.chance, truth.shortfall, *truth.outcome_atoms())

    def __call__(self, batch: Batch) -> None:
        learner = self.learner
        path = np.zeros(2 * len(learner.dtr.stages), np.int64)
        if learner.solver == "greedy":
            own = learner.copy()
            _run(batch, self.world, own.tree, own.known, own.space, learner.known, path)
        else:
            for trial in range(len(batch.total_reward)):
                self._run_in_python(batch, trial, path)
        low, high = learner.dtr.scale.range
        batch.total_reward[:] = low * batch.checkpoints[-1] + (high - low) * batch.total_reward

    def _run_in_python(self, batch: Batch, trial: int, path: Ints) -> None:
        own, (nature, stream), regret = self.learner.copy(), batch.streams[trial], 0.0
        own.space.stream[:] = stream
        for checkpoint, episodes in enumerate(np.diff(batch.checkpoints, prepend=0)):
            for _ in range(episodes):
                if batch.signals[STOP]:
                    return
                path[0] = pick(nature, self.world.chance, 0, own.tree.states[0])
                own.plan(0, int(path[0]))
                outcome, shortfall = _treat(self.world, own.tree, own.space, nature, path)
                own.learn(path, outcome)
                regret += shortfall
                batch.total_reward[trial] += outcome
                batch.signals[DONE] += 1
            batch.curve[trial, checkpoint] = regret
        batch.conflicts[trial] = len(own.conflicts)


@kernel
def _treat(
    world: _World, tree: Tree, space: Workspace, nature: Stream, path: Ints
) -> tuple[float, float]:
    """Follow the plan from path[0], filling in the path. Returns the outcome and the shortfall."""
    node, shortfall, last = path[0], 0.0, len(tree.treatments) - 1
    for stage in range(last + 1):
        path[2 * stage + 1] = choose(tree, space, stage, node)
        arm = first_arm(tree, stage, node) + path[2 * stage + 1]
        shortfall += world.shortfall[arm]
        if stage < last:
            child = first_child(tree, stage, arm)
            node = pick(nature, world.chance, child, child + tree.states[stage + 1])
            path[2 * stage + 2] = node - child
    leaf = arm - tree.arm_start[last]
    first, end = int(world.atom_start[leaf]), int(world.atom_start[leaf + 1])
    return world.atom_value[pick(nature, world.atom_chance, first, end)], shortfall


@kernel
def _run(
    batch: Batch,
    world: _World,
    tree: Tree,
    known: Knowledge,
    space: Workspace,
    fresh: Knowledge,
    path: Ints,
) -> None:
    for trial in range(len(batch.total_reward)):
        for part in range(len(known)):
            restore(known[part], fresh[part])
        nature, space.stream[0] = batch.streams[trial, 0], batch.streams[trial, 1, 0]
        regret, total, episode = 0.0, 0.0, 0
        for checkpoint in range(len(batch.checkpoints)):
            while episode < batch.checkpoints[checkpoint]:
                if batch.signals[STOP]:
                    return
                path[0] = pick(nature, world.chance, 0, tree.states[0])
                plan(tree, known, space, 0, path[0])
                outcome, shortfall = _treat(world, tree, space, nature, path)
                learn(tree, known, space, path, outcome)
                regret, total, episode = regret + shortfall, total + outcome, episode + 1
                batch.signals[DONE] += 1
            batch.curve[trial, checkpoint] = regret
        batch.total_reward[trial] = total
        for dropped_at in known.conflict:
            batch.conflicts[trial] += dropped_at > 0.0
