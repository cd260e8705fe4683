"""Test a score that was fixed beforehand, such as a published mask's strength, in its direction."""

import numpy as np

from prognome.engine.problem import Problem
from prognome.inference.pattern_test import held_terms
from prognome.prepare.training_set import TrainingSet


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
