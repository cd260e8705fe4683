import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from prognome import (
    CPM,
    BatteryRidge,
    IterativePCAImputer,
    LinearSVM,
    MissForest,
    RandomForest,
    ResponseBlend,
    RidgeCPM,
    StackedRidge,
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
        StackedRidge(),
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
