"""A study of each kind gives the tables that were recorded for it, and its approved text.

After a deliberate change of words, run this with APPROVE=1 and read the difference in Git.
"""

import html
import os
import re
import shutil
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from old_studies import PLANS, PREDICTIONS, STUDIES, command_of
from pandas.testing import assert_frame_equal

from prognome import load_results, write_report
from prognome.cli import main
from prognome.plotting.picture import Picture

RECORDED, APPROVED = Path(__file__).parent / "storage/version-4", Path(__file__).parent / "approved"
# The intervals of cross-validations, and those that allow for skew or a rare class, were
# recorded with another method.
LIMITS = ("low", "high")
SKEWED = ("r", "rho", "r2", "sqrt_r2", "r_beyond_baseline", "r2_whole", "brier", "brier_remission")
SKEWED += ("mae", "mse", "mse_normalised", "rae", "mape", "r2_lead")
SKEWED += ("auc", "auc_remission", "balanced_accuracy")
REFITTED = dict.fromkeys(["scores", "subgroups", "calibration", "classification"], LIMITS) | {
    "differences": (*LIMITS, "p"),
    "decision_curve": ("lead_low", "lead_high"),
    "lesions": LIMITS,
    "confounds": LIMITS,
    "plan": ("interval_width",),
    "learning_curve": (*LIMITS, "gain_low", "gain_high"),
}
pytestmark = pytest.mark.slow


def table(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False, na_values="n/a")


def words(report):
    """The verdict, its remarks, the notes and the methods, a sentence per line without figures."""
    parts = r'<p class="(?:lead|draft)">(.*?)</p>|<li>([^<]*?)</li>'
    text = " ".join(map("".join, re.findall(parts, report.read_text("utf-8"), re.DOTALL)))
    text = html.unescape(text)
    return re.sub(r"(?<=[a-z)#]\.) (?=[A-Z])", "\n", re.sub(r"-?\d+\.[\d.]*\d", "#", text)) + "\n"


@pytest.mark.parametrize("name", [*STUDIES, *PREDICTIONS, *PLANS])
def test_a_study_gives_its_recorded_tables_and_approved_text(name, tmp_path, monkeypatch):
    monkeypatch.setattr(Picture, "_render", lambda *_: b"")
    monkeypatch.chdir(shutil.copytree(RECORDED, tmp_path / "studies"))
    assert main([*command_of(name).split(), "--out", "again"]) == 0
    for path in (each for each in Path(name).glob("*.tsv") if each.name != "inputs.tsv"):
        old, new = table(path), table(Path("again", path.name))
        changed = () if name in PREDICTIONS else REFITTED.get(path.stem, ())
        if {"metric", *LIMITS} <= set(old):
            for each, end in product((old, new), LIMITS):
                each[end] = each[end].astype(float).mask(each["metric"].isin(SKEWED))
        same = [column for column in old if column not in changed]
        assert_frame_equal(new[same], old[same], rtol=1e-3, atol=1e-4, obj=path.name)
    found, approved = words(Path("again/report.html")), APPROVED / f"{name}.txt"
    if os.environ.get("APPROVE"):
        approved.write_text(found, "utf-8")
    assert found == approved.read_text("utf-8")
    write_report(load_results("again"), "reopened.html")
    assert words(Path("reopened.html")) == found
