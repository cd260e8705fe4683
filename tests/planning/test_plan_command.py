import pandas as pd
import pytest
from studies import write_data, write_study

from prognome import load_results, write_report
from prognome.cli import main
from prognome.engine.runner import Threads

QUICK = "[analysis]\nfolds = 3\nrepeats = 1\n[models.ridge]\nthreshold = 1.0\n"


def run(study, out, *options):
    asked = ["--n", "20", "30", "--r2", "0", "0.3", "--cohorts", "2", "--jobs", "1"]
    return main(["plan", str(study), *asked, "--out", str(out), *options])


def test_the_command_writes_a_folder_that_reopens(tmp_path, capsys):
    write_data(tmp_path)
    study, out = write_study(tmp_path, rest=QUICK), tmp_path / "plan"
    assert main(["plan", str(study), "--n", "20", "40", "--r2", "0.3", "--out", str(out)]) == 0
    assert "With an effect size of 0.3" in capsys.readouterr().out
    table = pd.read_csv(out / "plan.tsv", sep="\t")
    assert list(table)[:5] == ["n", "r2", "power", "expected_r2", "interval_width"]
    assert table["interval_width"].isna().tolist() == [True, False]
    assert (out / "report-figures" / "plan.svg").is_file()
    reopened = load_results(out)
    pd.testing.assert_frame_equal(reopened.plan, table)
    write_report(reopened, tmp_path / "again.html")
    for report in (tmp_path / "again.html", out / "report.html"):
        assert reopened.findings[0] in (text := report.read_text(encoding="utf-8"))
        assert "outcomes were not used" in text
    assert run(study, out) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_outcomes_are_not_needed_and_a_stopped_plan_goes_on(tmp_path, monkeypatch):
    table, _ = write_data(tmp_path)
    study, fit, calls = write_study(tmp_path, rest=QUICK), Threads.run, []

    def counted(self, work):
        calls.append(work)
        if len(calls) == stop_at:
            raise MemoryError
        return fit(self, work)

    monkeypatch.setattr(Threads, "run", counted)
    stop_at = 0
    assert run(study, tmp_path / "whole") == 0
    total, stop_at = len(calls), len(calls) + 8
    assert run(study, tmp_path / "stopped") == 2
    table.drop(columns="score").to_csv(tmp_path / "people.csv", index=False)
    calls.clear()
    assert run(study, tmp_path / "stopped") == 0
    assert 0 < len(calls) <= total - 6
    study.write_text(study.read_text().replace('[target]\nmeasure = "score"', ""))
    assert run(study, tmp_path / "bare") == 0
    written = {(tmp_path / name / "plan.tsv").read_bytes() for name in ("whole", "stopped", "bare")}
    assert len(written) == 1


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ('measure = "responded"', [], "--prevalence 0.4"),
        ('measure = "later"\npositive = "yes"', [], "--prevalence 0.4"),
        ('measure = ["a", "b", "c", "d", "e", "f"]', [], "5 outcomes at most"),
        ('measure = "score"', ["--n", "241"], "240 people after dropout"),
        ('measure = "score"', ["--r2", "-0.1"], "'r2' must be"),
        ('measure = "score"', ["--r2", "0,1"], "0,1"),
    ],
)
def test_refusals_name_the_cause(tmp_path, capsys, target, options, message):
    table, _ = write_data(tmp_path)
    table.assign(responded=["yes", "no"] * 12).to_csv(tmp_path / "people.csv", index=False)
    assert run(write_study(tmp_path, target=target, rest=QUICK), tmp_path / "plan", *options) == 2
    assert message in capsys.readouterr().err
