"""A run: some repeats of cross-validation, for a batch of outcomes, as work items.

The observed scores, permutations, halves, lesions, trials, plans and simulations are all runs.
They differ in their folds, in what they are given, and in what is learned in each fold.
"""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache, partial

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from prognome.engine.fit import Detail, Fitted, Seen, fold_outcomes, learn
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.engine.runner import Stage, WorkItem
from prognome.errors import DataWarning
from prognome.targets.filling import FoldOutcome

# Takes a problem, some folds, what the run was given, the detail, and what outcomes have `seen`.
Learn = Callable[..., list[FoldResult]]


@dataclass(frozen=True)
class HeldOut:
    """One repeat's results for everyone. NaN marks someone who was not tested.

    The shapes are those of :func:`learn_outcomes`.

    Attributes
    ----------
    given : ndarray of shape (n_batteries, n_people, n_measures)
    observed : ndarray of shape (n_batteries, n_imputers, 1, n_columns, n_people)
    predicted : ndarray of shape (n_batteries, n_imputers, n_all_models, n_columns, n_people)
    means : ndarray of shape (n_batteries, n_imputers, 1, n_outputs, n_people)
    folds : ndarray of shape (n_people,)
    totals : ndarray
    """

    given: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    means: np.ndarray
    folds: np.ndarray
    totals: np.ndarray

    def first(self, count: int | None) -> "HeldOut":
        """Keep so many batteries."""
        names = ("given", "observed", "predicted", "means")
        return replace(self, **{name: getattr(self, name)[:count] for name in names})


def learn_outcomes(
    problem: Problem,
    folds: Sequence[Fold],
    batteries: np.ndarray,
    detail: Detail,
    seen: Seen | None,
) -> list[FoldResult]:
    """Predict the target of each battery, under every imputer."""
    holds_out, fits = problem.target.family.has_curves, []
    for fold in folds:
        outcomes = fold_outcomes(problem, fold, batteries)
        fits.append(Fitted(problem, fold, outcomes, detail, seen, holds_out=holds_out))
    learn(*fits)
    return [_reported(each, batteries) for each in fits]


def by_fold(learn_one: Callable[..., FoldResult], *settings: object) -> Learn:
    """Make a ``Learn`` of a function that takes some settings, and then a single fold."""
    return partial(_by_fold, partial(learn_one, *settings))


def _by_fold(
    learn_one: Callable[..., FoldResult],
    problem: Problem,
    folds: Sequence[Fold],
    *rest: object,
    seen: Seen | None,
) -> list[FoldResult]:
    return [learn_one(problem, fold, *rest, {} if seen is None else seen) for fold in folds]


def curves_of(
    problem: Problem,
    everyone: Fold,
    outcomes: Sequence[FoldOutcome],
    calibrate: Callable[[Fitted], np.ndarray] | None = None,
) -> np.ndarray:
    """Calibrate a saved model, by default as a fold does. Only chances need its models fitted."""
    has_chances = problem.target.family.has_curves
    fitted = Fitted(problem, everyone, outcomes, holds_out=has_chances)
    if has_chances:
        learn(fitted)
    return calibrate(fitted) if calibrate else _curves(fitted, problem.battery[None])


def _curves(fitted: Fitted, batteries: np.ndarray) -> np.ndarray:
    """Calibrate by battery, imputer and model. An imputed outcome teaches the curves nothing."""
    problem, family = fitted.problem, fitted.problem.target.family
    if not family.has_curves:
        return np.empty((1, 1, len(problem.all_models), 0))
    truth, held_out = (_by_battery(problem, each) for each in fitted.held_out)
    before = problem.target.baselines_in(batteries[:, None, None, fitted.measured])
    mean = problem.all_models.index(MEAN)
    curves = family.calibrate(np.delete(held_out, mean, axis=2), truth, before)
    return np.insert(curves, [mean], family.flat_curves(truth, before), axis=2)


def _reported(fitted: Fitted, batteries: np.ndarray) -> FoldResult:
    problem, family = fitted.problem, fitted.problem.target.family
    before = problem.target.baselines_in(batteries[:, None, None, fitted.fold.test])
    observed = family.observe(_by_battery(problem, fitted.truth[:, None]), before)
    scores = _by_battery(problem, fitted.scores)
    predicted = np.full((*scores.shape[:3], *observed.shape[3:]), np.nan)
    if fitted.references:
        predicted = family.predict(_curves(fitted, batteries), scores, before)
    for name, outcome in zip(
        problem.imputers, fitted.outcomes[:: len(family.outputs)], strict=False
    ):
        fitted.notes.update((f"the imputer {name}", note) for note in outcome.notes)
    means = scores[:, :, [problem.all_models.index(MEAN)]]
    return FoldResult(observed, predicted, means, sorted(fitted.notes), fitted.explanations)


