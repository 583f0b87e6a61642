"""How a posterior becomes a backup: the mean model, BOLT's fictitious counts and BEB's bonus."""

from typing import NamedTuple

import numpy as np

from causalbrl.errors import LimitError
from causalbrl.mdp.belief import Belief
from causalbrl.mdp.iteration import Backup
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.layout import Layout
from causalbrl.numerics.arrays import Floats, indices, owners
from causalbrl.numerics.jit import kernel

MOST_CHANCES = 50_000_000


class Optimism(NamedTuple):
    """With θ a block's counts, Q(s, a) = (θ·g + η max g) / (‖θ‖ + η) + β / (1 + ‖θ‖)."""

    eta: float = 0.0
    beta: float = 0.0


def build_backup(
    layout: Layout, laws: Laws, belief: Belief, optimism: Optimism, reward: Floats, discount: float
) -> Backup:
    num_laws = len(laws.is_plain)
    rows = np.ones(num_laws)
    if optimism.eta > 0:  # one row for each way to boost one outcome in every block
        np.multiply.at(rows, owners(laws.law_block_start), np.diff(laws.entry_start)[laws.law_block])
        rows[laws.is_plain] = 1
    size = rows * np.diff(laws.slot_start)
    if size.sum() > MOST_CHANCES:
        raise LimitError(
            f"BOLT would weigh {size.sum():.3g} probabilities, past the limit of {MOST_CHANCES:,}, "
            "because steps draw from many blocks at once. Use BEB, or fewer draws a step."
        )
    backup = Backup(
        len(layout.actions),
        discount,
        layout.row_start,
        layout.next_state,
        reward,
        laws.of_pair,
        chance_start=indices(np.concatenate([[0], np.cumsum(size)])),
        chance=np.empty(int(size.sum())),
        lift=np.zeros(num_laws),
        bonus=np.zeros(num_laws),
    )
    _refresh_all(laws, belief, optimism, backup)
    return backup


@kernel
def _refresh_all(laws: Laws, belief: Belief, optimism: Optimism, backup: Backup) -> None:
    for law in range(len(laws.is_plain)):
        refresh(laws, belief, optimism, backup, law)


@kernel
def refresh(laws: Laws, belief: Belief, optimism: Optimism, backup: Backup, law: int) -> None:
    """Rewrite one law's part of the backup from the current counts. Known laws get no optimism."""
    first, last = laws.law_block_start[law], laws.law_block_start[law + 1]
    bonus = 0.0
    for at in range(first, last):
        bonus += optimism.beta / (1.0 + belief.total[laws.law_block[at]]) / (last - first)
    backup.bonus[law] = bonus
    if laws.is_plain[law]:
        _refresh_plain(laws, belief, optimism.eta, backup, law)
    else:
        _refresh_compound(laws, belief, optimism.eta, backup, law)


@kernel
def _refresh_plain(laws: Laws, belief: Belief, eta: float, backup: Backup, law: int) -> None:
    """The best outcome to boost is the one with the largest g, so no rows need listing."""
    scale = 1.0 / (belief.total[laws.law_block[laws.law_block_start[law]]] + eta)
    backup.lift[law] = eta * scale
    at = int(backup.chance_start[law])
    for slot in range(laws.slot_start[law], laws.slot_start[law + 1]):
        count = 0.0
        for path in range(laws.path_start[slot], laws.path_start[slot + 1]):
            count += belief.counts[laws.entry[laws.draw_start[path]]]
        backup.chance[at] = count * scale
        at += 1


@kernel
def _refresh_compound(laws: Laws, belief: Belief, eta: float, backup: Backup, law: int) -> None:
    at, row = int(backup.chance_start[law]), 0
    while at < backup.chance_start[law + 1]:
        for slot in range(laws.slot_start[law], laws.slot_start[law + 1]):
            chance = 0.0
            for path in range(laws.path_start[slot], laws.path_start[slot + 1]):
                chance += _mean_chance(laws, belief, eta, law, row, path)
            backup.chance[at] = chance
            at += 1
        row += 1


@kernel
def _mean_chance(laws: Laws, belief: Belief, eta: float, law: int, row: int, path: int) -> float:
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
def _boosted_entry(laws: Laws, law: int, row: int, block: int) -> int:
    """Read the row's number as one digit for each of the law's blocks."""
    for at in range(laws.law_block_start[law], laws.law_block_start[law + 1]):
        other = laws.law_block[at]
        first = int(laws.entry_start[other])
        size = int(laws.entry_start[other + 1]) - first
        if other == block:
            return first + row % size
        row //= size
    return -1
