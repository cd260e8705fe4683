"""Figure 1 of a paper: the result, its test and where in the brain, as lettered panels."""

from functools import partial
from string import ascii_lowercase

from matplotlib.figure import Figure, SubFigure

from prognome.errors import InputError
from prognome.plotting import accuracy
from prognome.plotting.benefit import benefit_pictures
from prognome.plotting.patterns import CHORDS, main_patterns
from prognome.plotting.picture import Picture
from prognome.plotting.predictions import figures_of
from prognome.results.classes import pairs_shown
from prognome.results.evaluation import Evaluation
from prognome.text.numbers import in_sentence

_WIDTH = 180 / 25.4
# In inches: the line for a panel's letter, and the least height of the first row.
_LETTER, _FIRST_ROW = 0.2, 3.2
# The models that fit beside a permutation test, by the number of further rows on the page.
_MOST_MODELS = (20, 12, 6)


def figure_1(result: Evaluation) -> Figure:
    """Compose a paper's main figure, 180 mm wide, with no text below 7 points.

    The first row has the predictions, and beside them the permutation test and the models'
    accuracy. A trial has the benefits instead. The brain follows only if the finding is supported.
    :func:`figure_1_caption` describes each panel.

    Parameters
    ----------
    result : Evaluation
        Of several outcomes, choose one, as in ``result[0]``.

    Returns
    -------
    matplotlib.figure.Figure
    """
    main, beside, below = _panels(result)
    heights = [panel.size[1] + _LETTER for panel in beside]
    rows = [
        max(_FIRST_ROW, sum(heights), main.least_height),
        *(panel.size[1] + _LETTER for panel in below),
    ]
    figure = Figure((_WIDTH, sum(rows)), layout="constrained")
    first, *others = figure.subfigures(len(rows), height_ratios=rows, squeeze=False).flat
    left, right = first.subfigures(1, 2)
    column = right.subfigures(len(beside), height_ratios=heights, squeeze=False).flat
    places: list[SubFigure] = [left, *column, *others]
    for letter, place, panel in zip(ascii_lowercase, places, [main, *beside, *below], strict=False):
        place.suptitle(letter, x=0.045 / (place.bbox.width / figure.dpi), ha="left", weight="bold")
        panel.plots[0](ax=place.add_subplot())
    return figure


def figure_1_caption(result: Evaluation) -> str:
    """Return the caption of :func:`figure_1`, ready for a paper."""
    (main, beside, below), setup = _panels(result), result.setup
    what = result.target.phrase
    if benefit_pictures(result):
        what = f"the benefit of {result.claim.arms['treatment']} for {what}"
    text = [
        f"Figure 1. Prediction of {what} from the {setup.words.features}.",
        f"The model, {setup.models[0]}, was tested in {setup.n_tested:,} people by "
        f"{setup.design.scheme()}.",
    ]
    if result.verdict.qualifier == "in part":
        text += result.target.family.qualify(pairs_shown(result))
    lettered = zip(ascii_lowercase, [main, *beside, *below], strict=False)
    text += [f"({letter}) {panel.description}" for letter, panel in lettered]
    if below:
        text.append("The features are ranked by their Haufe patterns; the ranking is not a test.")
    return " ".join(text)


def _panels(result: Evaluation) -> tuple[Picture, list[Picture], list[Picture]]:
    """Return the first panel, those to its right, and those that have a row each."""
    if not isinstance(result, Evaluation):
        raise InputError(
            "Figure 1 shows one outcome of 'prognome run'. If there are several, choose one first, "
            "as in result[0]."
        )
    if not result.is_fitted:
        raise InputError("The main model could not be fitted, so there is no Figure 1 to draw.")
    below = []
    if task := main_patterns(result):
        found = task.pictures()
        below = [each for each in found if each.is_brain or each.name == CHORDS] or found
    main, *beside = benefit_pictures(result) or _of_outcome(result, _MOST_MODELS[len(below)])
    return main, beside, below


def _of_outcome(result: Evaluation, most_models: int) -> list[Picture]:
    main = figures_of(result).main_picture()
    metric = accuracy.shown_metric(result, result.scores)
    rows = accuracy.score_rows(result, metric)
    bars = ", with its 95% confidence interval" if rows["low"].notna().any() else ""
    caption = f"{result.target.metrics[metric].title} of each model{bars}."
    if not rows["model"].isin(result.setup.models).all():
        caption += f" Hollow dots are reference models, which use no {result.setup.words.feature}."
    plot = partial(accuracy.plot_scores, result)
    models = Picture("scores", caption, [plot], (3.5, 0.6 + 0.15 * len(rows)))
    if (statistics := result.test_statistics) is None:
        return [main, models]
    caption = (
        f"Permutation test: {in_sentence(result.tested_title)} for the real outcomes, "
        f"and for {len(statistics) - 1:,} shuffles of them"
        f"{accuracy.bracketed_p(result, result.tested_metric)}."
    )
    plot = partial(accuracy.plot_permutations, result)
    test = Picture("permutations", caption, [plot], (3.5, 1.5))
    return [main, test, models] if len(rows) <= most_models else [main, test]
