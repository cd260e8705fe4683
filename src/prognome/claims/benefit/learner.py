"""The doubly robust learner of benefit (Kennedy 2020) in one fold, made of the study's models.

Nobody's benefit is observed. But what an outcome model leaves unexplained, with the sign of the
person's arm, equals their benefit on average. Any regression can learn from that *observed
benefit*. Random allocation makes this so however poor the outcome model is.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from prognome.claims.benefit.arms import Arms
from prognome.covariates.model import CovariateModel
from prognome.engine.fit import Detail, Fitted, Seen, fit, fold_outcomes
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.families.base import Family
from prognome.targets.filling import FoldOutcome

# The outcomes of `learn_arms`, in their order.
BENEFIT, OUTCOME = 0, 1


class Taught(NamedTuple):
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
    def of(cls, problem: Problem, fold: Fold, arms: Arms, seen: Seen) -> "Taught":
        """Work it out with the main model, which predicts each person without their outcome."""
        return cls.of_each(problem, fold, arms, _outcomes(problem, fold)[None], seen)[0]

    @classmethod
    def of_each(
        cls, problem: Problem, fold: Fold, arms: Arms, outcomes: np.ndarray, seen: Seen
    ) -> list["Taught"]:
        """Do so for each row of some outcomes, which are missing for the same people."""
        train = fold.train(problem.groups)
        people, n_train = np.r_[train, fold.test], len(train)
        known = np.flatnonzero(~np.isnan(outcomes[0, train]))
        effects = np.array([[arms.difference(each, train[known])] for each in outcomes])
        levelled = (outcomes - (arms.treated - arms.share) * effects)[:, people]
        standardised = [_standardised(each, n_train) for each in levelled]
        fitted = fit(_contained(problem), fold, standardised, seen=seen, holds_out=True)
        truth, held_out = (each[:, 0] for each in fitted.held_out)
        errors = levelled.copy()
        errors[:, n_train:] -= fitted.scores[:, 0]
        # Without a person, the training mean too lies further from them.
        errors[:, known] = (
            truth - held_out + (truth - truth.mean(axis=1)[:, None]) / (len(known) - 1)
        )
        benefits = effects + arms.weights[people] * errors
        return [cls(*each, n_train) for each in zip(benefits, levelled, strict=True)]

    @property
    def outcomes(self) -> list[FoldOutcome]:
        """The benefit and the outcome, as models learn them."""
        return [_standardised(values, self.n_train) for values in (self.benefit, self.outcome)]


def learn_arms(
    arms: Arms, problem: Problem, fold: Fold, given: np.ndarray, detail: Detail, seen: Seen
) -> FoldResult:
    """Let every model predict the benefit, the outcome, and the outcome under each of the arms."""
    family = problem.target.without_criteria().family
    outcomes = Taught.of(problem, fold, arms, seen).outcomes
    fitted = fit(problem, fold, outcomes, detail=detail, seen=seen, holds_out=bool(family.events))
    curves = arm_curves(fitted, arms, family).swapaxes(0, 1)
    before = problem.target.baselines_in(problem.battery[fold.test])
    by_arm = family.predict(curves, under_each_arm(fitted.scores, arms.share), before)[..., 0, :]
    predicted = np.concatenate([fitted.scores, by_arm])
    return FoldResult(fitted.truth[BENEFIT], predicted, explanations=fitted.explanations)


def under_each_arm(scores: ArrayLike, share: float) -> np.ndarray:
    """Turn a benefit and an outcome into one output under the control and under the treatment."""
    benefit, outcome = np.asarray(scores)
    return np.array([outcome - share * benefit, outcome + (1 - share) * benefit])[..., None, :]


def arm_curves(
    fitted: Fitted, arms: Arms, family: Family, *, is_personal: bool = True
) -> np.ndarray:
    """Calibrate, by model and arm, on each training person's held-out score in their own arm."""
    problem, rows = fitted.problem, fitted.measured
    if not family.events:
        return np.empty((1, 2, 0))
    benefit, outcome = fitted.held_out[1]
    if not is_personal:
        benefit = benefit[problem.all_models.index(MEAN)]
    battery, treated = problem.battery[rows], arms.treated[rows]
    held_out = (outcome + (treated - arms.share) * benefit)[:, None]
    return family.calibrate(held_out, battery.T[:1], problem.target.baselines_in(battery), treated)


def contests(problem: Problem) -> list[tuple[str, str]]:
    """Name each predictor of benefit that is tested, with the simpler one that it must add to."""
    covariate_model = problem.references.covariate_model
    pairs = [(problem.all_models[0], covariate_model)]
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


def learn_flipped(
    arms: Arms, problem: Problem, fold: Fold, signs: np.ndarray, detail: Detail, seen: Seen
) -> FoldResult:
    """Learn the benefit again in worlds where each contest's simpler predictor is the whole truth.

    What it leaves of each person's observed benefit takes their sign in a row of ``signs``. The
    result's two arrays are those of :func:`beyond`, each as contests by rows by test people.
    """
    lesson, train, found = Taught.of(problem, fold, arms, seen), fold.train(problem.groups), []
    known = ~np.isnan(lesson.benefit)
    n_known, signs = np.count_nonzero(known[: len(train)]), signs[:, np.r_[train, fold.test]]
    rows, plain = train[known[: len(train)]], _contained(problem)
    for contest in contests(problem):
        columns = problem.covariates.only(problem.references.columns[contest[1]])
        regression, values = CovariateModel(columns, rows, fold.test), lesson.benefit[known]
        ((_, terms, (line,)),) = regression.fit(values[:n_known, None], np.ones(n_known, bool))
        expected = np.full(len(known), np.nan)
        expected[known] = line.predict(terms.design)
        worlds = expected + signs * (lesson.benefit - expected)
        fitting = plain if contest[0] in plain.models else replace(plain, models={})
        fitted = fit(fitting, fold, [_standardised(each, len(train)) for each in worlds], seen=seen)
        found.append(beyond(fitted.truth, fitted.scores, fitting.all_models, contest))
    return FoldResult(*np.swapaxes(found, 0, 1)[:2])


def _outcomes(problem: Problem, fold: Fold) -> np.ndarray:
    """Return the outcome of a fold's people. Imputers know no arms, so none is imputed whole."""
    first = problem.main()
    if problem.target.n_parts == 1:
        first = replace(first, imputers={"complete": None})
    (outcome,) = fold_outcomes(first, fold, problem.battery[None])
    outcomes = np.full(len(problem.battery), np.nan)
    outcomes[fold.train(problem.groups)] = outcome.offset + outcome.scale * outcome.train
    outcomes[fold.test] = outcome.truth
    return np.where(problem.tested, outcomes, np.nan)


def _standardised(values: np.ndarray, n_train: int) -> FoldOutcome:
    """Standardise on the training people, who come first."""
    offset, scale = float(np.nanmean(values[:n_train])), float(np.nanstd(values[:n_train])) or 1.0
    train = (values[:n_train] - offset) / scale
    return FoldOutcome(train, values[n_train:], train[:, None], offset, scale)


def _contained(problem: Problem) -> Problem:
    """Keep the main model, and spare the reference models that it does not contain."""
    references = problem.references
    kept = {name: references.columns[name] for name in (MEAN, references.covariate_model)}
    return replace(problem.main(), references=replace(references, columns=kept))
