"""A list of node, node and weight is a connectome, and never time series."""

import numpy as np
import pandas as pd
import pytest
from cohorts import quick
from layouts import EDGES, NAMES, SERIES, UPPER, R, as_new_people, each, study_of, with_nodes
from numpy.testing import assert_allclose, assert_array_equal

from prognome import Dataset, InputError, MaskCPM, RidgeCPM, evaluate, load_model, save_model, train

RNG = np.random.default_rng(0)
COUNTS = RNG.integers(1, 4000, (24, 45)) * (RNG.random((24, 45)) < 0.6)
COUNTS[1, np.isin(UPPER, [0, 9]).any(axis=0)] = 0
TITLES = ["source", "target", "weight"]


def frame(weights, nodes=range(10), both=False):
    ends = [np.array(nodes)[end] for end in UPPER]
    edges = pd.DataFrame(dict(zip(TITLES, [*ends, weights], strict=True)))[weights != 0]
    back = edges.rename(columns={"source": "target", "target": "source"})
    return (pd.concat([edges, back]) if both else edges).sample(frac=1, random_state=0)


def text(nodes=range(10), both=False, change=lambda edges: edges, **options):
    options = {"index": False, **options}
    return lambda path, weights: change(frame(weights, nodes, both)).to_csv(path, **options)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("edgelist", text(sep=" ", header=False)),
        ("csv", text(range(1, 11), both=True)),
        ("csv", text(range(1, 11), header=[0, 1, 2])),
        ("csv", text(NAMES, header=False)),
        ("csv", text(NAMES, sep=";", decimal=",", float_format="%.1f")),
        ("csv", text(NAMES, change=lambda edges: edges.reset_index(drop=True), index=True)),
        ("csv", text(change=lambda edges: edges[TITLES[::-1]])),
        ("csv", text(change=lambda edges: edges.reindex([*edges.index[:5], -1, *edges.index[5:]]))),
        ("txt", lambda path, weights: np.savetxt(path, frame(weights), "%d %d {'weight': %d}")),
        ("txt", lambda path, weights: np.savetxt(path, frame(weights))),
        ("npy", lambda path, weights: np.save(path, frame(weights).T)),
    ],
)
def test_sparse_lists_give_the_matrix(tmp_path, suffix, write):
    lines = each(tmp_path, "connectomes", f"{{id}}.{suffix}", COUNTS, write)
    data = study_of(tmp_path, lines + with_nodes(tmp_path)).dataset
    assert_array_equal(data.X, COUNTS)
    assert "leaves out were taken as zero" in " ".join(data.notes)
    with pytest.raises(InputError, match=r"is a list of edges.*under 'connectomes'"):
        study_of(tmp_path, lines.replace("connectomes", "timeseries") + '\nrows = "time"')


def test_a_first_row_of_whole_numbers_is_no_header(tmp_path):
    def write(path, weights):
        np.savetxt(path, np.column_stack([*UPPER, weights]), "%.8g")

    weights = np.where(np.arange(45) == 0, 5, EDGES)
    X = study_of(tmp_path, each(tmp_path, "connectomes", "{id}.txt", weights, write)).dataset.X
    assert_allclose(X, weights, atol=1e-6)


@pytest.mark.parametrize("nodes", [range(10), range(1, 11), NAMES])
def test_a_node_that_no_new_person_lists_has_no_streamlines(tmp_path, nodes):
    lines = each(tmp_path, "connectomes", "{id}.csv", COUNTS, text(nodes)) + with_nodes(tmp_path)
    trained = study_of(tmp_path, lines).dataset.spaces["rest"]
    each(tmp_path, "", "{id}.csv", COUNTS[[1] * 24], text(nodes))
    assert_array_equal(as_new_people(tmp_path, lines, trained)[0], COUNTS[1])


def test_a_node_is_dropped_although_some_lists_lack_it(tmp_path):
    lines = each(tmp_path, "connectomes", "{id}.csv", COUNTS, text()) + "\ndrop = [1]"
    assert_array_equal(study_of(tmp_path, lines).dataset.X, COUNTS[:, 9:])


def test_what_a_list_leaves_open_is_asked(tmp_path):
    def read(change, key=""):
        lines = each(tmp_path, "connectomes", "{id}.csv", COUNTS, text(change=change))
        return study_of(tmp_path, f"{lines}\n{key}").dataset.X

    def directed(edges):
        back = edges.assign(source=edges.target, target=edges.source, weight=3 * edges.weight)
        return pd.concat([edges, back])

    def with_lengths(edges):
        return edges.assign(length=2 * edges.weight)

    with pytest.raises(InputError, match='directions = "average"'):
        read(directed)
    assert_array_equal(read(directed, 'directions = "average"'), 2 * COUNTS)
    with pytest.raises(InputError, match=r'weight, length.*variable = "weight"'):
        read(with_lengths)
    assert_array_equal(read(with_lengths, 'variable = "length"'), 2 * COUNTS)
    with pytest.raises(InputError, match="more than one value"):
        read(lambda edges: pd.concat([edges, edges.assign(weight=1)]))
    assert_array_equal(read(lambda edges: edges[TITLES[:2]]), COUNTS > 0)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [(range(10), "lists other nodes"), (["AREA.Q", *NAMES[1:]], "AREA.Q'.* Spell them alike")],
)
def test_one_persons_other_nodes_are_not_added_to_everyones(tmp_path, nodes, message):
    lines = each(tmp_path, "connectomes", "{id}.csv", COUNTS, text(NAMES))
    text(nodes)(tmp_path / "sub-005.csv", COUNTS[4])
    with pytest.raises(InputError, match=f"sub-005.*{message}"):
        study_of(tmp_path, lines)


