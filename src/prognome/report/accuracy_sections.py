"""The tables and sections on how well the models predict. The screen shows the same tables."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

import pandas as pd

from prognome import plotting
from prognome.engine.references import row_label
from prognome.errors import joined
from prognome.plotting.accuracy import difference_rows, score_rows, shown_metric
from prognome.plotting.picture import Picture, rows_tall
from prognome.plotting.predictions import figures_of
from prognome.report import formatting
from prognome.report.catalogue import text_of
from prognome.report.formatting import CORRECTED_P, TextTable, amount, number
from prognome.report.page import Details, Part, Section, SideBySide
from prognome.results.evaluation import Evaluation
from prognome.text.numbers import in_sentence, p_value, stated_p

_OF_VARIANCE = ["r2_added", "r2_brain_alone", "r2_within_site", "r2_whole", "sqrt_r2"]
_MOST_SCATTERS = 12
_MEANINGS = {
    "r2_brain_alone": "R² of the images alone comes from a model without the covariates.",
    "r2_within_site": "R² within sites leaves out the differences between the sites' means.",
    "sqrt_r2": "√R² is the square root of R², which Liang and Scheinost report.",
    "rho": "Cross-validation can make a correlation negative for a model that knows nothing.",
    "mse": "MSE is the mean squared error, in the outcome's units squared.",
    "brier": "The Brier score is the mean squared error of the probabilities.",
    "r_beyond_baseline": "r beyond baseline is a partial correlation, given the baseline score.",
    "rae": "The relative absolute error (RAE) and the mean absolute percentage error (MAPE, as a "
    "fraction) are those of the later score.",
}
# A model, its imputer and their cells.
ModelRow = tuple[str, str, list[str]]


def scores(result: Evaluation) -> Section:
    """Set the models side by side, with the permutation test of the main one."""
    table = score_table(result)
    parts: list[Part] = [table, " ".join(_reading(result, table.header))]
    parts.append(SideBySide([_scores_picture(result), *_permutations(result)]))
    if (p := result.association_p) is not None:
        parts.append(
            f"A further test asks only whether the {result.setup.words.features} are related to "
            f"the outcome at all, without predicting anyone. This test of association gives "
            f"{stated_p(p)}. It can find a weaker signal, but it is no evidence of prediction."
        )
    parts += [*_further_metrics(result), *_each_test(result)]
    return Section("Accuracy", " ".join(_what_was_done(result, table.header)), parts)


def _what_was_done(result: Evaluation, header: list[str]) -> Iterator[str]:
    setup = result.setup
    yield (
        f"Each person was predicted by a model that was trained on other people, in "
        f"{setup.design.scheme()}. The first row is the main model, on which the result rests. "
        f'Rows that end in "alone" are reference models, which use no {setup.words.feature}.'
    )
    if adjusted := setup.references.adjusted:
        yield f"The other rows use the {setup.words.features} together with {joined(adjusted)}."
    if "Imputer" in header:
        yield "An imputer is a way to fill in the missing scores of the training people."
        for name in setup.models_without_imputation:
            yield f"{name} fills in nothing, so there the imputer decides only who it learns from."


def _reading(result: Evaluation, header: list[str]) -> Iterator[str]:
    """Explain the columns of the main table."""
    setup = result.setup
    yield from result.target.explain_scores()
    yield (text := text_of(result)).r2_meaning
    yield from text.explain_error()
    yield from (text.meanings[m] for m in _main_metrics(result) if m in text.meanings)
    tested = result.target.metrics[tested_by_model(result)].title
    if setup.references.adjusted:
        yield f"{tested} is what the {setup.words.features} add to the best reference model."
    if "MAE" in header:
        yield "MAE is the mean absolute error, in the outcome's units."
    if result.test_statistics is not None:
        yield f"p is from the permutation test of {in_sentence(tested)}."
    if CORRECTED_P in header:
        yield "Corrected p allows for all the models and outcomes that were tested (family-wise)."
    if result.scores["low"].notna().any():
        yield "Brackets are 95% confidence intervals (CI) for new people from the same population."


def _scores_picture(result: Evaluation) -> Picture:
    metric = shown_metric(result, result.scores)
    title = result.target.metrics[metric].title
    rows, caption = score_rows(result, metric), f"{title} of each model."
    if not rows["model"].isin(result.setup.models).all():
        caption += " Hollow dots are the reference models."
    plots = [partial(plotting.plot_scores, result)]
    return Picture("scores", caption, plots, rows_tall(len(rows), 4.8))


def _permutations(result: Evaluation) -> list[Part]:
    if (statistics := result.test_statistics) is None:
        return []
    caption = (
        f"The permutation test. The main analysis was repeated {len(statistics) - 1:,} times on "
        "shuffled outcomes, to see what chance gives. p is the share of all runs, the real one "
        "included, that did at least as well as the real one."
    )
    plots = [partial(plotting.plot_permutations, result)]
    return [Picture("permutations", caption, plots, (4.2, 2.3))]


def _further_metrics(result: Evaluation) -> list[Part]:
    target, first = result.target, _main_metrics(result)
    known = set(result.scores["metric"]) - set(first)
    wanted = [*target.family.leading_metrics, *_OF_VARIANCE, *target.shown_metrics]
    meanings = {**_MEANINGS, **text_of(result).meanings}
    wanted += [metric for metric in text_of(result).meanings if metric not in wanted]
    if not (rest := [metric for metric in wanted if metric in known]):
        return []
    text = " ".join([*(meanings[m] for m in rest if m in meanings), "All are in scores.tsv."])
    return [Details("Other measures of accuracy", [score_table(result, rest), text])]


def _each_test(result: Evaluation) -> list[Part]:
    is_change = "rae" in result.accuracy
    has_trees = any("candidate" in each.frequencies for each in result.importance.values())
    if not ((is_change or has_trees) and len(result.accuracy)):
        return []
    text = "Each measure has its own permutation test. SDs are across people."
    if result.setup.references.adjusted:
        text += (
            " Each p is for the model's gain over the covariates, and not for the figure itself."
        )
    if is_change:
        text += (
            " Normalised MSE is the mean squared error divided by the variance of the change. RAE "
            "and MAPE are those of the later score, much of which the baseline already tells, so "
            "compare them with the reference models."
        )
    return [Details("The table of Dvornek et al.", [with_each_test(result), text])]


def differences(result: Evaluation) -> Section:
    """Set the main model against each other one."""
    heading, leads = "Differences between models", result.leads()
    leads = leads[leads["value"].notna() & ~(leads[["value", "low", "high"]] == 0).all(axis=1)]
    if leads.empty:
        return Section(heading)
    metrics = list(dict.fromkeys([shown_metric(result, result.differences), "r2"]))
    pairs = result.of_main(result.differences).groupby(["other_model", "other_imputer"])
    lines = []
    for _, row in leads.iterrows():
        name, how = row["other_model"], row["other_imputer"]
        figures = formatting.cells(pairs.get_group((name, how)), metrics)
        lines.append((name, how, [*figures, p_value(row.get("p"))]))
    titles = [f"Difference in {in_sentence(result.target.metrics[m].title)}" for m in metrics]
    varied = result.setup.models if len(result.setup.imputers) > 1 else ()
    table = models_table([*titles, "p"], lines, main_row=False, with_imputer=varied)
    explanation = (
        f"Each row is the main model, {result.setup.models[0]}, minus another model, on the same "
        "people and folds. A positive difference favours the main model. All pairs are in "
        "differences.tsv."
    )
    if "p" in table.header:
        explanation += (
            " p is two-sided, and is for the difference in R². It is not a permutation test, and "
            "is not corrected for the number of comparisons."
        )
    parts: list[Part] = [table]
    if (count := len(difference_rows(result, metrics[0]))) > 1:
        caption = "The main model minus each other model."
        if leads["low"].notna().any():
            caption += (
                " If a 95% confidence interval crosses zero, the two may be equally accurate."
            )
        plots = [partial(plotting.plot_differences, result)]
        parts.append(Picture("differences", caption, plots, rows_tall(count)))
    return Section(heading, explanation, parts)


def learning_curve(result: Evaluation) -> Section:
    """Show whether more people would help."""
    if not result.has_learning_curve:
        return Section("Learning curve")
    explanation = "The main model was trained again on fewer people, and tested on the same ones. "
    if result.more_people_would_help:
        explanation += (
            "Accuracy rose clearly from half of the training people to all of them, so more people "
            "would probably help."
        )
    else:
        explanation += "These data do not show whether more people would help."
    caption = "Accuracy by the number of training people."
    if result.learning_curve["low"].notna().any():
        caption += " Bars are 95% confidence intervals."
    plots = [partial(plotting.plot_learning_curve, result)]
    picture = Picture("learning-curve", caption, plots, (6.0, 2.6))
    return Section("Learning curve", explanation, [picture])


def repeats(result: Evaluation) -> Section:
    """Show how the main model's score varies with the folds."""
    heading, count = "Repeats of cross-validation", result.setup.design.n_repeats
    if result.repeats.empty or not result.is_fitted or count < 2:
        return Section(heading)
    known = set(result.of_main(result.repeats).dropna(subset="value")["metric"])
    leading = result.target.family.leading_metrics[:1]
    wanted = [result.setup.references.main_metric, *leading, "r", "rho"]
    plots = [partial(plotting.plot_repeats, result, m) for m in wanted if m in known]
    explanation = (
        "Each repeat splits the same people into new folds, and the reported accuracy is the mean "
        "of the repeats. Their spread shows only the luck of the split. It is not a confidence "
        "interval, because other people would give results that differ much more. The values for "
        "every model are in repeats.tsv."
    )
    caption = f"The accuracy of the main model in each of {count} repeats."
    return Section(heading, explanation, [Picture("repeats", caption, plots, (2.6, 2.3))])


