"""Row numbers, ids and covariates are never brain measures, and real counts always are."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from feature_tables import MEASURES, PEOPLE, SCORES, table_study
from layouts import noted
from numpy.testing import assert_allclose

from prognome import Dataset, Design, InputError, RidgeCPM, evaluate, load_study
from prognome.data.false_measures import row_numbers
from prognome.study.rehearsal import rehearse

RNG = np.random.default_rng(0)
SHUFFLED = RNG.permutation(60)
NUMBERINGS = {
    "from 1": np.arange(1, 61),
    "from 0": np.arange(60),
    "as decimals": np.arange(1.0, 61),
    "backwards": np.arange(60, 0, -1),
    "filtered": np.sort(RNG.choice(90, 60, replace=False)),
    "filtered from a biobank": np.sort(RNG.choice(500_000, 60, replace=False)),
    "of another order": RNG.permutation(60) + 1,
    "filtered, of another order": RNG.choice(100, 60, replace=False),
    "a scan's number": 20_000 + 37 * np.arange(60),
    "scans' numbers at two sites": np.repeat([10_000, 50_000], 30) + 97 * np.arange(60) ** 1.2 // 1,
    "with gaps": np.where(np.arange(60) % 9 == 0, np.nan, np.arange(60)),
}
COUNTS = {
    "voxels": RNG.choice(90_000, 60, replace=False),
    "mostly none": RNG.integers(0, 60, 60) * (RNG.random(60) < 0.4),
    "lesions": RNG.poisson(20, 60),
    "a volume": RNG.normal(4000, 400, 60).round(),
}


def names_read(folder, measures, keys="", **rest):
    dataset = load_study(table_study(folder, measures, keys, **rest)).dataset
    return dataset.spaces["anatomy"].names, dataset.notes


def started(X, **design):
    run = partial(evaluate, RidgeCPM(), Dataset(X, SCORES), "score", design=Design(**design))
    return rehearse(lambda runner: run(runner=runner))


@pytest.mark.parametrize("is_sorted_later", [False, True])
@pytest.mark.parametrize("kind", NUMBERINGS)
def test_a_numbering_is_left_out_of_a_file_under_any_title(tmp_path, kind, is_sorted_later):
    table = MEASURES.assign(load=NUMBERINGS[kind])
    names, notes = names_read(tmp_path, table.iloc[SHUFFLED] if is_sorted_later else table)
    assert names == list(MEASURES)
    assert ": load." in noted(notes, "counting_columns")


def test_a_numbering_may_start_again_or_follow_no_order_of_the_ids(tmp_path):
    table = MEASURES.iloc[SHUFFLED].assign(a=[*range(35), *range(25)], b=5 + 9 * np.arange(60))
    assert names_read(tmp_path, table)[0] == list(MEASURES)


@pytest.mark.parametrize(
    ("title", "column"),
    [
        ("load", ((np.arange(60) - 29.5) / 17.46).round(3)),  # standardised with the measures
        ("X", [*range(1, 60, 3), *[1, 2, 4, 7, 8, 11, 15, 16, 18, 19] * 4]),  # filtered and pasted
        ("scan_date", 20190100 + SHUFFLED % 28),
        ("batch", SHUFFLED % 3),
    ],
)
def test_other_bookkeeping_is_left_out(tmp_path, title, column):
    names, notes = names_read(tmp_path, MEASURES.assign(**{title: column}))
    assert names == list(MEASURES)
    assert f": {title}." in noted(notes, "counting_columns", "personal_columns")


def test_a_row_of_means_does_not_hide_a_numbering(tmp_path):
    table = MEASURES.assign(load=np.arange(60.0))
    table.loc["mean"] = table.mean()
    assert names_read(tmp_path, table)[0] == list(MEASURES)


def test_a_measure_is_kept_although_the_participants_have_it_too(tmp_path):
    SCORES.join(MEASURES["eTIV"]).to_csv(tmp_path / "both.csv")
    names, notes = names_read(tmp_path, MEASURES, table='"both.csv"')
    assert names == list(MEASURES)
    assert ": eTIV." in noted(notes, "measures_among_scores")


def test_a_copy_of_the_ids_is_found_among_few_people():
    ids = ["P9041", "C1207", "P377", "C88012", "P5230"]
    values = np.array([[9041, 1207, 377, 88012, 5230], [9040, 1300, 350, 80000, 5230]]).T
    assert row_numbers(values, ids) == [0]


@pytest.mark.parametrize("kind", COUNTS)
def test_a_real_count_is_read_even_if_the_table_is_sorted_by_it(tmp_path, kind):
    table = MEASURES.assign(load=COUNTS[kind])
    for rows in (table, table.sort_values("load")):
        assert_allclose(load_study(table_study(tmp_path, rows)).dataset.X[:, -1], COUNTS[kind])


def test_ranks_and_a_measure_titled_index_are_read(tmp_path):
    assert names_read(tmp_path, MEASURES.rank(method="first"))[0] == list(MEASURES)
    assert names_read(tmp_path, MEASURES.assign(index=RNG.random(60)))[0][-1] == "index"


@pytest.mark.parametrize("n_people", [6, 12, 30, 200])
def test_real_counts_are_seldom_taken_for_row_numbers(n_people):
    rng, ids = np.random.default_rng(0), [f"sub-{n}" for n in range(n_people)]
    tops = np.geomspace(n_people, 50 * n_people**2, 20).astype(int)
    tables = (rng.integers(0, tops, (n_people, 20)) for _ in range(200))
    assert sum(bool(row_numbers(values, ids)) for values in tables) <= 2


def test_covariates_are_left_out_unless_columns_spells_them_out(tmp_path):
    table = MEASURES.assign(Age=RNG.normal(40, 9, 60), motion=RNG.random(60), n=np.arange(60))
    people = {"table": '["people.csv", "features.csv"]', "participants": 'confounds = ["motion"]'}
    names, notes = names_read(tmp_path, table, **people)
    assert names == list(MEASURES)
    assert ": Age, motion." in noted(notes, "personal_columns")
    assert ": lh_r0_thickness, " in noted(notes, "measures_among_scores")
    study = table_study(tmp_path, table, 'columns = ["*", "age", "n"]', **people)
    space = rehearse(load_study(study).evaluate).dataset.spaces["anatomy"]
    assert space.names == [*MEASURES, "Age", "n"]


def test_an_outcome_among_the_measures_stops_the_run_whatever_its_title(tmp_path):
    table = MEASURES.assign(age=RNG.normal(40, 9, 60))
    study = table_study(tmp_path, table, table='"features.csv"', target='measure = "age"')
    with pytest.raises(InputError, match="'age' of 'anatomy' is a copy of age"):
        rehearse(load_study(study).evaluate)


@pytest.mark.parametrize("kind", NUMBERINGS)
def test_a_numbering_is_refused_in_python(kind):
    X = MEASURES.assign(load=NUMBERINGS[kind])
    with pytest.raises(InputError, match="'load' of the features seems to hold row numbers"):
        started(X)
    with pytest.raises(InputError, match=r"Column 49 \(from 0\) of the features"):
        started(X.to_numpy())


def test_python_reads_real_counts_and_whatever_is_vouched_for():
    X = pd.DataFrame(COUNTS, PEOPLE).drop(columns="mostly none").join(MEASURES)
    assert_allclose(started(X).dataset.X, X)
    X["load"] = np.arange(60)
    assert_allclose(started(X, accept_extremes=["load"]).dataset.X, X)
    assert_allclose(started(X.to_numpy(), accept_extremes=["X"]).dataset.X, X)
