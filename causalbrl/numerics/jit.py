"""The one way kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL.

    Kernels allocate nothing: callers own every array. That lets Numba drop its reference
    counting, which otherwise costs more than the arithmetic when tables pass between kernels.
    """
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False, forceinline=True, fastmath={"contract"})
    return cast(Function, compile_(function))
