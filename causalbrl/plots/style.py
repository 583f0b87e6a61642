"""What the pictures share."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

from causalbrl.errors import CausalBRLError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, RUST, INK, GREY, PALE = "#0b5394", "#c55a11", "#222222", "#7f7f7f", "#e4edf6"
_COLOURS = (BLUE, RUST, INK, "#38761d", "#8e44ad", GREY, "#b00020")
_DASHES = ("-", "--", ":", "-.", (0, (8, 2)), (0, (5, 1, 1, 1, 1, 1)), (0, (1, 3)), (0, (3, 4)))


def pens() -> Iterator[dict[str, Any]]:
    for colour, dash in zip(cycle(_COLOURS), cycle(_DASHES)):
        yield {"color": colour, "linestyle": dash}


def axes(ax: "Axes | None", size: tuple[float, float] | None = None) -> "Axes":
    """The given axes, or new ones on a figure of `size` inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def labelled(series: Any, needs: str, what: str) -> Mapping[Any, Any]:
    """A dict from labels to things with the attribute `needs`. One such thing alone will do."""
    series = {"": series} if hasattr(series, needs) else series
    if not (isinstance(series, Mapping) and series):
        raise CausalBRLError(f"Give {what}, or a dict from labels to several.")
    for label, own in series.items():
        if not hasattr(own, needs):
            raise CausalBRLError(f"{label!r} must label {what}, not {type(own).__name__}.")
    return series


def legend(ax: "Axes", lines: list[Any], labels: Any) -> None:
    if any(names := [as_typed(label) for label in labels]):
        ax.legend(lines, names, frameon=False, handlelength=3)


def as_typed(label: Any) -> str:
    """Matplotlib would read $x$ as mathematics."""
    return str(label).replace("$", r"\$")
