"""Priors that need no program: each pair has odds of its own, over the transitions of a layout."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from causalbrl.errors import ModelError
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.model import MDP, named, nonzero_entries
from causalbrl.mdp.space import Space
from causalbrl.mdp.structure import Structure
from causalbrl.numerics.arrays import group_rows
from causalbrl.numerics.blocks import KNOWN, Blocks, Paths, Site, Traced
from causalbrl.records.levels import Label


def read_support(
    possible: Any,
    states: Sequence[Label] | None,
    actions: Sequence[Label] | None,
    terminal: Iterable[Label],
) -> Layout:
    if isinstance(possible, MDP):
        if states is not None or actions is not None or list(terminal):
            raise ModelError("A cb.MDP brings its own states, actions and terminal states.")
        layout = possible.layout
        first = group_rows([layout.pair, layout.next_state, layout.ends], len(layout.ends))[1]
        return replace(layout.take(first), reward=None, drawn={})
    shape, pair, next_state, marks = nonzero_entries(possible)
    if not (marks > 0).all():
        raise ModelError("Mark possible transitions with True or a positive number.")
    names = named("state", states, shape[0]), named("action", actions, shape[1])
    available = np.bincount(pair, minlength=shape[0] * shape[1]).reshape(shape) > 0
    return Layout.of(Space.checked(*names, available, terminal), pair, next_state)


def independent_rows(layout: Layout, concentration: float) -> Structure:
    """One Dirichlet a pair. A pair with one transition is known.

    If all rows are equally long, the site is "transitions", of shape (S, A, length). Otherwise the
    rows of each length k, in the order of their pairs, make a site "transitions_k".
    """
    space = layout.space
    layout = layout.take(~space.terminal[layout.pair // len(space.actions)])
    length, count = np.diff(layout.row_start), len(layout.pair)
    entry, sites, first = np.full(count, KNOWN), {}, 0
    for size in np.unique(length[length > 1]).tolist():
        own = length[layout.pair] == size
        entry[own] = first + np.arange(own.sum())
        name, shape = f"transitions_{size}", (int(own.sum()) // size, size)
        if (length == size).all():
            name, shape = "transitions", (*space.shape[:2], size)  # type: ignore[assignment]
        sites[name] = Site(name, shape, first, is_beta=False, double=True)
        first += int(own.sum())
    paths = Paths(
        layout.pair,
        layout.next_state.astype(np.int64),
        np.zeros(count) if layout.reward is None else layout.reward,
        layout.ends,
        np.empty((count, 0), np.int64),
        np.ones(count),
        entry[:, None],
    )
    blocks = Blocks(sites, np.full(first, concentration))
    return Structure.compiled(space, Traced(blocks, paths, (), layout.reward is not None))
