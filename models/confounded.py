"""A two-state MDP whose logs mislead.

Three hidden coins are tossed at each step. The logger sees the first, and uses it to take the
action that will pay nothing. So both actions seem to pay 0.1, though the better one pays 0.82.

>>> limits = cb.mdp_bounds(**logs(1000, seed=0), like=prior(), reward_range=(0, 1))
>>> limits.lower.shape
(2, 2, 2)
"""

from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
from torch import Tensor

import causalbrl as cb

COINS = {"u1": 0.9, "u2": 0.1, "u3": 0.1}


def mechanism(state: Any, action: Any, u1: Any, u2: Any, u3: Any) -> tuple[Any, Any]:
    """The next state and the reward."""
    return (u1 ^ u2) ^ (state | action), state ^ action ^ u1 ^ u3


def step(state: Tensor, action: Tensor) -> cb.Transition:
    coins = [pyro.sample(name, dist.Bernoulli(heads)).long() for name, heads in COINS.items()]
    return cb.Transition(*mechanism(state, action, *coins))


def world() -> cb.MDP:
    """What an agent meets, since it cannot see the coins."""
    return cb.MDPPrior.from_pyro(lambda: step, 2, 2).to_mdp()


def prior() -> cb.MDPPrior:
    """Neither the transitions nor the rewards are known."""
    return cb.MDPPrior.flat(2, 2, rewards=[0, 1])


def logs(steps: int, seed: int | None = None) -> dict[str, Any]:
    """The logger's run, under the names that `update` and `cb.mdp_bounds` take."""
    tosses = np.random.default_rng(seed).random((steps, 3)) < list(COINS.values())
    rows, state = np.empty((steps, 4), np.int64), 0
    for row, coins in zip(rows, tosses.astype(int).tolist(), strict=True):
        action = state ^ coins[0]
        next_state, reward = mechanism(state, action, *coins)
        row[:], state = (state, action, next_state, reward), next_state
    return dict(zip(("states", "actions", "next_states", "rewards"), rows.T, strict=True))
