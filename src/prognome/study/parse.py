"""Read a study file, with a message for each way that it can be wrong."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from prognome.data.faults import Fault
from prognome.errors import InputError, shortened, suggestion
from prognome.readers.files import read_text
from prognome.study.schema import FORMAT_VERSION, StudyFile
from prognome.study.section import BACKSLASH_ADVICE, Section

_TABLES = (".csv", ".tsv")
_NOT_A_STUDY = (
    " It looks like a table, but a study file is needed. That names the table, in the two lines "
    '[participants] and table = "people.csv", and any scans under [brain.NAME].'
)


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
    for faults in by_place.values():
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


def _locate(location: tuple[int | str, ...]) -> tuple[list[str], type[Section]]:
    """Return the study's own keys along a pydantic location, and the section that they lead to."""
    keys: list[str] = []
    section: type[Section] = StudyFile
    for part in map(str, location):
        if keys in (["brain"], ["models"], ["imputers"]):
            keys.append(part)
        elif part in section.model_fields:
            keys.append(part)
            section = _section_in(section.model_fields[part].annotation) or section
    return keys, section


def _section_in(annotation: Any) -> type[Section] | None:
    options = (annotation, *get_args(annotation))
    return next((o for o in options if isinstance(o, type) and issubclass(o, Section)), None)


def _places_of(key: str) -> list[str]:
    homes = [
        "under [brain.NAME]" if name == "brain" else f"under [{name}]"
        for name, field in StudyFile.model_fields.items()
        if (section := _section_in(field.annotation)) and key in section.model_fields
    ]
    if key in StudyFile.model_fields:
        homes.append("at the top, before any section")
    return homes
