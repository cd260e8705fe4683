import numpy as np
import pytest
from cohorts import dataset, quick
from numpy.testing import assert_allclose
from pattern_errors import SPACE

from prognome import StackedRidge
from prognome.engine.problem import Problem
from prognome.inference.pattern_test import relations
from prognome.stats.studentising import expected_squares, studentised
from prognome.targets.catalogue import target_of_column

RARE = 1.0 * (np.arange(100) < 10)


def found_in(X, y, rng, spaces=None):
    people = dataset(X, spaces, y=y)
    target = target_of_column("y", people, ())
    problem = Problem.of({"m": StackedRidge()}, people, target, None, quick())
    return relations(problem, np.array([y, *(rng.permutation(y) for _ in range(39))]))


def unit(columns):
    centred = columns - columns.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


@pytest.mark.parametrize("ratio", [0.5, 1, 2])
def test_statistics_of_noise_vary_as_their_permutations_do_whatever_the_spread(ratio):
    rng = np.random.default_rng(0)
    X = unit(rng.normal(size=(100, 2000)) * ratio ** RARE[:, None])
    weights = unit(np.transpose([RARE, *(rng.permutation(RARE) for _ in range(19))])).T
    r = weights @ X
    plain = np.sqrt((0.9 * ratio**2 + 0.1) / (0.1 * ratio**2 + 0.9))
    assert 10 * r[0].std() == pytest.approx(plain, rel=0.07)
    z = studentised(r, weights, X)
    assert 0.8 < z[0].std() / z[1:].std() < 1.05


def test_expected_squares_are_unbiased_when_a_few_people_are_quiet():
    rng, sds, weights = np.random.default_rng(0), 0.3**RARE, unit(RARE[:, None]).T
    X = rng.normal(size=(100, 20_000)) * sds[:, None]
    squares = np.square(X - X.mean(axis=0)).mean(axis=1, keepdims=True)
    expected = expected_squares(weights, squares, np.full((100, 1), 0.1))
    assert_allclose(expected[0], np.square(weights) @ sds**2, rtol=0.01)


def test_noisier_scans_of_a_rare_class_are_seldom_a_finding():
    rng, hits = np.random.default_rng(0), []
    for _ in range(60):
        X = 0.1 * rng.normal(size=(100, SPACE.size)) * 2 ** RARE[:, None]
        found = found_in(X, RARE, rng, {"rest": SPACE})
        smallest = [found.p_values[name].min() for name in ("p_familywise", "set_p_familywise")]
        hits.append([*smallest, np.mean(found.association >= found.association[0])])
    # A true 5% passes this in 997 of 1,000 tries; the plain test finds nearly all 60.
    assert np.sum(np.array(hits) <= 0.05, axis=0).max() <= 8


def test_association_is_the_summed_squared_correlation_in_any_units():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 60)), rng.normal(size=400)
    X[:, :20] += 0.15 * y[:, None]
    found, rescaled = (
        found_in(each, y, np.random.default_rng(1)).association
        for each in (X, X * np.logspace(-3, 3, 60))
    )
    assert_allclose(found, rescaled, rtol=1e-4)
    assert found[0] == pytest.approx(400 * np.mean(np.square(unit(y) @ unit(X))), rel=0.1)
    assert found[1:].mean() == pytest.approx(1, abs=0.15)
