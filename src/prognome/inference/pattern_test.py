"""Test which features' patterns, and which networks', are more than chance would give.

A pattern is a feature's covariance with the prediction. For the best prediction that there could
be, that equals its covariance with the outcome, so this is what is tested, on the permutations that
test the model. The refitted models' patterns would not do: models of noise follow the strongest
signal in the scans, so their patterns are large in some features and small in all the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy import sparse

from prognome.data.algebra import orthonormal
from prognome.engine.problem import MIN_TESTED, Problem
from prognome.inference.shuffling import stratifying
from prognome.prepare.training_set import TrainingSet
from prognome.results.feature_tables import feature_sets
from prognome.results.records import Importance
from prognome.stats.nulls import p_values
from prognome.stats.studentising import excess_spread, expected_squares, studentised

# Sums are float32, so equal statistics can differ by so much.
TIE = 1e-4
# What keeps less than this share of its size is fixed by the design.
_LEAST_SPREAD = 1e-4
# Up to so many neighbouring features of one task are read, and studentised, together.
_WIDTH = 2048


@dataclass(frozen=True)
class Relations:
    """How the features go with the outcome, whatever any model made of them.

    Attributes
    ----------
    association : ndarray of shape (1 + n_permutations,)
        All features' summed squared correlations, over what chance would give; the real one first.
    signs : ndarray of shape (n_features,)
    p_values : dict of ndarray of shape (n_features,)
    excess : float
        Above 1 if the people with extreme outcomes have the noisiest scans.
    """

    association: np.ndarray
    signs: np.ndarray
    p_values: dict[str, np.ndarray]
    excess: float

    def added_to(self, importance: Importance, n_outputs: int = 1) -> Importance:
        """Give a model's patterns their p-values, corrected for so many outputs (Bonferroni).

        A relation of the other sign is no support.
        """
        against = np.isfinite(self.signs) & (self.signs != np.sign(importance.pattern))
        matched = {n: np.where(against, 1.0, self.p_values[n]) for n in ("p", "p_familywise")}
        found = {
            name: np.minimum(p * n_outputs, 1) if name.endswith("familywise") else p
            for name, p in (self.p_values | matched).items()
        }
        return replace(importance, p_values=found)


def relations(problem: Problem, outcomes: np.ndarray) -> Relations | None:
    """Test every feature, every set of them and all together, in one pass over the features.

    ``outcomes`` has everyone's real outcome in its first row, and a permutation in each other row.
    """
    people = np.flatnonzero(np.isfinite(outcomes).all(axis=0))
    if len(people) < MIN_TESTED:
        return None
    training = TrainingSet(problem.features, people)
    terms = held_terms(problem, people, outcomes[0, people])
    weights = _weights(outcomes[:, people], terms).astype(training.dtype)
    members, has_groups = _members(problem, training.dtype), problem.n_units < problem.tested.sum()
    observed, p = np.full((2, training.n_features), np.nan)
    largest, strengths = np.zeros(len(weights)), np.zeros((len(weights), members.shape[1]))
    totals, squares = np.zeros((2, len(people), members.shape[1]))
    noise = np.zeros(len(people))
    for columns, values, r in _correlations(problem, training, terms, weights):
        z = studentised(r, weights, values)
        if has_groups:  # a covariance varies more, the more alike relatives are in that feature
            z /= _sds(z)
        sizes, here = np.abs(z), members[columns]
        observed[columns] = z[0]
        p[columns] = np.count_nonzero(sizes >= sizes[0] - TIE, axis=0) / len(z)
        largest = np.maximum(largest, sizes.max(axis=1))
        strengths += np.square(r) @ here
        totals += values @ here
        squares += np.square(values) @ here
        # A real difference in a few people must not pass for their being noisy.
        noise += np.square(values - np.outer(weights[0], r[0])).sum(axis=1)
    weaker = np.searchsorted(np.sort(largest), np.abs(observed) - TIE)
    found = {"p": p, "p_familywise": (len(largest) - weaker + 0 * p) / len(largest)}
    expected = expected_squares(weights, squares, terms)
    strengths /= np.where(expected > 0, expected, np.nan)
    excess = excess_spread(expected_squares(weights, noise[:, None], terms)[:, 0])
    if members.shape[1] > 1:
        means = _unit_columns(totals[:, 1:], 0)
        z = studentised(weights @ means, weights, means)
        found |= _of_sets(members[:, 1:], z, strengths[:, 1:])
    return Relations(strengths[:, 0], np.sign(observed), found, excess)


def held_terms(problem: Problem, people: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Return orthonormal columns for the mean, the covariates, and the blocks of permutations."""
    blocks = [codes[people] for codes in stratifying(problem).values()]
    columns = [np.empty((len(people), 0)), *(np.equal.outer(b, np.unique(b)) for b in blocks)]
    if problem.adjusted:
        model = problem.adjusting(people)
        (extras,) = model.choose(outcome[:, None].astype(float), np.ones(len(people), dtype=bool))
        columns.append(model.terms(model.finer(extras, len(people))).train)
    mean = np.full(len(people), len(people) ** -0.5)
    return np.column_stack([mean, orthonormal(np.hstack(columns))])


