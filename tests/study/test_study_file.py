import json
import subprocess
import sys

import pytest
from studies import MAPS, REST, write_data, write_study

from prognome import InputError, load_study
from prognome.cli import main
from prognome.errors import suggestion
from prognome.imputers.base import BatteryImputer
from prognome.imputers.catalogue import IMPUTERS
from prognome.models.base import Model
from prognome.models.catalogue import MODELS
from prognome.study.estimator_names import PARAMETERS


@pytest.fixture
def folder(tmp_path):
    write_data(tmp_path)
    return tmp_path


def test_defaults_follow_the_kind_of_image_and_target(folder):
    edges = load_study(write_study(folder, rest="")).plan
    assert (list(edges.models), list(edges.imputers)) == (["ridge", "ridge-cpm"], ["complete"])
    assert (edges.design.folds, edges.design.repeats, edges.design.permutations) == (10, None, None)
    maps = load_study(write_study(folder, MAPS, target='latent = ["score", "other"]')).plan
    assert list(maps.models) == ["blend", "rf", "svm", "rf-rf", "rf-b", "rf-bs", "rf-bs-bc"]
    assert list(maps.imputers) == ["pca"]


def test_parameters_reach_the_estimators(folder):
    rest = """
        [analysis]
        imputers = ["pca"]
        [models.ridge-cpm]
        threshold = 0.01
        [imputers.pca]
        n_components = 1
    """
    plan = load_study(write_study(folder, rest=rest)).plan
    assert (plan.models["ridge-cpm"].threshold, plan.imputers["pca"].n_components) == (0.01, 1)


def test_the_papers_preset_is_the_papers_grid_and_recipe_and_can_be_cut_down(folder):
    plan = load_study(write_study(folder, rest='[simulation]\npreset = "paper"')).plan
    grid = plan.missingness
    assert (grid.rates[0], grid.rates[-1], len(grid.rates), grid.trials, grid.repeats) == (
        0.025,
        0.4,
        16,
        100,
        10,
    )
    assert plan.simulation_models["ridge-cpm"].recipe == "paper"
    assert plan.models["ridge-cpm"].recipe == "nested"
    smaller = load_study(
        write_study(folder, rest='[simulation]\npreset = "paper"\ntrials = 3')
    ).plan
    assert (smaller.missingness.trials, len(smaller.missingness.rates)) == (3, 16)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_study_saved_by_notepad_works(folder, encoding):
    study = write_study(folder, MAPS.replace('"maps/{id}_*.nii.gz"', r"'maps\{id}_*.nii.gz'"))
    text = 'title = "Étude à Zürich"\n' + study.read_text()
    study.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    loaded = load_study(study)
    assert (loaded.title, len(loaded.dataset.ids)) == ("Étude à Zürich", 24)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"target": 'mesure = "score"'}, "unknown key 'target.mesure'. Did you mean 'measure'"),
        (
            {"rest": "[analysis]\nconfounds = []"},
            r"'analysis.confounds'. It belongs under \[participants\]",
        ),
        ({"participants": "includes = []"}, "Did you mean 'include'"),
        ({"participants": 'exclude = ["score > 3"]'}, "takes ids.*under 'include'"),
        ({"rest": "seed = 1"}, "It belongs at the top"),
        ({"rest": "[analisys]"}, "Did you mean 'analysis'"),
        ({"brain": REST + "node = 'x'"}, "'brain.rest.node'. Did you mean 'nodes'"),
        (
            {"brain": MAPS.replace('"mask.nii.gz"', "{ atlas = 'a', label = [1] }")},
            "Did you mean 'labels'",
        ),
        (
            {"brain": '[brain]\nconnectomes = "edges.npz"'},
            "'brain.connectomes' should be a section",
        ),
        ({"brain": "[brain.rest]"}, "in 'brain.rest', give one of"),
        ({"brain": '[brain.t]\nmaps = "maps/*.nii.gz"'}, "a pattern with {id}"),
        ({"target": 'before = "score"'}, "'before' with 'after'"),
        ({"target": 'measure = "Scor"'}, "no column 'Scor'.*Did you mean 'score'"),
        ({"target": 'measure = "secret"'}, "numbers or two classes; it holds never-shown"),
        ({"target": 'latent = ["score", "secret"]'}, "line 2: 'secret' of sub-001"),
        ({"rest": "[analysis]\nrepeats = true"}, "'analysis.repeats' should be an integer"),
        ({"rest": "[analysis]\nfolds = 1"}, "'folds' must be 2 or more"),
        ({"rest": '[analysis]\nfolds = "loo"'}, '"leave-one-out"'),
        ({"rest": '[analysis]\nmodels = ["ridgecpm"]'}, "Did you mean 'ridge-cpm'"),
        ({"rest": '[analysis]\nmodels = ["rf", "rf"]'}, "'rf' more than once"),
        ({"rest": "[models.ridge-cpm]\ntreshold = 0.1"}, "Did you mean 'threshold'"),
        ({"rest": "[models.rf]\nn_estimators = 0"}, r"\[models.rf\], 'n_estimators' must be"),
        ({"table": r'"data\new.csv"'}, "forward slashes"),
        ({"table": r'"C:\Users\x.csv"'}, "(?s)not valid TOML.*forward slashes"),
        ({"table": "“people.csv”"}, "straight quotes"),
        ({"table": '"nobody.csv"'}, "nobody.csv does not exist"),
    ],
)
def test_a_mistake_is_named(folder, parts, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(folder, **parts))


