"""Atlas images and names give nodes and masks. The cache is made up, and downloads fail."""

import re
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import requests
from nibabel.affines import apply_affine, from_matvec
from numpy.testing import assert_allclose
from studies import IDS, MAPS, QUICK, save_image, write_data, write_study

from prognome import InputError, load_study
from prognome.readers.images.masks import Atlas
from prognome.report.closing_sections import cited

FLIPPED = from_matvec(np.diag([-2.0, 2, 2]), [6, 0, 0])
CODES = [1, 2, 3, 5, 6, 7, 8, 10, 11, 12]
NAMES = [f"7Networks_{h}H_{n}_{k}" for h in "LR" for n, k in zip("AABBB", "12123", strict=True)]
# Each region is a line of voxels along z. The labels do not rise in the order of storage.
SPOTS = [(3, 4), (0, 0), (2, 1), (1, 2), (3, 0), (0, 3), (1, 4), (2, 2), (0, 1), (3, 2)]
CENTRES = apply_affine(FLIPPED, [(*spot, 2.5) for spot in SPOTS])


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise requests.ConnectionError

    monkeypatch.setattr(requests.Session, "send", refuse)
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NILEARN_SHARED_DATA", raising=False)
    write_data(tmp_path)


def save_atlas(path, codes=CODES):
    values = np.zeros((4, 5, 6))
    for code, spot in zip(codes, SPOTS, strict=True):
        values[spot] = code
    save_image(path, values, FLIPPED)


def fill_cache(folder, name):
    """Do what the message says."""
    with pytest.raises(InputError, match="could not be downloaded") as refusal:
        Atlas.find(name, folder)
    image, labels = map(
        Path, re.search(r"here as (.+) and (.+)\. The", str(refusal.value)).groups()
    )
    codes = CODES if "aal" in name else range(1, 11)
    line = "{0}\t{1}\t0\t0\t0\t0\n"
    if labels.suffix == ".xml":
        of_aal = "<label><index>{0}</index><name>{1}</name></label>"
        line = of_aal if "aal" in name else '<label index="{2}">{1}</label>'
    text = "".join(line.format(c, n, c - 1) for c, n in zip(codes, NAMES, strict=True))
    save_atlas(image, codes)
    labels.write_text(f"<atlas>{text}</atlas>" if labels.suffix == ".xml" else text)
    return labels


def with_nodes(folder, nodes, size=10, more="", labels=None, name="matrix"):
    matrix = np.corrcoef(np.random.default_rng(0).normal(size=(size, 50)))
    for number, person in enumerate(IDS):
        frame = pd.DataFrame(matrix ** (1 + 2 * number), labels, labels)
        frame.to_csv(folder / f"{person}_{name}.csv", header=bool(labels), index=bool(labels))
    brain = f'[brain.rest]\nconnectomes = "{{id}}_{name}.csv"\nnodes = "{nodes}"\n{more}'
    return load_study(write_study(folder, brain)).dataset, np.arctanh(np.triu(matrix, 1))


def with_mask(folder, mask):
    return load_study(write_study(folder, MAPS.replace('"mask.nii.gz"', mask))).dataset.spaces[
        "task"
    ]


def test_an_image_gives_centres_in_the_order_of_its_labels(tmp_path):
    save_atlas(tmp_path / "atlas.nii.gz")
    space = with_nodes(tmp_path, "atlas.nii.gz")[0].spaces["rest"]
    assert_allclose(space.coordinates, CENTRES)
    assert space.names.tolist() == list(map(str, CODES))
    table = pd.DataFrame({"index": CODES, "name": list("abcdefghii"), "network": list("xy") * 5})
    table[::-1].to_csv(tmp_path / "atlas.tsv", sep="\t", index=False)
    space = with_nodes(tmp_path, "atlas.nii.gz")[0].spaces["rest"]
    assert space.names.tolist() == [*"abcdefgh", "i (11)", "i (12)"]
    assert space.networks.tolist() == list("xy") * 5


def test_centres_are_those_published_with_a_real_atlas(shared_data):
    folder = shared_data / "connectomes/atlases"
    found, known = Atlas.read(folder / "CC200.nii.gz").nodes([]), folder / "cc200_nodes.csv"
    assert_allclose(found[["x", "y", "z"]], pd.read_csv(known)[["x", "y", "z"]], atol=0.051)


def test_labelled_files_are_matched_to_the_atlas(tmp_path):
    save_atlas(tmp_path / "atlas.nii.gz")
    data, z = with_nodes(tmp_path, "atlas.nii.gz", 9, labels=CODES[:0:-1])
    assert np.isnan(data.X[0, :9]).all()
    assert data.X[0, -1] == pytest.approx(z[0, 1])


@pytest.mark.parametrize(
    ("size", "drop", "advice"),
    [(12, [4, 9], r"add drop = \[4, 9\]"), (11, [1], r"background, add drop = \[1\]")],
)
def test_a_count_that_differs_is_refused_with_a_remedy_that_works(tmp_path, size, drop, advice):
    save_atlas(tmp_path / "atlas.nii.gz")
    with pytest.raises(InputError, match=f"has 10 regions, but .* has {size}.*{advice}"):
        with_nodes(tmp_path, "atlas.nii.gz", size)
    data, z = with_nodes(tmp_path, "atlas.nii.gz", size, f"drop = {drop}")
    assert_allclose(data.spaces["rest"].coordinates, CENTRES)
    assert data.X[0, -1] == pytest.approx(z[-2, -1])


