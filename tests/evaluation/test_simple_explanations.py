"""Results that something simpler than the claim explains, and findings that are easy to deny."""

import re

import numpy as np
import pandas as pd
import pytest
from hard_cases import verdicts
from hard_cases.verdicts import MASK, brain, lesions, run
from scipy import stats
from sklearn.metrics import roc_auc_score

from prognome import (
    ChangeTarget,
    ClassTarget,
    Dataset,
    EdgeSpace,
    InputError,
    TableSpace,
    load_model,
    predict,
    save_model,
    train,
)
from prognome.data.lesions import lesion_tasks
from prognome.stats.clusters import cuts
from prognome.stats.severity import beyond_ends, looks_cut_off, shared_ends
from prognome.tables.subgroups import CLUSTERS
from prognome.text.notes import Note, codes
from prognome.text.numbers import stated_p

CHANGE = ChangeTarget("before", "after")
LOADS = {"loads": TableSpace([f"region{n}" for n in range(20)])}


def p_of(result, metric):
    return result.significance.set_index("metric")["p"][metric]


def figure(result, metric, model="StackedRidge"):
    return result.scores.set_index(["model", "metric"]).loc[model, metric]


def treated(seed, response_size, n=300):
    rng = np.random.default_rng(seed)
    severity, response, *errors = rng.normal(size=(4, n))
    X = brain(rng, severity)
    X[:, 5:10] += response[:, None]
    after = severity - 2 + response_size * response + 0.6 * errors[1]
    return X, {"before": severity + 0.6 * errors[0], "after": after, "age": rng.normal(size=n)}


def test_images_that_know_only_severity_sharpen_the_forecast_and_no_more():
    result = run(*treated(0, 0), CHANGE)
    assert figure(result, "r2_added").value > 0.1
    assert (result.verdict.finding, result.verdict.qualifier) == ("supported", "forecast only")
    assert result.verdict.headline.codes[0] == "forecast_only"
    assert stated_p(p_of(result, "r2_raw_change")) in result.verdict.headline


def test_images_that_know_the_response_predict_the_change():
    verdict = run(*treated(0, 0.5), CHANGE).verdict
    assert verdict.headline.codes[0] == "predicted"
    assert verdict.qualifier is None


@pytest.mark.parametrize("role", ["confounds", "predictors"])
@pytest.mark.parametrize("link", [0, 0.4])
def test_the_raw_change_keeps_a_covariate_that_truly_affects_it(role, link):
    X, table = treated(1, 0)
    table["age"] += link * (table["before"] + table["after"]) / 2
    X[:, 10:] += table["age"][:, None]
    table["after"] += table["age"]
    assert run(X, table, CHANGE, **{role: ["age"]}).verdict.qualifier == "forecast only"


@pytest.mark.parametrize(("response", "qualifier"), [(0, "forecast only"), (0.5, None)])
def test_more_room_to_improve_is_no_marker_of_response(response, qualifier):
    X, table = treated(0, response)
    table["after"] = np.maximum(table["after"], -2.5)
    verdict = run(X, table, CHANGE).verdict
    assert (verdict.finding, verdict.qualifier) == ("supported", qualifier)
    assert "falls_by_percentage" not in codes(verdict.remarks)


@pytest.mark.parametrize("score", ["before", "after"])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("response", "qualifier"), [(0, "forecast only"), (0.5, None)])
def test_features_that_bend_with_severity_do_not_learn_a_floor(score, sign, response, qualifier):
    X, table = treated(0, response, n=600)
    X[:, 10:] += 2 * np.maximum(X[:, :5].mean(axis=1, keepdims=True), 0)
    table["after"] += 2
    table[score] = np.maximum(table[score], 0)
    result = run(X, sign * pd.DataFrame(table), CHANGE)
    assert (result.verdict.finding, result.verdict.qualifier) == ("supported", qualifier)
    assert "ends_replaced" in codes(result.methods[2])


def test_scores_beyond_both_ends_are_those_expected_of_the_true_line():
    rng = np.random.default_rng(0)
    x, error = rng.normal(size=(2, 100_000))
    seen = np.clip(50 + 8 * x + 5 * error, 45, 60)
    seen[0] = np.nan
    sides = shared_ends(seen)
    filled = beyond_ends(seen, sides, np.column_stack([x, 0 * x]))
    np.testing.assert_array_equal(filled[sides == 0], seen[sides == 0])
    for side, (low, high) in {-1: (-np.inf, 45), 1: (60, np.inf)}.items():
        rows = np.flatnonzero(sides == side)[:50]
        line = 50 + 8 * x[rows]
        expected = stats.truncnorm.mean((low - line) / 5, (high - line) / 5, line, 5)
        np.testing.assert_allclose(filled[rows], expected, atol=0.2)


