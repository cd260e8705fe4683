"""Confirm that files hold brain data, by reading some of them as a study would."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from operator import call
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from prognome.checks.duplicates import duplicate_pairs
from prognome.checks.repeats import RARE_DUPLICATES
from prognome.data.connectomes.triangles import FileLayout, Source
from prognome.errors import InputError, listed
from prognome.readers.connectomes.cohort import MIN_TIME_POINTS, Connectomes
from prognome.readers.connectomes.node_tables import read_nodes
from prognome.readers.connectomes.person_files import read_runs
from prognome.readers.connectomes.stacks import read_stack
from prognome.readers.images.maps import Maps
from prognome.readers.images.masks import in_image
from prognome.readers.images.reader import ImageFile, read_map
from prognome.readers.images.volumes import Map, Overlay
from prognome.readers.roster import Roster, assemble
from prognome.readers.tables.columns import Columns
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.table import Table
from prognome.study.drafting.names import (
    ANY_SESSION,
    Patterns,
    in_any_session,
    says_edges,
    says_series,
)

Option = TypeVar("Option")
Result = TypeVar("Result")
# Opens a candidate under a layout, and returns the layout with what the file has added to it.
_Opener = Callable[[FileLayout], tuple[Source, FileLayout]]

IMAGE = re.compile(
    r"(?<!\.pconn)(?<!\.ptseries)\.(nii|nii\.gz|hdr|head|mg[hz])$|(?<!\.label)\.gii(\.gz)?$"
    r"|[lr]h\.(thickness|area|volume|curv|sulc)$",
    re.IGNORECASE,
)
# The keys after the kind only stand in for an answer that the user must give.
_READINGS: list[tuple[str, dict[str, Any]]] = [
    ("connectomes", {}),
    ("connectomes", {"edge_order": "triu"}),
    ("connectomes", {"values": "covariance"}),
    ("timeseries", {}),
    ("connectomes", {"directions": "average"}),
    ("timeseries", {"rows": "time"}),
    ("timeseries", {"rows": "nodes"}),
    ("connectomes", {"task": 1}),
]
_FEWEST_NODES = 5  # a spatial transform is 4 by 4
_FEWEST_UNNAMED_SERIES = 10  # head motion has six parameters, and often their summaries
# Short vectors are often as long as some matrix has edges. Motion and lesion loads are never
# negative, and correlations nearly always are somewhere.
_FEWEST_SIGNED_EDGES, _FEWEST_UNSIGNED_EDGES = 100, 2000
_MOTION_TITLE = re.compile(r"(trans|rot)_?[xyz]|framewise.?displacement", re.IGNORECASE)
_LARGE_MAP = 50_000
_MOST_COMPANIONS = 8
_LARGEST_STACK = 20 * 10**6  # bytes, which are read in a few seconds


@dataclass(frozen=True)
class FoundTask:
    """Files that were read as brain data.

    Attributes
    ----------
    kind : str
        The study-file key that takes the pattern.
    ids : sequence of str
        Whose scans they are. For a stack without ids, these only count its people.
    keys : mapping
        Further keys with which they were read.
    questions : sequence of str
        Keys that only the user can fill in.
    elsewhere : int
        How many more people have this scan only in another session.
    tables : sequence of Table
        Those of regional measures, with any ``columns`` to use and any to ``drop``.
    """

    kind: str
    pattern: str
    ids: Sequence[str]
    keys: Mapping[str, Path | str] = field(default_factory=dict)
    questions: Sequence[str] = ()
    elsewhere: int = 0
    tables: Sequence[Table] = ()
    columns: Sequence[str] = ()
    drop: Sequence[str] = ()


@dataclass(frozen=True)
class Trials:
    """Reads candidates in a folder, whose ``shared`` files may be node tables, masks or atlases."""

    folder: Path
    shared: Sequence[str]

    def per_person(self, pattern: str, patterns: Patterns) -> FoundTask:
        """Read two people's files, or two others' in case one is damaged; else raise the cause."""
        people = list(patterns[pattern])

        def read(pair: list[str]) -> FoundTask:
            paths = {person: self.folder / patterns[pattern][person] for person in pair}

            def opened(layout: FileLayout) -> tuple[Source, FileLayout]:
                runs = partial(read_runs, layout=layout, average_runs=True)
                return {person: partial(runs, path) for person, path in paths.items()}, layout

            edges = partial(self._edges, pattern, opened)
            if not IMAGE.search(pattern):
                return edges()
            images = partial(self._images, pattern, paths)
            # A GIFTI file may also hold a matrix.
            return _first_readable(call, [images, edges]) if ".gii" in pattern else images()

        task = _first_readable(read, [people[:2], people[-2:]])
        questions = [*task.questions, "may_differ"] if ANY_SESSION in pattern else task.questions
        sessions = (patterns[p] for p in patterns if in_any_session(p) == in_any_session(pattern))
        elsewhere = len(set().union(*sessions)) - len(people)
        return replace(task, ids=people, questions=questions, elsewhere=elsewhere)

    def stack(self, name: str, known_ids: Sequence[str], counts: Sequence[int]) -> FoundTask:
        """Read one file for everyone. Without ids, it must hold one of these counts of people."""
        path = self.folder / name
        if IMAGE.search(name):
            if (file := ImageFile(path)).count not in counts:
                raise InputError(f"{path} holds {file.count} maps, which fits no list of people.")
            task, ids = self._maps(name, {"1": partial(file.read, 0)}), _ids_by_position(file.count)
            return replace(task, ids=ids, questions=["ids", *task.questions])

        def read(is_series: bool, count: int | None) -> tuple[list[Source], FileLayout]:
            ids = None if count is None else _ids_by_position(count)
            layout = FileLayout(is_series=is_series, ids=ids, known_ids=known_ids)
            return read_stack(path, layout, average_runs=True)

        # Refusals are kept too, since a stack is slow to read.
        tried = cache(lambda is_series: try_each(partial(read, is_series), [None, *counts], 1))

        def opened(layout: FileLayout) -> tuple[Source, FileLayout]:
            stacks, refusals = tried(layout.is_series)
            for sources, found in stacks.values():
                return sources[0], replace(layout, edge_order=found.edge_order or layout.edge_order)
            raise InputError(refusals[None])

        task = self._edges(name, opened)
        has_ids = None in tried(task.kind == "timeseries")[0]
        return task if has_ids else replace(task, questions=["ids", *task.questions])

    def _edges(self, pattern: str, opened: _Opener) -> FoundTask:
        def read(reading: tuple[str, dict[str, Any]]) -> FoundTask:
            kind, stand_ins = reading

            def with_nodes(nodes: pd.DataFrame | None) -> list[str]:
                asked = FileLayout(is_series=kind == "timeseries", nodes=nodes, **stand_ins)
                source, layout = opened(asked)
                _require_brain(pattern, source, layout, is_doubtful=bool(stand_ins))
                return list(source)

            tables = self._node_tables
            fitting, _ = try_each(lambda path: with_nodes(tables[path]), tables)
            ids = next(iter(fitting.values())) if len(fitting) == 1 else with_nodes(None)
            return FoundTask(kind, pattern, ids, _if_alone("nodes", fitting), list(stand_ins))

        readings = sorted(_READINGS, key=lambda r: says_series(pattern) and r[0] != "timeseries")
        return _first_readable(read, readings)

    def _images(self, pattern: str, paths: Mapping[str, Path]) -> FoundTask:
        file = ImageFile(next(iter(paths.values())))
        statistics = [label for label in file.labels if re.search("[TZ]stat|Zscr", label)]
        if file.count >= MIN_TIME_POINTS and not statistics and len(file.image.shape) == 4:
            file.require_volumes()
            atlases = _if_alone("atlas", self._companions(r"(atlas|dseg).*\.nii"))
            return FoundTask("bold", pattern, (), atlases, () if atlases else ["atlas"])
        volume = statistics[0] if len(statistics) == 1 and file.count > 1 else None
        task = self._maps(pattern, {p: partial(read_map, paths[p], volume or 0) for p in paths})
        if volume:
            return replace(task, keys={"volume": volume, **task.keys})
        return replace(task, questions=["volume", *task.questions]) if file.count > 1 else task

    def _maps(self, pattern: str, source: Mapping[str, Callable[[], Map]]) -> FoundTask:
        maps = Maps(source, None, zeros_are_missing=True)
        maps.size(maps.ids[0])
        maps.space(maps.ids)
        example = source[maps.ids[0]]()
        masks, _ = try_each(lambda path: in_image(path, example, []), self._companions("mask"))
        keys = _if_alone("mask", masks)
        is_large = example.values.size > _LARGE_MAP and not isinstance(example, Overlay)
        return FoundTask("maps", pattern, (), keys, ["mask"] if is_large and not keys else [])

    @cached_property
    def _node_tables(self) -> dict[Path, pd.DataFrame]:
        return try_each(lambda path: read_nodes(path, []), self._companions(r"nodes|\.node$"))[0]

    def _companions(self, words: str) -> list[Path]:
        names = [name for name in self.shared if re.search(words, Path(name).name, re.IGNORECASE)]
        return [self.folder / name for name in names] if len(names) <= _MOST_COMPANIONS else []


def _require_brain(pattern: str, source: Source, layout: FileLayout, *, is_doubtful: bool) -> None:
    """Refuse what the reader accepts, but is more likely motion, a transform or some scores."""
    scans = Connectomes(source, layout, pattern)
    space, first = scans.space(scans.ids[:2]), scans.ids[0]
    stored = source[first]()[0]
    if motion := list(filter(_MOTION_TITLE.match, stored.columns or ())):
        raise InputError(f"{pattern} holds head motion: {listed(motion, 3)}.")
    is_unnamed_series = layout.is_series and not says_series(pattern)
    if space.n_nodes < (_FEWEST_UNNAMED_SERIES if is_unnamed_series else _FEWEST_NODES):
        raise InputError(f"{pattern} would have only {space.n_nodes} regions.")
    if is_doubtful and not says_edges(pattern) and stored.values.squeeze().ndim == 1:
        is_signed = (scans.read(first) < 0).any()
        if space.size < (_FEWEST_SIGNED_EDGES if is_signed else _FEWEST_UNSIGNED_EDGES):
            raise InputError(f"{pattern} has {space.size} values a person, which may not be edges.")


def _first_readable(read: Callable[[Option], Result], options: Iterable[Option]) -> Result:
    """Return the first reading that works, or raise what was wrong with the very first."""
    refusals = []
    for option in options:
        try:
            return read(option)
        except InputError as error:
            refusals.append(error)
    raise refusals[0]


def try_each(
    read: Callable[[Option], Result], options: Iterable[Option], enough: int | None = None
) -> tuple[dict[Option, Result], dict[Option, str]]:
    """Return the readings that work, until there are enough, and what was wrong with the others."""
    results, refusals = {}, {}
    for option in options:
        try:
            results[option] = read(option)
        except InputError as error:
            refusals[option] = str(error)
        if len(results) == enough:
            break
    return results, refusals


def _if_alone(key: str, paths: Iterable[Path]) -> dict[str, Path]:
    """Choose a file only where there is no choice."""
    return {key: found[0]} if len(found := list(paths)) == 1 else {}


def _ids_by_position(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def repeated_scans(task: FoundTask, folder: Path, table: Table) -> list[tuple[str, str]]:
    """Return the pairs of people with the same scan, unless they are rare enough to allow."""
    path = folder / task.pattern
    is_readable_stack = task.kind == "connectomes" and path.is_file() and not task.questions
    if not is_readable_stack or path.stat().st_size > _LARGEST_STACK:
        return []
    participants = Participants([table])
    layout = FileLayout(id_column=table.id_column, known_ids=list(participants.ids))
    try:
        sources, layout = read_stack(path, layout, average_runs=True)
        scans = Connectomes(sources[0], layout, task.pattern)
        dataset = assemble(Roster.of(participants, {task.pattern: scans}), Columns())
    except InputError:  # `check` will explain it
        return []
    scanned = np.flatnonzero(np.isfinite(dataset.X).any(axis=1))
    pairs = duplicate_pairs(dataset.X, scanned, np.arange(dataset.X.shape[1]))
    if len(np.unique(pairs)) < RARE_DUPLICATES * len(dataset.ids):
        return []
    return [(dataset.ids[first], dataset.ids[second]) for first, second in pairs]
