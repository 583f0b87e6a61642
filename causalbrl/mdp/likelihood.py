"""The marginal likelihood of what a belief has counted.

Outcomes that are known have a closed form. Hidden ones are imputed one at a time, by a crowd of
particles (Kong, Liu and Wong 1994), which is resampled and mixed as it goes.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, logsumexp

from causalbrl.errors import LimitError
from causalbrl.mdp.belief import Belief, draw_tangle, share_out, urn_chance
from causalbrl.mdp.laws import Laws
from causalbrl.numerics.arrays import Floats, Ints, owners, spans
from causalbrl.numerics.blocks import Blocks
from causalbrl.numerics.jit import kernel, signed
from causalbrl.numerics.sampling import uniform
from causalbrl.numerics.seeds import Stream
from causalbrl.numerics.value import Value, sample_mean

CROWDS = 10  # independent ones, whose spread gives the error
MOST_IMPUTATIONS = 2_000_000_000


def log_beta(counts: Floats) -> Floats:
    """The log of the multivariate Beta function, along the last axis."""
    return gammaln(counts).sum(axis=-1) - gammaln(counts.sum(axis=-1))


def log_known_factors(laws: Laws, evidence: Floats) -> float:
    """What the known probabilities add, over the slots that hide nothing."""
    single = np.diff(laws.path_start) == 1
    return float(evidence[single] @ np.log(laws.factor[laws.path_start[:-1][single]]))


def simulated(exact: float, crowd: Callable[[], float]) -> Value:
    """Add the log of the mean of several unbiased estimates."""
    logs = [crowd() for _ in range(CROWDS)]
    return Value(exact + logsumexp(logs) - math.log(CROWDS), sample_mean(logs).error)


def resampled(log_weight: Floats, generator: np.random.Generator) -> tuple[float, Ints]:
    """The log of the mean weight, and the particles that go on, by systematic resampling."""
    count, total = len(log_weight), logsumexp(log_weight)
    marks = (generator.random() + np.arange(count)) / count
    kept = np.exp(log_weight - total).cumsum().searchsorted(marks)
    return total - math.log(count), np.minimum(kept, count - 1)


def log_likelihood(
    blocks: Blocks, laws: Laws, belief: Belief, generator: np.random.Generator, particles: int
) -> Value:
    before, after = blocks.concentration, belief.certain
    exact = log_known_factors(laws, belief.evidence) + (gammaln(after) - gammaln(before)).sum()
    exact -= (gammaln(blocks.totals(after)) - gammaln(blocks.totals(before))).sum()
    if not belief.hidden.any():
        return Value(exact)
    if belief.hidden.sum() * particles > MOST_IMPUTATIONS:
        raise LimitError(
            f"{belief.hidden.sum():,.0f} ambiguous observations with {particles:,} particles pass "
            f"the limit of {MOST_IMPUTATIONS:,} imputations. Ask for fewer particles."
        )
    work = belief._replace(counts=after.copy(), scratch=after.copy(), total=blocks.totals(after))
    slot_tangle = owners(laws.tangle_slot_start)

    def one_tangle(tangle: int) -> float:
        slots = laws.tangle_slot[slot_tangle == tangle].astype(np.int64)
        order = generator.permutation(slots.repeat(belief.evidence[slots].astype(np.int64)))
        own = np.flatnonzero(laws.tangle_of == tangle)
        entries = spans(blocks.start[own], blocks.size[own])
        crowd = np.tile(after[entries], (particles // CROWDS, 1))
        so_far = work._replace(evidence=np.zeros_like(belief.evidence))
        stream = generator.integers(2**64, size=1, dtype=np.uint64)
        total, done, log_weight = 0.0, 0, np.empty(len(crowd))
        while done < len(order):
            batch = order[done : done + 1 + done // 8]
            _impute(laws, so_far, tangle, entries, batch, stream, crowd, log_weight)
            gained, kept = resampled(log_weight, generator)
            np.add.at(so_far.evidence, batch, 1.0)
            total, done, crowd = total + gained, done + len(batch), crowd[kept]
        return total

    return simulated(exact, lambda: sum(map(one_tangle, np.flatnonzero(belief.hidden).tolist())))


@kernel
def _impute(
    laws: Laws,
    work: Belief,
    tangle: int,
    entries: Ints,
    slots: Ints,
    stream: Stream,
    crowd: Floats,
    log_weight: Floats,
) -> None:
    """Mix each particle's counts by a round of data augmentation, then weigh it on new slots."""
    counts, total = work.counts, work.total
    for particle in range(len(crowd)):
        for at, entry in enumerate(entries):
            counts[entry], total[laws.block_of[entry]] = crowd[particle, at], 0.0
        draw_tangle(laws, tangle, counts, stream, work.scratch)
        share_out(laws, work, tangle, work.scratch, counts, stream)
        for entry in entries:
            total[laws.block_of[entry]] += counts[entry]
        log_weight[particle] = 0.0
        for slot in slots:
            chance, taken = 0.0, signed(laws.path_start[slot])
            for path in range(laws.path_start[slot], laws.path_start[slot + 1]):
                own = urn_chance(laws, counts, total, path, 0.0, laws.of_slot[slot], 0)
                chance += own
                taken = signed(path) if uniform(stream) * chance < own else taken
            log_weight[particle] += math.log(chance)
            for draw in range(laws.draw_start[taken], laws.draw_start[taken + 1]):
                counts[laws.entry[draw]] += 1.0
                total[laws.block_of[laws.entry[draw]]] += 1.0
        for at, entry in enumerate(entries):
            crowd[particle, at] = counts[entry]
