import doctest
import importlib
import os
import pkgutil
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cohorts import ROOT

import prognome
from prognome.cli import main
from prognome.demo import PLANTED_MM
from prognome.study.schema import FileSection, StudyFile

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]
HEADINGS = {
    "StudyFile": [("study-file.md", "At the top")],
    "ParticipantsSection": [("study-file.md", "`[participants]`")],
    "TargetSection": [("study-file.md", "`[target]`")],
    "AnalysisSection": [("study-file.md", "`[analysis]`")],
    "SimulationSection": [("study-file.md", "`[simulation]`")],
    "SlurmSection": [("cluster.md", "SLURM")],
    "BrainSection": [
        ("formats.md", "Patterns"),
        ("formats.md", "Connectomes and time series"),
        ("formats.md", "Preprocessed BOLD"),
    ],
}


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


def snippets():
    least = {"participants": {"table": "t.csv"}, "target": {"measure": "score"}}
    return [StudyFile.model_validate(least | tomllib.loads(text)) for text in blocks("toml")]


def test_every_study_snippet_is_valid():
    assert len(snippets()) > 20


def keys_set(section):
    """Yield each key that a section or one inside it sets, with the section's class."""
    for key in section.model_fields_set:
        yield type(section), key
        value = getattr(section, key)
        for inner in value.values() if isinstance(value, dict) else [value]:
            if isinstance(inner, FileSection):
                yield from keys_set(inner)


def keys_under(page, heading):
    """Return the keys in "Key" columns, or shown as `key = value`, below a page's heading."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    part = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = []
    for table in re.findall(r"(?:^\|.*\n)+", part + "\n", re.MULTILINE):
        titles, *rows = (line.split("|") for line in table.splitlines())
        columns = [i for i, title in enumerate(titles) if title.strip() in ("Key", "Keys")]
        cells += [row[i] for row in rows for i in columns]
    return {*re.findall(r"`(\w+)`", " ".join(cells)), *re.findall(r"`(\w+) = ", part)}


@pytest.mark.parametrize("section", FileSection.__subclasses__())
def test_every_key_is_documented_for_its_section(section):
    shown = {key for study in snippets() for kind, key in keys_set(study) if kind is section}
    for page, heading in HEADINGS.get(section.__name__, []):
        shown |= keys_under(page, heading)
    if section is StudyFile:
        shown |= set(re.findall(r"`\[(\w+)(?:\.NAME)?\]`", TEXT))
    assert set(section.model_fields) - shown == set()


def run_demo(capsys):
    """Return the demo's screen. CI has already run it from a wheel, and that one is taken."""
    if finished := os.environ.get("FINISHED_DEMO"):
        shutil.copytree(Path(finished, "prognome-demo"), "prognome-demo")
        return Path(finished, "screen.txt").read_text(encoding="utf-8")
    assert main(["demo"]) == 0
    return capsys.readouterr().out


@pytest.mark.slow
def test_the_demo_finds_what_was_planted_and_the_tutorials_follow_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    screen, demo = run_demo(capsys), tmp_path / "prognome-demo"
    assert (screen.count("(simulated data)"), screen.count("The images predict")) == (5, 3)
    assert "The images predict who benefits more from drug" in screen
    child = read(demo / "treatment" / "prediction" / "predictions.tsv").iloc[0]
    assert child.after_low < 96 - 25 < child.after_high
    assert child.predicted_after < child.baseline_only_after
    assert screen.count("1 person was found and given a prediction") == 2
    assert (tmp_path / screen.splitlines()[-1]).is_file()
    for study in ("cognition", "treatment"):
        results = demo / study / "results"
        assert read(results / "scores.tsv").value[0] > 0.25
        assert "Simulated data" in (results / "report.html").read_text(encoding="utf-8")
    networks = read(demo / "cognition" / "results" / "networks.tsv")
    strongest = networks[:2].set_index(["network_1", "network_2"]).pattern
    signs = {frozenset(pair): np.sign(pattern) for pair, pattern in strongest.items()}
    assert signs == {
        frozenset(["Frontoparietal", "Salience"]): 1,
        frozenset(["Frontoparietal", "Default"]): -1,
    }
    image = nib.load(results / "task-biopoint_model-rf-bs-bc_candidate_frequency.nii.gz")
    always = nib.affines.apply_affine(image.affine, np.argwhere(image.get_fdata() == 1))
    assert set(PLANTED_MM) <= set(map(tuple, always))
    assert len(always) < 6

    follow(ROOT / "docs/tutorials/missing-scores.md")
    assert "The images predict the first" in capsys.readouterr().out
    follow(ROOT / "docs/tutorials/treatment-response.md")
    screen = capsys.readouterr().out
    assert any(f"the voxel at {spot} mm" in screen for spot in PLANTED_MM)
    follow(ROOT / "docs/tutorials/pilot-to-patient.md")
    power = read(demo / "plan" / "plan.tsv").set_index(["n", "r2"]).power
    assert power[120, 0] <= 0.05 < power[60, 0.3] < power[120, 0.3]
    patient = read(demo / "patient" / "predictions.tsv").iloc[0]
    assert patient.treatment_chance_of_response > patient.control_chance_of_response
    assert "score is 26." in (demo / "patient" / "patient-sub-121.html").read_text("utf-8")


def test_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for page in PAGES:
        if page.parent.name != "tutorials":
            follow(page)
    assert "The images predict memory" in capsys.readouterr().out


def test_the_reference_lists_exactly_the_public_names():
    paths = {path.rpartition(".")[2]: path for path in re.findall(r"::: (\S+)", TEXT)}
    assert set(paths) == set(prognome.__all__) - {"__version__"}
    for name, path in paths.items():
        assert getattr(prognome, name) is pkgutil.resolve_name(path)


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert failed == 0 < attempted


@pytest.mark.parametrize(
    ("file", "before"), [("CITATION.cff", "version: "), ("CHANGELOG.md", "## ")]
)
def test_the_version_is_the_same_everywhere(file, before):
    assert f"\n{before}{prognome.__version__}\n" in (ROOT / file).read_text(encoding="utf-8")


def test_links_lead_somewhere():
    for page in PAGES:
        for target, _ in re.findall(r"\]\(([^)#]+)(#[^)]*)?\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_picture_is_shown_and_every_page_is_in_the_menu():
    docs, menu = ROOT / "docs", (ROOT / "zensical.toml").read_text(encoding="utf-8")
    pictures = {picture.name for picture in (docs / "pictures").iterdir()}
    assert set(re.findall(r"pictures/([\w-]+\.png)", TEXT)) == pictures
    pages = {page.relative_to(docs).as_posix() for page in docs.rglob("*.md")}
    assert set(re.findall(r'"([\w/-]+\.md)"', menu)) == pages
