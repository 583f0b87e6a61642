"""Coded records, and the conditional frequencies that they give."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from causalbrl.causal.bounding.scales import Scale
from causalbrl.causal.rules import describe
from causalbrl.errors import LimitError
from causalbrl.numerics.arrays import Floats, Ints, group_rows, sums
from causalbrl.numerics.intervals import proportion_floor
from causalbrl.records.columns import MISSING
from causalbrl.records.counts import Counts

MOST_TALLY_CELLS = 20_000_000
LEEWAY = 0.01  # of all the records: what counts as noise when the weights carry no sample size
Codes = tuple[int, ...]


@dataclass(frozen=True)
class Tally:
    """How often `names` took each joint value, in each setting of `given` that occurs."""

    names: tuple[str, ...]
    given: tuple[str, ...]
    settings: Ints  # (settings, given)
    counts: Floats  # (settings, joint values)
    missing: Floats  # (settings, 1)
    whole: bool
    is_rounded: bool

    @cached_property
    def totals(self) -> Floats:
        return self.counts.sum(axis=1, keepdims=True) + self.missing

    @cached_property
    def shares(self) -> Floats:
        return self.counts / self.totals

    @cached_property
    def complete_rows(self) -> dict[Codes, list[float]]:
        kept = self.missing[:, 0] == 0
        return dict(
            zip(map(tuple, self.settings[kept].tolist()), self.shares[kept].tolist(), strict=True)
        )

    def limits(self, risk: float) -> tuple[Floats, Floats]:
        """Around every share at once, but for a chance of `risk`."""
        elsewhere = np.maximum(self.totals - self.counts - self.missing, 0.0)
        sides = np.stack([self.counts, elsewhere])
        if self.whole:
            risk /= self.counts.size * (1 if self.counts.shape[1] == 2 else 2)
            if self.is_rounded:  # sums of fractions: Bentkus's inequality (2004) costs a factor e
                sides, risk = np.floor(sides + 1e-9), risk / math.e
            floors = proportion_floor(sides, self.totals, risk)
        else:
            floors = np.maximum(sides - LEEWAY * self.totals.sum(), 0.0) / self.totals
        return floors[0], 1 - floors[1]


@dataclass(frozen=True)
class Sample:
    scales: Mapping[str, Scale]
    codes: Mapping[str, Ints]
    weights: Floats
    whole: bool
    forced: tuple[str, ...] = ()  # the variables that an experiment assigned
    _tallies: dict[tuple[Sequence[str], ...], Tally] = field(default_factory=dict)
    _marginals: dict[tuple[str, ...], dict[Codes, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, counts: Counts, scales: Mapping[str, Scale], forced: tuple[str, ...]) -> "Sample":
        codes: dict[str, Ints] = {}
        rows, weights = np.arange(len(counts.weights)), counts.weights
        for name, column in counts.columns.items():
            if not scales[name].is_rounded:
                codes[name] = column.recoded(scales[name].levels)[rows]
                continue
            marks = scales[name].numbers()
            values = np.array([*column.labels, marks[0]], np.float64)[column.codes[rows]]
            below = np.minimum(np.searchsorted(marks, values, side="right"), len(marks) - 1) - 1
            upward = (values - marks[below]) / (marks[below + 1] - marks[below])
            codes = {other: np.tile(own, 2) for other, own in codes.items()}
            rows, weights = (
                np.tile(rows, 2),
                np.concatenate([weights * (1 - upward), weights * upward]),
            )
            codes[name] = np.where(
                column.codes[rows] == MISSING, MISSING, np.append(below, below + 1)
            )
        kept = weights > 0
        return cls(
            scales, {n: own[kept] for n, own in codes.items()}, weights[kept], counts.whole, forced
        )

    def size(self, name: str) -> int:
        return len(self.scales[name].levels)

    def is_partial(self, name: str) -> bool:
        """Whether its values are rounded or missing, so that nothing can be conditioned on them."""
        return self.scales[name].is_rounded or bool((self.codes[name] == MISSING).any())

    def grouped(self, names: Sequence[str]) -> tuple[Ints, Ints]:
        """Each row's group, and each group's codes."""
        group, first = group_rows([self.codes[name] for name in names], len(self.weights))
        columns = [self.codes[name][first] for name in names]
        return group, np.array(columns, np.int64).reshape(len(names), len(first)).T

    def marginal(self, names: tuple[str, ...]) -> dict[Codes, float]:
        """The share of each joint value that occurs."""
        if names not in self._marginals:
            group, values = self.grouped(names)
            shares = sums(group, self.weights) / self.weights.sum()
            self._marginals[names] = dict(
                zip(map(tuple, values.tolist()), shares.tolist(), strict=True)
            )
        return self._marginals[names]

    def tally(self, names: tuple[str, ...], given: tuple[str, ...]) -> Tally:
        if (names, given) not in self._tallies:
            self._tallies[names, given] = self._count(names, given)
        return self._tallies[names, given]

    def _count(self, names: tuple[str, ...], given: tuple[str, ...]) -> Tally:
        group, settings = self.grouped(given)
        width = math.prod(map(self.size, names))
        if width * len(settings) > MOST_TALLY_CELLS:
            raise LimitError(
                f"The table of {', '.join(names)} has {width * len(settings):,} cells, past the "
                f"limit of {MOST_TALLY_CELLS:,}. Use fewer variables or levels."
            )
        cell, is_known = group, np.ones(len(group), bool)
        for name in names:
            cell = cell * self.size(name) + self.codes[name]
            is_known &= self.codes[name] != MISSING
        counts = sums(cell[is_known], self.weights[is_known], width * len(settings))
        missing = sums(group, self.weights * ~is_known)[:, None]
        is_rounded = any(self.scales[name].is_rounded for name in names)
        return Tally(
            names, given, settings, counts.reshape(-1, width), missing, self.whole, is_rounded
        )

    def describe(self, names: Sequence[str], codes: Sequence[int]) -> str:
        pairs = zip(names, codes, strict=True)
        return describe({name: self.scales[name].levels[code] for name, code in pairs})
