"""BEB, the Bayesian exploration bonus of Kolter and Ng (2009)."""

import warnings
from typing import Any

import numpy as np

from causalbrl.errors import CausalBRLWarning
from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.knowledge import optimistic
from causalbrl.mdp.confounding import MDPBounds
from causalbrl.mdp.flat_prior import FlatPrior
from causalbrl.mdp.optimism import Optimism
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics import arguments


class BEB(Agent):
    """Q(s, a) = θ·g / ‖θ‖ + β / (1 + ‖θ‖), where ‖θ‖ includes the prior's counts.

    Given `bounds` from confounded logs, the mean row is moved inside them, and the bonus stops at
    the best row that they allow.

    >>> from causalbrl.models import chain
    >>> cb.BEB(chain.prior("full"), chain.reward, beta=1)
    BEB(beta=1, discount=0.95; 0 observations)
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
        bounds: MDPBounds | None = None,
    ) -> None:
        beta = arguments.real("beta", beta)
        super().__init__(prior, discount, tolerance, seed, horizon, beta=beta)
        self.bounds = bounds
        self._start(optimistic(prior, rewards, Optimism(beta=beta), self.discount, bounds), beta)
        if beta > 0 and bounds is None and _is_tied(prior):
            warnings.warn(
                "Every state and action draws on the same unknowns, so BEB's bonus is the same "
                "everywhere and BEB acts as Exploit does, whatever beta is. BOLT still explores.",
                CausalBRLWarning,
                stacklevel=2,
            )


def _is_tied(prior: MDPPrior) -> bool:
    """Whether every policy gets the same bonuses. Ending an episode would forgo some."""
    if isinstance(prior, FlatPrior) or prior.layout_with_endings.ends.any():
        return False
    users = np.diff(prior.laws.block_law_start)
    in_use = np.count_nonzero(np.diff(prior.structure.view.slot_start))
    return bool(users.any() and ((users == 0) | (users == in_use)).all())
