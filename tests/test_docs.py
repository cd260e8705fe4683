import re
import tomllib

import pytest
from cohorts import ROOT

from prognome.study import schema

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TEXT, re.DOTALL)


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


def test_python_examples_run(capsys):
    for code in blocks("python"):
        exec(code, {})
    assert "The images predict memory" in capsys.readouterr().out


def test_links_lead_somewhere():
    for page in PAGES:
        for target, _ in re.findall(r"\]\(([^)#]+)(#[^)]*)?\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
