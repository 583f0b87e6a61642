"""Assumptions, for every unit or in probability, each as a margin that may not be negative."""

import re
from dataclasses import dataclass, replace

from causalbrl.causal.parsing import parse
from causalbrl.causal.query import Event, Expression, Operation, Term
from causalbrl.errors import ModelError

_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


@dataclass(frozen=True)
class Assumption:
    text: str
    margin: Expression
    is_equality: bool = False
    is_for_every_unit: bool = False  # then the margin is `leeway` less the chance of a violation
    leeway: float = 0.0

    @property
    def violation(self) -> Event | None:
        if not self.is_for_every_unit:
            return None
        assert isinstance(self.margin, Operation)
        assert isinstance(self.margin.right, Term)
        return self.margin.right.events[0]

    def relaxed(self, amount: float) -> list["Assumption"]:
        if self.violation is not None:
            margin = Operation("-", amount, Term((self.violation,), None, ()))
            return [replace(self, margin=margin, leeway=amount)]
        symbols = "+-" if self.is_equality else "+"
        return [Assumption(self.text, Operation(symbol, amount, self.margin)) for symbol in symbols]


def parse_assumption(text: str) -> Assumption:
    bare = re.sub(r""""[^"]*"|'[^']*'""", "", str(text))
    # E[X=1] could be a variable named E, but no subscript holds a bar or starts with another.
    if not re.search(r"\b[PE]\s*(\(|\[[^]=]*\[|\[[^]]*\|)", bare):
        event = parse(text, "event")
        violation = replace(event, comparison=_OPPOSITE[event.comparison])
        return Assumption(text, Operation("-", 0.0, Term((violation,), None, ())), False, True)
    left, comparison, right = parse(text, "in_probability")
    if comparison == "!=":
        raise ModelError(
            f"The assumption {text!r} rules out too little to matter. Use <=, >= or =."
        )
    margin = Operation("-", *((right, left) if "<" in comparison else (left, right)))
    return Assumption(text, margin, is_equality=comparison in ("=", "=="))
