"""The optimal values of known tables, to a guaranteed distance.

Every round ends with one plain sweep, whose smallest and largest change bound V* (MacQueen 1966).
Between those, the values rise towards V* from below by one of two methods. Sweeps of the greedy
policy alone win where the states mix quickly. In-place sweeps, forwards and backwards, win where
value must travel far. Whichever gained more on its last turn goes next.
"""

import math
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from causalbrl.mdp.iteration import ONE, RESOLUTION, largest
from causalbrl.numerics.arrays import Floats, Indices, Ints, indices
from causalbrl.numerics.jit import inner_kernel, kernel

POLICY_SWEEPS, SWEEPS_IN_PLACE = 8, 6
PATIENCE = 4  # the first rounds mostly find the policy, and say little of how the states mix


class Tables(NamedTuple):
    discount: float
    actions: int
    row_start: Indices
    target: Indices  # S after the end of an episode
    chance: Floats
    reward: Floats  # by pair: the expected one, or −∞ if the action is not available
    is_dense: bool  # whether every row lists every state, in order
    can_end: bool


def fill_q(tables: Tables, values: Floats, q: Floats) -> None:
    if tables.is_dense:
        np.dot(tables.chance.reshape(len(q), -1), tables.discount * values[:-1], out=q)
        q += tables.reward
    else:
        _fill_q(tables, values, q)


def fixed_point(tables: Tables, tolerance: float) -> tuple[Floats, Floats, float]:
    """The values, their Q, and their error, which only rounding keeps above `tolerance`."""
    states, reach = len(tables.reward) // tables.actions, tables.discount / (1 - tables.discount)
    values, q = np.zeros(states + 1), np.empty(len(tables.reward))
    policy, stretch = np.zeros(states, np.uint32), np.empty(0)
    gains, method, level = [math.inf, math.inf], 0, -math.inf
    narrowest, stalls = math.inf, 0
    follower, q[:] = _Follower(tables), tables.reward
    for turn in count():
        least, most = _improve(tables, q, values, policy)
        noise = RESOLUTION * largest(values)
        error = reach * max((most - least) / 2, noise)
        stalls = stalls + 1 if narrowest <= most - least <= 1024 * noise else 0
        if error <= tolerance or most - least <= 2 * noise or stalls > 8:
            break
        is_quick = most - least < narrowest / 3 or turn < PATIENCE
        narrowest = min(narrowest, most - least)
        values[:-1] += reach * least
        before, level = level, float(values.mean())
        gains[method] = (level - before) * (1, 0.4)[method]  # the second costs more
        method = method if is_quick else int(gains[1] > gains[0])
        if method == 1:
            if not len(stretch):
                _fill_stretch(tables, stretch := np.empty(len(q)))
            _sweep_in_place(tables, stretch, values)
        else:
            follower.follow(policy, values, POLICY_SWEEPS if turn else 2)
        fill_q(tables, values, q)
    middle = reach * (least + most) / 2
    return values[:-1] + middle, q + middle, error


def backward_induction(tables: Tables, horizon: int) -> tuple[Floats, Floats, Indices]:
    """The values and Q at the first step, and each step's best action in each state."""
    states = len(tables.reward) // tables.actions
    values, q = np.zeros(states + 1), np.empty(len(tables.reward))
    best = np.empty((horizon, states), np.uint32)
    for step in reversed(range(horizon)):
        fill_q(tables, values, q)
        _improve(tables, q, values, best[step])
    best -= indices(np.arange(states) * tables.actions)
    return values[:-1], q, best


