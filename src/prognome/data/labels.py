"""Compare the labels that files give to regions, edges and other columns."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from prognome.errors import InputError, listed

# Fewer values than this may rise by chance.
_FEWEST_COUNTED = 8


def numbers_in(labels: Sequence[str]) -> list[int]:
    """Return the numbers of labels that differ in nothing else, such as ROI_4 and ROI_17."""
    parts = [part for label in labels if (part := re.fullmatch(r"(\D*)(\d{1,18})", label))]
    are_alike = len(parts) == len(labels) and len({part[1] for part in parts}) == 1
    return [int(part[2]) for part in parts] if are_alike else []


def counts_up(numbers: list[int]) -> bool:
    """Tell whether numbers run from 0 or 1 and skip none."""
    return (
        bool(numbers)
        and numbers[0] in (0, 1)
        and numbers == list(range(int(numbers[0]), int(numbers[0]) + len(numbers)))
    )


def are_positions(labels: Sequence[str] | None) -> bool:
    """Tell whether labels count (0, 1, 2 or V1, V2, V3), and so may say nothing of the regions."""
    return labels is None or counts_up(numbers_in(labels))


def are_consecutive(labels: Sequence[str]) -> bool:
    """Tell whether labels are numbered in steps of one, from any number and in any order."""
    numbers = sorted(numbers_in(labels))
    return bool(numbers and (np.diff(numbers) == 1).all())


def varying_numbers(labels: Sequence[str]) -> list[str]:
    """Return the one number in which labels differ, wherever it stands, as in ses1_e7_z."""
    parts = [re.split(r"(\d+)", label) for label in labels]
    if len(set(map(len, parts))) != 1:
        return []
    varying = [list(column) for column in zip(*parts, strict=True) if len(set(column)) > 1]
    return varying[0] if len(varying) == 1 and varying[0][0].isdecimal() else []


def are_sorted_as_text(labels: Sequence[str]) -> bool:
    """Tell whether numbered labels have lost their order, so that 10 comes before 2."""
    numbers = numbers_in(varying_numbers(labels)) if list(labels) == sorted(labels) else []
    return numbers != sorted(numbers)


def in_counting_order(labels: Sequence[str]) -> list[str]:
    """Put labels back in order if they count, but were shuffled or sorted as text: 1, 10, 2."""
    numbers = numbers_in(labels)
    return [labels[i] for i in np.argsort(numbers)] if counts_up(sorted(numbers)) else list(labels)


def respelled(labels: Sequence[str], known: Sequence[str]) -> list[str]:
    """Spell labels as the known ones, where only capitals, punctuation or a prefix differ.

    Labels that count are left alone, since V1 need not be the region with the code 1.
    """
    if set(labels) <= set(known) or counts_up(sorted(numbers_in(labels))):
        return list(labels)
    spelling = dict(zip(_keys(known), known, strict=True))
    return [spelling.get(key, label) for key, label in zip(_keys(labels), labels, strict=True)]


def bare(label: str) -> str:
    """Reduce a name to what all of its spellings share.

    R writes Left.Insula for Left-Insula, and some programs leave out Schaefer's 7Networks_.
    """
    return re.sub(r"^.*7networks|^x(?=\d)|[\W_]", "", normalize("NFKC", label).casefold())


def _keys(labels: Sequence[str]) -> list[str]:
    keys = list(map(str, numbers_in(labels)) if numbers_in(labels) else map(bare, labels))
    return keys if len(set(keys)) == len(set(labels)) else list(labels)


def order_by_title(titles: Sequence[str], known: Sequence[str], source: str) -> list[int] | None:
    """Return the column of each of a model's titles; None if the titles cannot be compared."""
    if list(titles) == list(known):
        return list(range(len(titles)))
    place = {title: position for position, title in enumerate(respelled(titles, known))}
    if len(place) == len(titles) == len(known) and set(place) == set(known):
        return [place[title] for title in known]
    counting = [are_consecutive(titles), are_consecutive(known)]
    if not known or all(counting) or (any(counting) and place.keys().isdisjoint(known)):
        return None
    lacking = [title for title in known if title not in place]
    fault = f"lacks the model's columns {listed(lacking, 5)}" if lacking else "has further columns"
    raise InputError(
        f"{source} {fault}. Columns are matched by title, so give each the title that it had in "
        "training, and leave out any others."
    )


def counts_rows(values: np.ndarray) -> bool:
    """Tell row numbers, frame numbers or times from measurements, by their values alone.

    They always rise, or mostly rise by one step (and start again with each run), or are
    consecutive numbers in rows that were sorted later.
    """
    values = values[np.isfinite(values)].astype(float)
    if len(values) < _FEWEST_COUNTED:
        return False
    steps = np.diff(values)
    step = np.median(steps)
    is_even = step > 0 and np.mean(np.abs(steps - step) < 0.02 * step) > 0.8
    return bool(is_even or (steps > 0).all() or (np.diff(np.sort(values)) == 1).all())
