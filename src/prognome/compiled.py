"""The one way that functions are compiled.

Kernels are serial and release the GIL; work items supply the parallelism.
"""

import ast
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])
# Callers do not pass the first argument of an intrinsic, which a type checker cannot know.
intrinsic: Callable[..., Callable[..., Any]] = numba.extending.intrinsic


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def compile_function(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # no writable cache folder
            compiled._cache = _KernelCache(function)
        return cast(Function, compiled)

    return compile_function


kernel = _compiler()
# For a function that allocates nothing, so that it need not count array references.
bare_kernel = _compiler(_nrt=False)
# For one that is compiled into the bare kernels that call it.
inline_kernel = _compiler(inline="always", _nrt=False)
# For one whose sums may be reordered for SIMD. NaN keeps its meaning.
summing_kernel = _compiler(fastmath={"reassoc", "contract"})


class _KernelCache(FunctionCache):
    """Numba watches only a kernel's file, yet compiles in kernels and constants from others.

    It also names cache files by line number, which leaves old ones behind after an edit.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
        name = name.replace("<locals>.", "")  # Windows forbids these signs
        self._cache_file = _CacheFile(self.cache_path, name, _digest(function.__module__))


class _CacheFile(IndexDataCacheFile):
    def _load_index(self) -> Any:
        # Numba unpickles an old index before it sees that it is stale, and a type may have gone.
        with suppress(AttributeError, ImportError):
            return super()._load_index()
        return {}


@cache
def _digest(module: str) -> str:
    """Digest a module's source with all that it imports from its package, however indirectly."""
    package, digest, modules = module.partition(".")[0], hashlib.sha256(), [module]
    for name in modules:  # grows as imports are found
        source = Path(str(sys.modules[name].__file__)).read_bytes()
        digest.update(source)
        for imported in _imports(source, sys.modules[name].__package__):
            is_module = imported in sys.modules and imported.partition(".")[0] == package
            if is_module and imported not in modules:
                modules.append(imported)
    return digest.hexdigest()


@cache
def _imports(source: bytes, package: str | None) -> list[str]:
    """Return the full name of everything that a file imports at its top level."""
    names: list[str] = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            names += (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            origin = resolve_name("." * statement.level + (statement.module or ""), package)
            names += [origin, *(f"{origin}.{alias.name}" for alias in statement.names)]
    return names