def test_one_list_for_everyone_is_refused_with_the_ways_to_save_it(tmp_path):
    lists = {f"sub-{n + 1:03}": frame(own) for n, own in enumerate(COUNTS)}
    pd.concat(lists, names=["participant_id", None]).droplevel(1).to_csv(tmp_path / "all.csv")
    with pytest.raises(InputError, match=r"a row for each edge\. Save a list for each person"):
        study_of(tmp_path, 'connectomes = "all.csv"\nedge_order = "triu"')


def test_lists_in_python():
    scores = pd.DataFrame(index=range(24))
    assert_array_equal(Dataset([frame(own).to_numpy() for own in COUNTS], scores).X, COUNTS)
    data = Dataset([frame(own, NAMES) for own in EDGES], scores)
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert data.spaces["connectomes"].names.tolist() == NAMES


@pytest.mark.parametrize("nodes", [range(10), NAMES])
@pytest.mark.parametrize("footer", ["Total,,9000", "Total,Total,9000"])
@pytest.mark.parametrize("kind", ["connectomes", "timeseries"])
def test_a_row_of_totals_is_no_edge_and_hides_no_list(tmp_path, nodes, footer, kind):
    def write(path, weights):
        path.write_text(frame(weights, nodes).to_csv(index=False) + footer)

    with pytest.raises(InputError, match="last row does not name two nodes"):
        study_of(tmp_path, each(tmp_path, kind, "{id}.csv", COUNTS, write))


@pytest.mark.parametrize("nodes", [None, NAMES])
@pytest.mark.parametrize("axes", [[None, None], TITLES[:2]])
def test_a_stacked_frame_is_a_list(tmp_path, nodes, axes):
    def write(path, matrix):
        pd.DataFrame(matrix, nodes, nodes).stack().rename_axis(axes).to_csv(path)

    lines = each(tmp_path, "connectomes", "{id}.csv", R, write)
    assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)


def test_row_numbers_with_gaps_are_not_weights(tmp_path):
    write = text(NAMES, change=lambda edges: edges[TITLES[:2]].sort_index(), index=True)
    lines = each(tmp_path, "connectomes", "{id}.csv", COUNTS, write) + with_nodes(tmp_path)
    assert_array_equal(study_of(tmp_path, lines).dataset.X, COUNTS > 0)


def test_the_advice_names_a_column_of_numbers(tmp_path):
    write = text(change=lambda e: e.assign(kind="tract")[["source", "target", "kind", "weight"]])
    with pytest.raises(InputError, match='variable = "weight"'):
        study_of(tmp_path, each(tmp_path, "connectomes", "{id}.csv", COUNTS, write))


def test_nodes_in_no_fixed_order_are_never_matched_by_position(tmp_path):
    table = pd.DataFrame({"score": EDGES[:, 0]})
    data = Dataset([frame(own, NAMES) for own in COUNTS], table)
    save_model(train(evaluate(RidgeCPM(), data, "score", design=quick())), tmp_path / "model.npz")
    model, matrices = load_model(tmp_path / "model.npz"), np.zeros((24, 10, 10))
    matrices[:, *UPPER] = matrices[:, *UPPER[::-1]] = COUNTS
    labelled = [pd.DataFrame(own, NAMES, NAMES) for own in matrices]
    assert_allclose(model.predict(labelled), model.predict(data))
    for people in (matrices, Dataset(matrices, table)):
        with pytest.raises(InputError, match=r"in no fixed order.*node table"):
            model.predict(people)
    for mask in (MaskCPM([[1, 2]], numbering="from 1"), MaskCPM(matrices[0] > 0)):
        with pytest.raises(InputError, match="gives nodes by position"):
            evaluate(mask, data, "score", design=quick())
    evaluate(MaskCPM([NAMES[:2]]), data, "score", design=quick())


def test_a_region_may_be_called_sum(tmp_path):
    write = text(["SUM", *NAMES[1:]], change=pd.DataFrame.sort_index)
    X = study_of(tmp_path, each(tmp_path, "connectomes", "{id}.csv", EDGES, write)).dataset.X
    assert_allclose(X, EDGES, atol=1e-6)


@pytest.mark.parametrize("before", [["person"], ["person", "session"]])
@pytest.mark.parametrize(("titles", "expected"), [(TITLES, COUNTS), (TITLES[:2], COUNTS > 0)])
def test_the_person_and_the_session_are_neither_nodes_nor_weights(
    tmp_path, before, titles, expected
):
    def write(path, weights):
        edges = frame(weights).assign(person=int(path.stem[4:]), session=2)
        edges[before + titles].to_csv(path, index=False)

    lines = each(tmp_path, "connectomes", "{id}.csv", COUNTS, write)
    assert_array_equal(study_of(tmp_path, lines).dataset.X, expected)


@pytest.mark.parametrize("kind", ["connectomes", "timeseries"])
def test_a_row_for_each_time_and_region_is_no_list_of_edges(tmp_path, kind):
    def write(path, series):
        pd.DataFrame(series).stack().rename_axis(["time", "region"]).to_csv(path)

    lines = each(tmp_path, kind, "{id}.csv", SERIES, write)
    with pytest.raises(InputError, match="save them with a column for each region"):
        study_of(tmp_path, lines)
