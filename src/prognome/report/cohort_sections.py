"""The report's sections on who took part, what they lack, and for whom the model works."""

from functools import partial

import pandas as pd

from prognome import plotting
from prognome.errors import joined
from prognome.prediction.result import Prediction
from prognome.report import formatting
from prognome.report.formatting import TextTable
from prognome.report.page import Part, Section, Subheading
from prognome.report.pictures import Picture, rows_tall
from prognome.report.worth_sections import flow_picture
from prognome.results.evaluation import Evaluation
from prognome.results.records import ALPHA
from prognome.stats.estimates import MIN_JACKKNIFED
from prognome.targets.base import Target

_MOST_GAP_ROWS = 6


def people(result: Evaluation) -> Section:
    """Count everyone by the part that they played."""
    explanation = (
        f"{len(result.people):,} people were found, and {result.setup.n_tested:,} were tested, "
        "which means that their outcome was predicted and scored. people.tsv says what part each "
        f"person played. The {result.setup.words.features} are {result.setup.images}."
    )
    is_everyone = len(result.people) == result.setup.n_tested
    section = Section("Who was included", explanation, [flow_picture(result)])
    return section.folded() if is_everyone else section


def gaps(result: Evaluation) -> Section:
    """Map what is missing, and compare those who lack it with the others."""
    if (marks := result.missing).empty:  # not stored by 0.2.0
        return Section(
            "Missing scores", "Some people lack a score or a scan.", _comparisons(result.gaps)
        )
    if not marks.any(axis=None):
        return Section("Missing scores")
    kinds = "score or scan" if len(result.setup.spaces) > 1 else "score"
    caption = f"Each column is a person. The brackets count those who lack each {kinds}."
    plot = partial(plotting.plot_missing_scores, result)
    parts: list[Part] = [Picture("missing-scores", caption, [plot], rows_tall(marks.shape[1]))]
    explanation = (
        f"Of {len(marks):,} people, {marks.any(axis=1).sum():,} lack a {kinds}. If they differ "
        "from the rest, the accuracy among those tested may not hold for them. No comparison can "
        "show whether a score is missing because it would have been high or low."
    )
    return Section("Missing scores", explanation, parts + _comparisons(result.gaps))


def subgroups(result: Evaluation | Prediction) -> Section:
    """Give accuracy within each level of each named column."""
    if result.subgroups.empty:
        return Section("Accuracy by group")
    parts: list[Part] = []
    for number, (column, rows) in enumerate(result.subgroups.groupby("column", sort=False), 1):
        caption = f"The error in each group of {column}. The brackets count its people."
        plot, size = partial(plotting.plot_subgroups, result, column), rows["level"].nunique() + 1
        picture = Picture(f"subgroups-{number}", caption, [plot], rows_tall(size))
        parts += [
            Subheading(column),
            picture,
            _by_level(rows[rows["model"] == rows["model"].iloc[0]], result.target),
        ]
    explanation = (
        "Does the model work equally well for everyone? These are the same predictions, scored "
        "within each group. R² is measured against the group's own mean, so it is low if a group "
        "varies little, or if the model has learned only the differences between groups. A "
        "positive calibration offset means that the group is predicted too low."
    )
    if isinstance(result, Evaluation) and result.setup.references.adjusted:
        features = result.setup.words.features
        explanation += f" Here r and AUC are for what the {features} add to the covariates."
    if result.subgroups["low"].notna().any():
        explanation += (
            f" Brackets are 95% confidence intervals. They need {MIN_JACKKNIFED} people, are rough "
            "below 40, and treat the model as fixed."
        )
    return Section("Accuracy by group", explanation, parts)


def _comparisons(table: pd.DataFrame) -> list[Part]:
    if table.empty:
        return ["Too few people have missing scores, or have none, to compare the two groups."]
    differing = table.loc[table["q"] <= ALPHA, "trait"].unique()
    finding = (
        "People with missing scores are not shown to differ from the rest in "
        f"{joined(table['trait'].unique(), ' or ', most=8)}. To compare them on other columns, "
        "list those under 'subgroups'."
    )
    if len(differing):
        finding = f"People with missing scores differ from the rest in {joined(differing)}."
    rows = [
        [
            f"{row.gap} ({row.people:,})",
            row.trait,
            *(
                "" if pd.isna(mean) else formatting.amount(mean)
                for mean in (row.with_gap, row.others)
            ),
            f"{'V' if pd.isna(row.others) else 'd'} = {row.effect:.2f}",
            f"{row.q:.2g}",
        ]
        for row in table.nsmallest(_MOST_GAP_ROWS, "p").itertuples()
    ]
    header = ["People who lack", "Compared on", "Their mean", "Others' mean", "Effect", "FDR q"]
    if len(table) > _MOST_GAP_ROWS:
        finding += f" The table has the clearest of the {len(table)} comparisons in gaps.tsv."
    return [
        f"{finding} The effect is Cohen's d for a number and Cramér's V for a category, and q is a "
        "p-value that is corrected for the false discovery rate (FDR).",
        TextTable(header, rows, 2),
    ]


def _by_level(rows: pd.DataFrame, target: Target) -> TextTable:
    wanted = (
        *target.family.leading_metrics[:1],
        "r2",
        "r2_added",
        "r",
        target.family.error_metric,
        "calibration_offset",
    )
    metrics = [metric for metric in dict.fromkeys(wanted) if metric in set(rows["metric"])]
    lines = []
    for (level, count), of_level in rows.groupby(["level", "people"], sort=False):
        cells = of_level.set_index("metric")
        figures = [formatting.with_interval(cells.loc[metric], metric) for metric in metrics]
        lines.append([level, f"{count:,}", *figures])
    return TextTable(
        ["Group", "People", *(target.metrics[metric].title for metric in metrics)], lines, 1
    )
