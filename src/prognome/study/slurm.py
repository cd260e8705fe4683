"""Start Dask workers as SLURM jobs."""

import logging
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any, cast

import psutil
from dask.utils import parse_bytes
from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed import Client
from distributed.deploy.spec import ProcessInterface

from prognome.engine.footprint import Footprint
from prognome.engine.remote import USABLE
from prognome.errors import InputError, listed
from prognome.study.schema import SlurmSection

LOOPBACK, JOB_NAME = "127.0.0.1", "prognome"
WATCH_SECONDS = 30.0


def check_slurm(section: SlurmSection, footprint: Footprint | None = None) -> None:
    """Refuse, before any job is submitted, what could not work from this computer."""
    if not shutil.which("sbatch"):
        raise InputError("[cluster.slurm] needs 'sbatch', which is not here. Run on a login node.")
    if section.interface and section.interface not in (known := psutil.net_if_addrs()):
        raise InputError(f"There is no interface '{section.interface}' here, only {listed(known)}.")
    if shlex.quote(home := str(Path.home())) != home:
        raise InputError(f"Job scripts cannot name a home folder with such signs: {home}.")
    if footprint:
        usable = USABLE * parse_bytes(section.memory)
        footprint.items_in(usable, "each SLURM job, short of Dask's reserve,")


@contextmanager
def slurm_client(section: SlurmSection) -> Iterator[Client]:
    """Submit the jobs and yield a client of theirs; cancel them afterwards."""
    check_slurm(section)
    submitted: SimpleQueue[str | InputError] = SimpleQueue()

    class Job(SLURMJob):
        async def start(self) -> None:
            """Report what ``sbatch`` said, which Dask would only log."""
            try:
                await super().start()
                submitted.put(self.job_id)
            except Exception as error:  # whatever went wrong, the caller is waiting to hear
                await ProcessInterface.start(self)  # a job that never started could not be closed
                submitted.put(
                    InputError(f"SLURM refused a job: {str(error).split('stderr:')[-1].strip()}")
                )

        async def close(self) -> None:
            """Say that the job is closed, which Dask insists on and dask-jobqueue leaves out."""
            await super().close()
            await ProcessInterface.close(self)

    # Anyone who reaches a Dask port can run code there, so both sides show keys made for this run.
    with (
        TemporaryDirectory(prefix=".prognome-keys-", dir=Path.home()) as keys,
        ExitStack() as key_files,
        SLURMCluster(job_cls=cast(Any, Job), **_settings(section, keys)) as cluster,
    ):
        # Left open, these would try to delete themselves after their folder has gone.
        for kind in ("key", "cert", "ca_file"):
            key_files.enter_context(getattr(cluster, f"_job_{kind}"))
        cluster.scale(jobs=section.jobs)
        ids = {submitted.get() for _ in range(section.jobs)}
        for refusal in (outcome for outcome in ids if isinstance(outcome, InputError)):
            raise refusal
        with (
            Client(cluster, set_as_default=False) as client,
            _closing_when_ended(client, set(map(str, ids))),
        ):
            yield client


def _settings(section: SlurmSection, keys: str) -> dict[str, Any]:
    host = {} if section.interface else {"host": LOOPBACK}
    pages = f"{LOOPBACK}:0"  # even without a dashboard, Dask serves some
    return section.model_dump(exclude={"jobs", "directives"}) | {
        "job_name": JOB_NAME,
        "job_extra_directives": list(section.directives),
        "processes": 1,  # so that a job holds the features once
        "python": shlex.quote(sys.executable),
        "security": True,
        "shared_temp_directory": keys,
        "scheduler_options": {"dashboard": False, "dashboard_address": pages, **host},
        "worker_extra_args": [
            "--no-dashboard",
            f"--dashboard-address={pages}",
            *([f"--host={LOOPBACK}"] if host else []),
        ],
        "nanny": False,
        "silence_logs": logging.CRITICAL,
    }


@contextmanager
def _closing_when_ended(client: Client, ids: set[str]) -> Iterator[None]:
    """End the wait for workers once no job is left, as happens at the walltime."""
    over, command = threading.Event(), ["squeue", "--noheader", "--format=%i", f"--name={JOB_NAME}"]

    def watch() -> None:
        while not over.wait(WATCH_SECONDS):
            if not client.nthreads():
                queue = subprocess.run(command, capture_output=True, text=True)
                if not queue.returncode and not ids & set(queue.stdout.split()):
                    client.close()
                    return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
