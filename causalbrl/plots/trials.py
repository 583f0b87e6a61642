"""Pictures of repeated trials."""

from typing import TYPE_CHECKING, Any

import numpy as np

from causalbrl.errors import CausalBRLError
from causalbrl.plots.style import as_typed, axes, labelled, legend, pens

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curves(results: Any, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """Each result's mean running reward or regret, in a confidence band.

    >>> from causalbrl.models import chain
    >>> agent = cb.BOLT(chain.prior("semi"), chain.reward, eta=7)
    >>> ax = cb.plots.curves({"BOLT": cb.run(agent, chain.world(), 200, trials=20, seed=0)})
    """
    results = labelled(results, "checkpoints", "a result of cb.run")
    if len({result.measure for result in results.values()}) > 1:
        raise CausalBRLError("Reward and regret cannot share an axis. Plot them apart.")
    ax, lines = axes(ax), []
    for result, pen in zip(results.values(), pens(), strict=False):
        lines += ax.plot(result.checkpoints, result.curve.mean(axis=0), **pen)
        if len(result.curve) > 1:
            band = result.band(level)
            ax.fill_between(result.checkpoints, *band, color=pen["color"], alpha=0.2, lw=0)
        ax.set(xlabel=result.unit, ylabel=result.measure)
    ax.set_xlim(left=0)
    legend(ax, lines, results)
    return ax


def sweep(table: Any, *parameters: str, ax: "Axes | None" = None) -> "Axes":
    """A table from `cb.sweep`: each agent's mean and interval, against the parameter that it has.

    An agent with none of the `parameters` is a level line. Other parameters get a line a value.
    With none named, the x axis has the one that each agent takes.

    >>> from functools import partial
    >>> from causalbrl.models import chain
    >>> bolt = partial(cb.BOLT, chain.prior("full"), chain.reward)
    >>> ax = cb.plots.sweep(cb.sweep(bolt, chain.world(), {"eta": [1, 9]}, steps=50), "eta")
    """
    if "mean" not in getattr(table, "columns", ()):
        raise CausalBRLError("Give the table from cb.sweep.")
    names = list(table.columns[1 : list(table.columns).index("mean")])
    along = list(parameters or names)
    if not along or not set(along) <= set(names) or table[along].count(axis=1).max() > 1:
        raise CausalBRLError(f"Name one parameter an agent for the x axis, out of {names}.")
    keys = ["agent", *(name for name in names if name not in along)]
    given = table[along].astype(object).to_numpy()
    own = given[np.arange(len(table)), table[along].notna().to_numpy().argmax(axis=1)]
    table = table.assign(_x=own)
    values = table["_x"].dropna().unique().tolist()
    is_numeric = all(isinstance(value, int | float) for value in values)
    places = {value: value if is_numeric else place for place, value in enumerate(values)}
    table["_x"] = table["_x"].map(places).astype(float)

    ax, lines, labels = axes(ax), [], []
    groups = table.groupby(keys, sort=False, dropna=False)
    for ((agent, *settings), rows), pen in zip(groups, pens(), strict=False):
        shown = [f"{n}={v}" for n, v in zip(keys[1:], settings, strict=True) if v == v]
        labels.append(", ".join([str(agent), *shown]))
        rows = rows.sort_values("_x")
        if rows["_x"].isna().all():
            rows = rows.iloc[[0, 0]].assign(_x=[table["_x"].min(), table["_x"].max()])
        lines += ax.plot(rows["_x"], rows["mean"], marker="o" * (len(values) == 1), **pen)
        ax.fill_between(rows["_x"], rows["low"], rows["high"], color=pen["color"], alpha=0.2, lw=0)
    if not is_numeric:
        ax.set_xticks(range(len(values)), [*map(as_typed, values)])
    ax.set(xlabel=as_typed(" or ".join(along)), ylabel=table.attrs.get("measure", "mean"))
    legend(ax, lines, labels)
    return ax
