"""A report leads with its result, says each thing once, and leaves out what does not apply."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import reports
from cohorts import cohort, quick
from matplotlib.figure import Figure
from sklearn.metrics import r2_score

from prognome import BatteryRidge, MeasureTarget, RidgeCPM, evaluate, plotting
from prognome.report.accuracy_sections import score_table, with_each_test
from prognome.report.evaluation_page import evaluation_page
from prognome.report.trial_page import effects_table
from prognome.results.origin import Origin
from prognome.text.notes import codes
from prognome.text.numbers import p_value, rounded_alike, stated_p


def test_the_finding_gives_the_error_in_the_outcomes_units():
    result = reports.measure()
    errors = result.scores.query("metric == 'mae' and imputer == 'pca'").set_index("model").value
    ours, theirs = re.search(
        r"off by (\S+) on average, in the units of a, against (\S+) for the mean alone",
        result.verdict.headline,
    ).groups()
    assert [float(ours), float(theirs)] == pytest.approx(errors[["RidgeCPM", "mean"]], rel=0.01)


def test_the_predictions_come_before_any_table_and_the_checks_are_folded():
    page = evaluation_page(reports.measure(), Origin("title"))
    text = page.html()
    assert page.pictures[0].name == "predictions"
    assert text.index("<img") < text.index("<table") < text.index("<details id")
    folded = {each.heading for each in page.sections if each.parts and each.is_folded}
    assert {"Calibration", "Accuracy by group", "Learning curve", "Reporting checklist"} <= folded
    assert not {"Accuracy", "Notes", "Methods"} & folded
    assert len({picture.name for picture in page.pictures}) == len(page.pictures)


def test_imputers_are_named_only_where_they_change_a_row():
    target, imputers = MeasureTarget("a", ["b", "c"]), ["pca", "complete", "missforest"]
    whole = evaluate(RidgeCPM(), cohort(missing=0), target, imputers=imputers, design=quick())
    table = score_table(whole)
    assert "Imputer" not in table.header
    assert [row[0] for row in table.rows] == ["RidgeCPM", "Mean alone"]

    design = quick(permutations=3, permute="primary")
    gapped = evaluate(BatteryRidge(), cohort(), target, imputers=imputers, design=design)
    assert [row[:2] for row in score_table(gapped).rows] == [
        ["BatteryRidge", "pca, missforest"],
        ["BatteryRidge", "complete"],
        ["Mean alone", ""],
    ]


def test_each_quantity_has_one_name():
    result = reports.change()
    text = html.unescape(evaluation_page(result, Origin("title")).html())
    assert not re.search("R² added|[Ll]ead in R²", text)
    scores = result.scores[result.scores.model == "rf-bs-bc"].set_index("metric").value
    each_test, plain = with_each_test(result), score_table(result, ["mse"])
    assert (each_test.header[1], plain.header[1]) == ("Normalised MSE ± SD", "MSE")
    assert float(each_test.rows[0][1].split()[0]) == pytest.approx(
        scores["mse_normalised"], abs=1e-3
    )
    assert float(plain.rows[0][1]) == pytest.approx(scores["mse"], rel=0.01)


def test_figures_read_as_in_a_paper():
    assert [p_value(p) for p in (1 / 1000, 0.00099, 0.0456789, None)] == [
        "0.001",
        "< 0.001",
        "0.0457",
        "",
    ]
    assert [stated_p(3e-5), stated_p(0.02)] == ["p < 0.001", "p = 0.02"]
    assert rounded_alike(0.649, -0.0001, 1.304) == ["0.649", "0.000", "1.304"]
    assert rounded_alike(12345.6, 9000.4, 15000.5) == ["12,346", "9,000", "15,000"]


@pytest.mark.parametrize(
    ("value", "low", "high", "p", "shown"),
    [
        (-206, -401, -12, 0.95, "cannot be estimated"),
        (12, 2, 22, 0.01, "12.0 [2.0, 22.0]"),
        (0.2, -1.8, 2.2, 0.4, "0.20 [-1.80, 2.20]"),
    ],
)
def test_a_benefit_slope_that_divides_by_almost_nothing_is_not_shown(value, low, high, p, shown):
    slope = {"quantity": "benefit_slope", "value": value, "low": low, "high": high, "p": p}
    result = replace(reports.measure(), effects=pd.DataFrame([slope]))
    assert effects_table(result).rows[0][1] == shown


def test_the_scatter_shows_the_repeat_that_is_nearest_to_the_reported_accuracy():
    result = evaluate(RidgeCPM(), cohort(missing=0), MeasureTarget("a"), design=quick(repeats=5))
    r2 = result.repeats.query("model == 'RidgeCPM' and metric == 'r2'").value.to_numpy()
    nearest = r2[np.abs(r2 - r2.mean()).argmin()]
    assert nearest != r2[0]
    dots = plotting.plot_predictions(result, ax=Figure().add_subplot()).collections[0]
    assert r2_score(*dots.get_offsets().T) == pytest.approx(nearest)


def test_outcomes_that_could_explain_each_other_are_named_and_compared_where_one_is_missing():
    data = cohort(80, missing=0)
    data.table.loc[data.table.a > data.table.a.quantile(0.75), "b"] = np.nan
    result = evaluate(RidgeCPM(), data, ["a", "b"], design=quick(permutations=59))
    unadjusted, related = result.remarks
    assert codes([unadjusted, related]) == ["unadjusted", "outcomes_closely_related"]
    assert f"a and b (r = {data.table.a.corr(data.table.b):.2f})" in related
    assert result["b"].gaps.set_index("trait").q["a"] < 0.001
