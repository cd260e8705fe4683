"""What every model that a study file can name must do.

Elsewhere, also over the whole catalogue: whole folds in evaluation/test_leakage.py, and saved
models in prediction/test_model_file.py and prediction/test_predictor.py.
"""

import numpy as np
import pytest
from cohorts import punch, small_models
from numpy.testing import assert_allclose, assert_array_equal

from prognome.data.features import FeatureMatrix
from prognome.engine.fit import seeded
from prognome.models.base import Shape
from prognome.models.catalogue import MODELS
from prognome.prepare.step import Cohort
from prognome.prepare.training_set import TrainingSet

TRAIN, TEST = np.arange(50), np.arange(50, 450)

pytestmark = pytest.mark.parametrize("name", MODELS)
plain_or_prepared = pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "prepared"])


def example(name):
    if name == "mask":
        return MODELS[name](signed=np.r_[np.tile([1, -1], 5), np.zeros(20)])
    return seeded(small_models()[name], 0)


def people(seed=0, is_plain=True):
    """Return features, covariates, and a score that some features follow and some oppose."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(450, 30)), rng.normal(size=450)
    X[:, :8] += y[:, None] * [1, -1, 1, -1, 1, -1, 1, -1]
    if is_plain:
        return X, np.empty((450, 0)), y
    return punch(X, 0.03, rng), rng.normal(size=(450, 2)), y


def training_set(X, covariates):
    return TrainingSet(Cohort(FeatureMatrix(X), covariates), TRAIN)


def predictions(model, X, covariates, Y):
    training = training_set(X, covariates)
    Y = training.residuals(Y[TRAIN])
    return model.predict_outcomes(training, Y, [y[:, None] for y in Y.T], TEST).values


@plain_or_prepared
def test_changing_held_out_people_changes_nothing_that_was_fitted(name, is_plain):
    def first_persons(changed):
        (X, covariates, y), others = people(0, is_plain), people(1, is_plain)
        X[changed], covariates[changed] = 5 + 3 * others[0][changed], others[1][changed]
        return predictions(example(name), X, covariates, y[:, None])[0, 0]

    before = first_persons([])
    assert first_persons(TEST[1:]) == pytest.approx(before, rel=1e-9)
    assert first_persons(TRAIN[:6]) != pytest.approx(before, rel=1e-9)


@plain_or_prepared
def test_a_batch_equals_its_single_fits_and_their_formulas(name, is_plain):
    X, covariates, y = people(0, is_plain)
    Y = np.column_stack([y, y[::-1], 9 - 2 * y])
    batch = predictions(example(name), X, covariates, Y)
    for column, expected in zip(Y.T, batch, strict=True):
        training = training_set(X, covariates)
        alone = training.residuals(column[TRAIN, None])
        (model,) = example(name).fit_outcomes(training, alone, [alone])
        assert_allclose(model.predict_people(training, TEST), expected, atol=1e-8)
        assert_allclose(model.formula().predict(training.prepared(TEST)), expected, atol=1e-8)


def test_fit_on_arrays_equals_the_fit_in_a_study_and_leaves_its_input_alone(name):
    X, covariates, y = people()
    model = example(name).fit(X[:50], y[:50])
    expected = predictions(example(name), X, covariates, y[:, None])[0]
    assert_allclose(model.predict(X[TEST]), expected, atol=1e-8)
    assert_array_equal(np.c_[X, y], np.column_stack(people()))


def test_it_finds_a_planted_effect_and_scores_at_chance_on_noise(name):
    X, covariates, y = people()
    Y = np.column_stack([y, np.random.default_rng(1).normal(size=(450, 8))])
    errors = predictions(example(name), X, covariates, Y) - Y[TEST].T
    planted, *noise = 1 - np.mean(errors**2, axis=1) / Y[TEST].var(axis=0)
    assert planted > 0.5
    # By luck alone, 400 people give r = 0.15, or R² = 0.02, once in 700 tries.
    assert max(noise) < 0.02


def test_a_constant_target_is_predicted_as_that_constant(name):
    X, covariates, _ = people()
    assert_allclose(predictions(example(name), X, covariates, np.full((450, 1), 7.0)), 7)


@pytest.mark.parametrize("adjusted", [False, True])
def test_its_description_is_a_phrase_and_not_its_code(name, adjusted):
    model = MODELS[name]()
    phrase = model.describe(adjusted=adjusted)
    assert phrase and not phrase.endswith(".")
    assert not phrase.startswith(f"{type(model).__name__}("), "Give the model a describe()."


def test_its_costs_are_positive_and_grow_with_the_study(name):
    model, shapes = MODELS[name](), (Shape(100, 1_000), Shape(1_000, 35_000))
    seconds = [sum(model.seconds(shape).values()) for shape in shapes]
    memory = [np.sum([*model.memory(shape).values()]) for shape in shapes]
    assert 0 < seconds[0] < seconds[1] < np.inf
    assert 0 < memory[0] < memory[1] < np.inf
