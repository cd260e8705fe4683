"""Tell measures of the brain from scores, and try the tables that hold such measures."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from prognome.checks.extremes import MEASURE_GAP, is_dense, refuse_gross_values
from prognome.errors import InputError
from prognome.readers.ids import count_people, match
from prognome.readers.measures import Measures, may_be_measure
from prognome.readers.tables.cells import plain, readings
from prognome.readers.tables.measure_files import CORNER, read_measure_table
from prognome.readers.tables.table import Table, cells_at
from prognome.study.drafting.names import whole_words
from prognome.study.drafting.trials import FoundTask, try_each

_FEWEST_MEASURES = 5
_ROWS_JUDGED, _HIGHEST_RATING = 40, 100
_REGIONAL = whole_words(
    "aparc|aseg|wmparc|freesurfer|thickness|thickavg|surfavg|volumes?|area|lesions?|regions?"
    "|regional|rois?|features|morphometry|radiomics?|fa|dti|tracts?|suvr|[lr]h"
)
_ANATOMY = re.compile(
    "thalam|caudate|putamen|pallid|hippoc|amygd|accumb|ventric|cerebr|cerebell|cortex|cortical|ctx"
    r"|gyrus|sulcus|insula|cingul|frontal|pariet|occipit|callos|fascic|cranial|brain.?(stem|seg)"
    r"|(gr[ae]y|white).?matter|surface.?holes|(?<![a-z])(e?tiv|icv|csf)$",
    re.IGNORECASE,
)
# Tests can be named after a lobe, or come as left and right.
_TEST = whole_words("(?<![zw].)score|tests?|battery|assessment|grip|pegboard|tapping")
# As in Lthal, lHip, left_insula and SFG_L.
_SIDE = re.compile(r"^(left|right|[lr]h(?![a-z])|[lr])|(left|right|[lr]h?)$", re.IGNORECASE)
_PEOPLE_TRIED = 3
# More columns than this share point to a faulty person, who is the one to leave out.
_MOST_EXTREME = 0.2


def is_regional(table: Table) -> bool:
    """Tell whether its name or most of its columns speak of the brain."""
    return len(table.header) > _FEWEST_MEASURES and bool(
        CORNER.fullmatch(table.id_column)
        or _REGIONAL.search(table.path.name)
        or names_regions(table)
    )


def names_regions(table: Table) -> bool:
    """Tell whether most of its columns are of regions."""
    return 2 * len(regional_columns(table)) > len(table.header)


def numbered_columns(table: Table) -> list[str]:
    """List the measurements that are numbered alike, as V1 and V2 are. They may be anything."""
    stems = {title: re.sub(r"\d+", "", title) for title in _measurements(table)}
    sizes = Counter(stems.values())
    return [title for title, stem in stems.items() if sizes[stem] >= _FEWEST_MEASURES]


def regional_columns(table: Table) -> list[str]:
    """List the measurements that are named after a part of the brain, or come as left and right."""
    titles = [title for title in _measurements(table) if not _TEST.search(title)]
    sides: dict[str, set[str]] = {}
    for title in titles:
        for side in _SIDE.finditer(title):
            rest = f"{title[: side.start()]}*{title[side.end() :]}"
            sides.setdefault(rest, set()).add(title)
    paired = {title for pair in sides.values() if len(pair) == 2 for title in pair}
    # A few pairs may be the strength of each hand.
    paired = paired if len(paired) > _FEWEST_MEASURES else set()
    return [t for t in titles if t in paired or _REGIONAL.search(t) or _ANATOMY.search(t)]


def _likely_scores(table: Table) -> list[str]:
    """List the ratings and tests that stand among regions. A rare lesion's count is mostly zero."""
    if not names_regions(table):
        return []
    fine, rows = set(_measurements(table)), table.rows
    return [
        title
        for position, title in enumerate(table.header)
        if not (_REGIONAL.search(title) or _ANATOMY.search(title))
        if _TEST.search(title)
        or (title not in fine and 2 * [*cells_at(rows, position)].count("0") < len(rows))
    ]


