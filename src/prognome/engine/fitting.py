"""Fit the reference models and the models to a batch of responses in one fold, and predict."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import repeat
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone

from prognome.covariates.model import CovariateModel, Fit, Terms, image_weight
from prognome.data.partition import alike, deal
from prognome.engine.fold_result import Explanation, FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.imputers.catalogue import Imputer
from prognome.models.base import Model
from prognome.prepare.step import Cohort
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import stream
from prognome.targets.records import FoldOutcome

MIN_TRAINED = 3
INNER_FOLDS = 4
# A covariate is far beyond a range if it passes an end by this share of the range.
FAR_BEYOND = 0.25
NO_ROOM = "there were as many clinical predictors as training people, so the images were not used"
# Training sets without covariates, by their people. Outcomes share them, and so do responses whose
# covariates differ in their curves.
Seen = dict[bytes, TrainingSet]


class Detail(IntEnum):
    """How much a fold tells of what its models used.

    A ``ROUGH`` fold also runs no inner folds. A model that needs them for its chances then gets the
    curve of the comparator that it contains.
    """

    ROUGH, NONE, SELECTIONS, PATTERNS = range(-1, 3)


def seeded(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """Copy an estimator, and seed every ``random_state`` in it that the user left open."""
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def seeded_imputers(problem: Problem, fold: Fold) -> list[Imputer]:
    """Return the problem's imputers, seeded for one fold."""
    return [
        None if imputer is None else seeded(imputer, fold.seed)
        for imputer in problem.imputers.values()
    ]


def expected_scores(
    problem: Problem, train: np.ndarray, batteries: Sequence[np.ndarray]
) -> Sequence[np.ndarray | float]:
    """Return what the covariates predict of each training battery, if an imputer will need it.

    It is NaN for people who are unlike any who have the target, such as adults among children.
    """
    has_gaps = np.isnan(np.asarray(batteries)[..., : problem.target.n_parts]).any()
    if not (problem.references.adjusted and problem.imputes and has_gaps):
        return [0.0] * len(batteries)
    model = CovariateModel(problem.adjusted, train, train[:0])
    expected, numbers = model.expected(np.hstack(batteries)), model.numbers
    if (has_target := problem.target.testable(batteries[0])).any():
        low, high = numbers[has_target].min(axis=0), numbers[has_target].max(axis=0)
        beyond = np.maximum(low - numbers, numbers - high) > FAR_BEYOND * (high - low)
        expected[beyond.any(axis=1)] = np.nan
    return np.split(expected, len(batteries), axis=1)


def fold_responses(problem: Problem, fold: Fold, batteries: np.ndarray) -> list[FoldOutcome]:
    """Return the responses by battery, then by imputer, then by output."""
    train, imputers = fold.train(problem.groups), seeded_imputers(problem, fold)
    expected = expected_scores(problem, train, list(batteries[:, train]))
    return [
        target
        for battery, known in zip(batteries, expected, strict=True)
        for target in problem.target.prepare(battery[train], battery[fold.test], imputers, known)
    ]


class Batch(NamedTuple):
    """Responses, by their numbers, on which the same people train, and the same were measured."""

    numbers: np.ndarray
    rows: np.ndarray
    measured: np.ndarray
    Y: np.ndarray
    batteries: list[np.ndarray]

    def only(self, columns: list[int]) -> "Batch":
        """Keep some of the responses."""
        kept = [self.batteries[column] for column in columns]
        return self._replace(numbers=self.numbers[columns], Y=self.Y[:, columns], batteries=kept)

    def training_set(
        self,
        problem: Problem,
        terms: Terms,
        others: np.ndarray,
        unadjusted: TrainingSet | None = None,
    ) -> TrainingSet:
        """Return its people's features, to be freed of some terms that ``others`` have too."""
        covariates = np.zeros((len(problem.groups), terms.design.shape[1]))
        covariates[np.concatenate([self.rows, others])] = terms.design
        cohort, groups = Cohort(problem.features, covariates, problem.step_columns), problem.groups
        return TrainingSet(
            cohort, self.rows, groups=groups[self.rows], steps=problem.steps, unadjusted=unadjusted
        )


def batches(train: np.ndarray, responses: Sequence[FoldOutcome]) -> Iterator[Batch]:
    """Yield the batches that have people enough to be fitted."""
    for numbers in alike((np.isnan(r.train).tobytes(), r.measured.tobytes()) for r in responses):
        trains = ~np.isnan(responses[numbers[0]].train)
        if (measured := responses[numbers[0]].measured[trains]).sum() >= MIN_TRAINED:
            Y = np.column_stack([responses[number].train[trains] for number in numbers])
            batteries = [responses[number].battery[trains] for number in numbers]
            yield Batch(np.array(numbers), train[trains], measured, Y, batteries)


def fit_fold(
    problem: Problem,
    fold: Fold,
    responses: Sequence[FoldOutcome],
    detail: Detail = Detail.NONE,
    seen: Seen | None = None,
    *,
    with_leads: bool = False,
) -> FoldResult:
    """Fit and predict. Responses with the same training people share their feature work."""
    shape = (len(responses), len(problem.all_models), len(fold.test))
    result = FoldResult(np.array([each.truth for each in responses]), np.full(shape, np.nan))
    if problem.target.is_calibrated or with_leads:
        result.leads = np.zeros((*shape[:2], np.count_nonzero(responses[0].measured)))
    for batch in batches(fold.train(problem.groups), responses):
        _fit_batch(problem, fold, batch, result, detail, {} if seen is None else seen)
    offsets, scales = np.transpose([(each.offset, each.scale) for each in responses])[
        ..., None, None
    ]
    result.predicted = offsets + scales * result.predicted
    for explanation in result.explanations.values():
        if explanation.contrast is not None:
            explanation.contrast[:] *= np.sign(responses[0].scale)
    return result