EARLY_MISTAKES = {
    "not valid TOML": {"rest": "[analysis"},
    "Did you mean 'analysis'": {"rest": "[analisys]"},
    "should be an integer": {"rest": "[analysis]\nrepeats = true"},
    "'permutations' must be": {"rest": "[analysis]\npermutations = -1"},
    "'scoring' goes with 'latent'": {"target": 'measure = "score"\nscoring = "paper"'},
    "cannot be read. Write it like": {"participants": 'include = ["score"]'},
    "Did you mean 'ridge-cpm'": {"rest": '[analysis]\nmodels = ["ridgecpm"]'},
    "Did you mean 'missforest'": {"rest": '[analysis]\nimputers = ["misforest"]'},
    "Did you mean 'threshold'": {"rest": "[models.cpm]\ntreshold = 0.1"},
    "nobody.csv does not exist": {"table": '"nobody.csv"'},
    "nothing.npz does not exist": {"brain": REST.replace("edges", "nothing")},
    "No file matches": {"brain": MAPS.replace("maps/", "mpas/")},
    "nor the name of an atlas": {"brain": REST + 'nodes = "shaefer"'},
}
# These keys mean nothing to `predict`.
EARLY_IF_FITTED = {
    "'folds' must be": {"rest": "[analysis]\nfolds = 1"},
    "who was scanned where": {"rest": "[analysis]\nharmonise = true"},
    "Did you mean 'mcar'": {"rest": '[simulation]\nmechanism = "mcra"'},
    "'before' with 'after'": {"target": 'before = "score"'},
    "which way is good": {"target": 'measure = "score"\nremission = 7'},
}
RUN_EACH = """
import json, sys
from prognome.cli import main
from prognome.cli import main
for arguments in json.load(sys.stdin):
    print(main(arguments), end="\\0", file=sys.stderr)
print(*{"numpy", "pandas", "scipy", "sklearn", "numba", "matplotlib", "nibabel"} & set(sys.modules))
"""


def test_every_command_reports_a_mistake_before_any_heavy_import(folder):
    cases, out = [], ["--out", "out"]
    for number, (message, parts) in enumerate((EARLY_MISTAKES | EARLY_IF_FITTED).items()):
        study = write_study(folder, **parts).rename(folder / f"{number}.toml").name
        commands = [["check", study], ["run", study, *out], ["simulate", study, *out]]
        commands.append(["plan", study, "--n", "40", "--r2", "0.1", *out])
        if message in EARLY_MISTAKES:
            commands.append(["predict", "edges.npz", study, *out])
        cases += [(command, message) for command in commands]
    done = subprocess.run(
        [sys.executable, "-c", RUN_EACH],
        input=json.dumps([command for command, _ in cases]),
        cwd=folder,
        capture_output=True,
        text=True,
        check=True,
    )
    assert not done.stdout.strip()
    for (command, message), error in zip(cases, done.stderr.split("\0")[:-1], strict=True):
        assert message in error, command
        assert error.endswith("\n2"), command


@pytest.mark.parametrize(("kind", "catalogue"), [("model", MODELS), ("imputer", IMPUTERS)])
def test_the_names_that_are_checked_early_are_those_of_the_catalogue(kind, catalogue):
    built = {name: make() for name, make in catalogue.items()}
    assert {name: set(keys) for name, keys in PARAMETERS[kind].items()} == {
        name: set(each.get_params() if isinstance(each, Model | BatteryImputer) else ())
        for name, each in built.items()
    }


@pytest.mark.parametrize(
    "parts", [{"target": 'measure = "scor"'}, {"participants": 'include = ["scor > 3"]'}]
)
def test_a_misspelt_column_is_named_before_any_scan_is_opened(folder, parts):
    (folder / "edges.npz").write_text("damaged")
    with pytest.raises(InputError, match="no column 'scor'"):
        load_study(write_study(folder, **parts))


def test_old_macintosh_line_ends_make_no_difference(folder):
    study = write_study(folder)
    study.write_bytes(study.read_bytes().replace(b"\n", b"\r"))
    assert load_study(study).plan.design.folds == 4


def test_a_table_with_nobody_in_it_is_named(folder):
    (folder / "people.csv").write_text("participant_id,score\n,3\n")
    with pytest.raises(InputError, match="no row with an id under 'participant_id'"):
        load_study(write_study(folder))


def test_a_newer_format_is_refused(folder):
    study = write_study(folder)
    study.write_text("version = 99\n" + study.read_text())
    with pytest.raises(InputError, match="needs a newer prognome"):
        load_study(study)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("included", "Excluded"),
        ("srs_pre", "srs_post"),
        ("ScorePre", "ScorePost"),
        ("low_pass", "high_pass"),
        ("missing", "not_missing"),
        ("male", "Female"),
        ("responder", "non-responder"),
        ("lh_insula", "rh_insula"),
        ("cpm-positive", "cpm-negative"),
    ],
)
def test_a_hint_is_never_the_opposite_of_what_was_typed(one, other):
    assert suggestion(one, [other]) == f"The choices are: {other}."
    assert suggestion(other, [one]) == f"The choices are: {one}."
    assert suggestion(one + "s", [other, one]) == f"Did you mean '{one}'?"


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("s.toml", "measure = sex", "Text needs quotes"),
        ("s.toml", 'measure = "a", "b"', "need square brackets"),
        ("s.toml", 'table = "a"\ntable = "b"\n', "heading missing"),
        ("new.csv", "id,age\n1,20\n", "looks like a table"),
    ],
)
def test_common_slips_of_typing_get_advice(tmp_path, capsys, name, text, advice):
    (tmp_path / name).write_text(text + "\n")
    assert main(["check", str(tmp_path / name)]) == 2
    assert advice in capsys.readouterr().err
