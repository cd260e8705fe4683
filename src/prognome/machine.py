"""The cores and memory that this process may use, which under a batch scheduler are not all."""

import os
from pathlib import Path

import psutil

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
# `ulimit -v` also counts addresses that are reserved and never used: by the libraries, and by each
# thread's stack and buffers. With less than the least, compiled libraries abort or hang.
LEAST_ADDRESS_SPACE = 1_200_000_000
_RESERVED_BY_LIBRARIES, _RESERVED_PER_THREAD = 400_000_000, 130_000_000


def cores() -> int:
    """Count the cores allowed by affinity, container quota and a scheduler's allocation."""
    from joblib import cpu_count  # loads NumPy, for which there may be no room

    limits = [int(cpu_count()), *filter(None, map(_number_in, _ALLOCATIONS))]
    if addresses := address_space():  # threads may reserve a quarter of it
        limits.append(max(addresses // (4 * _RESERVED_PER_THREAD), 1))
    return min(limits)


def memory() -> int:
    """Return the bytes that this process may use in all."""
    return min(_memory_limits().values())


def memory_limiter() -> str:
    """Name what sets :func:`memory`, for a message."""
    limits = _memory_limits()
    return min(limits, key=limits.__getitem__)


def used_memory() -> int:
    """Return the bytes that this process holds now."""
    return int(psutil.Process().memory_info().rss)


def free_memory() -> int:
    """Return the bytes that this process may still take."""
    return min(int(psutil.virtual_memory().available), memory() - used_memory())


def address_space() -> int | None:
    """Return the bytes that ``ulimit -v`` allows, if it is set."""
    if not hasattr(psutil, "RLIMIT_AS"):  # macOS and Windows
        return None
    limit = int(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return limit if limit > 0 else None


def size_text(n_bytes: float) -> str:
    """Give an amount of memory in the unit that suits it."""
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{max(n_bytes / 1e6, 1):.0f} MB"


def _memory_limits() -> dict[str, int]:
    slurm = _number_in("SLURM_MEM_PER_NODE") or _number_in("SLURM_MEM_PER_CPU") * cores()
    limits = {
        "this computer": int(psutil.virtual_memory().total),
        "this SLURM job": slurm * 2**20,
        "this job or container": min(_group_limits(), default=0),
    }
    if addresses := address_space():
        held = psutil.Process().memory_info()
        expected = _RESERVED_BY_LIBRARIES + cores() * _RESERVED_PER_THREAD
        limits["this process, under 'ulimit -v',"] = addresses - max(held.vms - held.rss, expected)
    return {limiter: n_bytes for limiter, n_bytes in limits.items() if n_bytes}


def _number_in(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def _group_limits() -> list[int]:
    """Read the limits of this process's Linux control group and its parents, in both layouts."""
    files = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, kind, group = line.split(":", 2)
        inner = Path(group.lstrip("/"))
        name = "memory.limit_in_bytes" if kind else "memory.max"
        files += [_GROUPS / kind / folder / name for folder in (inner, *inner.parents)]
    texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(text) for text in texts if text.isdecimal()]
