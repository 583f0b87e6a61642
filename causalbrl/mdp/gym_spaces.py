"""The states and actions of a Gymnasium environment."""

import math
import sys
from collections.abc import Sequence
from itertools import product
from typing import Any

from causalbrl.errors import ModelError
from causalbrl.mdp.space import OnSpace, Space, check_count, levels
from causalbrl.records.levels import Label, Levels


def is_environment(world: Any) -> bool:
    gymnasium = sys.modules.get("gymnasium")
    return gymnasium is not None and isinstance(world, gymnasium.Env)


def chosen_space(
    like: Any,
    counts: tuple[int | None, int | None],
    labels: tuple[Sequence[Label] | None, Sequence[Label] | None] = (None, None),
    available: Any = None,
    terminal: Any = (),
) -> Space:
    """The space that some arguments spell out, or else that of `like`."""
    if like is None:
        names = levels("state", counts[0], labels[0]), levels("action", counts[1], labels[1])
        return Space.checked(*names, available, terminal)
    if any(given is not None for given in (*counts, *labels)):
        raise ModelError("`like` stands in for the states and actions. Give one or the other.")
    if is_environment(like):
        names = _levels("state", like.observation_space), _levels("action", like.action_space)
        return Space.checked(*names, available, terminal)
    if not isinstance(like, OnSpace):
        raise ModelError(
            f"`like` is a prior, a cb.MDP or a Gymnasium environment, not {type(like).__name__}."
        )
    if available is not None or list(terminal):
        raise ModelError(f"`like` already says what is terminal and available: {like!r}.")
    return like.space


def _levels(kind: str, space: Any) -> Levels:
    return Levels(f"the {kind}", _values(kind, space))


def _values(kind: str, space: Any) -> Sequence[Label]:
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return range(int(space.start), int(space.start + space.n))
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        space = spaces.Tuple([space[at] for at in range(len(space))])
    if not isinstance(space, spaces.Tuple):
        raise ModelError(
            f"The environment's {kind}s are {space}, which is not finite or cannot be listed. Wrap "
            "it so that they are Discrete, MultiDiscrete or a Tuple of those."
        )
    parts = [_values(kind, part) for part in space]
    check_count(kind, math.prod(map(len, parts)))
    return list(product(*parts))
