import io
import re
from dataclasses import replace
from pathlib import Path

import pytest
from rich.console import Console
from studies import QUICK, write_data, write_study

from prognome import load_results, load_study
from prognome.cli import main
from prognome.console import progress
from prognome.console.printer import Printer, fitted
from prognome.console.screen import Screen
from prognome.engine.runner import Runner, Stage
from prognome.engine.together import in_turn
from prognome.report.formatting import TextTable

TESTED = QUICK.replace("permutations = 0", "permutations = 19") + 'models = ["ridge"]\n'


def printer(*, is_terminal=False, width=80):
    return Printer(Console(file=io.StringIO(), force_terminal=is_terminal, width=width))


def shown(printer):
    return re.sub(r"\x1b\[[\d;?]*\w", "", printer.console.file.getvalue())


def tables_in(screen):
    return [block for block in screen.split("\n\n") if "───" in block]


@pytest.fixture
def folder(tmp_path):
    table, _ = write_data(tmp_path)
    table.loc[0, "participant_id"], table.loc[1:3, "score"] = "sub-099", None
    table.to_csv(tmp_path / "people.csv", index=False)
    return tmp_path


def test_a_run_says_who_was_analysed_and_counts_what_was_asked_for_even_if_resumed(folder, capsys):
    target = 'measure = "score"\nauxiliary = ["other"]'
    study = write_study(folder, target=target, rest=TESTED + 'imputers = ["pca"]')
    for _ in range(2):
        assert main(["run", str(study), "--out", str(folder / "out")]) == 0
        screen = capsys.readouterr().out
        assert "Cross-validation 4/4 folds\nPermutations 19/19\n" in screen
        assert "25 people were found:\n" in screen
        assert "   3 used only for training: the outcome is missing\n  20 tested\n" in screen
        assert screen.count("no scan of 'rest'") == 1
        (table,) = tables_in(screen)
        assert max(map(len, table.splitlines())) <= 80
        assert screen.endswith(f"Report: {folder / 'out' / 'report.html'}\n")


def test_several_outcomes_are_counted_in_the_table_and_share_their_progress(folder, capsys):
    study = write_study(folder, target='measure = ["score", "other"]', rest=TESTED)
    assert main(["run", str(study), "--out", str(folder / "out")]) == 0
    screen = capsys.readouterr().out
    assert re.findall("Permutations.*", screen) == ["Permutations 19/19"]
    (table,) = tables_in(screen)
    assert re.findall(r"(?m)^(score|other)\D+(\d+)", table) == [("score", "20"), ("other", "23")]


def test_only_the_first_notes_are_shown_and_the_rest_are_counted():
    result = load_results(Path(__file__).parent / "storage/version-1/connectomes")
    notes = tuple(f"Fact {number}." for number in range(9))
    Screen(out := printer()).show_evaluation(replace(result, notes=notes), Path("out"))
    assert re.findall(r"Fact (\d)", shown(out)) == list("0123")
    assert "The report has 5 more notes" in shown(out)


def test_a_wide_table_loses_spare_columns_before_the_main_interval_and_folds_no_number():
    cell = "0.353 [0.176, 0.502]"
    table = TextTable(["Model", "R²", "r", "p"], [["ridge", cell, cell, "0.01"]], 1)
    rows = [fitted(table, ["R²", "p"], width).rows[0][1:] for width in (55, 54, 39, 32)]
    assert rows == [
        [cell, cell, "0.01"],
        [cell, "0.353", "0.01"],
        [cell, "0.01"],
        ["0.353", "0.01"],
    ]
    (narrow := printer(is_terminal=True, width=10)).table(table, ["R²", "p"])
    assert "ridge  0.353  0.01" in shown(narrow)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_count_is_full_only_when_the_work_is_done(is_terminal, monkeypatch):
    monkeypatch.setattr(progress, "LOG_PAUSE", 0)
    stages = [Stage("Permutations", 70, iter(()), 199), Stage("Learning curve", 8, iter(()))]
    (display := progress.progress_on(out := printer(is_terminal=is_terminal))).begin(stages)
    for stage in [stages[0]] * 53 + [stages[1]] * 8:
        display.advance(stage)
    display.end()
    assert re.search("Permutations[^\n]* 150/199", shown(out))
    assert re.search("Learning curve[^\n]* 100%", shown(out))
    assert "199/199" not in shown(out)
    assert ("━" in shown(out)) == is_terminal


class KeepsTheFirst(dict):
    """A store of a run that was stopped half way through its cross-validation."""

    def put(self, key, result):
        if len(self) < 2:
            self[key] = result


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_run_that_goes_on_half_way_counts_the_earlier_folds_too(folder, is_terminal):
    study, store = load_study(write_study(folder, rest=TESTED)), KeepsTheFirst()
    for _ in range(2):
        display = progress.progress_on(out := printer(is_terminal=is_terminal))
        study.evaluate(Runner(1, progress=display, store=store))
        assert re.findall(r"(\d+/\d+) folds", shown(out))[-1] == "4/4"
        assert re.findall(r"\d+/19", shown(out))[-1] == "19/19"


def test_outcomes_with_unlike_numbers_of_folds_get_a_percentage():
    ten, other_ten, twenty = (Stage("Cross-validation", n, iter(()), n) for n in (10, 10, 20))
    assert (in_turn([ten, other_ten]).asked, in_turn([ten, twenty]).asked) == (10, None)


def test_a_long_wait_is_announced_once_unless_later_work_is_longer():
    display = progress.progress_on(out := printer())
    for seconds in (5, 120, 60, 2, 600):
        display.expect(seconds)
    assert shown(out).splitlines() == [
        "Expected time: about 2 minutes.",
        "The next steps take longer: about 10 minutes.",
    ]
