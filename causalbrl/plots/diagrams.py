"""A causal diagram, drawn from left to right."""

from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

from causalbrl.causal.diagram import CausalDiagram
from causalbrl.numerics.arrays import Floats
from causalbrl.plots.style import GREY, INK, PALE, as_typed, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROW = 0.9  # inches
BENDS: tuple[float, ...] = (0.0, -0.25, 0.25, -0.4, 0.4, -0.6, 0.6)


def diagram(diagram: Any, ax: "Axes | None" = None) -> "Axes":
    """Observed variables are solid. Latents, and the `<->` that stand for them, are dashed.

    It takes a `cb.CausalDiagram`, its text, or a `cb.SCM`.

    >>> ax = cb.plots.diagram("Z -> X -> Y, X <-> Y")
    """
    diagram = CausalDiagram.of(getattr(diagram, "diagram", diagram))
    graph = nx.DiGraph(diagram.graph)
    graph.remove_nodes_from(diagram.unnamed)
    half = {name: np.array([0.2 + 0.045 * len(name), 0.22]) for name in graph}
    places = _places(graph, diagram.latent, 0.6 + 2 * max(size[0] for size in half.values()))
    edges = [(a, b, "-|>", a in diagram.latent, BENDS) for a, b in graph.edges]
    for name in sorted(diagram.unnamed):
        left, right = sorted(diagram.graph[name], key=lambda end: tuple(places[end]))
        edges.append((left, right, "<|-|>", True, BENDS[3:]))
    bends = [_clearest(places, half, a, b, choices) for a, b, *_, choices in edges]

    points = [places[name] + side * half[name] for name in graph for side in (-1, 1)]
    for (a, b, *_), bend in zip(edges, bends, strict=True):
        points += list(_arc(places[a], places[b], bend))
    low, high = np.min(points, axis=0) - 0.15, np.max(points, axis=0) + 0.15
    ax = axes(ax, tuple(high - low))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    boxes = {}
    for name, (x, y) in places.items():
        look = {"fc": "white", "ec": GREY, "ls": "--"} if name in diagram.latent else {"fc": PALE}
        box = {"boxstyle": "round,pad=0.55,rounding_size=0.9", "ec": INK} | look
        boxes[name] = ax.text(x, y, as_typed(name), ha="center", va="center", bbox=box, zorder=2)
    for (a, b, heads, is_hidden, _), bend in zip(edges, bends, strict=True):
        arrow = {
            "arrowstyle": heads,
            "connectionstyle": f"arc3,rad={bend}",
            "color": GREY if is_hidden else INK,
            "linestyle": (0, (4, 3)) if is_hidden else "-",
            "patchA": boxes[a].get_bbox_patch(),
            "patchB": boxes[b].get_bbox_patch(),
            "mutation_scale": 14,
        }
        ax.annotate("", tuple(places[b]), tuple(places[a]), arrowprops=arrow, zorder=3)
    return ax


def _places(graph: Any, latent: frozenset[str], column: float) -> dict[str, Floats]:
    """In inches. A latent with no parents sits above its children; the rest go by generation."""
    above = [n for n in graph if n in latent and not graph.pred[n] and graph.succ[n]]
    rest = graph.subgraph([name for name in graph if name not in above])
    depth = {n: k for k, names in enumerate(nx.topological_generations(rest)) for n in names}
    for name in rest:
        if not rest.pred[name] and rest.succ[name]:
            depth[name] = min(depth[child] for child in rest.succ[name]) - 1
    places: dict[str, Floats] = {}

    def height(name: str) -> float:
        return float(np.mean([places[parent][1] for parent in rest.pred[name]] or [0]))

    for level in sorted(set(depth.values())):
        names = sorted((n for n in graph if depth.get(n) == level), key=height, reverse=True)
        for row, name in enumerate(names):
            places[name] = np.array([level * column, ((len(names) - 1) / 2 - row) * ROW])
    top, last = max(y for _, y in places.values()) + 1.2 * ROW, -np.inf
    wanted = [float(np.mean([places[child][0] for child in graph[name]])) for name in above]
    for x, name in sorted(zip(wanted, above, strict=True)):
        last = max(x, last + 0.75 * column)
        places[name] = np.array([last, top])
    return places


def _arc(start: Floats, end: Floats, bend: float) -> Floats:
    """Points along matplotlib's arc3."""
    step, along = end - start, np.linspace(0, 1, 41)[:, None]
    return start + along * step + 2 * along * (1 - along) * bend * np.array([step[1], -step[0]])


def _clearest(
    places: dict[str, Floats], half: dict[str, Floats], a: str, b: str, bends: tuple[float, ...]
) -> float:
    """The first bend that passes through the fewest other variables."""
    others = [name for name in places if name not in (a, b)]
    centres, sizes = (np.reshape([own[n] for n in others], (-1, 1, 2)) for own in (places, half))

    def crossed(bend: float) -> int:
        is_inside = np.abs(_arc(places[a], places[b], bend) - centres) < sizes + 0.03
        return int(np.sum(np.any(np.all(is_inside, axis=2), axis=1)))

    return min(bends, key=crossed)
