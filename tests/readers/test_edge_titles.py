"""Edges and regions go where their titles say, in a run and for new people."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from layouts import (
    EDGES,
    NAMES,
    SERIES,
    UPPER,
    R,
    as_new_people,
    each,
    study_of,
    table,
    with_nodes,
    z,
)
from numpy.testing import assert_allclose, assert_array_equal
from studies import IDS

from prognome import InputError
from prognome.data.connectomes.edge_titles import by_pairs
from prognome.data.connectomes.triangles import FileLayout

SHUFFLED = np.random.default_rng(0).permutation(45)
PAIRED = [f"{NAMES[a]}~{NAMES[b]}" for a, b in zip(*UPPER, strict=True)]
OPAQUE = [f"tract {a}{b}" for a in "abcde" for b in "fghijklmn"]
TABLE = 'connectomes = "edges.csv"\n'
NESTED = ["insula", "anterior_insula", "insula_2", "Left-Amygdala", "FP r (Pole)", "a.b", "pons"]
PARCELS = [f"7Networks_{h}H_{n}_{k}" for h in "LR" for n in ("Vis", "Cont_Par") for k in (1, 2, 11)]


def write(folder, titles, order=SHUFFLED, values=EDGES, **more):
    frame = pd.DataFrame(values, pd.Index(IDS, name="participant_id"), titles).iloc[:, order]
    frame.assign(**more).to_csv(folder / "edges.csv")


@pytest.mark.parametrize("names", [NESTED, PARCELS, ["3", "8", "10", "21", "2001"]])
@pytest.mark.parametrize(
    "form",
    [
        *(f"{{}}{joint}{{}}" for joint in ("~", "_", "-", ".", "__", " <-> ", "_to_", " x ")),
        *("fc_{}_{}_z", "('{}', '{}')", "r{}_c{}"),
    ],
)
def test_titles_are_cut_between_their_two_names(names, form):
    if form[0] == "r" and names is NESTED:
        form = "row_{}_col_{}"
    ends = [(names[a], names[b]) for a, b in zip(*np.triu_indices(len(names), 1), strict=True)]
    ends = [ends[i] for i in np.random.default_rng(0).permutation(len(ends))]
    found = by_pairs(["age", *(form.format(*pair) for pair in ends)], FileLayout(), "")
    assert found.columns == list(range(1, len(ends) + 1))
    assert found.pairs.labels == names
    assert [
        (names[a], names[b]) for a, b in zip(found.pairs.first, found.pairs.second, strict=True)
    ] == ends


def test_titles_that_cross_two_lists_are_not_pairs():
    measures = [f"{side}_{name}_{kind}" for side in "lr" for name in NAMES for kind in "abc"]
    for titles in (OPAQUE, measures, [f"e{n}" for n in range(45)], ["-" * 300] * 9):
        assert by_pairs(titles, FileLayout(), "") is None


@pytest.mark.parametrize("key", ["", 'edge_order = "triu"', 'edge_order = "tril"'])
def test_titles_decide_whatever_the_order_of_the_columns(tmp_path, key):
    write(tmp_path, PAIRED, age=np.arange(24) % 7, X=range(24))
    data = study_of(tmp_path, TABLE + key).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert data.spaces["rest"].names.tolist() == NAMES


def test_numbered_pairs_follow_the_node_table_and_names_must_be_in_it(tmp_path):
    write(tmp_path, [f"r{b}_c{a}" for a, b in zip(*UPPER, strict=True)])
    data = study_of(tmp_path, TABLE + with_nodes(tmp_path)).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert data.spaces["rest"].names.tolist() == NAMES
    others = [title.replace("Area", "Zone") for title in PAIRED]
    write(tmp_path, others)
    with pytest.raises(InputError, match="in no fixed order, and the node table does not have"):
        study_of(tmp_path, TABLE + with_nodes(tmp_path))
    write(tmp_path, others, range(45))
    assert_allclose(study_of(tmp_path, TABLE + with_nodes(tmp_path)).dataset.X, EDGES, atol=1e-6)


def test_whole_matrices_absent_edges_and_a_row_per_edge(tmp_path):
    order = np.random.default_rng(0).permutation(100)
    write(tmp_path, [f"{a}-{b}" for a in NAMES for b in NAMES], order, R.reshape(24, -1))
    assert_allclose(study_of(tmp_path, TABLE + with_nodes(tmp_path)).dataset.X, EDGES, atol=1e-6)
    write(tmp_path, PAIRED, SHUFFLED[SHUFFLED != 7])
    data = study_of(tmp_path, TABLE + with_nodes(tmp_path)).dataset
    assert_allclose(data.X, np.where(np.arange(45) == 7, np.nan, EDGES), atol=1e-6)
    assert "1 edge has no column" in " ".join(data.notes)
    for index in (pd.Index(PAIRED), pd.MultiIndex.from_arrays(UPPER, names=["i", "j"])):
        pd.DataFrame(EDGES.T, index, IDS).iloc[SHUFFLED].to_csv(tmp_path / "edges.csv")
        assert_allclose(study_of(tmp_path, TABLE).dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize("titles", [PAIRED, OPAQUE])
@pytest.mark.parametrize("order", ["triu", "tril"])
def test_new_peoples_edges_are_matched_by_title(tmp_path, titles, order):
    write(tmp_path, titles, range(45))
    data = study_of(tmp_path, lines := TABLE + f'edge_order = "{order}"').dataset
    write(tmp_path, titles)
    assert_array_equal(as_new_people(tmp_path, lines, data.spaces["rest"]), data.X)
    write(tmp_path, [title.replace("B", "Y").replace("bf", "by") for title in titles])
    with pytest.raises(InputError, match=r"model lacks: Area_Y|model's columns tract bf"):
        as_new_people(tmp_path, lines, data.spaces["rest"])


def test_titles_that_only_count_follow_each_studys_stated_order(tmp_path):
    write(tmp_path, titles := [f"e{n}" for n in range(45)])
    space = study_of(tmp_path, TABLE + 'edge_order = "triu"').dataset.spaces["rest"]
    write(tmp_path, titles, values=z(0)[:, *np.tril_indices(10, -1)])
    assert_allclose(as_new_people(tmp_path, TABLE + 'edge_order = "tril"', space), EDGES, atol=1e-6)


@pytest.mark.parametrize("titles", [PAIRED, OPAQUE])
def test_each_persons_own_vector_is_read_by_its_titles(tmp_path, titles):
    def write_vector(path, own):
        edges = pd.Series(own, titles, name="z")
        edges = edges if path.stem == IDS[0] else edges.iloc[SHUFFLED]
        (edges if path.stem > IDS[9] else edges.to_frame().T).to_csv(path)

    lines = each(tmp_path, "connectomes", "{id}.csv", EDGES, write_vector) + '\nedge_order = "triu"'
    data = study_of(tmp_path, lines).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    write_vector(tmp_path / "other.csv", EDGES[0])
    (tmp_path / "other.csv").replace(tmp_path / f"{IDS[0]}.csv")
    assert_array_equal(as_new_people(tmp_path, lines, data.spaces["rest"]), data.X)


def test_an_earlier_model_takes_edges_in_order_as_it_did(tmp_path):
    write(tmp_path, OPAQUE, range(45))
    space = study_of(tmp_path, lines := TABLE + 'edge_order = "triu"').dataset.spaces["rest"]
    old = replace(space, reading=replace(space.reading, titles=None))
    write(tmp_path, PAIRED)
    assert_allclose(as_new_people(tmp_path, lines, old), EDGES[:, SHUFFLED], atol=1e-6)


def shuffled_matrices(folder, labels):
    order = np.random.default_rng(0).permutation(10)
    write = table(np.array(labels)[order])
    return each(folder, "connectomes", "{id}.tsv", R[:, order][:, :, order], write)


@pytest.mark.parametrize(
    "labels",
    [
        [f"ROI_{n}" for n in range(1, 11)],
        [f"V{n}" for n in range(1, 11)],
        range(10),
        [name.replace("_", ".").lower() for name in NAMES],
    ],
)
def test_regions_meet_the_node_table_by_number_or_in_another_spelling(tmp_path, labels):
    data = study_of(tmp_path, shuffled_matrices(tmp_path, labels) + with_nodes(tmp_path)).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert data.spaces["rest"].names.tolist() == NAMES


def test_numbered_regions_keep_their_titles_and_are_matched_by_them(tmp_path):
    labels = [f"ROI_{n}" for n in range(10)]
    lines = each(tmp_path, "timeseries", "{id}.1D", SERIES, table(labels))
    table(labels[:-1])(tmp_path / "sub-002.1D", SERIES[1, :, :-1])
    data = study_of(tmp_path, lines).dataset
    assert data.spaces["rest"].names.tolist() == labels
    assert_allclose(data.X[1], np.where(UPPER[1] == 9, np.nan, EDGES[1]), atol=1e-6)
    assert_array_equal(as_new_people(tmp_path, lines, data.spaces["rest"]), data.X)
    table([*labels[:-1], "ROI_10"])(tmp_path / "sub-001.1D", SERIES[0])
    with pytest.raises(InputError, match="lacks: ROI_9"):
        study_of(tmp_path, lines)


def test_rows_in_another_order_than_the_columns_are_matched(tmp_path):
    lines = each(tmp_path, "connectomes", "{id}.tsv", R[:, ::-1], table(NAMES, NAMES[::-1]))
    assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda n: n[10:].replace("Vis", "VisCent").replace("Cont", "ContA"), '17 .*100-17"'),
        (lambda n: n.replace("Par", "PFCl"), "two versions.*2019"),
        (lambda n: n[10:].replace("Par_11", "Par_3"), "two versions.*2019"),
    ],
)
def test_another_version_of_schaefers_atlas_is_never_taken_by_position(tmp_path, change, message):
    pd.DataFrame({"name": PARCELS[:10]}).to_csv(tmp_path / "nodes.csv", index=False)
    lines = each(tmp_path, "connectomes", "{id}.tsv", R, table(list(map(change, PARCELS[:10]))))
    with pytest.raises(InputError, match=message):
        study_of(tmp_path, lines + '\nnodes = "nodes.csv"')
    assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)


def test_schaefers_100_parcels_are_not_some_of_the_400_that_share_their_names(
    shared_data, tmp_path
):
    coarse, fine = (
        shared_data / f"connectomes/atlases/schaefer{n}_7networks_nodes.csv" for n in (100, 400)
    )
    table(pd.read_csv(coarse)["name"])(tmp_path / "sub-001.tsv", np.eye(100))
    with pytest.raises(InputError, match="has 100 parcels and not 400"):
        study_of(tmp_path, f"connectomes = '{{id}}.tsv'\nnodes = '{fine}'", IDS[:1])


@pytest.mark.parametrize("numbers", [np.arange(24), 3 * np.arange(24), SHUFFLED[SHUFFLED < 24]])
@pytest.mark.parametrize("title", ["V1", "V47"])
def test_row_numbers_under_the_title_of_an_edge_are_left_out(tmp_path, numbers, title):
    frame = pd.DataFrame(EDGES, columns=[f"V{n}" for n in range(2, 47)]).sort_index(axis=1)
    frame.insert(0 if title == "V1" else 45, title, numbers)
    frame.assign(participant_id=IDS).to_csv(tmp_path / "edges.csv", index=False)
    data = study_of(tmp_path, TABLE + 'edge_order = "triu"').dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert f"were left out: {title}." in " ".join(data.notes)


@pytest.mark.parametrize("key", ["", 'edge_order = "triu"'])
def test_a_flattened_square_is_not_the_triangle_of_a_larger_atlas(tmp_path, key):
    rng, above = np.random.default_rng(0), np.triu_indices(35, 1)
    matrices = np.array([np.corrcoef(rng.normal(size=(35, 90))) for _ in IDS])
    lines = f'connectomes = "all.npy"\nids = "table"\n{key}'
    for squares in (matrices, np.triu(matrices)):
        np.save(tmp_path / "all.npy", squares.reshape(24, 1225))
        X = study_of(tmp_path, lines).dataset.X
        assert_allclose(X, np.arctanh(matrices[:, *above]), atol=1e-6)
    np.save(tmp_path / "all.npy", (matrices + np.tri(35, k=-1) / 9).reshape(24, 1225))
    with pytest.raises(InputError, match="is not symmetric"):
        study_of(tmp_path, lines)
    np.save(tmp_path / "all.npy", rng.poisson(0.05, (24, 1225)))
    if key:
        assert study_of(tmp_path, lines).dataset.spaces["rest"].n_nodes == 50


@pytest.mark.parametrize(
    "titles",
    [
        [f"ses1_e{n}_z" for n in range(45)],
        [f"cell{10 * a + b}" for a, b in zip(*UPPER, strict=True)],
    ],
)
def test_numbered_titles_that_were_sorted_as_text_are_put_back(tmp_path, titles):
    write(tmp_path, titles, np.argsort(titles))
    assert_allclose(study_of(tmp_path, TABLE + 'edge_order = "triu"').dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize("joint", "_.")
@pytest.mark.parametrize("id_title", ["participant_id", "Subject"])
def test_pairs_of_bare_numbers_are_titles(tmp_path, joint, id_title):
    titles = [f"{a + 1}{joint}{b + 1}" for a, b in zip(*UPPER, strict=True)]
    frame = pd.DataFrame(EDGES, pd.Index(IDS, name=id_title), titles)
    frame.iloc[:, SHUFFLED].to_csv(tmp_path / "edges.csv")
    assert_allclose(study_of(tmp_path, TABLE + 'edge_order = "triu"').dataset.X, EDGES, atol=1e-6)


def test_every_edge_is_placed_although_each_node_lacks_some(tmp_path):
    is_absent = np.isin(UPPER[1] - UPPER[0], [1, 9])
    write(tmp_path, PAIRED, np.flatnonzero(~is_absent))
    data = study_of(tmp_path, TABLE + with_nodes(tmp_path)).dataset
    assert_allclose(data.X, np.where(is_absent, np.nan, EDGES), atol=1e-6)


@pytest.mark.parametrize(
    "chosen",
    [
        SHUFFLED[:21],
        SHUFFLED[:28],
        np.flatnonzero((UPPER[1] < 7) | (UPPER[0] > 6) | (UPPER[1] - UPPER[0] == 3)),
    ],
)
def test_some_of_the_edges_are_not_a_smaller_matrix(tmp_path, chosen):
    write(tmp_path, PAIRED, np.sort(chosen))
    with pytest.raises(InputError, match="under 'table'"):
        study_of(tmp_path, TABLE + 'edge_order = "triu"')
    assert_allclose(study_of(tmp_path, 'table = "edges.csv"').dataset.X, EDGES[:, np.sort(chosen)])


def test_means_of_networks_may_stand_beside_the_edges(tmp_path):
    means = {f"{a}_{b}": EDGES[:, 0] / 2 for a, b in combinations(["DMN", "FP", "Vis", "SM"], 2)}
    write(tmp_path, PAIRED, **means)
    data = study_of(tmp_path, TABLE + with_nodes(tmp_path)).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert "were left out: DMN_FP" in " ".join(data.notes)


@pytest.mark.parametrize(
    "labels",
    [
        {"i": UPPER[0], "j": UPPER[1], "network": "within"},
        {"edge": PAIRED, "side": np.resize(["L", "R"], 45)},
        {"edge": range(1, 46)},
    ],
)
@pytest.mark.parametrize("are_last", [False, True])
def test_a_row_per_edge_is_placed_by_whichever_columns_name_it(tmp_path, labels, are_last):
    parts = [pd.DataFrame(labels), pd.DataFrame(EDGES.T, columns=IDS)]
    frame = pd.concat(parts[::-1] if are_last else parts, axis=1)
    frame.iloc[SHUFFLED].to_csv(tmp_path / "edges.csv", index=False)
    assert_allclose(study_of(tmp_path, TABLE + 'edge_order = "triu"').dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize("columns", [None, [f"V{n}" for n in range(1, 11)]])
def test_named_rows_label_a_matrix_whose_columns_only_count(tmp_path, columns):
    write = table(columns, NAMES[::-1])
    lines = each(tmp_path, "connectomes", "{id}.tsv", R[:, ::-1, ::-1], write)
    assert_allclose(study_of(tmp_path, lines + with_nodes(tmp_path)).dataset.X, EDGES, atol=1e-6)


def test_rows_are_matched_to_columns_that_r_has_respelled(tmp_path):
    write = table([name.replace("_", ".") for name in NAMES], NAMES[::-1])
    lines = each(tmp_path, "connectomes", "{id}.tsv", R[:, ::-1], write)
    assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)


def test_the_pivot_of_a_triangle_is_not_a_matrix_of_one_node_fewer(tmp_path):
    halves = np.where(np.tri(10, dtype=bool), np.nan, R)[:, :-1, 1:]
    lines = each(tmp_path, "connectomes", "{id}.tsv", halves, table(NAMES[1:], NAMES[:-1]))
    with pytest.raises(InputError, match="Area_C, Area_Q only as a row or only as a column"):
        study_of(tmp_path, lines)


def test_a_node_table_is_not_laid_on_labels_whose_order_is_in_doubt(tmp_path):
    nodes, others = with_nodes(tmp_path), [f"zone {letter}" for letter in "abcdefghij"]
    lines = each(tmp_path, "connectomes", "{id}.tsv", R, table(others)) + nodes
    assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)
    table(others[::-1])(tmp_path / "sub-001.tsv", R[0, ::-1, ::-1])
    with pytest.raises(InputError, match="in different orders"):
        study_of(tmp_path, lines)
    each(tmp_path, "", "{id}.tsv", R, table(sorted(f"parcel_{n}_mean" for n in range(1, 11))))
    with pytest.raises(InputError, match="in no fixed order"):
        study_of(tmp_path, lines)


@pytest.mark.parametrize("names", [[*NAMES[:9], NAMES[2]], NAMES[:5] * 2, sorted(NAMES[:5] * 2)])
def test_regions_that_share_a_name_leave_the_edges_in_the_stated_order(tmp_path, names):
    write(tmp_path, [f"{names[a]}~{names[b]}" for a, b in zip(*UPPER, strict=True)], range(45))
    for _ in ("as written", "with the .1 that pandas adds"):
        data = study_of(tmp_path, TABLE + 'edge_order = "triu"').dataset
        assert_allclose(data.X, EDGES, atol=1e-6)
        pd.read_csv(tmp_path / "edges.csv").to_csv(tmp_path / "edges.csv", index=False)


def test_a_region_that_was_told_from_its_namesake_is_placed(tmp_path):
    names = [*NAMES[:9], f"{NAMES[2]}.1"]
    write(tmp_path, [f"{names[a]}~{names[b]}" for a, b in zip(*UPPER, strict=True)])
    assert_allclose(study_of(tmp_path, TABLE).dataset.X, EDGES, atol=1e-6)
