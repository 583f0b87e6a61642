"""The true value of a query, or of a regime, in a model."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from causalbrl.causal.mechanisms import Mechanisms, Node
from causalbrl.causal.outcome import Outcome, is_number
from causalbrl.causal.population import Population, simulate
from causalbrl.causal.query import COMPARISONS, Event, Expression, Operation, Term, Variable, Word
from causalbrl.causal.rules import Rules, Seen, Unread, prescribe, tabulate
from causalbrl.causal.twin import unroll
from causalbrl.errors import DataError, ModelError
from causalbrl.numerics.arrays import Bools, Floats
from causalbrl.numerics.value import Value, combine

if TYPE_CHECKING:
    from causalbrl.tracing.conditionals import Piece

Forced = Mapping[str, Floats]


@dataclass(frozen=True)
class Evaluator:
    model: Mechanisms
    draws: int | None = None
    seed: int | None = None

    def population(self, targets: Collection[str], forced: Forced) -> Population:
        return simulate(self.model, targets, forced, self.draws, self.seed)

    def query(self, expression: Expression) -> Value:
        if isinstance(expression, Operation):
            left, right = self.query(expression.left), self.query(expression.right)
            return combine(expression.symbol, left, right)
        return self._term(expression) if isinstance(expression, Term) else Value(expression)

    def outcomes(
        self, outcome: Outcome, targets: Collection[str], forced: Forced, *, drawn: bool = False
    ) -> tuple[Population, Floats]:
        """A population, and each row's outcome: its mean if that is known, unless `drawn`."""
        node = self.model.node(outcome.name)
        low, high = outcome.range if outcome.clip else (-math.inf, math.inf)
        if not drawn and (
            found := self._integrated(node, targets, forced, lambda p: p.mean(low, high))
        ):
            return found
        population = self.population({*targets, node.name}, forced)
        numbers = population.column(node.name)
        if node.names is not None:
            scores = np.array([outcome.number(label) for label in node.names.labels])
            numbers = scores[numbers.astype(np.int64)]
        return population, numbers.clip(low, high)

    def regime(self, rules: Rules, outcome: Outcome, seen: Mapping[str, list[str]]) -> Value:
        """Give every unit every treatment, then keep the rows that follow the rules.

        `seen` is what each rule may look at. Only what the rules do look at is simulated.
        """
        forced = {name: self._options(name, rule) for name, rule in rules.items()}
        targets = set(forced)
        while True:
            population, scores = self.outcomes(outcome, targets, forced)
            try:
                chance = self._following(population, rules, seen, targets)
            except Unread as wanted:
                targets.add(wanted.name)
            else:
                return replace(population, weight=population.weight * chance).average(
                    scores, chance > 0
                )

    def _options(self, name: str, rule: object) -> Floats:
        node = self.model.node(name)
        if not (callable(rule) or isinstance(rule, Mapping)):
            return np.array([node.value_of(rule)])
        if node.support is None:
            raise ModelError(f"{name} is continuous, so a regime can only set it to a number.")
        return node.support.ravel()

    def _following(
        self, population: Population, rules: Rules, seen: Mapping[str, list[str]], known: set[str]
    ) -> Floats:
        """The chance that the rules give each row's treatments."""
        chance, nodes = np.ones(len(population)), self.model.nodes
        for name, node in nodes.items():
            if callable(rule := rules.get(name)) or isinstance(rule, Mapping):
                assert node.levels is not None
                assert node.support is not None
                rows = np.flatnonzero(chance)
                columns = {
                    other: Seen(population.column(other)[rows], nodes[other].labels_of)
                    for other in known.intersection(seen[name])
                }
                give = partial(prescribe, rule, levels=node.levels)
                table = tabulate(give, seen[name], columns, (len(rows), len(node.levels)))
                given = np.searchsorted(node.support.ravel(), population.column(name)[rows])
                chance[rows] *= table[np.arange(len(rows)), given]
        return chance

    def _term(self, term: Term) -> Value:
        term = term.recognising(self._is_variable)
        world, *others = {variable.world for variable in term.variables()}
        if others or any(isinstance(value, Variable) for _, value in world):
            twin, term, forced = unroll(self.model, term, _value)
            return replace(self, model=twin)._in_one_world(term, forced)
        nodes = [(self.model.node(name), word) for name, word in world if isinstance(word, Word)]
        return self._in_one_world(
            term, {node.name: np.array([_value(node, w)]) for node, w in nodes}
        )

    def _is_variable(self, name: str, word: Word) -> bool:
        labels = self.model.node(name).names or ()
        return word.text in self.model.nodes and word.text not in labels

    def _in_one_world(self, term: Term, forced: Forced) -> Value:
        names = [variable.name for variable in term.variables()]
        if term.mean is not None:
            node = self.model.node(term.mean.name)
            if node.names is not None and not all(map(is_number, node.names.labels)):
                raise ModelError(
                    f"{node.name} is text, so it has no mean. Ask for a probability, such as "
                    f"P({node.name}={node.names[-1]})."
                )
            population, scores = self.outcomes(Outcome(node.name), names[1:], forced)
            return population.average(scores, self._holds(population, term.given))

        for event in term.events:  # a tail of a continuous variable may have a closed form
            others = [other for other in term.events if other is not event]
            rest = [v.name for v in Term(tuple(others), None, term.given).variables()]
            if found := self._tail(event, rest, forced):
                population, scores = found
                scores = scores * self._holds(population, others)
                break
        else:
            population = self.population(names, forced)
            scores = self._holds(population, term.events).astype(np.float64)
        return population.average(scores, self._holds(population, term.given), spread=1.0)

    def _tail(
        self, event: Event, targets: list[str], forced: Forced
    ) -> tuple[Population, Floats] | None:
        node, comparison = self.model.node(event.variable.name), event.comparison
        if isinstance(event.value, Variable) or node.support is not None:
            return None
        level = _value(node, event.value)

        def chance(piece: "Piece") -> Floats:
            below, up_to = piece.chance_below(level, False), piece.chance_below(level, True)
            chances = [(-1, below), (0, up_to - below), (1, 1 - up_to)]
            return np.sum([part * COMPARISONS[comparison](sign, 0) for sign, part in chances], 0)

        return self._integrated(node, targets, forced, chance)

    def _integrated(
        self,
        node: Node,
        targets: Collection[str],
        forced: Forced,
        measure: "Callable[[Piece], Floats]",
    ) -> tuple[Population, Floats] | None:
        """A population without `node`, and a closed form over it, if nothing else depends on it."""
        needed = set(targets)
        for name in reversed(list(self.model.nodes)):
            if name in needed and name not in forced:
                needed.update(self.model.nodes[name].parents)
        if node.name in needed or node.name in forced or node.names is not None:
            return None
        names = list(self.model.nodes)
        population = simulate(
            self.model,
            {*targets, *node.parents},
            forced,
            self.draws,
            self.seed,
            through=names[: names.index(node.name)],
        )
        conditional, setting = self.model.conditional(node.name, population.values, len(population))
        try:
            parts = [np.reshape(measure(piece), len(piece.rows)) for piece in conditional.pieces]
        except NotImplementedError:
            return None
        return population, conditional.gather(parts)[setting]

    def _holds(self, population: Population, events: Collection[Event]) -> Bools:
        holds = np.ones(len(population), bool)
        for event in events:
            node, compare = self.model.node(event.variable.name), COMPARISONS[event.comparison]
            left = population.column(node.name)
            if isinstance(event.value, Variable):
                other = self.model.node(event.value.name)
                holds &= compare(*_comparable(node, left, other, population.column(other.name)))
                continue
            is_ordering = event.comparison not in ("=", "!=")
            is_numeric = node.names is None or all(map(is_number, node.names.labels))
            if is_ordering and is_numeric and event.value.number is not None:
                holds &= compare(node.labels_of(left), event.value.number)
            else:
                holds &= compare(left, _value(node, event.value))
        return holds


def _comparable(node: Node, left: Floats, other: Node, right: Floats) -> tuple[Floats, Floats]:
    labels = [() if side.names is None else tuple(side.names.labels) for side in (node, other)]
    if all(map(is_number, labels[0] + labels[1])):
        return node.labels_of(left), other.labels_of(right)
    if labels[0] != labels[1]:
        raise ModelError(
            f"{node.name} and {other.name} have different values, so cannot be compared."
        )
    return left, right


def _value(node: Node, word: Word) -> float:
    levels = node.levels
    if levels is None or (node.site.is_deterministic and node.names is None):
        truth = {"true": 1, "false": 0}.get(word.text.lower(), word.number)
        if truth is None:
            raise DataError(f"{node.name} takes numbers, and {word.text!r} is not one.")
        return node.value_of(truth)
    return node.value_of(word.label_in(levels))
