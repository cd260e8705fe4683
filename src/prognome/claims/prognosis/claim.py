"""All the runs that test whether an outcome is predicted, and their summary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.claims.judge import Evidence
from prognome.claims.prognosis.methods import describe_evaluation
from prognome.claims.prognosis.second_looks import SecondLooks
from prognome.claims.prognosis.verdict import PrognosisJudge
from prognome.engine.design import Design
from prognome.engine.folds import check_folds
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage
from prognome.errors import InputError
from prognome.inference.intervals import MIN_UNITS
from prognome.inference.observed import Observed
from prognome.inference.scoring import Scored
from prognome.inference.significance import PermutationTest
from prognome.inference.tally import Tally
from prognome.results.evaluation import Evaluation
from prognome.results.records import ALPHA, Setup, Significance
from prognome.stats.metrics import MASK_R
from prognome.tables.confounds import confounds_table
from prognome.tables.events import event_tables
from prognome.tables.learning_curve import LearningCurve
from prognome.tables.lesions.analysis import Lesions
from prognome.tables.people import compare_missing, marked_people, missing
from prognome.tables.sample import describe_sample
from prognome.tables.scores import (
    accuracy_table,
    differences_table,
    predictions_table,
    repeats_table,
    scores_table,
    significance_table,
)
from prognome.tables.subgroups import clusters_of, study_levels, subgroups_table
from prognome.targets.base import Target
from prognome.targets.change import BEYOND_BASELINE
from prognome.text.notes import Note


class Prognosis:
    """The claim that the features predict the outcome, on which any other claim builds.

    It checks a problem, hands out its stages, and sums them up once they have run.
    """

    def __init__(self, problem: Problem, other_outcomes: Sequence[Target] = ()) -> None:
        if not problem.models or not problem.dataset.X.shape[1]:
            raise InputError(
                "An evaluation needs at least one model and one brain feature or predictor."
            )
        check_folds(problem)
        self.problem, self._levels = problem, study_levels(problem)
        self._other_outcomes = other_outcomes
        self._tally = Tally(problem)
        self.observed = observed = Observed(problem, tally=self._tally)
        self._test = PermutationTest(problem, observed.repeats)
        self.lesions = Lesions(observed)
        self._curve, self._alone, self._beyond = LearningCurve(observed), None, None
        if problem.references.adjusted and not problem.features.layout.holds_predictors:
            self._alone = Observed(problem.without_covariates())
        baseline = problem.target.baseline
        if baseline and baseline not in problem.references.adjusted:
            given = replace(problem, references=problem.references.holding_baseline())
            name = "Permutations, given the baseline"
            self._beyond = PermutationTest(problem, observed.repeats, name, given)
        self.second = SecondLooks(observed)

    @staticmethod
    def target_without_brain(target: Target, design: Design) -> Target:
        """Return the target of a study whose clinical predictors are what is tested."""
        return target

    @property
    def observed_stages(self) -> list[Stage]:
        """Those that fit the real scores."""
        alone = [
            replace(stage, name=f"{stage.name}, images alone")
            for stage in (self._alone.stages if self._alone else [])
        ]
        return [*self.observed.stages, *alone, self._curve.stage]

    @property
    def permuted_stages(self) -> list[Stage]:
        """Those that fit permuted scores."""
        return [test.stage for test in (self._test, self._beyond) if test]

    def significance(self) -> Significance | None:
        """Return the outcome of the permutations, if there were any."""
        metrics = self.observed.metrics
        permuted = self._test.result_of(self.observed)
        if permuted and self._beyond and (given_baseline := self._beyond.result_of(self.observed)):
            for metric in metrics:
                if metric == BEYOND_BASELINE or self.problem.target.metrics[metric].of_criterion:
                    permuted.take(metric, given_baseline, metric)
        return permuted

    def second_looks(self, permuted: Significance | None) -> list[Stage]:
        """Return the further tests that a significant result must face."""
        is_significant = permuted and permuted.p[self.problem.tested_metric][0, 0] <= ALPHA
        return self.second.plan() if is_significant else []

    def caveats(self) -> list[str]:
        """Say what no study of this kind can show."""
        return self.problem.target.caveats()

    def result(self, permuted: Significance | None, n_outcomes: int) -> Evaluation:
        """Sum up, with p-values that have been corrected for so many outcomes."""
        problem, observed = self.problem, self.observed
        scores = scores_table(observed, self._alone, permuted)
        differences = differences_table(observed)
        scored = Scored.held_out(problem, observed.held_out, observed.intervals.run.held_out)
        by_level = subgroups_table(scored, self._levels | clusters_of(scored))
        calibration = scored.only(scored.known).calibration()
        has_intervals = problem.n_units >= MIN_UNITS and problem.design.intervals
        alone = Scored.held_out(self._alone.problem, self._alone.held_out) if self._alone else None
        if not has_intervals:
            by_level[["low", "high"]] = calibration[["low", "high"]] = np.nan
        label = problem.target.label
        notes = [*observed.notes, *self._test.notes, *_why_figures_lack(observed, scores)]
        evidence = Evidence(permuted, n_outcomes, self._test.smallest_p)
        judge = PrognosisJudge(problem, evidence, scores, self.second)
        importance = {
            name: tally.result(problem.design.consensus)
            for name, tally in self._tally.importance.items()
        }
        for name, found in zip(importance, self._test.relations, strict=False):
            importance[name] = found.added_to(importance[name], len(self._test.relations))
        return Evaluation(
            verdict=judge.verdict(differences, by_level, self.caveats()),
            scores=scores.assign(target=label),
            predictions=predictions_table(problem, observed.held_out).assign(target=label),
            differences=differences,
            significance=significance_table(problem, permuted).assign(target=label),
            accuracy=accuracy_table(problem, observed.held_out, scores),
            learning_curve=self._curve.table(),
            people=marked_people(problem),
            gaps=compare_missing(problem, self._other_outcomes),
            subgroups=by_level,
            calibration=calibration,
            repeats=repeats_table(observed),
            selection=self._tally.selection(),
            strengths=self._tally.strengths(),
            importance=importance,
            lesions=self.lesions.table,
            sample=describe_sample(problem),
            confounds=confounds_table(problem, scored, alone, intervals=has_intervals),
            **event_tables(scored, intervals=has_intervals),
            permuted=permuted,
            notes=(*problem.notes(), *notes, *self.lesions.notes),
            missing=missing(problem),
            methods=[
                *describe_evaluation(problem, scores, n_outcomes, self.second),
                [*self.lesions.describe(n_outcomes)],
            ],
            setup=_setup_of(problem),
            problem=problem,
        )


def _setup_of(problem: Problem) -> Setup:
    """Keep what a report says of a problem."""
    return Setup(
        problem.target,
        problem.design,
        problem.references,
        list(problem.models),
        list(problem.imputers),
        problem.models_without_imputation,
        dict(problem.dataset.spaces),
        problem.features.values.shape[1],
        len(problem.battery),
        int(problem.tested.sum()),
        problem.tested_metric if problem.design.n_permutations else problem.accuracy_metric,
    )


def _why_figures_lack(observed: Observed, scores: pd.DataFrame) -> Iterator[Note]:
    """Say why some figures are n/a."""
    scores = scores[scores["metric"] != MASK_R]
    if observed.intervals.reason:
        yield Note("without_intervals", reason=observed.intervals.reason)
    elif len(lacking := scores[scores["value"].notna() & scores["low"].isna()]):
        yield Note("some_intervals_missing", imputers=lacking["imputer"].unique())
    if "mape" in observed.metrics and np.isnan(observed.metrics["mape"]).all():
        yield Note("no_mape")
