"""Reach the cluster that a study names."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from prognome.engine.footprint import Footprint
from prognome.errors import InputError
from prognome.study.schema import ClusterSection

CONNECT_SECONDS = 10.0


def connect(section: ClusterSection | None) -> AbstractContextManager[Any]:
    """Open a Dask client, or give None if there is no cluster."""
    if section is None:
        return nullcontext()
    _require_dask()
    from distributed import Client

    from prognome.study.slurm import slurm_client

    if section.slurm:
        return slurm_client(section.slurm)
    try:
        return Client(section.address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {section.address}.") from error


def check_cluster(section: ClusterSection, footprint: Footprint) -> None:
    """Refuse a cluster that a run could not use, without submitting any job."""
    if section.slurm:
        _require_dask()
        from prognome.study.slurm import check_slurm

        check_slurm(section.slurm, footprint)
    else:
        with connect(section):
            pass


def _require_dask() -> None:
    try:
        import prognome.study.slurm  # noqa: F401
    except ImportError as error:
        raise InputError(
            "A cluster needs Dask: install prognome with its 'cluster' extra."
        ) from error
