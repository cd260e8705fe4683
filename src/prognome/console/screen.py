"""What each command says: who was analysed, one table, the verdict and the report's path."""

import fnmatch
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd

from prognome.console.printer import Printer
from prognome.console.progress import duration, progress_on
from prognome.data.dataset import Dataset
from prognome.data.faults import is_by_rule
from prognome.errors import joined, listed
from prognome.machine import memory, size_text
from prognome.planning.plan import PowerPlan
from prognome.prediction.result import Prediction
from prognome.report import correlation_section, each_person, prediction_page, validation_section
from prognome.report.each_person import PAGE_FILES
from prognome.report.evaluation_page import summary_table
from prognome.report.formatting import CORRECTED_P, plain
from prognome.report.plan_page import plan_table
from prognome.report.simulation_page import imputers_table
from prognome.report.trial_page import claim_page
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes, joint_notes
from prognome.results.records import Participation
from prognome.simulation.simulate import Simulation
from prognome.storage.manifest import Manifest
from prognome.storage.result_file import REPORT
from prognome.study.check import Findings
from prognome.study.commands import RECALIBRATED
from prognome.study.load import Study
from prognome.study.new_people import NewPeople
from prognome.text.notes import codes

MOST_NOTES, MOST_PEOPLE, MOST_NAMED = 4, 10, 20
_LONG_RUN = 1800
_SHORTER = (
    'To shorten it, set permute = "primary" under [analysis], ask for fewer permutations, or give '
    "maps a mask."
)
_FEWER_TRIALS = "To shorten it, ask for fewer 'trials', 'repeats' or 'rates' under [simulation]."
_NO_FEATURES = "This study has no [brain.NAME] section, so it is only for 'prognome simulate'."
Loaded = TypeVar("Loaded", bound=Study | NewPeople)
_IN_WORDS = {
    Participation.TRAINS: "used only for training: the outcome is missing",
    Participation.UNDER_MEAN: (
        "used only for training, with the imputer 'mean': all scores are missing"
    ),
    Participation.UNUSED: "not used: the outcome is missing",
}


