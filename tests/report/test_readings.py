"""What is read from a result's tables agrees with independent references."""

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from prognome import BatteryRidge, MeasureTarget, RidgeCPM, evaluate
from prognome.plotting.people import flow_stages
from prognome.results import readings
from prognome.stats.classification import roc


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(size=60)
    return pd.DataFrame({"observed": predicted + rng.normal(size=60), "predicted": predicted})


def test_the_line_is_that_of_least_squares(people):
    x, y = readings.regression_line(people, "observed", "predicted")
    fit = stats.linregress(people.observed, people.predicted)
    assert_allclose(x, people.observed.agg(["min", "max"]))
    assert_allclose(y, fit.intercept + fit.slope * x)


def test_a_band_of_amounts_has_students_interval(people):
    lowest = people.nsmallest(20, "predicted").observed
    band = readings.bands_of_amounts(people).iloc[0]
    assert_allclose(band[["low", "high"]], stats.ttest_1samp(lowest, 0).confidence_interval())


def test_a_band_in_which_nobody_had_the_event_still_has_an_interval(people):
    bands = readings.bands_of_chances(people.assign(observed=1.0 * (people.predicted > 0.7)))
    assert bands.observed[0] == 0
    assert bands.high[0] == pytest.approx(0.117, abs=0.001)


def test_the_area_under_a_curve_is_its_auc(people):
    classes = 1.0 * (people.observed > 0.5).to_numpy()
    curve = roc(classes[None], people.predicted.to_numpy()[None])
    assert readings.roc_area(curve) == pytest.approx(roc_auc_score(classes, people.predicted))


@pytest.mark.parametrize(
    ("model", "imputer", "with_others", "without_any"),
    [
        (RidgeCPM(), "complete", "outcome missing (3)", "all scores missing (2)"),
        (RidgeCPM(), "pca", "filled in for training only (3)", "all scores missing (2)"),
        (RidgeCPM(), "mean", "filled in for training only (3)", "the imputer 'mean' (2)"),
        (BatteryRidge(), "pca", "scores were used for training (3)", "all scores missing (2)"),
    ],
)
def test_the_flow_says_why_people_were_not_tested(model, imputer, with_others, without_any):
    data = cohort(missing=0)
    data.table.loc[data.table.index[:5], "a"] = np.nan
    data.table.loc[data.table.index[:2], ["b", "c"]] = np.nan
    target = MeasureTarget("a", ["b", "c"])
    result = evaluate(model, data, target, imputers=[imputer], design=quick())
    text = " ".join(" ".join(flow_stages(result)[1].leaving).split())
    assert with_others in text
    assert without_any in text
