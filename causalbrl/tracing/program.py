"""A Pyro program read as a list of mechanisms: each site's distribution given the earlier ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyro.distributions as dist
import torch
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample

from causalbrl.errors import CausalBRLError, ModelError
from causalbrl.numerics.arrays import Array, Floats
from causalbrl.tracing.batching import Branch, Interrupt, is_batched, merged, run_cases
from causalbrl.tracing.conditionals import Conditional, Family, Piece, take_apart
from causalbrl.tracing.session import (
    as_model_error,
    only_declared_randomness,
    refusal,
    seeded,
    user_line,
)
from causalbrl.tracing.unknowns import base_of, is_draw

BATCH = 2**18


@dataclass(frozen=True)
class Site:
    name: str
    shape: tuple[int, ...]
    number_type: np.dtype[Any]
    is_deterministic: bool
    line: str


class _Lister(Messenger):
    def __init__(self) -> None:
        super().__init__()
        self.sites: dict[str, Site] = {}

    def _pyro_sample(self, message: dict[str, Any]) -> None:
        message["stop"] = True
        name, is_deterministic = message["name"], not is_draw(message)
        if site_is_subsample(message):
            return
        if name in self.sites:
            raise refusal(f"Two sites are named {name!r}. Give each its own name.")
        if not is_deterministic:
            message["value"] = message["fn"].sample()
        value = message["value"].detach().numpy()
        self.sites[name] = Site(name, value.shape, value.dtype, is_deterministic, user_line())


class _Reached(Interrupt):
    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution


class _Feeder(Messenger):
    """Answers the first sites with the given values, and stops at the next."""

    def __init__(self, sites: list[Site], values: tuple[torch.Tensor, ...]) -> None:
        super().__init__()
        self.sites, self.values, self.position = sites, values, 0

    def _pyro_sample(self, message: dict[str, Any]) -> None:
        message["stop"] = True
        is_deterministic = not is_draw(message)
        if site_is_subsample(message):
            return
        site = self.sites[self.position] if self.position < len(self.sites) else None
        if site is None or site.name != message["name"]:
            raise _irregular(repr(message["name"]), site)
        distribution = base_of(message["fn"])
        if message["fn"].shape() != site.shape:
            raise refusal(f"Site {site.name!r} changes its shape from one run to another.")
        if self.position == len(self.values):
            raise _Reached(distribution)
        if is_deterministic or isinstance(distribution, dist.Delta):
            dtype = distribution.v.dtype
        elif isinstance(distribution, torch.distributions.Categorical):
            dtype = torch.int64
        else:
            dtype = torch.float64 if site.number_type == np.float64 else torch.float32
        message["value"] = self.values[self.position].to(dtype, copy=True)
        self.position += 1


def _irregular(reached: str, expected: Site | None) -> ModelError:
    return refusal(
        f"One run of the program reaches {reached} where another reaches "
        f"{'the end' if expected is None else repr(expected.name)}. Every run must visit the same "
        "sites in the same order; a branch may change a site's distribution, but not skip it."
    )


class Program:
    """A user's program. Values are float64 arrays with one row a case."""

    def __init__(self, function: Callable[[], Any]) -> None:
        if not callable(function):
            raise ModelError(f"The program must be a function, not {type(function).__name__}.")
        self.function = function
        lister = _Lister()
        try:
            with seeded(np.random.default_rng(0)), lister:
                function()
        except Exception as error:
            raise as_model_error(error, "The program")  # noqa: B904 (it chains the cause itself)
        self.sites = lister.sites

    def conditional(self, name: str | None, given: Mapping[str, Floats], size: int) -> Conditional:
        """The distribution of site `name` given all earlier ones; with None, run to the end."""
        names = list(self.sites)
        earlier = names if name is None else names[: names.index(name)]
        inputs = [given[other] for other in earlier]
        reached: list[Branch] = []
        calls, error = 0, None
        with only_declared_randomness(), torch.no_grad():
            for batch in np.array_split(np.arange(size), 1 + size // BATCH):
                for branch in run_cases(self._case, inputs, batch):
                    calls += 1
                    if isinstance(branch.error, CausalBRLError):
                        raise branch.error
                    if branch.error is not None:
                        error = error or _explained(branch, earlier, inputs)
                    elif branch.tag is not None:
                        reached.append(branch)
        pieces = [Piece(own.rows, own.tag, own.arrays) for own in merged(reached)]
        return Conditional(size, pieces, calls, error)

    def _case(self, *values: torch.Tensor) -> tuple[Family | None, list[torch.Tensor]]:
        sites = list(self.sites.values())
        feeder = _Feeder(sites, values)
        try:
            with feeder:
                self.function()
        except _Reached as reached:
            family, tensors = take_apart(reached.distribution)
            if family.whole is not None and any(map(is_batched, tensors)):
                raise NotImplementedError("this family cannot leave a batch") from None
            return family, tensors
        if feeder.position < len(sites):
            raise _irregular("the end", sites[feeder.position])
        return None, []


def _explained(branch: Branch, names: list[str], inputs: list[Array]) -> CausalBRLError:
    assert branch.error is not None
    values = [
        f"{name}={np.round(array[branch.rows[0]], 4).tolist()}".removesuffix(".0")
        for name, array in zip(names, inputs, strict=True)
    ]
    return as_model_error(branch.error, f"With {', '.join(values) or 'no input'}, the program")
