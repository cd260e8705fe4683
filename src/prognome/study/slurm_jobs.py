"""Submit, watch and cancel SLURM jobs."""

import os
import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from prognome.engine.cluster import GO_ON
from prognome.engine.runner import NO_WORKER
from prognome.errors import InputError, listed

LOG_NAME = "slurm-%j.log"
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


def sbatch(script: Path, *options: str) -> str:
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
                if not (found := re.search(r"(?:batch job |\A)(\d+)", answer := sbatch(script))):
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
        logs = [self._logs / LOG_NAME.replace("%j", each) for each in self._ids]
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
