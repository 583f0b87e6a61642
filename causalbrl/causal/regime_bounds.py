"""Sharp bounds on a regime's value, or on the difference of two.

Each end is a mean over records. A record that followed the regime scores its outcome; one that
departed scores the worst, or best, that it could have had. Chaining the row bounds would be looser.

At a randomised stage nobody departs: those given the regime's treatment form a *stratum* that
stands for everyone at their node. So in general an end is a nest of means, one *layer* of strata
for each randomised stage.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causalbrl.causal.answer import Resample
from causalbrl.causal.histories import Course, Histories
from causalbrl.numerics.arrays import Floats, Ints, sums
from causalbrl.numerics.intervals import martingale_margin, mean_floor, proportion_floor, resampled

# By stage and arm: the chance that two regimes share, whatever comes next.
Shared = Sequence[Floats]
FINAL = -1


class _Layer(NamedTuple):
    cell: Ints  # the cells that are in some stratum
    stratum: Ints  # by cell
    score: Floats  # by cell: what it has scored in this layer
    onward: Ints  # by cell: the node whose strata add to that, or FINAL
    node: Ints  # by stratum: the node that it stands for
    floor: Floats  # by stratum: the least that a record can score
    span: Floats  # by stratum: how much more it can score
    is_certain: bool  # nothing is observed in this layer, so its means have no sampling error
    next_nodes: int


class _LowerEnd:
    """The least that value(plus) − value(minus) can be. Either may be absent."""

    def __init__(
        self, histories: Histories, plus: Course | None, minus: Course | None, shared: Shared | None
    ) -> None:
        self.layers: list[_Layer] = []
        cell = np.arange(len(histories.weights))
        stratum, score = np.zeros(len(cell), np.int64), np.zeros(len(cell))
        nodes, is_certain, is_whole = np.zeros(1, np.int64), True, histories.is_binary
        floor, span = np.array([-1.0 * bool(minus)]), np.array([1.0 * bool(plus) + bool(minus)])

        def close(onward: Ints, next_nodes: int) -> None:
            self.layers.append(
                _Layer(cell, stratum, score, onward, nodes, floor, span, is_certain, next_nodes)
            )

        for stage, tier in enumerate(histories.tiers):
            # By arm: the most that an unknown future can add, and the most that it can take away.
            gain, loss = (
                course.chance[stage] - (shared[stage] if shared else 0)
                if course
                else np.zeros(tier.count.size)
                for course in (plus, minus)
            )
            is_whole &= not ((gain % 1).any() or (loss % 1).any())
            node, arm, width = tier.node[cell], tier.arm[cell], tier.shape.treatments
            is_certain &= tier.shape.randomized and not tier.shape.has_covariates
            if tier.shape.randomized:
                close(node, len(tier.count))
                arms, kept = np.flatnonzero(gain + loss > 0), (gain + loss)[arm] > 0
                cell, stratum = cell[kept], np.searchsorted(arms, arm[kept])
                score, nodes, is_certain = np.zeros(len(cell)), arms // width, True
                floor, span = -loss[arms], (gain + loss)[arms]
            elif minus and not minus.is_natural:
                score -= loss.reshape(-1, width).sum(axis=1)[node] - loss[arm]
        net = (gain - loss)[tier.arm[cell]]
        score += net * np.where(net > 0, histories.least[cell], histories.most[cell])
        is_certain = False
        close(np.full(len(cell), FINAL), 0)
        self.is_proportion = is_whole and bool((span == 1).all())

    def estimate(self, counts: Floats) -> float:
        return self._fold(counts, None)

    def floor(self, counts: Floats, risk: float) -> float:
        """A confidence limit. Nested means have two, and each is at times much the tighter."""
        if self.is_one_mean:
            return self._fold(counts, risk)
        margin = martingale_margin(self._spread(counts), 0.25 / counts.sum(), risk / 2)
        return max(self._fold(counts, risk / 2), self.estimate(counts) - margin)

    @property
    def is_one_mean(self) -> bool:
        return all(layer.is_certain for layer in self.layers[:-1]) and len(self.layers[-1].node) < 2

    def _fold(self, counts: Floats, risk: float | None) -> float:
        """Work back through the layers, taking each stratum's mean or, given `risk`, its limit."""
        uncertain = sum(not layer.is_certain for layer in self.layers)
        node_value = np.zeros(0)
        for layer in reversed(self.layers):
            node_value = np.append(node_value, np.zeros(layer.next_nodes + 1 - len(node_value)))
            strata, weights = len(layer.node), counts[layer.cell]
            score = layer.score + node_value[layer.onward]
            share = ((score - layer.floor[layer.stratum]) / layer.span[layer.stratum]).clip(0, 1)
            total = sums(layer.stratum, weights * share, strata)
            size = sums(layer.stratum, weights, strata)
            if risk is None or layer.is_certain:
                mean = total / np.where(size > 0, size, 1.0)
            elif self.is_proportion and layer is self.layers[-1]:
                mean = proportion_floor(total, size, risk / uncertain / max(strata, 1))
            else:
                mean = mean_floor(
                    share, weights, layer.stratum, strata, risk / uncertain / max(strata, 1)
                )
            node_value = sums(layer.node, layer.floor + layer.span * mean, 1)
        return float(node_value[0])

    def _spread(self, counts: Floats) -> float:
        """Hoeffding's Σ range²/4. A record's weight is settled before its layer is drawn."""
        spread, node_reach = 0.0, np.ones(1)
        for layer in self.layers:
            weights = counts[layer.cell]
            size = sums(layer.stratum, weights, len(layer.node))
            each = node_reach[layer.node] / np.where(size > 0, size, np.inf)
            spread += 0.0 if layer.is_certain else float(size @ (each * layer.span) ** 2) / 4
            going = layer.onward != FINAL
            node_reach = sums(
                layer.onward[going], (weights * each[layer.stratum])[going], layer.next_nodes
            )
        return spread


