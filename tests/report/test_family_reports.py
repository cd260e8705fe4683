"""The reports, figures and files of several classes, and of a time to an event."""

import base64
import fnmatch
import html
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from prognome import (
    CPM,
    Dataset,
    Design,
    InputError,
    RidgeCPM,
    SurvivalTarget,
    evaluate,
    load_results,
    plotting,
    predict,
    train,
    write_report,
)
from prognome.cli import main
from prognome.data.spaces import EdgeSpace
from prognome.plotting.predictions import figures_of
from prognome.report.catalogue import text_of
from prognome.report.each_person import patient_page, table
from prognome.report.evaluation_page import evaluation_page
from prognome.report.prediction_page import person_lines, prediction_page
from prognome.results.classes import explained, pairs_shown
from prognome.results.outcomes import Outcomes
from prognome.results.times import bands_of_risks, risk_groups, share_by
from prognome.storage.brain_files import brain_files, patterns
from prognome.text.notes import codes

# Only this class differs from the others. Its name is neither mathematics, HTML nor a path.
EASY = "_$a^$ <b>/"
TIME = SurvivalTarget("days", "died", horizon=100)


def cohort(seed, n=120):
    random = np.random.default_rng(seed)
    X, age = random.normal(size=(n, 28)), random.normal(size=n)
    dx = random.permutation(np.resize(["AD", "FTD", "AD", "FTD", EASY], n))
    X[:, :4] += 2 * (dx == EASY)[:, None]
    X[:, 10:14] += (frailty := random.normal(size=n))[:, None]
    due, seen = random.exponential(200, n) / np.exp(1.5 * frailty + age), random.uniform(0, 700, n)
    columns = {"days": np.fmin(due, seen).round(), "died": 1 * (due < seen), "dx": dx, "age": age}
    people = pd.DataFrame(columns, [f"s{seed}-{i}" for i in range(n)])
    return Dataset(X, people.assign(site=np.resize(["x", "y"], n)), {"rest": EdgeSpace(8)})


@cache
def result(target):
    design = Design(folds=3, repeats=1, permutations=99, confounds=["age"], site="site")
    design = replace(design, learning_curve=False)
    return evaluate({"ridge": RidgeCPM(), "cpm": CPM()}, cohort(0), target, design=design)


@cache
def model(target):
    return train(result(target))


def new(target, **columns):
    people = cohort(1)
    people = replace(people, table=people.table.assign(**columns))
    return predict(model(target), people, independent=True, subgroups=["site"])


def drawn(plot, *given, **named):
    ax = plot(*given, ax=Figure().add_subplot(), **named)
    ax.figure.draw_without_rendering()
    return ax


def words(page):
    return html.unescape(re.sub("<[^>]*>", " ", page.html()))


def contents(path):
    """A report's text, and that in its pictures. Their points are stored to ten digits."""
    parts = re.split(r'(?<=svg\+xml;base64,)([^"]*)', path.read_text("utf-8"))
    pictures = (base64.b64decode(each).decode() for each in parts[1::2])
    return parts[::2], [re.findall(">([^<]*)</text>", each) for each in pictures]


def test_the_table_of_pairs_agrees_with_the_verdict():
    found = result("dx")
    assert found.verdict.qualifier == "in part"
    assert found.target.family.qualify(pairs_shown(found))[0] in found.verdict.headline
    (pairs,) = text_of(found).findings()[0].parts
    rows = {frozenset(row[:2]): dict(zip(pairs.header, row, strict=True)) for row in pairs.rows}
    assert {pair for pair, row in rows.items() if row["Told apart"] == "yes"} == {
        frozenset((EASY, other)) for other in ("AD", "FTD")
    }
    name, row = f"auc (AD vs {EASY})", rows[frozenset(("AD", EASY))]
    values = found.scores.set_index(["model", "metric"])["value"]
    assert row["AUC"].startswith(f"{values['ridge', name]:.3f} [")
    assert row["AUC: confounds alone"].startswith(f"{values['confounds', name]:.3f} [")
    tests = found.of_main(found.significance).set_index("metric")
    assert float(row["Corrected p"]) == pytest.approx(tests.loc[name, "p_familywise"])


