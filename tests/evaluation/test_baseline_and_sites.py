import null_cases
import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick, row
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

from prognome import ChangeTarget, Dataset, MeasureTarget, RidgeCPM, evaluate
from prognome.data.people import is_site_title
from prognome.text.notes import Note

CHANGE, IMAGES_ALONE = (ChangeTarget("pre", "post", (), adjust) for adjust in (True, False))


def trial(seed, n=100):
    """A brain factor, unrelated to the baseline, is a quarter of the change."""
    rng = np.random.default_rng(seed)
    pre, factor, noise = rng.normal(size=(3, n))
    X = rng.normal(size=(n, 100))
    X[:, :20] += 0.6 * factor[:, None]
    return dataset(X, pre=(50 + 10 * pre).round(), post=50 + 4 * pre + 5 * factor + 6.2 * noise)


def test_a_brain_factor_beside_the_baseline_is_found_and_headlined_as_what_it_adds():
    results = [
        evaluate(RidgeCPM(), trial(n), CHANGE, design=quick(permutations=19)) for n in range(6)
    ]
    assert [result.verdict.finding for result in results] == ["supported"] * 6
    added = [row(result, "r2_added").value for result in results]
    assert np.mean(added) == pytest.approx(0.19, abs=0.06)
    headline = results[0].verdict.headline
    assert "in_unseen_people" in headline.codes
    assert "beyond pre" in headline and f"(added R² = {added[0]:.2f}" in headline
    assert added[0] == pytest.approx(
        row(results[0]).value - row(results[0], model="baseline-score").value
    )


@pytest.mark.parametrize("role", [{"predictors": ["pre"]}, {"confounds": ["pre"]}])
@pytest.mark.parametrize("target", [CHANGE, IMAGES_ALONE])
def test_the_baseline_enters_once_however_it_is_named(role, target):
    default = evaluate(RidgeCPM(), trial(0), CHANGE, design=quick())
    named = evaluate(RidgeCPM(), trial(0), target, design=quick(**role))
    assert_allclose(named.predictions.predicted[:100], default.predictions.predicted[:100])


def test_without_adjustment_the_model_is_that_of_the_images_alone():
    data = trial(0)
    data.table["change"] = data.table.post - data.table.pre
    alone, plain = (
        evaluate(RidgeCPM(), data, target, design=quick())
        for target in (IMAGES_ALONE, MeasureTarget("change"))
    )
    assert_allclose(alone.predictions.predicted[:100], plain.predictions.predicted[:100], atol=1e-4)
    assert "r2_added" not in set(alone.scores.metric)


@pytest.mark.slow
def test_at_a_floor_a_brain_that_knows_only_the_baseline_is_not_credited():
    case, rows = null_cases.CASES["half reach the floor, images alone"], []
    for seed in range(12):
        X, columns = case.draw(np.random.default_rng(seed), 0.0)
        columns["post"] = np.maximum(
            3 * (columns["pre"] - 20) + np.random.default_rng(seed + 50).normal(size=60), 0
        )
        result = evaluate(
            case.model,
            Dataset(X, pd.DataFrame(columns)),
            IMAGES_ALONE,
            design=quick(folds=3, permutations=19),
        )
        rows.append(
            (
                result.verdict.finding == "supported",
                row(result).p,
                row(result, "r_beyond_baseline").value,
            )
        )
    claimed, p, beyond = np.mean(rows, axis=0)
    assert (claimed, p) == (0, pytest.approx(0.05))
    assert abs(beyond) < 0.15


def at_sites(within=0.0, seed=0, n=180):
    rng = np.random.default_rng(seed)
    site, trait = np.arange(n) % 6, rng.normal(size=n)
    level = np.linspace(-1.5, 1.5, 6)[site]
    X = rng.normal(size=(n, 60))
    X[:, :20] += 0.6 * level[:, None]
    X[:, 20:40] += within * trait[:, None]
    names = np.array(list("ABCDEF"))[site]
    return dataset(X, y=level + trait, site=names, batch=names)


