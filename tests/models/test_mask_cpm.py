import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, punch, quick, row
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from scipy.stats import binom
from sklearn.linear_model import LinearRegression

from prognome import EdgeSpace, InputError, MaskCPM, evaluate, predict, train
from prognome.data.shapes import square

SPACE = EdgeSpace(6)
NAMED = EdgeSpace(6, pd.DataFrame({"node": list("abcdef")}))
CODED = EdgeSpace(6, pd.DataFrame({"key": [f"{n}0" for n in range(1, 7)], "node": list("abcdef")}))
# Nodes 1-2 and 3-6 are positive, and 2-4 is negative.
SIGNS = np.array([1, 0, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0])
MATRIX = square(SIGNS, 6)
FROM_1 = {"numbering": "from 1"}


def signs_of(model, space=SPACE, notes=None):
    data = dataset(np.zeros((1, space.size)), {"rest": space})
    return model.settled(data, [] if notes is None else notes).signed


def written(folder, text, name="mask.txt"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def as_text(matrix, **options):
    return pd.DataFrame(matrix).to_csv(**{"header": False, "index": False} | options)


def people(signal, seed=0, n=80):
    rng = np.random.default_rng(seed)
    X, (y, age) = rng.normal(size=(n, 15)), rng.normal(size=(2, n))
    X += np.outer(signal * y + age, SIGNS)
    return dataset(punch(X, 0.02, rng), {"rest": SPACE}, y=y + 2 * age, age=age)


def test_it_is_a_line_on_the_two_sums():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 15)), rng.normal(size=50)
    sums = np.column_stack([X[:, 0] + X[:, 11], X[:, 6]])
    # A network that runs against its sign gets no slope.
    for slopes, used in (([1, -2], sums), ([1, 2], sums[:, :1]), ([-1, 2], 0 * sums)):
        scores = (y + sums @ slopes)[:40]
        model = MaskCPM(MATRIX > 0, MATRIX < 0).fit(X[:40], scores)
        assert_allclose(model.predict(X), LinearRegression().fit(used[:40], scores).predict(used))


@pytest.mark.parametrize(
    "text",
    [
        "node_a,node_b,sign\n1,2,1\n3,6,1\n2,4,-1\n",
        "1 2 1\n6 3 1\n4 2 -1",
        "My mask\n\nSign;Node B;Node A;\n+;2;1;\npositive;6;3;\nneg;4;2;\n;;;\n",
        ",node_1,node_2,sign,weight\n0,1,2,1,0.3\n1,3,6,1,0.2\n2,2,4,-1,0.1\n3,2,1,1,0.3\n",
        "# a b s\n1.0e+00\t2.0e+00\t1.0\n3.0\t6.0\t1.0\n2\t4\t-1.0\n",
        "one,other,which\n1,2,1\n3,6,1\n2,4,-1\n",
        "node_a,node_b,sign\na,b,1\nc,f,1\nb,d,-1\n",
        as_text(MATRIX, sep=" "),
        as_text(MATRIX) + ",,,,,\n",
        as_text(MATRIX[::-1, ::-1], header=list("fedcba")),
        as_text(np.tril(MATRIX) + np.eye(6)),
        as_text(MATRIX, header=[f"node_{n}" for n in range(1, 7)]),
        pd.DataFrame(MATRIX, list("abcdef"), list("abcdef")).loc[[*"fedcba"], [*"cabfed"]].to_csv(),
    ],
)
def test_every_way_to_write_a_mask_gives_the_same_edges(tmp_path, text):
    assert_array_equal(signs_of(MaskCPM(signed=written(tmp_path, text)), NAMED), SIGNS)


def test_networks_may_come_apart_and_in_arrays(tmp_path):
    savemat(both := tmp_path / "both.mat", {"pos_mask": MATRIX > 0, "neg_mask": MATRIX < 0})
    lists = written(tmp_path, "1,2\n3,6\n", "p.csv"), written(tmp_path, "2,4\n", "n.csv")
    for model in (
        MaskCPM(both, both),
        MaskCPM(*lists),
        MaskCPM(MATRIX > 0, np.minimum(MATRIX, 0)),
        MaskCPM(np.argwhere(MATRIX > 0), np.argwhere(MATRIX < 0), numbering="from 0"),
    ):
        assert_array_equal(signs_of(model), SIGNS)
    assert_array_equal(signs_of(MaskCPM(lists[0], np.zeros((6, 6)))), SIGNS > 0)
    by_code = MaskCPM([[10, 20], [30, 60]], [[20, 40]], numbering="names")
    assert_array_equal(signs_of(by_code, CODED), SIGNS)


def test_what_was_assumed_of_a_list_is_noted(tmp_path):
    path, notes = written(tmp_path, "1,2\n"), []
    signs_of(MaskCPM(path, n_nodes=6, **FROM_1), notes=notes)
    assert not any("from 1" in note for note in notes)
    signs_of(MaskCPM(path), notes=notes)
    assert "6 nodes from 1" in notes[-1]


