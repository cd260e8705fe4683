"""Where a result came from: its study, software, seed and input files."""

import platform
from dataclasses import dataclass, field
from importlib.metadata import version

import pandas as pd

from prognome.report.formatting import TextTable
from prognome.report.page import Part, Section
from prognome.version import __version__

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "nibabel", "nilearn")
_MOST_FILES = 12


@dataclass(frozen=True, eq=False)
class Origin:
    """What a report knows beyond its result. ``inputs`` has ``file`` and ``sha256``."""

    title: str
    simulated: bool = False
    inputs: pd.DataFrame = field(default_factory=pd.DataFrame)

    def section(self, seed: int | None = None) -> Section:
        """List what is needed to get these numbers again."""
        rows = [["prognome", __version__], ["Python", platform.python_version()]]
        rows += [[name, version(name)] for name in _LIBRARIES]
        parts: list[Part] = [f"Run with {', '.join(map(' '.join, rows))}."]
        if seed is not None:
            parts.append(f"The seed was {seed}. It fixes every result, on any number of cores.")
        if count := len(self.inputs):
            shown = self.inputs.head(_MOST_FILES).to_numpy().tolist()
            parts.append(TextTable(["File", "SHA-256"], shown, 2))
            if count > _MOST_FILES:
                parts.append(f"All {count:,} files are listed in inputs.tsv.")
        return Section("Versions and inputs", "What it takes to get these numbers again.", parts)
