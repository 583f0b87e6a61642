"""Known MDPs, and bounds on unknown ones."""

from dataclasses import replace

import numpy as np

from causalbrl.mdp.confounding import MOST_CELLS, MDPBounds
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.model import MDP
from causalbrl.mdp.observations import UNSEEN, Observations
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import frozen, indices, starts, sums
from causalbrl.saving.archive import Document
from causalbrl.saving.parts import Part, write_interval
from causalbrl.saving.spaces import read_space, read_steps, write_space, write_steps


def write_world(world: MDP) -> Document:
    steps = write_steps(world.space, Observations.of(world.layout, world.reward))
    return {
        "space": write_space(world.space),
        "transitions": {**steps, "chance": world.chance},
        "rewards_are_outcomes": world.layout.reward is not None,
        "start": {"state": world.start_state, "chance": world.start_chance},
        "time_limit": world.time_limit,
    }


def read_world(part: Part) -> MDP:
    space, table, start = read_space(part.part("space")), *map(part.part, ("transitions", "start"))
    seen = read_steps(table, space)
    table.check(np.diff(seen.pair) >= 0, "state", "be sorted, and then action")
    table.check(table.has("reward"), "reward", "be given")
    table.check(seen.ends >= space.terminal[seen.next_state], "ends", "hold at terminal states")
    chance = table.floats("chance", seen.pair.shape, 5e-324, 1)
    state = start.codes("state", (None,), len(space.states))
    start.check(len(np.unique(state)) == len(state), "state", "not repeat")
    start_chance = start.floats("chance", state.shape, 5e-324, 1)
    rows = starts(seen.pair, space.pairs), indices(seen.next_state), seen.ends == 1
    world = MDP.from_layout(
        Layout(space, *rows, seen.reward, seen.drawn),
        chance,
        None,
        {space.states[own]: share for own, share in zip(state, start_chance, strict=True)},
        part.whole("time_limit") if part.has("time_limit") else None,
    )
    if not part.flag("rewards_are_outcomes"):
        world.layout = replace(world.layout, reward=None)
    # Normalising a second time would move the last digits.
    world.chance, world.start_chance = chance, start_chance
    expected = sums(seen.pair, chance * seen.reward, space.pairs)
    world.rewards = frozen(expected.reshape(world.rewards.shape))
    return world


def write_mdp_bounds(bounds: MDPBounds) -> Document:
    log = write_steps(bounds.space, bounds._log)
    return {
        "space": write_space(bounds.space),
        "log": {**log, "times": bounds._times},
        "reward_range": write_interval(bounds.reward_range),
    }


def read_mdp_bounds(part: Part) -> MDPBounds:
    space, table, ends = read_space(part.part("space")), part.part("log"), None
    part.check(space.pairs * len(space.states) <= MOST_CELLS, "space", "be within the limit")
    log = read_steps(table, space)
    table.check(np.isin(log.pair, space.live_pairs), "state", "not be terminal")
    if part.has("reward_range"):
        ends = arguments.interval("reward_range", part.interval("reward_range"))
        table.check((log.reward >= ends[0]) & (log.reward <= ends[1]), "reward", "be in its range")
    log = log._replace(ends=np.full_like(log.ends, UNSEEN), drawn={})
    return MDPBounds(space, log, table.codes("times", log.pair.shape, 2**40, 1), ends)
