"""Polars waits for ever in a process that was forked after its threads had started."""

import os
import sys

is_polars_safe = True


def _note_fork() -> None:
    global is_polars_safe
    is_polars_safe = "polars" not in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
