"""BAMCP, the Bayes-adaptive Monte Carlo planning of Guez, Silver and Dayan (2012)."""

import math
from typing import Any

import numpy as np

from causalbrl.mdp.agents.base import Agent, checked_prior
from causalbrl.mdp.agents.knowledge import TableKnowledge, outlook_of, untuned_optimism
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.search import Search, build_search
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats


class BAMCP(Agent):
    """Runs `simulations` of a tree search before each action, each in one drawn model.

    UCB1's constant is `exploration` times the range of the rewards. Beyond the tree, a simulation
    follows default BOLT's policy for `rollout` steps, and BOLT's value stands for the rest. The
    paper rolls out a Q-learner's policy to the end, which is slower and sees no worth in learning.

    >>> from causalbrl.models import chain
    >>> cb.BAMCP(chain.prior("full"), chain.reward, simulations=500)
    BAMCP(simulations=500, exploration=1.5, rollout=0, discount=0.95; 0 observations)
    """

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any = None,
        simulations: int = 1000,
        exploration: float = 1.5,
        discount: float = 0.95,
        tolerance: float | None = None,
        seed: int | None = None,
        *,
        horizon: int | None = None,
        rollout: int = 0,
    ) -> None:
        simulations = arguments.whole("simulations", simulations, checked_prior(prior).num_actions)
        exploration = arguments.real("exploration", exploration)
        rollout = arguments.whole("rollout", rollout, 0)
        settings = {"simulations": simulations, "exploration": exploration, "rollout": rollout}
        super().__init__(prior, discount, tolerance, seed, horizon, **settings)
        depth = self.horizon or math.ceil(math.log(0.01) / math.log(max(self.discount, 0.001)))

        def build(prior: MDPPrior, reward: Floats) -> Search:
            outlook = outlook_of(prior, reward, untuned_optimism(prior), self.discount)
            constant = exploration * float(np.ptp(reward) or 1.0)
            return build_search(prior, outlook, simulations, depth, constant, min(rollout, depth))

        self._start(TableKnowledge(prior, rewards, build))
