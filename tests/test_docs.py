import re
import shlex
import tomllib

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cohorts import ROOT

import prognome
from prognome.cli import main
from prognome.demo import PLANTED_MM
from prognome.study import schema

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def blocks(language, text=TEXT):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def follow(page):
    """Run a page's Python, and a tutorial's commands after the demo."""
    text = page.read_text(encoding="utf-8")
    for line in "".join(blocks("sh", text)).splitlines() if page.parent.name == "tutorials" else ():
        assert line == "prognome demo" or main(shlex.split(line)[1:]) == 0
    exec("".join(blocks("python", text)), {})


def read(path):
    return pd.read_csv(path, sep="\t")


def test_every_study_snippet_is_valid():
    least = {"participants": {"table": "t.csv"}, "target": {"measure": "score"}}
    studies = [
        schema.StudyFile.model_validate(least | tomllib.loads(text)) for text in blocks("toml")
    ]
    assert len(studies) > 20


@pytest.mark.parametrize("section", schema.Section.__subclasses__())
def test_every_key_is_documented(section):
    assert [
        key for key in section.model_fields if not re.search(rf"[`\[]{key}\b|\b{key} =", TEXT)
    ] == []


def test_the_demo_finds_what_was_planted_and_the_tutorials_follow_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    demo = tmp_path / "prognome-demo"
    screen = capsys.readouterr().out
    assert (screen.count("(simulated data)"), screen.count("The images predict")) == (3, 2)
    child = read(demo / "treatment" / "prediction" / "predictions.tsv").iloc[0]
    assert child.after_low < 96 - 25 < child.after_high
    assert child.predicted_after < child.baseline_only_after
    assert "for 1 new person" in screen.splitlines()[-2]
    for study in ("cognition", "treatment"):
        results = demo / study / "results"
        assert read(results / "scores.tsv").value[0] > 0.25
        assert "Simulated data" in (results / "report.html").read_text(encoding="utf-8")
    networks = read(demo / "cognition" / "results" / "networks.tsv")
    assert networks.iloc[0][["network_1", "network_2"]].tolist() == ["default", "frontoparietal"]
    image = nib.load(results / "task-biopoint_model-rf-bs-bc_candidate_frequency.nii.gz")
    always = nib.affines.apply_affine(image.affine, np.argwhere(image.get_fdata() == 1))
    assert set(PLANTED_MM) <= set(map(tuple, always))
    assert len(always) < 6

    follow(ROOT / "docs/tutorials/missing-scores.md")
    assert "The images predict the first" in capsys.readouterr().out
    follow(ROOT / "docs/tutorials/treatment-response.md")
    screen = capsys.readouterr().out
    assert any(f"the voxel at {spot} mm" in screen for spot in PLANTED_MM)


def test_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for page in PAGES:
        if page.parent.name != "tutorials":
            follow(page)
    assert "The images predict memory" in capsys.readouterr().out


def test_the_reference_has_every_public_name():
    listed = re.findall(r"::: \S*\.(\w+)", TEXT)
    assert set(prognome.__all__) - set(listed) == {"__version__"}


@pytest.mark.parametrize(
    ("file", "before"), [("CITATION.cff", "version: "), ("CHANGELOG.md", "## ")]
)
def test_the_version_is_the_same_everywhere(file, before):
    assert f"\n{before}{prognome.__version__}\n" in (ROOT / file).read_text(encoding="utf-8")


def test_links_lead_somewhere():
    for page in PAGES:
        for target, _ in re.findall(r"\]\(([^)#]+)(#[^)]*)?\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
