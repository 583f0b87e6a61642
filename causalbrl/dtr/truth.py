"""What a model says about every history of a design, when the treatments are assigned."""

from typing import TYPE_CHECKING

import numpy as np

from causalbrl.causal.evaluation import Evaluator
from causalbrl.causal.population import Population
from causalbrl.causal.scm import SCM
from causalbrl.dtr.models import check_against, check_range
from causalbrl.dtr.regime import Regime
from causalbrl.dtr.tree import build_tree
from causalbrl.errors import DataError, ModelError
from causalbrl.numerics.arrays import Floats, Indices, Ints, group_rows, starts, sums
from causalbrl.records.levels import Levels

if TYPE_CHECKING:
    from causalbrl.dtr.design import DTR

ATOM_DRAWS = 1024  # few suffice when the atoms can be centred on exact means
MOST_ATOMS = 64  # a simulated outcome takes one of this many values at each history


class Truth:
    """Transition probabilities and optimal values, on the design's tree."""

    def __init__(self, scm: SCM, dtr: "DTR", draws: int | None = None) -> None:
        self.model, self.dtr = scm.mechanisms, check_against(dtr, scm)
        for name in dtr.covariates:
            if self.model.nodes[name].support is None:
                raise ModelError(
                    f"Covariate {name!r} is continuous in the model. Add a pyro.deterministic site "
                    "that bins it, and let the DTR see that."
                )
        self.coding = self.dtr.coding()
        self.tree = tree = build_tree(self.coding)
        population, outcome, leaf = self._simulate(Evaluator(self.model, draws), drawn=False)
        last = len(tree.treatments) - 1
        mass = sums(leaf, population.weight, tree.arm_start[-1] - tree.arm_start[last])
        self.means = _share(sums(leaf, population.weight * outcome, len(mass)), mass)

        self.chance = np.zeros(tree.node_start[last + 1])  # by node, given its parent
        self.shortfall = np.zeros(tree.arm_start[-1])  # by arm, from the best arm of its node
        self.choices: list[Ints] = []
        gain = -self.means if dtr.minimize else self.means
        for stage in reversed(range(last + 1)):
            gain = (gain + tree.barred[tree.arms(stage)]).reshape(-1, tree.treatments[stage])
            self.choices.insert(0, gain.argmax(axis=1))
            self.shortfall[tree.arms(stage)] = (gain.max(axis=1, keepdims=True) - gain).ravel()
            node_mass = mass.reshape(gain.shape).mean(axis=1).reshape(-1, tree.states[stage])
            mass = node_mass.sum(axis=1)
            chance = _share(node_mass, mass[:, None])
            self.chance[tree.nodes(stage)] = chance.ravel()
            gain = (chance * gain.max(axis=1).reshape(chance.shape)).sum(axis=1)

        on_course = np.ones(1, bool)
        for stage, choice in enumerate(self.choices):
            is_chosen = choice[:, None] == np.arange(tree.treatments[stage])
            on_course = (on_course.repeat(tree.states[stage])[:, None] & is_chosen).ravel()
        self.best_value = population.average(outcome, on_course[leaf])

    def best_regime(self) -> Regime:
        return Regime(self.dtr, self.choices)

    def outcome_atoms(self) -> tuple[Indices, Floats, Floats]:
        """Each leaf's outcomes, as row starts, chances and values scaled to [0, 1].

        Many values are pooled into quantile bins, which keeps each leaf's mean.
        """
        scale = self.dtr.scale
        if scale.limits is not None and not scale.clip:
            check_range(self.model.nodes[scale.name], scale.limits)
        draws = ATOM_DRAWS if self.best_value.exact else None
        population, outcome, leaf = self._simulate(Evaluator(self.model, draws), drawn=True)
        atom, first = group_rows([leaf, outcome], len(leaf))
        leaf, value, leaves = leaf[first], scale.scaled(outcome[first]), len(self.means)
        chance = sums(atom, population.weight)
        chance /= sums(leaf, chance)[leaf]
        if np.bincount(leaf).max() > MOST_ATOMS:
            below = np.cumsum(chance) - chance
            middle = below - below[starts(leaf, leaves)[leaf]] + chance / 2
            atom, first = group_rows([leaf, (middle * MOST_ATOMS).astype(np.int64)], len(leaf))
            leaf, total = leaf[first], sums(atom, chance * value)
            chance = sums(atom, chance)
            low, high = scale.range
            drift = (self.means - low) / (high - low) - sums(leaf, total, leaves)
            value = (total / chance + drift[leaf]).clip(0, 1)
        return starts(leaf, leaves), chance, value

    def _simulate(self, evaluator: Evaluator, drawn: bool) -> tuple[Population, Floats, Ints]:
        """Units under every course of treatment, with each one's outcome and leaf."""
        coding, nodes = self.coding, self.model.nodes
        forced = {
            given.name: np.array([nodes[given.name].value_of(label) for label in given.labels])
            for given in coding.treatments
        }
        population, outcome = evaluator.outcomes(
            self.dtr.scale, self.dtr.covariates, forced, drawn=drawn
        )
        leaf = np.zeros(len(population), np.int64)
        for seen, given in zip(coding.covariates, coding.treatments, strict=True):
            for levels in (*seen, given):
                leaf = leaf * len(levels) + self._codes(population, levels)
        return population, outcome, leaf

    def _codes(self, population: Population, levels: Levels) -> Ints:
        values = population.column(levels.name)
        group, first = group_rows([values], len(values))
        try:
            return levels.codes(self.model.nodes[levels.name].labels_of(values[first]))[group]
        except DataError as error:
            raise ModelError(
                f"The model produces a value that the DTR lacks: {error} List all values in "
                "levels=, or use DTR.from_scm."
            ) from None


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, 1.0)