def _weights(outcomes: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Free each row of the terms, and of whatever else no permutation changes."""
    centred = outcomes.T - outcomes.mean(axis=1, dtype=float)
    least = _LEAST_SPREAD * np.linalg.norm(centred, axis=0)
    weights = _unit_columns(centred - terms @ (terms.T @ centred), least)
    # Such as the scores of people who have nobody to swap with. The real row is as any other.
    return _unit_columns(weights - weights.mean(axis=1, keepdims=True), _LEAST_SPREAD).T


def _unit_columns(values: np.ndarray, least: np.ndarray | float) -> np.ndarray:
    """Scale each column to length one, or to zero if it is no longer than ``least``."""
    lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
    return np.asarray(values / np.where(lengths > least, lengths, np.inf))


def _correlations(
    problem: Problem, training: TrainingSet, terms: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield columns that permutations move, their values beyond the terms, and correlations."""
    terms = terms[:, 1:].astype(training.dtype)
    for task in [task for *_, task in problem.dataset.tasks()] or [slice(None)]:
        columns = np.arange(training.n_features)[task]
        width = ceil(len(columns) / max(ceil(len(columns) / _WIDTH), 1))
        for chunk in training.chunks(columns, width):
            values = chunk.values - terms @ (terms.T @ chunk.values) if terms.size else chunk.values
            values = _unit_columns(values, _LEAST_SPREAD * np.sqrt(chunk.squares))
            r = weights @ values
            moves = np.einsum("ij,ij->j", r, r) / len(r) > _LEAST_SPREAD**2 / len(values)
            if moves.all():
                yield chunk.columns, values, r
            elif moves.any():
                yield chunk.columns[moves], values[:, moves], r[:, moves]


def _sds(z: np.ndarray) -> np.ndarray:
    """Return each column's SD, drawn toward the others' as far as few rows leave it in doubt."""
    variances = np.square(z).mean(axis=0)
    usual = variances.mean()
    noise = 2 * usual**2 / len(z)
    trust = 1 - noise / max(variances.var(), noise)
    return np.asarray(np.sqrt(usual + trust * (variances - usual)))


def _members(problem: Problem, dtype: np.dtype) -> sparse.csr_array:
    """Mark, features by sets, the sets of each feature. The first set holds them all."""
    codes = np.zeros(problem.features.values.shape[1], int)
    for _, space, columns in problem.dataset.tasks():
        if sets := feature_sets(space):
            codes[columns] = sets.codes + codes.max() + 1
    inside = np.flatnonzero(codes)
    places = np.r_[np.arange(len(codes)), inside], np.r_[0 * codes, codes[inside]]
    return sparse.csr_array((np.ones(len(places[0]), dtype), places))


def _of_sets(
    members: sparse.csr_array, means: np.ndarray, strengths: np.ndarray
) -> dict[str, np.ndarray]:
    """Test each set by its better statistic, and give every feature the p-values of its set.

    The mean finds a weak relation of one sign, and the root mean square one of mixed signs.
    """
    both = np.stack([np.abs(means), np.sqrt(strengths)])
    both -= both.mean(axis=1, keepdims=True)
    spreads = both.std(axis=1, keepdims=True)
    both /= np.where(spreads > TIE, spreads, np.nan)
    p, familywise = p_values(np.fmax(*both), TIE)
    has_set = np.diff(members.indptr) > 0
    return {
        "set_p": np.where(has_set, members @ p, np.nan),
        "set_p_familywise": np.where(has_set, members @ familywise, np.nan),
    }


def correlations(problem: Problem, weights: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Return the score's correlation with each row of outcomes, given the covariates and sites.

    The first row is the real one. Each of the others is put in units of the real one's standard
    error, or a score whose spread goes with the outcome would pass (DiCiccio and Romano 2017).
    """
    people = np.flatnonzero(np.isfinite(outcomes).all(axis=0))
    values = np.vstack(
        [TrainingSet(problem.features, people).weigh(weights, people), outcomes[:, people]]
    ).astype(float)
    basis = held_terms(problem, people, values[1])
    values -= values.mean(axis=1, keepdims=True)
    rest = values - (values @ basis) @ basis.T
    lengths = np.linalg.norm(rest, axis=1)
    if not (lengths[:2] > 1e-6 * np.linalg.norm(values[:2], axis=1)).all():
        return np.full(len(outcomes), np.nan)
    by_group = np.zeros((problem.groups.max() + 1, len(outcomes)))
    np.add.at(by_group, problem.groups[people], (rest[1:] * rest[0]).T)
    errors = np.linalg.norm(by_group, axis=0)
    scale = errors[0] / (lengths[0] * lengths[1])
    return np.asarray(scale * by_group.sum(axis=0) / np.where(errors > 0, errors, np.inf))
