"""The lowest mean under the marginal sensitivity model of Tan (2006).

If hidden causes change the odds of a treatment by at most Γ, then the outcomes of those who did not
get it have between 1/Γ and Γ times the density of those who did.
"""

from collections.abc import Callable, Sequence

import numpy as np

from causalbrl.causal.histories import Course, Tier
from causalbrl.numerics.arrays import Floats, Ints, starts, sums


def tilted(arm: Ints, weights: Floats, chance: Floats, gamma: float) -> Floats:
    """The weights of everyone at each node, as shares of 1, from those of an arm sorted by value.

    The worst case puts density Γ on the lowest 1/(1 + Γ) of the arm, and 1/Γ on the rest.
    """
    total = sums(arm, weights, len(chance))
    share = weights / np.where(total > 0, total, 1.0)[arm]
    before = np.cumsum(share) - share
    low = (1 / (1 + gamma) - (before - before[starts(arm, len(chance))[arm]])).clip(0, share)
    return chance[arm] * share + (1 - chance[arm]) * (gamma * low + (share - low) / gamma)


def lowest_by_table(
    tiers: Sequence[Tier],
    counts: Floats,
    outcome: Floats,
    gamma: float,
    rule_at: Callable[[int, Floats], Floats],
    floor: float,
) -> float:
    """Carry the worst distribution back a stage at a time, as an earlier tilt can see it all.

    `rule_at` gives a stage's chances by arm, and is shown each arm's worst mean, or NaN if it has
    no records. Such an arm's outcome is `floor`.
    """
    cell, weights, value = np.arange(len(counts)), counts, outcome
    for stage, tier in reversed(list(enumerate(tiers))):
        count = sums(tier.arm, counts, tier.count.size)
        size = sums(tier.node, counts, len(tier.count)).repeat(tier.shape.treatments)
        order = np.lexsort([value, tier.arm[cell]])
        cell, value, arm = cell[order], value[order], tier.arm[cell[order]]
        own = 1.0 if tier.shape.randomized else gamma
        weights = tilted(arm, weights[order], count / np.maximum(size, 1e-300), own)
        rule = rule_at(stage, np.where(count > 0, sums(arm, weights * value, len(count)), np.nan))
        weights = weights * (size * rule)[arm]
        empty = np.flatnonzero((rule * size > 0) & (count == 0))
        example = np.empty(len(tier.count), np.int64)
        example[tier.node] = np.arange(len(counts))
        kept = weights > 0
        cell = np.append(cell[kept], example[empty // tier.shape.treatments])
        weights, value = (
            np.append(weights[kept], (rule * size)[empty]),
            np.append(value[kept], np.full(len(empty), floor)),
        )
    return float(weights @ value / counts.sum())


def rules_of(tiers: Sequence[Tier], course: Course) -> list[Floats]:
    """The inverse of `Course.of`."""
    rules, before = [], np.ones(1)
    for tier, chance in zip(tiers, course.chance, strict=True):
        reach = before[tier.parent].repeat(tier.shape.treatments)
        rules.append(chance / np.where(reach > 0, reach, 1.0))
        before = chance
    return rules


def lowest_by_weighting(outcome: Floats, least: Floats, most: Floats) -> float:
    """Over all weights between those limits (Zhao, Small and Bhattacharya 2019)."""
    rows = np.flatnonzero(most)
    rows = rows[np.argsort(outcome[rows])]
    value, extra = outcome[rows], (most - least)[rows]
    return float(
        np.min((least[rows] @ value + np.cumsum(extra * value)) / (least.sum() + np.cumsum(extra)))
    )
