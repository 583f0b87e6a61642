"""What confounded records can tell about treatment regimes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.causal.answer import NO_SAMPLE_SIZE, Answer, Bootstrapped, Evidence
from causalbrl.causal.histories import Histories, best_worst_case
from causalbrl.causal.regime_bounds import RegimeEvidence
from causalbrl.causal.row_bounds import RowBounds
from causalbrl.causal.rules import Rules
from causalbrl.dtr.cohort import Cohort, read_cohort
from causalbrl.dtr.design import DTR
from causalbrl.dtr.dominance import ruled_out
from causalbrl.dtr.plans import Recorded
from causalbrl.dtr.regime import Regime
from causalbrl.dtr.sensitivity import GammaBounds
from causalbrl.dtr.tables import bounds_table
from causalbrl.errors import DataError, LimitError
from causalbrl.numerics import arguments
from causalbrl.records.display import Tabular


def dtr_bounds(
    dtr: DTR,
    records: Any,
    weights: str | None = None,
    missing: str = "refuse",
    *,
    gamma: float | None = None,
    cluster: str | None = None,
    propensity_model: Any = None,
) -> Any:
    """Bound the effects of treatments, allowing any hidden cause to have chosen them.

    `records` is a DataFrame with one row a patient or, with `weights` naming a column of counts,
    one row a pattern. With missing="unknown", a missing outcome could have been anything, as could
    that of a record which stops early. `cluster` names a column that ties repeated rows together.

    The result is a `DTRBounds`. With `gamma` it is a `GammaBounds`, in which hidden causes change
    the odds of a treatment by at most that ratio; `propensity_model` is then as in `estimate`.

    >>> records = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
    >>> limits = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), records, weights="n")
    >>> limits.value({"X": 1})
    E(Y) under the regime: [0.4800, 0.8800] (sharp; closed form)
      95% confidence interval: [0.3790, 0.9364] (Clopper–Pearson)
      thinnest cell: X=1 (60 records)
    """
    arguments.option("missing", missing, ("refuse", "unknown"))
    if gamma is not None and gamma != math.inf:
        gamma = arguments.real("gamma", gamma, 1)
        return GammaBounds(
            read_cohort(dtr, records, weights, missing, cluster), gamma, propensity_model
        )
    return DTRBounds(read_cohort(dtr, records, weights, missing, cluster))


class DTRBounds(Tabular):
    """The result of `dtr_bounds`. Its `dtr` has the levels that were found in the records.

    >>> limits = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), {"X": [0, 1, 1], "Y": [0, 1, 1]})
    >>> limits.safest().act({})
    1
    """

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.dtr, self.recorded = cohort, cohort.dtr, Recorded(cohort)
        is_known, scale = ~np.isnan(cohort.outcome), self.dtr.scale
        least, most = np.zeros(len(cohort)), np.ones(len(cohort))
        least[is_known] = most[is_known] = scale.scaled(cohort.outcome[is_known])
        self.histories = Histories(
            self.recorded.tiers, cohort.weights, least, most, scale.is_binary
        )

    def value(self, regime: Rules) -> Answer:
        """Sharp bounds on the mean outcome, were everyone to follow `regime`."""
        return self._answer([regime])

    def compare(self, regime: Rules, other: Rules | None = None) -> Answer:
        """Sharp bounds on value(regime) − value(other). They are tighter than subtracting ends.

        With no `other`, the comparison is with current practice, as the records show it.
        """
        return self._answer([regime, other])

    def safest(self) -> Regime:
        """The regime with the best worst case, at the observed frequencies.

        Its confidence intervals allow for its having been picked from the same records.
        """
        allowed = [*map(self.recorded.available, range(len(self.dtr.stages)))]
        choices = best_worst_case(self.histories, allowed, self.dtr.minimize)
        return self.recorded.regime(choices)

    def ruled_out(self, level: float | None = 0.95) -> pd.DataFrame:
        """Each treatment whose best case, after some history, is worse than another's worst case.

        Later treatments are taken to be the best ones. All rows hold at once with chance `level`;
        None takes the observed frequencies as exact.
        """
        return ruled_out(self.recorded, self.rows(level))

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Theorem 5 and Corollary 1 at each history, with its count and its share w.

        `ci_lower` and `ci_upper` hold for all rows at once, with chance `level`. A history that is
        not listed has no records, and nothing is known of it.
        """
        can_widen = self.cohort.source.whole and self.cohort.clusters is None
        return bounds_table(self.dtr, self.rows(None), self.rows(level) if can_widen else None)

    def to_frame(self) -> pd.DataFrame:
        """The same as `table()`."""
        return self.table()

    def _shown(self) -> tuple[str, pd.DataFrame]:
        try:
            return super()._shown()
        except LimitError as error:
            return f"{self!r}. {error}", pd.DataFrame()

    def rows(self, level: float | None) -> RowBounds:
        """The bounds at each history, widened to a confidence level if one is given."""
        if level is None:
            return RowBounds(self.histories)
        if not self.cohort.source.whole:
            raise DataError(NO_SAMPLE_SIZE)
        if self.cohort.clusters is not None:
            raise DataError("With cluster=, only values and differences have confidence intervals.")
        return RowBounds(self.histories, 1 - arguments.real("level", level, 0, 1, strict=True))

    def _answer(self, regimes: list[Any]) -> Answer:
        courses, shared = [*map(self.recorded.course, regimes)], None
        if len(regimes) == 2 and regimes[1] is not None:
            shared = self.recorded.shared(regimes, courses)
        other = courses[1] if len(courses) == 2 else None
        ends = RegimeEvidence.of(self.histories, self.dtr.scale.range, courses[0], other, shared)
        if shared and shared[0].sum() == self.recorded.coding.shapes[0].states:
            ends = replace(ends, unit=0.0)  # one regime twice: no sample is needed
        was_chosen = any(map(self.cohort.chose, regimes))
        evidence: Evidence | Bootstrapped | str = (
            replace(ends, candidates=self._count_regimes()) if was_chosen else ends
        )
        if self.cohort.clusters is not None:
            evidence = self.cohort.bootstrapped(ends.bounds, regimes)
        elif not self.cohort.source.whole:
            evidence = NO_SAMPLE_SIZE
        thinnest = self.recorded.thinnest_cell(courses)
        return Answer(
            self.cohort.question(regimes),
            *ends.bounds(ends.counts),
            True,
            "closed form",
            thinnest,
            evidence,
        )

    def _count_regimes(self) -> float:
        log_count = 0.0
        for shape in reversed(self.recorded.coding.shapes):
            log_count = shape.states * (math.log(shape.treatments) + log_count)
        return math.exp(min(log_count, 700))

    def __repr__(self) -> str:
        last, share = self.histories.tiers[-1], self.rows(None).share(-1)
        typical = share @ last.count.ravel() / last.count.sum()
        return (
            f"DTRBounds({self.dtr}; {self.cohort.weights.sum():,.10g} records, "
            f"{np.count_nonzero(last.count):,} histories, mean share w {typical:.2f})"
        )
