"""The sequential back-door criterion of Pearl and Robins (1995), for regimes that may adapt."""

from dataclasses import dataclass

import networkx as nx

from causalbrl.causal.diagram import CausalDiagram
from causalbrl.dtr.design import DTR
from causalbrl.errors import ModelError, suggestion


@dataclass(frozen=True)
class BackDoor:
    """True if the criterion holds. Otherwise `reasons` says where it fails."""

    reasons: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.reasons

    def __repr__(self) -> str:
        verdict = "The sequential back-door criterion " + ("holds." if self else "fails.")
        return " ".join([verdict, *self.reasons])


def back_door(dtr: DTR, diagram: CausalDiagram | str) -> BackDoor:
    """Whether the histories of `dtr` hold all that confounds its treatments, as `estimate` assumes.

    >>> dtr = cb.DTR([(["S"], "X")], "Y")
    >>> cb.back_door(dtr, cb.CausalDiagram.parse("S -> X -> Y, S <-> Y"))
    The sequential back-door criterion holds.
    >>> cb.back_door(dtr, cb.CausalDiagram.parse("S -> X -> Y, W -> X, W -> Y"))
    The sequential back-door criterion fails. The history before X leaves X - W - Y open.
    """
    if not isinstance(dtr, DTR):
        raise ModelError("back_door takes a cb.DTR and then a diagram.")
    diagram = CausalDiagram.of(diagram)
    for name in dtr.variables:
        if name not in diagram.observed and name not in dtr.exits:
            raise ModelError(
                f"{name!r} is not observed in the diagram. {suggestion(name, diagram.observed)}"
            )
    seen = {name: set(dtr.seen_before(name)) - set(dtr.exits) for name in dtr.treatments}
    reasons = [
        f"{other} is seen before {name}, but {name} affects it."
        for name in dtr.treatments
        for other in sorted(seen[name] & nx.descendants(diagram.graph, name))
    ]
    for stage, name in enumerate(() if reasons else dtr.treatments):
        graph = nx.DiGraph(diagram.graph)
        for later in dtr.treatments[stage + 1 :]:  # these will follow the regime
            graph.remove_edges_from(list(graph.in_edges(later)))
            graph.add_edges_from((other, later) for other in seen[later])
        graph.remove_edges_from(list(graph.out_edges(name)))
        relevant = {name, dtr.outcome, *seen[name]}
        ancestral = graph.subgraph(relevant.union(*(nx.ancestors(graph, n) for n in relevant)))
        moral = nx.moral_graph(ancestral)
        moral.remove_nodes_from(seen[name])
        if nx.has_path(moral, name, dtr.outcome):
            path = nx.shortest_path(moral, name, dtr.outcome)
            shown = " - ".join(f"({node})" if node in diagram.unnamed else node for node in path)
            reasons.append(f"The history before {name} leaves {shown} open.")
    return BackDoor(tuple(reasons))
