"""Pictures of results. Each draws on the matplotlib axes it is given, or on new ones.

Series differ in dash or marker as well as colour, so they survive greyscale printing.
"""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from causalbrl.errors import CausalBRLError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from causalbrl.causal.answer import Answer
    from causalbrl.experiments.results import Result

COLOURS = ("#0b5394", "#c55a11", "#222222", "#38761d", "#8e44ad", "#7f7f7f", "#b00020")
DASHES = ("-", "--", ":", "-.")


def forest(
    answers: "Mapping[Any, Answer]", level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """One row an answer: a bar for its bounds, and whiskers for its confidence interval.

    >>> limits = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), {"X": [0, 0, 1], "Y": [0, 1, 1]})
    >>> ax = cb.plots.forest({f"X={x}": limits.value({"X": x}) for x in (0, 1)})
    """
    ax = _axes(ax, answers)
    legend = {}
    for row, answer in enumerate(answers.values()):
        if not isinstance(answer.evidence, str):
            ends = answer.confidence_interval(level)
            whisker = ax.plot(ends, [row, row], "|-", color=COLOURS[2], linewidth=1)
            legend[f"{level * 100:g}% confidence interval"] = whisker[0]
        is_point = bool(np.isclose(answer.lower, answer.upper))
        style: dict[str, Any] = {"linewidth": 8, "solid_capstyle": "butt"}
        if is_point:
            style = {"marker": "D", "linestyle": ""}
        bar = ax.plot([answer.lower, answer.upper], [row, row], color=COLOURS[0], **style)
        legend["estimate" if is_point else "bounds"] = bar[0]
    ax.set_yticks(range(len(answers)), [_as_typed(name) for name in answers])
    ax.set_ylim(len(answers) - 0.5, -1.1)
    ax.legend(legend.values(), legend.keys(), ncols=3, frameon=False, loc="upper center")
    return ax


def curves(
    results: "Mapping[Any, Result]", level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """Each result's mean running reward or regret, in a confidence band.

    >>> from causalbrl.models import chain
    >>> agent = cb.BOLT(chain.prior("semi"), chain.reward, eta=7)
    >>> ax = cb.plots.curves({"BOLT": cb.run(agent, chain.world(), 200, trials=20, seed=0)})
    """
    ax = _axes(ax, results)
    lines = []
    for result, colour, dash in zip(results.values(), cycle(COLOURS), cycle(DASHES)):
        lines += ax.plot(result.checkpoints, result.curve.mean(axis=0), dash, color=colour)
        ax.fill_between(result.checkpoints, *result.band(level), color=colour, alpha=0.2, lw=0)
        ax.set(xlabel=result.unit, ylabel=result.measure)
    ax.set_xlim(left=0)
    ax.legend(lines, [_as_typed(name) for name in results], frameon=False)
    return ax


def sweep(table: Any, *parameters: str, ax: "Axes | None" = None) -> "Axes":
    """A table from `cb.sweep`: each agent's mean and interval, against the parameter that it has.

    An agent with none of the `parameters` is a level line. Other parameters get a line a value.

    >>> from functools import partial
    >>> from causalbrl.models import chain
    >>> bolt = partial(cb.BOLT, chain.prior("full"), chain.reward)
    >>> ax = cb.plots.sweep(cb.sweep(bolt, chain.world(), {"eta": [1, 9]}, steps=50), "eta")
    """
    names = list(table.columns[1 : list(table.columns).index("mean")])
    if not parameters or not set(parameters) <= set(names):
        raise CausalBRLError(f"Name the parameters for the x axis, out of {names}.")
    keys = ["agent", *(name for name in names if name not in parameters)]
    series = {}
    for (agent, *values), rows in table.groupby(keys, sort=False, dropna=False):
        settings = [f"{n}={v}" for n, v in zip(keys[1:], values, strict=True) if v == v]
        series[", ".join([str(agent), *settings])] = rows
    ax, lines = _axes(ax, series), []
    span = table[list(parameters)].min(axis=None), table[list(parameters)].max(axis=None)
    for rows, colour, dash in zip(series.values(), cycle(COLOURS), cycle(DASHES)):
        rows = rows.assign(_x=rows[list(parameters)].max(axis=1)).sort_values("_x")
        if rows["_x"].isna().all():
            rows = rows.iloc[[0, 0]].assign(_x=span)
        lines += ax.plot(rows["_x"], rows["mean"], dash, color=colour)
        ax.fill_between(rows["_x"], rows["low"], rows["high"], color=colour, alpha=0.2, lw=0)
    ax.set(xlabel=_as_typed(" or ".join(parameters)), ylabel=table.attrs.get("measure", "mean"))
    ax.legend(lines, [_as_typed(name) for name in series], frameon=False)
    return ax


def _axes(ax: "Axes | None", series: Any) -> "Axes":
    if not isinstance(series, Mapping) or not series:
        raise CausalBRLError("Give a dict from each label to what it labels, with at least one.")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _as_typed(label: Any) -> str:
    """Matplotlib would read $x$ as mathematics."""
    return str(label).replace("$", r"\$")
