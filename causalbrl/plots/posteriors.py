"""Pictures of what is believed about a prior's unknowns."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from causalbrl.errors import CausalBRLError, ModelError, listing
from causalbrl.plots.style import as_typed, axes, labelled, legend, pens

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from causalbrl.mdp.prior import MDPPrior

MOST_CURVES = 8
DRAWS = 4000


class _Density(NamedTuple):
    at: Any
    height: Any
    peak: float  # how high the axes must reach


def posterior(
    priors: Any, site: str | None = None, index: Any = (), ax: "Axes | None" = None
) -> "Axes":
    """The density of each probability in a site, under a prior or each of a dict of them.

    `index` picks part of a larger site, as it would of an array. A mixture is drawn from samples.

    >>> from causalbrl.models import chain
    >>> prior = chain.prior("tied")
    >>> after = prior.update([0, 1, 2], [0, 0, 0], [1, 2, 0])
    >>> ax = cb.plots.posterior({"before": prior, "after three steps": after}, "slip")
    """
    priors = labelled(priors, "sites", "an MDPPrior")
    sites = next(iter(priors.values())).sites
    if site is None and len(sites) != 1:
        raise CausalBRLError(f"Name the site to draw, out of {listing(sites)}.")
    site = sites[0] if site is None else site
    series = []
    for label, prior in priors.items():
        entries = _entries(prior, site, index, MOST_CURVES // len(priors))
        for entry, density in zip(entries, _densities(prior, site, entries), strict=True):
            parts = [str(label), _name(site, entry) * (len(entries) > 1)]
            series.append((", ".join(filter(None, parts)), density))
    ax, lines = axes(ax), []
    for (_, density), pen in zip(series, pens(), strict=False):
        lines += ax.plot(density.at, density.height, **pen)
    name = _name(site, entries[0]) if len(entries) == 1 else site
    ax.set(xlabel=as_typed(name), ylabel="density", xlim=(0, 1))
    ax.set_ylim(0, 1.08 * max(density.peak for _, density in series))
    legend(ax, lines, [label for label, _ in series])
    return ax


def _name(site: str, entry: tuple[int, ...]) -> str:
    return f"{site}{list(entry) or ''}"


def _entries(prior: "MDPPrior", site: str, index: Any, most: int) -> list[tuple[int, ...]]:
    shape = prior.mean(site).shape
    try:
        picked = np.ravel(np.arange(np.prod(shape, dtype=int)).reshape(shape)[index])
    except IndexError as error:
        raise CausalBRLError(f"Site {site!r} has shape {shape}: {error}.") from None
    if not 0 < len(picked) <= max(most, 1):
        raise CausalBRLError(
            f"That is {len(picked):,} probabilities of site {site!r}, whose shape is {shape}, and "
            f"{max(most, 1)} can be told apart. Pick some with index=, as in "
            f"index={(0,) * max(len(shape) - 1, 1)}."
        )
    return [tuple(map(int, np.unravel_index(flat, shape))) for flat in picked]


def _densities(prior: "MDPPrior", site: str, entries: list[tuple[int, ...]]) -> list[_Density]:
    from scipy import stats

    try:
        law = prior[site]
    except ModelError:
        draws: Any = prior.sample(0, DRAWS)[site]
        histograms = [np.histogram(draws[:, *entry], 30, density=True) for entry in entries]
        return [
            _Density(np.repeat(edges, 2), [0, *np.repeat(tops, 2), 0], tops.max())
            for tops, edges in histograms
        ]
    if hasattr(law, "concentration1"):
        own, rest = np.asarray(law.concentration1), np.asarray(law.concentration0)
    else:
        own = np.asarray(law.concentration)
        rest = own.sum(axis=-1, keepdims=True) - own
    densities = []
    for marginal in (stats.beta(own[entry], rest[entry]) for entry in entries):
        bulk = np.linspace(marginal.ppf(1e-5), marginal.isf(1e-5), 200)
        grid = np.union1d(np.linspace(0, 1, 400), bulk).clip(1e-6, 1 - 1e-6)
        height, is_finite = marginal.pdf(grid), min(marginal.args) >= 1
        peak = height.max() if is_finite else 2 * marginal.pdf(marginal.mean())
        densities.append(_Density(grid, height, peak))
    return densities