@pytest.mark.parametrize("marked", [{"permute_within": "batch"}, {"subgroups": ["site"]}])
def test_a_column_that_marks_sites_gets_a_comparator_and_the_headline_says_so(marked):
    result = evaluate(
        RidgeCPM(), at_sites(), MeasureTarget("y"), design=quick(permutations=19, **marked)
    )
    alone = row(result, model="site").value
    assert alone > row(result).value > 0.3
    assert result.verdict.finding == "not supported"
    assert (
        Note("figure_of_sites", sites="alone", title="R²", value=alone) in result.verdict.headline
    )
    assert row(result).p > 0.05


def test_site_is_a_confound_a_block_and_a_subgroup():
    data = at_sites(within=0.7)
    data.table["batch"] = np.arange(180) % 6 + 1
    declared, as_confound = (
        evaluate(RidgeCPM(), data, MeasureTarget("y"), design=quick(permutations=19, **role))
        for role in ({"site": "batch"}, {"confounds": ["site"]})
    )
    assert_allclose(declared.scores.value, as_confound.scores.value, atol=1e-6)
    assert declared.verdict.headline.codes[0] == "predicted"
    assert "y, beyond batch" in declared.verdict.headline
    assert set(declared.subgroups.level) == set("123456")


@pytest.mark.parametrize(("within", "expected"), [(0, -0.1), (0.7, 0.8)])
def test_leaving_sites_out_also_gives_the_accuracy_within_them(within, expected):
    data = at_sites(within)
    result = evaluate(
        RidgeCPM(), data, MeasureTarget("y"), design=quick(folds="leave-one-site-out")
    )
    table = result.predictions.query("model == 'RidgeCPM'")[["observed", "predicted"]]
    centred = table - table.groupby(data.table.site.to_numpy()).transform("mean")
    found = row(result, "r2_within_site").value
    assert found == pytest.approx(r2_score(centred.observed, centred.predicted))
    assert found == pytest.approx(expected, abs=0.2)
    assert "sites_unadjusted" in result.verdict.remarks[0].codes
    assert f"{found:z.2f}" in result.verdict.remarks[0]


@pytest.mark.parametrize("marked", [{"permute_within": "site"}, {"folds": "leave-one-site-out"}])
@pytest.mark.parametrize("within", [0, 0.7])
def test_added_r2_leaves_out_sites_that_no_comparator_holds_constant(marked, within):
    data = at_sites(within)
    data.table["age"] = np.random.default_rng(1).normal(size=180)
    found, declared = (
        row(
            evaluate(RidgeCPM(), data, MeasureTarget("y"), design=quick(confounds=["age"], **each)),
            "r2_added",
        ).value
        for each in (marked, {"site": "site"})
    )
    assert found < declared + 0.02
    assert (found > 0.3) == bool(within)


def test_signal_within_sites_is_claimed_though_a_new_sites_level_is_unknown():
    data = at_sites(0.7)
    data.table["y"] += np.array([5, -5, 2, -2, 5, -5])[np.arange(180) % 6]
    design = quick(site="site", folds="leave-one-site-out", permutations=19)
    result = evaluate(RidgeCPM(), data, MeasureTarget("y"), design=design)
    assert row(result).value < 0 < row(result, "r2_added").value < 0.08
    assert result.verdict.finding == "supported"
    assert "added R² within sites" in result.verdict.headline


def test_titles_of_sites_are_told_from_others():
    titles = [
        "site",
        "SITE_ID",
        "site_id_l",
        "mri_center",
        "Scanner",
        "tumour_site",
        "composite",
        "clinic_visits",
    ]
    assert list(map(is_site_title, titles)) == [True] * 5 + [False] * 3


def test_a_level_of_one_person_gets_no_row_of_their_own():
    data = at_sites()
    data.table.iloc[:3, data.table.columns.get_loc("site")] = ["X", "Y", "Y"]
    table = evaluate(RidgeCPM(), data, MeasureTarget("y"), design=quick(site="site")).subgroups
    assert table.groupby("level", sort=False).people.first().to_dict().popitem() == (
        "levels of under 3 people, together",
        3,
    )
    assert not {"X", "Y"} & set(table.level)
