"""Where a result came from: its study, software and input files."""

import platform
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version

import pandas as pd

from prognome.version import __version__

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "nibabel", "nilearn")


@cache
def _installed() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"prognome": __version__, "Python": platform.python_version(), **libraries}


@dataclass(frozen=True, eq=False)
class Origin:
    """What a report knows beyond the numbers. ``inputs`` has ``file`` and ``sha256``."""

    title: str = "prognome"
    simulated: bool = False
    inputs: pd.DataFrame = field(default_factory=pd.DataFrame)
    versions: dict[str, str] = field(default_factory=lambda: dict(_installed()))