@pytest.mark.parametrize("scores", [[0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 0, 3]])
def test_too_few_scores_between_the_ends_are_left_as_they_are(scores):
    scores, x = np.array(scores, float), np.arange(6.0)[:, None]
    np.testing.assert_array_equal(beyond_ends(scores, shared_ends(scores), x), scores)


def test_a_fall_by_the_same_percentage_is_no_marker_of_response():
    severity, *errors = np.random.default_rng(0).normal(size=(3, 300))
    table = {"before": 20 + 4 * severity + 2.5 * errors[0], "after": 10 + 2 * severity + errors[1]}
    verdict = run(brain(np.random.default_rng(1), severity), table, CHANGE).verdict
    assert (verdict.finding, verdict.qualifier) == ("supported", "forecast only")
    assert "falls_by_percentage" in codes(verdict.remarks)


@pytest.mark.parametrize(("name", "qualifier"), [("rating", "forecast only"), ("marker", None)])
def test_without_images_another_rating_is_no_marker_of_response(name, qualifier):
    severity, marker, *errors = np.random.default_rng(0).normal(size=(5, 400))
    table = {
        "before": severity + 0.8 * errors[0],
        "rating": severity + 0.4 * errors[0] + 0.7 * errors[1],
        "after": severity - 2 + 0.3 * marker + 0.5 * errors[2],
        "marker": marker,
    }
    verdict = run(np.empty((400, 0)), table, CHANGE, predictors=[name]).verdict
    assert (verdict.finding, verdict.qualifier) == ("supported", qualifier)


def test_several_outcomes_keep_a_forecast_apart_from_a_prediction():
    X, table = treated(0, 0)
    result = run(X, table | {"y": X[:, 0] + table["age"]}, [CHANGE, "y"], permutations=99)
    assert result.summary["qualifier"].tolist() == ["forecast only", ""]
    predicted, forecast = result.headline.split(". ", 1)
    assert predicted.endswith(": y") and "after − before" in forecast


def test_a_predictor_that_shares_the_baselines_error_makes_no_claim():
    X, table = treated(2, 0)
    table["subscale"] = table["before"] + 0.3 * table["age"]
    assert run(X, table, CHANGE, predictors=["subscale"]).verdict.qualifier == "forecast only"


@pytest.mark.parametrize(("response", "qualifier"), [(0, "forecast only"), (0.5, None)])
def test_a_confound_that_shares_the_baselines_error_decides_nothing(response, qualifier):
    X, table = treated(2, response)
    table["rating"] = table["before"] + 0.4 * table["age"]
    result = run(X, table, CHANGE, confounds=["rating"])
    assert (result.verdict.finding, result.verdict.qualifier) == ("supported", qualifier)
    assert Note("akin_to_baseline", names=["rating"]) in result.methods[2]


@pytest.mark.parametrize(("response", "qualifier"), [(0, "forecast only"), (0.5, None)])
def test_a_cut_off_on_another_scale_decides_nothing(response, qualifier):
    X, table = treated(3, response, n=1500)
    enrolled = table["before"] + 0.7 * table["age"] > 0.5
    assert not looks_cut_off(table["before"][enrolled], (-np.inf, np.inf))
    verdict = run(X[enrolled], pd.DataFrame(table)[enrolled], CHANGE).verdict
    assert (verdict.finding, verdict.qualifier) == ("supported", qualifier)


def test_screening_makes_no_claim_when_the_baseline_is_the_noisier_score():
    rng = np.random.default_rng(0)
    severity, *errors = rng.normal(size=(4, 1500))
    table = {"before": severity + 0.8 * errors[0], "after": severity - 2 + 0.3 * errors[1]}
    enrolled = severity + 0.6 * errors[0] + 0.5 * errors[2] > 0
    verdict = run(brain(rng, severity)[enrolled], pd.DataFrame(table)[enrolled], CHANGE).verdict
    assert (verdict.finding, verdict.qualifier) == ("supported", "forecast only")


