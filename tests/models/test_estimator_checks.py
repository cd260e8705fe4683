import doctest
import importlib

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import prognome
from prognome import (
    CPM,
    BatteryRidge,
    IterativePCAImputer,
    LinearSVM,
    MissForest,
    RandomForest,
    ResponseBlend,
    RidgeCPM,
    StepwiseBagging,
)


@pytest.mark.filterwarnings("ignore::prognome.errors.DataWarning")
@parametrize_with_checks(
    [
        RidgeCPM(),
        RidgeCPM(recipe="paper"),
        RandomForest(30),
        StepwiseBagging(n_selection_trees=50, n_estimators=30),
        LinearSVM(),
        BatteryRidge(),
        CPM(0.05),
        CPM(0.05, correlation="spearman"),
        ResponseBlend(20, n_selection_trees=30),
        IterativePCAImputer(),
        MissForest(5),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name", [name for name in prognome.__all__ if name not in ("__version__", "plotting")]
)
def test_public_names_load_and_their_examples_run(name):
    module = importlib.import_module(getattr(prognome, name).__module__)
    assert doctest.testmod(module).failed == 0
