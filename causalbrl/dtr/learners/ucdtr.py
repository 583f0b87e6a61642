"""UC-DTR and UCᶜ-DTR, of Zhang and Bareinboim (2019)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from causalbrl.dtr.bounds import DTRBounds
from causalbrl.dtr.design import DTR
from causalbrl.dtr.learners import optimism
from causalbrl.dtr.learners.base import Learner, checked_design
from causalbrl.dtr.learners.boxes import bounds_for, boxes
from causalbrl.dtr.tree import first_arm
from causalbrl.errors import DataError, ModelError
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.seeds import streams
from causalbrl.records.levels import Label

if TYPE_CHECKING:
    from causalbrl.dtr.learners.program import Constraints
    from causalbrl.dtr.learners.reference import Programs


@dataclass(frozen=True)
class Conflict:
    """Online data contradicted the "bounds" or "constraints" at a history, which lost them."""

    history: Mapping[str, Label]
    episode: int
    dropped: str


class UCDTR(Learner):
    """Learns a regime online, by acting on the best model that its data leave plausible.

    With `bounds` from `dtr_bounds` it is UCᶜ-DTR, and rules out models that the records rule out.
    It widens them to hold with chance 1 − `delta`; widen=False trusts them as they are, which is
    safe only if the records' frequencies are exact.

    `constraints(p, history)` returns more cvxpy constraints on the distribution p of what follows
    a history: the next stage's joint covariates, or at the end the outcome's (low, high) ends.

    >>> dtr = cb.DTR([(["S"], "X")], "Y", levels={"S": ["young", "old"], "X": ["a", "b"]})
    >>> learner = cb.UCDTR(dtr, seed=0)
    >>> for _ in range(300):
    ...     treatment = learner.act({"S": "old"})
    ...     learner.observe({"S": "old", "X": treatment, "Y": treatment == "b"})
    >>> learner.regime().act({"S": "old"})
    'b'
    """

    def __init__(
        self,
        dtr: DTR,
        bounds: DTRBounds | None = None,
        delta: float = 0.05,
        solver: str = "auto",
        constraints: "Constraints | None" = None,
        *,
        widen: bool = True,
        seed: int | None = None,
    ) -> None:
        checked_design(dtr, "UCDTR")
        if not (constraints is None or callable(constraints)):
            raise ModelError("constraints= takes a function of (p, history) that returns a list.")
        self.delta = arguments.real("delta", delta, 0, 1, strict=True)
        arguments.option("solver", solver, ("auto", "cvxpy"))
        self.solver = "cvxpy" if solver == "cvxpy" or constraints is not None else "greedy"
        self.bounds = None if bounds is None else bounds_for(dtr, bounds)
        self.is_compiled = self.solver == "greedy"
        super().__init__(dtr if self.bounds is None else self.bounds.dtr)
        rows = None if self.bounds is None else self.bounds.rows(1 - self.delta if widen else None)
        self._start(
            optimism.new_knowledge(self.tree, *boxes(self.tree, rows)),
            optimism.new_workspace(self.tree, self.delta, self.dtr.minimize, streams(seed)),
        )
        self._lifted: dict[int, int] = {}  # arm -> the episode that contradicted its constraints
        self._programs = self._state_programs(constraints) if self.solver == "cvxpy" else None

    def _state_programs(self, constraints: "Constraints | None") -> "Programs":
        from causalbrl.dtr.learners.reference import Programs

        programs = Programs(self.tree, self.coding, constraints)
        programs.check_feasible(self.known, self.space)
        return programs

    def q_values(self, history: Mapping[str, Label]) -> dict[Label, float]:
        """The optimistic mean outcome of each treatment that could come next."""
        stage, node = self._planned_for(history)
        labels, first = self.coding.treatments[stage].labels, first_arm(self.tree, stage, node)
        gain = self.space.q[first : first + len(labels)]
        outcomes = self.dtr.scale.unscaled(1 - gain if self.dtr.minimize else gain)
        pairs = zip(labels, outcomes.tolist(), strict=True)
        return {label: outcome for label, outcome in pairs if math.isfinite(outcome)}

    def program(self, history: Mapping[str, Label]) -> Any:
        """The `cvxpy.Problem` of a history that ends in a treatment, with today's numbers in it.

        Its objective is the optimistic value, scaled so that 0 is the worst outcome and 1 the best.
        It is a copy: solving or changing it does not touch the learner.
        """
        from causalbrl.dtr.learners.reference import Programs, row_of

        given = self.coding.treatments_given(history)
        if given == 0:
            raise DataError(f"Each program follows a treatment: add {self.dtr.treatments[0]!r}.")
        path = self.coding.path(history, 2 * given)
        self._plan_from(path[0])
        arm = self.tree.locate(path)
        programs = self._programs or Programs(self.tree, self.coding, None)
        program = programs.fresh(arm, constrained=arm not in self._lifted)
        return program.set(row_of(self.tree, self.known, self.space, arm))

    def _expected(self, stage: int, gain: Floats) -> Floats:
        """Kept within the bounds. A treatment that was never tried counts at its worst."""
        loss = np.empty(np.diff(self.tree.arm_start)[stage])
        optimism.estimate_cautiously(self.tree, self.known, self.space, stage, -gain, loss)
        return -loss

    @property
    def conflicts(self) -> list[Conflict]:
        """Where the online data have contradicted the bounds or the constraints, in order."""
        dropped = self.known.conflict
        found = [(int(dropped[arm]), int(arm), "bounds") for arm in np.flatnonzero(dropped)]
        found += [(episode, arm, "constraints") for arm, episode in self._lifted.items()]
        return [
            Conflict(self.coding.history(self.tree.path_to(arm)), episode, what)
            for episode, arm, what in sorted(found)
        ]

    def _unchanging(self) -> list[Any]:
        return [*super()._unchanging(), self.bounds, self._programs]

    def _plan_from(self, root: int) -> None:
        if self._programs is None:
            super()._plan_from(root)
        else:
            self._programs.plan(self.known, self.space, root, self._lifted)

    def _count(self, path: Ints, outcome: float) -> None:
        super()._count(path, outcome)
        if self._programs is not None:
            for arm in self._programs.contradicted(self.known, self.space, path):
                self._lifted.setdefault(arm, self.episodes)

    def __repr__(self) -> str:
        return (
            f"UCDTR({'no' if self.bounds is None else 'with'} bounds, delta={self.delta:g}, "
            f"solver={self.solver}; {self.episodes:,} episodes, {len(self.conflicts)} conflicts)"
        )
