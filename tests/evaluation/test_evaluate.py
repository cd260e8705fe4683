import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, dataset, punch, quick, row, small_models
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_percentage_error, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from prognome import (
    ChangeTarget,
    Design,
    InputError,
    MeasureTarget,
    MissForest,
    RidgeCPM,
    Runner,
    evaluate,
)
from prognome.engine.runner import Progress
from prognome.text.notes import codes

A = MeasureTarget("a", ["b", "c"])


def predictions(result, model=None, imputer=None):
    table, first = result.predictions, result.predictions.iloc[0]
    return table[
        (table.model == (model or first.model)) & (table.imputer == (imputer or first.imputer))
    ]


@pytest.mark.parametrize("model", [Ridge(5), RidgeCPM(), RidgeCPM(0.05, recipe="paper")], ids=repr)
def test_engine_equals_scikit_learns_cross_validation(model):
    data = cohort(missing=0)
    data.X[::3] = punch(data.X[::3], 0.1, np.random.default_rng(0))
    result = evaluate(model, data, MeasureTarget("a"), design=quick())
    own = predictions(result)
    pipeline = make_pipeline(SimpleImputer(), model)
    expected = cross_val_predict(pipeline, data.X, data.table.a, cv=PredefinedSplit(own.fold))
    assert_allclose(own.predicted, expected, atol=1e-4)
    assert "features_filled" in codes(result.notes)


def test_metrics_are_pooled_within_repeats_and_then_averaged():
    result = evaluate(RidgeCPM(), cohort(), A, design=quick(repeats=3))
    repeats = [part for _, part in predictions(result).groupby("repeat")]
    expected = {
        "r2": np.mean([r2_score(part.observed, part.predicted) for part in repeats]),
        "r": np.mean([part.observed.corr(part.predicted) for part in repeats]),
        "mse": np.mean([((part.observed - part.predicted) ** 2).mean() for part in repeats]),
        "mae": np.mean([(part.observed - part.predicted).abs().mean() for part in repeats]),
    }
    for metric, value in (expected | {"sqrt_r2": np.sqrt(expected["r2"])}).items():
        assert row(result, metric).value == pytest.approx(value)
    assert len({tuple(part.fold) for part in repeats}) == 3
    assert np.isnan(row(result, "r", "mean").value)
    assert row(result, "r2", "mean").value < 0
    assert np.isnan(row(result, "sqrt_r2", "mean").value)


def test_only_observed_targets_are_tested_and_all_imputers_share_the_folds():
    data = cohort()
    result = evaluate(RidgeCPM(), data, A, imputers=["pca", "complete", "mean"], design=quick())
    observed = data.table.a.dropna()
    for imputer in ("pca", "complete", "mean"):
        own = predictions(result, imputer=imputer)
        assert own.participant_id.tolist() == observed.index.tolist()
        assert own.observed.tolist() == observed.tolist()
        assert own.fold.tolist() == predictions(result).fold.tolist()
    assert result.scores.iloc[0][["model", "imputer", "metric"]].tolist() == [
        "RidgeCPM",
        "pca",
        "r2",
    ]


def test_change_is_scored_in_raw_units_and_on_the_later_score():
    data = cohort(n=25)
    design = quick(folds="leave-one-out")
    result = evaluate(RidgeCPM(), data, ChangeTarget("pre", "post"), design=design)
    own, (pre, post) = predictions(result), data.table[["pre", "post"]].to_numpy().T
    errors = (own.observed - own.predicted).to_numpy()
    assert_allclose(own.observed, post - pre)
    assert row(result, "mse_normalised").value == pytest.approx(
        np.mean(errors**2) / own.observed.var()
    )
    assert row(result, "rae").value == pytest.approx(
        np.abs(errors).sum() / np.abs(post - post.mean()).sum()
    )
    assert row(result, "mape").value == pytest.approx(
        mean_absolute_percentage_error(post, pre + own.predicted)
    )
    rests = [v - np.polyval(np.polyfit(pre, v, 2), pre) for v in (own.observed, own.predicted)]
    assert row(result, "r_beyond_baseline").value == pytest.approx(np.corrcoef(rests)[0, 1])
    published = result.accuracy.iloc[0]
    assert published.mse_sd == pytest.approx(np.std(errors**2, ddof=1) / own.observed.var())
    assert published.mape_sd == pytest.approx(np.std(np.abs(errors) / post, ddof=1))
    line = cross_val_predict(LinearRegression(), pre[:, None], post - pre, cv=25)
    # The baseline says nothing of this change, so shrinking its line can only help.
    assert row(result, "mse", "baseline-score").value <= np.mean((post - pre - line) ** 2)


def test_mape_is_not_given_when_a_later_score_is_zero():
    data = cohort(n=25)
    data.table[["pre", "post"]] -= data.table.loc["sub-003", "post"]
    result = evaluate(RidgeCPM(), data, ChangeTarget("pre", "post"), design=quick())
    assert np.isnan(row(result, "mape").value)
    assert "no_mape" in codes(result.notes)


