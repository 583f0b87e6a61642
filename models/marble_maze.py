"""Marble Maze (Asmuth, Li, Littman, Nouri and Wingate 2009).

A marble rolls as it is told, or slips to one side, unless a wall of its cell stops it. The goal
pays 1 and a pit −1, and both end the episode. States are (row, column).

>>> world().num_states, prior().sites
(36, ('odds',))
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
import torch

import causalbrl as cb

WALLS = [  # the sum of north 1, east 2, south 4 and west 8
    [9, 1, 1, 1, 1, 3],
    [12, 7, 8, 2, 8, 2],
    [9, 5, 4, 6, 8, 2],
    [12, 5, 1, 1, 2, 2],
    [9, 1, 0, 4, 0, 2],
    [12, 4, 6, 13, 6, 14],
]
SIZE, START, GOAL, PITS = 6, (0, 0), (5, 5), [(1, 1), (3, 3), (4, 1), (4, 2)]
ACTIONS = ["north", "east", "south", "west"]
SHIFTS = [(-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)]
Cell = tuple[int, int]
SPACE: dict[str, Any] = {
    "states": list(product(range(SIZE), repeat=2)),
    "actions": ACTIONS,
    "terminal": [GOAL, *PITS],
}


def shifted(cell: Cell, direction: int) -> Cell:
    row, column = np.clip(np.add(cell, SHIFTS[direction]), 0, SIZE - 1).tolist()
    return row, column


def by_walls() -> Callable[[Cell, str], Cell]:
    """The walls are known. Each of their 16 patterns has its own odds for each action."""
    odds = pyro.sample("odds", dist.Dirichlet(torch.ones(16, 4, 4)))

    def step(cell: Cell, action: str) -> Cell:
        walls = WALLS[cell[0]][cell[1]]
        rolls = int(pyro.sample("rolls", dist.Categorical(odds[walls, ACTIONS.index(action)])))
        return cell if walls >> rolls & 1 else shifted(cell, rolls)

    return step


def by_cell() -> Callable[[Cell, str], Cell]:
    """The walls are unknown. Each cell has its own odds of moving each way, or of staying."""
    odds = pyro.sample("odds", dist.Dirichlet(torch.ones(SIZE * SIZE, 4, 5)))

    def step(cell: Cell, action: str) -> Cell:
        own = odds[cell[0] * SIZE + cell[1], ACTIONS.index(action)]
        return shifted(cell, int(pyro.sample("moves", dist.Categorical(own))))

    return step


def reward(cell: Cell, action: str, arrival: Cell) -> float:
    return 1.0 if arrival == GOAL else -1.0 if arrival in PITS else -0.001


def prior() -> cb.MDPPrior:
    return cb.MDPPrior.from_pyro(by_walls, **SPACE)


def cluster_prior(concentration: float = 0.5) -> cb.MDPPrior:
    """It learns which cells behave alike."""
    return cb.MDPPrior.from_pyro(by_cell, **SPACE).clustered("odds", concentration)


def world() -> cb.MDP:
    ahead = np.eye(4)
    odds = 0.8 * ahead + 0.1 * (np.roll(ahead, 1, axis=1) + np.roll(ahead, -1, axis=1))
    return prior().to_mdp(reward, {"odds": odds}, start=START)
