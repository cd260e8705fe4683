import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from prognome import RandomForest, ResponseBlend, RidgeCPM, StepwiseBagging
from prognome.data.partition import deal
from prognome.seeds import stream


def test_it_is_the_mean_of_its_four_models():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 24, 80))
    y, parts = 2 * X[:, 3] + rng.normal(size=24), deal(np.arange(24), 6, stream(5, "resamples"))
    sizes = {"n_estimators": 50, "random_state": 5}
    members = [
        RandomForest(**sizes),
        StepwiseBagging(**sizes, n_selection_trees=200, bias_correction=False),
        Ridge(0.5 * X.var(axis=0).sum()),
    ]
    weights = np.mean(
        [RidgeCPM(random_state=5).fit(X[parts != k], y[parts != k]).coef_ for k in range(6)], axis=0
    )
    expected = [
        *(member.fit(X, y).predict(new) for member in members),
        y.mean() + (new - X.mean(axis=0)) @ weights,
    ]
    model = ResponseBlend(**sizes, n_selection_trees=200).fit(X, y)
    assert_allclose(model.predict(new), np.mean(expected, axis=0))
    assert 3 in model.selections()["final"]
