"""Double loop (Dearden, Friedman and Russell 1998).

From state 0, action 0 enters the loop 1→2→3→4→0, which pays 1 whatever is done. Action 1 enters
5→6→7→8→0, which pays 2, but there action 0 falls back to the start.

>>> cb.solve(world(), discount=1, horizon=1000).values[0].round()
np.float64(400.0)
"""

from collections.abc import Callable

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

import causalbrl as cb

STATES, ACTIONS = 9, 2
NEXT = [(1, 5), (2, 2), (3, 3), (4, 4), (0, 0), (0, 6), (0, 7), (0, 8), (0, 0)]


def full() -> Callable[[Tensor, Tensor], Tensor]:
    """Nothing is known, not even that the moves are certain."""
    rows = pyro.sample("rows", dist.Dirichlet(torch.full((STATES, ACTIONS, STATES), 1 / STATES)))
    return lambda state, action: pyro.sample("next_state", dist.Categorical(rows[state, action]))


def reward(state: int, action: int, next_state: int) -> float:
    return 1.0 if state == 4 else 2.0 if (state, action) == (8, 1) else 0.0


def prior() -> cb.MDPPrior:
    return cb.MDPPrior.from_pyro(full, STATES, ACTIONS)


def world() -> cb.MDP:
    return prior().to_mdp(reward, {"rows": np.eye(STATES)[np.array(NEXT)]})
