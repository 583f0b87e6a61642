"""Sets of cells that patterns tie together, and the search for their best response types.

Cells that no chain of patterns links can be taken as independent, so each *piece* has its own
distribution of types. That stratifies a district by its covariates.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from causalbrl.causal.bounding.algebra import Cell, Pattern
from causalbrl.errors import LimitError
from causalbrl.numerics.arrays import Array, Floats, Ints

MOST_TABLE_CELLS = 2**23
MOST_CELLS = 2000
SHORTLIST = 4096  # the last table of a search, from which varied types are picked
Scope = tuple[int, ...]
Factor = tuple[Scope, Array]


def linked_cells(patterns: Iterable[Pattern]) -> dict[Cell, Cell]:
    """For each cell, one that stands for its piece."""
    sets = DisjointSet()
    for pattern in patterns:
        for cell, _ in pattern:
            sets.add(cell)
            sets.merge(pattern[0][0], cell)
    return {cell: sets[cell] for cell in sets}


def split(patterns: Sequence[Pattern], size_of: Callable[[str], int]) -> list["Piece"]:
    leader, groups = linked_cells(patterns), {}  # type: ignore[var-annotated]
    for number, pattern in enumerate(patterns):
        groups.setdefault(leader[pattern[0][0]], {})[pattern] = number
    return [Piece(numbers, size_of) for numbers in groups.values()]


class Piece:
    """Types are rows of codes, one for each cell. Patterns go by their numbers in the program."""

    def __init__(self, numbers: Mapping[Pattern, int], size_of: Callable[[str], int]) -> None:
        self.cells = sorted({cell for pattern in numbers for cell, _ in pattern})
        self.sizes = [size_of(name) for name, _ in self.cells]
        self.num_types, self.num_patterns = math.prod(self.sizes), len(numbers)
        if len(self.cells) > MOST_CELLS:
            raise self._too_large()
        place = {cell: place for place, cell in enumerate(self.cells)}
        self.tables: dict[Scope, Ints] = {}  # a pattern's number at its values, and else −1
        room = 4 * MOST_TABLE_CELLS
        for pattern, number in numbers.items():
            scope = tuple(place[cell] for cell, _ in pattern)
            if scope not in self.tables:
                if (room := room - self._volume(scope)) < 0:
                    raise self._too_large()
                self.tables[scope] = np.full([self.sizes[cell] for cell in scope], -1)
            self.tables[scope][tuple(value for _, value in pattern)] = number
        self.eliminated, self.kept = self._elimination_order()

    def _volume(self, scope: Iterable[int]) -> int:
        return math.prod(self.sizes[cell] for cell in scope)

    def _too_large(self) -> LimitError:
        names = ", ".join(dict.fromkeys(name for name, _ in self.cells))
        exponent = sum(map(math.log10, self.sizes))
        return LimitError(
            f"{names} have about 10^{exponent:.0f} response types, too entwined to search within "
            f"the limits of {MOST_CELLS:,} cells and tables of {MOST_TABLE_CELLS:,} entries. Merge "
            "some levels, or leave out some variables."
        )

    def _elimination_order(self) -> tuple[list[int], Scope]:
        """Greedily, the cell whose removal needs the smallest table."""
        if self.num_types <= SHORTLIST:
            return [], tuple(range(len(self.cells)))
        near: dict[int, set[int]] = {cell: set() for cell in range(len(self.cells))}
        for scope in self.tables:
            for cell in scope:
                near[cell].update(scope)
        cost, order, left = {cell: self._volume(near[cell]) for cell in near}, [], self.num_types
        while left > SHORTLIST:
            cell = min(cost, key=cost.__getitem__)
            if cost.pop(cell) > MOST_TABLE_CELLS:
                raise self._too_large()
            others = near.pop(cell) - {cell}
            for other in others:
                near[other] = (near[other] | others) - {cell}
                cost[other] = self._volume(near[other])
            order.append(cell)
            left //= self.sizes[cell]
        return order, tuple(sorted(near))

    @cached_property
    def all_types(self) -> Ints:
        return np.indices(self.sizes).reshape(len(self.sizes), -1).T

    def matches(self, types: Ints) -> Ints:
        """For each type, the numbers of the patterns that it fits, padded with −1."""
        return np.column_stack(
            [table[tuple(types[:, cell] for cell in scope)] for scope, table in self.tables.items()]
        )

    def best_types(self, worth: Floats) -> tuple[Ints, Floats]:
        """Varied types with high totals, the highest of all among them, and those totals.

        `worth` is by pattern, and ends with a zero. The search is bucket elimination.
        """
        turn = {cell: turn for turn, cell in enumerate(self.eliminated)}
        buckets: list[list[Factor]] = [[] for _ in range(len(turn) + 1)]

        def file(scope: Scope, table: Array) -> None:
            buckets[min((turn.get(c, len(turn)) for c in scope), default=-1)].append((scope, table))

        for scope, numbers in self.tables.items():
            file(scope, worth[numbers])
        for cell, bucket in zip(self.eliminated, buckets, strict=False):
            rest = tuple(sorted({other for scope, _ in bucket for other in scope} - {cell}))
            file(rest, self._joined(bucket, (cell, *rest)).max(axis=0))
        totals = self._joined(buckets[-1], self.kept).ravel()

        width = -(-len(totals) // min(max(self.num_patterns, 16), 256))
        padded = np.append(totals, np.full(-len(totals) % width, -np.inf)).reshape(-1, width)
        picked = np.arange(0, len(totals), width) + padded.argmax(axis=1)
        types = np.zeros((len(picked), len(self.cells)), np.int64)
        if self.kept:
            shape = [self.sizes[cell] for cell in self.kept]
            types[:, self.kept] = np.transpose(np.unravel_index(picked, shape))
        for cell, bucket in reversed(list(zip(self.eliminated, buckets, strict=False))):
            options = np.arange(self.sizes[cell])[None]
            scores = [
                table[tuple(options if other == cell else types[:, other, None] for other in scope)]
                for scope, table in bucket
            ]
            types[:, cell] = np.argmax(sum(scores), axis=1)
        return types, totals[picked]

    def _joined(self, factors: list[Factor], scope: Scope) -> Floats:
        """The sum of some factors, as a table over `scope`."""
        total = np.zeros([1] * len(scope))
        for own, table in sorted(factors, key=lambda factor: factor[1].size):
            axes = sorted(range(len(own)), key=lambda axis: scope.index(own[axis]))
            shape = [self.sizes[cell] if cell in own else 1 for cell in scope]
            total = total + np.transpose(table, axes).reshape(shape)
        return np.broadcast_to(total, [self.sizes[cell] for cell in scope])
