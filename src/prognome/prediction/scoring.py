"""Decide which new people can test a model, and pair their outcomes with its predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from prognome.data.dataset import Dataset
from prognome.data.marks import PERSON
from prognome.data.people import shared_labels
from prognome.engine.design import Design
from prognome.engine.references import MEAN
from prognome.errors import counted, joined
from prognome.inference.scoring import Scored
from prognome.prediction import recognition
from prognome.prediction.overlap import SAME_PERSON, Overlap, find_overlap
from prognome.prediction.predictor import Predictor
from prognome.prediction.validation import MIN_SCORED
from prognome.stats.estimates import MIN_JACKKNIFED


def outcomes_to_score(
    model: Predictor,
    people: Dataset,
    group: str | None,
    *,
    independent: bool,
    has_related: bool = False,
) -> tuple[np.ndarray, Overlap]:
    """Return the outcomes, without those of people who are not new; and who those are."""
    observed = _observed(model, people)
    if np.isfinite(observed[0]).sum() < MIN_SCORED and not has_related:  # nothing will be tested
        return observed, Overlap(np.zeros(len(people.X), bool))
    overlap = find_overlap(model, people, observed[0], group, independent=independent)
    return np.where(overlap.trained, np.nan, observed), overlap


def with_groups(model: Predictor, people: Dataset, design: Design) -> tuple[Dataset, Design]:
    """If the study names no group, find the rows that are no evidence of their own."""
    if design.group or len(people.X) < MIN_SCORED:
        return people, design
    if (title := model.record.group) in people.table:
        sizes = people.table[title].value_counts()
        # Large groups are sites, and a few of them would leave no intervals.
        if len(sizes) < sizes.sum() == len(people.X) and sizes.median() <= MIN_JACKKNIFED:
            note = f"Each group in '{title}' counts as one person, as in the model's study."
            return replace(people, notes=(*people.notes, note)), replace(design, group=title)
    now = recognition.described(people, _observed(model, people)[0], None)
    rows, (nearest, pairs) = np.arange(len(now)), recognition.neighbours(now, now)
    (stems,), is_plain = recognition.persons(now)
    names = [pd.factorize(stems)[0] if is_plain else None, shared_labels(now[PERSON])]
    links = [
        *(pd.Series(rows).groupby(each).transform("first") for each in names if each is not None),
        np.where((copies := recognition.same_scans(now, now)) < 0, rows, copies),
        np.where(pairs, nearest, rows),
    ]
    graph = sparse.coo_array(
        (np.ones(len(links) * len(rows)), (np.tile(rows, len(links)), np.concatenate(links))),
        shape=(len(rows), len(rows)),
    )
    count, groups = connected_components(graph.tocsr(), directed=False)
    if count == len(rows):
        return people, design
    note = (
        f"These {len(rows):,} ids seem to stand for {counted(count, 'person')}: some differ only "
        "in the session or run, or have the same id in another column, the same data, or very "
        "similar data and outcomes. Each set counts as one person in intervals and tests. To be "
        "sure of that, name the column of people or families in 'group'."
    )
    table = people.table.assign(**{SAME_PERSON: groups})
    people = replace(people, table=table, notes=(*people.notes, note))
    return people, replace(design, group=SAME_PERSON)


def with_outcomes(
    model: Predictor,
    people: Dataset,
    found: dict[str, np.ndarray],
    group: str | None,
    trained: np.ndarray,
) -> tuple[Scored | None, list[str]]:
    """Pair outcomes with predictions, if enough new people have both, and say who has not."""
    outcome, observed = model.outcome, np.where(trained, np.nan, _observed(model, people))
    known, columns = ~np.isnan(observed[0] + found[model.record.model][0]), outcome.outcome_columns
    what = f"{'values' if columns[1:] else 'a value'} for {joined(columns, most=20)}"
    if not known.any():  # which is no news for one or two new patients
        note = (
            f"The model's accuracy was not checked, because no new person has {what}. If the "
            "outcome's column has another title, name it under [target]."
        )
        return None, [note] if (~trained).sum() >= MIN_SCORED else []
    if known.sum() < MIN_SCORED:
        few = f"fewer than {MIN_SCORED} new people have {what}"
        return None, [f"The model's accuracy was not checked, because {few}."]
    groups, notes = np.arange(len(known)), []
    if group:  # only those who are scored need one
        groups[known] = Dataset(people.X[known, :0], people.table[known]).codes(group)
    if lacking := (~known & ~trained).sum():
        who = counted(lacking, "person", "was")
        notes.append(f"{who} not scored, because scoring needs a prediction and {what}.")
    if len(set(groups[known])) < MIN_JACKKNIFED:
        notes.append(
            f"There are no confidence intervals, because they need at least {MIN_JACKKNIFED} "
            f"{'groups' if group else 'people'}."
        )
    predicted, nested = {name: values[None] for name, values in found.items()}, []
    if covariates := model.covariates:
        references = model.outputs[0].references.items()
        nested = [MEAN, *(name for name, c in references if set(c.names) <= set(covariates.names))]
    truth = outcome.family.observe(observed, outcome.baselines(people))
    return Scored(
        outcome, truth[None], predicted, groups, nested, outcome.new_battery(people)
    ), notes


def _observed(model: Predictor, people: Dataset) -> np.ndarray:
    if set(model.outcome.outcome_columns) <= set(people.table):
        return model.outcome.observed(people)
    return np.full((len(model.outputs), len(people.table)), np.nan)
