"""Records, checked against a design and coded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from causalbrl.causal.answer import Bootstrapped
from causalbrl.causal.rules import Seen
from causalbrl.dtr.design import DTR
from causalbrl.dtr.menus import Menus
from causalbrl.errors import DataError, ModelError
from causalbrl.numerics.arrays import Array, Bools, Floats, Ints, sums
from causalbrl.numerics.intervals import resampled
from causalbrl.records.columns import MISSING
from causalbrl.records.counts import Counts, count_rows
from causalbrl.records.levels import Levels

Ends = Callable[[Floats], tuple[float, float]]
FLATTERED = ", not allowing for the regime having been chosen"


def read_cohort(
    dtr: DTR, records: Any, weights: str | None, missing: str | None, cluster: str | None
) -> "Cohort":
    """`missing` is None for a call that has no such option."""
    if not isinstance(dtr, DTR):
        raise ModelError(f"This takes a cb.DTR and then records, not {type(dtr).__name__}.")
    if cluster in dtr.variables:
        raise DataError(f"Column {cluster!r} cannot be both the cluster and a variable.")
    allows_unknown = missing == "unknown"
    allow = "pass missing='unknown'" if missing else "use cb.dtr_bounds with missing='unknown'"
    left = f"or {allow} for drop-outs, or give the DTR early_exit=True if their outcomes are final"
    later = dtr.variables[dtr.variables.index(dtr.treatments[0]) + 1 : -1]
    counts = count_rows(
        records,
        [*dtr.variables, *([] if cluster is None else [cluster])],
        weights,
        [*later * (allows_unknown or dtr.early_exit), *[dtr.outcome] * allows_unknown],
        numeric=[*dtr.continuous, *[dtr.outcome] * (dtr.scale.levels is None)],
        merge=not dtr.continuous,
        levels=dtr.levels,
        outcomes=[dtr.outcome],
        advice=dict.fromkeys(later, left) | {dtr.outcome: f"or {allow}"},
    )
    return Cohort.of(dtr, counts, cluster)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Its `dtr` has the levels that were found, and marks those who left if any did."""

    dtr: DTR
    source: Counts
    values: Mapping[str, Array]  # codes, or a continuous covariate's numbers
    outcome: Floats  # NaN where it is unknown
    weights: Floats
    clusters: Ints | None

    @classmethod
    def of(cls, dtr: DTR, counts: Counts, cluster: str | None = None) -> "Cohort":
        labelled = [name for name in dtr.variables[:-1] if name not in dtr.continuous]
        unlisted = [name for name in labelled if name not in dtr.levels]
        for name in unlisted:
            if not counts.columns[name].labels:
                raise DataError(f"Column {name!r} holds no value.")
        advice = "Estimates and gamma can instead model a covariate that is named in continuous=."
        dtr = dtr.with_levels({n: counts.columns[n].seen_levels(advice).labels for n in unlisted})
        values: dict[str, Array] = {name: counts.numbers[name] for name in dtr.continuous}
        values |= {n: counts.columns[n].recoded(Levels(n, dtr.levels[n])) for n in labelled}
        outcome = _outcomes(dtr, counts)
        left = _exits(dtr, values, counts.weights)
        if left and left[-1].any():
            outcome = outcome if dtr.early_exit else np.where(left[-1], np.nan, outcome)
            for (seen, treatment), gone in zip(dtr.stages[1:], left, strict=True):
                values |= {name: np.where(gone, 0, values[name]) for name in (*seen, treatment)}
            dtr = dtr.with_exits()
            values |= {
                flag: gone.astype(np.int64) for flag, gone in zip(dtr.exits, left, strict=True)
            }
        clusters = None if cluster is None else counts.columns[cluster].codes
        cohort = cls(dtr, counts, values, outcome, counts.weights, clusters)
        for stage in cohort.menus.restricted:
            given = cohort.given(stage)
            for row in np.flatnonzero(~cohort.available(stage)[np.arange(len(given)), given])[:1]:
                cohort.menus.check(stage, cohort.history(stage, row), given[row])
        return cohort

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def menus(self) -> Menus:
        return self.dtr.menus()

    @cached_property
    def levels(self) -> dict[str, Levels]:
        found = self.dtr.levels
        return {
            name: Levels(name, found[name]) for name in found if name not in self.dtr.continuous
        }

    def given(self, stage: int) -> Ints:
        return self.values[self.dtr.treatments[stage]]

    def seen(self, stage: int, rows: Any = slice(None)) -> dict[str, Seen]:
        """What a stage's rule may look at."""
        return {
            name: Seen(
                self.values[name][rows],
                self.levels[name].decode if name in self.levels else np.asarray,
            )
            for name in self.dtr.seen_before(self.dtr.treatments[stage])
        }

    def history(self, stage: int, row: Any) -> dict[str, Any]:
        history = {
            name: own.decode(own.values).tolist()[0]
            for name, own in self.seen(stage, [row]).items()
        }
        return {
            name: label for name, label in history.items() if label or name not in self.dtr.exits
        }

    def available(self, stage: int) -> Bools:
        return self.menus.available_at(stage, self.seen(stage), len(self))

    def take(self, rows: Ints, weights: Floats) -> "Cohort":
        values = {name: column[rows] for name, column in self.values.items()}
        clusters = None if self.clusters is None else self.clusters[rows]
        return replace(
            self, values=values, outcome=self.outcome[rows], weights=weights, clusters=clusters
        )

    def question(self, regimes: Sequence[object]) -> str:
        if len(regimes) == 1:
            return f"{self.dtr.scale.mean} under the regime"
        sides = (
            "the regime minus current practice"
            if regimes[1] is None
            else "first regime minus second"
        )
        return f"{self.dtr.scale.mean}, {sides}"

    @property
    def has_sample_size(self) -> bool:
        return self.source.whole or self.clusters is not None

    @cached_property
    def digest(self) -> str:
        return self.source.digest(name for name in self.dtr.variables if name not in self.dtr.exits)

    def chose(self, regime: object) -> bool:
        """Whether a regime was picked from these records, by whatever call and whenever."""
        chosen_from = getattr(regime, "chosen_from", None)
        return chosen_from is not None and chosen_from == self.digest

    def bootstrapped(
        self, ends: Ends, regimes: Sequence[object], resamples: int = 1000
    ) -> Bootstrapped:
        """Evidence from `ends`, which takes the weights of a resample."""
        name = "bootstrap" + " of clusters" * (self.clusters is not None)
        name += FLATTERED * any(map(self.chose, regimes))
        return Bootstrapped(partial(self._resample, ends), name, resamples)

    def _resample(self, ends: Ends, generator: np.random.Generator) -> tuple[float, float]:
        return ends(self.resampled_weights(generator))

    def resampled_weights(self, generator: np.random.Generator) -> Floats:
        """The bootstrap draws whole clusters, if there are any."""
        if self.clusters is None:
            return resampled(self.weights, generator)
        present = (sums(self.clusters, self.weights) > 0).astype(np.float64)
        return self.weights * resampled(present, generator)[self.clusters]


