"""The cross-validation of benefit in a trial, and its test by the wild bootstrap."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce

import numpy as np
import pandas as pd

from prognome.claims.benefit.arms import N_ALLOCATIONS, Arms, check_balance
from prognome.claims.benefit.estimates import Benefits, Slope
from prognome.claims.benefit.learner import contests, learn_arms, learn_flipped
from prognome.claims.benefit.verdict import BenefitJudge
from prognome.claims.judge import Evidence
from prognome.claims.prognosis.claim import Prognosis
from prognome.engine.design import Design
from prognome.engine.fit import Detail
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.run import HeldOut, Run, by_fold, stage_of
from prognome.engine.runner import Stage
from prognome.inference.significance import TIE, batches_of
from prognome.inference.tally import ImportanceTally
from prognome.results.evaluation import Evaluation
from prognome.results.records import BALANCE, BENEFIT_SLOPE, UNLIKE_ARMS, Significance
from prognome.results.trial import Trial
from prognome.seeds import stream
from prognome.stats.nulls import p_values
from prognome.targets.base import Target
from prognome.text.notes import Note


class Benefit(Prognosis):
    """The claim that the features tell who gains more from the treatment than from the control.

    Permuting the arms would test for no effect at all, and the usual regression test forgets that
    folds train on each other. So the test flips the sign of each person's, or group's, observed
    benefit about what the null hypothesis expects, and learns the benefit again in every fold.
    Everyone keeps the size of their own noise, so arms may differ in size and in variance.
    """

    def __init__(self, problem: Problem, other_outcomes: Sequence[Target] = ()) -> None:
        super().__init__(problem, other_outcomes)
        self._arms, repeats = Arms.of(problem), self.observed.repeats
        self._arms.check_folds(problem, repeats)
        self._importance = ImportanceTally(problem.dataset, problem.features)
        self._run = Run(
            problem,
            repeats,
            learn=by_fold(learn_arms, self._arms),
            detail=lambda repeat, _: Detail.SELECTIONS if repeat else Detail.PATTERNS,
            when_fitted=self._explain,
        )
        self._contests = contests(problem)
        self._sums: list[list[Slope]] = []
        self._flipped: list[np.ndarray] = []

    @staticmethod
    def target_without_brain(target: Target, design: Design) -> Target:
        """If the baseline is the only predictor, ask whether benefit differs with it."""
        return target.without_adjustment() if {*design.predictors} == {target.baseline} else target

    def caveats(self) -> list[str]:
        """None, since a control arm tells prognosis from benefit."""
        return []

    @property
    def permuted_stages(self) -> list[Stage]:
        """Add its own."""
        return [*super().permuted_stages, *self.stages]

    @property
    def stages(self) -> list[Stage]:
        """The items: a fold of the real trial, and then a fold with a batch of sign flips."""
        problem, repeats = self.problem, self._run.repeats
        count, n_folds = problem.design.n_permutations, sum(map(len, repeats))
        learn = by_fold(learn_flipped, self._arms)
        flip = partial(Run, problem, repeats, learn=learn, then=self._add_flipped)
        batches = batches_of(count, problem.main().batch_size)
        flips = [flip(given=partial(self._signs, each), size=len(each)) for each in batches]
        return [
            stage_of("Cross-validation of benefit", self._run, asked=n_folds, unit="folds"),
            stage_of("Permutations of benefit", *flips, asked=count),
        ]

    @cached_property
    def benefits(self) -> Benefits:
        """What each person showed, and what was predicted without them."""
        observed = np.array([each.observed for each in self._run.held_out])
        return Benefits(self.problem, self._arms, observed, *self._predicted[:2])

    def significance(self) -> Significance | None:
        """Add the test of the benefit slope."""
        if permuted := super().significance():
            permuted.add(BENEFIT_SLOPE, self._statistics(0)[:, None, None], TIE)
        return permuted

    def effects(self) -> pd.DataFrame:
        """Return the trial's figures, each with its interval and any p."""
        held_out = self.benefits
        rows = {"average_effect": held_out.average_effect()}
        names = [(BENEFIT_SLOPE, "gain"), ("covariate_slope", "covariate_gain")]
        for place, (contest, (slope, gain)) in enumerate(zip(self._contests, names, strict=False)):
            statistics = self._statistics(place)
            p = p_values(statistics[:, None], TIE)[0].item() if self._flipped else np.nan
            rows[slope] = held_out.slope(contest, statistics[1:])._replace(p=p)
            rows[gain] = held_out.gain(contest[0])
        rows["share_switched"] = held_out.share_switched(self.problem.all_models[0])
        return pd.DataFrame(rows.values(), pd.Index(rows, name="quantity")).reset_index()

    def result(self, permuted: Significance | None, n_outcomes: int) -> Evaluation:
        """Add the trial's tables, and put its verdict first."""
        result = super().result(permuted, n_outcomes)
        problem, arms, effects = self.problem, self._arms, self.effects()
        model, imputer = problem.main_names
        slope = effects[effects["quantity"] == BENEFIT_SLOPE].rename(columns={"quantity": "metric"})
        slope = slope.assign(model=model, imputer=imputer, target=problem.target.label)
        is_main = (result.scores[["model", "imputer"]] == [model, imputer]).all(axis=1)
        scores = [result.scores[is_main], slope, result.scores[~is_main]]
        likeness = check_balance(problem, arms, self.benefits.prognosis)
        effects.loc[len(effects)] = [BALANCE, np.nan, np.nan, np.nan, likeness.p]
        evidence = Evidence(permuted, n_outcomes, 1 / (problem.design.n_permutations + 1))
        data, fitting, *testing = result.methods
        return replace(
            result,
            trial=Trial(*arms.names, result.verdict),
            verdict=BenefitJudge(problem, evidence, arms, effects).verdict(likeness.differences),
            scores=pd.concat(scores, ignore_index=True),
            predictions=self._with_arms(result.predictions),
            effects=effects,
            benefit_bands=self.benefits.bands(),
            balance=arms.balance(problem),
            importance={
                f"{model}-benefit": self._importance.result(problem.design.consensus),
                **result.importance,
            },
            methods=[data, fitting, [*_describe_arms(problem, arms)], *testing],
        )

    @property
    def _predicted(self) -> np.ndarray:
        """The four arrays of :func:`learn_arms`, each as repeats by models by people."""
        return np.stack([each.predicted for each in self._run.held_out], axis=1)

    def _statistics(self, place: int) -> np.ndarray:
        """Return one contest's statistic for the real trial, and then for each flip."""
        observed = self.benefits.sums(self._contests[place]).statistic
        return np.concatenate([observed, *(each[place] for each in self._flipped)])

    def _with_arms(self, predictions: pd.DataFrame) -> pd.DataFrame:
        people = pd.Index(self.problem.dataset.ids).get_indexer(predictions["participant_id"])
        models = pd.Index(self.problem.all_models).get_indexer(predictions["model"])
        repeats = predictions["repeat"].to_numpy() - 1
        control, treatment = self._predicted[2:, repeats, models, people]
        return predictions.assign(
            arm=np.where(self._arms.treated[people], "treatment", "control"),
            benefit=treatment - control,
            predicted_control=control,
            predicted_treatment=treatment,
        )

    def _explain(self, repeat: int, fold: Fold, result: FoldResult) -> None:
        if explanation := result.explanations.get(self.problem.all_models[0]):
            self._importance.add(explanation)

    def _signs(self, numbers: range) -> np.ndarray:
        """Draw by number, so that all outcomes and batch sizes get the same flips."""
        groups, signs = self.problem.groups, np.array([-1, 1], np.int8)
        streams = (stream(self.problem.design.seed, "signs", n) for n in numbers)
        return np.array([each.choice(signs, groups.max() + 1)[groups] for each in streams])

    def _add_flipped(self, held_out: HeldOut) -> None:
        pairs = np.stack([held_out.observed, held_out.predicted], axis=1)
        self._sums.append([Slope.of(each, self.problem, self._arms) for each in pairs])
        if len(self._sums) == len(self._run.repeats):
            pooled = (reduce(Slope.plus, repeats) for repeats in zip(*self._sums, strict=True))
            self._flipped.append(np.array([each.statistic for each in pooled]))
            self._sums = []


def _describe_arms(problem: Problem, arms: Arms) -> Iterator[Note]:
    """Yield the paragraph of a methods section on the arms."""
    group, count, tested = problem.design.group, problem.design.n_permutations, problem.tested
    within = f" within each level of {problem.references.sites[0]}" if arms.sites.any() else ""
    yield Note("arms_compared", arms=arms.names, counts=arms.count(tested), everyone=tested.all())
    yield Note("balance_tested", count=N_ALLOCATIONS, within=within, group=group, p=UNLIKE_ARMS)
    yield Note("benefit_learner", arms=arms.names, within=within)
    yield Note("pseudo_outcomes")
    yield Note("benefit_slope_defined", is_tested=count > 0)
    if adjusted := problem.references.adjusted:
        yield Note("benefit_adjusted", names=adjusted, features=problem.words.features)
    if count:
        yield Note("wild_bootstrap", count=count, group=group)
    yield Note("accuracy_of_prognosis")
