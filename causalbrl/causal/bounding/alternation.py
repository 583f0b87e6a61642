"""Look for a model that attains the linear relaxation's limit, which proves that limit sharp.

With one factor of every product held at its value, the constraints are linear. Holding each side in
turn never adds to their violation.
"""

from collections.abc import Sequence

from causalbrl.causal.bounding import algebra
from causalbrl.causal.bounding.algebra import Constraint, Linear, Nonlinear, Polynomial
from causalbrl.causal.bounding.linear import LinearProgram, Point

ROUNDS = 12


def alternate(
    constraints: Sequence[Constraint], held: Sequence[Polynomial], start: Point, deadline: float
) -> Point | None:
    """A point that meets the curved constraints, keeping the misfit and the `held` forms."""
    kept, curved = [_held(form, start) for form in held], []
    for constraint in constraints:
        expression = constraint.expression
        if isinstance(expression, Nonlinear):
            if not all(
                isinstance(part, Linear) for _, *sides in expression.products for part in sides
            ):
                return None
            curved.append((constraint, expression))
        elif constraint.is_equality:
            kept.append(_held(expression, start))
        else:
            miss = min(algebra.value_at(expression, start.chance), 0.0)
            kept.append(Constraint(_less(expression, miss), False))

    point, costs = start, [float("inf")] * 2
    for round_ in range(ROUNDS):
        pins: dict[frozenset[object], Constraint] = {}
        flattened = []
        for constraint, expression in curved:
            parts: list[tuple[float, Polynomial]] = [(1.0, expression.linear)]
            for factor, *sides in expression.products:
                fixed, free = sides[::-1] if round_ % 2 else sides
                pins[frozenset(algebra.linear_part(fixed).terms.items())] = _held(fixed, point)
                parts.append((factor * algebra.value_at(fixed, point.chance), free))
            flattened.append(Constraint(algebra.total(parts), constraint.is_equality, 1.0))
        everything = [*kept, *pins.values(), *flattened]
        found = LinearProgram(everything, start.program.numbers, start.program.pieces, False).fit(
            deadline
        )
        if found is None or found[0] > 0.999 * costs[-2]:
            return None
        costs.append(found[0])
        point = found[1]
        if found[0] < 1e-8:
            return point
    return None


def _less(form: Polynomial, amount: float) -> Polynomial:
    return algebra.total([(1, form), (-amount, algebra.ONE)])


def _held(form: Polynomial, point: Point) -> Constraint:
    return Constraint(_less(form, algebra.value_at(form, point.chance)), True)
