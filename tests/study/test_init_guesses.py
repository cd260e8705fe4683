"""What `init` takes for the brain, the table, the site and the target in an untidy folder."""

import tomllib

import layouts
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from layouts import EDGES, SERIES, R, bare, each
from numpy.testing import assert_allclose
from studies import AFFINE, IDS, save_image

from prognome import load_study
from prognome.cli import main

RNG = np.random.default_rng(0)
SCORE = np.linspace(70, 139, 24)


def drafted(folder):
    """The draft's keys, and its text with the comments unwrapped."""
    assert main(["init", str(folder)]) == 0
    text = (folder / "study.toml").read_text(encoding="utf-8")
    return tomllib.loads(text), text.replace("\n# ", " ")


def brain(draft):
    (section,) = draft["brain"].values()
    return section


def answered(folder, *keys):
    path = folder / "study.toml"
    text = path.read_text(encoding="utf-8")
    for key in keys:
        text = text.replace(f"\n# {key} =", f"\n{key} =", 1)
    path.write_text(text, encoding="utf-8")
    return load_study(path)


def with_columns(folder, **columns):
    layouts.our_npz(folder)
    pd.DataFrame({"participant_id": IDS, **columns}).to_csv(folder / "people.csv", index=False)
    return drafted(folder)


MOTION_TITLES = [f"{kind}_{axis}{n}" for kind in ("trans", "rot") for axis in "xyz" for n in "12"]


@pytest.mark.parametrize(
    ("pattern", "shape", "write"),
    [
        ("a/FD_{id}.txt", (120,), bare()),
        ("a/{id}.txt", (120,), bare()),  # as many values as 16 regions have edges
        ("a/{id}.txt", (60, 6), bare()),
        ("a/{id}.1D", (60, 6), bare()),
        ("a/rp_{id}.txt", (60, 24), bare()),
        ("motion/{id}.txt", (60, 24), bare()),
        ("a/{id}.tsv", (60, 12), layouts.table(MOTION_TITLES)),
        ("connectomes/{id}_lesion_load.npy", (190,), np.save),
        ("{id}.feat/reg/example_func2standard.mat", (4, 4), bare(" ")),
        ("{id}_matrix.txt", (4, 4), bare(" ")),
    ],
)
def test_other_files_of_each_person_are_never_the_brain(tmp_path, pattern, shape, write):
    layouts.write_table(tmp_path)
    each(tmp_path, "", pattern, RNG.random((24, *shape)), write)
    assert "brain" not in drafted(tmp_path)[0]
    (tmp_path / "study.toml").unlink()
    each(tmp_path, "", "z/{id}.txt", SERIES, bare())
    draft, text = drafted(tmp_path)
    assert brain(draft) == {"timeseries": "z/{id}.txt"}
    assert "Also found" not in text
    assert_allclose(answered(tmp_path, "rows").dataset.X, EDGES, atol=2e-5)


def test_a_feat_folder_gives_its_statistic(tmp_path):
    layouts.write_table(tmp_path)
    for name in ("example_func", "mask", "stats/cope1", "stats/varcope1", "stats/zstat1"):
        each(tmp_path, "", f"{{id}}.feat/{name}.nii.gz", RNG.normal(size=(24, 3, 3, 3)), save_image)
    each(tmp_path, "", "{id}.feat/reg/example_func2standard.mat", [np.eye(4)] * 24, bare(" "))
    assert brain(drafted(tmp_path)[0]) == {"maps": "{id}.feat/stats/zstat1.nii.gz"}


def test_one_damaged_file_does_not_hide_a_task_and_unreadable_ones_are_explained(tmp_path):
    layouts.write_table(tmp_path)
    layouts.numpy_per_person(tmp_path)
    (tmp_path / "sub-001.npy").write_text("cut")
    each(tmp_path, "", "{id}_connectome.pkl", R, lambda path, _: path.write_text("x"))
    draft, text = drafted(tmp_path)
    assert brain(draft) == {"connectomes": "{id}.npy"}
    assert 'Not used: "{id}_connectome.pkl"' in text
    assert "Save it as .npy" in text


