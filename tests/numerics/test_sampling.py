"""The kernels' draws, against SciPy's distribution functions."""

import numpy as np
import pytest
from scipy import special, stats

from causalbrl.numerics import sampling
from causalbrl.numerics.seeds import streams

pytestmark = pytest.mark.filterwarnings("ignore:overflow")  # the generator's sums are meant to wrap


def draws(draw, count=20_000):
    stream = streams(0)
    return np.array([draw(stream) for _ in range(count)])


def test_normal():
    found = draws(sampling.normal, 50_000)
    assert stats.kstest(found, "norm").pvalue > 0.01
    assert stats.binomtest(int((abs(found) > 3).sum()), 50_000, 0.0027).pvalue > 0.01


def test_the_quick_limits_on_a_normal_draw_lie_either_side_of_the_exact_one():
    u = np.linspace(1e-6, 1, 10**5)
    x, y = u - 0.449871, 2 * u * np.sqrt(-np.log(u)) + 0.386595
    distance = x * x + y * (0.196 * y - 0.25472 * x)
    assert 0.27597 < distance.min() < distance.max() < 0.27846


@pytest.mark.parametrize("shape", [0.02, 0.5, 1.0, 1.01, 4.0, 1e6])
def test_gamma(shape):
    logs = draws(lambda stream: sampling.log_gamma_draw(stream, shape))
    assert stats.kstest(special.gammainc(shape, np.exp(logs)), "uniform").pvalue > 0.01


@pytest.mark.parametrize("concentration", [[1, 1, 1], [0.3, 0.1, 30], [0.5, 0.05, 8], [2, 9, 1]])
def test_a_dirichlet_drawn_over_its_own_concentrations(concentration):
    def draw(stream):
        row = np.array(concentration, float)
        sampling.dirichlet(stream, row, 0, 3, row)
        return row

    found = draws(draw, 5000)
    for column, own in zip(found.T[:2], concentration, strict=False):
        assert stats.kstest(column, stats.beta(own, sum(concentration) - own).cdf).pvalue > 0.005


def test_a_tiny_dirichlet_picks_a_corner_by_its_odds():
    def draw(stream):
        sampling.dirichlet(stream, np.array([1e-9, 3e-9]), 0, 2, row := np.empty(2))
        return row[0]

    found = draws(draw, 4000)
    assert set(found) == {0, 1}
    assert found.mean() == pytest.approx(0.25, abs=0.025)
