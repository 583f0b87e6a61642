"""BEB, the Bayesian exploration bonus of Kolter and Ng (2009)."""

import warnings
from typing import Any

import numpy as np

from causalbrl.errors import CausalBRLWarning
from causalbrl.mdp.agent import Agent
from causalbrl.mdp.optimism import Optimism
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics import arguments


class BEB(Agent):
    """Q(s, a) = θ·g / ‖θ‖ + β / (1 + ‖θ‖), where ‖θ‖ includes the prior's counts.

    >>> from causalbrl.models import chain
    >>> cb.BEB(chain.prior("full"), chain.reward, beta=1)
    BEB(beta=1, discount=0.95; 0 observations)
    """

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any,
        beta: float,
        discount: float = 0.95,
        tolerance: float = 0.01,
        seed: int | None = None,
    ) -> None:
        optimism = Optimism(beta=arguments.real("beta", beta))
        super().__init__(prior, rewards, optimism, 0.0, discount, tolerance, seed)
        users = np.diff(prior.laws.block_law_start)
        if beta > 0 and users.any() and np.isin(users, [0, len(prior.laws.is_plain)]).all():
            warnings.warn(
                "Every state and action draws on the same unknowns, so BEB's bonus is the same "
                "everywhere and BEB acts as Exploit does, whatever beta is. BOLT still explores.",
                CausalBRLWarning,
                stacklevel=2,
            )

    def _settings(self) -> str:
        return f"beta={self.optimism.beta:g}"
