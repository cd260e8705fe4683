import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import squareform
from studies import AFFINE, IDS, MAPS, QUICK, REST, save_image, write_data, write_study

from prognome.cli import main

ONE_MODEL = QUICK + 'models = ["ridge-cpm"]\n'
NO_MASK = '[brain.task]\nmaps = "maps/{id}_*.nii.gz"\n'


def read(path):
    return pd.read_csv(path, sep="\t", na_values="n/a", keep_default_na=False)


def train(folder, brain, **settings):
    """Train in a folder that is then removed, and leave the model beside the same data."""
    shutil.copytree(folder, training := folder.with_name(f"{folder.name}-training"))
    assert (
        main(
            [
                "run",
                str(write_study(training, brain, rest=ONE_MODEL, **settings)),
                "--out",
                str(training / "out"),
            ]
        )
        == 0
    )
    shutil.move(training / "out" / "model.npz", folder)
    shutil.rmtree(training)


def predict(folder, brain, *options, table="people.csv", rest="", out="new"):
    people = f'[participants]\ntable = "{table}"\nindependent = true'
    (folder / "new.toml").write_text(f"{people}\n{brain}\n{rest}")
    return main(
        [
            "predict",
            str(folder / "model.npz"),
            str(folder / "new.toml"),
            "--out",
            str(folder / out),
            *options,
        ]
    )


@pytest.fixture
def folder(tmp_path):
    write_data(tmp_path)
    (tmp_path / "one.csv").write_text(
        f"participant_id,other\n{IDS[7]},{pd.read_csv(tmp_path / 'people.csv').other[7]}\n"
    )
    return tmp_path


@pytest.mark.parametrize(
    ("trained_on", "given"), [(REST, REST), (MAPS, NO_MASK), (MAPS + REST, REST + MAPS)]
)
def test_one_person_gets_their_value_in_the_batch_which_is_validated(
    folder, capsys, trained_on, given
):
    train(folder, trained_on, participants='confounds = ["other"]')
    assert (
        predict(folder, given)
        == predict(folder, given, table="one.csv", rest='[target]\nmeasure = "score"', out="one")
        == 0
    )
    many, one = read(folder / "new/predictions.tsv"), read(folder / "one/predictions.tsv")
    assert list(one) == ["participant_id", "predicted", "low", "high", "flag"]
    assert one.iloc[0, :4].tolist() == many.iloc[7, :4].tolist()
    scores = read(folder / "new/scores.tsv")
    assert list(scores) == ["model", "imputer", "metric", "value", "low", "high", "p"]
    assert {"calibration_slope", "calibration_offset", "coverage", "r2_added"} <= set(
        scores.dropna(subset="low").metric
    )
    page = (folder / "new/report.html").read_text(encoding="utf-8")
    assert "<h1>Validation" in page
    assert page.count("not a medical device") == 1
    assert "never-shown" not in page
    assert not (folder / "one/scores.tsv").exists()
    _, of_one = capsys.readouterr().out.split("  1 given a prediction")
    notes = {line for line in of_one.splitlines() if line.startswith("Note:")}
    assert not notes


def test_a_lone_matrix_is_read_on_the_training_cohorts_scale(folder):
    """Fisher z with ones on the diagonal, of which only some people's exceed 1."""
    for number, (person, edges) in enumerate(
        zip(IDS, np.load(folder / "edges.npz")["edges"], strict=True)
    ):
        matrix = np.zeros((10, 10))
        matrix[np.triu_indices(10, 1)] = edges / (20 if number == 7 else 3)
        np.savetxt(folder / f"{person}.txt", matrix + matrix.T + np.eye(10))
    brain = '[brain.rest]\nconnectomes = "{id}.txt"\n'
    train(folder, brain)
    assert predict(folder, brain) == predict(folder, brain, table="one.csv", out="one") == 0
    assert (
        read(folder / "one/predictions.tsv").predicted[0]
        == read(folder / "new/predictions.tsv").predicted[7]
    )


def test_an_outcome_may_have_another_name_but_not_another_kind(folder, capsys):
    train(folder, REST)
    pd.read_csv(folder / "people.csv").rename(columns={"score": "iq"}).to_csv(
        folder / "iq.csv", index=False
    )
    assert (
        predict(folder, REST, "--level", "0.8", table="iq.csv", rest='[target]\nmeasure = "iq"')
        == 0
    )
    assert read(folder / "new/scores.tsv").value[0] > 0.8
    assert predict(folder, REST, rest='[target]\nlatent = ["score", "other"]') == 2
    assert "another kind of outcome" in capsys.readouterr().err
    assert predict(folder, REST, table="iq.csv", rest='[target]\nmeasure = "iqq"') == 2
    assert "Did you mean 'iq'" in capsys.readouterr().err
    assert predict(folder, REST) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_other_grids_tasks_and_strange_scans_are_named(folder, capsys):
    train(folder, MAPS)
    path, rng = folder / "maps" / f"{IDS[7]}_stat-t.nii.gz", np.random.default_rng(0)
    for values, affine, status, words in [
        (rng.normal(size=(4, 5, 7)), AFFINE, 2, "its grid is (4, 5, 7), not (4, 5, 6)"),
        (
            rng.normal(size=(4, 5, 6)),
            np.diag([3.0, 3, 3, 1]),
            2,
            "another origin, orientation or voxel size",
        ),
        (40 + rng.normal(size=(4, 5, 6)), AFFINE, 0, "Warning: 1 person is flagged"),
    ]:
        save_image(path, values, affine)
        assert predict(folder, NO_MASK, table="one.csv") == status
        assert words in "".join(capsys.readouterr())
    assert "overall level of 'task'" in read(folder / "new/predictions.tsv").flag[0]
    assert predict(folder, REST) == 2
    assert "trained on the task task, but these people have rest" in capsys.readouterr().err


