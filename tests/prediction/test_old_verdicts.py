"""Folders from before notes had codes still give a verdict, and count who was flagged."""

from pathlib import Path

import pytest

from prognome import load_results
from prognome.storage.old import formats_2_to_4
from prognome.text.notes import codes

STORED = Path(__file__).parents[1] / "storage"
FOLDERS = [
    path
    for name in ("prediction", "validat*", "recalibrated-*", "related", "trial-prediction")
    for path in sorted(STORED.glob(f"version-[234]/{name}/"))
]
TRAINED = "left out of every score and test, because they helped to train the model. A model"
RELATED = "had a relative, or a second record, among the training people"
UNCHECKED = "prognome could not check that all these people are new, because of this."


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_finding_is_the_one_that_was_printed(folder):
    result, page = load_results(folder), (folder / "report.html").read_text("utf-8")
    if folder.parent.name != "version-2":  # whose reports marked no finding on new people
        assert (result.verdict.finding == "supported") == ('class="verdict supported"' in page)
    assert result.verdict.headline.codes
    assert result.n_unusual == result.predictions["flag"].count()


@pytest.mark.parametrize(
    ("warning", "n_unusual", "not_new"),
    [
        ("2 of 40 people are flagged as far outside the training range", 2, {}),
        ("1 person is flagged as very unlike the training people", 1, {}),
        ("1,200 people are flagged as very unlike the training people", 1200, {}),
        (f"Of these 2,000 people, 1,005 were {TRAINED}", 0, {"trained_the_model": 1005}),
        (f"Everyone here {RELATED}, so accuracy was not scored.", 0, {"related_to_training": None}),
    ],
)
def test_people_are_counted_from_the_warnings(warning, n_unusual, not_new):
    rest = {"warnings": [warning], "notes": []}
    formats_2_to_4._code_prediction(rest)
    assert rest == {"warnings": [warning], "notes": [], "n_unusual": n_unusual, "not_new": not_new}


def test_the_sentences_that_a_verdict_depends_on_get_their_codes():
    rest = {
        "warnings": [
            f"{UNCHECKED} So nothing was scored, tested or recalibrated.",
            "These seem to be the people who trained the model, because their features agree.",
        ],
        "notes": [
            f"{UNCHECKED} The results rest on the statement that they are independent.",
            "prognome could not check that all these people are new, and anyone who helped",
        ],
    }
    formats_2_to_4._code_prediction(rest)
    assert codes(rest["warnings"]) == ["same_means_as_training"]
    assert codes(rest["notes"]) == ["assumed_independent"] * 2
