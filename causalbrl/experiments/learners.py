"""Trials of a learner in a structural causal model.

A learner sees only the history, so drawing each next state from its distribution given the
history and the assigned treatments is the same as drawing the hidden variables themselves.
"""

from typing import Any, NamedTuple

import numpy as np

from causalbrl.causal.scm import SCM
from causalbrl.dtr.design import DTR
from causalbrl.dtr.learners.base import Learner
from causalbrl.dtr.learners.steps import choose, count_conflicts, learning, planning
from causalbrl.dtr.learners.ucdtr import UCDTR
from causalbrl.dtr.tree import Tree, first_arm, first_child
from causalbrl.dtr.truth import Truth
from causalbrl.errors import ModelError
from causalbrl.experiments.stepping import fresh_copy
from causalbrl.experiments.trials import DONE, STOP, Batch, restore
from causalbrl.numerics.arrays import Floats, Indices, Ints
from causalbrl.numerics.jit import Bound, kernel
from causalbrl.numerics.sampling import pick
from causalbrl.numerics.seeds import Stream


class _World(NamedTuple):
    chance: Floats  # by node
    shortfall: Floats  # by arm
    atom_start: Indices  # by arm of the last stage
    atom_chance: Floats
    atom_value: Floats  # scaled to [0, 1]


def is_learner(learner: Any) -> bool:
    return all(callable(getattr(learner, name, None)) for name in ("act", "observe"))


class Settled(SCM):
    """An SCM for the length of one experiment, in which each design's truth is found only once."""

    def __init__(self, scm: SCM) -> None:
        vars(self).update(vars(scm))
        self._found: list[tuple[DTR, Truth, _World]] = []

    def of(self, dtr: DTR) -> tuple[Truth, _World]:
        for design, truth, world in self._found:
            if design.is_same(dtr):
                return truth, world
        truth = Truth(self, dtr)
        world = _World(truth.chance, truth.shortfall, *truth.outcome_atoms())
        self._found.append((dtr, truth, world))
        return truth, world


def settled(scm: SCM) -> Settled:
    return scm if isinstance(scm, Settled) else Settled(scm)


class LearnerTrials:
    def __init__(self, learner: Any, scm: SCM) -> None:
        if not isinstance(getattr(learner, "dtr", None), DTR):
            raise ModelError(
                f"A learner needs act(history), observe(episode) and its cb.DTR as the attribute "
                f"dtr, but {type(learner).__name__} has no such attribute."
            )
        self.truth, self.world = settled(scm).of(learner.dtr)
        self.learner, self.model_error = learner, self.truth.best_value.error
        # A subclass may have changed how it acts, and is then run as it is written.
        self.is_compiled = (
            isinstance(learner, Learner)
            and learner.is_compiled
            and all(
                getattr(type(learner), name).__module__.startswith("causalbrl.")
                for name in ("act", "observe")
            )
        )

    def __call__(self, batch: Batch) -> None:
        if self.is_compiled:
            own, path = self.learner.copy(), np.zeros(2 * len(self.truth.dtr.stages), np.int64)
            fresh = *self.learner.known, self.learner.space.q  # a plan may outlast an episode
            _run(batch, self.world, own.tree, own.known, own.space, fresh, path)
        else:
            for trial in range(len(batch.total_reward)):
                self._run_in_python(batch, trial)
        low, high = self.truth.dtr.scale.range
        batch.total_reward[:] = low * batch.checkpoints[-1] + (high - low) * batch.total_reward

    def _run_in_python(self, batch: Batch, trial: int) -> None:
        (nature, stream), regret = batch.streams[trial], 0.0
        own = fresh_copy(self.learner, int(stream[0]))
        if isinstance(own, Learner):
            own.space.stream[:] = stream  # the one that the compiled loop would use
        respond = Bound(_respond, self.world, self.truth.tree, nature)
        for checkpoint, episodes in enumerate(np.diff(batch.checkpoints, prepend=0)):
            for _ in range(episodes):
                if batch.signals[STOP]:
                    return
                outcome, shortfall = self._episode(own, nature, respond)
                regret += shortfall
                batch.total_reward[trial] += outcome
                batch.signals[DONE] += 1
            batch.curve[trial, checkpoint] = regret
        batch.conflicts[trial] = len(own.conflicts) if isinstance(own, UCDTR) else 0

    def _episode(self, learner: Any, nature: Stream, respond: Bound) -> tuple[float, float]:
        coding, tree, scale = self.truth.coding, self.truth.tree, self.truth.dtr.scale
        path, shortfall = [pick(nature, self.world.chance, 0, tree.states[0])], 0.0
        for stage, levels in enumerate(coding.treatments):
            history = coding.history(path)
            path.append(levels.code(learner.act(dict(history))))
            coding.check_available(stage, history, path[-1])
            arm = tree.locate(path)
            state, outcome = respond.call(stage, arm)
            shortfall += self.world.shortfall[arm]
            path.append(state)
        learner.observe(coding.history(path[:-1]) | {scale.name: scale.label(outcome)})
        return outcome, shortfall


@kernel
def _respond(world: _World, tree: Tree, nature: Stream, stage: int, arm: int) -> tuple[int, float]:
    """What follows a treatment: the next state or, after the last, the outcome."""
    if stage + 1 < len(tree.treatments):
        child = first_child(tree, stage, arm)
        return pick(nature, world.chance, child, child + tree.states[stage + 1]) - child, 0.0
    leaf = arm - tree.arm_start[stage]
    first, end = int(world.atom_start[leaf]), int(world.atom_start[leaf + 1])
    return 0, world.atom_value[pick(nature, world.atom_chance, first, end)]


@kernel
def _run(
    batch: Batch, world: _World, tree: Tree, known: Any, space: Any, fresh: Any, path: Ints
) -> None:
    for trial in range(len(batch.total_reward)):
        for part in range(len(known)):
            restore(known[part], fresh[part])
        restore(space.q, fresh[len(known)])
        nature, space.stream[0] = batch.streams[trial, 0], batch.streams[trial, 1, 0]
        regret, total, episode = 0.0, 0.0, 0
        for checkpoint in range(len(batch.checkpoints)):
            while episode < batch.checkpoints[checkpoint]:
                if batch.signals[STOP]:
                    return
                node = state = pick(nature, world.chance, 0, tree.states[0])
                planning(known, tree, space, node)
                outcome = 0.0
                for stage in range(len(tree.treatments)):
                    path[2 * stage], path[2 * stage + 1] = state, choose(tree, space, stage, node)
                    arm = first_arm(tree, stage, node) + path[2 * stage + 1]
                    regret += world.shortfall[arm]
                    state, outcome = _respond(world, tree, nature, stage, arm)
                    node = first_child(tree, stage, arm) + state
                learning(known, tree, space, path, outcome)
                total, episode = total + outcome, episode + 1
                batch.signals[DONE] += 1
            batch.curve[trial, checkpoint] = regret
        batch.total_reward[trial] = total
        batch.conflicts[trial] = count_conflicts(known)
