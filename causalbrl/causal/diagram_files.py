"""Diagrams written for Graphviz (DOT) or dagitty, whose languages share one grammar."""

from functools import cache
from itertools import product
from typing import Any

import lark

from causalbrl.errors import LimitError, ModelError

MOST_NESTING = 50
MOST_EDGES = 100_000
Edge = tuple[str, str, str]  # a name, "->" or "<->", a name

_GRAMMAR = r"""
start: ID+ block
block: "{" (statement | ";" | ",")* "}"
?statement: ID "=" ID -> setting | group (ARROW group)* attributes* -> chain
?group: ID (":" ID)* -> node | [_SUBGRAPH ID?] block -> subgraph
attributes: "[" (attribute | ";" | ",")* "]"
attribute: ID ["=" ID]

_SUBGRAPH.2: /subgraph\b/i
ARROW.2: /<->|->|<-@?|--@?|@-[>@-]/
ID: /-?[\w.]+/ | /"(\\.|[^"\\])*"/s | /<([^<>]|<[^<>]*>)*>/
%ignore /\s+/ | /(\/\/|#)[^\n]*/ | /\/\*.*?\*\//s
"""


def read_braces(text: str) -> tuple[list[str], list[Edge], list[str]]:
    """The names, the edges and the latents."""
    try:
        *heading, block = _parser().parse(text).children
    except lark.UnexpectedInput as error:
        raise ModelError(
            f"Cannot read the diagram at line {error.line}, column {error.column}. It should be "
            'DOT or dagitty, as in: dag { X -> Y; X <-> Y; "any name" [latent] }'
        ) from None
    if not {"dag", "digraph"} & {str(word).lower() for word in heading[:2]}:
        raise ModelError(f"The diagram is a {heading[0]}, and only a dag or digraph has arrows.")
    reader = _Reader()
    reader.block(block, {"node": {}, "edge": {}, "graph": {}}, 0)
    for name, marks in reader.marks.items():
        if "selected" in marks:
            raise ModelError(f"{name!r} is marked as selected, and selection is not modelled.")
    latent = [name for name, marks in reader.marks.items() if _is_latent(marks)]
    return list(reader.marks), reader.edges, latent


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


def _is_latent(marks: dict[str, str]) -> bool:
    noes = "no", "false", "0"
    is_marked = any(marks.get(word, "no") not in noes for word in ("latent", "unobserved"))
    return is_marked or marks.get("observed") in noes


def _text(token: Any) -> str:
    return token[1:-1].replace('\\"', '"') if token[0] in '"<' else str(token)


class _Reader:
    def __init__(self) -> None:
        self.marks: dict[str, dict[str, str]] = {}
        self.edges: list[Edge] = []

    def block(self, tree: Any, outer: dict[str, dict[str, str]], depth: int) -> list[str]:
        """Returns the names inside. Defaults such as `edge [dir=both]` last to the block's end."""
        if depth > MOST_NESTING:
            raise LimitError(f"A diagram's braces may be nested {MOST_NESTING} deep.")
        defaults, inside = dict(outer), []
        for chain in (statement for statement in tree.children if statement.data == "chain"):
            parts = [p for p in chain.children if getattr(p, "data", "") != "attributes"]
            marks = {
                _text(key).lower(): "yes" if value is None else _text(value).lower()
                for listed in chain.children[len(parts) :]
                for key, value in (attribute.children for attribute in listed.children)
            }
            word = parts[0].children[0].lower() if parts[0].data == "node" else None
            if word in defaults and len(chain.children) > len(parts) == 1:
                defaults[word] = defaults[word] | marks
                continue
            groups = [self._group(part, defaults, depth) for part in parts[::2]]
            inside += [name for group in groups for name in group]
            for name in groups[0] if len(groups) == 1 else ():
                self.marks[name] |= marks
            for left, arrow, right in zip(groups, parts[1::2], groups[1:], strict=False):
                self._join(left, str(arrow), right, defaults["edge"] | marks)
        return list(dict.fromkeys(inside))

    def _group(self, tree: Any, defaults: dict[str, dict[str, str]], depth: int) -> list[str]:
        if tree.data == "subgraph":
            return self.block(tree.children[-1], defaults, depth + 1)
        self.marks.setdefault(name := _text(tree.children[0]), dict(defaults["node"]))
        return [name]

    def _join(self, left: list[str], arrow: str, right: list[str], marks: dict[str, str]) -> None:
        if len(self.edges) + len(left) * len(right) > MOST_EDGES:
            raise LimitError(f"A diagram may have {MOST_EDGES:,} edges.")
        if "invis" in marks.get("style", ""):  # such an edge only arranges the picture
            return
        if arrow == "->":
            heads = {"forward": "->", "back": "<-", "both": "<->"}
            arrow = heads.get(marks.get("dir", "forward"), "--")
        for one, other in product(left, right):
            if arrow not in ("->", "<-", "<->"):
                raise ModelError(
                    f"The edge between {one!r} and {other!r} has no definite direction. Make it "
                    "an arrow or, for a hidden common cause, <-> in dagitty or [dir=both] in DOT."
                )
            self.edges.append((other, "->", one) if arrow == "<-" else (one, arrow, other))