def test_a_window_too_narrow_for_the_images_to_know_the_baseline_makes_no_claim():
    X, table = treated(3, 0, n=4000)
    enrolled = abs(table["before"]) < 0.1
    verdict = run(X[enrolled], pd.DataFrame(table)[enrolled], CHANGE).verdict
    assert (verdict.finding, verdict.qualifier) == ("supported", "forecast only")


def test_a_later_score_that_never_varies_is_named_as_the_cause():
    X, table = treated(0, 0)
    with pytest.raises(InputError, match="later score is the right column"):
        run(X, table | {"after": np.zeros(len(X))}, CHANGE)


def test_a_cut_off_for_entry_makes_no_claim_and_hides_no_response():
    for response, qualifier in ((0, "forecast only"), (0.5, None)):
        X, table = treated(3, response, n=600)
        enrolled = table["before"] > 0
        verdict = run(X[enrolled], pd.DataFrame(table)[enrolled], CHANGE).verdict
        assert (verdict.finding, verdict.qualifier) == ("supported", qualifier)


@pytest.mark.parametrize("waivers", [1, 4, 25])
def test_a_few_people_below_a_cut_off_do_not_hide_it(waivers):
    X, table = treated(3, 0, n=600)
    enrolled = table["before"] > 0
    enrolled[np.flatnonzero(~enrolled)[:waivers]] = True
    verdict = run(X[enrolled], pd.DataFrame(table)[enrolled], CHANGE).verdict
    assert verdict.qualifier == "forecast only"
    assert "without_severity" in verdict.headline.codes
    assert "entry_cut_off" in codes(verdict.remarks)


@pytest.mark.parametrize(
    ("stated", "qualifier"), [(False, None), (None, "forecast only"), (True, "forecast only")]
)
def test_a_change_that_rises_with_severity_counts_only_without_a_cut_off(stated, qualifier):
    X, table = treated(3, 0)
    table["after"] += 0.2 * X[:, :5].mean(axis=1)
    verdict = run(X, table, ChangeTarget("before", "after", entry_cut_off=stated)).verdict
    assert (verdict.finding, verdict.qualifier) == ("supported", qualifier)


def test_a_study_may_say_that_it_had_no_cut_off():
    X, table = treated(3, 0, n=600)
    table["after"] += 0.2 * X[:, :5].mean(axis=1)
    rows, target = table["before"] > 0, ChangeTarget("before", "after", entry_cut_off=False)
    verdict = run(X[rows], pd.DataFrame(table)[rows], target).verdict
    assert (verdict.finding, verdict.qualifier) == ("supported", None)


def test_whole_points_and_the_floor_of_a_scale_are_no_cut_off():
    rng, unknown = np.random.default_rng(0), (-np.inf, np.inf)
    points, counts = np.round(rng.normal(20, 3, 500)), rng.poisson(rng.gamma(1, 4, 500)) * 1.0
    assert not looks_cut_off(points, unknown)
    assert not looks_cut_off(np.r_[points, 20.1], unknown)  # a prorated score
    assert looks_cut_off(points[points >= 20], unknown)
    assert looks_cut_off(points[points <= 20], unknown)
    assert not looks_cut_off(counts, unknown)
    assert not looks_cut_off(66 - counts, (0, 66))


def test_the_ends_of_a_scale_do_not_bring_the_baseline_into_the_raw_change():
    X, table = treated(3, 0)
    table = {name: np.maximum(values + 3, 0) for name, values in table.items()}
    raw = [
        run(X, table, ChangeTarget("before", "after", range=ends)).significance.set_index("metric")
        for ends in (None, (0, 12))
    ]
    assert raw[0].loc["r2_raw_change"].equals(raw[1].loc["r2_raw_change"])


def test_a_mask_that_knows_only_the_baseline_makes_no_claim():
    rng = np.random.default_rng(12)
    X, before = 0.2 * rng.normal(size=(100, 190)), rng.normal(size=100)
    X[:, :20] -= 0.1 * before[:, None]
    table = {"before": before, "after": 0.4 * before + rng.normal(size=100)}
    target = ChangeTarget("before", "after", adjust_baseline=False)
    result = run(X, table, target, {"rest": EdgeSpace(20)}, MASK)
    assert p_of(result, "r_mask") <= 0.05 and result.verdict.finding == "not supported"


def test_several_outcomes_of_noise_have_a_headline():
    rng = np.random.default_rng(13)
    result = run(rng.normal(size=(40, 9)), {n: rng.normal(size=40) for n in "ab"}, ["a", "b"])
    assert result.headline.startswith("These data do not show")


