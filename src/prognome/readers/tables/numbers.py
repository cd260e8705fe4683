"""Read numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

BLANKS = frozenset({"", "n/a", "na", "nan", ".", "#n/a", "null", "<na>"})

_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"  # noqa: RUF001
        r"(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}
_PLAIN = re.compile(r"-?\d{1,99}(?:\.\d+)?(?:e[+-]?\d\d?)?", re.ASCII)


def are_plain(cells: Sequence[str]) -> bool:
    """Tell whether all cells are numbers as programs write them, and any point is a decimal one."""
    if not all(map(_PLAIN.fullmatch, cells)):
        return False
    pointed = [cell for cell in cells if "." in cell]
    return not pointed or any(len(readings(cell)) == 1 for cell in pointed)


def is_blank(cell: str) -> bool:
    """Tell whether a cell says, in one of the usual ways, that nothing was measured."""
    return cell.casefold() in BLANKS


def readings(cell: str) -> dict[str, float]:
    """Return the cell's value under each decimal mark that it could have been written with."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def measurements(cell: str) -> dict[str, float]:
    """Read a cell of brain data, which may also be a gap or infinite. A lone point is a decimal."""
    try:
        # Python would take the title 1_2 for twelve.
        return {} if "_" in cell else {".": float(cell.replace("−", "-"))}
    except ValueError:
        return {".": math.nan} if is_blank(cell) else readings(cell)


def is_number(cell: str) -> bool:
    """Tell whether a cell can stand among measurements."""
    return bool(measurements(cell))


def marks_used(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell leaves no doubt about."""
    return {next(iter(found)) for cell in set(cells) if len(found := readings(cell)) == 1}
