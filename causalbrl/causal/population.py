"""Push a weighted population through a model's mechanisms.

A finite variable splits each row among its values, which is exact. Anything else is drawn, at
scrambled Sobol points; independent scramblings then measure the error.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from causalbrl.causal.mechanisms import Mechanisms
from causalbrl.errors import LimitError, ModelError
from causalbrl.numerics import arguments, seeds
from causalbrl.numerics.arrays import Bools, Floats, Ints, group_rows, sums
from causalbrl.numerics.value import Value

MOST_ROWS = 2**22
REPLICATES = 16
CONFIDENCE = 0.999


@dataclass(frozen=True)
class Population:
    values: dict[str, Floats]
    weight: Floats
    point: Ints  # the draw that each row descends from
    points: int  # 1 when the population is exact

    def __len__(self) -> int:
        return len(self.weight)

    def column(self, name: str) -> Floats:
        return self.values[name].reshape(len(self))

    def take(self, rows: Ints) -> "Population":
        values = {name: column[rows] for name, column in self.values.items()}
        return Population(values, self.weight[rows], self.point[rows], self.points)

    def average(self, scores: Floats, among: Bools, spread: float = 0.0) -> Value:
        """The mean score among some rows. `spread` is a range that scores are known to span."""
        weight = self.weight * among
        if not weight.any():
            raise ModelError(
                "The query conditions on an event that cannot happen"
                + ("." if self.points == 1 else ", or is too rare to be met in the draws.")
            )
        scores = np.where(among, scores, 0.0)
        mean = float(weight @ scores / weight.sum())
        if not math.isfinite(mean):
            raise ModelError("The mean that the query asks for does not exist.")
        if self.points == 1:
            return Value(mean)
        each = self.points // REPLICATES
        residual = sums(self.point // each, weight * (scores - mean), REPLICATES)
        deviation = residual.std(ddof=1) * math.sqrt(REPLICATES) / weight.sum()
        # All replicates can agree on a threshold that none of them resolves.
        grain = 0.4 * max(spread, np.ptp(scores[among])) / (each * weight.sum())
        return Value(mean, stdtrit(REPLICATES - 1, (1 + CONFIDENCE) / 2) * deviation + grain)


def draw_units(
    model: Mechanisms, size: int, forced: Mapping[str, float], seed: int | None
) -> Population:
    """Independent units, as real records would be."""
    generator = seeds.generator(seed)
    values: dict[str, Floats] = {}
    for name, node in model.nodes.items():
        if name in forced:
            values[name] = np.full((size, *node.site.shape), forced[name])
        else:
            conditional, setting = model.conditional(name, values, size)
            values[name] = conditional.draw(setting, generator.random(size), generator)
    return Population(values, np.full(size, 1 / size), np.arange(size), size)


def simulate(
    model: Mechanisms,
    targets: Collection[str],
    forced: Mapping[str, Floats],
    draws: int | None = None,
    seed: int | None = None,
    through: Collection[str] = (),
) -> Population:
    """The joint law of `targets`, exact if it can be.

    Each forced variable takes every one of its given values, each with the full weight. The
    variables in `through` get values that are possible, but whose law is not kept.
    """
    simulation = _Simulation(model, set(targets), forced, through, seeds.generator(seed or 0))
    if draws is not None:
        draws = arguments.whole("draws", draws)
    return simulation.run(1) or simulation.run(simulation.points(draws)) or _too_large()


def _too_large() -> Population:
    raise LimitError(
        f"Evaluating this takes over {MOST_ROWS:,} rows. Ask for fewer draws, or fewer treatments."
    )


class _Simulation:
    def __init__(
        self,
        model: Mechanisms,
        targets: set[str],
        forced: Mapping[str, Floats],
        through: Collection[str],
        generator: np.random.Generator,
    ) -> None:
        self.model, self.forced, self.generator = model, forced, generator
        self.targets = targets | set(forced)
        # What must still be told apart once each node has its value.
        self.live: dict[str, set[str]] = {}
        live = set(self.targets)
        for name, node in reversed(list(model.nodes.items())):
            if name in live or name in through or self.live:
                self.live[name] = set(live)
            if name in live:
                live = (live - {name}) | set(() if name in forced else node.parents)
        self.order = [name for name in model.nodes if name in self.live]

    def points(self, draws: int | None) -> int:
        if draws is None:
            wanted = (2**12 if self.model.is_slow else 2**20) // self._splits(self.order)
            draws = min(max(wanted, 2**10), 2**16)
        return REPLICATES * 2 ** max(int(math.log2(draws / REPLICATES)), 2)

    def _splits(self, names: list[str]) -> int:
        """How many ways the targets among `names` split each row."""
        supports = [
            self.forced.get(name, self.model.nodes[name].support)
            for name in names
            if name in self.targets
        ]
        return math.prod(len(support) for support in supports if support is not None)

    def run(self, points: int) -> Population | None:
        """None if that many points are not enough, or too many."""
        if points > MOST_ROWS:
            return None
        population = Population({}, np.full(points, 1 / points), np.arange(points), points)
        uniforms = self._uniforms(points)
        for position, name in enumerate(self.order):
            shape = self.model.nodes[name].site.shape
            if name in self.forced:
                values = self.forced[name].reshape(1, -1, *shape)
                table = values, np.ones((1, values.shape[1]))
                grown = _split(population, name, table, np.zeros(len(population), np.int64))
            else:
                room = (2**13 if self.model.is_slow else MOST_ROWS) if points > 1 else MOST_ROWS
                if points > 1:
                    later = self.order[position + 1 :]
                    room //= self._splits(
                        later if name not in self.targets else self._forced(later)
                    )
                grown = self._advance(population, name, room, uniforms[position])
            if grown is None:
                return None
            population = self._merged(grown, name)
        return population

    def _forced(self, names: list[str]) -> list[str]:
        return [name for name in names if name in self.forced]

    def _uniforms(self, points: int) -> Floats:
        if points == 1:
            return np.full((len(self.order), 1), 0.5)
        from scipy.stats.qmc import Sobol

        each = points // REPLICATES
        sets = [Sobol(len(self.order), rng=self.generator).random(each) for _ in range(REPLICATES)]
        return np.concatenate(sets).T + 2.0**-31  # Sobol points can be exactly 0

    def _advance(
        self, population: Population, name: str, room: int, uniforms: Floats
    ) -> Population | None:
        conditional, setting = self.model.conditional(name, population.values, len(population))
        if name in self.live[name]:  # otherwise any value will do, to keep the program running
            table = conditional.table()
            if table is not None and (grown := _split(population, name, table, setting, room)):
                return grown
            if population.points == 1:
                return None
        drawn = conditional.draw(setting, uniforms[population.point], self.generator)
        return replace(population, values={**population.values, name: drawn})

    def _merged(self, population: Population, name: str) -> Population:
        """Pool the rows that differ only in variables whose part is over."""
        live = self.live[name]
        if (
            name in self.forced
            or live.issuperset(self.model.nodes[name].parents)
            or name not in live
        ):
            return population
        columns = [population.values[other] for other in self.order if other in live]
        group, first = group_rows([population.point, *columns], len(population))
        return replace(population.take(first), weight=sums(group, population.weight))


def _split(
    population: Population,
    name: str,
    table: tuple[Floats, Floats],
    setting: Ints,
    room: int = MOST_ROWS,
) -> Population | None:
    values, chance = table
    if np.count_nonzero(chance, axis=1)[setting].sum() > max(room, len(population)):
        return None
    row, outcome = np.nonzero((chance > 0)[setting])
    grown = population.take(row)
    grown.values[name] = values[setting[row], outcome]
    return replace(grown, weight=grown.weight * chance[setting[row], outcome])
