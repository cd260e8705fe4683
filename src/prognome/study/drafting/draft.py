"""Write a commented study file from a survey of a folder."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import wrap

from prognome.errors import InputError, counted, listed, pasted
from prognome.readers.images.reader import either_hemisphere
from prognome.study.drafting.columns import ColumnSurvey
from prognome.study.drafting.measures import count_repeated, extreme_columns, read_measures
from prognome.study.drafting.survey import Survey, survey
from prognome.study.drafting.trials import FoundTask, repeated_scans

_MOST_REFUSALS = 3
# By key, what to ask and an example. A draft never answers these, since a wrong answer would run.
_QUESTIONS = {
    "ids": (
        'The file holds no ids. Name a list of them in its order, or write ids = "table" if that '
        "is the order of the table's rows.",
        '"ids.txt"',
    ),
    "edge_order": (
        "Say how the edges are ordered: \"triu\" (NumPy's triu_indices, MATLAB's lower triangle) "
        'or "tril" (nilearn, MATLAB\'s upper triangle).',
        '"triu"',
    ),
    "rows": ('Say what a row of the series is: "time" or "nodes".', '"time"'),
    "task": ("Pick one of each person's matrices, such as a frequency band, from 1.", "1"),
    "values": ('Say what the values are: "covariance", "z" or "counts".', '"covariance"'),
    "directions": ("The matrices are not symmetric. Say so to average the two sides.", '"average"'),
    "volume": ("Each file holds several maps. Name one by its label, or its number from 0.", "0"),
    "atlas": ("Name an atlas, or give 'events' and a 'contrast' for a t map.", '"atlas.nii.gz"'),
    "mask": (
        "The maps are large. Name a mask, or regions of an atlas; with every voxel, a run can take "
        "hours and many GB of memory.",
        '"mask.nii.gz"   # or { atlas = "atlas.nii.gz", labels = [1, 2] }',
    ),
    "may_differ": (
        "People were scanned in different sessions. Allow that only if it does not matter; a scan "
        "taken after treatment must not predict the response.",
        '["ses"]',
    ),
}
_ROLES = """\
# group = "family"            # people who must stay together in cross-validation
# confounds = ["mean_fd"]     # could affect both the images and the outcome
# predictors = ["age"]        # clinical columns; the test is then what the images add
# include = ["age >= 18"]     # only people who meet every rule are analysed
"""
_SETTINGS = """\
# auxiliary = []              # related scores, which help in training if some are missing
# range = [0, 100]            # the ends of the scale; predictions stay inside them
# For a trial with two arms, name their column and the control arm:
# arm = "treatment"
# control = "placebo"

