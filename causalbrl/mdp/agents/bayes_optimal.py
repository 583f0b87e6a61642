"""The Bayes-optimal agent (Duff 2002), for short horizons. It is plain Python."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from causalbrl.mdp.agents.base import checked_flag, checked_prior
from causalbrl.mdp.lookahead import Lookahead
from causalbrl.mdp.observations import one_step
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.solving import checked_discount
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.sampling import best_at_random
from causalbrl.numerics.seeds import streams
from causalbrl.records.levels import Label

MOST_REMEMBERED = 100_000


class BayesOptimal:
    """Weighs every way that the rest of an episode of `horizon` steps could go, and teach it.

    The work grows exponentially with the horizon, unless the prior has only a few unknowns.

    >>> from causalbrl.models import chain
    >>> cb.BayesOptimal(chain.prior("tied"), chain.reward, horizon=2, discount=1).q_values()[0]
    array([0.23333333, 0.23333333])
    """

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any = None,
        horizon: int = 5,
        discount: float = 0.95,
        seed: int | None = None,
    ) -> None:
        self.prior = self.posterior = checked_prior(prior).tabulated()
        self.horizon, self._age = arguments.whole("horizon", horizon), 0
        self._reward = self.prior.layout.rewards(rewards)
        self.discount = checked_discount(discount, np.abs(self._reward).max(), self.horizon)
        self._rows: dict[Any, Floats] = {}  # copies share it, so trials reuse each other's work
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        """Start a new stream of random numbers."""
        self._stream = streams(seed)

    def act(self, state: Label) -> Label:
        """The action to take in `state`."""
        row = self._q_row(self.prior.space.states.code(state))
        return self.prior.actions[best_at_random(self._stream, row, 0, len(row))]

    def observe(
        self,
        state: Label,
        action: Label,
        next_state: Label,
        reward: float | None = None,
        terminated: bool | None = None,
        truncated: bool = False,
        outcomes: Mapping[str, Any] | None = None,
    ) -> None:
        """Learn from one transition, as the other agents do."""
        step = one_step(self.prior.space, state, action, next_state, reward, terminated, outcomes)
        is_over = checked_flag(truncated) or self.posterior.structure.locate(step)[1].ends[0]
        self.posterior = self.posterior.counted(step, np.ones(1, np.int64))
        self._age = 0 if is_over else (self._age + 1) % self.horizon

    def q_values(self) -> Floats:
        """The Bayes-optimal Q for the steps that are left, as an array (S, A)."""
        return np.array([self._q_row(state) for state in range(self.prior.num_states)])

    def _q_row(self, state: int) -> Floats:
        known, left = self.posterior, self.horizon - self._age
        seen = np.flatnonzero(known.evidence)
        counts = seen.tobytes(), known.evidence[seen].tobytes(), tuple(known.structure.views)
        key = state, left, np.flatnonzero(known.endings == 1).tobytes(), counts
        row = self._rows.get(key)
        if row is None:
            row = Lookahead(known, self._reward, self.discount).q_row(state, left)
            if len(self._rows) < MOST_REMEMBERED:
                self._rows[key] = row
        return row

    def copy(self) -> Self:
        """An agent that goes on exactly as this one would, and independently of it."""
        other = copy.copy(self)
        other._stream = self._stream.copy()
        return other

    def __repr__(self) -> str:
        return (
            f"BayesOptimal(horizon={self.horizon}, discount={self.discount:g}; "
            f"{self.posterior.num_observations:,.0f} observations)"
        )
