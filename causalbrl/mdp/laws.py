"""Compile a prior's paths into the tables that kernels read.

A *slot* is one transition of one pair, with the paths that lead there. A *law* is a pair's list of
slots with the next states left out, so that all the pairs that draw alike share one law.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from causalbrl.mdp.layout import Layout
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import (
    Array,
    Bools,
    Floats,
    Indices,
    Ints,
    group_rows,
    indices,
    owners,
    spans,
    starts,
    sums,
)
from causalbrl.numerics.blocks import KNOWN, Blocks, Paths, Traced


class Laws(NamedTuple):
    """Nested lists, flattened: `x_start[i]:x_start[i + 1]` are the x that belong to i."""

    of_slot: Indices
    slot_start: Indices  # by law
    path_start: Indices  # by slot
    factor: Floats  # by path
    draw_start: Indices  # by path
    entry: Indices  # by draw
    block_of: Indices  # by entry
    entry_start: Indices  # by block
    is_plain: Bools  # by law that agents plan with: one draw from one block, and nothing else
    own_block: Ints  # by law: a block whose entries are its slots and serve nothing else, or −1
    law_block_start: Indices
    law_block: Indices  # the blocks that each law draws from
    block_law_start: Indices
    block_law: Indices  # and the reverse, for the laws that agents plan with
    # A slot with several paths hides which one was taken. Blocks that such slots tie together
    # form a *tangle*, whose posterior is fitted as a whole.
    tangle_of: Indices  # by block
    tangle_block_start: Indices
    tangle_block: Indices
    tangle_slot_start: Indices
    tangle_slot: Indices  # the slots with several paths


class View(NamedTuple):
    """A step as it looks to one who sees where it leads, and what it draws at some sites."""

    layout: Layout
    law_of: Ints  # by pair
    slot_start: Indices  # by law
    paths: Paths  # those of one pair of each law
    slot: Ints  # by path

    def slots(self, transition: Ints) -> Ints:
        pair = self.layout.pair[transition]
        return self.slot_start[self.law_of[pair]] + (transition - self.layout.row_start[pair])


def list_view(space: Space, traced: Traced, seen: Sequence[str]) -> View:
    drawn = traced.paths.drawn[:, [traced.step_sites.index(site) for site in seen]]
    paths = _simplified(traced.blocks, traced.paths._replace(drawn=drawn))

    # Order each pair's slots by what they draw, so that pairs which draw alike line up.
    transition, first = _transitions(paths)
    keys = [paths.pair[first], paths.entries[first], paths.factor[first]]
    order = np.argsort(group_rows(keys, len(first))[0], kind="stable")
    transition, listed = np.argsort(order)[transition], paths.take(first[order])
    layout = Layout(
        space,
        starts(listed.pair, space.pairs),
        indices(listed.next_state),
        listed.ends,
        listed.reward if traced.pays else None,
        dict(zip(seen, listed.drawn.T, strict=True)),
    )
    order = np.argsort(transition, kind="stable")
    paths, transition = paths.take(order), transition[order]
    position = transition - layout.row_start[paths.pair]

    law_of = _number_alike(paths, position, space.pairs)
    example = np.unique(law_of, return_index=True)[1]
    path_start = starts(paths.pair, space.pairs)
    kept = spans(path_start[example], np.diff(path_start)[example])
    slot_start = indices(np.concatenate([[0], np.cumsum(np.diff(layout.row_start)[example])]))
    paths = paths.take(kept)
    return View(layout, law_of, slot_start, paths, slot_start[law_of[paths.pair]] + position[kept])


def _transitions(paths: Paths) -> tuple[Ints, Ints]:
    """Group the paths that look the same."""
    keys = [paths.pair, paths.next_state, paths.reward, paths.ends, paths.drawn]
    return group_rows([key for key in keys if key.size], len(paths.pair))


def _simplified(blocks: Blocks, paths: Paths) -> Paths:
    """Merge paths that differ in nothing that can be observed or learned.

    A draw whose every outcome leads to the same transition teaches nothing, and is summed out. The
    result is sorted by transition and entries, with each path's entries in falling order.
    """
    block_of = np.append(blocks.of_entry, -1)
    while True:
        entries = -np.sort(-paths.entries, axis=1)
        entries = entries[:, : (entries != KNOWN).sum(axis=1).max()]
        transition = _transitions(paths)[0]
        alike, first = group_rows([transition, entries], len(entries))
        factor, transition = sums(alike, paths.factor), transition[first]
        paths = paths.take(first)._replace(factor=factor, entries=entries[first])
        shared = np.flatnonzero(np.bincount(transition)[transition] > 1)
        for draw in range(entries.shape[1]):
            entry = paths.entries[shared, draw]
            rest = np.delete(paths.entries[shared], draw, axis=1)
            keys = [transition[shared], block_of[entry], rest, np.round(np.log(factor[shared]), 9)]
            group, first = group_rows(keys, len(shared))
            size = np.append(blocks.size, 0)[block_of[entry]]
            complete = np.bincount(group, minlength=len(first))[group] == size
            if complete.any():
                paths.entries[shared[complete], draw] = KNOWN
                paths.factor[shared[complete]] /= size[complete]
                break
        else:
            return paths


def _number_alike(paths: Paths, position: Ints, pairs: int) -> Ints:
    """Give pairs the same number when their paths are the same but for the next states."""
    rows = np.column_stack([position, paths.entries, paths.factor.view(np.int64)])
    data, width = rows.tobytes(), rows.shape[1] * rows.itemsize
    ends = (starts(paths.pair, pairs).astype(np.int64) * width).tolist()
    numbers: dict[bytes, int] = {}
    return np.array(
        [
            numbers.setdefault(data[ends[pair] : ends[pair + 1]], len(numbers))
            for pair in range(pairs)
        ]
    )


def compile_laws(blocks: Blocks, views: Sequence[View]) -> Laws:
    """The laws of all the views, end to end. Agents plan with those of the first."""
    sizes = np.concatenate([np.diff(view.slot_start) for view in views])
    slot_start = indices(np.concatenate([[0], np.cumsum(sizes)]))
    num_laws, num_slots, num_blocks = len(sizes), int(slot_start[-1]), len(blocks.size)
    planned = len(views[0].slot_start) - 1
    paths_of_slot = np.concatenate([np.bincount(view.slot) for view in views])
    slot = np.repeat(np.arange(num_slots), paths_of_slot)
    factor = np.concatenate([view.paths.factor for view in views])
    is_drawn = [view.paths.entries != KNOWN for view in views]
    entry = np.concatenate([v.paths.entries[own] for v, own in zip(views, is_drawn, strict=True)])
    draws = np.concatenate([own.sum(axis=1) for own in is_drawn])
    path_law, draw_path = owners(slot_start)[slot], np.repeat(np.arange(len(slot)), draws)
    draw_block, draw_slot = blocks.of_entry[entry], slot[draw_path]
    hidden = paths_of_slot[draw_slot] > 1

    used = group_rows([path_law[draw_path], draw_block], len(entry))[1]
    law, block = path_law[draw_path[used]], draw_block[used]
    is_odd = (draws != 1) | (np.abs(factor - 1) > 1e-12)
    is_plain = (np.bincount(law, minlength=num_laws) == 1) & (sums(path_law, is_odd, num_laws) == 0)

    plans = law < planned
    is_own = plans & is_plain[law] & (blocks.size[block] == sizes[law])
    is_own &= np.bincount(block[plans], minlength=num_blocks)[block] == 1
    is_own &= ~np.isin(block, draw_block[hidden])
    own_block = np.full(num_laws, -1)
    own_block[law[is_own]] = block[is_own]

    hiding, first, which = np.unique(draw_slot[hidden], return_index=True, return_inverse=True)
    anchor = draw_block[hidden][first]
    links = coo_array(
        (np.ones(len(which), bool), (anchor[which], draw_block[hidden])), (num_blocks, num_blocks)
    )
    num_tangles, tangle_of = connected_components(links, directed=False)

    return Laws(
        indices(owners(slot_start)),
        slot_start,
        starts(slot, num_slots),
        factor,
        starts(draw_path, len(slot)),
        indices(entry),
        indices(blocks.of_entry),
        indices(blocks.start),
        is_plain[:planned],
        own_block,
        *_lists(law, block, num_laws),
        *_lists(block[plans], law[plans], num_blocks),
        indices(tangle_of),
        *_lists(tangle_of, np.arange(num_blocks), num_tangles),
        *_lists(tangle_of[anchor], hiding, num_tangles),
    )


def _lists(owner: Array, item: Array, count: int) -> tuple[Indices, Indices]:
    return starts(owner, count), indices(item[np.argsort(owner, kind="stable")])
