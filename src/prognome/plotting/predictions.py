"""Figures of a model's predictions against the observed outcomes, for amounts and for chances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from prognome.engine.references import MEAN, NAMES, row_label
from prognome.errors import InputError, joined
from prognome.plotting import style
from prognome.plotting.picture import Picture
from prognome.plotting.style import BLUE, GREY, RED, SMALL, axes, choose, label, legend, literal
from prognome.prediction.result import Prediction
from prognome.results.evaluation import Evaluation
from prognome.results.readings import (
    bands_of_amounts,
    bands_of_chances,
    regression_line,
    roc_area,
    typical_repeat,
)

_CURVES = [
    (BLUE, "-"),
    (RED, "--"),
    (style.GREEN, "-."),
    (style.ORANGE, ":"),
    (style.PURPLE, (0, (5, 1, 1, 1, 1, 1))),
]


_CALIBRATION = (
    "People are grouped by their prediction, and each group's mean outcome is shown with its 95% "
    "confidence interval. A well calibrated model lies on the line."
)


@dataclass(frozen=True)
class AmountFigures:
    """How one model's predictions are drawn and captioned. These suit any outcome."""

    result: Evaluation | Prediction
    model: str | None = None
    imputer: str | None = None
    # What a prediction is called: in full, and where the outcome is plain from the context.
    prediction: ClassVar[str] = "predicted outcome"
    in_brief: ClassVar[str] = "prediction"
    title_pad: ClassVar[int | None] = None

    def main_picture(self) -> Picture:
        """Show the predictions at a glance."""
        result = self.result
        kind = "Cross-validated predictions" if isinstance(result, Evaluation) else "Predictions"
        text = f"{kind} of {result.target.phrase}{_with_covariates(result)}.{self.dots_meaning}"
        if isinstance(result, Evaluation) and self._reported_fit().get("r", 0) < 0:
            text += " Cross-validation can make r negative when a model has found nothing."
        return Picture("predictions", text, [partial(plot_predictions, result)])

    def beside_rates(self) -> list[Picture]:
        """Show what goes with a table of sensitivity and specificity."""
        return [_roc_picture(self.result)]

    def calibration_picture(self) -> Picture:
        """Show the mean outcome in bands of the prediction."""
        plots = [partial(plot_calibration, self.result)]
        return Picture("calibration", _CALIBRATION, plots, (3.6, 3.4))

    def models_picture(self, models: Sequence[str]) -> Picture:
        """Show each of some models' predictions under its name."""

        def plot(model: str, *, ax: Axes) -> Axes:
            plot_predictions(self.result, model, ax=ax)
            ax.set_title(literal(model), fontsize=10, pad=self.title_pad)
            return ax

        size = (2.7, 2.9) if len(models) > 1 else (3.4, 3.2)
        caption = f"Cross-validated predictions of {self.result.target.phrase}.{self.dots_meaning}"
        return Picture("other-models", caption, [partial(plot, name) for name in models], size)

    @property
    def dots_meaning(self) -> str:
        """A sentence to append, on what the dots and the figures of a scatter plot are."""
        if (repeats := _repeats(self.result)) == 1:
            return " Each dot is a person."
        return (
            f" Each dot is a person in the most typical of {repeats} repeats; R² and r are means "
            "over all repeats."
        )

    def draw_people(self, ax: Axes) -> Axes:
        """Draw a dot for each person."""
        result, people = self.result, self._people()
        ax.scatter(people["observed"], people["predicted"], color=BLUE, **style.dots(len(people)))
        if people["observed"].nunique() > 1:
            line = regression_line(people, "observed", "predicted")
            ax.plot(*line, color=RED, label="Regression line")
        _identity(ax, _drawn(result)[["observed", "predicted"]].dropna().to_numpy())
        figures = self._reported_fit()
        lines = [f"{result.target.metrics[m].title} = {value:z.2f}" for m, value in figures.items()]
        text = "\n".join([*lines, f"n = {len(people):,}"])
        ax.text(0.03, 0.99, text, transform=ax.transAxes, va="top", size=8, linespacing=1.3)
        ax.legend(loc="lower right", frameon=False, fontsize=SMALL, borderaxespad=0.1)
        predicted = self._titled("Predicted")
        if _has_covariates(result) and self.model not in NAMES:
            predicted += "\n(the model includes the covariates)"
        return label(ax, x=self._titled("Observed"), y=predicted)

    def draw_bands(self, ax: Axes) -> Axes:
        """Draw a calibration."""
        _draw_bands(ax, bands := bands_of_amounts(self._people()))
        _identity(ax, bands[["predicted", "low", "high"]].to_numpy())
        return label(ax, x=self._titled("Mean predicted"), y=self._titled("Mean observed"))

    def mark_outcomes(self, ax: Axes) -> None:
        """Mark an x axis that holds the observed outcomes."""

    def _titled(self, start: str) -> str:
        return style.outcome_title(start, self.result.target.label)

    def _people(self) -> pd.DataFrame:
        """Return everyone's outcome and prediction."""
        people = self._own(_drawn(self.result)).reindex(columns=["observed", "predicted"]).dropna()
        if people.empty:
            raise InputError("Nobody in this result has both a prediction and an outcome to draw.")
        return people

    def _reported_fit(self) -> pd.Series:
        """Return R², any added R², and r, as the result's tables have them."""
        table = self._own(self.result.scores).reindex(columns=["metric", "value"])
        values = table.drop_duplicates("metric").set_index("metric")["value"]
        return values.reindex(["r2", "r2_added", "r"]).dropna()

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep the model's rows of a table. New people have only one model."""
        if not isinstance(self.result, Evaluation):
            return table
        return table[
            (table["model"] == choose("model", self.model, table["model"].unique()))
            & (table["imputer"] == choose("imputer", self.imputer, table["imputer"].unique()))
        ]


