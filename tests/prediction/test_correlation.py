from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, dataset, quick
from scipy import stats
from studies import REST, write_data, write_study

from prognome import (
    Design,
    InputError,
    MeasureTarget,
    RidgeCPM,
    evaluate,
    load_new_people,
    load_results,
    predict,
    save_model,
    train,
)
from prognome.cli import main
from prognome.report.prediction_page import headlines
from prognome.text.notes import codes


def people(n, seed, **columns):
    """The score rests on age and on a trait, and the scans show both."""
    rng = np.random.default_rng(seed)
    trait, age = rng.normal(size=(2, n))
    X = rng.normal(size=(n, 20)) + np.outer(trait, np.arange(20) < 8)
    X[:, 4:12] += age[:, None]
    data = dataset(X, trait=trait, age=age, score=100 + 10 * trait + 20 * age, **columns)
    return replace(data, table=data.table.set_axis([f"P{1000 * seed + i}" for i in range(n)]))


@cache
def model(*confounds):
    design = quick(confounds=list(confounds))
    return train(evaluate(RidgeCPM(), people(80, 0), MeasureTarget("score"), design=design))


def with_columns(data, **columns):
    return replace(data, table=data.table.drop(columns="score").assign(**columns))


def test_the_partial_correlation_and_its_p_are_those_of_least_squares():
    rng, new = np.random.default_rng(0), people(150, 1, site=np.resize(list("xyz"), 150))
    other = -0.2 * new.table.trait + new.table.age + (new.table.site == "x") + rng.normal(size=150)
    design = Design(site="site", permutations=999)
    result = predict(model("age"), with_columns(new, other=other), related="other", design=design)
    (row,) = result.correlations.itertuples()
    terms = np.column_stack([pd.get_dummies(new.table.site), new.table.age]).astype(float)
    pair = np.column_stack(
        [other, model("age").predict(new) - model("age").covariates.predict(new)]
    )
    r = np.corrcoef((pair - terms @ np.linalg.lstsq(terms, pair)[0]).T)[0, 1]
    assert (row.given, row.people, row.r) == ("site, age", 150, pytest.approx(r))
    p = 2 * stats.t.sf(abs(r) * np.sqrt(145 / (1 - r**2)), 145)
    assert row.p == pytest.approx(p, abs=3 * np.sqrt(p / 999) + 0.001)
    fisher = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / 12)
    assert [row.low, row.high] == pytest.approx(fisher, abs=0.03)
    assert result.scores.empty


@pytest.mark.parametrize("cause", ["covariate", "confound", "site", "family"])
def test_what_only_a_covariate_a_site_or_a_family_shares_is_not_the_images(cause):
    """Each of these would give p < .05 in most sets, were it not held constant."""
    keys = {"confound": {"confounds": ["age"]}, "site": {"site": "unit"}}
    design = Design(**keys.get(cause, {"group": "unit"} if cause == "family" else {}))
    fitted, found = model("age") if cause == "covariate" else model(), []
    for seed in range(24):
        rng, unit = np.random.default_rng(100 + seed), np.arange(96) // 12
        new = people(96, 200 + seed, unit=unit)
        shared = new.table.age.to_numpy()
        if cause in ("site", "family"):
            shared = rng.normal(size=8)[unit]
            new = replace(new, X=new.X + 3 * rng.normal(size=(8, 1))[unit])
        new = with_columns(new, other=3 * shared + rng.normal(size=96))
        result = predict(fitted, new, related="other", design=replace(design, permutations=19))
        naive = stats.pearsonr(new.table.other, result.predictions.predicted).pvalue
        found.append([result.correlations.p[0], naive])
    ours, naive = (np.array(found) <= 0.05).sum(axis=0)
    assert ours <= 4 < 10 <= naive


def test_a_p_stands_only_beside_the_correlation_that_it_tests():
    new, design = people(60, 1), Design(permutations=99)
    result = predict(model(), new, design=design)
    (row,) = result.scores.dropna(subset="p").itertuples()
    tested = result.correlations.iloc[0]
    assert (row.metric, row.low, row.high, row.p) == ("r", tested.low, tested.high, 0.01)
    # Age carries the r of the whole prediction, while the images point the wrong way.
    new.table["score"] = 100 - 10 * new.table.trait + 20 * new.table.age
    result = predict(model("age"), new, design=design)
    assert result.scores.p.isna().all()
    assert (result.correlations.high[0] < 0, result.correlations.p[0]) == (True, 0.01)


