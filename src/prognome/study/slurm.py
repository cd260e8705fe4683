"""Start Dask workers as SLURM jobs, watch the jobs, and cancel them."""

import logging
import math
import os
import re
import shlex
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory

import dask.config
import psutil
from dask.utils import parse_bytes
from distributed import Client, LocalCluster, Security

from prognome.engine.cluster import GO_ON
from prognome.engine.footprint import Footprint
from prognome.engine.remote import USABLE
from prognome.engine.runner import NO_WORKER, Runner
from prognome.errors import InputError, listed
from prognome.study.schema import SlurmSection

LOOPBACK, JOB_NAME, LOGS = "127.0.0.1", "prognome", "job-logs"
CONNECT_SECONDS = 60
_PAGES = f"{LOOPBACK}:0"  # even without a dashboard, Dask serves some
# A site's Dask configuration is for other programs, so the workers and the scheduler go without.
_WORKER = (
    "import dask; dask.config.refresh(paths=[], env={}); "
    "from distributed.cli.dask_worker import main; main()"
)
_LOG_NAME = "slurm-%j.log"
# The queue is asked at once, and then ever less often, since a site may limit such questions.
LONGEST_PAUSE = 30.0
# SLURM's reasons that no waiting cures, and what to change. A job with any other awaits its turn.
_HOPELESS = {
    "PartitionTimeLimit|MaxWallDurationPerJob": "Lower 'walltime', or choose another 'queue'",
    r"(Assoc|QOS)Max\w+Per(Job|Node)|MaxMemPerLimit|PartitionConfig": (
        "Lower 'cores', 'memory' or 'walltime', or choose another 'queue'"
    ),
    "PartitionNodeLimit|QOSMin|InvalidQOS|(Account|QOS)NotAllowed|BadConstraints"
    "|DependencyNeverSatisfied|ReservationDeleted": "Change 'queue', 'account' or 'directives'",
}
_NO_WAY_BACK = (
    "The job could not reach this computer. In [cluster.slurm], 'interface' must name a network "
    "that joins the nodes. "
)
_LOG_LINES = 8


def check_slurm(section: SlurmSection, footprint: Footprint) -> None:
    """Refuse jobs that could not work. SLURM is asked, but is given none."""
    _check_computer(section)
    usable = USABLE * parse_bytes(section.memory)
    footprint.items_in(usable, "each SLURM job, short of Dask's reserve,")
    with TemporaryDirectory() as scratch:
        _sbatch(_script(section, Path(scratch), Path(scratch), ["true"]), "--test-only")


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
        "-o ": shlex.quote(f"{str(logs).replace('%', '%%')}/{_LOG_NAME}"),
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


def _sbatch(script: Path, *options: str) -> str:
    """Hand a script to SLURM, and return its answer."""
    failed, answer, complaint = _ask("sbatch", *options, str(script))
    if failed:
        raise InputError(f"SLURM refused a job: {complaint.strip()}")
    return answer


class Jobs:
    """The jobs of one run, whose logs go in a folder."""

    def __init__(self, logs: Path, directives: Sequence[str]) -> None:
        self._logs, self._ids, self._submitting = logs, list[str](), threading.RLock()
        self._where = [each for each in directives if each.startswith("--clusters=")]
        self._reason, self._next_look, self._pause = NO_WORKER, 0.0, 1.0

    def submit(self, script: Path, count: int) -> None:
        """Submit from another thread, where no signal can come between a job and its id."""

        def submit_one() -> None:
            with self._submitting:
                if not (found := re.search(r"(?:batch job |\A)(\d+)", answer := _sbatch(script))):
                    raise InputError(f"SLURM gave a job no number. It said: '{answer.strip()}'.")
                self._ids.append(found[1])

        with ThreadPoolExecutor(1) as pool:
            for _ in range(count):
                pool.submit(submit_one).result()

    def cancel(self) -> None:
        """Cancel every job that was submitted."""
        with self._submitting:
            if self._ids:
                _ask("scancel", *self._where, *self._ids)

    def why_no_worker(self) -> str:
        """Say what the jobs are waiting for, or stop the run if none can still come."""
        if time.monotonic() >= self._next_look:
            self._reason = self._look()
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            self._next_look = time.monotonic() + self._pause
        return self._reason

    def _look(self) -> str:
        columns = "--format=%i %T %P %r"
        failed, answer, complaint = _ask(
            "squeue", "--noheader", "--all", f"--user={os.getuid()}", columns, *self._where
        )
        if failed:  # the jobs outlive a restart of SLURM
            return f"{NO_WORKER} SLURM does not answer: {complaint.strip()}"
        rows = re.findall(r"^(\d+)\S* ?(\S*) ?(\S*) ?(.*)", answer, re.MULTILINE)
        if not (jobs := [row[1:] for row in rows if row[0] in self._ids]):
            raise InputError(self._why_ended())
        reasons = listed(sorted({why for state, _, why in jobs if state == "PENDING"} - {"None"}))
        waiting = f"{NO_WORKER} SLURM's reason: {reasons}." if reasons else NO_WORKER
        remedies = [_remedy(*job) for job in jobs]
        if all(remedies) and waiting == self._reason:  # SLURM often revises its first reason
            raise InputError(
                f"SLURM cannot start the jobs, and gives the reason {reasons}. {remedies[0]} in "
                "[cluster.slurm]."
            )
        return waiting

    def _why_ended(self) -> str:
        logs = [self._logs / _LOG_NAME.replace("%j", each) for each in self._ids]
        if not (log := next(filter(Path.is_file, logs), None)):
            return (
                f"The SLURM jobs have ended, and left no log in {self._logs}. If they were "
                "cancelled, repeat the command. If not, choose an --out where the compute nodes "
                "can write."
            )
        text = log.read_text(encoding="utf-8", errors="replace")
        lines = text.strip().splitlines() or ["(nothing)"]
        telling = [line for line in lines if " - INFO - " not in line] or lines
        end = "".join(f"    {line[:300]}\n" for line in telling[-_LOG_LINES:])
        advice = _NO_WAY_BACK if "Timed out starting worker" in text else ""
        return f"The SLURM jobs have ended. Their log {log} says:\n{end}{advice}{GO_ON}"


def _remedy(state: str, queues: str, reason: str) -> str | None:
    if state != "PENDING" or "," in queues:  # of several queues, the reason speaks for only one
        return None
    return next((each for kind, each in _HOPELESS.items() if re.search(kind, reason)), None)


def _ask(*command: str) -> tuple[int, str, str]:
    """Run one of SLURM's commands to its end, even if Ctrl-C is pressed meanwhile."""
    # A user's filters, such as SQUEUE_PARTITION, would hide the jobs.
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    with Popen(
        command,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        errors="replace",
        env=plain,
        start_new_session=True,
    ) as process:
        answer, complaint = process.communicate()
    return process.returncode, answer, complaint
