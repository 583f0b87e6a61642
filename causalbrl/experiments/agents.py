"""Trials of a compiled agent in an MDP."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from causalbrl.errors import ModelError
from causalbrl.experiments.trials import DONE, STOP, Batch, restore
from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.flat_prior import FlatPrior
from causalbrl.mdp.model import MDP
from causalbrl.mdp.observations import Observations
from causalbrl.mdp.planning import Planner, absorb, choose, tick
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics.arrays import Array, Bools, Floats, Indices, Ints
from causalbrl.numerics.jit import inner_kernel, kernel, signed
from causalbrl.numerics.sampling import pick
from causalbrl.numerics.seeds import Stream

# A transition of the world, and how the agent's prior sees it.
MOVE = np.dtype(
    [("reward", float), ("seen_reward", float)]
    + [(name, np.uint32) for name in ("next_state", "where", "slot", "ends")]
)


class _World(NamedTuple):
    start_state: Ints
    start_chance: Floats
    time_limit: int  # 0 for none
    row_start: Indices
    chance: Floats
    moves: Array


def agent_trials(agent: Agent, world: MDP) -> Callable[[Batch], None]:
    """Check that the two fit, and return the function that runs a batch.

    A world that can contradict the prior is refused here, and so for every seed.
    """
    layout, fresh = world.layout, agent.copy()
    reachable = np.flatnonzero(check_fit(agent.prior, world))
    seen = Observations.of(layout, world.reward, ", which the world can make").take(reachable)
    shown = {site: seen.drawn[site] for site in shared_sites(fresh.knowledge.prior, world)}
    sightings = fresh.knowledge.prepare(seen._replace(drawn=shown))
    moves = np.zeros(len(world.chance), MOVE)
    moves["reward"], moves["next_state"], moves["ends"] = (
        world.reward,
        layout.next_state,
        layout.ends,
    )
    for name, column in zip(("where", "slot", "seen_reward"), sightings[1:4], strict=True):
        moves[name][reachable] = column
    starts = world.start_state, world.start_chance
    tables = _World(*starts, world.time_limit or 0, layout.row_start, world.chance, moves)

    def run_batch(batch: Batch) -> None:
        own = fresh.copy()
        _run(batch, tables, own.knowledge.model, own.planner, own.changing(), fresh.changing())

    return run_batch


def shared_sites(prior: MDPPrior, world: MDP) -> list[str]:
    """The sites whose draws the world shows, and the prior's step has too."""
    known = () if isinstance(prior, FlatPrior) else prior.structure.traced.step_sites
    return [site for site in world.layout.drawn if site in known]


def check_fit(prior: MDPPrior, world: MDP) -> Bools:
    """Returns which of the world's transitions an agent with this prior can come to make."""
    prior.space.check_same(world.space, "agent", "world")
    allowed = prior.space.available & world.reached(prior.space.available)[:, None]
    for pair in np.flatnonzero(allowed & ~world.space.available)[:1]:
        raise ModelError(
            f"The agent may choose ({world.space.describe(pair)}), which the world does not "
            "allow. Give its prior available=world.available."
        )
    return allowed.ravel()[world.layout.pair]


@inner_kernel
def _start(world: _World, nature: Stream) -> int:
    count = len(world.start_state)
    return world.start_state[pick(nature, world.start_chance, 0, count) if count > 1 else 0]


@kernel
def _run(
    batch: Batch,
    world: _World,
    model: Any,
    planner: Planner,
    changing: tuple[Array, ...],
    fresh: tuple[Array, ...],
) -> None:
    for trial in range(len(batch.total_reward)):
        for part in range(len(changing)):
            restore(changing[part], fresh[part])
        nature, planner.stream[0] = batch.streams[trial, 0], batch.streams[trial, 1, 0]
        tick(model, planner, True)
        state, age, total, step = _start(world, nature), 0, 0.0, 0
        for checkpoint in range(len(batch.checkpoints)):
            while step < batch.checkpoints[checkpoint]:
                if batch.signals[STOP]:
                    return
                pair = state * len(planner.q_row) + choose(model, planner, state)
                row = world.row_start[np.uint64(pair) :]
                move = world.moves[
                    np.uint64(pick(nature, world.chance, signed(row[0]), signed(row[1])))
                ]
                ends, age = move.ends > 0, age + 1
                absorb(
                    model,
                    planner,
                    pair,
                    signed(move.where),
                    signed(move.slot),
                    move.seen_reward,
                    ends,
                )
                is_over = ends or age == world.time_limit
                tick(model, planner, is_over)
                state, total, step = signed(move.next_state), total + move.reward, step + 1
                if is_over:
                    state, age = _start(world, nature), 0
                batch.signals[DONE] += 1
            batch.curve[trial, checkpoint] = total
        batch.total_reward[trial] = total
