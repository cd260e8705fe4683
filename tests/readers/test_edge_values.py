"""Rules made for correlations apply to correlations only."""

from dataclasses import replace

import hdf5storage
import numpy as np
import pytest
from layouts import (
    EDGES,
    NAMES,
    SERIES,
    UPPER,
    R,
    as_new_people,
    bare,
    each,
    study_of,
    table,
    with_nodes,
    z,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import savemat
from studies import IDS

from prognome import InputError

LESION = np.isin(UPPER, 4).any(axis=0)


def streamlines():
    """Dense counts, in which every other person has lost node 5."""
    counts = np.triu(np.ceil(np.random.default_rng(0).lognormal(9, 1, (24, 10, 10))), 1)
    counts += counts.transpose(0, 2, 1)
    counts[::2, 4] = counts[::2, :, 4] = 0
    return counts


def written(folder, values, write=None, suffix="txt"):
    return each(folder, "connectomes", f"{{id}}.{suffix}", values, write or bare())


@pytest.mark.parametrize("unit", [1, 1e-7])
@pytest.mark.parametrize("form", ["text", "stack", "said to be z"])
def test_counts_and_weights_keep_their_zeros_and_are_never_copies(tmp_path, form, unit):
    counts = streamlines() * unit
    lines = written(tmp_path, counts)
    if form == "stack":
        np.savez(tmp_path / "all.npz", edges=counts[:, *UPPER], participant_id=IDS, n_nodes=10)
        lines = 'connectomes = "all.npz"'
    elif form == "said to be z":
        lines += '\nvalues = "z"' if unit == 1 else '\nvalues = "counts"'
    data = study_of(tmp_path, lines).dataset
    assert_allclose(data.X, counts[:, *UPPER], rtol=1e-6)
    reading = data.spaces["rest"].reading
    assert (reading.kind, reading.is_fisher_z) == ("counts", False)
    assert reading.settings == {"zeros": "data"}
    assert "12 people have a region with no connection" in data.notes[0]


def test_zeros_can_be_called_missing_and_an_empty_matrix_always_is(tmp_path):
    counts = streamlines()
    counts[1] = 0
    lines = written(tmp_path, counts)
    assert np.isnan(study_of(tmp_path, lines).dataset.X).sum(axis=1).tolist()[:3] == [0, 45, 0]
    X = study_of(tmp_path, lines + '\nzeros = "missing"').dataset.X
    assert_array_equal(np.isnan(X[2:4]), [LESION, 0 * LESION])


@pytest.mark.parametrize(
    ("values", "key", "kind"),
    [
        (R, "", "correlations"),
        (np.abs(R), "", "correlations"),
        (z(0), "", "correlations"),
        (np.abs(z(0)), '\nvalues = "z"', "correlations"),
        (40 * z(0), "", "other"),
        (streamlines() + 1e6 * np.diag(np.arange(1, 11)), "", "counts"),
    ],
)
def test_the_kind_of_values_is_recorded(tmp_path, values, key, kind):
    reading = study_of(tmp_path, written(tmp_path, values) + key).dataset.spaces["rest"].reading
    assert reading.kind == kind
    assert reading.settings["zeros"] == ("data" if kind == "counts" else "missing")


def test_new_people_are_read_as_the_models_were_whatever_their_own_values(tmp_path):
    counts = streamlines() / 1e5
    lines = written(tmp_path, counts)
    of_counts = study_of(tmp_path, lines).dataset.spaces["rest"]
    assert_allclose(as_new_people(tmp_path, lines, of_counts), counts[:, *UPPER], rtol=1e-6)
    before_kinds = replace(of_counts.reading, kind=None, settings={"zeros": "missing"})
    X = as_new_people(tmp_path, lines, replace(of_counts, reading=before_kinds))
    assert_array_equal(np.isnan(X[:2]), [LESION, 0 * LESION])
    written(tmp_path, R)
    with pytest.raises(InputError, match=r"negative values.*as the model expects"):
        as_new_people(tmp_path, lines, of_counts)
    of_correlations = study_of(tmp_path, lines).dataset.spaces["rest"]
    written(tmp_path, counts)
    with pytest.raises(InputError, match="not trained on counts"):
        as_new_people(tmp_path, lines + '\nvalues = "counts"', of_correlations)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("mat", lambda path, values: savemat(path, {"sc": sparse.csc_array(values)})),
        ("npz", lambda path, values: sparse.save_npz(path, sparse.csr_array(values))),
        ("csv", table(range(1, 11), sep=",", float_format="%d")),
        ("csv", table(range(2010, 2000, -1), range(2010, 2000, -1), index_label="roi", sep=",")),
    ],
)
def test_counts_as_tractography_programs_save_them(tmp_path, suffix, write):
    counts = streamlines()
    X = study_of(tmp_path, written(tmp_path, counts, write, suffix)).dataset.X
    assert_array_equal(X, counts[:, *UPPER])


