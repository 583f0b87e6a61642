"""PSRL, posterior sampling (Strens 2000; Osband, Russo and Van Roy 2013)."""

from functools import partial
from typing import Any

from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.knowledge import TableKnowledge
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.samples import NEVER, build_samples
from causalbrl.numerics import arguments


class PSRL(Agent):
    """Acts optimally in one drawn model, and draws again after each episode or `period` steps.

    The period defaults to the horizon, or else to 1 / (1 − discount).

    >>> from causalbrl.models import chain
    >>> cb.PSRL(chain.prior("full"), chain.reward, seed=0)
    PSRL(period=20, discount=0.95; 0 observations)
    """

    precision = 0.001  # a drawn model is solved once, not again at each step

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any = None,
        period: int | None = None,
        discount: float = 0.95,
        tolerance: float | None = None,
        seed: int | None = None,
        *,
        horizon: int | None = None,
    ) -> None:
        super().__init__(prior, discount, tolerance, seed, horizon)
        period = self.horizon or round(1 / (1 - self.discount)) if period is None else period
        self.settings["period"] = period = min(arguments.whole("period", period), NEVER - 1)
        build = partial(build_samples, discount=self.discount, models=1, period=period, known=NEVER)
        self._start(TableKnowledge(prior, rewards, build))
