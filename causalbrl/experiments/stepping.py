"""Trials that are stepped in Python: of a user's own agent, or in an environment with no model."""

import copy
import inspect
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from causalbrl.dtr.learners.base import Learner
from causalbrl.errors import DataError, ModelError
from causalbrl.experiments.agents import check_fit, shared_sites
from causalbrl.experiments.trials import DONE, STOP, Batch
from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.bayes_optimal import BayesOptimal
from causalbrl.mdp.model import MDP
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.simulator import Simulator
from causalbrl.numerics.seeds import Stream

EXTRAS = ("reward", "terminated", "truncated", "outcomes")


def is_agent(agent: Any) -> bool:
    moves = (getattr(agent, move, None) for move in ("act", "observe"))
    return all(map(callable, moves)) and not isinstance(agent, type) and not hasattr(agent, "dtr")


def is_compiled(agent: Any) -> bool:
    """A subclass that acts or observes in its own way must be stepped, or that would be skipped."""
    return isinstance(agent, Agent) and all(
        getattr(getattr(agent, move), "__func__", None) is getattr(Agent, move)
        for move in ("act", "observe")
    )


class _Known:
    """A world under the names that the agent uses."""

    def __init__(self, world: MDP, prior: MDPPrior | None, stream: Stream) -> None:
        self.simulator = Simulator(world, stream, (prior or world).space)
        self.reset = self.simulator.reset
        self.sites = list(world.layout.drawn) if prior is None else shared_sites(prior, world)

    def step(self, action: Any) -> tuple[Any, ...]:
        *seen, info = self.simulator.step(action)
        return *seen, {site: info["outcomes"][site] for site in self.sites} or None


class _Live:
    """A copy of a Gymnasium environment."""

    def __init__(self, env: Any, stream: Stream) -> None:
        self.env = copy.deepcopy(env)
        self.seed: int | None = int(stream[0])

    def reset(self) -> Any:
        seed, self.seed = self.seed, None
        return self.env.reset(seed=seed)[0]

    def step(self, action: Any) -> tuple[Any, ...]:
        if not self.env.action_space.contains(action):
            raise DataError(f"The agent chose {action!r}, which is not in {self.env.action_space}.")
        state, reward, terminated, truncated, _ = self.env.step(action)
        if not np.isfinite(reward):
            raise DataError(f"The environment paid {reward}. Rewards must be finite numbers.")
        return state, float(reward), bool(terminated), bool(truncated), None


def stepped_trials(agent: Any, world: Any) -> Callable[[Batch], None]:
    prior = getattr(agent, "prior", None)
    prior = prior if isinstance(prior, MDPPrior) else None
    if prior is not None and isinstance(world, MDP):
        check_fit(prior, world)
    wanted = _wanted_extras(agent)

    def run_batch(batch: Batch) -> None:
        for trial, (nature, stream) in enumerate(batch.streams):
            own = fresh_copy(agent, int(stream[0]))
            place = _Known(world, prior, nature) if isinstance(world, MDP) else _Live(world, nature)
            state, total = place.reset(), 0.0
            for checkpoint, steps in enumerate(np.diff(batch.checkpoints, prepend=0)):
                for _ in range(steps):
                    if batch.signals[STOP]:
                        return
                    action = own.act(state)
                    arrival, *extras = place.step(action)
                    own.observe(state, action, arrival, **{EXTRAS[at]: extras[at] for at in wanted})
                    total += extras[0]
                    state = place.reset() if extras[1] or extras[2] else arrival
                    batch.signals[DONE] += 1
                batch.curve[trial, checkpoint] = total
            batch.total_reward[trial] = total

    return run_batch


def _wanted_extras(agent: Any) -> list[int]:
    """Which of the extras the agent's `observe` has a parameter for."""
    signature = inspect.signature(agent.observe)
    takes_all = any(own.kind is own.VAR_KEYWORD for own in signature.parameters.values())
    wanted = [at for at, name in enumerate(EXTRAS) if takes_all or name in signature.parameters]
    try:
        signature.bind(0, 0, 0, **{EXTRAS[at]: 0 for at in wanted})
    except TypeError as error:
        raise ModelError(
            f"{type(agent).__name__}.observe must take (state, action, next_state), and then any "
            f"of {', '.join(EXTRAS)} by those names: {error}."
        ) from None
    return wanted


def fresh_copy(agent: Any, seed: int) -> Any:
    """A copy with random numbers of its own. Otherwise every trial would draw the same ones."""
    copies: dict[int, Any] = {}
    own = agent.copy() if _has_safe_copy(agent) else copy.deepcopy(agent, copies)
    if hasattr(own, "reseed"):
        own.reseed(seed)
        return own
    seeds = np.random.default_rng(seed)
    for part in copies.values():
        if isinstance(part, np.random.BitGenerator):
            state = type(part)(seeds.integers(2**63)).__getstate__()  # with what `spawn` goes by
            part.__setstate__(state)  # type: ignore[attr-defined]
        elif isinstance(part, random.Random | np.random.RandomState):
            part.seed(int(seeds.integers(2**32)))
        elif isinstance(part, Agent | Learner):
            part.reseed(int(seeds.integers(2**63)))
    return own


def _has_safe_copy(agent: Any) -> bool:
    return isinstance(agent, Agent | Learner) or type(agent) is BayesOptimal