def test_a_comma_in_a_count_is_settled_by_the_file_or_refused(tmp_path):
    counts = streamlines()
    lines = written(tmp_path, counts, table(header=False, float_format="{:,.0f}".format))
    with pytest.raises(InputError, match=r"could be .* no separators between thousands"):
        study_of(tmp_path, written(tmp_path, counts // 10, table(float_format="{:,.0f}".format)))
    written(tmp_path, counts * 100, table(header=False, float_format="{:,.0f}".format))
    assert_allclose(study_of(tmp_path, lines).dataset.X, 100 * counts[:, *UPPER], rtol=1e-6)


def test_points_between_thousands_are_not_taken_for_decimals(tmp_path):
    def write(path, values):
        path.write_text(
            "\n".join(";".join(f"{n:,.0f}" for n in row) for row in values).replace(",", ".")
        )

    with pytest.raises(InputError, match="no separators between thousands"):
        study_of(tmp_path, written(tmp_path, streamlines() // 10, write))


def test_two_directions_are_averaged_when_asked(tmp_path):
    skew = np.random.default_rng(0).normal(0, 0.05, (24, 10, 10))
    lines = written(tmp_path, z(0) + skew - skew.transpose(0, 2, 1))
    with pytest.raises(InputError, match='directions = "average"'):
        study_of(tmp_path, lines)
    assert_allclose(
        study_of(tmp_path, lines + '\ndirections = "average"').dataset.X, EDGES, atol=1e-6
    )
    lines = written(tmp_path, np.tril(z(0))) + '\ndirections = "average"'
    assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize("kind", ["timeseries", "connectomes"])
@pytest.mark.parametrize("labelled", [True, False])
def test_the_global_signal_can_be_dropped(tmp_path, kind, labelled):
    series = np.concatenate([SERIES.mean(axis=2, keepdims=True), SERIES], axis=2)
    values = series if kind == "timeseries" else [np.corrcoef(signals.T) for signals in series]
    write = table(["Global_Signal", *NAMES]) if labelled else bare()
    lines = each(tmp_path, kind, "{id}.tsv", values, write) + with_nodes(tmp_path)
    data = study_of(
        tmp_path, lines + ('\ndrop = ["global*"]' if labelled else "\ndrop = [1]")
    ).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert data.spaces["rest"].names.tolist() == NAMES
    with pytest.raises(InputError, match="no column 'csf' to drop"):
        study_of(tmp_path, lines + '\ndrop = ["csf"]')


def test_a_cut_matlab_file_and_a_false_numpy_header_are_named(tmp_path):
    hdf5storage.savemat(str(tmp_path / "whole.mat"), {"all_mats": R.T})
    whole = (tmp_path / "whole.mat").read_bytes()
    for length in (100, 130, 512, 520, 2000, len(whole) - 100):
        (tmp_path / "cut.mat").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.mat.*cut short"):
            study_of(tmp_path, 'connectomes = "cut.mat"\nids = "table"')
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6,) * 3}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=r"huge\.npy.*cut short"):
        study_of(tmp_path, 'connectomes = "huge.npy"\nids = "table"')


def test_tractography_after_stroke_has_no_gaps(shared_data, tmp_path):
    path = shared_data / "connectomes/arc_aphasia/connectomes_jhu189.npz"
    with np.load(path) as stack:
        edges, ids = stack["edges"], stack["participant_id"]
    data = study_of(tmp_path, f"connectomes = '{path}'", ids=ids[:24]).dataset
    assert_array_equal(data.X, edges[[ids.tolist().index(person) for person in data.ids]])
