"""A new family needs one file and a line in the catalogue of targets."""

import numpy as np
import pandas as pd
import pytest
from contracts.three_classes import ThreeClassTarget
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from prognome import load_results
from prognome.cli import main
from prognome.targets.catalogue import TARGETS

CLASSES = ["alpha", "beta", "gamma"]
CHANCES = ["predicted", "predicted_beta", "predicted_gamma"]


@pytest.fixture(autouse=True)
def catalogued():
    TARGETS.insert(0, ThreeClassTarget)
    yield
    TARGETS.remove(ThreeClassTarget)


def study(folder, name, n, seed, signal=1.0):
    rng = np.random.default_rng(seed)
    codes, X = rng.integers(3, size=n), rng.normal(size=(n, 24))
    X += signal * (np.arange(24) % 6 == codes[:, None])
    ids = pd.Index([f"{name}-{number}" for number in range(n)], name="participant_id")
    people = {"kind": np.take(CLASSES, codes), "age": rng.uniform(20, 60, n)}
    pd.DataFrame(people, ids).assign(site=np.resize([*"ab"], n)).to_csv(folder / f"{name}.csv")
    pd.DataFrame(X, ids).add_prefix("region_").to_csv(folder / f"{name}-brain.csv")
    (folder / f"{name}.toml").write_text(
        f'[participants]\ntable = "{name}.csv"\nconfounds = ["age"]\nsite = "site"\n'
        f'[brain.anatomy]\ntable = "{name}-brain.csv"\n[target]\nmeasure = "kind"\n'
        "[analysis]\nfolds = 3\nrepeats = 1\npermutations = 19\n"
    )
    return str(folder / f"{name}.toml")


def score(result, metric):
    return result.scores.query("model == 'ridge' and metric == @metric").iloc[0]


def test_it_runs_predicts_and_reports(tmp_path):
    out, new = tmp_path / "out", tmp_path / "new"
    assert main(["run", study(tmp_path, "old", 120, 0), "--out", str(out)]) == 0
    result = load_results(out)
    assert result.verdict.finding == "supported"
    assert result.tested_metric == "auc_added"
    assert 0.5 < score(result, "auc").low < score(result, "auc").value < 1
    assert_allclose(result.predictions[CHANCES].sum(axis=1), 1)
    assert set(result.decision_curve["event"]) == set(CLASSES)

    command = ["predict", str(out / "model.npz"), study(tmp_path, "clinic", 60, 1), "--pages"]
    assert main([*command, "--out", str(new)]) == 0
    checked = load_results(new)
    truth = pd.read_csv(tmp_path / "clinic.csv")["kind"]
    auc = roc_auc_score(truth, checked.predictions[CHANCES], multi_class="ovr")
    assert score(checked, "auc").value == pytest.approx(auc)
    assert auc > 0.75
    assert checked.verdict.finding == "supported"
    page = (new / "patient-clinic-0.html").read_text("utf-8")
    assert all(f"of {name} is" in page for name in CLASSES)
    for folder in (out, new):
        assert "Mean AUC" in (folder / "report.html").read_text("utf-8")


def test_it_claims_nothing_of_noise(tmp_path):
    assert main(["run", study(tmp_path, "old", 90, 0, 0), "--out", str(tmp_path / "out")]) == 0
    assert load_results(tmp_path / "out").verdict.finding == "not supported"
