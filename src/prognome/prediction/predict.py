"""The front door for new people: predictions, intervals, flags and external validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.checks.extremes import (
    Accepted,
    refuse_columns_on_two_scales,
    refuse_gross_scans,
    refuse_gross_values,
    refuse_tasks_on_two_scales,
)
from prognome.data.dataset import Dataset
from prognome.data.faults import Faults
from prognome.engine.design import Design
from prognome.engine.references import MEAN
from prognome.engine.roles import FOR_NEW_PEOPLE, inherit
from prognome.errors import InputError, listed
from prognome.prediction import correlation
from prognome.prediction.arms import arm_columns
from prognome.prediction.flags import doubts, fillings, flags, remarks
from prognome.prediction.matching import unchecked
from prognome.prediction.predictor import Predictor
from prognome.prediction.result import Prediction
from prognome.prediction.validation import outcomes_to_score, validate, with_groups, with_outcomes
from prognome.stats.conformal import DEFAULT_LEVEL, LEVELS, position
from prognome.tables.events import event_tables
from prognome.tables.subgroups import named_levels, subgroups_table
from prognome.targets.base import names
from prognome.text.notes import Note

_OF_A_TEST = ["low", "high", "p"]


def predict(
    model: Predictor,
    people: Dataset,
    *,
    level: float = DEFAULT_LEVEL,
    group: str | None = None,
    subgroups: Sequence[str] = (),
    accept_extremes: Accepted = (),
    related: str | Sequence[str] = (),
    design: Design | None = None,
    independent: bool = False,
) -> Prediction:
    """Apply a trained model to new people, and score it on those who have the outcome.

    People who helped to train the model, and their relatives, are predicted, but are left out of
    every score and test. If they cannot be looked for, nobody is scored unless ``independent``.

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
    related : str or sequence of str
        Columns that hold other measures, in any units. Each is tested for a correlation with the
        part of the prediction that comes from the images.
    design : Design, optional
        For the correlations: the new people's ``confounds``, ``predictors`` and ``site``, which are
        held constant beside the model's covariates, the ``permutations`` and the ``seed``. It may
        also give ``group``, ``subgroups`` and ``accept_extremes``.
    independent : bool, default=False
        States that nobody here trained the model or is related to anyone who did. Every check that
        can be made is still made.
    """
    people, design = inherit(people, design, [], names(related), FOR_NEW_PEOPLE)
    group, subgroups = group or design.group, subgroups or design.subgroups
    accept_extremes = accept_extremes or design.accept_extremes
    design = replace(design, group=group, accept_extremes=accept_extremes)
    place = position(level)
    people = model.matched(people)
    model.outcome.refuse_off_scale(people)
    with Faults(people.excluded):
        refuse_columns_on_two_scales(people.table.filter(model.numbers), accept_extremes)
    unusable, (notes, of_scale) = model.unusable(people), unchecked(people, model.spaces)
    if np.any([*unusable.values()], axis=0).all():
        raise InputError(
            "Nobody can be given a prediction: "
            f"{listed(why for why, who in unusable.items() if who.any())}."
        )
    found, name = model.predict_all(people), model.record.model
    reaches = {each: model.reach(each, found[each][0], people, place) for each in model.margins}
    marks, warnings = flags(model, people, found[name][0])
    for why, who in unusable.items():
        marks = [why if lacks else mark for mark, lacks in zip(marks, who, strict=True)]
    observed, overlap = outcomes_to_score(
        model, people, group, independent=independent, has_related=bool(related)
    )
    if (related or np.isfinite(observed).any()) and not overlap.withheld:
        people, design = with_groups(model, people, design)
    table = predictions_table(model, people, found, reaches[name])
    if not np.isnan(observed).all():
        family = model.outcome.family
        titles = [column.observed for column in family.columns]
        table[titles] = (truth := family.observe(observed, model.outcome.baselines(people))).T
        table = table.assign(**family.labels(truth, found[name], found[MEAN]))
    table = table.assign(**arm_columns(model, people, place), flag=marks)
    unscored = overlap.trained | bool(overlap.withheld)
    scored, scoring_notes = with_outcomes(model, people, found, design.group, unscored)
    scores = by_level = pd.DataFrame()
    of_outcome = of_related = correlation.Correlations()
    if scored:
        _refuse_gross(model, people, scored.observed[0, 0], accept_extremes)
        scores = validate(scored, reaches).assign(p=np.nan)
        scores.insert(1, "imputer", model.record.imputer)
        by_level = subgroups_table(scored, named_levels(people, subgroups))
        of_outcome = correlation.with_outcome(model, people, scored.observed[0, 0], design)
        for _, row in of_outcome.table.iterrows():
            # With covariates, the test is of a partial correlation, which is another figure.
            same = (scores["metric"] == "r") & np.isclose(scores["value"], row["r"], atol=1e-6)
            scores.loc[same & (scores["model"] == name), _OF_A_TEST] = row[_OF_A_TEST].to_list()
    if related and not unscored.all():
        unseen = people.without({"": unscored})
        of_related = correlation.with_measures(model, unseen, names(related), design)
        scoring_notes = scoring_notes if "observed" in table else []
    if "low" in table and table["low"].isna().all():
        warnings.append(_shortfall(model.margins[name][0], level))
    notes = [*people.notes, *people.exclusions(), *notes, *fillings(model, people)]
    notes += [*scoring_notes, *overlap.notes]
    return Prediction(
        table.assign(flag=overlap.flagged(table["flag"])),
        scores,
        by_level,
        (*overlap.warnings, *doubts(model, table), *of_scale, *warnings),
        tuple(dict.fromkeys([*notes, *of_outcome.notes, *of_related.notes])),
        LEVELS[place] / 100,
        model,
        **(event_tables(scored) if scored else {}),
        correlations=pd.concat([of_outcome.table, of_related.table], ignore_index=True),
        adjusted=of_related.adjusted,
        restrictions=of_related.restrictions or of_outcome.restrictions,
        remarks=remarks(model, people, of_scale, warnings),
        withheld=overlap.withheld,
        n_unusual=int(table["flag"].count()),
        not_new=overlap.counts,
        tested=model.outcome.family.first_metric,
    )


def _refuse_gross(
    model: Predictor, people: Dataset, observed: np.ndarray, accepted: Accepted
) -> None:
    """Refuse outcomes and scans that would decide a validation by themselves."""
    outcome = model.outcome
    with Faults(people.excluded) as faults:
        if not {*outcome.outcome_columns} & {*accepted}:
            read = people.table.filter(outcome.outcome_columns).filter(outcome.amounts)
            values = pd.DataFrame({outcome.label: observed}, people.ids)
            faults.check(refuse_columns_on_two_scales, read, accepted)
            faults.check(refuse_gross_values, values, accepted)
        faults.check(refuse_tasks_on_two_scales, people, accepted)
        refuse_gross_scans(people, accepted)


def predictions_table(
    model: Predictor, people: Dataset, found: dict[str, np.ndarray], reach: np.ndarray
) -> pd.DataFrame:
    """Lay out each person's predictions, with their limits."""
    outcome, family, before = model.outcome, model.outcome.family, model.outcome.baselines(people)
    predicted, titles = found[model.record.model], [each.predicted for each in family.columns]
    low, high = family.on_scale(np.array(family.limits(predicted, reach, model.means)), before)
    columns = {"participant_id": people.ids, "predicted": predicted[0]}
    columns |= {"low": low, "high": high} if family.has_limits else {}
    columns |= outcome.prediction_columns(people, found, reach)
    columns |= zip(titles, predicted, strict=True)
    return pd.DataFrame(columns)


def _shortfall(margins: np.ndarray, level: float) -> Note:
    """Say why there is no interval at a level, and which level there is."""
    percent = LEVELS[position(level)]
    possible = [each for each, margin in zip(LEVELS, margins, strict=True) if np.isfinite(margin)]
    needed, highest = -(-percent // (100 - percent)), max(possible, default=0) / 100
    return Note("too_few_for_level", percent=percent, needed=needed, highest=highest)
