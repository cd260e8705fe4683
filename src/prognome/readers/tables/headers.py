"""Put a table's rows under its header, where several exports were pasted below each other."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from prognome.errors import InputError, listed
from prognome.readers.tables.numbers import readings
from prognome.readers.tables.table import Row, plain

# Only a row with a title among its first cells is compared whole, which keeps wide tables quick.
_FIRST_CELLS = 6


def rows_under_header(path: Path, rows: Sequence[Row], id_column: str) -> Iterator[Row]:
    """Yield all but the headers, with their cells in the order of the first header."""
    titles = _titles(rows[0])
    words = {title for title in titles if title and not readings(title)}
    order: list[int] = []
    for row in rows[1:]:
        if _is_header(row, titles, words, plain(id_column)):
            order = _order(path, rows[0], row)
        elif order and len(row.cells) >= len(order):
            yield Row(row.line, [*(row.cells[place] for place in order), *row.cells[len(order) :]])
        elif order and any(row.cells):
            raise InputError(
                f"{path}, line {row.line}: the row has {len(row.cells)} cells and the header above "
                f"it {len(order)}, so its values cannot be placed."
            )
        else:
            yield row


def _titles(row: Row) -> list[str]:
    titles = list(map(plain, row.cells))
    while titles and not titles[-1]:
        titles.pop()
    return titles


def _is_header(row: Row, titles: list[str], words: set[str], id_title: str) -> bool:
    if words.isdisjoint(map(plain, row.cells[:_FIRST_CELLS])):
        return False
    cells = _titles(row)
    if cells == titles:
        return True
    known = words.intersection(cells)
    if len(known) < 2 or any(readings(cell) for cell in set(cells) - set(titles)):
        return False
    # A ticked box may be exported as its column's title, but then it is in that column.
    in_place = {cell for cell, title in zip(cells, titles, strict=False) if cell == title}
    return id_title in known or (2 * len(known) > len(words) and bool(known - in_place))


def _order(path: Path, first: Row, later: Row) -> list[int]:
    """Return where each of the first header's columns is in a later one; nothing if in place."""
    ours, theirs = _titles(first), _titles(later)
    if ours == theirs:
        return []
    if sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
        return [theirs.index(title) for title in ours]
    shared = set(ours) & set(theirs)
    odd = [
        f"'{cell}'" for cell in (*first.cells, *later.cells) if cell and plain(cell) not in shared
    ]
    raise InputError(
        f"{path}, line {later.line} is a second header, and its columns are not those of line "
        f"{first.line}{f' (only one has {listed(odd, 4)})' if odd else ''}. Put all rows under one "
        "header, or save the parts as separate files and list them in 'table'."
    )
