"""One-sided confidence limits for bounded means, valid at every sample size."""

import math

import numpy as np
from scipy.special import betaincinv

from causalbrl.numerics.arrays import Floats, Ints, group_rows, sums

# Standard deviations that the bets of `mean_floor` are tuned to, and the stake on each.
_SPREADS = np.array([0.45, 0.3, 0.19, 0.11, 0.055, 0.02, 0.005, 0.0005])
_STAKES = np.array([0.3, 0.25, 0.17, 0.12, 0.07, 0.04, 0.03, 0.02])
_GRID = 4096


def proportion_floor(successes: Floats, trials: Floats, risk: float) -> Floats:
    """Clopper and Pearson's lower limit: the true proportion is below it with chance ≤ risk."""
    some = successes > 0
    failures = np.maximum(trials - successes, 0.0)
    return np.where(some, betaincinv(np.where(some, successes, 1.0), failures + 1.0, risk), 0.0)


def mean_floor(
    values: Floats,
    counts: Floats,
    group: Ints,
    groups: int,
    risk: float,
    planned: float | None = None,
) -> Floats:
    """A lower limit on each group's mean, from values in [0, 1] seen `counts` times each.

    A bettor who stakes λ on each value exceeding m ends with ∏(1 + λ(x − m)), which averages at
    most 1 if the mean is at most m. By Markov's inequality m is ruled out once a fixed mix of
    such bettors has 1/risk. Bold bets pay when the variance is small, so the limit adapts to it.
    It never falls when a value rises, which lets limits be nested.

    Bets that are tuned to a `planned` size, and not to each group's own, make the limit hold even
    if the sizes depend on the values (Ville's inequality).
    """
    if len(values) > 4 * _GRID * groups:
        values, counts, group = _spread_on_grid(values, counts, group, groups)
    cell, first = group_rows([group, values], len(values))
    values, group, counts = values[first], group[first], sums(cell, counts, len(first))
    size = sums(group, counts, groups)
    needed = -math.log(risk)
    bets = (
        np.sqrt(2 * (needed + 1) / np.maximum(size if planned is None else planned, 1.0))
        / _SPREADS[:, None]
    )

    def is_ruled_out(mean: Floats) -> Floats:
        excess = values - mean[group]
        affordable = np.minimum(bets, 0.99 / np.maximum(mean, 1e-300))
        wealth = [sums(group, counts * np.log1p(bet[group] * excess), groups)
                  for bet in affordable]  # fmt: skip
        return np.logaddexp.reduce(np.log(_STAKES)[:, None] + wealth) >= needed

    low = np.zeros(groups)
    high = sums(group, counts * values, groups) / np.maximum(size, 1.0)
    for _ in range(26):
        middle = 0.5 * (low + high)
        out = is_ruled_out(middle)
        low, high = np.where(out, middle, low), np.where(out, high, middle)
    return low


def _spread_on_grid(
    values: Floats, counts: Floats, group: Ints, groups: int
) -> tuple[Floats, Floats, Ints]:
    """Share each count between two near values, keeping its mean. No bettor can gain by that."""
    low, step = values.min(), np.ptp(values) / (_GRID - 2) or 1.0
    below, upward = np.divmod((values - low) / step, 1.0)
    cell, size = group * _GRID + below.astype(np.int64), groups * _GRID
    shared = sums(cell, counts * (1 - upward), size) + sums(cell + 1, counts * upward, size)
    group, point = np.divmod(kept := np.flatnonzero(shared), _GRID)
    return low + point * step, shared[kept], group


def martingale_margin(spread: float, least_spread: float, risk: float) -> float:
    """How far a sum of centred bounded terms can exceed 0, but for a chance of `risk`.

    `spread` is Hoeffding's Σ range²/4. It may depend on the data, so long as each term's range
    was settled before its draw; a union over bets tuned to multiples of `least_spread`, which
    must be fixed beforehand, pays for that.
    """
    steps = np.arange(40)
    cost = (steps + 1) * math.log(2.0) - math.log(risk)
    bet = np.sqrt(2 * cost / (least_spread * 2.0 * 3.0**steps))
    return float(np.min(cost / bet + bet * spread / 2))


def resampled(counts: Floats, generator: np.random.Generator) -> Floats:
    """The counts of a bootstrap sample."""
    return generator.multinomial(round(counts.sum()), counts / counts.sum()).astype(np.float64)
