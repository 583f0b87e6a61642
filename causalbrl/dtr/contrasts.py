"""One regime's value, or a difference, as a function of gamma and of the records' weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from causalbrl.causal.rules import Rules
from causalbrl.dtr import tilting
from causalbrl.dtr.cohort import Cohort
from causalbrl.dtr.estimation.nuisances import Models
from causalbrl.dtr.estimation.scores import Fit, Path, cancelled, fewest_followers, refitted
from causalbrl.dtr.plans import Recorded
from causalbrl.numerics.arrays import Floats, Ints

Lowest = Callable[[Floats, float], float]  # from the outcomes, and that of an arm with no records


class Contrast(ABC):
    """`follows` is, for each regime, the chance that it gives each record's treatments."""

    thinnest_cell: tuple[str, float]
    is_sharp = False

    def __init__(
        self,
        cohort: Cohort,
        follows: Sequence[Floats],
        limits: tuple[float, float],
        against_practice: bool,
    ) -> None:
        self.limits, self.against_practice = limits, against_practice
        self.least, self.most = (
            cancelled(cohort, np.nan_to_num(cohort.outcome, nan=end), follows) for end in limits
        )

    def ends(self, gamma: float, weights: Floats) -> tuple[float, float]:
        values = [
            (lowest(self.least, self.limits[0]), -lowest(-self.most, -self.limits[1]))
            for lowest in self._worst_cases(gamma, weights)
        ]
        if self.against_practice:
            least, most = (float(np.average(y, weights=weights)) for y in (self.least, self.most))
            values.append((least, most))
        lower, upper = values[0]
        if len(values) == 2:
            lower, upper = lower - values[1][1], upper - values[1][0]
        return lower, max(lower, upper)

    @abstractmethod
    def _worst_cases(self, gamma: float, weights: Floats) -> list[Lowest]: ...


class TableContrast(Contrast):
    def __init__(
        self,
        recorded: Recorded,
        regimes: Sequence[Rules],
        limits: tuple[float, float],
        against_practice: bool,
    ) -> None:
        self.tiers, courses = recorded.tiers, [*map(recorded.course, regimes)]
        self.rules = [tilting.rules_of(self.tiers, course) for course in courses]
        self.thinnest_cell = recorded.thinnest_cell(courses)
        # Between two treatments, one model attains both worst cases (Dorn and Guo 2023).
        is_joint = len(regimes) == 1 or self.tiers[0].shape.treatments == 2
        is_certain = not any((rules[0] % 1).any() for rules in self.rules)
        self.is_sharp = len(self.tiers) == 1 and is_joint and is_certain
        follows = [course.chance[-1][self.tiers[-1].arm] for course in courses]
        super().__init__(recorded.cohort, follows, limits, against_practice)

    def _worst_cases(self, gamma: float, weights: Floats) -> list[Lowest]:
        return [partial(self._lowest, rules, gamma, weights) for rules in self.rules]

    def _lowest(
        self, rules: list[Floats], gamma: float, weights: Floats, outcome: Floats, floor: float
    ) -> float:
        return tilting.lowest_by_table(
            self.tiers, weights, outcome, gamma, lambda stage, _: rules[stage], floor
        )


class WeightedContrast(Contrast):
    def __init__(
        self,
        fit: Fit,
        regimes: Sequence[Rules],
        limits: tuple[float, float],
        against_practice: bool,
    ) -> None:
        self.fit, self.paths = fit, [Path.of(fit.cohort, regime) for regime in regimes]
        self.thinnest_cell = fewest_followers(fit.cohort, self.paths)
        super().__init__(
            fit.cohort, [path.follows[-1] for path in self.paths], limits, against_practice
        )

    def _worst_cases(self, gamma: float, weights: Floats) -> list[Lowest]:
        fit, rows = self.fit, np.arange(len(weights))
        if weights is not fit.cohort.weights:
            assert isinstance(fit.nuisances, Models)
            fit, rows = refitted(fit.nuisances, weights)
        return [partial(_lowest_weighted, fit, path.take(rows), rows, gamma) for path in self.paths]


def _lowest_weighted(
    fit: Fit, path: Path, rows: Ints, gamma: float, outcome: Floats, _: float
) -> float:
    least, most = (fit.cohort.weights * fit.weights(path, odds)[-1] for odds in (1 / gamma, gamma))
    return tilting.lowest_by_weighting(outcome[rows], least, most)
