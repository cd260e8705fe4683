"""The methods text and the notes read correctly for every kind of study, and for counts of one."""

import re
from functools import cache

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import reports
from cohorts import cohort, quick, small_models
from lesion_cohorts import planted
from studies import IDS, REST, save_image, write_data, write_study

from prognome import (
    CPM,
    BatteryRidge,
    ChangeTarget,
    ClassTarget,
    Dataset,
    LatentTarget,
    MeasureTarget,
    RidgeCPM,
    StackedRidge,
    evaluate,
    load_study,
)
from prognome.data.features import Layout
from prognome.errors import counted
from prognome.imputers.catalogue import IMPUTERS, describe_imputer
from prognome.report.closing_sections import cited
from prognome.report.evaluation_page import evaluation_page, outcomes_page
from prognome.report.page import Details, SideBySide, Subheading
from prognome.report.prediction_page import prediction_page
from prognome.results.origin import Origin
from prognome.results.outcomes import Outcomes, joint_methods

FAULTS = (
    r"(?<![.,\w-])1 (people|were|have|are|lack|([a-z]+ ){0,2}[a-z]*(ant|tree|ion|ent|run)s)\b"
    r"|\b([2-9]|\d\d+) (person|was|has|participant)\b"
    r"|  |\.\.| [,.;]|\(\)|\bNone\b|\bnan\b|[{}]"
)
PRIVATE = r"\b(blocks?|forms? of|members?|stood out|targets?|gaps?|comparators?|battery|draws?)\b"
PRESENT_TENSE = r"(?<!that )(?<!examples )\b(is|are|has|have)\b(?! too small)"


def paragraphs(result):
    return joint_methods(result) if isinstance(result, Outcomes) else result.methods


def text_of(result):
    return " ".join(sentence for paragraph in paragraphs(result) for sentence in paragraph)


def assert_reads_well(result):
    text = text_of(result)
    for pattern in (FAULTS, PRIVATE, PRESENT_TENSE, r"\w_\w+ = |(?<!\w)'\w"):
        assert not re.search(pattern, text), (re.search(pattern, text), text)
    notes = [
        n for each in (result if isinstance(result, Outcomes) else [result]) for n in each.notes
    ]
    for sentence in [*(each for paragraph in paragraphs(result) for each in paragraph), *notes]:
        assert re.fullmatch(r"['A-Z\d].*[.]", sentence), sentence
        assert not re.search(FAULTS, sentence), sentence
    citations = set(re.findall(r"[A-Z][\w-]+(?: et al\.| and [A-Z]\w+)?, \d{4}", text))
    assert len(cited(text)) == len(citations)


