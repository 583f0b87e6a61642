"""BOLT, the Bayesian optimistic local transitions of Araya-López, Thomas and Buffet (2012)."""

from typing import Any

from causalbrl.mdp.agent import Agent
from causalbrl.mdp.optimism import Optimism
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics import arguments


class BOLT(Agent):
    """Q(s, a) = (θ·g + η max g) / (‖θ‖ + η): as if the best outcome had been seen η more times.

    >>> from causalbrl.models import chain
    >>> agent = cb.BOLT(chain.prior("full"), chain.reward, eta=7, seed=0)
    >>> agent.observe(0, 1, 0)
    >>> agent.act(0)  # the untried action still looks as if it could lead anywhere
    0
    """

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any,
        eta: float,
        discount: float = 0.95,
        tolerance: float = 0.01,
        seed: int | None = None,
    ) -> None:
        optimism = Optimism(eta=arguments.real("eta", eta))
        super().__init__(prior, rewards, optimism, 0.0, discount, tolerance, seed)

    def _settings(self) -> str:
        return f"eta={self.optimism.eta:g}"
