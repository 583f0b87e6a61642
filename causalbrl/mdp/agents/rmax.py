"""R-MAX, of Brafman and Tennenholtz (2002)."""

from typing import Any

from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.knowledge import optimistic
from causalbrl.mdp.optimism import Optimism
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics import arguments


class RMax(Agent):
    """Until a block has `known` observations, its pairs are worth the best reward at every step.

    From then on it goes by all the observed frequencies. Only the prior's structure is used.

    >>> from causalbrl.models import chain
    >>> cb.RMax(chain.prior("full"), chain.reward, known=5)
    RMax(known=5, discount=0.95; 0 observations)
    """

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any = None,
        known: int = 5,
        discount: float = 0.95,
        tolerance: float | None = None,
        seed: int | None = None,
        *,
        horizon: int | None = None,
    ) -> None:
        known = arguments.whole("known", known)
        super().__init__(prior, discount, tolerance, seed, horizon, known=known)
        optimism = Optimism(known=known - 0.5)
        self._start(optimistic(prior, rewards, optimism, self.discount), is_capped=True)
