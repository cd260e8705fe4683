"""Reopen a folder of results."""

from pathlib import Path

from prognome.errors import InputError, listed
from prognome.storage.archive import explaining
from prognome.storage.manifest import MANIFEST, Manifest, is_damaged
from prognome.storage.old.folder_1 import read_folder_1
from prognome.storage.progress import FILE_NAME
from prognome.storage.result_file import RESULT, Result, read_result


def load_results(folder: str | Path) -> Result:
    """Reopen the results of ``prognome run``, ``simulate``, ``predict`` or ``plan``, without data.

    Parameters
    ----------
    folder : str or Path
        The command's ``--out``. It is only read, and nothing in it is ever run.

    Returns
    -------
    Evaluation, Outcomes, Simulation, Prediction or PowerPlan
        For the plotting functions and :func:`write_report`. Its tables are attributes.
    """
    folder = Path(folder)
    if not (manifest := Manifest.read(folder)):
        raise InputError(_why_no_results(folder))
    needed = (name for name in manifest.files if name.endswith((".tsv", RESULT)))
    if lacking := [name for name in needed if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} lacks {listed(lacking)}. Copy the whole folder again, or repeat the command "
            "that wrote it."
        )
    if manifest.format_version > 1:
        return read_result(folder)
    with explaining(folder, "result"):
        return read_folder_1(folder, manifest)


def _why_no_results(folder: Path) -> str:
    if is_damaged(folder):
        return f"{folder / MANIFEST} is damaged. Copy the folder again."
    if (folder / FILE_NAME).exists():
        return f"The run in {folder} has not finished. If it has stopped, repeat its command."
    return (
        f"{folder} is not a folder of prognome's results. Give the folder that was the --out of "
        "'prognome run', 'simulate', 'predict' or 'plan'."
    )
