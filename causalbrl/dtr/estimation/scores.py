"""Each record's score under a regime, by backward regression, by weighting, or by both."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from causalbrl.causal.rules import Rules, check_rules, describe
from causalbrl.dtr.cohort import Cohort
from causalbrl.dtr.estimation.nuisances import Models, Tables
from causalbrl.errors import DataError
from causalbrl.numerics.arrays import Bools, Floats, Ints

LEAST_CHANCE = 1e-6


class Path(NamedTuple):
    """A regime applied to each record, for as long as the record follows it."""

    rules: Sequence[Floats]  # by stage: (rows, treatments)
    # Before each stage, then after the last: the chance of its treatments.
    follows: Sequence[Floats]

    @classmethod
    def of(cls, cohort: Cohort, regime: Rules) -> "Path":
        check_rules(regime, cohort.dtr.treatments, needed=cohort.dtr.treatments)
        rules, follows = [], [np.ones(len(cohort))]
        for stage, levels in enumerate(cohort.menus.treatments):
            rows = np.flatnonzero(follows[-1])
            rules.append(np.zeros((len(cohort), len(levels))))
            seen = cohort.seen(stage, rows if stage else slice(None))
            rules[-1][rows] = cohort.menus.give_at(stage, regime[levels.name], seen, len(rows))
            follows.append(follows[-1] * rules[-1][np.arange(len(cohort)), cohort.given(stage)])
        return cls(rules, follows)

    def take(self, rows: Ints) -> "Path":
        return Path([rule[rows] for rule in self.rules], [own[rows] for own in self.follows])


class Fit:
    """What is learned from the `train` rows. The part that no regime changes is kept."""

    def __init__(self, nuisances: Tables | Models, train: Bools) -> None:
        self.nuisances, self.cohort, self.train = nuisances, nuisances.cohort, train
        self._propensities: dict[int, Floats] = {}
        self._final: Floats | None = None
        # A model's extreme chances would rule the correction. This floor (Gruber et al. 2022) falls
        # to 0 as the records grow.
        size = max(len(train), 100)
        self._floor = 5 / math.sqrt(size) / math.log(size) if isinstance(nuisances, Models) else 0.0

    def propensities(self, stage: int) -> Floats:
        if stage not in self._propensities:
            self._propensities[stage] = self.nuisances.propensities(stage, self.train)
        return self._propensities[stage]

    def scores(self, path: Path, wanted: Bools, corrected: bool) -> Floats:
        """The `wanted` rows' fitted values, if `corrected` with their weighted residuals."""
        scores, last = self.cohort.outcome, len(path.rules) - 1
        for stage in range(last, -1, -1):
            rows = np.flatnonzero(
                (path.follows[stage] > 0) & (wanted | self.train if stage else wanted)
            )
            if stage < last:
                means = self.nuisances.means(
                    stage, self.train & (path.follows[stage + 1] > 0), scores
                )(rows)
            else:
                if self._final is None:
                    self._final = self.nuisances.means(stage, self.train, scores)(
                        np.arange(len(scores))
                    )
                means = self._final[rows]
            rule = path.rules[stage][rows]
            means = np.where(rule > 0, means, 0.0)
            for at, code in np.argwhere(np.isnan(means))[:1]:
                raise self._nobody(stage, rows[at], code)
            value = np.einsum("ij,ij->i", rule, means)
            if corrected:
                own = np.arange(len(rows)), self.cohort.given(stage)[rows]
                residual = np.where(rule[own] > 0, scores[rows] - means[own], 0.0)
                chances = np.maximum(self.chances(stage, rows, rule[own] > 0), self._floor)
                value += rule[own] / chances * residual
            scores = np.zeros(len(scores))
            scores[rows] = value
        return scores[wanted]

    def chances(self, stage: int, rows: Any, matters: Bools) -> Floats:
        chances = np.where(matters, self.propensities(stage)[rows], 1.0)
        if count := np.count_nonzero(chances < LEAST_CHANCE * isinstance(self.nuisances, Models)):
            raise DataError(
                f"The model of {self.cohort.dtr.treatments[stage]} says that {count:,} records had "
                "almost no chance of the treatment that they got, so their weights would swamp the "
                "rest. Use a smoother propensity_model, or fewer covariates."
            )
        return chances

    def weights(self, path: Path, gamma: float = 1.0) -> list[Floats]:
        """After each stage, each record's inverse chance of following, its odds times `gamma`."""
        dtr, inverse, weights = self.cohort.dtr, np.ones(len(self.cohort)), []
        for stage, follows in enumerate(path.follows[1:]):
            odds = 1 / self.chances(stage, slice(None), follows > 0) - 1
            inverse = inverse * (
                1 + odds * (1 if dtr.treatments[stage] in dtr.randomized else gamma)
            )
            weights.append(follows * inverse)
            given = np.bincount(self.cohort.given(stage), minlength=path.rules[stage].shape[1])
            for code in np.flatnonzero(path.rules[stage].any(axis=0) & (given == 0))[:1]:
                raise self._nobody(stage, 0, code)
        if not weights[-1].any():
            raise DataError("No record follows the regime to the end, so it cannot be weighted.")
        return weights

    def _nobody(self, stage: int, row: Any, code: Any) -> DataError:
        levels, where = (
            self.cohort.menus.treatments[stage],
            describe(self.nuisances.where(stage, row)),
        )
        if not where and (self.cohort.given(stage) == code).any():
            return DataError(
                f"Too few who follow the regime got {levels.name}={levels[code]!r} to fit a model."
            )
        return DataError(
            f"Nobody{f' with {where}' if where else ''} received {levels.name}={levels[code]!r}, "
            "so the records cannot say what it does. dtr_bounds, without gamma=, allows for that."
        )


def cancelled(cohort: Cohort, outcome: Floats, follows: Sequence[Floats]) -> Floats:
    """Where two regimes treat a record alike, its outcome drops out of their difference."""
    if len(follows) < 2:
        return outcome
    centre = np.average(
        np.nan_to_num(cohort.outcome, nan=float(np.nanmean(cohort.outcome))), weights=cohort.weights
    )
    return np.where(follows[0] == follows[1], centre, outcome)


def refitted(models: Models, weights: Floats) -> tuple[Fit, Ints]:
    """A fit to a bootstrap sample, and the rows that make it up."""
    cohort = models.cohort
    rows = np.repeat(np.arange(len(cohort)), np.round(weights / cohort.weights).astype(np.int64))
    return Fit(models.on(cohort.take(rows, cohort.weights[rows])), np.ones(len(rows), bool)), rows


def fewest_followers(cohort: Cohort, paths: Sequence[Path]) -> tuple[str, float]:
    """Models have no cells. The nearest thing is those who follow a regime to the end."""
    return "those who follow the regime", min(
        float(cohort.weights @ (p.follows[-1] > 0)) for p in paths
    )
