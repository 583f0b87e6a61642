"""The variance-based bonus of Sorg, Singh and Lewis (2010)."""

from typing import Any

from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.knowledge import optimistic
from causalbrl.mdp.optimism import Optimism
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics import arguments


class VarianceBonus(Agent):
    """Q(s, a) = θ·g / ‖θ‖ + β √(Σ Var p), summing the posterior variance of each outcome's chance.

    >>> from causalbrl.models import chain
    >>> cb.VarianceBonus(chain.prior("full"), chain.reward, beta=1)
    VarianceBonus(beta=1, discount=0.95; 0 observations)
    """

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any = None,
        beta: float = 1.0,
        discount: float = 0.95,
        tolerance: float | None = None,
        seed: int | None = None,
        *,
        horizon: int | None = None,
    ) -> None:
        beta = arguments.real("beta", beta)
        super().__init__(prior, discount, tolerance, seed, horizon, beta=beta)
        self._start(optimistic(prior, rewards, Optimism(spread=beta), self.discount), beta)
