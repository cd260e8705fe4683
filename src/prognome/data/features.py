"""Everyone's features, and the products of them that all folds share."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse

from prognome.data.algebra import add_gram
from prognome.data.forms import LOGARITHMS
from prognome.data.layout import Layout

# Wide enough for BLAS to reach full speed, and small beside the features.
PRODUCT_WIDTH = 384
_PEOPLE_AT_ONCE = 32

Result = TypeVar("Result")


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
    """People by features, with NaN for gaps. Folds read it in chunks and never copy it whole.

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

    def products(self, block: int | None = None) -> np.ndarray:
        """Return the uncentred inner products of people, over all columns or one block of them.

        Gaps count as zero.
        """
        return self.remember(("products", block), lambda: self._products(block))

    def logarithms(self) -> "FeatureMatrix | None":
        """Return the logarithms of the tasks that have one, side by side."""
        return self.remember("logarithms", self._logarithms)

    def _logarithms(self) -> "FeatureMatrix | None":
        sources, layout = self.layout.of_logarithms()
        if not sources:
            return None
        logs = np.empty((len(self.values), layout.tasks[-1].stop), self.values.dtype, order="F")
        for source, task, kind in zip(sources, layout.tasks, layout.kinds, strict=True):
            for rows in runs(np.arange(len(logs)), _PEOPLE_AT_ONCE):
                part = slice(rows[0], rows[-1] + 1)
                scans = np.ascontiguousarray(self.values[part, source])
                logs[part, task] = [LOGARITHMS[kind](scan) for scan in scans]
        return FeatureMatrix(logs, layout)

    def absent(self) -> np.ndarray:
        """Mark, people by tasks, the scans that are missing whole."""
        return self.remember("absent", self._absent)

    def gaps(self) -> sparse.csr_array:
        """Return a sparse people-by-features matrix that marks the gaps in scans that are there."""
        return self.remember("gaps", self._gaps)

    def gaps_by_person(self) -> np.ndarray:
        """Count each person's gaps."""
        return np.diff(self.gaps().indptr)

    def person_means(self, columns: slice) -> np.ndarray:
        """Average each person's known values in some columns; NaN if they have none."""
        sums, counts = np.zeros((2, len(self.values)))
        for chunk in self._chunks(columns):
            known = ~np.isnan(chunk)
            sums += chunk.sum(axis=1, where=known)
            counts += known.sum(axis=1)
        return sums / np.where(counts > 0, counts, np.nan)

    def take(self, rows: np.ndarray, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Copy some people's values, gaps and all."""
        if self.values.flags.c_contiguous:
            return self.values[:, columns][rows]
        return self.values.T[columns].take(rows, axis=1).T

    def _products(self, block: int | None) -> np.ndarray:
        tasks = zip(self.layout.tasks, self.layout.blocks, strict=True)
        chunks = (
            (chunk if self.is_finite() else np.nan_to_num(chunk)).astype(np.float64)
            for task, number in tasks
            if block in (None, number)
            for chunk in self._chunks(task)
        )
        return add_gram(np.zeros((len(self.values),) * 2), chunks)

    def _gaps(self) -> sparse.csr_array:
        if self.is_finite():
            return sparse.csr_array(self.values.shape, dtype=bool)
        parts = [
            sparse.csc_array(
                chunk.shape if _all_finite(chunk) else np.isnan(chunk) & ~lacks[:, None], dtype=bool
            )
            for task, lacks in zip(self.layout.tasks, self.absent().T, strict=True)
            for chunk in self._chunks(task)
        ]
        return sparse.csr_array(sparse.hstack(parts))

    def _absent(self) -> np.ndarray:
        tasks = self.layout.tasks
        if len(tasks) == 1 or self.is_finite():
            return np.zeros((len(self.values), len(tasks)), dtype=bool)
        return np.isnan([np.fmax.reduce(self.values[:, task], axis=1) for task in tasks]).T

    def _chunks(self, columns: slice = slice(None)) -> Iterator[np.ndarray]:
        values = self.values[:, columns]
        for start in range(0, values.shape[1], PRODUCT_WIDTH):
            yield values[:, start : start + PRODUCT_WIDTH]


def _all_finite(values: np.ndarray) -> bool:
    with np.errstate(all="ignore"):  # BLAS reads a large matrix twice as fast as a plain sum
        return bool(np.isfinite(np.ones(len(values), values.dtype) @ values).all())
