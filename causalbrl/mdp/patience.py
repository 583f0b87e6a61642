"""Replanning for many states that share a few unknowns, where one step changes next to nothing.

The paper stops when a sweep moves no value by the tolerance. Here no sweep is made at all while the
drift of the unknowns since the last one proves that it would not. Sweeps also run backwards as well
as forwards, so that value crosses a large world in a few of them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causalbrl.mdp.iteration import RESOLUTION, Backup, row_value
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.optimism import Optimism, Outlook, absorb_into_outlook
from causalbrl.mdp.planning import STALE, Planner, absorb, appraise, greedy_row
from causalbrl.numerics.arrays import Floats, Indices
from causalbrl.numerics.jit import inner_kernel

FEWEST_TRANSITIONS = 10_000
STEADY = 0.01  # far from any reward the values are tiny, and must settle relative to their size
RESIDUAL, SPAN, DIRECTION = 0, 1, 2  # positions in `Patient.notes`


class Patient(NamedTuple):
    """An `Outlook`, and its backup's weights as they were at the last sweep."""

    backup: Backup
    optimism: Optimism
    pace: Floats
    chance_start: Indices
    laws: Laws
    belief: Any
    swept: tuple[Floats, Floats, Floats]
    notes: Floats  # the most that another sweep could have moved a value then; the range of g
    reward_range: float

    def fixed(self) -> tuple[Any, ...]:
        return self.chance_start, self.laws


def patient_model(outlook: Outlook) -> Patient | None:
    """None unless many transitions share a few chances."""
    backup = outlook.backup
    if len(backup.reward) < max(FEWEST_TRANSITIONS, 10 * len(backup.chance)):
        return None
    swept = backup.chance.copy(), backup.lift.copy(), backup.bonus.copy()
    return Patient(*outlook, swept, np.array([math.inf, 0.0, 0.0]), float(np.ptp(backup.reward)))


@absorb.register
def _absorb(
    model: Patient, planner: Planner, pair: int, where: int, slot: int, reward: float, ends: bool
) -> None:
    if ends and model.backup.target[where] != planner.values.shape[1] - 1:
        model.notes[RESIDUAL] = math.inf
    absorb_into_outlook(model, planner, where, slot, ends)


@appraise.register
def _appraise(model: Patient, planner: Planner, state: int) -> None:
    if planner.horizon == 0 and planner.clock[STALE]:
        planner.clock[STALE] = 0
        if model.notes[RESIDUAL] + _drift(model) >= planner.tolerance:
            _settle(model, planner.values[0], planner.tolerance)
    greedy_row(model.backup, planner, state)


@inner_kernel
def _drift(model: Patient) -> float:
    """The most that any row's value can have moved, for the values as they are."""
    backup, (chance, lift, bonus), most = model.backup, model.swept, 0.0
    for law in range(len(lift)):
        moved = abs(backup.lift[law] - lift[law])
        for at in range(model.chance_start[law], model.chance_start[law + 1]):
            moved += abs(backup.chance[at] - chance[at])
        most = max(most, 0.5 * moved * model.notes[SPAN] + abs(backup.bonus[law] - bonus[law]))
    return most


@inner_kernel
def _settle(model: Patient, values: Floats, tolerance: float) -> None:
    backup, notes, states = model.backup, model.notes, len(values) - 1
    while True:
        notes[DIRECTION] = 1.0 - notes[DIRECTION]
        change, is_steady, low, high = 0.0, True, 0.0, 0.0
        for step in range(states):
            state, best = states - 1 - step if notes[DIRECTION] else step, -math.inf
            for row in range(backup.state_start[state], backup.state_start[state + 1]):
                best = max(best, row_value(backup, values, backup.rows[row]))
            moved = abs(best - values[state])
            change, is_steady = max(change, moved), is_steady and moved <= STEADY * abs(best)
            values[state], low, high = best, min(low, best), max(high, best)
        if change < tolerance or change <= RESOLUTION * (high - low):
            break
    notes[RESIDUAL] = backup.discount * change if is_steady else math.inf
    notes[SPAN] = model.reward_range + backup.discount * (high - low)
    for part, weights in enumerate((backup.chance, backup.lift, backup.bonus)):
        for at, weight in enumerate(weights):
            model.swept[part][at] = weight
