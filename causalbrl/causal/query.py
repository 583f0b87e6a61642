"""The query language: text in, a small tree out. Nothing is ever evaluated as Python."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import lark

from causalbrl.errors import DataError, LimitError, ModelError, suggestion
from causalbrl.records.levels import Label, Levels, plain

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

_EXAMPLES = {
    True: "Queries look like P(Y=1 | do(X=1), W=0) or E(Y | do(X=drug)).",
    False: "Assumptions look like Y[X=1] >= Y[X=0] or P(Y[X=1]=0, Y[X=0]=1) <= 0.05.",
}
_GRAMMAR = r"""
in_probability: sum COMPARISON sum
?sum: product | sum ADD product -> operation
?product: signed | product MULTIPLY signed -> operation
?signed: atom | ADD signed -> sign
?atom: NUMBER -> number
     | "(" sum ")"
     | "P" "(" events ["|" conditions] ")" -> probability
     | "E" "(" variable ["|" conditions] ")" -> mean
     | "P" "[" events ["|" conditions] "]" -> probability
     | "E" "[" variable ["|" conditions] "]" -> mean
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
WORD: /[-+]?[\d.]+[eE][-+]\d+|[-+]?[\w.]+((-|[ ]+)[\w.]+)*/
QUOTED: /"[^"]*"|'[^']*'/
%ignore /\s+/
"""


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


def parse_query(text: str) -> Expression:
    return parse(text, "sum")


def parse(text: str, rule: str) -> Any:
    if not isinstance(text, str):
        raise ModelError(f"A query is text, such as 'P(Y=1 | do(X=1))', not {text!r}.")
    if len(text) > MOST_CHARACTERS or sum(map(text.count, "+-*/[")) > MOST_OPERATORS:
        raise LimitError(
            f"A query may have {MOST_CHARACTERS:,} characters, and {MOST_OPERATORS} operators "
            "and subscripts."
        )
    try:
        return _parser().parse(text, start=rule)
    except lark.UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        position = len(text) if at_end else error.pos_in_stream or 0
        start = max(position - 60, 0)
        shown = re.sub(r"\s", " ", text[start : position + 30])
        raise ModelError(
            f"Cannot read the query at character {position + 1}"
            f"{': it ends too soon' if at_end else ''}.\n  {shown}\n  {' ' * (position - start)}^\n"
            f"{_EXAMPLES[rule == 'sum']} Quote unusual names."
        ) from None


@cache
def _parser() -> lark.Lark:
    return lark.Lark(
        _GRAMMAR, start=["sum", "event", "in_probability"], parser="lalr", transformer=_Builder()
    )


def _world(settings: Any) -> Settings:
    chosen: dict[str, Word | Variable] = {}
    for name, value in settings:
        if chosen.setdefault(name, value) != value:
            raise ModelError(f"The query sets {name} to two values at once.")
    return tuple(sorted(chosen.items()))


@lark.v_args(inline=True)
class _Builder(lark.Transformer[Any, Any]):
    def number(self, token: str) -> float:
        if math.isinf(float(token)):
            raise ModelError(f"The number {token} is too large.")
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
        if isinstance(value, Variable) and value.name != name.text:
            raise ModelError(
                f"{name.text} can be set to its own value in some world, not to {value}."
            )
        return name.text, value

    def settings(self, *settings: Any) -> Settings:
        return _world(settings)

    def variable(self, name: Word, world: Settings | None) -> Variable:
        return Variable(name.text, world or ())

    def event(self, variable: Variable, comparison: str, value: Word | Variable) -> Event:
        return Event(variable, "=" if comparison == "==" else str(comparison), value)

    def events(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    conditions = in_probability = events

    def probability(self, events: tuple[Event, ...], conditions: Any) -> Term:
        return _term(events, None, conditions or ())

    def mean(self, variable: Variable, conditions: Any) -> Term:
        return _term((), variable, conditions or ())


def _term(events: tuple[Event, ...], mean: Variable | None, conditions: tuple[Any, ...]) -> Term:
    forced = [setting for part in conditions if not isinstance(part, Event) for setting in part]

    def moved(variable: Variable) -> Variable:
        world = [(name, moved(v) if isinstance(v, Variable) else v) for name, v in variable.world]
        return Variable(variable.name, _world([*world, *forced]))

    given = [part for part in conditions if isinstance(part, Event)]
    marked = [
        tuple(replace(event, forced=_world(forced)) for event in part) for part in (events, given)
    ]
    return Term(marked[0], mean, marked[1]).mapped(moved)
