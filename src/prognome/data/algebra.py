"""BLAS and LAPACK in place. NumPy's wrappers copy, and SciPy's keep other threads waiting."""

import ctypes
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import cython_blas, eigh

from prognome.compiled import bare_kernel

_WORK_COLUMNS, _TILE = 32, 32


def add_gram(gram: np.ndarray, chunks: Iterable[np.ndarray]) -> np.ndarray:
    """Add ``chunk @ chunk.T`` for each chunk to a symmetric, row-major matrix of their type."""
    n, changed = len(gram), False
    for chunk in chunks:
        width, changed = chunk.shape[1], True
        if chunk.flags.f_contiguous:
            _call("syrk", gram, "U", "N", n, width, 1.0, chunk, n, 1.0, gram, n)
        else:
            chunk = np.ascontiguousarray(chunk)
            _call("syrk", gram, "U", "T", n, width, 1.0, chunk, width, 1.0, gram, n)
    if changed:
        _mirror(gram)
    return gram


def solve_positive(system: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Solve a positive definite system for a vector, or for each row of a matrix. It is used up."""
    n, status = len(system), np.zeros(1, np.intc)
    solution = np.array(values, system.dtype, order="C")
    _call("posv", system, "L", n, solution.size // n, system, n, solution, n, status)
    if status[0]:
        raise np.linalg.LinAlgError("The system is not positive definite.")
    return solution


def solve_leading(system: np.ndarray, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Solve, in a row for each size, the first so many equations of a positive definite system.

    The first rows of a Cholesky factor are their factor, so one serves all. It is used up.
    """
    n, status, forward = len(system), np.zeros(1, np.intc), np.array(values, system.dtype)
    _call("potrf", system, "L", n, system, n, status)
    if status[0]:
        raise np.linalg.LinAlgError("The system is not positive definite.")
    _call("trsv", system, "L", "N", "N", n, system, n, forward, 1)
    solutions = forward * (np.arange(n) < sizes[:, None])
    _call("trsm", system, "L", "L", "T", "N", n, len(sizes), 1.0, system, n, solutions, n)
    return np.asarray(solutions)


def tridiagonalise(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Overwrite a symmetric matrix with rows Q that make ``Q @ matrix @ Q.T`` tridiagonal.

    Return the diagonal, and the entries beside it: ``off_diagonal[k]`` joins rows k - 1 and k.
    """
    n, status = len(matrix), np.zeros(1, np.intc)
    diagonal, off_diagonal, turns = np.zeros((3, n), matrix.dtype)
    work = np.empty(_WORK_COLUMNS * n, matrix.dtype)
    scratch = turns, work, len(work), status
    _call("sytrd", matrix, "L", n, matrix, n, diagonal, off_diagonal[1:], *scratch)
    _call("orgtr", matrix, "L", n, matrix, n, *scratch)
    return diagonal.astype(np.float64), off_diagonal.astype(np.float64)


def eigen(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a symmetric matrix's eigenvalues, and its eigenvectors in columns. It is used up."""
    n, status = len(matrix), np.zeros(1, np.intc)
    matrix, values = np.ascontiguousarray(matrix), np.empty(n, matrix.dtype)
    work = np.empty(2 * n * (n + _WORK_COLUMNS) + 1, matrix.dtype)
    counts = np.empty(5 * n + 3, np.intc)
    if len(work) >= 2**31:  # beyond what LAPACK's integers can count
        return eigh(matrix, overwrite_a=True, driver="evr")
    scratch = work, len(work), counts, len(counts), status
    _call("syevd", matrix, "V", "L", n, matrix, n, values, *scratch)
    if status[0]:
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    return values, matrix.T


def orthonormal(terms: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span the centred terms."""
    centred = terms - terms.mean(axis=0)
    sizes = np.linalg.norm(centred, axis=0)
    varies = sizes > 1e-9 * np.linalg.norm(terms, axis=0)
    left, spreads, _ = np.linalg.svd(centred[:, varies] / sizes[varies], full_matrices=False)
    return np.asarray(left[:, spreads > 1e-7])


def whitening(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre of columns of like size, and a matrix that then makes them orthonormal."""
    centre = columns.mean(axis=0)
    _, sizes, right = np.linalg.svd(columns - centre, full_matrices=False)
    kept = sizes > 1e-7 * sizes.max(initial=1.0)
    return centre, right[kept].T / sizes[kept]


def _call(name: str, like: np.ndarray, *arguments: np.ndarray | str | int | float) -> None:
    """Call the routine for one array's type. Fortran takes everything by reference."""
    prefix, real = ("s", ctypes.c_float) if like.dtype == np.float32 else ("d", ctypes.c_double)
    references: list[object] = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            if value.dtype.kind == "f" and (value.dtype != like.dtype or not value.flags.forc):
                raise TypeError(f"{name} needs contiguous arrays of one type")
            references.append(value.ctypes.data)
        elif isinstance(value, str):
            references.append(value.encode())
        else:
            number = ctypes.c_int(value) if isinstance(value, int) else real(value)
            references.append(ctypes.byref(number))
    _routine(prefix + name, len(references))(*references)


@cache
def _routine(name: str, n_arguments: int) -> Any:
    library = "blas" if name in cython_blas.__pyx_capi__ else "lapack"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


@bare_kernel
def _mirror(matrix: np.ndarray) -> None:
    """Copy the lower triangle to the upper, in tiles that stay in cache."""
    n = len(matrix)
    for top in range(0, n, _TILE):
        for left in range(top, n, _TILE):
            for i in range(np.uint64(top), np.uint64(min(top + _TILE, n))):
                for j in range(np.uint64(max(left, int(i))), np.uint64(min(left + _TILE, n))):
                    matrix[i, j] = matrix[j, i]