@pytest.mark.parametrize("title", ["BIDS_ID", "scan_id", "Subject"])
def test_a_text_table_is_joined_on_the_column_that_the_scans_bear_out(tmp_path, title):
    people = [f"sub-{number:03}" for number in range(3, 27)]
    for person, matrix in zip(people, R, strict=True):
        np.savetxt(tmp_path / f"a_{person}.txt", matrix)
    table = pd.DataFrame({"ID": range(1, 25), title: people, "score": SCORE})
    table.to_csv(tmp_path / "z.txt", sep="\t", index=False)
    assert drafted(tmp_path)[0]["participants"] == {"table": "z.txt", "id": title}
    dataset = answered(tmp_path).dataset
    assert_allclose(np.c_[dataset.column("score"), dataset.X], np.c_[SCORE, EDGES], atol=2e-5)


def test_an_edge_table_is_the_brain_and_a_table_of_lesion_loads_is_not(tmp_path):
    layouts.write_table(tmp_path)
    for name, values in (("fc.csv", EDGES), ("lesion_load.csv", RNG.random((24, 45)))):
        table = pd.DataFrame(values, pd.Index(IDS, name="participant_id")).add_prefix("e")
        table[::-1].to_csv(tmp_path / name)
    draft, text = drafted(tmp_path)
    assert (draft["participants"]["table"], brain(draft)) == (
        "people.csv",
        {"connectomes": "fc.csv"},
    )
    assert 'connectomes = "lesion_load.csv"' not in text
    assert_allclose(answered(tmp_path, "edge_order").dataset.X, EDGES, atol=2e-5)


@pytest.mark.parametrize("name", ["conn_stack", "hcp_netmats", "yale_v7"])
def test_the_order_of_a_stack_is_asked_for_and_never_assumed(tmp_path, name):
    layouts.write_table(tmp_path)
    layouts.WRITERS[name](tmp_path)
    draft, text = drafted(tmp_path)
    assert list(brain(draft)) == ["connectomes"]
    assert "TO DO: The file holds no ids" in text
    assert_allclose(answered(tmp_path, "ids").dataset.X[:, -45:], EDGES, atol=2e-5)


def test_a_4d_stack_is_found_with_its_mask(tmp_path):
    layouts.write_table(tmp_path)
    maps = RNG.normal(size=(24, 3, 4, 5))
    save_image(tmp_path / "all_copes.nii.gz", np.moveaxis(maps[::-1], 0, -1))
    save_image(tmp_path / "mean.nii.gz", maps[0])
    save_image(tmp_path / "mask.nii.gz", np.ones((3, 4, 5)))
    layouts.with_ids(tmp_path)
    assert brain(drafted(tmp_path)[0]) == {"maps": "all_copes.nii.gz", "mask": "mask.nii.gz"}
    assert_allclose(answered(tmp_path, "ids").dataset.X, maps.reshape(24, -1), atol=1e-6)


@pytest.mark.parametrize(("side", "is_asked"), [(5, False), (40, True)])
def test_a_mask_is_asked_for_where_maps_are_large(tmp_path, side, is_asked):
    layouts.write_table(tmp_path)
    image = nib.Nifti1Image(np.ones((side,) * 3, np.uint8), AFFINE)
    each(tmp_path, "", "{id}_lesion_mask.nii", [image] * 24, lambda path, one: nib.save(one, path))
    draft, text = drafted(tmp_path)
    assert brain(draft) == {"maps": "{id}_lesion_mask.nii"}
    assert ("TO DO: The maps are large" in text) == is_asked


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("{id}/ses-pre/{id}_ses-pre.npy", "{id}/ses-post/{id}_ses-post.npy"),
        ("{id}_ses-2.npy", "{id}_ses-10.npy"),
        ("{id}_Pre.npy", "{id}_Post.npy"),
    ],
)
@pytest.mark.parametrize("first_late", [0, 22])
def test_the_earlier_session_is_chosen_and_sessions_are_not_mixed(
    tmp_path, early, late, first_late
):
    layouts.write_table(tmp_path)
    for pattern, people in ((early, IDS[:22]), (late, IDS[first_late:])):
        for path in (tmp_path / pattern.format(id=person) for person in people):
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, R[0])
    draft, text = drafted(tmp_path)
    assert brain(draft) == {"connectomes": early}
    assert ("2 more people have this scan only in another session" in text) == ("ses-" in early)


