"""The front door of the engine."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from prognome.checks.extremes import refuse_gross_outcome
from prognome.claims.benefit.claim import Benefit
from prognome.claims.prognosis.claim import Prognosis
from prognome.claims.prognosis.second_looks import RAW_CHANGE
from prognome.data.dataset import Dataset
from prognome.data.faults import Fault, Faults
from prognome.engine.design import Design, require_few_outcomes
from prognome.engine.problem import Estimators, Imputers, Problem, problem_of_predictors
from prognome.engine.roles import inherit
from prognome.engine.runner import Runner
from prognome.engine.together import Part, run_together
from prognome.errors import InputError, listed
from prognome.inference.significance import correct_contrasts, correct_together
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.results.records import Significance
from prognome.tables.lesions.analysis import run_lesions
from prognome.targets.base import Target
from prognome.targets.catalogue import target_of_column
from prognome.targets.codes import refuse_categories, refuse_possible_codes


class Question(NamedTuple):
    """One outcome, and how to predict it."""

    models: Estimators
    target: Target
    imputers: Imputers
    design: Design


@overload
def evaluate(
    models: BaseEstimator | Estimators,
    dataset: Dataset | ArrayLike,
    target: Target | str | np.ndarray | pd.Series,
    *,
    imputers: Imputers = None,
    design: Design | None = None,
    runner: Runner | None = None,
) -> Evaluation: ...


@overload
def evaluate(
    models: BaseEstimator | Estimators,
    dataset: Dataset | ArrayLike,
    target: Sequence[Target | str] | pd.DataFrame,
    *,
    imputers: Imputers = None,
    design: Design | None = None,
    runner: Runner | None = None,
) -> Outcomes: ...


def evaluate(
    models: BaseEstimator | Estimators,
    dataset: Dataset | ArrayLike,
    target: Target | str | Sequence[Target | str] | ArrayLike,
    *,
    imputers: Imputers = None,
    design: Design | None = None,
    runner: Runner | None = None,
) -> Evaluation | Outcomes:
    """Cross-validate and test models, learning everything inside each training fold.

    Parameters
    ----------
    models : estimator, or mapping of name to estimator
        Any of scikit-learn's. The first, with the first imputer, is the main model.
    dataset : Dataset or array-like
        An array is people by features, or a stack of square matrices.
    target : Target, str, list of those, or array-like
        A column of the dataset's table, or an outcome such as ``ChangeTarget``. A list gives
        several. With an array for ``dataset``, give the scores themselves, a row per person.
    imputers : list of str, or mapping of name to imputer, optional
        From "complete", "mean", "pca" and "missforest"; or any scikit-learn imputers, with None
        for complete cases. By default "pca" with auxiliary scores or a latent outcome, and
        otherwise "complete".
    design : Design, optional
        Any role that it does not state, such as the site, is taken from the dataset's ``roles``.
    runner : Runner, optional

    Returns
    -------
    Evaluation, or Outcomes if there are several

    Examples
    --------
    >>> from prognome import RidgeCPM
    >>> X = np.random.default_rng(0).normal(size=(60, 45))
    >>> design = Design(folds=5, repeats=1, permutations=19)
    >>> evaluate(RidgeCPM(), X, 100 + 15 * X[:, 0], design=design).verdict.finding
    'supported'
    """
    if not isinstance(dataset, Dataset):
        dataset = _of_arrays(dataset, target)
        target = list(dataset.table.columns)
    given: list[Any] = list(target) if isinstance(target, list | tuple) else [target]
    if not given or not all(isinstance(each, Target | str) for each in given):
        raise InputError(
            'With a Dataset, the target is a column of its table, such as "age", or a list of them.'
        )
    require_few_outcomes(len(given))
    parts = [[each] if isinstance(each, str) else each.own_columns for each in given]
    scores = [name for each in given if isinstance(each, Target) for name in each.measures]
    dataset, design = inherit(dataset, design, parts, scores)
    targets = [
        each
        if isinstance(each, Target)
        else target_of_column(each, dataset, design.quantities, design.categories)
        for each in given
    ]
    questions = [Question(named(models), each, imputers, design) for each in targets]
    return answer(questions, dataset, runner or Runner())


def answer(
    questions: Sequence[Question], dataset: Dataset, runner: Runner
) -> Evaluation | Outcomes:
    """Evaluate some outcomes of one cohort. They share the work on its features."""
    claims = claims_of(questions, dataset)
    stages = [(each.problem, each.observed_stages, each.permuted_stages) for each in claims]
    run_together(runner, stages)
    run_lesions(runner, [each.lesions for each in claims])
    tests = [each.significance() for each in claims]
    pairs = list(zip(claims, tests, strict=True))
    second: list[Part] = [(each.problem, [], each.second_looks(test)) for each, test in pairs]
    run_together(runner, [part for part in second if part[2]])
    correct(pairs)
    results = [each.result(test, len(tests)) for each, test in pairs]
    return results[0] if len(results) == 1 else Outcomes(tuple(results))


def correct(pairs: Sequence[tuple[Prognosis, Significance | None]]) -> None:
    """Correct the outcomes' tests for each other, and add those of any raw changes."""
    tested = [(each, test) for each, test in pairs if test]
    correct_together(
        [test for _, test in tested], [each.problem.tested_metric for each, _ in tested]
    )
    for each, test in tested:
        correct_contrasts(test, each.problem.target.family.contrasts)
    raw = [(test, found) for each, test in tested if (found := each.second.raw_change())]
    correct_together([found for _, found in raw], [RAW_CHANGE] * len(raw))
    for test, found in raw:
        test.take(RAW_CHANGE, found, RAW_CHANGE)


