"""What a Dask worker does for a study: hold its features, and run its items on them."""

import io
import pickle
import threading
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import get_worker
from threadpoolctl import threadpool_limits

from prognome.data.features import FeatureMatrix, Layout
from prognome.engine.fold_result import FoldResult
from prognome.engine.footprint import Footprint
from prognome.engine.runner import timed
from prognome.errors import DataWarning

FEATURES, LEFT_BEHIND = "features", "left behind"
# Dask pauses a worker that has used this share of its memory.
USABLE = 0.8


@dataclass(frozen=True)
class _HeldFeatures:
    features: FeatureMatrix
    places: threading.Semaphore


# Two runs may send the same features at once, so each fills an array of its own.
_arriving: dict[tuple[str, str], np.ndarray] = {}
_held: dict[tuple[str, str], _HeldFeatures] = {}


def prepare(
    study: str,
    sender: str,
    like: np.ndarray,
    n_columns: int,
    footprint: Footprint,
    dask_worker: Any,
) -> bool:
    """Make room for a study's features, unless they are here already; tell whether they are due."""
    if (dask_worker.address, study) in _held:
        return False
    _places(footprint, dask_worker)
    order: Any = "F" if np.isfortran(like) else "C"
    _arriving[dask_worker.address, sender] = np.empty((len(like), n_columns), like.dtype, order)
    return True


def receive(
    study: str,
    sender: str,
    start: int,
    columns: np.ndarray,
    layout: Layout,
    footprint: Footprint,
    dask_worker: Any,
) -> None:
    """Take some columns. With the last of them, the worker is ready."""
    key, stop = (dask_worker.address, sender), start + columns.shape[1]
    _arriving[key][:, start:stop] = columns
    if stop == _arriving[key].shape[1]:
        threadpool_limits(1)
        warnings.simplefilter("ignore", DataWarning)  # they come back as notes
        places = threading.Semaphore(_places(footprint, dask_worker))
        _held[dask_worker.address, study] = _HeldFeatures(
            FeatureMatrix(_arriving.pop(key), layout), places
        )


def run(study: str, work: bytes) -> tuple[list[FoldResult], float] | str:
    """Run pickled work, or return this worker's address if it lacks the features."""
    address = get_worker().address
    if (guest := _held.get((address, study))) is None:
        return str(address)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> FeatureMatrix | None:
            return guest.features if guest and name == FEATURES else None

    with guest.places:
        return timed(Unpickler(io.BytesIO(work)).load())


def forget(study: str, sender: str, dask_worker: Any) -> None:
    """Free a study's features."""
    _held.pop((dask_worker.address, study), None)
    _arriving.pop((dask_worker.address, sender), None)


def _places(footprint: Footprint, worker: Any) -> int:
    limit = worker.memory_manager.memory_limit
    where = f"the worker at {worker.address}, short of Dask's reserve,"
    return footprint.items_in(USABLE * limit, where) if limit else int(worker.state.nthreads)