class _Follower:
    """Sweeps a policy's rows alone, once they are copied side by side to spare the cache."""

    def __init__(self, tables: Tables) -> None:
        states = len(tables.reward) // tables.actions
        size = len(tables.chance) // (tables.actions if tables.is_dense else 1)
        rows = np.zeros(states + 1, np.uint32), np.empty(size, np.uint32), np.empty(size)
        self.tables, self.spare = tables, np.zeros(states + 1)
        self.own = Tables(tables.discount, 1, *rows, np.empty(states), *tables[-2:])
        self.copied = np.full(states, -1)

    def follow(self, policy: Indices, values: Floats, sweeps: int) -> None:
        if self.tables.is_dense:
            _copy_dense_rows(self.tables, policy, self.copied, self.own)
        else:
            _copy_rows(self.tables, policy, self.own)
        for _ in range(max(sweeps // (4 if self.tables.is_dense else 2), 1)):
            fill_q(self.own, values, self.spare[:-1])
            fill_q(self.own, self.spare, values[:-1])


@inner_kernel
def _q(tables: Tables, values: Floats, pair: Any) -> float:
    at, last = unsigned(tables.row_start[pair]), unsigned(tables.row_start[pair + ONE])
    even, odd = 0.0, 0.0  # two sums, so that neither waits for the other
    while at + ONE < last:
        even += tables.chance[at] * values[tables.target[at]]
        odd += tables.chance[at + ONE] * values[tables.target[at + ONE]]
        at += ONE + ONE
    if at < last:
        even += tables.chance[at] * values[tables.target[at]]
    return tables.reward[pair] + tables.discount * (even + odd)


@kernel
def _fill_q(tables: Tables, values: Floats, q: Floats) -> None:
    for pair in range(unsigned(len(q))):
        q[pair] = _q(tables, values, pair)


@kernel
def _improve(tables: Tables, q: Floats, values: Floats, policy: Indices) -> tuple[float, float]:
    """Take each state's best pair and its value. Returns the smallest and the largest change."""
    least, most = (0.0, 0.0) if tables.can_end else (math.inf, -math.inf)
    pair = unsigned(0)
    for state in range(len(policy)):
        best, chosen = -math.inf, pair
        for _ in range(tables.actions):
            chosen = pair if q[pair] > best else chosen
            best, pair = q[pair] if q[pair] > best else best, pair + ONE
        least, most = min(least, best - values[state]), max(most, best - values[state])
        values[state], policy[state] = best, chosen
    return least, most


@kernel
def _copy_rows(tables: Tables, policy: Indices, own: Tables) -> None:
    size = unsigned(0)
    for state, pair in enumerate(policy):
        for at in range(tables.row_start[pair], tables.row_start[pair + ONE]):
            own.target[size], own.chance[size] = tables.target[at], tables.chance[at]
            size += ONE
        own.row_start[state + 1], own.reward[state] = size, tables.reward[pair]


@kernel
def _copy_dense_rows(tables: Tables, policy: Indices, copied: Ints, own: Tables) -> None:
    """Only those that have changed."""
    for state, pair in enumerate(policy):
        if copied[state] != pair:
            source, row = tables.chance[tables.row_start[pair] :], own.chance[state * len(policy) :]
            for at in range(unsigned(len(policy))):
                row[at] = source[at]
            copied[state], own.reward[state] = pair, tables.reward[pair]


@kernel
def _fill_stretch(tables: Tables, stretch: Floats) -> None:
    """1 / (1 − γp) for each pair that stays put with chance p."""
    for pair in range(len(stretch)):
        stays, state = 0.0, pair // tables.actions
        for at in range(tables.row_start[pair], tables.row_start[pair + 1]):
            stays += tables.chance[at] if tables.target[at] == state else 0.0
        stretch[pair] = 1.0 / (1.0 - tables.discount * min(stays, 1.0))


@kernel
def _sweep_in_place(tables: Tables, stretch: Floats, values: Floats) -> None:
    """Each update also solves for the state's own part in its value."""
    states = len(values) - 1
    for sweep in range(SWEEPS_IN_PLACE):
        for step in range(states):
            state = unsigned(step if sweep % 2 else states - 1 - step)
            old, best, pair = values[state], -math.inf, state * unsigned(tables.actions)
            for _ in range(tables.actions):
                change = (_q(tables, values, pair) - old) * stretch[pair]
                best, pair = change if change > best else best, pair + ONE
            values[state] = old + best