def test_a_dropped_region_leaves_the_atlas_too(tmp_path):
    save_atlas(tmp_path / "atlas.nii.gz")
    space = with_nodes(tmp_path, "atlas.nii.gz", more="drop = [4]")[0].spaces["rest"]
    assert_allclose(space.coordinates, np.delete(CENTRES, 3, axis=0))


@pytest.mark.parametrize(
    "name",
    [
        "schaefer400",
        "Schaefer100-17",
        "aal",
        "aal3",
        "harvard-oxford",
        "harvard-oxford-lateral",
        "harvard-oxford-subcortical",
    ],
)
def test_the_offline_message_names_the_files_that_nilearn_wants(tmp_path, name):
    fill_cache(tmp_path, name)
    atlas = Atlas.find(name, tmp_path)
    nodes = atlas.nodes([])
    assert nodes["node"].tolist() == NAMES
    assert_allclose(nodes[["x", "y", "z"]], CENTRES)
    assert len(cited(atlas.title)) == 1


def test_schaefer_gives_networks_and_is_cited(tmp_path):
    labels = fill_cache(tmp_path, "schaefer400")
    short = [name.removeprefix("7Networks_") for name in NAMES]
    data, z = with_nodes(tmp_path, "schaefer400", labels=short[::-1])
    assert data.spaces["rest"].networks.tolist() == list("AABBB") * 2
    assert data.X[0, -1] == pytest.approx(z[0, 1])
    brain = '[brain.rest]\nconnectomes = "edges.npz"\nnodes = "schaefer400"\n'
    result = load_study(write_study(tmp_path, brain, rest=QUICK + "intervals = false")).evaluate()
    assert "10 nodes in the Schaefer atlas" in " ".join(result.methods[0])
    assert len(result.feature_tables()["networks"].query("model == 'ridge'")) == 3
    with pytest.raises(InputError, match="different orders"):
        with_nodes(tmp_path, "schaefer400", name="seg-400Parcels17Networks")
    labels.write_text("")
    with pytest.raises(InputError, match="lacks the labels 1, 2"):
        with_nodes(tmp_path, "schaefer400")


def test_a_named_atlas_masks_whole_or_by_region_or_network(tmp_path):
    fill_cache(tmp_path, "schaefer100")
    assert len(set(with_mask(tmp_path, '"schaefer100"').regions)) == 10
    space = with_mask(tmp_path, '{ atlas = "schaefer100", labels = ["a", "RH_B_3"] }')
    found = space.places.groupby(space.regions).mean()
    assert found.index.tolist() == [f"{NAMES[n]} ({n + 1})" for n in (0, 1, 5, 6, 9)]
    assert_allclose(found, CENTRES[[0, 1, 5, 6, 9]])


def test_bold_takes_its_regions_and_nodes_from_a_named_atlas(tmp_path):
    fill_cache(tmp_path, "aal")
    rng = np.random.default_rng(0)
    for person in IDS[:2]:
        run = rng.normal(size=(4, 5, 6, 40))
        run[SPOTS[0]] += 3 * run[SPOTS[3]]
        nib.save(nib.Nifti1Image(run, FLIPPED), tmp_path / f"{person}_bold.nii")
    brain = '[brain.rest]\nbold = "{id}_bold.nii"\natlas = "aal"\n'
    data = load_study(write_study(tmp_path, brain, target='measure = "score"')).dataset
    assert f"{NAMES[0]} and {NAMES[3]}" in data.describe(data.X[0].argmax())
    assert_allclose(data.spaces["rest"].coordinates, CENTRES)


def test_spheres_hold_the_voxels_within_their_radius(tmp_path):
    space = with_mask(tmp_path, "{ spheres = [[2, 4, 6], [6, 0, 0.5]], radius = 2 }")
    places = apply_affine(space.affine, np.moveaxis(np.indices((4, 5, 6)), 0, -1))
    near = [np.linalg.norm(places - centre, axis=-1) <= 2 for centre in ([2, 4, 6], [6, 0, 0.5])]
    assert (space.mask == near[0] | near[1]).all()
    assert np.count_nonzero(space.regions == "sphere at (2, 4, 6)") == 7


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ("{ spheres = [[2, 4, 6], [90, 0, 0]], radius = 4 }", r"\(90, 0, 0\) holds no voxel"),
        ("{ spheres = [[2, 4]], radius = 4 }", "x, y and z"),
        ("{ spheres = [], radius = 4 }", "x, y and z"),
        ("{ spheres = [[2, 4, 6]] }", "with a 'radius'"),
        ('"shaefer400"', "nor the name of an atlas.*schaefer100"),
        ('{ atlas = "maps/sub-001_stat-t.nii.gz" }', "holds fractions"),
    ],
)
def test_faulty_masks_are_refused(tmp_path, mask, message):
    with pytest.raises(InputError, match=message):
        with_mask(tmp_path, mask)
