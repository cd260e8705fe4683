"""Start Dask workers as SLURM jobs."""

import logging
import math
import os
import shlex
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.config
import psutil
from dask.utils import parse_bytes
from distributed import Client, LocalCluster, Security

from prognome.engine.footprint import Footprint
from prognome.engine.remote import USABLE
from prognome.engine.runner import Runner
from prognome.errors import InputError, listed
from prognome.study.schema import SlurmSection
from prognome.study.slurm_jobs import LOG_NAME, Jobs, sbatch

LOOPBACK, JOB_NAME, LOGS = "127.0.0.1", "prognome", "job-logs"
CONNECT_SECONDS = 60
_PAGES = f"{LOOPBACK}:0"  # even without a dashboard, Dask serves some
# A site's Dask configuration is for other programs, so the workers and the scheduler go without.
_WORKER = (
    "import dask; dask.config.refresh(paths=[], env={}); "
    "from distributed.cli.dask_worker import main; main()"
)


def check_slurm(section: SlurmSection, footprint: Footprint) -> None:
    """Refuse jobs that could not work. SLURM is asked, but is given none."""
    _check_computer(section)
    usable = USABLE * parse_bytes(section.memory)
    footprint.items_in(usable, "each SLURM job, short of Dask's reserve,")
    with TemporaryDirectory() as scratch:
        sbatch(_script(section, Path(scratch), Path(scratch), ["true"]), "--test-only")


@contextmanager
def on_slurm(section: SlurmSection, runner: Runner, folder: Path) -> Iterator[Runner]:
    """Submit the jobs and yield a runner on them; cancel them however the run ends."""
    _check_computer(section)
    jobs = Jobs(logs := folder.absolute() / LOGS, section.directives)
    with _scheduler(section.interface) as client:
        private = TemporaryDirectory(prefix=".prognome-keys-", dir=Path.home())

        def tidy() -> None:
            try:
                jobs.cancel()
            finally:
                private.cleanup()
                with suppress(OSError):
                    logs.rmdir()  # if no job started

        with _at_the_end(tidy):
            keys = Path(private.name)
            worker = _worker(section, client.scheduler.address, client.security, keys)
            with suppress(FileExistsError):
                logs.mkdir()
            jobs.submit(_script(section, keys, logs, worker), section.jobs)
            yield replace(runner, client=client, why_no_worker=jobs.why_no_worker)


@contextmanager
def _scheduler(interface: str | None) -> Iterator[Client]:
    """Anyone who reaches a Dask port can run code there, so all show keys made for this run."""
    with (
        dask.config.set(dask.config.merge(*dask.config.defaults)),
        LocalCluster(
            n_workers=0,
            protocol="tls://",
            security=Security.temporary(),
            host=None if interface else LOOPBACK,
            interface=interface,
            dashboard_address=_PAGES,
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as scheduler,
        Client(scheduler, set_as_default=False) as client,
    ):
        yield client


def _check_computer(section: SlurmSection) -> None:
    for command in ("sbatch", "squeue", "scancel"):
        if not shutil.which(command):
            raise InputError(
                f"[cluster.slurm] needs '{command}', which is not here. Run on a login node."
            )
    known = [
        name
        for name, addresses in psutil.net_if_addrs().items()
        if any(each.family == socket.AF_INET for each in addresses)
    ]
    if section.interface and section.interface not in known:
        raise InputError(f"There is no interface '{section.interface}' here, only {listed(known)}.")


def _worker(section: SlurmSection, address: str, security: Security, keys: Path) -> list[str]:
    """Write out a worker's keys, and return its command. As one process, it holds features once."""
    command = [sys.executable, "-P", "-c", _WORKER, address, "--no-nanny", "--no-dashboard"]
    options = {
        "nthreads": section.cores,
        "memory-limit": parse_bytes(section.memory),
        "death-timeout": CONNECT_SECONDS,
        "dashboard-address": _PAGES,
        **({"interface": section.interface} if section.interface else {"host": LOOPBACK}),
    }
    for kind in ("ca_file", "cert", "key"):
        (keys / kind).write_text(security.get_tls_config_for_role("worker")[kind], "ascii")
        options[f"tls-{kind.replace('_', '-')}"] = keys / kind
    return command + [word for name, value in options.items() for word in (f"--{name}", str(value))]


def _script(section: SlurmSection, folder: Path, logs: Path, command: list[str]) -> Path:
    if not str(logs).isprintable() or "\\" in str(logs):
        raise InputError(f"SLURM cannot write to {str(logs)!r}. Choose a plainer name for --out.")
    options = {
        "-J ": JOB_NAME,
        "-o ": shlex.quote(f"{str(logs).replace('%', '%%')}/{LOG_NAME}"),
        "-p ": section.queue,
        "-A ": section.account,
        "-t ": section.walltime,
        "-n ": 1,
        "--cpus-per-task=": section.cores,
        "--mem=": f"{math.ceil(parse_bytes(section.memory) / 2**20)}M",
    }
    directives = [*(f"{k}{value}" for k, value in options.items() if value), *section.directives]
    lines = ["#!/bin/sh", *(f"#SBATCH {each}" for each in directives), shlex.join(command), ""]
    (script := folder / "job.sh").write_bytes(os.fsencode("\n".join(lines)))
    return script


@contextmanager
def _at_the_end(tidy: Callable[[], None]) -> Iterator[None]:
    """Tidy up afterwards, and also before a hang-up or a ``kill`` ends the process."""

    def tidy_and_die(number: int, _: object) -> None:
        try:
            tidy()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    # Under nohup, a hang-up is ignored, and stays so.
    fatal = [s for s in (signal.SIGHUP, signal.SIGTERM) if signal.getsignal(s) == signal.SIG_DFL]
    with ExitStack() as stack:
        for each in fatal if threading.current_thread() is threading.main_thread() else ():
            stack.callback(signal.signal, each, signal.signal(each, tidy_and_die))
        stack.callback(tidy)
        yield
