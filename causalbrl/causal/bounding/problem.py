"""Solve a question by its program, at the observed frequencies or around them."""

import math
import time
from dataclasses import dataclass

import numpy as np

from causalbrl.causal.bounding import algebra, compatibility
from causalbrl.causal.bounding.algebra import Linear
from causalbrl.causal.bounding.ends import End, find_ends
from causalbrl.causal.bounding.expansion import natural_limits
from causalbrl.causal.bounding.graph import District, Graph
from causalbrl.causal.bounding.linear import Effort, Unfinished
from causalbrl.causal.bounding.observations import district_source
from causalbrl.causal.bounding.program import FEASIBLE, Program
from causalbrl.causal.bounding.question import Question
from causalbrl.causal.bounding.sample import Tally
from causalbrl.causal.bounding.statement import Statement, Writer
from causalbrl.causal.query import Word
from causalbrl.errors import ContradictionError, LimitError, ModelError
from causalbrl.numerics.arrays import Bools

FULL_EFFORT = Effort(1e-6)
INTERVAL_EFFORT = Effort(2e-3, 200)  # a confidence limit need not be found as exactly


@dataclass(frozen=True)
class Solved:
    ends: tuple[End, End]
    sharp: bool
    method: str
    misfit: float
    used: set[District]


class Problem:
    def __init__(self, question: Question, time_limit: float, rounding: str = "if many") -> None:
        self.question, self.time_limit = question, time_limit
        self.sample, *experiments = samples = question.samples(rounding)
        partial = {name for sample in samples for name in sample.codes if sample.is_partial(name)}
        self.graph = Graph(question.diagram, question.forced, last=partial)
        for names in [*self.graph.districts, *(trial.codes for trial in experiments)]:
            if len(both := sorted(partial.intersection(names))) > 1:
                raise ModelError(
                    f"{both[0]!r} and {both[1]!r} are tied together, and each is continuous or has "
                    "missing values. Only one such outcome can be used: leave one out, or bin it."
                )
        self.writer = Writer(self.graph, self.sample, question.assumptions, experiments)

    def solve(self, checked: bool = True) -> Solved:
        """Unless `checked`, answer at the closest model however far away that is."""
        deadline = time.monotonic() + self.time_limit
        statement = self.writer.write(self.question.query)
        objective, used = statement.objective, statement.used
        misfit = self._check_identified(statement, deadline) if checked else 0.0
        try:
            statement, program = self._closest(statement, checked, deadline)
        except Unfinished:
            low, high = (End(limit, math.nan, None) for limit in objective.limits)
            is_late = time.monotonic() > deadline - self.time_limit / 2
            why = "within the time limit" if is_late else "with enough precision"
            return Solved((low, high), False, f"no method finished {why}", misfit, used)
        low, high = ends = find_ends(program, statement.objective, deadline)
        reach = [abs(end.limit - objective.origin) for end in ends if math.isfinite(end.limit)]
        unit = max([objective.unit, *reach])
        is_met = statement.is_exact and low.is_met(unit) and high.is_met(unit)
        sharp = (is_met and self._is_rounding_harmless()) or high.limit - low.limit <= 1e-9 * unit
        method = _method(statement, program)
        if not is_met and time.monotonic() > deadline - self.time_limit / 20:
            method += ", stopped by the time limit"
        return Solved(ends, sharp, method, max(misfit, program.misfit()[0]), used)

    def _check_identified(self, statement: Statement, deadline: float) -> float:
        """Check the constraints that no program will."""
        names = [name for district in statement.used for name in district]
        misfit = compatibility.check_independences(self.graph, self.sample, names)
        bare = Writer(self.graph, self.sample, (), ())
        for district in sorted(statement.used - statement.unknown - {self.graph.baseline}):
            if len(district) > 1 and compatibility.is_refuted(bare, [district], deadline):
                raise compatibility.refusal(bare, [district], (0.0, None), deadline)
        return misfit

    def _closest(
        self, statement: Statement, checked: bool, deadline: float
    ) -> tuple[Statement, Program]:
        """If the records must bend to fit, what they identify must be able to bend with them."""
        strained = (statement.unknown | statement.constrained) - {self.graph.baseline}
        for opened in None, strained, self.graph.districts:
            if opened is not None:
                statement = self.writer.write(self.question.query, opened)
            program = self.writer.program(statement, FULL_EFFORT)
            is_feasible = program.fit((time.monotonic() + deadline) / 2)
            worst = program.misfit()
            if is_feasible and worst[0] <= FEASIBLE:
                return statement, program
            if (
                checked
                and opened is None
                and compatibility.is_refuted(self.writer, strained, deadline)
            ):
                raise compatibility.refusal(self.writer, strained, worst, deadline)
            if is_feasible and opened is not None:
                return statement, program
        texts = ", ".join(repr(assumption.text) for assumption in self.question.assumptions)
        raise ContradictionError(f"No model at all meets the assumptions {texts}.")

    def _is_rounding_harmless(self) -> bool:
        """An outcome's whole distribution says more than its mean only if cells overlap."""
        is_plain = not self.question.assumptions and not self.writer.experiments
        return all(
            is_plain and set(self.graph.given(name)) == self.graph.causes(name)
            for name, scale in self.sample.scales.items()
            if scale.is_rounded
        )

    def widened(self, risk: float) -> tuple[float, float]:
        """The bounds over all laws within the confidence limits, or else the query's own limits."""
        deadline = time.monotonic() + self.time_limit
        try:
            statement = self.writer.write(self.question.query, self.graph.districts, risk)
            program = self.writer.program(statement, INTERVAL_EFFORT)
            if not program.fit(deadline):
                return math.inf, -math.inf
            low, high = find_ends(program, statement.objective, deadline)
        except (LimitError, Unfinished):
            return self.limits()
        return low.limit, high.limit

    def limits(self) -> tuple[float, float]:
        return natural_limits(self.question.query, self.sample)

    def thinnest_cell(self, used: set[District]) -> tuple[str, float] | None:
        """The setting with the fewest records, among those that frequencies are taken in."""
        cells = []
        for district in sorted(used - {self.graph.baseline}):
            for tally in district_source(self.graph, self.sample, district).tallies:
                row = np.where(self._bears(tally), tally.totals[:, 0], np.inf).argmin()
                where = self.sample.describe(tally.given, tally.settings[row]) or "all"
                cells.append((where, round(float(tally.totals[row, 0]), 9)))
        return min(cells, key=lambda cell: cell[1], default=None)

    def _bears(self, tally: Tally) -> Bools:
        """Which settings some term does not rule out by its conditions on the baseline."""
        bears = np.zeros(len(tally.settings), bool)
        for term in self.question.terms():
            allowed = np.ones_like(bears)
            for event in term.given:
                name, word = event.variable.name, event.value
                if name in self.graph.baseline and name in tally.given and isinstance(word, Word):
                    holds = self.sample.scales[name].holds(event.comparison, word)
                    allowed &= holds[tally.settings[:, tally.given.index(name)]]
            bears |= allowed
        return bears


def _method(statement: Statement, program: Program) -> str:
    objective = statement.objective
    if not algebra.patterns_in([objective.top, objective.bottom]):
        return "identified"
    if program.has_branched:
        return "polynomial program"
    if not (isinstance(objective.top, Linear) and isinstance(objective.bottom, Linear)):
        return "linear programs and interval arithmetic"
    return "linear program" + ", by column generation" * bool(program.linear.searched)