def cohorts(within):
    rng, cohort = np.random.default_rng(2), np.arange(150) % 3
    X = brain(rng, trait := rng.normal(size=150))
    X[:, 10:] += 2 * rng.normal(size=(3, 10))[cohort]
    return X, 2 * cohort + within * trait + rng.normal(size=150), np.array(list("abc"))[cohort]


def test_a_subgroup_that_explains_the_result_gets_the_p_that_a_site_would():
    X, y, levels = cohorts(0)
    site, cohort = (run(X, {"y": y, n: levels}, "y", subgroups=[n]) for n in ("site", "cohort"))
    assert p_of(cohort, "r2") <= 0.05 < p_of(site, "r2")
    assert cohort.verdict.finding == site.verdict.finding == "not supported"
    assert cohort.verdict.headline.codes[0] == "explained_by_subgroup"
    *_, given = re.findall(r"p = (\d[\d.]*)", cohort.verdict.headline)
    assert float(given) == pytest.approx(p_of(site, "r2"), abs=0.1)
    simpler = {"column": "cohort", "r2": figure(site, "r2", "site").value}
    assert Note("subgroup_as_good", simpler=simpler, adjusted=False) in cohort.verdict.headline


def test_neither_gaps_nor_a_second_column_hide_such_a_subgroup():
    X, y, levels = cohorts(0)
    table = pd.DataFrame({"y": y, "cohort": levels})
    table.loc[::4, "cohort"] = None
    assert run(X, table, "y", subgroups=["cohort"]).verdict.finding == "not supported"
    table = {"y": y, "is_a": levels == "a", "is_b": levels == "b"}
    verdict = run(X, table, "y", subgroups=["is_a", "is_b"]).verdict
    assert verdict.finding == "not supported" and "is_a and is_b" in verdict.headline
    assert verdict.headline.codes[0] == "explained_by_subgroup"


def test_on_noise_r_within_sites_loses_the_bias_of_the_sites_training_means():
    found = []
    for rng in map(np.random.default_rng, range(8)):
        table = {"y": rng.normal(size=120), "site": np.arange(120) % 4}
        result = run(rng.normal(size=(120, 50)), table, "y", site="site", permutations=0)
        rows = result.predictions.query("model == 'StackedRidge'")[["observed", "predicted"]]
        plain = (rows - rows.groupby(table["site"]).transform("mean")).corr().iloc[0, 1]
        found.append([plain, figure(result, "r_within_site").value])
    plain, ours = np.nanmean(found, axis=0)
    assert abs(ours) < -plain / 2


def test_a_quantity_among_the_subgroups_is_an_explanation_too():
    rng = np.random.default_rng(3)
    age = rng.normal(size=150)
    table = {"y": age + 0.7 * rng.normal(size=150), "age": age, "sex": np.arange(150) % 2}
    verdict = run(brain(rng, age), table, "y", subgroups=["sex", "age"]).verdict
    assert verdict.finding == "not supported"
    assert verdict.headline.codes[0] == "explained_by_subgroup"
    assert (
        Note("adjust_for_subgroup", column="age") in verdict.remarks
        and "sex" not in verdict.headline
    )


def test_a_stronger_subgroup_does_not_deny_what_the_images_know_within_it():
    rng, cohort = np.random.default_rng(4), np.arange(200) % 2
    X = brain(rng, trait := rng.normal(size=200))
    y = 3 * cohort + trait + 0.5 * rng.normal(size=200)
    verdict = run(X, {"y": y, "cohort": cohort}, "y", subgroups=["cohort"]).verdict
    assert verdict.finding == "supported" and "beyond_subgroup" in verdict.headline.codes
    assert "cohort" in verdict.headline


def test_two_clusters_get_their_own_accuracy_in_the_headline():
    rng, is_adult = np.random.default_rng(5), np.arange(150) < 35
    y = 8 + 16 * is_adult + 2 * rng.normal(size=150)
    result = run(brain(rng, 3.0 * is_adult), {"y": y}, "y")
    rows = result.predictions.query("model == 'StackedRidge'")
    within = result.subgroups.query(f"column == '{CLUSTERS}' and metric == 'r2'")
    assert within["people"].tolist() == [115, 35]
    for (_, part), value in zip(rows.groupby(rows["observed"] > 16), within["value"], strict=True):
        errors = np.mean((part["observed"] - part["predicted"]) ** 2)
        assert value == pytest.approx(1 - errors / part["observed"].var(ddof=0))
        assert value < 0 and f"{value:.2f} in the {len(part)}" in result.verdict.headline


