"""The report of ``prognome simulate``."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from prognome.plotting import plot_simulation
from prognome.plotting.picture import Picture
from prognome.report.closing_sections import methods_section, notes_section, origin_section
from prognome.report.formatting import TextTable, cells
from prognome.report.page import Details, KeyFigure, Page, Part, Section, Subheading
from prognome.results.origin import Origin
from prognome.simulation.experiment import NO_MODEL
from prognome.simulation.missingness import MECHANISMS
from prognome.simulation.simulate import CAVEAT, Simulation
from prognome.simulation.summary import TITLES, imputer_label, outcome_phrase
from prognome.text.notes import codes

_CASE = ["target", "mechanism", "model"]
_MAIN = ("r2", "r2_minus_complete", "nrmse", "r2_hidden", "r2_hidden_minus_complete")
_PUBLISHED = ("sqrt_r2", "sqrt_r2_paper", "r2_paper", "sqrt_r2_hidden")
_IMPUTERS = {
    "complete": "'complete' leaves out the people who lack a score",
    "mean": "'mean' fills in the mean",
    "pca": "'pca' estimates a score from the others by principal components",
    "missforest": "'missforest' estimates it by random forests",
}
_MEANINGS = {
    "r2_minus_complete": "The difference in R² is each imputer's R² minus that of 'complete'.",
    "nrmse": "The imputation error is the root mean squared error of the filled-in scores, in SDs "
    "of the score. Lower is better, and filling in the mean gives about 1.",
    "r2_hidden": "The people whose scores were hidden can differ from the rest, so they are also "
    "scored separately. Their R² can be negative even for a good model.",
    "r2_paper": "A latent score is compared with the first component of the true scores. 'Scored "
    "by each imputer' uses that imputer's own component instead, as Liang and Scheinost did.",
}


@dataclass(frozen=True)
class _Case:
    """One outcome, mechanism and model."""

    result: Simulation
    choices: dict[str, Any]

    @classmethod
    def each_of(cls, result: Simulation) -> list["_Case"]:
        found = result.by_rate[_CASE].drop_duplicates().to_dict("records")
        return [cls(result, choices) for choices in found]

    @property
    def title(self) -> str:
        outcome, mechanism, model = self.choices.values()
        by = "" if model == NO_MODEL else f" with {model}"
        return f"Predicting {outcome_phrase(outcome)}{by}, when scores are {MECHANISMS[mechanism]}"

    def rows(self, table: pd.DataFrame) -> pd.DataFrame:
        is_ours = (table[_CASE] == list(self.choices.values())).all(axis=1)
        return table[is_ours & table["value"].notna()]

    def drawable(self, metrics: Sequence[str]) -> list[str]:
        """A negative R² has no root, and a picture must not hide it by leaving it out."""
        rows = self.rows(self.result.by_rate)
        negative = {f"sqrt_{name}" for name in rows.loc[rows["value"] < 0, "metric"]}
        return [name for name in metrics if name in set(rows["metric"]) - negative]

    def pictures(self, name: str, metrics: Sequence[str]) -> list[Part]:
        plots = [partial(plot_simulation, self.result, m, **self.choices) for m in metrics]
        caption = f"{self.title}."
        if self.result.missingness.trials > 1:
            caption += " The shading shows 95% confidence intervals."
        size = (3.1, 2.9) if plots[1:] else (4.4, 3.1)
        return [Picture(name, caption, plots, size)] if plots else []


def simulation_page(result: Simulation, origin: Origin) -> Page:
    """Return the report. Its first screen is about the first outcome, mechanism and model."""
    (first, *_), (lead, *others) = _Case.each_of(result), result.recommendations
    main = first.drawable(_MAIN)[:1]
    sections = [
        Section("Other recommendations", "", [others] if others else []),
        _averages(result),
        _curves(result, main),
        notes_section([note for note in result.notes if "simulation_caveat" not in codes([note])]),
        methods_section([result.methods]),
        _as_published(result).folded(),
        origin_section(origin, result.seed),
    ]
    remarks = [
        "Scores were hidden on purpose, to see which way of handling missing scores works best. "
        "The figures above are averages over the shares that were hidden."
    ]
    if known := [text for name, text in _IMPUTERS.items() if name in set(result.trials["imputer"])]:
        remarks.append(f"The imputer {'; '.join(known)}.")
    return Page(
        f"Missing scores: {origin.title}",
        [lead],
        [*remarks, *([CAVEAT] if result.missingness.trials > 1 else [])],
        sections,
        [figure for metric in main for figure in _key_figures(first, metric)],
        simulated=origin.simulated,
        subtitle=f"A simulation in {result.n_people:,} people, with "
        f"{result.missingness.trials_per_rate}",
        overview=first.pictures("simulation", main),
    )


def imputers_table(table: pd.DataFrame, metrics: Sequence[str]) -> TextTable:
    """Show a row per imputer, and name the outcome, mechanism and model only if they vary."""
    titles = dict(zip(_CASE, ("Outcome", "Mechanism", "Model"), strict=True))
    varied, rows = [name for name in _CASE if table[name].nunique() > 1], []
    for (*labels, imputer), part in table.groupby([*varied, "imputer"], sort=False):
        if any(figures := cells(part.dropna(subset="value"), metrics)):
            rows.append([*labels, imputer_label(imputer), *figures])
    header = [*(titles[name] for name in varied), "Imputer", *(TITLES[m] for m in metrics)]
    return TextTable(header, rows, len(varied) + 1).without_empty_columns()


def _key_figures(case: _Case, metric: str) -> list[KeyFigure]:
    rows = case.rows(case.result.over_rates)
    return [
        KeyFigure.of(f"{imputer_label(row['imputer'])}: {TITLES[metric]}", row)
        for _, row in rows[rows["metric"] == metric].iterrows()
    ]


def _tables(case: _Case, metrics: Sequence[str]) -> list[Part]:
    table = imputers_table(case.rows(case.result.over_rates), metrics)
    return [table] if table.rows else []


def _by_case(result: Simulation, parts: Sequence[list[Part]]) -> list[Part]:
    """Put each case's parts under its title, if there are several cases."""
    cases, found = _Case.each_of(result), list[Part]()
    for case, some in zip(cases, parts, strict=True):
        found += [Subheading(case.title), *some] if some and cases[1:] else some
    return found


