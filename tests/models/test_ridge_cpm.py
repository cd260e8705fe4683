import numpy as np
import pytest
from cohorts import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.feature_selection import SelectFpr, f_regression
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from prognome import InputError, RidgeCPM
from prognome.data.features import FeatureMatrix
from prognome.models.linear import dual_ridge, edge_selection, ridge_cpm
from prognome.models.linear.dual_ridge import Split
from prognome.prepare.step import Cohort
from prognome.prepare.training_set import TrainingSet
from prognome.text.notes import codes


@pytest.fixture(scope="module")
def glmnet():
    table = reference("ridge/input")
    train = table[table.fold > 0]
    X, y = train.iloc[:, 2:].to_numpy(), train.y.to_numpy()
    model = RidgeCPM(recipe="paper", cv=PredefinedSplit(train.fold)).fit(X, y)
    return model, X, y, table[table.fold == 0].iloc[:, 2:].to_numpy()


def test_edges_are_those_of_cor_test(glmnet):
    model, X, y, _ = glmnet
    expected = reference("ridge/edge_p").p_value
    ((_, r),) = edge_selection.correlations(TrainingSet(FeatureMatrix(X)), y[:, None])
    t = r[0, 0] * np.sqrt(58 / (1 - r[0, 0] ** 2))
    assert_allclose(2 * stats.t.sf(np.abs(t), 58), expected, rtol=1e-9)
    assert_array_equal(model.support_, expected <= 0.01)


def test_penalty_coefficients_and_predictions_are_glmnets(glmnet):
    model, _, y, new = glmnet
    chosen = reference("ridge/cv_path").query("is_1se == 1")["lambda"].item()
    coefficients = reference("ridge/coef").coef_1se
    assert model.alpha_ * y.std() / len(y) == pytest.approx(chosen, rel=1e-9)
    assert_allclose([model.intercept_, *model.coef_[model.support_]], coefficients, atol=1e-6)
    assert_allclose(
        model.predict(new), reference("ridge/pred").pred_1se, atol=1e-6 * y.std(), rtol=0
    )


def planted(n=80, p=300, seed=0, strength=0.6):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n)
    X = 0.4 + rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2
    X[:, : p // 10] += strength * y[:, None]
    return X, 100 + 15 * y


def slow_nested(X, y, splits, thresholds):
    """The nested recipe, with scikit-learn's ridge and SciPy's test."""

    def fit(train, threshold, multiple):
        kept = stats.pearsonr(X[train], y[train, None]).pvalue <= threshold
        penalty = multiple * X[:, kept].var(axis=0).sum()
        if not kept.any():
            return lambda new: np.full(len(new), y[train].mean())
        ridge = Ridge(penalty).fit(X[train][:, kept], y[train])
        return lambda new: ridge.predict(new[:, kept])

    choices = [(t, m) for t in thresholds for m in ridge_cpm.RELATIVE_PENALTIES]
    errors = [
        sum(np.sum((fit(train, *choice)(X[test]) - y[test]) ** 2) for train, test in splits)
        for choice in choices
    ]
    best = choices[np.argmin(errors)]
    return best[0], fit(np.arange(len(y)), *best)


@pytest.mark.parametrize(("seed", "threshold"), [(0, None), (1, None), (2, 0.05), (3, 1.0)])
def test_nested_recipe_equals_a_slow_one(seed, threshold):
    X, y = planted(seed=seed, strength=0.35)
    thresholds = [threshold] if threshold else [0.001, 0.01, 0.05, 1.0]
    chosen, predict = slow_nested(X, y, list(KFold(3).split(X)), thresholds)
    model = RidgeCPM(threshold, cv=KFold(3)).fit(X, y)
    new, _ = planted(seed=9)
    assert model.threshold_ == chosen
    assert_allclose(model.predict(new), predict(new), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [1, 20, 60, 500])
def test_penalty_path_equals_ridge_with_unpenalised_confounds(p, dtype):
    X, y = planted(p=p)
    terms = np.random.default_rng(1).normal(size=(80, 2))
    confounds = np.linalg.qr(terms - terms.mean(axis=0))[0]
    train, test, Z = np.arange(60), np.arange(60, 80), X - X.mean(axis=0)
    penalties = p * np.logspace(2, -2, 5)
    design = np.column_stack([np.ones(80), terms, Z])
    expected = []
    for penalty in penalties:
        system = design[train].T @ design[train] + np.diag(np.r_[0, 0, 0, np.full(p, penalty)])
        weights = np.linalg.solve(system, design[train].T @ y[train])
        expected.append(np.sum((design[test] @ weights - y[test]) ** 2))
    split = Split.of(train, test, confounds)
    found = dual_ridge.squared_errors((Z @ Z.T).astype(dtype), y, split, penalties)
    assert_allclose(found, expected, rtol=2e-3)


@pytest.mark.parametrize("p", [20, 3000])
def test_a_grid_of_alphas_gives_scikit_learns_pipeline(p):
    (X, y), (new, _), alphas = planted(p=p), planted(p=p, seed=1), np.logspace(-1, 4, 11)
    steps = SelectFpr(f_regression, alpha=0.01), StandardScaler(), RidgeCV(alphas)
    peer, model = make_pipeline(*steps).fit(X, y), RidgeCPM(recipe="paper", alphas=alphas).fit(X, y)
    assert model.alpha_ == peer[-1].alpha_
    assert_allclose(model.predict(new), peer.predict(new), rtol=1e-9)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-3), (np.float64, 1e-9)])
