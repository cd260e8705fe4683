"""What a Dask worker does for a study: hold its features, and run its items on them."""

import io
import pickle
import threading
import warnings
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
# A study's features, and a place for each item that fits in memory beside them.
_Holding = tuple[FeatureMatrix, threading.Semaphore]
# Two runs may send the same features at once, so each fills an array of its own.
_arriving: dict[tuple[str, str], _Holding] = {}
_held: dict[tuple[str, str], _Holding] = {}


def prepare(
    study: str,
    sender: str,
    like: np.ndarray,
    shape: tuple[int, int],
    layout: Layout,
    footprint: Footprint,
    dask_worker: Any,
) -> bool:
    """Make room for a study's features, unless they are here already; tell whether they are due."""
    address, limit = dask_worker.address, dask_worker.memory_manager.memory_limit
    if (address, study) in _held:
        return False
    where = f"the worker at {address}, short of Dask's reserve,"
    places = footprint.items_in(USABLE * limit, where) if limit else dask_worker.state.nthreads
    features = FeatureMatrix(np.empty_like(like, shape=shape), layout)
    _arriving[address, sender] = features, threading.Semaphore(places)
    return True


def receive(study: str, sender: str, start: int, columns: np.ndarray, dask_worker: Any) -> None:
    """Take some columns. With the last of them, the worker is ready."""
    address, stop = dask_worker.address, start + columns.shape[1]
    features, _ = _arriving[address, sender]
    features.values[:, start:stop] = columns
    if stop == features.values.shape[1]:
        threadpool_limits(1)
        warnings.simplefilter("ignore", DataWarning)  # they come back as notes
        _held[address, study] = _arriving.pop((address, sender))


def run(study: str, work: bytes) -> tuple[list[FoldResult], float] | str:
    """Run pickled work, or return this worker's address if it lacks the features."""
    address = get_worker().address
    if not (holding := _held.get((address, study))):
        return str(address)
    features, places = holding

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> FeatureMatrix | None:
            return features if name == FEATURES else None

    with places:
        return timed(Unpickler(io.BytesIO(work)).load())


def forget(study: str, sender: str, dask_worker: Any) -> None:
    """Free a study's features."""
    _held.pop((dask_worker.address, study), None)
    _arriving.pop((dask_worker.address, sender), None)