def other_models(result: Evaluation) -> Section:
    """Show the predictions of the models after the main one."""
    others = [name for name in fitted_models(result) if name != result.setup.models[0]]
    pictures = [figures_of(result).models_picture(others[:_MOST_SCATTERS])] if others else []
    return Section("Predictions of the other models", "", pictures)


def fitted_models(result: Evaluation) -> list[str]:
    """Name the models that predicted anyone."""
    table = result.target.family.as_numbers(result.predictions)
    table = table.dropna(subset=["observed", "predicted"])
    first = table[(table["repeat"] == 1) & (table["imputer"] == result.setup.imputers[0])]
    return [name for name in result.setup.models if name in set(first["model"])]


def models_table(
    titles: Sequence[str],
    lines: Iterable[ModelRow],
    *,
    main_row: bool = True,
    with_imputer: Collection[str] = (),
) -> TextTable:
    """Give a row per model, and name imputers only where they change a model's figures.

    Only some analyses are tested, so a line that lacks another's p still counts as the same. The
    models in ``with_imputer`` always have theirs named.
    """
    distinct: dict[str, list[tuple[list[str], list[str]]]] = defaultdict(list)
    for model, imputer, cells in (line for line in lines if any(line[2])):
        for imputers, earlier in distinct[model]:
            if _agree(titles, cells, earlier):
                imputers.append(imputer)
                break
        else:
            distinct[model].append(([imputer], cells))
    named = {model for model, found in distinct.items() if len(found) > 1} | set(with_imputer)
    rows = [
        [row_label(model), ", ".join(imputers) if model in named else "", *cells]
        for model, found in distinct.items()
        for imputers, cells in found
    ]
    has_main_row = main_row and len(rows) > 1
    return TextTable(["Model", "Imputer", *titles], rows, 2, has_main_row).without_empty_columns()


