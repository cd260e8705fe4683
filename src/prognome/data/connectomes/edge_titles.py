"""Tell which edge each column holds from its title, such as insula~caudate, r2_c7 or e12."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, islice, product, takewhile

import numpy as np

from prognome.data.connectomes.edge_lists import Pairs
from prognome.data.connectomes.triangles import FileLayout, Numbers
from prognome.data.labels import (
    are_consecutive,
    are_positions,
    are_sorted_as_text,
    numbers_in,
    order_by_title,
    varying_numbers,
)
from prognome.data.shapes import count_nodes, from_lower
from prognome.errors import InputError, listed
from prognome.text.notes import Note

_WORD = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
_AROUND = " _'\""
_SAMPLED, _TRIED, _MOST_CUTS, _LONGEST = 25, 4, 5000, 400
# Titles such as thickness_insula cross two lists of names, which fills under this share of pairs.
_FEWEST_NODES, _LEAST_SHARE = 4, 0.75


@dataclass(frozen=True, eq=False)
class EdgeColumns:
    """How to read the rows of a table with a column per edge.

    Attributes
    ----------
    columns : list of int
        Those that hold edges, in the order in which to read them.
    layout : FileLayout
        With what the titles have added to it.
    pairs : Pairs, optional
        Each column's nodes, if the titles name them.
    is_ordered : bool
        Whether the order of those nodes can be trusted to be that of the atlas.
    """

    columns: list[int]
    layout: FileLayout
    pairs: Pairs | None = None
    is_ordered: bool = True

    def numbers(self, source: str, values: np.ndarray) -> Numbers:
        """Return one person's connectome, from the values of :attr:`columns`."""
        if self.pairs is None:
            return Numbers(source, values)
        matrix = self.pairs.matrix(values, np.nan, source)
        return Numbers(source, matrix, self.pairs.labels, form="titles", is_ordered=self.is_ordered)


def by_pairs(titles: Sequence[str], layout: FileLayout, source: str) -> EdgeColumns | None:
    """Place the columns whose titles name both of their nodes, if most do."""
    ends = _split(titles)
    if not ends or _are_pairs([title for title in titles if title not in ends]):
        return None
    columns = [i for i, title in enumerate(titles) if title in ends]
    pairs = Pairs.of([ends[titles[i]] for i in columns], source)
    if _repeat(titles, ends) and not pairs.is_whole:
        return None
    old = layout.old_model
    is_square = len(columns) == len(pairs.labels) ** 2
    if old and (layout.edge_order or is_square) and not old.reading.labels:
        note = Note("titles_unknown_to_model", source=source)
        notes = [note] * (pairs.order != layout.edge_order and not is_square)
        return EdgeColumns(columns, replace(layout, notes=(*layout.notes, *notes)))
    if absent := pairs.absent():
        note = Note("edges_without_column", edges=[f"{one} with {other}" for one, other in absent])
        layout = replace(layout, notes=(*layout.notes, note))
    # A pivot sorts the names, which leaves a triangle too.
    is_sorted = pairs.labels in (sorted(pairs.labels), sorted(pairs.labels, key=str.casefold))
    is_ordered = numbers_in(pairs.labels) or (pairs.order and (layout.edge_order or not is_sorted))
    return EdgeColumns(columns, layout, pairs, bool(is_ordered))


def by_titles(titles: Sequence[str], layout: FileLayout, source: str) -> EdgeColumns:
    """Order columns as a model's were, or by the numbers in their titles, and record the titles."""
    known = _known_titles(titles, layout)
    if columns := order_by_title(titles, known, source):
        return EdgeColumns(columns, replace(layout, edge_order="triu", titles=known))
    columns, old = list(range(len(titles))), layout.old_model
    if not (old or _repeat(titles, set(titles))) and _are_pairs(titles):
        raise InputError(
            f"The titles of {source} name pairs of regions ({listed(titles, 2)}), but under three "
            "quarters of a matrix. Give every edge, or use these as plain measures: name the file "
            "under 'table' in place of 'connectomes', or give a TableSpace in Python."
        )
    numbers = varying_numbers(titles)
    if are_consecutive(numbers) or are_sorted_as_text(titles):
        counting = np.argsort(numbers_in(numbers), kind="stable").tolist()
        # Earlier models sorted only titles from 0 or 1, and the earliest none.
        was_sorted = old and old.reading.kind and are_positions([titles[i] for i in counting])
        columns = counting if was_sorted or not old else columns
    places = np.array(columns)
    if layout.edge_order == "tril" and count_nodes(len(places)):
        places = from_lower(places)
    return EdgeColumns(columns, replace(layout, titles=[titles[i] for i in places]))


