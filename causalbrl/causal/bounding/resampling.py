"""The ends of a question in one bootstrap sample after another."""

import time
from contextlib import suppress

import numpy as np

from causalbrl.causal.bounding.algebra import Linear
from causalbrl.causal.bounding.ends import End, find_ends
from causalbrl.causal.bounding.linear import Unfinished
from causalbrl.causal.bounding.problem import FULL_EFFORT, Problem
from causalbrl.causal.bounding.program import Program
from causalbrl.causal.bounding.question import Question
from causalbrl.causal.bounding.sample import Sample
from causalbrl.errors import DataError, LimitError


class Resampler:
    """Where the records are only the constants of a linear program, a resample just moves those.

    If it then fits no model, the closest one is judged by the records' own standard errors.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.program: Program | None = None
        with suppress(LimitError, Unfinished):
            statement = problem.writer.write(problem.question.query, problem.graph.districts)
            self.objective, constraints = statement.objective, statement.constraints
            parts = self.objective.top, self.objective.bottom, *(c.expression for c in constraints)
            if all(isinstance(part, Linear) for part in parts) and all(
                own.frequency is not None for own in constraints if own.weight is not None
            ):
                self.program = problem.writer.program(statement, FULL_EFFORT)

    def __call__(self, generator: np.random.Generator) -> tuple[float, float]:
        question = self.problem.question.resampled(generator)
        try:
            low, high = (
                self._by_moving(question)
                or Problem(question, self.problem.time_limit).solve(checked=False).ends
            )
        except DataError:  # this resample never saw what the query conditions on
            return self.problem.limits()
        return low.limit, high.limit

    def _by_moving(self, question: Question) -> tuple[End, End] | None:
        if self.program is None:
            return None
        scales, moves = self.problem.sample.scales, np.zeros(len(self.program.constraints))
        samples = {
            forced: Sample.of(own, scales, forced) for forced, own in question.tables.items()
        }
        for number, constraint in enumerate(self.program.constraints):
            if constraint.frequency is not None:
                forced, old, cell = constraint.frequency
                new = samples[forced].tally(old.names, old.given)
                if len(new.settings) < len(old.settings):
                    return None
                moves[number] = new.shares[cell] - old.shares[cell]
        self.program.linear.move(moves)
        deadline = time.monotonic() + self.problem.time_limit
        with suppress(Unfinished):
            if self.program.fit(deadline):
                return find_ends(self.program, self.objective, deadline)
        return None
