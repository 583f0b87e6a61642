"""An identified query, written in the probabilities of the records."""

from collections.abc import Mapping

from causalbrl.causal.bounding.graph import Graph
from causalbrl.causal.bounding.identification import (
    Conditional,
    Formula,
    identify,
    single_worlds,
)
from causalbrl.causal.query import Event, Expression, Operation, Term, Variable, Word
from causalbrl.causal.worlds import Worlds


class _Unidentified(Exception):
    pass


def write_formula(graph: Graph, query: Expression) -> str | None:
    try:
        return _expression(graph, query)
    except _Unidentified:
        return None


def _expression(graph: Graph, query: Expression) -> str:
    if isinstance(query, Operation):
        left, right = (
            f"[{_expression(graph, side)}]" if not isinstance(side, float) else f"{side:g}"
            for side in (query.left, query.right)
        )
        return f"{left} {query.symbol} {right}"
    if not isinstance(query, Term):
        return f"{query:g}"
    joint = _joint(graph, query.events + query.given, query.mean)
    return f"[{joint}] / [{_joint(graph, query.given, None)}]" if query.given else joint


def _joint(graph: Graph, events: tuple[Event, ...], mean: Variable | None) -> str:
    worlds = Worlds(graph.parents, lambda name, word: word.text)
    fixed: dict[int, str] = {}
    others = []
    for event in events:
        own, value = worlds.add(event.variable), event.value
        is_free = own not in fixed and worlds.copies[own].inputs is not None
        if is_free and event.comparison == "=" and isinstance(value, Word):
            fixed[own] = value.text
        else:
            other = value.text if isinstance(value, Word) else worlds.add(value)
            others.append((own, event.comparison, other))
    averaged = [] if mean is None else [worlds.add(mean)]

    symbols: list[str] = []
    summed = []
    for number, copy in enumerate(worlds.copies):
        label = fixed.get(number, copy.value)
        symbols.append(_primed(copy.name, symbols) if label is None else f"{copy.name}={label}")
        summed += symbols[-1:] * (label is None)
    factors = [symbols[copy] for copy in averaged]
    factors += [
        f"1({symbols[copy]} {comparison} {other if isinstance(other, str) else symbols[other]})"
        for copy, comparison, other in others
    ]
    cells = [
        ((copy.name, tuple(symbols[parent] for parent in copy.inputs)), symbol)
        for copy, symbol in zip(worlds.copies, symbols, strict=True)
        if copy.inputs is not None
    ]
    for part, world in single_worlds(graph, cells):
        if world is not None and part[0] in graph.baseline:
            factors.append(f"P({', '.join(str(world[name]) for name in part)})")
        elif world is not None and (formula := identify(graph, part)) is not None:
            idle = {name: f"any {name}" for name in formula.free}
            factors.append(_text(formula, idle | {n: str(s) for n, s in world.items()}, symbols))
        else:
            raise _Unidentified
    return f"Σ_{{{', '.join(summed)}}} " * bool(summed) + " ".join(factors)


def _primed(name: str, taken: list[str]) -> str:
    while name in taken:
        name += "'"
    return name


def _text(formula: Formula, symbols: Mapping[str, str], taken: list[str]) -> str:
    sides = []
    for side in formula.top, formula.bottom:
        factors = []
        for factor in side:
            if isinstance(factor, Conditional):
                given = ", ".join(symbols[name] for name in factor.given)
                factors.append(f"P({symbols[factor.name]}{' | ' * bool(given)}{given})")
            else:
                own = {name: _primed(name, taken) for name in factor.over}
                inner = _text(factor.inner, {**symbols, **own}, [*taken, *own.values()])
                factors.append(f"(Σ_{{{', '.join(own.values())}}} {inner})")
        sides.append(" ".join(factors))
    bottom = sides[1] if len(formula.bottom) == 1 else f"[{sides[1]}]"
    return f"{sides[0] or 1} / {bottom}" if sides[1] else sides[0]
