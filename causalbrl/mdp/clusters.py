"""Collapsed Gibbs sampling of which items share their odds, under a Chinese restaurant process."""

import math
from typing import Any, NamedTuple

from causalbrl.mdp.belief import record, sample_entries, share_out
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.optimism import Outlook, refresh_all, take_in
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import inner_kernel, kernel, signed
from causalbrl.numerics.sampling import dirichlet, pick
from causalbrl.numerics.seeds import Stream

UNSEATED = -1
ROUNDS_A_DRAW = 10  # between an agent's draws, which go on from one another


class Clusters(NamedTuple):
    """A `Belief`, then the state of the chain. Item i owns `width` entries from first + i·width.

    An item's `counts` have its mean given the other items' clusters, and the total that gives it
    the same expected weight for one more count.
    """

    evidence: Floats
    certain: Floats
    counts: Floats
    total: Floats
    hidden: Floats
    scratch: Floats  # by entry: the concentration plus the outcomes, hidden ones imputed
    values: Floats  # by entry: the latest draw
    cluster: Ints  # by item
    members: Ints  # by cluster
    tally: Floats  # (clusters, width): the concentration plus the members' outcomes
    odds: Floats  # by cluster
    concentration: Floats  # (width,)
    first: int
    outcomes: int  # in each of an item's blocks
    novelty: float  # the weight of a new cluster


@inner_kernel
def gibbs_round(belief: Clusters, laws: Laws, stream: Stream, must_draw: bool) -> None:
    """Impute hidden outcomes, reseat each item with the odds integrated out, then draw the odds."""
    complete, width = belief.scratch, len(belief.concentration)
    for tangle in range(len(belief.hidden)):
        must_draw |= belief.hidden[tangle] > 0.0
        share_out(laws, belief, tangle, belief.values, complete, stream)
    for entry in range(len(complete)):
        belief.counts[entry] = complete[entry]
    used = 0
    for item, cluster in enumerate(belief.cluster):
        used = max(used, cluster + 1)
        belief.members[item] = 0
    for cluster in range(used):
        _clear(belief, cluster)
    for item, cluster in enumerate(belief.cluster):
        if cluster != UNSEATED:
            _move(belief, item, cluster, 1)
    for item in range(len(belief.cluster)):
        used = _reseat(belief, item, used, stream)
    for block in range(len(belief.total)):
        start, end = signed(laws.entry_start[block]), signed(laws.entry_start[block + 1])
        belief.total[block] = _sum(belief.counts, start, end)
        if must_draw and not 0 <= start - belief.first < width * len(belief.cluster):
            dirichlet(stream, complete, start, end, belief.values)
    if must_draw:
        _draw_odds(belief, used, stream)


@inner_kernel
def _sum(values: Floats, start: int, end: int) -> float:
    total = 0.0
    for at in range(start, end):
        total += values[at]
    return total


@inner_kernel
def _clear(belief: Clusters, cluster: int) -> None:
    for at, concentration in enumerate(belief.concentration):
        belief.tally[cluster, at] = concentration


@inner_kernel
def _own(belief: Clusters, item: int, at: int) -> float:
    """How often an item had an outcome: a whole number, so rounding undoes rounding."""
    entry = belief.first + item * len(belief.concentration) + at
    return float(math.floor(belief.scratch[entry] - belief.concentration[at] + 0.5))


@inner_kernel
def _move(belief: Clusters, item: int, cluster: int, sign: int) -> None:
    belief.members[cluster] += sign
    for at, concentration in enumerate(belief.concentration):
        moved = belief.tally[cluster, at] + sign * _own(belief, item, at)
        belief.tally[cluster, at] = max(moved, concentration)


@inner_kernel
def _reseat(belief: Clusters, item: int, used: int, stream: Stream) -> int:
    """Returns how many of the places for clusters may now be taken."""
    if belief.cluster[item] != UNSEATED:
        _move(belief, item, belief.cluster[item], -1)
    fresh = 0
    while belief.members[fresh] > 0:
        fresh += 1
    _clear(belief, fresh)
    used, odds, best = max(used, fresh + 1), belief.odds, -math.inf
    for cluster in range(used):
        weight = belief.novelty if cluster == fresh else float(belief.members[cluster])
        odds[cluster] = math.log(weight) + _log_fit(belief, item, cluster) if weight else -math.inf
        best = max(best, odds[cluster])
    for cluster in range(used):
        odds[cluster] = math.exp(odds[cluster] - best)
    total = _sum(odds, 0, used)
    for cluster in range(used):
        odds[cluster] /= total
    _average(belief, item, used)
    belief.cluster[item] = pick(stream, odds, 0, used)
    _move(belief, item, belief.cluster[item], 1)
    return used


@inner_kernel
def _log_fit(belief: Clusters, item: int, cluster: int) -> float:
    """The log of the chance of an item's outcomes, given those of a cluster."""
    fit, tally = 0.0, belief.tally[cluster]
    for start in range(0, len(tally), belief.outcomes):
        seen, total = 0.0, 0.0
        for at in range(start, start + belief.outcomes):
            own = _own(belief, item, at)
            seen, total = seen + own, total + tally[at]
            if own > 0.0:
                fit += math.lgamma(tally[at] + own) - math.lgamma(tally[at])
        if seen > 0.0:
            fit -= math.lgamma(total + seen) - math.lgamma(total)
    return fit


@inner_kernel
def _average(belief: Clusters, item: int, used: int) -> None:
    """Set an item's `counts`, from its odds of joining each cluster."""
    counts = belief.counts[belief.first + item * len(belief.concentration) :]
    for start in range(0, len(belief.concentration), belief.outcomes):
        end, seen, weight = start + belief.outcomes, 0.0, 0.0
        for at in range(start, end):
            counts[at], seen = 0.0, seen + _own(belief, item, at)
        for cluster in range(used):
            if belief.odds[cluster] > 1e-12:
                share = belief.odds[cluster] / (seen + _sum(belief.tally[cluster], start, end))
                weight += share
                for at in range(start, end):
                    counts[at] += share * (belief.tally[cluster, at] + _own(belief, item, at))
        for at in range(start, end):
            counts[at] /= weight


@inner_kernel
def _draw_odds(belief: Clusters, used: int, stream: Stream) -> None:
    """Each cluster's draw overwrites its tally, which the next round counts afresh."""
    width = len(belief.concentration)
    for cluster in range(used):
        tally = belief.tally[cluster]
        for start in range(0, width if belief.members[cluster] else 0, belief.outcomes):
            dirichlet(stream, tally, start, start + belief.outcomes, tally)
    for item, cluster in enumerate(belief.cluster):
        for at in range(width):
            belief.values[belief.first + item * width + at] = belief.tally[cluster, at]


@kernel
def run_chain(belief: Clusters, laws: Laws, stream: Stream, rounds: int) -> None:
    for round_ in range(rounds):
        gibbs_round(belief, laws, stream, round_ == rounds - 1)


@sample_entries.register
def _sample_entries(belief: Clusters, laws: Laws, stream: Stream, values: Floats) -> None:
    run_chain(belief, laws, stream, ROUNDS_A_DRAW)
    for entry, value in enumerate(belief.values):
        values[entry] = value


@take_in.register
def _take_in(belief: Clusters, outlook: Outlook, slot: Any, stream: Stream) -> None:
    record(outlook.laws, belief, slot, 1.0)
    gibbs_round(belief, outlook.laws, stream, False)
    refresh_all(outlook)
