"""Repeat a random computation, on whichever joblib backend is in force."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from causalbrl.numerics.seeds import generator

Drawn = TypeVar("Drawn")
Start = Callable[[], Callable[[np.random.Generator], Drawn]]
GROUP = 25  # draws that share a generator and a start, which cost more than a quick draw does


def replicates(start: Start[Drawn], count: int, seed: int | None) -> list[Drawn]:
    """`count` draws, which `seed` settles whatever the number of workers.

    `start` makes the function that draws, which may keep what it has built between draws.
    """
    from joblib import Parallel

    firsts = range(0, count, GROUP)
    seeds = generator(seed).integers(2**63, size=len(firsts)).tolist()
    tasks = (
        task(_group, start, min(GROUP, count - first), own)
        for first, own in zip(firsts, seeds, strict=True)
    )
    return [drawn for group in Parallel(max_nbytes=None)(tasks) for drawn in group]


def task(function: Callable[..., object], *arguments: object) -> tuple[object, ...]:
    """As joblib's `delayed`, but the arguments travel inside the task.

    Dask would keep large ones on a single worker, and lose them with it.
    """
    return partial(function, *arguments), (), {}


def _group(start: Start[Drawn], count: int, seed: int) -> list[Drawn]:
    draw, own = start(), generator(seed)
    return [draw(own) for _ in range(count)]
