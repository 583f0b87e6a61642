"""Eight floats that a kernel works on at once, in vector registers.

Numba vectorises only long loops by itself. LLVM splits these into whatever the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core.cgutils import get_or_insert_function

LANES = 8
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")
extending.register_model(_Lanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _address(context: Any, builder: Any, signature: Any, array: Any, at: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _shuffled(builder: Any, lanes: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(ir.IntType(32), LANES)(order))


def _larger(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """array[at : at + LANES], of a contiguous array of floats."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, signature, *given), align=8)

    return _lanes(types.float64[::1], types.intp), build


@intrinsic
def store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, signature, *given[:2]), align=8)

    return types.void(types.float64[::1], types.intp, _lanes), build


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """The same number in every lane."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), given[0], ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * LANES)

    return _lanes(types.float64), build


@intrinsic
def multiply_add(typing: Any, one: Any, other: Any, addend: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f64"
        return builder.call(get_or_insert_function(builder.module, kind, name), given)

    return _lanes(_lanes, _lanes, _lanes), build


@intrinsic
def larger(typing: Any, one: Any, other: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, _, given: _larger(builder, *given)


@intrinsic
def largest_lane(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        best = given[0]
        for gap in 4, 2, 1:
            best = _larger(builder, best, _shuffled(builder, best, [i ^ gap for i in range(LANES)]))
        return builder.extract_element(best, ir.IntType(32)(0))

    return types.float64(_lanes), build
