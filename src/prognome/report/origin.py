"""The report's section on the software, seed and input files."""

from prognome.report.formatting import TextTable
from prognome.report.page import Part, Section
from prognome.results.origin import Origin

_MOST_FILES = 12


def origin_section(origin: Origin, seed: int | None = None) -> Section:
    """List what is needed to get these numbers again."""
    parts: list[Part] = [f"Run with {', '.join(map(' '.join, origin.versions.items()))}."]
    if seed is not None:
        parts.append(f"The seed was {seed}. It fixes every result, on any number of cores.")
    if count := len(origin.inputs):
        shown = origin.inputs.head(_MOST_FILES).to_numpy().tolist()
        parts.append(TextTable(["File", "SHA-256"], shown, 2))
        if count > _MOST_FILES:
            parts.append(f"All {count:,} files are listed in inputs.tsv.")
    explanation = (
        "With the same versions and files, you get these numbers again. A file's SHA-256 checksum "
        "changes whenever its content does."
    )
    return Section("Versions and inputs", explanation, parts).folded()
