"""The cores and memory that this process may use, which under a batch scheduler are not all."""

import os
from pathlib import Path

import psutil
from joblib import cpu_count

# Where SLURM, PBS, Torque, Grid Engine and LSF say how many cores a job was given.
_ALLOCATIONS = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",
    "PBS_NUM_PPN",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
)
_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """Count the cores allowed by affinity, container quota and a scheduler's allocation."""
    return min([int(cpu_count()), *filter(None, map(_number_in, _ALLOCATIONS))])


def memory() -> int:
    """Return the bytes that this process may use in all."""
    slurm = _number_in("SLURM_MEM_PER_NODE") or _number_in("SLURM_MEM_PER_CPU") * cores()
    return min(filter(None, [int(psutil.virtual_memory().total), slurm * 2**20, *_group_limits()]))


def free_memory() -> int:
    """Return the bytes that this process may still take."""
    return int(
        min(psutil.virtual_memory().available, memory() - psutil.Process().memory_info().rss)
    )


def size_text(n_bytes: float) -> str:
    """Give an amount of memory in the unit that suits it."""
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{max(n_bytes / 1e6, 1):.0f} MB"


def _number_in(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def _group_limits() -> list[int]:
    """Read the limits of this process's Linux control group and its parents, in both layouts."""
    files = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, kind, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        name = "memory.limit_in_bytes" if kind else "memory.max"
        files += [_GROUPS / kind / folder / name for folder in (own, *own.parents)]
    texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(text) for text in texts if text.isdecimal()]
