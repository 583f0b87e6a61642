"""An agent's two moves, as kernels. Stepping by hand and `run` both call these.

An agent is a `Planner` and a *model*: a NamedTuple with a `backup`, for which `absorb` is
registered. A model that does not act on its backup's values registers `appraise` too.
"""

import math
from typing import Any, NamedTuple

from causalbrl.mdp.iteration import fill_q_row, settle, survey, sweep
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import generic_kernel, inner_kernel, kernel, signed
from causalbrl.numerics.sampling import below, best_at_random, pick, uniform
from causalbrl.numerics.seeds import Stream

AGE, STALE = 0, 1  # positions in `Planner.clock`


class Planner(NamedTuple):
    """What it takes to choose an action."""

    values: Floats  # one row kept as a warm start or, with a horizon, one for each step left
    caps: Floats  # no value exceeds these, laid out alike
    q_row: Floats  # scratch, one an action
    clock: Ints  # the episode's steps so far, and whether the values are out of date
    horizon: int  # 0 for none
    tolerance: float
    epsilon: float
    temperature: float
    stream: Stream


@generic_kernel
def absorb(
    model: Any, planner: Planner, pair: int, where: int, slot: int, reward: float, ends: bool
) -> None:
    """Learn from one of a prior's `Sightings`, and say on the clock if the values are stale."""
    raise NotImplementedError


@generic_kernel
def appraise(model: Any, planner: Planner, state: int) -> None:
    """Fill `planner.q_row`."""
    greedy_row(model.backup, planner, state)


@generic_kernel
def begin_episode(model: Any, planner: Planner) -> None:
    """Called at the start of each trial, and after each episode."""


@inner_kernel
def greedy_row(backup: Any, planner: Planner, state: int) -> None:
    later = max(planner.horizon - planner.clock[AGE] - 1, 0)  # the steps after this one
    values = planner.values[later]
    if planner.clock[STALE]:
        planner.clock[STALE] = 0
        if planner.horizon == 0:
            settle(backup, values, planner.tolerance, planner.caps[0])
        for left in range(later):
            sweep(backup, planner.values[left], planner.values[left + 1], planner.caps[left])
        survey(backup, values)
    elif planner.horizon > 0:
        survey(backup, values)
    fill_q_row(backup, values, state, planner.caps[later], planner.q_row)


@inner_kernel
def choose(model: Any, planner: Planner, state: int) -> int:
    """Replan, then act greedily, unless ε or a temperature says otherwise."""
    backup, stream, q_row = model.backup, planner.stream, planner.q_row
    if planner.epsilon > 0.0 and uniform(stream) < planner.epsilon:
        return random_action(backup, stream, state)
    appraise(model, planner, state)
    if planner.temperature > 0.0:
        return _soft_choice(stream, q_row, planner.temperature)
    return best_at_random(stream, q_row, 0, len(q_row))


@inner_kernel
def random_action(backup: Any, stream: Stream, state: int) -> int:
    """Uniform over the available actions, where each has one row."""
    first, last = signed(backup.state_start[state]), signed(backup.state_start[state + 1])
    return signed(backup.rows[first + below(stream, last - first)].action)


@inner_kernel
def _soft_choice(stream: Stream, q_row: Floats, temperature: float) -> int:
    best, total = -math.inf, 0.0
    for value in q_row:
        best = max(best, value)
    for action in range(len(q_row)):
        q_row[action] = math.exp((q_row[action] - best) / temperature)
        total += q_row[action]
    for action in range(len(q_row)):
        q_row[action] /= total
    return pick(stream, q_row, 0, len(q_row))


@inner_kernel
def tick(model: Any, planner: Planner, is_over: bool) -> None:
    """Count a step. An episode is also over for the agent when its horizon runs out."""
    planner.clock[AGE] += 1
    if is_over or planner.clock[AGE] == planner.horizon:
        planner.clock[AGE] = 0
        planner.clock[STALE] |= planner.horizon > 0
        begin_episode(model, planner)


@kernel
def act(model: Any, planner: Planner, state: int) -> int:
    return choose(model, planner, state)


@kernel
def observe(
    model: Any,
    planner: Planner,
    pair: int,
    where: int,
    slot: int,
    reward: float,
    ends: bool,
    is_over: bool,
) -> None:
    absorb(model, planner, pair, where, slot, reward, ends)
    tick(model, planner, is_over)


@kernel
def fill_q_table(model: Any, planner: Planner, table: Floats) -> None:
    for state in range(len(table)):
        appraise(model, planner, state)
        for action in range(len(planner.q_row)):
            table[state, action] = planner.q_row[action]
