"""Random draws inside kernels."""

import math

import numpy as np

from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.jit import inner_kernel, kernel
from causalbrl.numerics.seeds import Stream

TIE_TOLERANCE = 1e-10  # relative: far above rounding error, far below any real difference
LEAST_PLAIN_SHAPE = 0.07  # a Gamma draw of this shape is above 1e-300 whatever the luck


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
    """By Leva's (1992) ratio of uniforms, whose quadratic limits spare nearly every logarithm."""
    while True:
        u, v = 1.0 - uniform(stream), 1.7156 * (uniform(stream) - 0.5)
        x, y = u - 0.449871, abs(v) + 0.386595
        distance = x * x + y * (0.196 * y - 0.25472 * x)
        if distance < 0.27597 or (distance < 0.27846 and v * v < -4.0 * u * u * math.log(u)):
            return v / u


@inner_kernel
def _gamma_parts(stream: Stream, shape: float) -> tuple[float, float]:
    """A Gamma(shape) draw as x and y in x·eʸ, since it can underflow (Marsaglia and Tsang 2000)."""
    power = 0.0
    if shape <= 1.0:
        power = math.log(1.0 - uniform(stream)) / shape
        if shape == 1.0:
            return 5e-324 - power, 0.0
        shape += 1.0
    centre = shape - 1.0 / 3.0
    step = 1.0 / math.sqrt(9.0 * centre)
    while True:
        noise = normal(stream)
        root, square, level = 1.0 + step * noise, noise * noise, 1.0 - uniform(stream)
        cube = root * root * root
        if root > 0.0 and (
            level < 1.0 - 0.0331 * square * square
            or math.log(level) < 0.5 * square + centre * (1.0 - cube + math.log(cube))
        ):
            return centre * cube, power


@inner_kernel
def log_gamma_draw(stream: Stream, shape: float) -> float:
    factor, power = _gamma_parts(stream, shape)
    return math.log(factor) + power


@inner_kernel
def dirichlet(stream: Stream, concentration: Floats, first: int, last: int, out: Floats) -> None:
    """Draw out[first:last], which may be the concentrations. Tiny ones are drawn in logs."""
    least, top, total = math.inf, -math.inf, 0.0
    for index in range(first, last):
        least = min(least, concentration[index])
    for index in range(first, last):
        factor, power = _gamma_parts(stream, concentration[index])
        if least < LEAST_PLAIN_SHAPE:
            out[index] = math.log(factor) + power
            top = max(top, out[index])
        else:
            out[index] = factor * math.exp(power) if power else factor
    for index in range(first, last):
        if least < LEAST_PLAIN_SHAPE:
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
