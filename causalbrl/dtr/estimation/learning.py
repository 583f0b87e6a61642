"""Q-learning: regress backward, taking the best fitted treatment at each stage."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalbrl.causal.rules import Seen
from causalbrl.dtr.coding import look_up
from causalbrl.dtr.design import DTR
from causalbrl.dtr.estimation.nuisances import Features, Models, Regression, Tables
from causalbrl.errors import DataError
from causalbrl.numerics.arrays import Bools, Floats, Ints, sums
from causalbrl.records.levels import Label, Levels


def learn_regime(nuisances: Tables | Models, train: Bools) -> Any:
    cohort = nuisances.cohort
    targets, everyone = cohort.outcome, np.arange(len(cohort))
    found: list[Any] = []
    for stage in reversed(range(len(cohort.dtr.stages))):
        if isinstance(nuisances, Models):
            fitted = nuisances.regression(stage, train, targets)
            means = fitted.predict(nuisances.matrix(stage, fitted.squares))
            best = _best(cohort.dtr, means, nuisances.available[stage])
            found.insert(
                0,
                FittedRule(
                    stage,
                    nuisances.features,
                    fitted,
                    sums(best, cohort.weights, means.shape[1]) / cohort.weights.sum(),
                ),
            )
        else:
            means = nuisances.means(stage, train, targets)(everyone)
            best = _best(cohort.dtr, means, np.ones(means.shape, bool))
            found.insert(0, best[nuisances.recorded.examples[stage]])
        targets = means[everyone, best]
    if isinstance(nuisances, Tables):
        return nuisances.recorded.regime(found)
    return FittedRegime(cohort.dtr, found, cohort.digest)


def _best(dtr: DTR, means: Floats, available: Bools) -> Ints:
    usable = available & ~np.isnan(means)
    if not usable.any(axis=1).all():
        raise DataError("After some history, nobody received any treatment that is available.")
    return np.where(usable, -means if dtr.minimize else means, -np.inf).argmax(axis=1)


@dataclass(frozen=True, eq=False)
class FittedRule:
    stage: int
    features: Features
    regression: Regression
    shares: Floats  # of the records, by the treatment that it would give them

    def __call__(self, history: Mapping[str, Label]) -> Label:
        dtr, menus = self.features.dtr, self.features.dtr.menus()
        names = [
            n
            for n in dtr.seen_before(dtr.treatments[self.stage])
            if n in history or n not in dtr.exits
        ]
        columns = {n: Seen(np.fromiter([look_up(history, n)], object), np.asarray) for n in names}
        levels = menus.treatments[self.stage]
        allowed = np.isin(np.arange(len(levels)), list(menus.available(self.stage, history)))
        return levels[self.give_at(columns, allowed[None], levels).argmax()]

    def give_at(self, columns: Mapping[str, Seen], available: Bools, levels: Levels) -> Floats:
        features, size = self.features, len(available)
        values: dict[str, Any] = dict.fromkeys(features.dtr.exits, np.zeros(size))
        for name, column in columns.items():
            labels = column.decode(column.values)
            if name in features.levels:
                codes, distinct = pd.factorize(labels, use_na_sentinel=False)
                values[name] = features.levels[name].codes(distinct.tolist())[codes]
            else:
                values[name] = pd.to_numeric(labels, errors="coerce").astype(np.float64)
                if not np.isfinite(values[name]).all():
                    raise DataError(f"{name} is continuous, so it must be a finite number.")
        means = self.regression.predict(
            features.matrix(self.stage, values, size, self.regression.squares)
        )
        own = features.levels[levels.name]
        places = [levels.code(label) for label in own.labels]
        best = _best(features.dtr, means, available[:, places])
        return 1.0 * (np.array(places)[best, None] == np.arange(len(levels)))


class FittedRegime(Mapping[str, FittedRule]):
    """A regime whose rules are fitted models. It is used as any other."""

    def __init__(self, dtr: DTR, rules: list[FittedRule], chosen_from: str | None) -> None:
        self.dtr, self.chosen_from = dtr, chosen_from
        self._rules = dict(zip(dtr.treatments, rules, strict=True))

    def recommend(self, records: Any) -> pd.DataFrame:
        return self.dtr.recommend(self, records)

    def __getitem__(self, treatment: str) -> FittedRule:
        return self._rules[treatment]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rules)

    def __len__(self) -> int:
        return len(self._rules)

    def __repr__(self) -> str:
        lines = ["Regime, from fitted models:"]
        for name, rule in self._rules.items():
            shares = zip(self.dtr.levels[name], rule.shares, strict=True)
            lines.append(
                f"  {name} = "
                + ", ".join(f"{label} for {share:.0%}" for label, share in shares if share)
            )
        return "\n".join(lines)
