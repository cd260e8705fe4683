"""Take each real cohort from `init` to `check`, and answer the draft as its user would."""

import re

import pytest

from prognome import InputError, Runner, load_study
from prognome.cli import main
from prognome.study import check

pytestmark = pytest.mark.slow

# By folder: the people who are read, their features, and the outcome that is guessed.
COHORTS = {
    "connectomes/abide": (1035, 19900, "FIQ"),
    "connectomes/arc_aphasia": (92, 17766, "wab_aq"),
    "connectomes/cnp_ho110": (171, 5995, "vr1ir_totalraw"),
    "connectomes/epilepsy_surgery": (51, 6441, "ILAE_1"),
    "connectomes/pain_3site": (90, 7381, "mean_QST_pain_sensitivity"),
    "connectomes/pixar": (155, 2016, "ToM Booklet-Matched"),
    "maps/soop_stroke": (618, None, "nihss"),
    "maps/wager2008": (30, None, "reappraisal_success"),
    "tables/abide1_freesurfer": (1035, 191, "FIQ"),
    "tables/aomic_piop2": (226, 203, "raven_score"),
    "tables/cerebellar_training": (79, 19, "PAVG_A10_Post − PAVG_A10_Pre"),
    "tables/fcon1000_ixi": (1078, 217, "age"),
    "tables/ideas_epilepsy": (542, 269, "years_to_relapse"),
    "tables/ucsf_glioma": (495, 100, "survival_days"),  # three have extreme values
}


@pytest.fixture
def draft(shared_data, tmp_path, monkeypatch):
    monkeypatch.setattr(check, "estimate", lambda *_: None)  # timing a fit is slow, and no check

    def write(name):
        assert main(["init", str(shared_data / name), "--out", str(tmp_path / "study.toml")]) == 0
        return tmp_path / "study.toml"

    return write


def edit(path, old, new):
    path.write_text(re.sub(old, new, path.read_text("utf-8"), count=1, flags=re.M), "utf-8")


def checked(path):
    return check.check_study(study := load_study(path), Runner(1)).problem, study.dataset


@pytest.mark.parametrize("name", COHORTS)
def test_a_cohort_passes_the_check(draft, shared_data, name):
    path, atlas = draft(name), (shared_data / "maps/atlas/cerebra_dseg.nii.gz").as_posix()
    edit(path, "^# mask = .*", f'mask = {{ atlas = "{atlas}", labels = ["Putamen"] }}')
    edit(path, "^# quantities =", "quantities =")
    problem, dataset = checked(path)
    people, features, outcome = COHORTS[name]
    assert (len(dataset.ids), problem.target.label) == (people, outcome)
    assert features is None or dataset.X.shape[1] == features


@pytest.mark.parametrize(
    ("name", "cause", "shape"),
    [
        ("ms_dti", "that person has several rows", (382, 148)),
        ("paingen_placebo", "has 12 rows for P", (4687, 37)),
    ],
)
def test_several_rows_a_person_are_named_and_the_remedy_works(draft, name, cause, shape):
    path = draft(f"tables/{name}")
    assert "TO DO: The measures have several rows" in path.read_text("utf-8")
    with pytest.raises(InputError, match=f'{cause}.* id = "scan_id" and group = "participant_id"'):
        checked(path)
    edit(path, "^id = .*", 'id = "scan_id"\ngroup = "participant_id"')
    assert checked(path)[1].X.shape == shape


@pytest.mark.parametrize("name", ["connectomes/cnp", "tables/trials"])
def test_a_cohort_without_scans_is_asked_for_them(draft, name):
    path = draft(name)
    assert "TO DO: No scans" in path.read_text("utf-8")
    with pytest.raises(InputError, match=r"no \[brain.NAME\] section and no 'predictors'"):
        checked(path)
