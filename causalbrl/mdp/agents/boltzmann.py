"""Boltzmann exploration in the mean model."""

from typing import Any

from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.knowledge import optimistic
from causalbrl.mdp.optimism import Optimism
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics import arguments


class Boltzmann(Agent):
    """Takes each action with a chance proportional to exp(Q / temperature), for EXPLOIT's Q.

    >>> from causalbrl.models import chain
    >>> cb.Boltzmann(chain.prior("full"), chain.reward, temperature=0.1)
    Boltzmann(temperature=0.1, discount=0.95; 0 observations)
    """

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any = None,
        temperature: float = 1.0,
        discount: float = 0.95,
        tolerance: float | None = None,
        seed: int | None = None,
        *,
        horizon: int | None = None,
    ) -> None:
        temperature = arguments.real("temperature", temperature)
        super().__init__(prior, discount, tolerance, seed, horizon, temperature=temperature)
        self._start(optimistic(prior, rewards, Optimism(), self.discount), temperature=temperature)
