import numpy as np
import pytest
from cohorts import battery, cohort, dataset, quick, row
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score

from prognome import (
    ChangeTarget,
    ClassTarget,
    InputError,
    IterativePCAImputer,
    LatentTarget,
    MeasureTarget,
    MissForest,
    RidgeCPM,
    evaluate,
)
from prognome.imputers.catalogue import IMPUTERS
from prognome.stats.metrics import accuracy, sum_without_each
from prognome.text.notes import Note

NAMES = list("abcdef")
FOUR = [IterativePCAImputer(), None, SimpleImputer(), MissForest(10, random_state=0)]


def test_default_imputers():
    targets = [
        MeasureTarget("a"),
        MeasureTarget("a", ["b"]),
        LatentTarget(["a", "b"]),
        ChangeTarget("a", "b"),
    ]
    assert [target.default_imputer for target in targets] == ["complete", "pca", "pca", "complete"]


def test_who_trains_under_each_imputer():
    scores, _ = battery()
    scores[0] = np.nan
    pca, complete, mean, forest = MeasureTarget("a", NAMES[1:]).prepare(
        scores[:50], scores[50:], FOUR
    )
    assert_array_equal(complete.train, scores[:50, 0])
    assert np.isfinite(mean.train).all()
    for imputed in (pca, forest):
        assert np.flatnonzero(np.isnan(imputed.train)).tolist() == [0]
        assert_array_equal(imputed.truth, scores[50:, 0])
    assert_allclose(pca.train[1:], IterativePCAImputer(clip=True).fit_transform(scores[1:50])[:, 0])


def test_change_is_normalised_on_the_training_people():
    _, scores = battery(p=2)
    (prepared,) = ChangeTarget("a", "b").prepare(scores[:50], scores[50:], [None])
    assert_allclose([prepared.train.mean(), prepared.train.std(ddof=1)], [0, 1], atol=1e-12)
    assert_allclose(prepared.offset + prepared.scale * prepared.train, scores[:50, 0])


def test_latent_factor_is_the_first_component_of_the_training_correlations():
    scores = battery()[1] * [1, 100, -1, 1, 0.01, 1]
    (prepared,) = LatentTarget(NAMES).prepare(scores[:50], scores[50:], [None])
    z = (scores - scores[:50].mean(axis=0)) / scores[:50].std(axis=0, ddof=1)
    pca = PCA(1).fit(z[:50])
    expected = pca.transform(z)[:, 0] * np.sign(pca.components_[0, 0])
    assert_allclose(prepared.train, expected[:50])
    explained = pca.inverse_transform(pca.transform(z[50:]))[:, 0]
    assert_allclose(prepared.truth, scores[:50, 0].mean() + scores[:50, 0].std(ddof=1) * explained)


def test_latent_truth_is_common_and_comes_from_a_persons_own_scores():
    scores, _ = battery()
    scores[59] = np.nan
    prepared = LatentTarget(NAMES).prepare(scores[:50], scores[50:], FOUR)
    for other in prepared[1:]:
        assert_array_equal(other.truth, prepared[0].truth)
    assert np.flatnonzero(np.isnan(prepared[0].truth)).tolist() == [9]
    alone = [
        LatentTarget(NAMES).prepare(scores[:50], scores[[i]], [None])[0].truth[0]
        for i in range(50, 60)
    ]
    assert_allclose(alone, prepared[0].truth)
    assert_array_equal(np.isnan(prepared[1].train), np.isnan(scores[:50]).any(axis=1))


def test_papers_scoring_fills_the_test_fold_on_its_own():
    scores, _ = battery()
    train, test = scores[:40], scores[40:]
    (prepared,) = LatentTarget(NAMES, scoring="paper").prepare(train, test, [SimpleImputer()])
    train, test = (SimpleImputer().fit_transform(part) for part in (train, test))
    pca = PCA(1).fit((train - train.mean(axis=0)) / train.std(axis=0, ddof=1))
    expected = pca.transform((test - train.mean(axis=0)) / train.std(axis=0, ddof=1))[:, 0]
    standard = (prepared.truth - prepared.offset) / prepared.scale
    assert_allclose(standard, expected * np.sign(pca.components_[0, 0]))
    with pytest.raises(InputError, match="at least 4 people"):
        evaluate(
            RidgeCPM(),
            cohort(),
            LatentTarget(NAMES[:3], scoring="paper"),
            design=quick(folds="leave-one-out"),
        )


