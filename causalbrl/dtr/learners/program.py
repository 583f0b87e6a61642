"""The optimistic program of UCᶜ-DTR, stated in cvxpy. The compiled greedy step must equal it."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp

from causalbrl.causal.rules import describe
from causalbrl.causal.watching import ask
from causalbrl.errors import CausalBRLError, ModelError
from causalbrl.numerics.arrays import Floats
from causalbrl.records.levels import Label

Constraints = Callable[[Any, Mapping[str, Label]], Sequence[Any]]
_LISTS = list, tuple, Iterator
_SOLVING = threading.Lock()  # copies of a learner share their programs, and so the parameters


class Row(NamedTuple):
    """The numbers in one history's program."""

    values: Floats
    centre: Floats
    radius: float
    lower: Floats
    upper: Floats


class OptimisticProgram:
    """The best expected value over the plausible distributions p of what comes next.

    Its numbers are parameters, so cvxpy compiles it once however often it is solved.
    """

    def __init__(
        self,
        size: int,
        constraints: Constraints | None = None,
        history: Mapping[str, Label] | None = None,
    ) -> None:
        self.history = history or {}
        p = cp.Variable(size, name="p")
        self.parameters = values, centre, radius, lower, upper = [
            cp.Parameter(() if name == "radius" else size, name=name) for name in Row._fields
        ]
        plausible = [cp.sum(p) == 1, cp.norm1(p - centre) <= radius, p >= lower, p <= upper]
        self.extra = [] if constraints is None else self._users(constraints, p)
        self.problem = cp.Problem(cp.Maximize(values @ p), plausible + self.extra)

    def _users(self, constraints: Constraints, p: Any) -> list[Any]:
        where = f"At history {describe(self.history)}, where p has {p.size} entries, constraints="
        try:
            given = ask(partial(constraints, p), self.history)
            extra = list(given) if isinstance(given, _LISTS) else [given] * (given is not None)
        except Exception as error:
            raise ModelError(f"{where} raised {type(error).__name__}: {error}") from error
        for constraint in extra:
            if not isinstance(constraint, cp.Constraint):
                raise ModelError(f"{where} gave {constraint!r}, not a cvxpy constraint on p.")
            if not constraint.is_dcp():
                raise ModelError(f"{where} gave {constraint}, which cvxpy cannot show is convex.")
        return extra

    def set(self, row: Row) -> Any:
        """The cvxpy problem, with these numbers in it."""
        row = row._replace(radius=min(row.radius, 2.0))  # no two distributions are further apart
        for parameter, value in zip(self.parameters, row, strict=True):
            parameter.value = value
        return self.problem

    def solve(self, row: Row) -> float | None:
        """The optimum, or None if no distribution is plausible."""
        with _SOLVING:
            problem = self.set(row)
            try:
                if problem.is_lp():  # with integers among the constraints, it would stop at 1e-4
                    problem.solve(solver=cp.HIGHS, warm_start=False, mip_rel_gap=0.0)
                else:
                    problem.solve(solver=cp.CLARABEL, warm_start=False)
            except (cp.SolverError, cp.error.ParameterError, ValueError) as error:
                raise CausalBRLError(f"The optimistic program failed: {error}") from error
            if problem.status == cp.OPTIMAL:
                return float(problem.value)
            if problem.status in (cp.INFEASIBLE, cp.settings.INFEASIBLE_OR_UNBOUNDED):
                return None  # the simplex is bounded
            raise CausalBRLError(f"The optimistic program ended with status {problem.status!r}.")
