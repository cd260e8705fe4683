import layouts
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import (
    EDGES,
    NAMES,
    SERIES,
    UPPER,
    WRITERS,
    R,
    bare,
    each,
    study_of,
    table,
    with_nodes,
    z,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from studies import IDS

from prognome import InputError
from prognome.data.connectomes.triangles import FileLayout, Numbers, to_triangle
from prognome.data.spaces import EdgeSpace
from prognome.readers import limits


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return study_of(folder, layouts.our_npz(folder)).evaluate().predictions


@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_gives_the_same_predictions_and_names_the_planted_edge(
    tmp_path, name, expected
):
    study = study_of(tmp_path, WRITERS[name](tmp_path))
    assert_allclose(study.dataset.X, EDGES, atol=2e-5)
    result = study.evaluate()
    assert result.predictions.participant_id.tolist() == expected.participant_id.tolist()
    assert_allclose(result.predictions.predicted, expected.predicted, atol=0.01)
    top = result.feature_tables()["edges"].iloc[0]
    numbered = {"bold_with_atlas": ("9", "27"), "bioimage_suite_series": ("ROI_3", "ROI_9")}
    by_label = numbered.get(name, (NAMES[2], NAMES[8]))
    assert (top.node_1, top.node_2) in (("3", "9"), by_label)


@given(st.integers(3, 12), st.sampled_from(["triu", "tril", "square", "flat"]), st.data())
def test_an_edge_keeps_its_two_nodes_in_every_order(n, order, data):
    first, second = sorted(
        data.draw(st.lists(st.integers(0, n - 1), min_size=2, max_size=2, unique=True))
    )
    matrix = np.zeros((n, n))
    matrix[first, second] = matrix[second, first] = 0.5
    forms = {
        "triu": matrix[np.triu_indices(n, 1)],
        "tril": matrix[np.tril_indices(n, -1)],
        "square": matrix,
        "flat": matrix.ravel(),
    }
    stated = FileLayout(edge_order=order if order.startswith("tri") else None)
    (edge,) = np.flatnonzero(to_triangle(Numbers("", forms[order]), stated).edges)
    assert [ends[edge] for ends in EdgeSpace(n).ends] == [first, second]


def test_every_task_of_a_yale_stack_is_used_unless_one_is_chosen(tmp_path):
    savemat(tmp_path / "yale.mat", layouts.yale_variables())
    data = study_of(tmp_path, 'connectomes = "yale.mat"\nids = "table"').dataset
    assert list(data.spaces) == ["rest-1", "rest-2"]
    assert_allclose(data.X, np.hstack([EDGES, EDGES[::-1]]), atol=1e-6)


@pytest.mark.parametrize("people_axis", [0, 2])
def test_symmetry_finds_the_people_when_they_are_as_many_as_the_nodes(tmp_path, people_axis):
    np.save(tmp_path / "all.npy", np.moveaxis(R[:10], 0, people_axis))
    assert_allclose(
        study_of(tmp_path, f'connectomes = "all.npy"\nids = {IDS[:10]}').dataset.X,
        EDGES[:10],
        atol=1e-6,
    )


@pytest.mark.parametrize("diagonal", [np.inf, 0, np.nan, 1])
def test_fisher_z_is_never_transformed_again(tmp_path, diagonal):
    values = z(diagonal)
    values[0, 0, 1] = values[0, 1, 0] = 1.4
    data = study_of(tmp_path, each(tmp_path, "connectomes", "{id}.txt", values, bare())).dataset
    assert_allclose(data.X, values[:, *UPPER], atol=1e-6)
    assert "used as they are" in data.notes[0]


def test_the_scale_can_be_stated(tmp_path):
    lines = each(tmp_path, "connectomes", "{id}.txt", R * ~np.eye(10, dtype=bool), bare())
    assert "nothing says whether" in study_of(tmp_path, lines).dataset.notes[0]
    assert_allclose(study_of(tmp_path, lines + '\nvalues = "r"').dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize("kind", ["timeseries", "connectomes"])
def test_flat_absent_and_copied_regions_become_missing_edges_and_are_named(tmp_path, kind):
    series = SERIES.copy()
    series[0, :, 1], series[1, :, 4], series[2, :, 5] = 7.7, np.nan, series[2, :, 6]
    with np.errstate(all="ignore"):
        matrices = np.array([np.corrcoef(own.T) for own in series])
    matrices[0, 1] = matrices[0, :, 1] = 0
    values = series if kind == "timeseries" else matrices
    lines = each(tmp_path, kind, "{id}.tsv", values, table(NAMES))
    shorter = values[3][:, 1:] if kind == "timeseries" else values[3][1:, 1:]
    table(NAMES[1:])(tmp_path / "sub-004.tsv", shorter)
    data = study_of(tmp_path, lines).dataset
    for row, nodes in enumerate([[1], [4], [5, 6], [0], []]):
        lost = np.isin(UPPER, nodes).any(axis=0)
        assert_array_equal(np.isnan(data.X[row]), lost)
        assert_allclose(data.X[row, ~lost], EDGES[row, ~lost], atol=1e-6)
    assert (
        "sub-001 (Area_B), sub-002 (Area_A), sub-003 (Area_F, Area_Z), sub-004 (Area_Q)"
        in data.notes[-1]
    )


def faulty(folder, values, write=None, kind="connectomes", good=R):
    lines = each(folder, kind, "{id}.txt", good, write or bare())
    bare()(folder / "sub-005.txt", values)
    return lines


def two_files(folder):
    for name in ("a", "b"):
        each(folder, "", f"{{id}}_desc-{name}.txt", R, bare())
    return 'connectomes = "{id}_*.txt"'


def stack(folder, values, lines=""):
    np.save(folder / "all.npy", values)
    return f'connectomes = "all.npy"\n{lines}'


def cut_short(folder):
    lines = faulty(folder, R[4])
    (folder / "sub-005.txt").write_text((folder / "sub-005.txt").read_text()[:-70])
    return lines


def other_atlas(folder):
    lines = each(folder, "connectomes", "{id}.tsv", R, table(NAMES))
    table([*NAMES[:-1], "Pons"])(folder / "sub-005.tsv", R[4])
    return lines


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda f: faulty(f, R[4, 1:, 1:]), r"sub-005.txt has 9 regions and .* has 10"),
        (lambda f: faulty(f, z(np.inf)[4]), r"seems to hold r, and .*sub-005.txt does not"),
        (lambda f: faulty(f, R[4] + np.tri(10, k=-1) / 5), "sub-005.txt is not symmetric"),
        (lambda f: faulty(f, SERIES[4]), "sub-005.txt has shape .* under 'timeseries'"),
        (lambda f: faulty(f, np.cov(SERIES[4].T)), 'values = "covariance"'),
        (lambda f: faulty(f, R[4] * 9) + '\nvalues = "r"', "sub-005.txt should hold correlations"),
        (
            lambda f: faulty(f, SERIES[4], None, "timeseries", SERIES),
            '60 rows and 10 columns.*rows = "time"',
        ),
        (
            lambda f: faulty(f, SERIES[4, :6], None, "timeseries", SERIES) + with_nodes(f),
            "6 usable time points",
        ),
        (lambda f: faulty(f, R[4], None, "timeseries") + '\nrows = "time"', "under 'connectomes'"),
        (
            lambda f: faulty(f, R[4, 1:, 1:], good=R[:, 1:, 1:]) + with_nodes(f),
            "lists 10 nodes, but .* has 9",
        ),
        (two_files, r'2 files for sub-001: .*desc-a.*desc-b.*runs = "average"'),
        (cut_short, "sub-005.txt.*cut short"),
        (other_atlas, "sub-005.tsv has regions that .* lacks: Pons"),
        (lambda f: stack(f, R), "holds no ids. State their order"),
        (lambda f: stack(f, R[1:], 'ids = "table"'), "does not fit its 24 ids"),
        (lambda f: stack(f, EDGES, 'ids = "table"'), "unknown order.*edge_order"),
        (lambda f: stack(f, R, 'ids = "table"\ntask = 2'), "has tasks 1 to 1"),
        (lambda f: stack(f, np.array([{}]), 'ids = "table"'), "without pickled objects"),
        (lambda f: each(f, "connectomes", "{id}.pkl", R, bare()), "never opened"),
        (
            lambda f: savemat(f / "a.mat", {"one": R, "two": R}) or 'connectomes = "a.mat"',
            'variable = "one"',
        ),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_its_remedy(tmp_path, write, message):
    with pytest.raises(InputError, match=message):
        study_of(tmp_path, write(tmp_path))


def test_files_can_be_declared_runs(tmp_path):
    data = study_of(tmp_path, two_files(tmp_path) + '\nruns = "average"').dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert "48 runs of 24 people were averaged" in data.notes[0]


def test_a_dense_connectome_is_refused_from_its_header(tmp_path):
    nib, cifti2 = layouts.nib, layouts.cifti2
    axis = cifti2.BrainModelAxis.from_surface(np.arange(4100), 4100, "CortexLeft")
    path = tmp_path / "sub-001.dconn.nii"
    nib.save(nib.Cifti2Image(np.zeros((4100, 4100), np.int8), (axis, axis)), path)
    path.write_bytes(path.read_bytes()[:200_000])
    with pytest.raises(InputError, match=r"4,100 nodes; the limit is 4,000. Parcellate"):
        study_of(tmp_path, 'connectomes = "{id}.dconn.nii"')


def test_a_study_that_cannot_fit_is_refused_after_reading_one_person(tmp_path, monkeypatch):
    lines = faulty(tmp_path, SERIES[4])
    monkeypatch.setattr(limits, "memory", lambda: 10_000)
    with pytest.raises(InputError, match="A study of 24 people by 45 features needs"):
        study_of(tmp_path, lines)


@pytest.mark.parametrize(
    "write",
    [
        table([1001, 1002, 2001, 17, 53, 8, 47, 10, 49, 3]),
        table(np.arange(1.0, 11)),
        table(NAMES, np.arange(60) * 0.8, index_label="time"),
        bare(",", header=",".join(NAMES)),
    ],
)
def test_a_header_or_a_clock_is_never_read_as_signal(tmp_path, write):
    lines = each(tmp_path, "timeseries", "{id}.txt", SERIES, write) + '\nrows = "time"'
    assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize("dead", [0, 4, 9])
def test_a_row_of_empty_cells_is_a_dead_region(tmp_path, dead):
    values = R.copy()
    values[:, dead] = values[:, :, dead] = np.nan
    lines = each(
        tmp_path, "connectomes", "{id}.csv", values, table(sep=",", na_rep="", header=False)
    )
    expected = np.where(np.isin(UPPER, dead).any(axis=0), np.nan, EDGES)
    assert_allclose(study_of(tmp_path, lines).dataset.X, expected, atol=1e-6)


def test_a_node_table_sorted_as_text_still_names_the_right_regions(tmp_path):
    labels = [f"ROI_{number}" for number in range(1, 11)]
    (tmp_path / "nodes.csv").write_text("\n".join(["node", *sorted(labels)]))
    lines = each(tmp_path, "connectomes", "{id}.tsv", R, table(labels)) + '\nnodes = "nodes.csv"'
    data = study_of(tmp_path, lines).dataset
    assert data.describe(0) == "the edge between nodes ROI_1 and ROI_10 of 'rest'"
    assert_allclose(data.X[:, 0], z(0)[:, 0, 9], atol=1e-6)


def test_a_stacks_own_ids_are_used_and_never_overruled(tmp_path):
    table(None, IDS[::-1], index_label="participant_id")(tmp_path / "all.tsv", EDGES[::-1])
    lines = 'connectomes = "all.tsv"\nedge_order = "triu"'
    assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)
    with pytest.raises(InputError, match="holds its own ids"):
        study_of(tmp_path, lines + '\nids = "table"')


def test_a_stack_that_could_be_read_two_ways_is_refused(tmp_path):
    with pytest.raises(InputError, match="hold the diagonal"):
        study_of(
            tmp_path,
            stack(tmp_path, R[:, *np.tril_indices(10)], 'ids = "table"\nedge_order = "tril"'),
        )
    np.save(tmp_path / "all.npy", SERIES[:10])
    with pytest.raises(InputError, match="more than one axis could be its 10 people"):
        study_of(tmp_path, f'timeseries = "all.npy"\nrows = "time"\nids = {IDS[:10]}')
