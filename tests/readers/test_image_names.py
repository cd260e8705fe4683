"""Ids under other titles, and ids that are the names of images."""

import numpy as np
import pandas as pd
import pytest
from feature_tables import LEFT, MEASURES, PEOPLE, RIGHT, SCORES, table_study
from layouts import noted
from numpy.testing import assert_allclose
from studies import write_study

from prognome import InputError, load_study
from prognome.readers.ids import ids_in


def named(form, title="participant_id", table=MEASURES):
    return table.rename(index=form.format).rename_axis(title)[::-1]


@pytest.mark.parametrize("title", ["participant_id", "subject", "names", "Input file", ""])
@pytest.mark.parametrize(
    "form",
    ["{}", "{}_T1w", "mwp1{}_T1w.nii", "/d/7/{0}/ses-1/{0}_ses-1_T1w.nii.gz", r"C:\1\{}\t1.mgz"],
)
def test_each_row_goes_to_its_person(tmp_path, title, form):
    dataset = load_study(table_study(tmp_path, named(form, title))).dataset
    assert_allclose(dataset.X, MEASURES, rtol=1e-7)
    assert ("sub-001" in noted(dataset.notes, "ids_in_names")) == (form != "{}")


def test_tables_that_name_people_differently_are_joined(tmp_path):
    named("{}_T1w", "names", LEFT).to_csv(tmp_path / "lh.csv")
    named("fs/{}/", "folder", RIGHT).to_csv(tmp_path / "rh.csv")
    study = table_study(tmp_path, files='["lh.csv", "rh.csv"]')
    assert_allclose(load_study(study).dataset.X, MEASURES, rtol=1e-7)


def test_row_numbers_never_stand_in_for_ids(tmp_path):
    table = named("{}_T1w", "names").reset_index().rename(index=lambda row: row + 1)
    for title in ("X", "ID"):
        study = table_study(tmp_path, table.rename_axis(title))
        assert_allclose(load_study(study).dataset.X, MEASURES, rtol=1e-7)
    table.loc["mean"] = table.mean(numeric_only=True)
    with pytest.raises(InputError, match="no other that plainly holds the ids"):
        load_study(table_study(tmp_path, table.drop(columns="names").rename_axis("X")))


@pytest.mark.parametrize(
    ("names", "known", "expected"),
    [
        ("sub-1_T1w sub-10_T1w sub-1b_T1w", "1 10", "sub-1 sub-10 sub-1b_T1w"),
        ("/me/A7/t1.nii /me/B2/t1.nii /me/C3/t1.nii", "A7 B2", "A7 B2 C3"),
        ("P1_T1w P1_2_T1w", "P1 P1_2", "P1 P1_2"),
        ("sub-9_run-1_T1w", "1", "sub-9_run-1_T1w"),
        ("sub-1_run-2_T1w.nii sub-2_T1w sub-3", "1 2 3", "sub-1 sub-2 sub-3"),
        ("A7_20240131_T1 B2_20231205_T1", "A7 B2", "A7 B2"),
        ("catROI_A7.xml catROI_B2.xml", "A7 B2", "A7 B2"),
        ("PAT_1 PAT_2 CON_3", "1 2 3", "PAT_1 PAT_2 CON_3"),
        ("1_T1w 2_T1w", "1 2", "1 2"),
        ("HC_01 HC_02", "1 2", "HC_01 HC_02"),
        ("subj_01 subj_02", "1 2", "01 02"),
        ("scan_701 scan_702", "701 702", "701 702"),
        ("1/sub-71.nii 2/sub-72.nii", "1 2", "1/sub-71.nii 2/sub-72.nii"),
        ("a b c a_T1w d_old", "a b c d", "a b c a_T1w d_old"),
    ],
)
def test_a_name_is_cut_only_to_a_whole_id(names, known, expected):
    assert ids_in(names.split(), known.split(), "") == expected.split()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["sub-002_run-2_T1w"], "sub-002 more than once, on lines 2, 3"),
        (["sub-002_T2w"], "sub-002_T1w and sub-002_T2w differ in more"),
        (["sub-001_ses-post_T1w"], "sub-001_ses-post_T1w differ in more"),
        (["ses-post/sub-001_T1w"], "ses-post/sub-001_T1w differ in more"),
        (["sub-001_2_T1w"], "sub-001_2_T1w differ in more"),
    ],
)
def test_two_scans_or_two_visits_are_never_joined(tmp_path, names, message):
    index = pd.Index([*names, *(f"{person}_T1w" for person in PEOPLE[1:])], name="subject")
    with pytest.raises(InputError, match=message):
        load_study(table_study(tmp_path, MEASURES.set_axis(index)))


def test_grey_matter_is_not_joined_with_white():
    with pytest.raises(InputError, match="mwp1sub-01 and mwp2sub-02 differ in more"):
        ids_in(["mwp1sub-01", "mwp2sub-02"], ["sub-01", "sub-02"], "")


@pytest.mark.parametrize("title", ["participant_id", "SubjID", "twin"])
def test_a_note_names_an_unusual_column_of_ids(tmp_path, title):
    notes = load_study(table_study(tmp_path, named("{}", title))).dataset.notes
    assert (f"'{title}'" in noted(notes, "ids_in_column")) == (title == "twin")


def test_two_columns_that_name_different_people_are_refused(tmp_path):
    with pytest.raises(InputError, match="who, twin name different people"):
        load_study(table_study(tmp_path, named("{}", "who").assign(twin=PEOPLE)))


@pytest.mark.parametrize(("in_table", "in_stack"), [("{}", "fc/{}_rest.mat"), ("{}_T1w", "{}")])
def test_a_stack_or_the_participants_may_be_named_after_images(tmp_path, in_table, in_stack):
    edges, ids = np.random.default_rng(0).normal(size=(60, 45)), list(map(in_stack.format, PEOPLE))
    named(in_table, table=SCORES).to_csv(tmp_path / "people.csv")
    study = write_study(tmp_path, '[brain.rest]\nconnectomes = "c.npz"\n')
    np.savez(tmp_path / "c.npz", edges=edges, participant_id=ids, n_nodes=10)
    dataset = load_study(study).dataset
    assert_allclose(np.c_[dataset.column("score"), dataset.X], np.c_[SCORES, edges], rtol=1e-6)
    if in_stack != "{}":
        ids[1] = "fc/sub-001_run-2_rest.mat"
        np.savez(tmp_path / "c.npz", edges=edges, participant_id=ids, n_nodes=10)
        with pytest.raises(InputError, match="sub-001 is in the scans of 'rest' more than once"):
            load_study(study)
