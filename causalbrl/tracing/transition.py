"""What a step function returns when it has more to say than the next state."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Transition:
    """A next state, with the step's reward and whether the episode ends.

    A reward that depends on the step's draws is unknown, and is learned as part of the outcome.

    >>> import pyro, pyro.distributions as dist
    >>> def bandit():
    ...     wins = pyro.sample("wins", dist.Beta(1.0, 1.0).expand([2]))
    ...     def step(state, arm):
    ...         return cb.Transition(0, reward=pyro.sample("won", dist.Bernoulli(wins[arm])))
    ...     return step
    >>> cb.MDPPrior.from_pyro(bandit, 1, 2).update([0], [1], [0], rewards=[1]).mean("wins")
    array([0.5       , 0.66666667])
    """

    next_state: Any
    reward: Any = None
    terminated: Any = False
