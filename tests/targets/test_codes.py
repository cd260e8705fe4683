"""An outcome of a few whole values is fitted only once it is known to be an amount."""

import re
import tomllib

import numpy as np
import pytest
from cohorts import cohort, quick, row
from studies import write_data, write_study

from prognome import (
    ChangeTarget,
    InputError,
    LatentTarget,
    MeasureTarget,
    Missingness,
    StackedRidge,
    evaluate,
    load_pilot,
    load_study,
    simulate,
)
from prognome.cli import main

STEPS = np.arange(60) % 7


def run(data, target, **settings):
    return evaluate(StackedRidge(), data, target, design=quick(**settings))


def with_diagnosis(folder, values, participants=""):
    table, _ = write_data(folder)
    table.assign(diagnosis=np.resize(values, 24)).to_csv(folder / "people.csv", index=False)
    return write_study(folder, participants=participants, target='measure = "diagnosis"')


@pytest.mark.parametrize("count", [3, 4, 9])
def test_three_to_nine_whole_values_stop_until_they_are_quantities(count):
    data = cohort(y=np.arange(60) % count * 10.0)
    with pytest.raises(InputError, match=r'quantities = \["pre", "y"\]'):
        run(data, "y", confounds=["pre"], quantities=["pre"])
    assert run(data, "y", quantities=["y"]).target == MeasureTarget("y", ())


@pytest.mark.parametrize(
    ("values", "target"),
    [
        (np.arange(60) % 10, MeasureTarget("y")),
        (STEPS / 2, MeasureTarget("y")),
        (STEPS, MeasureTarget("y", range=[0, 6])),
        (STEPS, MeasureTarget("y", better="lower")),
        (STEPS, ChangeTarget("first", "y")),
        (STEPS, MeasureTarget("a", ["y"])),
    ],
)
def test_what_is_plainly_an_amount_runs(values, target):
    assert np.isfinite(row(run(cohort(y=values, first=np.arange(60) % 4), target)).value)


def test_with_arrays_the_message_names_what_to_put_in_the_design():
    with pytest.raises(InputError, match=r'Design\(\.\.\.\):\n  quantities = \["y"\]'):
        run(cohort().X, STEPS)
    assert run(cohort().X, STEPS, quantities=["y"]).target.kind == "measure"


@pytest.mark.parametrize("target", [["a", "y", "z"], LatentTarget(["a", "y", "z"])])
def test_one_message_asks_about_every_unclear_score(target):
    with pytest.raises(InputError, match=r'quantities = \["y", "z"\]'):
        run(cohort(y=STEPS, z=np.arange(60) % 4), target)


def test_each_of_several_outcomes_has_its_own_kind():
    data = cohort(y=STEPS, z=np.arange(60) % 2)
    found = run(data, ["y", "z"], quantities=["y"], categories=["z"])
    assert [each.target.kind for each in found] == ["measure", "classes"]


@pytest.mark.parametrize("target", [LatentTarget(["a", "y"]), ChangeTarget("pre", "y")])
def test_codes_cannot_be_part_of_a_score(target):
    with pytest.raises(InputError, match="'y' is in 'categories', but"):
        run(cohort(y=STEPS), target, categories=["y"])


def test_a_simulation_asks_about_each_of_its_targets():
    data, hidden = cohort(missing=0, y=STEPS), Missingness(targets=["y"], rates=[0.2], trials=1)
    given = {"missingness": hidden, "imputers": ["mean"]}
    with pytest.raises(InputError, match="'y' has just seven values"):
        simulate({}, data, MeasureTarget("a", ["y"]), **given)
    found = simulate({}, data, MeasureTarget("a", ["y"]), design=quick(quantities=["y"]), **given)
    assert set(found.trials["target"]) == {"y"}


@pytest.mark.parametrize("values", [[4, 4, 7, 7, 0, 1], ["it's", "it's", "b c", "b c", "d", "e"]])
def test_the_line_that_leaves_out_small_classes_can_be_pasted(tmp_path, values):
    stated = 'categories = ["diagnosis"]'
    with pytest.raises(InputError, match="at least 5 people") as error:
        load_study(with_diagnosis(tmp_path, values, stated)).evaluate()
    (line,) = re.findall("include = .*", str(error.value))
    result = load_study(with_diagnosis(tmp_path, values, f"{stated}\n{line}")).evaluate()
    assert set(result.target.classes) == set(map(str, values[:4]))


def test_a_plan_asks_what_a_run_would(tmp_path):
    with pytest.raises(InputError, match="'diagnosis' has just four values"):
        load_pilot(with_diagnosis(tmp_path, range(4)))
    with pytest.raises(InputError, match="not available for several classes"):
        load_pilot(with_diagnosis(tmp_path, range(4), 'categories = ["diagnosis"]'))
    assert load_pilot(
        with_diagnosis(tmp_path, [None], 'categories = ["diagnosis"]')
    ).plan.target.codes


@pytest.mark.parametrize("count", [3, 7])
def test_init_asks_and_does_not_answer(tmp_path, count):
    table, _ = write_data(tmp_path)
    table = table[["participant_id"]].assign(age=range(20, 44), kind=np.arange(24) % count)
    table.to_csv(tmp_path / "people.csv", index=False)
    study = tmp_path / "study.toml"
    assert main(["init", str(tmp_path)]) == 0
    text = study.read_text()
    assert tomllib.loads(text)["target"] == {"measure": "kind"}
    assert "TO DO: The outcome 'kind'" in text
    assert main(["check", str(study), "--jobs", "1"]) == 2
    study.write_text(text.replace("# quantities", "quantities"))
    assert main(["check", str(study), "--jobs", "1"]) == 0
