import tomllib

import numpy as np
import pandas as pd
import pytest
from feature_tables import LEFT, MEASURES, PEOPLE, RIGHT, SCORES, table_study
from layouts import noted
from numpy.testing import assert_allclose
from studies import write_data

from prognome import InputError, load_study
from prognome.cli import main
from prognome.study.rehearsal import rehearse

BOTH = '["lh.txt", "rh.txt"]'


def write_freesurfer(folder, sep="\t", ids="{}", transpose=False, bare=False):
    for side, table in (("lh", LEFT), ("rh", RIGHT[::-1])):
        table = table.rename(index=ids.format)
        table = table.rename(
            columns=lambda name: name.split("_")[1] if bare and "_" in name else name
        )
        (table.T if transpose else table).to_csv(
            folder / f"{side}.txt",
            sep=sep,
            index_label=f"{side}.aparc.a2009s.thickness",
            float_format="%g" if transpose and side == "rh" else None,
        )


def read(folder, *args, **keys):
    dataset = load_study(table_study(folder, *args, **keys)).dataset
    return pd.DataFrame(dataset.X, dataset.ids, dataset.spaces["anatomy"].names), dataset.notes


def checked(folder, *args, **keys):
    return rehearse(load_study(table_study(folder, *args, **keys)).evaluate)


def changed(column, value, table=MEASURES):
    table = table.astype(object)
    table.loc["sub-007", column] = value
    return table


def assert_same(found, expected):
    assert (list(found), list(found.index)) == (list(expected), list(expected.index))
    assert_allclose(found, expected.astype(float), rtol=1e-7)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        *({"sep": sep} for sep in "\t, ;"),
        *({"ids": ids} for ids in ("{}/", "/data/1/{}", "fs/{}/stats/aseg.stats")),
        {"bare": True},
    ],
)
def test_freesurfer_files_of_both_sides_are_joined(tmp_path, options, transpose):
    write_freesurfer(tmp_path, transpose=transpose, **options)
    assert_same(read(tmp_path, files=BOTH)[0], MEASURES)


def test_files_may_hold_different_people_under_other_id_titles(tmp_path):
    MEASURES[:20].to_csv(tmp_path / "lh.txt", index_label="Measure:volume")
    MEASURES.iloc[20:, ::-1].to_csv(tmp_path / "rh.txt", index_label="SubjID", sep=";", decimal=",")
    assert_same(read(tmp_path, files=BOTH)[0], MEASURES)


def test_columns_are_chosen_and_a_row_counter_is_no_measure(tmp_path):
    keys = 'columns = ["LH_*", "eTIV"]\ndrop = ["*_r0_*"]'
    assert_same(read(tmp_path, MEASURES.assign(site="a"), keys)[0], LEFT.iloc[:, 1:])
    found, notes = read(tmp_path, MEASURES.assign(empty=np.nan).reset_index())
    assert_same(found, MEASURES)
    assert "1 of features.csv (no title)" in noted(notes[:1], "not_a_measure")
    assert noted(notes[1:2], "empty_measures").endswith(": empty.")


@pytest.mark.parametrize(
    ("value", "keys"),
    [
        ("n/a", {}),
        (0, {}),
        (-999, {"participants": "missing = [-999]"}),
        ("failed", {"keys": 'missing = ["failed"]'}),
    ],
)
def test_gaps(tmp_path, value, keys):
    found, _ = read(tmp_path, changed("lh_r1_thickness", value), **keys)
    assert_same(found, changed("lh_r1_thickness", np.nan))


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (MEASURES.assign(qc="a"), "", "'qc' of .* holds text"),
        (changed("eTIV", "failed"), "", "line 8: 'eTIV' of sub-007 is 'failed'"),
        (MEASURES, 'columns = ["*_area"]', r"'\*_area', which matches no column"),
        (changed("lh_r1_thickness", -999), "", "is -999 for sub-007"),
        (changed("lh_r1_thickness", 2.5), "missing = [2.5]", "among the real values"),
        (MEASURES.iloc[[0, *range(60)]], "", "sub-001 more than once, on lines 2, 3"),
        (MEASURES[:0], "", "has no row with an id"),
        (MEASURES.rename(index="x{}x".format).rename_axis("who"), "", "no column 'participant_id'"),
        (MEASURES.reset_index(drop=True).rename_axis("Measure:volume"), "", "counts its rows"),
        (pd.concat([LEFT, RIGHT + 1000], axis=1), "", "'eTIV' occurs more than once"),
        (
            LEFT.rename_axis("lh.aparc.area").assign(**{"rh.aparc.area": PEOPLE[::-1]}),
            "",
            "not those under 'lh.aparc.area'",
        ),
        (changed("lh_r1_thickness", 250), "", "'lh_r1_thickness' is 250 for sub-007"),
        (changed(list(RIGHT), RIGHT.loc["sub-007"] / 1000), "", "usual size for sub-007"),
        (changed(list(MEASURES), MEASURES.iloc[0] * 1.002), "", "nearly: sub-001 and sub-007."),
    ],
)
def test_refusals(tmp_path, table, keys, message):
    with pytest.raises(InputError, match=message):
        checked(tmp_path, table, keys)


