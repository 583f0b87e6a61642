"""The query language: text in, a small tree out. Nothing is ever evaluated as Python."""

import math
import re
from dataclasses import replace
from functools import cache
from typing import Any

import lark

from causalbrl.causal.query import Event, Expression, Operation, Settings, Term, Variable, Word
from causalbrl.errors import LimitError, ModelError

MOST_CHARACTERS = 10_000
MOST_OPERATORS = 200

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
