"""`run`: repeated trials of an agent in an MDP, or of a learner in a causal model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from causalbrl.causal.scm import SCM
from causalbrl.errors import CausalBRLError, LimitError, ModelError
from causalbrl.experiments.agents import agent_trials
from causalbrl.experiments.interrupts import heeding_ctrl_c
from causalbrl.experiments.learners import LearnerTrials, is_learner, settled
from causalbrl.experiments.results import RegretResult, Result
from causalbrl.experiments.spreading import Portable, run_trials
from causalbrl.experiments.stepping import is_agent, is_compiled, stepped_trials
from causalbrl.experiments.trials import Batch
from causalbrl.mdp.gym_spaces import is_environment
from causalbrl.mdp.model import MDP
from causalbrl.mdp.toy_text import UnlistedModelError, read_model
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Ints, frozen
from causalbrl.numerics.seeds import streams

MOST_CURVE_POINTS = 200_000_000


@heeding_ctrl_c()
def run(
    agent: Any,
    world: Any,
    steps: int | None = None,
    trials: int = 1,
    seed: int | None = None,
    workers: int | None = None,
    *,
    episodes: int | None = None,
    checkpoints: int | Sequence[int] = 100,
    progress: bool | None = None,
) -> Any:
    """Run an agent in an MDP for `steps`, or a learner in an SCM for `episodes`.

    The world may be a Gymnasium environment, and the agent anything with `act` and `observe`.
    Each trial starts from a copy of the agent, which is itself left unchanged. `seed` settles
    every trial, whatever the number of `workers` (None for all). They are threads, unless
    `joblib.parallel_config` names a backend. `checkpoints` is how many evenly spaced points the
    curves have, or a list of them. The progress bar shows on a terminal once a run has taken a
    second; `progress` turns it on or off.

    >>> from causalbrl.models import chain
    >>> agent = cb.BOLT(chain.prior("semi"), chain.reward, eta=7)
    >>> result = cb.run(agent, chain.world(), steps=1000, trials=50, seed=0)
    >>> result.total_reward.shape, result.curve.shape
    ((50,), (50, 100))
    """
    if isinstance(agent, type):
        raise ModelError(f"run takes an agent, not its class. Make one: {agent.__name__}(...).")
    if is_agent(agent) and (isinstance(world, MDP) or is_environment(world)):
        unit, length, other = "steps", steps, episodes
    elif is_learner(agent) and isinstance(world, SCM):
        unit, length, other = "episodes", episodes, steps
    else:
        raise ModelError(
            "run takes an agent (with act and observe) in a cb.MDP or a Gymnasium environment, or "
            f"a learner with a cb.SCM, but got {type(agent).__name__} with {type(world).__name__}."
        )
    if length is None or other is not None:
        raise CausalBRLError(f"Say how long {type(agent).__name__} runs with {unit}=, and only so.")
    trials = arguments.whole("trials", trials)
    workers = None if workers is None else arguments.whole("workers", workers)
    marks = frozen(_checkpoints(checkpoints, arguments.whole(unit, length), trials))
    whole = Batch.of(streams(seed, trials, 2), marks)
    curve, total_reward, conflicts = map(frozen, whole.results)
    if unit == "steps":
        world = known_world(world)
        if isinstance(world, MDP) and world.space.terminal[world.start_state].all():
            raise ModelError(
                f"The world starts in {world.start!r}, which is terminal. Give start=."
            )
        compiled = is_compiled(agent) and isinstance(world, MDP)
        run_batch = Portable(agent_trials if compiled else stepped_trials, agent, world)
        run_trials(run_batch, compiled, whole, workers, progress, unit)
        return Result(total_reward, curve, marks)
    runner = LearnerTrials(agent, world)
    run_trials(runner, runner.is_compiled, whole, workers, progress, unit)
    return RegretResult(total_reward, curve, marks, conflicts, runner.model_error)


def known_world(world: Any) -> Any:
    """The world, made ready for many runs: an environment's model, if it lists one."""
    if isinstance(world, SCM):
        return settled(world)
    try:
        return read_model(world) if is_environment(world) else world
    except UnlistedModelError:
        return world


def _checkpoints(wanted: Any, length: int, trials: int) -> Ints:
    is_list = np.ndim(wanted) > 0
    count = np.size(wanted) + 1 if is_list else min(arguments.whole("checkpoints", wanted), length)
    if trials * count > MOST_CURVE_POINTS:
        raise LimitError(
            f"{trials:,} curves of {count:,} points pass the limit of {MOST_CURVE_POINTS:,} "
            "points. Ask for fewer checkpoints."
        )
    if not is_list:
        point, (gap, left) = np.arange(1, count + 1), divmod(length, count)
        return point * gap + point * left // count
    points = [arguments.whole("each checkpoint", point) for point in np.ravel(wanted)]
    if max(points, default=0) > length:
        raise CausalBRLError(f"Checkpoint {max(points):,} is past the run's end, {length:,}.")
    return np.unique(np.array([*points, length], np.int64))
