"""Tell the columns of a table that are measures of the brain from those that are scores."""

import re
from collections import Counter

from prognome.readers.tables.cells import readings
from prognome.readers.tables.measure_files import CORNER
from prognome.readers.tables.table import Table, cells_at
from prognome.study.drafting.names import whole_words

FEWEST_MEASURES = 5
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


def is_regional(table: Table) -> bool:
    """Tell whether its name or most of its columns speak of the brain."""
    return len(table.header) > FEWEST_MEASURES and bool(
        CORNER.fullmatch(table.id_column)
        or _REGIONAL.search(table.path.name)
        or names_regions(table)
    )


def names_regions(table: Table) -> bool:
    """Tell whether most of its columns are of regions."""
    return 2 * len(regional_columns(table)) > len(table.header)


def numbered_columns(table: Table) -> list[str]:
    """List the measurements that are numbered alike, as V1 and V2 are. They may be anything."""
    stems = {title: re.sub(r"\d+", "", title) for title in measurements(table)}
    sizes = Counter(stems.values())
    return [title for title, stem in stems.items() if sizes[stem] >= FEWEST_MEASURES]


def regional_columns(table: Table) -> list[str]:
    """List the measurements that are named after a part of the brain, or come as left and right."""
    titles = [title for title in measurements(table) if not _TEST.search(title)]
    sides: dict[str, set[str]] = {}
    for title in titles:
        for side in _SIDE.finditer(title):
            rest = f"{title[: side.start()]}*{title[side.end() :]}"
            sides.setdefault(rest, set()).add(title)
    paired = {title for pair in sides.values() if len(pair) == 2 for title in pair}
    # A few pairs may be the strength of each hand.
    paired = paired if len(paired) > FEWEST_MEASURES else set()
    return [t for t in titles if t in paired or _REGIONAL.search(t) or _ANATOMY.search(t)]


def likely_scores(table: Table) -> list[str]:
    """List the ratings and tests that stand among regions. A rare lesion's count is mostly zero."""
    if not names_regions(table):
        return []
    fine, rows = set(measurements(table)), table.rows
    return [
        title
        for position, title in enumerate(table.header)
        if not (_REGIONAL.search(title) or _ANATOMY.search(title))
        if _TEST.search(title)
        or (title not in fine and 2 * [*cells_at(rows, position)].count("0") < len(rows))
    ]


def measurements(table: Table) -> list[str]:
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
