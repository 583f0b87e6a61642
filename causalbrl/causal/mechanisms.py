"""A program that has been checked against its diagram, and what the check found out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from causalbrl.errors import DataError, ModelError, suggestion
from causalbrl.numerics.arrays import Array, Floats, Ints, group_rows
from causalbrl.records.levels import Label, Levels, plain

if TYPE_CHECKING:
    from causalbrl.tracing.conditionals import Conditional
    from causalbrl.tracing.program import Program, Site


@dataclass(frozen=True)
class Node:
    """One variable of a model."""

    site: "Site"
    parents: tuple[str, ...]
    support: Floats | None  # its values, if there are finitely many
    limits: tuple[float, float] | None  # the ends of its support, if they are known
    names: Levels | None = None  # the user's labels for the values 0, 1, ...

    @property
    def name(self) -> str:
        return self.site.name

    @property
    def is_scalar(self) -> bool:
        return math.prod(self.site.shape) == 1

    @property
    def levels(self) -> Levels | None:
        if self.names is not None or self.support is None or not self.is_scalar:
            return self.names
        return Levels(self.name, self.support.ravel().tolist())

    def value_of(self, label: Label) -> float:
        """The program's number for a label. A deterministic node may be set to a new one."""
        if self.names is not None:
            return float(self.names.code(label))
        levels, label = self.levels, plain(label)
        if levels is not None and not self.site.is_deterministic:
            return float(levels[levels.code(label)])
        kind = self.site.number_type.kind
        is_number = isinstance(label, int | float) and math.isfinite(label)
        if not is_number or (kind != "f" and label % 1) or (kind == "b" and label not in (0, 1)):
            raise DataError(f"{label!r} cannot be a value of {self.name}.")
        return float(label)

    def labels_of(self, values: Floats) -> Array:
        values = values.reshape(len(values))
        if self.names is not None:
            return self.names.decode(values.astype(np.int64))
        is_whole = self.support is not None and (self.support % 1 == 0).all()
        return values.astype(np.int64) if is_whole and (values % 1 == 0).all() else values


@dataclass(frozen=True)
class Mechanisms:
    program: "Program"
    nodes: Mapping[str, Node]  # in the program's order
    is_slow: bool  # the program needs a run of its own for each value of a continuous variable

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            raise ModelError(f"The model has no variable {name!r}. {suggestion(name, self.nodes)}")
        if not self.nodes[name].is_scalar:
            raise ModelError(f"{name!r} is a vector. Only single values can be set or asked about.")
        return self.nodes[name]

    def conditional(
        self, name: str, values: Mapping[str, Floats], size: int
    ) -> tuple["Conditional", Ints]:
        """A node's distribution at each setting of its parents, and each row's setting."""
        parents = self.nodes[name].parents
        if not self.is_slow and any(self.nodes[other].support is None for other in parents):
            setting = np.arange(size)  # few rows are alike, and sorting costs more than they do
        else:
            setting, first = group_rows([values[other] for other in parents], size)
            values, size = {other: column[first] for other, column in values.items()}, len(first)
        conditional = self.program.conditional(name, values, size)
        if conditional.error is not None:
            raise conditional.error
        return conditional, setting
