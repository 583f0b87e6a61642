"""Follow a prior's unknown probabilities from their sites to the choices that use them.

Each unknown is replaced by a *marker*: a negative whole number, which no probability is. Indexing,
stacking and the like carry markers along unharmed, so the probabilities of a choice spell out
which unknowns it uses. Any operation that would compute with a marker is refused, because the
posterior would not be a Dirichlet.
"""

import sys
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from causalbrl.errors import ModelError
from causalbrl.numerics.arrays import Array, Bools, Ints
from causalbrl.tracing.batching import map_tensors, tensors_in
from causalbrl.tracing.session import module_of, refusal

MOST_ENTRIES = 2**23 - 1  # markers must survive float32

_MOVES = frozenset(
    [
        "__getitem__",
        "__setitem__",
        "index_select",
        "gather",
        "take",
        "take_along_dim",
        "select",
        "narrow",
        "unbind",
        "split",
        "chunk",
        "stack",
        "cat",
        "concat",
        "concatenate",
        "hstack",
        "vstack",
        "column_stack",
        "reshape",
        "reshape_as",
        "view",
        "view_as",
        "flatten",
        "unflatten",
        "ravel",
        "squeeze",
        "unsqueeze",
        "expand",
        "expand_as",
        "broadcast_to",
        "broadcast_tensors",
        "repeat",
        "repeat_interleave",
        "tile",
        "permute",
        "transpose",
        "swapaxes",
        "movedim",
        "t",
        "T",
        "mT",
        "flip",
        "roll",
        "pad",
        "where",
        "masked_fill",
        "scatter",
        "scatter_",
        "index_put",
        "index_put_",
        "index_copy",
        "clone",
        "contiguous",
        "detach",
        "data",
        "tensor",
        "as_tensor",
        "float",
        "double",
        "cpu",
        "to",
        "type_as",
        "atleast_1d",
        "atleast_2d",
        "__iter__",
    ]
)
_IGNORES_VALUES = frozenset(
    [
        "shape",
        "size",
        "dim",
        "ndim",
        "ndimension",
        "numel",
        "__len__",
        "dtype",
        "device",
        "is_floating_point",
        "requires_grad",
        "is_sparse",
        "layout",
        "_base",
        "zeros_like",
        "ones_like",
        "full_like",
        "new_zeros",
        "new_ones",
        "new_full",
    ]
)
_SUMS = frozenset({"add", "add_", "__radd__"})
_PRODUCTS = frozenset({"mul", "mul_", "__rmul__"})
_DIFFERENCES = frozenset({"sub", "__rsub__", "rsub"})


def markers(entries: Ints, dtype: torch.dtype) -> torch.Tensor:
    """Entry e is −(2e + 1), and one minus it is −(2e + 2)."""
    return _marked(torch.as_tensor(-(2 * entries + 1)).to(dtype))


def read_markers(values: Array) -> tuple[Ints, Bools]:
    """Each value's entry (−1 for a known number), and whether it is one minus that entry."""
    code = np.where(values < 0, -values - 1, -2).astype(np.int64)
    return code // 2, code % 2 == 1


def is_marked(tensor: torch.Tensor) -> bool:
    return getattr(tensor, "_causalbrl_marked", False)


def _marked(tensor: torch.Tensor) -> torch.Tensor:
    tensor._causalbrl_marked = True  # type: ignore[attr-defined]
    return tensor


def not_conjugate(cause: str) -> ModelError:
    return refusal(
        f"The prior is not conjugate: {cause}. An unknown probability must reach a Bernoulli or "
        "Categorical unchanged; it may be indexed, stacked, reshaped, chosen by `if` or "
        "torch.where, or taken from 1. To combine chances, sample each event in turn."
    )


class Router(TorchFunctionMode):
    """Lets markers move, and refuses to compute with them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not any(map(is_marked, tensors_in((args, kwargs) if kwargs else args))):
            return func(*args, **kwargs)
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        if name in _IGNORES_VALUES or (name in ("to", "type_as") and not is_marked(args[0])):
            return func(*args, **kwargs)
        caller = module_of(sys._getframe(1))
        if name not in _MOVES and caller.startswith(("torch.distributions", "pyro.distributions")):
            return _inside_distribution(caller, name, func, args, kwargs)
        if name in _MOVES:
            result = func(*args, **kwargs)
        elif name in _SUMS | _PRODUCTS | _DIFFERENCES and len(args) == 2 and not kwargs:
            result = _arithmetic(name, func, *args)
        else:
            raise not_conjugate(f"it applies `{name.strip('_')}` to an unknown probability")
        for tensor in tensors_in([args[0] if name == "__setitem__" else result]):
            if tensor.dtype not in (torch.float32, torch.float64):
                raise not_conjugate(f"it converts an unknown probability to {tensor.dtype}")
            _marked(tensor)
        return result


def _inside_distribution(caller: str, name: str, func: Any, args: Any, kwargs: Any) -> Any:
    """Torch validates a distribution's arguments, and Categorical normalises them."""
    if caller == "torch.distributions.categorical" and name == "div":
        return args[0]
    if caller == "torch.distributions.categorical" and name == "sum":
        return 1.0
    if name == "logsumexp":
        raise not_conjugate("it uses an unknown probability as logits")

    def stand_in(tensor: torch.Tensor) -> torch.Tensor:
        uniform = 1 / tensor.shape[-1] if tensor.dim() else 0.5
        return (
            torch.full(tensor.shape, uniform, dtype=tensor.dtype) if is_marked(tensor) else tensor
        )

    is_check = caller.endswith(".constraints") or caller == "torch.distributions.categorical"
    if not is_check or name == "sub":
        raise not_conjugate("an unknown probability is the parameter of another distribution")
    return func(*map_tensors(stand_in, args), **kwargs)


def _arithmetic(name: str, func: Any, first: Any, second: Any) -> torch.Tensor:
    """The arithmetic that only moves markers: 1 − p, p·0, p·1 and p + 0."""
    left, right = torch.as_tensor(first), torch.as_tensor(second)
    if name in ("__rsub__", "rsub"):
        left, right = right, left
    left_unknown, right_unknown = (left < 0) & is_marked(left), (right < 0) & is_marked(right)
    if name in _DIFFERENCES:
        harmless = (~left_unknown | (right == 0)) & (~right_unknown | (left == 1))
        cause = "it subtracts with an unknown probability, other than as 1 - p"
    elif name in _SUMS:
        harmless = (~left_unknown | (right == 0)) & (~right_unknown | (left == 0))
        cause = "it adds an unknown probability to another number"
    else:
        harmless = ~left_unknown | (right == 0) | (right == 1)
        harmless = harmless & (~right_unknown | (left == 0) | (left == 1))
        cause = "it multiplies an unknown probability by another number"
    if not harmless.all():
        raise not_conjugate(cause)
    result = func(first, second)
    if name in _DIFFERENCES:
        complement = torch.where(right % 2 == 1, right - 1, right + 1)
        result = torch.where(right_unknown, complement.to(result.dtype), result)
    return result
