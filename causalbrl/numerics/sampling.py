"""Random draws inside kernels."""

import math

import numpy as np

from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.jit import inner_kernel, kernel
from causalbrl.numerics.seeds import Stream

TIE_TOLERANCE = 1e-10  # relative: far above rounding error, far below any real difference


@inner_kernel
def uniform(stream: Stream) -> float:
    """A draw from [0, 1), by the SplitMix64 generator of Steele, Lea and Flood (2014)."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@inner_kernel
def below(stream: Stream, count: int) -> int:
    return int(uniform(stream) * count)


@kernel
def pick(stream: Stream, chance: Floats, first: int, last: int) -> int:
    """An index in first:last, drawn with the given chances. Rounding never picks a zero."""
    left = uniform(stream)
    picked = first
    for index in range(first, last):  # no early exit: the processor cannot predict where
        share = chance[np.uint64(index)]
        picked = index if (left >= 0.0) & (share > 0.0) else picked
        left -= share
    return picked


@kernel
def best_at_random(stream: Stream, values: Floats, first: int, count: int) -> int:
    """The position of the largest of `count` values, ties broken uniformly."""
    best = values[first]
    for position in range(1, count):
        best = max(best, values[first + position])
    cut = best - TIE_TOLERANCE * abs(best)
    chosen, tied = 0, 0
    for position in range(count):
        if values[first + position] >= cut:
            tied += 1
            if tied == 1 or below(stream, tied) == 0:
                chosen = position
    return chosen


@inner_kernel
def normal(stream: Stream) -> float:
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(stream)))
    return radius * math.cos(2.0 * math.pi * uniform(stream))


@inner_kernel
def log_gamma_draw(stream: Stream, shape: float) -> float:
    """The log of a Gamma(shape) draw (Marsaglia and Tsang 2000); the draw itself can underflow."""
    boost = 0.0
    if shape < 1.0:
        boost = math.log(1.0 - uniform(stream)) / shape
        shape += 1.0
    centre = shape - 1.0 / 3.0
    while True:
        noise = normal(stream)
        root = 1.0 + noise / math.sqrt(9.0 * centre)
        if root > 0.0:
            log_cube = 3.0 * math.log(root)
            limit = 0.5 * noise * noise + centre * (1.0 - root * root * root + log_cube)
            if math.log(1.0 - uniform(stream)) < limit:
                return math.log(centre) + log_cube + boost


@inner_kernel
def dirichlet(stream: Stream, concentration: Floats, first: int, last: int, out: Floats) -> None:
    """Draw out[first:last]. Working in logs keeps tiny concentrations right."""
    top = -math.inf
    for index in range(first, last):
        out[index] = log_gamma_draw(stream, concentration[index])
        top = max(top, out[index])
    total = 0.0
    for index in range(first, last):
        out[index] = math.exp(out[index] - top)
        total += out[index]
    for index in range(first, last):
        out[index] /= total


@inner_kernel
def binomial(stream: Stream, trials: int, chance: float) -> int:
    """An exact draw in logarithmic time: the median of n uniforms is a Beta, so halve at it."""
    successes = 0
    while trials > 16:
        rank = (trials + 1) // 2
        odds = log_gamma_draw(stream, trials + 1.0 - rank) - log_gamma_draw(stream, float(rank))
        median = 1.0 / (1.0 + math.exp(odds))
        if median < chance:
            successes += rank
            trials, chance = trials - rank, (chance - median) / (1.0 - median)
        else:
            trials, chance = rank - 1, chance / median
    for _ in range(trials):
        successes += uniform(stream) < chance
    return successes
