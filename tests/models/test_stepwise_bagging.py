import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVR

from prognome import LinearSVM, StepwiseBagging
from prognome.data.features import FeatureMatrix
from prognome.models.catalogue import MODELS
from prognome.models.forests import trees
from prognome.models.forests.forest import rank_candidates
from prognome.prepare.training_set import TrainingSet
from prognome.text.notes import codes

SMALL = {"n_selection_trees": 1000, "n_estimators": 200, "random_state": 0}


def planted(n=30, p=100, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, 3 * X[:, 41] + rng.normal(size=n)


def test_finds_the_planted_voxel_and_predicts_new_people():
    model = StepwiseBagging(**SMALL).fit(*planted())
    assert model.inputs_[0] == 41
    assert set(model.inputs_) <= set(model.candidates_)
    assert model.score(*planted(n=300, seed=1)) > 0.6


def test_bias_correction_works_wherever_the_mean_lies():
    X, y = planted()
    centred, shifted = (StepwiseBagging(**SMALL).fit(X, y + shift) for shift in (0, 100))
    plain = StepwiseBagging(bias_correction=False, **SMALL).fit(X, y)
    assert not centred.notes_
    assert_allclose(shifted.predict(X), centred.predict(X) + 100)
    assert_allclose(centred.predict(X), centred.slope_ * plain.predict(X) + centred.intercept_)


def test_bias_correction_is_the_least_squares_line():
    rng = np.random.default_rng(0)
    out_of_bag = rng.normal(size=20)
    y = 5 + 2 * out_of_bag + rng.normal(size=20)
    model = StepwiseBagging()
    model._correct_bias(out_of_bag, y)
    assert_allclose([model.slope_, model.intercept_], np.polyfit(out_of_bag, y, 1))


def test_stepwise_keeps_a_candidate_only_if_the_error_falls(monkeypatch):
    errors = iter([5.0, 6.0, 4.0, 4.0, 3.0])
    monkeypatch.setattr(trees.Grown, "oob_error", lambda self: next(errors))
    monkeypatch.setattr(StepwiseBagging, "_select", lambda *_: (np.array([9, 3, 7, 1, 5]), True))
    assert StepwiseBagging(**SMALL).fit(*planted()).inputs_.tolist() == [9, 7, 5]


@pytest.mark.parametrize(
    ("scores", "kept", "survived"),
    [
        ([0.1, -0.2, 0.5, 0.3], [2, 3], True),
        ([0.2 + 1e-15, -0.2, 0.5], [2], True),
        ([0.1, 0.0, 0.3], [2, 0], True),
        ([0.1, 0.2, 0.3], [2, 1, 0], True),
        ([0.1, -0.4, 0.3], [2], False),
    ],
)
def test_candidates_beat_the_most_negative_score(scores, kept, survived):
    found, any_survived = rank_candidates(
        np.array(scores), np.array(scores), np.random.default_rng(0)
    )
    assert (found.tolist(), any_survived) == (kept, survived)


def test_both_fallbacks_are_taken_and_stated_when_no_tree_can_split():
    X, y = planted(n=9)
    model = StepwiseBagging(**SMALL).fit(X, y)
    assert len(model.inputs_) == 1
    assert (model.slope_, model.intercept_) == (1, 0)
    assert_allclose(model.predict(X), y.mean(), atol=0.2 * y.std())
    assert codes(model.notes_) == ["top_feature_kept", "no_tree_split", "bias_uncorrected"]


def test_the_four_selecting_methods_share_one_selection_and_equal_their_own_fits(monkeypatch):
    X, y = planted()
    models = [MODELS[name]().set_params(**SMALL) for name in ("rf-bs-bc", "rf-rf", "rf-b", "rf-bs")]
    sizes, grow = [], trees.grow
    monkeypatch.setattr(trees, "grow", lambda *a, **k: sizes.append(k["n_trees"]) or grow(*a, **k))
    training = TrainingSet(FeatureMatrix(X))
    shared = [next(model.fit_each(training, y[:, None])) for model in models]
    assert sizes.count(1000) == 1
    for model, together in zip(models, shared, strict=True):
        assert_array_equal(model.fit(X, y).predict(X), together.predict(X))
    assert len({together.predict(X).tobytes() for together in shared}) == 4


def test_svm_is_a_linear_svr_with_matlabs_defaults():
    X, y = planted(p=50)
    X = 3 + X / 10
    z = (y - y.mean()) / y.std(ddof=1)
    epsilon = np.subtract(*np.percentile(z, [75, 25], method="hazen")) / 13.49
    expected = SVR(kernel="linear", epsilon=epsilon).fit(X, z).predict(X) * y.std(ddof=1) + y.mean()
    assert_allclose(LinearSVM().fit(X, y).predict(X), expected, atol=0.01)


def test_rounding_in_the_target_does_not_decide_tied_splits():
    """Processors round differently, and small nodes often have two splits that tie."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 60)), rng.normal(size=40)
    model = StepwiseBagging(n_selection_trees=200, n_estimators=50, random_state=0)
    plain = model.fit(X, y).predict(X)
    for _ in range(5):
        assert_allclose(model.fit(X, y + 1e-15 * rng.normal(size=40)).predict(X), plain, atol=1e-9)
