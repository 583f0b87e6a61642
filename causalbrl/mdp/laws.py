"""Compile a prior's paths into the tables that kernels read.

A *slot* is one next state of one pair, with the paths that lead there. A *law* is a pair's list of
slots with the next states left out, so that all the pairs that draw alike share one law.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from causalbrl.mdp.layout import Layout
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
from causalbrl.numerics.blocks import KNOWN, Blocks, Paths
from causalbrl.records.levels import Levels


class Laws(NamedTuple):
    """Nested lists, flattened: `x_start[i]:x_start[i + 1]` are the x that belong to i."""

    of_pair: Indices
    slot_start: Indices  # by law
    path_start: Indices  # by slot
    factor: Floats  # by path
    draw_start: Indices  # by path
    entry: Indices  # by draw
    block_of: Indices  # by entry
    entry_start: Indices  # by block
    is_plain: Bools  # by law: one draw from one block, and nothing else
    own_block: Ints  # by law: a block whose entries are its slots and serve nothing else, or −1
    law_block_start: Indices
    law_block: Indices  # the blocks that each law draws from
    block_law_start: Indices
    block_law: Indices  # and the reverse
    # A slot with several paths hides which one was taken. Blocks that such slots tie together
    # form a *tangle*, whose posterior is fitted as a whole.
    tangle_of: Indices  # by block
    tangle_block_start: Indices
    tangle_block: Indices
    tangle_slot_start: Indices
    tangle_slot: Indices  # the slots with several paths


def compile_laws(
    blocks: Blocks, paths: Paths, states: Levels, actions: Levels
) -> tuple[Layout, Laws]:
    paths = _simplified(blocks, paths)
    pairs = len(states) * len(actions)

    # Order each pair's slots by what they draw, so that pairs which draw alike line up.
    transition, first = group_rows([paths.pair, paths.next_state], len(paths.pair))
    keys = [paths.pair[first], paths.entries[first], paths.factor[first]]
    order = np.argsort(group_rows(keys, len(first))[0], kind="stable")
    transition = np.argsort(order)[transition]
    layout = Layout(
        states, actions, starts(paths.pair[first], pairs), indices(paths.next_state[first[order]])
    )
    order = np.argsort(transition, kind="stable")
    paths, transition = paths.take(order), transition[order]
    position = transition - layout.row_start[paths.pair]

    law_of = _number_alike(paths, position, pairs)
    example = np.unique(law_of, return_index=True)[1]
    path_start = starts(paths.pair, pairs)
    kept = spans(path_start[example], np.diff(path_start)[example])
    slot_start = indices(np.concatenate([[0], np.cumsum(np.diff(layout.row_start)[example])]))
    paths = paths.take(kept)
    slot = slot_start[law_of[paths.pair]] + position[kept]
    return layout, _tables(blocks, paths, slot, slot_start, law_of)


def _simplified(blocks: Blocks, paths: Paths) -> Paths:
    """Merge paths that differ in nothing that can be observed or learned.

    A draw whose every outcome leads to the same state teaches nothing, and is summed out. The
    result is sorted by pair, next state and entries, with each path's entries in falling order.
    """
    block_of = np.append(blocks.of_entry, -1)
    while True:
        entries = -np.sort(-paths.entries, axis=1)
        entries = entries[:, : (entries != KNOWN).sum(axis=1).max()]
        alike, first = group_rows([paths.pair, paths.next_state, entries], len(entries))
        factor = sums(alike, paths.factor)
        paths = Paths(paths.pair[first], paths.next_state[first], factor, entries[first])
        transition, first = group_rows([paths.pair, paths.next_state], len(factor))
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


def _tables(blocks: Blocks, paths: Paths, slot: Ints, slot_start: Indices, law_of: Ints) -> Laws:
    num_laws, num_slots, num_blocks = len(slot_start) - 1, int(slot_start[-1]), len(blocks.size)
    path_law = owners(slot_start)[slot]
    draw_path, column = np.nonzero(paths.entries != KNOWN)
    entry = paths.entries[draw_path, column]
    draw_block, draw_slot = blocks.of_entry[entry], slot[draw_path]

    used = group_rows([path_law[draw_path], draw_block], len(entry))[1]
    law, block = path_law[draw_path[used]], draw_block[used]
    is_odd = (np.bincount(draw_path, minlength=len(slot)) != 1) | (np.abs(paths.factor - 1) > 1e-12)
    is_plain = (np.bincount(law, minlength=num_laws) == 1) & (sums(path_law, is_odd) == 0)

    is_own = (np.bincount(block)[block] == 1) & (blocks.size[block] == np.diff(slot_start)[law])
    own_block = np.full(num_laws, -1)
    own_block[law[is_own & is_plain[law]]] = block[is_own & is_plain[law]]

    hidden = np.bincount(slot)[draw_slot] > 1
    hiding, first, which = np.unique(draw_slot[hidden], return_index=True, return_inverse=True)
    anchor = draw_block[hidden][first]
    links = coo_array(
        (np.ones(len(which), bool), (anchor[which], draw_block[hidden])), (num_blocks, num_blocks)
    )
    num_tangles, tangle_of = connected_components(links, directed=False)

    return Laws(
        indices(law_of),
        slot_start,
        starts(slot, num_slots),
        paths.factor,
        starts(draw_path, len(slot)),
        indices(entry),
        indices(blocks.of_entry),
        indices(blocks.start),
        is_plain,
        own_block,
        *_lists(law, block, num_laws),
        *_lists(block, law, num_blocks),
        indices(tangle_of),
        *_lists(tangle_of, np.arange(num_blocks), num_tangles),
        *_lists(tangle_of[anchor], hiding, num_tangles),
    )


def _lists(owner: Array, item: Array, count: int) -> tuple[Indices, Indices]:
    return starts(owner, count), indices(item[np.argsort(owner, kind="stable")])
