"""Kernels that keep a posterior: counting, fitting what is hidden, and sampling."""

from typing import Any, NamedTuple

from numpy import uint64 as unsigned

from causalbrl.mdp.iteration import ONE
from causalbrl.mdp.laws import Laws
from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.jit import generic_kernel, inner_kernel, kernel
from causalbrl.numerics.sampling import binomial, dirichlet
from causalbrl.numerics.seeds import Stream

REFIT_TOLERANCE = 1e-7  # loose, because each refit goes on from where the last one stopped


class Belief(NamedTuple):
    """A posterior, changed in place. It is exact wherever `counts` equals `certain`."""

    evidence: Floats  # by slot: how often it was observed
    certain: Floats  # by entry: the prior's concentration plus the outcomes known to have occurred
    counts: Floats  # by entry: those, plus its expected share of the hidden ones
    total: Floats  # by block: the sum of `counts`
    hidden: Floats  # by tangle: how many observations hid their path
    scratch: Floats  # by entry


@inner_kernel
def record(laws: Laws, belief: Any, slot: Any, times: float) -> None:
    """Count an observation. If a tangle has hidden ones, `refit` must follow."""
    belief.evidence[slot] += times
    path = laws.path_start[slot]
    if laws.path_start[slot + ONE] - path > 1:
        belief.hidden[tangle_of_slot(laws, slot)] += times
        return
    for draw in range(laws.draw_start[path], laws.draw_start[path + ONE]):
        entry = laws.entry[draw]
        count(belief, laws.block_of[entry], entry, times)


@inner_kernel
def count(belief: Belief, block: Any, entry: Any, times: float) -> None:
    belief.certain[entry] += times
    belief.counts[entry] += times
    belief.total[block] += times


@inner_kernel
def tangle_of_slot(laws: Laws, slot: int) -> int:
    first_draw = laws.draw_start[laws.path_start[slot]]
    return laws.tangle_of[laws.block_of[laws.entry[first_draw]]]


@inner_kernel
def path_chance(laws: Laws, values: Floats, path: int) -> float:
    """The chance of a path, were the entries to have these values."""
    chance = laws.factor[path]
    for draw in range(laws.draw_start[path], laws.draw_start[path + 1]):
        chance *= values[laws.entry[draw]]
    return chance


@inner_kernel
def urn_chance(
    laws: Laws, counts: Floats, total: Floats, path: int, eta: float, law: Any, row: int
) -> float:
    """A path's expected chance. A second draw from a block sees the first, as in Pólya's urn.

    In each of the law's blocks, the outcome that `row` names has η more counts.
    """
    chance = laws.factor[path]
    for draw in range(laws.draw_start[path], laws.draw_start[path + 1]):
        entry = laws.entry[draw]
        block = laws.block_of[entry]
        own, among = counts[entry], total[block] + eta
        if eta > 0.0 and entry == _boosted_entry(laws, law, row, block):
            own += eta
        for earlier in range(laws.draw_start[path], draw):
            own += laws.entry[earlier] == entry
            among += laws.block_of[laws.entry[earlier]] == block
        chance *= own / among
    return chance


@inner_kernel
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


@inner_kernel
def slot_chance(laws: Laws, values: Floats, slot: int) -> float:
    chance = 0.0
    for path in range(laws.path_start[slot], laws.path_start[slot + 1]):
        chance += path_chance(laws, values, path)
    return chance


@kernel
def fill_slot_chances(laws: Laws, values: Floats, out: Floats) -> None:
    for slot in range(len(out)):
        out[slot] = slot_chance(laws, values, slot)


