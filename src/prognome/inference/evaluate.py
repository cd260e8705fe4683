"""The front door of the engine."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from prognome.data.dataset import Dataset
from prognome.engine.design import Design
from prognome.engine.folds import check_folds
from prognome.engine.problem import Imputers, Models, Problem
from prognome.engine.runner import Runner
from prognome.errors import InputError, listed
from prognome.inference import result_tables
from prognome.inference.gaps import gaps_table
from prognome.inference.importance import Importance
from prognome.inference.intervals import MIN_UNITS
from prognome.inference.learning_curve import LearningCurve
from prognome.inference.metrics import BEYOND_BASELINE, score
from prognome.inference.observed import Observed
from prognome.inference.scored import Scored
from prognome.inference.significance import PermutationTest, Significance
from prognome.inference.subgroups import study_levels, subgroups_table
from prognome.inference.verdict import Verdict, judge
from prognome.results.feature_tables import feature_tables
from prognome.targets.base import Target


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The results of :func:`evaluate`. Each table is also a result file of ``prognome run``.

    Attributes
    ----------
    verdict : Verdict
    scores, predictions, differences, significance, accuracy, learning_curve : DataFrame
    people, gaps, subgroups, calibration : DataFrame
    importance : mapping of str to Importance
        By model, with the first imputer.
    permuted : Significance or None
        The permutation distributions.
    notes : tuple of str
        Everything that was left out, filled or fallen back on.
    problem : Problem
        The data and settings as they were used.
    """

    verdict: Verdict
    scores: pd.DataFrame
    predictions: pd.DataFrame
    differences: pd.DataFrame
    significance: pd.DataFrame
    accuracy: pd.DataFrame
    learning_curve: pd.DataFrame
    people: pd.DataFrame
    gaps: pd.DataFrame
    subgroups: pd.DataFrame
    calibration: pd.DataFrame
    importance: Mapping[str, Importance]
    permuted: Significance | None
    notes: tuple[str, ...]
    problem: Problem

    @property
    def has_classes(self) -> bool:
        """Whether predictions are probabilities."""
        return self.problem.has_classes

    @property
    def is_fitted(self) -> bool:
        """Whether the primary analysis could be fitted in every fold."""
        return not np.isnan(self.scores["value"].iloc[0])

    @property
    def test_statistics(self) -> np.ndarray | None:
        """The primary analysis's main metric on real and then permuted scores, if it was tested."""
        metric = self.problem.main_metric
        if self.permuted is None or np.isnan(self.permuted.p[metric][0, 0]):
            return None
        return self.permuted.statistics[metric][:, 0, 0]

    @property
    def has_learning_curve(self) -> bool:
        """Whether it has enough points to show."""
        return bool(self.learning_curve["value"].count() > 1)

    @property
    def more_people_would_help(self) -> bool:
        """Whether the images predict, and do so clearly better than with half of the people."""
        halfway = self.learning_curve.tail(3).head(1)
        return self.verdict.finding == "supported" and bool((halfway["gain_low"] > 0).any())

    def feature_tables(self) -> dict[str, pd.DataFrame]:
        """Return importance by edge, node, network, voxel, cluster or region, as each applies."""
        return feature_tables(self.problem.dataset, self.importance)

    def leads(self, metric: str = "r2") -> pd.DataFrame:
        """Return the rows of ``differences`` that set the primary analysis against another."""
        return result_tables.primary_leads(self.problem, self.differences, metric)


def evaluate(
    models: BaseEstimator | Models,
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
    problem = Problem.of(named(models), dataset, target, imputers, design or Design())
    if not problem.models or not dataset.X.shape[1]:
        raise InputError("An evaluation needs at least one model and one brain feature.")
    check_folds(problem)
    levels = study_levels(problem)
    observed = Observed(problem, "Cross-validation", patterns=True)
    test = PermutationTest(problem, observed.repeats[0])
    curve, alone, beyond = LearningCurve(observed), None, None
    if problem.comparators.adjusted:
        alone = Observed(problem.without_covariates(), "Brain alone", patterns=False)
    if target.baseline and target.baseline not in problem.comparators.adjusted:
        beyond = PermutationTest(problem, observed.repeats[0], keeping_baseline=True)
    stages = [*observed.stages, *(alone.stages if alone else []), curve.stage, test.stage]
    (runner or Runner()).run([*stages, beyond.stage] if beyond else stages, problem)

    first_repeat = score(problem, observed.pooled[0])
    permuted = test.result(first_repeat)
    if permuted and beyond and (given_baseline := beyond.result(first_repeat)):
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
        notes=(*problem.notes(), *observed.notes, *test.notes, *_lacking(observed, scores)),
        problem=problem,
    )


def _lacking(observed: Observed, scores: pd.DataFrame) -> Iterator[str]:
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


def named(models: BaseEstimator | Models) -> Models:
    """Name a lone model after its class."""
    return dict(models) if isinstance(models, Mapping) else {type(models).__name__: models}
