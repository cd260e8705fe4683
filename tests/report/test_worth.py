"""The typical error, the decision curve, the flow diagram and the checklist."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from cohorts import quick, row
from matplotlib.figure import Figure
from response_chances import TARGET, trial

from prognome import ClassTarget, InputError, StackedRidge, evaluate, plotting
from prognome.report.evaluation_page import evaluation_page
from prognome.report.worth_sections import decision_curves
from prognome.results.origin import Origin
from prognome.results.trial import Trial
from prognome.text.notes import codes


@cache
def result(share=0.7):
    data = trial(150, share, "normal", 0)
    data.table["site"] = list("abc") * 50
    data.table.loc[:4, "post"], data.table.loc[5:6, "site"] = np.nan, None
    data = replace(data, excluded={"secret-1": "costs $5 and $6", "secret-2": "costs $5 and $6"})
    design = quick(folds=2, repeats=2, site="site", permutations=19, intervals=True)
    return evaluate({"ours": StackedRidge()}, data, TARGET, design=design)


def parts(result, heading):
    page = evaluation_page(result, Origin(""))
    return next(section.parts for section in page.sections if section.heading == heading)


def net_benefit(met, chance, threshold):
    chosen = chance >= threshold
    right, wrong = np.sum(chosen & (met == 1)), np.sum(chosen & (met == 0))
    return (right - wrong * threshold / (1 - threshold)) / len(met)


def test_the_typical_error_is_set_beside_the_best_comparators():
    ours = row(result(), "mae").value
    best = result().scores.query("metric == 'mae' and model != 'ours'").value.min()
    assert f"{ours:.2f} points of post on average, against {best:.2f}" in result().verdict.headline


def test_net_benefit_is_that_of_vickers_and_elkin():
    people, curve = result().predictions, result().decision_curve.query("event == 'response'")
    assert {"ours", "baseline-score", "everyone", "no one"} <= set(curve.strategy)
    for line in curve.itertuples():
        theirs = people[
            people.model == (line.strategy if line.strategy in set(people.model) else "ours")
        ]
        chance = {"everyone": 1 + 0 * theirs.fold, "no one": 0 * theirs.fold}
        chance = chance.get(line.strategy, theirs.chance_of_response)
        assert line.net_benefit == pytest.approx(
            net_benefit(theirs.responder, chance, line.threshold)
        )
    ax = plotting.plot_decision_curve(result(), ax=Figure().add_subplot())
    assert (
        ax.lines[0].get_ydata().tolist() == curve.query("strategy == 'ours'").net_benefit.tolist()
    )


def test_two_classes_get_a_decision_curve_and_a_plain_score_does_not():
    data = trial(60, 0.7, "normal", 0)
    data.table["well"] = data.table.post < 12
    found = evaluate({"ours": StackedRidge()}, data, ClassTarget("well"), design=quick())
    people, first = found.predictions.query("model == 'ours'"), found.decision_curve.iloc[15]
    assert first.net_benefit == pytest.approx(net_benefit(people.observed, people.predicted, 0.3))
    plain = evaluate(StackedRidge(), data, "post", design=quick())
    with pytest.raises(InputError, match="no decision curve"):
        plotting.plot_decision_curve(plain, ax=Figure().add_subplot())


def test_a_benefit_is_claimed_for_signal_and_not_for_noise():
    assert codes(parts(result(), "Decision curve"))[0] == "thresholds_win"
    assert codes(parts(result(0), "Decision curve"))[0] == "no_threshold_wins"


@pytest.mark.parametrize("is_prognostic", [True, False])
def test_a_trials_decision_curve_rests_on_the_test_of_prognosis(is_prognostic):
    yes, no = result().verdict, result(0).verdict
    prognosis, benefit = (yes, no) if is_prognostic else (no, yes)
    found = replace(result(), verdict=benefit, trial=Trial("placebo", "drug", prognosis))
    section = decision_curves(found)
    assert (codes(section.parts)[0] == "thresholds_win") == is_prognostic
    assert "does not say whom to treat" in section.explanation


def test_the_flow_adds_up_and_names_nobody():
    ax = plotting.plot_flow(result(), ax=Figure().add_subplot())
    text = "\n".join(each.get_text() for each in ax.texts)
    responders = result().predictions.query("model == 'ours' and repeat == 1").responder.sum()
    for line in ("Found: 152", "Excluded: 4", "Included: 148", "Not tested: 5", "Tested: 143"):
        assert line in text
    assert f"Response: {responders:.0f}" in text
    assert r"costs \$5 and \$6 (2)" in text
    assert "secret" not in text


def test_the_checklist_answers_for_sites_from_the_run():
    answers = {line[0]: line[2] for line in parts(result(), "Reporting checklist")[0].rows}
    errors = result().subgroups.query("model == 'ours' and metric == 'mae'").value
    assert f"from {errors.min():.3f} to {errors.max():.3f}" in answers["23b"]
    assert "site had its own mean" in answers["12d"]
    assert answers["3c"] == answers["18b"] == answers["18d"] == ""