@inner_kernel
def share_out(
    laws: Laws, belief: Any, tangle: int, values: Floats, counts: Floats, stream: Stream | None
) -> None:
    """Set `counts` to the certain ones plus a split of the hidden ones among their paths.

    The split is the expected one under `values` or, given a stream, a random one.
    """
    for at in range(laws.tangle_block_start[tangle], laws.tangle_block_start[tangle + 1]):
        block = laws.tangle_block[at]
        for entry in range(laws.entry_start[block], laws.entry_start[block + 1]):
            counts[entry] = belief.certain[entry]
    for at in range(laws.tangle_slot_start[tangle], laws.tangle_slot_start[tangle + 1]):
        slot = int(laws.tangle_slot[at])
        left = belief.evidence[slot]
        chance_left = slot_chance(laws, values, slot) if left > 0.0 else 0.0
        for path in range(laws.path_start[slot], laws.path_start[slot + 1]):
            if left <= 0.0:
                break
            chance = path_chance(laws, values, path)
            fraction = chance / chance_left if chance < chance_left else 1.0
            share = left * fraction
            if stream is not None:  # settled when compiling
                share = float(binomial(stream, int(left), fraction))
            left, chance_left = left - share, chance_left - chance
            for draw in range(laws.draw_start[path], laws.draw_start[path + 1]):
                counts[laws.entry[draw]] += share


@inner_kernel
def refit(laws: Laws, belief: Belief, tangle: int, tolerance: float) -> None:
    """Split a tangle's hidden observations by EM, until no mean moves by `tolerance`.

    Splitting each observation once, as it arrives, would be biased for ever.
    """
    means, first_round = belief.scratch, True
    while True:
        change = 0.0
        for at in range(laws.tangle_block_start[tangle], laws.tangle_block_start[tangle + 1]):
            block = laws.tangle_block[at]
            first, last = laws.entry_start[block], laws.entry_start[block + 1]
            total = 0.0
            for entry in range(first, last):
                total += belief.counts[entry]
            belief.total[block] = total
            for entry in range(first, last):
                change = max(change, abs(belief.counts[entry] / total - means[entry]))
                means[entry] = belief.counts[entry] / total
        if change < tolerance and not first_round:
            return
        first_round = False
        share_out(laws, belief, tangle, means, belief.counts, None)


@kernel
def record_all(laws: Laws, belief: Belief, evidence: Floats) -> None:
    for slot in range(len(evidence)):
        if evidence[slot] > 0.0:
            record(laws, belief, unsigned(slot), evidence[slot])
    for tangle in range(len(belief.hidden)):
        if belief.hidden[tangle] > 0.0:
            refit(laws, belief, tangle, 1e-12)


@kernel
def fill_draws(belief: Any, laws: Laws, stream: Stream, draws: Floats) -> None:
    for draw in range(len(draws)):
        sample_entries(belief, laws, stream, draws[draw])


@generic_kernel
def sample_entries(belief: Belief, laws: Laws, stream: Stream, values: Floats) -> None:
    """Draw every unknown probability from the posterior.

    EM's counts overstate what is known, so a tangle is drawn by data augmentation: split the
    hidden observations at random, draw the probabilities, and repeat.
    """
    for tangle in range(len(belief.hidden)):
        if belief.hidden[tangle] > 0.0:
            refit(laws, belief, tangle, REFIT_TOLERANCE)
        draw_tangle(laws, tangle, belief.counts, stream, values)
        for _ in range(rounds_to_mix(laws, belief, tangle)):
            share_out(laws, belief, tangle, values, belief.scratch, stream)
            draw_tangle(laws, tangle, belief.scratch, stream, values)


@inner_kernel
def draw_tangle(laws: Laws, tangle: int, counts: Floats, stream: Stream, values: Floats) -> None:
    for at in range(laws.tangle_block_start[tangle], laws.tangle_block_start[tangle + 1]):
        block = laws.tangle_block[at]
        first, last = int(laws.entry_start[block]), int(laws.entry_start[block + 1])
        dirichlet(stream, counts, first, last, values)


@inner_kernel
def rounds_to_mix(laws: Laws, belief: Belief, tangle: int) -> int:
    """The chain forgets its start in about (hidden / certain) rounds; allow five times that."""
    if belief.hidden[tangle] == 0.0:
        return 0
    fewest = belief.hidden[tangle]
    for at in range(laws.tangle_block_start[tangle], laws.tangle_block_start[tangle + 1]):
        block = laws.tangle_block[at]
        for entry in range(laws.entry_start[block], laws.entry_start[block + 1]):
            if belief.counts[entry] > belief.certain[entry]:
                fewest = min(fewest, belief.certain[entry])
    return 10 + int(5 * belief.hidden[tangle] / max(2 * fewest, 1.0))
