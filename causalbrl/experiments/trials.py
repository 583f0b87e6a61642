"""Spread trials over threads, with a progress bar and a prompt stop on Ctrl-C."""

import os
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import kernel
from causalbrl.numerics.seeds import Stream

DONE, STOP = 0, 1  # positions in `Batch.signals`
BATCHES_PER_WORKER = 4


class Batch(NamedTuple):
    """Some trials for one thread to run, and where their results go."""

    streams: Stream  # (trials, 2, 1): the world's stream, then the agent's
    checkpoints: Ints
    curve: Floats  # (trials, checkpoints)
    total_reward: Floats
    conflicts: Ints
    signals: Ints  # the thread counts steps in DONE, and leaves when STOP is set


@kernel
def restore(target: Floats, source: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_trials(
    run_batch: Callable[[Batch], None],
    streams: Stream,
    checkpoints: Ints,
    workers: int,
    progress: bool | None,
    unit: str,
) -> tuple[Floats, Floats, Ints]:
    """Each trial's curve, total reward and conflicts. A trial depends on its own streams alone."""
    trials = len(streams)
    curve, total_reward = np.zeros((trials, len(checkpoints))), np.zeros(trials)
    conflicts = np.zeros(trials, np.int64)
    count = min(trials, 1 if workers == 1 else workers * BATCHES_PER_WORKER)
    signals = np.zeros((count, 16), np.int64)  # a cache line apart, so threads do not contend
    cuts = np.linspace(0, trials, count + 1).astype(int)
    batches = [
        Batch(streams[part], checkpoints, curve[part], total_reward[part], conflicts[part], own)
        for part, own in zip(map(slice, cuts, cuts[1:]), signals, strict=True)
    ]
    bar = tqdm(
        total=trials * int(checkpoints[-1]),
        unit=f" {unit}",
        unit_scale=True,
        leave=bool(progress),
        delay=0 if progress else 1,
        disable=None if progress is None else not progress,
    )
    with bar, ThreadPoolExecutor(workers) as pool:
        try:
            running = {pool.submit(run_batch, batch) for batch in batches}
            while running:
                finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
                bar.update(int(signals[:, DONE].sum()) - bar.n)
                for future in finished:
                    future.result()
        finally:
            signals[:, STOP] = 1
    return curve, total_reward, conflicts
