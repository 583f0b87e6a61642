"""A shop that orders stock each morning, and does not know its demand. The numbers are made up.

The state is the stock, and the action how much to order. When it sells out, the shop learns only
that demand was at least its stock, unless the world is made to show the demand itself.

>>> prior().update([2], [0], [0]).exact  # a stock-out hides the demand
False
"""

from collections.abc import Callable

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

import causalbrl as cb

CAPACITY = 10
PRICE, COST, HOLDING = 1.0, 0.4, 0.15


def truncated_poisson(rate: float) -> Tensor:
    return dist.Poisson(rate).log_prob(torch.arange(CAPACITY + 1.0)).softmax(0)


def program() -> Callable[[Tensor, Tensor], Tensor]:
    """A guess of 3 a day, which is worth two days of sales."""
    odds = pyro.sample("odds", dist.Dirichlet(2 * truncated_poisson(3.0)))

    def step(stock: Tensor, order: Tensor) -> Tensor:
        return (stock + order - pyro.sample("demand", dist.Categorical(odds))).clamp(min=0)

    return step


def fits(stock: int, order: int) -> bool:
    return stock + order <= CAPACITY


def reward(stock: int, order: int, left: int) -> float:
    return PRICE * (stock + order - left) - COST * order - HOLDING * left


def prior() -> cb.MDPPrior:
    return cb.MDPPrior.from_pyro(program, CAPACITY + 1, CAPACITY + 1, available=fits)


def world(rate: float = 5.0, shows_demand: bool = False) -> cb.MDP:
    observed = ["demand"] if shows_demand else []
    return prior().to_mdp(reward, {"odds": truncated_poisson(rate)}, observed=observed)
