"""The figures of a report's first screen: the predictions, and where in the brain."""

from functools import partial

from prognome import plotting
from prognome.prediction.predict import Prediction
from prognome.report.page import Part
from prognome.report.pictures import Picture
from prognome.results.evaluation import Evaluation


def overview(result: Evaluation) -> list[Part]:
    """Return the pictures that stand beside the verdict."""
    return [predictions_picture(result)] if result.is_fitted else []


def predictions_picture(result: Evaluation | Prediction) -> Picture:
    """Draw the predictions against the observed outcomes."""
    if result.target.is_class and len(result.roc):
        return roc_picture(result)
    caption = f"Predictions of {result.target.phrase} against the observed values."
    return Picture("predictions", caption, [partial(plotting.plot_predictions, result)], (3.4, 3.2))


def roc_picture(result: Evaluation | Prediction) -> Picture:
    """Draw the ROC curves of the model and its reference models."""
    caption = (
        "The ROC curve shows every possible threshold, and the dot the one that was used. The "
        "diagonal is chance."
    )
    return Picture("roc", caption, [partial(plotting.plot_roc, result)], (3.4, 3.6))