def test_sessions_named_by_date_are_joined_only_with_the_users_consent(tmp_path, capsys):
    layouts.write_table(tmp_path)
    for day, (person, matrix) in enumerate(zip(IDS, R, strict=True)):
        np.save(tmp_path / f"{person}_ses-202405{day + 1:02}.npy", matrix)
    assert brain(drafted(tmp_path)[0]) == {"connectomes": "{id}_ses-*.npy"}
    assert main(["check", str(tmp_path / "study.toml")]) == 2
    assert "may_differ" in capsys.readouterr().err
    assert_allclose(answered(tmp_path, "may_differ").dataset.X, EDGES, atol=2e-5)


@pytest.mark.parametrize(
    ("first", "second", "are_a_pair"),
    [
        ("Score_Pre", "Score_Post", True),
        ("PRE hamd", "post_HAMD", True),
        ("srs.baseline", "srs.followup", True),
        ("lh_precentral_area", "lh_postcentral_area", False),
        ("PreCentral_L", "PostCentral_L", False),
        ("age_pre", "age_post", False),
    ],
)
def test_before_and_after_are_whole_words(tmp_path, first, second, are_a_pair):
    draft, _ = with_columns(tmp_path, iq=SCORE, **{second: SCORE[::-1], first: SCORE})
    assert draft["target"] == (
        {"before": first, "after": second} if are_a_pair else {"measure": "iq"}
    )


@pytest.mark.parametrize(
    ("title", "sites", "is_written"),
    [
        ("SITE_ID", ["NYU", "UCLA"] * 12, True),
        ("Centre", [1, 2, 3, 4] * 6, True),
        ("site", [None, *"ab" * 11, "a"], False),
        ("site", ["NYU"] * 24, False),
        ("site", list(range(12)) * 2, False),
        ("lesion_site", ["left", "right"] * 12, False),
    ],
)
def test_a_site_is_written_only_for_a_column_that_is_plainly_one(
    tmp_path, title, sites, is_written
):
    draft, text = with_columns(tmp_path, **{title: sites}, score=SCORE)
    assert draft["participants"].get("site") == (title if is_written else None)
    assert draft["target"] == {"measure": "score"}
    assert all(f"{key} = " in text for key in ("site", "predictors", "include"))


@pytest.mark.parametrize(
    ("values", "target", "missing"),
    [
        ([1, 2, 3] * 8, "second", None),
        ([*SCORE[1:], 1023], "second", None),
        ([*SCORE[1:], 999], "second", None),
        ([*(SCORE[1:] - 100), -999], "second", None),
        ([*SCORE[:4], *[None] * 20], "second", None),
        ([*SCORE[1:], -9999], "first", [-9999]),
    ],
)
def test_the_guessed_target_is_one_that_check_accepts(tmp_path, values, target, missing):
    draft, text = with_columns(tmp_path, first=values, second=SCORE)
    assert (draft["target"], draft["participants"].get("missing")) == ({"measure": target}, missing)
    assert ("Not chosen" in text) == (target == "second")
    assert main(["check", str(tmp_path / "study.toml"), "--jobs", "1"]) == 0


def test_with_no_sound_column_the_target_is_left_open(tmp_path):
    draft, text = with_columns(tmp_path, score=[*SCORE[1:], 999])
    assert (draft["target"], draft["participants"].get("missing")) == ({}, None)
    assert "TO DO: Name the outcome" in text
    assert "missing = [999]" in text


def test_a_matrix_for_each_band_is_drafted_with_the_question_of_which(tmp_path):
    layouts.write_table(tmp_path)
    each(tmp_path, "", "eeg/{id}.npy", np.stack([R, R[::-1]], axis=3), np.save)
    assert brain(drafted(tmp_path)[0]) == {"connectomes": "eeg/{id}.npy"}
    assert_allclose(answered(tmp_path, "task", "measure").dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize("writer", [layouts.dsi_studio_connectogram, layouts.afni_roi_stats])
def test_a_connectogram_or_roi_stats_is_the_brain_and_no_table_of_people(tmp_path, writer):
    layouts.write_table(tmp_path)
    writer(tmp_path)
    drafted(tmp_path)
    assert_allclose(answered(tmp_path, "measure").dataset.X, EDGES, atol=1e-6)
