"""The figures of several classes."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from prognome.plotting import style
from prognome.plotting.figures import CALIBRATION, AmountFigures, draw_intervals, draw_perfect
from prognome.plotting.picture import Picture, rows_tall
from prognome.plotting.style import BLUE, GREY, INK, SMALL, axes, choose, label, literal, name_rows
from prognome.prediction.outlook import Outlook
from prognome.prediction.result import outlooks
from prognome.results.classes import confusion_matrix
from prognome.results.evaluation import Evaluation
from prognome.results.readings import bands_of_chances

# Neighbours differ in both colour and line, and no two of the first twelve are alike.
_COLOURS = [BLUE, style.RED, style.GREEN, style.ORANGE, style.PURPLE, INK, style.SKY]
_LINES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]
_SHADES = LinearSegmentedColormap.from_list("share", ["white", BLUE])


class ClassFigures(AmountFigures):
    """A curve, a row or a panel for each class."""

    prediction = in_brief = "predicted probability"
    dots_meaning = ""

    @property
    def _classes(self) -> tuple[str, ...]:
        return self.result.target.family.outputs

    def main_picture(self) -> Picture:
        """Show each class's ROC curve, if there are any."""
        if self.result.roc.empty:  # all the new people are in one class
            return self.everyone_picture()
        kind = "Cross-validated ROC" if isinstance(self.result, Evaluation) else "ROC"
        mean = f" Curves are means over {self.repeats} repeats." if self.repeats > 1 else ""
        caption = (
            f"{kind} curve of each class of {self.result.target.phrase} against all the others"
            f"{self.with_covariates}.{mean} The diagonal is chance."
        )
        size = 3.3, 2.9 + 0.15 * -(-len(self._classes) // 2)
        return Picture("roc", caption, [self.draw_roc], size, least_height=size[1] + 0.2)

    def beside_rates(self) -> list[Picture]:
        """Show the confusion matrix."""
        caption = (
            "The confusion matrix. Each row is a true class, and the darker a cell, the more of "
            "that class's people it holds. Those on the diagonal were classified correctly."
        )
        if self.repeats > 1:
            caption += f" Counts are means over {self.repeats} repeats."
        side = 2.2 + 0.35 * len(self._classes)
        return [Picture("confusion", caption, [self.draw_people], (side, side))]

    def calibration_picture(self) -> Picture:
        """Give each class a panel."""
        plots = [partial(self.draw_chances, name) for name in self._classes]
        caption = CALIBRATION.replace("mean outcome", "share in the class")
        return Picture("calibration", f"A panel for each class. {caption}", plots, (2.6, 2.7))

    def models_picture(self, models: Sequence[str]) -> Picture:
        """Show each model's AUCs. Only the main one has curves."""
        plots = [partial(self._draw_areas, name) for name in models]
        caption = (
            f"Cross-validated AUC of each class against all the others{self.with_covariates}. Any "
            "bars are 95% confidence intervals."
        )
        return Picture("other-models", caption, plots, rows_tall(len(self._classes) + 1, 3.3))

    def person_picture(self, outlook: Outlook) -> Picture:
        """Give each class a row."""
        caption = (
            "A filled dot is the chance that the model gives this person. An open dot is the "
            "class's share of the training people, which we would predict without the model."
        )
        size = rows_tall(len(self._classes), 5.2)
        return Picture("patient", caption, [partial(self.draw_person, outlook)], size)

    def everyone_picture(self) -> Picture:
        """Give each class a row of dots."""
        caption = "Each person has a dot in every row: their predicted chance of that class."
        size = rows_tall(len(self._classes) + 4, 5.2)
        return Picture("predictions", caption, [self.draw_everyone], size)

    def draw_roc(self, ax: Axes) -> Axes:
        """Draw a curve for each class. A call is no threshold on one, so there is no dot."""
        ax, curves, scores = axes(ax), self._of_model(self.result.roc), self.result.scores
        areas = self._of_model(scores).set_index("metric")["value"]
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        for name, look in self._looks().items():
            if len(curve := curves[curves["class"] == name]):
                text = f"{literal(name, 14)}, AUC {areas[f'auc ({name})']:.2f}"
                ax.plot(1 - curve["specificity"], curve["sensitivity"], label=text, **look)
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
        ax.locator_params(nbins=6)
        _legend(ax)
        return label(ax, x="1 − specificity", y="Sensitivity")

    def draw_people(self, ax: Axes) -> Axes:
        """Draw the confusion matrix."""
        ax, counts = axes(ax), confusion_matrix(self._of_model(self.result.confusion))
        shares = counts.div(counts.sum(axis=1), axis=0).fillna(0).to_numpy()
        edges = np.arange(len(counts) + 1) - 0.5
        ax.pcolormesh(edges, edges, shares, cmap=_SHADES, vmin=0, vmax=1, edgecolors=style.PALE)
        for (row, place), count in np.ndenumerate(counts.to_numpy()):
            text = f"{count:,.0f}" if count >= 100 else f"{count:.1f}".removesuffix(".0")
            colour = "white" if shares[row, place] > 0.7 else INK
            ax.text(place, row, text, color=colour, size=8, ha="center", va="center")
        names = [literal(name, 18) for name in counts]
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        name_rows(ax, counts.index, 18)
        ax.spines[:].set_visible(False)
        ax.set_aspect("equal")
        return label(ax, x="Classified as", y="True class")

    def draw_bands(self, ax: Axes) -> Axes:
        """Draw all classes together, without the intervals that would hide them."""
        ax = axes(ax)
        for name, look in self._looks().items():
            x, y = self._bands(name)[["predicted", "observed"]].to_numpy().T
            ax.plot(x, y, marker="o", markersize=3, label=literal(name, 20), **look)
        _legend(ax)
        draw_perfect(ax, np.array([0, 1]))
        return label(ax, x="Predicted probability", y="Observed share")

    def draw_chances(self, event: str | None, ax: Axes) -> Axes:
        """Draw one class's calibration."""
        ax, name = axes(ax), choose("class", event, self._classes)
        draw_intervals(ax, self._bands(name))
        draw_perfect(ax, np.array([0, 1]))
        label(ax, x="Predicted probability", y="Observed share")
        ax.set_title(literal(name, 26), fontsize=10)
        return ax

    def draw_person(self, outlook: Outlook, ax: Axes) -> Axes:
        """Draw each class's chance beside its share."""
        ax, places = axes(ax), range(len(outlook.estimates))
        chances = [each.value for each in outlook.estimates]
        ax.hlines(places, outlook.model.means, chances, color=BLUE, alpha=0.3)
        for values, face in ((outlook.model.means, "white"), (chances, BLUE)):
            ax.plot(values, places, "o", color=BLUE, markerfacecolor=face, clip_on=False)
        for place, chance in enumerate(chances):
            ax.text(1.03, place, outlook.number(chance), size=9, va="center")
        return self._by_class(ax)

    def draw_everyone(self, ax: Axes) -> Axes:
        """Draw everyone's chance of each class."""
        assert not isinstance(self.result, Evaluation)
        ax = axes(ax)
        chances = np.array([[e.value for e in each.estimates] for each in outlooks(self.result)])
        # Each person has their own height within a row, so that dots do not hide each other.
        heights = np.linspace(-0.3, 0.3, len(chances) + 2)[1:-1, None] + range(chances.shape[1])
        ax.scatter(chances, heights, color=BLUE, clip_on=False, **style.dots(chances.size))
        return self._by_class(ax)

    def draw_against_outcome(self, ax: Axes, values: pd.Series, colour: str, output: str) -> str:
        """Set the people of one class beside the others."""
        marks = self._each_person()[self._columns(output)[0]]
        ax.scatter(marks[values.index], values, color=colour, **style.dots(len(marks)))
        ax.set_xticks([0, 1], ["other classes", literal(output, 20)])
        ax.set_xlim(-0.5, 1.5)
        return self._titled("Observed")

    def _draw_areas(self, model: str, ax: Axes) -> Axes:
        ax, scores = axes(ax), self.result.scores
        rows = scores[scores["model"] == model].set_index("metric")
        rows = rows.loc[[f"auc ({name})" for name in self._classes]]
        ax.axvline(0.5, color=GREY, linewidth=0.8)
        ax.hlines(range(len(rows)), rows["low"], rows["high"], color=BLUE, alpha=0.6)
        ax.plot(rows["value"], range(len(rows)), "o", color=BLUE)
        name_rows(ax, self._classes, 18)
        ax.set_xlim(0, 1.03)
        return label(ax, model, "AUC")

    def _by_class(self, ax: Axes) -> Axes:
        ax.set_xlim(0, 1)
        ax.xaxis.set_major_formatter("{x:.0%}")
        name_rows(ax, self._classes, 24)
        ax.tick_params(axis="y", pad=7)
        ax.spines["left"].set_visible(False)
        return label(ax, x="Chance")

    def _looks(self) -> dict[str, dict[str, Any]]:
        looks = zip(self._classes, cycle(_COLOURS), cycle(_LINES))
        return {name: {"color": colour, "linestyle": line} for name, colour, line in looks}

    def _columns(self, name: str) -> list[str]:
        return list(self.result.target.family.columns[self._classes.index(name)])

    def _bands(self, name: str) -> pd.DataFrame:
        people = self._people(self._columns(name))
        return bands_of_chances(people.set_axis(["observed", "predicted"], axis=1))

    def _of_model(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep one model's rows of a table, by default the first's. Classes are never imputed."""
        names = table.get("model", pd.Series())
        return table[names == choose("classifying model", self.model, names)]


def _legend(ax: Axes) -> None:
    """Name every line above the axes, even one whose name starts with an underscore."""
    lines = [line for line in ax.lines if line.get_color() != GREY]
    legend = ax.legend(
        lines,
        ["name"] * len(lines),
        loc="lower center",
        bbox_to_anchor=(0.45, 1),
        ncols=2,
        frameon=False,
        fontsize=SMALL,
        columnspacing=0.8,
        handletextpad=0.4,
        labelspacing=0.3,
    )
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set_text(str(line.get_label()))
