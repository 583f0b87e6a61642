"""Spread trials over threads or a joblib backend, with a progress bar and a prompt Ctrl-C."""

import threading
import warnings
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

from joblib import Parallel
from joblib.parallel import get_active_backend

from causalbrl.experiments.trials import DONE, STOP, Batch
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.replicates import task
from causalbrl.numerics.seeds import Stream

with warnings.catch_warnings(action="ignore"):  # that a notebook has no widgets to draw a bar with
    from tqdm.auto import tqdm

RunBatch = Callable[[Batch], None]
BATCHES_PER_THREAD = 4
BATCHES_PER_PROCESS = 32  # joblib merges quick ones, and a lost worker loses little


class Portable:
    """A runner that travels as its recipe: pickling a closure would recompile its kernels."""

    def __init__(self, prepare: Callable[..., RunBatch], *parts: Any) -> None:
        self.recipe, self.run_batch = (prepare, *parts), prepare(*parts)

    def __call__(self, batch: Batch) -> None:
        self.run_batch(batch)

    def __reduce__(self) -> tuple[Any, ...]:
        return Portable, self.recipe


def run_trials(
    run_batch: RunBatch,
    is_compiled: bool,
    whole: Batch,
    workers: int | None,
    progress: bool | None,
    unit: str,
) -> None:
    """Fill in a batch's results. A trial depends on its own streams alone."""
    backend, wanted = get_active_backend(prefer="threads")[0], get_active_backend()[1]
    workers = 1 if workers == 1 else backend.effective_n_jobs(workers or wanted or -1)
    with tqdm(
        total=len(whole.streams) * int(whole.checkpoints[-1]),
        unit=f" {unit}",
        unit_scale=True,
        leave=bool(progress),
        delay=0 if progress else 1,
        disable=None if progress is None else not progress,
    ) as bar:
        if workers > 1 and not getattr(backend, "uses_threads", False):
            batches = whole.split(workers * BATCHES_PER_PROCESS)
            _in_processes(run_batch, batches, workers, backend.supports_return_generator, bar)
        elif workers > 1 and is_compiled:
            _on_threads(run_batch, whole.split(workers * BATCHES_PER_THREAD), workers, bar)
        else:  # Python holds its lock, so more threads would only reorder its trials
            _on_threads(run_batch, [whole], 1, bar)


def _in_processes(
    run_batch: RunBatch, batches: list[Batch], workers: int, can_report: bool, bar: Any
) -> None:
    parallel = Parallel(workers, return_as="generator" if can_report else "list", max_nbytes=None)
    tasks = (task(_results, run_batch, own.streams, own.checkpoints) for own in batches)
    for batch, results in zip(batches, parallel(tasks), strict=True):
        for place, result in zip(batch.results, results, strict=True):
            place[:] = result
        bar.update(len(batch.streams) * int(batch.checkpoints[-1]))


def _results(run_batch: RunBatch, streams: Stream, marks: Ints) -> tuple[Floats, Floats, Ints]:
    """On arrays of its own, so that a task can be run again if its worker dies."""
    batch = Batch.of(streams, marks)
    run_batch(batch)
    return batch.results


def _on_threads(run_batch: RunBatch, batches: list[Batch], workers: int, bar: Any) -> None:
    """joblib's threads would add 10 ms to a run, and be deaf to Ctrl-C when there is only one.

    Nothing waits for a thread that is told to stop, since it may be in a long step or compiling.
    """
    waiting, running = deque(batches), min(workers, len(batches))
    ended: SimpleQueue[BaseException | None] = SimpleQueue()

    def take() -> Batch | None:
        try:
            return waiting.popleft()
        except IndexError:
            return None

    def work() -> None:
        try:
            while batch := take():
                run_batch(batch)
        except BaseException as error:
            ended.put(error)
        else:
            ended.put(None)

    try:
        for _ in range(running):
            threading.Thread(target=work, name="causalbrl trials", daemon=True).start()
        while running:
            try:
                error, running = ended.get(timeout=0.1), running - 1
            except Empty:
                error = None
            if error is not None:
                raise error
            bar.update(sum(int(batch.signals[DONE]) for batch in batches) - bar.n)
    finally:
        waiting.clear()
        for batch in batches:
            batch.signals[STOP] = 1
