"""Run items on a Dask cluster, whose workers may come and go.

Items travel without the features. A worker that lacks them says so and is sent them, in pieces,
so that late and restarted workers are served like the first, and none is served twice.
"""

import io
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker
from distributed.client import ClosedClientError

from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix
from prognome.engine import remote
from prognome.engine.fold_result import FoldResult
from prognome.engine.footprint import Footprint
from prognome.engine.runner import Threads, Work
from prognome.errors import InputError
from prognome.version import __version__

GO_ON = "The same command goes on from here."
_PIECE_BYTES, _RECOUNT_SECONDS, _MOST_SENDINGS = 2**26, 1.0, 5


class _Pickler(cloudpickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, FeatureMatrix):
            return remote.FEATURES
        return remote.LEFT_BEHIND if isinstance(value, Dataset) else None  # no item reads ids


class Cluster(Threads):
    """The workers of a Dask client. Each calling thread waits for one item."""

    def __init__(self, client: Client, features: FeatureMatrix, footprint: Footprint) -> None:
        super().__init__(most_callers=4096, count=0)
        self._client, self._features, self._footprint = client, features, footprint
        # Named by content, so that a run that was killed finds its features, and clears them away.
        self._study, self._sending = f"{features.digest()} {footprint}", threading.Lock()
        self._sender = uuid.uuid4().hex
        self._counted = -_RECOUNT_SECONDS

    def count(self) -> int:
        """Return the threads of the workers that are there now."""
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            threads = _explaining(self._client.nthreads)
            self._count, self._counted = sum(threads.values()), time.monotonic()
        return self._count

    def run(self, work: Work) -> tuple[list[FoldResult], float]:
        """Have a worker do the work. If it dies, Dask gives the item to another."""
        file = io.BytesIO()
        _Pickler(file).dump(work)
        # A large cohort's permuted scores are some megabytes, which the user can do nothing about.
        warnings.filterwarnings("ignore", "Sending large graph")

        def attempt() -> Any:
            future = self._client.submit(_caller(), self._study, file.getvalue(), pure=False)
            return future.result()

        turned_away: Counter[str] = Counter()
        while isinstance(outcome := _explaining(attempt), str):
            turned_away[outcome] += 1
            if turned_away[outcome] > _MOST_SENDINGS:
                raise InputError(f"The features cannot be sent to the worker at {outcome}. {GO_ON}")
            # The worker may have died since.
            with self._sending, suppress(OSError, KeyError, AssertionError):
                self._send_features(outcome)
        return outcome

    def close(self) -> None:
        """Take the features off the workers."""
        if self._client.status == "running":
            with suppress(OSError):
                self._client.run(remote.forget, self._study, self._sender, on_error="ignore")

    def _send_features(self, worker: str) -> None:
        def ask(function: Callable[..., Any], *arguments: object) -> Any:
            arguments = (self._study, self._sender, *arguments)
            return self._client.run(function, *arguments, workers=[worker])[worker]

        values, layout = self._features.values, self._features.layout
        if ask(remote.prepare, values[:, :2].copy("K"), values.shape, layout, self._footprint):
            width = max(_PIECE_BYTES // (len(values) * values.itemsize), 1)
            for start in range(0, values.shape[1], width):
                ask(remote.receive, start, values[:, start : start + width])


def _caller() -> Callable[[str, bytes], Any]:
    """Return a function that travels as code, and so can speak up where prognome is lacking."""
    wanted = __version__

    def prognome_task(study: str, work: bytes) -> Any:
        from prognome.engine.remote import run
        from prognome.version import __version__ as found

        if found != wanted:
            raise ImportError(f"it has {found}")
        return run(study, work)

    return prognome_task


def _explaining(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except ImportError as error:
        raise InputError(
            f"Every worker needs prognome {__version__} and what the study's models need. "
            f"One said: {error}."
        ) from error
    except KilledWorker as error:
        raise InputError(
            f"Several workers died on one item, most likely for want of memory. {GO_ON}"
        ) from error
    except (CancelledError, ClosedClientError, OSError) as error:
        raise InputError(f"The cluster was lost, or its jobs have ended. {GO_ON}") from error
