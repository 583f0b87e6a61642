"""Fitted chances of treatment and mean outcomes: by table, or by scikit-learn-style models."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from causalbrl.dtr.cohort import Cohort
from causalbrl.dtr.plans import Recorded
from causalbrl.errors import DataError, ModelError
from causalbrl.numerics.arrays import Array, Bools, Floats, Ints, sums

Predictor = Callable[[Ints], Floats]  # rows -> (rows, treatments), with NaN where it cannot say


class Tables:
    """Every history has its own frequencies, so nothing is assumed about their shape."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.recorded = cohort, Recorded(cohort)

    def propensities(self, stage: int, train: Bools) -> Floats:
        """Each row's chance of its own treatment. No outcome enters, so all rows are used."""
        tier = self.recorded.tiers[stage]
        return tier.count.ravel()[tier.arm] / tier.count.sum(axis=1)[tier.node]

    def means(self, stage: int, train: Bools, targets: Floats) -> Predictor:
        """An arm that is only held out gets the mean of all, which its weights then correct."""
        tier, weights = self.recorded.tiers[stage], self.cohort.weights[train]
        size = sums(tier.arm[train], weights, tier.count.size)
        totals = sums(tier.arm[train], weights * targets[train], tier.count.size)
        overall = totals.sum() / size.sum() if size.any() else 0.0
        table = np.where(size > 0, totals / np.where(size > 0, size, 1.0), overall)
        table = np.where(tier.count > 0, table.reshape(tier.count.shape), np.nan)
        return lambda rows: table[tier.node[rows]]

    def where(self, stage: int, row: int) -> Mapping[str, Any]:
        return self.cohort.history(stage, row)


class Features:
    """A history as numbers: indicators of labels, and standardised continuous covariates."""

    def __init__(self, cohort: Cohort) -> None:
        self.dtr, self.levels, self.scales = cohort.dtr, cohort.levels, {}
        for name in cohort.dtr.continuous:
            centre = np.average(cohort.values[name], weights=cohort.weights)
            variance = np.average((cohort.values[name] - centre) ** 2, weights=cohort.weights)
            self.scales[name] = centre, np.sqrt(variance) or 1.0

    def matrix(self, stage: int, values: Mapping[str, Array], size: int, squares: bool) -> Floats:
        columns: list[Array] = []
        for name in self.dtr.seen_before(self.dtr.treatments[stage]):
            if name in self.scales:
                columns.append((values[name] - self.scales[name][0]) / self.scales[name][1])
                columns += [columns[-1] ** 2] if squares else []
            else:
                columns += [values[name] == code for code in range(1, len(self.levels[name]))]
        return np.array(columns or [np.zeros(size)], np.float64).T.copy()


class Regression:
    """One fitted model for each treatment that somebody received."""

    def __init__(self, models: list[Any], squares: bool) -> None:
        self.models, self.squares = models, squares

    def predict(self, matrix: Floats) -> Floats:
        table = np.full((len(matrix), len(self.models)), np.nan)
        for code, model in enumerate(self.models if len(matrix) else []):
            if hasattr(model, "predict_proba"):
                table[:, code] = model.predict_proba(matrix) @ model.classes_
            elif model is not None:
                table[:, code] = model.predict(matrix)
        return table


class Models:
    """The defaults are linear and logistic, in each covariate and each continuous one's square."""

    def __init__(self, cohort: Cohort, outcome_model: Any, propensity_model: Any) -> None:
        for name, model, methods in [
            ("outcome_model", outcome_model, "fit and predict"),
            ("propensity_model", propensity_model, "fit and predict_proba"),
        ]:
            if model is not None and (
                isinstance(model, type)
                or not all(hasattr(model, m) for m in methods.split(" and "))
            ):
                raise ModelError(f"{name} must be an object with {methods}, not {model!r}.")
        self.cohort, self.outcome_model, self.propensity_model = (
            cohort,
            outcome_model,
            propensity_model,
        )
        self._matrices: dict[tuple[int, bool], Floats] = {}

    def on(self, cohort: Cohort) -> "Models":
        return Models(cohort, self.outcome_model, self.propensity_model)

    @cached_property
    def features(self) -> Features:
        return Features(self.cohort)

    def matrix(self, stage: int, squares: bool) -> Floats:
        if (stage, squares) not in self._matrices:
            self._matrices[stage, squares] = self.features.matrix(
                stage, self.cohort.values, len(self.cohort), squares
            )
        return self._matrices[stage, squares]

    @cached_property
    def available(self) -> list[Bools]:
        return [*map(self.cohort.available, range(len(self.cohort.dtr.stages)))]

    def propensities(self, stage: int, train: Bools) -> Floats:
        """Rows with one treatment to choose from have chance 1, and teach the model nothing."""
        from sklearn.linear_model import LogisticRegression

        given, allowed, model = (
            self.cohort.given(stage),
            self.available[stage],
            self.propensity_model,
        )
        is_choice = np.count_nonzero(allowed, axis=1) > 1
        rows, table = np.flatnonzero(train & is_choice), np.zeros(allowed.shape)
        if not len(rows) or (given[rows] == given[rows[0]]).all():
            table[:, given[rows[:1]]] = 1.0
        else:
            matrix = self.matrix(stage, squares=model is None)
            model = LogisticRegression(C=100, solver="newton-cholesky") if model is None else model
            fitted = self._fit(model, matrix, rows, given)
            table[:, fitted.classes_] = fitted.predict_proba(matrix)
        total = np.einsum("ij,ij->i", table, allowed)
        return np.where(
            is_choice, table[np.arange(len(given)), given] / np.maximum(total, 1e-300), 1.0
        )

    def regression(self, stage: int, train: Bools, targets: Floats) -> Regression:
        from sklearn.linear_model import Ridge

        given, is_default = self.cohort.given(stage), self.outcome_model is None
        model = Ridge(alpha=0.1) if is_default else self.outcome_model
        if hasattr(model, "predict_proba") and (targets[train] % 1).any():
            raise ModelError(
                "outcome_model must be a regressor here, as its targets are not whole numbers."
            )
        models = []
        for code in range(self.available[stage].shape[1]):
            rows = np.flatnonzero(train & (given == code))
            models.append(
                self._fit(model, self.matrix(stage, is_default), rows, targets)
                if len(rows)
                else None
            )
        return Regression(models, is_default)

    def means(self, stage: int, train: Bools, targets: Floats) -> Predictor:
        fitted = self.regression(stage, train, targets)
        matrix = self.matrix(stage, fitted.squares)
        return lambda rows: fitted.predict(matrix if len(rows) == len(matrix) else matrix[rows])

    def where(self, stage: int, row: int) -> Mapping[str, Any]:
        return {}

    def _fit(self, model: Any, matrix: Floats, rows: Ints, targets: Array) -> Any:
        from sklearn.base import clone

        weights = self.cohort.weights[rows]
        extra = {} if (weights == weights[0]).all() else {"sample_weight": weights / weights.mean()}
        fitted = clone(model, safe=False)
        try:
            fitted.fit(matrix[rows], targets[rows], **extra)
        except (TypeError, ValueError) as error:
            raise DataError(
                f"{type(model).__name__} could not be fitted to {len(rows):,} records: {error}"
            ) from error
        return fitted
