"""The outer function of a prior: its Beta and Dirichlet sites, and the step function it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyro.distributions as dist
import torch
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample

from causalbrl.errors import LimitError, ModelError
from causalbrl.numerics.arrays import Floats, widen
from causalbrl.numerics.blocks import Blocks, Site
from causalbrl.tracing.routing import MOST_ENTRIES, Router, is_marked, markers, not_conjugate
from causalbrl.tracing.session import as_model_error, refusal


@dataclass(frozen=True)
class Declaration:
    blocks: Blocks
    step: Callable[..., Any]


def base_of(distribution: Any) -> Any:
    """The distribution under `.to_event()` and `.mask()`, which do not change its draws."""
    while isinstance(distribution, torch.distributions.Independent | dist.MaskedDistribution):
        distribution = distribution.base_dist
    return distribution


def count_advice(distribution: Any) -> str:
    """The way out of a Gamma–Poisson prior, whose counts have no upper limit."""
    if not isinstance(distribution, torch.distributions.Gamma | torch.distributions.Poisson):
        return ""
    return (
        " For a count with an unknown rate, use a Dirichlet centred on a truncated Poisson: with "
        "guess = dist.Poisson(rate).log_prob(torch.arange(most + 1.0)).softmax(0), sample odds "
        "from dist.Dirichlet(strength * guess), and in the step the count from "
        "dist.Categorical(odds)."
    )


def is_draw(message: dict[str, Any]) -> bool:
    """Whether a site is a plain draw, and not a plate or a pyro.deterministic.

    Any `sample_shape` is moved into the message's distribution, where the tracers look for it.
    """
    if site_is_subsample(message) or message["infer"].get("_deterministic"):
        return False
    if message["is_observed"]:
        raise refusal(
            f"Site {message['name']!r} conditions on data or adds a factor. The program should "
            "only describe how values arise; data goes to `update` or to the bounds."
        )
    if message["value"] is not None:
        raise refusal(
            f"A handler, such as poutine.replay, has fixed the value of site {message['name']!r}. "
            "Write the value into the program instead."
        )
    shape = message["args"][0] if message["args"] else message["kwargs"].get("sample_shape", ())
    if len(shape):
        message["fn"] = message["fn"].expand((*shape, *message["fn"].batch_shape))
        message["args"], message["kwargs"] = (), {}
    return True


class _Unknowns(Messenger):
    """Records each site, and answers it with markers or with the given probabilities."""

    def __init__(self, values: Floats | None) -> None:
        super().__init__()
        self.values = values
        self.sites: dict[str, Site] = {}
        self.concentrations: list[Floats] = []
        self.entries = 0

    def _pyro_sample(self, message: dict[str, Any]) -> None:
        message["stop"] = True
        if not is_draw(message):
            return
        name, distribution = message["name"], base_of(message["fn"])
        if name in self.sites:
            raise refusal(f"Two sites are named {name!r}. Give each its own name.")
        concentration = _concentration(name, distribution)
        if self.entries + concentration.numel() > MOST_ENTRIES:
            raise LimitError(
                f"With site {name!r} the prior has over {MOST_ENTRIES:,} unknown probabilities. "
                "Share them between states, or list only the next states that are possible."
            )
        is_beta = isinstance(distribution, torch.distributions.Beta)
        double = concentration.dtype == torch.float64
        site = Site(name, tuple(concentration.shape), self.entries, is_beta, double)
        self.sites[name] = site
        self.concentrations.append(widen(concentration.detach().numpy()).ravel())
        if not (np.isfinite(self.concentrations[-1]) & (self.concentrations[-1] > 0)).all():
            raise refusal(f"The concentrations of site {name!r} must be positive and finite.")
        self.entries += concentration.numel()
        if self.values is None:
            entries = site.value_of(np.arange(site.first, self.entries), offset=0)
            message["value"] = markers(entries, concentration.dtype)
        else:
            message["value"] = torch.tensor(site.value_of(self.values), dtype=concentration.dtype)


def _concentration(name: str, distribution: Any) -> torch.Tensor:
    if isinstance(distribution, torch.distributions.Beta):
        ends = [distribution.concentration0, distribution.concentration1]
        concentration = torch.stack(ends, -1)
    elif isinstance(distribution, torch.distributions.Dirichlet):
        concentration = distribution.concentration
    else:
        raise refusal(
            f"The prior is not conjugate: site {name!r} is a {type(distribution).__name__}. "
            "Unknown probabilities must be drawn from a Beta or a Dirichlet, and whatever is drawn "
            f"afresh at each step belongs inside the step function.{count_advice(distribution)}"
        )
    if is_marked(concentration):
        raise not_conjugate(f"the concentration of site {name!r} is itself unknown")
    return concentration


def declare(model: Callable[[], Any], values: Floats | None = None) -> Declaration:
    """Run the outer function, with markers for the unknowns or else with the given values."""
    if not callable(model):
        raise ModelError(f"The prior must be a function, not {type(model).__name__}.")
    unknowns = _Unknowns(values)
    try:
        with unknowns, Router():
            step = model()
    except Exception as error:
        raise as_model_error(error, "The prior")  # noqa: B904 (it chains the cause itself)
    if not callable(step):
        raise ModelError(
            f"The prior returned {type(step).__name__}. It must sample its unknown probabilities "
            "and return a function step(state, action) that gives the next state."
        )
    concentration = np.concatenate([np.empty(0), *unknowns.concentrations])
    return Declaration(Blocks(unknowns.sites, concentration), step)


def as_distribution(site: Site, concentration: Floats) -> Any:
    """A site's Pyro distribution, given the concentrations of all entries."""
    own = concentration[site.entries].reshape(site.shape)
    tensor = torch.tensor(own, dtype=torch.float64 if site.double else torch.float32)
    return dist.Beta(tensor[..., 1], tensor[..., 0]) if site.is_beta else dist.Dirichlet(tensor)


def as_empirical(site: Site, draws: Floats) -> Any:
    """The Pyro distribution that picks one of a site's draws."""
    tensor = torch.tensor(draws, dtype=torch.float64 if site.double else torch.float32)
    return dist.Empirical(tensor, torch.zeros(len(draws), dtype=tensor.dtype))