def _main_metrics(result: Evaluation) -> list[str]:
    """Name the few metrics that a reader needs first."""
    if leading := result.target.family.leading_metrics:
        added = result.tested_metric if result.tested_metric in result.target.added else "r2_added"
        return [leading[0], added, "r2", *leading[1:2]]
    return ["r2", "r2_added", *([] if result.setup.references.adjusted else ["r"]), "mae"]


def tested_by_model(result: Evaluation) -> str:
    """Name the metric whose p stands in the table. Only a mask has a strength to test."""
    tested = result.tested_metric
    return tested if tested in _main_metrics(result) else result.setup.references.main_metric


def score_table(result: Evaluation, metrics: Iterable[str] | None = None) -> TextTable:
    """Show those of some metrics that apply, by default the main ones, with the verdict's p."""
    main, table = tested_by_model(result), result.scores
    shown = [m for m in metrics or _main_metrics(result) if m in set(table["metric"])]
    corrected = result.significance.set_index(["model", "imputer", "metric"])["p_familywise"]
    tests = ["p", CORRECTED_P][: (result.significance["metric"] == main).sum()]
    tests, beside = (tests, shown.index(main) + 1) if main in shown else ([], 0)
    lines = []
    for (model, imputer), part in table.groupby(["model", "imputer"], sort=False):
        if model not in result.setup.models:
            # Cross-validation makes the r of a model that knows nothing negative, which misleads.
            part = part[part["value"].notna() & ~((part["metric"] == "r") & (metrics is None))]
        cells, p = formatting.cells(part, shown), part.set_index("metric")["p"].get(main)
        cells[beside:beside] = map(
            p_value, [p, corrected.get((model, imputer, main))][: len(tests)]
        )
        lines.append((model, imputer, cells))
    header = [result.target.metrics[metric].title for metric in shown]
    return models_table([*header[:beside], *tests, *header[beside:]], lines)


def with_each_test(result: Evaluation) -> TextTable:
    """Show the table of Dvornek et al., in which each metric has its own p."""
    table, known = result.accuracy, result.target.metrics
    metrics, header = [name[2:] for name in table if name.startswith("p_")], []
    for metric in metrics:
        # accuracy.tsv calls it mse, though for a change it is normalised.
        title = known.get(f"{metric}_normalised", known[metric]).title
        header += [f"{title} ± SD" if f"{metric}_sd" in table else title, "p"]
    lines = [
        (row["model"], row["imputer"], [cell for m in metrics for cell in _tested(row, m)])
        for _, row in table.iterrows()
    ]
    return models_table(header, lines)


def _tested(row: pd.Series, metric: str) -> Iterator[str]:
    text, spread = amount if metric == "mse" else number, row.get(f"{metric}_sd")
    yield text(row[metric]) + ("" if pd.isna(spread) else f" ± {text(spread)}")
    yield p_value(row[f"p_{metric}"])


def _agree(titles: Sequence[str], cells: list[str], earlier: list[str]) -> bool:
    return all(
        cell == other or (not cell and title in ("p", CORRECTED_P))
        for title, cell, other in zip(titles, cells, earlier, strict=True)
    )
