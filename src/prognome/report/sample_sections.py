"""The report's sections on what the people are like, and on the confounds."""

import pandas as pd

from prognome.report import formatting
from prognome.report.formatting import TextTable
from prognome.report.page import Part, Section, Subheading
from prognome.results.evaluation import Evaluation
from prognome.tables.sample import EVERYONE, OTHERS
from prognome.tables.subgroups import MIN_SHOWN

_HIDDEN = "not shown"


def sample(result: Evaluation) -> Section:
    """Give the first table of a paper: of everyone, and by class and site."""
    if result.sample.empty:
        return Section("The sample")
    parts: list[Part] = []
    for by, rows in result.sample.groupby("by", sort=False):
        parts += (
            [_described(rows)] if by == EVERYONE else [Subheading(f"By {by}"), _described(rows)]
        )
    explanation = (
        f"This describes the {result.setup.n_tested:,} people who were tested, as the first table "
        "of a paper does. Numbers are given as mean (SD), and categories as count (percent) among "
        "those who have a value. The figures are also in sample.tsv."
    )
    if result.sample["people"].isna().any() or (result.sample["level"] == OTHERS).any():
        explanation += (
            f" So that nobody can be recognised, figures for fewer than {MIN_SHOWN} people are "
            "joined with others or not shown, and so are those from which they could be worked out."
        )
    return Section("The sample", explanation, parts)


def confounds(result: Evaluation) -> Section:
    """Show how each confound goes with the outcome and with the predictions."""
    if (table := result.confounds).empty:
        return Section("Confounds")
    setup, features = result.setup, result.setup.words.features
    titles = {
        "outcome": "Outcome",
        "prediction": "Prediction",
        "added": f"What the {features} add",
        "brain_alone": f"Prediction from the {features} alone",
    }
    shown, rows = [name for name in titles if name in set(table["against"])], []
    for name, part in table.groupby("variable", sort=False):
        first, cells = part.iloc[0], part.set_index("against").reindex(shown)
        rows.append(
            [
                name if pd.isna(first["level"]) else f"{name} = {first['level']}",
                {"r": "r", "eta": "η"}[first["statistic"]],
                *(formatting.with_interval(row, "r") for _, row in cells.iterrows()),
            ]
        )
    text = [
        "A confound, such as age or head motion, may explain a result if it is related to both the "
        "outcome and the prediction. The table gives those correlations (Pearson's r). Any "
        "brackets are 95% confidence intervals, which treat the model as fixed."
    ]
    if "eta" in set(table["statistic"]):
        text.append(
            "For a category with more than two levels it gives the correlation ratio η, which runs "
            "from 0, for no more relation than chance would give, to 1."
        )
    if setup.references.adjusted:
        text.append(
            "The model includes the covariates, so its prediction should be related to them, as "
            "the outcome is."
        )
    if "added" in shown:
        text.append(f"What the {features} add to it should be nearly unrelated to them.")
    if "brain_alone" in shown:
        text.append("The last column shows what happens without any adjustment.")
    if not set(table["variable"]) <= set(setup.references.adjusted):
        text.append("To adjust for a further variable, list it under 'confounds'.")
    header = ["Variable", "Measure", *(titles[name] for name in shown)]
    return Section("Confounds", " ".join(text), [TextTable(header, rows, 2)])


def _described(rows: pd.DataFrame) -> TextTable:
    groups = rows.drop_duplicates("group")
    header = [f"{row.group} (n = {row.group_size:,})" for row in groups.itertuples()]
    lines = [
        [name if pd.isna(level) else f"{name}: {level}", *(_cell(r) for _, r in part.iterrows())]
        for (name, level), part in rows.groupby(["variable", "level"], sort=False, dropna=False)
    ]
    return TextTable(["Variable", *header], lines, 1)


def _cell(row: pd.Series) -> str:
    if pd.isna(count := row["people"]):
        return _HIDDEN
    if pd.notna(row["level"]):
        return f"{count:,.0f}" + ("" if pd.isna(row["percent"]) else f" ({row['percent']:.0f}%)")
    if not count:
        return "n/a"
    mean, sd = (f"{v:,.0f}" if abs(v) >= 999.5 else f"{v:.3g}" for v in row[["mean", "sd"]])
    return f"{mean} ({sd})" + (f" [n = {count:,.0f}]" if count < row["group_size"] else "")
