"""What the command shows on the screen: progress, then a short result."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from prognome.engine.runner import Progress, Stage
from prognome.machine import memory, size_text
from prognome.planning.plan import PowerPlan
from prognome.prediction.predict import Prediction
from prognome.prediction.predictor import Predictor
from prognome.report import (
    correlation_section,
    formatting,
    outcomes_page,
    plan_page,
    prediction_page,
    score_tables,
    trial_sections,
)
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.simulation.simulate import Simulation
from prognome.storage.result_file import REPORT
from prognome.study.check import Findings
from prognome.study.commands import RECALIBRATED
from prognome.study.load import Study, load_study
from prognome.study.new_people import NewPeople, load_new_people
from prognome.study.pilot import PilotStudy, load_pilot

_NO_WORKER = (
    "Waiting for a worker. SLURM jobs on other nodes can join only if [cluster.slurm] names an "
    "'interface'."
)
_SHORTER = 'Fewer permutations with permute = "primary", or for maps a mask, would shorten it most.'


class Screen(Progress):
    """Prints a study's progress and results. Users' names are never read as markup."""

    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._stalled = False
        if not self._console.is_terminal:
            self._console.width = 160  # a log file should not have its tables squeezed

    def load(self, path: Path) -> Study:
        """Read a study, and say what was read."""
        with self._console.status("Reading the files"):
            study = load_study(path)
        self._introduce(study)
        return study

    def load_new_people(self, path: Path, model: Predictor) -> NewPeople:
        """Read the people to predict, and say what was read."""
        with self._console.status("Reading the files"):
            people = load_new_people(path, model)
        self._introduce(people)
        return people

    def load_pilot(self, path: Path) -> PilotStudy:
        """Read a pilot, and say what was read."""
        with self._console.status("Reading the files"):
            pilot = load_pilot(path)
        self._introduce(pilot)
        return pilot

    def _introduce(self, study: Study | NewPeople) -> None:
        self._say([f"\n{study.title}{' (simulated data)' if study.file.simulated else ''}"], "bold")
        tasks = [
            f"{name}: {space.size:,} {space.unit}s" for name, space, _ in study.dataset.tasks()
        ]
        count = len(study.dataset.ids)
        self._say(["; ".join([f"{count:,} {'person' if count == 1 else 'people'}", *tasks])])

    def show_findings(self, findings: Findings) -> None:
        """Print who was found, what is missing, and the cost of a run."""
        problem, cost = findings.problem, findings.cost
        self._table(formatting.plain(findings.roles))
        self._table(formatting.plain(findings.scores))
        self._say((f"Note: {note}" for note in problem.notes(500, most_left_out=500)), "dim")
        if cost:
            self._say(
                [
                    f"\nModels: {', '.join(problem.models)}. Imputers: "
                    f"{', '.join(problem.imputers)}.",
                    f"A run will take roughly {duration(cost.seconds)} with --jobs {cost.n_jobs}, "
                    f"and {size_text(cost.n_bytes)} of memory (this computer has "
                    f"{size_text(memory())}).",
                ]
            )
            if cost.seconds > 1800:
                self._say([_SHORTER])
        else:
            self._say(
                ["\nWith no [brain.NAME] section, this study is only for 'prognome simulate'."]
            )

    def begin(self, stages: Sequence[Stage]) -> None:
        """Draw a bar per stage."""
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            console=self._console,
        )
        self._tasks = {
            stage.name: self._bars.add_task(stage.name, total=stage.count) for stage in stages
        }
        self._bars.start()

    def expect(self, seconds: float) -> None:
        """Say how long the run will take."""
        self._say([f"Expected time: about {duration(seconds)}."])

    def stall(self) -> None:
        """Say once why nothing moves."""
        if not self._stalled:
            self._say([_NO_WORKER])
        self._stalled = True

    def advance(self, stage: Stage) -> None:
        """Move a bar."""
        self._bars.advance(self._tasks[stage.name])

    def end(self) -> None:
        """Leave the bars as they stand."""
        self._bars.stop()

    def show_evaluation(self, result: Evaluation | Outcomes, out: Path) -> None:
        """Print the scores, the notes and the verdict."""
        if isinstance(result, Outcomes):
            self._table(outcomes_page.summary_table(result))
            self._conclude(outcomes_page.notes(result), [outcomes_page.headline(result)], [], out)
            return
        self._table(score_tables.scores(result))
        if result.trial:
            self._table(trial_sections.effects_table(result))
        self._conclude(result.notes, [result.verdict.headline], result.verdict.remarks, out)

    def show_simulation(self, result: Simulation, out: Path) -> None:
        """Print the averages over rates, the notes and the recommendation."""
        metrics = ["r2", "sqrt_r2", "r2_paper", "r2_hidden", "nrmse"]
        self._table(formatting.over_rates(result, metrics, intervals=False))
        self._conclude(result.notes, result.recommendations, [], out)

    def show_plan(self, result: PowerPlan, out: Path) -> None:
        """Print the table, the notes, and how many people each effect needs."""
        self._table(plan_page.plan_table(result))
        self._conclude(result.notes, result.findings, result.cautions, out)

    def show_prediction(self, result: Prediction, out: Path) -> None:
        """Print the first predictions, any validation, and the warnings last."""
        self._table(prediction_page.people_table(result, most=10))
        if not result.scores.empty:
            self._table(prediction_page.scores_table(result))
        if len(result.adjusted):
            self._table(correlation_section.table(result))
        warnings = [f"Warning: {warning}" for warning in result.warnings]
        saved = [f"Recalibrated model: {out / RECALIBRATED}"] if result.is_recalibration else []
        self._conclude(result.notes, [*prediction_page.headlines(result), *warnings], saved, out)

    def _conclude(
        self, notes: Sequence[str], lead: Sequence[str], remarks: Sequence[str], out: Path
    ) -> None:
        self._say((f"Note: {note}" for note in notes), "dim")
        self._say(["", *lead], "bold")
        self._say([*remarks, f"Report: {out / REPORT}"])

    def _say(self, lines: Iterable[str], style: str = "") -> None:
        for line in lines:
            self._console.print(Text(line, style), soft_wrap=True)

    def _table(self, content: formatting.TextTable) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for position, title in enumerate(content.header):
            table.add_column(
                Text(title),
                justify="left" if position < content.n_labels else "right",
                overflow="fold",
            )
        for row in content.rows:
            table.add_row(*map(Text, row))
        self._console.print(table)


def duration(seconds: float) -> str:
    """Round a time to the unit that a person would plan in."""
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{round(seconds / size)} {unit}"
    return f"{max(round(seconds), 2)} seconds"
