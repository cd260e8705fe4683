"""The text for each kind of outcome, by the key that its family gives for its figures."""

from prognome.prediction.result import Prediction
from prognome.report.class_text import ClassText
from prognome.report.outcome_text import OutcomeText
from prognome.report.time_text import TimeText
from prognome.results.evaluation import Evaluation

TEXTS: dict[str, type[OutcomeText]] = {"classes": ClassText, "times": TimeText}


def text_of(result: Evaluation | Prediction) -> OutcomeText:
    """Return the text that suits a result's outcome."""
    return TEXTS.get(result.target.family.figures, OutcomeText)(result)