def _measurements(table: Table) -> list[str]:
    """List the columns of fractions or large numbers, which ratings and answers are not."""
    rows, found = table.rows[:: 1 + len(table.rows) // _ROWS_JUDGED], []
    for position, title in enumerate(table.header):
        cells = set(filter(None, cells_at(rows, position)))
        values = [value for cell in cells for value in [*readings(cell).values()][:1]]
        is_fine = any(value % 1 or value > _HIGHEST_RATING for value in values) or not any(values)
        is_id = position == table.id_position and not table.ids_by_line
        if title and is_fine and 2 * len(values) > len(cells) and not is_id:
            found.append(title)
    return found


def regional_tables(
    folder: Path, names: Iterable[str], participants: Table
) -> tuple[list[FoundTask], list[FoundTask], dict[str, str]]:
    """Return them as tasks, other tables that may be such, and why any was not read.

    FreeSurfer's files of a folder are joined.
    """
    groups: dict[Path, dict[str, Table]] = defaultdict(dict)
    known, unsure = list(_row_counts(participants)), []
    for name in names:
        with suppress(InputError):
            table = read_measure_table(folder / name, participants.id_column, known)
            if not count_people(table.ids, known):
                continue
            if is_regional(table):
                is_freesurfer = CORNER.fullmatch(table.id_column)
                groups[table.path.parent if is_freesurfer else table.path][name] = table
            elif len(_measurements(table)) >= max(_FEWEST_MEASURES, len(table.header) / 2):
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
    tasks.sort(key=lambda task: (-len(task.ids), -len(task.tables)))
    return tasks, unsure, refusals


def own_measures(folder: Path, table: Table, columns: list[str]) -> list[FoundTask]:
    """Return the measures that stand beside the scores, each by name, so that no score is one."""
    if len(columns) < _FEWEST_MEASURES:
        return []
    name = table.path.relative_to(folder).as_posix()
    return [FoundTask("table", name, list(_row_counts(table)), tables=[table], columns=columns)]


def _tried(tables: dict[str, Table], participants: Table) -> FoundTask:
    first, whole = next(iter(tables)), list(tables.values())
    known, drop = list(_row_counts(participants)), _not_measures(whole, participants)
    measures = Measures([each.first_rows() for each in whole], "table", known, drop=drop)
    people = list(match(known, measures.ids, first).values())
    measures.space(people[:_PEOPLE_TRIED])
    return FoundTask("table", first, people, tables=whole, drop=drop)


def count_repeated(table: Table) -> int:
    """Count the people who have several rows."""
    return sum(count > 1 for count in _row_counts(table).values())


def _not_measures(tables: Iterable[Table], participants: Table) -> list[str]:
    """List the columns of text and of scores, and the participants' that name no region."""
    scores = set(map(plain, participants.header)) - set(map(plain, regional_columns(participants)))
    found = {}
    for table in tables:
        scores |= set(map(plain, _likely_scores(table)))
        for position in filter(partial(may_be_measure, table), range(len(table.header))):
            title, cells = table.header[position], cells_at(table.rows, position)
            if plain(title) in scores or (any(cells) and not any(map(readings, cells))):
                found[plain(title)] = title
    return list(found.values())


def _row_counts(table: Table) -> Counter[str]:
    return Counter(filter(None, table.ids))


def read_measures(task: FoundTask, participants: Table) -> pd.DataFrame | None:
    """Return everyone's measures, if the task has tables that can be read."""
    if not task.tables:
        return None
    known = list(_row_counts(participants))
    try:
        measures = Measures(task.tables, "table", known, task.columns, task.drop)
        people = match(known, measures.ids, task.pattern)
        names = measures.space(list(people.values())).names
    except InputError:  # `check` will explain it
        return None
    return pd.DataFrame(list(map(measures.read, people.values())), list(people), names)


def extreme_columns(measures: pd.DataFrame) -> list[str]:
    """List the few measures in which someone's value is too far from the others'."""

    def check(name: str) -> None:
        refuse_gross_values(measures[[name]], (), MEASURE_GAP)

    _, refused = try_each(check, measures.columns[is_dense(measures)])
    return list(refused) if len(refused) <= _MOST_EXTREME * measures.shape[1] else []
