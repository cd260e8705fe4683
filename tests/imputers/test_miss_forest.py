import warnings

import numpy as np
import pandas as pd
import pytest
from cohorts import battery, reference, z_scores
from numpy.testing import assert_array_equal

from prognome import DataWarning, InputError, MissForest


@pytest.mark.parametrize(("variant", "leaf"), [("ranger", None), ("classic", 1)])
@pytest.mark.parametrize(("name", "n_seeds"), [("b", 5), ("d", 10), ("e", 10)])
def test_agrees_with_r_within_seed_noise(name, n_seeds, variant, leaf):
    table = reference(f"impute/{name}_input").to_numpy(dtype=float)
    truth = reference(f"impute/{name}_truth").to_numpy(dtype=float)
    cells = reference(f"impute/{name}_missforest_cells")
    holes = (cells.row, cells.col)
    quantities, values = [], []
    for seed in range(n_seeds):
        imputer = MissForest(min_samples_leaf=leaf, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            filled = imputer.fit_transform(table)
        errors = (filled - truth)[holes]
        values.append(filled[holes])
        quantities.append(
            {
                "nrmse_pooled": np.sqrt(np.mean(errors**2) / truth[holes].var(ddof=1)),
                "nrmse_std": np.sqrt(np.mean((errors / truth.std(axis=0, ddof=1)[cells.col]) ** 2)),
                "oob_nrmse": np.sqrt(imputer.oob_errors_.mean() / np.nanvar(table, ddof=1)),
                "sweeps": imputer.n_iter_,
            }
        )
    expected = reference(f"impute/{name}_missforest").query("variant == @variant")
    seeds = expected.seeds.iloc[0]
    runs = pd.DataFrame(quantities)[expected.quantity]
    assert np.abs(z_scores(runs, expected["mean"], expected.sd, seeds)).max() <= 4
    z = z_scores(values, cells[f"{variant}_mean"], cells[f"{variant}_sd"], seeds)
    # An empty row gets the means here, where R lets its forests drift.
    measured = ~np.isin(cells.row, imputer.empty_rows_)
    assert np.sqrt(np.mean(z[measured] ** 2)) <= 1.5


def test_transform_replays_the_training_imputation():
    table, _ = battery()
    imputer = MissForest(20, random_state=0)
    assert_array_equal(imputer.fit_transform(table), imputer.transform(table))


def test_fills_a_column_that_had_no_gap_in_training():
    table, whole = battery(n=200)
    filled = MissForest(30, random_state=0).fit(whole[:150]).transform(table[150:])
    holes = np.isnan(table[150:])
    # Under the model that made the table, this is the best guess there is. The mean errs 4x more.
    best = 10 + np.nansum(table[150:] - 10, axis=1) / (0.25 + (~holes).sum(axis=1))
    error, least = (np.mean((guess - whole[150:])[holes] ** 2) for guess in (filled, best[:, None]))
    assert error < 1.5 * least


def mixed_table(n=150):
    rng = np.random.default_rng(0)
    site = rng.choice(["north", "south", "west"], n)
    score = pd.Series(site).map({"north": 0.0, "south": 10.0, "west": 5.0}) + rng.normal(size=n)
    return pd.DataFrame({"site": site, "score": score, "twin": score + rng.normal(size=n)})


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_categories_are_imputed_and_inform_numbers(dtype):
    whole = mixed_table()
    table = whole.astype({"site": dtype})
    table.loc[:19, "site"] = None
    table.loc[20:39, ["score", "twin"]] = np.nan
    filled = MissForest(random_state=0).fit_transform(table)
    assert np.mean(filled[:20, 0] == whole.site[:20]) >= 0.9
    assert np.corrcoef(filled[20:40, 1].astype(float), whole.score[20:40])[0, 1] > 0.9
    assert_array_equal(filled[20:, 0], whole.site[20:])


def test_numeric_codes_can_be_declared_categories():
    whole = mixed_table()
    whole["site"] = whole.site.map({"north": 7.0, "south": 2.0, "west": 40.0})
    table = whole.to_numpy(copy=True)
    table[:20, 0] = np.nan
    filled = MissForest(categorical=[0], random_state=0).fit_transform(table)
    assert filled.dtype == float
    assert set(filled[:, 0]) == {2, 7, 40}
    assert np.mean(filled[:20, 0] == whole.site[:20]) >= 0.9
    with pytest.raises(InputError, match="'cite', which is not a column"):
        MissForest(categorical=["cite"]).fit(whole)


def test_unseen_category_is_kept():
    imputer = MissForest(20, random_state=0).fit(mixed_table())
    site, score, _ = imputer.transform(
        pd.DataFrame({"site": ["east"], "score": [np.nan], "twin": [10.0]})
    )[0]
    assert site == "east"
    assert score > 5
