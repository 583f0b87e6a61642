"""`estimate`: the value of regimes when there is no hidden confounding."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.causal.diagram import CausalDiagram
from causalbrl.causal.rules import Rules
from causalbrl.dtr.backdoor import back_door
from causalbrl.dtr.cohort import FLATTERED, Cohort, read_cohort
from causalbrl.dtr.design import DTR
from causalbrl.dtr.estimation.estimates import (
    Estimate,
    Spread,
    allowing_for_thin_cells,
    spread_of_mean,
)
from causalbrl.dtr.estimation.learning import learn_regime
from causalbrl.dtr.estimation.nuisances import Models, Tables
from causalbrl.dtr.estimation.scores import Fit, Path, cancelled, fewest_followers, refitted
from causalbrl.errors import DataError, LimitError, ModelError
from causalbrl.numerics import arguments, seeds
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.replicates import replicates

METHODS = {
    "aipw": "doubly robust",
    "gformula": "g-formula",
    "qlearning": "Q-learning",
    "ipw": "inverse weighting",
}
RESAMPLES = 200
MOST_MODELLED_RECORDS = 20_000_000
Regimes = list[Rules | None]


def estimate(
    dtr: DTR,
    records: Any,
    method: str = "aipw",
    weights: str | None = None,
    *,
    outcome_model: Any = None,
    propensity_model: Any = None,
    folds: int = 5,
    cluster: str | None = None,
    diagram: CausalDiagram | str | None = None,
    seed: int | None = None,
) -> "Study":
    """Estimate regimes' values, assuming that each history holds all that confounds its treatment.

    `method` is "aipw" (doubly robust), "gformula", "qlearning" or "ipw". With discrete covariates
    and no models given, all four are the same sum over histories. Otherwise the models are a
    scikit-learn regressor and classifier, and "aipw" cross-fits them over `folds`. Given a
    `diagram`, the assumption is checked against it.

    >>> records = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
    >>> cb.estimate(cb.DTR([([], "X")], "Y"), records, weights="n").compare({"X": 1}, {"X": 0})
    E(Y), first regime minus second: 0.55 (g-formula; assumes no hidden confounding)
      95% confidence interval: [0.3767, 0.7233]
      thinnest cell: X=0 (40 records)
    """
    arguments.option("method", method, tuple(METHODS))
    cohort = read_cohort(dtr, records, weights, None, cluster)
    if diagram is not None and not (verdict := back_door(dtr, diagram)):
        raise ModelError(f"{verdict} Use dtr_bounds, which allows for hidden confounding.")
    nuisances: Tables | Models
    if dtr.continuous or outcome_model is not None or propensity_model is not None:
        nuisances = Models(one_row_each(cohort), outcome_model, propensity_model)
    else:
        nuisances, method = Tables(cohort), "gformula"
    return Study(nuisances, method, arguments.whole("folds", folds, 2), seed)


def one_row_each(cohort: Cohort) -> Cohort:
    """Counts are spelt out, so that folds split patients and any model can be fitted."""
    if not cohort.source.whole or (cohort.weights == 1).all():
        return cohort
    if cohort.weights.sum() > MOST_MODELLED_RECORDS:
        raise LimitError(f"Models can be fitted to at most {MOST_MODELLED_RECORDS:,} records.")
    rows = np.repeat(np.arange(len(cohort)), cohort.weights.astype(np.int64))
    return cohort.take(rows, np.ones(len(rows)))


class Study:
    """The result of `estimate`. Models are fitted when they are first needed.

    >>> study = cb.estimate(cb.DTR([([], "X")], "Y"), {"X": [0, 0, 1, 1], "Y": [0, 1, 1, 1]})
    >>> study.best_regime().act({}), study.value({"X": 0}).estimate
    (1, 0.5)
    """

    def __init__(
        self, nuisances: Tables | Models, method: str, folds: int, seed: int | None
    ) -> None:
        self.nuisances, self.method, self.folds = nuisances, method, folds
        self.cohort, self.dtr = nuisances.cohort, nuisances.cohort.dtr
        self._fold_seed, self._bootstrap_seed = (
            seeds.generator(seed).integers(2**63, size=2).tolist()
        )
        self._whole = Fit(nuisances, np.ones(len(self.cohort), bool))

    def value(self, regime: Rules) -> Estimate:
        """The mean outcome, were everyone to follow `regime`."""
        return self._estimate([regime])

    def compare(self, regime: Rules, other: Rules | None = None) -> Estimate:
        """value(regime) − value(other). With no `other`, that is current practice."""
        return self._estimate([regime, other])

    def best_regime(self) -> Any:
        """The regime that Q-learning finds.

        Judged on the records that chose it, it would look too good. So `value` and `compare` learn
        it afresh without each fold, and judge it on that fold.
        """
        return self._best

    @cached_property
    def _best(self) -> Any:
        return learn_regime(self.nuisances, self._whole.train)

    def _is_own_choice(self, regime: Rules | None, path: Path | None) -> bool:
        """Whether it was picked from these records, and treats them as `best_regime` does."""
        if path is None or not self.cohort.chose(regime):
            return False
        try:
            if regime is self._best:
                return True
            own = Path.of(self.cohort, self._best)
        except DataError:
            return False
        return self.cohort.has_sample_size and all(map(np.array_equal, path.follows, own.follows))

    def positivity(self, regime: Rules) -> pd.DataFrame:
        """By stage: how many records still follow `regime`, and how uneven their weights are."""
        path, counts, rows = Path.of(self.cohort, regime), self.cohort.weights, []
        for stage, weights in enumerate(self._whole.weights(path)):
            follows = weights > 0
            least = self._whole.propensities(stage)[follows].min()
            effective = (counts @ weights) ** 2 / (counts @ weights**2)
            stood_for = counts @ weights / counts.sum()
            rows.append((counts[follows].sum(), effective, least, weights.max(), stood_for))
        columns = ["followers", "effective_size", "least_chance", "largest_weight", "mean_weight"]
        return pd.DataFrame(rows, pd.Index(self.dtr.treatments, name="treatment"), columns)

    def _estimate(self, regimes: Regimes) -> Estimate:
        cohort, method, whole = self.cohort, METHODS[self.method], self._whole
        paths = [None if regime is None else Path.of(cohort, regime) for regime in regimes]
        scored, scores = cohort, None
        relearned = [*map(self._is_own_choice, regimes, paths)]
        if any(relearned):
            method = "doubly robust, on folds that did not choose the regime"
        if any(relearned) or self.method == "aipw":
            scored, scores = self._cross_fitted(regimes, paths, relearned)
        elif isinstance(self.nuisances, Tables):
            scores = _difference([_scores(whole, path, whole.train, True) for path in paths])
        if scores is None:
            value, spread = _plain(whole, paths, self.method), partial(self._bootstrap, paths)
        else:
            value = float(np.average(scores, weights=scored.weights))
            spread = partial(self._spread, scored, scores, paths)
        method += FLATTERED * (sum(map(cohort.chose, regimes)) > sum(relearned))
        question, thinnest = cohort.question(regimes), self._thinnest(regimes, paths)
        return Estimate(
            question, float(value), method, thinnest, spread if cohort.has_sample_size else None
        )

    def _cross_fitted(
        self, regimes: Regimes, paths: list[Path | None], relearned: list[bool]
    ) -> tuple[Cohort, Floats]:
        fold, fits = self._folded
        cohort = fits[0].cohort
        scores = np.empty(len(cohort))
        if cohort is not self.cohort:  # its counts were split among the folds
            paths = [None if regime is None else Path.of(cohort, regime) for regime in regimes]
        for number, fit in enumerate(fits):
            own = [
                Path.of(cohort, learn_regime(fit.nuisances, fit.train)) if afresh else path
                for afresh, path in zip(relearned, paths, strict=True)
            ]
            scores[fold == number] = _difference(
                [_scores(fit, path, fold == number, True) for path in own]
            )
        return cohort, scores

    @cached_property
    def _folded(self) -> tuple[Ints, list[Fit]]:
        cohort, nuisances, generator = self.cohort, self.nuisances, seeds.generator(self._fold_seed)
        if cohort.clusters is not None:
            fold = generator.permutation(cohort.clusters.max() + 1)[cohort.clusters] % self.folds
        elif isinstance(nuisances, Models):  # by treatment, so that each fold has its share
            order = generator.permutation(len(cohort))
            given = [cohort.values[name][order].astype(np.int16) for name in self.dtr.treatments]
            order = order[np.lexsort(given)]
            fold = np.empty(len(cohort), np.int64)
            fold[order] = np.arange(len(cohort)) % self.folds
        elif cohort.source.whole:
            split = generator.multinomial(
                cohort.weights.astype(np.int64), [1 / self.folds] * self.folds
            )
            rows, fold = np.nonzero(split)
            nuisances = Tables(cohort.take(rows, split[rows, fold].astype(np.float64)))
        else:
            raise DataError(
                "The weights are not whole counts, so the records cannot be split to judge a "
                "regime that was learned from them. If they are exact, ask about dict(regime)."
            )
        return fold, [Fit(nuisances, fold != number) for number in range(self.folds)]

    def _spread(self, scored: Cohort, scores: Floats, paths: list[Path | None]) -> Spread:
        spread = spread_of_mean(scored, scores)
        if not isinstance(self.nuisances, Tables):
            return spread
        weights = [
            np.ones(len(self.cohort)) if p is None else self._whole.weights(p)[-1] for p in paths
        ]
        cell = self.nuisances.recorded.tiers[-1].arm
        return allowing_for_thin_cells(self.cohort, spread, cell, _difference(weights))

    def _bootstrap(self, paths: list[Path | None]) -> Spread:
        assert isinstance(self.nuisances, Models)
        refit = partial(_resampled_estimate, self.nuisances, paths, self.method)
        values = replicates(lambda: refit, RESAMPLES, self._bootstrap_seed)
        return float(np.std(values, ddof=1)), min(
            RESAMPLES - 1, spread_of_mean(self.cohort, self.cohort.outcome)[1]
        )

    def _thinnest(self, regimes: Regimes, paths: list[Path | None]) -> tuple[str, float]:
        if isinstance(self.nuisances, Tables):
            recorded = self.nuisances.recorded
            return recorded.thinnest_cell([*map(recorded.course, regimes)])
        return fewest_followers(self.cohort, [path for path in paths if path])

    def __repr__(self) -> str:
        return (
            f"Study({self.dtr}; {self.cohort.weights.sum():,.10g} records, {METHODS[self.method]})"
        )


def _scores(fit: Fit, path: Path | None, wanted: Any, corrected: bool) -> Floats:
    return fit.cohort.outcome[wanted] if path is None else fit.scores(path, wanted, corrected)


def _difference(sides: list[Any]) -> Any:
    return sides[0] - sides[1] if len(sides) == 2 else sides[0]


def _resampled_estimate(
    models: Models, paths: list[Path | None], method: str, generator: np.random.Generator
) -> float:
    fit, rows = refitted(models, models.cohort.resampled_weights(generator))
    return _plain(fit, [path and path.take(rows) for path in paths], method)


def _plain(fit: Fit, paths: list[Path | None], method: str) -> float:
    """An estimate from one kind of model, fitted to all the records."""
    cohort = fit.cohort
    if method != "ipw":
        return _difference(
            [np.average(_scores(fit, p, fit.train, False), weights=cohort.weights) for p in paths]
        )
    outcome = cancelled(cohort, cohort.outcome, [path.follows[-1] for path in paths if path])
    weights = [cohort.weights * (fit.weights(path)[-1] if path else 1) for path in paths]
    return _difference([np.average(outcome, weights=own) for own in weights])
