"""A site's distribution in each of many cases, behind a NumPy interface."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, product
from typing import Any

import numpy as np
import pyro.distributions as dist
import torch
from scipy.special import ndtr
from torch.distributions.utils import lazy_property

from causalbrl.numerics.arrays import Array, Floats, Ints, widen
from causalbrl.tracing.batching import tensors_in
from causalbrl.tracing.session import seeded

MOST_LISTED_VALUES = 4096


@dataclass(frozen=True)
class Family:
    """A distribution without its parameters. `whole` is one that cannot be taken apart."""

    kind: Any
    parameters: tuple[str, ...] = ()
    whole: Any = None


def take_apart(distribution: Any) -> tuple[Family, list[torch.Tensor]]:
    """Split a distribution so that it can leave a batch, and be rebuilt for many cases at once."""
    if isinstance(distribution, dist.Delta):
        return Family(dist.Delta, ("v",)), [distribution.v]
    if isinstance(distribution, torch.distributions.Categorical):
        return Family(dist.Categorical, ("probs",)), [distribution.probs]
    kind: Any = type(distribution)
    declared = getattr(distribution, "arg_constraints", {})
    if not _is_standard(kind, tuple(declared)):
        return Family(kind, whole=distribution), list(_own_tensors(distribution))
    names = [
        name
        for name in declared
        if name in vars(distribution) or not isinstance(getattr(kind, name, None), lazy_property)
    ]
    if "probs" in names and "logits" in names:
        names.remove("logits")
    return Family(kind, tuple(names)), [getattr(distribution, name) for name in names]


@cache
def _is_standard(kind: Any, declared: tuple[str, ...]) -> bool:
    needed = set(inspect.signature(kind.__init__).parameters) - {
        "self",
        "validate_args",
        "is_sparse",
    }
    return kind.__module__.startswith(("torch.", "pyro.")) and needed == set(declared)


def _own_tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.distributions.Distribution | torch.distributions.Transform):
        for part in vars(value).values():
            yield from _own_tensors(part)
    elif isinstance(value, list):
        for part in value:
            yield from _own_tensors(part)
    elif isinstance(value, int | float):
        yield torch.tensor(float(value))
    else:
        yield from tensors_in([value])


class Piece:
    """The cases in which a site has one family of distribution."""

    def __init__(self, rows: Ints, family: Family, arrays: list[Array]) -> None:
        self.rows, self.family = rows, family
        self.arrays = [widen(array) for array in arrays]

    def distribution(self, cases: Any = slice(None)) -> Any:
        """The distribution, with one more batch dimension on the left for the cases."""
        if self.family.whole is not None:
            whole = self.family.whole
            return whole.expand((len(self.rows[cases]), *whole.batch_shape))
        tensors = [torch.from_numpy(array[cases]) for array in self.arrays]
        given = dict(zip(self.family.parameters, tensors, strict=True))
        return self.family.kind(**given, validate_args=False)

    @cached_property
    def table(self) -> tuple[Floats, Floats] | None:
        """Values (cases or 1, n, *shape) and their chances (cases, n), if they can be listed."""
        if self.family.kind is dist.Delta:
            return self.arrays[0][:, None], np.ones((len(self.rows), 1))
        distribution = self.distribution()
        if (listed := _listed(distribution)) is None:
            return None
        support, chance = listed
        shape = distribution.batch_shape[1:]
        if not shape:
            return support[None], chance
        if len(support) ** shape.numel() > MOST_LISTED_VALUES:
            return None
        choice = np.array(list(product(range(len(support)), repeat=shape.numel())))
        chance = chance.reshape(len(chance), shape.numel(), -1)
        values = support[choice].reshape(1, len(choice), *shape, *support.shape[1:])
        return values, chance[:, np.arange(shape.numel()), choice].prod(axis=-1)

    def draw(self, cases: Ints, uniforms: Floats, generator: np.random.Generator) -> Floats:
        """One value for each of `cases`, by inverting `uniforms` where that is possible."""
        if self.table is not None:
            values, chance = self.table
            return values[cases if len(values) > 1 else 0, _inverted(chance, cases, uniforms)]
        distribution = self.distribution(cases)
        if len(distribution.shape()) == 1:
            try:
                inner = torch.from_numpy(uniforms.clip(1e-15, 1 - 1e-15))
                return distribution.icdf(inner).numpy().astype(np.float64)
            except NotImplementedError:
                pass
        with seeded(generator):
            return distribution.sample().numpy().astype(np.float64)

    def limits(self) -> tuple[Any, Any]:
        """The ends of the support in each case."""
        if self.table is not None:
            return self.table[0].min(axis=1), self.table[0].max(axis=1)
        support = self.distribution().support
        return (
            np.asarray(getattr(support, "lower_bound", -math.inf), np.float64),
            np.asarray(getattr(support, "upper_bound", math.inf), np.float64),
        )

    def mean(self, low: float, high: float) -> Floats:
        """The mean once clipped. Raises NotImplementedError if it has no closed form."""
        if self.table is not None:
            return (self.table[0].clip(low, high) * self.table[1]).sum(axis=1)
        distribution, (least, most) = self.distribution(), self.limits()
        if np.all(least >= low) and np.all(most <= high):
            return distribution.mean.numpy().astype(np.float64)
        if not isinstance(distribution, torch.distributions.Normal):
            raise NotImplementedError
        centre, scale = distribution.loc.numpy(), distribution.scale.numpy()

        def excess_over(level: float) -> Floats:
            z = (centre - level) / scale
            return scale * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))

        return low + excess_over(low) - excess_over(high)

    def chance_below(self, level: float, inclusive: bool) -> Floats:
        """Raises NotImplementedError if the distribution function has no closed form."""
        if self.table is not None:
            values, chance = self.table
            return ((values <= level if inclusive else values < level) * chance).sum(axis=1)
        distribution, (least, most) = self.distribution(), self.limits()
        if distribution.support.is_discrete:
            raise NotImplementedError
        inside = distribution.cdf(torch.tensor([level], dtype=torch.float64)).numpy()
        return np.where(level <= least, 0.0, np.where(level >= most, 1.0, inside))

    @property
    def fingerprint(self) -> tuple[Any, Floats]:
        """A kind, and numbers for each case, that are equal when the distributions are."""
        if self.table is not None and self.family.kind is not dist.Delta:
            return "listed", self.table[1]
        columns = [array.reshape(len(self.rows), -1) for array in self.arrays]
        return self.family.kind, np.hstack([np.empty((len(self.rows), 0)), *columns])


def _listed(distribution: Any) -> tuple[Floats, Floats] | None:
    """A finite support, and its chances along the last axis. `log_prob` would clamp zeros."""
    if isinstance(distribution, torch.distributions.Bernoulli):
        chance = distribution.probs.numpy()
        return np.arange(2.0), np.stack([1 - chance, chance], axis=-1)
    if not distribution.has_enumerate_support:
        return None
    if isinstance(distribution, torch.distributions.Categorical | dist.OneHotCategorical):
        chance = distribution.probs.numpy()
        size = chance.shape[-1]
        return np.eye(size) if distribution.event_shape else np.arange(float(size)), chance
    most = getattr(distribution.support, "upper_bound", None)
    if most is None or distribution.event_shape or torch.as_tensor(most).max() > MOST_LISTED_VALUES:
        return None
    support = torch.arange(int(torch.as_tensor(most).max()) + 1, dtype=torch.float64)
    grid = support.reshape(-1, *[1] * len(distribution.batch_shape))
    mass = torch.where(grid <= most, distribution.log_prob(grid).exp(), 0.0).movedim(0, -1)
    return support.numpy(), (mass / mass.sum(-1, keepdim=True)).numpy()


def _inverted(chance: Floats, cases: Ints, uniforms: Floats) -> Ints:
    *cumulative, total = accumulate(chance.T)
    picked = np.zeros(len(cases), np.int64)
    for column in cumulative:
        picked += (column / total)[cases] <= uniforms
    return picked


@dataclass(frozen=True)
class Conditional:
    """A site's distribution in `size` cases. Cases in which the program failed are in no piece."""

    size: int
    pieces: list[Piece]
    calls: int  # how many runs of the program it took
    error: Exception | None  # the first failure

    def gather(self, parts: list[Array], blank: float = np.nan) -> Floats:
        """Lay out one array for each piece by case, padding their second axes."""
        shape = max((part.shape[1:] for part in parts), default=())
        whole = np.full((self.size, *shape), blank)
        for piece, part in zip(self.pieces, parts, strict=True):
            place: Any = piece.rows, *map(slice, part.shape[1:])
            whole[place] = part
        return whole

    def table(self) -> tuple[Floats, Floats] | None:
        tables = [piece.table for piece in self.pieces if piece.table is not None]
        if len(tables) < len(self.pieces):
            return None
        values, chances = zip(*tables, strict=True)
        return self.gather(list(values), 0.0), self.gather(list(chances), 0.0)

    def draw(self, cases: Ints, uniforms: Floats, generator: np.random.Generator) -> Floats:
        owner, place = np.full(self.size, -1), np.zeros(self.size, np.int64)
        for number, piece in enumerate(self.pieces):
            owner[piece.rows], place[piece.rows] = number, np.arange(len(piece.rows))
        if len(self.pieces) == 1:
            return self.pieces[0].draw(place[cases], uniforms, generator)
        order = np.argsort(owner[cases], kind="stable")
        cuts = np.cumsum(np.bincount(owner[cases], minlength=len(self.pieces)))[:-1]
        drawn = [
            piece.draw(place[cases[own]], uniforms[own], generator)
            for piece, own in zip(self.pieces, np.split(order, cuts), strict=True)
            if len(own)
        ]
        return np.concatenate(drawn)[np.argsort(order)]

    def fingerprints(self) -> Floats:
        """One row a case, equal where the distributions are, and NaN where the program failed."""
        kinds: dict[Any, int] = {}
        parts = []
        for kind, numbers in (piece.fingerprint for piece in self.pieces):
            number = np.full(len(numbers), kinds.setdefault(kind, len(kinds)) + 1)
            parts.append(np.column_stack([number, np.nan_to_num(numbers)]))
        table = self.gather(parts or [], 0.0).reshape(self.size, -1)
        table[table[:, 0] == 0] = np.nan
        return table
