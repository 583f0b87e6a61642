import numpy as np
import pytest
from scipy import stats

from causalbrl.numerics import intervals
from causalbrl.numerics.intervals import mean_floor, proportion_floor


@pytest.mark.parametrize(("successes", "trials"), [(0, 5), (1, 1), (3, 10), (950, 1000)])
def test_the_proportion_floor_is_clopper_and_pearsons(successes, trials):
    expected = stats.binomtest(successes, trials).proportion_ci(0.95).low
    floor = proportion_floor(np.array([successes]), np.array([trials]), 0.025)
    assert floor[0] == pytest.approx(expected)


@pytest.mark.parametrize("size", [1, 10, 300])
@pytest.mark.parametrize("chance", [0.02, 0.5, 0.97])
def test_the_mean_floor_is_rarely_above_the_mean(size, chance):
    ones = np.arange(size + 1.0)  # every possible sample of zeros and ones, as a group
    values, group = np.repeat([0.0, 1.0], size + 1), np.tile(np.arange(size + 1), 2)
    floors = mean_floor(values, np.concatenate([size - ones, ones]), group, size + 1, 0.05)
    assert stats.binom.pmf(ones, size, chance)[floors > chance].sum() <= 0.05


def test_the_mean_floor_adapts_to_a_small_variance():
    values = np.random.default_rng(0).normal(0.5, 0.02, 2000)
    floor = mean_floor(values, np.ones(2000), np.zeros(2000, int), 1, 0.025)[0]
    hoeffding = np.sqrt(np.log(40) / 4000)
    assert 0 < values.mean() - floor < hoeffding / 8


def test_many_values_are_coarsened_at_next_to_no_cost_and_no_risk(monkeypatch):
    generator = np.random.default_rng(0)
    group = generator.integers(2, size=50_000)
    given = generator.beta(1 + 400 * group, 1 + 300 * group), np.ones(50_000), group, 2, 0.025
    coarse = mean_floor(*given)
    monkeypatch.setattr(intervals, "_GRID", 10**6)
    loss = mean_floor(*given) - coarse
    assert ((loss > -2e-8) & (loss < 1e-6)).all()
