"""A model that fits the records and attains one end of the bounds."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalbrl.causal.bounding import algebra
from causalbrl.causal.bounding.algebra import Cell, Pattern
from causalbrl.causal.bounding.expansion import Expander
from causalbrl.causal.bounding.linear import Point, Unfinished
from causalbrl.causal.bounding.problem import FULL_EFFORT, Problem, Solved
from causalbrl.causal.bounding.statement import Writer
from causalbrl.causal.parsing import parse_query
from causalbrl.causal.query import terms_in
from causalbrl.errors import CausalBRLError, ModelError, suggestion
from causalbrl.numerics import arguments, seeds
from causalbrl.numerics.arrays import Floats, Ints, group_rows
from causalbrl.records.frames import check_sample_size
from causalbrl.records.levels import Label


class Mixture(NamedTuple):
    """The types of one piece, with their shares."""

    cells: list[Cell]
    types: Ints
    shares: Floats


class Witness:
    """A population of units, each of which says what it would do under every intervention.

    >>> diagram = cb.CausalDiagram.parse("X -> Y, X <-> Y")
    >>> records = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
    >>> models = cb.bounds("P(Y=1 | do(X=1))", diagram, records, weights="n").witnesses()
    >>> [round(model.evaluate("P(Y=1 | X=1)"), 4) for model in models]
    [0.8, 0.8]
    >>> [round(model.evaluate("P(Y=1 | do(X=1))"), 4) for model in models]
    [0.48, 0.88]
    """

    def __init__(self, problem: Problem, mixtures: list[Mixture]) -> None:
        self._graph, self._sample, self._mixtures = problem.graph, problem.sample, []  # type: ignore[var-annotated]
        self._homes: dict[Cell, tuple[int, int]] = {}  # a cell that has none is always 0
        for mixture in mixtures:
            if not any(cell in self._homes for cell in mixture.cells):
                self._homes |= {c: (len(self._mixtures), at) for at, c in enumerate(mixture.cells)}
                self._mixtures.append(mixture)

    def evaluate(self, query: str) -> float:
        """The value of any query in this model."""
        parsed = parse_query(query)
        for term in terms_in(parsed):
            for variable in (inner for top in term.variables() for inner in top.nested()):
                self._check([variable.name], [name for name, _ in variable.world])
        ratio = Expander(self._graph, self._sample, self._chance, True).ratio(parsed)
        top, bottom = algebra.number(ratio.top), algebra.number(ratio.bottom)
        assert top is not None
        if not (top or bottom):
            raise ModelError("In this model, the query is 0/0.")
        return top / bottom if bottom else top * np.inf

    def sample(
        self, size: int, seed: int | None = None, *, do: Mapping[str, Label] | None = None
    ) -> pd.DataFrame:
        """Records from this model, optionally under an intervention such as {"X": 1}."""
        size, generator, scales = (
            arguments.whole("size", size),
            seeds.generator(seed),
            self._sample.scales,
        )
        check_sample_size(size, len(self._graph.order))
        self._check([], list(do or {}))
        draws: dict[int, Ints] = {}
        natural: dict[str, Ints] = {}
        actual = {
            name: np.full(size, scales[name].levels.code(label))
            for name, label in (do or {}).items()
        }
        for name in self._graph.order:
            inputs = [(natural if p.natural else actual)[p.name] for p in self._graph.parents[name]]
            group = group_rows(inputs, size)[0]
            natural[name] = np.zeros(size, np.int64)
            for rows in np.split(np.argsort(group), np.cumsum(np.bincount(group))[:-1]):
                if home := self._homes.get(
                    (name, tuple(int(column[rows[0]]) for column in inputs))
                ):
                    _, types, shares = self._mixtures[home[0]]
                    if len(inputs) and len(self._mixtures[home[0]].cells) == 1:
                        picked = generator.choice(len(shares), len(rows), p=shares)
                    else:
                        if home[0] not in draws:
                            draws[home[0]] = generator.choice(len(shares), size, p=shares)
                        picked = draws[home[0]][rows]
                    natural[name][rows] = types[picked, home[1]]
            actual.setdefault(name, natural[name])
        return pd.DataFrame(
            {name: scales[name].levels.decode(actual[name]) for name in self._graph.order}
        )

    def types(self) -> list[pd.DataFrame]:
        """Tables of response types with their shares. A unit draws one row from each."""
        scales, frames = self._sample.scales, []
        for cells, types, shares in self._mixtures:
            columns = {}
            for (name, inputs), codes in zip(cells, types.T, strict=True):
                parents = self._graph.parents[name]
                settings = [
                    f"{'natural ' * parent.natural}{parent.name}={scales[parent.name].levels[code]}"
                    for parent, code in zip(parents, inputs, strict=True)
                ]
                title = f"{name}[{', '.join(settings)}]" if settings else name
                columns[title] = scales[name].levels.decode(codes)
            frames.append(pd.DataFrame(columns).set_index(pd.Index(shares, name="share")))
        return frames

    def _check(self, names: list[str], forced: list[str]) -> None:
        for name in [*names, *forced]:
            if name not in self._graph.order:
                raise ModelError(
                    f"There is no variable {name!r}. {suggestion(name, self._graph.order)}"
                )
        for name in self._graph.baseline_causes.intersection(forced):
            raise ModelError(
                f"This model keeps only the joint law of the baseline, so it cannot "
                f"say what forcing {name} would do."
            )

    def _chance(self, pattern: Pattern) -> float:
        fitting: dict[int, Floats] = {}
        for cell, value in pattern:
            if cell in self._homes:
                home, column = self._homes[cell]
                _, types, shares = self._mixtures[home]
                fitting[home] = fitting.get(home, shares) * (types[:, column] == value)
            elif value:
                return 0.0
        return float(np.prod([shares.sum() for shares in fitting.values()]))

    def __repr__(self) -> str:
        return f"Witness({sum(len(m.shares) for m in self._mixtures):,} response types)"


def attaining_mixtures(solved: Solved) -> list[list[Mixture]]:
    """The types at each end, with nothing of the solver's. Empty if the ends were not attained."""
    points = [end.point for end in solved.ends if solved.sharp and end.point is not None]
    return [[*_mixtures(point)] for point in points] if len(points) == 2 else []