def test_a_class_is_text_in_the_page_and_safe_in_file_names():
    found = result("dx")
    page = evaluation_page(found, found.origin)
    assert "<b>" not in page.html()
    names = [picture.name for picture in page.pictures]
    assert len(set(names)) == len(names)
    assert page.overview[1].name.startswith("task-rest_class-ab_")
    files = brain_files(found)
    assert "task-rest_model-ridge_class-ab_positive_edges.csv" in files
    assert len(files) == 2 * 3 * 3
    known = patterns(["rest"], ["ridge", "cpm"])
    assert all(any(fnmatch.fnmatch(name, each) for each in known) for name in files)


def test_each_class_has_its_patterns_and_the_best_is_drawn():
    found = result("dx")
    assert explained(found)[0] == (f"ridge ({EASY})", EASY)
    edges = found.feature_tables()["edges"]
    assert list(edges)[:3] == ["model", "class", "task"]
    assert edges.groupby(["model", "class"]).size().tolist() == [28] * 6
    for given, key in ((None, f"ridge ({EASY})"), ("cpm", f"cpm ({EASY})"), ("cpm (AD)",) * 2):
        shown = drawn(plotting.plot_edge_matrix, found, model=given).images[0].get_array()
        assert shown[0, 1] == pytest.approx(found.importance[key].pattern[0])
    assert "class" not in result(TIME).feature_tables()["edges"]


def test_the_curves_and_the_confusion_matrix_show_the_tables():
    found = result("dx")
    ax, values = drawn(plotting.plot_roc, found), found.of_main(found.scores).set_index("metric")
    shown = [float(text.get_text()[-4:]) for text in ax.get_legend().get_texts()]
    ends = found.target.family.endings
    assert shown == [round(values["value"][f"auc{end}"], 2) for end in ends]
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 4
    counts = [float(text.get_text()) for text in drawn(plotting.plot_predictions, found).texts]
    assert counts == pytest.approx(found.confusion["people"][:9].tolist(), abs=0.06)
    assert len(drawn(plotting.plot_calibration, found).get_legend().get_texts()) == 3
    with pytest.raises(InputError, match="no class 'PD'"):
        drawn(plotting.plot_chances, found, "PD")
    with pytest.raises(InputError, match="time to an event"):
        drawn(plotting.plot_survival, found)


def test_a_finding_in_part_is_never_given_as_a_whole_one():
    validation = new("dx")
    assert (validation.verdict.finding, validation.verdict.qualifier) == ("supported", "in part")
    assert "some_pairs_apart" in validation.verdict.headline.codes
    page = patient_page(validation)
    assert codes(page.lead) == ["only_some_classes"]
    assert "study_showed_part" in codes(page.sections[1].parts)
    both = Outcomes((result("dx"), result(TIME)))
    assert both.headline.codes == ("outcomes_predicted", "outcomes_in_part")
    assert both.summary["qualifier"].tolist() == ["in part", ""]


def test_a_patient_gets_every_class_and_those_that_are_possible():
    found = new("dx")
    row, lines = found.predictions.iloc[0], dict(person_lines(found))
    assert {f"Chance of {name}" for name in ("AD", "FTD", EASY)} < set(lines)
    assert lines["Cannot be ruled out"] == row["possible"]
    chances = row.filter(like="probability_").tolist()
    assert drawn(plotting.plot_patient, found).lines[1].get_xdata().tolist() == chances
    assert table(found, 1).rows[0][4:7] == row[["predicted", "possible", "observed"]].tolist()


