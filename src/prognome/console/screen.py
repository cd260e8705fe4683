"""What each command says: who was analysed, one table, the verdict and the report's path."""

import fnmatch
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from prognome.console import people, tables
from prognome.console.printer import Printer
from prognome.console.progress import duration, progress_on
from prognome.data.dataset import Dataset
from prognome.errors import joined
from prognome.machine import memory, size_text
from prognome.planning.plan import PowerPlan
from prognome.prediction.result import Prediction
from prognome.report import (
    correlation_section,
    formatting,
    outcomes_page,
    prediction_page,
    validation_section,
)
from prognome.report.each_person import PAGE_FILES
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.simulation.simulate import Simulation
from prognome.storage.manifest import Manifest
from prognome.storage.result_file import REPORT
from prognome.study.check import Findings
from prognome.study.commands import RECALIBRATED
from prognome.study.load import Study
from prognome.study.new_people import NewPeople

MOST_NOTES = 4
_LONG_RUN = 1800
_SHORTER = (
    'To shorten it, set permute = "primary" under [analysis], ask for fewer permutations, or give '
    "maps a mask."
)
_FEWER_TRIALS = "To shorten it, ask for fewer 'trials', 'repeats' or 'rates' under [simulation]."
_NO_FEATURES = "This study has no [brain.NAME] section, so it is only for 'prognome simulate'."
Loaded = TypeVar("Loaded", bound=Study | NewPeople)


class Screen:
    """Prints one command's study, progress and result."""

    def __init__(self, printer: Printer | None = None) -> None:
        self._printer = printer or Printer()
        self._say, self.progress = self._printer.say, progress_on(self._printer)
        self._rules: list[str] = []

    def load(self, read: Callable[[], Loaded]) -> Loaded:
        """Read a study, and say what its scans hold."""
        with self._printer.console.status("Reading the files"):
            study = read()
        self._rules = [rule.label for rule in study.dataset.include]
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
        lines = people.of_study(
            findings.people[0],
            is_named=lambda part: not part.endswith(tuple(self._rules)),
            use="will be tested",
        )
        self._say(*lines)
        scores = formatting.plain(findings.scores)
        self._printer.table(scores, scores.header)
        counted = problem.dataset.exclusions()
        if notes := [note for note in problem.notes(people.MOST_NAMED) if note not in counted]:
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
            first, notes = result[0], outcomes_page.notes(result)
            self._say("", *people.of_outcomes([each.people for each in result]))
            self._printer.table(*tables.of_outcomes(result))
            headline, remarks = outcomes_page.headline(result), outcomes_page.remarks(result)
        else:
            first, notes = result, list(result.notes)
            self._say("", *people.of_study(result.people))
            self._printer.table(*tables.of_evaluation(result))
            headline, remarks = result.verdict.headline, list(result.verdict.remarks)
        self._notes(notes, first.problem.dataset if first.problem else None)
        self._conclude([headline], remarks, out)

    def show_simulation(self, result: Simulation, dataset: Dataset, out: Path) -> None:
        """Print the result of ``simulate``."""
        self._say("", *people.of_dataset(dataset, result.n_people, "analysed"))
        self._printer.table(*tables.of_simulation(result))
        self._say("Each figure is an average over the rates of missing scores.", style="dim")
        self._notes(result.notes, dataset)
        self._conclude(result.recommendations, [], out)

    def show_plan(self, result: PowerPlan, dataset: Dataset, out: Path) -> None:
        """Print the result of ``plan``."""
        self._say("", *people.of_dataset(dataset, result.n_pilot, "used as the pilot"))
        self._printer.table(*tables.of_plan(result))
        self._notes(result.notes, dataset)
        self._conclude(result.findings, result.cautions, out)

    def show_prediction(self, result: Prediction, dataset: Dataset, out: Path) -> None:
        """Print the result of ``predict``. No warning is ever left out."""
        count = int(result.predictions["predicted"].count())
        self._say("", *people.of_dataset(dataset, count, "given a prediction"))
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
            table = correlation_section.table(result)
            self._printer.table(table, table.header)
        else:
            intervals = f"{result.level:.0%} prediction intervals"
            self._printer.table(*tables.of_people(result), intervals=intervals)
            if len(ids) > tables.MOST_PEOPLE:
                self._say(
                    f"These are the first {tables.MOST_PEOPLE}; predictions.tsv has everyone."
                )

    def _notes(self, notes: Sequence[str], dataset: Dataset | None) -> None:
        """Print the first few notes, apart from those that the count of people has covered."""
        counted = dataset.exclusions() if dataset else []
        notes = [
            note
            for note in notes
            if note not in counted and not any(f'"{rule}"' in note for rule in self._rules)
        ]
        lines = [f"Note: {note}" for note in notes]
        if (rest := len(lines) - MOST_NOTES) > 1:
            lines[MOST_NOTES:] = [f"The report has {rest} more notes on the data and the analysis."]
        if lines:
            self._say("", *lines)

    def _conclude(self, verdict: Sequence[str], remarks: Sequence[str], out: Path) -> None:
        self._say("", *verdict, style="bold")
        self._say(*(f"- {remark}" for remark in remarks), "")
        self._printer.say_whole(f"Report: {out / REPORT}")
