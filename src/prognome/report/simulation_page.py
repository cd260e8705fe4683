"""The report of ``prognome simulate``."""

from functools import partial

import pandas as pd

from prognome.plotting import plot_simulation
from prognome.report import formatting
from prognome.report.methods_section import methods_section
from prognome.report.origin import origin_section
from prognome.report.page import Page, Part, Section, Subheading, notes_section
from prognome.report.pictures import Picture
from prognome.results.origin import Origin
from prognome.simulation.experiment import NO_MODEL
from prognome.simulation.simulate import CAVEAT, Simulation
from prognome.simulation.titles import TITLES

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


def simulation_page(result: Simulation, origin: Origin) -> Page:
    """Return the report."""
    table = Section(
        "Averaged over the rates",
        f"Table 1 of Liang and Scheinost, on {result.n_people} people with "
        f"{result.missingness.trials_per_rate}. 'full' hides nothing and is scored on "
        "the same test people. R² is averaged before its root is taken. nrmse is the imputation "
        "error in SDs of the score, where the mean gives about 1. A latent target is scored "
        "against the component of the unhidden scores; the paper's scoring uses each imputer's "
        "own.",
        [formatting.over_rates(result, _TABULATED, intervals=True)],
    )
    sections = [
        table,
        _curves(result),
        notes_section([note for note in result.notes if note != CAVEAT]),
        methods_section([result.methods]),
        origin_section(origin, result.seed),
    ]
    lead = result.recommendations
    return Page(origin.title, lead, [CAVEAT], sections, simulated=origin.simulated)


def _curves(result: Simulation) -> Section:
    parts: list[Part] = []
    experiments = result.by_rate.groupby(["target", "mechanism", "model"], sort=False)
    for number, ((target, mechanism, model), points) in enumerate(experiments, start=1):
        if metrics := _drawn(points):
            choices = {"target": target, "mechanism": mechanism, "model": model}
            plots = [partial(plot_simulation, result, metric, **choices) for metric in metrics]
            caption = (
                f"{'; '.join(TITLES[metric] for metric in metrics)}. Scores were hidden "
                f"{result.missingness.describe(mechanism)}."
            )
            parts += [
                Subheading(f"{target}, {mechanism}, {model}".removesuffix(f", {NO_MODEL}")),
                Picture(f"curves-{number}", caption, plots, (3, 2.8) if plots[1:] else (5, 3.2)),
            ]
    return Section("By share hidden", "A line per imputer. Bands are 95% intervals.", parts)


def _drawn(points: pd.DataFrame) -> list[str]:
    by_metric, metrics = dict(iter(points.groupby("metric"))), []
    for metric in (metric for metric in _DRAWN if metric in by_metric):
        squared = by_metric[metric.removeprefix("sqrt_")]["value"]
        if squared.notna().any():  # a negative R² has no root, and must not vanish from the picture
            metrics.append(metric.removeprefix("sqrt_") if (squared < 0).any() else metric)
    return metrics
