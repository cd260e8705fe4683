"""Find a folder's tables of regional measures, such as volumes or lesion loads, and try them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from prognome.errors import InputError
from prognome.readers.ids import count_people, match
from prognome.readers.measures import MeasureChoice, Measures, measure_positions
from prognome.readers.tables.cells import plain, readings
from prognome.readers.tables.measure_files import CORNER, read_measure_table
from prognome.readers.tables.table import Table, cells_at
from prognome.study.drafting.regions import (
    FEWEST_MEASURES,
    is_regional,
    likely_scores,
    measurements,
    regional_columns,
)
from prognome.study.drafting.trials import FoundTask

_PEOPLE_TRIED = 3


def regional_tables(
    folder: Path, names: Iterable[str], participants: Table
) -> tuple[list[FoundTask], list[FoundTask], dict[str, str]]:
    """Return them as tasks, other tables that may be such, and why any was not read.

    FreeSurfer's files of a folder are joined.
    """
    groups: dict[Path, dict[str, Table]] = defaultdict(dict)
    known, unsure = _ids(participants), []
    for name in names:
        with suppress(InputError):
            table = read_measure_table(folder / name, participants.id_column, known)
            if not count_people(_ids(table), known):
                continue
            if is_regional(table):
                is_freesurfer = CORNER.fullmatch(table.id_column)
                groups[table.path.parent if is_freesurfer else table.path][name] = table
            elif len(measurements(table)) >= max(FEWEST_MEASURES, len(table.header) / 2):
                unsure.append(_tried({name: table}, participants))
    tasks, refusals = [], {}
    for group in groups.values():
        try:
            tasks.append(_tried(group, participants))
        except InputError:
            for name, table in group.items():
                try:
                    tasks.append(_tried({name: table}, participants))
                except InputError as error:
                    refusals[name] = str(error)
    return sorted(tasks, key=lambda task: (-len(task.ids), -len(task.joined))), unsure, refusals


def own_measures(folder: Path, table: Table, columns: list[str]) -> list[FoundTask]:
    """Return the measures that stand beside the scores, each by name, so that no score is one."""
    if len(columns) < FEWEST_MEASURES:
        return []
    name = table.path.relative_to(folder).as_posix()
    people = list(dict.fromkeys(_ids(table)))
    return [FoundTask("table", name, people, {"columns": columns}, repeated=_repeated(table))]


def _tried(tables: dict[str, Table], participants: Table) -> FoundTask:
    first, *others = tables
    known, drop = _ids(participants), _not_measures(tables.values(), participants)
    choice = MeasureChoice(drop=drop, known_ids=known)
    measures = Measures([each.first_rows() for each in tables.values()], "table", choice)
    people = list(match(known, measures.ids, first).values())
    measures.space(people[:_PEOPLE_TRIED])
    repeated = max(map(_repeated, tables.values()))
    return FoundTask("table", first, people, {"drop": drop} if drop else {}, (), others, repeated)


def _repeated(table: Table) -> int:
    return sum(count > 1 for count in Counter(_ids(table)).values())


def _not_measures(tables: Iterable[Table], participants: Table) -> list[str]:
    """List the columns of text and of scores, and the participants' that name no region."""
    scores = set(map(plain, participants.header)) - set(map(plain, regional_columns(participants)))
    found = {}
    for table in tables:
        scores |= set(map(plain, likely_scores(table)))
        for position in measure_positions(table):
            title, cells = table.header[position], cells_at(table.rows, position)
            if plain(title) in scores or (any(cells) and not any(map(readings, cells))):
                found[plain(title)] = title
    return list(found.values())


def _ids(table: Table) -> list[str]:
    return list(filter(None, map(table.id_of, table.rows)))
