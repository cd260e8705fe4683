"""Reach the cluster that a study names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from prognome.engine.footprint import Footprint
from prognome.engine.runner import Runner
from prognome.errors import InputError
from prognome.study.schema import ClusterSection

CONNECT_SECONDS = 10.0


@contextmanager
def connect(section: ClusterSection, runner: Runner, folder: Path) -> Iterator[Runner]:
    """Put a runner on the cluster. The logs of any jobs go in the folder."""
    _require_dask()
    from prognome.study.slurm import on_slurm

    if section.slurm:
        with on_slurm(section.slurm, runner, folder) as on_jobs:
            yield on_jobs
    else:
        with _client(section.address) as client:
            yield replace(runner, client=client)


def check_cluster(section: ClusterSection, footprint: Footprint) -> None:
    """Refuse a cluster that a run could not use, without submitting any job."""
    _require_dask()
    from prognome.study.slurm import check_slurm

    if section.slurm:
        check_slurm(section.slurm, footprint)
    else:
        _client(section.address).close()


def _client(address: str | None) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error


def _require_dask() -> None:
    try:
        import cryptography  # noqa: F401
        import distributed  # noqa: F401
    except ImportError as error:
        raise InputError(
            "A cluster needs Dask: install prognome with its 'cluster' extra."
        ) from error
