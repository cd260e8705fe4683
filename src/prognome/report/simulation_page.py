"""The report of ``prognome simulate``."""

import pandas as pd

from prognome.report import charts, formatting
from prognome.report.formatting import TITLES
from prognome.report.page import Picture, Section, render
from prognome.simulation.experiment import NO_MODEL
from prognome.simulation.simulate import CAVEAT, Simulation

_DRAWN = (
    "sqrt_r2",
    "r2_minus_complete",
    "nrmse",
    "sqrt_r2_paper",
    "sqrt_r2_hidden",
    "r2_hidden_minus_complete",
)
_TABULATED = [
    "sqrt_r2",
    "r2",
    "r2_minus_complete",
    "sqrt_r2_paper",
    "r2_paper",
    "r2_hidden",
    "r2_hidden_minus_complete",
    "nrmse",
]
_MECHANISMS = {
    "mcar": "Scores were hidden completely at random.",
    "mar": "Scores were hidden according to another column.",
    "mnar": "Low scores were the likeliest to be hidden.",
    "attrition": "People dropped out of later visits, and stayed out.",
    "observed": "The table's own patterns of gaps were handed out at random.",
}


def simulation_page(result: Simulation, title: str, *, simulated: bool) -> str:
    """Return the report as HTML."""
    points = result.by_rate
    table = Section(
        "Averaged over the rates",
        f"Table 1 of Liang and Scheinost, on {result.n_people} people with "
        f"{result.trials['trial'].max()} trials per rate. 'full' hides nothing and is scored on "
        "the same test people. R² is averaged before its root is taken. nrmse is the imputation "
        "error in SDs of the score, where the mean gives about 1. A latent target is scored "
        "against the component of the unhidden scores; the paper's scoring uses each imputer's "
        "own.",
        [formatting.over_rates(result, _TABULATED, intervals=True)],
    )
    curves = [
        Section(
            f"{target}, {mechanism}, {model}".removesuffix(f", {NO_MODEL}"),
            f"{_MECHANISMS[mechanism]} Bands are 95% intervals.",
            _curves(own),
        )
        for (target, mechanism, model), own in points.groupby(
            ["target", "mechanism", "model"], sort=False
        )
    ]
    notes = [note for note in result.notes if note != CAVEAT]
    sections = [
        table,
        *curves,
        Section("Notes", "What was left out or filled.", [notes] if notes else []),
    ]
    return render(title, result.recommendations, [CAVEAT], sections, simulated=simulated)


def _curves(points: pd.DataFrame) -> list[Picture]:
    by_metric = dict(iter(points.groupby("metric")))
    metrics = []
    for metric in (metric for metric in _DRAWN if metric in by_metric):
        squared = by_metric[metric.removeprefix("sqrt_")]["value"]
        if squared.notna().any():  # a negative R² has no root, and must not vanish from the picture
            metrics.append(metric.removeprefix("sqrt_") if (squared < 0).any() else metric)
    if not metrics:
        return []
    figure, axes = charts.panels(len(metrics), size=(3.4, 3.0) if len(metrics) > 1 else (5, 3.2))
    for ax, metric in zip(axes, metrics, strict=True):
        charts.curves_by_rate(ax, by_metric[metric])
        charts.label(ax, TITLES[metric], "Share hidden")
    return [Picture(figure, f"{', '.join(TITLES[metric] for metric in metrics)} by share hidden")]
