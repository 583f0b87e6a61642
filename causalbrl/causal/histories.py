"""Records of sequential treatments, as a tree that holds only the histories that occur.

At each stage a *node* is a history up to the stage's covariates, and an *arm* is a node with a
treatment: arm = node · treatments + treatment. A *cell* is one distinct record.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from causalbrl.errors import LimitError
from causalbrl.numerics.arrays import Bools, Floats, Ints, group_rows, sums
from causalbrl.records.levels import Levels

MOST_ARMS = 200_000_000


@dataclass(frozen=True)
class StageShape:
    states: int  # the joint values of its covariates
    treatments: int
    randomized: bool
    has_covariates: bool


@dataclass(frozen=True)
class Tier:
    """The nodes of one stage, sorted by the arm that they follow and then by state."""

    shape: StageShape
    parent: Ints  # by node: an arm of the stage before
    state: Ints  # by node
    count: Floats  # (nodes, treatments)
    node: Ints  # by cell
    treatment: Ints  # by cell

    @property
    def arm(self) -> Ints:
        return self.node * self.shape.treatments + self.treatment

    @property
    def key(self) -> Ints:
        return self.parent * self.shape.states + self.state


@dataclass(frozen=True)
class Histories:
    tiers: Sequence[Tier]
    weights: Floats  # by cell
    least: Floats  # by cell: the outcome scaled to [0, 1], or 0 if it is missing
    most: Floats  # the same, or 1 if it is missing
    is_binary: bool


@dataclass(frozen=True)
class Course:
    """By stage and arm: the chance that a regime gives all the arm's treatments, on its history."""

    chance: Sequence[Floats]
    is_natural: bool = False  # whatever was given: each record then follows its own arm alone

    @classmethod
    def of(
        cls, tiers: Sequence[Tier], rules: Iterable[Floats], is_natural: bool = False
    ) -> "Course":
        """From each stage's chances of the treatments, by node."""
        chance = [np.ones(1)]
        for tier, rule in zip(tiers, rules, strict=True):
            chance.append((chance[-1][tier.parent, None] * rule).ravel())
        return cls(chance[1:], is_natural)

    @classmethod
    def natural(cls, tiers: Sequence[Tier]) -> "Course":
        """Current practice. A randomised stage allocates as it did in the records."""
        rules = [
            tier.count / tier.count.sum(axis=1, keepdims=True)
            if tier.shape.randomized
            else np.ones_like(tier.count)
            for tier in tiers
        ]
        return cls.of(tiers, rules, is_natural=True)


def thinnest_arm(tiers: Sequence[Tier], courses: Sequence[Course]) -> tuple[int, int, float]:
    """The stage and arm with the fewest records that any of the regimes reaches, and how many."""
    found = []
    for course in [course for course in courses if not course.is_natural]:
        for stage, (tier, chance) in enumerate(zip(tiers, course.chance, strict=True)):
            if len(arms := np.flatnonzero(chance)):
                arm = int(arms[tier.count.ravel()[arms].argmin()])
                found.append((float(tier.count.ravel()[arm]), stage, arm))
    count, stage, arm = min(found)
    return stage, arm, count


def check_arms(treatments: Levels, rows: int) -> None:
    if len(treatments) * rows > MOST_ARMS:
        raise LimitError(
            f"Treatment {treatments.name!r} has {len(treatments):,} values in {rows:,} distinct "
            f"rows, and their product is past the limit of {MOST_ARMS:,}. Group them."
        )


def grow_tiers(
    shapes: Sequence[StageShape],
    states: Sequence[Ints],
    treatments: Sequence[Ints],
    weights: Floats,
) -> list[Tier]:
    tiers, arm = [], np.zeros(len(weights), np.int64)
    for shape, state, treatment in zip(shapes, states, treatments, strict=True):
        node, first = group_rows([arm, state], len(arm))
        parent, arm = arm[first], node * shape.treatments + treatment
        count = sums(arm, weights, len(first) * shape.treatments).reshape(len(first), -1)
        tiers.append(Tier(shape, parent, state[first], count, node, treatment))
    return tiers


def best_worst_case(histories: Histories, allowed: Sequence[Bools], minimize: bool) -> list[Ints]:
    """Each node's treatment under the regime whose worst case is best, by backward induction.

    Among equally safe treatments it takes the one with the best best case.
    """
    last = histories.tiers[-1]
    ends = (
        [1 - histories.most, 1 - histories.least] if minimize else [histories.least, histories.most]
    )
    totals = [sums(last.arm, histories.weights * end, last.count.size) for end in ends]
    choices: list[Ints] = []
    for position, tier in reversed(list(enumerate(histories.tiers))):
        size = tier.count.sum(axis=1, keepdims=True)
        informed = np.where(tier.count > 0, tier.count, 1.0) if tier.shape.randomized else size
        worst, best = (total.reshape(tier.count.shape) / informed for total in totals)
        best = best + 1 - tier.count / informed
        safest = np.where(allowed[position], worst, 0.0).max(axis=1, keepdims=True)
        is_safest = allowed[position] & (worst >= safest * (1 - 1e-12))
        choices.insert(0, np.where(is_safest, best, -1.0).argmax(axis=1))
        arms = histories.tiers[position - 1].count.size if position else 1
        totals = [
            sums(tier.parent, size[:, 0] * end[np.arange(len(end)), choices[0]], arms)
            for end in (worst, best)
        ]
    return choices
