"""The polynomial program over listed response types, by spatial branch and bound in SCIP."""

import math
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pyscipopt import Model, quicksum

from causalbrl.causal.bounding import algebra
from causalbrl.causal.bounding.algebra import Constraint, Linear, Nonlinear, Polynomial, Range
from causalbrl.causal.bounding.linear import Effort, LinearProgram, Optimum

_SETTINGS = {
    "numerics/feastol": 1e-7,
    "propagating/obbt/dualfeastol": 1e-7,
    "propagating/obbt/freq": 2,  # tightening the factors' ranges down the tree saves most nodes
    "constraints/nonlinear/tightenlpfeastol": False,  # SoPlex cannot, and says so on stderr
}
_PROVES_A_LIMIT = "optimal", "gaplimit", "timelimit", "nodelimit", "memlimit"


class PolynomialProgram:
    """Each factor of a product is a variable, within its range, and each product is bilinear."""

    def __init__(
        self,
        linear: LinearProgram,
        constraints: Sequence[Constraint],
        ranges: Mapping[Polynomial, Range],
        budget: float,
    ) -> None:
        self.linear, self.ranges = linear, ranges
        self.model = model = Model()
        model.hideOutput()
        model.setParams(_SETTINGS)
        self.by_pattern = linear.fits.tocsc()
        self.shares: list[Any] = []
        for _, types in linear.batches:
            own = [model.addVar(ub=1) for _ in types]
            model.addCons(quicksum(own) == 1)
            self.shares += own
        self.factors: dict[Any, Any] = {}
        bending = []
        for constraint in constraints:
            expression = self._written(constraint.expression)
            if constraint.weight is not None and budget > 0:
                up, down = model.addVar(ub=2), model.addVar(ub=2)
                expression += up - down
                bending.append(constraint.weight * (up + down))
            if expression.degree() > 0:
                model.addCons(expression == 0 if constraint.is_equality else expression >= 0)
        self.bending = quicksum(bending)
        if bending and budget < math.inf:
            model.addCons(self.bending <= budget)

    def _written(self, polynomial: Polynomial) -> Any:
        terms, matrix = [], self.by_pattern
        for pattern, factor in algebra.linear_part(polynomial).terms.items():
            if pattern:
                number = self.linear.numbers[pattern]
                columns = matrix.indices[matrix.indptr[number] : matrix.indptr[number + 1]]
                terms += [float(factor) * self.shares[column] for column in columns]
            else:
                terms.append(float(factor))
        for factor, left, right in polynomial.products if isinstance(polynomial, Nonlinear) else ():
            terms.append(float(factor) * self._factor(left) * self._factor(right))
        return quicksum(terms)

    def _factor(self, part: Polynomial) -> Any:
        key = frozenset(part.terms.items()) if isinstance(part, Linear) else part
        if key not in self.factors:
            low, high = self.ranges[part]
            self.factors[key] = variable = self.model.addVar(lb=low - 1e-8, ub=high + 1e-8)
            self.model.addCons(variable == self._written(part))
        return self.factors[key]

    def maximize(self, objective: Polynomial | None, effort: Effort, deadline: float) -> Optimum:
        """With no objective, find the least bending, negated. The limit is −∞ if infeasible."""
        model, value = self.model, self.model.addVar(lb=None)
        model.addCons(value <= (-self.bending if objective is None else self._written(objective)))
        model.setObjective(value, "maximize")
        model.setParams(
            {
                "limits/absgap": effort.gap,
                "limits/nodes": effort.nodes,
                "limits/time": max(deadline - time.monotonic(), 0.0),
                "misc/catchctrlc": threading.current_thread() is threading.main_thread(),
            }
        )
        try:
            model.optimize()
        except Exception as error:  # PySCIPOpt raises nothing narrower when its LP solver fails
            if type(error) is not Exception:
                raise
            return Optimum(math.inf, None)
        if (status := model.getStatus()) == "userinterrupt":
            signal.raise_signal(signal.SIGINT)  # SCIP took the Ctrl-C that was meant for Python
        if status not in _PROVES_A_LIMIT:
            return Optimum(-math.inf if status == "infeasible" else math.inf, None)
        limit, point = model.getDualbound(), None
        if model.getNSols():
            best = model.getBestSol()
            point = self.linear.point(np.array([best[share] for share in self.shares]))
        return Optimum(math.inf if abs(limit) >= model.infinity() else limit, point)
