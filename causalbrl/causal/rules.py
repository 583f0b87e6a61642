"""A regime as users write it: for each treatment, a label or a function of the history.

In place of a label, a dict from labels to chances treats at random.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from causalbrl.causal.watching import ask
from causalbrl.errors import DataError, ModelError, suggestion
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Array, Floats, group_rows
from causalbrl.records.levels import Label, Levels

Rules = Mapping[str, Any]


def check_rules(regime: Rules, known: Iterable[str], needed: Iterable[str] = ()) -> None:
    if not isinstance(regime, Mapping) or not regime:
        raise ModelError(
            "A regime is a dict from each treatment to a label or to a function of the history, "
            f"not {regime!r}."
        )
    known = list(known)
    for name in regime:
        if name not in known:
            raise ModelError(
                f"The regime treats {name!r}, which is unknown. {suggestion(name, known)}"
            )
    for name in needed:
        if name not in regime:
            raise ModelError(f"The regime has no rule for {name!r}. Every treatment needs one.")


def prescribe(rule: Any, history: Mapping[str, Label], levels: Levels) -> dict[int, float]:
    """The chance that a rule gives each treatment after `history`, by code."""
    try:
        choice = ask(rule, history) if callable(rule) else rule
    except KeyError as error:
        key = error.args[0] if error.args else None
        if isinstance(key, str) and key not in history and key not in levels:
            raise ModelError(
                f"The rule for {levels.name} looks up {key!r}, which is not seen before "
                f"{levels.name} is given. {suggestion(key, history)}"
            ) from error
        raise ModelError(f"The rule for {levels.name} has no entry for {key!r}.") from error
    try:
        if not isinstance(choice, Mapping):
            return {levels.code(choice): 1.0}
        chances = {levels.code(label): chance for label, chance in choice.items()}
    except DataError as error:
        raise DataError(
            f"The regime gives a treatment that is not known: {error} To ask about one that "
            "nobody received, list it in levels=."
        ) from None
    total = sum(arguments.real(f"Each chance of {levels.name}", p, 0, 1) for p in chances.values())
    if abs(total - 1) > 1e-6:
        raise ModelError(f"The rule for {levels.name} gives chances that sum to {total:g}, not 1.")
    return {code: chance / total for code, chance in chances.items() if chance}


class Seen(NamedTuple):
    """One variable of many histories."""

    values: Array
    decode: Callable[[Any], Array]  # from some of those to their labels


class Unread(BaseException):
    """A rule has looked at a variable that is not at hand yet."""

    def __init__(self, name: str) -> None:
        self.name = name


class History(Mapping[str, Label]):
    """What a rule may see."""

    __slots__ = "labels", "names", "row"

    def __init__(self, names: Collection[str], labels: dict[str, list[Label]], row: int) -> None:
        self.names, self.labels, self.row = names, labels, row

    def __getitem__(self, name: str) -> Label:
        if name not in self.labels and name in self.names:
            raise Unread(name)
        return self.labels[name][self.row]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def tabulate(
    function: Callable[[History], Mapping[int, float]],
    names: Collection[str],
    columns: Mapping[str, Seen],
    shape: tuple[int, int],
) -> Floats:
    """An array (histories, treatments), from one call for each setting of what `function` reads.

    Raises `Unread` if it reads one of `names` that has no column.
    """
    read: list[str] = []
    while True:
        group, first = group_rows([columns[name].values for name in read], shape[0])
        labels = {name: columns[name].decode(columns[name].values[first]).tolist() for name in read}
        try:
            rows = [function(History(names, labels, row)) for row in range(len(first))]
        except Unread as wanted:
            if wanted.name not in columns:
                raise
            read.append(wanted.name)
            continue
        table = np.zeros((len(rows), shape[1]))
        owner = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
        codes = [code for row in rows for code in row]
        table[owner, codes] = [chance for row in rows for chance in row.values()]
        return table[group]


def describe(history: Mapping[str, Label]) -> str:
    """A bin reads as age<40, and not as age=<40."""
    return ", ".join(
        f"{name}{'' if re.match(r'[<>]=?-?[0-9]', str(label)) else '='}{label}"
        for name, label in history.items()
    )
