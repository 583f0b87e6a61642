"""A queue, served slowly for free or quickly at a cost. The numbers are made up.

The state is the number waiting. Each step draws from two blocks: whether a job is finished, and
whether one arrives. Both and neither look the same.

>>> cb.solve(world()).policy[:3].tolist()
['slow', 'slow', 'fast']
"""

from collections.abc import Callable

import pyro
import pyro.distributions as dist
from torch import Tensor

import causalbrl as cb

CAPACITY, SPEEDS = 10, ["slow", "fast"]
WAITING, HURRY = 0.1, 0.3  # the cost of a job for a step, and of a fast step


def program() -> Callable[[Tensor, str], Tensor]:
    arrival = pyro.sample("arrival", dist.Beta(1.0, 1.0))
    service = {speed: pyro.sample(speed, dist.Beta(1.0, 1.0)) for speed in SPEEDS}

    def step(waiting: Tensor, speed: str) -> Tensor:
        left = (waiting - pyro.sample("finished", dist.Bernoulli(service[speed]))).clamp(min=0)
        return (left + pyro.sample("arrived", dist.Bernoulli(arrival))).clamp(max=CAPACITY)

    return step


def reward(waiting: int, speed: str, next_waiting: int) -> float:
    return -WAITING * waiting - HURRY * (speed == "fast")


def prior() -> cb.MDPPrior:
    return cb.MDPPrior.from_pyro(program, CAPACITY + 1, actions=SPEEDS)


def world(arrival: float = 0.5, slow: float = 0.4, fast: float = 0.8) -> cb.MDP:
    return prior().to_mdp(reward, {"arrival": arrival, "slow": slow, "fast": fast})