def test_a_studys_own_results_are_never_replaced_by_predictions(folder, capsys):
    train(folder, REST)
    assert predict(folder, REST, "--overwrite", out=".") == 2
    assert "holds a model" in capsys.readouterr().err


def write_matrices(folder, labels=None, order=slice(None), diagonal=0.0, convert=np.tanh):
    for person, edges in zip(IDS, np.load(folder / "edges.npz")["edges"], strict=True):
        matrix = np.zeros((10, 10))
        matrix[np.triu_indices(10, 1)] = convert(edges / 5)
        table = pd.DataFrame(matrix + matrix.T + diagonal * np.eye(10), columns=labels).iloc[
            order, order
        ]
        table.to_csv(folder / f"{person}.csv", index=False, header=labels is not None)
    return '[brain.rest]\nconnectomes = "{id}.csv"\n'


def predicted(folder, brain, **settings):
    assert predict(folder, brain, "--overwrite", **settings) == 0
    return read(folder / "new/predictions.tsv").predicted.tolist()


@pytest.mark.parametrize("labels", [[f"ROI_{n}" for n in range(1, 11)], list("abcdefghij")])
def test_labelled_files_are_read_in_the_models_order_and_on_its_scale(folder, capsys, labels):
    brain = write_matrices(folder, labels)
    train(folder, brain + 'values = "r"')
    expected = predicted(folder, brain + 'values = "r"')
    write_matrices(folder, labels, [3, 1, 2, 0, 9, 8, 7, 6, 5, 4])
    assert predicted(folder, brain) == expected
    assert "put in the model's order" in capsys.readouterr().out
    assert predicted(folder, brain, table="one.csv") == expected[7:8]
    write_matrices(folder, labels, [0, 1, 2, 3, 5, 6, 7, 8, 9])
    assert predicted(folder, brain) == pytest.approx(expected, abs=5)
    write_matrices(folder, labels, [0, 1, 2, 3, 5])
    assert predict(folder, brain, "--overwrite") == 2
    assert "another atlas" in capsys.readouterr().err


def test_other_labels_are_another_atlas_and_an_unknown_scale_is_warned_of(folder, capsys):
    train(folder, write_matrices(folder, list("abcdefghij"), diagonal=1))
    assert predict(folder, write_matrices(folder, list("klmnopqrst"), diagonal=1)) == 2
    assert "has regions that the model lacks" in capsys.readouterr().err
    assert predict(folder, write_matrices(folder)) == 0
    screen = capsys.readouterr().out
    assert "Warning: The training edges of 'rest' are Fisher z" in screen
    assert "do not label their nodes" in screen


def test_maps_keep_their_zeros_and_their_contrast(folder, capsys):
    for path in (folder / "maps").iterdir():
        values = nib.load(path).get_fdata()
        save_image(path, values * (np.abs(values) > 0.5))
    train(folder, MAPS + 'zeros = "data"')
    assert predicted(folder, NO_MASK) == predicted(folder, NO_MASK + 'zeros = "data"')
    assert predict(folder, NO_MASK + 'zeros = "missing"') == 2
    assert "made with zeros = 'data'" in capsys.readouterr().err
    (path := folder / "maps" / f"{IDS[7]}_stat-t.nii.gz").rename(
        str(path).replace("stat-t", "stat-effect")
    )
    assert predict(folder, NO_MASK, table="one.csv") == 2
    assert "hold 'stat-effect', not 'stat-t'" in capsys.readouterr().err


def test_a_lone_person_may_lack_a_task_or_come_in_a_matlab_stack(folder):
    train(folder, REST + MAPS)
    (folder / "maps" / f"{IDS[7]}_stat-t.nii.gz").unlink()
    expected = predicted(folder, REST + MAPS)[7:8]
    assert predicted(folder, REST + MAPS, table="one.csv") == expected
    savemat(folder / "one.mat", {"all": squareform(np.load(folder / "edges.npz")["edges"][7])})
    stack = '[brain.rest]\nconnectomes = "one.mat"\nids = "table"\n'
    assert predicted(folder, stack + MAPS, table="one.csv") == expected