def test_results_do_not_depend_on_threads_but_do_on_the_seed():
    models = {"ours": small_models()["rf-bs-bc"], "theirs": RandomForestRegressor(3)}

    def run(jobs, seed):
        design = quick(folds=3, permutations=9, seed=seed)
        imputers = {"forest": MissForest(5)}
        return evaluate(models, cohort(), A, imputers=imputers, design=design, runner=Runner(jobs))

    one, three = run(1, 0), run(3, 0)
    pd.testing.assert_frame_equal(one.scores, three.scores, check_exact=True)
    pd.testing.assert_frame_equal(one.predictions, three.predictions, check_exact=True)
    assert row(run(1, 1)).value != row(one).value


def test_a_model_is_not_affected_by_its_company():
    models = small_models()
    together = evaluate(models, cohort(), A, imputers=["pca", "mean"], design=quick())
    for name in ("rf-bs", "ridge-cpm"):
        alone = evaluate({name: models[name]}, cohort(), A, imputers=["mean"], design=quick())
        assert_allclose(
            predictions(together, name, "mean").predicted, predictions(alone).predicted, atol=1e-5
        )


def test_a_subclass_is_not_bypassed():
    class Backwards(RidgeCPM):
        def fit(self, X, y):
            return super().fit(X, -y)

    assert row(evaluate(Backwards(), cohort(), A, design=quick()), "r").value < -0.5


def test_a_grid_search_is_given_the_groups():
    search = GridSearchCV(Ridge(), {"alpha": [1, 100]}, cv=GroupKFold(3))
    data = cohort(family=np.arange(60) // 2)
    assert row(evaluate(search, data, A, design=quick(group="family"))).value > 0.3


def test_every_model_finds_signal_and_none_finds_it_in_noise():
    def mean_r2(signal):
        runs = [
            evaluate(small_models(), cohort(signal=signal, seed=seed), A, design=quick()).scores
            for seed in range(6)
        ]
        return (
            pd.concat(runs)
            .query("metric == 'r2' and model != 'mean'")
            .groupby("model")
            .value.mean()
        )

    rising = mean_r2(1.5)
    assert rising.pop("cpm-negative") < 0.02
    assert (rising > 0.4).all()
    assert (mean_r2(0) < 0.02).all()


def test_learning_curve_rises_with_diffuse_signal():
    result = evaluate(RidgeCPM(), cohort(n=150, signal=0.5), A, design=quick(learning_curve=True))
    curve = result.learning_curve
    assert curve.n_training.is_monotonic_increasing
    assert curve.value.iloc[-1] == row(result).value
    assert curve.value.iloc[0] < curve.value.iloc[-1] - 0.05


def test_haufe_pattern_is_the_covariance_with_the_prediction():
    data = cohort(missing=0)
    models = {"ours": RidgeCPM(), "theirs": Ridge()}
    result = evaluate(models, data, A, design=quick())
    folds = predictions(result).fold.to_numpy()
    for name, model in models.items():
        patterns = []
        for fold in range(1, 6):
            X, y = data.X[folds != fold], data.table.a[folds != fold]
            own = model.fit(X, y).predict(X)
            patterns.append((X - X.mean(axis=0)).T @ (own - own.mean()) / own.std() / len(y))
        importance = result.importance[name]
        assert_allclose(importance.pattern, np.mean(patterns, axis=0), atol=1e-4)
        assert_allclose(importance.pattern_sd, np.std(patterns, axis=0), atol=1e-4)
        pairs = np.corrcoef(patterns)[np.triu_indices(5, k=1)]
        assert importance.stability_across_folds == pytest.approx(pairs.mean(), abs=1e-4)
    assert set(result.feature_tables()) == {"edges", "nodes"}


def test_halves_tell_a_stable_pattern_from_noise():
    def stability(signal):
        result = evaluate(RidgeCPM(), cohort(n=100, signal=signal), A, design=quick(intervals=True))
        return result.importance["RidgeCPM"]

    noise, real = stability(0), stability(1)
    assert abs(noise.stability_across_halves) < 0.15 < noise.stability_across_folds
    assert real.stability_across_halves > 0.6


def test_the_time_is_announced_before_most_of_the_work():
    events = []

    class Recorder(Progress):
        def expect(self, seconds):
            events.append("expect")

        def advance(self, stage):
            events.append(stage.name)

    design = quick(permutations=320)
    evaluate(RidgeCPM(), cohort(), A, design=design, runner=Runner(1, progress=Recorder()))
    assert events.count("Permutations") == 50
    assert events.index("expect") == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": MeasureTarget("aa")}, "no column 'aa'. Did you mean 'a'"),
        ({"target": MeasureTarget("a", ["a"])}, "names a more than once"),
        ({"imputers": ["pcaa"]}, "Did you mean 'pca'"),
        ({"design": Design(folds=55)}, "only 4. people have the outcome"),
        ({"models": {"mean": Ridge()}}, "names a reference model"),
        ({"models": LogisticRegression()}, "is a classifier, but"),
        ({"dataset": cohort(n=5)}, "at least 6 are needed"),
        ({"dataset": dataset(cohort().X, a=1.0, b=2.0, c=3.0)}, "the same for everyone"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"models": RidgeCPM(), "dataset": cohort(), "target": A, **change})