def _fit_batch(
    problem: Problem, fold: Fold, batch: Batch, result: FoldResult, detail: Detail, seen: Seen
) -> None:
    """Fill in each reference, which learns from measured targets only, and then the models."""
    people = batch.rows.tobytes()
    for name, columns in problem.references.columns.items():
        model = CovariateModel(problem.covariates.only(columns), batch.rows, fold.test)
        is_contained = name == problem.references.covariate_model
        places = [
            *range(len(problem.models) if is_contained else 0),
            problem.all_models.index(name),
        ]
        for some, terms, fits in model.fit(batch.Y, batch.measured):
            train, test = np.split(terms.design, [terms.n_train])
            cells = np.ix_(batch.numbers[some], np.array(places))
            result.predicted[cells] = np.array([fit.predict(test) for fit in fits])[:, None]
            if result.leads.size and columns:
                measured = repeat(train[batch.measured]), batch.Y[batch.measured].T[some]
                leads = map(Fit.held_out_lead, fits, *measured)
                result.leads[cells] = np.array(list(leads))[:, None]
            if is_contained and not has_room(terms):
                result.notes.update((each, NO_ROOM) for each in problem.models)
            elif is_contained and problem.models:
                training = batch.training_set(problem, terms, fold.test, seen.get(people))
                seen[people] = training.unadjusted
                result.notes.update(training.fallbacks(fold.test))
                weights = (
                    [image_weight(test, terms.rotation, fit.covariance) for fit in fits]
                    if columns
                    else [np.ones(1)] * len(fits)
                )
                _add_images(
                    problem, fold, batch.only(some), training, np.array(weights), result, detail
                )
    for name in problem.adjusted.unseen(batch.rows, fold.test):
        note = f"a level of '{name}' was new to training, so the average effect was used"
        result.notes.add((problem.references.covariate_model, note))


def _add_images(
    problem: Problem,
    fold: Fold,
    batch: Batch,
    training: TrainingSet,
    weights: np.ndarray,
    result: FoldResult,
    detail: Detail,
) -> None:
    """Let each model learn what the covariates leave unexplained, and add that to their part."""
    # Without gaps all imputers give one response, which is then fitted once.
    twins = alike(
        (y.tobytes(), b.tobytes()) for y, b in zip(batch.Y.T, batch.batteries, strict=True)
    )
    distinct, copies = batch.only([columns[0] for columns in twins]), list(map(len, twins))
    residuals, order = training.residuals(distinct.Y), np.concatenate(twins)
    centres, numbers = residuals[batch.measured].mean(axis=0)[:, None], batch.numbers[order]
    for place, (name, model) in enumerate(problem.models.items()):
        model = seeded(model, fold.seed)
        found = model.predict_outcomes(training, residuals, distinct.batteries, fold.test)
        added = (found.values - centres).repeat(copies, axis=0)
        result.predicted[numbers, place] += weights[order] * added
        result.notes.update((name, note) for note in found.notes)
        if result.leads.size and (found.held_out is not None or detail > Detail.ROUGH):
            held_out = found.held_out
            if held_out is None:
                held_out = _held_out(model, training, residuals, distinct.batteries, fold.seed)
            if held_out.shape[1] == len(batch.measured):  # a battery model gives only the measured
                held_out = held_out[:, batch.measured]
            result.leads[numbers, place] += held_out.repeat(copies, axis=0)
        if detail > Detail.NONE and numbers[0] == 0:
            selections, fitted = found.explain()
            contrast = _contrast(fitted, training) if detail is Detail.PATTERNS else None
            strengths = _strengths(selections, training, fold.test)
            choices = found.choices or {}
            result.explanations[name] = Explanation(selections, contrast, choices, strengths)


def _strengths(
    selections: dict[str, np.ndarray], training: TrainingSet, people: np.ndarray
) -> dict[str, np.ndarray]:
    """Sum some people's prepared features over each network of a summed-edge model."""
    return {
        sign: training.weigh(
            np.bincount(selections[sign], minlength=training.n_features) > 0, people
        )
        for sign in ("positive", "negative")
        if sign in selections
    }


def _held_out(
    model: Model, training: TrainingSet, Y: np.ndarray, batteries: Sequence[np.ndarray], seed: int
) -> np.ndarray:
    """Return what a model adds to each training person's prediction, from inner folds."""
    parts, added = deal(training.groups, INNER_FOLDS, stream(seed, "calibration")), 0 * Y.T
    for out in (parts == part for part in np.unique(parts)):
        rest = training.subset(~out)
        if rest.n_people >= rest.covariates.shape[1] + MIN_TRAINED:
            kept = [battery[~out] for battery in batteries]
            found = model.predict_outcomes(rest, rest.residuals(Y[~out]), kept, training.rows[out])
            added[:, out] = found.values - Y[~out].mean(axis=0)[:, None]
    return added


def has_room(terms: Terms) -> bool:
    """Tell whether the covariates leave enough people's worth of data to learn from the images."""
    return bool(terms.n_train >= terms.rotation.shape[1] + MIN_TRAINED)


def _contrast(predicted: np.ndarray, training: TrainingSet) -> np.ndarray:
    centred = training.residuals(predicted) - predicted.mean()
    contrast = np.zeros(len(training.features.values))
    if centred.std() > 1e-10 * np.abs(predicted).max():
        contrast[training.rows] = centred / (centred.std() * len(centred))
    return contrast
