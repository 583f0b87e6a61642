"""What confounded records can tell about treatment regimes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.causal.answer import NO_SAMPLE_SIZE, Answer
from causalbrl.causal.histories import Histories, best_worst_case, grow_tiers
from causalbrl.causal.regime_bounds import Plan, RegimeEvidence
from causalbrl.causal.row_bounds import RowBounds
from causalbrl.causal.rules import Rules, check_rules
from causalbrl.dtr.design import DTR
from causalbrl.dtr.plans import Agreement, plan_of, thinnest_cell
from causalbrl.dtr.regime import Regime
from causalbrl.dtr.tables import bounds_table
from causalbrl.errors import DataError, LimitError, ModelError
from causalbrl.numerics import arguments
from causalbrl.records.counts import MISSING, Counts, count_rows

MOST_ARMS = 200_000_000


def dtr_bounds(
    dtr: DTR, records: Any, weights: str | None = None, missing: str = "refuse"
) -> "DTRBounds":
    """Bound the effects of treatments, allowing any hidden cause to have chosen them.

    `records` is a DataFrame with one row a patient or, with `weights` naming a column of counts,
    one row a pattern. With missing="unknown", a missing outcome could have been anything.

    >>> records = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
    >>> limits = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), records, weights="n")
    >>> limits.value({"X": 1})
    E(Y) under the regime: [0.4800, 0.8800] (sharp; closed form)
      95% confidence interval: [0.3790, 0.9364] (Clopper–Pearson)
      thinnest cell: X=1 (60 records)
    """
    if not isinstance(dtr, DTR):
        raise ModelError(f"dtr_bounds takes a cb.DTR and then records, not {type(dtr).__name__}.")
    dtr.require_discrete()
    allowed = arguments.option("missing", missing, ("refuse", "unknown")) == "unknown"
    return DTRBounds(dtr, count_rows(records, dtr.variables, weights, [dtr.outcome] * allowed))


class DTRBounds:
    """The result of `dtr_bounds`. Its `dtr` has the levels that were found in the records."""

    def __init__(self, dtr: DTR, counts: Counts) -> None:
        unlisted = [name for name in dtr.variables[:-1] if name not in dtr.levels]
        self.dtr = dtr.with_levels({n: counts.columns[n].seen_levels().labels for n in unlisted})
        self.counts, self.coding = counts, self.dtr.coding()
        self.histories = self._histories()

    def _histories(self) -> Histories:
        coding, columns, weights = self.coding, self.counts.columns, self.counts.weights
        for levels in coding.treatments:
            if len(levels) * len(weights) > MOST_ARMS:
                raise LimitError(
                    f"Treatment {levels.name!r} has {len(levels):,} values. Group them."
                )
        states = [
            np.zeros(len(weights), np.int64)
            + coding.state(stage, {v.name: columns[v.name].recoded(v) for v in seen})
            for stage, seen in enumerate(coding.covariates)
        ]
        given = [columns[levels.name].recoded(levels) for levels in coding.treatments]
        scale, outcome = self.dtr.scale, columns[self.dtr.outcome]
        is_known = outcome.codes != MISSING
        least, most = np.zeros(len(weights)), np.ones(len(weights))
        used, place = np.unique(outcome.codes[is_known], return_inverse=True)
        numbers = np.array([scale.number(outcome.labels[code]) for code in used], np.float64)
        least[is_known] = most[is_known] = scale.scaled(numbers)[place]
        tiers = grow_tiers(coding.shapes, states, given, weights)
        return Histories(tiers, weights, least, most, scale.is_binary)

    def value(self, regime: Rules) -> Answer:
        """Sharp bounds on the mean outcome, were everyone to follow `regime`."""
        plan = self._plan(regime)
        evidence = RegimeEvidence.of(self.histories, self.dtr.scale.range, plan)
        return self._answer(f"E({self.dtr.outcome}) under the regime", evidence, [regime], [plan])

    def compare(self, regime: Rules, other: Rules) -> Answer:
        """Sharp bounds on value(regime) − value(other). They are tighter than subtracting ends."""
        plan, other_plan = plans = [self._plan(regime), self._plan(other)]
        same = Agreement(regime, other, self.coding).nodes(self.histories.tiers, plan, other_plan)
        evidence = RegimeEvidence.of(self.histories, self.dtr.scale.range, plan, other_plan, same)
        if same[0].sum() == self.coding.shapes[0].states:  # one regime twice: no sample is needed
            evidence = replace(evidence, unit=0.0)
        question = f"E({self.dtr.outcome}), first regime minus second"
        return self._answer(question, evidence, [regime, other], plans)

    def safest(self) -> Regime:
        """The regime with the best worst case, at the observed frequencies.

        Its confidence intervals allow for its having been picked from the same records.
        """
        tiers = self.histories.tiers
        choices = best_worst_case(self.histories, self.dtr.minimize)
        commonest = [int(tier.count.sum(axis=0).argmax()) for tier in tiers]
        return Regime(self.dtr, choices, [tier.key for tier in tiers], commonest, self.counts)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Theorem 5 and Corollary 1 at each history, with its count and its share w.

        `ci_lower` and `ci_upper` hold for all rows at once, with chance `level`. A history that is
        not listed has no records, and nothing is known of it.
        """
        widened = self.rows(level) if self.counts.whole else None
        return bounds_table(self.dtr, self.rows(None), widened)

    def rows(self, level: float | None) -> RowBounds:
        """The bounds at each history, widened to a confidence level if one is given."""
        if level is None:
            return RowBounds(self.histories)
        if not self.counts.whole:
            raise DataError(NO_SAMPLE_SIZE)
        return RowBounds(self.histories, 1 - arguments.real("level", level, 0, 1, strict=True))

    def _plan(self, regime: Rules) -> Plan:
        check_rules(regime, self.dtr.treatments, needed=self.dtr.treatments)
        return plan_of(regime, self.coding, self.histories.tiers)

    def _answer(
        self, question: str, evidence: RegimeEvidence, regimes: list[Rules], plans: list[Plan]
    ) -> Answer:
        if any(isinstance(regime, Regime) and regime.source is self.counts for regime in regimes):
            evidence = replace(evidence, candidates=self._count_regimes())
        return Answer(
            question,
            *evidence.bounds(evidence.counts),
            sharp=True,
            method="closed form",
            thinnest_cell=thinnest_cell(plans, self.coding, self.histories.tiers),
            evidence=evidence if self.counts.whole else NO_SAMPLE_SIZE,
        )

    def _count_regimes(self) -> float:
        log_count = 0.0
        for shape in reversed(self.coding.shapes):
            log_count = shape.states * (math.log(shape.treatments) + log_count)
        return math.exp(min(log_count, 700))

    def __repr__(self) -> str:
        last, share = self.histories.tiers[-1], self.rows(None).share(-1)
        typical = share @ last.count.ravel() / last.count.sum()
        return (
            f"DTRBounds({self.dtr}; {self.counts.weights.sum():,.10g} records, "
            f"{np.count_nonzero(last.count):,} histories, mean share w {typical:.2f})"
        )
