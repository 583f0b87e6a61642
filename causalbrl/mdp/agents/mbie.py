"""MBIE-EB, the model-based interval estimation with a bonus of Strehl and Littman (2008)."""

from typing import Any

from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.knowledge import optimistic
from causalbrl.mdp.optimism import Optimism
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics import arguments


class MBIEEB(Agent):
    """Q(s, a) = p̂·g + β / √n, from n observations with frequencies p̂.

    An untried pair has the largest value that is possible. Only the prior's structure is used.

    >>> from causalbrl.models import chain
    >>> cb.MBIEEB(chain.prior("full"), chain.reward, beta=1)
    MBIEEB(beta=1, discount=0.95; 0 observations)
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
        optimism = Optimism(root=beta, known=0.5)
        self._start(optimistic(prior, rewards, optimism, self.discount), beta, is_capped=True)
