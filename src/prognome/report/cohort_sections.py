"""The report's sections on the people: who they are, what they lack, and whom the model suits."""

from functools import partial
from itertools import product

import pandas as pd

from prognome import plotting
from prognome.errors import joined
from prognome.plotting.people import flow_stages
from prognome.plotting.picture import Picture, rows_tall
from prognome.prediction.result import Prediction
from prognome.report import formatting
from prognome.report.catalogue import text_of
from prognome.report.formatting import TextTable
from prognome.report.page import Part, Section, Subheading
from prognome.results.evaluation import Evaluation
from prognome.results.readings import subgroup_limits
from prognome.results.records import ALPHA
from prognome.tables.sample import EVERYONE, OTHERS
from prognome.tables.subgroups import MIN_SHOWN
from prognome.targets.base import Target

_MOST_COMPARISONS, _INCHES_PER_LINE = 6, 0.175


def people(result: Evaluation) -> Section:
    """Count everyone by the part that they played."""
    explanation = (
        f"{len(result.people):,} people were found, and {result.setup.n_tested:,} were tested, "
        "which means that their outcome was predicted and scored. people.tsv says what part each "
        f"person played. The {result.setup.words.features} are {result.setup.images}."
    )
    is_everyone = len(result.people) == result.setup.n_tested
    size = (6.0, _INCHES_PER_LINE * sum(stage.height for stage in flow_stages(result)))
    flow = Picture("flow", "The flow of participants.", [partial(plotting.plot_flow, result)], size)
    section = Section("Who was included", explanation, [flow])
    return section.folded() if is_everyone else section


def missing_scores(result: Evaluation) -> Section:
    """Map what is missing, and compare those who lack it with the others."""
    heading, marks = "Missing scores", result.missing
    if marks.empty:  # not stored by 0.2.0
        return Section(heading, "Some people lack a score or a scan.", _comparisons(result.gaps))
    if not marks.any(axis=None):
        return Section(heading)
    kinds = "score or scan" if len(result.setup.spaces) > 1 else "score"
    caption = f"Each column is a person. The brackets count those who lack each {kinds}."
    plot = partial(plotting.plot_missing_scores, result)
    parts: list[Part] = [Picture("missing-scores", caption, [plot], rows_tall(marks.shape[1]))]
    explanation = (
        f"Of {len(marks):,} people, {marks.any(axis=1).sum():,} lack a {kinds}. If they differ "
        "from the rest, the accuracy among those tested may not hold for them. No comparison can "
        "show whether a score is missing because it would have been high or low."
    )
    return Section(heading, explanation, parts + _comparisons(result.gaps))


def subgroups(result: Evaluation | Prediction) -> Section:
    """Give accuracy within each level of each named column."""
    if result.subgroups.empty:
        return Section("Accuracy by group")
    parts: list[Part] = []
    for number, (column, rows) in enumerate(result.subgroups.groupby("column", sort=False), 1):
        caption = f"The error in each group of {column}. The brackets count its people."
        plot, size = partial(plotting.plot_subgroups, result, column), rows["level"].nunique() + 1
        picture = Picture(f"subgroups-{number}", caption, [plot], rows_tall(size))
        parts += [Subheading(column), picture, _by_level(rows, result.target)]
    text = text_of(result)
    explanation = (
        "Does the model work equally well for everyone? These are the same predictions, scored "
        f"within each group. {text.in_groups}"
    )
    if isinstance(result, Evaluation) and result.setup.references.adjusted:
        features = result.setup.words.features
        explanation += (
            f" Here {text.ranking_in_groups} for what the {features} add to the covariates."
        )
    limits = subgroup_limits(result.subgroups)
    return Section("Accuracy by group", " ".join([explanation, *limits]), parts)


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
    top = table.nsmallest(_MOST_COMPARISONS, "p")
    columns = {
        "People who lack": [f"{row.gap} ({row.people:,})" for row in top.itertuples()],
        "Compared on": top["trait"],
        "Their mean": formatting.column(top["with_gap"], formatting.amount),
        "Others' mean": formatting.column(top["others"], formatting.amount),
        "Effect": [
            f"{'V' if pd.isna(r.others) else 'd'} = {r.effect:.2f}" for r in top.itertuples()
        ],
        "FDR q": top["q"].map("{:.2g}".format),
    }
    if len(table) > _MOST_COMPARISONS:
        finding += f" The table has the clearest of the {len(table)} comparisons in gaps.tsv."
    return [
        f"{finding} The effect is Cohen's d for a number and Cramér's V for a category, and q is a "
        "p-value that is corrected for the false discovery rate (FDR).",
        TextTable.of(columns.items(), 2),
    ]


def _by_level(rows: pd.DataFrame, target: Target) -> TextTable:
    """Show the first model's accuracy in each group."""
    rows, family = rows[rows["model"] == rows["model"].iloc[0]], target.family
    wanted = [family.first_metric, "r2", "r2_added", "r", family.error_metric, "calibration_offset"]
    titles = {m: target.metrics[m].title for m in wanted if m in set(rows["metric"])}
    lines = [
        [level, f"{count:,}", *formatting.cells(part, titles)]
        for (level, count), part in rows.groupby(["level", "people"], sort=False)
    ]
    return TextTable(["Group", "People", *titles.values()], lines, 1)


def sample(result: Evaluation) -> Section:
    """Give the first table of a paper: of everyone, and by class and site."""
    if result.sample.empty:
        return Section("The sample")
    parts: list[Part] = []
    for by, rows in result.sample.groupby("by", sort=False):
        parts += [] if by == EVERYONE else [Subheading(f"By {by}")]
        parts.append(_described(rows))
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
    return Section("The sample", " ".join([explanation, *text_of(result).on_sample]), parts)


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
    family, rows = result.target.family, []
    shown = [name for name in titles if name + family.endings[0] in set(table["against"])]
    outputs = zip(family.outputs, family.endings, strict=False)
    for (name, part), (output, end) in product(table.groupby("variable", sort=False), outputs):
        first, cells = part.iloc[0], part.set_index("against").reindex([n + end for n in shown])
        rows.append(
            [
                name if pd.isna(first["level"]) else f"{name} = {first['level']}",
                output if end else "",
                {"r": "r", "eta": "η"}[first["statistic"]],
                *(formatting.with_interval(row, "r") for _, row in cells.iterrows()),
            ]
        )
    text = [
        "A confound, such as age or head motion, may explain a result if it is related to both the "
        "outcome and the prediction. The table gives those correlations (Pearson's r). Any "
        "brackets are 95% confidence intervals, which treat the model as fixed.",
        *text_of(result).on_confounds,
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
    header = ["Variable", "Class", "Measure", *(titles[name] for name in shown)]
    return Section(
        "Confounds", " ".join(text), [TextTable(header, rows, 3).without_empty_columns()]
    )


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
        return "not shown"
    if pd.notna(row["level"]):
        return f"{count:,.0f}" + ("" if pd.isna(row["percent"]) else f" ({row['percent']:.0f}%)")
    if not count:
        return "n/a"
    mean, sd = (f"{v:,.0f}" if abs(v) >= 999.5 else f"{v:.3g}" for v in row[["mean", "sd"]])
    return f"{mean} ({sd})" + (f" [n = {count:,.0f}]" if count < row["group_size"] else "")