def test_people_with_little_or_no_lesion_take_part(tmp_path):
    rng = np.random.default_rng(0)
    loads = rng.random((60, 45)) * (rng.random((60, 45)) < 0.4)
    loads[:10], loads[10:13] = 0, loads[10:13] / 1000
    problem = checked(tmp_path, pd.DataFrame(loads, SCORES.index).add_prefix("region"))
    assert_allclose(problem.dataset.X, loads, rtol=1e-7)


def test_init_offers_regional_tables_after_images_and_never_other_scores(tmp_path):
    def drafted(name):
        assert main(["init", str(tmp_path), "--out", str(tmp_path / name)]) == 0
        return (tmp_path / name).read_text(encoding="utf-8")

    SCORES.to_csv(tmp_path / "people.csv")
    LEFT.set_axis(range(25), axis=1).add_prefix("item").to_csv(tmp_path / "questionnaire.csv")
    assert "brain" not in tomllib.loads(drafted("first.toml"))
    (tmp_path / "questionnaire.csv").unlink()
    write_freesurfer(tmp_path, sep=" ")
    assert tomllib.loads(drafted("second.toml"))["brain"] == {
        "table": {"table": ["lh.txt", "rh.txt"]}
    }
    assert_allclose(load_study(tmp_path / "second.toml").dataset.X, MEASURES, rtol=1e-7)
    write_data(tmp_path)
    assert next(iter(tomllib.loads(text := drafted("third.toml"))["brain"])) == "connectomes"
    assert '# table = ["lh.txt", "rh.txt"]' in text


@pytest.mark.parametrize(
    ("folder", "measures", "scores", "target"),
    [
        ("tables/abide1_freesurfer", "features", "scores", "age"),
        ("tables/aomic_piop2", "features", "scores", "raven_score"),
        ("tables/fcon1000_ixi", "fcon1000_features", "fcon1000_scores", "age"),
        ("tables/fcon1000_ixi", "ixi_features", "ixi_scores", "age"),
        ("tables/cerebellar_training", "features", "scores", "PAVG_A25_Post"),
        ("connectomes/arc_aphasia", "lesion_load_jhu189", "scores", "wab_aq"),
        ("maps/soop_stroke", "lesion_load_arterial", "scores", "nihss"),
    ],
)
def test_real_tables_pass_every_check(tmp_path, shared_data, folder, measures, scores, target):
    measures, scores = (shared_data / folder / f"{name}.csv" for name in (measures, scores))
    study = table_study(
        tmp_path, files=f"'{measures}'", table=f"'{scores}'", target=f'measure = "{target}"'
    )
    expected = pd.read_csv(measures, index_col=0).dropna(how="all")
    if "aphasia" in folder:  # nearly the lesion of M2034
        text = study.read_text("utf-8")
        study.write_text(text.replace("[participants]", '[participants]\nexclude = ["M2079"]'))
        expected = expected.drop("M2079")
    dataset = rehearse(load_study(study).evaluate).dataset
    assert set(dataset.ids) == set(expected.index)
    assert_allclose(np.nan_to_num(dataset.X), expected.loc[dataset.ids].fillna(0), rtol=1e-7)
