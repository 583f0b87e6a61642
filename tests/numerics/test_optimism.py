import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalbrl.dtr.learners.program import OptimisticProgram, Row
from causalbrl.numerics.optimism import best_expectation, enter_box

PROGRAMS = {size: OptimisticProgram(size) for size in (1, 2, 3, 5, 40)}


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.sampled_from(list(PROGRAMS)), st.floats(0, 1), st.floats(0, 2.5))
def test_the_greedy_step_solves_the_cvxpy_program(seed, size, share, radius):
    generator = np.random.default_rng(seed)
    centre, logged = generator.dirichlet(np.full(size, 0.5), 2)
    values = generator.random(size).round(generator.choice([1, 9]))  # sometimes with ties
    lower = share * logged * generator.uniform(0.7, 1, size)
    upper = np.minimum(share * logged + (1 - share) * generator.uniform(1, 1.2, size), 1)
    scratch = np.arange(size), np.empty(size)
    gap = enter_box(centre, lower, upper, 0, size, *scratch)
    optimum = PROGRAMS[size].solve(Row(values, centre, radius, lower, upper))
    if abs(gap - radius) > 1e-6:
        assert (optimum is None) == (gap > radius)
    if optimum is not None:
        greedy = best_expectation(values, centre, radius, lower, upper, 0, size, *scratch)
        assert greedy == pytest.approx(optimum, abs=1e-6)
