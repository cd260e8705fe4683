"""Permute scores against scans, in the ways that keep a test valid."""

from math import lgamma

import numpy as np
import pandas as pd

from prognome.covariates.coding import LEVELS
from prognome.covariates.model import CovariateModel
from prognome.data.algebra import orthonormal
from prognome.engine.problem import Problem
from prognome.seeds import stream

# With numeric confounds, groups swap only among this many to twice this many neighbours. A curve
# is fitted less well than a line, so it needs closer ones.
NEIGHBOURS, NEIGHBOURS_ON_A_CURVE = 6, 3
# At each end of a curve, this share of people have no close neighbours and keep their own scores.
ENDS = 0.05
# Many categories together would leave nobody to swap with. After the first, one divides people
# only if so many still stay together on average.
PEOPLE_PER_STRATUM = 4


class Shuffler:
    """Draws batteries under the null hypothesis that the brain adds nothing.

    Each person's scores move as one row, gaps and all. Rows move only between people who are alike
    in being tested or not, in having any score, in the scans that they lack, in site or block, and
    in categorical confounds, so the folds stay as they are.

    Whole groups swap with groups of the same make-up, and like members swap within a group.

    With covariates, only what they leave unexplained moves (Freedman and Lane), and only between
    groups with similar numeric covariates. An effect of theirs that the regression has missed then
    stays in the permuted data too, and cannot pass for the brain's.
    """

    def __init__(self, problem: Problem) -> None:
        design, tested, covariates = problem.design, problem.tested, problem.adjusted
        traits = [tested, *stratifying(problem).values(), *problem.features.absent().T]
        # People with no score train nothing. If they stay put, permutations can share their work.
        traits.append(np.isnan(problem.battery).all(axis=1))
        self._groups, self._seed = problem.groups, design.seed
        everyone = np.arange(len(tested))
        model = CovariateModel(covariates, everyone, everyone[:0])
        numbers, fewest = model.numbers, NEIGHBOURS
        self._bases, self._explained, curved = _explained(problem, model)
        if (
            problem.target.is_class
        ):  # a class has no residual, so it moves whole, and only a short way
            if numbers.shape[1] > 2 or not set(covariates.category_names) <= {
                *stratifying(problem)
            }:
                # Each output is one class as 0 or 1. The battery's codes have no order.
                outputs = problem.target.prepare(problem.battery, problem.battery[:0], [None])
                numbers = model.expected(np.column_stack([each.train for each in outputs]))
            self._bases, self._explained[:], curved = [], 0, list(range(numbers.shape[1]))
        if curved:
            numbers, fewest = numbers[:, curved], NEIGHBOURS_ON_A_CURVE
            low, high = np.quantile(numbers, [ENDS, 1 - ENDS], axis=0)
            at_an_end = ((numbers < low) | (numbers > high)).any(axis=1)
            traits.append(at_an_end * np.arange(1, len(tested) + 1))
        self._kinds = np.unique(np.column_stack(traits), axis=0, return_inverse=True)[1]
        self._classes = _swap_classes(self._groups, self._kinds, numbers, fewest)
        self._places = np.lexsort((self._kinds, self._groups, self._classes[self._groups]))
        self._unexplained = problem.battery - self._explained
        self.log_count = self._count(tested)

    def sources(self, number: int) -> np.ndarray:
        """Return whose row each person receives in one permutation."""
        generator = stream(self._seed, "permutation", number)
        group_order = generator.permutation(len(self._classes))[self._groups]
        within = generator.random(len(self._groups))
        sources = np.empty_like(self._places)
        sources[self._places] = np.lexsort(
            (within, self._kinds, group_order, self._classes[self._groups])
        )
        return sources

    def battery(self, number: int) -> np.ndarray:
        """Return one permuted battery."""
        moved = self._unexplained[self.sources(number)]
        for residuals, basis in zip(moved.T, self._bases, strict=False):
            _restore(residuals, basis)
        return np.asarray(self._explained + moved)

    def _count(self, tested: np.ndarray) -> float:
        """Return the logarithm of the number of distinct permutations of the tested people."""
        swaps = np.bincount(self._classes[np.unique(self._groups[tested])])
        members = np.column_stack([self._groups, self._kinds])[tested]
        alike = np.unique(members, axis=0, return_counts=True)[1]
        return sum(lgamma(size + 1) for size in [*swaps, *alike])


