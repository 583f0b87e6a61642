"""BOSS, the best of sampled set of Asmuth, Li, Littman, Nouri and Wingate (2009)."""

from functools import partial
from typing import Any

from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.knowledge import TableKnowledge
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.samples import NEVER, build_samples
from causalbrl.numerics import arguments


class BOSS(Agent):
    """Draws `samples` models, and plans as if each action could follow any of them.

    It draws again whenever some pair has been tried for the `known`-th time.

    >>> from causalbrl.models import chain
    >>> cb.BOSS(chain.prior("full"), chain.reward, samples=5, known=10)
    BOSS(samples=5, known=10, discount=0.95; 0 observations)
    """

    precision = 0.001  # a drawn model is solved once, not again at each step

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any = None,
        samples: int = 5,
        known: int = 10,
        discount: float = 0.95,
        tolerance: float | None = None,
        seed: int | None = None,
        *,
        horizon: int | None = None,
    ) -> None:
        samples, known = arguments.whole("samples", samples), arguments.whole("known", known)
        super().__init__(prior, discount, tolerance, seed, horizon, samples=samples, known=known)
        build = partial(
            build_samples, discount=self.discount, models=samples, period=NEVER, known=known
        )
        self._start(TableKnowledge(prior, rewards, build))
