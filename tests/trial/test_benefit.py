"""The learner of benefit and its test, against what was planted and against least squares."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import trial_cases
from cohorts import dataset, quick, row
from scipy import stats
from sklearn.linear_model import LinearRegression

from prognome import ChangeTarget, LatentTarget, Runner, StackedRidge, evaluate, predict, train
from prognome.claims.benefit.arms import Arms
from prognome.claims.benefit.estimates import Benefits
from prognome.claims.benefit.learner import learn_arms
from prognome.engine.fit import Detail
from prognome.engine.folds import make_folds
from prognome.engine.problem import Problem
from prognome.seeds import stream
from prognome.targets.measure import MeasureTarget
from prognome.text.notes import Note, codes

DENSE = StackedRidge(threshold=1)


def trial(n=120, share=0.5, seed=0):
    """Column 0 sets the benefit, column 1 the prognosis, and column 2 shows the age."""
    rng = np.random.default_rng(seed)
    X, treated = rng.normal(size=(n, 5)), rng.random(n) < share
    benefit, control = 1 + 2 * X[:, 0], 10 + 2 * X[:, 1]
    y, pre = control + treated * benefit + 0.5 * rng.normal(size=n), rng.normal(50, 5, n)
    return dataset(
        X,
        arm=np.where(treated, "drug", "placebo"),
        y=y,
        pre=pre,
        post=pre + y,
        noise=rng.normal(size=n),
        age=X[:, 2] + 0.3 * rng.normal(size=n),
        true_benefit=benefit,
        true_control=control,
    )


def with_columns(people, **columns):
    return replace(people, table=people.table.assign(**columns))


def design(**settings):
    return quick(**{"arm": "arm", "control": "placebo", "folds": 4, **settings})


def run(people, target="y", model=DENSE, runner=None, **settings):
    return evaluate(model, people, target, design=design(**settings), runner=runner or Runner(1))


def held_out(result):
    table = result.predictions
    return table[table.model == table.model[0]].set_index("participant_id")


def effects(result):
    return result.effects.set_index("quantity")


@pytest.mark.parametrize("share", [0.5, 0.25])
def test_a_planted_benefit_is_found_in_the_outcomes_units(share):
    people = trial(300, share)
    result = run(people, permutations=19)
    found, truth = held_out(result), people.table
    assert result.verdict.finding == "supported"
    assert result.verdict.headline.codes[0] == "benefit_predicted"
    assert (
        Note("benefit_subject", treatment="drug", control=result.trial.control)
        in result.verdict.headline
    )
    assert row(result, "benefit_slope").p == 0.05
    assert row(result, "benefit_slope").low < 1 < row(result, "benefit_slope").high
    assert np.mean((found.benefit - truth.true_benefit) ** 2) < 0.1 * truth.true_benefit.var()
    assert np.mean((found.predicted_control - truth.true_control) ** 2) < 0.1 * 4
    np.testing.assert_allclose(found.predicted_treatment - found.predicted_control, found.benefit)
    best_gain = np.maximum(-truth.true_benefit, 0).mean()
    for name, value in {"average_effect": truth.true_benefit.mean(), "gain": best_gain}.items():
        assert 0 < effects(result).low[name] < value < effects(result).high[name]
    assert result.benefit_bands.observed.is_monotonic_increasing


def test_a_fold_agrees_with_a_doubly_robust_learner_written_out():
    people = trial(90, share=0.3)
    problem = Problem.of({"ols": LinearRegression()}, people, MeasureTarget("y"), None, design())
    fold = make_folds(problem, "folds", 0)[0]
    result = learn_arms(Arms.of(problem), problem, fold, problem.battery[None], Detail.NONE, {})
    X, y, a = people.X, people.table.y.to_numpy(), people.table.arm.to_numpy() == "drug"
    seen, share = fold.train(problem.groups), a.mean()
    effect = y[seen][a[seen]].mean() - y[seen][~a[seen]].mean()
    pooled = LinearRegression().fit(X[seen], (y - (a - share) * effect)[seen]).predict(X)
    control, treated = pooled - share * effect, pooled + (1 - share) * effect
    scores = effect + a * (y - treated) / share - ~a * (y - control) / (1 - share)
    np.testing.assert_allclose(result.observed, scores[fold.test], atol=1e-4)
    np.testing.assert_allclose(result.predicted[1, 0], pooled[fold.test], atol=1e-4)


def showing(observed, benefit=1.0):
    """Make up what 80 people showed. The first 20 were treated, and on average that helps."""
    people = with_columns(trial(80), arm=["drug"] * 20 + ["placebo"] * 60)
    problem = Problem.of({"model": DENSE}, people, MeasureTarget("y"), None, design())
    predicted = np.array([[np.broadcast_to(benefit, 80), np.ones(80)]])
    return Benefits(problem, Arms.of(problem), observed[None], predicted, np.zeros_like(predicted))


def test_the_interval_of_the_average_effect_reaches_into_a_long_tail_and_p_agrees():
    observed = np.random.default_rng(0).lognormal(size=80)
    found, t = showing(observed).average_effect(), stats.t.ppf(0.975, 19)
    error, for_skew = stats.sem(observed), stats.skew(observed) / np.sqrt(80)
    assert found.low == pytest.approx(observed.mean() - t * error)
    reach = (t + for_skew * (2 * t**2 + 1) / 6) * error
    assert found.high == pytest.approx(observed.mean() + reach)
    assert showing(-observed).average_effect().low == pytest.approx(-found.high)
    for limit in (found.low, found.high):
        assert showing(observed - limit).average_effect().p == pytest.approx(0.05)
    assert showing(observed - found.value).average_effect().p == pytest.approx(1)


def test_the_interval_of_the_gain_allows_for_the_noisy_arm_although_none_of_it_switches():
    rng, people = np.random.default_rng(0), np.arange(80)
    noise = rng.normal(size=80) * np.where(people < 20, 4, 4 / 3)

    def error(switches):
        benefit = np.where(switches, -1.0, 1.0)
        found = showing(benefit + noise, benefit).gain("model")
        return (found.high - found.value) / stats.t.ppf(0.975, 19) / np.sqrt(2)

    over_allocations = rng.choice(noise, (20_000, 8)).sum(axis=1).std() / 80
    assert error(people >= 72) == pytest.approx(over_allocations, rel=0.02)
    noisiest = stats.rankdata(np.abs(noise)) > 72
    assert error(noisiest) == pytest.approx(stats.sem(noisiest * (noise - 1), ddof=0))


def test_held_out_outcomes_change_no_prediction_of_their_fold():
    people = trial(60)
    before = held_out(run(people, predictors=["age"]))
    tested = before.index[before.fold == 1]
    changed = with_columns(people, y=people.table.y.mask(people.table.index.isin(tested), 12.0))
    after = held_out(run(changed, predictors=["age"]))
    columns = ["benefit", "predicted_control"]
    pd.testing.assert_frame_equal(before.loc[tested, columns], after.loc[tested, columns])
    assert not np.allclose(before.benefit, after.benefit)


def test_the_four_nulls_together_give_a_flat_spread_of_p():
    case = trial_cases.CASES["All four at once, with skewed noise"]
    p = []
    for number in range(60):
        people = case.draw(stream(number, "flat p"), signal=False)
        settings = replace(case.design, folds=2, seed=number)
        effects = trial_cases.analysed(people, settings).effects()
        p.append(effects.set_index("quantity").p["benefit_slope"])
    # A flat p has a mean of 0.525 with a standard error of 0.04, and 6 of 60 are at most 0.1.
    assert 0.4 < np.mean(p) < 0.65
    assert np.sum(np.array(p) <= 0.1) <= 12


def test_the_images_get_no_credit_for_what_a_predictor_tells():
    people = trial(200)
    table = people.table
    y = table.true_control + (table.arm == "drug") * 3 * table.age + table.noise
    people = with_columns(people, y=y)
    assert run(people, permutations=19).verdict.finding == "supported"
    result = run(people, permutations=19, predictors=["age"])
    assert result.verdict.finding == "not supported"
    assert effects(result).p["covariate_slope"] == 0.05
    assert held_out(result).benefit.corr(table.age) > 0.95


def test_sites_that_allocate_differently_do_not_fake_an_effect():
    rng, site = np.random.default_rng(0), np.repeat([0, 1], 100)
    treated = rng.random(200) < 0.2 + 0.6 * site
    arm = np.where(treated, "drug", "placebo")
    people = with_columns(trial(200), site=site, arm=arm, y=5 * site + rng.normal(size=200))
    effect = effects(run(people, permute_within="site")).loc["average_effect"]
    ignoring_sites = people.table.y[treated].mean() - people.table.y[~treated].mean()
    assert effect.low < 0 < effect.high < ignoring_sites


def test_copies_of_people_in_one_group_narrow_no_interval():
    people = trial(60)
    rows = np.repeat(np.arange(60), 4)
    copies = dataset(people.X[rows], family=rows, **people.table.iloc[rows].to_dict("list"))
    widths = [
        np.ptp(effects(result).loc["average_effect", ["low", "high"]].to_numpy())
        for result in (run(people), run(copies, group="family"))
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.25)


def test_two_classes_get_probabilities_and_the_gain_ignores_which_is_good():
    people = trial(200)
    high = people.table.y > people.table.y.median()
    results = [run(with_columns(people, y=1 * each), permutations=19) for each in (high, ~high)]
    found, mirrored = map(held_out, results)
    assert results[0].verdict.finding == "supported"
    assert found[["predicted_control", "predicted_treatment"]].stack().between(0, 1).all()
    np.testing.assert_allclose(found.benefit, -mirrored.benefit, atol=1e-6)
    gains = [effects(result).value["gain"] for result in results]
    assert gains[0] == pytest.approx(gains[1]) and gains[0] > 0


def test_several_outcomes_with_gaps_are_corrected_together():
    people = trial()
    table = people.table
    people = with_columns(people, noise=table.noise.mask(table.age > 1), z=table.y + table.noise)
    result = run(people, ["y", "noise", LatentTarget(["y", "z"])], permutations=99)
    summary = result.summary
    assert set(summary.metric) == {"benefit_slope"}
    assert summary.finding.tolist() == ["supported", "not supported", "supported"]
    assert (summary.p_familywise >= summary.p).all() and summary.p_familywise[1] > summary.p[1]
    assert "lost_from_arms" in codes(result["noise"].verdict.remarks)
    assert result.effects.target.nunique() == 3


def test_batches_and_threads_change_nothing():
    class InThrees(StackedRidge):
        batch_size = 3

    results = [
        run(trial(40), "noise", model, Runner(jobs), permutations=7, repeats=2, folds=2)
        for model, jobs in ((DENSE, 1), (InThrees(threshold=1), 2))
    ]
    first, second = (each.permuted.statistics["benefit_slope"] for each in results)
    np.testing.assert_allclose(first, second, atol=1e-6)
    assert len(np.unique(first)) == 8
    assert results[0].verdict.finding == "untested"


def test_intervals_for_new_people_cover_each_arm_although_their_noise_differs():
    def noisier(people):
        extra = 3 * people.table.noise * (people.table.arm == "drug")
        return with_columns(people, post=people.table.post + extra)

    result = run(noisier(trial(400)), ChangeTarget("pre", "post"), permutations=19)
    assert "no_control_arm" not in codes([*result.verdict.remarks, *result.trial.prognosis.remarks])
    people = noisier(trial(600, seed=1))
    new = replace(people, table=people.table[["pre"]])
    found = predict(train(result, Runner(1)), new).predictions.set_index("participant_id")
    assert found.benefit.corr(people.table.true_benefit) > 0.9
    for arm, name in (("control", "placebo"), ("treatment", "drug")):
        inside = people.table.post.between(found[f"{arm}_after_low"], found[f"{arm}_after_high"])
        assert 0.82 < inside[people.table.arm == name].mean() < 0.97


def test_each_arm_stays_on_the_scale_and_has_its_own_chance_of_response():
    def capped(people):
        return with_columns(people, y=people.table.y.clip(0, 13))

    target = MeasureTarget("y", better="higher", range=(0, 13), remission=12)
    result = run(capped(trial(300)), target)
    assert held_out(result).predicted_treatment.max() == 13
    assert Note("better_arm", arm="drug") in result.verdict.remarks[0]
    people = capped(trial(600, seed=1))
    found = predict(train(result, Runner(1)), people).predictions.set_index("participant_id")
    assert found.treatment_high.max() == 13
    for arm, name in (("control", "placebo"), ("treatment", "drug")):
        members = people.table.arm == name
        chances, met = found[f"{arm}_chance_of_remission"][members], people.table.y[members] >= 12
        assert chances.mean() == pytest.approx(met.mean(), abs=0.05)
        assert np.mean((chances - met) ** 2) < 0.5 * met.var()
