"""Tell what cells hold as people and spreadsheets write them: numbers, labels, or yes and no."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from prognome.errors import InputError, listed
from prognome.readers.ids import loose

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
YES_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_YES_NO_CELLS = YES_NO | {"t": 1.0, "y": 1.0, "1": 1.0, "f": 0.0, "n": 0.0, "0": 0.0}
_WITH_UNIT = re.compile(r"[<>~≤≥$€£]?=? ?(-?\d+(?:[.,]\d+)?) ?((?:[^\W\d_]|[%+°]).*)?")
_DATE = re.compile(
    r"(?=.*\d{4}|.*\D\d\d$)\d{1,4}([-/. ])(\d\d?|[^\W\d_]{3,9})\1\d{1,4}([ T]\d\d?:\d\d.*)?"
)
# Up to this many values such as 1.5T, 3T and 7T serve as well as categories.
_FEW_LEVELS = 3


def tidy(cell: str) -> str:
    """Remove what cannot be seen from a cell."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\u200b", "")
    return cell.replace("\0", "").strip()


def plain(title: str) -> str:
    """Reduce a title to what survives retyping."""
    return re.sub(r"[\s_]+", " ", tidy(title).casefold())


def squeezed(title: str) -> str:
    """Reduce a title to its letters and digits."""
    return re.sub(r"[\W_]", "", title.casefold())


def without_empty_end(cells: Iterable[str]) -> list[str]:
    """Leave out the empty cells at the end of a row."""
    kept = list(cells)
    while kept and not kept[-1]:
        kept.pop()
    return kept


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
    """Read a cell of brain data, which may be missing or infinite. A lone point is a decimal."""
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


def gist(label: str) -> str:
    """Keep what makes a label another label: ``F 1``, ``f-01`` and ``F1.`` agree.

    Signs and the marks between digits count, so ``A+`` is not ``A-`` and ``1.1`` is not ``11``.
    """
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", loose(label)))
    text = re.sub("[\u2010-\u2015\u2212]", "-", " ".join(text.split()))
    return re.sub(r"(?<![\d .,;:_-])0+(?=\d)", "", re.sub("[ .,;:_-]+", _telling_marks, text))


def _telling_marks(found: re.Match[str]) -> str:
    """Keep a run of spaces and punctuation only if it belongs to a number, or is a minus sign."""
    marks, before = found[0], found.string[: found.start()][-1:]
    after = found.string[found.end() :][:1]
    if after.isdigit() and (before.isdigit() or (not before and marks == ".")):
        return marks
    joins_words = marks in ("-", " - ") and before.isalnum() and after.isalnum()
    return "-" if "-" in marks and not joins_words else ""


def refuse_mixed_spellings(name: str, labels: Iterable[str]) -> None:
    """Stop where one family or site would count as two."""
    spellings = defaultdict(list)
    for label in sorted(set(labels)):
        spellings[gist(label)].append(f"'{label}'")
    if clashes := [" and ".join(alike) for alike in spellings.values() if len(alike) > 1]:
        raise InputError(
            f"'{name}' has values that differ only in letter case, accents, spaces, punctuation or "
            f"zeros: {listed(clashes, 5)}. If they mean the same, spell them one way. If not, give "
            "them clearly different names."
        )


def has_unit(label: str) -> bool:
    """Tell whether a cell is a number with something attached, as in ``12y`` or ``<5``."""
    return bool(_WITH_UNIT.fullmatch(label)) and not readings(label)


def is_date(cell: str) -> bool:
    """Tell whether a cell is a date, in any order of day, month and year."""
    return bool(_DATE.fullmatch(cell))


def looks_like_quantity(labels: Collection[str]) -> bool:
    """Tell whether most cells are numbers, or the distinct values are many numbers with units."""
    if 2 * sum(bool(readings(label)) for label in labels) > len(labels):
        return True
    distinct = set(labels)
    found = [match for label in distinct if (match := _WITH_UNIT.fullmatch(label))]
    # In "1 NYU" and "2 UCLA" every number has other words, so these are no units.
    units = Counter(re.sub(r"[\d.,]", "", match[2] or "").casefold() for match in found)
    return len(found) > 0.75 * len(distinct) and max(units.values()) > _FEW_LEVELS


def as_zero_and_one(labels: Iterable[str], *, any_two: bool) -> dict[str, float]:
    """Code yes and no, or with ``any_two`` any two words. Return nothing for other columns."""
    distinct = sorted(set(labels), key=gist)
    if all(readings(label) for label in distinct):
        return {}
    if all(label.casefold() in _YES_NO_CELLS for label in distinct):
        return {label: _YES_NO_CELLS[label.casefold()] for label in distinct}
    are_words = not any(readings(label) or has_unit(label) for label in distinct)
    if any_two and are_words and len(distinct) == len(set(map(gist, distinct))) == 2:
        return {distinct[0]: 0.0, distinct[1]: 1.0}
    return {}
