"""Optimal values and policies of a known MDP, and the value of a given policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from causalbrl.errors import CausalBRLError, DataError, LimitError, ModelError
from causalbrl.mdp.fixed_point import Tables, backward_induction, fixed_point
from causalbrl.mdp.gym_spaces import is_environment
from causalbrl.mdp.iteration import largest
from causalbrl.mdp.model import MDP, rounding_allowance
from causalbrl.mdp.rewards import numbers
from causalbrl.mdp.space import Space
from causalbrl.mdp.toy_text import read_model
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Array, Floats, frozen, indices
from causalbrl.records.display import Tabular
from causalbrl.records.levels import Label

if TYPE_CHECKING:
    import pandas as pd

LARGEST_VALUE = 1e300
MOST_VALUES = 100_000_000


@dataclass(frozen=True, eq=False)
class Solution(Tabular):
    """What `solve` found. Arrays follow the order of the world's states and actions.

    >>> from causalbrl.models import chain
    >>> solution = cb.solve(chain.world())
    >>> solution.policy, solution.values[0].round(3)
    (array([0, 0, 0, 0, 0]), np.float64(6.138))
    """

    values: Floats  # (S,), each within `error` of the optimal value
    policy: Array  # (S,): the action to take, first of all if there is a horizon
    q_values: Floats  # (S, A), with −∞ for an action that is not available
    error: float
    schedule: Array | None = None  # (horizon, S): the action at each step, if there is a horizon
    states: Sequence[Label] = ()  # their names; with none, they are numbered
    actions: Sequence[Label] = ()

    def to_frame(self) -> "pd.DataFrame":
        """One row a state: its value, its best action, and Q for each action that is available.

        >>> world = cb.MDP([[[1.0], [1.0]]], [[0.0, 1.0]], states=["home"], actions=["nap", "dig"])
        >>> cb.solve(world, discount=0.5).to_frame()
          state  value action  Q(nap)  Q(dig)
        0  home    2.0    dig     1.0     2.0
        """
        import pandas as pd

        states, actions = map(range, self.q_values.shape)
        best = {"state": self.states or states, "value": self.values, "action": self.policy}
        names = [f"Q({action})" for action in self.actions or actions]
        q_values = np.where(np.isfinite(self.q_values), self.q_values, np.nan)
        return pd.concat([pd.DataFrame(best), pd.DataFrame(q_values, columns=names)], axis=1)

    def _shown(self) -> "tuple[str, pd.DataFrame]":
        return f"Values, each within {self.error:.1g}", self.to_frame()

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=12):
            return f"Solution(values={self.values}, policy={self.policy}, error={self.error:.1g})"


def checked_discount(discount: float, reward_size: float, horizon: int | None = None) -> float:
    """A discount under which values are finite."""
    discount = arguments.real("discount", discount, 0, 1)
    if discount == 1 and horizon is None:
        raise CausalBRLError(
            "A discount of 1 with no horizon makes values infinite. Use a discount below 1, such "
            "as 0.95, or pass horizon=."
        )
    if reward_size > LARGEST_VALUE * (1 - discount if horizon is None else 1 / horizon):
        raise ModelError(f"Rewards as large as {reward_size:g} overflow. Rescale them.")
    return discount


def checked_horizon(horizon: int | None, num_states: int) -> int | None:
    if horizon is None:
        return None
    horizon = arguments.whole("horizon", horizon)
    if horizon * num_states > MOST_VALUES:
        raise LimitError(
            f"A horizon of {horizon:,} in {num_states:,} states passes the limit of "
            f"{MOST_VALUES:,} values."
        )
    return horizon


def solve(
    world: Any, discount: float = 0.95, tolerance: float = 1e-6, *, horizon: int | None = None
) -> Solution:
    """Find the optimal values, to within `tolerance`, and a policy that is greedy for them.

    `world` is a `cb.MDP` or a Gymnasium environment that lists its model. With a `horizon`, plan
    for exactly that many steps; the discount may then be 1. A world's time limit plays no part.

    >>> world = cb.MDP([[[0.5, 0.5]], [[0.0, 1.0]]], rewards=[[0.0], [1.0]])
    >>> cb.solve(world, discount=0.5).values.round(4)
    array([0.6667, 2.    ])
    """
    world = _as_mdp(world)
    horizon = checked_horizon(horizon, world.num_states)
    values, q_values, error, best = _solved(
        world.space, _tables(world, discount, horizon), tolerance, horizon
    )
    schedule = frozen(world.space.actions.decode(best))
    found = frozen(values), schedule[0], frozen(q_values), error
    return Solution(*found, schedule if horizon else None, world.states, world.actions)


def evaluate(
    world: Any,
    policy: Any,
    discount: float = 0.95,
    tolerance: float = 1e-6,
    *,
    horizon: int | None = None,
) -> Floats:
    """Each state's value under a policy, to within `tolerance`.

    The policy is an action for each state (a list, a dict or a function), an array (S, A) of
    chances, or "uniform" for every available action alike.

    >>> from causalbrl.models import chain
    >>> cb.evaluate(chain.world(), "uniform", discount=1, horizon=1000)[0].round(1)
    np.float64(131.1)
    """
    world = _as_mdp(world)
    horizon = checked_horizon(horizon, world.num_states)
    tables, states = _tables(world, discount, horizon), world.num_states
    chances = policy_chances(world.space, policy)
    pair = np.flatnonzero(chances)
    choice = csr_array(
        (chances.flat[pair], (pair // world.num_actions, pair)), (states, chances.size)
    )
    moves = tables.chance, tables.target.view(np.int32), tables.row_start.view(np.int32)
    mixed = choice @ csr_array(moves, (chances.size, states + 1))
    rows = indices(mixed.indptr), indices(mixed.indices), mixed.data
    reward = (chances * world.rewards).sum(axis=1)
    followed = Tables(tables.discount, 1, *rows, reward, False, tables.can_end)
    return _solved(world.space, followed, tolerance, horizon)[0]


def policy_chances(space: Space, policy: Any) -> Floats:
    """Any form of policy, as an array (S, A). It need not speak of terminal states."""
    shape, live = space.available.shape, np.flatnonzero(~space.terminal)
    chances = space.available / space.available.sum(axis=1, keepdims=True)
    if isinstance(policy, str) and policy == "uniform":
        return chances
    if isinstance(policy, Mapping):
        for absent in (space.states[s] for s in live if space.states[s] not in policy):
            raise DataError(f"The policy has no action for state {absent!r}.")
        policy = policy.__getitem__
    chosen: Any
    if callable(policy):
        chosen = [policy(space.states[state]) for state in live]
    elif isinstance(policy, str) or not hasattr(policy, "__len__") or len(policy) != shape[0]:
        raise DataError(
            f"A policy needs an action for each of the {shape[0]:,} states, or an array {shape} of "
            'chances, or is "uniform".'
        )
    else:
        chosen = (
            policy[live] if type(policy) is np.ndarray else [*compress(policy, ~space.terminal)]
        )
    if len(chosen) and isinstance(chosen[0], list | np.ndarray) and np.ndim(chosen[0]):
        table = numbers(chosen, "chances of a policy")
        is_off = np.abs(table.sum(axis=-1) - 1) > rounding_allowance(shape[1])
        if table.shape != (len(live), shape[1]) or not (table >= 0).all() or is_off.any():
            raise DataError(f"Each row of a policy needs {shape[1]} chances that sum to 1.")
        chances[live] = table / table.sum(axis=1, keepdims=True)
    else:
        chances[live] = 0.0
        chances[live, space.actions.codes(chosen)] = 1.0
    for pair in np.flatnonzero((chances > 0) & ~space.available)[:1]:
        raise space.unavailable(pair, ", but the policy takes it")
    return chances


def _as_mdp(world: Any) -> MDP:
    if is_environment(world):
        return read_model(world, needs_start=False)
    if not isinstance(world, MDP):
        raise ModelError(f"Give a cb.MDP or a Gymnasium environment, not {type(world).__name__}.")
    return world


def _tables(world: MDP, discount: float, horizon: int | None) -> Tables:
    reward, layout = world.rewards.ravel(), world.layout
    discount = checked_discount(discount, largest(reward), horizon)
    reward = np.where(world.space.available.ravel(), reward, -np.inf)
    rows = layout.row_start, world.target, world.chance
    return Tables(discount, world.num_actions, *rows, reward, world.is_dense, world.can_end)


def _solved(
    space: Space, tables: Tables, tolerance: float, horizon: int | None
) -> tuple[Floats, Floats, float, Array]:
    """The values, Q, their error, and the best actions at each step."""
    tolerance = arguments.real("tolerance", tolerance, strict=True)
    states = len(space.states)
    if horizon is None:
        values, q, error = fixed_point(tables, tolerance)
        q = q.reshape(states, -1)
        values[space.terminal] = q[space.terminal] = 0.0
        return values, q, error, q.argmax(axis=1)[None]
    values, q, best = backward_induction(tables, horizon)
    return values, q.reshape(states, -1), 0.0, best