def people(count):
    """A cohort in which so many people are excluded, and so many lack each thing."""
    rng = np.random.default_rng(count)
    data = cohort(40, nodes=10, missing=0, site=np.arange(40) % 2, family=np.arange(40) // 2)
    table = data.table.assign(age=rng.normal(size=40), iq=rng.normal(size=40))
    table["arm"], table["ill"] = rng.permutation(["drug", "sham"] * 20), table.post > 70
    for place, name in enumerate(["a", "b", "post", "age", "iq"]):
        table.loc[table.index[3 * place : 3 * place + count], name] = np.nan
    X = np.hstack([data.X, rng.normal(size=data.X.shape)])
    X[20 : 20 + count, 45:] = X[25 : 25 + count, 0] = np.nan
    excluded = dict.fromkeys(IDS[:count], "not in the table")
    return Dataset(X, table, dict.fromkeys(["rest", "film"], data.spaces["rest"]), excluded)


def run(count, target, models=None, imputers=None, **settings):
    design = quick(**{"folds": 2, "permutations": count, "lesions": False, **settings})
    data = people(count)
    if models == "clinical":
        models, data = None, Dataset(data.X[:, :0], data.table)
    return evaluate(models or StackedRidge(), data, target, imputers=imputers, design=design)


STUDIES = {
    "measure": lambda n: run(n, "a", repeats=n),
    "imputed": lambda n: run(n, MeasureTarget("a", ["b"]), CPM(), ["pca", "mean", "complete"]),
    "battery": lambda n: run(n, MeasureTarget("a", ["b"]), {"x": BatteryRidge(), "y": CPM()}),
    "latent": lambda n: run(n, LatentTarget(["a", "b", "c"]), RidgeCPM(), group="family"),
    "change": lambda n: run(n, ChangeTarget("pre", "post", adjust_baseline=False), CPM(0.05)),
    "response": lambda n: run(n, ChangeTarget("pre", "post", better="lower", responder=10)),
    "classes": lambda n: run(n, "ill", confounds=["age"], predictors=["iq"]),
    "sites": lambda n: run(n, "c", site="site", harmonise=True, lesions=True),
    "trial": lambda n: run(n, "a", arm="arm", control="sham", confounds=["age"]),
    "outcomes": lambda n: run(n, ["a", "c", "ill"]),
    "clinical": lambda n: run(n, "a", "clinical", predictors=["iq", "arm"]),
    "lesions": lambda n: evaluate(
        CPM(),
        planted(40),
        "score",
        design=quick(folds=2, permutations=n, lesions="network", intervals=n == 1),
    ),
}


@cache
def study(kind, count=1):
    return STUDIES[kind](count)


@pytest.mark.parametrize(
    ("kind", "count"), [*((kind, 1) for kind in STUDIES), ("measure", 2), ("classes", 2)]
)
def test_the_text_is_grammatical_and_in_a_papers_words(kind, count):
    assert_reads_well(study(kind, count))


@pytest.mark.parametrize("fault", ["1 were excluded", "1 permutations", "for 1 people", "2 was"])
def test_such_faults_would_be_found(fault):
    assert re.search(FAULTS, fault)


def test_nouns_and_verbs_follow_their_count():
    assert [counted(n, "new person", "has") for n in (0, 1, 1000)] == [
        "0 new people have",
        "1 new person has",
        "1,000 new people have",
    ]
    assert [counted(n, verb="lacks") for n in (1, 2)] == ["1 lacks", "2 lack"]


def test_every_model_and_imputer_reads_well_with_settings_of_one():
    ones = ("n_estimators", "n_selection_trees", "min_samples_leaf", "n_components")
    for each in [*small_models().values(), IMPUTERS["pca"](), IMPUTERS["missforest"]()]:
        each.set_params(**{key: 1 for key in ones if key in each.get_params()})
        if hasattr(each, "predict"):
            text = " ".join([each.describe(adjusted=True), *each.describe_further(Layout.whole(3))])
        else:
            text = describe_imputer(each)
        assert not re.search(f"{FAULTS}|{PRIVATE}", text), text
    assert "p ≤ 0.001, 0.01 or 0.05, or no selection" in RidgeCPM().describe(adjusted=False)


def test_several_outcomes_are_named_once_and_then_only_where_they_differ():
    text = text_of(study("outcomes"))
    assert "a (the primary outcome), c and ill." in text
    assert "For a, accuracy was evaluated in the 39 participants" in text
    assert "The outcome was" not in text
    assert text.endswith("seed 0.")


def test_mean_imputation_gets_no_note_for_giving_one_value():
    data, target = cohort(missing=0.3), MeasureTarget("a", ["pre"])
    result = evaluate(CPM(), data, target, imputers=["mean"], design=quick())
    assert "one value" not in " ".join(result.notes)


def from_files(folder, brain, participants=""):
    rest = "[analysis]\nfolds = 2\nrepeats = 1\npermutations = 0\nlearning_curve = false"
    result = load_study(write_study(folder, brain, participants, rest=rest)).evaluate()
    assert str(folder) not in text_of(result)
    return result


def test_criteria_and_exclusions_are_given_in_words(tmp_path):
    table, _ = write_data(tmp_path)
    table.assign(age=[17, 16, None, *[30] * 21], sex="F").to_csv(tmp_path / "people.csv")
    nodes = pd.DataFrame({"name": list("abcdefghij"), "network": ["visual", "motor"] * 5})
    nodes.to_csv(tmp_path / "maps" / "nodes.csv", index=False)
    rules = f"""include = ["age >= 18", "sex == 'F'"]\nexclude = ["{IDS[9]}"]"""
    result = from_files(tmp_path, f'{REST}\nnodes = "maps/nodes.csv"', rules)
    assert_reads_well(result)
    for words in (
        "eligible if age was at least 18 and sex was F.",
        "Of 24 participants, 4 were excluded: 2 because they did not meet the criterion for age, ",
        "1 because they had no value for age",
        "the regions of the table nodes.csv.",
        "2 networks (visual and motor)",
    ):
        assert words in text_of(result)


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        ('mask = "mask.nii.gz"', "within the mask image mask.nii.gz."),
        (
            'mask = { atlas = "atlas.nii.gz", labels = [1, 2, "Pons"] }',
            "3 regions of the atlas image atlas.nii.gz: Insula (labels 1 and 2) and Pons.",
        ),
        (
            "mask = { spheres = [[2, 4, 6]], radius = 4 }",
            "1 sphere of 4 mm radius, centred at (x, y, z) = (2, 4, 6) mm.",
        ),
        ("", "had data in at least half of the participants."),
    ],
)
def test_a_mask_is_named(tmp_path, mask, words):
    write_data(tmp_path)
    save_image(tmp_path / "atlas.nii.gz", np.arange(1, 5)[:, None, None] + np.zeros((4, 5, 6)))
    (tmp_path / "atlas.tsv").write_text("index\tname\n1\tInsula\n2\tInsula\n3\tPons\n4\tUncus\n")
    result = from_files(tmp_path, f'[brain.task]\nmaps = "maps/{{id}}_stat-t.nii.gz"\n{mask}')
    assert words in text_of(result)