class ChanceFigures(AmountFigures):
    """The same for the probability of an outcome that is 0 or 1."""

    prediction = in_brief = "predicted probability"
    title_pad, dots_meaning = 22, ""

    def main_picture(self) -> Picture:
        """Show the ROC curves, if there are any."""
        return _roc_picture(self.result) if len(self.result.roc) else super().main_picture()

    def beside_rates(self) -> list[Picture]:
        """Show nothing, since the curves are on the first screen."""
        return []

    def calibration_picture(self) -> Picture:
        """Also show the probabilities."""
        plots = [partial(plot, self.result) for plot in (plot_calibration, plot_predictions)]
        caption = f"Left: {_CALIBRATION} Right: the probabilities that each class was given."
        return replace(super().calibration_picture(), description=caption, plots=plots)

    def draw_people(self, ax: Axes) -> Axes:
        """Draw a histogram for each class."""
        people = self._people()
        positive = literal(self.result.target.family.outputs[0], 20)
        for code, name, colour, line in ((0, "Others", BLUE, "--"), (1, positive, RED, "-")):
            part = people.loc[people["observed"] == code, "predicted"]
            ax.hist(part, 20, range=(0, 1), histtype="step", color=colour, ls=line, label=name)
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        legend(ax, 2)
        return label(ax, x=self._titled("Predicted probability of"), y="People")

    def draw_bands(self, ax: Axes) -> Axes:
        """Draw shares, from 0 to 1."""
        _draw_bands(ax, bands_of_chances(self._people()))
        _identity(ax, np.array([0, 1]))
        return label(ax, x=self._titled("Predicted probability of"), y="Observed share")

    def mark_outcomes(self, ax: Axes) -> None:
        """Name the two places."""
        ax.set_xticks([0, 1], ["no", "yes"])
        ax.set_xlim(-0.5, 1.5)


FIGURES = {"amounts": AmountFigures, "chances": ChanceFigures}


def figures_of(
    result: Evaluation | Prediction, model: str | None = None, imputer: str | None = None
) -> AmountFigures:
    """Return the figures that the outcome's family asks for, by default of the main model."""
    return FIGURES[result.target.family.figures](result, model, imputer)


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
    return figures_of(result, model, imputer).draw_people(axes(ax))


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
    return figures_of(result, model, imputer).draw_bands(axes(ax))


def plot_chances(
    result: Evaluation | Prediction, event: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the share who reached "response" or "remission", in bands of their predicted chance."""
    criteria = {each.name: each for each in result.target.criteria}
    criterion = criteria[choose("chance of response or remission", event, criteria)]
    table = result.predictions
    table = table.assign(
        observed=table.get(criterion.column), predicted=table[criterion.chance_column]
    )
    ax = ChanceFigures(replace(result, predictions=table)).draw_bands(axes(ax))
    return label(ax, x=f"Predicted chance of {criterion.name}", y="Observed share")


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
        name, area = literal(row_label(model), 26), roc_area(curve)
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


def _roc_picture(result: Evaluation | Prediction) -> Picture:
    repeats, event = _repeats(result), result.target.family.events[0].name
    kind = "Cross-validated ROC" if isinstance(result, Evaluation) else "ROC"
    mean = f" Curves are means over {repeats} repeats." if repeats > 1 else ""
    caption = (
        f"{kind} curve for {event}{_with_covariates(result)}.{mean} The dot marks the threshold "
        "that was used, and the diagonal is chance."
    )
    return Picture("roc", caption, [partial(plot_roc, result)], (3.2, 3.3))


def _repeats(result: Evaluation | Prediction) -> int:
    return result.setup.design.n_repeats if isinstance(result, Evaluation) else 1


def _with_covariates(result: Evaluation | Prediction) -> str:
    if not isinstance(result, Evaluation) or not (adjusted := result.setup.references.adjusted):
        return ""
    return f", from the {result.setup.words.features} together with {joined(adjusted, most=4)}"


def _has_covariates(result: Evaluation | Prediction) -> bool:
    if isinstance(result, Evaluation):
        return bool(result.setup.references.adjusted)
    # Old folders lack the model.
    return result.model is not None and result.model.covariate_model != MEAN


def _drawn(result: Evaluation | Prediction) -> pd.DataFrame:
    table = result.target.family.as_numbers(result.predictions)
    return typical_repeat(table) if isinstance(result, Evaluation) else table


def _draw_bands(ax: Axes, bands: pd.DataFrame) -> None:
    ax.vlines(bands["predicted"], bands["low"], bands["high"], color=BLUE, alpha=0.5)
    ax.plot(bands["predicted"], bands["observed"], "o", color=BLUE, markersize=4)


def _identity(ax: Axes, values: np.ndarray) -> None:
    """Give both axes the limits of all the values, and draw where prediction would be perfect."""
    low, high = np.nanmin(values), np.nanmax(values)
    room = 0.05 * (high - low) or 1.0
    ends = (low - room, high + room)
    ax.plot(ends, ends, "--", color=GREY, linewidth=0.9, label="Perfect prediction", zorder=0)
    ax.set(xlim=ends, ylim=ends, aspect="equal")
    ax.locator_params(nbins=6)
