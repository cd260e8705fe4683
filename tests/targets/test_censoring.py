"""A time with a column of censoring is refused as a number, and no other number is."""

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick

from prognome import InputError, StackedRidge, SurvivalTarget, evaluate
from prognome.targets.censoring import censoring_of

FLAG = np.arange(60) % 2
TIMES = np.arange(60) % 17 + 1.5


@pytest.mark.parametrize(
    ("time", "mark", "values"),
    [
        ("months_to_relapse", "censored", FLAG),
        ("years_to_relapse", "relapsed", FLAG == 1),
        ("survival_days", "Vital Status", np.take(["Alive", "Dead"], FLAG)),
        ("OS", "1-dead 0-alive", FLAG),
        ("OS.time", "OS", FLAG),
        ("PFS_MONTHS", "PFS_STATUS", np.take(["0:CENSORED", "1:PROGRESSION"], FLAG)),
        ("time", "status", FLAG + 1),
        ("futime", "fustat", FLAG),
        ("duration", "event", FLAG),
        ("FollowUpYears", "converted", FLAG),
        ("days_to_discharge", "discharged", np.where(FLAG, 1, np.nan)),
    ],
)
def test_censoring_is_noticed(time, mark, values):
    assert censoring_of(time, pd.DataFrame({time: TIMES, "sex": FLAG, mark: values})) == mark


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("age_years", {"died": FLAG, "censored": FLAG}),
        ("age_at_death", {"died": FLAG}),
        ("years", {"status": FLAG}),
        ("education_years", {"event": FLAG}),
        ("illness_duration", {"relapsed": FLAG, "censored": FLAG}),
        ("duration", {"relapsed": FLAG}),
        ("reaction_time", {"status": FLAG, "censored": FLAG}),
        ("time_to_peak", {"status": FLAG, "died": FLAG}),
        ("months_since_relapse", {"relapsed": FLAG}),
        ("relapses_per_year", {"relapsed": FLAG}),
        ("survival_days", {"status": np.take(["patient", "control"], FLAG)}),
        ("survival_days", {"died": np.ones(60), "mgmt_status": FLAG, "family_death": FLAG}),
        ("months_to_relapse", {"prior_relapse": FLAG, "adverse_event": FLAG}),
        ("days_to_scan", {"survival_days": TIMES, "censored": FLAG}),
        ("time", {"censored_volumes": FLAG, "marital_status": FLAG}),
        ("hamd_week_8", {"remitted": FLAG, "censored": FLAG}),
    ],
)
def test_other_amounts_raise_no_alarm(name, others):
    assert censoring_of(name, pd.DataFrame({name: TIMES, **others})) is None


@pytest.mark.parametrize("target", ["years_to_relapse", ["a", "years_to_relapse"]])
def test_a_few_whole_years_are_not_first_offered_as_quantities(target):
    data = cohort(years_to_relapse=np.arange(60) % 5 + 1, relapsed=FLAG)
    with pytest.raises(InputError, match=r'SurvivalTarget\("years_to_relapse", "relapsed"\)'):
        evaluate(StackedRidge(), data, target, design=quick())


def test_dates_are_not_times():
    data = cohort(end=pd.date_range("2020-01-01", periods=60), died=FLAG)
    with pytest.raises(InputError, match="holds dates"):
        SurvivalTarget("end", "died").settled(data)