def _swap_classes(
    groups: np.ndarray, kinds: np.ndarray, numbers: np.ndarray, fewest: int
) -> np.ndarray:
    """Number the groups so that only those with the same number may swap."""
    sizes = np.bincount(groups)
    make_ups = np.split(kinds[np.lexsort((kinds, groups))], np.cumsum(sizes)[:-1])
    alike: dict[bytes, list[int]] = {}
    for group, make_up in enumerate(make_ups):
        alike.setdefault(make_up.tobytes(), []).append(group)
    positions = [np.bincount(groups, column) / sizes for column in numbers.T]
    classes, n_classes = np.empty(len(sizes), dtype=np.intp), 0
    waiting = [(np.array(members), 0) for members in alike.values()]
    while waiting:
        members, depth = waiting.pop()
        if positions and len(members) >= 2 * fewest:
            along = positions[depth % len(positions)][members]
            halves = np.array_split(members[np.argsort(along, kind="stable")], 2)
            waiting += [(half, depth + 1) for half in halves]
        else:
            classes[members], n_classes = n_classes, n_classes + 1
    return classes


def stratifying(problem: Problem) -> dict[str, np.ndarray]:
    """Return the columns whose levels permutations never cross, as codes."""
    dataset, design, adjusted = problem.dataset, problem.design, problem.adjusted
    strata = {name: dataset.codes(name) for name in design.strata}
    strata |= {name: pd.factorize(dataset.column(name))[0] for name in problem.comparators.sites}
    confounds = [name for name in adjusted.category_names if name not in design.predictors]
    for name in confounds:
        more = strata | {name: adjusted.categories[:, adjusted.category_names.index(name)]}
        n_strata = len(np.unique(np.column_stack([*more.values()]), axis=0))
        if not strata or n_strata * PEOPLE_PER_STRATUM <= len(dataset.table):
            strata = more
    return strata


def _explained(
    problem: Problem, model: CovariateModel
) -> tuple[list[np.ndarray], np.ndarray, list[int]]:
    """Fit each score by least squares: its terms, its fit, and the numbers that need a curve."""
    bases, explained = list[np.ndarray](), np.zeros_like(problem.battery)
    curved: set[int] = set()
    for column, scores in enumerate(problem.battery.T if problem.adjusted else ()):
        known = ~np.isnan(scores)
        (extras,) = model.choose(scores[:, None], known)
        terms = model.terms(model.finer(extras, known.sum())).train
        bases.append(terms)
        with_mean = np.column_stack([np.ones(len(scores)), terms])
        explained[:, column] = with_mean @ np.linalg.lstsq(with_mean[known], scores[known], 1e-7)[0]
        if column < problem.target.n_parts:
            curved.update(at for involved, size in extras[:1] if size != LEVELS for at in involved)
    return bases, explained, [n for n in range(model.numbers.shape[1]) if n in curved]


def _restore(residuals: np.ndarray, terms: np.ndarray) -> None:
    """Make moved residuals free of the covariates again, at the size that they had.

    The permuted score then has the very fit and error of the real one. Otherwise each refit would
    take more of the noise away, which matters when covariates are many.
    """
    known = ~np.isnan(residuals)
    basis, moved = orthonormal(terms[known]), residuals[known]
    rest = moved - moved.mean() - basis @ (basis.T @ moved)
    if (size := np.linalg.norm(rest)) > 1e-9 * np.linalg.norm(moved):
        residuals[known] = rest * (np.linalg.norm(moved) / size)
