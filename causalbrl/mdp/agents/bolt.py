"""BOLT, the Bayesian optimistic local transitions of Araya-López, Thomas and Buffet (2012)."""

from typing import Any

from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.knowledge import optimistic, untuned_optimism
from causalbrl.mdp.confounding import MDPBounds
from causalbrl.mdp.optimism import Optimism
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics import arguments


class BOLT(Agent):
    """Q(s, a) = (θ·g + η max g) / (‖θ‖ + η): as if the best outcome had been seen η more times.

    Left out, η needs no tuning. After t observations it is 6α(1 + t/B)^0.1 / B^0.2, for a prior of
    B blocks whose outcomes have a mean concentration of α, taken as at most 1.

    Given `bounds` from confounded logs, it keeps each optimistic row inside them.

    >>> from causalbrl.models import chain
    >>> agent = cb.BOLT(chain.prior("full"), chain.reward, eta=7, seed=0)
    >>> agent.observe(0, 1, 0)
    >>> agent.act(0)  # the untried action still looks as if it could lead anywhere
    0
    """

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any = None,
        eta: float | None = None,
        discount: float = 0.95,
        tolerance: float | None = None,
        seed: int | None = None,
        *,
        horizon: int | None = None,
        bounds: MDPBounds | None = None,
    ) -> None:
        eta = None if eta is None else arguments.real("eta", eta)
        super().__init__(prior, discount, tolerance, seed, horizon, eta=eta)
        optimism = untuned_optimism(prior) if eta is None else Optimism(eta=eta)
        self.bounds = bounds
        self._start(optimistic(prior, rewards, optimism, self.discount, bounds))
