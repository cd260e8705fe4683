"""Refuse, from headers alone, what could not be held in memory."""

from pathlib import Path

import psutil

from prognome.errors import InputError

# Atlases reach about 1,100 regions; a dense CIFTI connectome has 91,282.
MAX_NODES = 4000
# HCP's netmats at 300 nodes, the largest text that we know of, are under half of this.
MAX_TEXT_BYTES = 2 * 10**9


def memory() -> int:
    """Return the bytes of memory that this computer has."""
    return int(psutil.virtual_memory().total)


def size_text(n_bytes: float) -> str:
    """Give an amount of memory in the unit that suits it."""
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{max(n_bytes / 1e6, 1):.0f} MB"


def require_memory(n_bytes: float, what: object, remedy: str) -> None:
    """Refuse something that needs more memory than there is."""
    if n_bytes > memory():
        raise InputError(
            f"{what} needs {size_text(n_bytes)} of memory, and this computer has "
            f"{size_text(memory())}. {remedy}"
        )


def require_room_for(n_people: int, n_features: int) -> None:
    """Refuse a study whose features, held twice as float32 while they are read, do not fit."""
    study = f"A study of {n_people:,} people by {n_features:,} features"
    remedy = "Use a smaller atlas or mask, fewer tasks, or a larger computer."
    require_memory(8.0 * n_people * (n_features + n_people), study, remedy)


def require_few_nodes(n_nodes: int, source: Path | str) -> None:
    """Refuse a connectome that has not been reduced to regions."""
    if n_nodes > MAX_NODES:
        raise InputError(
            f"{source} has {n_nodes:,} nodes; the limit is {MAX_NODES:,}. Parcellate it with an "
            "atlas first (for CIFTI, wb_command -cifti-parcellate)."
        )
