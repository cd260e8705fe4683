import numpy as np
import pandas as pd
import pytest
from feature_tables import MEASURES, SCORES, table_study
from numpy.testing import assert_allclose

from prognome import Dataset, TableSpace, load_model
from prognome.cli import main
from prognome.prediction.overlap import TRAINED

SCORE = SCORES["score"]


def read(path):
    return pd.read_csv(path, sep="\t")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"score": SCORE}, "'score' of 'anatomy' is a copy of score"),
        ({"total": (50 - SCORE / 3).round(1).mask(SCORE > 110)}, "'total' of 'anatomy' is a copy"),
        ({"scaled": np.exp(SCORE / 15)}, "'scaled' of 'anatomy' is a copy"),
        ({"a": SCORE - SCORE.to_numpy()[::-1], "b": SCORE.to_numpy()[::-1]}, "Together, the"),
    ],
)
def test_the_target_among_the_measures_stops_the_run(tmp_path, capsys, columns, message):
    study = table_study(tmp_path, MEASURES.iloc[:, :9].assign(**columns))
    assert main(["run", str(study), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err


def test_a_table_is_fitted_reported_and_predicted_by_name(tmp_path, capsys):
    def predict(measures, name):
        study = table_study(tmp_path, measures)
        return main(["predict", str(out / "model.npz"), str(study), "--out", str(tmp_path / name)])

    out = tmp_path / "out"
    assert main(["run", str(table_study(tmp_path)), "--out", str(out)]) == 0
    patterns = read(out / "measures.tsv").set_index("measure")["pattern"]
    assert patterns.abs().idxmax() == "lh_r3_thickness"
    assert 0.8 < patterns.max() < 1.1
    assert "strongest measures" in (out / "report.html").read_text(encoding="utf-8")

    model, new = load_model(out / "model.npz"), MEASURES.iloc[:, ::-1].copy()
    expected = model.predict(MEASURES.to_numpy())
    people = Dataset(new.to_numpy(), SCORES, {"anatomy": TableSpace(new.columns)})
    assert_allclose(model.predict(people), expected)
    new.loc["sub-001", "rh_r0_thickness"] = 5
    new.loc["sub-002", new.columns != "eTIV"] *= 0.7
    assert predict(new.assign(site="a"), "new") == 0
    found = read(tmp_path / "new/predictions.tsv")
    assert_allclose(found.predicted[2:], expected[2:], rtol=1e-5)
    assert "'rh_r0_thickness' of 'anatomy' is +" in found.flag[0]
    assert "overall level of 'anatomy' is -" in found.flag[1]
    assert (found.flag[2:] == TRAINED).all()  # and no other flag
    assert predict(new.drop(columns="eTIV"), "short") == 2
    assert "features.csv: eTIV." in capsys.readouterr().err
