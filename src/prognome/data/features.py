"""Everyone's features, and the products of them that all folds share."""

import threading
from collections.abc import Iterator

import numpy as np
from scipy import sparse

# Wide enough for BLAS to reach full speed, and small beside the features.
PRODUCT_WIDTH = 4096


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
        arrange = np.asfortranarray if values.flags.f_contiguous else np.ascontiguousarray
        self.values: np.ndarray = arrange(values, dtype)
        self._products: np.ndarray | None = None
        self._gaps: sparse.csr_array | None = None
        self._lock = threading.Lock()

    def products(self) -> np.ndarray:
        """Return the uncentred people-by-people inner products, with gaps as zero."""
        with self._lock:
            if self._products is None:
                products = np.zeros((len(self.values),) * 2)
                for block in self._blocks():
                    filled = np.where(np.isnan(block), 0, block).astype(np.float64)
                    products += filled @ filled.T
                self._products = products
            return self._products

    def gaps(self) -> sparse.csr_array:
        """Return a sparse people-by-features matrix that marks the gaps."""
        with self._lock:
            if self._gaps is None:
                parts = []
                for block in self._blocks():
                    with np.errstate(all="ignore"):
                        any_gap = np.isnan(np.ones(len(block), block.dtype) @ block).any()
                    parts.append(
                        sparse.csc_array(np.isnan(block) if any_gap else block.shape, dtype=bool)
                    )
                self._gaps = sparse.csr_array(sparse.hstack(parts) if parts else self.values.shape)
            return self._gaps

    def gaps_by_person(self) -> np.ndarray:
        """Count each person's gaps."""
        return np.diff(self.gaps().indptr)

    def take(self, rows: np.ndarray, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Copy some people's values, gaps and all."""
        if self.values.flags.c_contiguous:
            return self.values[:, columns][rows]
        return self.values.T[columns].take(rows, axis=1).T

    def _blocks(self) -> Iterator[np.ndarray]:
        for start in range(0, self.values.shape[1], PRODUCT_WIDTH):
            yield self.values[:, start : start + PRODUCT_WIDTH]
