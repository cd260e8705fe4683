"""Choose the one table that each command prints, and the columns that it cannot do without."""

from dataclasses import replace

from prognome.console.people import TRAINING_ONLY, part_of
from prognome.planning.plan import PowerPlan
from prognome.prediction.result import Prediction
from prognome.report import (
    each_person,
    outcomes_page,
    plan_page,
    score_tables,
    simulation_page,
    trial_sections,
)
from prognome.report.formatting import CORRECTED_P, TextTable
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.simulation.simulate import Simulation

MOST_PEOPLE = 10
# A table, and the titles of the columns to keep however narrow the screen is.
Choice = tuple[TextTable, list[str]]


def of_evaluation(result: Evaluation) -> Choice:
    """Show the models' scores, or the effects of a trial."""
    if result.trial:
        table = trial_sections.effects_table(result)
        return table, table.header
    leading = [
        result.target.metrics[name].title for name in result.target.family.leading_metrics[:1]
    ]
    tested = result.target.metrics[score_tables.tested_by_model(result)].title
    return score_tables.scores(result), [*leading, tested, "p", CORRECTED_P]


def of_outcomes(result: Outcomes) -> Choice:
    """Show a row for each outcome, with those who were tested and those who only trained."""
    table = outcomes_page.summary_table(result)
    at = table.header.index("People")
    header = [*table.header[:at], "Tested", "Training only", *table.header[at + 1 :]]
    counts = [e.people["role"].map(part_of).str.startswith(TRAINING_ONLY).sum() for e in result]
    rows = [
        [*row[: at + 1], f"{count:,}" if any(counts) else "", *row[at + 1 :]]
        for row, count in zip(table.rows, counts, strict=True)
    ]
    keep = ["Tested", "Training only", *result.figure_titles.values(), CORRECTED_P]
    return replace(table, header=header, rows=rows).without_empty_columns(), keep


def of_simulation(result: Simulation) -> Choice:
    """Show each imputer's accuracy."""
    table = simulation_page.over_rates(result, ["r2", "nrmse"], intervals=False)
    return table, table.header


def of_plan(result: PowerPlan) -> Choice:
    """Show the power of each size, and what else fits."""
    table = plan_page.plan_table(result)
    return table, table.header[: table.header.index("Power") + 1]


def of_people(result: Prediction) -> Choice:
    """Show the first people's predictions."""
    table = each_person.table(result, MOST_PEOPLE, in_brief=True)
    keep = [name for name in table.header if not name.startswith(("Baseline", "Observed"))]
    return table, keep
