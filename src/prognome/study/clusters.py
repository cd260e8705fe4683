"""Reach the cluster that a study names."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from prognome.errors import InputError
from prognome.study.schema import ClusterSection

CONNECT_SECONDS = 10.0


def connect(section: ClusterSection | None) -> AbstractContextManager[Any]:
    """Open a Dask client, or give None if there is no cluster."""
    if section is None:
        return nullcontext()
    try:
        from distributed import Client

        from prognome.study.slurm import slurm_client
    except ImportError as error:
        raise InputError(
            "A cluster needs Dask: install prognome with its 'cluster' extra."
        ) from error
    if section.slurm:
        return slurm_client(section.slurm)
    try:
        return Client(section.address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {section.address}.") from error
