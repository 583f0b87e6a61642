"""A call to `bounds`, checked and read: the query, the knowledge and the records."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from causalbrl.causal.assumptions import Assumption, parse_assumption
from causalbrl.causal.bounding.sample import Sample
from causalbrl.causal.bounding.scales import Scale, around, ranged_scale, seen_scale
from causalbrl.causal.diagram import CausalDiagram
from causalbrl.causal.outcome import is_number
from causalbrl.causal.parsing import parse_query
from causalbrl.causal.query import (
    COMPARISONS,
    Event,
    Expression,
    Term,
    Variable,
    Word,
    map_terms,
    terms_in,
)
from causalbrl.errors import DataError, LimitError, ModelError, suggestion
from causalbrl.numerics import arguments
from causalbrl.records.counts import Counts, count_rows
from causalbrl.records.frames import AbsentColumnError, column_names, open_records
from causalbrl.records.levels import Label, Levels

MOST_VARIABLES = 200


@dataclass(frozen=True)
class Question:
    diagram: CausalDiagram
    query: Expression
    assumptions: Sequence[Assumption]
    tables: Mapping[tuple[str, ...], Counts]  # by what was forced; the observations are at ()
    levels: Mapping[str, Levels]
    ranges: Mapping[str, tuple[float, float]]

    def terms(self) -> Iterator[Term]:
        yield from terms_in(self.query)
        for assumption in self.assumptions:
            yield from terms_in(assumption.margin)

    @property
    def named(self) -> set[str]:
        """The variables that the query and the assumptions are about."""
        return {v.name for term in self.terms() for top in term.variables() for v in top.nested()}

    @property
    def forced(self) -> set[str]:
        variables = [v for term in self.terms() for top in term.variables() for v in top.nested()]
        return {name for variable in variables for name, _ in variable.world}.union(*self.tables)

    @property
    def averaged(self) -> set[str]:
        return {term.mean.name for term in self.terms() if term.mean is not None}

    def unranged_numbers(self, name: str) -> set[float]:
        """A variable's values, if they are all numbers and nothing is declared about them."""
        if name in self.ranges or name in self.levels:
            return set()
        tables = [table for table in self.tables.values() if name in table.columns]
        labels = {label for table in tables for label in table.columns[name].labels}
        is_numeric = all(is_number(own) and math.isfinite(own) for own in labels)
        return labels if is_numeric else set()

    def is_childless(self, name: str) -> bool:
        diagram = self.diagram
        return not any(name in diagram.observed_parents(other) for other in diagram.observed)

    def scales(self, rounding: str = "if many") -> dict[str, Scale]:
        scales = {}
        for name in self.diagram.observed:
            columns = [t.columns[name] for t in self.tables.values() if name in t.columns]
            if name in self.levels:
                scales[name] = Scale(self.levels[name], is_declared=True)
            elif name in self.ranges:
                how = rounding if self.may_round(name) else "never"
                scales[name] = ranged_scale(name, columns, self.ranges[name], self.cuts(name), how)
            else:
                is_root = not self.diagram.observed_parents(name)
                scales[name] = seen_scale(name, columns, may_be_constant=is_root)
        return scales

    def samples(self, rounding: str = "if many") -> list[Sample]:
        """The observations, then the experiments."""
        scales = self.scales(rounding)
        return [Sample.of(counts, scales, forced) for forced, counts in self.tables.items()]

    def resampled(self, generator: np.random.Generator) -> "Question":
        tables = {forced: counts.resampled(generator) for forced, counts in self.tables.items()}
        return replace(self, tables=tables)

    def _events(self, name: str, terms: Iterable[Term]) -> list[Event]:
        events = [event for term in terms for event in term.events + term.given]
        return [e for e in events if name in (e.variable.name, getattr(e.value, "name", None))]

    def cuts(self, name: str) -> list[float]:
        words = [event.value for event in self._events(name, self.terms())]
        return [w.number for w in words if isinstance(w, Word) and w.number is not None]

    def compares_with_unseen(self, name: str, seen: Collection[float]) -> bool:
        """Whether its thresholds set apart some stretch of numbers in which none was seen."""
        tests = [
            (COMPARISONS[event.comparison], cut)
            for event in self._events(name, self.terms())
            if event.comparison not in ("=", "!=")
            and (cut := getattr(event.value, "number", None)) is not None
        ]
        near = around(cut for _, cut in tests)
        if all(isinstance(number, int) for number in seen):
            near = [rounded(number) for number in near for rounded in (math.floor, math.ceil)]
        sides = [{tuple(test(x, cut) for test, cut in tests) for x in own} for own in (near, seen)]
        return not sides[0] <= sides[1]

    def may_round(self, name: str) -> bool:
        """Rounding can make unequal values equal, but it never reverses their order."""
        kept = [
            event
            for assumption in self.assumptions
            if assumption.violation is not None
            and assumption.violation.comparison in ("<", ">", "!=")
            for event in [assumption.violation]
            if getattr(event.value, "name", None) == event.variable.name
        ]
        compared = [e for e in self._events(name, self.terms()) if isinstance(e.value, Variable)]
        is_outcome = self.is_childless(name) and name not in self.forced
        return is_outcome and len(compared) <= sum(e.variable.name == name for e in kept)


