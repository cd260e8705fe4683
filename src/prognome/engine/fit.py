"""The one fit, which serves a fold, a trial and the saved model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from prognome.covariates.model import CovariateModel, Fit, Terms, image_weight
from prognome.data.partition import alike, deal
from prognome.engine.fold_result import Explanation
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.imputers.catalogue import Imputer
from prognome.models.base import Model, Predictions, Request
from prognome.models.formula import Formula
from prognome.prepare.step import Cohort
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import stream
from prognome.targets.filling import FoldOutcome
from prognome.text.notes import Note

MIN_TRAINED = 3
INNER_FOLDS = 4
# A covariate is far beyond a range if it passes an end by this share of the range.
FAR_BEYOND = 0.25
# Training sets without covariates, by their people. Outcomes share them, and so do outcomes whose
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
    model = problem.adjusting(train)
    expected, numbers = model.expected(np.hstack(batteries)), model.numbers
    if (has_target := problem.target.testable(batteries[0])).any():
        low, high = numbers[has_target].min(axis=0), numbers[has_target].max(axis=0)
        beyond = np.maximum(low - numbers, numbers - high) > FAR_BEYOND * (high - low)
        expected[beyond.any(axis=1)] = np.nan
    return np.split(expected, len(batteries), axis=1)


def fold_outcomes(
    problem: Problem, fold: Fold, batteries: np.ndarray, tested: np.ndarray | None = None
) -> list[FoldOutcome]:
    """Return the outcomes by battery, then by imputer, then by output.

    ``tested`` stands in for the battery of the fold's test people.
    """
    train, imputers = fold.train(problem.groups), seeded_imputers(problem, fold)
    expected, outcomes = expected_scores(problem, train, list(batteries[:, train])), []
    for battery, known in zip(batteries, expected, strict=True):
        test = battery[fold.test] if tested is None else tested
        outcomes += problem.target.prepare(battery[train], test, imputers, known)
    truth = np.array([each.train for each in outcomes])
    if (learned := problem.target.family.learned(truth, partial(problem.adjusting, train))) is None:
        return outcomes
    pairs = zip(outcomes, learned, strict=True)
    return [replace(each, train=y, scores=None, known=each.train) for each, y in pairs]


class Batch(NamedTuple):
    """Outcomes, by their numbers, on which the same people train, and the same were measured."""

    numbers: np.ndarray
    rows: np.ndarray
    measured: np.ndarray
    Y: np.ndarray
    batteries: list[np.ndarray]

    def only(self, columns: list[int]) -> "Batch":
        """Keep some of the outcomes."""
        kept = [self.batteries[column] for column in columns]
        return self._replace(numbers=self.numbers[columns], Y=self.Y[:, columns], batteries=kept)


def _batches(train: np.ndarray, outcomes: Sequence[FoldOutcome], n_apart: int) -> Iterator[Batch]:
    """Yield the batches that have people enough to be fitted.

    A model explains only a batch's first outcome, so the first ``n_apart`` each lead one.
    """
    for numbers in alike(
        (np.isnan(each.train).tobytes(), each.measured.tobytes(), number * (number < n_apart))
        for number, each in enumerate(outcomes)
    ):
        trains = ~np.isnan(outcomes[numbers[0]].train)
        if (measured := outcomes[numbers[0]].measured[trains]).sum() >= MIN_TRAINED:
            Y = np.column_stack([outcomes[number].train[trains] for number in numbers])
            batteries = [outcomes[number].battery[trains] for number in numbers]
            yield Batch(np.array(numbers), train[trains], measured, Y, batteries)


class Regressed(NamedTuple):
    """One reference model, fitted to those outcomes of a batch that took the same terms."""

    name: str
    batch: Batch
    regression: CovariateModel
    terms: Terms
    fits: list[Fit]


class Lesson:
    """What the covariate model leaves of some outcomes, which is what the models learn."""

    def __init__(self, fitted: "Fitted", covariates: Regressed) -> None:
        self.fitted, self.batch, terms = fitted, covariates.batch, covariates.terms
        problem, rows, test = fitted.problem, self.batch.rows, fitted.fold.test
        columns = np.zeros((len(problem.groups), terms.design.shape[1]))
        columns[np.concatenate([rows, test])] = terms.design
        self.training = TrainingSet(
            Cohort(problem.features, columns, problem.step_columns),
            rows,
            groups=problem.groups[rows],
            steps=problem.steps,
            unadjusted=fitted.seen.get(rows.tobytes()),
        )
        fitted.seen[rows.tobytes()] = self.training.unadjusted
        # Without missing scores all imputers give one outcome, which is then fitted once.
        pairs = zip(self.batch.Y.T, self.batch.batteries, strict=True)
        twins = alike((y.tobytes(), battery.tobytes()) for y, battery in pairs)
        self.distinct = self.batch.only([same[0] for same in twins])
        self._copies = np.empty(len(self.batch.numbers), dtype=int)
        for place, same in enumerate(twins):
            self._copies[same] = place
        self.residuals = self.training.residuals(self.distinct.Y)
        self._centres = self.residuals[self.batch.measured].mean(axis=0)[:, None]
        self._weights: ArrayLike = 1.0
        if problem.references.adjusted:
            design = terms.design[terms.n_train :]
            self._weights = [
                image_weight(design, terms.rotation, fit.covariance) for fit in covariates.fits
            ]

    def request(self, model: Model) -> Request:
        """Ask a model to learn this, and to predict the fold's test people."""
        fold = self.fitted.fold
        given = self.training, self.residuals, self.distinct.batteries, fold.test
        return Request(seeded(model, fold.seed), *given)

    def formula(self, model: Model, mean: float) -> Formula:
        """Fit a model to the first outcome, and return what it adds to a mean."""
        model, training, Y, batteries, _ = self.request(model)
        first = next(model.fit_outcomes(training, Y, batteries))
        return first.formula().scaled(1, mean - self._centres[0, 0])

    def added(self, found: Predictions) -> np.ndarray:
        """Return what a model adds to the test people's predictions, for each outcome."""
        return np.asarray(self._weights * (found.values - self._centres)[self._copies])

    def held_out(self, model: Model, found: Predictions) -> np.ndarray:
        """Return the same for each measured training person, from a fit that lacks them."""
        added = self._by_inner_folds(model) if found.held_out is None else found.held_out
        if added.shape[1] == len(self.batch.measured):  # a battery model gives only the measured
            added = added[:, self.batch.measured]
        return np.asarray(added[self._copies])

    def explanation(self, found: Predictions, *, with_pattern: bool) -> Explanation:
        """Say what a model of the batch's first outcome used."""
        (selections, predicted), training = found.explain(), self.training
        strengths: dict[str, np.ndarray] = {
            sign: training.weigh(
                np.bincount(selections[sign], minlength=training.n_features) > 0,
                self.fitted.fold.test,
            )
            for sign in ("positive", "negative")
            if sign in selections
        }
        contrast = self._contrast(predicted) if with_pattern else None
        return Explanation(selections, contrast, found.choices or {}, strengths)

    def _contrast(self, predicted: np.ndarray) -> np.ndarray:
        centred = self.training.residuals(predicted) - predicted.mean()
        contrast = np.zeros(len(self.training.features.values))
        if centred.std() > 1e-10 * np.abs(predicted).max():
            contrast[self.batch.rows] = centred / (centred.std() * len(centred))
        return np.asarray(contrast * np.sign(self.fitted.outcomes[0].scale))

    def _by_inner_folds(self, model: Model) -> np.ndarray:
        (model, training, Y, batteries, _), seed = self.request(model), self.fitted.fold.seed
        parts, added = deal(training.groups, INNER_FOLDS, stream(seed, "calibration")), 0 * Y.T
        for out in (parts == part for part in np.unique(parts)):
            rest = training.subset(~out)
            if rest.n_people >= rest.covariates.shape[1] + MIN_TRAINED:
                kept = rest.residuals(Y[~out]), [battery[~out] for battery in batteries]
                found = model.predict_outcomes(rest, *kept, training.rows[out])
                added[:, out] = found.values - Y[~out].mean(axis=0)[:, None]
        return added


