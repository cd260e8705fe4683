"""Sixteen float32 values that compiled code keeps in registers and works on at once.

Numba vectorises only plain loops over memory. LLVM maps this type to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from prognome.compiled import intrinsic

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _operation(
    result: types.Type, casts: tuple[Any, ...], emit: Callable[..., Any]
) -> tuple[Any, Callable[..., Any]]:
    """Pair a signature with code that takes the builder and the values, arrays as pointers."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(casts, arguments, strict=True)
        ]
        emitted = emit(builder, *values)
        return context.get_dummy_value() if result is types.void else emitted

    return result(*casts), generate


def _address(builder: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Read lanes from a flat float32 array."""
    return _operation(
        _LANES, (array, types.intp), lambda b, *place: b.load(_address(b, *place), align=4)
    )


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write lanes to a flat float32 array."""
    return _operation(
        types.void,
        (array, types.intp, _LANES),
        lambda b, data, at, value: b.store(value, _address(b, data, at), align=4),
    )


@intrinsic
def every(_: Any, number: Any) -> Any:
    """Put one number in every lane."""

    def emit(builder: Any, value: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _operation(_LANES, (types.float32,), emit)


@intrinsic
def if_above(_: Any, value: Any, bar: Any, then: Any, otherwise: Any) -> Any:
    """Choose lane by lane. NaN is above nothing."""
    return _operation(
        _LANES, (_LANES,) * 4, lambda b, x, y, *both: b.select(b.fcmp_ordered(">", x, y), *both)
    )


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, x: Any, y: Any) -> Any:
        return _operation(_LANES, (_LANES,) * 2, lambda b, *both: getattr(b, instruction)(*both))

    overload(symbol)(lambda x, y: (lambda x, y: apply(x, y)) if x == y == _LANES else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
