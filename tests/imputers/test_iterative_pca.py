import warnings

import numpy as np
import pytest
from cohorts import battery, reference
from numpy.testing import assert_allclose

from prognome import DataWarning, IterativePCAImputer
from prognome.imputers import iterative_pca
from prognome.text.notes import codes

RUNS = list(reference("impute/pca_runs").itertuples())


def table_of(name):
    table = reference(f"impute/{name}_input").to_numpy(dtype=float)
    return table, np.nanstd(table, axis=0, ddof=1)


def fitted(run, **settings):
    table, sd = table_of(run.input)
    ridge = 0 if run.method == "EM" else run.coeff_ridge
    imputer = IterativePCAImputer(run.ncp, scale=run.scale, ridge=ridge, **settings)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return imputer, imputer.fit_transform(table), sd


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.run)
def test_default_rule_gives_missmdas_iterates(run):
    imputer, filled, sd = fitted(run)
    cells = reference(f"impute/{run.run}_pca")
    assert imputer.n_iter_ == run.passes
    assert np.abs((filled[cells.row, cells.col] - cells.default) / sd[cells.col]).max() < 1e-8


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.run)
def test_fixed_point_is_missmdas(run):
    _, filled, sd = fitted(run, tol=0, max_iter=run.converged_passes)
    cells = reference(f"impute/{run.run}_pca")
    assert np.abs((filled[cells.row, cells.col] - cells.converged) / sd[cells.col]).max() < 1e-6


@pytest.mark.parametrize(("name", "rank"), [("d", 2), ("g", 2), ("h", 4)])
def test_reconstruction_is_missmdas(name, rank):
    table, sd = table_of(name)
    expected = reference(f"impute/{name}_pca_fitted").to_numpy()
    assert np.abs((iterative_pca.iterate(table, rank).reconstruction - expected) / sd).max() < 1e-8


@pytest.mark.parametrize(
    "row", list(reference("impute/gcv").itertuples()), ids=lambda row: row.input
)
def test_gcv_in_raw_units_is_missmdas(row):
    table, _ = table_of(row.input)
    (n, p), cells = table.shape, np.isfinite(table).sum()
    assert iterative_pca.gcv_rank(table) == row.chosen_ncp
    for rank in range(6):
        meaningful = cells - p - rank * (n + p - rank - 1) > 0
        expected = getattr(row, f"crit{rank}") if meaningful else np.inf
        assert_allclose(iterative_pca.gcv_criterion(table, rank), expected, rtol=1e-6)


@pytest.mark.parametrize(("name", "true_rank"), [("f", 3), ("b", 2)])
def test_default_rank_ignores_units(name, true_rank):
    assert IterativePCAImputer().fit(table_of(name)[0]).n_components_ == true_rank


def test_new_rows_are_missmdas_supplementary_rows():
    table, sd = table_of("d")
    cells = reference("impute/d_pca_newrows")
    filled = IterativePCAImputer(2, tol=0, max_iter=1500).fit(table[:140]).transform(table)
    assert np.abs((filled[cells.row, cells.col] - cells.value) / sd[cells.col]).max() < 1e-6


@pytest.mark.parametrize("constant", [0, 3, 5, 100.1])
def test_constant_column_moves_no_other(constant):
    table, _ = battery()
    padded = np.column_stack([table, np.where(np.arange(60) % 7, constant, np.nan)])
    filled = IterativePCAImputer(2).fit_transform(padded)
    assert_allclose(filled[:, :6], IterativePCAImputer(2).fit_transform(table), atol=1e-12)


def test_small_units_converge_as_far_without_scaling():
    table, _ = battery()
    imputer = IterativePCAImputer(2, scale=False)
    assert_allclose(imputer.fit_transform(table * 1e-4) * 1e4, imputer.fit_transform(table))


def test_two_columns_get_one_component():
    table, _ = battery(p=2)
    assert IterativePCAImputer().fit(table).n_components_ == 1
    with pytest.warns(DataWarning, match="1 of the 2"):
        imputer = IterativePCAImputer(2).fit(table)
    assert (imputer.n_components_, codes(imputer.notes_)) == (1, ["pca_fewer_components"])


def test_pass_limit_warns():
    with pytest.warns(DataWarning, match="6 passes"):
        imputer = IterativePCAImputer(2, max_iter=6).fit(battery()[0])
    assert codes(imputer.notes_) == ["pca_unsettled"]


def test_clipping_keeps_an_item_in_range():
    table, whole = battery()
    table[:, 0] = np.where(whole[:, 1] > 11.2, np.nan, whole[:, 0] > 10)
    assert IterativePCAImputer(1).fit_transform(table)[:, 0].max() > 1
    assert IterativePCAImputer(1, clip=True).fit_transform(table)[:, 0].max() == 1