def claims_of(questions: Sequence[Question], dataset: Dataset) -> list[Prognosis]:
    """Make every check, and fit nothing."""
    labels, first = [question.target.label for question in questions], None
    if repeated := sorted({label for label in labels if labels.count(label) > 1}):
        raise InputError(f"The outcomes list {listed(repeated)} more than once.")
    targets, shared = [question.target for question in questions], questions[0].design
    refuse_categories(targets, dataset, shared.categories)
    if len(targets) > 1:  # or each outcome would stop the study in turn
        refuse_possible_codes(targets, dataset, shared.quantities)
    measures = {name for target in targets for name in target.measures}
    claims, faults = [], Faults(dataset.excluded)
    for place, (models, target, imputers, design) in enumerate(questions):
        covariates = {*design.all_confounds, *design.predictors, *design.subgroups}
        of_others = measures - covariates
        design = replace(
            design,
            categories=_without(design.categories, of_others - {*target.outcome_columns}),
            quantities=_without(design.quantities, of_others - {*target.measures}),
            learning_curve=design.learning_curve and not place,
        )
        with faults.noting(), _naming(target.label if len(questions) > 1 else None):
            if faults.found and not first:  # the cohort's own faults need not be found again
                refuse_gross_outcome(dataset, target, design.accept_extremes)
                continue
            claim = Benefit if design.arm else Prognosis
            if design.predictors and not dataset.X.shape[1]:
                tested = claim.target_without_brain(target, design)
                problem = problem_of_predictors(models, dataset, tested, imputers, design)
            else:
                problem = Problem.of(models, dataset, target, imputers, design, cohort_of=first)
                first = first or problem
            claims.append(claim(problem, [each for each in targets if each is not target]))
    with faults:
        return claims


def _without(names: Sequence[str], others: set[str]) -> list[str]:
    return [name for name in names if name not in others]


@contextmanager
def _naming(outcome: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if outcome is None or outcome in str(error):
            raise
        raise Fault.like(error, f"For the outcome {outcome}: ") from error


def _of_arrays(X: ArrayLike, y: object) -> Dataset:
    """Join features and scores row by row. If both are labelled, the labels must agree."""
    if isinstance(y, Target | str) or np.ndim(np.asarray(y)) not in (1, 2):
        raise InputError(
            "With an array of features, the target must be the scores themselves, a row per "
            "person. To name a column instead, give Dataset(X, table)."
        )
    table = pd.DataFrame(y)
    if not all(isinstance(name, str) for name in table):
        table.columns = (
            [f"y{n}" for n in range(1, table.shape[1] + 1)] if table.shape[1] > 1 else ["y"]
        )
    rows = [each.index for each in (X, y) if isinstance(each, pd.Series | pd.DataFrame)]
    if len(rows) == 2 and len(rows[0]) == len(rows[1]) and not rows[0].equals(rows[1]):
        raise InputError("The rows of X and y have different labels, or are in another order.")
    if isinstance(X, pd.DataFrame) and len(X) == len(table):
        X = X.set_axis(table.index)
    return Dataset(X, table, roles={})


def named(models: BaseEstimator | Estimators) -> Estimators:
    """Name a lone model after its class."""
    return dict(models) if isinstance(models, Mapping) else {type(models).__name__: models}