def _by_battery(problem: Problem, values: np.ndarray) -> np.ndarray:
    """Turn outcomes by models by people into batteries, imputers, models, outputs and people."""
    shape = -1, len(problem.imputers), len(problem.target.family.outputs), *values.shape[1:]
    return values.reshape(shape).swapaxes(2, 3)


@dataclass(eq=False)
class Run:
    """Everyone who is in a fold of a repeat is predicted once.

    Attributes
    ----------
    problem : Problem
    repeats : list of list of Fold
    given : callable, optional
        Makes, when its turn comes, what every fold is given. By default that is the real battery.
    size : int
        How many outcomes a fold fits together under each imputer, for estimates of time.
    learn : Learn
    detail : callable
        Says how much a repeat's fold tells of its models.
    when_fitted : callable, optional
        Hears of each repeat's folds as they come in.
    then : callable, optional
        Takes each repeat once it is whole. Without it, they are kept in ``held_out``.
    """

    problem: Problem
    repeats: Sequence[Sequence[Fold]]
    _: KW_ONLY
    given: Callable[[], np.ndarray] | None = None
    size: int = 1
    learn: Learn = learn_outcomes
    detail: Callable[[int, Fold], Detail] = lambda repeat, fold: Detail.NONE
    when_fitted: Callable[[int, Fold, FoldResult], None] | None = None
    then: Callable[[HeldOut], None] | None = None
    held_out: list[HeldOut] = field(default_factory=list, init=False)

    @property
    def count(self) -> int:
        """The number of its work items."""
        return sum(len(self._lots(folds)) for folds in self.repeats)

    def items(self) -> Iterator[WorkItem]:
        """Yield a work item per fold, or per repeat if a model takes all its folds at once."""
        given = self.given() if self.given else self.problem.battery[None]
        name = cache(lambda: joblib.hash((self.problem.digest, self.learn, given)))
        for repeat, folds in enumerate(self.repeats):
            results: list[FoldResult] = []
            for lot in self._lots(folds):
                detail = max(self.detail(repeat, fold) for fold in lot)
                yield WorkItem(
                    partial(_key, name, lot, detail),
                    partial(self.learn, self.problem, lot, given, detail, seen=None),
                    partial(self._collect, repeat, given, results),
                )

    def now(self) -> list[HeldOut]:
        """Run it here and now, since it decides what the runner is given."""
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=DataWarning):
            for item in self.items():
                item.collect(item.work())
        return self.held_out

    def _lots(self, folds: Sequence[Fold]) -> list[Sequence[Fold]]:
        at_once = any(model.takes_all_folds for model in self.problem.models.values())
        return [folds] if at_once and folds else [[fold] for fold in folds]

    def _collect(
        self, repeat: int, given: np.ndarray, results: list[FoldResult], new: list[FoldResult]
    ) -> None:
        folds = self.repeats[repeat]
        for result in new:
            if self.when_fitted:
                self.when_fitted(repeat, folds[len(results)], result)
            results.append(replace(result, explanations={}))
        if len(results) == len(folds):
            pooled = _pooled(given, folds, results, len(self.problem.groups))
            (self.then or self.held_out.append)(pooled)


def stage_of(name: str, *runs: Run, asked: int | None = None, unit: str = "") -> Stage:
    """Make one stage of some runs, which follow each other."""
    items = (item for run in runs for item in run.items())
    return Stage(name, sum(run.count for run in runs), items, asked, unit, runs)


def _key(name: Callable[[], str], folds: Sequence[Fold], detail: Detail) -> str:
    """Name a work item by all that it computes."""
    digest = hashlib.sha256(f"{name()} {[fold.seed for fold in folds]} {int(detail)}".encode())
    for people in (each for fold in folds for each in (fold.test, fold.pool, fold.barred)):
        digest.update(people.tobytes())
    return digest.hexdigest()[:32]


def _pooled(
    given: np.ndarray, folds: Sequence[Fold], results: Sequence[FoldResult], n_people: int
) -> HeldOut:
    parts = [(each.observed, each.predicted, each.means) for each in results]
    observed, predicted, means = (np.full((*a.shape[:-1], n_people), np.nan) for a in parts[0])
    numbers = np.full(n_people, -1)
    for fold, arrays in zip(folds, parts, strict=True):
        observed[..., fold.test], predicted[..., fold.test], means[..., fold.test] = arrays
        numbers[fold.test] = fold.number
    totals = np.sum([each.totals for each in results], axis=0)
    return HeldOut(given, observed, predicted, means, numbers, totals)
