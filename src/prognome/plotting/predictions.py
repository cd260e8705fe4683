"""Figures of a model's predictions against the observed outcomes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy import stats

from prognome.engine.references import MEAN, NAMES, row_label
from prognome.errors import InputError
from prognome.plotting import style
from prognome.plotting.choices import choose
from prognome.plotting.style import BLUE, GREY, RED, SMALL, axes, label, legend, literal
from prognome.prediction.result import Prediction
from prognome.results.evaluation import Evaluation

_CURVES = [
    (BLUE, "-"),
    (RED, "--"),
    (style.GREEN, "-."),
    (style.ORANGE, ":"),
    (style.PURPLE, (0, (5, 1, 1, 1, 1, 1))),
]


def plot_predictions(
    result: Evaluation | Prediction,
    model: str | None = None,
    imputer: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw each person's prediction against their outcome: of new people, or of one repeat.

    That is the repeat in which the main model's error is closest to its mean over all repeats.
    Both axes have the same limits, and so have all models of a result. R² and r are those of
    ``result.scores``, which are means over the repeats. For two classes, draw the predicted
    probabilities in each class.
    """
    ax, people = axes(ax), _people(result, model, imputer)
    if result.target.is_class:
        return _probabilities(ax, result, people)
    x, y = people["observed"], people["predicted"]
    ax.scatter(x, y, color=BLUE, **style.dots(len(people)))
    if x.nunique() > 1:
        fit, ends = stats.linregress(x, y), np.array([x.min(), x.max()])
        ax.plot(ends, fit.intercept + fit.slope * ends, color=RED, label="Regression line")
    _identity(ax, _typical_repeat(result)[["observed", "predicted"]].dropna().to_numpy())
    figures = reported_fit(result, model, imputer)
    lines = [f"{result.target.metrics[m].title} = {value:z.2f}" for m, value in figures.items()]
    text = "\n".join([*lines, f"n = {len(people):,}"])
    ax.text(0.03, 0.99, text, transform=ax.transAxes, va="top", size=8, linespacing=1.3)
    ax.legend(loc="lower right", frameon=False, fontsize=SMALL, borderaxespad=0.1)
    predicted = _titled("Predicted", result)
    if has_covariates(result) and model not in NAMES:
        predicted += "\n(the model includes the covariates)"
    return label(ax, x=_titled("Observed", result), y=predicted)


def reported_fit(
    result: Evaluation | Prediction, model: str | None = None, imputer: str | None = None
) -> pd.Series:
    """Return a model's R², any added R², and r, as the result's tables have them."""
    table = result.scores.reindex(columns=["model", "imputer", "metric", "value"])
    if isinstance(result, Evaluation):
        table = _of_analysis(table, model, imputer)
    values = table.drop_duplicates("metric").set_index("metric")["value"]
    return values.reindex(["r2", "r2_added", "r"]).dropna()


def has_covariates(result: Evaluation | Prediction) -> bool:
    """Tell whether the predictions use covariates beside the features."""
    if isinstance(result, Evaluation):
        return bool(result.setup.references.adjusted)
    return (
        result.model is not None and result.model.covariate_model != MEAN
    )  # old folders lack the model


