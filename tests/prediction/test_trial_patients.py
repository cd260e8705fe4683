"""Recalibration and a patient's page, for outcomes with a scale and for trials with two arms."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from cohorts import cohort, quick

from prognome import ChangeTarget, InputError, RidgeCPM, evaluate, predict, recalibrate, train
from prognome.prediction.ranges import Scatter
from prognome.report.each_person import patient_page
from prognome.report.prediction_page import headlines, prediction_page
from prognome.text.notes import codes

TARGET = ChangeTarget("pre", "post", better="lower", range=[0, 130], responder="15%")


def clinic(n, seed, shift=0):
    data = cohort(n, missing=0, seed=seed, arm=np.resize(["placebo", "drug"], n))
    data.table["post"] += shift + 3 * np.random.default_rng(seed + 50).normal(size=n)
    return data


@cache
def model(**keys):
    data = clinic(120, 0)
    if keys:
        data.table["post"] -= (data.table.arm == "drug") * (5 + 8 * data.table.a)
    return train(evaluate(RidgeCPM(), data, TARGET, design=quick(permutations=19, **keys)))


def test_recalibrated_chances_follow_the_clinic_and_scores_stay_on_the_scale():
    result, fresh = recalibrate(model(), clinic(30, 1, -8), design=quick()), clinic(300, 2, -8)
    assert result.decision_curve.empty
    assert "<h1>Recalibration" in prediction_page(result, result.origin).html()
    old, new = (
        predict(each, fresh, design=quick()).predictions for each in (model(), result.model)
    )
    assert old.chance_of_response.mean() < old.responder.mean() - 0.3
    assert new.chance_of_response.mean() == pytest.approx(new.responder.mean(), abs=0.08)
    well = replace(fresh, table=fresh.table[["pre"]].assign(pre=3))
    assert predict(result.model, well).predictions.predicted_after.min() == 0


@pytest.mark.parametrize("finding", ["supported", "not supported"])
def test_a_difference_between_arms_is_the_persons_own_only_if_the_trial_showed_that(finding):
    trial = model(arm="arm", control="placebo")
    result = predict(replace(trial, record=replace(trial.record, finding=finding)), clinic(2, 1))
    arms = {"control_after": 90.0, "control_after_low": 80.0, "control_after_high": 100.0}
    arms |= {name.replace("control", "treatment"): value - 17 for name, value in arms.items()}
    arms |= {"control_chance_of_response": 0.2, "treatment_chance_of_response": 0.621}
    table = result.predictions.assign(before=96, benefit=-17.0, flag=None, **arms)
    page = patient_page(replace(result, predictions=table), "sub-000")
    *doubts, sentence = page.lead
    assert sentence == (
        "The baseline score is 96. The predicted value of post is 90 with placebo (90% prediction "
        "interval 80 to 100), and 73 with drug (63 to 83). The chance of response is 20% with "
        "placebo and 62% with drug."
    )
    is_shown = "the model predicts a difference of −17 points" in page.html()
    assert is_shown == (not doubts) == (finding == "supported")


@pytest.mark.parametrize(("low", "p"), [(-0.01, 0.06), (0.01, 0.04)])
def test_a_page_says_what_the_trial_did_not_show(low, p):
    trial = model(arm="arm", control="placebo")
    effects = trial.trial.effects
    effects = effects | {
        "gain": replace(effects["gain"], low=low),
        "average_effect": replace(effects["average_effect"], p=p),
    }
    record = replace(trial.record, finding="supported")
    trial = replace(trial, record=record, trial=replace(trial.trial, effects=effects))
    page = patient_page(predict(trial, clinic(2, 1)), "sub-000").html()
    assert ("did not show that choosing by the model" in page) == (low < 0)
    assert ("does not show that either arm is better" in page) == (p > 0.05)


def test_a_validation_of_a_trials_model_is_not_one_of_benefit():
    result = predict(model(arm="arm", control="placebo"), clinic(20, 1), design=quick())
    assert "validates_prognosis_only" in result.verdict.headline.codes


def test_a_model_file_alone_notices_the_whole_training_cohort():
    mostly, alone = (
        clinic(120, 0).without({"": np.arange(120) < 6}),
        replace(model(), known_people=None),
    )
    result = predict(alone, mostly, design=quick(), independent=True)
    assert (result.verdict.finding, codes(headlines(result))) == ("untested", ["validates_nothing"])
    assert "new people" not in patient_page(result, "sub-010").html()
    assert recalibrate(alone, mostly, design=quick(), independent=True).repeats_training
    assert not predict(alone, clinic(120, 1), design=quick()).repeats_training


@pytest.mark.parametrize("factors", [0, 1, 3])
def test_other_people_are_not_taken_for_the_training_people(factors):
    rng = np.random.default_rng(0)
    loadings = 5 * rng.normal(size=(factors, 30))
    first, *others = rng.normal(size=(200, 40, factors)) @ loadings + rng.normal(size=(200, 40, 30))
    scatter = Scatter.of(first, average := first.mean(axis=0))
    assert scatter.is_too_close(first, average)
    assert not any(scatter.is_too_close(each, average) for each in others)


def test_a_trials_page_names_both_arms_and_its_model_is_not_recalibrated():
    trial = model(arm="arm", control="placebo")
    page = patient_page(predict(trial, clinic(2, 1)), "sub-000")
    assert all(words in page.lead[-1] for words in ("with placebo", "with drug", "of response"))
    assert "In the trial, the average difference (drug minus placebo)" in page.html()
    with pytest.raises(InputError, match="cannot be recalibrated"):
        recalibrate(trial, clinic(30, 1))
