"""The one way kernels are compiled."""

from collections.abc import Callable
from functools import partial, singledispatch
from importlib import import_module
from typing import Any, Protocol, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from causalbrl.numerics.inlining import InlineOnly
from causalbrl.numerics.kernel_cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])
signed: Any = np.int64  # in a kernel, int() leaves an unsigned number unsigned
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},  # fused multiply-add, and no other liberty
    "forceinline": True,
    "_nrt": False,
    "no_cfunc_wrapper": True,  # nothing calls from C, and it would double the time to compile
}
_INNER = _OPTIONS | {"pipeline_class": InlineOnly}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL.

    Kernels allocate nothing: callers own every array. That lets Numba drop its reference
    counting, which otherwise costs more than the arithmetic when tables pass between kernels.
    """
    compiled = numba.njit(function, **_OPTIONS)
    compiled._cache = cache_for(function)
    return cast(Function, compiled)


def inner_kernel(function: Function) -> Function:
    """A kernel that is built into those that call it. Called from Python, it is plain Python."""
    return cast(Function, register_jitable(**_INNER)(function))


class GenericKernel(Protocol):
    def __call__(self, *arguments: Any) -> Any: ...

    def register(self, body: Function) -> Function: ...


def generic_kernel(default: Callable[..., Any]) -> GenericKernel:
    """An inner kernel whose body is chosen, when compiling, by its first argument's class.

    That argument is a NamedTuple, and `@name.register` adds the body for another such class. Only
    the bodies that a program uses are compiled.
    """
    bodies = singledispatch(default)

    def body(*types: Any) -> Any:
        return bodies.dispatch(types[0].instance_class)

    overload(bodies, jit_options=dict(_INNER), strict=False)(body)
    return cast(GenericKernel, bodies)


class Bound:
    """A kernel with its first arguments fixed, for calls that are made one step at a time.

    Numba takes microseconds to work out the types of tuples of arrays. `call` skips that, so its
    own arguments must always have the types that they had the first time.
    """

    def __init__(self, function: Callable[..., Any], *fixed: Any) -> None:
        self.function: Any = function
        self.fixed = fixed
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *rest: Any) -> Any:
        compiled = self.function.compile(tuple(map(numba.typeof, (*self.fixed, *rest))))
        self.call = partial(compiled, *self.fixed)
        return self.call(*rest)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebound, (self.function.__module__, self.function.__name__, *self.fixed)


def _rebound(module: str, name: str, *fixed: Any) -> Bound:
    """By name, because Numba would pickle the kernel's code and lose its cache."""
    return Bound(getattr(import_module(module), name), *fixed)