def plot_roc(result: Evaluation | Prediction, *, ax: Axes | None = None) -> Axes:
    """Draw the ROC curves of the main model and the reference models.

    A dot marks the sensitivity and specificity at the model's threshold. Cross-validation can put
    a reference model that knows nothing below chance, so such a curve is named but not drawn.
    """
    if result.roc.empty:
        raise InputError(
            "This result has no ROC curve to draw. It needs two classes, or a responder rule."
        )
    if len(set(result.roc.get("target", ()))) > 1:
        raise InputError("Each outcome has its own ROC curve. Choose one first, as in result[0].")
    ax, curves = axes(ax), result.roc.groupby("model", sort=False)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    for (model, curve), (colour, line) in zip(curves, _CURVES, strict=False):
        x, y = 1 - curve["specificity"], curve["sensitivity"]
        name, area = literal(row_label(model), 26), np.trapezoid(y, x)
        if area < 0.5 and model in NAMES and isinstance(result, Evaluation):
            ax.add_line(Line2D([], [], color=GREY, linewidth=0.8, label=f"{name}, at chance"))
        else:
            ax.plot(x, y, color=colour, linestyle=line, label=f"{name}, AUC {area:.2f}")
    rates = result.classification.groupby("metric")["value"].first()
    ax.plot(1 - rates["specificity"], rates["sensitivity"], "o", color=BLUE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    ax.locator_params(nbins=6)
    legend(ax, 1)
    return label(ax, x="1 − specificity", y="Sensitivity")


def plot_calibration(
    result: Evaluation | Prediction,
    model: str | None = None,
    imputer: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean outcome, with its 95% CI, in up to ten groups by the prediction.

    As is usual for calibration, the prediction is on the x axis.
    """
    ax, people = axes(ax), _people(result, model, imputer).sort_values("predicted")
    n_bands = int(np.clip(len(people) // 20, 1 if len(people) < 6 else 2 + (len(people) > 14), 10))
    bands = people.groupby(np.arange(len(people)) * n_bands // len(people))
    outcomes, x = bands["observed"], bands["predicted"].mean()
    sizes, tails = outcomes.size().to_numpy(), [[0.025], [0.975]]
    if result.target.is_class:
        ends = stats.beta.ppf(tails, outcomes.sum() + 0.5, sizes - outcomes.sum() + 0.5)
    else:
        ends = (
            outcomes.mean().to_numpy() + stats.t.ppf(tails, sizes - 1) * outcomes.sem().to_numpy()
        )
    ax.vlines(x, *ends, color=BLUE, alpha=0.5)
    ax.plot(x, outcomes.mean(), "o", color=BLUE, markersize=4)
    _identity(ax, np.array([0, 1]) if result.target.is_class else np.r_[x, ends.ravel()])
    if result.target.is_class:
        return label(ax, x=_probability(result), y="Observed share")
    return label(ax, x=_titled("Mean predicted", result), y=_titled("Mean observed", result))


def _probabilities(ax: Axes, result: Evaluation | Prediction, people: pd.DataFrame) -> Axes:
    for code, colour, line in ((0, BLUE, "--"), (1, RED, "-")):
        part = people.loc[people["observed"] == code, "predicted"]
        name = ("Others", literal(result.target.family.outputs[0], 20))[code]
        ax.hist(part, 20, range=(0, 1), histtype="step", color=colour, linestyle=line, label=name)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, 2)
    return label(ax, x=_probability(result), y="People")


def _probability(result: Evaluation | Prediction) -> str:
    return _titled("Predicted probability of", result)


def _titled(start: str, result: Evaluation | Prediction) -> str:
    return style.outcome_title(start, result.target.label)


def _typical_repeat(result: Evaluation | Prediction) -> pd.DataFrame:
    table = result.predictions
    if not isinstance(result, Evaluation):
        return table
    main = _of_analysis(table, None, None)
    errors = ((main["observed"] - main["predicted"]) ** 2).groupby(main["repeat"]).mean().fillna(0)
    # Two repeats are equally close, whatever rounding makes of it.
    distances = ((errors - errors.mean()).abs() / (errors.mean() or 1)).round(6)
    return table[table["repeat"] == distances.idxmin()]


def _of_analysis(table: pd.DataFrame, model: str | None, imputer: str | None) -> pd.DataFrame:
    return table[
        (table["model"] == choose("model", model, table["model"].unique()))
        & (table["imputer"] == choose("imputer", imputer, table["imputer"].unique()))
    ]


def _people(
    result: Evaluation | Prediction, model: str | None, imputer: str | None
) -> pd.DataFrame:
    """Return everyone's outcome and prediction. New people have only one model."""
    table = _typical_repeat(result)
    if isinstance(result, Evaluation):
        table = _of_analysis(table, model, imputer)
    people = table.reindex(columns=["observed", "predicted"]).dropna()
    if people.empty:
        raise InputError("Nobody in this result has both a prediction and an outcome to draw.")
    return people


def _identity(ax: Axes, values: np.ndarray) -> None:
    """Give both axes the limits of all the values, and draw where prediction would be perfect."""
    low, high = np.nanmin(values), np.nanmax(values)
    room = 0.05 * (high - low) or 1.0
    ends = (low - room, high + room)
    ax.plot(ends, ends, "--", color=GREY, linewidth=0.9, label="Perfect prediction", zorder=0)
    ax.set(xlim=ends, ylim=ends, aspect="equal")
    ax.locator_params(nbins=6)
