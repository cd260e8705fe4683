import html
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick
from studies import IDS, REST, write_data, write_study

from prognome import (
    ChangeTarget,
    ClassTarget,
    InputError,
    MeasureTarget,
    RidgeCPM,
    evaluate,
    load_results,
    predict,
    save_model,
    train,
    write_report,
)
from prognome.cli import main
from prognome.report.each_person import page_files, patient_page
from prognome.report.prediction_page import person_lines


def people(n, seed):
    data = cohort(n, missing=0, seed=seed, site=np.resize(["x", "y"], n))
    data.table["group"] = np.where(data.table.a > 0, "yes", "no")
    return data


@cache
def model(target, finding="supported"):
    fitted = train(evaluate(RidgeCPM(), people(60, 0), target, design=quick(site="site")))
    return replace(fitted, record=replace(fitted.record, finding=finding))


def predicted(finding="supported", **columns):
    new = people(3, 1)
    new.X[1] += 30
    new.X[2, 5] = np.nan
    new = replace(new, table=new.table[["site"]].assign(pre=[96, 80, 70], site=["x", "x", "far"]))
    result = predict(model(ChangeTarget("pre", "post"), finding), new)
    return replace(result, predictions=result.predictions.assign(**columns))


def text(result, person):
    return html.unescape(re.sub("<[^>]*>", " ", patient_page(result, person).html()))


def test_a_page_gives_the_later_score_and_the_errors_of_the_models_study():
    result = predicted()
    row, page = result.predictions.iloc[0], patient_page(result, "sub-000")
    expected = f"{row.predicted_after:.1f} (90% prediction interval {row.after_low:.1f} to "
    expected += f"{row.after_high:.1f})"
    assert 1 < row.after_high - row.after_low < 10  # which earns one decimal
    assert page.lead == [f"The baseline score is 96. The predicted value of post is {expected}."]
    assert person_lines(result)[1:] == [("Baseline score", "96"), ("Predicted post", expected)]
    errors = {
        each.model: each.value for each in result.model.record.accuracy if each.metric == "mae"
    }
    ours, best = errors.pop("RidgeCPM"), min(errors.values())
    assert f"average error was {ours:.2f}, against {best:.2f} for" in text(result, "sub-000")
    assert text(result, "sub-000").count("average error") == 1
    assert "research software" in page.subtitle


def test_a_page_has_only_its_own_persons_name_flags_and_remarks():
    result, marks = (
        predicted(),
        ["nothing unusual", "overall level", "not from a site", "filled in"],
    )
    for person, wanted in zip(result.predictions.participant_id, ([0], [1], [2, 3]), strict=True):
        words = text(result, person)
        assert ("may be misleading" in words) == (wanted == [1])
        assert set(re.findall(r"sub-\d+", words)) == {person}
        assert [place for place, mark in enumerate(marks) if mark in words] == wanted


def test_a_model_that_was_not_supported_or_failed_here_says_so_first():
    assert patient_page(predicted("untested"), "sub-000").lead[0].codes == ("do_not_rely",)
    new = people(12, 1)
    new.table["a"] *= -1
    result = predict(model(MeasureTarget("a")), new, design=quick())
    assert "12 new people, the model did no better" in patient_page(result, "sub-000").lead[0]


def test_a_class_is_a_chance_and_a_person_without_a_scan_has_none():
    new = people(2, 1)
    new.X[1] = np.nan
    result = predict(model(ClassTarget("group")), new)
    leads = [patient_page(result, person).lead for person in new.ids]
    assert leads == [
        [f"The chance of group = yes is {result.predictions.predicted[0]:.0%}."],
        ["No prediction can be made for this person (no usable scan of 'rest')."],
    ]
    assert "Its AUC was" in text(result, "sub-000")


def test_file_names_are_safe_distinct_and_limited():
    ids = ["sub-01", "../x", "..\\x", "a b", "a_b", "Ab", "aB", "語", "話", "x" * 300, "x" * 301]
    files = page_files(ids)
    assert files["sub-01"] == "patient-sub-01.html"
    assert len({name.lower() for name in files.values()}) == len(ids)
    assert all(re.fullmatch(r"patient-[\w.-]{1,70}\.html", n, re.ASCII) for n in files.values())
    with pytest.raises(InputError, match="at most 200 pages"):
        page_files(list(map(str, range(201))))


def test_the_command_writes_pages_that_a_reopened_folder_gives_again(tmp_path, capsys):
    table, edges = write_data(tmp_path)
    data = replace(cohort(24, 10), X=edges, table=table)
    fitted = train(evaluate(RidgeCPM(), data, MeasureTarget("score"), design=quick()))
    save_model(fitted, tmp_path / "model.npz")
    words = ["predict", str(tmp_path / "model.npz"), str(write_study(tmp_path, REST))]
    words += ["--out", str(out := tmp_path / "out")]
    for count, option in ((2, "--pages"), (1, "--overwrite")):
        pd.DataFrame({"participant_id": IDS[:count]}).to_csv(tmp_path / "people.csv", index=False)
        assert main([*words, option]) == 0
        pages = sorted(out.glob("patient-*"))
        assert [page.name for page in pages] == [f"patient-{each}.html" for each in IDS[:count]]
    result = load_results(out)
    *_, sentence = patient_page(result, IDS[0]).lead
    assert sentence in capsys.readouterr().out
    assert f'<p class="lead">{sentence}' in (out / "report.html").read_text(encoding="utf-8")
    write_report(result, tmp_path / "again.html", person=IDS[0])
    first, again = (
        re.sub("<img.*", "", path.read_text(encoding="utf-8"))
        for path in (pages[0], tmp_path / "again.html")
    )
    assert first == again
    with pytest.raises(InputError, match="Nobody has the id 'sub-002'"):
        write_report(result, tmp_path / "again.html", person=IDS[1])