@pytest.mark.parametrize("n", [30, 100, 2000])
def test_an_outcome_with_one_peak_has_no_clusters(n):
    rng = np.random.default_rng(n)
    shapes = [rng.normal, rng.uniform, rng.exponential, rng.lognormal]
    samples = [draw(size=n) for draw in shapes for _ in range(25)]
    samples += [rng.poisson(4, n) for _ in range(25)] + [rng.integers(0, 12, n) for _ in range(25)]
    assert sum(bool(cuts(1.0 * each)) for each in samples) <= 1


def test_pixars_children_and_adults_are_two_clusters(shared_data):
    ages = pd.read_csv(shared_data / "connectomes/pixar/participants.tsv", sep="\t")["Age"]
    assert cuts(ages.to_numpy()) == [pytest.approx(15.15)]


@pytest.mark.parametrize(
    "ranges", [[(7, 9), (19, 23)], [(6, 10), (22, 80)], [(3, 8), (20, 26), (40, 50)]]
)
def test_whole_ages_with_gaps_between_them_are_clusters(ranges):
    rng = np.random.default_rng(0)
    ages = np.concatenate([rng.integers(low, high + 1, 80) for low, high in ranges])
    found = cuts(1.0 * ages)
    assert len(found) == len(ranges) - 1
    assert all(ranges[n][1] < cut < ranges[n + 1][0] for n, cut in enumerate(found))


def strokes(regional, seed=6, n=200):
    rng = np.random.default_rng(seed)
    X = lesions(rng, n)
    return X, {"y": 2 * np.sqrt(X.sum(axis=1)) + regional * X[:, 4] + rng.normal(size=n)}


def test_lesion_size_is_a_reference_model_and_no_region_gets_its_credit():
    result = run(*strokes(0), "y", LOADS)
    assert figure(result, "r2", "lesion-size").value > 0.5
    assert result.verdict.finding == "not supported"
    assert not (result.feature_tables()["measures"]["p_familywise"] <= 0.05).any()
    naive = run(*strokes(0), "y", LOADS, lesion_size=False)
    assert (naive.feature_tables()["measures"]["p_familywise"] <= 0.05).sum() > 5


def test_a_region_that_matters_beyond_size_is_found_and_the_saved_model_needs_no_column(tmp_path):
    result = run(*strokes(2), "y", LOADS)
    assert result.verdict.finding == "supported"
    assert (
        result.feature_tables()["measures"].set_index("measure")["p_familywise"]["region4"] < 0.05
    )
    assert "rough_lesion_size" in result.verdict.headline.codes
    save_model(train(result), tmp_path / "model.npz")
    model, (X, table) = load_model(tmp_path / "model.npz"), strokes(2, seed=7)
    people = Dataset(X, pd.DataFrame(table, index=range(200, 400)), LOADS)
    assert not model.columns
    predicted = predict(model, people).predictions["predicted"]
    assert np.allclose(predicted, model.predict(X))
    assert np.mean((predicted - table["y"]) ** 2) < 1.3


@pytest.mark.parametrize(
    ("task", "change", "expected"),
    [
        ("a", lambda X: X, True),
        ("a", lambda X: 100 * X, True),
        ("lesion", lambda X: np.round(5000 * X), True),
        ("tracts", lambda X: np.round(5000 * X), False),
        ("lesion", lambda X: X - 0.1, False),
        ("a", lambda X: X + 0.1, False),
        ("spindles", lambda X: 4 * X, False),
        ("checklist", lambda X: X > 0.5, False),
    ],
)
def test_lesions_are_known_by_their_values(task, change, expected):
    X, table = strokes(0)
    assert lesion_tasks(Dataset(change(X), table, {task: LOADS["loads"]})) == [task] * expected


def test_the_verdict_on_classes_tests_the_auc_that_it_shows():
    rng = np.random.default_rng(8)
    y = 1 * (rng.permutation(120) < 8)
    result = run(brain(rng, y, 1.1), {"y": y}, ClassTarget("y"))
    auc = figure(result, "auc")
    assert result.verdict.finding == "supported"
    assert f"(AUC = {auc.value:.2f}, {stated_p(auc.p)})" in result.verdict.headline
    assert result.test_statistics[0] == pytest.approx(auc.value)


