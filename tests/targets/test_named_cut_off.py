"""A cut-off may have a name of its own, which is only ever text."""

import re

import numpy as np
import pandas as pd
import pytest
from studies import QUICK, write_data, write_study

from prognome import InputError, MeasureTarget, load_model, load_results, load_study
from prognome.cli import main

NAME = "mRS <b>/$2$"
CUT_OFF = 'measure = "score"\nbetter = "lower"\nremission = 100\n'


def test_the_name_replaces_remission_in_words_and_not_in_files(tmp_path):
    write_data(tmp_path)
    target, rest = f'{CUT_OFF}remission_name = "{NAME}"', QUICK + 'models = ["ridge"]'
    study, out = str(write_study(tmp_path, target=target, rest=rest)), tmp_path / "out"
    assert main(["run", study, "--out", str(out), "--jobs", "1"]) == 0
    new = ["predict", str(out / "model.npz"), study, "--out", str(tmp_path / "new"), "--pages"]
    assert main(new) == 0
    pages = [out / "report.html", *(tmp_path / "new").rglob("*.html")]
    for page in pages[:4]:
        html = page.read_text("utf-8")
        words = re.sub(r"<[^>]*>|[\w/-]*[_-]remission[\w.]*", " ", html)
        assert "“mRS &lt;b&gt;/$2$”" in html
        assert NAME not in html
        assert not re.findall(r".{0,40}[Rr]emission.{0,40}", words)
    assert not [path for path in tmp_path.rglob("*") if "mRS" in path.name]
    assert "chance_of_remission" in pd.read_csv(out / "predictions.tsv", sep="\t")
    for saved in (load_results(out).target, load_model(out / "model.npz").outcome):
        assert saved.metrics["auc_remission"].title == f"AUC for “{NAME}”"


@pytest.mark.parametrize("given", ['"well"', '{ score = "well" }'])
def test_the_name_is_for_the_outcomes_that_have_a_cut_off(tmp_path, given):
    write_data(tmp_path)
    keys = 'measure = ["score", "other"]\nbetter = "lower"\nremission = { score = 100 }\n'
    plans = load_study(write_study(tmp_path, target=f"{keys}remission_name = {given}")).plans
    assert [plan.target.remission_name for plan in plans] == ["well", None]


@pytest.mark.parametrize("name", ["", " ", "a\nb", "x" * 31, np.nan])
def test_a_name_is_one_short_line(name):
    with pytest.raises(InputError, match="remission_name"):
        MeasureTarget("mrs", better="lower", remission=2, remission_name=name)


def test_a_name_needs_its_cut_off():
    with pytest.raises(InputError, match="Give that too"):
        MeasureTarget("mrs", better="lower", remission_name="independent")
