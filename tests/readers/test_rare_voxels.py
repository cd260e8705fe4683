import re

import numpy as np
import pytest
from layouts import noted
from studies import IDS, MAPS, save_image, write_data, write_study

from prognome import InputError, load_study

UNMASKED = '[brain.task]\nmaps = "maps/{id}_*.nii.gz"\n'


def loaded(folder, volumes, brain=UNMASKED):
    write_data(folder)
    for person, volume in zip(IDS, volumes, strict=True):
        save_image(folder / f"maps/{person}_stat-t.nii.gz", volume)
    return load_study(write_study(folder, brain)).dataset


def test_voxels_that_most_people_lack_are_left_out_unless_a_mask_has_them(tmp_path):
    volumes = np.random.default_rng(0).normal(size=(24, 4, 5, 6))
    volumes[:13, 0, 0, 0], volumes[:13, 0, 0, 1], volumes[:12, 0, 0, 2] = 0, np.nan, 0
    dataset = loaded(tmp_path, volumes)
    assert np.flatnonzero(~dataset.spaces["task"].mask).tolist() == [0, 1]
    assert re.findall(r"\d+", noted(dataset.notes[:1], "no_mask_given")) == ["118", "2"]
    assert loaded(tmp_path, volumes, MAPS).spaces["task"].mask[0].all()


def test_voxels_in_only_one_lesion_are_left_out(tmp_path):
    lesions = np.random.default_rng(0).random((24, 4, 5, 6)) < 0.5
    lesions[:, 0, 0, :2] = False
    lesions[0, 0, 0, :2] = lesions[1, 0, 0, 1] = True
    assert np.flatnonzero(~loaded(tmp_path, lesions).spaces["task"].mask).tolist() == [0]


@pytest.mark.parametrize("n_common", [0, 3])
def test_thresholded_maps_are_not_cut_down_to_their_common_peak(tmp_path, n_common):
    volumes = np.random.default_rng(0).normal(size=(24, 4, 5, 6))
    volumes[:, 0, 0, :n_common] += 9
    with pytest.raises(InputError, match='add zeros = "data"'):
        loaded(tmp_path, np.where(volumes > 1.2, volumes, 0))
