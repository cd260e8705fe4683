"""The cross-validation of benefit in a trial, and its test by the wild bootstrap."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from prognome.engine.fitting import Detail
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage, WorkItem, work_key
from prognome.inference.p_values import evidence_of, p_values
from prognome.inference.patterns import ImportanceTally
from prognome.inference.significance import TIE
from prognome.inference.trial.arms import Arms
from prognome.inference.trial.balance import check_balance
from prognome.inference.trial.estimates import HeldOut, Slope
from prognome.inference.trial.learner import (
    BENEFIT,
    OUTCOME,
    contests,
    fit_arms,
    fit_flipped,
    under_each_arm,
)
from prognome.inference.trial.methods import describe_arms
from prognome.inference.trial.verdict import judge
from prognome.results.evaluation import Evaluation
from prognome.results.records import BALANCE, BENEFIT_SLOPE, Significance, Trial
from prognome.seeds import stream


class TrialAnalysis:
    """Learns who benefits on the folds of a study, and adds that to the study's result.

    Permuting the arms would test for no effect at all, and the usual regression test forgets that
    folds train on each other. So the test flips the sign of each person's, or group's, observed
    benefit about what the null hypothesis expects, and learns the benefit again in every fold.
    Everyone keeps the size of their own noise, so arms may differ in size and in variance.
    """

    def __init__(self, problem: Problem, repeats: Sequence[Sequence[Fold]]) -> None:
        self._problem, self._repeats, self._arms = problem, repeats, Arms.of(problem)
        self._arms.check_folds(problem, [fold for folds in repeats for fold in folds])
        shape = (2, len(repeats), len(problem.all_models), len(problem.battery))
        observed = np.full(shape[1::2], np.nan)
        self.held_out = HeldOut(problem, self._arms, observed, *np.full(shape, np.nan))
        self._chances = np.full(shape, np.nan)  # of a class, under each arm
        self._importance = ImportanceTally(problem.features, problem.dataset)
        self._contests = contests(problem)
        self._flipped: list[np.ndarray] = []

    @property
    def stages(self) -> list[Stage]:
        """The items: a fold of the real trial, and then a fold with a batch of sign flips."""
        n_folds, count = sum(map(len, self._repeats)), self._problem.design.n_permutations
        n_batches = -(-count // self._problem.main().batch_size)
        return [
            Stage("Cross-validation of benefit", n_folds, self._observed_items(), n_folds, "folds"),
            Stage("Permutations of benefit", n_folds * n_batches, self._flipped_items(), count),
        ]

    def significance(self, place: int = 0) -> Significance:
        """Return the test of one contest; by default that of the main model."""
        observed = self.held_out.sums(self._contests[place]).statistic
        statistics = np.concatenate([observed, *(each[place] for each in self._flipped)])
        statistics = statistics[:, None, None]
        p, familywise = p_values(statistics, TIE)
        parts = (statistics, p, familywise, p, evidence_of(statistics, TIE))
        return Significance(*({BENEFIT_SLOPE: each} for each in parts))

    def effects(self) -> pd.DataFrame:
        """Return the trial's figures, each with its interval and any p."""
        held_out = self.held_out
        rows = {"average_effect": held_out.average_effect()}
        names = [(BENEFIT_SLOPE, "gain"), ("covariate_slope", "covariate_gain")]
        for place, (contest, (slope, gain)) in enumerate(zip(self._contests, names, strict=False)):
            p = self.significance(place).p[BENEFIT_SLOPE].item() if self._flipped else np.nan
            nulls = np.concatenate([[], *(each[place] for each in self._flipped)])
            rows[slope], rows[gain] = (
                held_out.slope(contest, nulls)._replace(p=p),
                held_out.gain(contest[0]),
            )
        rows["share_switched"] = held_out.share_switched(self._problem.all_models[0])
        return pd.DataFrame(rows.values(), pd.Index(rows, name="quantity")).reset_index()

    def added_to(self, result: Evaluation, n_outcomes: int) -> Evaluation:
        """Add the trial's tables to an evaluation, and put its verdict first."""
        problem, arms, effects = self._problem, self._arms, self.effects()
        (model, imputer), balance = problem.main_names, arms.balance(problem)
        slope = effects[effects["quantity"] == BENEFIT_SLOPE].rename(columns={"quantity": "metric"})
        slope = slope.assign(model=model, imputer=imputer, target=problem.target.label)
        is_main = (result.scores[["model", "imputer"]] == [model, imputer]).all(axis=1)
        scores = [result.scores[is_main], slope, result.scores[~is_main]]
        corrected = None
        if result.permuted and n_outcomes > 1:
            corrected = result.permuted.familywise[BENEFIT_SLOPE].item()
        likeness = check_balance(problem, arms, self.held_out.prognosis)
        effects.loc[len(effects)] = [BALANCE, np.nan, np.nan, np.nan, likeness.p]
        trial = Trial(*arms.names, result.verdict)
        data, fitting, *testing = result.methods
        return replace(
            result,
            trial=trial,
            verdict=judge(problem, trial, effects, balance, likeness.differences, corrected),
            scores=pd.concat(scores, ignore_index=True),
            predictions=self._with_arms(result.predictions),
            effects=effects,
            benefit_bands=self.held_out.bands(),
            balance=balance,
            importance={
                f"{model}-benefit": self._importance.result(problem.design.consensus),
                **result.importance,
            },
            methods=[data, fitting, describe_arms(problem, arms), *testing],
        )

    def _with_arms(self, predictions: pd.DataFrame) -> pd.DataFrame:
        problem, held_out = self._problem, self.held_out
        people = pd.Index(problem.dataset.ids).get_indexer(predictions["participant_id"])
        models = pd.Index(problem.all_models).get_indexer(predictions["model"])
        cells = predictions["repeat"].to_numpy() - 1, models, people
        target, share = problem.target, self._arms.share
        before = target.baselines_in(problem.battery)[people]
        control, treatment = (
            self._chances[:, *cells]
            if target.is_class
            else under_each_arm(
                held_out.outcome[cells], held_out.benefit[cells], share, target, before
            )
        )
        return predictions.assign(
            arm=np.where(self._arms.treated[people], "treatment", "control"),
            benefit=treatment - control,
            predicted_control=control,
            predicted_treatment=treatment,
        )

    def _item(
        self,
        work: Callable[..., FoldResult],
        fold: Fold,
        argument: np.ndarray | Detail,
        collect: Callable[[FoldResult], None],
    ) -> WorkItem:
        problem, arms = self._problem, self._arms

        def key() -> str:
            given = problem.battery, arms.treated, arms.weights, argument
            return work_key(problem, fold, np.concatenate([np.ravel(each) for each in given]))

        return WorkItem(key, partial(work, problem, fold, arms, argument), collect)

    def _observed_items(self) -> Iterator[WorkItem]:
        for repeat, folds in enumerate(self._repeats):
            detail = Detail.SELECTIONS if repeat else Detail.PATTERNS
            for fold in folds:
                yield self._item(fit_arms, fold, detail, partial(self._add_observed, repeat, fold))

    def _add_observed(self, repeat: int, fold: Fold, result: FoldResult) -> None:
        self.held_out.observed[repeat, fold.test] = result.truth[BENEFIT]
        self.held_out.benefit[repeat][:, fold.test] = result.predicted[BENEFIT]
        self.held_out.outcome[repeat][:, fold.test] = result.predicted[OUTCOME]
        if result.chances.size:
            self._chances[:, repeat][..., fold.test] = result.chances
        if explanation := result.explanations.get(self._problem.all_models[0]):
            self._importance.add(explanation)

    def _flipped_items(self) -> Iterator[WorkItem]:
        count, size = self._problem.design.n_permutations, self._problem.main().batch_size
        for start in range(0, count, size):
            signs = np.array([self._signs(n) for n in range(start, min(start + size, count))])
            pairs, sums = np.zeros((2, len(self._contests), *signs.shape)), list[list[Slope]]()
            for folds in self._repeats:
                for fold in folds:
                    collect = partial(self._add_flipped, pairs, sums, fold, fold is folds[-1])
                    yield self._item(fit_flipped, fold, signs, collect)

    def _signs(self, number: int) -> np.ndarray:
        """Draw by number, so that all outcomes and batch sizes get the same flips."""
        groups, generator = self._problem.groups, stream(self._problem.design.seed, "signs", number)
        return generator.choice(np.array([-1, 1], np.int8), groups.max() + 1)[groups]

    def _add_flipped(
        self,
        pairs: np.ndarray,
        sums: list[list[Slope]],
        fold: Fold,
        ends_repeat: bool,
        result: FoldResult,
    ) -> None:
        pairs[..., fold.test] = result.truth, result.predicted
        if ends_repeat:
            sums.append(
                [Slope.of(each, self._problem, self._arms) for each in pairs.swapaxes(0, 1)]
            )
        if len(sums) == len(self._repeats):
            pooled = (reduce(Slope.plus, repeats) for repeats in zip(*sums, strict=True))
            self._flipped.append(np.array([each.statistic for each in pooled]))
