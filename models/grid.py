"""Square grids, as in Guez, Silver and Dayan (2012).

State row·size + column starts at 0. The four actions go north, east, south and west, but may veer
to either side. Any action in the far corner pays 1 and starts again. The step is written in tensor
operations, so that all the states are traced at once.

>>> cb.BOLT(prior(size=10), rewards(size=10)).q_values().shape
(100, 4)
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

import causalbrl as cb

ACTIONS = 4
DOWN, RIGHT = torch.tensor([-1, 0, 1, 0]), torch.tensor([0, 1, 0, -1])


def tied(size: int = 5) -> Callable[[Tensor, Tensor], Any]:
    """The layout is known, and the same odds of going left, ahead and right hold everywhere."""
    odds = pyro.sample("odds", dist.Dirichlet(torch.ones(3)))

    def step(state: Tensor, action: Tensor) -> Tensor:
        heading = (action + pyro.sample("veer", dist.Categorical(odds)) - 1) % ACTIONS
        row = (state // size + DOWN[heading]).clamp(0, size - 1)
        column = (state % size + RIGHT[heading]).clamp(0, size - 1)
        return torch.where(state == size * size - 1, 0, row * size + column)

    return step


def rewards(size: int = 5) -> Any:
    table = np.zeros((size * size, ACTIONS))
    table[-1] = 1.0
    return table


def prior(size: int = 5) -> cb.MDPPrior:
    return cb.MDPPrior.from_pyro(partial(tied, size), size * size, ACTIONS)


def flat_prior(size: int = 5) -> cb.MDPPrior:
    return cb.MDPPrior.flat(size * size, ACTIONS)


def world(size: int = 5, veer: float = 0.1) -> cb.MDP:
    return prior(size).to_mdp(rewards(size), {"odds": [veer, 1 - 2 * veer, veer]})
