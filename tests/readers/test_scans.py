import shutil

import nibabel as nib
import numpy as np
import pytest
from layouts import noted
from numpy.testing import assert_allclose, assert_array_equal
from studies import AFFINE, IDS, MAPS, REST, save_image, write_data, write_study

from prognome import InputError, load_study
from prognome.readers import files
from prognome.readers.files import recording
from prognome.readers.images.bold import cached
from prognome.readers.patterns import find_files
from prognome.text.notes import codes


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path)


def test_people_are_joined_on_the_id_and_everyone_is_accounted_for(tmp_path, data):
    table, edges = data
    table.loc[0, "participant_id"] = "sub-099"
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "people.csv", index=False)
    np.savez(tmp_path / "edges.npz", edges=edges[::-1], participant_id=range(24, 0, -1), n_nodes=10)
    joined = load_study(write_study(tmp_path)).dataset
    assert joined.ids.tolist() == IDS[1:]
    assert_allclose(joined.X, edges[1:], rtol=1e-6)
    assert joined.table.to_dict("list") == {"score": table.score[1:].tolist()}
    assert joined.excluded == {"sub-099": "no scan of 'rest'", "1": "not in the table"}


def test_people_can_be_excluded_by_id(tmp_path, data):
    joined = load_study(write_study(tmp_path, participants='exclude = ["sub-002", "7"]')).dataset
    assert joined.excluded == dict.fromkeys(["sub-002", "sub-007"], "listed in 'exclude'")
    assert len(joined.ids) == 22
    with pytest.raises(InputError, match="'exclude' lists sub-099"):
        load_study(write_study(tmp_path, participants='exclude = ["sub-099"]'))


def test_tasks_are_concatenated_and_a_missing_one_is_blank(tmp_path, data):
    (tmp_path / "maps" / "sub-005_stat-t.nii.gz").unlink()
    joined = load_study(write_study(tmp_path, REST + MAPS)).dataset
    assert joined.X.shape == (24, 45 + 60)
    assert np.isnan(joined.X[4, 45:]).all()
    assert np.isnan(joined.X).sum() == 60
    assert joined.describe(45 + 45) == "the voxel at (2, 4, 6) mm of 'task'"
    assert np.corrcoef(joined.X[5:, 45 + 45], joined.table.score[5:])[0, 1] > 0.9


def test_dead_nodes_are_missing_and_named_whether_nan_or_zero(tmp_path, data):
    edges, (first, second) = data[1], np.triu_indices(10, k=1)
    dead = (first == 3) | (second == 3)
    edges[0, dead], edges[1, dead], edges[2, 0] = np.nan, 0, 0
    np.savez(tmp_path / "edges.npz", edges=edges, participant_id=IDS, n_nodes=10)
    rows = [f"{node},area {node},net" for node in range(10, 0, -1)]
    (tmp_path / "nodes.csv").write_text("\n".join(["node,name,network", *rows]))
    joined = load_study(write_study(tmp_path, REST + 'nodes = "nodes.csv"')).dataset
    assert_array_equal(np.isnan(joined.X[:3]), [dead, dead, 0 * dead])
    assert "sub-001 (area 4), sub-002 (area 4)" in joined.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_nodes": 11}, r"11 nodes call for 'edges' of shape \(24, 55\)"),
        ({"participant_id": None}, "holds no ids"),
        ({"participant_id": np.array(IDS, dtype=object)}, "plain arrays"),
        ({"participant_id": [IDS[1], *IDS[1:]]}, "more than one scan for sub-002"),
        ({"participant_id": [f"x{i}" for i in range(24)]}, r"No id in the table \(sub-001.*\(x0"),
    ],
)
def test_a_faulty_stack_is_named(tmp_path, data, change, message):
    arrays = {"edges": data[1], "participant_id": IDS, "n_nodes": 10} | change
    np.savez(tmp_path / "edges.npz", **{k: v for k, v in arrays.items() if v is not None})
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path))


@pytest.mark.parametrize("name", ["edges.npz", "maps/sub-003_stat-t.nii.gz"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:400]), "may be cut short"),
        (
            lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"),
            "git lfs pull",
        ),
        (lambda path: (path.unlink(), path.symlink_to("gone")), "datalad get"),
    ],
)
def test_a_damaged_file_gets_its_own_message(tmp_path, data, name, damage, message):
    damage(tmp_path / name)
    with pytest.raises(InputError, match=f"{name.split('/')[-1]}.*{message}"):
        load_study(write_study(tmp_path, REST + MAPS))


def test_nan_and_zero_in_a_map_are_missing_and_reported(tmp_path, data):
    volume = np.arange(1.0, 121).reshape(4, 5, 6)
    volume[0, 0, :3], volume[0, 0, 3:] = np.nan, 0
    save_image(tmp_path / "maps" / "sub-002_stat-t.nii.gz", volume[..., None])
    joined = load_study(write_study(tmp_path, MAPS)).dataset
    assert_array_equal(joined.X[1], np.r_[np.full(6, np.nan), 7:61])
    assert "sub-002 (10.0%)" in noted(joined.notes[:1], "maps_lack_part")
    assert np.isnan(load_study(write_study(tmp_path, MAPS + 'zeros = "data"')).dataset.X).sum() == 3