@dataclass(frozen=True)
class RegimeEvidence:
    """Both ends of value(regime) − value(other), or of value(regime), in the outcome's units."""

    counts: Floats
    lower: _LowerEnd
    negated_upper: _LowerEnd
    offset: float
    unit: float
    candidates: float = 1.0  # how many regimes this one was picked from, on the same records

    @classmethod
    def of(
        cls,
        histories: Histories,
        limits: tuple[float, float],
        regime: Course,
        other: Course | None = None,
        shared: Shared | None = None,
    ) -> "RegimeEvidence":
        ends = (
            _LowerEnd(histories, regime, other, shared),
            _LowerEnd(histories, other, regime, shared),
        )
        return cls(
            histories.weights, *ends, limits[0] if other is None else 0.0, limits[1] - limits[0]
        )

    @property
    def interval_method(self) -> str:
        if not self.lower.is_one_mean:
            name = "nested limits, with a martingale bound"
        else:
            name = "Clopper–Pearson" if self.lower.is_proportion else "betting"
        return name + ", allowing for the regime having been chosen" * (self.candidates > 1)

    def bounds(self, counts: Floats) -> tuple[float, float]:
        return self._in_units(self.lower.estimate(counts), self.negated_upper.estimate(counts))

    def resampler(self) -> Resample:
        return lambda generator: self.bounds(resampled(self.counts, generator))

    def widened(self, risk: float) -> tuple[float, float]:
        each = risk / 2 / self.candidates
        if each < 1e-290:  # too small to compute with, and the limits would be trivial anyway
            return self._in_units(
                *(end.layers[0].floor[0] for end in (self.lower, self.negated_upper))
            )
        return self._in_units(
            self.lower.floor(self.counts, each), self.negated_upper.floor(self.counts, each)
        )

    def _in_units(self, lower: float, negated_upper: float) -> tuple[float, float]:
        lower, upper = lower, max(lower, -negated_upper)  # rounding may cross ends that meet
        return float(self.offset + self.unit * lower), float(self.offset + self.unit * upper)
