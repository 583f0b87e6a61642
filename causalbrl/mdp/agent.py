"""What all planning agents share: act on the posterior, then update it."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from causalbrl.errors import ModelError
from causalbrl.mdp.iteration import largest, q_table, settle
from causalbrl.mdp.optimism import Optimism, build_outlook
from causalbrl.mdp.planning import Planner, choose, learn
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.solving import checked_discount
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.jit import Bound
from causalbrl.numerics.seeds import streams
from causalbrl.records.levels import Label


class Agent:
    """Replans before every action by value iteration, warm-started from its last values.

    Planning stops when a sweep moves no value by `tolerance`. Ties are broken at random.
    """

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any,
        optimism: Optimism,
        epsilon: float,
        discount: float,
        tolerance: float,
        seed: int | None,
    ) -> None:
        if not isinstance(prior, MDPPrior):
            raise ModelError(
                f"An agent takes a cb.MDPPrior, not {type(prior).__name__}. "
                "Make one with cb.MDPPrior.from_pyro."
            )
        reward = prior.layout.rewards(rewards)
        size = largest(reward) + optimism.beta
        discount = checked_discount(discount, size, "Use a discount below 1, such as 0.95.")
        self.prior = prior
        self.optimism = optimism
        self.belief = prior.new_belief()
        self.planner = Planner(
            build_outlook(prior.layout, prior.laws, self.belief, optimism, reward, discount),
            prior.layout.row_start,
            values=np.zeros(prior.num_states),
            q_row=np.zeros(prior.num_actions),
            tolerance=arguments.real("tolerance", tolerance, strict=True),
            epsilon=epsilon,
            stream=streams(seed),
        )
        self._choose = Bound(choose, self.planner)
        self._learn = Bound(learn, self.planner, prior.laws, self.belief)

    def act(self, state: Label) -> Label:
        """The action to take in `state`."""
        layout = self.prior.layout
        return layout.actions.labels[self._choose.call(layout.states.code(state))]

    def observe(self, state: Label, action: Label, next_state: Label) -> None:
        """Learn from one transition. A refused one leaves the agent as it was."""
        layout = self.prior.layout
        pair = layout.states.code(state) * len(layout.actions) + layout.actions.code(action)
        arrived = layout.states.code(next_state)
        if not self._learn.call(pair, arrived):
            raise layout.ruled_out(pair, arrived)

    def q_values(self) -> Floats:
        """The array (S, A) that `act` would now be greedy for. Asking changes nothing."""
        backup, values = self.planner.outlook.backup, self.planner.values.copy()
        settle(backup, values, self.planner.tolerance)
        return q_table(backup, values, self.prior.num_actions)

    @property
    def posterior(self) -> MDPPrior:
        """The prior, updated with all that the agent has observed."""
        return replace(self.prior, evidence=self.belief.evidence.copy())

    def copy(self) -> Self:
        """An agent that goes on exactly as this one would, and independently of it."""
        backup = self.planner.outlook.backup
        unchanging = [self.prior, self.prior.laws, *backup[: backup._fields.index("chance")]]
        return copy.deepcopy(self, {id(part): part for part in unchanging})

    def _settings(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        name, discount = type(self).__name__, self.planner.outlook.backup.discount
        seen = self.belief.evidence.sum()
        return f"{name}({self._settings()}, discount={discount:g}; {seen:,.0f} observations)"
