"""What `init` drafts for tables of regional measures, and whether the draft reads them."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from feature_tables import MEASURES, PEOPLE, SCORES
from numpy.testing import assert_allclose

from prognome import InputError, load_model, load_study
from prognome.cli import main
from prognome.study.new_people import load_new_people
from prognome.study.rehearsal import rehearse

RNG = np.random.default_rng(0)
FACTS = SCORES.assign(age=RNG.normal(40, 9, 60).round(1), iq=RNG.normal(100, 15, 60).round(1))


def measures(titles, mean=5):
    return pd.DataFrame(RNG.normal(mean, 0.4, (60, len(titles))).round(3), SCORES.index, titles)


def drafted(folder):
    assert main(["init", str(folder)]) == 0
    return (folder / "study.toml").read_text("utf-8")


def assert_reads(folder, expected, text=None):
    if text:
        (folder / "study.toml").write_text(text, "utf-8")
    dataset = rehearse(load_study(folder / "study.toml").evaluate).dataset
    assert [space.names for space in dataset.spaces.values()] == [list(expected)]
    found = np.c_[dataset.column("score"), dataset.X]
    assert_allclose(found, np.c_[SCORES, expected], rtol=1e-6)


@pytest.mark.parametrize(
    ("title", "form", "table"),
    [
        ("names", "{}_T1w", measures(["lAcc", "rAcc", "lAmy", "rAmy", "lHip", "rHip"])),
        ("SubjID", "{}", measures(["Lthal", "Rthal", "Lput", "Rput", "Lpal", "Rpal", "ICV"])),
        (
            "",
            "{}_T1w",
            measures(["csf", "left thalamus", "putamen", "brain-stem", "3rd ventricle"]),
        ),
        # As many z scores as 16 nodes have edges.
        ("file", "{}.nii", measures([f"A{n}_{side}" for n in range(60) for side in "LR"], 0)),
    ],
)
def test_regions_are_known_by_their_columns(tmp_path, title, form, table):
    FACTS.to_csv(tmp_path / "a.csv")
    table.rename(index=form.format)[::-1].to_csv(tmp_path / "b.csv", index_label=title)
    assert "Not used" not in drafted(tmp_path)
    assert_reads(tmp_path, table)


@pytest.mark.parametrize("ids", [PEOPLE, range(1, 61), range(7001, 7061)])
def test_any_shared_title_may_hold_the_ids(tmp_path, ids):
    index = pd.Index(ids, name="Kennung")
    FACTS.assign(role="patient").set_axis(index).to_csv(tmp_path / "b.csv")
    MEASURES.set_axis(index)[::-1].to_csv(tmp_path / "a.csv")
    assert tomllib.loads(drafted(tmp_path))["participants"] == {"table": "b.csv", "id": "Kennung"}
    assert_reads(tmp_path, MEASURES)


def test_the_column_that_the_measures_bear_out_is_the_id(tmp_path):
    FACTS.rename_axis("mri").assign(ID=range(900, 960)).to_csv(tmp_path / "b.csv")
    MEASURES.rename(index="{}_T1w".format).to_csv(tmp_path / "a.csv", index_label="names")
    assert tomllib.loads(drafted(tmp_path))["participants"]["id"] == "mri"
    assert_reads(tmp_path, MEASURES)


def test_scores_and_text_beside_the_measures_are_dropped(tmp_path):
    FACTS.to_csv(tmp_path / "people.csv")
    MEASURES.join(FACTS).assign(qc="good").to_csv(tmp_path / "all.csv")
    drafted(tmp_path)
    assert_reads(tmp_path, MEASURES)


def test_row_numbers_that_two_tables_share_are_not_their_ids(tmp_path):
    for name, table in (("people.csv", FACTS), ("b.csv", MEASURES[::-1])):
        table = table.rename_axis("mri_id").reset_index()
        table.set_axis(range(1, 61)).to_csv(tmp_path / name, index_label="ID")
    assert tomllib.loads(drafted(tmp_path))["participants"]["id"] == "mri_id"
    assert_reads(tmp_path, MEASURES)


def test_row_numbers_are_not_the_outcome(tmp_path):
    FACTS.assign(No=range(1, 61))[["No", "score"]].to_csv(tmp_path / "people.csv")
    MEASURES.to_csv(tmp_path / "b.csv")
    assert tomllib.loads(drafted(tmp_path))["target"] == {"measure": "score"}


def test_scores_that_only_the_measures_have_are_dropped(tmp_path):
    FACTS.to_csv(tmp_path / "people.csv")
    brain = MEASURES.assign(
        microbleeds=np.resize([0, 0, 1, 0, 2], 60), SurfaceHoles=RNG.poisson(30, 60)
    )
    brain.assign(MoCA=np.resize(range(18, 31), 60), stroop_test=FACTS.iq).to_csv(tmp_path / "b.csv")
    assert tomllib.loads(drafted(tmp_path))["brain"]["table"]["drop"] == ["MoCA", "stroop_test"]
    assert_reads(tmp_path, brain)


def test_tests_that_are_named_after_a_lobe_or_a_side_are_not_regions(tmp_path):
    brain = MEASURES.join(measures(["m1_hand_area", "hippocampus_z_score"]))
    sides = [f"{test}_{side}" for test in ("grip", "pegboard", "tapping") for side in "LR"]
    FACTS.join([brain, measures(["frontal_battery", *sides])]).to_csv(tmp_path / "all.csv")
    drafted(tmp_path)
    assert_reads(tmp_path, brain)


def test_a_table_that_could_be_scores_is_only_offered(tmp_path):
    FACTS.to_csv(tmp_path / "people.csv")
    (table := measures([f"V{n}" for n in range(7)])).to_csv(tmp_path / "b.csv")
    text = drafted(tmp_path)
    assert "brain" not in tomllib.loads(text)
    offer = '# [brain.table]\n# table = "b.csv"'
    assert_reads(tmp_path, table, text.replace(offer, offer.replace("# ", "")))


def test_the_draft_avoids_an_extreme_measure_and_an_outcome_that_is_one(tmp_path):
    FACTS.assign(tiv=MEASURES["eTIV"] / 1000)[["tiv", "score"]].to_csv(tmp_path / "people.csv")
    table = MEASURES.assign(rh_r0_thickness=[250, *MEASURES["rh_r0_thickness"][1:]])
    table.to_csv(tmp_path / "b.csv")
    text = drafted(tmp_path)
    assert "TO DO: In these measures" in text
    assert tomllib.loads(text)["target"] == {"measure": "score"}
    assert_reads(tmp_path, MEASURES.drop(columns="rh_r0_thickness"))


def test_ratings_of_each_side_are_not_the_brain(tmp_path):
    FACTS.to_csv(tmp_path / "people.csv")
    titles = [f"{part}_{side}" for part in ("arm", "leg", "hand", "foot") for side in "LR"]
    measures(titles).round().to_csv(tmp_path / "b.csv")
    assert "brain" not in tomllib.loads(drafted(tmp_path))


@pytest.mark.parametrize("ids", ["titled", "none", "row numbers"])
def test_one_table_may_hold_everything(tmp_path, ids):
    table = MEASURES.join(FACTS)
    table = table if ids == "titled" else table.reset_index(drop=True)
    table.to_csv(tmp_path / "all.csv", index=ids != "none")
    assert tomllib.loads(drafted(tmp_path))["target"] == {"measure": "score"}
    assert_reads(tmp_path, MEASURES)


def test_two_tables_without_ids_are_never_paired(tmp_path, capsys):
    FACTS.to_csv(tmp_path / "people.csv", index=False)
    MEASURES.to_csv(tmp_path / "b.csv", index=False)
    assert main(["init", str(tmp_path)]) == 2
    assert "No table with an id column" in capsys.readouterr().err


def test_one_table_without_ids_is_fitted_and_predicted_but_never_from_its_outcome(tmp_path):
    def study(keys):
        path.write_text(
            f'[participants]\ntable = "all.csv"\n[brain.a]\ntable = "./all.csv"\n{keys}\n'
            '[target]\nmeasure = "score"\n[analysis]\nmodels = ["ridge"]\nfolds = 3\nrepeats = 1\n'
            "permutations = 0\nintervals = false\nlearning_curve = false\n"
        )
        return path

    path = tmp_path / "study.toml"
    FACTS.join(MEASURES).to_csv(tmp_path / "all.csv", index=False)
    with pytest.raises(InputError, match="'score' of 'a' is a copy of score"):
        rehearse(load_study(study("")).evaluate)
    assert (
        main(["run", str(study('columns = ["?h_*", "eTIV"]')), "--out", str(tmp_path / "r")]) == 0
    )
    MEASURES[:9].to_csv(tmp_path / "all.csv", index=False)
    new = load_new_people(path, load_model(tmp_path / "r/model.npz"))
    assert_allclose(new.dataset.X, MEASURES[:9], rtol=1e-7)


def test_visits_in_the_scores_do_not_hide_the_measures_of_a_larger_cohort(tmp_path):
    pd.concat(FACTS[:20].assign(visit=visit) for visit in "abc").to_csv(tmp_path / "scores.csv")
    MEASURES.to_csv(tmp_path / "aparc.csv", index_label="who")
    assert tomllib.loads(drafted(tmp_path))["brain"]["table"]["table"] == "aparc.csv"
