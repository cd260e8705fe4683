"""Recalibrate a saved model on a few local people, and score that on people it has not seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.data.partition import deal
from prognome.engine.design import Design
from prognome.engine.references import MEAN
from prognome.engine.roles import FOR_NEW_PEOPLE, inherit
from prognome.errors import InputError
from prognome.families.base import Work
from prognome.inference.scoring import Scored
from prognome.prediction.arms import count_outputs
from prognome.prediction.overlap import Overlap, with_local_people
from prognome.prediction.predict import predict, predictions_table
from prognome.prediction.predictor import Accuracy, Predictor, Sites
from prognome.prediction.result import ORIGINAL, Prediction
from prognome.prediction.validation import outcomes_to_score, validate, with_groups, with_outcomes
from prognome.seeds import stream
from prognome.stats.conformal import DEFAULT_LEVEL, position
from prognome.stats.lines import MIN_FOR_SLOPE, Recalibration
from prognome.tables.subgroups import named_levels, subgroups_table
from prognome.text.notes import Note

MIN_LOCAL = 5
# Up to so many people or groups are left out one at a time, and more in so many folds.
MOST_FOLDS = 50
# A line keeps people's order, and its held-out offset is zero by construction. So these say
# nothing about a recalibration, and are given only for the model as it was.
_OF_ORIGINAL = ("r", "auc", "calibration_slope", "calibration_offset")
_JUDGING = ("r2", "r2_lead", "mse", "mae", "coverage", "interval_width")


def recalibrate(
    model: Predictor,
    people: Dataset,
    *,
    level: float = DEFAULT_LEVEL,
    related: str | Sequence[str] = (),
    design: Design | None = None,
    independent: bool = False,
) -> Prediction:
    """Move a trained model to a new clinic, using the local people who have the outcome.

    The predictions are shifted to the local level. From 10 people on, they are also stretched or
    shrunk as far as those people support. The intervals come from the local errors.

    Parameters
    ----------
    model : Predictor
        As it was trained. It is not changed.
    people : Dataset
        At least 5 of them, or 5 groups, need the outcome.
    level, related, design, independent
        As for :func:`predict`.

    Returns
    -------
    Prediction
        Its ``model`` is the recalibrated one, which predicted the people without an outcome.
        Everyone else was predicted and scored by a recalibration that had not seen their group.
    """
    people, design = inherit(people, design, [], keys=FOR_NEW_PEOPLE)
    _refuse_model(model)
    as_it_was = predict(
        model, people, level=level, related=related, design=design, independent=independent
    )
    people, name = model.matched(people), model.record.model
    _, overlap = outcomes_to_score(model, people, design.group, independent=independent)
    if overlap.withheld:
        raise InputError(overlap.withheld)
    people, design = with_groups(model, people, design)
    scored = _local(model, people, design.group, overlap)
    # Without the outcome, a prediction is only a prediction.
    unscored = replace(people, table=people.table.drop(columns=model.outcome.outcome_columns[0]))
    has_slope = len(set(scored.groups[scored.known])) >= MIN_FOR_SLOPE
    final = _at_local_sites(_fitted(model, scored, has_slope=has_slope), people, scored.known)
    result = predict(final, unscored, level=level, accept_extremes=design.accept_extremes)
    held_out, reaches, rows = _held_out(model, unscored, scored, has_slope, level, design.seed)
    table = result.predictions.copy()
    table.loc[rows.index, rows.columns] = rows
    table["flag"] = overlap.flagged(table["flag"])
    scores = _scores(held_out, scored, reaches, as_it_was.scores)
    by_level = subgroups_table(held_out, named_levels(people, design.subgroups))
    by_level = by_level[by_level["metric"].isin([*_judging(scored), "calibration_offset"])]
    record = replace(model.record, local=Accuracy.of(scores))
    outcomes = np.where(scored.known, scored.observed[0, 0], np.nan)
    known = with_local_people(model, people, outcomes, design.group)
    return replace(
        result,
        predictions=as_it_was.predictions.assign(
            **table, predicted_originally=scored.predicted[name][0, 0]
        ),
        scores=scores,
        subgroups=by_level.reset_index(drop=True),
        warnings=(*overlap.warnings, *_doubts(scores), *result.warnings),
        notes=as_it_was.notes,
        correlations=as_it_was.correlations,
        adjusted=as_it_was.adjusted,
        restrictions=as_it_was.restrictions,
        not_new=overlap.counts,
        model=replace(final, record=record, known_people=known),
    )


def _refuse_model(model: Predictor) -> None:
    model.outcome.family.require(Work.RECALIBRATION, model.outcome.label)
    if model.recalibration:
        raise InputError(
            "This model has been recalibrated already. Recalibrate the original model on all the "
            "local people, the earlier ones too, so that nobody counts twice."
        )
    if count_outputs(model) > 1:
        raise InputError(
            "A model that predicts several numbers for each person, such as one for each arm of a "
            "trial, cannot be recalibrated: a few local people cannot show how each should move."
        )


def _local(model: Predictor, people: Dataset, group: str | None, overlap: Overlap) -> Scored:
    """Pair everyone's outcome and predictions, and refuse too few people."""
    scored, _ = with_outcomes(model, people, model.predict_all(people), group, overlap.trained)
    label, units = model.outcome.label, f"groups in '{group}'" if group else "people"
    if not scored or len(set(scored.groups[scored.known])) < MIN_LOCAL:
        remedy = "If the outcome's column has another title, name it under [target]."
        raise InputError(
            f"Recalibration needs at least {MIN_LOCAL} {units} who have both a prediction and "
            f"{label}. {overlap.warnings[0] if overlap.trained.any() else remedy}"
        )
    observed, groups = scored.observed[0, 0, scored.known], scored.groups[scored.known]
    model.outcome.family.check_local(observed, groups, units)
    return scored