def find_witnesses(
    problem: Problem, attained: list[list[Mixture]] | None
) -> tuple[Witness, Witness]:
    if attained is None:  # a closed form has needed no program so far
        attained = attaining_mixtures(problem.solve(checked=False))
    if not attained:
        raise CausalBRLError("No models were found that attain the ends, so they may not be sharp.")
    rest = list(_fitted(problem))
    return Witness(problem, attained[0] + rest), Witness(problem, attained[1] + rest)


def _mixtures(point: Point) -> Iterator[Mixture]:
    program, first = point.program, 0
    found: dict[int, list[tuple[Ints, Floats]]] = {}
    for number, types in point.batches:
        shares, first = point.shares[first : first + len(types)], first + len(types)
        found.setdefault(number, []).append((types, shares))
    for number, batches in found.items():
        types, shares = map(np.concatenate, zip(*batches, strict=True))
        kept = shares > 1e-12
        yield Mixture(program.pieces[number].cells, types[kept], shares[kept] / shares[kept].sum())


def _fitted(problem: Problem) -> Iterator[Mixture]:
    """Some model of the records, for the parts that the query leaves alone."""
    graph, sample = problem.graph, problem.sample
    if graph.baseline:
        law = sample.marginal(graph.baseline)
        yield Mixture(
            [(name, ()) for name in graph.baseline], np.array([*law]), np.array([*law.values()])
        )
    writer = Writer(graph, sample, (), ())
    for district in graph.districts:
        if district != graph.baseline:
            statement = writer.write(0.0, whole=[district])
            program = writer.program(statement, FULL_EFFORT)
            with suppress(Unfinished):
                program.fit(time.monotonic() + problem.time_limit)
            if program.fitted is None or not statement.is_exact:
                raise CausalBRLError(f"No model of {', '.join(district)} could be constructed.")
            yield from _mixtures(program.fitted)
