"""Read a study file, and find the mistakes that show without opening any data.

Nothing here imports NumPy or another heavy library, so that such a mistake is reported at once.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from prognome.data.faults import Fault, Faults
from prognome.errors import InputError, shortened, suggestion
from prognome.readers.files import read_text, require_file
from prognome.readers.images.named_atlases import atlas_named, is_name
from prognome.readers.patterns import require_match
from prognome.study.estimator_names import check_names
from prognome.study.schema import BACKSLASH_ADVICE, FORMAT_VERSION, FileSection, StudyFile
from prognome.targets.scale_rules import check_scale

_TABLES = (".csv", ".tsv")
_NOT_A_STUDY = (
    " It looks like a table, but a study file is needed. That names the table, in the two lines "
    '[participants] and table = "people.csv", and any scans under [brain.NAME].'
)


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
        for _, _, given in file.masks(path.parent):
            if isinstance(given, Path):
                require_file(given)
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
        file.design_for_new_people()
        _check_estimators(file)
    _require_files(file, path.parent)
    return file


@contextmanager
def naming(place: Path | str) -> Iterator[None]:
    """Begin any message with the place at fault, such as the study file's path."""
    try:
        yield
    except InputError as error:
        raise Fault.like(error, f"{place}: ") from error


def _check_analysis(file: StudyFile) -> None:
    with Faults() as faults:
        for keys in file.outcome_keys:
            faults.check(_check_outcome, keys)
        faults.check(file.simulation_settings)  # which makes the design too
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
        with naming(f"For {column}"):
            check_scale(SimpleNamespace(**keys), is_change=bool(keys["after"]))


def _check_estimators(file: StudyFile) -> None:
    with Faults() as faults:
        faults.check(check_names, "model", file.analysis.models or [], file.models)
        faults.check(check_names, "imputer", file.analysis.imputers or [], file.imputers)


def _require_files(file: StudyFile, folder: Path) -> None:
    paths = file.participants.table_paths(folder)
    with Faults() as faults:
        for task in file.brain.values():
            for given in filter(None, [task.nodes, task.atlas, task.mask_source]):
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


def read_study_file(path: Path) -> StudyFile:
    """Read and check a study file."""
    if (inside := path / "study.toml").is_file():
        raise InputError(f"{path} is a folder. Did you mean its study file, {inside}?")
    text = re.sub("\r\n?", "\n", read_text(path))
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        advice = _NOT_A_STUDY if path.suffix.lower() in _TABLES else _advice(text, error)
        raise InputError(f"{path} is not valid TOML: {error}.{advice}") from error
    if isinstance(version := content.get("version"), int) and version > FORMAT_VERSION:
        raise InputError(f"{path} is of version {version}, which needs a newer prognome.")
    try:
        return StudyFile.model_validate(content)
    except ValidationError as error:
        raise Fault.of(f"{path}: {cause}" for cause in _causes(error)) from error


def _advice(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Quote the line at fault, and name the usual causes."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1].strip()[:200] if number else ""
    if "\\" in line:
        return f"\n  {line}\n{BACKSLASH_ADVICE}"
    if re.search("[\u201c\u201d\u2018\u2019\u00a0]", line):
        return f"\n  {line}\nUse straight quotes and plain spaces."
    if "overwrite a value" in str(error):
        return f"\n  {line}\nThis key is given twice. Is a [section] heading missing above it?"
    if re.search(r"""=\s*("[^"]*"|'[^']*')\s*,""", line):
        return f'\n  {line}\nSeveral values need square brackets, as in ["age", "sex"].'
    if "Invalid value" in str(error):
        return f'\n  {line}\nText needs quotes, as in "age".'
    return f"\n  {line}" if line else ""


def _causes(error: ValidationError) -> Iterator[str]:
    by_place = defaultdict(list)
    for fault in error.errors():
        is_unknown = fault["type"] == "extra_forbidden"
        by_place[fault["loc"] if is_unknown else tuple(_locate(fault["loc"])[0])].append(fault)
    # A mistyped key also makes the right one look absent.
    mistyped = {f["loc"][:-1] for f, *_ in by_place.values() if f["type"] == "extra_forbidden"}
    for place, faults in by_place.items():
        # A key that takes text or a table fails as text too, when the fault lies inside the table.
        if faults[0]["type"] == "string_type" and any(other[:-1] == place for other in by_place):
            continue
        if faults[0]["type"] != "missing" or faults[0]["loc"][:-1] not in mistyped:
            yield _explain(faults)


def _explain(same_place: list[ErrorDetails]) -> str:
    fault = same_place[0]
    keys, section = _locate(fault["loc"])
    place = ".".join(keys)
    if fault["type"] == "extra_forbidden":
        unknown = str(fault["loc"][-1])
        hint = suggestion(unknown, section.model_fields)
        if homes := _places_of(unknown):
            hint = f"It belongs {homes[0]}."
        return f"unknown key '{'.'.join([*keys, unknown])}'. {hint}"
    if fault["type"] == "missing":
        return f"the key '{place}' is missing."
    if causes := [other["msg"] for other in same_place if other["type"] == "value_error"]:
        return f"in '{place}', {causes[0].removeprefix('Value error, ').rstrip('.')}."
    wanted = dict.fromkeys(
        re.sub(r"^\w+ should | or instance of \w+", "", f["msg"]) for f in same_place
    )
    expected = " or ".join(wanted).replace("dictionary", "section").replace("valid ", "")
    expected = expected.replace("a integer", "an integer")
    return f"'{place}' should {expected}; it is {shortened(repr(fault['input']))}."


def _locate(location: tuple[int | str, ...]) -> tuple[list[str], type[FileSection]]:
    """Return the study's own keys along a pydantic location, and the section that they lead to."""
    keys: list[str] = []
    section: type[FileSection] = StudyFile
    for part in map(str, location):
        if keys in (["brain"], ["models"], ["imputers"]):
            keys.append(part)
        elif part in section.model_fields:
            keys.append(part)
            section = _section_in(section.model_fields[part].annotation) or section
    return keys, section


def _section_in(annotation: Any) -> type[FileSection] | None:
    options = (annotation, *get_args(annotation))
    return next((o for o in options if isinstance(o, type) and issubclass(o, FileSection)), None)


def _places_of(key: str) -> list[str]:
    homes = [
        "under [brain.NAME]" if name == "brain" else f"under [{name}]"
        for name, field in StudyFile.model_fields.items()
        if (section := _section_in(field.annotation)) and key in section.model_fields
    ]
    if key in StudyFile.model_fields:
        homes.append("at the top, before any section")
    return homes