def read_question(
    query: str,
    diagram: CausalDiagram | str,
    records: Any,
    weights: str | None,
    levels: Mapping[str, Iterable[Label]] | None,
    ranges: Mapping[str, tuple[float, float]] | None,
    missing: str,
    assumptions: Iterable[str] | None,
    experiments: Mapping[Any, Any] | None,
) -> Question:
    diagram = CausalDiagram.of(diagram)
    if len(diagram.observed) > MOST_VARIABLES:
        raise LimitError(
            f"The diagram has {len(diagram.observed):,} observed variables, past the limit of "
            f"{MOST_VARIABLES}. Summarise covariates in a score."
        )
    for argument, given in ("levels", levels), ("ranges", ranges), ("experiments", experiments):
        if not (given is None or isinstance(given, Mapping)):
            raise ModelError(f"{argument}= takes a dict whose keys are variables.")
    texts = [assumptions] if isinstance(assumptions, str) else assumptions or ()
    question = Question(
        diagram,
        parse_query(query),
        [parse_assumption(text) for text in texts],
        {},
        {name: Levels.of_column(name, labels) for name, labels in (levels or {}).items()},
        {name: arguments.interval(f"The range of {name}", r) for name, r in (ranges or {}).items()},
    )
    trials = {
        (key,) if isinstance(key, str) else tuple(key): t for key, t in (experiments or {}).items()
    }
    for name in sorted(
        question.named.union(question.forced, question.levels, question.ranges, *trials), key=str
    ):
        if name in diagram.latent:
            raise ModelError(f"{name!r} is latent, so nothing can be asked or said about it.")
        if name not in diagram.observed:
            raise ModelError(
                f"The diagram has no variable {name!r}. {suggestion(name, diagram.observed)}"
            )
    for name in question.levels.keys() & question.ranges.keys():
        raise ModelError(f"Give {name!r} either levels or a range, and not both.")

    allowed = arguments.option("missing", missing, ("refuse", "unknown")) == "unknown"
    outcomes = [name for name in question.named - question.forced if question.is_childless(name)]
    count = partial(
        count_rows,
        weights=weights,
        may_be_missing=outcomes * allowed,
        levels={name: own.labels for name, own in question.levels.items()},
        outcomes=outcomes,
        advice=dict.fromkeys(outcomes, "or pass missing='unknown'"),
    )
    tables: dict[tuple[str, ...], Counts] = {}
    try:
        tables[()] = count(records, diagram.observed)
    except AbsentColumnError as error:
        raise DataError(f"{error} A variable that was never recorded belongs in latent=.") from None
    for forced, trial in trials.items():
        trial = open_records(trial, [*diagram.observed, *filter(None, [weights])], weights)
        present = column_names(trial)
        alike = {str(column).strip().casefold() for column in present}
        wanted = [n for n in diagram.observed if n.casefold() in alike or n in forced]
        if not forced or set(wanted) <= set(forced):
            raise DataError(
                f"The experiment on {', '.join(forced)} records no other variable of the diagram. "
                f"Its columns are {present}."
            )
        tables[forced] = count(trial, wanted)
    return _with_variables_recognised(replace(question, tables=tables))


def _with_variables_recognised(question: Question) -> Question:
    def is_variable(name: str, word: Word) -> bool:
        declared = question.levels.get(name)
        labels = declared.labels if declared else question.tables[()].columns[name].labels
        return word.text in question.diagram.observed and word.text not in map(str, labels)

    def read(expression: Expression) -> Expression:
        return map_terms(lambda term: term.recognising(is_variable), expression)

    assumptions = [replace(a, margin=read(a.margin)) for a in question.assumptions]
    return replace(question, query=read(question.query), assumptions=assumptions)
