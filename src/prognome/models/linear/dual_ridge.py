"""Ridge regression from a people-by-people Gram matrix, for one penalty or a whole path."""

from typing import NamedTuple

import numpy as np

from prognome.compiled import summing_kernel
from prognome.data.algebra import add_gram, solve_positive, tridiagonalise
from prognome.prepare.basic_steps import residuals_from

# A path only ranks penalties, so its residuals need not be smaller than this share of the target.
PATH_TOLERANCE = 1e-3


def with_constant(confounds: np.ndarray) -> np.ndarray:
    """Put a constant column of length one before some others."""
    return np.column_stack([np.full(len(confounds), len(confounds) ** -0.5), confounds])


class Split(NamedTuple):
    """An inner fold, with the unpenalised terms (intercept and confounds) refitted on its own.

    Residuals taken once on the whole training set would tie each held-out person to the others,
    and the smallest penalty would win by exploiting that.
    """

    train: np.ndarray
    test: np.ndarray
    basis: np.ndarray
    basis_on_test: np.ndarray

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray, confounds: np.ndarray) -> "Split":
        """Build a split from row numbers and the training set's confound columns."""
        design = with_constant(confounds)
        left, sizes, right = np.linalg.svd(design[train], full_matrices=False)
        kept = sizes > 1e-6 * sizes[0]
        return cls(train, test, left[:, kept], design[test] @ right[kept].T / sizes[kept])

    @classmethod
    def without(cls, is_test: np.ndarray, confounds: np.ndarray) -> "Split":
        """Build the split that holds out the people marked."""
        return cls.of(np.flatnonzero(~is_test), np.flatnonzero(is_test), confounds)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Return the training part's values, without the unpenalised terms."""
        return residuals_from(self.basis, values[self.train])

    def errors(self, unexplained: np.ndarray) -> np.ndarray:
        """Return the test part's errors once the unpenalised terms have taken their share."""
        basis = np.zeros((self.basis.shape[1], len(unexplained)), unexplained.dtype)
        basis[:, self.train] = self.basis.T
        share = self.basis_on_test.astype(basis.dtype) @ (basis @ unexplained)
        return np.asarray(unexplained[self.test] - share)


def squared_errors(
    gram: np.ndarray, y: np.ndarray, split: Split, penalties: np.ndarray
) -> np.ndarray:
    """Sum the test part's squared errors at each penalty."""
    return np.square(split.errors(y)[:, None] - explained(gram, y, split, penalties)).sum(axis=0)


def explained(gram: np.ndarray, y: np.ndarray, split: Split, penalties: np.ndarray) -> np.ndarray:
    """Return what the edges add to the test part's predictions, at each penalty."""
    target = split.residuals(y)
    size = np.linalg.norm(target)
    added = np.zeros((len(split.test), len(penalties)))
    finite = np.isfinite(penalties)
    # Rescaling keeps float32 clear of overflow and underflow, whatever the units.
    unit = np.trace(gram, dtype=np.float64) / len(gram)
    if size > 0 and unit > 0 and finite.any():
        basis = np.ascontiguousarray(split.basis.T, gram.dtype)
        vectors, diagonal, off_diagonal = _lanczos(
            gram, split.train, 1 / unit, basis, target / size, penalties.min() / unit
        )
        mixtures = _solve_shifted(diagonal, off_diagonal, penalties[finite] / unit)
        mixtures[np.abs(mixtures) < 1e-20] = 0  # subnormal numbers are a hundred times slower
        duals = np.zeros((len(y), finite.sum()), gram.dtype)
        duals[split.train] = vectors.T @ mixtures.astype(gram.dtype)
        added[:, finite] = (split.errors(gram) @ duals).astype(np.float64) * (size / unit)
    return added


