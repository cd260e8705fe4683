"""Plots of a model's predictions. The outcome's family says whose figures draw them."""

from matplotlib.axes import Axes

from prognome.errors import InputError
from prognome.plotting.class_figures import ClassFigures
from prognome.plotting.figures import AmountFigures, ChanceFigures
from prognome.plotting.style import axes
from prognome.plotting.time_figures import TimeFigures
from prognome.prediction.result import Prediction, outlook_of
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes

FIGURES = {
    "amounts": AmountFigures,
    "chances": ChanceFigures,
    "classes": ClassFigures,
    "times": TimeFigures,
}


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
    probabilities in each class; for several, the confusion matrix; and for a time to an event,
    each person's risk against their time.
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

    As is usual for calibration, the prediction is on the x axis. Several classes get a line each,
    and :func:`plot_chances` draws one with its CIs. For a time to an event, draw the Kaplan–Meier
    share with the event by the horizon.
    """
    return figures_of(result, model, imputer).draw_bands(axes(ax))


def plot_chances(
    result: Evaluation | Prediction, event: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the share who reached "response" or "remission", in bands of their predicted chance.

    For several classes, ``event`` is a class.
    """
    return figures_of(result).draw_chances(event, axes(ax))


def plot_roc(result: Evaluation | Outcomes | Prediction, *, ax: Axes | None = None) -> Axes:
    """Draw the ROC curves of the main model and the reference models.

    A dot marks the sensitivity and specificity at the model's threshold. Cross-validation can put
    a reference model that knows nothing below chance, so such a curve is named but not drawn.
    For several classes, draw the main model's curve of each class against all the others.
    """
    if result.roc.empty:
        raise InputError(
            "This result has no ROC curve to draw. It needs classes, or a responder rule."
        )
    if len(set(result.roc.get("target", ()))) > 1:
        raise InputError("Each outcome has its own ROC curve. Choose one first, as in result[0].")
    if isinstance(result, Outcomes):
        result = result[result.roc["target"].iloc[0]]
    return figures_of(result).draw_roc(axes(ax))


def plot_survival(
    result: Evaluation | Prediction, model: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw Kaplan–Meier curves by thirds of predicted risk, with 95% CIs and the numbers at risk.

    With fewer than 30 events, there are halves. An evaluation's risks are those of held-out people,
    in the repeat with the most typical concordance, and include any covariates. A log-rank test of
    such groups would be invalid, since each person helped to train the others' models.
    """
    return figures_of(result, model).draw_survival(axes(ax))


def plot_patient(result: Prediction, person: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw one person's expected outcome and its interval, beside what is usual without the model.

    By default it is the first person. Several classes get a chance each.
    """
    return figures_of(result).draw_person(outlook_of(result, person), axes(ax))


def plot_new_people(result: Prediction, *, ax: Axes | None = None) -> Axes:
    """Draw everyone's prediction and its interval, from the lowest to the highest.

    For several classes, draw everyone's chance of each.
    """
    return figures_of(result).draw_everyone(axes(ax))
