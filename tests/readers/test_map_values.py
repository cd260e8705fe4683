"""What a zero means, which way round voxels are stored, and files that are damaged."""

import gzip
import shutil
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from layouts import noted
from nibabel.orientations import axcodes2ornt, ornt_transform
from numpy.testing import assert_array_equal
from scipy import ndimage
from studies import AFFINE, IDS, MAPS, save_image, write_data, write_study

from prognome import InputError, load_study
from prognome.data.spaces import VoxelSpace
from prognome.readers import limits
from prognome.readers.images.maps import Maps
from prognome.readers.images.masks import in_image, in_model
from prognome.readers.images.reader import read_map
from prognome.readers.images.volumes import Volume

RANDOM = np.random.default_rng(0).normal(size=(12, 12, 12)).astype(np.float32)
LESION = np.pad(np.ones((10, 10, 10), np.float32), 1)


def read_all(volumes, mask=None, zeros_are_missing=None):
    source = {name: lambda volume=volume: volume for name, volume in enumerate(volumes)}
    maps = Maps(source, mask, zeros_are_missing=zeros_are_missing)
    maps.size(0)
    space = maps.space(list(source))
    X = np.stack([maps.read(person) for person in source])
    maps.finish()
    return maps, space, X


def shifted(values):
    return [Volume("map", np.roll(values, step, axis=0), AFFINE) for step in range(3)]


def stored_as(image, axes):
    return image.as_reoriented(ornt_transform(nib.io_orientation(image.affine), axcodes2ornt(axes)))


@pytest.mark.parametrize(
    ("values", "zeros"),
    [
        (LESION, "data"),
        (255 * LESION, "data"),
        (LESION * np.ceil(np.abs(RANDOM)), "data"),
        (ndimage.shift(LESION, 0.3, order=1), "data"),
        (LESION * RANDOM, "missing"),
        (LESION * np.abs(RANDOM) / 5, "missing"),
        (LESION * np.round(500 + 50 * RANDOM), "missing"),
    ],
    ids=["binary", "255", "labels", "interpolated", "t", "anisotropy", "whole intensities"],
)
def test_the_values_decide_what_a_zero_means(values, zeros):
    maps, _, X = read_all(shifted(values))
    assert maps.settings == {"zeros": zeros}
    assert (np.isnan(X).any(), (X == 0).any()) == (zeros == "missing", zeros == "data")


def test_a_stated_meaning_of_zero_is_not_overruled():
    maps, _, X = read_all(shifted(LESION), zeros_are_missing=True)
    assert maps.settings == {"zeros": "missing"}
    assert np.isnan(X).any()


def test_people_without_a_lesion_keep_their_zeros_and_do_not_decide():
    maps, _, X = read_all([Volume("map", 0 * LESION, AFFINE)] * 12 + shifted(LESION))
    assert_array_equal(X.sum(axis=1), [0] * 12 + [900, 1000, 900])
    assert "12 people" in noted(maps.notes[-1:], "maps_all_zero")


def test_real_lesion_maps_keep_their_zeros(shared_data):
    paths = sorted((shared_data / "maps/soop_stroke/maps").glob("*.nii.gz"))[:4]
    _, _, X = read_all([read_map(path) for path in paths])
    lesions = np.array([nib.load(path).get_fdata() for path in paths])
    assert_array_equal(X, lesions[:, np.count_nonzero(lesions, axis=0) > 1])


def test_lesions_that_together_exceed_memory_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 20_000)
    monkeypatch.setattr(limits, "used_memory", lambda: 0)
    with pytest.raises(InputError, match="A study of 3 people by 1,000 features needs"):
        read_all(shifted(LESION))


@pytest.mark.parametrize("axes", ["LAS", "LPI", "ASL", "IRP"])
def test_maps_and_masks_may_be_stored_any_way_round(tmp_path, axes):
    write_data(tmp_path)
    study = write_study(tmp_path, MAPS)
    expected = load_study(study).dataset.X
    for path in [tmp_path / "mask.nii.gz", *sorted((tmp_path / "maps").iterdir())[1::2]]:
        nib.save(stored_as(nib.load(path), axes), path)
    dataset = load_study(study).dataset
    assert_array_equal(dataset.X, expected)
    (note,) = dataset.notes
    assert "12 people" in noted([note], "maps_reordered")