def _outcomes(dtr: DTR, counts: Counts) -> Floats:
    scale = dtr.scale
    if scale.levels is None:
        numbers = counts.numbers[dtr.outcome]
    else:
        scores = [*map(scale.number, scale.levels.labels), np.nan]
        numbers = np.array(scores)[counts.columns[dtr.outcome].recoded(scale.levels)]
    if scale.limits is None:
        return numbers
    scale.scaled(numbers[~np.isnan(numbers)])  # refuses what is out of range
    return numbers.clip(*scale.limits)


def _exits(dtr: DTR, values: Mapping[str, Array], weights: Floats) -> list[Bools]:
    """For each later stage, who has left. A gap of any other kind is refused."""

    def gaps(name: str) -> Bools:
        return np.isnan(values[name]) if name in dtr.continuous else values[name] == MISSING

    left = [np.zeros(len(weights), bool)]
    for (seen, treatment), before in zip(dtr.stages[1:], dtr.treatments, strict=False):
        gone = gaps(treatment)
        for name, wrong in [(before, left[-1]), *((name, gaps(name)) for name in seen)]:
            if count := weights[wrong & ~gone].sum():
                raise DataError(
                    f"Column {name!r} is missing in {count:,.10g} records that go on to "
                    f"{treatment!r}. Only a record that stops early may have gaps: fill these in, "
                    "or give them a label of their own."
                )
        left.append(gone)
    return left[1:]
