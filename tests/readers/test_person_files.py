"""Each person's files are the same scan, and hold what the study says they hold."""

import h5py
import layouts
import numpy as np
import pandas as pd
import pytest
from layouts import EDGES, NAMES, SERIES, UPPER, R, bare, each, noted, study_of, table, z
from numpy.testing import assert_allclose, assert_array_equal
from studies import IDS, save_image

from prognome import InputError
from prognome.readers.patterns import find_files


def rescanned(folder, kind):
    """Everyone at ses-pre, except that two people have only ses-post."""
    if kind == "bold":
        lines = layouts.bold_with_atlas(folder)
    elif kind == "maps":
        lines = each(folder, kind, "{id}_t.nii.gz", SERIES[:, None], save_image)
    else:
        lines = each(folder, kind, "{id}_r.txt", R, bare())
    for path in list(folder.glob("sub-*")):
        session = "post" if path.name[:7] in IDS[:2] else "pre"
        (folder / f"ses-{session}").mkdir(exist_ok=True)
        path.rename(folder / f"ses-{session}" / path.name)
    return lines.replace("{id}", "*/{id}")


@pytest.mark.parametrize("kind", ["connectomes", "maps", "bold"])
def test_people_scanned_at_another_session_stop_the_run(tmp_path, kind):
    told = r"ses-pre for 22 \(.*ses-post for 2 \(sub-001, sub-002\)"
    with pytest.raises(InputError, match=told + r'.*may_differ = \["ses"\]'):
        study_of(tmp_path, rescanned(tmp_path, kind))


def test_other_sessions_pass_if_accepted_or_if_their_people_take_no_part(tmp_path):
    lines = rescanned(tmp_path, "connectomes")
    data = study_of(tmp_path, lines + '\nmay_differ = ["ses"]').dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert "ses-post for 2" in noted(data.notes[:1], "files_differ")
    assert data.spaces["rest"].reading.settings == {"zeros": "missing"}
    assert len(study_of(tmp_path, lines, ids=IDS[2:]).dataset.ids) == 22
    with pytest.raises(InputError, match="Did you mean 'ses'"):
        study_of(tmp_path, lines + '\nmay_differ = ["sess"]')


def test_sessions_are_compared_inside_an_hdf5_file_too(tmp_path):
    lines = layouts.giga_hdf5(tmp_path)
    with h5py.File(tmp_path / "atlas-Ten_desc-simple.h5", "a") as file:
        file.move("sub-003/ses-1", "sub-003/ses-2")
    with pytest.raises(InputError, match=r"ses-2 for 1 \(sub-003\)"):
        study_of(tmp_path, lines)


@pytest.mark.parametrize("key", ["", '\nruns = "average"'])
def test_xcp_ds_concatenated_file_is_not_a_further_run(tmp_path, key):
    for run, shift in (("_dir-AP_run-1", 0.1), ("_dir-PA_run-2", -0.1), ("", 0.3)):
        each(tmp_path, "", f"{{id}}_task-rest{run}_atlas-Ten_relmat.tsv", z(0) + shift, bare())
    data = study_of(tmp_path, 'connectomes = "{id}_task-rest*_relmat.tsv"' + key).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert "24 files" in noted(data.notes[:1], "joined_runs")


def test_a_far_shorter_series_is_named(tmp_path):
    series = [SERIES[0, :20], SERIES[1, :40], *SERIES[2:]]
    notes = study_of(
        tmp_path, each(tmp_path, "timeseries", "{id}.1D", series, bare())
    ).dataset.notes
    assert "under half as many, so their edges are noisier: sub-001 (20)." in " ".join(notes)


def test_a_row_that_starts_with_an_error_cell_is_not_a_comment(tmp_path):
    series = SERIES.copy()
    series[0, [0, 7], 0] = np.nan
    lines = each(tmp_path, "timeseries", "{id}.tsv", series, table(NAMES, na_rep="#N/A"))
    X = study_of(tmp_path, lines).dataset.X
    assert_allclose(X[0], np.where(UPPER[0] == 0, np.nan, EDGES[0]), atol=1e-6)
    table(NAMES, na_rep="#DIV/0!")(tmp_path / "sub-001.tsv", series[0])
    with pytest.raises(InputError, match="line 2: '#DIV/0!' is not a number"):
        study_of(tmp_path, lines)


@pytest.mark.parametrize(
    "values",
    [
        np.vstack([np.arange(10), np.arange(10) * 7, R[0]]),
        np.vstack([R[0], z(0)[0]]),
        np.hstack([np.linspace(5, 9, 10)[::-1, None], R[0]]),
        np.tril(R[0] + np.diag(np.arange(10))),
        R[0] + np.tri(10, k=-1) / 5,
    ],
)
def test_a_matrix_never_passes_as_time_series(tmp_path, values):
    lines = each(tmp_path, "timeseries", "{id}.npy", [values] * 24, np.save) + '\nrows = "time"'
    with pytest.raises(InputError, match="holds a matrix of connections"):
        study_of(tmp_path, lines)
    if values.shape != (10, 10):
        with pytest.raises(InputError, match="save the matrix alone"):
            study_of(tmp_path, 'connectomes = "{id}.npy"')