class Screen:
    """Prints one command's study, progress and result."""

    def __init__(self, printer: Printer | None = None) -> None:
        self._printer = printer or Printer()
        self._say, self.progress = self._printer.say, progress_on(self._printer)

    def load(self, read: Callable[[], Loaded]) -> Loaded:
        """Read a study, and say what its scans hold."""
        with self._printer.console.status("Reading the files"):
            study = read()
        simulated = " (simulated data)" if study.file.simulated else ""
        self._say("", study.title + simulated, style="bold")
        tasks = [f"{each.size:,} {each.units} ({name})" for name, each, _ in study.dataset.tasks()]
        if tasks:
            self._say(f"The data have {joined(tasks)}.")
        return study

    def show_findings(self, findings: Findings) -> None:
        """Print who would take part, which scores are missing, every note and the cost of a run."""
        problem, cost = findings.problem, findings.cost
        self._say("")
        if len(findings.people) > 1:
            self._say(f"For the first outcome, {problem.target.label}:")
        # Those whom a rule leaves out were meant to go. Anyone else may be an accident.
        named = [who for who, reason in problem.dataset.excluded.items() if not is_by_rule(reason)]
        self._say(*_people_of_study(findings.people[0], named, "will be tested"))
        self._printer.table(plain(findings.scores))
        if findings.tallies:
            self._say("", *findings.tallies)
        notes = problem.notes(MOST_NAMED)
        if notes := [note for note in notes if "people_excluded" not in codes([note])]:
            self._say("", *(f"Note: {note}" for note in notes))
        simulating = [
            f"'prognome simulate' will take roughly {duration(each.seconds)} with --jobs "
            f"{each.n_jobs}.{f' {_FEWER_TRIALS}' if each.seconds > _LONG_RUN else ''}"
            for each in filter(None, [findings.simulation_cost])
        ]
        if not cost:
            self._say("", _NO_FEATURES, *simulating)
            return
        imputers = f" Imputers: {', '.join(problem.imputers)}." if problem.imputes else ""
        self._say(
            "",
            f"Models: {', '.join(problem.models)}.{imputers}",
            f"Adjusted for: {', '.join(problem.references.adjusted) or 'nothing'}.",
            f"A run will take roughly {duration(cost.seconds)} with --jobs {cost.n_jobs}.",
            f"It needs {size_text(cost.n_bytes)} of memory, and this computer has "
            f"{size_text(memory())}.",
            *([_SHORTER] if cost.seconds > _LONG_RUN else []),
            *simulating,
        )
        self._say("The study is ready for 'prognome run'.", style="bold")

    def show_evaluation(self, result: Evaluation | Outcomes, out: Path) -> None:
        """Print the result of ``run``."""
        if isinstance(result, Outcomes):
            first, notes = result[0], joint_notes(result)
            self._say("", *_people_of_outcomes([each.people for each in result]))
            self._outcomes(result)
            headline: str = result.headline
            remarks = result.remarks
        else:
            first, notes = result, list(result.notes)
            self._say("", *_people_of_study(result.people))
            self._printer.table(*claim_page(result).screen_table())
            headline, remarks = result.verdict.headline, list(result.verdict.remarks)
        self._notes(notes, first.problem.dataset if first.problem else None)
        self._conclude([headline], remarks, out)

    def show_simulation(self, result: Simulation, dataset: Dataset, out: Path) -> None:
        """Print the result of ``simulate``."""
        self._say("", *_people_of_dataset(dataset, result.n_people, "analysed"))
        without_intervals = result.over_rates.assign(low=float("nan"))
        self._printer.table(imputers_table(without_intervals, ["r2", "nrmse"]))
        self._say("Each figure is an average over the rates of missing scores.", style="dim")
        self._notes(result.notes, dataset)
        self._conclude(result.recommendations, [], out)

    def show_plan(self, result: PowerPlan, dataset: Dataset, out: Path) -> None:
        """Print the result of ``plan``."""
        self._say("", *_people_of_dataset(dataset, result.n_pilot, "used as the pilot"))
        table = plan_table(result)
        self._printer.table(table, table.header[: table.header.index("Power") + 1])
        self._notes(result.notes, dataset)
        self._conclude(result.findings, result.cautions, out)

    def show_prediction(self, result: Prediction, dataset: Dataset, out: Path) -> None:
        """Print the result of ``predict``. No warning is ever left out."""
        self._say("", *_people_of_dataset(dataset, result.n_predicted, "given a prediction"))
        self._predictions(result)
        self._notes(result.notes, dataset)
        warnings = [f"Warning: {warning}" for warning in result.warnings]
        self._conclude([*prediction_page.headlines(result), *warnings], [], out)
        manifest = Manifest.read(out)
        for page in fnmatch.filter(manifest.files if manifest else [], PAGE_FILES)[:1]:
            self._printer.say_whole(f"Page for one person: {out / page}")
        if result.is_recalibration:
            self._printer.say_whole(f"Recalibrated model: {out / RECALIBRATED}")

    def _predictions(self, result: Prediction) -> None:
        """Show one person's values; for several, the test of the model if there was one."""
        ids = result.predictions["participant_id"]
        if len(ids) == 1:
            self._printer.named_values(dict(prediction_page.person_lines(result)))
        elif len(result.scores):
            table = validation_section.main_table(result)
            n_kept = None if result.is_recalibration else table.n_labels + 1
            self._printer.table(table, table.header[:n_kept])
        elif len(result.adjusted):
            self._printer.table(correlation_section.table(result))
        else:
            table = each_person.table(result, MOST_PEOPLE, in_brief=True)
            keep = [name for name in table.header if not name.startswith(("Baseline", "Observed"))]
            self._printer.table(table, keep, f"{result.level:.0%} prediction intervals")
            if len(ids) > MOST_PEOPLE:
                self._say(f"These are the first {MOST_PEOPLE}; predictions.tsv has everyone.")

    def _outcomes(self, result: Outcomes) -> None:
        """Show a row for each outcome, with those who were tested and those who only trained."""
        table, trains = summary_table(result), [Participation.TRAINS, Participation.UNDER_MEAN]
        counts = [each.people["part"].isin(trains).sum() for each in result]
        at = table.header.index("People")
        table.header[at : at + 1] = ["Tested", "Training only"]
        for row, count in zip(table.rows, counts, strict=True):
            row.insert(at + 1, f"{count:,}" if any(counts) else "")
        keep = ["Tested", "Training only", *result.figure_titles.values(), CORRECTED_P]
        self._printer.table(table.without_empty_columns(), keep)

    def _notes(self, notes: Sequence[str], dataset: Dataset | None) -> None:
        """Print the first few notes, apart from those that the count of people has covered."""
        # An analysis may leave out more people than were counted, and then its note stays.
        counted = dataset.exclusions() if dataset else []
        shown = (note for note in notes if note not in counted and "rule_met" not in codes([note]))
        lines = [f"Note: {note}" for note in shown]
        if (rest := len(lines) - MOST_NOTES) > 1:
            lines[MOST_NOTES:] = [f"The report has {rest} more notes on the data and the analysis."]
        if lines:
            self._say("", *lines)

    def _conclude(self, verdict: Sequence[str], remarks: Sequence[str], out: Path) -> None:
        self._say("", *verdict, style="bold")
        self._say(*(f"- {remark}" for remark in remarks), "")
        self._printer.say_whole(f"Report: {out / REPORT}")


