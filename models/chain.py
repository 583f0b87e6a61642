"""Chain (Strens 2000), with the three priors of the BOLT paper.

States in a row, five unless you say otherwise. Action 0 advances and action 1 returns to the first
state, but sometimes the agent slips and the other action happens. Returning pays a little; staying
at the far end pays more.

>>> cb.solve(world(), discount=1, horizon=1000).values[0].round(1)
np.float64(366.6)
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

import causalbrl as cb

STATES, ACTIONS = 5, 2
ADVANCE, RETURN = 0, 1
Step = Callable[[Tensor, Tensor], Any]


def move(state: Tensor, action: Tensor, slip: Tensor, length: int = STATES) -> Any:
    slipped = pyro.sample("slipped", dist.Bernoulli(slip))
    if (action == ADVANCE) != (slipped == 1):
        return torch.clamp(state + 1, max=length - 1)
    return 0


def tied(length: int = STATES) -> Step:
    """The layout is known, and one chance of slipping holds everywhere."""
    slip = pyro.sample("slip", dist.Beta(1.0, 1.0))
    return lambda state, action: move(state, action, slip, length)


def semi(length: int = STATES) -> Step:
    """The layout is known, and each action has its own chance of slipping."""
    with pyro.plate("actions", ACTIONS):
        slip = pyro.sample("slip", dist.Beta(1.0, 1.0))
    return lambda state, action: move(state, action, slip[action], length)


def full(length: int = STATES) -> Step:
    """Nothing is known: any action in any state may lead anywhere."""
    with pyro.plate("states", length, dim=-2), pyro.plate("actions", ACTIONS, dim=-1):
        rows = pyro.sample("transitions", dist.Dirichlet(torch.full((length,), 1 / length)))
    return lambda state, action: pyro.sample("next_state", dist.Categorical(rows[state, action]))


PRIORS = {"tied": tied, "semi": semi, "full": full}


def reward(state: int, action: int, next_state: int, length: int = STATES) -> float:
    if next_state == 0:
        return 0.2
    return 1.0 if state == next_state == length - 1 else 0.0


def rewards(length: int = STATES) -> Callable[[int, int, int], float]:
    """`reward`, for a chain of this length."""
    return partial(reward, length=length)


def prior(name: str, length: int = STATES) -> cb.MDPPrior:
    """The prior "tied", "semi" or "full"."""
    if name not in PRIORS:
        raise cb.ModelError(f"Chain has no prior {name!r}. The choices are {list(PRIORS)}.")
    return cb.MDPPrior.from_pyro(partial(PRIORS[name], length), length, ACTIONS)


def world(slip: float = 0.2, length: int = STATES) -> cb.MDP:
    """The true Chain, starting in the first state."""
    return prior("tied", length).to_mdp(rewards(length), {"slip": slip}, start=0)
