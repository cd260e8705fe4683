"""Find the mistakes in a study file that show without opening any data.

Nothing here imports NumPy or another heavy library, so that such a mistake is reported at once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from prognome.data.faults import Fault, Faults
from prognome.errors import InputError
from prognome.readers.files import require_file
from prognome.readers.images.named_atlases import atlas_named, is_name
from prognome.readers.patterns import require_match
from prognome.study import settings
from prognome.study.brain_schema import BrainSection, MaskSection
from prognome.study.estimator_names import check_names
from prognome.study.mask_paths import given_masks, mask_path
from prognome.study.parse import read_study_file
from prognome.study.schema import StudyFile
from prognome.targets.scale_rules import check_scale


def checked_study(path: Path) -> StudyFile:
    """Read the study file of ``run``, ``check`` or ``simulate``."""
    file = read_study_file(path)
    with naming(path):
        if file.target is None:
            raise InputError(
                "the section [target] is missing. Add it, and name the outcome's column in a line "
                'like measure = "score". A file of new people needs none, but it is only for '
                "'prognome predict'."
            )
        if file.target.related:
            raise InputError(
                "'related' is for 'prognome predict', which tests a saved model against another "
                "measure. To train a model of that measure, list it under 'measure'."
            )
        _check_analysis(file)
        for name, key, given in given_masks(file):
            if isinstance(given, str):
                require_file(mask_path(given, name, key, path.parent))
    _require_files(file, path.parent)
    return file


def checked_pilot(path: Path) -> StudyFile:
    """Read the study file of ``plan``, which needs no ``[target]``."""
    file = read_study_file(path)
    with naming(path):
        _check_analysis(file)
    _require_files(file, path.parent)
    return file


def checked_new_people(path: Path) -> StudyFile:
    """Read the study file of ``predict``, which fits nothing."""
    file = read_study_file(path)
    with naming(path):
        settings.design_for_new_people(file)
        _check_estimators(file)
    _require_files(file, path.parent)
    return file


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Begin any message with the study file's path."""
    try:
        yield
    except InputError as error:
        raise Fault.like(error, f"{path}: ") from error


def _check_analysis(file: StudyFile) -> None:
    with Faults() as faults:
        for keys in file.outcome_keys:
            faults.check(_check_outcome, keys)
        faults.check(settings.simulation_of, file)  # which makes the design too
        faults.check(_check_estimators, file)
        for name, keys in () if file.analysis.models else file.models.items():
            if name == "mask" or "model" in keys:
                raise InputError(
                    f"[models.{name}] describes a model that would not run. List it under "
                    f'[analysis], as in models = ["{name}"]; the first in that list is the main '
                    "model."
                )


def _check_outcome(keys: dict[str, Any]) -> None:
    if keys["before"] and not keys["after"]:
        raise InputError(
            "in 'target', give 'before' with 'after'. 'before' alone is only for new people."
        )
    if column := keys["measure"] or keys["after"]:
        try:
            check_scale(SimpleNamespace(**keys), is_change=bool(keys["after"]))
        except InputError as error:
            raise InputError(f"For {column}: {error}") from error


def _check_estimators(file: StudyFile) -> None:
    with Faults() as faults:
        faults.check(check_names, "model", file.analysis.models or [], file.models)
        faults.check(check_names, "imputer", file.analysis.imputers or [], file.imputers)


def _require_files(file: StudyFile, folder: Path) -> None:
    paths = file.participants.table_paths(folder)
    with Faults() as faults:
        for task in file.brain.values():
            for given in filter(None, _atlases(task)):
                if is_name(given, folder):
                    faults.check(atlas_named, given, folder)
                else:
                    paths.append(folder / given)
            for given in filter(None, [task.pattern, task.events, task.confounds]):
                if "{id}" in given:
                    faults.check(require_match, folder, given)
                else:
                    paths.append(folder / given)
            order = [task.ids] if isinstance(task.ids, str) and task.ids != "table" else []
            paths += [folder / given for given in [*task.tables, *order]]
        for path in paths:
            faults.check(require_file, path)


def _atlases(task: BrainSection) -> list[str | None]:
    """Return the values that may be a file or the name of an atlas."""
    return [
        task.nodes,
        task.atlas,
        task.mask.atlas if isinstance(task.mask, MaskSection) else task.mask,
    ]
