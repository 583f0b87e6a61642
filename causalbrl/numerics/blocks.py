"""The arrays that describe a traced prior: its Dirichlet blocks and the paths of one step."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from causalbrl.numerics.arrays import Array, Bools, Floats, Ints, owners, sums

KNOWN = -1  # in place of an entry: a draw with known probabilities, or no draw at all
NOT_DRAWN = -1


@dataclass(frozen=True)
class Site:
    """A Beta or Dirichlet site. A Beta is a block of two entries: 1 − p, then p."""

    name: str
    shape: tuple[int, ...]  # the site's batch shape, then the size of each block
    first: int  # its first entry among those of all sites
    is_beta: bool
    double: bool

    @property
    def entries(self) -> slice:
        return slice(self.first, self.first + math.prod(self.shape))

    @property
    def value_shape(self) -> tuple[int, ...]:
        return self.shape[:-1] if self.is_beta else self.shape

    def value_of(self, entries: Array, offset: int | None = None) -> Array:
        """The site's value, as Pyro shapes it, out of an array whose last axis is all entries."""
        first = self.first if offset is None else offset
        own = entries[..., first : first + math.prod(self.shape)]
        own = own.reshape(*entries.shape[:-1], *self.shape)
        return own[..., 1] if self.is_beta else own


@dataclass(frozen=True)
class Blocks:
    """Every unknown probability (an *entry*), grouped into blocks that sum to 1."""

    sites: Mapping[str, Site]
    concentration: Floats

    @cached_property
    def start(self) -> Ints:
        firsts = [np.arange(s.first, s.entries.stop, s.shape[-1]) for s in self.sites.values()]
        return np.concatenate([*firsts, [len(self.concentration)]]).astype(np.int64)

    @cached_property
    def size(self) -> Ints:
        return np.diff(self.start)

    @cached_property
    def of_entry(self) -> Ints:
        return owners(self.start)

    def totals(self, entries: Floats) -> Floats:
        return sums(self.of_entry, entries, len(self.size))

    def normalised(self, entries: Floats) -> Floats:
        return entries / self.totals(entries)[self.of_entry]


class Paths(NamedTuple):
    """Every way a step can go. A path's chance is its factor times its entries' values."""

    pair: Ints  # state * actions + action
    next_state: Ints
    reward: Floats
    ends: Bools  # whether the episode terminates
    drawn: Ints  # (paths, sites): the value drawn at each of the step's sites, or NOT_DRAWN
    factor: Floats
    entries: Ints  # (paths, draws), padded with KNOWN

    def take(self, rows: Array) -> "Paths":
        return Paths._make(column[rows] for column in self)

    def chance(self, values: Floats) -> Floats:
        return self.factor * np.append(values, 1.0)[self.entries].prod(axis=1)


class Traced(NamedTuple):
    """All that a prior's program says."""

    blocks: Blocks
    paths: Paths
    step_sites: tuple[str, ...]  # the columns of `paths.drawn`
    pays: bool  # whether the step gives the rewards
