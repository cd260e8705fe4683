"""The report of ``prognome simulate``."""

from functools import partial

import pandas as pd

from prognome.plotting import plot_simulation
from prognome.report import formatting, methods
from prognome.report.estimator_prose import imputer_phrase
from prognome.report.origin import Origin
from prognome.report.page import Page, Part, Section, Subheading, notes_section
from prognome.report.pictures import Picture
from prognome.report.references import methods_section
from prognome.results.titles import TITLES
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
    "mcar": "completely at random",
    "mar": "according to {by} ({strength:g} log odds per SD)",
    "mnar": "the more often the lower they were ({strength:g} log odds per SD)",
    "attrition": "by dropping people from later visits",
    "observed": "in the table's own patterns of gaps",
}


def simulation_page(result: Simulation, origin: Origin) -> Page:
    """Return the report."""
    table = Section(
        "Averaged over the rates",
        f"Table 1 of Liang and Scheinost, on {result.n_people} people with "
        f"{_trials(result)} per rate. 'full' hides nothing and is scored on "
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
        _methods(result),
        origin.section(result.problem.design.seed),
    ]
    lead = result.recommendations
    return Page(origin.title, lead, [CAVEAT], sections, simulated=origin.simulated)


def _trials(result: Simulation) -> str:
    return f"{result.missingness.trials} trial{'s' * (result.missingness.trials > 1)}"


def _how_hidden(result: Simulation, mechanism: str) -> str:
    settings = result.missingness
    return _MECHANISMS[mechanism].format(by=settings.by, strength=settings.strength)


def _curves(result: Simulation) -> Section:
    parts: list[Part] = []
    experiments = result.by_rate.groupby(["target", "mechanism", "model"], sort=False)
    for number, ((target, mechanism, model), points) in enumerate(experiments, start=1):
        if metrics := _drawn(points):
            choices = {"target": target, "mechanism": mechanism, "model": model}
            plots = [partial(plot_simulation, result, metric, **choices) for metric in metrics]
            caption = (
                f"{'; '.join(TITLES[metric] for metric in metrics)}. Scores were hidden "
                f"{_how_hidden(result, mechanism)}."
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


def _methods(result: Simulation) -> Section:
    problem, settings = result.problem, result.missingness
    hows = (_how_hidden(result, mechanism) for mechanism in settings.mechanisms)
    rates = (f"{100 * rate:.3g}%" for rate in sorted(result.by_rate["rate"].unique()))
    sentences = [
        f"Following an earlier design (Liang and Scheinost, 2020), we hid scores of the "
        f"{result.n_people:,} people who had all of {formatting.joined(problem.target.measures)}. "
        f"They were hidden {formatting.joined(hows, ' or ')}, at {formatting.joined(rates)}, in "
        f"{_trials(result)} per rate.",
        f"With {formatting.joined(result.by_rate['target'].unique())} as the outcome, we compared "
        f"{formatting.joined(map(imputer_phrase, problem.imputers.values()))}, on the same gaps "
        "and folds.",
    ]
    if problem.models:
        dataset = problem.dataset
        sentences += [
            f"The predictors were {methods.images(dataset.spaces, dataset.X.shape[1])}.",
            *methods.models(problem),
            *methods.confounds(problem),
            methods.validation(problem, settings.repeats),
        ]
    sentences.append(
        f"Intervals are t intervals over trials. Analyses used {methods.SOFTWARE} with seed "
        f"{problem.design.seed}."
    )
    return methods_section([sentences])
