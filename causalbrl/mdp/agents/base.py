"""What all compiled agents share: act on the posterior, then update it."""

import copy
import math
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from causalbrl.errors import DataError, ModelError
from causalbrl.mdp import planning
from causalbrl.mdp.agents.knowledge import Knowledge
from causalbrl.mdp.planning import Planner
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.solving import checked_discount, checked_horizon
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.jit import Bound
from causalbrl.numerics.seeds import streams
from causalbrl.records.levels import Label


class Agent:
    """Plans by value iteration, warm-started from its last values, and breaks ties at random.

    Planning stops when a sweep moves no value by `tolerance`: by default 0.01, or a hundredth of
    the largest reward if that is less. With a `horizon`, it plans exactly for the steps left in an
    episode of that length, and the discount may be 1.
    """

    precision = 0.01  # the default tolerance, for rewards of size 1
    bounds: Any = None  # from confounded logs, for the agents that take them

    def __init__(
        self,
        prior: MDPPrior,
        discount: float,
        tolerance: float | None,
        seed: int | None,
        horizon: int | None,
        **settings: Any,
    ) -> None:
        """Check the settings. A subclass goes on to build its knowledge, and calls `_start`."""
        self.prior, self.settings = checked_prior(prior), settings
        self.horizon = checked_horizon(horizon, prior.num_states)
        self.discount = checked_discount(discount, 0.0, self.horizon)
        if tolerance is not None:
            tolerance = arguments.real("tolerance", tolerance, strict=True)
        self._tolerance, self._stream = tolerance, streams(seed)

    def _start(
        self,
        knowledge: Knowledge,
        bonus: float = 0.0,
        *,
        is_capped: bool = False,
        epsilon: float = 0.0,
        temperature: float = 0.0,
    ) -> None:
        """`bonus` is the most that a step's can be. The cap is the most that any value can be."""
        low, high = knowledge.reward_range
        size = max(-low, high)
        checked_discount(self.discount, size + bonus, self.horizon)
        steps = np.array([1 / (1 - self.discount)] if self.horizon is None else [])
        if self.horizon is not None:
            steps = (self.discount ** np.arange(self.horizon)).cumsum()
        self.knowledge = knowledge
        self.planner = Planner(
            values=np.zeros((len(steps), self.prior.num_states + 1)),
            caps=steps * (max(high, 0.0) + bonus if is_capped else math.inf),
            q_row=np.zeros(self.prior.num_actions),
            clock=np.array([0, 1]),
            horizon=self.horizon or 0,
            tolerance=self._tolerance or self.precision * min(size or 1.0, 1.0),
            epsilon=epsilon,
            temperature=temperature,
            stream=self._stream,
        )
        self._bind()

    def _bind(self) -> None:
        self._model = self.knowledge.model
        self._act = Bound(planning.act, self._model, self.planner)
        self._observe = Bound(planning.observe, self._model, self.planner)

    def act(self, state: Label) -> Label:
        """The action to take in `state`."""
        space = self.prior.space
        return space.actions.labels[self._act.call(space.states.code(state))]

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
        """Learn from one transition. A refused one leaves the agent as it was.

        `reward` counts where the prior has rewards as outcomes. After a `terminated` transition
        nothing more is earned; a `truncated` one only starts a new episode. `outcomes` maps sites
        of the prior's step to what they drew.
        """
        truncated = checked_flag(truncated)
        seen = self.knowledge.admit(state, action, next_state, reward, terminated, outcomes)
        if self.knowledge.model is not self._model:
            self._bind()
        self._observe.call(*seen, seen[-1] or truncated)

    def q_values(self) -> Floats:
        """The array (S, A) that `act` would now go by, with −∞ for what is not available.

        Asking changes nothing.
        """
        own, table = self.copy(), np.empty(self.prior.space.available.shape)
        planning.fill_q_table(own.knowledge.model, own.planner, table)
        return table

    @property
    def posterior(self) -> MDPPrior:
        """The prior, updated with all that the agent has observed."""
        return self.knowledge.posterior()

    def copy(self) -> Self:
        """An agent that goes on exactly as this one would, and independently of it."""
        shared = [self.prior, self.bounds, self.knowledge.prior, *_fixed(self.knowledge.model)]
        return copy.deepcopy(self, {id(part): part for part in shared})

    def reseed(self, seed: int | None) -> None:
        """Start a new stream of random numbers."""
        self.planner.stream[:] = streams(seed)

    def changing(self) -> tuple[Any, ...]:
        """The bytes of every array that acting and observing write to."""
        fixed = set(map(id, _fixed(self.knowledge.model)))
        arrays = _arrays((self.knowledge.model, self.planner), fixed)
        return tuple(array.reshape(-1).view(np.uint8) for array in arrays)

    def __repr__(self) -> str:
        settings = {**self.settings, "discount": self.discount, "horizon": self.horizon}
        shown = ", ".join(
            f"{key}={value:g}" for key, value in settings.items() if value is not None
        )
        return (
            f"{type(self).__name__}({shown}; {self.posterior.num_observations:,.0f} observations)"
        )


def checked_flag(truncated: Any) -> bool:
    if truncated not in (False, True):
        raise DataError(f"truncated must be True or False, not {truncated!r}.")
    return bool(truncated)


def checked_prior(prior: Any) -> MDPPrior:
    if not isinstance(prior, MDPPrior):
        raise ModelError(
            f"This takes a cb.MDPPrior, not {type(prior).__name__}. Make one with "
            "cb.MDPPrior.from_pyro, .flat or .sparse."
        )
    return prior


def _fixed(part: Any) -> Iterator[Any]:
    """Whatever a model, or a tuple inside it, says that it never changes."""
    if isinstance(part, tuple):
        yield from part.fixed() if hasattr(part, "fixed") else ()
        for inner in part:
            yield from _fixed(inner)


def _arrays(part: Any, skipped: set[int]) -> Iterator[Any]:
    if id(part) in skipped:
        return
    if isinstance(part, np.ndarray):
        yield part
    elif isinstance(part, tuple):
        for inner in part:
            yield from _arrays(inner, skipped)
