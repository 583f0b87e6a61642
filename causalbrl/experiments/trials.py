"""A batch of trials: what the loops that run them are given, and fill in."""

from typing import NamedTuple

import numpy as np

from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import kernel
from causalbrl.numerics.seeds import Stream

DONE, STOP = 0, 1  # positions in `Batch.signals`


class Batch(NamedTuple):
    """Some trials for one worker to run, and where their results go."""

    streams: Stream  # (trials, 2, 1): the world's stream, then the agent's
    checkpoints: Ints
    curve: Floats  # (trials, checkpoints)
    total_reward: Floats
    conflicts: Ints
    signals: Ints  # the worker counts steps in DONE, and leaves when STOP is set

    @classmethod
    def of(cls, streams: Stream, checkpoints: Ints) -> "Batch":
        trials = len(streams)
        results = np.zeros((trials, len(checkpoints))), np.zeros(trials), np.zeros(trials, np.int64)
        return cls(streams.copy(), checkpoints.copy(), *results, _signals())

    def split(self, most: int) -> list["Batch"]:
        """Parts whose results go into this batch's arrays."""
        count = min(len(self.streams), most)
        cuts = np.linspace(0, len(self.streams), count + 1).astype(int)
        return [
            Batch(
                self.streams[part],
                self.checkpoints,
                self.curve[part],
                self.total_reward[part],
                self.conflicts[part],
                _signals(),
            )
            for part in map(slice, cuts, cuts[1:])
        ]

    @property
    def results(self) -> tuple[Floats, Floats, Ints]:
        return self.curve, self.total_reward, self.conflicts


def _signals() -> Ints:
    return np.zeros(16, np.int64)  # longer than a cache line, so that threads do not contend


@kernel
def restore(target: Floats, source: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]