@pytest.mark.parametrize("p", [5, 300])
def test_leave_one_out_equals_refitting_with_confounds(p, dtype, tolerance):
    X, y = planted(n=30, p=p)
    terms = np.random.default_rng(1).normal(size=(30, 2))
    confounds, penalties = np.linalg.qr(terms - terms.mean(axis=0))[0], p * np.array([0.01, 1, 100])
    training = TrainingSet(Cohort(FeatureMatrix(X.astype(dtype)), confounds))
    found = dual_ridge.leave_one_out(training.gram(), y, confounds, penalties)
    design = np.column_stack([np.ones(30), terms, X])
    for errors, penalty in zip(found, penalties, strict=True):
        for person in range(30):
            rest, ridge = np.delete(design, person, axis=0), np.diag(np.r_[0, 0, 0, [penalty] * p])
            weights = np.linalg.solve(rest.T @ rest + ridge, rest.T @ np.delete(y, person))
            assert errors[person] == pytest.approx(
                y[person] - design[person] @ weights, abs=tolerance * y.std()
            )


def test_doubled_rows_do_not_win_a_weak_alpha_when_grouped():
    X, y = (np.concatenate([part] * 2) for part in planted(n=40, strength=0))
    model = RidgeCPM(1.0, recipe="paper", alphas=[0.01, 1e4])
    assert model.fit(X, y).alpha_ == 0.01
    assert model.fit(X, y, groups=np.arange(80) % 40).alpha_ == 1e4


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_missing_value_is_an_error_wherever_it_is(order, value):
    for place in [(0, 0), (79, 299), (33, 150)]:
        X, y = planted()
        X[place] = value
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            RidgeCPM(recipe="paper").fit(np.array(X, np.float32, order=order), y)


def test_shared_standardisation_changes_large_fits_little(monkeypatch):
    X, y = planted(n=450, p=6000, strength=0.15)
    exact = RidgeCPM(recipe="paper").fit(X, y)
    monkeypatch.setattr(ridge_cpm, "RESTANDARDISING_LIMIT", 0)
    shared = RidgeCPM(recipe="paper").fit(X, y)
    assert shared.alpha_ == pytest.approx(exact.alpha_, rel=0.05)  # one step of the grid
    assert_allclose(shared.predict(X), exact.predict(X), atol=0.02 * y.std())


@pytest.mark.parametrize("recipe", ["nested", "paper"])
class TestBothRecipes:
    @pytest.mark.parametrize("alike", [False, True])
    def test_a_batch_equals_single_fits(self, recipe, alike):
        X, y = planted()
        Y = np.column_stack([y, np.random.default_rng(0).permutation(y), np.ones(80)])
        if alike:
            Y = y[:, None] + 8 * np.random.default_rng(0).normal(size=(80, 3))
        rows = np.arange(5, 70)
        batch = RidgeCPM(recipe=recipe).fit_each(TrainingSet(FeatureMatrix(X), rows), Y[rows])
        for column, model in zip(Y.T, batch, strict=True):
            alone = RidgeCPM(recipe=recipe).fit(X[rows], column[rows])
            assert_allclose(model.predict(X), alone.predict(X), rtol=1e-9)

    @pytest.mark.parametrize("order", "CF")
    @pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e6, 0), (1, 1000)])
    def test_units_precision_and_layout_change_nothing(self, recipe, order, scale, shift):
        X, y = planted()
        plain = RidgeCPM(recipe=recipe).fit(X, y)
        other = np.array(X * scale + shift, dtype=np.float32, order=order)
        model = RidgeCPM(recipe=recipe).fit(other, y)
        assert_array_equal(model.support_, plain.support_)
        assert_allclose(model.predict(other), plain.predict(X), atol=1e-3 * y.std())

    def test_no_edge_gives_the_training_mean(self, recipe):
        X, y = planted(strength=0)
        model = RidgeCPM(1e-9, recipe=recipe).fit(X, y)
        assert_allclose(model.predict(X), y.mean())
        assert codes(model.notes_) == ["no_feature_passed"]

    def test_one_edge_gives_a_one_column_ridge(self, recipe):
        X, y = planted(strength=0)
        X[:, 17] += y / 5
        model = RidgeCPM(1e-9, recipe=recipe).fit(X, y)
        assert np.flatnonzero(model.coef_).tolist() == [17]
        assert model.score(X, y) > 0.8

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_constant_edge_is_left_out(self, recipe, dtype):
        X, y = planted()
        X[:, 50] = 100.1
        model = RidgeCPM(1.0, recipe=recipe).fit(X.astype(dtype), y)
        assert np.flatnonzero(~model.support_).tolist() == [50]
        assert model.coef_[50] == 0


@pytest.mark.parametrize("cv", [None, GroupKFold(4)])
def test_inner_folds_keep_groups_together(cv):
    groups = np.arange(80) // 2
    training = TrainingSet(FeatureMatrix(planted()[0]), groups=groups)
    splits = RidgeCPM(cv=cv)._splits(training)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(80))
    assert not any(set(groups[split.train]) & set(groups[split.test]) for split in splits)


@pytest.mark.parametrize(
    "setting",
    [{"threshold": 0}, {"threshold": "0.01"}, {"recipe": "yale"}, {"alphas": [0]}, {"alphas": 1}],
)
def test_bad_parameters_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        RidgeCPM(**setting).fit(*planted())