def test_added_auc_is_the_gain_over_the_best_reference_model():
    rng = np.random.default_rng(9)
    y = 1 * (rng.permutation(200) < 60)
    table = {"y": y, "age": rng.normal(size=200) + y}
    result = run(brain(rng, y), table, ClassTarget("y"), confounds=["age"], intervals=True)
    added, alone = figure(result, "auc_added"), figure(result, "auc", "confounds").value
    assert alone == pytest.approx(roc_auc_score(y, table["age"]), abs=0.03)
    assert added.value == pytest.approx(figure(result, "auc").value - alone)
    assert 0 < added.low < added.value < added.high
    assert f"added AUC = {added.value:.2f}" in result.verdict.headline


def test_a_mask_is_tested_by_its_strength_in_its_own_direction():
    rng = np.random.default_rng(10)
    X, age = 0.2 * rng.normal(size=(100, 190)), rng.normal(size=100)
    strength = X[:, :20].sum(axis=1) - X[:, 20:40].sum(axis=1)
    y, space = 0.4 * strength + age + rng.normal(size=100), {"rest": EdgeSpace(20)}
    right, wrong = (
        run(X, {"y": sign * y, "age": age}, "y", space, MASK, confounds=["age"]) for sign in (1, -1)
    )
    rest = [v - np.polyval(np.polyfit(age, v, 1), age) for v in (strength, y)]
    assert figure(right, "r_mask", "MaskCPM").value == pytest.approx(stats.pearsonr(*rest)[0], 1e-4)
    assert right.verdict.finding == "supported"
    assert (
        wrong.verdict.finding == "not supported"
        and "opposite_to_mask" in wrong.verdict.headline.codes
    )
    assert figure(wrong, "r2_added", "MaskCPM").value <= 1e-9


def test_an_association_alone_is_never_a_claim_of_prediction():
    found = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, trait = rng.normal(size=(100, 60)), rng.normal(size=100)
        X[:, :20] += 0.7 * trait[:, None]
        result = run(X, {"y": 0.27 * trait + rng.normal(size=100)}, "y", folds=3)
        predicts = p_of(result, "r2") <= 0.05 and figure(result, "r2").value > 0
        is_related = p_of(result, "association") <= 0.05 and not predicts
        assert (result.verdict.finding == "supported") == predicts
        assert (result.verdict.qualifier == "related only") == is_related
        assert ("related_only" in result.verdict.headline.codes) == is_related
        found.append(is_related)
    assert any(found)


def test_a_criterions_p_is_that_of_the_difference_beside_it():
    X, table = treated(11, 0.3, n=120)
    target = ChangeTarget("before", "after", better="lower", remission=-2)
    result = run(X, table, target, intervals=True, folds=3)
    lead = result.leads("auc_remission").set_index("other_model").loc["baseline-score"]
    assert (lead["p"] <= 0.05) == (lead["low"] > 0)
    assert "criterion_auc" in result.verdict.remarks[0].codes
    assert f"{stated_p(lead['p'])})" in result.verdict.remarks[0]


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["r", "auc"])
def test_on_noise_few_sites_have_an_interval_that_excludes_chance(metric):
    excludes, chance = [], 0.5 * (metric == "auc")
    for seed in range(15):
        rng = np.random.default_rng(seed)
        y = 1 * (rng.random(160) < 0.4) if chance else rng.normal(size=160)
        table = {"y": y, "site": np.arange(160) % 4}
        result = run(rng.normal(size=(160, 50)), table, "y", site="site", **ONLY_INTERVALS)
        rows = result.subgroups.query("metric == @metric")
        excludes += list((rows["low"] > chance) | (rows["high"] < chance))
    assert len(excludes) == 60 and sum(excludes) <= stats.binom.isf(0.01, 60, 0.05)


ONLY_INTERVALS = {"permutations": 0, "intervals": True, "folds": 5}


@pytest.mark.slow
@pytest.mark.parametrize("title", verdicts.CASES)
def test_the_hard_cases_make_few_false_claims_and_some_true_ones(title):
    false, true = (
        sum(verdicts.CASES[title](number, signal)[0] for number in range(count))
        for signal, count in ((False, 30), (True, 10))
    )
    assert false <= stats.binom.isf(0.005, 30, 0.05) and true >= 3
