"""A prior's unknown probabilities as a table, one row each."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaincinv

from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats, group_rows
from causalbrl.numerics.blocks import Site

if TYPE_CHECKING:
    import pandas as pd


def tails(level: float) -> Floats:
    """The two quantiles of a central interval."""
    return 0.5 + arguments.real("level", level, 0, 1, strict=True) * np.array([-0.5, 0.5])


def beta_interval(own: Floats, total: Floats, quantiles: Floats) -> Floats:
    """The two ends, for entries that have `own` of their Dirichlet's `total` concentration."""
    alike, first = group_rows([own, total], len(own))
    own, others = own[first], (total - own)[first]
    return np.where(others > 0, betaincinv(own, others, quantiles[:, None]), 1.0)[:, alike]


def site_columns(site: Site, count: int) -> dict[str, Any]:
    """The names of a site's first values."""
    places = np.unravel_index(np.arange(count), site.value_shape) if site.value_shape else []
    index = list(zip(*(axis.tolist() for axis in places), strict=True)) or [()] * count
    return {"site": site.name, "index": index}


def summary(names: dict[str, Any], mean: Floats, ends: Floats) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(names | {"mean": mean, "low": ends[0], "high": ends[1]})
