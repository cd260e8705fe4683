"""Permute scores against scans, in the ways that keep a test valid."""

from collections.abc import Iterable
from math import lgamma

import numpy as np
import pandas as pd

from prognome.data.algebra import orthonormal
from prognome.data.partition import alike
from prognome.engine.problem import Problem
from prognome.seeds import stream
from prognome.stats.nulls import permuted_within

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

    With covariates, the family says which part of the scores moves. That moves only between
    groups with similar numeric covariates. An effect of theirs that the regression has missed then
    stays in the permuted data too, and cannot pass for the brain's.

    Outcomes of one cohort move together as far as the same people have them, so that a correction
    over outcomes sees how alike they are.
    """

    def __init__(self, problem: Problem) -> None:
        design, tested, covariates = problem.design, problem.tested, problem.adjusted
        traits = [np.zeros(len(tested)), *stratifying(problem).values()]
        traits += [*problem.features.absent().T]
        # The images could tell the missing level of a subgroup, so such people keep their scores.
        held = [
            n
            for n in design.subgroups
            if n in {*problem.references.adjusted} - {*design.predictors}
        ]
        traits.append(
            problem.dataset.table[held].isna().any(axis=1) * np.arange(1, len(tested) + 1)
        )
        self._groups, self._seed = problem.groups, design.seed
        self._explained, self._bases, numbers, is_curved = problem.target.family.null(
            problem.battery,
            problem.target.n_parts,
            problem.adjusting(np.arange(len(tested))),
            is_stratified=set(covariates.category_names) <= {*stratifying(problem)},
        )
        fewest = NEIGHBOURS_ON_A_CURVE if is_curved else NEIGHBOURS
        if is_curved:
            low, high = np.quantile(numbers, [ENDS, 1 - ENDS], axis=0)
            at_an_end = ((numbers < low) | (numbers > high)).any(axis=1)
            traits.append(at_an_end * np.arange(1, len(tested) + 1))
        shared = _codes(*traits)
        # People with no score train nothing. If they stay put, permutations can share their work.
        self._kinds = _codes(shared, tested, np.isnan(problem.battery).all(axis=1))
        self._classes = _swap_classes(self._groups, shared, self._kinds, numbers, fewest)
        self._alike = _codes(self._groups, self._kinds)
        self._places = np.argsort(self._alike, kind="stable")
        self._unexplained = problem.battery - self._explained
        self.log_count = self._count(tested)

    def sources(self, number: int) -> np.ndarray:
        """Return whose row each person receives in one permutation."""
        generator = stream(self._seed, "permutation", number)
        givers = permuted_within(self._classes, generator)
        sources = np.empty_like(self._places)
        sources[np.lexsort((self._kinds, givers[self._groups]))] = self._places
        return np.asarray(permuted_within(self._alike, generator)[sources])

    def battery(self, number: int) -> np.ndarray:
        """Return one permuted battery."""
        moved = self._unexplained[self.sources(number)]
        for residuals, basis in zip(moved.T, self._bases, strict=False):
            _restore(residuals, basis)
        return np.asarray(self._explained + moved)

    def batteries(self, numbers: Iterable[int]) -> np.ndarray:
        """Return several."""
        return np.array([self.battery(number) for number in numbers])

    def _count(self, tested: np.ndarray) -> float:
        """Return the logarithm of the number of distinct permutations of the tested people."""
        swaps = np.bincount(self._classes[np.unique(self._groups[tested])])
        members = np.bincount(self._alike[tested])
        return sum(lgamma(size + 1) for size in [*swaps, *members])


def _codes(*columns: np.ndarray) -> np.ndarray:
    """Number the distinct rows, in order."""
    return np.asarray(np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1])


def _swap_classes(
    groups: np.ndarray, shared: np.ndarray, kinds: np.ndarray, numbers: np.ndarray, fewest: int
) -> np.ndarray:
    """Number the groups so that only those with the same number may swap.

    Neighbours are found by halving. The cuts go by all groups with the same ``shared`` traits,
    whether or not they have this outcome, so that other outcomes get nearly the same neighbours.
    """
    sizes = np.bincount(groups)

    def make_ups(codes: np.ndarray) -> list[bytes]:
        parts = np.split(codes[np.lexsort((codes, groups))], np.cumsum(sizes)[:-1])
        return [part.tobytes() for part in parts]

    positions = [np.bincount(groups, column) / sizes for column in numbers.T]
    pools = {group: pool for pool in map(np.array, alike(make_ups(shared))) for group in pool}
    waiting = [(pools[own[0]], np.isin(pools[own[0]], own), 0) for own in alike(make_ups(kinds))]
    classes, n_classes = np.empty(len(sizes), dtype=np.intp), 0
    while waiting:
        pool, is_own, depth = waiting.pop()
        if positions and is_own.sum() >= 2 * fewest:
            order = np.argsort(positions[depth % len(positions)][pool], kind="stable")
            own = np.flatnonzero(is_own[order])
            cut = np.clip((len(pool) + 1) // 2, own[fewest - 1] + 1, own[-fewest])
            waiting += [(pool[half], is_own[half], depth + 1) for half in np.split(order, [cut])]
        else:
            classes[pool[is_own]], n_classes = n_classes, n_classes + 1
    return classes


def stratifying(problem: Problem) -> dict[str, np.ndarray]:
    """Return the columns whose levels permutations never cross, as codes."""
    dataset, design, adjusted = problem.dataset, problem.design, problem.adjusted
    strata = {name: dataset.codes(name) for name in design.strata}
    strata |= {name: pd.factorize(dataset.column(name))[0] for name in problem.references.sites}
    confounds = [name for name in adjusted.category_names if name not in design.predictors]
    for name in confounds:
        more = strata | {name: adjusted.categories[:, adjusted.category_names.index(name)]}
        n_strata = len(np.unique(np.column_stack([*more.values()]), axis=0))
        if not strata or n_strata * PEOPLE_PER_STRATUM <= len(dataset.table):
            strata = more
    return strata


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
