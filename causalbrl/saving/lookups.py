"""A user's function of the history, as a table of its answers."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from causalbrl.causal.rules import History, Unread, describe
from causalbrl.causal.watching import ask
from causalbrl.dtr.design import DTR
from causalbrl.errors import ModelError
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Ints
from causalbrl.records.levels import Label, Levels
from causalbrl.saving.archive import Document
from causalbrl.saving.parts import Part, write_label, write_labels

MOST_CALLS = 1_000_000
NO_ANSWER = -1  # the function raised an error


class Untabulated(ModelError):
    """No table can stand for a function. The message goes on from the function's name."""


@dataclass(frozen=True, eq=False)
class Lookup:
    reads: Sequence[Levels]
    answers: Sequence[Any]
    table: Ints  # by each setting of what it reads, the last varying fastest

    def __call__(self, history: Mapping[str, Label]) -> Any:
        at = 0
        for levels in self.reads:
            at = at * len(levels) + levels.code(history[levels.name])
        if self.table[at] == NO_ANSWER:
            where = describe({levels.name: history[levels.name] for levels in self.reads})
            raise ModelError(f"The function that was saved had no answer for {where}.")
        return self.answers[self.table[at]]

    def __repr__(self) -> str:
        return f"Lookup({', '.join(levels.name for levels in self.reads)})"


def write_lookup(
    function: Callable[..., Any], dtr: DTR | None, treatment: str, write: Callable[[Any], Document]
) -> Document:
    if isinstance(function, Lookup):
        answers = [write(answer) for answer in function.answers]
        reads, table = {own.name: own.labels for own in function.reads}, function.table
    elif dtr is None:
        raise Untabulated("is a function, and no design says which histories it is for")
    else:
        reads, answers, table = _tabulated(function, dtr, treatment, write)
    return {
        "reads": [{"name": name, "labels": write_labels(own)} for name, own in reads.items()],
        "answers": answers,
        "table": table,
    }


def _tabulated(
    function: Callable[..., Any], dtr: DTR, treatment: str, write: Callable[[Any], Document]
) -> tuple[dict[str, Sequence[Label]], list[Document], Ints]:
    """It is called at each setting of the variables that it turns out to read."""
    names, known = (
        [name for name in dtr.seen_before(treatment) if name not in dtr.exits],
        dtr.levels,
    )
    reads: dict[str, Sequence[Label]] = {}
    while True:
        try:
            return reads, *_answers(function, names, reads, write)
        except Unread as wanted:
            if wanted.name in dtr.continuous or wanted.name not in known:
                raise Untabulated(f"reads {wanted.name!r}, whose values are not listed") from None
            reads[wanted.name] = known[wanted.name]
        if math.prod(map(len, reads.values())) > MOST_CALLS:
            raise Untabulated(f"tells more than {MOST_CALLS:,} histories apart")


def _answers(
    function: Callable[..., Any],
    names: list[str],
    reads: Mapping[str, Sequence[Label]],
    write: Callable[[Any], Document],
) -> tuple[list[Document], Ints]:
    found: dict[str, tuple[int, Document]] = {}
    table = []
    for setting in product(*reads.values()):
        history = History(names, {n: [label] for n, label in zip(reads, setting, strict=True)}, 0)
        try:
            answer = ask(function, history)
        except ModelError:
            raise
        except Exception as error:  # it may well be for a history that cannot occur
            answer, failure = None, f"{type(error).__name__}: {error}"
        else:
            failure = "it returns None"
        if answer is None:
            table.append(NO_ANSWER)
        else:
            written = write(answer)
            table.append(found.setdefault(repr(written), (len(found), written))[0])
    if not found:
        raise Untabulated(f"has no answer for any history ({failure})")
    return [written for _, written in found.values()], np.array(table)


def read_lookup(part: Part, read: Callable[[Part], Any]) -> Lookup:
    reads = [Levels(own.text("name"), own.labels("labels")) for own in part.parts("reads")]
    answers = [read(own) for own in part.parts("answers")]
    size = min(math.prod(map(len, reads)), 2**62)
    return Lookup(reads, answers, part.codes("table", (size,), len(answers), NO_ANSWER))


def write_menu(labels: Any) -> Document:
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise Untabulated(f"gives {labels!r:.60}, which is not a list")
    return {"labels": write_labels(list(labels))}


def read_menu(part: Part) -> tuple[Label, ...]:
    return tuple(part.labels("labels"))


def write_choice(choice: Any) -> Document:
    if not isinstance(choice, Mapping):
        return {"label": write_label(choice)}
    return {
        "chances": [
            {"label": write_label(label), "chance": arguments.real("Each chance", chance, 0, 1)}
            for label, chance in choice.items()
        ]
    }


def read_choice(part: Part) -> Any:
    if not part.has("chances"):
        return part.label("label")
    return {own.label("label"): own.number("chance", 0, 1) for own in part.parts("chances")}
