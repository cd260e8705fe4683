"""Pick each person's row from a table that may have a row per visit."""

from collections.abc import Mapping, Sequence

from prognome.errors import InputError, listed, suggestion
from prognome.readers.tables.numbers import is_blank
from prognome.readers.tables.table import Codes, Row, Table, is_gap, plain

VISIT_COLUMNS = ("redcap_event_name", "eventname", "visit", "session_id")


def visit_position(table: Table, named: str | None) -> int | None:
    """Find the column of visits: the one that the user named, or REDCap's, NDA's or BIDS's."""
    positions = (table.find(name) for name in ([named] if named else VISIT_COLUMNS))
    return next((position for position in positions if position is not None), None)


def rows_for(
    table: Table,
    rows: Mapping[str, Sequence[Row]],
    place: tuple[int, str | None],
    visit_column: str | None,
    missing: Codes,
    *,
    repeats: bool = False,
) -> dict[str, Row]:
    """Return the row that holds each person's value of one column.

    With no visit named, a person's rows must agree. Blank cells on the others are structure.
    Two rows of one visit are an error, unless ``repeats`` are allowed.
    """
    position, visit = place
    visits, title = visit_position(table, visit_column), table.header[position]

    def visit_of(row: Row) -> str:
        return "" if visits is None else table.labels([row], visits)[0] or ""

    if visit is not None:
        _require_visit(table, visits, f"{title}@{visit}", visit)
    repeats = repeats or table.find("redcap_repeat_instrument") is not None
    picked = {}
    for person, theirs in rows.items():
        if (
            len(theirs) > 1
            and not repeats
            and len({plain(visit_of(r)) for r in theirs}) < len(theirs)
        ):
            raise InputError(
                f"{table.path} has {len(theirs)} rows for {person}, on lines "
                f"{listed(row.line for row in theirs)}. Keep one row per person or, if they are "
                'visits, add visit = "COLUMN" under [participants].'
            )
        theirs = [row for row in theirs if visit is None or plain(visit_of(row)) == plain(visit)]
        cells = table.labels(theirs, position, missing)
        filled = [row for row, cell in zip(theirs, cells, strict=True) if cell is not None]
        if len(set(cells) - {None}) > 1:
            names = list(dict.fromkeys(map(visit_of, filled)))
            advice = f"Name one visit, as in '{title}@{names[0]}'" if len(names) > 1 else "Keep one"
            raise InputError(
                f"{table.path} has different values of '{title}' for {person}, on lines "
                f"{listed(row.line for row in filled)}. {advice}."
            )
        if filled:
            picked[person] = filled[0]
    return picked


def with_a_value(
    table: Table,
    rows: Mapping[str, Sequence[Row]],
    place: tuple[int, str | None],
    visit_column: str | None,
    missing: Codes,
) -> set[str]:
    """Find who has, or in a broken row may have, a value in one column. No cell is an error."""
    (position, visit), visits = place, visit_position(table, visit_column)

    def may_hold(row: Row) -> bool:
        if not table.is_whole(row):
            return True
        is_then = visit is None or visits is None or plain(row.cells[visits]) == plain(visit)
        return is_then and not is_gap(row.cells[position], missing)

    return {person for person, theirs in rows.items() if any(map(may_hold, theirs))}


def visits_mixed(
    table: Table,
    rows: Mapping[str, Sequence[Row]],
    place: tuple[int, str | None],
    visit_column: str | None,
) -> list[str]:
    """List the visits that a column's values come from, if no one visit has them all."""
    (position, visit), visits = place, visit_position(table, visit_column)
    if visit is not None or visits is None:
        return []
    by_person = [
        {row.cells[visits] for row in theirs if not is_blank(row.cells[position])}
        for theirs in rows.values()
    ]
    used = [found for found in by_person if found]
    return [] if not used or set.intersection(*used) else sorted(set.union(*used))


def _require_visit(table: Table, visits: int | None, name: str, visit: str) -> None:
    if visits is None:
        raise InputError(
            f"'{name}' names a visit, but {table.path} has no known column of visits. Add "
            'visit = "COLUMN" under [participants].'
        )
    present = dict.fromkeys(row.cells[visits] for row in table.rows if len(row.cells) > visits)
    if plain(visit) not in map(plain, present):
        raise InputError(f"{table.path} has no visit '{visit}'. {suggestion(visit, present)}")
