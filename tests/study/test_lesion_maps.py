import shutil

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick, row
from numpy.testing import assert_array_equal
from studies import IDS, MAPS, QUICK, save_image, write_data, write_study

from prognome import RidgeCPM, VoxelSpace, evaluate, load_model, predict, save_model, train
from prognome.cli import main


def test_people_whose_lesion_misses_the_mask_are_fitted_and_predicted(tmp_path, capsys):
    write_data(tmp_path)
    lesions = np.random.default_rng(0).random((24, 4, 5, 6)) < 0.4
    lesions[:6, :2] = False
    for person, lesion in zip(IDS, lesions, strict=True):
        save_image(tmp_path / f"maps/{person}_stat-t.nii.gz", lesion)
    study = str(write_study(tmp_path, MAPS, rest=QUICK + 'models = ["svm"]'))
    assert main(["run", study, "--out", str(out := tmp_path / "out")]) == 0
    assert len(pd.read_csv(out / "predictions.tsv", sep="\t").query("model == 'svm'")) == 24
    shutil.copy(*(tmp_path / f"maps/{person}_stat-t.nii.gz" for person in IDS[10:12]))
    assert main(["check", study]) == 2
    assert "same scan, or nearly: sub-011 and sub-012." in capsys.readouterr().err
    (tmp_path / "people.csv").write_text("participant_id\nsub-001\n")
    save_image(tmp_path / "maps/sub-001_stat-t.nii.gz", np.zeros((4, 5, 6)))
    assert main(["predict", str(out / "model.npz"), study, "--out", str(tmp_path / "new")]) == 0
    assert np.isfinite(pd.read_csv(tmp_path / "new/predictions.tsv", sep="\t").predicted).all()


def masks(values=1.0, *, as_array=False):
    """40 binary masks, of which one is empty and one marks a single voxel."""
    rng = np.random.default_rng(0)
    lesions = rng.random((40, 120)) < rng.uniform(0.05, 0.3, (40, 1))
    lesions[1], lesions[2] = False, np.arange(120) == 7
    space = VoxelSpace(np.ones((4, 5, 6), bool), np.eye(4))
    score = lesions[:, :20].sum(axis=1) + rng.normal(0, 0.3, 40)
    X = lesions * np.reshape(values, (-1, 1))
    return dataset(X, {} if as_array else {"lesion": space}, score=score)


def fitted(people):
    return evaluate(RidgeCPM(), people, "score", design=quick())


@pytest.mark.parametrize(("value", "count"), [(255, 1), (255, 6), (2, 20), (255, 39), (-1, 6)])
@pytest.mark.parametrize("as_array", [False, True])
def test_masks_of_any_value_give_the_result_of_ones(value, count, as_array):
    mixed = masks(np.where(np.arange(40) < count, value, 1.0), as_array=as_array)
    given, result = mixed.X.copy(), fitted(mixed)
    assert row(result).value == row(fitted(masks(as_array=as_array))).value
    assert any(f"{mixed.ids[0]} ({value})" in note for note in result.problem.dataset.notes)
    assert_array_equal(mixed.X, given)


@pytest.mark.parametrize(("trained", "new"), [(1.0, 255.0), (255.0, 1.0)])
def test_new_masks_get_the_value_that_the_model_knows(tmp_path, trained, new):
    save_model(train(fitted(masks(trained))), tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz")
    assert_array_equal(model.predict(masks(new)), model.predict(masks(trained)))
    assert model.predict(masks(new).X[:1]) == pytest.approx(model.predict(masks(trained))[:1])


def test_a_new_mask_of_255_with_a_blurred_rim_is_flagged():
    new = masks()
    new.X[2, 7:9] = 255, 100
    flags = predict(train(fitted(masks())), new.without({"": np.arange(40) > 4})).predictions.flag
    assert "reaches 255, where the model's masks hold 1" in flags[2]


def test_labels_and_masks_that_were_divided_by_their_size_are_not_recoded():
    labelled = masks(np.resize([1.0, 2.0], 40))
    labelled.X[5, :2] = 1, 2
    for people in (labelled, masks(1 / np.sqrt(masks().X.sum(axis=1).clip(1)))):
        assert train(fitted(people)).mask_values == {}
