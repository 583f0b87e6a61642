"""How a posterior becomes a backup: the mean model, fictitious counts and bonuses."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from causalbrl.errors import LimitError
from causalbrl.mdp.belief import REFIT_TOLERANCE, Belief, count, record, refit, urn_chance
from causalbrl.mdp.iteration import ONE, Backup, list_rows
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.planning import STALE, Planner, absorb
from causalbrl.mdp.structure import Structure
from causalbrl.numerics.arrays import Floats, Indices, Ints, indices, owners, spans
from causalbrl.numerics.jit import generic_kernel, inner_kernel, kernel
from causalbrl.numerics.seeds import Stream

MOST_CHANCES = 50_000_000


class Optimism(NamedTuple):
    """With θ a block's counts and n their sum, Q(s, a) = (θ·g + η max g) / (n + η) + bonus."""

    eta: float = 0.0
    beta: float = 0.0  # a bonus of β / (1 + n)
    root: float = 0.0  # a bonus of this over √n
    spread: float = 0.0  # a bonus of this times the root of the odds' total posterior variance
    known: float = 0.0  # while n is less, the bonus is infinite, and so Q is at its cap
    growth: float = 0.0  # if positive, η is multiplied by (1 + growth × the observations)^0.1


ETA, SEEN, DUE = 0, 1, 2  # positions in a `pace`


def new_pace(optimism: Optimism, seen: float) -> Floats:
    """The η in force, the observations so far, and at how many η is next worked out."""
    pace = np.array([optimism.eta, seen - 1.0, 0.0])
    if optimism.growth > 0.0:
        keep_pace(optimism, pace)
    return pace


@inner_kernel
def keep_pace(optimism: Optimism, pace: Floats) -> bool:
    """Count an observation. Returns True if η changed, as it does when they grow by a tenth."""
    pace[SEEN] += 1.0
    if pace[SEEN] < pace[DUE]:
        return False
    pace[ETA] = optimism.eta * (1.0 + optimism.growth * pace[SEEN]) ** 0.1
    pace[DUE] = 1.1 * pace[SEEN]
    return True


@inner_kernel
def bonus_of(optimism: Optimism, total: float, squares: float) -> float:
    """`squares` is Σθ², and only the variance bonus needs it."""
    bonus = optimism.beta / (1.0 + total)
    if optimism.spread > 0.0:
        variance = max(1.0 - squares / (total * total), 0.0) / (1.0 + total)
        bonus += optimism.spread * math.sqrt(variance)
    if optimism.known > 0.0:
        bonus = math.inf if total < optimism.known else bonus + optimism.root / math.sqrt(total)
    return bonus


class Outlook(NamedTuple):
    """A backup, and the posterior that it is kept in step with."""

    backup: Any
    optimism: Optimism
    pace: Floats
    chance_start: Indices  # by law
    laws: Laws
    belief: Any

    def fixed(self) -> tuple[Any, ...]:
        return self.chance_start, self.laws


def list_backup(
    structure: Structure, rows: Floats, target: Indices, reward: Floats, discount: float
) -> tuple[Backup, Indices]:
    """A backup with so many rows for each law, all zero, and where each law's chances start."""
    law_of, slots = structure.view.law_of, np.diff(structure.view.slot_start)
    size = (rows * slots)[law_of].sum()
    if size > MOST_CHANCES:
        raise LimitError(
            f"The agent would weigh {size:.3g} probabilities, past the limit of {MOST_CHANCES:,}. "
            "Use BEB, a sparser prior, fewer samples or fewer draws a step."
        )
    chance_start = indices(np.concatenate([[0], np.cumsum(rows * slots)]))
    repeats: Ints = (rows * (slots > 0)).astype(np.int64)[law_of]
    pair = np.repeat(np.arange(len(repeats)), repeats)
    law = law_of[pair]
    chances = chance_start[law] + spans(np.zeros_like(repeats), repeats) * slots[law]
    listed = list_rows(structure.layout, pair, chances, law)
    zeros = np.zeros(chance_start[-1]), np.zeros(len(slots)), np.zeros(len(slots))
    return Backup(discount, *listed, target, reward, False, *zeros), chance_start


def build_outlook(
    structure: Structure,
    belief: Any,
    optimism: Optimism,
    target: Indices,
    reward: Floats,
    discount: float,
) -> Outlook:
    laws, is_lifted = structure.laws, optimism.eta > 0
    rows = np.ones(len(laws.own_block))
    if is_lifted:  # one row for each way to boost one outcome in every block
        sizes = np.diff(laws.entry_start)[laws.law_block]
        np.multiply.at(rows, owners(laws.law_block_start), sizes)
    rows = np.where(laws.is_plain, 1.0, rows[: len(laws.is_plain)])
    backup, chance_start = list_backup(structure, rows, target, reward, discount)
    backup, pace = backup._replace(is_lifted=is_lifted), new_pace(optimism, belief.evidence.sum())
    outlook = Outlook(backup, optimism, pace, chance_start, laws, belief)
    _refresh_from_python(outlook)
    return outlook


def mean_chances(structure: Structure, belief: Any) -> Floats:
    """The expected chance of each slot."""
    nothing = indices([]), np.empty(0)
    return build_outlook(structure, belief, Optimism(), *nothing, 0.0).backup.chance


