"""Test which features' patterns, and which networks', are more than chance would give.

A pattern is a feature's covariance with the prediction. For the best prediction that there could
be, that equals its covariance with the outcome, so this is what is tested, on the permutations that
test the model. The refitted models' patterns would not do: models of noise follow the strongest
signal in the scans, so their patterns are large in some features and small in all the others.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from prognome.covariates.model import CovariateModel
from prognome.engine.problem import MIN_TESTED, Problem
from prognome.inference.p_values import p_values
from prognome.prepare.products import products
from prognome.prepare.training_set import TrainingSet
from prognome.results.feature_sets import feature_sets
from prognome.results.records import Importance

# In SDs over the permutations. Sums are float32, so equal ones can differ by so much.
TIE = 1e-4
# A feature whose covariance moves by less than this share of its SD is fixed by the design.
_LEAST_SPREAD = 1e-4


def with_p_values(importance: Importance, problem: Problem, outcomes: np.ndarray) -> Importance:
    """Test every feature and every set of them, in one pass over the features.

    ``outcomes`` has everyone's real outcome in its first row, and a permutation in each other row.
    """
    people = np.flatnonzero(np.isfinite(outcomes).all(axis=0))
    if len(people) < MIN_TESTED:
        return importance
    training = TrainingSet(problem.features, people)
    weights = _weights(problem, people, outcomes[:, people]).astype(training.dtype)
    members = _members(problem, training.dtype)
    observed, p = np.empty((2, training.n_features))
    largest, (totals, squares) = (
        np.zeros(len(weights)),
        np.zeros((2, members.shape[1], len(weights))),
    )
    for run, sums, (variation,) in products(training, weights, weights[:0]):
        spreads = np.sqrt(np.einsum("ij,ij->j", sums, sums) / len(sums))
        moves = spreads > _LEAST_SPREAD * np.sqrt(np.maximum(variation, 0) / len(people))
        z = sums / np.where(moves, spreads, np.inf)
        sizes = np.abs(z)
        observed[run] = np.where(moves, z[0], np.nan)
        p[run] = np.count_nonzero(sizes >= sizes[0] - TIE, axis=0) / len(z)
        largest = np.maximum(largest, sizes.max(axis=1))
        if (here := members[run]).nnz:
            totals += here.T @ z.T
            squares += here.T @ np.square(z.T)
    weaker = np.searchsorted(np.sort(largest), np.abs(observed) - TIE)
    familywise = (len(largest) - weaker) / len(largest)
    # A relation that runs against the model's pattern is no support for that pattern.
    agrees = np.sign(observed) == np.sign(importance.pattern)
    found = {
        name: np.where(np.isnan(observed), np.nan, np.where(agrees, each, 1.0))
        for name, each in (("p", p), ("p_familywise", familywise))
    }
    return replace(importance, p_values=found | _of_sets(members, totals.T, squares.T))


def describe(problem: Problem) -> list[str]:
    """Say what was tested, for a methods section."""
    if not problem.design.n_permutations:
        return []
    text = (
        "The same permutations were used to test whether each feature was related to the "
        f"outcome{', given the covariates' if problem.adjusted else ''}. The family-wise error "
        "rate over all features was controlled with the maximum of their standardised covariances "
        "(Westfall and Young, 1993), and a feature was counted as significant only if its relation "
        "had the same sign as its activation pattern."
    )
    names = {sets.table_name for sets in map(feature_sets, problem.dataset.spaces.values()) if sets}
    kinds = {"networks": "pair of networks", "regions": "region"}
    return [text] + [
        f"Each {kind} was tested by the mean and the root mean square of its features' "
        "standardised covariances, also with control of the family-wise error rate."
        for name, kind in kinds.items()
        if name in names
    ]


def _weights(problem: Problem, people: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Free each row of the covariates, and of whatever else no permutation changes."""
    weights = outcomes - outcomes.mean(axis=1, keepdims=True, dtype=float)
    if problem.adjusted:
        model = CovariateModel(problem.adjusted, people, people[:0])
        (extras,) = model.choose(weights[:1].T, np.ones(len(people), dtype=bool))
        terms = model.terms(model.finer(extras, len(people))).train
        weights -= (weights @ terms) @ terms.T
    lengths = np.linalg.norm(weights, axis=1, keepdims=True)
    weights /= np.where(lengths > 0, lengths, np.inf)
    # Such as the means of sites that permutations keep to. The real row is treated as any other.
    return np.asarray(weights - weights.mean(axis=0))


def _members(problem: Problem, dtype: np.dtype) -> sparse.csr_array:
    """Mark, features by sets, the set of each feature that has one."""
    codes = np.full(problem.features.values.shape[1], -1)
    for _, space, columns in problem.dataset.tasks():
        if sets := feature_sets(space):
            codes[columns] = sets.codes + codes.max() + 1
    inside = np.flatnonzero(codes >= 0)
    marks = np.ones(len(inside), dtype), (inside, codes[inside])
    return sparse.csr_array(marks, shape=(len(codes), codes.max() + 1))


def _of_sets(
    members: sparse.csr_array, totals: np.ndarray, squares: np.ndarray
) -> dict[str, np.ndarray]:
    """Test each set by its better statistic, and give every feature the p-values of its set.

    The mean finds a weak relation of one sign, and the root mean square one of mixed signs.
    """
    if not members.nnz:
        return {}
    both = np.stack([np.abs(totals), np.sqrt(squares)])
    both -= both.mean(axis=1, keepdims=True)
    spreads = both.std(axis=1, keepdims=True)
    both /= np.where(spreads > TIE, spreads, np.nan)
    p, familywise = p_values(np.fmax(*both), TIE)
    has_set = np.diff(members.indptr) > 0
    return {
        "set_p": np.where(has_set, members @ p, np.nan),
        "set_p_familywise": np.where(has_set, members @ familywise, np.nan),
    }