def test_each_task_says_what_was_computed_for_it(tmp_path):
    table, rng = write_data(tmp_path)[0], np.random.default_rng(0)
    measures = pd.DataFrame(rng.normal(size=(24, 16))).add_prefix("r").add_suffix("_thickness")
    measures.assign(participant_id=table.participant_id).to_csv(tmp_path / "aparc.csv", index=False)
    for person in IDS:
        np.savetxt(tmp_path / f"{person}.txt", rng.normal(size=(20, 5)))
    brain = '[brain.rest]\ntimeseries = "{id}.txt"\nrows = "time"\ndrop = [1]\n'
    result = from_files(tmp_path, f'{brain}[brain.anatomy]\ntable = "aparc.csv"')
    assert_reads_well(result)
    for words in (
        "For rest, we removed region 1 from the connectomes. Connectomes were computed as the "
        "Pearson correlations",
        "Fisher z-transformed.",
        "For anatomy, the measures comprised 16 thickness measures; examples are r0_thickness",
        "from aparc.csv.",
    ):
        assert words in text_of(result)


def test_the_processing_of_bold_is_described(tmp_path):
    write_data(tmp_path)
    rng, affine = np.random.default_rng(0), np.diag([2.0, 2, 2, 1])
    save_image(tmp_path / "atlas.nii.gz", np.arange(1, 5)[:, None, None] + np.zeros((4, 5, 6)))
    nib.save(nib.Nifti1Image(rng.normal(size=(4, 5, 6, 40)), affine), tmp_path / f"{IDS[0]}.nii")
    confounds = pd.DataFrame(rng.normal(size=(40, 3)), columns=["trans_x", "csf", "dvars"])
    confounds.to_csv(tmp_path / "noise.tsv", sep="\t", index=False)
    (tmp_path / "events.tsv").write_text("onset\tduration\ttrial_type\n10\t20\tfaces\n")
    bold = 'bold = "{id}.nii"\nconfounds = "noise.tsv"\ntr = 2\nhigh_pass = 0.02\n'
    brain = f'[brain.rest]\n{bold}atlas = "atlas.nii.gz"\n'
    brain += f'[brain.task]\n{bold}events = "events.tsv"\ncontrast = "faces"\nsmoothing = 6\n'
    spaces = load_study(write_study(tmp_path, brain)).dataset.spaces
    series, maps = (" ".join(space.methods()) for space in spaces.values())
    assert "each region of the atlas image atlas.nii.gz" in series
    assert "detrended and high-pass filtered at 0.02 Hz" in series
    assert "regressed out head translations and the mean cerebrospinal fluid signal." in series
    assert ["smoothed" in series, "6 mm FWHM" in maps, "“faces”" in maps] == [False, True, True]


def headings(parts):
    for part in parts:
        if isinstance(part, Details | SideBySide):
            yield from headings(part.parts)
        if isinstance(part, Details | Subheading):
            yield next(iter(vars(part).values()))


@pytest.mark.parametrize(
    ("make_page", "make_result"),
    [
        (evaluation_page, reports.measure),
        (evaluation_page, reports.classes),
        (evaluation_page, lambda: study("sites")),
        (evaluation_page, lambda: study("trial")),
        (outcomes_page, lambda: study("outcomes")),
        (prediction_page, reports.validation),
    ],
)
def test_the_checklist_points_only_to_sections_that_are_shown(make_page, make_result):
    page = make_page(make_result(), Origin("Title"))
    shown = {section.heading: section.parts for section in page.sections if section.parts}
    answers = " ".join(row[2] for row in shown["Reporting checklist"][0].rows)
    named = set(re.findall("“(.*?)”", answers))
    assert "Methods" in named
    assert not re.search("[Ss]ee [^“]", answers)
    assert named <= {*shown, *headings(part for parts in shown.values() for part in parts)}


def test_two_outcomes_may_have_the_same_name_in_the_methods():
    data = cohort(missing=0, group=np.tile(["x", "y"], 30))
    targets = [ClassTarget("group", positive=name) for name in "xy"]
    text = text_of(evaluate(RidgeCPM(), data, targets, design=quick()))
    assert all(f"group was {name} (the positive class)" in text for name in "xy")
    assert "For group, we computed" not in text
