"""The query language: text in, a small tree out. Nothing is ever evaluated as Python."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import lark

from causalbrl.errors import DataError, LimitError, ModelError, suggestion
from causalbrl.records.levels import Label, Levels

MOST_CHARACTERS = 10_000
MOST_OPERATORS = 200

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

_GRAMMAR = r"""
?sum: product | sum ADD product -> operation
?product: signed | product MULTIPLY signed -> operation
?signed: atom | ADD signed -> sign
?atom: NUMBER -> number
     | "(" sum ")"
     | "P" "(" events ["|" conditions] ")" -> probability
     | "E" "(" variable ["|" conditions] ")" -> mean
events: event ("," event)*
conditions: condition ("," condition)*
?condition: event | _DO settings ")"
event: variable COMPARISON value
settings: setting ("," setting)*
setting: word COMPARISON value
variable: word ["[" settings "]"]
?value: word | word "[" settings "]" -> variable
word: WORD | QUOTED

_DO.2: /do\s*\(/
ADD: "+" | "-"
MULTIPLY: "*" | "/"
COMPARISON: /==|!=|<=|>=|=|<|>/
NUMBER: /(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?/
WORD: /[-+]?[\d.]+[eE][-+]\d+|[-+]?[\w.]+(-[\w.]+)*/
QUOTED: /"[^"]*"|'[^']*'/
%ignore /\s+/
"""


@dataclass(frozen=True)
class Word:
    """A name or a label, as typed."""

    text: str
    quoted: bool = False

    @property
    def number(self) -> float | None:
        is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", self.text)
        return float(self.text) if is_number else None

    def label_in(self, levels: Levels) -> Label:
        """The label that was meant: 1 matches 1.0 and True, and quotes prefer text."""
        truth = {"true": True, "false": False}.get(self.text.lower())
        readings = [self.text, self.number] if self.quoted else [self.number, self.text]
        for reading in [*readings, truth]:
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


Settings = tuple[tuple[str, Word | Variable], ...]


@dataclass(frozen=True)
class Event:
    variable: Variable
    comparison: str
    value: Word | Variable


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


@dataclass(frozen=True)
class Operation:
    symbol: str
    left: "Expression"
    right: "Expression"


Expression = float | Term | Operation


def parse_query(text: str) -> Expression:
    if not isinstance(text, str):
        raise ModelError(f"A query is text, such as 'P(Y=1 | do(X=1))', not {text!r}.")
    if len(text) > MOST_CHARACTERS or sum(map(text.count, "+-*/[")) > MOST_OPERATORS:
        raise LimitError(
            f"A query may have {MOST_CHARACTERS:,} characters, and {MOST_OPERATORS} operators "
            "and subscripts."
        )
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except lark.UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        position = len(text) if at_end else error.pos_in_stream or 0
        start = max(position - 60, 0)
        shown = re.sub(r"\s", " ", text[start : position + 30])
        raise ModelError(
            f"Cannot read the query at character {position + 1}"
            f"{': it ends too soon' if at_end else ''}.\n  {shown}\n  {' ' * (position - start)}^\n"
            "Queries look like P(Y=1 | do(X=1), W=0) or E(Y | do(X=drug)). Quote unusual names."
        ) from None


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, start="sum", parser="lalr", transformer=_Builder())


def _world(settings: Any) -> Settings:
    chosen: dict[str, Word | Variable] = {}
    for name, value in settings:
        if chosen.setdefault(name, value) != value:
            raise ModelError(f"The query sets {name} to two values at once.")
    return tuple(sorted(chosen.items()))


@lark.v_args(inline=True)
class _Builder(lark.Transformer[Any, Any]):
    def number(self, token: str) -> float:
        return float(token)

    def operation(self, left: Expression, symbol: str, right: Expression) -> Operation:
        return Operation(str(symbol), left, right)

    def sign(self, symbol: str, operand: Expression) -> Operation:
        return Operation(str(symbol), 0.0, operand)

    def word(self, token: lark.Token) -> Word:
        return Word(token[1:-1], quoted=True) if token.type == "QUOTED" else Word(str(token))

    def setting(self, name: Word, sign: str, value: Word | Variable) -> tuple[str, Word | Variable]:
        if sign not in ("=", "=="):
            raise ModelError(f"An intervention sets {name.text} with =, not with {sign}.")
        return name.text, value

    def settings(self, *settings: Any) -> Settings:
        return _world(settings)

    def variable(self, name: Word, world: Settings | None) -> Variable:
        return Variable(name.text, world or ())

    def event(self, variable: Variable, comparison: str, value: Word | Variable) -> Event:
        return Event(variable, "=" if comparison == "==" else str(comparison), value)

    def events(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    conditions = events

    def probability(self, events: tuple[Event, ...], conditions: Any) -> Term:
        return _term(events, None, conditions or ())

    def mean(self, variable: Variable, conditions: Any) -> Term:
        return _term((), variable, conditions or ())


def _term(events: tuple[Event, ...], mean: Variable | None, conditions: tuple[Any, ...]) -> Term:
    forced = [setting for part in conditions if not isinstance(part, Event) for setting in part]

    def moved(item: Any) -> Any:
        if isinstance(item, Event):
            return Event(moved(item.variable), item.comparison, moved(item.value))
        if isinstance(item, Variable) and forced:
            world = [(name, moved(value)) for name, value in item.world]
            return Variable(item.name, _world([*world, *forced]))
        return item

    given = tuple(moved(part) for part in conditions if isinstance(part, Event))
    return Term(tuple(map(moved, events)), moved(mean), given)
