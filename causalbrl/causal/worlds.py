"""The variables of a query, each traced back to the interventions that can reach it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from causalbrl.causal.query import Variable, Word


class Parent(NamedTuple):
    name: str
    natural: bool = False  # read as it would be, were it not itself forced


class Copy(NamedTuple):
    """A variable in some world: its mechanism applied to `inputs`, or else a forced `value`."""

    name: str
    inputs: tuple[int, ...] | None
    value: Any = None


class Worlds:
    """Numbers the copies, inputs first. Worlds that a variable cannot tell apart share its copy."""

    def __init__(
        self, parents: Mapping[str, Sequence[Parent]], value_of: Callable[[str, Word], Any]
    ) -> None:
        self.parents, self.value_of = parents, value_of
        self.copies: list[Copy] = []
        self._numbers: dict[Copy, int] = {}
        self._found: dict[tuple[str, frozenset[tuple[str, int]]], int] = {}

    def add(self, variable: Variable) -> int:
        forced = {
            name: self.add(value)
            if isinstance(value, Variable)
            else self._number(Copy(name, None, self.value_of(name, value)))
            for name, value in variable.world
        }
        return self._read(Parent(variable.name), forced)

    def _read(self, parent: Parent, forced: dict[str, int]) -> int:
        if parent.name in forced and not parent.natural:
            return forced[parent.name]
        key = parent.name, frozenset(forced.items())
        if key not in self._found:
            inputs = [self._read(other, forced) for other in self.parents[parent.name]]
            self._found[key] = self._number(Copy(parent.name, tuple(inputs)))
        return self._found[key]

    def _number(self, copy: Copy) -> int:
        if copy not in self._numbers:
            self._numbers[copy] = len(self.copies)
            self.copies.append(copy)
        return self._numbers[copy]
