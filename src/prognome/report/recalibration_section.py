"""The report's words on a model that was recalibrated at a new clinic."""

from prognome.engine.references import MEAN
from prognome.errors import counted, joined
from prognome.prediction.predict import ORIGINAL, Prediction
from prognome.prediction.predictor import Predictor
from prognome.prediction.recalibration import MOST_FOLDS
from prognome.report import trust
from prognome.report.page import KeyFigure
from prognome.stats.lines import MIN_FOR_SLOPE, SLOPE_SD, Recalibration
from prognome.text.numbers import rounded


def headline(result: Prediction, local: Recalibration) -> str:
    """Give the held-out error beside that of the original model and of the local mean."""
    ours, original, mean = _errors(result)
    others = result.predictions["predicted"].count() - local.n_people
    rest = f" It then predicted {counted(others, 'more person')}." if others else ""
    return (
        f"The model of {result.target.phrase} was recalibrated on {local.n_people:,} local people."
        f"{rest} In people whom the recalibration had not seen, the {trust.error_name(result)} was "
        f"{ours}, against {original} before recalibration and {mean} for the local mean alone."
    )


def key_figures(result: Prediction) -> list[KeyFigure]:
    """Set the three errors side by side."""
    names = ("Recalibrated", "Before recalibration", "Local mean alone")
    figures = [
        KeyFigure(name, error, [trust.error_name(result)])
        for name, error in zip(names, _errors(result), strict=True)
    ]
    return [*figures, KeyFigure("Local people", f"{result.n_scored:,}", ["with the outcome"])]


def what_was_done(model: Predictor, local: Recalibration) -> str:
    """Describe a recalibration in a sentence."""
    line = local.lines[model.record.model]
    changes = [f"an offset of {rounded(line.offset)}"]
    if local.has_slope:
        changes.append(f"a slope of {line.slope:.2f}")
    return (
        f"The model was recalibrated on {local.n_people:,} local people, with {joined(changes)}"
        f"{' on the log odds' if line.on_log_odds else ''}."
    )


def methods(result: Prediction, local: Recalibration) -> list[str]:
    """Describe the line, its intervals and any scoring of it."""
    sentences, unit = [what_was_done(result.model, local)], ("person", "people")
    if local.n_groups < local.n_people:
        unit = "group", "groups"
    if local.has_slope:
        sentences.append(f"The slope had a normal prior with a mean of 1 and an SD of {SLOPE_SD}.")
    else:
        sentences.append(
            f"The slope was fixed at 1, because there were fewer than {MIN_FOR_SLOPE} {unit[1]}."
        )
    spread = "log odds in each class" if result.target.is_class else "errors"
    sentences.append(
        f"The {result.level:.0%} prediction intervals were computed from the local {spread}, with "
        "Student's t distribution."
    )
    if result.is_recalibration:
        folds = f"one {unit[0]}" if local.n_groups <= MOST_FOLDS else f"one of {MOST_FOLDS} folds"
        sentences.append(f"The recalibration was cross-validated by leaving out {folds} at a time.")
    return sentences


def _errors(result: Prediction) -> list[str]:
    errors = result.scores[result.scores["metric"] == result.target.family.error_metric]
    values = errors.set_index("model")["value"]
    return [rounded(values[n], values[MEAN]) for n in (result.model.record.model, ORIGINAL, MEAN)]
