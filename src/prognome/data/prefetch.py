"""Ask memory early for a column that will be read soon. Scattered columns otherwise stall."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from prognome.compiled import inline_kernel, intrinsic

_LINE_BYTES, _MOST_BYTES = 64, 4096


@intrinsic
def _touch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer, flag = cgutils.voidptr_t, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # To read, into the second cache, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(2), flag(1)])
        return context.get_dummy_value()

    return types.void(types.uintp), generate


@inline_kernel
def prefetch(lines: np.ndarray, number: int) -> None:
    """Start on one row of a row-major array. Past a page, the processor follows by itself."""
    start = np.intp(lines.ctypes.data) + number * lines.strides[0]
    for offset in range(0, min(lines.strides[0], _MOST_BYTES), _LINE_BYTES):
        _touch(start + offset)