def test_the_curves_are_by_thirds_of_risk_with_the_numbers_at_risk():
    found = result(TIME)
    people = found.of_main(found.predictions).sort_values("predicted")
    ax = drawn(plotting.plot_survival, found)
    counts = [int(text.get_text()) for text in ax.texts if text.get_text().isdigit()]
    thirds = [people[start : start + 40] for start in (0, 40, 80)]
    assert counts == [sum(part["observed"] >= t) for part in thirds for t in ax.get_xticks()]
    curve = next(line for line in ax.lines if line.get_label() == "High risk")
    events = thirds[2].query("event == 1")["observed"].value_counts()
    left = np.prod([1 - n / sum(thirds[2]["observed"] >= time) for time, n in events.items()])
    assert curve.get_ydata()[-1] == pytest.approx(left)
    assert "together with" in figures_of(found).main_picture().description
    assert len(risk_groups(people[:40])) == 2
    assert list(risk_groups(people.assign(predicted=0.0))) == ["Everyone"]


def test_calibration_allows_for_censoring_and_leaves_out_what_is_unknown():
    people = pd.DataFrame({"observed": [1, 2, 3, 9], "event": [1, 0, 1, 0], "chance_of_event": 0.4})
    assert bands_of_risks(people, 5).iloc[0, :2].tolist() == pytest.approx([0.4, 1 - 3 / 4 / 2])
    assert bands_of_risks(people, 10).empty
    share, low, high = share_by(people.assign(event=0), 2)
    assert share == low == 0 < high


def test_no_page_calls_a_times_r2_a_share_of_variance():
    found = result(TIME)
    assert "share of the outcome's variance" not in words(evaluation_page(found, found.origin))
    assert "Kaplan–Meier" in plotting.figure_1_caption(found)


def test_a_patient_gets_the_chance_by_the_horizon_beside_the_usual_one():
    found, trained = (
        new(TIME, site="far"),
        result(TIME).predictions.drop_duplicates("participant_id"),
    )
    own, usual = (line.get_xdata()[0] for line in drawn(plotting.plot_patient, found).lines)
    assert own == found.predictions["chance_of_event"][0]
    assert usual == pytest.approx(share_by(trained, 100)[0], abs=0.01)
    assert "chances_at_new_site" in codes(found.warnings)
    assert "prediction interval" not in words(patient_page(found))


@pytest.mark.parametrize(
    ("target", "columns"),
    [
        ("dx", {"dx": "AD"}),
        ("dx", {"dx": np.resize(["AD", "FTD"], 120)}),
        ("dx", {"dx": np.nan}),
        (TIME, {"days": np.arange(120) / 2}),
        (TIME, {"died": 0}),
        (TIME, {"days": np.nan}),
    ],
    ids=["one class", "two", "no class", "short follow-up", "no event", "no time"],
)
def test_new_people_who_show_little_still_get_a_report(target, columns):
    found = new(target, **columns)
    assert found.verdict.finding != "supported"
    text = words(prediction_page(found, found.origin)) + words(patient_page(found))
    assert not re.search(r"\bnan\b|--recalibrate", text)


def test_a_reopened_folder_gives_the_same_report(tmp_path):
    people = cohort(0, 90)
    people.table.rename_axis("participant_id").to_csv(tmp_path / "people.csv")
    measures = pd.DataFrame(people.X, people.table.index).add_prefix("region")
    measures.rename_axis("participant_id").to_csv(tmp_path / "anatomy.csv")
    start = '[participants]\ntable = "people.csv"\n[brain.anatomy]\ntable = "anatomy.csv"\n'
    end = "[analysis]\nfolds = 3\nrepeats = 2\npermutations = 19\nlearning_curve = false\n"
    for name, target in (("a", 'measure = "dx"'), ("b", 'time = "days"\nevent = "died"')):
        (study := tmp_path / f"{name}.toml").write_text(f"{start}[target]\n{target}\n{end}")
        out = tmp_path / name
        assert main(["run", str(study), "--out", str(out)]) == 0
        write_report(load_results(out), again := tmp_path / "again.html")
        assert contents(again) == contents(out / "report.html")