@pytest.mark.parametrize(
    "clock", [np.arange(60), (np.arange(60) * 0.735).round(1), np.arange(60) % 30]
)
@pytest.mark.parametrize(("suffix", "at"), [("npy", 0), ("tsv", 4), ("tsv", 10)])
def test_frame_numbers_and_times_are_no_region_wherever_they_stand(tmp_path, clock, suffix, at):
    write = np.save if suffix == "npy" else table([*NAMES[:at], "t", *NAMES[at:]])
    series = np.insert(SERIES, at, clock, axis=2)
    lines = each(tmp_path, "timeseries", f"{{id}}.{suffix}", series, write) + '\nrows = "time"'
    data = study_of(tmp_path, lines).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert "frame numbers or times were found" in " ".join(data.notes)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("npy", lambda path, own: np.save(path, np.c_[1:11, own])),
        ("npy", lambda path, own: np.save(path, np.r_[[np.arange(11)], np.c_[1:11, own]])),
        ("tsv", lambda path, own: table([*NAMES, "n"])(path, np.c_[own, :10])),
        ("tsv", table(NAMES, pd.MultiIndex.from_arrays([range(10), NAMES], names=["X", "roi"]))),
    ],
)
def test_row_numbers_beside_a_matrix_are_no_region(tmp_path, suffix, write):
    lines = each(tmp_path, "connectomes", f"{{id}}.{suffix}", R, write)
    assert_allclose(study_of(tmp_path, lines).dataset.X, EDGES, atol=1e-6)


@pytest.mark.parametrize("axis", [1, 3])
def test_task_picks_one_of_a_persons_frequency_bands(tmp_path, axis):
    lines = each(tmp_path, "connectomes", "{id}.npy", np.stack([R[::-1], R], axis), np.save)
    with pytest.raises(InputError, match=r"holds 2 matrices, as for frequency bands.*task = 1"):
        study_of(tmp_path, lines)
    assert_allclose(study_of(tmp_path, lines + "\ntask = 2").dataset.X, EDGES, atol=1e-6)
    with pytest.raises(InputError, match="has tasks 1 to 2"):
        study_of(tmp_path, lines + "\ntask = 0")


def test_afnis_matrices_are_chosen_by_name(tmp_path):
    lines = layouts.afni_netcc(tmp_path)
    data = study_of(tmp_path, lines + '\nvariable = "FZ"').dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert_array_equal(data.spaces["rest"].names, NAMES)
    with pytest.raises(InputError, match=r"no matrix 'PC'.*CC"):
        study_of(tmp_path, lines + '\nvariable = "PC"')
    with pytest.raises(InputError, match="holds a matrix of connections"):
        study_of(tmp_path, lines.replace("connectomes", "timeseries"))
    (path := tmp_path / "sub-002_000.netcc").write_text(path.read_text()[:900])
    with pytest.raises(InputError, match=r"sub-002.*cut short"):
        study_of(tmp_path, lines)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("func.gii", b"<?xml version='1.0'?><GIFTI/>", "is a GIFTI file"),
        ("dat", np.random.default_rng(0).bytes(4000), "is not text"),
        ("bin", np.arange(100, dtype="<i4").tobytes(), "is not text"),
        ("raw", R[0].tobytes(), "is not text"),
    ],
    ids=["gifti", "noise", "integers", "floats"],
)
def test_files_of_other_kinds_are_called_so(tmp_path, name, content, message):
    (tmp_path / f"sub-001.{name}").write_bytes(content)
    with pytest.raises(InputError, match=message):
        study_of(tmp_path, f'timeseries = "{{id}}.{name}"')


def test_links_are_followed_but_not_in_circles(tmp_path):
    (func := tmp_path / "elsewhere" / "func").mkdir(parents=True)
    (func / "s1_r.txt").touch()
    (person := tmp_path / "study" / "s1").mkdir(parents=True)
    (person / "ses").symlink_to(func.parent)
    for name, target in (("up", ".."), ("here", "."), ("back", person), ("self", "self")):
        (func / name).symlink_to(target)
        (person / name).symlink_to(target)
    for pattern in ("study/{id}/**/*_r.txt", "study/**/{id}_r.txt"):
        assert find_files(tmp_path, pattern, ["s1"]) == {"s1": [person / "ses/func/s1_r.txt"]}


@pytest.mark.parametrize(
    ("heading", "start"),
    [
        ("#File\tSub-brick\n\t\t#", "#rest\t{0}[#{0}]\n\t\t"),
        ("name\t\t", "rest_{0}[#{0}]\t\t"),
    ],
    ids=["1Dformat", "1DRformat"],
)
def test_3droistats_other_formats_give_one_statistic(tmp_path, heading, start):
    def write(path, series):
        titles = "".join(f"\tMean_{name}  \tSigma_{name}" for name in NAMES)
        rows = ("".join(f"\t{x}\t{x % 0.1}" for x in row) for row in series)
        lines = [heading + titles, *(start.format(n) + row for n, row in enumerate(rows))]
        path.write_text("\n".join(lines) + "\n")

    data = study_of(tmp_path, each(tmp_path, "timeseries", "{id}.1D", SERIES, write)).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert data.spaces["rest"].names.tolist() == NAMES


def test_the_number_of_the_run_is_no_region(tmp_path):
    series = [np.c_[own, np.repeat([1, 2], 30)] for own in SERIES]
    lines = each(tmp_path, "timeseries", "{id}.tsv", series, table([*NAMES, "run"]))
    data = study_of(tmp_path, lines).dataset
    assert_allclose(data.X, EDGES, atol=1e-6)
    assert "left out: 'run'" in " ".join(data.notes)


def test_one_name_beside_every_row_does_not_make_the_rows_regions(tmp_path):
    write = table(None, ["rest"] * 60, header=False)
    lines = each(tmp_path, "timeseries", "{id}.tsv", SERIES, write)
    with pytest.raises(InputError, match='Add rows = "time"'):
        study_of(tmp_path, lines)
    assert_allclose(study_of(tmp_path, lines + '\nrows = "time"').dataset.X, EDGES, atol=1e-6)