@pytest.mark.parametrize("axes", ["LAS", "IRP"])
def test_a_models_voxels_are_found_on_an_oblique_grid_stored_another_way(axes):
    tilt = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.2, 0.1) * [2, 2, 3], [5, -7, 9])
    values = RANDOM[:4, :5, :6]
    trained, image = VoxelSpace(values > 0, tilt), stored_as(nib.Nifti1Image(values, tilt), axes)
    volume = Volume("new", np.asarray(image.dataobj), image.affine)
    _, space, X = read_all([volume], partial(in_model, trained), zeros_are_missing=True)
    turned, order = space.stored_like(trained)
    assert trained.unlike(turned) is None
    assert_array_equal(X[0, order], values[values > 0])


def test_a_map_whose_sides_are_unknown_is_never_flipped(tmp_path):
    nib.save(nib.AnalyzeImage(RANDOM, None), tmp_path / "old.img")
    old = read_map(tmp_path / "old.img")
    nib.save(stored_as(nib.Nifti1Image(RANDOM, old.affine), "RAS"), tmp_path / "new.nii")
    new = read_map(tmp_path / "new.nii")
    with pytest.raises(InputError, match=r"old\.img does not record left and right"):
        read_all([new, old])
    assert old.space(RANDOM > 0).stored_like(new.space(RANDOM > 0)) is None


def corrupt(path):
    """Change one stored byte of the last value, as a bad disk or transfer would."""
    packed = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), compresslevel=0))
    packed[-12] ^= 1
    path.write_bytes(packed)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("sub-001.nii.gz", 'maps = "{id}.nii.gz"'),
        ("sub-001.img.gz", 'maps = "{id}.hdr.gz"'),
        ("run_sub-001.nii.gz", 'maps = "run_{id}.nii.gz"\nvolume = 0'),
        ("run_sub-001.nii.gz", f'maps = "run_sub-001.nii.gz"\nids = {IDS}'),
        ("atlas.nii.gz", 'maps = "{id}.nii.gz"\nmask = "atlas.nii.gz"'),
        ("atlas.nii.gz", 'maps = "{id}.nii.gz"\nmask = { atlas = "atlas.nii.gz", labels = [1] }'),
        ("atlas.nii.gz", 'bold = "run_{id}.nii.gz"\natlas = "atlas.nii.gz"'),
        ("run_sub-001.nii.gz", 'bold = "run_{id}.nii.gz"\natlas = "atlas.nii.gz"'),
    ],
    ids=["map", "pair", "sub-brick", "stack", "mask", "labels", "atlas", "bold"],
)
def test_an_image_that_fails_its_checksum_is_refused(tmp_path, name, lines):
    pd.DataFrame({"participant_id": IDS[:1], "score": 1}).to_csv(tmp_path / "people.csv")
    save_image(tmp_path / "sub-001.nii.gz", RANDOM)
    nib.save(nib.Nifti1Pair(RANDOM, AFFINE), tmp_path / "sub-001.img.gz")
    save_image(tmp_path / "run_sub-001.nii.gz", RANDOM[..., None] * np.sin(np.arange(24)))
    save_image(tmp_path / "atlas.nii.gz", 1 + (RANDOM > 0))
    corrupt(tmp_path / name)
    with pytest.raises(InputError, match=f"{name} is damaged .CRC check failed"):
        load_study(write_study(tmp_path, f"[brain.task]\n{lines}"))


def test_a_real_atlas_with_a_wrong_checksum_is_refused(tmp_path, shared_data):
    path = tmp_path / "atlas.nii.gz"
    shutil.copyfile(shared_data / "maps/soop_stroke/ArterialAtlas136.nii.gz", path)
    grid = read_map(path)
    path.write_bytes(path.read_bytes()[:-8] + bytes(4) + path.read_bytes()[-4:])
    with pytest.raises(InputError, match="is damaged"):
        in_image(path, grid, [])
