"""UC-DTR and UCᶜ-DTR, of Zhang and Bareinboim (2019)."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from causalbrl.causal.rules import describe
from causalbrl.dtr import optimism
from causalbrl.dtr.bounds import DTRBounds
from causalbrl.dtr.boxes import bounds_for, boxes
from causalbrl.dtr.coding import look_up
from causalbrl.dtr.design import DTR
from causalbrl.dtr.regime import Regime
from causalbrl.dtr.tree import build_tree, first_arm
from causalbrl.errors import DataError, ModelError
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Ints
from causalbrl.numerics.jit import Bound
from causalbrl.numerics.seeds import streams
from causalbrl.records.levels import Label

if TYPE_CHECKING:
    from causalbrl.dtr.program import Constraints
    from causalbrl.dtr.reference import Programs


@dataclass(frozen=True)
class Conflict:
    """Online data contradicted the "bounds" or "constraints" at a history, which lost them."""

    history: Mapping[str, Label]
    episode: int
    dropped: str


class UCDTR:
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
        if not isinstance(dtr, DTR):
            raise ModelError(f"UCDTR takes a cb.DTR, not {type(dtr).__name__}.")
        if not (constraints is None or callable(constraints)):
            raise ModelError("constraints= takes a function of (p, history) that returns a list.")
        self.delta = arguments.real("delta", delta, 0, 1, strict=True)
        arguments.option("solver", solver, ("auto", "cvxpy"))
        self.solver = "cvxpy" if solver == "cvxpy" or constraints is not None else "greedy"
        self.bounds = None if bounds is None else bounds_for(dtr, bounds)
        self.dtr = dtr if self.bounds is None else self.bounds.dtr
        self.coding = self.dtr.coding()
        self.tree = build_tree(self.coding.shapes)
        rows = None if self.bounds is None else self.bounds.rows(1 - self.delta if widen else None)
        self.known = optimism.new_knowledge(self.tree, *boxes(self.tree, rows))
        self.space = optimism.new_workspace(self.tree, self.delta, self.dtr.minimize, streams(seed))
        self._plan = Bound(optimism.plan, self.tree, self.known, self.space)
        self._choose = Bound(optimism.choose, self.tree, self.space)
        self._learn = Bound(optimism.learn, self.tree, self.known, self.space)
        self._lifted: dict[int, int] = {}  # arm -> the episode that contradicted its constraints
        self._programs = self._state_programs(constraints) if self.solver == "cvxpy" else None

    def _state_programs(self, constraints: "Constraints | None") -> "Programs":
        from causalbrl.dtr.reference import Programs

        programs = Programs(self.tree, self.coding, constraints)
        programs.check_feasible(self.known, self.space)
        return programs

    def act(self, history: Mapping[str, Label]) -> Label:
        """The next treatment for a patient, given all that has been seen and done so far."""
        stage, node = self._decision(history)
        self.plan(stage, node)
        return self.coding.treatments[stage][self._choose.call(stage, node)]

    def observe(self, episode: Mapping[str, Label]) -> None:
        """Learn from one patient's whole record. A refused one leaves the learner as it was.

        The treatments must have been assigned, by `act` or by chance; confounded records belong in
        `bounds`.
        """
        self.coding.treatments_given(episode)
        path = self.coding.path(episode, 2 * len(self.dtr.stages))
        scale = self.dtr.scale
        self.learn(np.array(path, np.int64), scale.share(look_up(episode, scale.name)))

    def q_values(self, history: Mapping[str, Label]) -> dict[Label, float]:
        """The optimistic mean outcome of each treatment that could come next."""
        stage, node = self._decision(history)
        self.plan(stage, node)
        labels, first = self.coding.treatments[stage].labels, first_arm(self.tree, stage, node)
        gain = self.space.q[first : first + len(labels)]
        outcomes = self.dtr.scale.unscaled(1 - gain if self.dtr.minimize else gain)
        return dict(zip(labels, outcomes.tolist(), strict=True))

    def program(self, history: Mapping[str, Label]) -> Any:
        """The `cvxpy.Problem` of a history that ends in a treatment, with today's numbers in it.

        Its objective is the optimistic value, scaled so that 0 is the worst outcome and 1 the best.
        It is a copy: solving or changing it does not touch the learner.
        """
        from causalbrl.dtr.reference import Programs, row_of

        given = self.coding.treatments_given(history)
        if given == 0:
            raise DataError(f"Each program follows a treatment: add {self.dtr.treatments[0]!r}.")
        path = self.coding.path(history, 2 * given)
        self.plan(given - 1, self.tree.locate(path[:-1]))
        arm = self.tree.locate(path)
        programs = self._programs or Programs(self.tree, self.coding, None)
        program = programs.fresh(arm, constrained=arm not in self._lifted)
        return program.set(row_of(self.tree, self.known, self.space, arm))

    def regime(self) -> Regime:
        """The best regime by the data so far, kept within the bounds, with no optimism.

        A treatment that was never tried counts at its worst.
        """
        loss, choices = 1 - self.space.value, []
        for stage in reversed(range(len(self.dtr.stages))):
            expected = np.empty(np.diff(self.tree.arm_start)[stage])
            optimism.estimate_cautiously(self.tree, self.known, self.space, stage, loss, expected)
            expected = expected.reshape(-1, self.tree.treatments[stage])
            loss[self.tree.nodes(stage)] = expected.min(axis=1)
            choices.append(expected.argmin(axis=1))
        return Regime(self.dtr, choices[::-1])

    @property
    def episodes(self) -> int:
        return int(self.known.episodes[0])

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

    def copy(self) -> Self:
        """A learner that goes on exactly as this one would, and independently of it."""
        unchanging = self.dtr, self.bounds, self.coding, self.tree, self._programs
        return copy.deepcopy(self, {id(part): part for part in unchanging})

    def plan(self, stage: int, node: int) -> None:
        """Fill in the optimistic values below a node of the tree, with the chosen solver."""
        if self._programs is None:
            self._plan.call(stage, node)
        else:
            self._programs.plan(self.known, self.space, stage, node, self._lifted)

    def learn(self, path: Ints, outcome: float) -> None:
        """Count an episode that is already coded and scaled."""
        self._learn.call(path, outcome)
        if self._programs is not None:
            for arm in self._programs.contradicted(self.known, self.space, path):
                self._lifted.setdefault(arm, self.episodes)

    def _decision(self, history: Mapping[str, Label]) -> tuple[int, int]:
        stage = self.coding.treatments_given(history)
        if stage == len(self.dtr.stages):
            raise DataError(
                f"The history {describe(history)} already has every treatment. Add the outcome "
                "and pass it to observe."
            )
        return stage, self.tree.locate(self.coding.path(history, 2 * stage + 1))

    def __repr__(self) -> str:
        return (
            f"UCDTR({'no' if self.bounds is None else 'with'} bounds, delta={self.delta:g}, "
            f"solver={self.solver}; {self.episodes:,} episodes, {len(self.conflicts)} conflicts)"
        )
