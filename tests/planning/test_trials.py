from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick
from studies import write_data, write_study

from prognome import InputError, Runner, Scenarios, StackedRidge, evaluate, plan
from prognome.claims.benefit.arms import Arms
from prognome.claims.benefit.estimates import Benefits
from prognome.claims.benefit.learner import contests
from prognome.cli import main
from prognome.planning.pilot import Pilot
from prognome.planning.plan import findings
from prognome.planning.studies import OUTCOME, signals
from prognome.planning.trials import ARM, TrialPlanting
from prognome.text.notes import Note

TRIAL = quick(folds=4, arm="treatment", control="placebo")


def people(n=60):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2)) @ rng.normal(size=(2, 40)) + rng.normal(size=(n, 40))
    return dataset(X, age=rng.normal(size=n), site=np.resize(list("abc"), n))


@pytest.mark.parametrize("settings", [{}, {"site": "site", "confounds": ["age"]}])
def test_a_batch_of_trials_gives_what_evaluate_gives_for_each(settings):
    rng, planting, model = np.random.default_rng(1), TrialPlanting(treated=2 / 3), StackedRidge()
    cohort = Pilot.of(people(), quick(folds=4, repeats=2, **settings), model).cohort(
        60, 0, planting
    )
    table = cohort.dataset.table
    assert table[ARM].sum() == 40
    scores = planting.scores(cohort, signals(cohort, 3, rng), rng.normal(size=(3, 60)), 0.5)
    trials = planting.studies(cohort, scores[..., None], 0)
    Runner(1).run(trials.stages, cohort)
    alone = replace(cohort.dataset, table=table.assign(**{OUTCOME: scores[1]}))
    design = replace(cohort.design, permutations=19)
    real = evaluate(model, alone, OUTCOME, design=design, runner=Runner(1))
    slope, found = (
        real.effects.set_index("quantity").loc["benefit_slope"],
        trials.findings([0]).loc[1],
    )
    nulls = real.permuted.statistics["benefit_slope"].ravel()[1:]
    found_by_repeat = zip(
        *((each.observed, each.predicted) for each in trials._run.held_out), strict=True
    )
    held_out = Benefits(
        cohort, Arms.of(cohort), *(np.array([a[1] for a in each]) for each in found_by_repeat), None
    )
    alike = held_out.slope(contests(cohort)[0], nulls)
    assert alike[:3] == pytest.approx(slope[["value", "low", "high"]].tolist(), abs=1e-3)
    # One trial is too few to reject anything, so the interval reaches zero.
    assert found.interval_width == pytest.approx(
        slope.high - min(held_out.slope(contests(cohort)[0]).low, 0), rel=1e-3
    )
    assert found.statistic == pytest.approx(real.permuted.statistics["benefit_slope"].flat[0], 1e-3)


def test_r2_is_the_share_that_the_interaction_explains():
    rng, planting = np.random.default_rng(2), TrialPlanting(treated=0.25)
    cohort = Pilot.of(people(), quick(), StackedRidge()).cohort(600, 0, planting)
    signal = signals(cohort, 20, rng)
    scores = planting.scores(cohort, signal, rng.normal(size=(20, 600)), 0.3)
    arm = cohort.dataset.table[ARM].to_numpy() - 0.25
    for terms, share in ((signal * arm, 0.3), (signal, 0)):
        explained = [np.corrcoef(x, y)[0, 1] ** 2 for x, y in zip(terms, scores, strict=True)]
        assert np.mean(explained) == pytest.approx(share, abs=0.03)


def test_power_rises_from_the_level_of_the_test():
    scenarios, model = Scenarios(n=[40, 200], r2=[0, 0.2], cohorts=1), StackedRidge(threshold=1)
    found = plan(people(), scenarios, design=TRIAL, model=model, runner=Runner(1))
    power = found.plan.set_index(["r2", "n"])["power"]
    assert (power[0] <= 0.05).all()
    assert 0.1 < power[0.2, 40] < 0.6 < 0.9 < power[0.2, 200]
    assert 0.1 < found.plan["expected_r2"].iloc[-1] < 0.2
    assert "planted_benefit" in found.cautions[0].codes


def test_a_share_of_treated_people_needs_arms():
    with pytest.raises(InputError, match="has no arms"):
        plan(people(), Scenarios(n=[40], r2=[0], treated=0.6))


def test_a_pilot_needs_neither_arms_nor_outcomes(tmp_path):
    write_data(tmp_path)
    target = 'before = "pre"\nafter = "post"\narm = "treatment"\ncontrol = "placebo"'
    rest = "[analysis]\nfolds = 4\nrepeats = 1\n[models.ridge]\nthreshold = 1.0\n"
    study, out = write_study(tmp_path, target=target, rest=rest), tmp_path / "plan"
    asked = [
        "--n",
        "50",
        "--r2",
        "0.2",
        "--cohorts",
        "1",
        "--treated",
        "0.6",
        "--prevalence",
        "0.4",
    ]
    assert main(["plan", str(study), *asked, "--jobs", "1", "--out", str(out)]) == 0
    assert pd.read_csv(out / "plan.tsv", sep="\t").notna().all(axis=None)
    assert "allocated 60% of" in (out / "report.html").read_text(encoding="utf-8")
    assert "Brier" not in (out / "report.html").read_text(encoding="utf-8")


def test_power_is_never_stated_as_a_certainty():
    table = pd.DataFrame({"n": [90], "r2": 0.3, "power": 1.0, "power_error": 0.0, "scans": "pilot"})
    assert list(findings(table)) == [Note("enough_power", r2=0.3, n=90, power="over 95%")]
