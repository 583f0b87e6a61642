"""Run a function written for one case on many cases at once, plain Python included.

`torch.vmap` gives tensor code its one-case meaning, so a stray `.sum()` cannot mix cases. When
the code needs a concrete value (an `if`, `int(x)`, a list index), the batch splits by that value
and each part runs again with it filled in. The cost follows the number of branches, not of cases.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from causalbrl.numerics.arrays import Array, Ints, group_rows

FEWEST_TO_BATCH = 8
Script = dict[int, list[torch.Tensor]]  # operation number -> its batched arguments' values
# One case's tensors -> (anything that is the same along a branch, tensors)
Case = Callable[..., tuple[Any, Sequence[torch.Tensor]]]


class Interrupt(BaseException):
    """Leaves a user's program early. An `except Exception` there does not catch it."""


class _Split(Interrupt):
    def __init__(self, operation: int, tensors: list[torch.Tensor]) -> None:
        self.operation, self.tensors = operation, tensors


@dataclass(frozen=True)
class Branch:
    """The cases that took one way through the function, and what it returned or raised."""

    rows: Ints
    tag: Any
    arrays: list[Array]  # one row a case
    error: Exception | None = None


def is_batched(tensor: torch.Tensor) -> bool:
    return torch.func.debug_unwrap(tensor) is not tensor


def tensors_in(values: Iterable[Any]) -> list[torch.Tensor]:
    """In the order in which `map_tensors` meets them."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (tuple, list)):
            found += tensors_in(value)
        elif isinstance(value, dict):
            found += tensors_in(value.values())
        elif isinstance(value, slice):
            found += tensors_in((value.start, value.stop, value.step))
    return found


def map_tensors(change: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if type(value) in (tuple, list):
        return type(value)(map_tensors(change, part) for part in value)
    if isinstance(value, dict):
        return {key: map_tensors(change, part) for key, part in value.items()}
    if isinstance(value, slice):
        return slice(*map_tensors(change, (value.start, value.stop, value.step)))
    return value


class _Splitter(TorchFunctionMode):
    """Asks for a split at the first operation that vmap cannot do, and replays earlier splits."""

    def __init__(self, script: Script) -> None:
        self.script, self.operation = script, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.operation += 1
        kwargs = kwargs or {}
        if self.operation in self.script:
            values = iter(self.script[self.operation])
            args, kwargs = map_tensors(lambda old: _filled(old, next(values)), (args, kwargs))
            return func(*args, **kwargs)
        try:
            if func is torch.Tensor.__repr__ and is_batched(args[0]):
                raise RuntimeError("a batch prints differently from each of its cases")
            if func is torch.tensor and any(map(is_batched, tensors_in(args))):
                return _stacked(args[0]).to(dtype=kwargs.get("dtype"))
            return func(*args, **kwargs)
        except (RuntimeError, TypeError):
            tensors = tensors_in((args, kwargs))
            if not any(map(is_batched, tensors)):
                raise
            blank = torch.empty(0)
            raise _Split(self.operation, [t if is_batched(t) else blank for t in tensors]) from None


def _filled(tensor: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    return value.clone() if value.numel() and is_batched(tensor) else tensor


def _stacked(data: Any) -> torch.Tensor:
    """What `torch.tensor` makes of nested lists of scalars."""
    if not isinstance(data, tuple | list):
        return torch.as_tensor(data).clone()
    parts = [_stacked(part) for part in data]
    if any(isinstance(part, torch.Tensor) and part.dim() for part in data):
        raise TypeError("only scalars can be listed")
    return torch.stack(parts)


def run_cases(case: Case, inputs: Sequence[Array], rows: Ints) -> Iterator[Branch]:
    """Call `case` on the given rows of `inputs`, in as few calls as its branches allow."""
    pending: list[tuple[Ints, Script]] = [(rows, {})]
    while pending:
        rows, script = pending.pop()
        values = [array[rows] for array in inputs]
        varies = [len(rows) > 1 and bool((value != value[0]).any()) for value in values]
        if not any(varies):
            yield run_case(case, inputs, rows)
        elif len(rows) < FEWEST_TO_BATCH:
            yield from (run_case(case, inputs, row) for row in rows[:, None])
        else:
            try:
                tag, arrays = _run_batch(case, values, varies, script)
            except Exception:  # some case fails, or vmap does: halving finds out which
                pending += [(half, script) for half in np.array_split(rows, 2)[::-1]]
                continue
            if isinstance(tag, _Split):
                pending += _parts(rows, script, tag.operation, arrays)[::-1]
            else:
                yield Branch(rows, tag, arrays)


def merged(branches: Iterable[Branch]) -> list[Branch]:
    """Those that returned alike, as one. Their tags must be hashable."""
    alike: dict[Any, list[Branch]] = {}
    for branch in branches:
        shapes = tuple((array.shape[1:], array.dtype) for array in branch.arrays)
        alike.setdefault((branch.tag, shapes), []).append(branch)
    return [
        Branch(
            np.concatenate([branch.rows for branch in own]),
            own[0].tag,
            [np.concatenate(parts) for parts in zip(*(b.arrays for b in own), strict=True)],
        )
        if len(own) > 1
        else own[0]
        for own in alike.values()
    ]


def run_case(case: Case, inputs: Sequence[Array], rows: Ints) -> Branch:
    """Call `case` once, with no batching at all, for rows that hold the same values."""
    try:
        tag, tensors = case(*(torch.from_numpy(np.array(array[rows[0]])) for array in inputs))
    except Exception as error:
        return Branch(rows, None, [], error)
    arrays = [tensor.detach().numpy()[None] for tensor in tensors]
    if len(rows) > 1:
        arrays = [np.broadcast_to(array, (len(rows), *array.shape[1:])) for array in arrays]
    return Branch(rows, tag, arrays)


def _run_batch(
    case: Case, values: list[Array], varies: list[bool], script: Script
) -> tuple[Any, list[Array]]:
    tags = []

    def call(*tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        try:
            with _Splitter(script):
                tag, results = case(*tensors)
        except _Split as split:
            tag, results = split, split.tensors
        tags.append(tag)
        return (torch.empty(0), *results)  # vmap wants at least one result

    tensors = [
        torch.from_numpy(value if varying else np.array(value[0]))
        for value, varying in zip(values, varies, strict=True)
    ]
    results = torch.vmap(call, tuple(0 if varying else None for varying in varies))(*tensors)
    return tags[0], [result.detach().numpy() for result in results[1:]]


def _parts(
    rows: Ints, script: Script, operation: int, arrays: list[Array]
) -> list[tuple[Ints, Script]]:
    group, first = group_rows([array for array in arrays if array.size], len(rows))
    members = np.split(rows[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])
    return [
        (part, {**script, operation: [torch.from_numpy(np.array(array[at])) for array in arrays]})
        if len(part) >= FEWEST_TO_BATCH
        else (part, script)
        for part, at in zip(members, first, strict=True)
    ]