@pytest.mark.parametrize(
    ("key", "text", "space", "message"),
    [
        (
            "positive",
            as_text(np.ones((5, 5))),
            SPACE,
            "mask of 5 nodes, but the connectomes have 6",
        ),
        ("positive", "1,7\n", SPACE, "has a node 7"),
        ("positive", "0,1\n", SPACE, 'numbering = "from 0"'),
        ("positive", "1,2\n", CODED, "node 1 has the code 10"),
        ("positive", "a,z\n", NAMED, "lack: z"),
        ("positive", "1,2\n3,4.5\n", SPACE, "'4.5' among its node numbers"),
        ("positive", "1,2\n#N/A,4\n", SPACE, "'#N/A' among its node numbers"),
        ("positive", "2,2\n", SPACE, "to itself"),
        ("positive", "1,2\n3\n4,5\n", SPACE, "line 2"),
        ("positive", "1,2,1\n3,4,-1\n", SPACE, "name it as 'signed'"),
        ("positive", as_text(0.5 * np.abs(MATRIX)), SPACE, "holds 0.5 in row 1, column 2"),
        ("positive", as_text(np.eye(6, k=1) + np.eye(6, k=-2)), SPACE, "not symmetric"),
        ("positive", as_text(np.ones((4, 6))), SPACE, "square matrix"),
        ("positive", "node_a,node_b\n", SPACE, "no edges"),
        ("signed", "1,2\n", SPACE, "no column 'sign'"),
        ("signed", "1,2,0.4\n", SPACE, "not a sign"),
        ("signed", "1,2,1\n2,1,-1\n", SPACE, "both the positive and the negative"),
    ],
)
def test_a_mask_that_could_mean_other_edges_is_refused(tmp_path, key, text, space, message):
    with pytest.raises(InputError, match=message):
        signs_of(MaskCPM(**{key: written(tmp_path, text)}), space)


def test_numbers_from_python_must_say_where_they_start():
    with pytest.raises(InputError, match="Python counts from 0"):
        signs_of(MaskCPM([[1, 2]]))


def test_with_several_connectomes_it_must_be_told_which():
    data = dataset(np.zeros((1, 30)), {"rest": SPACE, "film": SPACE})
    with pytest.raises(InputError, match='task = "rest"'):
        MaskCPM(signed=MATRIX).settled(data, [])
    found = MaskCPM(signed=MATRIX, task="film").settled(data, []).signed
    assert_array_equal(found, np.r_[0 * SIGNS, SIGNS])


def test_published_masks_are_read_on_their_own_atlas_only(shared_data):
    folder, shen = shared_data / "connectomes" / "cpm_masks", EdgeSpace(268)
    attention = MaskCPM(signed=folder / "sustained_attention_shen268.csv")
    speed = MaskCPM(signed=folder / "processing_speed_shen268.csv")
    assert np.bincount(signs_of(attention, shen) + 1)[[2, 0]].tolist() == [757, 630]
    assert np.bincount(signs_of(speed, shen) + 1)[[2, 0]].tolist() == [331, 380]
    original = MaskCPM(folder / "saCPM.mat", folder / "saCPM.mat")
    assert_array_equal(signs_of(original, shen), signs_of(attention, shen))
    for model in (attention, speed):
        for n_nodes in (200, 264, 278, 400):
            with pytest.raises(InputError, match="atlas that it was made on"):
                signs_of(model, EdgeSpace(n_nodes))
    assert signs_of(attention.set_params(n_nodes=400), EdgeSpace(400)).any()


def test_long_masks_that_differ_in_one_edge_do_not_share_finished_work():
    signs = np.ones(5000, np.int8)
    assert repr(MaskCPM(signed=signs)) != repr(
        MaskCPM(signed=np.r_[signs[:2500], 0, signs[2501:]].astype(np.int8))
    )


def test_it_is_tested_beyond_confounds_and_predicts_new_people():
    model, design = MaskCPM(signed=MATRIX), quick(confounds=["age"], permutations=39)
    confounded = [evaluate(model, people(0, seed), "y", design=design) for seed in range(20)]
    assert all(row(each, "r2_brain_alone").value > 0.4 for each in confounded)
    assert sum(each.verdict.finding == "supported" for each in confounded) <= binom.isf(
        0.01, 20, 0.05
    )
    real = evaluate(model, people(1), "y", design=design)
    assert (real.verdict.finding, row(real).p) == ("supported", 0.025)
    assert not any("opposite" in note for note in real.notes)
    new = predict(train(real), people(1, seed=1, n=300), independent=True).scores
    assert new.query("metric == 'r2_lead' and model == 'confounds'").low.item() > 0.05


def test_a_mask_that_predicts_in_reverse_is_noted():
    result = evaluate(MaskCPM(signed=-MATRIX), people(1), "y", design=quick())
    assert any("5 of 5 folds" in note and "opposite" in note for note in result.notes)
