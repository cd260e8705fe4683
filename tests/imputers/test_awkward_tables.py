"""The tables on which the original R packages misbehave."""

import numpy as np
import pandas as pd
import pytest
from cohorts import battery
from numpy.testing import assert_allclose, assert_array_equal

from prognome import DataWarning, InputError, IterativePCAImputer, MissForest
from prognome.text.notes import codes


@pytest.fixture(params=["pca", "missforest"])
def imputer(request):
    return IterativePCAImputer() if request.param == "pca" else MissForest(30, random_state=0)


@pytest.fixture
def table():
    return battery()[0]


def test_a_row_gets_the_same_values_alone_as_in_a_batch(imputer, table):
    new, _ = battery(n=25, share=0.4, seed=1)
    batch = imputer.fit(table).transform(new)
    assert_array_equal(np.vstack([imputer.transform(row[None]) for row in new]), batch)


def test_observed_values_and_the_input_are_untouched(imputer, table):
    given, seen = table.copy(), ~np.isnan(table)
    assert_array_equal(imputer.fit_transform(table)[seen], given[seen])
    assert_array_equal(table, given)


def test_constant_column_is_filled_with_its_constant(imputer, table):
    table[~np.isnan(table[:, 2]), 2] = 100.1
    assert (imputer.fit_transform(table)[:, 2] == 100.1).all()
    assert (imputer.transform(table)[:, 2] == 100.1).all()


def test_empty_column_is_named(imputer, table):
    with pytest.raises(InputError, match="No value is observed in 'c'"):
        imputer.fit(pd.DataFrame(table, columns=list("abcdef")).assign(c=np.nan))


def test_empty_row_gets_the_means_and_is_flagged(imputer, table):
    table[4] = np.nan
    with pytest.warns(DataWarning, match=": 4"):
        filled = imputer.fit_transform(table)
    assert "empty_rows_imputed" in codes(imputer.notes_)
    assert imputer.empty_rows_.tolist() == [4]
    assert_allclose(filled[4], filled.mean(axis=0), atol=0.06)


def test_more_columns_than_rows(imputer):
    table, whole = battery(n=8, p=30)
    with pytest.warns(DataWarning):
        filled = imputer.fit_transform(table)
    assert "few_to_impute_from" in codes(imputer.notes_)
    holes = np.isnan(table)
    mean_error = np.mean((np.nanmean(table, axis=0) - whole)[holes] ** 2)
    assert np.mean((filled - whole)[holes] ** 2) < 0.9 * mean_error


@pytest.mark.parametrize("count", [1, 2, 9])
def test_few_observed_values_warn_with_the_count(imputer, table, count):
    table[:, 1] = np.nan
    table[:count, 1] = np.arange(count) + 7.0
    with pytest.warns(DataWarning) as caught:
        filled = imputer.fit_transform(table)
    assert any(f"column 1 has only {count} observed" in str(w.message) for w in caught)
    assert (filled[:, 1] == 7).all() if count == 1 else np.isfinite(filled).all()


def test_doubled_rows_warn_and_agree(imputer, table):
    with pytest.warns(DataWarning):
        filled = imputer.fit_transform(np.vstack([table, table]))
    assert "imputed_rows_repeat" in codes(imputer.notes_)
    assert_allclose(filled[:60], filled[60:])


def test_duplicated_column_informs_its_twin(imputer):
    table, whole = battery()
    filled = imputer.fit_transform(np.column_stack([table, whole[:, 0]]))
    assert np.sqrt(np.mean((filled[:, 0] - whole[:, 0])[np.isnan(table[:, 0])] ** 2)) < 0.6


def test_integer_scores_stay_fractions_unless_rounding_is_asked(imputer, table):
    table[:, :3] = np.round(table[:, :3])
    plain = imputer.fit_transform(table)
    rounded = imputer.set_params(round=True).fit_transform(table)
    assert (plain[:, :3] % 1).any()
    assert_array_equal(rounded, np.column_stack([np.round(plain[:, :3]), plain[:, 3:]]))


def test_complete_table_comes_back(imputer):
    _, whole = battery()
    assert_array_equal(imputer.fit_transform(whole), whole)


def test_two_columns(imputer):
    table, whole = battery(n=100, p=2, share=0.15)
    holes = np.isnan(table)
    assert np.corrcoef(imputer.fit_transform(table)[holes], whole[holes])[0, 1] > 0.5


def test_one_column_gets_its_mean(imputer):
    table = np.r_[np.arange(20.0), np.nan][:, None]
    with pytest.warns(DataWarning):
        assert imputer.fit_transform(table)[-1, 0] == pytest.approx(9.5)
    assert "empty_rows_imputed" in codes(imputer.notes_)


def test_infinite_value_is_named(imputer, table):
    table[17, 3] = np.inf
    with pytest.raises(InputError, match="Row 17 of column 3 is infinite"):
        imputer.fit(table)