def solve(gram: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    """Return the dual coefficients for a centred Gram matrix and one penalty."""
    system = gram.astype(np.float64)
    system.flat[:: len(y) + 1] += penalty
    return solve_positive(system, y - y.mean())


def leave_one_out(
    gram: np.ndarray, y: np.ndarray, confounds: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Return each penalty's exact leave-one-out errors, with the unpenalised terms refitted.

    A tridiagonal form serves every penalty as eigenvectors would, at under half their cost.
    """
    basis = with_constant(confounds)
    unit = np.trace(gram, dtype=np.float64) / len(gram)
    # The Gram matrix is zero along the basis, where its inverse would drown the rest in rounding.
    rotation = add_gram(gram / gram.dtype.type(unit), [basis.astype(gram.dtype)])
    diagonal, off_diagonal = tridiagonalise(rotation)
    target = rotation @ residuals_from(basis, y).astype(gram.dtype)
    shifts, leverage = penalties / unit, np.square(basis).sum(axis=1)
    duals, inverses = _inverse_parts(rotation, diagonal, off_diagonal, target, shifts)
    # Someone alone at their level of a confound cannot be left out.
    inverses = np.where(
        leverage < 1 - 1e-6, inverses - np.outer(1 / (1 + shifts), leverage), np.inf
    )
    return np.asarray(duals / inverses)


@summing_kernel
def _inverse_parts(
    rotation: np.ndarray,
    diagonal: np.ndarray,
    off_diagonal: np.ndarray,
    target: np.ndarray,
    shifts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each M = Q' (T + shift I)⁻¹ Q, return M Q' target and M's diagonal, by T's LDL' form."""
    n = len(diagonal)
    duals, inverses, row = np.zeros((len(shifts), n)), np.zeros((len(shifts), n)), np.zeros(n)
    for column in range(len(shifts)):
        dual, inverse, pivot, along = duals[column], inverses[column], 1.0, 0.0
        for k in range(n):
            ratio, source = off_diagonal[k] / pivot, rotation[k]
            pivot = diagonal[k] + shifts[column] - ratio * off_diagonal[k]
            along, weight = target[k] - ratio * along, 1 / pivot
            for i in range(n):
                row[i] = entry = source[i] - ratio * row[i]
                dual[i] += entry * (along * weight)
                inverse[i] += entry * entry * weight
    return duals, inverses


@summing_kernel
def _remove(vector: np.ndarray, directions: np.ndarray) -> None:
    """Subtract from a vector its parts along some orthonormal directions."""
    for k in range(len(directions)):
        part = vector.dtype.type(0)
        for i in range(len(vector)):
            part += directions[k, i] * vector[i]
        for i in range(len(vector)):
            vector[i] -= part * directions[k, i]


@summing_kernel
def _multiply(triangle: np.ndarray, vector: np.ndarray, product: np.ndarray) -> None:
    """Multiply by a symmetric matrix stored as its packed lower triangle."""
    start = 0
    for i in range(len(vector)):
        row, pivot = triangle[start : start + i], vector[i]
        total = triangle[start + i] * pivot
        for j in range(i):
            total += row[j] * vector[j]
            product[j] += row[j] * pivot
        product[i] = total
        start += i + 1


@summing_kernel
def _lanczos(
    gram: np.ndarray,
    rows: np.ndarray,
    scale: float,
    basis: np.ndarray,
    start: np.ndarray,
    least_penalty: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tridiagonalise ``scale * gram[rows, rows]`` outside ``basis``, from a unit vector.

    One Krylov space serves every penalty. It grows until the least penalty has converged, which
    takes some tens of products where an eigendecomposition would cost as much as a thousand.
    """
    n = len(rows)
    triangle = np.empty(n * (n + 1) // 2, gram.dtype)
    for i in range(n):
        source, row = gram[rows[i]], triangle[i * (i + 1) // 2 :]
        for j in range(i + 1):
            row[j] = source[np.uint64(rows[j])] * scale
    vectors = np.empty((n + 1, n), gram.dtype)
    diagonal, off_diagonal = np.empty(n), np.zeros(n + 1)
    for i in range(n):
        vectors[0, i] = start[i]
    pivot, residual, steps = 1.0, 1.0, 0
    while steps < n and residual > PATH_TOLERANCE:
        current, following = vectors[steps], vectors[steps + 1]
        _multiply(triangle, current, following)
        along, square = 0.0, 0.0
        for i in range(n):
            along += following[i] * current[i]
        _remove(following, vectors[max(steps - 1, 0) : steps + 1])
        _remove(following, vectors[: steps + 1])
        _remove(following, basis)
        for i in range(n):
            square += following[i] * following[i]
        pivot = along + least_penalty - off_diagonal[steps] ** 2 / pivot
        diagonal[steps], off_diagonal[steps + 1] = along, np.sqrt(square)
        residual *= np.sqrt(square) / abs(pivot)
        for i in range(n):
            following[i] /= off_diagonal[steps + 1]
        steps += 1
    return vectors[:steps], diagonal[:steps], off_diagonal[:steps]


@summing_kernel
def _solve_shifted(
    diagonal: np.ndarray, off_diagonal: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """Solve (T + shift I) x = e1 for each shift; ``off_diagonal[k]`` joins rows k - 1 and k."""
    size = len(diagonal)
    solution, pivots = np.empty((size, len(shifts))), np.empty(size)
    for column in range(len(shifts)):
        x = solution[:, column]
        pivots[0], x[0] = diagonal[0] + shifts[column], 1.0
        for k in range(1, size):
            ratio = off_diagonal[k] / pivots[k - 1]
            pivots[k] = diagonal[k] + shifts[column] - ratio * off_diagonal[k]
            x[k] = -ratio * x[k - 1]
        x[size - 1] /= pivots[size - 1]
        for k in range(size - 2, -1, -1):
            x[k] = (x[k] - off_diagonal[k + 1] * x[k + 1]) / pivots[k]
    return solution
