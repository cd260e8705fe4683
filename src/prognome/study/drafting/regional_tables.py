"""Find a folder's tables of regional measures, such as FreeSurfer's or lesion loads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from prognome.errors import InputError
from prognome.readers.ids import match
from prognome.readers.measures import MeasureChoice, Measures
from prognome.readers.tables.freesurfer import CORNER
from prognome.readers.tables.measure_files import read_measure_table
from prognome.readers.tables.table import Table
from prognome.study.drafting.names import whole_words
from prognome.study.drafting.trials import FoundTask

_FEWEST_MEASURES, _PEOPLE_TRIED = 5, 3
_REGIONAL = whole_words(
    "aparc|aseg|wmparc|freesurfer|thickness|thickavg|surfavg|volumes?|area|lesions?|regions?"
    "|regional|rois?|features|morphometry|[lr]h"
)


def is_regional(table: Table) -> bool:
    """Tell whether its name or most of its titles speak of the brain. Numbers may be any scores."""
    titles = [title for title in table.header if _REGIONAL.search(title)]
    return len(table.header) > _FEWEST_MEASURES and bool(
        CORNER.fullmatch(table.id_column)
        or _REGIONAL.search(table.path.name)
        or 2 * len(titles) > len(table.header)
    )


def regional_tables(
    folder: Path, names: Iterable[str], participants: Table
) -> tuple[list[FoundTask], dict[str, str]]:
    """Return them as tasks, and why any was not read. FreeSurfer's files of a folder are joined."""
    known = list(filter(None, map(participants.id_of, participants.rows)))
    groups: dict[Path, dict[str, Table]] = defaultdict(dict)
    for name in names:
        with suppress(InputError):
            table = read_measure_table(folder / name, participants.id_column, known)
            if is_regional(table) and match(known, map(table.id_of, table.rows), name):
                is_freesurfer = CORNER.fullmatch(table.id_column)
                groups[table.path.parent if is_freesurfer else table.path][name] = table
    tasks, refusals = [], {}
    for group in groups.values():
        try:
            tasks.append(_tried(group, known))
        except InputError:
            for name, table in group.items():
                try:
                    tasks.append(_tried({name: table}, known))
                except InputError as error:
                    refusals[name] = str(error)
    return sorted(tasks, key=lambda task: (-len(task.ids), -len(task.joined))), refusals


def _tried(tables: dict[str, Table], known: Sequence[str]) -> FoundTask:
    first, *others = tables
    measures = Measures(list(tables.values()), "table", MeasureChoice())
    people = list(match(known, measures.ids, first).values())
    measures.space(people[:_PEOPLE_TRIED])
    return FoundTask("table", first, people, joined=others)
