"""The description of the sample is right, and gives away no one or two people."""

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick
from numpy.testing import assert_allclose
from scipy import stats
from studies import write_data, write_study

from prognome import ChangeTarget, RidgeCPM, evaluate, load_results
from prognome.cli import main
from prognome.report import cohort_sections
from prognome.tables.sample import OTHERS, describe_sample, sample_table

RNG = np.random.default_rng(0)
COLUMNS = {
    "site": np.repeat(["north", "south", "west"], 30),
    "sex": np.resize(["F", "M"], 90),
    "motion": RNG.gamma(2, 0.05, 90),
    "secret": "never-shown",
}


def test_the_figures_are_those_of_the_people_tested():
    data, design = cohort(90, **COLUMNS), quick(site="site", confounds=["motion", "sex"])
    result = evaluate(RidgeCPM(), data, "a", design=design)
    people, table = data.table.dropna(subset="a"), result.sample
    assert table["variable"].unique().tolist() == ["a", "site", "motion", "sex"]
    rows = table.query("variable == 'motion'")[["people", "mean", "sd"]]
    assert_allclose(rows.iloc[0], people["motion"].agg(["size", "mean", "std"]))
    assert_allclose(rows[1:], people.groupby("site")["motion"].agg(["size", "mean", "std"]))
    by_site = table.query("variable == 'sex' and by == 'site'")
    assert_allclose(by_site["people"], pd.crosstab(people.site, people.sex).to_numpy().ravel())
    assert_allclose(by_site.groupby("group")["percent"].sum(), 100)
    by_sex = describe_sample(result.problem, ["sex"]).query("by == 'sex' and variable == 'a'")
    assert_allclose(by_sex["mean"], people.groupby("sex")["a"].mean())
    first = cohort_sections.sample(result).parts[0]
    assert first.rows[0] == ["a", f"{people.a.mean():.3g} ({people.a.std():.3g})"]


def test_a_change_is_described_with_both_of_its_scores():
    data = cohort(40)
    result = evaluate(RidgeCPM(), data, ChangeTarget("pre", "post"), design=quick())
    post, pre = data.table[["post", "pre"]].mean()
    assert_allclose(result.sample["mean"], [post - pre, post, pre])
    assert set(result.confounds["variable"]) == {"pre"}


@pytest.mark.parametrize("seed", range(25))
def test_no_tiny_group_is_shown_or_left_over(seed):
    rng = np.random.default_rng(seed)
    columns = {
        name: pd.Series(rng.choice(list("abcde"), 50, p=rng.dirichlet([1] * 5)), dtype="category")
        for name in ("site", "hand")
    }
    columns["age"] = pd.Series(rng.normal(size=50)).where(rng.random(50) < 0.4)
    table = sample_table(columns, ["site"]).fillna({"level": ""})
    assert table["group_size"].min() >= 3
    assert not table["people"].isin([1, 2]).any()
    counts = table.groupby(["variable", "level", "by"])["people"].sum().unstack()
    assert not (counts["everyone"] - counts.get("site", 0)).isin([1, 2]).any()


def test_a_rare_level_is_joined_with_the_next_rarest():
    hand = pd.Series(["right"] * 20 + ["left"] * 5 + ["both"], dtype="category")
    table = sample_table({"hand": hand})
    assert table.set_index("level")["people"].to_dict() == {"right": 20, OTHERS: 6}


def test_motion_that_drives_the_images_shows_in_the_right_columns():
    data = cohort(90, missing=0, **COLUMNS)
    data.table["motion"] = 1e-4 * (data.table.a + 0.5 * RNG.normal(size=90))
    design = quick(confounds=["motion"], subgroups=["sex", "site"], intervals=True)
    result = evaluate(RidgeCPM(), data, "a", design=design)
    found, people = result.confounds.set_index(["variable", "against"]), data.table
    predicted = result.predictions.query("model == 'RidgeCPM'")["predicted"]
    reference = stats.pearsonr(people.motion, people.a)
    assert found.value["motion", "outcome"] == pytest.approx(reference.statistic)
    assert_allclose(
        found.loc[("motion", "outcome"), ["low", "high"]].astype(float),
        reference.confidence_interval(),
        atol=0.03,
    )
    assert found.value["motion", "prediction"] == pytest.approx(
        stats.pearsonr(people.motion, predicted).statistic
    )
    assert found.low["motion", "brain_alone"] > 0.5 > 0.25 > abs(found.value["motion", "added"])
    assert found.level["sex", "outcome"] == "M"
    assert found.value["sex", "outcome"] == pytest.approx(
        stats.pointbiserialr(people.sex == "M", people.a).statistic
    )
    assert found.statistic["site", "outcome"] == "eta"


def test_eta_is_that_of_an_analysis_of_variance():
    data = cohort(90, missing=0, **COLUMNS)
    data.table["a"] += np.repeat([0, 1, 3], 30)
    found = evaluate(RidgeCPM(), data, "a", design=quick(site="site")).confounds
    f = stats.f_oneway(*data.table.a.to_numpy().reshape(3, 30)).statistic
    assert found["value"][0] ** 2 == pytest.approx((f - 1) / (f + 87 / 2))


def test_the_tables_are_saved_and_reported_for_mixed_outcomes(tmp_path):
    table, _ = write_data(tmp_path)
    table["group"] = np.where(table["score"] > table["score"].median(), 2, 1)
    table.assign(age=RNG.normal(12, 2, 24)).to_csv(tmp_path / "people.csv", index=False)
    study = write_study(tmp_path, "", 'confounds = ["age"]', 'measure = ["other", "group"]')
    study.write_text(
        study.read_text() + 'intervals = false\n[brain.rest]\nconnectomes = "edges.npz"'
    )
    assert main(["run", str(study), "--out", str(tmp_path / "out"), "--jobs", "1"]) == 0
    result = load_results(tmp_path / "out")
    assert result["other"].roc.empty
    assert result["group"].confusion["observed"].tolist()[:4] == ["2", "2", "1", "1"]
    assert result["group"].sample["group"].unique().tolist() == ["everyone", "1", "2"]
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    for words in (
        "The sample",
        "By group",
        "Confounds",
        "Classified as 2",
        "AUC, with the covariates",
    ):
        assert words in page
