"""Look through a folder for a table of participants and for their scans."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from prognome.errors import InputError
from prognome.io.connectomes.layout import FileLayout
from prognome.io.connectomes.person_files import read_person
from prognome.io.ids import loose
from prognome.io.tables.reader import TABLE_SUFFIXES, read_sheets, read_table
from prognome.io.tables.table import HEADER_WITHIN, Table

MAX_FILES, _MAX_TABLES = 500_000, 30
_PERSON = "participant|src_subject|subject|subj?|patient|child"
_ID_TITLE = rf"({_PERSON}|record|study|file|r)?[ _]?(id|key)|{_PERSON}"
_KINDS = {
    "": r"\.(json|html|png|svg|pdf|log|toml|img|brik(\.gz)?)$|mask|_dseg|probseg|boldref|ribbon"
    r"|xfm|_t[12]w|events|desc-confounds|outliers|coverage|_motion\.|design|contrast_matrix"
    r"|orderkey",
    "timeseries": r"timeseries|ptseries|\.1d$|roisignals|roimean",
    "connectomes": r"relmat|conmat|correlation|connectome|pconn|matrix|resultsroi",
    "bold": r"bold\.nii",
    "maps": r"\.(nii|nii\.gz|hdr|head)$",
}


@dataclass(frozen=True)
class Found:
    """A pattern or a stack that could be one task: its kind is the study-file key for it."""

    kind: str
    pattern: str
    n_people: int
    example: Path


@dataclass(frozen=True)
class Survey:
    """The likeliest table, every likely task with the likeliest first, and the other files."""

    table: Table
    tasks: list[Found]
    others: list[str]


def survey(folder: Path) -> Survey:
    """Pick the table whose ids occur in the most file names."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    names = _list_files(folder)
    shallow = sorted((n for n in names if n.lower().endswith(TABLE_SUFFIXES)), key=_table_rank)
    tables = [table for name in shallow[:_MAX_TABLES] for table in _as_tables(folder / name)]
    if not tables:
        raise InputError(
            f"No table with an id column, such as participant_id, was found in {folder}. Put your "
            "spreadsheet there, or name the folder that holds both it and the scans."
        )
    options = [(table, _patterns(names, table)) for table in tables]
    table, patterns = max(options, key=lambda option: max(map(len, option[1].values()), default=0))
    most = max(map(len, patterns.values()), default=0)
    tasks = [
        Found(kind, pattern, len(people), folder / next(iter(people.values())))
        for pattern, people in patterns.items()
        if 2 * len(people) >= max(most, 4) and (kind := _kind(folder / next(iter(people.values()))))
    ]
    personal = {name for people in patterns.values() if len(people) > 1 for name in people.values()}
    others = [name for name in names if name not in personal]
    for name in others:
        if name.lower().endswith((".npz", ".npy", ".mat", ".h5")) or "netmats" in Path(name).name:
            kind = "timeseries" if "timeseries" in name.lower() else "connectomes"
            tasks.append(Found(kind, name, 0, folder / name))
    order = ["connectomes", "timeseries", "maps", "bold"]
    tasks.sort(
        key=lambda task: (
            order.index(task.kind),
            -task.n_people,
            bool(re.search("covariance|varcope|variance", task.pattern)),
            not re.search("tstat|spmT|stat-t|resultsROI", task.pattern),
            task.pattern,
        )
    )
    return Survey(table, tasks, others)


def _list_files(folder: Path) -> list[str]:
    def walk() -> Iterator[str]:
        for root, folders, files in os.walk(folder):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            if not {"run.json", "report.html"} <= set(files):  # our own results
                inside = Path(root).relative_to(folder)
                yield from (
                    (inside / name).as_posix() for name in sorted(files) if name[0] not in ".~_"
                )

    names = list(islice(walk(), MAX_FILES + 1))
    if len(names) > MAX_FILES:
        raise InputError(f"{folder} holds over {MAX_FILES:,} files. Name a folder further in.")
    return names


def _table_rank(name: str) -> tuple[bool, int, str]:
    return (
        not re.search("participant|phenotyp|score|behav|demog", name.lower()),
        name.count("/"),
        name,
    )


def _as_tables(path: Path) -> list[Table]:
    """Read a file once for each column that could be its id."""
    try:
        sheets, _ = read_sheets(path, None)
        tops = (
            cell for rows in sheets.values() for row in rows[:HEADER_WITHIN] for cell in row.cells
        )
        titles = dict.fromkeys(
            cell for cell in tops if re.fullmatch(_ID_TITLE, cell, re.IGNORECASE)
        )
        return [table for title in titles if len((table := read_table(path, title)).rows) > 1]
    except InputError:
        return []


def _patterns(names: list[str], table: Table) -> dict[str, dict[str, str]]:
    """Replace the id in each file's name; return, by pattern, each person's file."""
    known = {loose(table.id_of(row)) for row in table.rows} - {""}
    patterns: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        words = list(re.finditer(r"[^\W_]+", name))
        spans = [name[a.start() : b.end()] for i, a in enumerate(words) for b in words[i : i + 4]]
        spans += re.findall(r"(?<=[A-Za-z])\d+", name)
        hits = [text for text in dict.fromkeys(spans) if "/" not in text and loose(text) in known]
        for person in (hit for hit in hits if f"sub-{hit}" not in hits):
            pattern = re.sub(
                rf"(?<![\d])(?<!run-)(?<!ses-){re.escape(person)}(?![^\W_])", "{id}", name
            )
            if "{id}" in pattern:
                patterns[re.sub(r"_run-\d+", "_run-*", pattern)].setdefault(loose(person), name)
    return _merged(patterns)


def _merged(patterns: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """Put a wildcard for a word, such as a site or a date, that differs only between people."""
    families = defaultdict(list)
    for pattern in patterns:
        for word in re.finditer(r"(?<![^\W_])(?<!\{)[^\W_]+", pattern.rpartition(".")[0]):
            families[f"{pattern[: word.start()]}*{pattern[word.end() :]}"].append(pattern)
    merged = dict(patterns)
    for wild, members in families.items():
        people = {person: name for member in members for person, name in patterns[member].items()}
        if len(members) > 1 and len(people) == sum(len(patterns[member]) for member in members):
            merged[wild] = people
    return merged


def _kind(example: Path) -> str:
    for kind, pattern in _KINDS.items():
        if re.search(pattern, example.name, re.IGNORECASE):
            return kind
    with suppress(InputError):
        shape = read_person(example, FileLayout()).values.shape
        return "timeseries" if len(set(shape)) > 1 and min(shape) > 1 else "connectomes"
    return ""
