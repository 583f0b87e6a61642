"""Running users' code safely: one program at a time, with its errors pinned to its own lines."""

import linecache
import os
import random
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

import numpy as np
import torch

from causalbrl.errors import CausalBRLError, ModelError

LOCK = threading.RLock()  # Pyro's handlers and torch's generator belong to the whole process
_LIBRARIES = ("torch", "pyro", "numpy", "contextlib", "causalbrl")

if hasattr(os, "register_at_fork"):  # a child would wait for ever on the threads it did not inherit
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")


def user_line() -> str:
    """Where the running program is, as the start of a message."""
    return _first_user_line(traceback.walk_stack(sys._getframe()))


def refusal(reason: str) -> ModelError:
    """An error that quotes the line the user's program has reached."""
    return ModelError(f"{reason}{user_line()}")


def as_model_error(error: Exception, context: str) -> CausalBRLError:
    """Restate a crash in the user's program, with what it was given and where it was."""
    if isinstance(error, CausalBRLError):
        return error
    line = _first_user_line(reversed(list(traceback.walk_tb(error.__traceback__))))
    summary = " ".join(str(error).split())[:300]
    restated = ModelError(f"{context} raised {type(error).__name__}: {summary}{line}")
    restated.__cause__ = error
    return restated


def _first_user_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    for frame, number in frames:
        module = module_of(frame)
        if module.partition(".")[0] not in _LIBRARIES or module.startswith("causalbrl.models"):
            path = frame.f_code.co_filename
            return (
                f'\n  File "{path}", line {number}\n    {linecache.getline(path, number).strip()}'
            )
    return ""


@contextmanager
def only_declared_randomness() -> Iterator[None]:
    """Refuse a program that draws from a global generator, which no trace would show."""
    with LOCK:
        before = _generator_states()
        yield
        for name, state in _generator_states().items():
            if state != before[name]:
                raise ModelError(
                    f"The program draws random numbers from {name} directly. Make every draw a "
                    "pyro.sample site, so that its probabilities can be read."
                )


def _generator_states() -> dict[str, object]:
    _, words, *rest = np.random.get_state()  # noqa: NPY002 (the global one is the point)
    return {
        "torch": torch.get_rng_state().numpy().tobytes(),
        "numpy.random": (np.asarray(words).tobytes(), rest),
        "the random module": random.getstate(),
    }


@contextmanager
def seeded(generator: np.random.Generator) -> Iterator[None]:
    """Let torch draw reproducibly, then put its global generator back."""
    with LOCK, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(generator.integers(2**63)))
        yield
