"""The front door for new people: predictions, intervals, flags and external validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix
from prognome.engine.comparators import BASELINE, MEAN
from prognome.engine.extremes import Accepted, refuse_gross_scans, refuse_gross_values
from prognome.errors import InputError, listed
from prognome.inference.scored import MIN_JACKKNIFED, Scored
from prognome.inference.subgroups import named_levels, subgroups_table
from prognome.prediction import margins, validation
from prognome.prediction.flags import flags
from prognome.prediction.matching import matched, unchecked
from prognome.prediction.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Prediction:
    """The results of :func:`predict`. Each table is also a file of ``prognome predict``.

    Attributes
    ----------
    predictions : DataFrame
    scores, subgroups : DataFrame
        The external validation; empty without outcomes.
    warnings, notes : tuple of str
        Reasons to distrust the predictions; and what was left out, filled or assumed.
    level : float
    model : Predictor
    """

    predictions: pd.DataFrame
    scores: pd.DataFrame
    subgroups: pd.DataFrame
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    level: float
    model: Predictor

    @property
    def n_scored(self) -> int:
        """The number of people with both a prediction and an outcome."""
        return len(self.predictions.reindex(columns=["predicted", "observed"]).dropna())

    @property
    def has_classes(self) -> bool:
        """Whether predictions are probabilities."""
        return bool(self.model.outcome.classes)


def predict(
    model: Predictor,
    people: Dataset,
    *,
    level: float = margins.DEFAULT_LEVEL,
    group: str | None = None,
    subgroups: Sequence[str] = (),
    accept_extremes: Accepted = (),
) -> Prediction:
    """Apply a trained model to new people, and score it on those who have the outcome.

    Parameters
    ----------
    model : Predictor
    people : Dataset
        With the model's tasks. Its table has any covariates, and any outcome, by the model's names.
    level : float, default=0.9
        The share of new people whose outcome each interval should hold, from 0.5 to 0.99.
    group : str, optional
        A column, such as family, whose members count as one in the validation's intervals.
    subgroups : sequence of str
        Columns, such as site, within whose levels the model is also scored.
    accept_extremes : sequence of str or float
        Outcome columns, tasks or single values that are real, although far from all the others.
    """
    place = margins.position(level)
    people = matched(people, model.spaces, model.formula.n_features)
    unusable, (notes, of_scale) = model.unusable(people), unchecked(people, model.spaces)
    if np.any([*unusable.values()], axis=0).all():
        raise InputError(
            "Nobody can be given a prediction: "
            f"{listed(why for why, who in unusable.items() if who.any())}."
        )
    found, name = model.predict_all(people), model.record.model
    limits = {each: model.interval(each, people, found[each], place) for each in model.margins}
    marks, warnings = flags(model, people, found[name])
    for why, who in unusable.items():
        marks = [why if lacks else mark for mark, lacks in zip(marks, who, strict=True)]
    table = _table(model, people, found, limits[name]).assign(flag=marks)
    scored, scoring_notes = _scored(model, people, found, group)
    scores = by_level = pd.DataFrame()
    if scored:
        observed = pd.DataFrame({model.outcome.label: scored.observed[0]}, people.ids)
        if not {*model.outcome.columns} & {*accept_extremes}:
            refuse_gross_values(observed, accept_extremes)
        refuse_gross_scans(people, accept_extremes)
        scores = validation.validate(scored, limits).assign(p=np.nan)
        scores.insert(1, "imputer", model.record.imputer)
        by_level = subgroups_table(scored, named_levels(people, subgroups))
    if np.isnan(model.margins[name].below[place]):
        warnings.append(margins.shortfall(model.margins[name].below, level))
    notes = [*people.notes, *people.exclusions(), *notes, *_fillings(model, people), *scoring_notes]
    return Prediction(
        table,
        scores,
        by_level,
        (*_doubts(model, table), *of_scale, *warnings),
        tuple(notes),
        margins.LEVELS[place] / 100,
        model,
    )


def _table(
    model: Predictor, people: Dataset, found: dict[str, np.ndarray], limits: validation.Limits
) -> pd.DataFrame:
    predicted, outcome = found[model.record.model], model.outcome
    columns = {
        "participant_id": people.ids,
        "predicted": predicted,
        "low": limits[0],
        "high": limits[1],
    }
    table = pd.DataFrame(columns)
    if (before := outcome.before(people)) is not None:
        table["before"] = before
        table[["predicted_after", "after_low", "after_high"]] = (
            table[["predicted", "low", "high"]].to_numpy() + before[:, None]
        )
        table["baseline_only_after"] = before + found[BASELINE]
    if outcome.classes:
        table["called"] = pd.Series(np.take(outcome.classes, predicted > model.mean)).where(
            ~np.isnan(predicted)
        )
        allowed = np.column_stack([table["low"] <= 0, table["high"] >= 1])
        table["possible"] = [
            " or ".join(np.array(outcome.classes)[each]) or None for each in allowed
        ]
    if not np.isnan(observed := outcome.observed(people)).all():
        table["observed"] = observed
    return table


def _scored(
    model: Predictor, people: Dataset, found: dict[str, np.ndarray], group: str | None
) -> tuple[Scored | None, list[str]]:
    """Pair outcomes with predictions, if enough people have both, and say who has not."""
    outcome, observed = model.outcome, model.outcome.observed(people)
    known = ~np.isnan(observed + found[model.record.model])
    what = "all of " * (len(outcome.columns) > 1) + listed(outcome.columns, 20)
    if known.sum() < validation.MIN_SCORED:
        few = f"Fewer than {validation.MIN_SCORED} people have" if known.any() else "Nobody has"
        return None, [f"{few} {what}, so the model was not scored."]
    groups, notes = np.arange(len(known)), []
    if group:  # only those who are scored need one
        groups[known] = Dataset(people.X[known, :0], people.table[known]).codes(group)
    if not known.all():
        notes.append(
            f"{(~known).sum()} people were not scored, for lack of a prediction or of {what}."
        )
    if len(set(groups[known])) < MIN_JACKKNIFED:
        notes.append(f"The scores have no intervals, which need {MIN_JACKKNIFED} people or groups.")
    predicted = {name: own[None] for name, own in found.items()}
    before, has_classes = outcome.before(people), bool(outcome.classes)
    nested = [MEAN] if model.rival else []
    nested += [
        name
        for name, each in model.comparators.items()
        if model.rival and set(each.names) <= set(model.rival.names)
    ]
    return Scored(observed[None], predicted, groups, before, has_classes, nested), notes


def _doubts(model: Predictor, table: pd.DataFrame) -> list[str]:
    doubts = []
    if model.record.finding != "supported":
        doubts.append(
            f"The model's own study did not show that it predicts. {model.record.headline}"
        )
    if len(flagged := table.dropna(subset="flag")):
        people = listed(map("{} ({})".format, flagged["participant_id"], flagged["flag"]), 3)
        doubts.append(
            f"{len(flagged)} of {len(table)} people are flagged as far outside the training range, "
            f"or as unusable, so their predictions and intervals may not hold: {people}."
        )
    if model.outcome.classes and not model.margins[model.record.model].by_class:
        doubts.append(
            "This model was saved by prognome 0.2, whose intervals cover both classes together and "
            "can rule out a rare class far too often. Run its study again for intervals by class."
        )
    return doubts


def _fillings(model: Predictor, people: Dataset) -> list[str]:
    features, notes = FeatureMatrix(people.X, model.filling.layout), []
    for task, lacks in zip(model.spaces, features.absent().T, strict=False):
        if lacks.any():
            notes.append(
                f"A missing scan of '{task}' was filled for {listed(people.ids[lacks])}; their "
                "intervals may be too narrow."
            )
    if model.rival and (lacking := people.table[model.rival.optional].isna().any(axis=1)).any():
        notes.append(
            f"A missing predictor was filled for {listed(people.ids[lacking])}, from their other "
            "values."
        )
    if (gaps := features.gaps_by_person()).any():
        notes.append(
            f"{gaps.sum():,} missing brain values in {np.count_nonzero(gaps)} people were filled "
            "with the training means."
        )
    return notes
