"""The example studies on the real data, with fewer repeats and permutations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import ROOT, quick, row
from studies import write_study

from prognome import (
    Dataset,
    InputError,
    LatentTarget,
    MeasureTarget,
    RidgeCPM,
    evaluate,
    load_study,
)

pytestmark = pytest.mark.slow

pytestmark = pytest.mark.usefixtures("shared_data")


def example(name, design=None):
    study = load_study(ROOT / "examples" / f"{name}.toml")
    return replace(study, plan=replace(study.plan, design=design or study.plan.design))


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.toml")), ids=lambda path: path.stem
)
def test_every_example_loads(path):
    assert len(load_study(path).dataset.ids) in (30, 155, 272, 476, 1035)


@pytest.mark.slow
def test_abide_age():
    result = example("abide-age", quick(folds=10)).evaluate()
    assert result.predictions.participant_id.nunique() == 1035
    assert row(result).value >= 0.55
    assert "UM_1_0050279 and UM_1_0050286" in " ".join(result.notes)
    assert "are missing in 46 people" in " ".join(result.notes)


@pytest.mark.slow
def test_abide_site_alone_explains_half_of_age():
    result = example("abide-age-confounds", quick(confounds=["site"])).evaluate()
    assert row(result, model="confounds").value == pytest.approx(0.49, abs=0.02)
    assert 0.05 < row(result, "r2_added").value < 0.3


@pytest.mark.parametrize(("name", "tested"), [("abide-verbal-iq", 856), ("abide-latent-iq", 1014)])
@pytest.mark.slow
def test_abide_iq_compares_four_imputers(name, tested):
    result = example(name, quick(folds=3)).evaluate()
    assert result.predictions.participant_id.nunique() == tested
    r2 = result.scores.query("model == 'ridge-cpm' and metric == 'r2'")
    assert r2.imputer.tolist() == ["pca", "complete", "mean", "missforest"]
    assert r2.value.between(0, 0.15).all()


def test_wager_gives_the_six_methods_and_no_sign_of_a_leak():
    result = example("wager", quick(folds="leave-one-out")).evaluate()
    assert result.problem.dataset.X.shape == (30, 954)
    for model in ("rf-bs-bc", "rf", "svm", "rf-rf", "rf-b", "rf-bs"):
        assert 0.05 < row(result, "r", model).value < 0.45
        assert row(result, "r2", model).value < 0.15
    assert row(result, "r2", "svm").value == pytest.approx(-0.23, abs=0.03)


def test_abides_untouched_phenotype_file(tmp_path, shared_data):
    abide = shared_data / "connectomes" / "abide"

    def load(settings):
        brain, table = (
            f"[brain.rest]\nconnectomes = '{abide}/connectomes_cc200.npz'",
            abide / "Phenotypic_V1_0b_preprocessed1.csv",
        )
        return load_study(
            write_study(
                tmp_path,
                brain,
                f'id = "FILE_ID"\n{settings}',
                'measure = "VIQ"',
                table=f"'{table}'",
            )
        )

    with pytest.raises(InputError, match=r"missing = \[-9999\]"):
        load("")
    assert load("missing = [-9999]").dataset.table.VIQ.count() == 856


@pytest.mark.parametrize(
    "target",
    [
        MeasureTarget("ToM Booklet-Matched", ["Age"]),
        LatentTarget(["ToM Booklet-Matched", "FB_Composite"], ["Age"]),
    ],
)
def test_pixars_adults_who_have_only_an_age_do_no_harm(shared_data, target):
    folder = shared_data / "connectomes" / "pixar"
    table = pd.read_csv(folder / "participants.tsv", sep="\t")
    people = Dataset(np.load(folder / "connectomes_basc64.npz")["edges"], table)
    people = replace(people, roles={"quantities": ["FB_Composite"]})
    result = evaluate(RidgeCPM(), people, target, design=quick(folds=10, repeats=5))
    assert row(result).value == pytest.approx(0.37, abs=0.04)
    assert row(result, model="mean").value == pytest.approx(0, abs=0.03)
    design = quick(folds=10, confounds=["Age"])
    adjusted = evaluate(RidgeCPM(), people, target, imputers=["pca", "complete"], design=design)
    assert row(adjusted).value == pytest.approx(row(adjusted, imputer="complete").value, abs=0.03)
