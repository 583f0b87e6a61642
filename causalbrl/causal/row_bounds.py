"""Theorem 5 and Corollary 1 of Zhang and Bareinboim (2019): bounds at each history.

A history's true row is w·P(· | h) + (1 − w)·φ for an unknown distribution φ. With no randomised
stage, w = n(h)/Γ, where Γ counts the records that match the history or matched it until they took
another treatment. So each lower end is a proportion among Γ records, and each upper end is one
minus another; widening replaces each by its confidence limit.
"""

import numpy as np

from causalbrl.causal.histories import Histories
from causalbrl.numerics.arrays import Floats, Ints, sums
from causalbrl.numerics.intervals import mean_floor, proportion_floor


class RowBounds:
    """At the observed frequencies or, given `risk`, widened so that all hold but for that chance.

    For each stage and arm, w is `cover` times the arm's share of `pool`. A randomised arm is its
    own pool, as its records stand for everyone at its node. `cover` is below 1 only from the first
    randomised stage that follows a confounded one, where Γ stops being a count of records.
    """

    def __init__(self, histories: Histories, risk: float | None = None) -> None:
        self.histories = histories
        self.risk = None if risk is None else risk / _count_limits(histories)
        self.pool: list[Floats] = []
        self.cover: list[Floats] = []
        was_confounded, is_counted = False, True
        for stage, tier in enumerate(histories.tiers):
            size = tier.count.sum(axis=1)
            pool, cover = size, np.ones(len(size))
            if stage and is_counted:
                before = histories.tiers[stage - 1].count.ravel()
                pool = size + (self.pool[-1] - before)[tier.parent]
            elif stage:
                lower = self.transition(stage - 1, tier.parent, size)[0]
                unknown = 1 - self.share(stage - 1)[tier.parent]
                cover = _ratio(lower, lower + unknown)
            if tier.shape.randomized and was_confounded and is_counted:
                cover, is_counted = self._floor(size, pool), False
            was_confounded |= not tier.shape.randomized
            treatments = tier.shape.treatments
            self.pool.append(
                tier.count.ravel() if tier.shape.randomized else pool.repeat(treatments)
            )
            self.cover.append(cover.repeat(treatments))

    def _floor(self, successes: Floats, trials: Floats) -> Floats:
        if self.risk is None:
            return _ratio(successes, trials)
        return proportion_floor(successes, trials, self.risk)

    def share(self, stage: int) -> Floats:
        """w, for each arm."""
        tier = self.histories.tiers[stage]
        count = tier.count.ravel()
        own = count > 0 if tier.shape.randomized else self._floor(count, self.pool[stage])
        return self.cover[stage] * own

    def transition(self, stage: int, arm: Ints, arrived: Floats) -> tuple[Floats, Floats]:
        """Theorem 5, for next states that `arrived` records of each arm went on to."""
        pool, cover = self.pool[stage][arm], self.cover[stage][arm]
        elsewhere = np.maximum(self.histories.tiers[stage].count.ravel()[arm] - arrived, 0.0)
        return cover * self._floor(arrived, pool), 1 - cover * self._floor(elsewhere, pool)

    def transitions(self, stage: int) -> tuple[Floats, Floats]:
        """Theorem 5, as arrays (arms, next states)."""
        tier, following = self.histories.tiers[stage : stage + 2]
        arrived = np.zeros((tier.count.size, following.shape.states))
        arrived[following.parent, following.state] = following.count.sum(axis=1)
        return self.transition(stage, np.arange(tier.count.size)[:, None], arrived)

    def outcomes(self) -> tuple[Floats, Floats]:
        """Corollary 1, for each arm of the last stage."""
        histories, cover = self.histories, self.cover[-1]
        return cover * self._mean(histories.least), 1 - cover * self._mean(1 - histories.most)

    def _mean(self, scores: Floats) -> Floats:
        """The mean score in each arm's pool, where those who left the arm score 0."""
        last, weights, pool = self.histories.tiers[-1], self.histories.weights, self.pool[-1]
        if self.risk is None or self.histories.is_binary:
            return self._floor(sums(last.arm, weights * scores, len(pool)), pool)
        return mean_floor(
            np.concatenate([scores, np.zeros(len(pool))]),
            np.concatenate([weights, pool - last.count.ravel()]),
            np.concatenate([last.arm, np.arange(len(pool))]),
            len(pool),
            self.risk,
        )


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.minimum(part / np.where(whole > 0, whole, 1.0), 1.0)


def _count_limits(histories: Histories) -> float:
    """How many confidence limits the union bound covers, over all histories, seen or not."""
    limits, arms = 0.0, 1.0
    was_confounded = is_mixed = False
    for stage, tier in enumerate(histories.tiers):
        nodes = arms * tier.shape.states
        arms = nodes * tier.shape.treatments
        is_mixed |= was_confounded and tier.shape.randomized
        was_confounded |= not tier.shape.randomized
        limits += 2 * nodes * (stage > 0) + arms * is_mixed
    return limits + 2 * arms
