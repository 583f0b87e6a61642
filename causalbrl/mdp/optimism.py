"""How a posterior becomes a backup: the mean model, BOLT's fictitious counts and BEB's bonus."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from causalbrl.errors import LimitError
from causalbrl.mdp.belief import Belief
from causalbrl.mdp.iteration import ONE, Backup, list_rows
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.layout import Layout
from causalbrl.numerics.arrays import Floats, Indices, indices, owners, spans
from causalbrl.numerics.jit import kernel

MOST_CHANCES = 50_000_000


class Optimism(NamedTuple):
    """With θ a block's counts, Q(s, a) = (θ·g + η max g) / (‖θ‖ + η) + β / (1 + ‖θ‖)."""

    eta: float = 0.0
    beta: float = 0.0


class Outlook(NamedTuple):
    """A backup, and how to keep it in step with a posterior."""

    backup: Backup
    optimism: Optimism
    chance_start: Indices  # by law


def build_outlook(
    layout: Layout, laws: Laws, belief: Belief, optimism: Optimism, reward: Floats, discount: float
) -> Outlook:
    num_laws, slots = len(laws.is_plain), np.diff(laws.slot_start)
    rows = np.ones(num_laws)
    if optimism.eta > 0:  # one row for each way to boost one outcome in every block
        np.multiply.at(
            rows, owners(laws.law_block_start), np.diff(laws.entry_start)[laws.law_block]
        )
        rows[laws.is_plain] = 1
    size = (rows * slots)[laws.of_pair].sum()
    if size > MOST_CHANCES:
        raise LimitError(
            f"BOLT would weigh {size:.3g} probabilities, past the limit of {MOST_CHANCES:,}, "
            "because steps draw from many blocks at once. Use BEB, or fewer draws a step."
        )
    chance_start = indices(np.concatenate([[0], np.cumsum(rows * slots)]))
    count = rows.astype(np.int64)[laws.of_pair]
    pair = np.repeat(np.arange(len(count)), count)
    law = laws.of_pair[pair]
    chances = chance_start[law] + spans(np.zeros_like(count), count) * slots[law]
    backup = Backup(
        discount,
        *list_rows(layout, pair, chances, law),
        layout.next_state,
        reward,
        is_lifted=optimism.eta > 0,
        chance=np.empty(chance_start[-1]),
        lift=np.zeros(num_laws),
        bonus=np.zeros(num_laws),
    )
    outlook = Outlook(backup, optimism, chance_start)
    _refresh_all(laws, belief, outlook)
    return outlook


@kernel
def _refresh_all(laws: Laws, belief: Belief, outlook: Outlook) -> None:
    for law in range(len(laws.is_plain)):
        refresh(laws, belief, outlook, unsigned(law))


@kernel
def refresh(laws: Laws, belief: Belief, outlook: Outlook, law: Any) -> None:
    """Rewrite one law's part of the backup from the current counts. Known laws get no optimism."""
    if laws.is_plain[law]:
        _refresh_plain(laws, belief, outlook, law)
    else:
        _refresh_compound(laws, belief, outlook, law)


@kernel
def refresh_own(laws: Laws, belief: Belief, outlook: Outlook, law: Any, block: Any) -> None:
    """`refresh`, for a law with a block of its own."""
    scale = _weigh(outlook, law, belief.total[block])
    entry, at = unsigned(laws.entry_start[block]), unsigned(outlook.chance_start[law])
    while entry < laws.entry_start[block + ONE]:
        outlook.backup.chance[at] = belief.counts[entry] * scale
        entry, at = entry + ONE, at + ONE


@kernel
def _weigh(outlook: Outlook, law: Any, total: float) -> float:
    """Set the lift and bonus of a law with one block. Returns the chance that one count adds."""
    scale = 1.0 / (total + outlook.optimism.eta)
    outlook.backup.lift[law] = outlook.optimism.eta * scale
    outlook.backup.bonus[law] = _bonus(outlook.optimism, total)
    return scale


@kernel
def _bonus(optimism: Optimism, total: float) -> float:
    return optimism.beta / (1.0 + total)


@kernel
def _refresh_plain(laws: Laws, belief: Belief, outlook: Outlook, law: Any) -> None:
    """The best outcome to boost is the one with the largest g, so no rows need listing."""
    backup = outlook.backup
    scale = _weigh(outlook, law, belief.total[laws.law_block[laws.law_block_start[law]]])
    slot, at = unsigned(laws.slot_start[law]), unsigned(outlook.chance_start[law])
    path = unsigned(laws.path_start[slot])
    shift = unsigned(laws.draw_start[path]) - path  # each path here is one draw
    while slot < laws.slot_start[law + ONE]:
        count, slot = 0.0, slot + ONE
        while path < laws.path_start[slot]:
            count, path = count + belief.counts[laws.entry[shift + path]], path + ONE
        backup.chance[at] = count * scale
        at += ONE


@kernel
def _refresh_compound(laws: Laws, belief: Belief, outlook: Outlook, law: Any) -> None:
    first, last = laws.law_block_start[law], laws.law_block_start[law + ONE]
    bonus = 0.0
    for drawn in range(first, last):
        bonus += _bonus(outlook.optimism, belief.total[laws.law_block[drawn]]) / (last - first)
    outlook.backup.bonus[law] = bonus
    at, row = int(outlook.chance_start[law]), 0
    while at < outlook.chance_start[law + ONE]:
        for slot in range(laws.slot_start[law], laws.slot_start[law + ONE]):
            chance = 0.0
            for path in range(laws.path_start[slot], laws.path_start[slot + 1]):
                chance += _mean_chance(laws, belief, outlook.optimism.eta, law, row, path)
            outlook.backup.chance[at] = chance
            at += 1
        row += 1


@kernel
def _mean_chance(laws: Laws, belief: Belief, eta: float, law: Any, row: int, path: int) -> float:
    """A path's expected chance. A second draw from a block sees the first, as in Pólya's urn."""
    chance = laws.factor[path]
    for draw in range(laws.draw_start[path], laws.draw_start[path + 1]):
        entry = laws.entry[draw]
        block = laws.block_of[entry]
        count, total = belief.counts[entry], belief.total[block] + eta
        if entry == _boosted_entry(laws, law, row, block):
            count += eta
        for earlier in range(laws.draw_start[path], draw):
            count += laws.entry[earlier] == entry
            total += laws.block_of[laws.entry[earlier]] == block
        chance *= count / total
    return chance


@kernel
def _boosted_entry(laws: Laws, law: Any, row: int, block: int) -> int:
    """Read the row's number as one digit for each of the law's blocks."""
    for at in range(laws.law_block_start[law], laws.law_block_start[law + ONE]):
        other = laws.law_block[at]
        first = int(laws.entry_start[other])
        size = int(laws.entry_start[other + 1]) - first
        if other == block:
            return first + row % size
        row //= size
    return -1
