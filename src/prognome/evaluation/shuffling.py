"""Permute scores against scans, in the ways that keep a test valid."""

from math import lgamma

import numpy as np

from prognome.evaluation.confounds import ConfoundModel
from prognome.evaluation.problem import Problem
from prognome.seeds import stream

# With numeric confounds, groups swap only among this many to twice this many neighbours. A curve
# is fitted less well than a line, so it needs closer ones.
NEIGHBOURS, NEIGHBOURS_ON_A_CURVE = 6, 3
# At each end of a curve, this share of people have no close neighbours and keep their own scores.
ENDS = 0.05


class Shuffler:
    """Draws batteries under the null hypothesis that the brain adds nothing.

    Each person's scores move as one row, gaps and all. Rows move only between people who are alike
    in being tested or not, in the scans that they lack, in block, and in every categorical
    confound, so the folds stay as they are.

    Whole groups swap with groups of the same make-up, and like members swap within a group.

    With confounds, only what they leave unexplained moves (Freedman and Lane), and only between
    groups with similar numeric confounds. An effect of theirs that the regression has missed then
    stays in the permuted data too, and cannot pass for the brain's.
    """

    def __init__(self, problem: Problem) -> None:
        design, tested = problem.design, problem.tested
        blocks = design.blocks
        traits = [tested, *problem.confounds.categories.T, *map(problem.dataset.codes, blocks)]
        traits += list(problem.features.absent().T)
        self._groups, self._seed = problem.groups, design.seed
        self._explained, curved = _explained(problem)
        numbers, fewest = problem.confounds.numbers, NEIGHBOURS
        if problem.has_classes:  # a class has no residual, so it moves whole, and only a short way
            self._explained[:], curved = 0, list(range(numbers.shape[1]))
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
        return np.asarray(self._explained + self._unexplained[self.sources(number)])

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


def _explained(problem: Problem) -> tuple[np.ndarray, list[int]]:
    """Fit each score on the confounds; also tell which numbers most needed more than a line."""
    explained, everyone = np.zeros_like(problem.battery), np.arange(len(problem.battery))
    curved: set[int] = set()
    for column, scores in enumerate(problem.battery.T):
        known = np.flatnonzero(~np.isnan(scores))
        model = ConfoundModel(problem.confounds, known, everyone)
        extras = model.choose(scores[known])
        terms, all_terms = model.terms(model.finer(extras))
        explained[:, column] = all_terms @ (terms.T @ scores[known])
        if column < problem.target.n_own:
            curved.update(position for involved, _ in extras[:1] for position in involved)
    return explained, [n for n in range(problem.confounds.numbers.shape[1]) if n in curved]
