"""Options in, and JSON and pictures out."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from causalbrl.errors import CausalBRLError
from causalbrl.records.sheets import as_label


def named(option: str, given: list[str]) -> dict[str, str]:
    """From repeats of an option that is written NAME=TEXT."""
    found: dict[str, str] = {}
    for name, sign, text in (own.partition("=") for own in given):
        if not (sign and name.strip() and text.strip()):
            raise CausalBRLError(
                f"Write {option} as NAME=VALUE, and not as {name + sign + text!r}."
            )
        if found.setdefault(name.strip(), text.strip()) != text.strip():
            raise CausalBRLError(f"{option} is given twice for {name.strip()!r}.")
    return found


def lists(option: str, given: list[str]) -> dict[str, Any]:
    """The same, where the text is values between commas."""
    return {
        name: [as_label(value.strip()) for value in text.split(",")]
        for name, text in named(option, given).items()
    }


def print_json(summary: Any) -> None:
    print(json.dumps(_finite(summary), default=str, allow_nan=False))


def _finite(part: Any) -> Any:
    """JSON has no infinity, so an unbounded end is null."""
    if isinstance(part, dict):
        return {key: _finite(value) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return [*map(_finite, part)]
    part = part.item() if isinstance(part, np.bool_ | np.number) else part
    return None if isinstance(part, float) and not math.isfinite(part) else part


def check_picture(path: Path | None) -> None:
    """Before the work, which may be long."""
    if path is not None and path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise CausalBRLError(f"--plot writes a .png, .pdf or .svg file, and not {path.name!r}.")
    if path is not None and not path.parent.is_dir():
        raise CausalBRLError(f"--plot cannot write {path}: there is no folder {path.parent}.")


@contextmanager
def picture(path: Path, width: float, *heights: float) -> Iterator[Any]:
    """Axes of these heights in inches, one above another, that are then saved."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, sum(heights)), layout="constrained")
    yield [
        own.subplots()
        for own in figure.subfigures(len(heights), 1, False, height_ratios=heights)[:, 0]
    ]
    figure.savefig(path, dpi=150, bbox_inches="tight")
