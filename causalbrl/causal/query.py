"""A query, as a small tree."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from causalbrl.errors import DataError, suggestion
from causalbrl.records.levels import Label, Levels, plain

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Word:
    """A name or a label, as typed."""

    text: str
    quoted: bool = False

    @classmethod
    def of(cls, label: Label) -> "Word":
        """The word that reads back as this name or label."""
        word = cls(str(plain(label)))
        is_ambiguous = word.number is not None or word.text.lower() in ("true", "false")
        return cls(word.text, quoted=isinstance(label, str) and is_ambiguous)

    def __str__(self) -> str:
        if not self.quoted and re.fullmatch(r"-?[\w.]+", self.text):
            return self.text
        return f"'{self.text}'" if '"' in self.text else f'"{self.text}"'

    @property
    def number(self) -> float | None:
        is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", self.text)
        return float(self.text) if is_number else None

    def label_in(self, levels: Levels) -> Label:
        """The label that was meant: 1 matches 1.0 and True, and quotes prefer text."""
        truth = {"true": True, "false": False}.get(self.text.lower())
        readings = [self.text, self.number] if self.quoted else [self.number, self.text]
        for reading in [*readings, truth, levels.as_truth(self.text)]:
            if reading is not None and reading in levels:
                return levels[levels.code(reading)]
        for label in levels.labels:
            if str(label) == self.text:
                return label
        raise DataError(
            f"{self.text!r} is not a value of {levels.name}. {suggestion(self.text, levels.labels)}"
        )


@dataclass(frozen=True)
class Variable:
    """A variable in the world where `world`'s settings are forced: Y[X=1, M=M[X=0]]."""

    name: str
    world: "Settings" = ()

    def nested(self) -> Iterator["Variable"]:
        """Itself, and the variables in its subscripts."""
        yield self
        for _, value in self.world:
            if isinstance(value, Variable):
                yield from value.nested()

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.world)
        return f"{self.name}[{settings}]" if settings else self.name


Settings = tuple[tuple[str, Word | Variable], ...]


@dataclass(frozen=True)
class Event:
    variable: Variable
    comparison: str
    value: Word | Variable
    forced: Settings = ()  # by a do(...), which also applies if the word turns out to be a variable

    def __str__(self) -> str:
        return f"{self.variable}{self.comparison}{self.value}"


@dataclass(frozen=True)
class Term:
    """P(events | given) or E(mean | given). A do(...) has become a world on each variable."""

    events: tuple[Event, ...]
    mean: Variable | None
    given: tuple[Event, ...]

    def variables(self) -> Iterator[Variable]:
        if self.mean is not None:
            yield self.mean
        for event in self.events + self.given:
            yield event.variable
            if isinstance(event.value, Variable):
                yield event.value

    def mapped(self, change: Callable[[Variable], Variable]) -> "Term":
        def moved(event: Event) -> Event:
            value = change(event.value) if isinstance(event.value, Variable) else event.value
            return replace(event, variable=change(event.variable), value=value)

        mean = self.mean and change(self.mean)
        return Term(tuple(map(moved, self.events)), mean, tuple(map(moved, self.given)))

    def recognising(self, is_variable: Callable[[str, Word], bool]) -> "Term":
        """In `Y[X=1] >= Y`, only the model can tell whether the last word is a variable."""

        def read(event: Event) -> Event:
            if isinstance(event.value, Word) and is_variable(event.variable.name, event.value):
                return replace(event, value=Variable(event.value.text, event.forced))
            return event

        return Term(tuple(map(read, self.events)), self.mean, tuple(map(read, self.given)))


@dataclass(frozen=True)
class Operation:
    symbol: str
    left: "Expression"
    right: "Expression"


Expression = float | Term | Operation


def terms_in(expression: Expression) -> Iterator[Term]:
    if isinstance(expression, Operation):
        yield from terms_in(expression.left)
        yield from terms_in(expression.right)
    elif isinstance(expression, Term):
        yield expression


def map_terms(change: Callable[[Term], Term], expression: Expression) -> Expression:
    if isinstance(expression, Operation):
        left, right = map_terms(change, expression.left), map_terms(change, expression.right)
        return Operation(expression.symbol, left, right)
    return change(expression) if isinstance(expression, Term) else expression
