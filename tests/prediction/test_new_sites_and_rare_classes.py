from dataclasses import replace

import numpy as np
import pytest
from cohorts import cohort, dataset, punch, quick
from numpy.testing import assert_allclose

from prognome import (
    ChangeTarget,
    ClassTarget,
    InputError,
    MeasureTarget,
    RidgeCPM,
    evaluate,
    load_model,
    predict,
    save_model,
    train,
)
from prognome.text.notes import codes


def reloaded(result, folder):
    save_model(train(result), folder / "model.npz")
    return load_model(folder / "model.npz")


def at_sites(sites, per_site, seed=0, world=0):
    """Each site has a level and a scan signature of its own, which a model can learn by heart."""
    site = np.repeat(sites, per_site)
    effects = np.random.default_rng(100 + world).normal(size=(200, 81))[site]
    rng = np.random.default_rng(seed + 1)
    trait = rng.normal(size=len(site))
    X = rng.normal(size=(len(site), 80)) + effects[:, 1:]
    X[:, :20] += trait[:, None]
    return dataset(X, y=effects[:, 0] + trait, site=[f"site {n}" for n in site])


@pytest.mark.parametrize("role", [{"site": "site"}, {"subgroups": ["site"]}])
@pytest.mark.slow
def test_intervals_cover_at_new_sites_and_stay_narrow_at_known_ones(tmp_path, role):
    found = []
    for world in range(8):  # coverage is a rate over sites too, and one study has few
        old = at_sites(range(30), 8, world=world)
        model = reloaded(
            evaluate(RidgeCPM(), old, MeasureTarget("y"), design=quick(**role)), tmp_path
        )
        known, new = (
            predict(model, at_sites(each, 2, 1, world), design=quick(), independent=True)
            for each in (range(30), range(30, 200))
        )
        found.append(
            [
                each.scores.set_index(["model", "metric"]).value["RidgeCPM"][
                    ["coverage", "interval_width"]
                ]
                for each in (known, new)
            ]
        )
    (here, narrow), (there, wide) = np.mean(found, axis=0)
    assert [here, there] == pytest.approx([0.9, 0.9], abs=0.04)
    assert wide > 1.5 * narrow
    assert sum("has not seen the site of 340 of these 340" in w for w in new.warnings) == 1
    assert new.predictions.flag.count() < 5
    assert "unseen_sites" not in codes(known.warnings)


def test_without_the_site_column_everyone_gets_the_wider_interval():
    design, new = quick(permute_within="site"), at_sites(range(40, 42), 2)
    model = train(evaluate(RidgeCPM(), at_sites(range(8), 12), MeasureTarget("y"), design=design))
    unnamed = predict(model, replace(new, table=new.table[[]]))
    assert_allclose(unnamed.predictions.low, predict(model, new).predictions.low)
    assert "no_site_column" in unnamed.warnings[-1].codes
    assert "'site'" in unnamed.warnings[-1]


@pytest.mark.parametrize("n_train", [25, 150])
@pytest.mark.slow
def test_a_shifted_cohort_is_told_from_its_feature_means(n_train):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(4, 300)) / 2

    def draw(n, shift=0):
        X = rng.normal(size=(n, 300)) + rng.normal(size=(n, 4)) @ mixing
        return dataset(X + shift * rng.normal(size=300), y=rng.normal(size=n))

    def warned(model, people):
        return any(
            "mean z²" in warning for warning in predict(model, people, design=quick()).warnings
        )

    models = [
        train(evaluate(RidgeCPM(), draw(n_train), MeasureTarget("y"), design=quick()))
        for _ in range(10)
    ]
    assert not any(warned(model, draw(n)) for model in models for n in (12, 60))
    assert all(warned(model, draw(100, 7 / np.sqrt(n_train) / 1.5)) for model in models)


@pytest.mark.slow
def test_each_class_is_covered_however_rare(tmp_path):
    sets, covered = set(), []
    for seed in range(20):  # one study's coverage has an SD of about 0.04
        rng = np.random.default_rng(seed)
        y = rng.random(1300) < 0.1
        X = rng.normal(size=(1300, 60)) + 0.2 * y[:, None]
        old, new = dataset(X[:300], y=y[:300]), dataset(X[300:], y=y[300:])
        result = predict(
            reloaded(evaluate(RidgeCPM(), old, ClassTarget("y"), design=quick()), tmp_path),
            new,
            design=quick(),
            independent=True,
        )
        table, scores = (
            result.predictions,
            result.scores.set_index(["model", "metric"]).value["RidgeCPM"],
        )
        allowed = np.array(
            [str(truth) in text for truth, text in zip(y[300:], table.possible, strict=True)]
        )
        covered.append([allowed[y[300:]].mean(), allowed[~y[300:]].mean()])
        assert covered[-1] == pytest.approx(
            scores[["coverage_positive", "coverage_negative"]].tolist()
        )
        assert all(
            called in text for called, text in zip(table.called, table.possible, strict=True)
        )
        sets.update(table.possible)
    assert len(sets) == 3
    assert np.mean(covered, axis=0) == pytest.approx([0.91, 0.9], abs=0.04)


def test_a_new_person_needs_the_baseline_but_may_lack_a_predictor(tmp_path):
    rng = np.random.default_rng(0)
    old, new = (
        cohort(n, seed=n, rank=np.arange(n) % 5, item=punch(rng.normal(size=n), 0.3, rng))
        for n in (80, 9)
    )
    old.table["post"] += 8 * (old.table["rank"] == 2) + 3 * old.table.item.fillna(0)
    design = quick(predictors=["item"], confounds=["rank"])
    model = reloaded(
        evaluate(RidgeCPM(), old, ChangeTarget("pre", "post"), design=design), tmp_path
    )
    new.table.loc["sub-000", "pre"] = np.nan
    result = predict(model, new)
    assert result.predictions.predicted.isna().tolist() == [True] + [False] * 8
    assert "new_predictors_filled" in codes(result.notes)
    with pytest.raises(InputError, match="needs each person's 'pre'"):
        predict(model, replace(new, table=new.table.drop(columns="pre")))
