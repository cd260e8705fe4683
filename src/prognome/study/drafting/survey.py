"""Look through a folder for a table of participants and for their scans."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from prognome.data.false_measures import COUNTER_TITLE, are_row_numbers
from prognome.data.people import is_person_title
from prognome.errors import InputError
from prognome.readers.connectomes.arrays import ARRAY_SUFFIXES, HDF5_SUFFIXES
from prognome.readers.id_order import is_id_title, read_id_order
from prognome.readers.ids import count_people, loose
from prognome.readers.images.reader import either_hemisphere
from prognome.readers.tables.cells import is_number, plain
from prognome.readers.tables.reader import TABLE_SUFFIXES, read_numbered, read_sheets, read_table
from prognome.readers.tables.table import HEADER_WITHIN, Row, Table, cells_at, from_header
from prognome.study.drafting import names as file_names
from prognome.study.drafting.columns import ColumnSurvey
from prognome.study.drafting.measures import (
    is_regional,
    names_regions,
    numbered_columns,
    own_measures,
    regional_columns,
    regional_tables,
)
from prognome.study.drafting.names import Patterns, says_edges, says_series
from prognome.study.drafting.trials import IMAGE, FoundTask, Trials, try_each

_MOST_TRIALS, _MOST_TASKS, _NAMES_TRIED = 40, 9, 200
_STACK_SUFFIXES = (*ARRAY_SUFFIXES, *HDF5_SUFFIXES, ".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")
_KINDS = ["connectomes", "timeseries", "maps", "bold"]
_MOST_TABLES, _MOST_ID_COLUMNS = 30, 6
_LARGEST_UNNAMED_TABLE = 20 * 10**6  # bytes; a larger one is likely to hold edges
_USUAL_ID = "participant_id"
_OF_PEOPLE = re.compile("participant|phenotyp|score|behav|demog|clinical|outcome", re.IGNORECASE)
# Wider than the titles that mean an id anywhere, since the scans must bear these out.
_MAYBE_ID = re.compile(r".*[ _.-]id|(study|file|scan|sub|pt|r|e)id|child|sub", re.IGNORECASE)
_FIRST_COLUMNS = 20

# By pattern, the tasks that were read, and why the others were not.
_Tried = tuple[dict[str, FoundTask], dict[str, str]]


@dataclass(frozen=True)
class Survey:
    """What a folder holds.

    Attributes
    ----------
    people : list of str
        Those in the table who have a scan of the first task, or everyone if that is unknown.
    tasks : list of FoundTask
        The likeliest first.
    unsure : sequence of FoundTask
        Tables of numbers that could be brain measures, or scores.
    refusals : dict
        By pattern, why files that looked like brain data were not read.
    """

    table: Table
    people: list[str]
    tasks: list[FoundTask]
    unsure: Sequence[FoundTask] = ()
    other_tables: Sequence[Path] = ()
    id_lists: Sequence[Path] = ()
    refusals: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _TableOption:
    """A table under one id column, and the names of files that could be scans."""

    table: Table
    scan_names: Sequence[str]

    @cached_property
    def ids(self) -> dict[str, str]:
        return {loose(text): text for text in self.table.ids if text}

    @cached_property
    def patterns(self) -> Patterns:
        found = file_names.find_patterns(self.scan_names, self.ids)
        return {pattern: people for pattern, people in found.items() if len(people) > 1}

    @property
    def reach(self) -> int:
        """The most people whom one pattern finds."""
        return max(map(len, self.patterns.values()), default=0)

    @cached_property
    def is_regional(self) -> bool:
        return is_regional(self.table)

    @property
    def names_people(self) -> bool:
        """Whether it is titled as ids and holds no row numbers, which any two tables share."""
        return _is_titled(self.table.id_column) and not are_row_numbers(self.ids.values())

    def is_named_in(self, other: "_TableOption") -> bool:
        names = list(other.ids.values())
        some = names[:: 1 + len(names) // _NAMES_TRIED]
        return other.table.path != self.table.path and count_people(some, self.ids) > 1

    def matches(self, task: FoundTask) -> int:
        return len(self.ids.keys() & set(map(loose, task.ids)))


def survey(folder: Path) -> Survey:
    """Pick the table whose ids the scans bear out, and confirm the scans by reading them."""
    names = file_names.list_files(folder)
    scan_names = list(filter(file_names.could_be_scan, names))
    paths = _likely_tables(folder, names)
    if not (options := [_TableOption(table, scan_names) for table in _under_each_id(paths)]):
        return _without_ids(folder, paths)
    personal = _personal_files(options, names)
    trials = Trials(folder, [name for name in names if name not in personal])
    id_lists = _id_lists(folder, trials.shared)
    found, refusals = _stacks(trials, options, id_lists.values())
    stacks = [task for task in found.values() if not _has_regions_for_edges(task, folder, options)]
    chosen, *others = _ranked_tables(options, stacks)
    per_person, more_refusals = _per_person(trials, chosen)
    tasks = _ranked_tasks([*per_person.values(), *stacks], chosen)[:_MOST_TASKS]
    taken = {chosen.table.path, *(folder / task.pattern for task in stacks)}
    regional, unsure, unread = regional_tables(folder, _small_tables(trials, taken), chosen.table)
    has_images, tasks = bool(tasks), [*tasks, *regional[:_MOST_TASKS]]
    if not (tasks or unsure or _is_titled(chosen.table.id_column)):
        return _without_ids(folder, paths)
    tasks += own_measures(folder, chosen.table, regional_columns(chosen.table))
    unsure += own_measures(folder, chosen.table, numbered_columns(chosen.table))
    taken |= {table.path for task in regional for table in task.tables}
    joinable = [o.table.path for o in others if _is_titled(o.table.id_column)]
    scanned = set(map(loose, tasks[0].ids)) if tasks and "ids" not in tasks[0].questions else set()
    return Survey(
        chosen.table,
        [text for key, text in chosen.ids.items() if key in scanned] or [*chosen.ids.values()],
        tasks,
        unsure,
        list(dict.fromkeys(path for path in joinable if path not in taken)),
        list(id_lists),
        unread
        | {
            pattern: cause
            for pattern, cause in (more_refusals | refusals).items()
            if folder / pattern not in taken
            if _names_brain_data(pattern) or (not has_images and not _is_shared_table(pattern))
        },
    )


def _without_ids(folder: Path, paths: Iterable[Path]) -> Survey:
    """Take a table that holds both the scores and the measures, which needs no ids."""
    for path in paths:
        with suppress(InputError):
            table = read_numbered(path)
            named, numbered = regional_columns(table), numbered_columns(table)
            tasks, unsure = (own_measures(folder, table, each) for each in (named, numbered))
            others = ColumnSurvey(table, table.ids, [*named, *numbered])
            if (tasks or unsure) and (others.scores or others.classes):
                return Survey(table, table.ids, tasks, unsure)
    raise InputError(
        f"No table with an id column, such as participant_id, was found in {folder}. Put your "
        "spreadsheet there, or name the folder that holds both it and the scans."
    )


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


def _personal_files(options: Sequence[_TableOption], names: Sequence[str]) -> set[str]:
    """Return the files that belong to one person, such as their scans and brain masks."""
    widest = max(options, key=lambda option: option.reach)
    patterns = file_names.find_patterns(names, widest.ids).values()
    fewest = max(max(map(len, patterns), default=0) / 2, 4)
    of_people = {name for people in patterns if len(people) >= fewest for name in people.values()}
    return of_people | {name for name in names if re.search(r"(^|/)sub-", name)}


def _id_lists(folder: Path, shared: Iterable[str]) -> dict[Path, int]:
    """Count the ids in each file that may give the order of a stack."""
    words = re.compile(r"(ids?|subj(ect)?s?|order|list)\w*\.(txt|csv|tsv)$", re.IGNORECASE)
    paths = [folder / name for name in filter(words.search, shared)][:_MOST_TABLES]
    return try_each(lambda path: len(read_id_order(path, _USUAL_ID)), paths)[0]


def _stacks(trials: Trials, options: Sequence[_TableOption], list_sizes: Iterable[int]) -> _Tried:
    known = list({text: None for option in options for text in option.ids.values()})
    counts = list(dict.fromkeys([*list_sizes, *(len(option.ids) for option in options)]))
    counts = [count for count in counts if count > 1][:_MOST_ID_COLUMNS]
    likely = [
        name
        for name in filter(file_names.could_be_scan, trials.shared)
        if name.lower().endswith(_STACK_SUFFIXES) or IMAGE.search(name)
    ]
    likely.sort(
        key=lambda name: (not _names_brain_data(name), _is_shared_table(name), name.count("/"))
    )
    few = file_names.few_of_each(likely, _MOST_TASKS)[:_MOST_TRIALS]
    return try_each(lambda name: trials.stack(name, known, counts), few, _MOST_TASKS)


def _has_regions_for_edges(task: FoundTask, folder: Path, options: Sequence[_TableOption]) -> bool:
    """A table of regions may have as many columns as some matrix has edges."""
    tables = (option.table for option in options if option.table.path == folder / task.pattern)
    is_a_guess = "edge_order" in task.questions and not says_edges(task.pattern)
    return is_a_guess and any(map(names_regions, tables))


def _per_person(trials: Trials, chosen: _TableOption) -> _Tried:
    patterns, most = chosen.patterns, chosen.reach
    likely = sorted(
        (pattern for pattern, people in patterns.items() if 2 * len(people) >= most),
        key=lambda p: (not _names_brain_data(p), *_name_rank(p), either_hemisphere(p), p),
    )
    return try_each(lambda p: trials.per_person(p, patterns), likely[:_MOST_TRIALS], _MOST_TASKS)


def _ranked_tables(
    options: Sequence[_TableOption], stacks: Sequence[FoundTask]
) -> list[_TableOption]:
    """Sort the tables that know at least half as many scans as any, the likeliest first."""
    with_ids = [task for task in stacks if "ids" not in task.questions]
    known = {option: max([option.reach, *map(option.matches, with_ids)]) for option in options}
    regional = [option for option in options if option.is_regional]
    likely = [option for option in options if 2 * known[option] >= max(known.values())]
    is_borne_out = {o: known[o] > 0 or any(map(o.is_named_in, regional)) for o in likely}
    return sorted(
        likely,
        key=lambda option: (
            any(option.table.path.as_posix().endswith(task.pattern) for task in stacks),
            not (_is_titled(option.table.id_column) or is_borne_out[option]),
            not _OF_PEOPLE.search(option.table.path.name),
            option.is_regional,
            not ColumnSurvey(option.table, list(option.ids.values())).has_outcome,
            not is_borne_out[option],
            -known[option],
            not option.names_people,
            _title_rank(option.table.id_column),
            len(option.table.header),  # a wide table is more likely a value per region
        ),
    )


def _ranked_tasks(tasks: Sequence[FoundTask], chosen: _TableOption) -> list[FoundTask]:
    def size(task: FoundTask) -> int:
        return len(task.ids) if "ids" in task.questions else chosen.matches(task)

    most = max(map(size, tasks), default=0)

    def rank(task: FoundTask) -> tuple[object, ...]:
        is_unsure = set(task.questions) - {"mask", "atlas", "volume", "may_differ"}
        return (
            2 * size(task) < most,
            bool(is_unsure) and not _names_brain_data(task.pattern),
            file_names.timing(task.pattern)[0],
            _KINDS.index(task.kind),
            *_name_rank(task.pattern),
            -size(task),
            task.pattern,
        )

    return sorted(tasks, key=rank)


def _name_rank(pattern: str) -> tuple[object, ...]:
    return (
        file_names.timing(pattern),
        bool(re.search("covariance|varcope|variance", pattern)),
        not re.search("[tz]stat|spmT|stat-[tz]|resultsROI|thickness.*fsaverage", pattern),
    )


def _names_brain_data(pattern: str) -> bool:
    return says_edges(pattern) or says_series(pattern)


def _is_shared_table(pattern: str) -> bool:
    return "{id}" not in pattern and pattern.lower().endswith(TABLE_SUFFIXES)


def _likely_tables(folder: Path, names: Iterable[str]) -> list[Path]:
    """List the files that are worth reading, the likeliest first."""
    likely = sorted(
        (name for name in names if name.lower().endswith(TABLE_SUFFIXES)),
        key=lambda name: (not _OF_PEOPLE.search(name), name.count("/"), name),
    )
    return [
        path
        for name in file_names.few_of_each(likely)[:_MOST_TABLES]
        if (path := folder / name).is_file()
        if _OF_PEOPLE.search(name) or path.stat().st_size < _LARGEST_UNNAMED_TABLE
    ]


def _under_each_id(paths: Iterable[Path]) -> list[Table]:
    """Read each file once for each column that could be its id, those with a usual title first."""
    columns: dict[Path, dict[str, bool]] = {}
    for path in paths:
        with suppress(InputError, OSError):
            sheets = read_sheets(path, None)[0].values()
            columns[path] = dict(found for rows in sheets for found in _id_columns(rows))
    shared = Counter(plain(title) for titles in columns.values() for title in titles)
    tables = []
    for path, titles in columns.items():
        usable = [
            title for title, is_plain in titles.items() if is_plain or shared[plain(title)] > 1
        ]
        for title in sorted(usable, key=_title_rank)[:_MOST_ID_COLUMNS]:
            with suppress(InputError):
                tables.append(read_table(path, title))
    tables = [table for table in tables if len(table.rows) > 1 and len(table.header) > 1]
    return sorted(tables, key=lambda table: not _is_titled(table.id_column))


def _is_titled(title: str) -> bool:
    """Tell whether a title alone says that its column may hold the ids."""
    return is_id_title(title, _USUAL_ID) or bool(_MAYBE_ID.fullmatch(title))


def _title_rank(title: str) -> tuple[bool, ...]:
    """Sort the most usual titles of ids first."""
    is_usual = plain(title) == plain(_USUAL_ID)
    return (
        not is_usual,
        not is_id_title(title, _USUAL_ID),
        not _is_titled(title),
        not is_person_title(title),
    )


def _id_columns(rows: Sequence[Row]) -> Iterator[tuple[str, bool]]:
    """Yield each title, and whether it stands by itself. Numbers need another table to share it."""
    # The likely header comes first, since "patient" in another row may be someone's group.
    tops = [cell for row in rows[:HEADER_WITHIN] for cell in row.cells if _is_titled(cell)]
    rows = from_header(rows)
    header = rows[0].cells if rows else []
    yield from ((title, True) for title in [*filter(_is_titled, header)] or tops)
    for position, title in enumerate(header[:_FIRST_COLUMNS]):
        cells = list(filter(None, cells_at(rows[1:], position)))
        is_distinct = len(set(cells)) == len(cells) > len(rows) / 2 and header.count(title) == 1
        if is_distinct and not (COUNTER_TITLE.fullmatch(title) or is_number(title)):
            if _is_titled(title) or not any(map(is_number, cells)):
                yield title, True
            elif all(loose(cell).isdecimal() for cell in cells):
                yield title, is_person_title(title)
