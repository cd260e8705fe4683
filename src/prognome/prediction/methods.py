"""The methods text for a saved model's predictions, its validation and its recalibration."""

from collections.abc import Iterator

import pandas as pd

from prognome.data.dataset import describe_features, words_for
from prognome.engine.references import TITLES
from prognome.prediction.arms import has_spreads
from prognome.prediction.correlation import OUTCOME, RELATED
from prognome.prediction.predictor import Predictor
from prognome.prediction.recalibration import MOST_FOLDS
from prognome.prediction.result import Prediction, correlations_of, own_scores
from prognome.stats.lines import MIN_FOR_SLOPE, SLOPE_SD, Recalibration
from prognome.text.notes import Note, codes

_EXCLUSIONS = {"trained_the_model": "excluded_trained", "related_to_training": "excluded_related"}


def describe_prediction(result: Prediction) -> Iterator[Note]:
    """Yield the sentences of one paragraph."""
    model, count = result.model, result.n_predicted
    features = describe_features(model.spaces, model.formula.n_features)
    yield Note("model_applied", model=model, count=count, features=features)
    if model.covariates:
        yield Note("model_used_covariates", names=model.covariates.names)
    if model.recalibration:
        yield from _of_recalibration(result, model.recalibration)
    elif result.predictions.filter(["low"]).count().any():
        yield Note("conformal_margins", level=result.level, sets=model.margins[model.record.model])
        if has_spreads(model):
            yield Note("conformal_spread")
        if model.new_site_margins:
            yield Note("conformal_new_sites")
    elif "possible" in result.predictions:
        yield Note("conformal_classes", level=result.level)
    if result.n_unusual:
        yield Note("flags_excluded_nobody", count=result.n_unusual)
    yield from _of_validation(result)
    yield from _of_correlations(result)
    yield Note("prediction_software", version=result.origin.versions["prognome"])


def describe_line(model: Predictor, local: Recalibration) -> Note:
    """Describe a recalibration in a sentence."""
    return Note("recalibration_line", local=local, line=local.lines[model.record.model])


def _of_recalibration(result: Prediction, local: Recalibration) -> Iterator[Note]:
    unit = "group" if local.n_groups < local.n_people else "person"
    yield describe_line(result.model, local)
    if local.has_slope:
        yield Note("recalibration_prior", sd=SLOPE_SD)
    else:
        yield Note("recalibration_fixed_slope", least=MIN_FOR_SLOPE, unit=unit)
    errors = result.target.family.reading.local_errors
    yield Note("recalibration_margins", level=result.level, errors=errors)
    if result.is_recalibration:
        fold = unit if local.n_groups <= MOST_FOLDS else f"of {MOST_FOLDS} folds"
        yield Note("recalibration_folds", fold=fold)


def _of_validation(result: Prediction) -> Iterator[Note]:
    for code, count in result.not_new.items():
        yield Note(_EXCLUSIONS[code], count=count or len(result.predictions))
    if "assumed_independent" in codes(result.notes):
        yield Note("overlap_not_checked")
    if len(result.scores):
        others = [TITLES[name] for name in result.scores["model"].unique() if name in TITLES]
        yield Note("validation_scored", count=result.n_scored, rest=result.not_new, others=others)
        if result.target.family.reading.names_metrics:
            yield Note("validation_metrics", names=result.target.family.name_metrics())
        if pd.notna(own_scores(result).loc["r2", "low"]):
            yield Note("validation_jackknife")
            yield from map(
                Note, result.target.family.reading.on_validation if result.tested else ()
            )


def _of_correlations(result: Prediction) -> Iterator[Note]:
    table, features = result.correlations, words_for(result.model.spaces).features
    for role in (OUTCOME, RELATED):
        if rows := correlations_of(result, role):
            names = ["the outcome"] if role == OUTCOME else [row["measure"] for row in rows]
            sides = "two" if result.tested or role == RELATED else "one"
            row = rows[0].dropna()
            yield Note("we_correlated", names=names, features=features, row=row, sides=sides)
    if len(table) and (count := table["permutations"].iloc[0]):
        yield Note("correlations_permuted", count=count, restrictions=result.restrictions)
        if result.tested and table["low"].count():
            yield Note("correlations_studentised")
        if table["given"].count():
            yield Note("correlations_of_residuals")
        if correlations_of(result, RELATED)[1:]:
            yield Note("correlations_corrected")
