"""Draft a commented study file from what a folder holds."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import wrap

from prognome.errors import InputError, listed
from prognome.io.tables.numbers import is_blank, readings
from prognome.io.tables.table import Table
from prognome.study.survey import Found, Survey, survey

_MOST_ALTERNATIVES = 8
_NOT_A_SCORE = r"(^|[_ ])id$|^unnamed|^(x|index|subject)$|_complete$"
_SETTINGS = """[analysis]
# models = ["ridge-cpm"]      # for maps, "blend" and the six treatment-response methods
# imputers = ["pca", "complete", "mean", "missforest"]
# folds = 10                  # or "leave-one-out", or "leave-one-site-out"
# repeats = 10
# subgroups = ["sex"]         # to give accuracy within each level too
# permutations = 1000         # of every model; by default 199, of the first alone
# permute = "primary"         # to test only the first, which is quicker
"""


def write_draft(folder: Path, study: Path) -> None:
    """Write a study file for a folder. An existing file is never replaced."""
    found = survey(folder)
    draft = _Draft(found, folder, study.parent)
    try:
        with study.open("x", encoding="utf-8") as file:
            file.write(
                "\n".join([*draft.participants(), *draft.brain(), *draft.target(), _SETTINGS])
            )
    except FileExistsError as error:
        raise InputError(f"{study} already exists. Name another file with --out.") from error
    except OSError as error:
        raise InputError(f"{study} cannot be written: {error.strerror}.") from error


class _Draft:
    def __init__(self, found: Survey, folder: Path, home: Path) -> None:
        self._found, self._folder, self._home = found, folder, home

    def participants(self) -> list[str]:
        table = self._found.table
        return [
            "# Drafted by `prognome init`. Choose the target, then run `prognome check` on this "
            "file.",
            f"title = {_quoted(self._folder.resolve().name)}",
            "seed = 0\n\n[participants]",
            f"table = {self._path(table.path)}",
            f"id = {_quoted(table.id_column)}",
            '# missing = [-9999]           # codes that mean "not measured"',
            '# group = "family"            # never split between training and test',
            '# confounds = ["site", "mean_fd"]\n',
        ]

    def brain(self) -> list[str]:
        if not self._found.tasks:
            return [
                "# No file names hold the table's ids. Say where the scans are:",
                "# [brain.rest]",
                '# connectomes = "connectomes/{id}.tsv"\n',
            ]
        lines = []
        for number, task in enumerate(self._found.tasks[: 1 + _MOST_ALTERNATIVES]):
            name = re.search(r"task-([A-Za-z0-9]+)", task.pattern)
            title = (name[1] if name else task.kind) + (f"-{number + 1}" if number else "")
            section = [
                f"[brain.{title}]",
                f"{task.kind} = {self._path(self._folder / task.pattern)}",
                *self._options(task),
            ]
            count = (
                f"files for {task.n_people} people" if task.n_people else "one file for everyone"
            )
            lines.append(f"# {'Also found' if number else 'Found'}: {count}.")
            lines += [
                f"# {line}" if number and not line.startswith("#") else line for line in section
            ] + [""]
        return lines

    def target(self) -> list[str]:
        scores = _score_columns(self._found.table)
        pairs = [
            (name, later)
            for name in scores
            for early, late in (("pre", "post"), ("before", "after"))
            if (later := name.replace(early, late)) != name and later in scores
        ]
        lines = [
            "[target]",
            *_comment(f"A guess. Numeric columns: {listed(scores, 40) or 'none'}."),
        ]
        if classes := _class_columns(self._found.table):
            lines += _comment(f"Columns of two classes: {listed(classes, 20)}.")
        if pairs:
            lines += [f"before = {_quoted(pairs[0][0])}", f"after = {_quoted(pairs[0][1])}"]
        else:
            lines.append(f"measure = {_quoted([*scores, *classes, 'SCORE'][0])}")
        return [*lines, "# auxiliary = []              # other scores, which help in training\n"]

    def _options(self, task: Found) -> list[str]:
        atlas = self._other("atlas|dseg", ".nii", "ATLAS.nii.gz")
        if task.kind == "bold":
            return [
                f"atlas = {atlas}",
                '# confounds = "{id}/func/*_timeseries.tsv"',
            ]
        if task.kind == "maps":
            volume = ['volume = "NAME#0_Tstat"'] * task.pattern.endswith(".HEAD")
            mask = self._other("mask", ".nii", "")
            by_atlas = (
                "# Without a mask every voxel is used, and a run takes hours.\n"
                f"# mask = {{ atlas = {atlas}, labels = [1, 2] }}"
            )
            return [*volume, by_atlas if mask == '""' else f"mask = {mask}"]
        nodes = self._other("nodes", ".", "")
        lines = [
            '# nodes = "nodes.csv"         # node, name, x, y, z, network'
            if nodes == '""'
            else f"nodes = {nodes}"
        ]
        if task.kind == "timeseries":
            lines.append('# rows = "time"               # or "nodes", if the files do not say')
        if not task.n_people:
            lines.append(
                '# ids = "ids.txt"             # the order of people, if the file has no ids'
            )
        return lines

    def _other(self, words: str, suffix: str, otherwise: str) -> str:
        """Name the one shared file that fits, if there is just one."""
        fitting = [
            n for n in self._found.others if re.search(words, Path(n).name, re.I) and suffix in n
        ]
        return self._path(self._folder / fitting[0]) if len(fitting) == 1 else _quoted(otherwise)

    def _path(self, path: Path) -> str:
        if path.absolute().drive != self._home.absolute().drive:  # no relative path leads there
            return _quoted(path.absolute().as_posix())
        return _quoted(Path(os.path.relpath(path, self._home)).as_posix())


def _columns(table: Table) -> Iterator[tuple[str, list[str]]]:
    """Yield each column that could be an outcome, with its distinct values."""
    for position, title in enumerate(table.header):
        cells = {row.cells[position] for row in table.rows if len(row.cells) > position}
        if title and position != table.id_position and not re.search(_NOT_A_SCORE, title, re.I):
            yield title, [cell for cell in cells if not is_blank(cell)]


def _class_columns(table: Table) -> list[str]:
    return [title for title, values in _columns(table) if len(values) == 2]


def _score_columns(table: Table) -> list[str]:
    """List the columns of numbers that vary, with likely covariates last."""
    scores = [title for title, own in _columns(table) if len(own) > 2 and all(map(readings, own))]
    return sorted(
        scores, key=lambda title: bool(re.match("age|site|sex|mean_fd|family", title, re.I))
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _comment(text: str) -> Iterable[str]:
    return (f"# {line}" for line in wrap(re.sub(r"[\x00-\x1f\x7f]", " ", text), 98))
