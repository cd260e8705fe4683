"""Everyone's features, their division into tasks, and what all folds share of them.

Products and logarithms rest on one or two people alone, so sharing them leaks nothing.
"""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, starmap
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse

from prognome.data.algebra import add_gram, eigen
from prognome.data.shapes import (
    MIN_NODES,
    above_diagonal,
    are_squares,
    count_nodes,
    kind_of_edges,
    likely_order,
    square,
)
from prognome.data.spaces import EdgeSpace, PredictorSpace, Space

# A correlation matrix is drawn this far toward the identity before its logarithm is taken.
SHRINKAGE = 0.3
MIXED_UNITS = "mixed units"
# Wide enough for BLAS to reach full speed, and small beside the features.
PRODUCT_WIDTH = 384
_PEOPLE_AT_ONCE = 32

Result = TypeVar("Result")


def matrix_logarithm(edges: np.ndarray) -> np.ndarray:
    """Return the edges of the logarithm of one person's shrunken correlations, from Fisher z.

    A missing edge counts as no correlation, and is missing in the result too.
    """
    n_nodes, missing = count_nodes(len(edges)), np.isnan(edges)
    shrunken = (1 - SHRINKAGE) * np.tanh(np.where(missing, 0, edges))
    values, vectors = eigen(square(shrunken, n_nodes, diagonal=1))
    # True correlations have no value below the shrinkage. Thresholded, partial or filled ones do,
    # and there the logarithm goes on along its tangent.
    logs = np.log(np.maximum(values, SHRINKAGE)) + np.minimum(values / SHRINKAGE - 1, 0)
    return np.where(missing, np.nan, ((vectors * logs) @ vectors.T)[above_diagonal(n_nodes)])


def log_counts(edges: np.ndarray) -> np.ndarray:
    """Return log(1 + x), which keeps a few thick tracts from outweighing all the others."""
    return np.asarray(np.log1p(np.maximum(edges, 0)))


LOGARITHMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "correlations": matrix_logarithm,
    "counts": log_counts,
}


@dataclass(frozen=True)
class Layout:
    """Each task's columns, what they hold, and two ways in which tasks belong together.

    Attributes
    ----------
    tasks : tuple of slice
    spaces : tuple of int
        Tasks with the same number have the same edges or voxels, and can stand in for each other.
    feature_sets : tuple of int
        Tasks with the same number are weighed as one. Only correlations share a set; its number is
        that of its first task.
    kinds : tuple of str
        "correlations", "counts" or "other" for edges, "mixed units" for a table, or else empty.
    holds_predictors : bool
        Whether the columns are clinical predictors, no two of which need share a unit.
    is_unnamed : bool
        Whether nothing says what the columns are, so that only their values can show their units.
    """

    tasks: tuple[slice, ...]
    spaces: tuple[int, ...] = (0,)
    feature_sets: tuple[int, ...] = (0,)
    kinds: tuple[str, ...] = ()
    holds_predictors: bool = False
    is_unnamed: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "kinds", self.kinds or ("",) * len(self.tasks))

    @classmethod
    def whole(cls, n_features: int) -> "Layout":
        """Make all columns one task."""
        return cls((slice(0, n_features),), is_unnamed=True)

    @classmethod
    def of(cls, named: Mapping[str, Space], X: np.ndarray) -> "Layout":
        """Read it from some spaces, and from the features where those leave their kind open.

        A plain array that has the width of a connectome is taken for one, unless its values show
        another order, in which its matrix logarithm would be that of scrambled edges.
        """
        if not (spaces := list(named.values())):
            is_edges = count_nodes(X.shape[1]) >= MIN_NODES and likely_order(X) != "tril"
            is_edges = is_edges and not are_squares(X)
            return replace(cls.whole(X.shape[1]), kinds=(kind_of_edges(X) if is_edges else "",))
        tasks = adjoining(space.size for space in spaces)
        kinds = tuple(_kind(space, X[:, task]) for space, task in zip(spaces, tasks, strict=True))
        alike = tuple([each.unlike(other) for other in spaces].index(None) for each in spaces)
        return cls(tasks, alike, _sets(kinds), kinds, isinstance(spaces[0], PredictorSpace))

    def of_logarithms(self) -> tuple[list[slice], "Layout"]:
        """Return the columns of the tasks that have a logarithm, and the layout of those alone."""
        kept = [task for task, kind in enumerate(self.kinds) if kind in LOGARITHMS]
        sources, kinds = [self.tasks[at] for at in kept], tuple(self.kinds[at] for at in kept)
        tasks = adjoining(source.stop - source.start for source in sources)
        return sources, Layout(tasks, tuple(self.spaces[at] for at in kept), _sets(kinds), kinds)

    def by_column(self, by_task: np.ndarray) -> np.ndarray:
        """Repeat each task's value for all of its columns."""
        return np.repeat(by_task, [task.stop - task.start for task in self.tasks])

    @property
    def distinct_feature_sets(self) -> list[int]:
        """Each feature set's number, once."""
        return sorted(set(self.feature_sets))

    @property
    def separate_fits(self) -> str:
        """What it means to fit each feature set apart, for a methods section."""
        is_shared = len(self.distinct_feature_sets) < len(self.feature_sets)
        shared = " (the functional connectomes counted as one)" if is_shared else ""
        return f"separate regressions for each task or table{shared}"

    def in_feature_set(self, feature_set: int) -> np.ndarray:
        """Mark the columns of one feature set."""
        return self.by_column(np.equal(self.feature_sets, feature_set))


