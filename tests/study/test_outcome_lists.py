import numpy as np
import pandas as pd
import pytest
from studies import QUICK, tables, write_data, write_study

from prognome import Evaluation, InputError, load_model, load_results, load_study, write_report
from prognome.cli import main
from prognome.storage.writers import tsv_text

TARGET = 'measure = ["score", "group", "patchy"]\npositive = { group = "low" }'
TESTED = QUICK.replace("permutations = 0", 'permutations = 39\npermute = "primary"')


@pytest.fixture
def folder(tmp_path):
    table, _ = write_data(tmp_path)
    table["group"] = np.where(table["score"] > 100, "high", "low")
    table["patchy"] = np.sin(np.arange(24.0))
    table.loc[:4, "patchy"] = np.nan
    table["site"] = np.tile(["north", "south"], 12)
    table.to_csv(tmp_path / "people.csv", index=False)
    return tmp_path


def test_a_run_has_a_row_a_section_and_a_model_for_each_and_resumes(folder, capsys, monkeypatch):
    study = write_study(folder, participants='site = "site"', target=TARGET, rest=TESTED)
    out, labels = folder / "out", ["score", "group = low", "patchy"]
    assert main(["check", str(study)]) == main(["run", str(study), "--out", str(out)]) == 0
    assert "After correcting for 3 outcomes" in capsys.readouterr().out
    for name in ("scores", "significance", "predictions", "edges"):
        assert pd.read_csv(out / f"{name}.tsv", sep="\t")["target"].unique().tolist() == labels
    names = ["model", "target-score_model", "target-group_model", "target-patchy_model"]
    assert [load_model(out / f"{n}.npz").outcome.label for n in names] == ["score", *labels]
    report = (out / "report.html").read_text()
    assert all(f"<h2>{label}</h2>" in report for label in labels)
    assert "Westfall" in report

    loaded, fresh = load_results(out), load_study(study).evaluate()
    assert loaded.summary["people"].tolist() == [24, 24, 19]
    for ours, theirs in zip(loaded, fresh, strict=True):
        for name in Evaluation.table_names():
            assert tsv_text(getattr(ours, name)) == tsv_text(getattr(theirs, name))
    write_report(loaded, folder / "again.html")
    assert (folder / "again.html").read_text().count("<h2>") == report.count("<h2>")

    before = tables(out)
    monkeypatch.setattr("prognome.engine.run.fold_outcomes", None)
    assert main(["run", str(study), "--out", str(out)]) == 0
    assert tables(out) == before
    model = str(out / "target-patchy_model.npz")
    assert main(["predict", model, str(study), "--out", str(folder / "new")]) == 0
    assert "19 were left out of every score" in load_results(folder / "new").warnings[0]


def test_pairs_and_auxiliaries_go_to_the_outcomes_that_they_suit(folder):
    pairs = 'before = ["other", "other"]\nafter = ["score", "patchy"]'
    plans = load_study(write_study(folder, target=pairs)).plans
    assert [plan.target.label for plan in plans] == ["score − other", "patchy − other"]
    helped = 'measure = ["score", "patchy", "group"]\nauxiliary = ["score", "other"]'
    plans = load_study(write_study(folder, target=helped)).plans
    assert [plan.target.auxiliary_columns for plan in plans] == [["other"], ["score", "other"], []]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ('before = ["other"]\nafter = ["score", "patchy"]', "same number of columns"),
        ('measure = ["score", "group"]\npositive = "low"', "whose class"),
        ('measure = ["score", "group"]\npositive = { grup = "low" }', "not one of the outcomes"),
        ("measure = []", "at least 1"),
    ],
)
def test_mistakes_are_named(folder, target, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(folder, target=target))
