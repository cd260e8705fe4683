"""The figures that depend on the kind of outcome: for any, and for one that is 0 or 1."""

from collections.abc import Iterator, Sequence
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
from prognome.plotting import new_people, style
from prognome.plotting.picture import Picture
from prognome.plotting.style import BLUE, GREY, RED, SMALL, axes, choose, label, legend, literal
from prognome.prediction.outlook import Outlook
from prognome.prediction.result import Prediction, outlooks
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


CALIBRATION = (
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
        text = f"{kind} of {result.target.phrase}{self.with_covariates}.{self.dots_meaning}"
        if isinstance(result, Evaluation) and self._reported_fit().get("r", 0) < 0:
            text += " Cross-validation can make r negative when a model has found nothing."
        return Picture("predictions", text, [self.draw_people])

    def beside_rates(self) -> list[Picture]:
        """Show what goes with a table of sensitivity and specificity."""
        return [self._roc_picture()]

    def calibration_picture(self) -> Picture:
        """Show the mean outcome in bands of the prediction."""
        return Picture("calibration", CALIBRATION, [self.draw_bands], (3.6, 3.4))

    def models_picture(self, models: Sequence[str]) -> Picture:
        """Show each of some models' predictions under its name."""

        def plot(model: str, *, ax: Axes) -> Axes:
            replace(self, model=model).draw_people(ax)
            ax.set_title(literal(model), fontsize=10, pad=self.title_pad)
            return ax

        size = (2.7, 2.9) if len(models) > 1 else (3.4, 3.2)
        caption = f"Cross-validated predictions of {self.result.target.phrase}.{self.dots_meaning}"
        return Picture("other-models", caption, [partial(plot, name) for name in models], size)

    def person_picture(self, outlook: Outlook) -> Picture:
        """Show one new person's prediction."""
        caption = "A filled dot is a prediction of the model."
        if outlook.has_interval:
            caption += f" Its bar is the {outlook.level:.0%} prediction interval."
        if pd.notna(outlook.usual):
            caption += " The open dot is what we would predict without the model."
        return Picture("patient", caption, [partial(self.draw_person, outlook)], (5.2, 1.6))

    def everyone_picture(self) -> Picture:
        """Show all new people's predictions."""
        assert isinstance(self.result, Prediction)
        caption = "Each dot is one person's prediction, from the lowest to the highest."
        if next(outlooks(self.result)).has_interval:
            caption += f" The bars are {self.result.level:.0%} prediction intervals."
        return Picture("predictions", caption, [self.draw_everyone], (5.2, 3.0))

    def count_outcomes(self) -> Iterator[tuple[str, float]]:
        """Count those who had each event."""
        people, target = self._each_person(), self.result.target
        titles = {each.name: each.title for each in target.criteria}
        for name, column, _ in target.family.events:
            yield titles.get(name, name), people[target.family.columns[column].observed].sum()

    @property
    def repeats(self) -> int:
        """How many times each person was predicted."""
        return self.result.setup.design.n_repeats if isinstance(self.result, Evaluation) else 1

    @property
    def has_covariates(self) -> bool:
        """Whether the predictions hold those of covariates, beside what the features add."""
        if isinstance(result := self.result, Evaluation):
            return bool(result.setup.references.adjusted) and self.model not in NAMES
        # Old folders lack the model.
        return result.model is not None and result.model.covariate_model != MEAN

    @property
    def with_covariates(self) -> str:
        """A clause to append, which names a study's covariates."""
        if not (isinstance(result := self.result, Evaluation) and self.has_covariates):
            return ""
        adjusted = joined(result.setup.references.adjusted, most=4)
        return f", from the {result.setup.words.features} together with {adjusted}"

    @property
    def dots_meaning(self) -> str:
        """A sentence to append, on what the dots and the figures of a scatter plot are."""
        if (repeats := self.repeats) == 1:
            return " Each dot is a person."
        return (
            f" Each dot is a person in the most typical of {repeats} repeats; R² and r are means "
            "over all repeats."
        )

    def draw_people(self, ax: Axes) -> Axes:
        """Draw a dot for each person."""
        ax, result, people = axes(ax), self.result, self._people()
        ax.scatter(people["observed"], people["predicted"], color=BLUE, **style.dots(len(people)))
        if people["observed"].nunique() > 1:
            line = regression_line(people, "observed", "predicted")
            ax.plot(*line, color=RED, label="Regression line")
        draw_perfect(ax, self._drawn()[["observed", "predicted"]].dropna().to_numpy())
        figures = self._reported_fit()
        lines = [f"{result.target.metrics[m].title} = {value:z.2f}" for m, value in figures.items()]
        text = "\n".join([*lines, f"n = {len(people):,}"])
        ax.text(0.03, 0.99, text, transform=ax.transAxes, va="top", size=8, linespacing=1.3)
        ax.legend(loc="lower right", frameon=False, fontsize=SMALL, borderaxespad=0.1)
        predicted = self._titled("Predicted")
        if self.has_covariates:
            predicted += "\n(the model includes the covariates)"
        return label(ax, x=self._titled("Observed"), y=predicted)

    def draw_bands(self, ax: Axes) -> Axes:
        """Draw a calibration."""
        draw_intervals(ax := axes(ax), bands := bands_of_amounts(self._people()))
        draw_perfect(ax, bands[["predicted", "low", "high"]].to_numpy())
        return label(ax, x=self._titled("Mean predicted"), y=self._titled("Mean observed"))

    def draw_chances(self, event: str | None, ax: Axes) -> Axes:
        """Draw the calibration of the chance of response or remission."""
        result = self.result
        criteria = {each.name: each for each in result.target.criteria}
        criterion = criteria[choose("chance of response or remission", event, criteria)]
        table = result.predictions
        table = table.assign(
            observed=table.get(criterion.column), predicted=table[criterion.chance_column]
        )
        ax = ChanceFigures(replace(result, predictions=table)).draw_bands(ax)
        return label(ax, x=f"Predicted chance of {criterion.name}", y="Observed share")

    def draw_roc(self, ax: Axes) -> Axes:
        """Draw a curve for each model."""
        result = self.result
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

    def draw_survival(self, ax: Axes) -> Axes:
        """Refuse, since only a time has such curves."""
        raise InputError(
            "This result has no Kaplan–Meier curves to draw. They need a time to an event."
        )

    def draw_person(self, outlook: Outlook, ax: Axes) -> Axes:
        """Draw one new person's prediction."""
        return new_people.draw_person(outlook, axes(ax))

    def draw_everyone(self, ax: Axes) -> Axes:
        """Draw all new people's predictions."""
        assert isinstance(self.result, Prediction)
        return new_people.draw_everyone(self.result, axes(ax))

    def draw_against_outcome(self, ax: Axes, values: pd.Series, colour: str, output: str) -> str:
        """Draw some values, by id, above the people's outcomes. Return the title of that axis."""
        outcomes = self._each_person()["observed"]
        ax.scatter(outcomes[values.index], values, color=colour, **style.dots(len(outcomes)))
        return self._titled("Observed")

    def _roc_picture(self) -> Picture:
        event = self.result.target.family.events[0].name
        kind = "Cross-validated ROC" if isinstance(self.result, Evaluation) else "ROC"
        mean = f" Curves are means over {self.repeats} repeats." if self.repeats > 1 else ""
        caption = (
            f"{kind} curve for {event}{self.with_covariates}.{mean} The dot marks the threshold "
            "that was used, and the diagonal is chance."
        )
        return Picture("roc", caption, [self.draw_roc], (3.2, 3.3))

    def _each_person(self) -> pd.DataFrame:
        return self.result.predictions.drop_duplicates("participant_id").set_index("participant_id")

    def _drawn(self) -> pd.DataFrame:
        table = self.result.target.family.as_numbers(self.result.predictions)
        return typical_repeat(table) if isinstance(self.result, Evaluation) else table

    def _titled(self, start: str) -> str:
        return style.outcome_title(start, self.result.target.label)

    def _people(self, columns: Sequence[str] = ("observed", "predicted")) -> pd.DataFrame:
        """Return everyone's outcome and prediction."""
        people = self._own(self._drawn()).reindex(columns=columns).dropna()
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
        return self._roc_picture() if len(self.result.roc) else super().main_picture()

    def beside_rates(self) -> list[Picture]:
        """Show nothing, since the curves are on the first screen."""
        return []

    def calibration_picture(self) -> Picture:
        """Also show the probabilities."""
        plots = [self.draw_bands, self.draw_people]
        caption = f"Left: {CALIBRATION} Right: the probabilities that each class was given."
        return replace(super().calibration_picture(), description=caption, plots=plots)

    def draw_people(self, ax: Axes) -> Axes:
        """Draw a histogram for each class."""
        ax, people = axes(ax), self._people()
        positive = literal(self.result.target.family.outputs[0], 20)
        for code, name, colour, line in ((0, "Others", BLUE, "--"), (1, positive, RED, "-")):
            part = people.loc[people["observed"] == code, "predicted"]
            ax.hist(part, 20, range=(0, 1), histtype="step", color=colour, ls=line, label=name)
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        legend(ax, 2)
        return label(ax, x=self._titled("Predicted probability of"), y="People")

    def draw_bands(self, ax: Axes) -> Axes:
        """Draw shares, from 0 to 1."""
        draw_intervals(ax := axes(ax), bands_of_chances(self._people()))
        draw_perfect(ax, np.array([0, 1]))
        return label(ax, x=self._titled("Predicted probability of"), y="Observed share")

    def draw_against_outcome(self, ax: Axes, values: pd.Series, colour: str, output: str) -> str:
        """Name the two places."""
        title = super().draw_against_outcome(ax, values, colour, output)
        ax.set_xticks([0, 1], ["no", "yes"])
        ax.set_xlim(-0.5, 1.5)
        return title


def draw_intervals(ax: Axes, bands: pd.DataFrame) -> None:
    """Draw what was observed in each band of a calibration, with its interval."""
    ax.vlines(bands["predicted"], bands["low"], bands["high"], color=BLUE, alpha=0.5)
    ax.plot(bands["predicted"], bands["observed"], "o", color=BLUE, markersize=4)


def draw_perfect(ax: Axes, values: np.ndarray) -> None:
    """Give both axes the limits of all the values, and draw where prediction would be perfect."""
    low, high = np.nanmin(values), np.nanmax(values)
    room = 0.05 * (high - low) or 1.0
    ends = (low - room, high + room)
    ax.plot(ends, ends, "--", color=GREY, linewidth=0.9, label="Perfect prediction", zorder=0)
    ax.set(xlim=ends, ylim=ends, aspect="equal")
    ax.locator_params(nbins=6)