[analysis]
# models = ["ridge"]          # the first is the main model; for small maps, try "blend"
# imputers = ["pca", "complete", "mean", "missforest"]   # ways to handle missing scores
# folds = 10                  # or "leave-one-out", or "leave-one-site-out"
# repeats = 3                 # by default 1 to 10; smaller samples get more
# subgroups = ["sex"]         # also report the accuracy within each subgroup
# permutations = 1000         # tests every model; by default the main model gets 999 or 199
# permute = "primary"         # test only the main model, which is quicker
"""


def write_draft(folder: Path, study: Path) -> None:
    """Write a study file for a folder. An existing file is never replaced."""
    draft = _Draft(survey(folder), folder, study.parent)
    text = "\n".join([*draft.participants(), *draft.brain(), *draft.target(), _SETTINGS])
    try:
        with study.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError as error:
        raise InputError(f"{study} already exists. Name another file with --out.") from error
    except OSError as error:
        raise InputError(f"{study} cannot be written: {error.strerror}.") from error


class _Draft:
    def __init__(self, found: Survey, folder: Path, home: Path) -> None:
        self._found, self._folder, self._home = found, folder, home
        first_tables = found.tasks[0].tables if found.tasks else ()
        self._repeated = max(map(count_repeated, first_tables), default=0)
        # A long table of scores is read by visit. One of scans must be made short by the user.
        table = found.table.first_rows() if self._repeated else found.table
        own = [title for task in found.tasks for title in task.columns]
        measures = read_measures(found.tasks[0], found.table) if found.tasks else None
        self._extreme = [] if measures is None else extreme_columns(measures)
        self._columns = ColumnSurvey(table, found.people, own)
        self._target = self._columns.target(measures)

    def participants(self) -> Iterator[str]:
        table, site = self._found.table, self._columns.site()
        yield from _comment(
            "Drafted by `prognome init`. Choose the outcome under [target], and answer any line "
            "marked TO DO. Then run `prognome check` on this file. A line that starts with # is "
            "ignored; remove the # to use a setting."
        )
        yield f"title = {_quoted(self._folder.resolve().name)}"
        yield "seed = 0\n\n[participants]"
        yield f"table = {self._path(table.path)}"
        if others := self._found.other_tables:
            names = listed(map(self._path, others), 5)
            yield from _comment(f"To join other tables, make that a list. Also found: {names}.")
        if not table.ids_by_line:
            yield f"id = {_quoted(table.id_column)}"
        if self._repeated:
            yield from _comment(
                f"TO DO: The measures have several rows for {counted(self._repeated, 'person')}. "
                f"Keep one row for each person.{table.advice_on_repeats()}"
            )
        if missing := self._target.missing:
            yield _explained(f"missing = {list(missing)}", 'codes that mean "not measured"')
        elif codes := self._columns.codes():
            yield _explained(f"# missing = {codes}", 'in the table; do they mean "not measured"?')
        else:
            yield _explained("# missing = [-9999]", 'codes that mean "not measured"')
        yield from self._exclusions()
        yield from self._kind_of_outcome()
        key = f"site = {_quoted(site)}" if site else '# site = "site"'
        yield _explained(key, "so that the images get no credit for telling sites apart")
        yield _ROLES

    def brain(self) -> Iterator[str]:
        for number, task in enumerate(self._found.tasks):
            size = f"one file with {len(task.ids)} people"
            if "{id}" in task.pattern or task.tables[1:]:
                size = f"files for {len(task.ids)} people"
            yield f"# {'Also found' if number else 'Found'}: {size}."
            for line in self._section(task, number):
                yield f"# {line}" if self._is_spare(task) and not line.startswith("#") else line
            yield ""
        if not self._found.tasks:
            yield "# TO DO: No scans of the table's people could be read. Say where they are."
            yield '# [brain.rest]\n# connectomes = "connectomes/{id}.tsv"\n'
            for number, task in enumerate(self._found.unsure):
                yield "# If this table holds brain measures, and no scores, use it:"
                yield from (f"# {line}" for line in self._section(task, number) if line[0] != "#")
                yield ""
        for pattern, cause in list(self._found.refusals.items())[:_MOST_REFUSALS]:
            yield from _comment(f"Not used: {self._path(self._folder / pattern)}. {cause}")
            yield ""

    def target(self) -> Iterator[str]:
        guess = self._target
        yield "[target]"
        verdict = "This outcome is a guess." if guess.keys else "TO DO: Name the outcome."
        yield from _comment(
            f"{verdict} Numeric columns: {listed(self._columns.scores, 40) or 'none'}."
        )
        if classes := self._columns.classes:
            yield from _comment(f"Columns of two classes: {listed(classes, 20)}.")
        if classes := self._columns.several_classes:
            yield from _comment(f"Columns of several classes: {listed(classes, 20)}.")
        if times := [f"{time} (with {mark})" for time, mark in self._columns.times.items()]:
            yield from _comment(f"Times to an event: {listed(times, 10)}.")
        for refusal in guess.refusals[:1]:
            yield from _comment(f"Not chosen: {refusal}")
        yield from (f"{key} = {_quoted(title)}" for key, title in guess.keys.items())
        if not guess.keys:
            yield '# measure = "score"'
        yield from self._time()

    def _time(self) -> Iterator[str]:
        if (event := self._target.event) is None:
            yield "# A measure may be a score, or two to twelve classes such as diagnoses. For the"
            yield "# time to an event such as a relapse, write these in its place:"
            yield _explained('# time = "months"', "to the event, or to when last seen without it")
            yield _explained('# event = "relapsed"', "1 if it happened, and 0 if not")
            return
        if isinstance(event, str):
            yield from _comment(f"Check that {event} means that the event happened.")
        else:
            yield from _comment(f"TO DO: {event.doubt} Remove the # from the line that has it.")
            yield from (f"# {line}" for line in event.lines)
        yield _explained("# horizon = 12", "give the chance of the event by this time")
        yield "# For a score or classes, write measure = \"COLUMN\" in place of 'time' and 'event'."

    def _kind_of_outcome(self) -> Iterator[str]:
        if self._target.may_be_codes:
            name = self._target.keys["measure"]
            yield from _comment(
                f"TO DO: The outcome '{name}' has only a few whole values. Are they amounts, or "
                "codes for classes? Remove the # from one of the next two lines."
            )
            yield _explained(f"# quantities = [{_quoted(name)}]", "amounts, such as a rating")
            yield _explained(f"# categories = [{_quoted(name)}]", "codes, such as diagnoses")

    def _exclusions(self) -> Iterator[str]:
        tasks, table = self._found.tasks, self._found.table
        if tasks and (pairs := repeated_scans(tasks[0], self._folder, table)):
            names = listed((f"{first} and {second}" for first, second in pairs), 10)
            yield from _comment(
                f"TO DO: These people have the same scan, or nearly: {names}. The later one of "
                "each pair is left out for now. Find out whose scan it really is, and exclude the "
                "other person."
            )
            yield pasted("exclude", [second for _, second in pairs])

    def _is_spare(self, task: FoundTask) -> bool:
        """Only the first task is used, along with its other hemisphere if it is a surface."""
        first = self._found.tasks[0]
        is_twin = either_hemisphere(task.pattern) == either_hemisphere(first.pattern)
        return not (task is first or (is_twin and task.kind == "maps"))

    def _section(self, task: FoundTask, number: int) -> Iterator[str]:
        name = re.search(r"task-([A-Za-z0-9]+)", task.pattern)
        yield f"[brain.{name[1] if name else task.kind}{f'-{number + 1}' if number else ''}]"
        paths = [table.path for table in task.tables] or [self._folder / task.pattern]
        files = ", ".join(map(self._path, paths))
        yield f"{task.kind} = {f'[{files}]' if paths[1:] else files}"
        if count := task.elsewhere:
            yield from _comment(
                f"{count} more people have this scan only in another session, and are left out."
            )
        for key, value in task.keys.items():
            yield f"{key} = {self._path(value) if isinstance(value, Path) else _quoted(value)}"
        if task.columns:
            yield "# This table holds the scores too. Check that each of these is a brain measure."
            yield from _list("columns", task.columns)
        if drop := task.drop:
            yield from _comment(f"Text, likely scores, or the participants' too: {listed(drop)}.")
        if extreme := [] if number else self._extreme:
            yield from _comment(
                "TO DO: In these measures, someone's value is far from all the others: "
                f"{listed(extreme)}. They are left out for now. Take one out of 'drop', and "
                "`prognome check` names the person."
            )
        if drop or extreme:
            yield from _list("drop", [*drop, *extreme])
        for key in task.questions:
            question, example = _QUESTIONS[key]
            if key == "ids" and self._found.id_lists:
                example = self._path(self._found.id_lists[0])
            yield from () if self._is_spare(task) else _comment(f"TO DO: {question}")
            yield f"# {key} = {example}"
        if task.kind == "bold":
            yield '# confounds = "{id}/func/*_desc-confounds_timeseries.tsv"'
        elif task.kind == "table" and not task.columns:
            yield _explained('# columns = ["*_thickness"]', "by default, every column but the id")
        elif task.kind not in ("maps", "table") and "nodes" not in task.keys and not number:
            yield _explained(
                '# nodes = "nodes.csv"', "a table of the regions: node, name, x, y, z, network"
            )

    def _path(self, path: Path) -> str:
        if path.absolute().drive != self._home.absolute().drive:  # no relative path leads there
            return _quoted(path.absolute().as_posix())
        return _quoted(Path(os.path.relpath(path, self._home)).as_posix())


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _list(key: str, titles: Sequence[str]) -> Iterator[str]:
    yield from (f"{key} = [", *(f"    {_quoted(title)}," for title in titles), "]")


def _explained(line: str, explanation: str) -> str:
    return f"{line:<29} # {explanation}"


def _comment(text: str) -> Iterator[str]:
    plain_text = re.sub(r"[\x00-\x1f\x7f]", " ", text)
    lines = wrap(plain_text, 98, break_long_words=False, break_on_hyphens=False)
    return (f"# {line}" for line in lines)
