"""Decide which new people can test a fixed model, and score it on them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from prognome.data.dataset import Dataset
from prognome.data.marks import PERSON
from prognome.data.people import shared_labels
from prognome.engine.design import Design
from prognome.engine.references import MEAN
from prognome.inference.scoring import Scored
from prognome.prediction.overlap import (
    SAME_PERSON,
    Overlap,
    described,
    find_overlap,
    neighbours,
    persons,
    same_scans,
)
from prognome.prediction.predictor import Predictor
from prognome.stats.estimates import (
    MIN_JACKKNIFED,
    Estimate,
    Jackknifed,
    Uncertainty,
    root_with_interval,
    wilson,
)
from prognome.text.notes import Note

MIN_SCORED = 3


def validate(people: Scored, margins: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return a row per model and metric. ``*_lead`` is the model's lead over a reference model."""
    known = people.known
    theirs = {name: each[:, known] for name, each in margins.items()}
    rows = list(_rows(people.only(known), theirs))
    return pd.DataFrame(rows, columns=["model", "metric", "value", "low", "high"])


def _rows(people: Scored, margins: Mapping[str, np.ndarray]) -> Iterator[tuple[object, ...]]:
    figures, rows, family = people.metrics(), list(people.rows()), people.target.family
    tested = family.first_metric
    for number, name in enumerate(people.predicted):
        for _, metric, found in (row for row in rows if row[0] == name):
            yield name, metric, *found[:3]
            if metric == "r2" and "sqrt_r2" in family.metrics:
                yield name, "sqrt_r2", *root_with_interval(*found[:3])
        if number:
            yield name, "r2_lead", *people.estimate("r2_lead", _less(figures["r2"], number))[:3]
            if tested != "r2":
                yield name, f"{tested}_lead", *_lead(people, figures[tested], number)
        else:
            yield from ((name, *row) for row in people.calibration().to_numpy())
        if name in margins:
            yield from ((name, *row) for row in _coverage(people, name, margins[name]))


def _less(figure: Jackknifed, number: int) -> Jackknifed:
    return figure.pick(lambda by_model: by_model[0] - by_model[number])


def _lead(people: Scored, figure: Jackknifed, number: int) -> tuple[float, ...]:
    """Compare with guessing by the metric's own interval, and with covariates person by person."""
    family, observed = people.target.family, people.observed[0]
    if list(people.predicted)[number] == MEAN:
        found = people.estimate(family.first_metric, figure.pick(itemgetter(0)))
        return tuple(each - family.metrics[family.first_metric].chance for each in found[:3])
    lead = _less(figure, number)
    if len(lead.without_each) < MIN_JACKKNIFED:
        return Estimate(float(lead.value))[:3]
    error = Uncertainty(float(lead.variance), family.effective_groups(observed, people.groups))
    return error.around(float(lead.value))[:3]


def _coverage(people: Scored, name: str, margins: np.ndarray) -> Iterator[tuple[object, ...]]:
    """Give Wilson's interval, counting each group once."""
    family, given = (
        people.target.family,
        (people.predicted[name][0], margins, people.predicted[MEAN][0]),
    )
    for metric, inside in family.covered(people.observed[0], *given).items():
        if (who := ~np.isnan(inside)).any():
            share, units = inside[who].mean(), len(set(people.groups[who]))
            yield metric, share, *wilson(share, units)
    if np.isfinite(ends := np.array(family.limits(*given))).all():
        battery = np.zeros((len(people.groups), 1)) if people.battery is None else people.battery
        low, high = family.on_scale(ends, people.target.baselines_in(battery))
        yield "interval_width", np.mean(high - low), np.nan, np.nan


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
    overlap = find_overlap(
        model, people, _first_column(model, people, observed), group, independent=independent
    )
    return np.where(overlap.trained, np.nan, observed), overlap


def with_groups(model: Predictor, people: Dataset, design: Design) -> tuple[Dataset, Design]:
    """If the study names no group, find the rows that are no evidence of their own."""
    if design.group or len(people.X) < MIN_SCORED:
        return people, design
    if (title := model.record.group) in people.table:
        sizes = people.table[title].value_counts()
        # Large groups are sites, and a few of them would leave no intervals.
        if len(sizes) < sizes.sum() == len(people.X) and sizes.median() <= MIN_JACKKNIFED:
            note = Note("groups_as_in_training", title=title)
            return replace(people, notes=(*people.notes, note)), replace(design, group=title)
    now = described(people, _first_column(model, people, _observed(model, people)), None)
    rows, (nearest, pairs) = np.arange(len(now)), neighbours(now, now)
    (stems,), is_plain = persons(now)
    names = [pd.factorize(stems)[0] if is_plain else None, shared_labels(now[PERSON])]
    links = [
        *(pd.Series(rows).groupby(each).transform("first") for each in names if each is not None),
        np.where((copies := same_scans(now, now)) < 0, rows, copies),
        np.where(pairs, nearest, rows),
    ]
    graph = sparse.coo_array(
        (np.ones(len(links) * len(rows)), (np.tile(rows, len(links)), np.concatenate(links))),
        shape=(len(rows), len(rows)),
    )
    count, groups = connected_components(graph.tocsr(), directed=False)
    if count == len(rows):
        return people, design
    note = Note("ids_stand_for_fewer", n_ids=len(rows), count=count)
    table = people.table.assign(**{SAME_PERSON: groups})
    people = replace(people, table=table, notes=(*people.notes, note))
    return people, replace(design, group=SAME_PERSON)


def with_outcomes(
    model: Predictor,
    people: Dataset,
    found: dict[str, np.ndarray],
    group: str | None,
    trained: np.ndarray,
) -> tuple[Scored | None, list[Note]]:
    """Pair outcomes with predictions, if enough new people have both, and say who has not."""
    outcome, observed = model.outcome, np.where(trained, np.nan, _observed(model, people))
    known, columns = ~np.isnan(observed[0] + found[model.record.model][0]), outcome.outcome_columns
    what = Note("outcome_values", columns=columns)
    if not known.any():  # which is no news for one or two new patients
        return None, [Note("nobody_to_score", what=what)] if (~trained).sum() >= MIN_SCORED else []
    if known.sum() < MIN_SCORED:
        return None, [Note("too_few_to_score", least=MIN_SCORED, what=what)]
    groups, notes = np.arange(len(known)), []
    if group:  # only those who are scored need one
        groups[known] = Dataset(people.X[known, :0], people.table[known]).codes(group)
    if lacking := (~known & ~trained).sum():
        notes.append(Note("people_not_scored", count=lacking, what=what))
    if len(set(groups[known])) < MIN_JACKKNIFED:
        notes.append(Note("too_few_for_jackknife", least=MIN_JACKKNIFED, group=group))
    predicted, nested = {name: values[None] for name, values in found.items()}, []
    if covariates := model.covariates:
        references = model.outputs[0].references.items()
        nested = [MEAN, *(name for name, c in references if set(c.names) <= set(covariates.names))]
    truth = outcome.family.observe(observed, outcome.baselines(people))
    battery = outcome.new_battery(people)
    return Scored(outcome, truth[None], predicted, groups, nested, battery), notes


def _first_column(model: Predictor, people: Dataset, truth: np.ndarray) -> np.ndarray:
    """Return what a table of predictions holds first, by which people are recognised."""
    return np.asarray(model.outcome.family.observe(truth, model.outcome.baselines(people))[0])


def _observed(model: Predictor, people: Dataset) -> np.ndarray:
    if set(model.outcome.outcome_columns) <= set(people.table):
        return model.outcome.observed(people)
    return np.full((len(model.outputs), len(people.table)), np.nan)
