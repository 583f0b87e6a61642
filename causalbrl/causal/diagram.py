"""Causal diagrams with hidden variables."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import networkx as nx

from causalbrl.causal.diagram_files import read_braces
from causalbrl.errors import ModelError, suggestion

_TOKEN = re.compile(
    r"""[ \t\r]*(?:
        (?P<arrow><->|->|<-) | (?P<end>[,;\n]|\Z) | "(?P<quoted>[^"]+)" | '(?P<single>[^']+)'
        | (?P<bare>\w(?:[\w.']|-(?=\w)|[ ]+(?=\w))*)
    )""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"\"[^\"]*\"|(?<!\w)'[^']*'")


class CausalDiagram:
    """A directed acyclic graph over named variables, some of them `latent` (never recorded).

    >>> import networkx as nx
    >>> graph = nx.DiGraph([("Z", "X"), ("X", "Y"), ("U", "X"), ("U", "Y")])
    >>> cb.CausalDiagram(graph, latent=["U"]) == cb.CausalDiagram.parse("Z -> X -> Y, X <-> Y")
    True
    """

    def __init__(self, graph: Any, latent: Iterable[str] = ()) -> None:
        if not isinstance(graph, nx.DiGraph):
            raise ModelError(
                f"A diagram needs a networkx.DiGraph, not {type(graph).__name__}. "
                "For text such as 'X -> Y', use CausalDiagram.parse."
            )
        for node in graph:
            if not isinstance(node, str):
                raise ModelError(f"Variables are named by text, but the graph has node {node!r}.")
        self.latent = frozenset([latent] if isinstance(latent, str) else latent)
        for name in sorted(self.latent - set(graph), key=str):
            raise ModelError(f"Latent {name!r} is not in the graph. {suggestion(name, graph)}")
        if not nx.is_directed_acyclic_graph(graph):
            cycle = [edge[0] for edge in nx.find_cycle(graph)]
            raise ModelError(
                f"The diagram has a cycle: {' -> '.join([*cycle, cycle[0]])}. For feedback over "
                "time, give each time its own variable."
            )
        copy = nx.DiGraph()
        copy.add_nodes_from(graph)
        copy.add_edges_from(graph.edges())
        self.graph = nx.freeze(copy)
        self.variables: tuple[str, ...] = tuple(nx.topological_sort(copy))
        self.observed = tuple(name for name in self.variables if name not in self.latent)
        if not self.observed:
            raise ModelError("The diagram has no observed variable.")

    @classmethod
    def parse(cls, text: str, latent: Iterable[str] = ()) -> "CausalDiagram":
        """Read edges such as "Z -> X -> Y, X <-> Y", where `<->` is a hidden common cause.

        Commas, semicolons or new lines separate them. Quotes allow any name. The text may also be
        DOT or dagitty.

        >>> cb.CausalDiagram.parse("dag { U [latent]; U -> {X Y}; X -> Y }")
        CausalDiagram.parse('U -> X, U -> Y, X -> Y', latent=['U'])
        """
        if not isinstance(text, str):
            raise ModelError(f"CausalDiagram.parse takes text, not {type(text).__name__}.")
        names, edges, hidden = (read_braces if "{" in _QUOTED.sub("", text) else _read_plain)(text)
        graph = nx.DiGraph()
        graph.add_nodes_from(names)
        for left, arrow, right in edges:
            if arrow != "<->" or left == right:
                graph.add_edge(*((right, left) if arrow == "<-" else (left, right)))
            elif (name := unnamed_confounder(left, right)) in graph and name not in hidden:
                raise ModelError(f"The name {name!r} is kept for that edge's hidden cause.")
            else:
                hidden.append(name)
                graph.add_edges_from([(name, left), (name, right)])
        return cls(graph, [*hidden, *([latent] if isinstance(latent, str) else latent)])

    @classmethod
    def read(cls, path: str | os.PathLike[str], latent: Iterable[str] = ()) -> "CausalDiagram":
        """From a file of DOT, dagitty or the text that `parse` takes."""
        if not Path(path).is_file():
            raise ModelError(f"There is no file {str(path)!r}. Edges are written as 'X -> Y'.")
        try:
            return cls.parse(Path(path).read_text("utf-8-sig"), latent)
        except UnicodeDecodeError:
            raise ModelError(f"{Path(path).name} is not UTF-8 text. Save it as that.") from None

    @classmethod
    def of(cls, given: Any) -> "CausalDiagram":
        """A diagram as it is, or from its text or `Path`."""
        if isinstance(given, os.PathLike):
            return cls.read(given)
        if not isinstance(given, CausalDiagram | str):
            raise ModelError(
                f"A cb.CausalDiagram is needed here, or its text such as 'X -> Y, X <-> Y', and "
                f"not {type(given).__name__}. From networkx, use cb.CausalDiagram(graph, latent)."
            )
        return cls.parse(given) if isinstance(given, str) else given

    @property
    def unnamed(self) -> frozenset[str]:
        """The latents that stand for a `<->`."""
        return frozenset(
            name
            for name in self.latent
            if len(ends := self.graph[name]) == 2 and name == unnamed_confounder(*ends)
        )

    def parents(self, name: str) -> tuple[str, ...]:
        """The variables, latent or not, with an arrow into `name`."""
        return tuple(self.graph.predecessors(name))

    def observed_parents(self, name: str) -> frozenset[str]:
        """The observed variables that act on `name` directly, or through latents alone."""
        return self._past_latents(self.graph.pred, name)

    def confounded_sets(self) -> frozenset[frozenset[str]]:
        """The largest sets of observed variables that share one hidden cause."""
        reached = {self._past_latents(self.graph.succ, name) for name in self.latent}
        return frozenset(
            group for group in reached if len(group) > 1 and not any(group < o for o in reached)
        )

    def _past_latents(self, neighbours: Any, name: str) -> frozenset[str]:
        seen, pending = set(), [name]
        while pending:
            for other in neighbours[pending.pop()]:
                if other not in seen and other in self.latent:
                    pending.append(other)
                seen.add(other)
        return frozenset(seen - self.latent)

    def _projection(self) -> tuple[Any, ...]:
        parents = frozenset((name, self.observed_parents(name)) for name in self.observed)
        return parents, self.confounded_sets()

    def __eq__(self, other: object) -> bool:
        """Diagrams are equal when they say the same about the observed variables."""
        return isinstance(other, CausalDiagram) and self._projection() == other._projection()

    def __hash__(self) -> int:
        return hash(self._projection())

    def __repr__(self) -> str:
        unnamed = self.unnamed
        parts = [f"{_shown(a)} -> {_shown(b)}" for a, b in self.graph.edges if a not in unnamed]
        parts += [" <-> ".join(map(_shown, self.graph[name])) for name in sorted(unnamed)]
        parts += map(_shown, nx.isolates(self.graph))
        named = sorted(self.latent - unnamed)
        return f"CausalDiagram.parse({', '.join(parts)!r}{f', latent={named}' if named else ''})"


def unnamed_confounder(left: str, right: str) -> str:
    return " <-> ".join(sorted([left, right]))


def _shown(name: str) -> str:
    token = _TOKEN.fullmatch(name)
    if token and token["bare"] == name:
        return name
    return f"'{name}'" if '"' in name else f'"{name}"'


def _read_plain(text: str) -> tuple[list[str], list[tuple[str, str, str]], list[str]]:
    chains = _chains(text)
    edges = [e for names, arrows in chains for e in zip(names, arrows, names[1:], strict=False)]
    return [name for names, _ in chains for name in names], edges, []


def _chains(text: str) -> list[tuple[list[str], list[str]]]:
    """Each run of names joined by arrows."""
    chains: list[tuple[list[str], list[str]]] = [([], [])]
    position = 0
    while True:
        names, arrows = chains[-1]
        token = _TOKEN.match(text, position)
        wants_name = len(names) == len(arrows)
        kind = token.lastgroup if token else None
        if token and kind == "end" and not (wants_name and arrows):
            if not token["end"]:
                return chains
            chains.append(([], []))
        elif token and kind == "arrow" and not wants_name:
            arrows.append(token["arrow"])
        elif token and kind in ("bare", "quoted", "single") and wants_name:
            names.append(token[kind])
        else:
            rest = text[position:].lstrip(" \t")
            raise ModelError(
                f"Cannot read the diagram at character {len(text) - len(rest) + 1}, "
                f"{repr(rest[:20]) if rest else 'its end'}: expected "
                f"{'a name' if wants_name else '->, <-, <-> or a comma'}. Quote unusual names."
            )
        position = token.end()
