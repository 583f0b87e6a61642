"""The ground between a point estimate and bounds that assume nothing."""

import copy
import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from causalbrl.causal.answer import NO_SAMPLE_SIZE, Answer, Bootstrapped
from causalbrl.causal.rules import Rules
from causalbrl.dtr import tilting
from causalbrl.dtr.cohort import Cohort
from causalbrl.dtr.contrasts import Contrast, TableContrast, WeightedContrast
from causalbrl.dtr.estimation.nuisances import Models
from causalbrl.dtr.estimation.scores import Fit
from causalbrl.dtr.estimation.study import one_row_each
from causalbrl.dtr.plans import Recorded
from causalbrl.dtr.regime import Regime
from causalbrl.errors import DataError, ModelError
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats, Ints

LARGEST_GAMMA = 1e6


class GammaBounds:
    """Bounds when hidden causes change the odds of each treatment by at most `gamma`.

    >>> records = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
    >>> limits = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), records, weights="n", gamma=2)
    >>> answer = limits.compare({"X": 1}, {"X": 0})
    >>> round(answer.lower, 3), round(answer.upper, 3)
    (0.32, 0.665)
    >>> round(limits.tipping_point({"X": 1}, {"X": 0}), 1)
    3.7
    """

    def __init__(self, cohort: Cohort, gamma: float, propensity_model: Any) -> None:
        self.gamma, self.dtr, scale = gamma, cohort.dtr, cohort.dtr.scale
        is_modelled = bool(self.dtr.continuous) or propensity_model is not None
        self.cohort = cohort = one_row_each(cohort) if is_modelled else cohort
        known = cohort.outcome[~np.isnan(cohort.outcome)]
        self._has_range = bool(scale.levels or scale.limits or np.isin(known, (0, 1)).all())
        if len(known) < len(cohort) and not self._has_range:
            raise DataError(
                f"An unknown {scale.name} could be anything in its range: give outcome_range=."
            )
        self._range = scale.range if self._has_range else (known.min(), known.max())
        self._recorded = None if is_modelled else Recorded(cohort)
        self._fit = Fit(Models(cohort, None, propensity_model), np.ones(len(cohort), bool))

    def at(self, gamma: float) -> "GammaBounds":
        """The same records under another gamma."""
        other = copy.copy(self)
        other.gamma = arguments.real("gamma", gamma, 1)
        return other

    def value(self, regime: Rules) -> Answer:
        """Bounds on the mean outcome, were everyone to follow `regime`."""
        return self._answer([regime])

    def compare(self, regime: Rules, other: Rules | None = None) -> Answer:
        """Bounds on value(regime) − value(other), or with no `other` less current practice's."""
        return self._answer([regime, other])

    def tipping_point(self, regime: Rules, other: Rules | None = None) -> float:
        """The gamma at which `compare` first allows no difference. It is infinite if none does.

        That is at the observed frequencies; the confidence interval reaches 0 sooner.
        """
        ends = self._contrast([regime, other]).ends

        def clearance(log_gamma: float) -> float:
            lower, upper = ends(math.exp(log_gamma), self.cohort.weights)
            return max(lower, -upper)

        if clearance(0.0) <= 0 or clearance(math.log(LARGEST_GAMMA)) > 0:
            return 1.0 if clearance(0.0) <= 0 else math.inf
        return math.exp(brentq(clearance, 0.0, math.log(LARGEST_GAMMA), xtol=1e-9))

    def sweep(
        self,
        regime: Rules,
        other: Rules | None = None,
        gammas: Iterable[float] = (1, 1.25, 1.5, 2, 3, 5),
    ) -> pd.DataFrame:
        """The bounds of `compare` at each of `gammas`, for `cb.plots.sensitivity`."""
        ends = partial(self._contrast([regime, other]).ends, weights=self.cohort.weights)
        rows = [(gamma, *ends(arguments.real("gamma", gamma, 1))) for gamma in gammas]
        table = pd.DataFrame(rows, columns=["gamma", "lower", "upper"])
        table.attrs["measure"] = self.cohort.question([regime, other])
        if len({lower <= 0 <= upper for _, lower, upper in rows}) == 2:
            tips = self.tipping_point(regime, other)
            table.attrs["tipping_point"] = tips, *ends(tips)
        return table

    def safest(self) -> Regime:
        """At each history, from the last back, the treatment with the best worst case.

        With one stage or a 0/1 outcome, no regime has a better worst case.
        """
        if (recorded := self._recorded) is None:
            raise ModelError(
                "The safest regime needs a table of histories. Bin the continuous covariates, or "
                "compare the regime from cb.estimate(...).best_regime() with others."
            )
        sign = -1 if self.dtr.minimize else 1
        choices: list[Ints] = []
        worst = min(sign * end for end in self._range)

        def choose(stage: int, means: Floats) -> Floats:
            allowed = recorded.available(stage)
            means = np.nan_to_num(means, nan=worst - 1).reshape(allowed.shape)
            choices.insert(0, np.where(allowed, means, -np.inf).argmax(axis=1))
            return 1.0 * (np.arange(allowed.shape[1]) == choices[0][:, None]).ravel()

        outcome = np.nan_to_num(sign * self.cohort.outcome, nan=worst)
        tilting.lowest_by_table(
            recorded.tiers, self.cohort.weights, outcome, self.gamma, choose, worst
        )
        return recorded.regime(choices)

    def _answer(self, regimes: list[Any]) -> Answer:
        cohort, contrast = self.cohort, self._contrast(regimes)
        lower, upper = contrast.ends(self.gamma, cohort.weights)
        evidence: Bootstrapped | str = NO_SAMPLE_SIZE
        if cohort.has_sample_size:
            resamples = 1000 if self._recorded else 200  # each one refits the model of treatment
            evidence = cohort.bootstrapped(partial(contrast.ends, self.gamma), regimes, resamples)
        return Answer(
            cohort.question(regimes),
            lower,
            upper,
            bool(contrast.is_sharp or upper - lower <= 1e-12 * np.ptp(self._range)),
            f"gamma = {self.gamma:g}, by {'table' if self._recorded else 'weighting'}",
            contrast.thinnest_cell,
            evidence,
        )

    def _contrast(self, regimes: list[Any]) -> Contrast:
        against_practice = len(regimes) == 2 and regimes[1] is None
        asked = regimes[:1] if against_practice else regimes
        if self._recorded is None:
            return WeightedContrast(self._fit, asked, self._range, against_practice)
        contrast = TableContrast(self._recorded, asked, self._range, against_practice)
        where, count = contrast.thinnest_cell
        if count == 0 and not self._has_range:
            raise DataError(
                f"Nobody has {where}, so the outcome there could be anything in its range: give "
                "outcome_range=."
            )
        return contrast

    def __repr__(self) -> str:
        return (
            f"GammaBounds({self.dtr}; gamma={self.gamma:g}, "
            f"{self.cohort.weights.sum():,.10g} records)"
        )
