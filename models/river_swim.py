"""RiverSwim (Strehl and Littman 2008), with its rewards scaled to at most 1.

Swimming left, with the current, always works, and the left bank pays a trifle. Swimming right
seldom gains ground, but holding on at the right bank pays 1.

>>> cb.solve(world()).policy  # always upstream
array([1, 1, 1, 1, 1, 1])
"""

from collections.abc import Callable

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

import causalbrl as cb

STATES, LEFT, RIGHT = 6, 0, 1


def local() -> Callable[[Tensor, Tensor], Tensor]:
    """Each pair has its own odds of drifting down, staying and going up."""
    odds = pyro.sample("odds", dist.Dirichlet(torch.ones(STATES, 2, 3)))

    def step(state: Tensor, action: Tensor) -> Tensor:
        drift = pyro.sample("drift", dist.Categorical(odds[state, action]))
        return (state + drift - 1).clamp(0, STATES - 1)

    return step


def reward(state: int, action: int, next_state: int) -> float:
    if (state, action) == (0, LEFT):
        return 0.005
    return 1.0 if (state, action, next_state) == (STATES - 1, RIGHT, STATES - 1) else 0.0


def prior() -> cb.MDPPrior:
    return cb.MDPPrior.from_pyro(local, STATES, 2)


def flat_prior() -> cb.MDPPrior:
    return cb.MDPPrior.flat(STATES, 2)


def world() -> cb.MDP:
    odds = np.tile([[1.0, 0.0, 0.0], [0.05, 0.6, 0.35]], (STATES, 1, 1))
    odds[0, RIGHT], odds[-1, RIGHT] = [0.0, 0.4, 0.6], [0.4, 0.6, 0.0]
    return prior().to_mdp(reward, {"odds": odds})