class Fitted:
    """The reference models of some outcomes in one fold. :func:`learn` adds the models to them.

    With ``holds_out``, each measured training person also gets a score from fits that lack them.
    A category's level that fewer than ``fewest`` people have gets no effect of its own.
    """

    def __init__(
        self,
        problem: Problem,
        fold: Fold,
        outcomes: Sequence[FoldOutcome],
        detail: Detail = Detail.NONE,
        seen: Seen | None = None,
        *,
        holds_out: bool = False,
        fewest: int = 1,
    ) -> None:
        self.problem, self.fold, self.outcomes, self._detail = problem, fold, outcomes, detail
        self.seen: Seen = {} if seen is None else seen
        self.notes: set[tuple[str, str]] = set()
        self.explanations: dict[str, Explanation] = {}
        self.references: list[Regressed] = []
        shape = len(outcomes), len(problem.all_models)
        self._scores = np.full((*shape, len(fold.test)), np.nan)
        self._leads = np.zeros((*shape, holds_out * np.count_nonzero(outcomes[0].measured)))
        self._n_explained = len(problem.target.family.outputs) if detail > Detail.NONE else 0
        for batch in _batches(fold.train(problem.groups), outcomes, self._n_explained):
            for name, columns in problem.references.columns.items():
                model = CovariateModel(
                    problem.covariates.only(columns), batch.rows, fold.test, fewest
                )
                for some, terms, fits in model.fit(batch.Y, batch.measured):
                    self._add_reference(Regressed(name, batch.only(some), model, terms, fits))
            for name in problem.adjusted.unseen(batch.rows, fold.test):
                self.notes.add(("", Note("new_level", column=name)))

    @property
    def truth(self) -> np.ndarray:
        """What the test people had, outcomes by people."""
        return np.array([each.truth for each in self.outcomes])

    @property
    def scores(self) -> np.ndarray:
        """What was predicted for them, outcomes by models by people, in the units of the truth."""
        return self._in_units(self._scores)

    @property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The same two arrays for the measured training people, each with an axis of models."""
        learned = np.array([each.train[each.measured] for each in self.outcomes])[:, None]
        truth = self._in_units(learned)
        if self.outcomes[0].known is not None:
            truth = np.array([each.known for each in self.outcomes])[
                :, None, self.outcomes[0].measured
            ]
        return truth, self._in_units(learned.mean(axis=-1, keepdims=True) + self._leads)

    @property
    def measured(self) -> np.ndarray:
        """Those people's rows."""
        return np.asarray(self.fold.train(self.problem.groups)[self.outcomes[0].measured])

    def lessons(self) -> Iterator[Lesson]:
        """Yield them one by one, since each may hold a copy of the features."""
        problem = self.problem
        for each in self.references if problem.models else ():
            if each.name == problem.references.covariate_model and has_room(each.terms):
                lesson = Lesson(self, each)
                self.notes.update(("", note) for note in lesson.training.fallbacks(self.fold.test))
                yield lesson

    def add_model(self, name: str, lesson: Lesson, found: Predictions) -> None:
        """Add what a model learned of a lesson to the covariate model's part."""
        cells = lesson.batch.numbers, self.problem.all_models.index(name)
        self._scores[cells] += lesson.added(found)
        names, first = self.problem.explained(name), lesson.batch.numbers[0]
        self.notes.update((f"the model {names[first % len(names)]}", note) for note in found.notes)
        if self._leads.size and (found.held_out is not None or self._detail > Detail.ROUGH):
            self._leads[cells] += lesson.held_out(self.problem.models[name], found)
        if first < self._n_explained:
            explanation = lesson.explanation(found, with_pattern=self._detail is Detail.PATTERNS)
            self.explanations[names[first]] = explanation

    def _add_reference(self, reference: Regressed) -> None:
        (name, batch, _, terms, fits), problem = reference, self.problem
        models = problem.models if name == problem.references.covariate_model else {}
        cells = np.ix_(
            batch.numbers, np.array([*range(len(models)), problem.all_models.index(name)])
        )
        train, test = np.split(terms.design, [terms.n_train])
        self._scores[cells] = np.array([fit.predict(test) for fit in fits])[:, None]
        if self._leads.size and name != MEAN:
            measured = repeat(train[batch.measured]), batch.Y[batch.measured].T
            self._leads[cells] = np.array(list(map(Fit.held_out_lead, fits, *measured)))[:, None]
        if not has_room(terms):
            self.notes.update((f"the model {each}", Note("no_room")) for each in models)
        self.references.append(reference)

    def _in_units(self, values: np.ndarray) -> np.ndarray:
        offsets, scales = np.transpose([(each.offset, each.scale) for each in self.outcomes])
        return np.asarray(offsets[:, None, None] + scales[:, None, None] * values)


def learn(*folds: Fitted) -> None:
    """Fit the models in some folds of one problem. Each model is given them all at once."""
    lessons = (lesson for fitted in folds for lesson in fitted.lessons())
    for some in [list(lessons)] if folds[1:] else ([lesson] for lesson in lessons):
        for name, model in folds[0].problem.models.items():
            found = model.predict_requests([lesson.request(model) for lesson in some])
            for lesson, each in zip(some, found, strict=True):
                lesson.fitted.add_model(name, lesson, each)


def fit(problem: Problem, fold: Fold, outcomes: Sequence[FoldOutcome], **options: Any) -> Fitted:
    """Fit the reference models and the models in one fold, with the options of :class:`Fitted`."""
    learn(fitted := Fitted(problem, fold, outcomes, **options))
    return fitted


def has_room(terms: Terms) -> bool:
    """Tell whether the covariates leave enough people's worth of data to learn from the images."""
    return bool(terms.n_train >= terms.rotation.shape[1] + MIN_TRAINED)
