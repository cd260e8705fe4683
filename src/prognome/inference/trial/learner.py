"""The doubly robust learner of benefit (Kennedy 2020) in one fold, made of the study's models.

Nobody's benefit is observed. But what an outcome model leaves unexplained, with the sign of the
person's arm, equals their benefit on average. Any regression can learn from that *observed
benefit*. Random allocation makes this so however poor the outcome model is.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prognome.covariates.model import CovariateModel
from prognome.engine.fitting import Detail, Seen, fit_fold, fold_responses
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.inference.trial.arms import Arms
from prognome.targets.base import Target
from prognome.targets.chances import chances
from prognome.targets.classes import class_curves
from prognome.targets.measure import MeasureTarget
from prognome.targets.records import FoldOutcome

# The responses of `fit_arms`, in their order.
BENEFIT, OUTCOME = 0, 1


class Lesson(NamedTuple):
    """What is learned in one fold, for its training people and then for its test people.

    Attributes
    ----------
    benefit : ndarray
        The observed benefit.
    outcome : ndarray
        The outcome, less the part that the arms' average difference explains.
    n_train : int
    """

    benefit: np.ndarray
    outcome: np.ndarray
    n_train: int

    @classmethod
    def of(cls, problem: Problem, fold: Fold, arms: Arms, seen: Seen) -> "Lesson":
        """Work it out with the main model, which predicts each person without their outcome."""
        return cls.of_each(problem, fold, arms, _outcomes(problem, fold)[None], seen)[0]

    @classmethod
    def of_each(
        cls, problem: Problem, fold: Fold, arms: Arms, outcomes: np.ndarray, seen: Seen
    ) -> list["Lesson"]:
        """Do so for each row of some outcomes, which all have the same gaps."""
        train = fold.train(problem.groups)
        people, n_train = np.r_[train, fold.test], len(train)
        known = np.flatnonzero(~np.isnan(outcomes[0, train]))
        effects = np.array([[arms.difference(each, train[known])] for each in outcomes])
        levelled = (outcomes - (arms.treated - arms.share) * effects)[:, people]
        responses = [_response(each, n_train) for each in levelled]
        fitted = fit_fold(_plain(problem.main()), fold, responses, seen=seen, with_leads=True)
        errors = levelled.copy()
        errors[:, n_train:] -= fitted.predicted[:, 0]
        for row, response, leads in zip(errors, responses, fitted.leads[:, 0], strict=True):
            row[known] = response.scale * (response.train[known] / (1 - 1 / len(known)) - leads)
        benefits = effects + arms.weights[people] * errors
        return [cls(*each, n_train) for each in zip(benefits, levelled, strict=True)]

    @property
    def responses(self) -> list[FoldOutcome]:
        """The benefit and the outcome, as models learn them."""
        return [_response(values, self.n_train) for values in (self.benefit, self.outcome)]


def fit_arms(problem: Problem, fold: Fold, arms: Arms, detail: Detail) -> FoldResult:
    """Let every model and reference model predict the test people's benefit and outcome.

    For classes, the result's ``chances`` are arms by models by test people.
    """
    seen: Seen = {}
    responses, target = Lesson.of(problem, fold, arms, seen).responses, problem.target
    plain = replace(problem, target=MeasureTarget(""))
    result = fit_fold(plain, fold, responses, detail, seen, with_leads=target.is_class)
    if target.is_class:
        (curves,) = arm_curves(problem, fold, arms, responses, result.leads)
        benefit, outcome = result.predicted
        scores = under_each_arm(outcome, benefit, arms.share, target, np.zeros(1))
        result.chances, result.leads = chances(curves.swapaxes(0, 1), scores), np.empty(0)
    return result


def under_each_arm(
    outcome: np.ndarray, benefit: np.ndarray, share: float, target: Target, before: np.ndarray
) -> np.ndarray:
    """Return the outcomes under the control and under the treatment, along a new first axis.

    For classes these are scores, which :func:`arm_curves` turn into chances.
    """
    both = np.array([outcome - share * benefit, outcome + (1 - share) * benefit])
    return target.on_scale(both, before)


def arm_curves(
    problem: Problem, fold: Fold, arms: Arms, responses: Sequence[FoldOutcome], leads: np.ndarray
) -> list[np.ndarray]:
    """Calibrate on what was predicted for each training person, without them, in their own arm.

    ``leads`` are those of a lesson's responses. The class, or else each criterion, gets curves by
    model and arm.
    """
    target, rows = problem.target, fold.train(problem.groups)[responses[BENEFIT].measured]
    battery, treated = problem.battery[rows], arms.treated[rows]
    observed, before = battery[:, 0], target.baselines_in(battery)
    benefit, outcome = (r.offset + r.scale * each for r, each in zip(responses, leads, strict=True))
    held_out = target.on_scale(outcome + (treated - arms.share) * benefit, before)
    if target.is_class:
        return [class_curves(held_out, observed, treated)]
    return [each.fit_curve(held_out, observed, before, treated) for each in target.criteria]


def contests(problem: Problem) -> list[tuple[str, str]]:
    """Name each predictor of benefit that is tested, with the simpler one that it must add to."""
    covariate_model, pairs = (
        problem.references.covariate_model,
        [(problem.all_models[0], problem.references.covariate_model)],
    )
    tells_people_apart = set(problem.references.adjusted) - set(problem.references.sites)
    return [*pairs, (covariate_model, MEAN)] if tells_people_apart else pairs


def beyond(
    truth: np.ndarray, predicted: np.ndarray, names: Sequence[str], contest: tuple[str, str]
) -> np.ndarray:
    """Return what the simpler predictor leaves of the benefit, and what the other adds to it.

    ``predicted`` ends in (names, people).
    """
    fuller, simpler = (predicted[..., names.index(name), :] for name in contest)
    # What a model that learned nothing adds is rounding error.
    added = np.where(np.abs(fuller - simpler) < 1e-9 * np.abs(truth).max(), 0, fuller - simpler)
    return np.array([truth - simpler, added])


def fit_flipped(problem: Problem, fold: Fold, arms: Arms, signs: np.ndarray) -> FoldResult:
    """Learn the benefit again in worlds where each contest's simpler predictor is the whole truth.

    What it leaves of each person's observed benefit takes their sign in a row of ``signs``. The
    result's two arrays are those of :func:`beyond`, each as contests by rows by test people.
    """
    seen: Seen = {}
    lesson, train, found = Lesson.of(problem, fold, arms, seen), fold.train(problem.groups), []
    known = ~np.isnan(lesson.benefit)
    n_known, signs = np.count_nonzero(known[: len(train)]), signs[:, np.r_[train, fold.test]]
    rows, plain = train[known[: len(train)]], _plain(problem.main())
    for contest in contests(problem):
        columns = problem.covariates.only(problem.references.columns[contest[1]])
        regression, values = CovariateModel(columns, rows, fold.test), lesson.benefit[known]
        ((_, terms, (fit,)),) = regression.fit(values[:n_known, None], np.ones(n_known, bool))
        expected = np.full(len(known), np.nan)
        expected[known] = fit.predict(terms.design)
        worlds = expected + signs * (lesson.benefit - expected)
        fitting = plain if contest[0] in plain.models else replace(plain, models={})
        result = fit_fold(
            fitting, fold, [_response(each, len(train)) for each in worlds], seen=seen
        )
        found.append(beyond(result.truth, result.predicted, fitting.all_models, contest))
    return FoldResult(*np.swapaxes(found, 0, 1)[:2])


def _outcomes(problem: Problem, fold: Fold) -> np.ndarray:
    """Return the outcome of a fold's people. Imputers know no arms, so none is imputed whole."""
    first = problem.main()
    if problem.target.n_parts == 1:
        first = replace(first, imputers={"complete": None})
    (response,) = fold_responses(first, fold, problem.battery[None])
    outcomes = np.full(len(problem.battery), np.nan)
    outcomes[fold.train(problem.groups)] = response.offset + response.scale * response.train
    outcomes[fold.test] = response.truth
    return np.where(problem.tested, outcomes, np.nan)


def _response(values: np.ndarray, n_train: int) -> FoldOutcome:
    """Standardise on the training people, who come first."""
    offset, scale = float(np.nanmean(values[:n_train])), float(np.nanstd(values[:n_train])) or 1.0
    train = (values[:n_train] - offset) / scale
    return FoldOutcome(train, values[n_train:], train[:, None], offset, scale)


def _plain(problem: Problem) -> Problem:
    """Treat the responses as plain numbers, and spare the references that no model contains."""
    references = problem.references
    kept = {name: references.columns[name] for name in (MEAN, references.covariate_model)}
    return replace(problem, target=MeasureTarget(""), references=replace(references, columns=kept))
