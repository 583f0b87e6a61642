"""A sweep's checkpoint: a folder with one file for each finished row."""

import math
import os
from typing import Any

import numpy as np

from causalbrl.errors import CausalBRLError, DataError
from causalbrl.experiments.fingerprints import fingerprint
from causalbrl.experiments.learners import LearnerTrials
from causalbrl.experiments.results import RegretResult, Result
from causalbrl.experiments.running import run
from causalbrl.experiments.stepping import fresh_copy
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats
from causalbrl.saving.archive import as_path, read_archive, write_archive
from causalbrl.saving.parts import Loading, Part

KIND = "sweep row"
LONGEST_PROBE = 1000


class Checkpoint:
    """A row's file is named by the fingerprint of all that settles it.

    No fingerprint sees a library change, or a file that an agent reads. So the file also holds a
    *probe*, the start of the first trial, which is run again and must come out the same.
    """

    def __init__(self, folder: Any, seed: int | None) -> None:
        if seed is None:
            raise CausalBRLError("checkpoint= needs a seed=, so that it resumes the same trials.")
        self.folder = as_path(folder)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CausalBRLError(
                f"checkpoint= names a folder, and {folder} cannot be made one: {error.strerror}."
            ) from error
        if not os.access(self.folder, os.W_OK):
            raise CausalBRLError(f"The checkpoint folder {folder} cannot be written to.")

    def run(
        self,
        agent: Any,
        world: Any,
        steps: int | None,
        trials: int,
        seed: int,
        workers: int | None,
        *,
        episodes: int | None,
        **options: Any,
    ) -> Result:
        """As `run`, for curves of one point."""
        steps, episodes = (
            None if length is None else arguments.whole(name, length)
            for name, length in (("steps", steps), ("episodes", episodes))
        )
        trials, seed = arguments.whole("trials", trials), arguments.whole("seed", seed, 0, np.inf)
        brief = _brief(steps), 1, seed, 1
        probe = run(agent, world, *brief, episodes=_brief(episodes), progress=False)
        place = tuple(LearnerTrials(agent, world).world) if episodes else world
        key = fingerprint((fresh_copy(agent, 0), place, steps, episodes, trials, seed))
        path = self.folder / f"{key[:32]}.cbrl"
        if not path.exists():
            result = run(agent, world, steps, trials, seed, workers, episodes=episodes, **options)
            ends = {"total_reward": result.total_reward, "end": result.curve[:, -1]}
            write_archive({"kind": KIND, "key": key, "probe": probe.curve[0], **ends}, path)
            return result
        total_reward, end = _read_row(path, key, trials, probe.curve[0])
        row = total_reward, end[:, None], np.array([steps or episodes])
        if episodes:  # a sweep reports no conflicts
            return RegretResult(*row, np.zeros(0, np.int64), probe.model_error)
        return Result(*row)


def _brief(length: int | None) -> int | None:
    return length and min(math.ceil(length / 10), LONGEST_PROBE)


def _read_row(path: Any, key: str, trials: int, probe: Floats) -> tuple[Floats, Floats]:
    try:
        part = Part(read_archive(path)[0], Loading(0))
        part.check((part.text("kind"), part.text("key")) == (KIND, key), "key", "be this row's")
        stored = part.floats("probe", (None,))
        ends = part.floats("total_reward", (trials,)), part.floats("end", (trials,))
    except DataError as error:
        raise DataError(f"{error} Delete {path} to run that row again.") from error
    if not np.array_equal(stored, probe):
        raise DataError(
            f"The agent no longer acts as it did when {path} was written. Some code or data that "
            "it uses has changed, or it draws from a global generator, which no seed settles. Name "
            "a new checkpoint folder, or delete that file."
        )
    return ends