def test_a_map_on_another_grid_is_named_even_at_the_same_shape(tmp_path, data):
    save_image(
        tmp_path / "maps" / "sub-007_stat-t.nii.gz", np.ones((4, 5, 6)), AFFINE * [-1, 1, 1, 1]
    )
    with pytest.raises(InputError, match=r"sub-007_stat-t.nii.gz .* LAS.* is not on the grid"):
        load_study(write_study(tmp_path, MAPS))


def test_an_atlas_on_a_finer_flipped_grid_is_brought_onto_the_maps(tmp_path, data):
    atlas, affine = np.zeros((12, 12, 12)), np.diag([-1.0, 1, 1, 1])
    affine[0, 3] = 11
    atlas[11 - 2, 4, 6], atlas[11 - 6, 0, :], atlas[0, 11, 11] = 7, 58, 3
    save_image(tmp_path / "atlas.nii.gz", atlas, affine)
    (tmp_path / "atlas.tsv").write_text("index\tname\n7\tAmygdala\n58\tAccumbens\n3\tPons\n")

    def load(labels):
        brain = MAPS.replace('"mask.nii.gz"', f'{{ atlas = "atlas.nii.gz", labels = {labels} }}')
        return load_study(write_study(tmp_path, brain)).dataset

    joined = load('["amygdala", 58, 3]')
    assert np.argwhere(joined.spaces["task"].mask).tolist() == [
        [1, 2, 3],
        *([3, 0, z] for z in range(6)),
    ]
    assert joined.spaces["task"].regions[0] == "Amygdala (7)"
    assert ": Pons (3)" in noted(joined.notes[1:2], "regions_off_grid")
    for labels, message in (
        ("[8]", "no label 8"),
        ('["amigdala"]', "mean 'Amygdala'"),
        ("[3]", "same space"),
    ):
        with pytest.raises(InputError, match=message):
            load(labels)


def test_unrecorded_orientation_is_noted(tmp_path, data):
    image = nib.load(tmp_path / "mask.nii.gz")
    nib.save(nib.AnalyzeImage(np.ones((9, 9, 9), np.float32), image.affine), tmp_path / "mask.img")
    joined = load_study(write_study(tmp_path, MAPS.replace("mask.nii.gz", "mask.img"))).dataset
    assert "mask_without_sides" in codes(joined.notes)


def test_several_files_for_one_person_are_listed(tmp_path, data):
    shutil.copy(
        tmp_path / "maps" / "sub-004_stat-t.nii.gz", tmp_path / "maps" / "sub-004_stat-z.nii.gz"
    )
    with pytest.raises(InputError, match=r"2 files for sub-004: .*stat-t.*stat-z"):
        load_study(write_study(tmp_path, MAPS))


@pytest.mark.parametrize(
    ("pattern", "names", "known", "found"),
    [
        ("{id}*.nii", ["s1.nii", "s10_t.nii", "._s1.nii"], ["s1"], ["s1", "s10"]),
        (
            "{id}_*.nii",
            ["CMU_a_01_t_x.nii", "CMU_b_02_t.nii"],
            ["CMU_a_01"],
            ["CMU_a_01", "CMU_b_02"],
        ),
        ("*{id}.nii", ["t_11.nii", "t_1.nii"], ["1"], ["1", "11"]),
        ("a [b]/{id}/**/{id}_t.nii", ["a [b]/x/f/g/x_t.nii", "a [b]/y/f/x_t.nii"], ["x"], ["x"]),
        (
            "*_{id}*.txt",
            ["P_2_visit_1.txt", "P_3_visit_1.txt", "P_99_visit_1.txt"],
            list("123"),
            ["2", "3", "99"],
        ),
        ("sub-{id}.feat/t.nii", ["sub-007.feat/t.nii"], ["7"], ["007"]),
    ],
)
def test_patterns_find_whole_ids(tmp_path, pattern, names, known, found):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    matched = find_files(tmp_path, pattern, known)
    assert {person: len(own) for person, own in matched.items()} == dict.fromkeys(found, 1)


def test_one_person_under_two_spellings_stops_the_run(tmp_path, data):
    (tmp_path / "people.csv").write_text((tmp_path / "people.csv").read_text() + "003,90,1,x\n")
    with pytest.raises(InputError, match="both sub-003 and 003"):
        load_study(write_study(tmp_path))


def test_text_past_the_limit_is_refused(tmp_path, data, monkeypatch):
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 500)
    with pytest.raises(InputError, match=r"people\.csv is over the limit"):
        load_study(write_study(tmp_path))


def test_the_cache_spares_a_users_folder_and_remembers_checksums(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    (bold := tmp_path / "bold.nii").write_text("abc")
    for value in (1, 2):
        with recording(tmp_path) as inputs:
            assert cached(tmp_path, [bold], {}, lambda v=value: {"t": np.array(v)}) == {"t": 1}
        assert inputs.files[bold].startswith("ba7816bf")
    assert (tmp_path / ".gitignore").read_text() == "mine"
