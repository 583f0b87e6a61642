"""States and actions, and tables of the transitions between them."""

from typing import Any

import numpy as np

from causalbrl.mdp.observations import Observations
from causalbrl.mdp.space import Space, levels
from causalbrl.numerics.arrays import Array, Ints
from causalbrl.numerics.blocks import NOT_DRAWN
from causalbrl.saving.archive import Document
from causalbrl.saving.parts import Part, write_labels


def write_space(space: Space) -> Document:
    return {
        "states": None if space.states.numbered else write_labels(space.states.labels),
        "actions": None if space.actions.numbered else write_labels(space.actions.labels),
        "available": space.available,
        "terminal": space.terminal,
    }


def read_space(part: Part) -> Space:
    available = part.flags("available", (None, None))
    part.check(available.size > 0, "available", "not be empty")
    states, actions = (
        levels(kind, None, part.labels(f"{kind}s"))
        if part.has(f"{kind}s")
        else levels(kind, count, None)
        for kind, count in zip(("state", "action"), available.shape, strict=True)
    )
    part.check((len(states), len(actions)) == available.shape, "available", "fit the labels")
    terminal = [states[at] for at in np.flatnonzero(part.flags("terminal", (len(states),)))]
    return Space.checked(states, actions, available, terminal)


def write_moves(space: Space, pair: Array, next_state: Array) -> Document:
    state, action = np.divmod(pair, len(space.actions))
    return {"state": state, "action": action, "next_state": next_state}


def read_moves(part: Part, space: Space) -> tuple[Ints, Ints]:
    """Each row's pair, which is an available one, and its next state."""
    state = part.codes("state", (None,), len(space.states))
    action = part.codes("action", state.shape, len(space.actions))
    part.check(space.available[state, action], "action", "be available")
    next_state = part.codes("next_state", state.shape, len(space.states))
    return state * len(space.actions) + action, next_state


def write_steps(space: Space, seen: Observations) -> Document:
    return {
        **write_moves(space, seen.pair, seen.next_state),
        "reward": None if np.isnan(seen.reward).all() else seen.reward,
        "ends": seen.ends == 1,
        "drawn": [{"site": site, "value": values} for site, values in seen.drawn.items()],
    }


def read_steps(part: Part, space: Space) -> Observations:
    pair, next_state = read_moves(part, space)
    drawn: dict[str, Any] = {
        own.text("site"): own.codes("value", pair.shape, 2**31, NOT_DRAWN)
        for own in part.parts("drawn")
    }
    reward = part.floats("reward", pair.shape) if part.has("reward") else np.full(len(pair), np.nan)
    ends = part.flags("ends", pair.shape).astype(np.int64)
    return Observations(pair, next_state, reward, ends, drawn, "", np.arange(len(pair)))
