"""Everyone's features, and the products of them that all folds share."""

import threading
from collections.abc import Iterator

import numpy as np

# Wide enough for BLAS to reach full speed, and small beside the features.
PRODUCT_WIDTH = 2048


def runs(columns: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """Cut an index array into consecutive pieces."""
    return (columns[start : start + width] for start in range(0, len(columns), width))


class FeatureMatrix:
    """People by features, with NaN for gaps. Folds read it in blocks and never copy it whole.

    Each entry of :meth:`products` depends on its two people alone, so sharing it between folds
    carries nothing from held-out people into training.
    """

    def __init__(self, values: np.ndarray) -> None:
        dtype = np.float64 if values.dtype == np.float64 else np.float32
        order = "F" if values.flags.f_contiguous else "C"
        self.values: np.ndarray = np.require(values, dtype, order)  # type: ignore[call-overload]
        self._products: np.ndarray | None = None
        self._gaps: tuple[np.ndarray, np.ndarray] | None = None
        self._lock = threading.Lock()

    def products(self) -> np.ndarray:
        """Return the uncentred people-by-people inner products, with gaps as zero."""
        with self._lock:
            if self._products is None:
                products = np.zeros((len(self.values),) * 2)
                for _, block in self._blocks():
                    filled = np.where(np.isnan(block), 0, block).astype(np.float64)
                    products += filled @ filled.T
                self._products = products
            return self._products

    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of gaps of each person, and the columns that have any."""
        with self._lock:
            if self._gaps is None:
                by_person = np.zeros(len(self.values), dtype=np.int64)
                by_column = np.zeros(self.values.shape[1], dtype=bool)
                for columns, block in self._blocks():
                    missing = np.isnan(block)
                    by_person += missing.sum(axis=1)
                    by_column[columns] = missing.any(axis=0)
                self._gaps = by_person, np.flatnonzero(by_column)
            return self._gaps

    def take(self, rows: np.ndarray, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Copy some people's values, gaps and all."""
        if self.values.flags.c_contiguous:
            return self.values[:, columns][rows]
        return self.values.T[columns].take(rows, axis=1).T

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, self.values.shape[1], PRODUCT_WIDTH):
            columns = slice(start, start + PRODUCT_WIDTH)
            yield columns, self.values[:, columns]
