"""Who is tested, and who trains, in each fold."""

from dataclasses import dataclass

import numpy as np

from prognome.covariates.model import CovariateModel
from prognome.data.partition import deal
from prognome.engine.design import LEAVE_ONE_OUT
from prognome.engine.problem import Problem
from prognome.errors import InputError
from prognome.seeds import draw_seed, stream


@dataclass(frozen=True, eq=False)
class Fold:
    """Some test people, and the pool from which their training set is taken.

    Attributes
    ----------
    number : int
    test : ndarray of int
    pool : ndarray of int
    barred : ndarray of int
        Those whose whole group stays out of training: the test people, or everyone at their site.
    seed : int
        For the fold's models and imputers.
    """

    number: int
    test: np.ndarray
    pool: np.ndarray
    barred: np.ndarray
    seed: int

    def train(self, groups: np.ndarray) -> np.ndarray:
        """Return the pool less the test people's groups, whether or not they have the target."""
        return self.pool[~np.isin(groups[self.pool], groups[self.barred])]


def make_folds(
    problem: Problem,
    purpose: str,
    *position: int,
    tested: np.ndarray | None = None,
    pool: np.ndarray | None = None,
) -> list[Fold]:
    """Split the tested people of a pool so that each is tested once.

    By default the pool is everyone, and the tested are those who have the target.
    """
    design = problem.design
    generator = stream(design.seed, purpose, *position)
    pool = np.arange(len(problem.battery)) if pool is None else pool
    is_tested = (problem.tested if tested is None else tested)[pool]
    people = pool[is_tested]
    sites = problem.dataset.codes(design.left_out) if design.left_out else None
    if isinstance(design.folds, str):
        labels = (problem.groups if sites is None else sites)[people]
    else:
        # Folds must not depend on the classes, since permutations keep them.
        # Everyone is dealt, so that outcomes with different gaps get nearly the same folds.
        labels = deal(problem.groups[pool], design.folds, generator)
        if not is_tested.all():
            labels = _evened(labels[is_tested], problem.groups[people], design.folds)
    return folds_of(people, labels, pool, generator, sites)


def _evened(labels: np.ndarray, groups: np.ndarray, n_folds: int) -> np.ndarray:
    """Move groups to the smallest fold, for as long as that makes the folds more even."""
    sizes = np.bincount(groups)[groups]
    while True:
        loads = np.bincount(labels, minlength=n_folds)
        left = loads[labels] - sizes
        if left.max(initial=0) <= loads.min():
            return labels
        labels = np.where(groups == groups[left.argmax()], loads.argmin(), labels)


def folds_of(
    people: np.ndarray,
    labels: np.ndarray,
    pool: np.ndarray,
    generator: np.random.Generator,
    sites: np.ndarray | None,
) -> list[Fold]:
    """Test the people with each label in turn. Given ``sites``, nobody at that one trains."""
    folds = []
    for number, label in enumerate(np.unique(labels)):
        test = people[labels == label]
        barred = test if sites is None else np.flatnonzero(sites == label)
        folds.append(Fold(number, test, pool, barred, draw_seed(generator)))
    return folds


def check_folds(problem: Problem) -> None:
    """Refuse a design that the cohort is too small for."""
    design, tested = problem.design, problem.tested
    if not isinstance(design.folds, str) and problem.n_units < design.folds:
        raise InputError(
            f"'folds' is {design.folds}, but only {problem.n_units} {problem.units} have the "
            f'outcome. Use fewer folds, or "{LEAVE_ONE_OUT}".'
        )
    folds = make_folds(problem, "folds", 0)
    for fold in folds:
        problem.target.check_fold(problem.battery[fold.train(problem.groups)], len(fold.test))
    trains = (fold.train(problem.groups) for fold in folds)
    smallest = min((train[tested[train]] for train in trains), key=len)
    confounds, terms = problem.covariates.only(design.all_confounds), 0
    if len(smallest):
        terms = CovariateModel(confounds, smallest, smallest[:0]).terms().rotation.shape[1]
    if len(smallest) < terms + 3:
        against = f", against {terms} confound terms" if terms else ""
        raise InputError(
            f"With folds = {design.folds!r}, one fold leaves only {len(smallest)} people with the "
            f"outcome to train on{against}."
        )


def repeats_of(problem: Problem) -> list[list[Fold]]:
    """Return the folds of each repeat of a study's own cross-validation."""
    return [make_folds(problem, "folds", n) for n in range(problem.design.n_repeats)]