def _averages(result: Simulation) -> Section:
    present = set(result.over_rates.dropna(subset="value")["metric"])
    text = ["Each figure is an average over the shares of scores that were hidden."]
    if "r2" in present:
        text.append("'Nothing hidden' uses every score, and is tested on the same people.")
    text += [_MEANINGS[metric] for metric in _MAIN if metric in present & set(_MEANINGS)]
    if result.missingness.trials > 1:
        text.append("Brackets are 95% confidence intervals.")
    parts = _by_case(result, [_tables(case, _MAIN) for case in _Case.each_of(result)])
    return Section("How each imputer did", " ".join(text), parts)


def _curves(result: Simulation, on_first_screen: Sequence[str]) -> Section:
    """Draw the first case, and fold the others away."""
    parts: list[Part] = []
    for number, case in enumerate(_Case.each_of(result), start=1):
        metrics = [m for m in case.drawable(_MAIN) if number > 1 or m not in on_first_screen]
        pictures = case.pictures(f"curves-{number}", metrics)
        parts += [Details(case.title, pictures)] if number > 1 and pictures else pictures
    explanation = "These curves show how the results change as more scores are missing."
    return Section("By the share hidden", explanation, parts)


def _as_published(result: Simulation) -> Section:
    text = (
        "Liang and Scheinost report √R², in their Table 1 and Figures 1 and 2. Here R² is averaged "
        "before its root is taken, and a negative R² has no root."
    )
    if "r2_paper" in set(result.over_rates["metric"]):
        text += f" {_MEANINGS['r2_paper']}"
    parts = [
        _tables(case, _PUBLISHED) + case.pictures(f"published-{number}", case.drawable(_PUBLISHED))
        for number, case in enumerate(_Case.each_of(result), start=1)
    ]
    return Section("For comparison with Liang and Scheinost", text, _by_case(result, parts))