def adjoining(sizes: Iterable[int]) -> tuple[slice, ...]:
    """Return the columns of tasks that stand side by side."""
    return tuple(starmap(slice, pairwise(accumulate(sizes, initial=0))))


def _kind(space: Space, values: np.ndarray) -> str:
    if isinstance(space, EdgeSpace):
        if space.reading.sessions:  # a difference is neither correlations nor counts
            return "other"
        return space.reading.kind or kind_of_edges(values)
    return MIXED_UNITS if space.has_mixed_units else ""


def _sets(kinds: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(kinds.index(k) if k == "correlations" else task for task, k in enumerate(kinds))


def runs(columns: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """Cut an index array into consecutive pieces."""
    return (columns[start : start + width] for start in range(0, len(columns), width))


def evenly_spaced(columns: slice, most: int) -> slice:
    """Thin a task's columns to at most so many."""
    return slice(columns.start, columns.stop, max(-((columns.start - columns.stop) // most), 1))


class Memo:
    """Something that computes each of its derived values once, whichever thread asks first."""

    def __init__(self) -> None:
        self._remembered: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def remember(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return the value kept under a key, computing it if there is none."""
        if key not in self._remembered:
            with self._lock:
                if key not in self._remembered:
                    self._remembered[key] = compute()
        return cast(Result, self._remembered[key])


class FeatureMatrix(Memo):
    """People by features, with NaN if missing. Folds read it in chunks and never copy it whole.

    Each entry of :meth:`products` depends on its two people alone, so sharing it between folds
    carries nothing from held-out people into training.
    """

    def __init__(self, values: np.ndarray, layout: Layout | None = None) -> None:
        super().__init__()
        dtype = np.float64 if values.dtype == np.float64 else np.float32
        arrange = np.asfortranarray if values.flags.f_contiguous else np.ascontiguousarray
        self.values: np.ndarray = arrange(values, dtype)
        self.layout = layout or Layout.whole(values.shape[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return FeatureMatrix, (self.values, self.layout)

    def digest(self) -> str:
        """Return a hash of the values and their layout."""

        def compute() -> str:
            found = hashlib.sha256(repr((self.values.strides, self.layout)).encode())
            found.update(self.values.ravel("K").data)
            return found.hexdigest()

        return self.remember("digest", compute)

    def is_finite(self) -> bool:
        """Tell whether every value is a number."""
        return self.remember("finite", lambda: _all_finite(self.values))

    def found_finite(self) -> None:
        """Hear from a pass over all the values that it met only numbers."""
        self.remember("finite", lambda: True)

    def products(self, feature_set: int | None = None) -> np.ndarray:
        """Return the uncentred inner products of people, over all columns or one set of them.

        Missing values count as zero.
        """
        return self.remember(("products", feature_set), lambda: self._products(feature_set))

    def logarithms(self) -> "FeatureMatrix | None":
        """Return the logarithms of the tasks that have one, side by side."""
        return self.remember("logarithms", self._logarithms)

    def _logarithms(self) -> "FeatureMatrix | None":
        sources, layout = self.layout.of_logarithms()
        if not sources:
            return None
        logs = np.empty((len(self.values), layout.tasks[-1].stop), self.values.dtype, order="F")
        for source, task, kind in zip(sources, layout.tasks, layout.kinds, strict=True):
            for start in range(0, len(logs), _PEOPLE_AT_ONCE):
                part = slice(start, start + _PEOPLE_AT_ONCE)
                scans = np.ascontiguousarray(self.values[part, source])
                logs[part, task] = [LOGARITHMS[kind](scan) for scan in scans]
        return FeatureMatrix(logs, layout)

    def absent(self) -> np.ndarray:
        """Mark, people by tasks, the scans that are missing whole."""
        return self.remember("absent", self._absent)

    def missing(self) -> sparse.csr_array:
        """Mark, in a sparse people-by-features matrix, what is missing in scans that are there."""
        return self.remember("missing", self._missing)

    def missing_by_person(self) -> np.ndarray:
        """Count each person's missing values."""
        return np.diff(self.missing().indptr)

    def person_means(self, columns: slice) -> np.ndarray:
        """Average each person's known values in some columns; NaN if they have none."""
        sums, counts = np.zeros((2, len(self.values)))
        for chunk in self._chunks(columns):
            known = ~np.isnan(chunk)
            sums += chunk.sum(axis=1, where=known)
            counts += known.sum(axis=1)
        return sums / np.where(counts > 0, counts, np.nan)

    def take(self, rows: np.ndarray, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Copy some people's values, the missing ones too."""
        if self.values.flags.c_contiguous:
            return self.values[:, columns][rows]
        return self.values.T[columns].take(rows, axis=1).T

    def _products(self, feature_set: int | None) -> np.ndarray:
        tasks = zip(self.layout.tasks, self.layout.feature_sets, strict=True)
        chunks = (
            (chunk if self.is_finite() else np.nan_to_num(chunk)).astype(np.float64)
            for task, number in tasks
            if feature_set in (None, number)
            for chunk in self._chunks(task)
        )
        return add_gram(np.zeros((len(self.values),) * 2), chunks)

    def _missing(self) -> sparse.csr_array:
        if self.is_finite():
            return sparse.csr_array(self.values.shape, dtype=bool)
        marks = (
            chunk.shape if _all_finite(chunk) else np.isnan(chunk) & ~lacks[:, None]
            for task, lacks in zip(self.layout.tasks, self.absent().T, strict=True)
            for chunk in self._chunks(task)
        )
        parts = [sparse.csc_array(each, dtype=bool) for each in marks]
        return sparse.csr_array(sparse.hstack(parts))

    def _absent(self) -> np.ndarray:
        tasks = self.layout.tasks
        if len(tasks) == 1 or self.is_finite():
            return np.zeros((len(self.values), len(tasks)), dtype=bool)
        return np.isnan([np.fmax.reduce(self.values[:, task], axis=1) for task in tasks]).T

    def _chunks(self, columns: slice) -> Iterator[np.ndarray]:
        values = self.values[:, columns]
        for start in range(0, values.shape[1], PRODUCT_WIDTH):
            yield values[:, start : start + PRODUCT_WIDTH]


def _all_finite(values: np.ndarray) -> bool:
    with np.errstate(all="ignore"):  # BLAS reads a large matrix twice as fast as a plain sum
        return bool(np.isfinite(np.ones(len(values), values.dtype) @ values).all())
