"""A time to an event: what is learned, what is refused, and what follow-up must not cause."""

import family_errors
import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick, row
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose
from scipy.stats import binom

from prognome import (
    InputError,
    StackedRidge,
    SurvivalTarget,
    TableSpace,
    evaluate,
    predict,
    recalibrate,
    train,
)

pytestmark = pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning")  # in lifelines
DEATH = SurvivalTarget("days", "died", horizon=300)


def patients(n=200, seed=0, signal=0.4, age=0.8):
    """Older people die sooner, and are followed for less time."""
    rng = np.random.default_rng(seed)
    X, years = rng.normal(size=(n, 12)), rng.normal(size=n)
    hazard = np.exp(signal * X[:, :4].sum(axis=1) + age * years) / 500
    wait, end = rng.exponential(1 / hazard), rng.uniform(50, 1200, n) * np.exp(-0.5 * years)
    spaces = {part: TableSpace([f"{part}{n}" for n in range(6)]) for part in ("front", "back")}
    columns = {"days": np.minimum(wait, end).round(), "died": 1 * (wait <= end), "age": years}
    return dataset(
        X, spaces, **columns, chance=-np.expm1(-300 * hazard), site=np.resize([*"xy"], n)
    )


def run(data, target=DEATH, **design):
    keys = {"folds": 3, "lesions": False} | design
    return evaluate({"ridge": StackedRidge()}, data, target, design=quick(**keys))


def test_the_images_add_to_age_and_the_figures_are_those_of_the_predictions():
    result = run(
        patients(), confounds=["age"], site="site", permutations=39, intervals=True, lesions=True
    )
    assert (result.verdict.finding, result.tested_metric) == ("supported", "concordance_added")
    assert "events_counted" in result.verdict.headline.codes
    figures = {
        name: concordance_index(rows["observed"], -rows["predicted"], rows["event"])
        for name, rows in result.predictions.groupby("model")
    }
    assert row(result, "concordance").value == pytest.approx(figures["ridge"])
    added = row(result, "concordance_added")
    assert 0 < added.low < added.value == pytest.approx(figures["ridge"] - figures["confounds"])
    alone = result.lesions.query("kind == 'only'").set_index("task")["r2_added"]
    assert alone["front"] > 0.15 > 0.02 > alone["back"]
    assert set(np.argsort(result.importance["ridge"].pattern)[-4:]) == {0, 1, 2, 3}


def test_the_covariate_model_is_coxs():
    data = patients(600, signal=0)
    slope = CoxPHFitter().fit(data.table[["days", "died", "age"]], "days", "died").params_["age"]
    (ours,) = train(run(data, confounds=["age"])).covariates.slopes
    assert ours / data.table["age"].std(ddof=0) == pytest.approx(slope, rel=0.03)


def test_new_people_get_nearly_the_true_chance_and_a_wrong_level_is_seen():
    model, new = train(run(patients(1000), confounds=["age"])), patients(3000, seed=1)
    found = predict(model, new, independent=True)
    assert (
        np.abs(found.predictions["chance_of_event"].to_numpy() - new.table["chance"]).mean() < 0.05
    )
    assert found.verdict.finding == "supported"
    assert row(found, "calibration_slope").value == pytest.approx(1, abs=0.15)

    # At half the times, everyone's hazard is doubled.
    new.table["days"] /= 2
    offset = row(predict(model, new, independent=True), "calibration_offset")
    true = np.mean(1 - (1 - new.table["chance"]) ** 2) - found.predictions["chance_of_event"].mean()
    assert 0.1 < offset.low < true < offset.high


def test_units_and_spellings_change_nothing():
    data = patients()
    data.table.iloc[:3, 0] = 0
    first = run(data, confounds=["age"])
    data.table["days"] /= 365
    data.table["died"] = np.where(data.table["died"], "Dead", "Alive")
    second = run(data, SurvivalTarget("days", "died", 300 / 365, "dead"), confounds=["age"])
    assert_allclose(first.scores["value"], second.scores["value"])
    assert first.predictions["observed"].min() == 0


def test_someone_who_lacks_either_column_is_not_used():
    data = patients()
    data.table["died"] = data.table["died"].where(np.arange(200) != 0)
    data.table.iloc[1, 0] = np.nan
    assert run(data).people["part"][:3].tolist() == ["unused", "unused", "tested"]


def coded_backwards(table):
    table["died"] = 1 - table["died"].where(table["days"] < 600, 0)
    table["days"] = table["days"].clip(upper=600)


@pytest.mark.parametrize(
    ("change", "target", "message"),
    [
        (
            lambda t: t.insert(0, "censored", 1 - t["died"]),
            SurvivalTarget("days", "censored"),
            "title 'censored'",
        ),
        (coded_backwards, DEATH, "with the longest 'days'"),
        (
            lambda t: t.update({"died": t["died"] + 1}),
            DEATH,
            "positive = [12]   or   positive = [12]",
        ),
        (
            lambda t: t.update({"died": t["died"] * (t["age"] > 0) + t["died"]}),
            DEATH,
            "kinds of event",
        ),
        (
            lambda t: t.update({"died": t["died"] * (t["died"].cumsum() < 10)}),
            DEATH,
            "Only 9 people had",
        ),
        (lambda t: t.update({"days": t["days"] - 20}), DEATH, "is negative"),
        (len, SurvivalTarget("days", "died", horizon=1e5), "Set 'horizon'"),
    ],
)
def test_an_outcome_that_cannot_be_right_is_refused(change, target, message):
    change((data := patients()).table)
    with pytest.raises(InputError, match=message):
        run(data, target)


def test_a_column_of_censoring_serves_once_its_meaning_is_stated():
    data = patients()
    data.table["censored"] = 1 - data.table["died"]
    pd.testing.assert_frame_equal(
        run(data, SurvivalTarget("days", "censored", 300, 0)).scores, run(data).scores
    )


def test_what_makes_no_sense_is_refused():
    with pytest.raises(InputError, match="'died' is part of the outcome"):
        run(patients(), confounds=["died"])
    with pytest.raises(InputError, match="not available for a time to an event"):
        run(patients(), arm="site", control="x")
    with pytest.raises(InputError, match="not available for a time to an event"):
        recalibrate(train(run(patients())), patients(seed=1), independent=True)


@pytest.mark.slow
def test_scans_that_predict_only_follow_up_make_no_finding():
    names = ["The scans predict follow-up", "Those followed longest have noisier scans"]
    found = pd.DataFrame(
        family_errors.findings(name, n, False, 19) for name in names for n in range(40)
    )
    assert found[["ours", "association", "edge"]].sum().max() <= binom.isf(0.005, 80, 0.05)