def _people_of_study(
    people: pd.DataFrame, named: Collection[str] = (), use: str = "tested"
) -> list[str]:
    """Count the parts in a table of people. Of those who were left out, name some ids."""
    counts = {}
    for role, ids in _left_out(people).groupby("role", sort=False)["participant_id"]:
        counts[f"{role} ({listed(ids, MOST_NAMED)})" if ids.isin(named).any() else role] = len(ids)
    counts |= Counter(people["part"].map(_IN_WORDS).dropna())
    return _count_lines(len(people), counts | {use: sum(people["part"] == Participation.TESTED)})


def _people_of_outcomes(tables: Sequence[pd.DataFrame]) -> list[str]:
    """Count those who were left out alike for every outcome. The table counts the others."""
    first, *others = (Counter(_left_out(each)["role"]) for each in tables)
    counts = {role: n for role, n in first.items() if all(other[role] == n for other in others)}
    rest = len(tables[0]) - sum(counts.values())
    return _count_lines(
        len(tables[0]), counts | {"included; the table counts them by outcome": rest}
    )


def _people_of_dataset(dataset: Dataset, n_used: int, use: str) -> list[str]:
    """Count the people of a command that tests nobody, such as a simulation."""
    counts = dict(Counter(f"left out: {reason}" for reason in dataset.excluded.values()))
    if lost := len(dataset.ids) - n_used:
        counts["left out: some values are missing"] = lost
    return _count_lines(len(dataset.ids) + len(dataset.excluded), counts | {use: n_used})


def _left_out(people: pd.DataFrame) -> pd.DataFrame:
    return people[people["part"] == Participation.LEFT_OUT]


def _count_lines(n_found: int, counts: Mapping[str, int]) -> list[str]:
    found = f"{n_found:,} {'person was' if n_found == 1 else 'people were'} found"
    if len(counts) == 1:
        return [f"{found} and {next(iter(counts))}."]
    width = len(f"{n_found:,}") + 2
    return [f"{found}:", *(f"{count:>{width},} {part}" for part, count in counts.items())]