@pytest.mark.parametrize("permutations", [19, 50, 199])
def test_each_p_agrees_with_its_interval(permutations):
    new, rng = people(30, 1), np.random.default_rng(0)
    measures = {f"m{k}": 0.6 * new.table.trait + rng.standard_t(4, 30) for k in range(24)}
    design = Design(permutations=permutations, accept_extremes=list(measures))
    new = with_columns(new, **measures)
    table = predict(model("age"), new, related=list(measures), design=design).correlations
    assert (table.p <= 0.05).tolist() == ((table.low > 0) | (table.high < 0)).tolist()
    assert 0 < (table.p <= 0.05).sum() < 24


def test_several_measures_with_gaps_and_classes_are_corrected_together():
    new = people(60, 1)
    noise = {f"n{k}": each for k, each in enumerate(np.random.default_rng(0).normal(size=(4, 60)))}
    group = pd.Series(np.where(new.table.trait > 0, "patient", "control"), new.table.index)
    new = with_columns(new, group=group[10:], **noise)
    design = Design(permutations=99)
    table = predict(model("age"), new, related=["group", *noise], design=design).correlations
    assert table.iloc[0][["measure", "people", "p"]].tolist() == ["group = patient", 50, 0.01]
    assert (table.p_familywise >= table.p).all()
    assert table.p_familywise[1:].min() > 2 * table.p[1:].min()


def test_too_few_people_stop_a_related_test_but_not_a_validation():
    result = predict(model(), people(4, 1))
    assert (len(result.scores) > 0, result.correlations.empty) == (True, True)
    assert codes(result.notes[-1:]) == ["correlation_untested"]
    assert "Only 4 people" in result.notes[-1]
    with pytest.raises(InputError, match="too few to hold site, age constant"):
        few = people(8, 1, site=np.arange(8) // 2)
        predict(model("age"), few, related="trait", design=Design(site="site"))


@pytest.fixture
def run(tmp_path):
    table, edges = write_data(tmp_path)
    table.assign(iq=table.score, lower=table.score - 20).to_csv(tmp_path / "new.csv", index=False)
    data = replace(
        cohort(24, 10), X=edges + np.random.default_rng(1).normal(0, 0.5, 45), table=table
    )
    fitted = train(evaluate(RidgeCPM(), data, MeasureTarget("score"), design=quick()))
    fitted = replace(fitted, known_people=None)  # its own people, shifted, stand in for new ones
    save_model(fitted, tmp_path / "model.npz")
    pd.read_csv(tmp_path / "new.csv").drop(columns="score").to_csv(
        tmp_path / "new.csv", index=False
    )

    def run(target, participants="", command=False):
        rest = "[analysis]\npermutations = 99"
        participants += "\nindependent = true"
        study = write_study(tmp_path, REST, participants, target, rest, '"new.csv"')
        if not command:
            return load_new_people(study, fitted).predict(fitted)
        out = ["--out", str(tmp_path / "out")]
        return main([command[0], *(str(tmp_path / name) for name in command[1:]), str(study), *out])

    return run


def test_a_related_measure_is_not_headed_as_a_validation(run, tmp_path, capsys):
    assert run('related = "other"', command=["predict", "model.npz"]) == 0
    assert "other rises with the prediction of score from the images" in capsys.readouterr().out
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "<h1>Test of related measures" in page
    assert "<h1>Validation" not in page
    assert load_results(tmp_path / "out").correlations.p.tolist() == [0.01]
    assert run('related = "other"', command=["run"]) == 2
    assert "'related' is for 'prognome predict'" in capsys.readouterr().err
    with pytest.raises(InputError, match="Did you mean 'other'"):
        run('related = "others"')
    held = run('related = "other"', 'confounds = ["iq"]').correlations.iloc[0]
    assert (held.given, abs(held.r) < 0.5) == ("iq", True)


def test_another_scale_in_the_outcomes_place_is_tested_as_related(run):
    result = run('measure = "other"')
    assert result.scores.empty
    assert "observed" not in result.predictions
    assert 'write related = "other"' in result.warnings[0]
    pd.testing.assert_frame_equal(result.correlations, run('related = "other"').correlations)
    assert run('measure = "other"', 'accept_extremes = ["other"]').scores.value[0] < -100
    lower = run('measure = "lower"')
    assert "hold only if lower is the model's own outcome" in lower.warnings[0]
    assert codes([lower.verdict.headline]) == ["stand_in_unlike"]
    assert "lower" in headlines(lower)[0]
    assert "validation" not in headlines(lower)[0]
    same = run('measure = "iq"', 'confounds = ["absent"]')
    assert same.scores.value[0] > 0.8
    assert not any("related" in warning for warning in same.warnings)
