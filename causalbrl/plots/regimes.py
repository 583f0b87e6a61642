"""A regime, drawn as a tree."""

from itertools import islice
from typing import TYPE_CHECKING, Any

from causalbrl.dtr.regime import Regime, rules_in_words
from causalbrl.errors import CausalBRLError, LimitError
from causalbrl.plots.style import GREY, INK, PALE, as_typed, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from causalbrl.dtr.design import DTR

MOST_RULES = 200
LETTER, ROW = 0.085, 0.42  # inches


def tree(regime: Any, dtr: "DTR | None" = None, ax: "Axes | None" = None) -> "Axes":
    """From left to right: what is seen on each branch, and the treatment in the box it leads to.

    A regime that you wrote needs a `dtr` that knows the levels, such as `limits.dtr`.

    >>> from causalbrl.models import alcohol
    >>> ax = cb.plots.tree(alcohol.scm().best_regime(alcohol.dtr()))
    """
    if isinstance(regime, Regime):
        listed = regime.rules()
    elif dtr := dtr or getattr(regime, "dtr", None):
        listed = rules_in_words(regime, dtr)
    else:
        raise CausalBRLError("To draw rules of your own, give their design too: tree(rules, dtr).")
    rules = list(islice(listed, MOST_RULES + 1))
    if len(rules) > MOST_RULES:
        raise LimitError(f"Over {MOST_RULES} rules cannot be read as a tree. Use to_frame().")
    edges = [0.0]  # where each stage's branches start, then its boxes
    for stage in range(1 + max(rule.stage for rule in rules)):
        own = [rule for rule in rules if rule.stage == stage]
        edges.append(edges[-1] + 0.45 + LETTER * max(len(rule.condition) for rule in own))
        edges.append(edges[-1] + 0.45 + LETTER * max(len(rule.decision) for rule in own))

    children: dict[int, list[int]] = {at: [] for at in range(-1, len(rules))}
    latest = {-1: -1}
    for at, rule in enumerate(rules):
        children[latest[rule.stage - 1]].append(at)
        latest[rule.stage] = at
    leaves = [at for at in range(len(rules)) if not children[at]]
    height = {at: -ROW * row for row, at in enumerate(leaves)}
    for at in reversed(children):
        if below := children[at]:
            height[at] = (height[below[0]] + height[below[-1]]) / 2

    ax = axes(ax, (edges[-1] + 0.3, ROW * (len(leaves) + 0.8)))
    ax.set(xlim=(-0.1, edges[-1]), ylim=(ROW * (0.4 - len(leaves)), 0.8 * ROW))
    ax.set_axis_off()
    box: dict[str, Any] = {"boxstyle": "round,pad=0.35", "fc": PALE, "ec": INK}
    for parent, below in children.items():
        for at in below:
            stage, y = rules[at].stage, height[at]
            source, (fork, end) = edges[max(2 * stage - 1, 0)], edges[2 * stage : 2 * stage + 2]
            if stage or rules[at].condition:
                ax.plot([source, fork, fork, end], [height[parent]] * 2 + [y] * 2, color=GREY, lw=1)
            ax.text(fork + 0.1, y + 0.02, as_typed(rules[at].condition), va="bottom", size=9)
            ax.text(end, y, as_typed(rules[at].decision), va="center", bbox=box)
    return ax
