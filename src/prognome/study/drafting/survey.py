"""Look through a folder for a table of participants and for their scans."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from prognome.errors import InputError
from prognome.readers.connectomes.arrays import ARRAY_SUFFIXES
from prognome.readers.connectomes.hdf5 import HDF5_SUFFIXES
from prognome.readers.id_order import is_id_title, read_id_order
from prognome.readers.ids import loose
from prognome.readers.tables.reader import TABLE_SUFFIXES, read_sheets, read_table
from prognome.readers.tables.table import HEADER_WITHIN, Table, plain
from prognome.study.drafting import names as file_names
from prognome.study.drafting.columns import ColumnSurvey
from prognome.study.drafting.names import Patterns, says_edges, says_series
from prognome.study.drafting.regional_tables import is_regional, regional_tables
from prognome.study.drafting.trials import IMAGE, FoundTask, Trials

_MOST_TABLES, _MOST_ID_COLUMNS, _MOST_TRIALS, _MOST_TASKS = 30, 6, 40, 9
_LARGEST_UNNAMED_TABLE = 20 * 10**6  # bytes; a larger one is likely to hold edges
_USUAL_ID = "participant_id"
# Wider than the titles that mean an id anywhere, since the scans must bear these out.
_MAYBE_ID = re.compile(r".*[ _.-]id|(study|file|scan|sub|pt|r|e)id|child|sub", re.IGNORECASE)
_OF_PEOPLE = re.compile("participant|phenotyp|score|behav|demog|clinical|outcome", re.IGNORECASE)
_STACK_SUFFIXES = (*ARRAY_SUFFIXES, *HDF5_SUFFIXES, ".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")
_KINDS = ["connectomes", "timeseries", "maps", "bold"]


@dataclass(frozen=True)
class Survey:
    """What a folder holds.

    Attributes
    ----------
    people : list of str
        Those in the table who have a scan of the first task, or everyone if that is unknown.
    tasks : list of FoundTask
        The likeliest first.
    elsewhere : dict
        By pattern, how many more people have that scan only in another session.
    refusals : dict
        By pattern, why files that looked like brain data were not read.
    """

    table: Table
    people: list[str]
    other_tables: list[Path]
    id_lists: list[Path]
    tasks: list[FoundTask]
    elsewhere: dict[str, int]
    refusals: dict[str, str]


@dataclass(frozen=True, eq=False)
class _TableOption:
    """A table under one id column, and the names of files that could be scans."""

    table: Table
    scan_names: Sequence[str]

    @cached_property
    def ids(self) -> dict[str, str]:
        return {loose(text): text for text in map(self.table.id_of, self.table.rows) if text}

    @cached_property
    def patterns(self) -> Patterns:
        found = file_names.find_patterns(self.scan_names, self.ids)
        return {pattern: people for pattern, people in found.items() if len(people) > 1}

    def matches(self, task: FoundTask) -> int:
        return len(self.ids.keys() & set(map(loose, task.ids)))


def survey(folder: Path) -> Survey:
    """Pick the table whose ids the scans bear out, and confirm the scans by reading them."""
    names = file_names.list_files(folder)
    scan_names = list(filter(file_names.could_be_scan, names))
    options = [_TableOption(table, scan_names) for table in _tables(folder, names)]
    if not options:
        raise InputError(
            f"No table with an id column, such as participant_id, was found in {folder}. Put your "
            "spreadsheet there, or name the folder that holds both it and the scans."
        )
    personal = _personal_files(options, names)
    trials = Trials(folder, [name for name in names if name not in personal])
    id_lists = _id_lists(folder, trials.shared)
    stacks, refusals = _stacks(trials, options, id_lists.values())
    chosen, *others = _ranked_tables(options, stacks)
    per_person, more_refusals = _per_person(trials, chosen.patterns)
    tasks = _ranked_tasks([*per_person, *stacks], chosen)[:_MOST_TASKS]
    taken = {chosen.table.path, *(folder / task.pattern for task in stacks)}
    regional, unread = regional_tables(folder, _small_tables(trials, taken), chosen.table)
    has_images, tasks = bool(tasks), [*tasks, *regional[:_MOST_TASKS]]
    taken |= {folder / name for task in regional for name in (task.pattern, *task.joined)}
    scanned = set(map(loose, tasks[0].ids)) if tasks and "ids" not in tasks[0].questions else set()
    return Survey(
        chosen.table,
        [text for key, text in chosen.ids.items() if key in scanned] or [*chosen.ids.values()],
        list(dict.fromkeys(o.table.path for o in others if o.table.path not in taken)),
        list(id_lists),
        tasks,
        {task.pattern: _only_in_other_sessions(task, chosen.patterns) for task in per_person},
        unread
        | {
            pattern: cause
            for pattern, cause in (more_refusals | refusals).items()
            if _names_brain_data(pattern) or (not has_images and not _is_shared_table(pattern))
        },
    )


def _tables(folder: Path, names: Iterable[str]) -> list[Table]:
    """Read each likely file once for each column that could be its id."""
    likely = sorted(
        (name for name in names if name.lower().endswith(TABLE_SUFFIXES)),
        key=lambda name: (not _OF_PEOPLE.search(name), name.count("/"), name),
    )
    tables = []
    for name in file_names.few_of_each(likely)[:_MOST_TABLES]:
        with suppress(InputError, OSError):
            if _OF_PEOPLE.search(name) or (folder / name).stat().st_size < _LARGEST_UNNAMED_TABLE:
                tables += [read_table(folder / name, title) for title in _id_titles(folder / name)]
    return [table for table in tables if len(table.rows) > 1 and len(table.header) > 1]


def _small_tables(trials: Trials, taken: Collection[Path]) -> list[str]:
    """List the other files that could be tables of regional measures."""
    paths = {name: trials.folder / name for name in filter(file_names.could_be_scan, trials.shared)}
    names = [
        name
        for name, path in paths.items()
        if name.lower().endswith((*TABLE_SUFFIXES, ".table", ".dat")) and path not in taken
        if path.is_file() and path.stat().st_size < _LARGEST_UNNAMED_TABLE
    ]
    return file_names.few_of_each(sorted(names, key=lambda name: name.count("/")))[:_MOST_TABLES]


def _id_titles(path: Path) -> list[str]:
    sheets, _ = read_sheets(path, None)
    cells = dict.fromkeys(
        cell for rows in sheets.values() for row in rows[:HEADER_WITHIN] for cell in row.cells
    )
    titles = [cell for cell in cells if is_id_title(cell, _USUAL_ID) or _MAYBE_ID.fullmatch(cell)]
    return sorted(titles, key=_title_rank)[:_MOST_ID_COLUMNS]


def _title_rank(title: str) -> tuple[bool, bool]:
    return plain(title) != plain(_USUAL_ID), not is_id_title(title, _USUAL_ID)


def _personal_files(options: Sequence[_TableOption], names: Sequence[str]) -> set[str]:
    """Return the files that belong to one person, such as their scans and brain masks."""
    widest = max(options, key=lambda o: max(map(len, o.patterns.values()), default=0))
    patterns = file_names.find_patterns(names, widest.ids).values()
    fewest = max(max(map(len, patterns), default=0) / 2, 4)
    of_people = {name for people in patterns if len(people) >= fewest for name in people.values()}
    return of_people | {name for name in names if re.search(r"(^|/)sub-", name)}


def _id_lists(folder: Path, shared: Iterable[str]) -> dict[Path, int]:
    """Count the ids in each file that may give the order of a stack."""
    words = re.compile(r"(ids?|subj(ect)?s?|order|list)\w*\.(txt|csv|tsv)$", re.IGNORECASE)
    counts = {}
    for name in list(filter(words.search, shared))[:_MOST_TABLES]:
        with suppress(InputError):
            counts[folder / name] = len(read_id_order(folder / name, _USUAL_ID))
    return counts


def _stacks(
    trials: Trials, options: Sequence[_TableOption], listed_counts: Iterable[int]
) -> tuple[list[FoundTask], dict[str, str]]:
    known = list({text: None for option in options for text in option.ids.values()})
    counts = list(dict.fromkeys([*listed_counts, *(len(option.ids) for option in options)]))
    counts = [count for count in counts if count > 1][:_MOST_ID_COLUMNS]
    likely = [
        name
        for name in filter(file_names.could_be_scan, trials.shared)
        if name.lower().endswith(_STACK_SUFFIXES) or IMAGE.search(name)
    ]
    likely.sort(
        key=lambda name: (not _names_brain_data(name), _is_shared_table(name), name.count("/"))
    )
    few = file_names.few_of_each(likely, _MOST_TASKS)
    return _confirmed({name: partial(trials.stack, name, known, counts) for name in few})


def _per_person(trials: Trials, patterns: Patterns) -> tuple[list[FoundTask], dict[str, str]]:
    most = max(map(len, patterns.values()), default=0)
    likely = sorted(
        (pattern for pattern, people in patterns.items() if 2 * len(people) >= most),
        key=lambda pattern: (not _names_brain_data(pattern), *_name_rank(pattern), pattern),
    )
    return _confirmed({p: partial(trials.per_person, p, patterns[p]) for p in likely})


def _confirmed(
    candidates: Mapping[str, Callable[[], FoundTask]],
) -> tuple[list[FoundTask], dict[str, str]]:
    tasks, refusals = [], {}
    for pattern, read in list(candidates.items())[:_MOST_TRIALS]:
        try:
            tasks.append(read())
        except InputError as error:
            refusals[pattern] = str(error)
        if len(tasks) == _MOST_TASKS:
            break
    return tasks, refusals


def _ranked_tables(
    options: Sequence[_TableOption], stacks: Sequence[FoundTask]
) -> list[_TableOption]:
    """Sort the tables that know at least half as many scans as any, the likeliest first."""
    with_ids = [task for task in stacks if "ids" not in task.questions]
    known = {
        option: max([0, *map(len, option.patterns.values()), *map(option.matches, with_ids)])
        for option in options
    }
    return sorted(
        (option for option in options if 2 * known[option] >= max(known.values())),
        key=lambda option: (
            any(option.table.path.as_posix().endswith(task.pattern) for task in stacks),
            not _OF_PEOPLE.search(option.table.path.name),
            is_regional(option.table),
            not ColumnSurvey(option.table, list(option.ids.values())).has_outcome,
            -known[option],
            _title_rank(option.table.id_column),
            len(option.table.header),  # a wide table is more likely a value per region
        ),
    )


def _ranked_tasks(tasks: Sequence[FoundTask], chosen: _TableOption) -> list[FoundTask]:
    sizes = [len(task.ids) if "ids" in task.questions else chosen.matches(task) for task in tasks]

    def rank(task: FoundTask, size: int) -> tuple[object, ...]:
        is_unsure = set(task.questions) - {"mask", "atlas", "volume"}
        return (
            2 * size < max(sizes),
            bool(is_unsure) and not _names_brain_data(task.pattern),
            file_names.timing(task.pattern)[0],
            _KINDS.index(task.kind),
            *_name_rank(task.pattern),
            -size,
            task.pattern,
        )

    ranked = [task for task, _ in sorted(zip(tasks, sizes, strict=True), key=lambda p: rank(*p))]
    return [
        replace(task, questions=[*task.questions, "may_differ"])
        if file_names.ANY_SESSION in task.pattern
        else task
        for task in ranked
    ]


def _name_rank(pattern: str) -> tuple[object, ...]:
    return (
        file_names.timing(pattern),
        bool(re.search("covariance|varcope|variance", pattern)),
        not re.search("[tz]stat|spmT|stat-[tz]|resultsROI", pattern),
    )


def _only_in_other_sessions(task: FoundTask, patterns: Patterns) -> int:
    same_scan = file_names.in_any_session(task.pattern)
    others = (patterns[p] for p in patterns if file_names.in_any_session(p) == same_scan)
    return len(set().union(*others) - set(task.ids))


def _names_brain_data(pattern: str) -> bool:
    return says_edges(pattern) or says_series(pattern)


def _is_shared_table(pattern: str) -> bool:
    return "{id}" not in pattern and pattern.lower().endswith(TABLE_SUFFIXES)