def _known_titles(titles: Sequence[str], layout: FileLayout) -> list[str]:
    """Return a model's titles, or an earlier person's, unless these need not be the same."""
    trained = layout.trained and layout.trained.reading
    known = list((trained and trained.titles) or layout.titles)
    # Titles that only count mean other edges in another stated order.
    only_count = layout.edge_order and are_consecutive(titles)
    of_other_session = trained and trained.sessions and set(known).isdisjoint(titles)
    return [] if only_count or of_other_session else known


def _split(titles: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return the two nodes of each title that has them.

    Names may hold the mark that joins them, so a title can be cut in many ways. A cut is right if
    the partners of one of its names are the nodes, whose pairs spell the other titles.
    """
    given, best, partners = set(titles), dict[str, tuple[str, str]](), _partners_among(titles)

    def spelled(names: list[str], start: str, joint: str, end: str) -> dict[str, tuple[str, str]]:
        ends = {
            title: (one.strip(_AROUND), other.strip(_AROUND))
            for one, other in product(names, repeat=2)
            if (title := start + one + joint + other + end) in given
        }
        n_pairs = len({frozenset(pair) for pair in ends.values() if pair[0] != pair[1]})
        return ends if n_pairs >= _LEAST_SHARE * math.comb(len(names), 2) else {}

    for start, name, joint, end in _tried_cuts(titles):
        names = sorted({name, *chain(*partners(start, name, joint, end))})
        is_enough = len(names) >= _FEWEST_NODES and 2 * len(names) ** 2 > len(titles)
        if is_enough and spelled(names[:: len(names) // _SAMPLED + 1], start, joint, end):
            # This name may lack an edge with some nodes, which its partners have.
            met = Counter(chain(*chain(*(partners(start, n, joint, end) for n in names))))
            names = sorted({*names, *(n for n in met if met[n] > max(2, len(names) / 3))})
            best = max(best, spelled(names, start, joint, end), key=len)
            if 2 * (len(given) - len(best)) < len(names):
                break
    return best if 2 * len(best) > len(titles) else {}


def _are_pairs(titles: Sequence[str]) -> bool:
    """Tell pairs of nodes, however few, by a name that is first in some and second in others."""
    partners = _partners_among(titles)
    sides = (partners(*cut) for cut in _tried_cuts(titles))
    return any(later and earlier and len({*later, *earlier}) > 2 for later, earlier in sides)


def _repeat(titles: Sequence[str], among: Container[str]) -> bool:
    """Tell whether regions share a name, so that titles recur, perhaps with the .1 that R adds."""
    stems = Counter(re.sub(r"\.+\d+$", "", title) for title in titles)
    return any(count > 1 and stem in among for stem, count in stems.items())


def _partners_among(titles: Sequence[str]) -> Callable[..., tuple[list[str], list[str]]]:
    """Make a function that lists the names that follow a cut's name, and those that precede it."""
    forwards, backwards = sorted(set(titles)), sorted({title[::-1] for title in titles})

    def partners(start: str, name: str, joint: str, end: str) -> tuple[list[str], list[str]]:
        earlier = _between(backwards, (joint + name + end)[::-1], start[::-1])
        return _between(forwards, start + name + joint, end), [each[::-1] for each in earlier]

    return partners


def _tried_cuts(titles: Sequence[str]) -> Iterator[tuple[str, str, str, str]]:
    sample = [t for t in titles[:: len(titles) // _SAMPLED + 1] if len(t) <= _LONGEST]
    for title in sample[len(sample) // 4 :: len(sample) // _TRIED + 1]:
        yield from islice(_cuts(title, sample), _MOST_CUTS)


def _between(ordered: list[str], start: str, end: str) -> list[str]:
    """Return the middles of titles that start and end so, unless too many for one node start so."""
    first, last = (bisect_left(ordered, start + after) for after in ("", "\U0010ffff"))
    found = ordered[first:last] if last - first <= 2 * math.isqrt(len(ordered)) + 2 else []
    return [title[len(start) : len(title) - len(end)] for title in found if title.endswith(end)]


def _cuts(title: str, sample: list[str]) -> Iterator[tuple[str, str, str, str]]:
    """Yield a start, one name, a joint and an end, where most titles share all but the name."""

    def shared(parts: Iterator[str], holds: Callable[[str, str], bool]) -> list[str]:
        return list(takewhile(lambda p: 2 * sum(holds(t, p) for t in sample) > len(sample), parts))

    words = _WORD.findall(title)
    bounds = list(accumulate(map(len, words), initial=0))
    starts = shared((title[:at] for at in bounds), str.startswith)
    ends = shared((title[at:] for at in reversed(bounds)), str.endswith)
    joints = [
        (at, joint)
        for word, at in enumerate(bounds)
        if at > len(starts[-1])
        for joint in shared(accumulate(words[word:]), str.__contains__)
    ]
    for start, end, (at, joint) in product(starts, ends, joints):
        names = title[len(start) : at], title[at + len(joint) : len(title) - len(end)]
        yield from ((start, name, joint, end) for name in names if all(names))