def _fitted(model: Predictor, scored: Scored, *, has_slope: bool) -> Predictor:
    """Return the model with a line and margins that rest on some people."""
    local = scored.only(scored.known)
    family = model.outcome.family
    fits = {
        name: family.fit_line(
            predicted[0, 0], local.observed[0, 0], local.groups, has_slope=has_slope
        )
        for name, predicted in local.predicted.items()
    }
    moves = {name: line for name, (line, _) in fits.items()}
    return replace(
        model,
        recalibration=Recalibration(len(local.groups), len(set(local.groups)), moves),
        margins={name: fits[name][1] for name in model.margins},
        new_site_margins={},
        curves={n: family.local_curves(model.curves[n], reach) for n, (_, reach) in fits.items()},
    )


def _at_local_sites(model: Predictor, people: Dataset, known: np.ndarray) -> Predictor:
    """From now on the training sites are the strange ones."""
    if not (model.sites and model.sites.column in people.table):
        return replace(model, sites=None)
    return replace(model, sites=Sites.of(people, model.sites.column, known))


def _held_out(
    model: Predictor, people: Dataset, scored: Scored, has_slope: bool, level: float, seed: int
) -> tuple[Scored, dict[str, np.ndarray], pd.DataFrame]:
    """Return the held-out predictions, their margins, and their rows of the table."""
    folds, known, place = np.full(len(people.X), -1), scored.known, position(level)
    folds[known] = deal(scored.groups[known], MOST_FOLDS, stream(seed, "recalibration"))
    predicted = {name: np.full_like(values, np.nan) for name, values in scored.predicted.items()}
    reaches, tables = dict[str, np.ndarray](), []
    for fold in np.unique(folds[known]):
        left_out = folds == fold
        fitted = _fitted(model, scored.only(known & ~left_out), has_slope=has_slope)
        tested = people.without({"": ~left_out})
        found = fitted.predict_all(tested)
        for name, values in found.items():
            predicted[name][..., left_out] = values
        for name, reach in fitted.margins.items():
            reaches.setdefault(name, np.full((len(reach), len(folds)), np.nan))
            reaches[name][:, left_out] = reach[:, [place]]
        rows = predictions_table(fitted, tested, found, reaches[scored.model][:, left_out])
        tables.append(rows.set_axis(np.flatnonzero(left_out)))
    return replace(scored, predicted=predicted, nested=()), reaches, pd.concat(tables)


def _scores(
    held_out: Scored, scored: Scored, reaches: dict[str, np.ndarray], as_it_was: pd.DataFrame
) -> pd.DataFrame:
    """Set the recalibrated model beside the original, the local mean and the other references."""
    name, predicted = scored.model, held_out.predicted
    with_original = {name: predicted[name], ORIGINAL: scored.predicted[name], **predicted}
    rows = validate(replace(held_out, predicted=with_original), reaches)
    rows = rows[rows["metric"].isin(_judging(scored))]
    # Classes are called against each model's own mean, so the original keeps its own figures.
    kept = [*_judging(scored), *_OF_ORIGINAL]
    original = as_it_was[(as_it_was["model"] == name) & as_it_was["metric"].isin(kept)]
    parts = [
        rows[rows["model"] == name],
        original.assign(model=ORIGINAL),
        rows[(rows["model"] == ORIGINAL) & (rows["metric"] == "r2_lead")],
        rows[~rows["model"].isin([name, ORIGINAL])],
    ]
    table = pd.concat(parts, ignore_index=True).assign(imputer=as_it_was["imputer"].iloc[0])
    return table[as_it_was.columns]


def _doubts(scores: pd.DataFrame) -> list[Note]:
    leads = scores[scores["metric"] == "r2_lead"].set_index("model")["value"]
    codes = {ORIGINAL: "recalibration_no_better", MEAN: "recalibration_no_use"}
    return [Note(code) for name, code in codes.items() if not leads[name] > 0]


def _judging(scored: Scored) -> list[str]:
    """Name the metrics that a recalibration can change."""
    family = scored.target.family
    return [*_JUDGING, *family.leading_metrics[1:], *(m for m in family.metrics if "coverage" in m)]
