"""Optimal values and policies of a known MDP."""

from dataclasses import dataclass

import numpy as np

from causalbrl.errors import CausalBRLError, ModelError
from causalbrl.mdp.iteration import RESOLUTION, Backup, largest, list_rows, q_table, sweep
from causalbrl.mdp.model import MDP
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Array, Floats, frozen

LARGEST_VALUE = 1e300


@dataclass(frozen=True, eq=False)
class Solution:
    """What `solve` found. Arrays follow the order of the world's states and actions."""

    values: Floats  # (S,), each within `error` of the optimal value
    policy: Array  # (S,): the action to take, first of all if there is a horizon
    q_values: Floats  # (S, A)
    error: float
    schedule: Array | None = None  # (horizon, S): the action at each step, if there is a horizon

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=12):
            return f"Solution(values={self.values}, policy={self.policy}, error={self.error:.1g})"


def checked_discount(discount: float, reward_size: float, advice: str) -> float:
    """A discount under which values are finite."""
    discount = arguments.real("discount", discount, 0, 1)
    if discount == 1:
        raise CausalBRLError(f"A discount of 1 with no horizon makes values infinite. {advice}")
    if reward_size > LARGEST_VALUE * (1 - discount):
        raise ModelError(f"Rewards as large as {reward_size:g} overflow. Rescale them.")
    return discount


def solve(
    world: MDP, discount: float = 0.95, tolerance: float = 1e-6, *, horizon: int | None = None
) -> Solution:
    """Find the optimal values, to within `tolerance`, and a policy that is greedy for them.

    With a `horizon`, plan for exactly that many steps; the discount may then be 1.

    >>> world = cb.MDP([[[0.5, 0.5]], [[0.0, 1.0]]], rewards=[[0.0], [1.0]])
    >>> cb.solve(world, discount=0.5).values.round(4)
    array([0.6667, 2.    ])
    """
    if not isinstance(world, MDP):
        raise ModelError(f"solve takes a cb.MDP, not {type(world).__name__}.")
    tolerance = arguments.real("tolerance", tolerance, strict=True)
    if horizon is not None:
        backup = _backup(world, arguments.real("discount", discount, 0, 1))
        return _solve_backward(world, backup, arguments.whole("horizon", horizon))
    advice = "Use a discount below 1, or pass horizon=."
    backup = _backup(world, checked_discount(discount, largest(world.reward), advice))
    values, error = _iterate(backup, world.num_states, tolerance)
    q_values = q_table(backup, values, world.num_actions)
    policy = world.layout.actions.decode(q_values.argmax(axis=1))
    return Solution(frozen(values), frozen(policy), frozen(q_values), error)


def _backup(world: MDP, discount: float) -> Backup:
    layout = world.layout
    rows = list_rows(layout, np.arange(len(layout.row_start) - 1), layout.row_start[:-1], law=0)
    nothing = np.zeros(1)
    return Backup(
        discount, *rows, layout.next_state, world.reward, False, world.chance, nothing, nothing
    )


def _iterate(backup: Backup, num_states: int, tolerance: float) -> tuple[Floats, float]:
    """Sweep until MacQueen's bounds pin V* down.

    After a sweep that changes values by `least` to `most`, V* exceeds the new values by between
    γ/(1 − γ) times each. Only rounding error can keep that gap above the tolerance.
    """
    reach = backup.discount / (1 - backup.discount)
    values, updated = np.zeros(num_states), np.empty(num_states)
    while True:
        least, most = sweep(backup, values, updated)
        values, updated = updated, values
        noise = RESOLUTION * largest(values)
        error = reach * max((most - least) / 2, noise)
        if error <= tolerance or most - least <= 2 * noise:
            return values + reach * (least + most) / 2, error


def _solve_backward(world: MDP, backup: Backup, horizon: int) -> Solution:
    values = np.zeros(world.num_states)
    best = np.empty((horizon, world.num_states), np.int64)
    for step in reversed(range(horizon)):
        q_values = q_table(backup, values, world.num_actions)
        values, best[step] = q_values.max(axis=1), q_values.argmax(axis=1)
    schedule = frozen(world.layout.actions.decode(best))
    return Solution(frozen(values), schedule[0], frozen(q_values), 0.0, schedule)
