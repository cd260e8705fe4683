"""The one way that functions are compiled.

Kernels are serial and release the GIL; tasks supply the parallelism. Numba's cache does not notice
a change in another file: after editing a kernel that others call, touch their files too.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numba.extending

Function = TypeVar("Function", bound=Callable[..., Any])
# Callers do not pass the first argument of an intrinsic, which a type checker cannot know.
intrinsic: Callable[..., Callable[..., Any]] = numba.extending.intrinsic


def kernel(function: Function) -> Function:
    """Compile a function."""
    return _compile(function)


def bare_kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, so that it need not count array references."""
    return _compile(function, _nrt=False)


def inline_kernel(function: Function) -> Function:
    """Compile a function into the bare kernels that call it."""
    return _compile(function, inline="always", _nrt=False)


def summing_kernel(function: Function) -> Function:
    """Compile a function whose sums may be reordered for SIMD. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract"})


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, numba.njit(**options)(function))
