import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from studies import QUICK, REST, write_data, write_study

from prognome import InputError, load_model, load_results, load_study, plotting
from prognome.cli import main
from prognome.study.identities import of_run

VARIANTS = """models = ["strict", "loose"]
[models.strict]
model = "cpm"
threshold = 0.001
[models.loose]
model = "cpm"
sparsity = 0.2
"""
MASK = 'models = ["mask"]\n[models.mask]\n'


def study(folder, text, **others):
    return write_study(folder, rest=QUICK + text, **others)


def test_variants_run_side_by_side_and_an_exported_network_serves_as_a_mask(tmp_path):
    write_data(tmp_path)
    path = write_study(tmp_path, rest=QUICK.replace("repeats = 1", "repeats = 3") + VARIANTS)
    assert main(["run", str(path), "--out", str(tmp_path / "out"), "--jobs", "1"]) == 0
    result = load_results(tmp_path / "out")
    assert set(result.selection.query("model == 'strict'").threshold) == {0.001}
    assert set(result.selection.query("model == 'loose'").n_selected) == {9}
    figures = {each.stem for each in (tmp_path / "out" / "report-figures").iterdir()}
    assert {"repeats", "strengths"} <= figures
    ax = plotting.plot_repeats(result, "rho", model="loose", ax=Figure().add_subplot())
    assert sum(bar.get_height() for bar in ax.patches) == 3
    ax = plotting.plot_strengths(result, model="loose", ax=Figure().add_subplot())
    people = result.strengths.query("model == 'loose' and repeat == 1")
    scores = pd.read_csv(tmp_path / "people.csv", index_col=0).score[people.participant_id]
    assert_allclose(
        ax.collections[0].get_offsets(), np.c_[scores, people.positive / people.n_positive]
    )

    start, exported = "out/task-rest_model-loose_", result.importance["loose"].frequencies
    for keys in (
        f'positive = "{start}positive_edges.csv"\nnegative = "{start}negative_edges.csv"',
        f'signed = "{start}network.edge"',
    ):
        used = load_study(study(tmp_path, MASK + keys)).evaluate().importance["mask"].frequencies
        for sign in ("positive", "negative"):
            assert_array_equal(used[sign], exported[sign] >= 0.5)


def test_a_mask_is_recorded_and_saved(tmp_path):
    write_data(tmp_path)
    (tmp_path / "edges.csv").write_text("node_a,node_b,sign\n1,7,1\n2,3,-1\n")
    path, out = study(tmp_path, MASK + 'signed = "edges.csv"'), tmp_path / "out"
    assert main(["run", str(path), "--out", str(out), "--jobs", "1"]) == 0
    assert "edges.csv" in set(pd.read_csv(out / "inputs.tsv", sep="\t").file)
    selected = load_results(out).importance["mask"].frequencies["selected"]
    assert np.flatnonzero(selected).tolist() == [5, 9]
    # The negative edge is noise, and runs against its sign.
    assert np.flatnonzero(load_model(out / "model.npz").formula.weights).tolist() == [5]


def test_a_run_may_go_on_if_its_mask_moves_but_not_if_it_changes(tmp_path):
    def fingerprint(name, more=""):
        text = f'{more}{MASK}positive = "{name}"'
        return of_run(load_study(study(tmp_path, text))).fingerprint

    write_data(tmp_path)
    (tmp_path / "a.csv").write_text("1,7\n")
    shutil.copy(tmp_path / "a.csv", tmp_path / "b.csv")
    first = fingerprint("a.csv")
    assert fingerprint("b.csv", "consensus = 1\n") == first
    (tmp_path / "a.csv").write_text("1,8\n")
    assert fingerprint("a.csv") != first


def test_numbers_are_not_trusted_after_nodes_were_dropped(tmp_path):
    write_data(tmp_path)
    path = study(tmp_path, MASK + "positive = [[1, 7]]", brain=REST + "drop = [10]\n")
    with pytest.raises(InputError, match="'drop' may have changed"):
        load_study(path).evaluate()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('models = ["../a"]\n[models."../a"]\nmodel = "cpm"', "part of file names"),
        ('models = ["a", "A"]\n[models.a]\nmodel = "cpm"\n[models.A]\nmodel = "cpm"', "taken for"),
        ('[models.ridge]\nmodel = "cpm"', "taken for the model 'ridge'"),
        ('models = ["mean"]\n[models.mean]\nmodel = "cpm"', "names a reference model"),
        ('models = ["a"]\n[models.a]\nmodel = "cmp"', "no model 'cmp'"),
        ('models = ["a"]\n[models.a]\nmodel = ["cpm"]', "no model"),
        ('models = ["a"]\n[models.a]\nthreshold = 0.1', 'model = "cpm"'),
        ('models = ["strct"]\n[models.strict]\nmodel = "cpm"', "Did you mean 'strict'"),
        ('[models.strict]\nmodel = "cpm"', "would not run"),
        ("[models.mask]\npositive = [[1, 7]]", "would not run"),
        ('models = ["mask"]', "a mask needs 'positive'"),
        (MASK + 'positive = "absent.txt"', "absent.txt does not exist"),
        (MASK + "positive = true", "A mask is a square matrix"),
        (MASK + 'positive = ["a.txt", "b.txt"]', "must be a file"),
    ],
)
def test_mistakes_are_explained(tmp_path, text, message):
    write_data(tmp_path)
    with pytest.raises(InputError, match=message):
        load_study(study(tmp_path, text)).evaluate()