@absorb.register
def _absorb(
    model: Outlook, planner: Planner, pair: int, where: int, slot: int, reward: float, ends: bool
) -> None:
    absorb_into_outlook(model, planner, where, slot, ends)


@inner_kernel
def absorb_into_outlook(model: Any, planner: Planner, where: int, slot: int, ends: bool) -> None:
    """For any model that has an outlook's fields."""
    if ends:
        model.backup.target[where] = planner.values.shape[1] - 1
    take_in(model.belief, model, unsigned(slot), planner.stream)
    if model.optimism.growth > 0.0 and keep_pace(model.optimism, model.pace):
        refresh_all(model)
    planner.clock[STALE] = 1


@generic_kernel
def take_in(belief: Belief, outlook: Outlook, slot: Any, stream: Stream) -> None:
    """Count an observation, and refresh the laws that it bears on."""
    laws = outlook.laws
    law = laws.of_slot[slot]
    if laws.own_block[law] >= 0:  # the usual case, in a third of the look-ups
        block = unsigned(laws.own_block[law])
        belief.evidence[slot] += 1.0
        count(belief, block, laws.entry_start[block] + (slot - laws.slot_start[law]), 1.0)
        _refresh_own(outlook, law, block)
        return
    record(laws, belief, slot, 1.0)
    for at in range(laws.law_block_start[law], laws.law_block_start[law + ONE]):
        block = laws.law_block[at]
        tangle = laws.tangle_of[block]
        is_hidden = belief.hidden[tangle] > 0.0
        if is_hidden:
            refit(laws, belief, tangle, REFIT_TOLERANCE)
        for place in range(laws.tangle_block_start[tangle], laws.tangle_block_start[tangle + ONE]):
            other = laws.tangle_block[place]
            if is_hidden or other == block:
                for user in range(laws.block_law_start[other], laws.block_law_start[other + ONE]):
                    _refresh(outlook, unsigned(laws.block_law[user]))


@kernel
def _refresh_from_python(outlook: Outlook) -> None:
    refresh_all(outlook)


@inner_kernel
def refresh_all(outlook: Outlook) -> None:
    for law in range(len(outlook.laws.is_plain)):
        _refresh(outlook, unsigned(law))


@inner_kernel
def _refresh(outlook: Outlook, law: Any) -> None:
    """Rewrite one law's part of the backup from the current counts. Known laws get no optimism."""
    if outlook.laws.is_plain[law]:
        _refresh_plain(outlook, law)
    else:
        _refresh_compound(outlook, law)


@inner_kernel
def _refresh_own(outlook: Outlook, law: Any, block: Any) -> None:
    laws, scale = outlook.laws, _weigh(outlook, law, block)
    entry, at = unsigned(laws.entry_start[block]), unsigned(outlook.chance_start[law])
    while entry < laws.entry_start[block + ONE]:
        outlook.backup.chance[at] = outlook.belief.counts[entry] * scale
        entry, at = entry + ONE, at + ONE


@inner_kernel
def _weigh(outlook: Outlook, law: Any, block: Any) -> float:
    """Set the lift and bonus of a law with one block. Returns the chance that one count adds."""
    scale = 1.0 / (outlook.belief.total[block] + outlook.pace[ETA])
    outlook.backup.lift[law] = outlook.pace[ETA] * scale
    outlook.backup.bonus[law] = _block_bonus(outlook, block)
    return scale


@inner_kernel
def _block_bonus(outlook: Outlook, block: Any) -> float:
    start, squares = outlook.laws.entry_start, 0.0
    if outlook.optimism.spread > 0.0:
        for entry in range(start[block], start[block + ONE]):
            squares += outlook.belief.counts[entry] ** 2
    return bonus_of(outlook.optimism, outlook.belief.total[block], squares)


@inner_kernel
def _refresh_plain(outlook: Outlook, law: Any) -> None:
    """The best outcome to boost is the one with the largest g, so no rows need listing."""
    laws, counts = outlook.laws, outlook.belief.counts
    scale = _weigh(outlook, law, unsigned(laws.law_block[laws.law_block_start[law]]))
    slot, at = unsigned(laws.slot_start[law]), unsigned(outlook.chance_start[law])
    path = unsigned(laws.path_start[slot])
    shift = unsigned(laws.draw_start[path]) - path  # each path here is one draw
    while slot < laws.slot_start[law + ONE]:
        total, slot = 0.0, slot + ONE
        while path < laws.path_start[slot]:
            total, path = total + counts[laws.entry[shift + path]], path + ONE
        outlook.backup.chance[at] = total * scale
        at += ONE


@inner_kernel
def _refresh_compound(outlook: Outlook, law: Any) -> None:
    laws, belief, eta = outlook.laws, outlook.belief, outlook.pace[ETA]
    first, last = laws.law_block_start[law], laws.law_block_start[law + ONE]
    bonus = 0.0
    for drawn in range(first, last):
        bonus += _block_bonus(outlook, unsigned(laws.law_block[drawn])) / (last - first)
    outlook.backup.bonus[law] = bonus
    at, row = int(outlook.chance_start[law]), 0
    while at < outlook.chance_start[law + ONE]:
        for slot in range(laws.slot_start[law], laws.slot_start[law + ONE]):
            chance = 0.0
            for path in range(laws.path_start[slot], laws.path_start[slot + 1]):
                chance += urn_chance(laws, belief.counts, belief.total, path, eta, law, row)
            outlook.backup.chance[at] = chance
            at += 1
        row += 1
