"""What every kind of outcome must do. Leaks through models are in evaluation/test_leakage.py."""

import pickle
from functools import cache

import numpy as np
import pytest
from cohorts import cohort, quick, row
from numpy.testing import assert_allclose, assert_array_equal

import prognome
from prognome.imputers.catalogue import IMPUTERS
from prognome.inference.scoring import by_model
from prognome.stats.metrics import sum_over_people, sum_without_each
from prognome.study.schema import TargetSection
from prognome.targets.catalogue import TARGETS, target_for

# By kind, a [target] section for the table of `people`.
EXAMPLES = {
    "measure": {"measure": "a", "auxiliary": ["b", "c"]},
    "latent": {"latent": ["a", "b"], "auxiliary": ["c"]},
    "change": {"before": "pre", "after": "post", "auxiliary": ["a"]},
    "classes": {"measure": "response"},
    "several classes": {"measure": "course"},
    "time to event": {"time": "weeks", "event": "relapsed"},
}
TRAIN, TEST = np.arange(20, 80), np.arange(20)

pytestmark = pytest.mark.parametrize("kind", TARGETS, ids=lambda kind: kind.kind)


def people(n=80, seed=0):
    data = cohort(n, seed=seed, age=np.random.default_rng(seed + 100).normal(size=n))
    table = data.table
    table["response"] = np.where(table.post - table.pre > -10, "responder", "other")
    change = table.post - table.pre
    table["course"] = np.select([change < -12, change < -8], ["better", "same"], "worse")
    table["weeks"], table["relapsed"] = np.exp(-change / 10).clip(upper=4), 1 * (change > -13.8)
    table.loc[table.index[3::11], ["post", "response", "course", "weeks"]] = np.nan
    return data


def example(kind):
    if kind.kind not in EXAMPLES:
        pytest.fail(f"Add a [target] section for '{kind.kind}' to EXAMPLES in {__file__}.")
    keys = TargetSection(**EXAMPLES[kind.kind]).model_dump() | {"quantities": [], "categories": []}
    return target_for(keys, people()).settled(people())


def prepared(target, battery, test=TEST):
    return target.prepare(battery[TRAIN], battery[test], [IMPUTERS[target.default_imputer]()])


@cache
def evaluation(kind):
    design = quick(folds=3, confounds=["age"])
    return prognome.evaluate(prognome.RidgeCPM(), people(), example(kind), design=design)


def truths_and_guesses(target):
    """Return everyone's observed columns, and those of a poor model, a perfect one and the mean."""
    family, battery = target.family, target.battery(people())
    battery = battery[target.testable(battery)]
    imputer, before = IMPUTERS[target.default_imputer](), np.zeros(len(battery))
    truth = np.array([each.truth for each in target.prepare(battery, battery, [imputer])])
    observed = family.observe(truth, before)
    # A column that follows the outputs is a chance.
    perfect = np.vstack([family.amounts(observed), observed[len(truth) :]])
    mean = np.broadcast_to(perfect.mean(axis=1, keepdims=True), perfect.shape)
    poor = (mean + np.roll(perfect, 1, axis=1)) / 2
    return battery, observed, np.stack([poor, (1 - 1e-9) * perfect + 1e-9 * mean, mean])


def score(target, battery, observed, predicted, total=sum_over_people):
    names = ["poor", "perfect", "mean"]
    return by_model(target, observed[None], predicted, battery, names, [], total)


def test_its_keys_reach_it_before_any_other_kind(kind):
    assert type(example(kind)) is kind


def test_what_it_says_of_itself_fits_its_columns(kind):
    target = example(kind)
    assert target.is_latent or target.n_parts == 1
    assert not target.codes or (target.needs_prevalence and not target.can_be_imputed)


def test_it_gives_a_response_per_imputer_and_output(kind):
    target = example(kind)
    battery, imputer = target.battery(people()), IMPUTERS[target.default_imputer]()
    untouched = battery.copy()
    responses = target.prepare(battery[20:], battery[:20], [imputer, None])
    assert_array_equal(battery, untouched)
    assert battery.shape == (80, len(target.battery_names))
    assert len(responses) == 2 * len(target.family.outputs)
    for response in responses:
        assert (response.train.shape, response.truth.shape) == ((60,), (20,))
        assert np.isfinite(response.truth[target.testable(battery[:20])]).all()


def test_changing_held_out_people_changes_nothing_that_was_fitted(kind):
    target = example(kind)
    battery, others = target.battery(people()), target.battery(people(seed=1))
    kept = TEST[target.testable(battery[TEST])][0]

    def fitted(changed):
        altered = battery.copy()
        altered[changed] = others[changed]
        responses = prepared(target, altered)
        parts = [
            (r.train, r.filled, r.battery, r.offset, r.scale, r.truth[kept]) for r in responses
        ]
        return np.concatenate([np.ravel(each) for part in parts for each in part])

    assert_allclose(fitted(np.delete(TEST, kept)), fitted([]), rtol=1e-12)
    assert not np.allclose(fitted(TRAIN[:20]), fitted([]), equal_nan=True)


def test_r2_is_one_for_the_truth_and_zero_for_the_mean(kind):
    target = example(kind)
    poor, perfect, mean = score(target, *truths_and_guesses(target))["r2"]
    assert mean == pytest.approx(0)
    # No finite risks are perfect by the partial likelihood.
    assert perfect > 0.5 if kind is prognome.SurvivalTarget else perfect == pytest.approx(1)
    assert poor < 0


def test_the_jackknife_of_r2_is_r2_without_each_person(kind):
    if kind is prognome.SurvivalTarget:
        pytest.skip("exact only to first order; see evaluation/test_survival_statistics.py")
    target = example(kind)
    battery, observed, predicted = truths_and_guesses(target)
    without_each = sum_without_each(np.arange(len(battery)))
    jackknife = score(target, battery, observed, predicted, without_each)["r2"]
    without_first = score(target, battery[1:], observed[:, 1:], predicted[..., 1:])["r2"]
    assert_allclose(jackknife[:, 0], without_first, atol=1e-12)


def test_its_metrics_are_all_declared_and_those_that_it_shows_are_computed(kind):
    target = example(kind)
    computed = set(score(target, *truths_and_guesses(target)))
    family = target.family
    assert {*family.leading_metrics, *target.shown_metrics, family.error_metric} <= computed
    assert computed | set(evaluation(kind).scores.metric) <= set(target.metrics)


def test_a_planted_effect_is_found_and_the_result_can_be_pickled(kind):
    result = pickle.loads(pickle.dumps(evaluation(kind)))
    assert row(result).value > 0.2
    assert result.target == example(kind)


def test_a_saved_model_predicts_and_validates_alike(kind, tmp_path):
    model, new = prognome.train(evaluation(kind)), people(200, seed=1)
    prognome.save_model(model, tmp_path / "model.npz")
    before, after = (
        prognome.predict(each, new, independent=True)
        for each in (model, prognome.load_model(tmp_path / "model.npz"))
    )
    assert after.predictions.equals(before.predictions)
    assert after.scores.equals(before.scores)
    assert set(after.scores.metric) <= set(model.outcome.metrics)
    assert row(after).value > 0.2
    assert kind is prognome.SurvivalTarget or row(after, "coverage").value > 0.8


def test_it_describes_itself_in_sentences(kind):
    target = example(kind)
    definition = target.describe(target.battery(people()))
    assert definition
    for sentence in [*definition, *target.explain_scores(), *target.caveats()]:
        assert sentence.endswith(".")
