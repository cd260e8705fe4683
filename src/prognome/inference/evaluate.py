"""The front door of the engine."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from prognome.data.dataset import Dataset
from prognome.engine.design import Design
from prognome.engine.folds import check_folds
from prognome.engine.predictors_alone import problem_of_predictors
from prognome.engine.problem import Estimators, Imputers, Problem
from prognome.engine.runner import Runner
from prognome.errors import InputError, listed
from prognome.inference import result_tables
from prognome.inference.gaps import gaps_table, missing
from prognome.inference.intervals import MIN_UNITS
from prognome.inference.learning_curve import LearningCurve
from prognome.inference.methods import describe_evaluation
from prognome.inference.observed import Observed
from prognome.inference.scored import Scored
from prognome.inference.significance import PermutationTest
from prognome.inference.subgroups import study_levels, subgroups_table
from prognome.inference.verdict import judge
from prognome.results.evaluation import Evaluation
from prognome.results.records import Setup
from prognome.targets.base import Target
from prognome.targets.change import BEYOND_BASELINE


def evaluate(
    models: BaseEstimator | Estimators,
    dataset: Dataset,
    target: Target,
    *,
    imputers: Imputers = None,
    design: Design | None = None,
    runner: Runner | None = None,
) -> Evaluation:
    """Cross-validate and test models, learning everything inside each training fold.

    Parameters
    ----------
    models : regressor, or mapping of name to regressor
        Any scikit-learn regressors. The first, with the first imputer, is the primary analysis.
    dataset : Dataset
    target : MeasureTarget, LatentTarget, ChangeTarget or ClassTarget
    imputers : list of str, or mapping of name to imputer, optional
        From "complete", "mean", "pca" and "missforest"; or any scikit-learn imputers, with None
        for complete cases. By default the target chooses.
    design : Design, optional
    runner : Runner, optional

    Examples
    --------
    >>> from prognome import MeasureTarget, RidgeCPM
    >>> X = np.random.default_rng(0).normal(size=(60, 45))
    >>> cohort = Dataset(X, pd.DataFrame({"iq": 100 + 15 * X[:, 0]}))
    >>> design = Design(folds=5, repeats=1, permutations=19)
    >>> evaluate(RidgeCPM(), cohort, MeasureTarget("iq"), design=design).verdict.finding
    'supported'
    """
    design = design or Design()
    has_only_predictors = bool(design.predictors) and not dataset.X.shape[1]
    pose = problem_of_predictors if has_only_predictors else Problem.of
    problem = pose(named(models), dataset, target, imputers, design)
    if not problem.models or not problem.dataset.X.shape[1]:
        raise InputError(
            "An evaluation needs at least one model and one brain feature or predictor."
        )
    check_folds(problem)
    levels = study_levels(problem)
    observed = Observed(problem, "Cross-validation", patterns=True)
    test = PermutationTest(problem, observed.repeats)
    curve, alone, beyond = LearningCurve(observed), None, None
    if problem.comparators.adjusted and not has_only_predictors:
        alone = Observed(problem.without_covariates(), "Brain alone", patterns=False)
    if target.baseline and target.baseline not in problem.comparators.adjusted:
        beyond = PermutationTest(problem, observed.repeats, keeping_baseline=True)
    stages = [*observed.stages, *(alone.stages if alone else []), curve.stage, test.stage]
    (runner or Runner()).run([*stages, beyond.stage] if beyond else stages, problem)

    permuted = test.result(observed.metrics)
    if permuted and beyond and (given_baseline := beyond.result(observed.metrics)):
        permuted.take(BEYOND_BASELINE, given_baseline, BEYOND_BASELINE)
    scores = result_tables.scores_table(observed, alone, permuted)
    differences = result_tables.differences_table(observed)
    scored = Scored.held_out(problem, observed.pooled)
    by_level, calibration = subgroups_table(scored, levels), scored.only(scored.known).calibration()
    if problem.n_units < MIN_UNITS or not problem.design.intervals:
        by_level[["low", "high"]] = calibration[["low", "high"]] = np.nan
    return Evaluation(
        verdict=judge(problem, scores, differences, test.smallest_p),
        scores=scores,
        predictions=result_tables.predictions_table(problem, observed.pooled),
        differences=differences,
        significance=result_tables.significance_table(problem, permuted),
        accuracy=result_tables.accuracy_table(problem, observed.pooled, scores),
        learning_curve=curve.table(),
        people=result_tables.people_table(problem),
        gaps=gaps_table(problem),
        subgroups=by_level,
        calibration=calibration,
        importance={name: tally.result() for name, tally in observed.importance.items()},
        permuted=permuted,
        notes=(
            *problem.notes(),
            *observed.notes,
            *test.notes,
            *_why_figures_lack(observed, scores),
        ),
        missing=missing(problem),
        methods=describe_evaluation(problem, scores),
        setup=setup_of(problem),
        problem=problem,
    )


def setup_of(problem: Problem) -> Setup:
    """Keep what a report says of a problem."""
    return Setup(
        problem.target,
        problem.design,
        problem.comparators,
        list(problem.models),
        list(problem.imputers),
        problem.models_without_imputation,
        dict(problem.dataset.spaces),
        problem.features.values.shape[1],
        len(problem.battery),
        int(problem.tested.sum()),
    )


def _why_figures_lack(observed: Observed, scores: pd.DataFrame) -> Iterator[str]:
    """Say why some figures are n/a."""
    if observed.intervals.reason:
        yield f"Intervals are n/a: {observed.intervals.reason}."
    elif len(lacking := scores[scores["value"].notna() & scores["low"].isna()]):
        yield (
            f"Some intervals with {listed(lacking['imputer'].unique())} are n/a: too few people "
            "remain, or have whole batteries, to repeat the analysis on halves of the cohort."
        )
    if "mape" in observed.metrics and np.isnan(observed.metrics["mape"]).all():
        yield "MAPE is n/a, because someone's later score is zero."


def named(models: BaseEstimator | Estimators) -> Estimators:
    """Name a lone model after its class."""
    return dict(models) if isinstance(models, Mapping) else {type(models).__name__: models}
