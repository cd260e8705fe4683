from collections import Counter

import numpy as np
import pytest
from cohorts import dataset, quick
from scipy.stats import chisquare

from prognome import MeasureTarget, StackedRidge
from prognome.engine.folds import make_folds
from prognome.engine.problem import Problem
from prognome.inference.shuffling import Shuffler


def problem_of(n, gaps, family=None, **design):
    rng = np.random.default_rng(0)
    X, age = rng.normal(size=(n, 30)), np.linspace(0, 1, n)
    y = age + np.resize([1, -1.0], n)
    y[gaps] = np.nan
    family = np.arange(n) // 2 if family is None else family
    people = dataset(X, y=y, age=age, site=np.arange(n) // 2 % 2, family=family)
    return Problem.of({"m": StackedRidge()}, people, MeasureTarget("y"), None, quick(**design))


@pytest.mark.parametrize(
    ("n", "gaps", "design", "count"),
    [(8, [2, 5], {"site": "site"}, 6 * 6), (7, [6], {"group": "family"}, 6 * 2**3)],
)
def test_every_allowed_permutation_is_equally_likely(n, gaps, design, count):
    shuffler = Shuffler(problem_of(n, gaps, **design))
    tested = np.delete(np.arange(n), gaps)
    counts = Counter(shuffler.sources(number)[tested].tobytes() for number in range(3000))
    assert len(counts) == count == round(np.exp(shuffler.log_count))
    assert chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize(
    "design", [{}, {"group": "family"}, {"site": "site"}, {"confounds": ["age"]}]
)
@pytest.mark.parametrize(("n_gaps", "least"), [(1, 0.9), (20, 0.5)])
def test_outcomes_with_different_gaps_get_mostly_the_same_permutations(design, n_gaps, least):
    gaps = np.random.default_rng(0).permutation(200)[: 2 * n_gaps].reshape(2, -1)
    first, second = (Shuffler(problem_of(200, each, **design)) for each in gaps)
    same = np.array([first.sources(number) == second.sources(number) for number in range(30)])
    assert np.delete(same, gaps.ravel(), axis=1).mean() > least


def folds_by_person(problem):
    labels = np.full(len(problem.groups), -1)
    for fold in make_folds(problem, "folds", 0):
        labels[fold.test] = fold.number
    return labels


def test_outcomes_with_different_gaps_get_mostly_the_same_folds():
    first, second = (folds_by_person(problem_of(100, gaps)) for gaps in ([3, 40], [7, 90]))
    assert np.mean(first == second) >= 0.92


def test_folds_stay_even_when_most_people_lack_the_outcome():
    labels = folds_by_person(problem_of(200, np.arange(20, 200), group="family"))[:20]
    assert np.bincount(labels).tolist() == [4] * 5
    assert (labels[::2] == labels[1::2]).all()
