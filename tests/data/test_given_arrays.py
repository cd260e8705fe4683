"""Matrices, vectors, lists and DataFrames give the edges that they hold, or a refusal."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick
from nilearn.connectome import ConnectivityMeasure, sym_matrix_to_vec
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import EmpiricalCovariance
from studies import write_study

from prognome import (
    Dataset,
    EdgeSpace,
    InputError,
    MaskCPM,
    RidgeCPM,
    TableSpace,
    evaluate,
    load_model,
    load_study,
    predict,
    save_model,
    train,
)
from prognome.data.features import Layout
from prognome.data.shapes import likely_order
from prognome.text.notes import codes

N, NODES = 60, 16
ABOVE, SPACES = np.triu_indices(NODES, k=1), {"rest": EdgeSpace(NODES)}
RNG = np.random.default_rng(0)
SCORE = RNG.normal(size=N)
TABLE = pd.DataFrame({"score": SCORE}, [f"sub-{n:02}" for n in range(N)])
SERIES = RNG.normal(size=(N, 80, NODES)) + 0.5 * RNG.normal(size=(N, 80, 1))
SERIES[:, :, 7] += (0.5 + 0.4 * SCORE[:, None]) * SERIES[:, :, 2]
R = np.array([np.corrcoef(each.T) for each in SERIES])
Z = np.arctanh(R[:, *ABOVE])


def nilearns(kind="correlation", **options):
    measure = ConnectivityMeasure(EmpiricalCovariance(), kind=kind, **options)
    return measure.fit_transform(list(SERIES))


def strongest_edge(data):
    edges = evaluate(RidgeCPM(), data, "score", design=quick()).feature_tables()["edges"]
    return edges.loc[edges["pattern"].idxmax(), ["node_1", "node_2"]].tolist()


@pytest.mark.parametrize(
    ("stack", "stated"),
    [
        (R, {}),
        (list(R), {}),
        (R.tolist(), {}),
        (np.moveaxis(R, 0, 2), {}),
        (np.tril(R), {}),
        (np.arctanh(R - np.eye(NODES)), {}),
        (np.arctanh(R - np.eye(NODES)) + np.diag(np.full(NODES, np.inf)), {}),
        (R - np.eye(NODES), {"values": "r"}),
        ([np.cov(each.T) for each in SERIES], {"values": "covariance"}),
        (R + 0.02 * (np.tri(NODES) - np.tri(NODES).T), {"directions": "average"}),
    ],
)
def test_square_matrices_become_fisher_z(stack, stated):
    data = Dataset(stack, TABLE, **stated)
    assert_allclose(data.X, Z, atol=1e-5)
    assert data.spaces["connectomes"].n_nodes == NODES


def test_a_stack_is_read_as_its_file_is(tmp_path):
    stack = R.copy()
    stack[3, 5], stack[3, :, 5] = 0, 0
    np.savez(tmp_path / "edges.npz", matrices=stack, participant_id=TABLE.index.tolist())
    TABLE.to_csv(tmp_path / "people.csv", index_label="participant_id")
    of_file, of_array = load_study(write_study(tmp_path)).dataset, Dataset(stack, TABLE, SPACES)
    assert_array_equal(of_array.X, of_file.X)
    assert np.isnan(of_array.X).sum() == NODES - 1
    assert set(of_array.notes) <= set(of_file.notes)


def test_labelled_matrices_are_aligned_by_their_labels():
    names = list("abcdefghijklmnop")
    frames = [pd.DataFrame(matrix, names, names) for matrix in R]
    frames[4] = frames[4].iloc[::-1, ::-1]
    data = Dataset(frames, TABLE)
    assert_allclose(data.X, Z, atol=1e-5)
    assert strongest_edge(data) == ["c", "h"]


@pytest.mark.parametrize("kind", ["correlation", "partial correlation", "tangent"])
@pytest.mark.parametrize("discard_diagonal", [True, False])
def test_nilearns_vectors_are_refused_until_their_order_is_stated(kind, discard_diagonal):
    vectors = nilearns(kind, vectorize=True, discard_diagonal=discard_diagonal)
    with pytest.raises(InputError, match='edge_order="tril"'):
        Dataset(vectors, TABLE, SPACES)
    data = Dataset(vectors, TABLE, SPACES, edge_order="tril")
    expected = nilearns(kind)[:, *ABOVE]
    has_ones = kind != "tangent" and not discard_diagonal
    assert_allclose(data.X, np.arctanh(expected) if has_ones else expected, atol=1e-5)
    assert strongest_edge(data) == ["3", "8"]


def test_the_diagonal_is_recognised_or_asked_about():
    assert_allclose(Dataset(sym_matrix_to_vec(R), TABLE, edge_order="tril").X, Z, atol=1e-5)
    upper = R[:, *np.triu_indices(NODES)]
    assert_allclose(Dataset(upper, TABLE, edge_order="triu").X, Z, atol=1e-5)
    covariances = nilearns("covariance", vectorize=True)
    with pytest.raises(InputError, match="17 nodes, or those of 16 nodes with the diagonal"):
        Dataset(covariances, TABLE, edge_order="tril")
    data = Dataset(covariances, TABLE, SPACES, edge_order="tril", values="covariance")
    assert_allclose(data.X, Z, atol=1e-5)


def test_the_order_holds_for_every_task_of_edges():
    lower, other = sym_matrix_to_vec(R, discard_diagonal=True), SERIES[:, 0, :2]
    spaces = {"a": EdgeSpace(NODES), "size": TableSpace(["l", "r"]), "b": EdgeSpace(NODES)}
    data = Dataset(np.hstack([lower, other, lower]), TABLE, spaces, edge_order="tril", values="r")
    assert_allclose(data.X, np.hstack([Z, other, Z]), atol=1e-5)


def test_an_order_that_cannot_be_confirmed_is_noted():
    def notes(data, column):
        return codes(evaluate(RidgeCPM(), data, column, design=quick()).notes)

    assert "edge_order_assumed" in notes(cohort(), "a")
    assert "edge_order_assumed" not in notes(Dataset(Z, TABLE, SPACES), "score")


def test_plain_vectors_of_nilearn_get_no_scrambled_logarithm():
    vectors = nilearns(vectorize=True, discard_diagonal=True)
    assert Layout.of({}, Z).kinds == ("correlations",)
    assert Layout.of({}, vectors).kinds == Layout.of({}, sym_matrix_to_vec(R)).kinds == ("",)
    result = evaluate(RidgeCPM(), vectors, SCORE, design=quick())
    assert "lower_triangles_as_numbers" in codes(result.notes)


def test_planted_effects_do_not_pass_for_an_order():
    rng = np.random.default_rng(1)
    for n_nodes, n_planted in [(10, 10), (12, 8), (20, 30), (40, 100), (80, 300)] * 3:
        X = rng.normal(size=(200, EdgeSpace(n_nodes).size))
        X[:, :n_planted] += 3 * (rng.random((200, 1)) < 0.3)
        assert likely_order(X) != "tril"


def test_real_connectomes_show_their_order(shared_data):
    edges = np.load(shared_data / "connectomes/pixar/connectomes_basc64.npz")["edges"][:30]
    matrices = np.zeros((30, 64, 64))
    matrices[:, *np.triu_indices(64, k=1)] = edges
    assert likely_order(edges) == "triu"
    assert likely_order(sym_matrix_to_vec(matrices.mT, discard_diagonal=True)) == "tril"


def test_new_people_are_read_as_the_training_people_were(tmp_path):
    def trained(data):
        save_model(train(evaluate(RidgeCPM(), data, "score", design=quick())), tmp_path / "m.npz")
        return load_model(tmp_path / "m.npz")

    lower, hollow = sym_matrix_to_vec(R, discard_diagonal=True), R - np.eye(NODES)
    model = trained(Dataset(hollow, TABLE, SPACES, values="r"))
    expected = model.predict(Z)
    assert_allclose(model.predict(hollow[:1]), expected[:1], atol=1e-4)
    assert_allclose(predict(model, Dataset(R, TABLE)).predictions.predicted, expected, atol=1e-4)
    with pytest.raises(InputError, match='values="r"'):
        predict(model, Dataset(hollow, TABLE))
    with pytest.raises(InputError, match="lower triangles"):
        model.predict(lower)
    model = trained(Dataset(lower, TABLE, SPACES, edge_order="tril", values="r"))
    with pytest.raises(InputError, match=r'model\.spaces, edge_order="tril"'):
        model.predict(lower[:1])
    new = Dataset(lower[:1], TABLE[:1], model.spaces, edge_order="tril")
    assert_allclose(model.predict(new), expected[:1], atol=1e-4)
    with pytest.raises(InputError, match="plain numbers"):
        predict(trained(Dataset(lower, TABLE)), Dataset(R, TABLE))


AREAS = [f"area_{letter}" for letter in "qbxdafzhicekgmjl"]
TITLES = {
    "names": [f"{AREAS[a]}~{AREAS[b]}" for a, b in zip(*ABOVE, strict=True)],
    "numbers": [f"r{a}_c{b}" for a, b in zip(*ABOVE, strict=True)],
    "counted": [f"e{n}" for n in range(120)],
    "other": [f"{a}{b}" for a in "abcdefghij" for b in "klmnopqrstuv"],
}


@pytest.mark.parametrize("kind", ["names", "numbers", "counted"])
@pytest.mark.parametrize("stated", [{}, {"edge_order": "triu"}])
def test_a_frames_titles_place_its_edges(kind, stated):
    frame = pd.DataFrame(Z, TABLE.index, TITLES[kind]).sort_index(axis=1)
    assert_allclose(Dataset(frame, TABLE, SPACES, **stated).X, Z, atol=1e-6)
    if kind == "names":
        assert strongest_edge(Dataset(frame, TABLE, **stated)) == [AREAS[2], AREAS[7]]
        nodes = {"rest": EdgeSpace(NODES, pd.DataFrame({"node": AREAS[::-1]}))}
        assert_allclose(Dataset(frame, TABLE, nodes, **stated).X[:, 0], Z[:, -1], atol=1e-6)


@pytest.mark.parametrize("kind", TITLES)
@pytest.mark.parametrize("spaces", [None, SPACES])
def test_a_model_matches_new_frames_by_title(tmp_path, kind, spaces):
    frame = pd.DataFrame(Z, TABLE.index, TITLES[kind])
    result = evaluate(RidgeCPM(), Dataset(frame, TABLE, spaces), "score", design=quick())
    save_model(train(result), tmp_path / "m.npz")
    model, shuffled = load_model(tmp_path / "m.npz"), frame.sample(frac=1, axis=1, random_state=0)
    expected = model.predict(Z)
    assert_allclose(model.predict(shuffled[:1]), expected[:1])
    assert_allclose(model.predict(Dataset(shuffled, TABLE, spaces)), expected)
    with pytest.raises(InputError, match=r"lacks|Move odd|other titles"):
        model.predict(shuffled.rename(columns={TITLES[kind][5]: "odd"}))
    if kind == "names":
        old = replace(model, spaces=spaces or {}, titles=[])
        assert_allclose(old.predict(shuffled), model.predict(shuffled.to_numpy()))


def test_new_measures_follow_the_space_although_the_training_frame_did_not():
    names = [f"roi{n}" for n in range(12)]
    frame = pd.DataFrame(Z[:, 27:39], TABLE.index, names)
    data = Dataset(frame[names[::-1]], TABLE, {"size": TableSpace(names)})
    model = train(evaluate(RidgeCPM(), data, "score", design=quick()))
    for given in (frame, frame[names[::-1]]):
        assert_allclose(model.predict(Dataset(given, TABLE)), model.predict(data))


def test_an_array_cannot_follow_a_frame_whose_edges_were_moved():
    frame = pd.DataFrame(Z, TABLE.index, TITLES["names"]).sort_index(axis=1)
    model = train(evaluate(RidgeCPM(), frame, TABLE, design=quick()))
    with pytest.raises(InputError, match="placed by their titles"):
        model.predict(frame.to_numpy())
    matrices = [
        pd.DataFrame(own, AREAS, AREAS).iloc[::-1, ::-1] for own in np.arctanh(R - np.eye(NODES))
    ]
    for people in (matrices, Dataset(matrices, TABLE)):
        assert_allclose(model.predict(people), model.predict(frame), atol=1e-4)


def test_flattened_squares_are_matrices_although_a_larger_atlas_has_as_many_edges():
    flat = np.array([np.corrcoef(RNG.normal(size=(35, 90))).ravel() for _ in range(N)])
    edges = np.arctanh(flat.reshape(N, 35, 35)[:, *np.triu_indices(35, k=1)])
    assert_allclose(Dataset(flat, TABLE, {"rest": EdgeSpace(35)}).X, edges, atol=1e-6)
    assert_allclose(Dataset(flat, TABLE, edge_order="triu").X, edges, atol=1e-6)
    assert Layout.of({}, flat).kinds == ("",)
    with pytest.raises(InputError, match="has 50 nodes; the connectomes have 35"):
        Dataset(flat, TABLE, {"rest": EdgeSpace(50)})


def test_lists_and_frames_are_numbers():
    frame = pd.DataFrame({"l": pd.array([1, None], "Int64"), "r": [3.0, 4.0]}, ["a", "b"])
    scores = pd.Series([1, 2], ["a", "b"], name="y")
    assert_array_equal(Dataset(frame, scores).X, [[1, 3], [np.nan, 4]])
    assert_array_equal(Dataset(frame, scores, {"t": TableSpace(["r", "l"])}).X[0], [3, 1])
    assert_array_equal(Dataset([[1, 3], [None, 4]], {"y": [1, 2]}).X, [[1, 3], [np.nan, 4]])
    assert strongest_edge(evaluate(RidgeCPM(), R, TABLE, design=quick()).problem.dataset) == list(
        "38"
    )


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (R + np.tri(NODES, k=-1), {}, 'sub-00 is not symmetric.*"average" to the call of Dataset'),
        ([np.cov(each.T) for each in SERIES], {}, "looks like a covariance"),
        (SERIES, {}, "not a square matrix"),
        (R[:5], {}, "table's 60 people"),
        ([*R[:-1], R[0, 1:, 1:]], {}, "sub-59 has 15 regions"),
        (R, {"spaces": {"rest": EdgeSpace(9)}}, "has 9 nodes; the connectomes have 16"),
        (R, {"edge_order": "tril"}, "is for vectors"),
        (Z, {"edge_order": "lower"}, '"triu" or "tril"'),
        (Z, {"values": "r"}, "say their order"),
        (Z[:, 1:], {"edge_order": "triu"}, "not the edges of any matrix"),
        (pd.DataFrame(Z, TABLE.index[::-1]), {}, "another order"),
        (pd.DataFrame(Z).assign(sex="F"), {}, "Move sex to the table"),
        ([[1, 2]] * (N - 1) + [[1]], {}, "as many for every person"),
    ],
)
def test_what_cannot_be_read_is_refused(X, options, message):
    with pytest.raises(InputError, match=message):
        Dataset(X, TABLE, **options)


def test_a_mask_is_not_laid_on_nilearns_vectors_in_the_wrong_order():
    mask, rng = MaskCPM(positive=[[2, 3]], numbering="from 1"), np.random.default_rng(0)
    vectors = nilearns(vectorize=True, discard_diagonal=True)
    score = rng.normal(size=len(vectors))
    with pytest.raises(InputError, match="would sum the wrong edges"):
        evaluate(mask, vectors, score, design=quick())
    unclear = evaluate(mask, rng.normal(size=vectors.shape), score, design=quick())
    assert any("numpy.triu_indices" in note for note in unclear.notes)


def test_a_series_for_each_person_and_named_rows_are_matched_by_title():
    spaces = {"rest": EdgeSpace(NODES, pd.DataFrame({"node": AREAS}))}
    rows = [pd.Series(z, TITLES["names"]).sample(frac=1, random_state=n) for n, z in enumerate(Z)]
    assert_allclose(Dataset(rows, TABLE, spaces).X, Z, atol=1e-6)
    with pytest.raises(InputError, match="different titles"):
        Dataset([*rows[1:], rows[0].rename({TITLES["names"][0]: "odd"})], TABLE, spaces)
    with pytest.raises(InputError, match="in another order"):
        Dataset(list(map(pd.Series.rename, rows, TABLE.index))[::-1], TABLE, spaces)
    assert_allclose(Dataset([pd.Series(z)[::-1] for z in Z], TABLE, spaces).X, Z, atol=1e-6)
    matrices = [pd.DataFrame(own[::-1, ::-1], AREAS[::-1]) for own in R]
    assert_allclose(Dataset(matrices, TABLE, spaces).X, Z, atol=1e-6)


def test_two_tasks_of_one_atlas_cannot_change_places():
    rest, film = (
        pd.DataFrame(values, TABLE.index, TITLES["names"]).add_prefix(prefix)
        for prefix, values in (("rest_", Z), ("film_", Z[::-1]))
    )
    spaces = dict.fromkeys(["rest", "film"], EdgeSpace(NODES))
    data = Dataset(rest.join(film), TABLE, spaces)
    model = train(evaluate(RidgeCPM(), data, "score", design=quick()))
    assert_allclose(model.predict(film.join(rest)), model.predict(data), atol=1e-5)
    with pytest.raises(InputError, match="for 'rest' have the titles of the model's 'film'"):
        model.predict(Dataset(film.join(rest), TABLE, spaces))
