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

from causalbrl.causal.histories import Histories
from causalbrl.numerics.arrays import Bools, Floats, Ints, sums
from causalbrl.numerics.intervals import martingale_margin, mean_floor, proportion_floor, resampled

Plan = Sequence[Ints]  # for each stage, the treatment at each node that the regime reaches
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


class _LowerEnd:
    """The least that value(plus) − value(minus) can be. Either may be absent."""

    def __init__(
        self,
        histories: Histories,
        plus: Plan | None,
        minus: Plan | None,
        same: Sequence[Bools] | None,
    ) -> None:
        self.is_binary = histories.is_binary
        self.layers: list[_Layer] = []
        cell = np.arange(len(histories.weights))
        stratum, score = np.zeros(len(cell), np.int64), np.zeros(len(cell))
        # Row 0 is about `plus` and row 1 about `minus`: who still follows it, and which strata do.
        asked = np.array([[plus is not None], [minus is not None]])
        follows, nodes, is_certain = asked.repeat(len(cell), axis=1), np.zeros(1, np.int64), True

        def close(onward: Ints) -> None:
            floor, span = -1.0 * asked[1], 1.0 * asked.sum(axis=0)
            self.layers.append(_Layer(cell, stratum, score, onward, nodes, floor, span, is_certain))

        for stage, tier in enumerate(histories.tiers):
            node, arm, width = tier.node[cell], tier.arm[cell], tier.shape.treatments
            if same is not None:
                follows &= ~same[stage][node]
            wanted = np.array(
                [node * width + (plan[stage][node] if plan else 0) for plan in (plus, minus)]
            )
            stays = follows & (arm == wanted)
            is_certain &= tier.shape.randomized and not tier.shape.has_covariates
            if tier.shape.randomized:
                close(np.where(follows.any(axis=0), node, FINAL))
                arms = np.unique(wanted[follows])
                asked = np.array([np.isin(arms, wanted[side, follows[side]]) for side in (0, 1)])
                kept = stays.any(axis=0)
                cell, stays, stratum = cell[kept], stays[:, kept], np.searchsorted(arms, arm[kept])
                score, nodes, is_certain = np.zeros(len(cell)), arms // width, True
            else:
                score -= follows[1] & ~stays[1]
            follows = stays
        score += follows[0] * histories.least[cell] - follows[1] * histories.most[cell]
        is_certain = False
        close(np.full(len(cell), FINAL))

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
        node_value = np.zeros(1)
        for layer in reversed(self.layers):
            strata, weights = len(layer.node), counts[layer.cell]
            score = layer.score + np.where(layer.onward == FINAL, 0.0, node_value[layer.onward])
            share = ((score - layer.floor[layer.stratum]) / layer.span[layer.stratum]).clip(0, 1)
            total = sums(layer.stratum, weights * share, strata)
            size = sums(layer.stratum, weights, strata)
            if risk is None or layer.is_certain:
                mean = total / np.where(size > 0, size, 1.0)
            elif self.is_binary and layer is self.layers[-1] and (layer.span == 1).all():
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
            node_reach = sums(layer.onward[going], (weights * each[layer.stratum])[going], 1)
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
        regime: Plan,
        other: Plan | None = None,
        same: Sequence[Bools] | None = None,
    ) -> "RegimeEvidence":
        """`same` marks the nodes from which two regimes agree for good, whatever happens next."""
        ends = _LowerEnd(histories, regime, other, same), _LowerEnd(histories, other, regime, same)
        return cls(
            histories.weights, *ends, limits[0] if other is None else 0.0, limits[1] - limits[0]
        )

    @property
    def interval_method(self) -> str:
        layer = self.lower.layers[-1]
        if not self.lower.is_one_mean:
            name = "nested limits, with a martingale bound"
        else:
            name = (
                "Clopper–Pearson" if self.lower.is_binary and (layer.span == 1).all() else "betting"
            )
        return name + ", allowing for the regime having been chosen" * (self.candidates > 1)

    def bounds(self, counts: Floats) -> tuple[float, float]:
        return self._in_units(self.lower.estimate(counts), self.negated_upper.estimate(counts))

    def resample(self, generator: np.random.Generator) -> tuple[float, float]:
        return self.bounds(resampled(self.counts, generator))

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
