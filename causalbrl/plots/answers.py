"""Pictures of bounds."""

from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from causalbrl.errors import CausalBRLError
from causalbrl.plots.style import BLUE, GREY, INK, as_typed, axes, labelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXIS_NAMES = {
    "gamma": "Γ, the most that hidden causes change the odds of treatment",
    "by": "how far the assumption is relaxed",
}


def forest(answers: Any, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """One row an answer or estimate: a bar for its bounds, and whiskers for its interval.

    An arrow marks an end that is infinite.

    >>> limits = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), {"X": [0, 0, 1], "Y": [0, 1, 1]})
    >>> ax = cb.plots.forest({f"X={x}": limits.value({"X": x}) for x in (0, 1)})
    """
    answers = labelled(answers, "question", "an answer or estimate")
    rows = [answer.to_frame(level).iloc[0] for answer in answers.values()]
    bars = np.array([[row.get(e, row.get("estimate")) for e in ("lower", "upper")] for row in rows])
    whiskers = np.array([[row["ci_lower"], row["ci_upper"]] for row in rows], float)
    ends = np.append(bars, whiskers)
    finite = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.zeros(1)
    margin = 0.15 * (np.ptp(finite) or 1.0)
    edges = finite.min() - margin, finite.max() + margin

    ax, keys = axes(ax, (7.0, 1.4 + 0.4 * len(rows))), {}
    for place, (bar, whisker) in enumerate(zip(bars, whiskers, strict=True)):
        for edge, head, end in zip(edges, "<>", (-np.inf, np.inf), strict=True):
            if end in (*bar, *whisker):
                ax.plot(edge, place, head, color=INK, zorder=3)
        if not np.isnan(whisker).any():
            line = ax.plot(whisker.clip(*edges), [place] * 2, "|-", color=INK, linewidth=1)
            keys[f"{level * 100:g}% confidence interval"] = line[0]
        is_point = bool(np.isclose(bar[0], bar[1], rtol=1e-9, atol=margin * 1e-4))
        style: dict[str, Any] = {"linewidth": 8, "solid_capstyle": "butt"}
        if is_point:
            style = {"marker": "D", "linestyle": ""}
        line = ax.plot(bar.clip(*edges), [place] * 2, color=BLUE, **style)
        keys["estimate" if is_point else "bounds"] = line[0]
    names = [
        fill(row["question"], 40) if n == "" else n for n, row in zip(answers, rows, strict=True)
    ]
    ax.set_yticks(range(len(rows)), [*map(as_typed, names)])
    ax.set_ylim(len(rows) - 0.5, -1.2)
    ax.legend(keys.values(), keys.keys(), ncols=3, frameon=False, loc="upper center")
    return ax


def sensitivity(table: Any, null: float | None = 0.0, ax: "Axes | None" = None) -> "Axes":
    """Bounds as an assumption gives way: a table from `GammaBounds.sweep` or `cb.relax`.

    A dotted line marks `null`, and a cross each amount that the records refute.

    >>> records = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
    >>> limits = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), records, weights="n", gamma=2)
    >>> ax = cb.plots.sensitivity(limits.sweep({"X": 1}, {"X": 0}))
    """
    if not {"lower", "upper"} < set(getattr(table, "columns", ())) or not len(table):
        raise CausalBRLError("Give the table from cb.dtr_bounds(..., gamma=).sweep or cb.relax.")
    name = table.columns[0]
    table, ax = table.astype({name: float}).reset_index(drop=True), axes(ax)
    if tips := table.attrs.get("tipping_point"):  # a line between rows would cross 0 elsewhere
        table.loc[len(table), [name, "lower", "upper"]] = tips
        ax.plot(tips[0], 0, "o", color=INK, mfc="white", zorder=3, label=f"tips at {tips[0]:.3g}")
    table = table.sort_values(name)
    ax.fill_between(table[name], table["lower"], table["upper"], color=BLUE, alpha=0.15, lw=0)
    for end, style in ("upper", "v--"), ("lower", "^-"):
        marks = 4 if len(table) <= 25 else 0
        ax.plot(table[name], table[end], style, color=BLUE, ms=marks, label=f"{end} bound")
    if null is not None:
        ax.axhline(null, color=GREY, linestyle=":")
    if len(refuted := table[name][table["lower"].isna()]):
        along: dict[str, Any] = {
            "transform": ax.get_xaxis_transform(),
            "label": "refuted by the records",
        }
        ax.plot(refuted, [0.03] * len(refuted), "x", color=INK, **along)
    ax.set(
        xlabel=_AXIS_NAMES.get(name, as_typed(name)),
        ylabel=as_typed(fill(table.attrs.get("measure", ""), 40)),
    )
    ax.legend(frameon=False)
    return ax
