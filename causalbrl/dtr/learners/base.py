"""What all learners share: histories in, treatments out."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from causalbrl.causal.rules import describe
from causalbrl.dtr.coding import look_up
from causalbrl.dtr.design import DTR
from causalbrl.dtr.learners import steps
from causalbrl.dtr.regime import Regime
from causalbrl.dtr.tree import build_tree
from causalbrl.errors import DataError, ModelError
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import Bound
from causalbrl.numerics.seeds import streams
from causalbrl.records.levels import Label


class Learner:
    is_compiled = True

    def __init__(self, dtr: DTR) -> None:
        if dtr.early_exit or dtr.exits:
            raise ModelError(
                "A learner follows each patient to the last stage. Give leaving a value among the "
                "covariates, and use available= to allow one treatment after it."
            )
        self.dtr, self.coding = dtr, dtr.coding()
        self.tree = build_tree(self.coding)

    def _start(self, known: Any, space: Any) -> None:
        self.known, self.space = known, space
        self._plan = Bound(steps.plan, known, self.tree, space)
        self._choose = Bound(steps.choose, self.tree, space)
        self._learn = Bound(steps.learn, known, self.tree, space)
        self._planned = -1  # the first state whose plan is current

    def act(self, history: Mapping[str, Label]) -> Label:
        """The next treatment for a patient, given all that has been seen and done so far."""
        stage, node = self._planned_for(history)
        return self.coding.treatments[stage][self._choose.call(stage, node)]

    def observe(self, episode: Mapping[str, Label]) -> None:
        """Learn from one patient's whole record. A refused one leaves the learner as it was.

        The treatments must have been assigned, by `act` or by chance, and not chosen by anyone who
        saw more than the history.
        """
        self.coding.treatments_given(episode)
        path, scale = self.coding.path(episode, 2 * len(self.dtr.stages)), self.dtr.scale
        for stage in self.coding.restricted:
            self.coding.check_available(
                stage, self.coding.history(path[: 2 * stage + 1]), path[2 * stage + 1]
            )
        self._count(np.array(path, np.int64), scale.share(look_up(episode, scale.name)))

    def regime(self) -> Regime:
        """The best regime by the data so far, with no optimism."""
        gain, choices = np.zeros(self.tree.node_start[-1]), []
        self.tree.rows(gain, len(self.dtr.stages) - 1)[:, int(not self.dtr.minimize)] = 1.0
        for stage in reversed(range(len(self.dtr.stages))):
            expected = self._expected(stage, gain) + self.tree.barred[self.tree.arms(stage)]
            expected = expected.reshape(-1, self.tree.treatments[stage])
            gain[self.tree.nodes(stage)] = expected.max(axis=1)
            choices.append(expected.argmax(axis=1))
        return Regime(self.dtr, choices[::-1])

    def _expected(self, stage: int, gain: Floats) -> Floats:
        """For each arm of a stage, the estimated `gain` of the node that follows."""
        raise NotImplementedError

    @property
    def episodes(self) -> int:
        return int(self.known.episodes[0])

    def copy(self) -> Self:
        """A learner that goes on exactly as this one would, and independently of it."""
        return copy.deepcopy(self, {id(part): part for part in self._unchanging()})

    def reseed(self, seed: int | None) -> None:
        self.space.stream[:] = streams(seed)

    def _unchanging(self) -> list[Any]:
        return [self.dtr, self.coding, self.tree]

    def _plan_from(self, root: int) -> None:
        """Value every arm that can follow a first state."""
        self._plan.call(root)

    def _count(self, path: Ints, outcome: float) -> None:
        """Count an episode that is already coded and scaled."""
        self._planned = -1
        self._learn.call(path, outcome)

    def _planned_for(self, history: Mapping[str, Label]) -> tuple[int, int]:
        """The stage and node that a history has reached. Its later stages keep to one plan."""
        stage = self.coding.treatments_given(history)
        if stage == len(self.dtr.stages):
            raise DataError(
                f"The history {describe(history)} already has every treatment. Add the outcome "
                "and pass it to observe."
            )
        path = self.coding.path(history, 2 * stage + 1)
        if stage == 0 or path[0] != self._planned:
            self._plan_from(path[0])
            self._planned = path[0]
        return stage, self.tree.locate(path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.episodes:,} episodes)"


def checked_design(dtr: DTR, learner: str) -> DTR:
    if not isinstance(dtr, DTR):
        raise ModelError(f"{learner} takes a cb.DTR, not {type(dtr).__name__}.")
    return dtr
