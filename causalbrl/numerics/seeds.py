"""Seeds in, independent streams out. Global generators are never touched."""

import numpy as np
from numpy.typing import NDArray

from causalbrl.numerics.arguments import whole

Stream = NDArray[np.uint64]  # one word of generator state, which kernels advance in place


def generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else whole("seed", seed, 0, np.inf))


def streams(seed: int | None, *shape: int) -> Stream:
    """An array of streams. The first ones do not depend on how many are asked for."""
    return generator(seed).integers(2**64, size=(*shape, 1), dtype=np.uint64)
