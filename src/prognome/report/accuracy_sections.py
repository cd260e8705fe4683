"""The report's sections on how well the models predict."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from prognome import plotting
from prognome.errors import joined
from prognome.plotting.accuracy import difference_rows, score_rows, shown_metric
from prognome.plotting.panels import dots_meaning
from prognome.plotting.style import literal
from prognome.prediction.result import Prediction
from prognome.report import formatting, score_tables
from prognome.report.page import Fold, Part, Row, Section
from prognome.report.pictures import Picture, rows_tall
from prognome.report.score_tables import Line
from prognome.results.evaluation import Evaluation
from prognome.stats.metrics import ASSOCIATION
from prognome.text.numbers import p_value, stated_p

FIXED_MODEL = "These 95% intervals treat the model as fixed, so they are somewhat too narrow."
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


def scores(result: Evaluation) -> Section:
    """Set the models side by side, with the permutation test of the main one."""
    table = score_tables.scores(result)
    parts: list[Part] = [table, " ".join(_reading(result, table.header))]
    parts.append(Row([_scores_picture(result), *_permutations(result)]))
    parts += [*_association(result), *_further_metrics(result), *_each_test(result)]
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
    yield (
        "R² is the share of the outcome's variance that is explained: 1 is perfect, and 0 or less "
        "is no better than the mean."
    )
    tested = result.target.metrics[score_tables.tested_by_model(result)].title
    if setup.references.adjusted:
        yield f"{tested} is what the {setup.words.features} add to the best reference model."
    if "MAE" in header:
        yield "MAE is the mean absolute error, in the outcome's units."
    if result.test_statistics is not None:
        yield f"p is from the permutation test of {tested.replace('Added', 'added')}."
    if formatting.CORRECTED_P in header:
        yield "Corrected p allows for all the models and outcomes that were tested (family-wise)."
    if result.scores["low"].notna().any():
        yield "Brackets are 95% confidence intervals (CI) for new people from the same population."


def _scores_picture(result: Evaluation) -> Picture:
    metric = shown_metric(result, result.scores)
    title = result.target.metrics[metric].title
    rows, caption = score_rows(result, metric), f"{title} of each model."
    if not rows["model"].isin(result.setup.models).all():
        caption += " Hollow dots are the reference models."
    height = rows_tall(len(rows))[1]
    return Picture("scores", caption, [partial(plotting.plot_scores, result)], (4.8, height))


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


def _association(result: Evaluation) -> list[Part]:
    rows = result.significance[result.significance["metric"] == ASSOCIATION]
    return [
        f"A further test asks only whether the {result.setup.words.features} are related to the "
        f"outcome at all, without predicting anyone. This test of association gives {stated_p(p)}. "
        "It can find a weaker signal, but it is no evidence of prediction."
        for p in rows["p"]
    ]


def _further_metrics(result: Evaluation) -> list[Part]:
    target, first = result.target, score_tables.main_metrics(result)
    known = set(result.scores["metric"]) - set(first)
    rest = [
        m
        for m in [*target.family.leading_metrics, *_OF_VARIANCE, *target.shown_metrics]
        if m in known
    ]
    if not rest:
        return []
    text = " ".join([*(_MEANINGS[m] for m in rest if m in _MEANINGS), "All are in scores.tsv."])
    return [Fold("Other measures of accuracy", [score_tables.scores(result, rest), text])]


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
    return [Fold("The table of Dvornek et al.", [score_tables.with_each_test(result), text])]


def differences(result: Evaluation) -> Section:
    """Set the main model against each other one."""
    heading, leads = "Differences between models", result.leads()
    leads = leads[leads["value"].notna() & ~(leads[["value", "low", "high"]] == 0).all(axis=1)]
    if leads.empty:
        return Section(heading)
    metrics = list(dict.fromkeys([shown_metric(result, result.differences), "r2"]))
    cells = {
        (row["other_model"], row["other_imputer"], metric): formatting.with_interval(row, metric)
        for metric in metrics
        for _, row in result.leads(metric).iterrows()
    }
    lines = []
    for _, row in leads.iterrows():
        name, how = row["other_model"], row["other_imputer"]
        figures = [cells.get((name, how, metric), "") for metric in metrics]
        lines.append(Line(name, how, [*figures, p_value(row.get("p"))]))
    titles = [f"Difference in {result.target.metrics[metric].title}" for metric in metrics]
    varied = result.setup.models if len(result.setup.imputers) > 1 else ()
    table = score_tables.by_model([*titles, "p"], lines, main_row=False, with_imputer=varied)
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


def calibration(result: Evaluation) -> Section:
    """Show whether the main model's predictions are on the right scale."""
    if result.setup.models[0] not in _fitted(result):
        return Section("Calibration")
    slope, offset = (
        formatting.with_interval(row, row["metric"]) for _, row in result.calibration.iterrows()
    )
    text = (
        f"The calibration slope is {slope}. It is ideally 1: below that the predictions are too "
        "extreme, and above it too cautious. The calibration offset, observed minus predicted, is "
        f"{offset}."
    )
    if result.calibration["low"].notna().any():
        text += f" {FIXED_MODEL}"
    explanation = (
        "A model is well calibrated if its predictions are right on average at every level."
    )
    return Section("Calibration", explanation, [text, calibration_picture(result)])


def calibration_picture(result: Evaluation | Prediction) -> Picture:
    """Draw the mean outcome in bands of the prediction, and for classes the probabilities."""
    caption = (
        "People are grouped by their prediction, and each group's mean outcome is shown with its "
        "95% confidence interval. A well calibrated model lies on the line."
    )
    plots = [partial(plotting.plot_calibration, result)]
    if result.target.is_class:
        plots.append(partial(plotting.plot_predictions, result))
        caption = f"Left: {caption} Right: the probabilities that each class was given."
    return Picture("calibration", caption, plots, (3.6, 3.4))


def other_models(result: Evaluation) -> Section:
    """Show the predictions of the models after the main one."""
    heading = "Predictions of the other models"
    others = [name for name in _fitted(result) if name != result.setup.models[0]][:_MOST_SCATTERS]
    if not others:
        return Section(heading)
    plots = [partial(_titled, result, name) for name in others]
    size = (2.7, 2.9) if len(others) > 1 else (3.4, 3.2)
    caption = f"Cross-validated predictions of {result.target.phrase}.{dots_meaning(result)}"
    return Section(heading, "", [Picture("other-models", caption, plots, size)])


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
    return Section("Learning curve", explanation, [Picture("learning-curve", caption, plots)])


def _fitted(result: Evaluation) -> list[str]:
    table = result.predictions.dropna(subset=["observed", "predicted"])
    first = table[(table["repeat"] == 1) & (table["imputer"] == result.setup.imputers[0])]
    return [name for name in result.setup.models if name in set(first["model"])]


def _titled(result: Evaluation, model: str, *, ax: Axes) -> Axes:
    plotting.plot_predictions(result, model, ax=ax)
    ax.set_title(literal(model), fontsize=10, pad=22 if result.target.is_class else None)
    return ax
