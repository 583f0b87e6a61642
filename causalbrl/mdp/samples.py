"""Planning in models drawn from the posterior, merged so that each action may follow any one."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from causalbrl.mdp.belief import record, sample_entries, slot_chance
from causalbrl.mdp.iteration import Backup
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.optimism import list_backup
from causalbrl.mdp.planning import STALE, Planner, absorb, appraise, begin_episode, greedy_row
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics.arrays import Floats, Indices, Ints
from causalbrl.numerics.jit import inner_kernel, signed
from causalbrl.numerics.seeds import Stream

NEVER = 2**62


class Samples(NamedTuple):
    backup: Backup
    chance_start: Indices  # by law
    laws: Laws
    belief: Any
    entries: Floats  # scratch: one draw
    visits: Ints  # by pair
    steps_left: Ints  # one number: until the next draw
    models: int
    period: int  # draw again after so many steps and after each episode, unless it is NEVER
    known: int  # draw again when a pair has had so many visits

    def fixed(self) -> tuple[Any, ...]:
        return self.chance_start, self.laws


def build_samples(
    prior: MDPPrior, reward: Floats, discount: float, models: int, period: int, known: int
) -> Samples:
    laws, belief = prior.laws, prior.new_belief()
    is_unknown = np.diff(laws.law_block_start)[: len(laws.is_plain)] > 0
    rows, target = np.where(is_unknown, float(models), 1.0), prior.layout_with_endings.target
    backup, chance_start = list_backup(prior.structure, rows, target, reward, discount)
    counters = np.zeros(prior.space.pairs, np.int64), np.zeros(1, np.int64)
    entries = np.zeros_like(belief.counts)
    return Samples(backup, chance_start, laws, belief, entries, *counters, models, period, known)


@appraise.register
def _appraise(model: Samples, planner: Planner, state: int) -> None:
    if model.steps_left[0] <= 0:
        _draw_models(model, planner.stream)
        model.steps_left[0], planner.clock[STALE] = model.period, 1
    greedy_row(model.backup, planner, state)


@inner_kernel
def _draw_models(model: Samples, stream: Stream) -> None:
    laws = model.laws
    for number in range(model.models):
        sample_entries(model.belief, laws, stream, model.entries)
        for law in range(len(laws.is_plain)):
            first, last = signed(laws.slot_start[law]), signed(laws.slot_start[law + 1])
            at = signed(model.chance_start[law]) + number * (last - first)
            for slot in range(first, last if at < model.chance_start[law + 1] else first):
                model.backup.chance[at + slot - first] = slot_chance(laws, model.entries, slot)


@absorb.register
def _absorb(
    model: Samples, planner: Planner, pair: int, where: int, slot: int, reward: float, ends: bool
) -> None:
    end = planner.values.shape[1] - 1
    if ends and model.backup.target[where] != end:
        model.backup.target[where], planner.clock[STALE] = end, 1
    record(model.laws, model.belief, unsigned(slot), 1.0)
    model.visits[pair] += 1
    model.steps_left[0] = 0 if model.visits[pair] == model.known else model.steps_left[0] - 1


@begin_episode.register
def _begin_episode(model: Samples, planner: Planner) -> None:
    if model.period != NEVER:
        model.steps_left[0] = 0
