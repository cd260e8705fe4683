"""A trial's keys in a study file, and a change in the brain as a task."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import IDS, MAPS, REST, save_image, write_data, write_study

import prognome
from prognome import InputError, load_study
from prognome.cli import main
from prognome.data.features import Layout

TRIAL = 'before = "pre"\nafter = "post"\nbetter = "lower"\nrange = [0, 52]\nresponder = "50%"'
LATER = '[brain.later]\nconnectomes = "later.npz"\n'
CHANGE = '[brain.shift]\nchange = ["rest", "later"]\n'


@pytest.fixture
def folder(tmp_path):
    table, edges = write_data(tmp_path)
    table["pre"] = 20 + np.arange(24) % 7
    table["post"] = np.clip(np.round(11 - (table.score - 100) / 3), 0, 52)
    table["well"] = np.where(table.post < 11, "yes", "no")
    table.to_csv(tmp_path / "people.csv", index=False)
    edges /= 10
    np.savez(tmp_path / "edges.npz", edges=edges, participant_id=IDS, n_nodes=10)
    later = edges + np.random.default_rng(1).normal(size=edges.shape) / 10
    later[:, 7] += table.post / 10
    ids = [person.removeprefix("sub-") for person in IDS]
    np.savez(tmp_path / "later.npz", edges=later[:0:-1], participant_id=ids[:0:-1], n_nodes=10)
    return tmp_path


def test_each_outcome_has_its_own_definition(folder):
    keys = (
        'measure = ["post", "score", "well"]\nbetter = { post = "lower", well = "higher" }\n'
        "range = { post = [0, 52] }\nremission = { post = 10 }"
    )
    result = load_study(write_study(folder, target=keys)).evaluate()
    assert [each.target.better for each in result] == ["lower", None, "higher"]
    counts = result.predictions.groupby("target", sort=False).chance_of_remission.count()
    assert (counts > 0).tolist() == [True, False, False]
    assert set(result.decision_curve.event) == {"remission", "well = yes"}


@pytest.mark.parametrize(
    ("brain", "target", "message"),
    [
        (REST, 'measure = "well"\nrange = [0, 1]', "'range' goes with a score or a change"),
        (REST, 'measure = "post"\nrange = [0, 10]', r"'post' is \d+ for sub-0"),
        (REST, 'measure = "post"\nbetter = "low"', "'higher' or 'lower'"),
        (REST + LATER + CHANGE, TRIAL + '\narm = "well"\ncontrol = "no"', "treatment itself may"),
        (REST + CHANGE, TRIAL, "'change' names 'later', which is not"),
        (REST + CHANGE.replace("later", "rest"), TRIAL, "two different tasks"),
        (REST + MAPS + CHANGE.replace("later", "task"), TRIAL, "cannot be compared with 'rest'"),
        (REST + LATER + 'values = "counts"\n' + CHANGE, TRIAL, "negative values"),
    ],
)
def test_what_cannot_be_meant_is_refused(folder, brain, target, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(folder, brain, target=target)).evaluate()


def test_a_change_is_the_later_scan_less_the_earlier_and_has_no_logarithm(folder):
    both = load_study(write_study(folder, REST + LATER)).dataset
    data = load_study(write_study(folder, REST + LATER + CHANGE)).dataset
    assert list(data.spaces) == ["shift"]
    assert data.excluded == {"sub-001": "no scan of 'shift'"}
    assert_allclose(data.X, both.X[1:, 45:] - both.X[1:, :45])
    kept = load_study(write_study(folder, REST + LATER + CHANGE + 'keep = ["rest"]')).dataset
    assert Layout.of(kept.spaces, kept.X).kinds == ("correlations", "other")
    assert np.isnan(kept.X[0]).tolist() == [False] * 45 + [True] * 45


def test_maps_without_a_mask_are_subtracted_at_the_same_voxels(folder):
    first = np.random.default_rng(0).normal(size=(24, 4, 5, 6))
    first[:, 0] = 0
    for person, volume in zip(IDS, first, strict=True):
        save_image(folder / "one" / f"{person}.nii", volume)
        save_image(folder / "two" / f"{person}.nii", volume + np.arange(1, 5)[:, None, None])
    brain = '[brain.rest]\nmaps = "one/{id}.nii"\n[brain.later]\nmaps = "two/{id}.nii"\n' + CHANGE
    X = load_study(write_study(folder, brain)).dataset.X
    assert_allclose(X, np.tile(np.repeat([2, 3, 4], 30), (24, 1)), atol=1e-5)


def test_tables_are_subtracted_by_the_names_of_their_columns(folder):
    a, b = np.random.default_rng(0).integers(200, 300, (2, 24)) / 4
    first = pd.DataFrame({"participant_id": IDS, "a": a, "b": b})
    first.to_csv(folder / "one.csv", index=False)
    first.assign(b=first.b + 2).iloc[::-1, [0, 2, 1]].to_csv(folder / "two.csv", index=False)
    brain = '[brain.rest]\ntable = "one.csv"\n[brain.later]\ntable = "two.csv"\n' + CHANGE
    assert load_study(write_study(folder, brain)).dataset.X.tolist() == [[0, 2]] * 24


def test_a_trial_runs_reopens_and_predicts_and_says_that_it_is_not_from_baseline(folder, capsys):
    study, out = write_study(folder, REST + LATER + CHANGE, target=TRIAL), folder / "out"
    assert main(["run", str(study), "--out", str(out)]) == 0
    result = prognome.load_results(out)
    assert "not prediction from baseline" in result.verdict.headline
    assert "no longer prediction from baseline" in " ".join(result.methods[0])
    assert result.target.range == (0, 52)
    assert len(result.decision_curve) == 4 * 19
    assert "Vickers AJ" in (out / "report.html").read_text(encoding="utf-8")

    # Away from its folder, the model takes its own people for new ones.
    (model := folder / "model.npz").write_bytes((out / "model.npz").read_bytes())
    command = ["predict", str(model), str(study), "--out", str(folder / "new")]
    assert main(command) == 0
    people = prognome.load_results(folder / "new").predictions
    assert np.diff(people.groupby("responder").chance_of_response.mean()) > 0.3
    for brain, target, message in [
        (REST + LATER + CHANGE, TRIAL.replace("50%", "30%"), "trained with responder = '50%'"),
        (REST.replace("rest", "shift"), TRIAL, "trained with change = "),
        (REST + LATER + '[brain.shift]\nchange = ["later", "rest"]', TRIAL, "trained with change"),
    ]:
        write_study(folder, brain, target=target)
        assert main(command) == 2
        assert message in capsys.readouterr().err