@pytest.mark.parametrize("weight", np.linspace(0.1, 0.6, 6))
def test_latent_sign_is_stable_when_the_first_measure_loads_weakly_and_backwards(weight):
    data = cohort(missing=0)
    data.table["weak"] = np.random.default_rng(1).normal(size=60) - weight * data.table.a
    result = evaluate(
        RidgeCPM(), data, LatentTarget(["weak", "a", "b", "c"]), design=quick(repeats=4)
    )
    own = result.predictions.query("model == 'RidgeCPM'")
    assert abs(np.corrcoef(own.observed, data.table.a[own.participant_id])[0, 1]) > 0.9
    assert row(result).value > 0.5


@pytest.mark.parametrize("folds", [5, "leave-one-out", "leave-one-site-out"])
def test_a_factor_of_one_score_twice_is_scored_like_that_score(folds):
    data = cohort(n=30, missing=0, signal=0.3, site=np.arange(30) % 3)
    data.table["a"] += data.table.site
    data.table["again"] = 5 - 2 * data.table.a
    measure, latent = (
        evaluate(RidgeCPM(), data, target, design=quick(folds=folds))
        for target in (MeasureTarget("a"), LatentTarget(["a", "again"]))
    )
    numbers = ["observed", "predicted"]
    assert_allclose(latent.predictions[numbers], measure.predictions[numbers], atol=1e-4)


def test_imputers_are_also_compared_on_whole_batteries():
    data = cohort()
    result = evaluate(
        RidgeCPM(), data, LatentTarget(NAMES[:3]), imputers=["pca", "mean"], design=quick()
    )
    whole = data.table[NAMES[:3]].dropna().index
    own = result.predictions.query("model == 'RidgeCPM' and imputer == 'mean'")
    own = own[own.participant_id.isin(whole)]
    assert row(result, "r2_whole", imputer="mean").value == pytest.approx(
        r2_score(own.observed, own.predicted)
    )


@pytest.mark.parametrize("imputers", [["pca", "complete"], ["complete", "pca"]])
def test_complete_is_not_available_when_too_few_batteries_are_whole(imputers):
    scores, whole = battery(share=0.45)
    data = dataset(
        cohort().X + whole[:, :1] * np.linspace(0, 1, 66), **dict(zip(NAMES, scores.T, strict=True))
    )
    result = evaluate(
        RidgeCPM(),
        data,
        LatentTarget(NAMES),
        imputers=imputers,
        design=quick(permutations=3, intervals=True),
    )
    assert np.isnan(row(result, imputer="complete").value)
    assert row(result, imputer="pca").value > 0.3
    assert Note("few_whole_batteries", fewest=10) in " ".join(result.notes)


def test_one_good_auxiliary_among_useless_ones_is_used_and_none_is_reported():
    data = cohort(n=200, missing=0.3)
    used = evaluate(RidgeCPM(), data, MeasureTarget("a", ["pre", "b"]), design=quick())
    useless = evaluate(RidgeCPM(), data, MeasureTarget("a", ["pre"]), design=quick())
    assert Note("imputed_alike") not in " ".join(used.notes)
    assert Note("imputed_alike") in " ".join(useless.notes)
    assert row(used).value > row(useless).value


@pytest.mark.parametrize("scoring", ["common", "paper"])
def test_a_test_persons_auxiliary_does_not_move_their_latent_truth(scoring):
    holed, _ = battery(80, 4, share=0.2)
    target, other = LatentTarget(["a", "b", "c"], ["d"], scoring), holed[60:].copy()
    other[:, 3] = 50
    truths = [
        target.prepare(holed[:60], test, [IMPUTERS["pca"]()])[0].truth
        for test in (holed[60:], other)
    ]
    assert_allclose(*truths)


@pytest.mark.parametrize(
    "target", [MeasureTarget("a", ["b", "c"]), LatentTarget(["a", "b"], ["c"])]
)
@pytest.mark.filterwarnings("ignore:the PCA imputation had not settled")
def test_people_far_outside_the_others_get_no_score_beyond_those_observed(target):
    _, scores = battery(80, 3)
    scores[60:, :2], scores[60:, 2] = np.nan, 40
    (prepared,) = target.prepare(scores, scores[:5], [IMPUTERS["pca"]()])
    assert (prepared.filled[60:, :2] <= scores[:60, :2].max(axis=0)).all()
    assert prepared.measured.tolist() == [True] * 60 + [False] * 20


@pytest.mark.parametrize("n", [11, 23, 24, 37])
def test_leaving_out_the_only_person_who_differs_gives_no_r2(n):
    observed = 1.0 * (np.arange(n) == 3)
    r2 = accuracy(observed, np.linspace(0, 0.3, n), sum_without_each(np.arange(n)))["r2"]
    assert np.isnan(r2).tolist() == (observed == 1).tolist()


def test_positive_on_a_score_says_to_remove_it():
    with pytest.raises(InputError, match="remove 'positive'"):
        evaluate(RidgeCPM(), cohort(), ClassTarget("a", 1), design=quick())
