"""Every MDP of the zoo under each of its priors, with the length of a trial."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from causalbrl.models import (
    chain,
    double_loop,
    grid,
    inventory,
    marble_maze,
    paint_polish,
    queueing,
    river_swim,
)

import causalbrl as cb


class Problem(NamedTuple):
    name: str
    prior: cb.MDPPrior
    rewards: Any
    world: cb.MDP
    steps: int = 1000
    trials: int = 400


def problems() -> Iterator[Problem]:
    for name in chain.PRIORS:
        yield Problem(f"Chain, {name}", chain.prior(name), chain.reward, chain.world())
    yield Problem("Double loop, flat", double_loop.prior(), double_loop.reward, double_loop.world())
    for model, title in (paint_polish, "Paint/Polish"), (river_swim, "RiverSwim"):
        yield Problem(f"{title}, structured", model.prior(), model.reward, model.world())
        yield Problem(f"{title}, flat", model.flat_prior(), model.reward, model.world())
    maze = marble_maze.reward, marble_maze.world()
    yield Problem("Marble Maze, walls", marble_maze.prior(), *maze, trials=200)
    yield Problem("Marble Maze, clusters", marble_maze.cluster_prior(), *maze, trials=30)
    for size, steps, trials in (5, 1000, 200), (10, 2000, 40):
        rest = grid.rewards(size), grid.world(size), steps, trials
        yield Problem(f"Grid {size} × {size}, tied", grid.prior(size), *rest)
        yield Problem(f"Grid {size} × {size}, flat", grid.flat_prior(size), *rest)
    for model, title in (inventory, "Inventory"), (queueing, "Queue"):
        yield Problem(title, model.prior(), model.reward, model.world(), trials=60)
