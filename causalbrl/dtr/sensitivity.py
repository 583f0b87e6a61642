"""The ground between a point estimate and bounds that assume nothing."""

import copy
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from causalbrl.causal.answer import NO_SAMPLE_SIZE, Answer
from causalbrl.causal.rules import Rules
from causalbrl.dtr import tilting
from causalbrl.dtr.cohort import Cohort
from causalbrl.dtr.estimation.nuisances import Models
from causalbrl.dtr.estimation.scores import Fit, Path, cancelled, fewest_followers, refitted
from causalbrl.dtr.estimation.study import one_row_each
from causalbrl.dtr.plans import Recorded
from causalbrl.dtr.regime import Regime
from causalbrl.errors import DataError, ModelError
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats, Ints

LARGEST_GAMMA = 1e6
Ends = Callable[[float, Floats], tuple[float, float]]  # from gamma and the records' weights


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
        ends = self._ends([regime, other])[0]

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
        """The bounds of `compare` at each of `gammas`."""
        ends = self._ends([regime, other])[0]
        rows = [(g, *ends(arguments.real("gamma", g, 1), self.cohort.weights)) for g in gammas]
        return pd.DataFrame(rows, columns=["gamma", "lower", "upper"])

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
            return np.eye(allowed.shape[1])[choices[0]].ravel()

        outcome = np.nan_to_num(sign * self.cohort.outcome, nan=worst)
        tilting.lowest_by_table(
            recorded.tiers, self.cohort.weights, outcome, self.gamma, choose, worst
        )
        return recorded.regime(choices, self.cohort.source)

    def _answer(self, regimes: list[Any]) -> Answer:
        cohort, (ends, thinnest) = self.cohort, self._ends(regimes)
        lower, upper = ends(self.gamma, cohort.weights)
        is_simple = len(self.dtr.stages) == 1 and not any(
            isinstance(r, dict) for r in regimes[0].values()
        )
        is_simple &= len(regimes) == 1 or regimes[1] is None or self._are_opposite(regimes)
        sharp = math.isclose(lower, upper, abs_tol=1e-12) or (
            self._recorded is not None and is_simple
        )
        was_chosen = any(getattr(regime, "source", None) is cohort.source for regime in regimes)
        resamples = 1000 if self._recorded else 200
        evidence = cohort.bootstrapped(partial(ends, self.gamma), was_chosen, resamples)
        has_size = cohort.source.whole or cohort.clusters is not None
        method = f"gamma = {self.gamma:g}, by {'table' if self._recorded else 'weighting'}"
        return Answer(
            cohort.question(regimes),
            lower,
            upper,
            sharp,
            method,
            thinnest,
            evidence if has_size else NO_SAMPLE_SIZE,
        )

    def _are_opposite(self, regimes: list[Any]) -> bool:
        """Between two treatments, one model attains both worst cases (Dorn and Guo 2023)."""
        paths = [Path.of(self.cohort, regime).rules[0] for regime in regimes]
        return paths[0].shape[1] == 2 and not any((rule % 1).any() for rule in paths)

    def _ends(self, regimes: list[Any]) -> tuple[Ends, tuple[str, float]]:
        cohort = self.cohort
        asked = [regime for regime in regimes if regime is not None]
        lowest, follows, thinnest = (
            self._by_table(asked) if self._recorded else self._by_weighting(asked)
        )
        least, most = (
            cancelled(cohort, np.nan_to_num(cohort.outcome, nan=end), follows)
            for end in self._range
        )

        def ends(gamma: float, weights: Floats) -> tuple[float, float]:
            find = lowest(gamma, weights)
            lower, upper = find(0, least, self._range[0]), -find(0, -most, -self._range[1])
            if len(asked) == 2:
                return lower + find(1, -most, -self._range[1]), upper - find(
                    1, least, self._range[0]
                )
            if len(regimes) == 2:
                return lower - float(np.average(most, weights=weights)), upper - float(
                    np.average(least, weights=weights)
                )
            return lower, max(lower, upper)

        return ends, thinnest

    def _by_table(self, regimes: list[Rules]) -> tuple[Any, list[Floats], tuple[str, float]]:
        recorded = self._recorded
        assert recorded is not None
        tiers, courses = recorded.tiers, [*map(recorded.course, regimes)]
        rules, thinnest = (
            [tilting.rules_of(tiers, course) for course in courses],
            recorded.thinnest_cell(courses),
        )
        if thinnest[1] == 0 and not self._has_range:
            raise DataError(
                f"Nobody has {thinnest[0]}, so the outcome there could be anything in its range: "
                "give outcome_range=."
            )

        def lowest(gamma: float, weights: Floats) -> Any:
            return lambda which, outcome, floor: tilting.lowest_by_table(
                tiers, weights, outcome, gamma, lambda stage, _: rules[which][stage], floor
            )

        return lowest, [course.chance[-1][tiers[-1].arm] for course in courses], thinnest

    def _by_weighting(self, regimes: list[Rules]) -> tuple[Any, list[Floats], tuple[str, float]]:
        paths = [Path.of(self.cohort, regime) for regime in regimes]

        def lowest(gamma: float, weights: Floats) -> Any:
            assert isinstance(self._fit.nuisances, Models)
            fit, rows = self._fit, np.arange(len(weights))
            if weights is not self.cohort.weights:
                fit, rows = refitted(self._fit.nuisances, weights)
            limits = [
                [
                    fit.cohort.weights * fit.weights(path.take(rows), g)[-1]
                    for g in (1 / gamma, gamma)
                ]
                for path in paths
            ]
            return lambda which, outcome, floor: tilting.lowest_by_weighting(
                outcome[rows], *limits[which]
            )

        return lowest, [path.follows[-1] for path in paths], fewest_followers(self.cohort, paths)

    def __repr__(self) -> str:
        return (
            f"GammaBounds({self.dtr}; gamma={self.gamma:g}, "
            f"{self.cohort.weights.sum():,.10g} records)"
        )
