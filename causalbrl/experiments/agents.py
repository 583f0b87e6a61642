"""Trials of a planning agent in an MDP."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from causalbrl.errors import ModelError, listing
from causalbrl.experiments.trials import DONE, STOP, Batch, restore
from causalbrl.mdp.agent import Agent
from causalbrl.mdp.belief import Belief
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.model import MDP
from causalbrl.mdp.planning import Planner, choose, learn
from causalbrl.numerics.arrays import Floats, Indices
from causalbrl.numerics.jit import kernel
from causalbrl.numerics.sampling import pick


class _World(NamedTuple):
    start: int
    row_start: Indices
    next_state: Indices
    chance: Floats
    reward: Floats


def agent_trials(agent: Agent, world: MDP) -> Callable[[Batch], None]:
    """Check that the two fit, and return the function that runs a batch."""
    layout = world.layout
    tables = _World(
        layout.states.code(world.start),
        layout.row_start,
        layout.next_state,
        world.chance,
        world.reward,
    )
    _check_labels(agent.prior.layout, layout)
    _check_support(agent.prior.layout, layout, tables.start)

    def run_batch(batch: Batch) -> None:
        own = agent.copy()
        fresh = agent.planner, agent.belief
        _run(batch, tables, own.planner, own.prior.laws, own.belief, *fresh)

    return run_batch


def _check_labels(believed: Layout, actual: Layout) -> None:
    for kind in "states", "actions":
        ours, theirs = getattr(believed, kind), getattr(actual, kind)
        if len(ours) != len(theirs):
            raise ModelError(f"The agent has {len(ours)} {kind}, but the world has {len(theirs)}.")
        if not (ours.numbered or theirs.numbered) and tuple(ours.labels) != tuple(theirs.labels):
            raise ModelError(
                f"The agent's {kind} are {listing(ours.labels)}, but the world's are "
                f"{listing(theirs.labels)}. List the same ones in the same order."
            )


def _check_support(believed: Layout, actual: Layout, start: int) -> None:
    """Refuse up front, and so for every seed, a world that can contradict the prior."""
    surprising = believed.find(actual.pair, actual.next_state) < 0
    if surprising.any():
        size, state = len(actual.states), actual.pair // len(actual.actions)
        moves = csr_array((np.ones(len(state)), (state, actual.next_state)), (size, size))
        reachable = breadth_first_order(moves, start, return_predecessors=False)
        for at in np.flatnonzero(surprising & np.isin(state, reachable))[:1]:
            remark = ", which the world can make"
            raise believed.ruled_out(actual.pair[at], actual.next_state[at], remark)


@kernel
def _run(
    batch: Batch,
    world: _World,
    planner: Planner,
    laws: Laws,
    belief: Belief,
    fresh_planner: Planner,
    fresh_belief: Belief,
) -> None:
    backup, fresh_backup = planner.outlook.backup, fresh_planner.outlook.backup
    for trial in range(len(batch.total_reward)):
        for part in range(len(belief)):
            restore(belief[part], fresh_belief[part])
        restore(planner.values, fresh_planner.values)
        restore(backup.chance, fresh_backup.chance)
        restore(backup.lift, fresh_backup.lift)
        restore(backup.bonus, fresh_backup.bonus)
        nature, planner.stream[0] = batch.streams[trial, 0], batch.streams[trial, 1, 0]
        state, total, step = world.start, 0.0, 0
        for checkpoint in range(len(batch.checkpoints)):
            while step < batch.checkpoints[checkpoint]:
                if batch.signals[STOP]:
                    return
                pair = state * len(planner.q_row) + choose(planner, state)
                first, last = int(world.row_start[pair]), int(world.row_start[pair + 1])
                transition = pick(nature, world.chance, first, last)
                state = int(world.next_state[transition])
                total += world.reward[transition]
                learn(planner, laws, belief, pair, state)
                step += 1
                batch.signals[DONE] += 1
            batch.curve[trial, checkpoint] = total
        batch.total_reward[trial] = total
