"""Read the model of a Gymnasium environment that lists it, as the toy-text ones do."""

import copy
from typing import Any

import numpy as np

from causalbrl.errors import ModelError
from causalbrl.mdp.gym_spaces import chosen_space, is_environment
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.model import MDP
from causalbrl.mdp.observations import Observations, match
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import group_rows, indices, starts, sums
from causalbrl.records.levels import Levels

# The wrappers that leave states, actions and rewards as they are.
HARMLESS = (
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
)
CHECKED_STEPS = 500


class UnlistedModelError(ModelError):
    """An environment can be stepped, but does not say in full what it does."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason} So it has no model to read, though cb.run can step it.")


def read_model(env: Any, needs_start: bool = True) -> MDP:
    """Entries of `P` that are alike add up. The list is checked against steps of a copy."""
    if not is_environment(env):
        raise ModelError(f"This takes a Gymnasium environment, not {type(env).__name__}.")
    time_limit, core = _time_limit(env), env.unwrapped
    if not hasattr(core, "P"):
        raise UnlistedModelError("The environment does not list its transitions in `P`.")
    try:
        named = chosen_space(env, (None, None))
    except ModelError as error:
        raise UnlistedModelError(str(error)) from None
    states, actions = named.states, named.actions
    if getattr(core, "fickle_passenger", False):
        raise UnlistedModelError("Taxi's `P` leaves out its fickle passenger.")
    try:
        rows = [
            (pair, states.code(arrival), reward, ends, chance)
            for pair, (s, a) in enumerate((s, a) for s in states.labels for a in actions.labels)
            for chance, arrival, reward, ends in core.P[s][a]
        ]
        *keys, chance = np.array(rows, float).T
        if not (np.isfinite(keys).all() and (chance >= 0).all()):
            raise ValueError("a reward is not finite, or a probability is negative")
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(
            "env.unwrapped.P[state][action] must list (probability, next state, reward, "
            f"terminated), but reading it raised {error!r}."
        ) from error
    group, first = group_rows(keys, len(chance))
    pair, arrival, reward, ends = (key[first] for key in keys)
    row_start = starts(pair.astype(np.int64), len(states) * len(actions))
    space = Space.checked(states, actions, np.diff(row_start).reshape(len(states), -1) > 0)
    layout = Layout(space, row_start, indices(arrival), ends > 0, reward)
    twin = copy.deepcopy(core, {id(core.P): core.P})
    twin.render_mode = None
    start = _start(twin, states) if needs_start else None
    world = MDP.from_layout(layout, sums(group, chance), None, start, time_limit)
    _check_steps(world, twin)
    return world


def _time_limit(env: Any) -> int | None:
    limits = []
    while env is not env.unwrapped:
        name = type(env).__name__
        if name not in HARMLESS or not type(env).__module__.startswith("gymnasium."):
            raise UnlistedModelError(f"The wrapper {name} may change what the environment does.")
        limits += [env._max_episode_steps] if name == "TimeLimit" else []
        env = env.env
    limits += [env.time_limit] if getattr(env, "time_limit", None) else []
    return min(limits, default=None)


def _start(core: Any, states: Levels) -> Any:
    if hasattr(core, "initial_state_distrib"):
        return dict(zip(states.labels, core.initial_state_distrib, strict=True))
    seen = {states.code(core.reset(seed=seed)[0]) for seed in range(CHECKED_STEPS)}
    if len(seen) > 1:
        raise UnlistedModelError("The environment starts at random, with no initial_state_distrib.")
    return states[seen.pop()]


def _check_steps(world: MDP, core: Any) -> None:
    space, generator, steps = world.space, np.random.default_rng(0), []
    state, age = space.states.code(core.reset(seed=0)[0]), 0
    for _ in range(CHECKED_STEPS):
        action = generator.choice(np.flatnonzero(space.available[state]))
        arrival, reward, ends, is_cut, _ = core.step(space.actions[action])
        steps.append((state * world.num_actions + action, space.states.code(arrival), reward, ends))
        state, age = steps[-1][1], age + 1
        if is_cut and age != world.time_limit and not hasattr(core, "time_limit"):
            raise UnlistedModelError("The environment truncates episodes by a rule of its own.")
        if ends or is_cut:
            state, age = space.states.code(core.reset()[0]), 0
    pair, arrival, reward, ends = map(np.array, zip(*steps, strict=True))
    seen = Observations(pair, arrival, 1.0 * reward, 1 * ends, {}, "", np.arange(len(pair)))
    try:
        is_listed = (world.layout.ends[match(world.layout, seen)] == ends).all()
    except ValueError:
        is_listed = False
    if not is_listed:
        raise UnlistedModelError("The environment takes steps that its `P` does not list.")
