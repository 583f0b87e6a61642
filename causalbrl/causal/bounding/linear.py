"""The linear program over response types, in HiGHS. Types are listed if few, and else generated."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from causalbrl.causal.bounding.algebra import CERTAIN, Constraint, Linear, Pattern, linear_part
from causalbrl.causal.bounding.pieces import Piece
from causalbrl.numerics.arrays import Floats, Ints, group_rows, sums

TOLERANCE = 1e-9
FEW_TYPES = 1024
SMOOTHING = 0.8
COLUMNS_A_ROW = 3
PRIMAL, DUAL = 4, 1  # the primal simplex method keeps its basis when columns or costs change
_OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "primal_feasibility_tolerance": TOLERANCE,
    "dual_feasibility_tolerance": TOLERANCE,
    "small_matrix_value": 1e-12,
}


class Unfinished(Exception):
    """The solver ran out of time or precision, so only looser limits are proved."""


@dataclass(frozen=True)
class Point:
    """A distribution of types in each piece."""

    program: "LinearProgram"
    batches: Sequence[tuple[int, Ints]]  # the program's columns at the time
    shares: Floats  # by column
    fits: Any  # (columns, patterns)

    @cached_property
    def chances(self) -> Floats:
        """By pattern."""
        fits = self.fits
        return sums(fits.indices, self.shares.repeat(np.diff(fits.indptr)), fits.shape[1])

    def chance(self, pattern: Pattern) -> float:
        return float(self.chances[self.program.numbers[pattern]]) if pattern else 1.0


@dataclass(frozen=True)
class Effort:
    """When a search by branch and bound may stop."""

    gap: float
    nodes: int = -1  # no limit


@dataclass(frozen=True)
class Optimum:
    limit: float  # proved: nothing is higher
    point: Point | None  # the best that was found


class LinearProgram:
    """Rows: the constraints, each piece's total of 1, and a budget for bending constraints.

    Columns: the slack above and below each constraint, then types.
    """

    def __init__(
        self,
        constraints: Sequence[Constraint],
        numbers: Mapping[Pattern, int],
        pieces: Sequence[Piece],
        list_all: bool,
    ) -> None:
        self.numbers, self.pieces, count = numbers, pieces, len(constraints)
        forms = [linear_part(constraint.expression) for constraint in constraints]
        self.matrix, offsets = self.vectors(forms)
        self._by_pattern = self.matrix.T.tocsr()
        self.weights = np.tile([constraint.weight or 0.0 for constraint in constraints], 2)
        self.batches: list[tuple[int, Ints]] = []  # the columns: a piece, and some of its types
        self.fits = sparse.csr_array((0, len(numbers)))  # (columns, patterns)
        self._seen: set[bytes] = set()

        self.highs = highspy.Highs()
        for name, value in _OPTIONS.items():
            self.highs.setOptionValue(name, value)
        is_equality = np.array([constraint.is_equality for constraint in constraints], bool)
        self.lower = np.concatenate([-offsets, np.ones(len(pieces)), [-np.inf]])
        self.upper = np.concatenate(
            [np.where(is_equality, -offsets, np.inf), np.ones(len(pieces)), [np.inf]]
        )
        nothing = np.zeros(0, np.int32)
        empty = 0, np.zeros(len(self.lower), np.int32), nothing, nothing
        _accepted(self.highs.addRows(len(self.lower), self.lower, self.upper, *empty))
        rows = np.column_stack(
            [np.tile(np.arange(count), 2), np.full(2 * count, len(self.lower) - 1)]
        )
        entries = np.column_stack([np.repeat([1.0, -1.0], count), self.weights])
        self._add_columns(
            np.zeros(2 * count), np.arange(0, 4 * count, 2), rows.ravel(), entries.ravel()
        )

        listed = [list_all or piece.num_types <= FEW_TYPES for piece in pieces]
        self.searched = [number for number, is_listed in enumerate(listed) if not is_listed]
        first = [
            (
                number,
                piece.all_types if listed[number] else np.zeros((1, len(piece.cells)), np.int64),
            )
            for number, piece in enumerate(pieces)
        ]
        self._add_types(first, np.zeros(len(numbers)))

    def vectors(self, forms: Sequence[Linear]) -> tuple[Any, Floats]:
        """Their coefficients, as a sparse array (forms, patterns), and their constants."""
        columns, factors, ends = [], [], [0]
        for form in forms:
            columns += [self.numbers[pattern] for pattern in form.terms if pattern]
            factors += [factor for pattern, factor in form.terms.items() if pattern]
            ends.append(len(columns))
        arrays = np.array(factors, float), np.array(columns, np.int64), np.array(ends)
        offsets = np.array([form.terms.get(CERTAIN, 0.0) for form in forms], float)
        return sparse.csr_array(arrays, (len(forms), len(self.numbers))), offsets

    def point(self, shares: Floats) -> Point:
        shares = np.maximum(shares, 0.0)
        return Point(self, tuple(self.batches), shares, self.fits)

    def fit(self, deadline: float) -> tuple[float, Point] | None:
        """Bend the constraints as little as can be. None if those that cannot bend conflict."""
        is_hard, nothing = self.weights == 0, np.zeros(len(self.numbers))
        if is_hard.any():
            if (
                self._solve(nothing, -1.0 * is_hard, deadline, enough=-TOLERANCE).limit
                < -100 * TOLERANCE
            ):
                return None
            hard = np.flatnonzero(is_hard)
            left = np.maximum(self.highs.getSolution().col_value, 0.0)[hard]  # rounding error
            self.highs.changeColsBounds(len(hard), hard, np.zeros(len(hard)), left)
        self._solve(nothing, -self.weights, deadline, enough=-TOLERANCE)
        if time.monotonic() > deadline:
            raise Unfinished
        cost = max(self.highs.getObjectiveValue(), 0.0)
        return cost, self._current()

    def allow(self, budget: float) -> None:
        self.highs.changeRowBounds(len(self.lower) - 1, -np.inf, budget)

    def move(self, by: Floats) -> None:
        """Lower the constraints' first constants by so much. `fit` must follow."""
        for row, (low, high, more) in enumerate(zip(self.lower, self.upper, by, strict=False)):
            self.highs.changeRowBounds(row, low + more, high + more)
        self.allow(np.inf)

    def maximize(self, form: Linear, deadline: float) -> Optimum:
        worth = np.zeros(len(self.numbers))
        for pattern, factor in form.terms.items():
            if pattern:
                worth[self.numbers[pattern]] = factor
        offset, unit = form.terms.get(CERTAIN, 0.0), np.abs(worth).max(initial=0.0) or 1.0
        found = self._solve(worth / unit, np.zeros_like(self.weights), deadline)
        return Optimum(offset + unit * found.limit, found.point)

    def _solve(
        self, worth: Floats, slack_worth: Floats, deadline: float, enough: float = math.inf
    ) -> Optimum:
        """Add the types that the duals favour, until there are none.

        Each piece has mass 1, so its best type's reduced worth limits what is left to gain. The
        duals swing wildly, so they are pulled towards those of the best limit (Wentges 1997).
        """
        costs = -np.concatenate([slack_worth, self.fits @ worth])
        _accepted(self.highs.changeColsCost(len(costs), np.arange(len(costs)), costs))
        limit, centre, pull, last = math.inf, np.zeros(0), 0.0, -math.inf
        while True:
            value, point = self._run(deadline), self._current()
            if value >= enough:
                return Optimum(0.0, point)
            if not self.searched:
                return Optimum(value, point)
            duals = np.array(self.highs.getSolution().row_dual)
            for share in (pull, 0.0) if pull else (0.0,):
                mixed = share * centre + (1 - share) * duals if share else duals.copy()
                found, gain = self._price(worth, mixed, duals)
                bound = gain + (share * limit + (1 - share) * value if share else value)
                if bound < limit:
                    limit, centre, pull = bound, mixed, SMOOTHING
                if limit - value <= 2 * TOLERANCE or time.monotonic() > deadline:
                    return Optimum(limit, point)
                if value > last + 1e-7:  # while it is stuck, every column helps to prove it best
                    self._retire()
                last = value
                if self._add_types(found, worth):
                    break
            else:
                return Optimum(limit, point)

    def _price(
        self, worth: Floats, mixed: Floats, duals: Floats
    ) -> tuple[list[tuple[int, Ints]], float]:
        """Types that are best by `mixed` and gain by `duals`, and the most there is to gain.

        `mixed` is changed so that, by it, no type gains any more.
        """
        count, found, gain = self.matrix.shape[0], [], 0.0
        sought, real = (
            np.append(worth + self._by_pattern @ own[:count], 0.0) for own in (mixed, duals)
        )
        for number in self.searched:
            piece = self.pieces[number]
            types, totals = piece.best_types(sought)
            gain += totals.max() + mixed[count + number]
            mixed[count + number] = -totals.max()
            gains = real[piece.matches(types)].sum(axis=1) + duals[count + number]
            found.append((number, types[gains > 2 * TOLERANCE]))
        return found, gain

    def _retire(self) -> None:
        """Drop the generated types that are furthest from being used. They can come back."""
        room, slacks = COLUMNS_A_ROW * len(self.lower), len(self.weights)
        sizes = [len(types) for _, types in self.batches]
        is_generated = np.repeat(
            np.isin([number for number, _ in self.batches], self.searched), sizes
        )
        if is_generated.sum() < 2 * room:
            return
        loss = np.where(is_generated, self.highs.getSolution().col_dual[slacks:], 0.0)
        kept = loss <= max(np.sort(loss[is_generated])[room], 100 * TOLERANCE)
        gone = np.flatnonzero(~kept)
        self.highs.deleteCols(len(gone), gone + slacks)
        self.fits, batches, self.batches = self.fits[kept], self.batches, []
        for (number, types), own in zip(batches, np.split(kept, np.cumsum(sizes)), strict=False):
            self._seen.difference_update(
                row.tobytes() for row in self.pieces[number].matches(types[~own])
            )
            self.batches += [(number, types[own])] * bool(own.any())

    def _run(self, deadline: float) -> float:
        if not self.highs.getNumCol():
            return 0.0
        spare = max(deadline - time.monotonic(), 0.0) + 0.2  # lets the round in hand finish
        self.highs.setOptionValue("time_limit", self.highs.getRunTime() + spare)
        for strategy in PRIMAL, DUAL:
            self.highs.setOptionValue("simplex_strategy", strategy)
            self.highs.run()
            status = self.highs.getModelStatus()
            if status == highspy.HighsModelStatus.kOptimal:
                return -self.highs.getObjectiveValue()
            if status == highspy.HighsModelStatus.kTimeLimit:
                break
            self.highs.clearSolver()  # a warm start can stall on a degenerate basis
        raise Unfinished

    def _current(self) -> Point:
        return self.point(np.array(self.highs.getSolution().col_value)[len(self.weights) :])

    def _add_types(self, offers: Sequence[tuple[int, Ints]], worth: Floats) -> bool:
        """Types that fit the same patterns are one column. Returns whether any was new."""
        totals, columns, sizes = [], [], []
        for number, types in offers:
            matches = self.pieces[number].matches(types)
            if number in self.searched:
                keys = {row.tobytes(): at for at, row in enumerate(matches)}
                new = np.array([at for key, at in keys.items() if key not in self._seen], np.int64)
                self._seen.update(keys)
            else:
                new = group_rows([matches], len(types))[1]
            if len(new):
                self.batches.append((number, types[new]))
                matches = matches[new]
                columns.append(matches[matches >= 0])
                sizes.append((matches >= 0).sum(axis=1))
                totals.append(np.full(len(new), self.matrix.shape[0] + number))
        if not totals:
            return False
        ends = np.cumsum(np.concatenate([[0], *sizes]))
        arrays = np.ones(ends[-1]), np.concatenate(columns), ends
        fits = sparse.csr_array(arrays, (len(ends) - 1, len(self.numbers)))
        self.fits = sparse.vstack([self.fits, fits], "csr") if self.fits.shape[0] else fits
        met = fits @ self._by_pattern
        rows = np.insert(met.indices, met.indptr[1:], np.concatenate(totals))
        entries = np.insert(met.data, met.indptr[1:], 1.0)
        self._add_columns(
            -(fits @ worth), met.indptr[:-1] + np.arange(len(ends) - 1), rows, entries
        )
        return True

    def _add_columns(self, costs: Floats, starts: Any, rows: Any, entries: Floats) -> None:
        limits = np.zeros(len(costs)), np.full(len(costs), np.inf)
        _accepted(
            self.highs.addCols(len(costs), costs, *limits, len(entries), starts, rows, entries)
        )


def _accepted(status: Any) -> None:
    """HiGHS does not raise. It would go on to solve the program without what it refused."""
    if status == highspy.HighsStatus.kError:
        raise Unfinished
