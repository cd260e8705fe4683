"""One cohort, written as each supported program would write it.

Each writer returns the lines of a [brain] section. The planted edge joins nodes 3 and 9 (from 1).
"""

import h5py
import hdf5storage
import nibabel as nib
import numpy as np
import pandas as pd
from nibabel import cifti2
from scipy.io import savemat
from studies import AFFINE, IDS, write_study

from prognome import load_study
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.reader import read_table
from prognome.study.brain_sources import read_tasks
from prognome.study.preflight import read_study_file
from prognome.text.notes import codes

N_NODES, N_VOLUMES = 10, 60
NAMES = [f"Area_{letter}" for letter in "QBXDAFZHIC"]
TRAIT = np.random.default_rng(0).normal(size=len(IDS))


def _series():
    series = np.random.default_rng(1).normal(size=(len(IDS), N_VOLUMES, N_NODES))
    series[:, :, 8] += 0.6 * TRAIT[:, None] * series[:, :, 2]
    # Without a trend, BOLD's detrending changes nothing.
    trend = np.linalg.qr(np.vander(np.arange(N_VOLUMES), 2))[0]
    return 100 + series - trend @ (trend.T @ series)


SERIES = _series()
R = np.array([np.corrcoef(own.T) for own in SERIES])
UPPER = np.triu_indices(N_NODES, k=1)
EDGES = np.arctanh(R[:, *UPPER])
WRITERS = {}


def layout(writer):
    WRITERS[writer.__name__] = writer
    return writer


def z(diagonal):
    off = ~np.eye(N_NODES, dtype=bool)
    return np.where(off, np.arctanh(R * off), diagonal)


def each(folder, key, pattern, values, write):
    for person, own in zip(IDS, values, strict=True):
        path = folder / pattern.replace("{id}", person)
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, own)
    return f'{key} = "{pattern}"'


def bare(delimiter="\t", **options):
    return lambda path, values: np.savetxt(path, values, delimiter=delimiter, **options)


def table(columns=None, index=None, **options):
    def write(path, values):
        frame = pd.DataFrame(values, index=index, columns=columns)
        frame.to_csv(path, **{"sep": "\t", "index": index is not None, "na_rep": "n/a", **options})

    return write


def with_nodes(folder):
    pd.DataFrame({"node": range(1, N_NODES + 1), "name": NAMES}).to_csv(
        folder / "nodes.csv", index=False
    )
    return '\nnodes = "nodes.csv"'


def with_ids(folder):
    (folder / "subjectIDs.txt").write_text("\n".join(person[4:] for person in IDS[::-1]))
    return '\nids = "subjectIDs.txt"'


def parcels():
    models = [
        cifti2.BrainModelAxis.from_surface([i], N_NODES, "CortexLeft") for i in range(N_NODES)
    ]
    return cifti2.ParcelsAxis.from_brain_models(list(zip(NAMES, models, strict=True)))


XCP = "xcp_d/{id}/func/{id}_task-rest_space-MNI_seg-Ten_stat-"


@layout
def our_npz(folder):
    np.savez(folder / "all.npz", edges=EDGES, participant_id=IDS, n_nodes=N_NODES)
    return 'connectomes = "all.npz"'


@layout
def xcp_d_matrices(folder):
    return each(
        folder,
        "connectomes",
        XCP + "pearsoncorrelation_relmat.tsv",
        R,
        table(NAMES, NAMES, index_label="Node"),
    )


@layout
def xcp_d_series_with_interpolated_volumes(folder):
    padded = np.insert(SERIES, [5, 20], 500.0, axis=1)
    each(
        folder,
        "",
        "xcp_d/{id}/func/{id}_task-rest_outliers.tsv",
        1 * (padded[:, :, 0] == 500),
        table(["framewise_displacement"]),
    )
    return each(folder, "timeseries", XCP + "mean_timeseries.tsv", padded, table(NAMES))


@layout
def giga_matrices(folder):
    values = np.where(np.eye(N_NODES), np.linspace(0.2, 0.6, N_NODES), R)
    return each(
        folder,
        "connectomes",
        "{id}_seg-Ten_meas-PearsonCorrelation_desc-denoiseSimple_relmat.tsv",
        values,
        table(),
    )


@layout
def giga_series(folder):
    return each(
        folder, "timeseries", "{id}_seg-Ten_desc-denoiseSimple_timeseries.tsv", SERIES, table()
    )


@layout
def giga_hdf5(folder):
    with h5py.File(folder / "atlas-Ten_desc-simple.h5", "w") as file:
        for person, series, matrix in zip(IDS, SERIES, R, strict=True):
            file[f"{person}/ses-1/{person}_task-rest_timeseries"] = series
            file[f"{person}/ses-1/{person}_task-rest_connectome"] = matrix
    return 'connectomes = "atlas-Ten_desc-simple.h5"'


@layout
def giga_hdf5_per_person(folder):
    def write(path, matrix):
        with h5py.File(path, "w") as file:
            file[f"{path.name[:7]}/{path.name[:7]}_task-rest_connectome"] = matrix
            file[f"{path.name[:7]}/{path.name[:7]}_task-rest_timeseries"] = SERIES[0]

    return each(folder, "connectomes", "{id}_atlas-Ten_desc-simple.h5", R, write)


@layout
def plain_hdf5_per_person(folder):
    def write(path, matrix):
        with h5py.File(path, "w") as file:
            file["fc"] = matrix

    return each(folder, "connectomes", "{id}.h5", R, write)


@layout
def afni_netcc(folder):
    def write(path, matrices):
        with path.open("w") as file:
            file.write("# 10  # Number of network ROIs\n# 2  # Number of netcc matrices\n")
            file.write("# WITH_ROI_LABELS\n")
            np.savetxt(file, [NAMES, range(1, N_NODES + 1)], " %10s ", "\t")
            for name, matrix in zip(("CC", "FZ"), matrices, strict=True):
                np.savetxt(file, matrix, "%12.7f", "\t", header=name)

    return each(folder, "connectomes", "{id}_000.netcc", zip(R, z(4), strict=True), write)


@layout
def afni_roi_stats(folder):
    def write(path, series):
        titles = [f"{kind}_{n + 1}  " for n in range(N_NODES) for kind in ("Mean", "Sigma")]
        values = np.stack([series, series[::-1, ::-1]], axis=2).reshape(N_VOLUMES, -1)
        rows = [["rest+tlrc", f"{n}[#{n}]", *row] for n, row in enumerate(values)]
        np.savetxt(path, [["File", "Sub-brick", *titles], *rows], "%s", "\t")

    return each(folder, "timeseries", "{id}_rois.txt", SERIES, write)


@layout
def dsi_studio_connectogram(folder):
    def write(path, matrix):
        totals = list(range(40, 40 - N_NODES, -1))
        rows = [[total, name, *row] for total, name, row in zip(totals, NAMES, matrix, strict=True)]
        titles = [["data", "data", *totals], ["data", "data", *NAMES]]
        np.savetxt(path, titles + rows, "%s", "\t", "\t\n")

    return each(folder, "connectomes", "{id}.connectogram.txt", z(0), write)


@layout
def micapipe_gifti(folder):
    def write(path, matrix):
        nib.save(nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(matrix.astype("f4"))]), path)

    return each(folder, "connectomes", "{id}_desc-FC.shape.gii", np.triu(R), write)


@layout
def halfpipe_matrices(folder):
    return each(
        folder, "connectomes", "{id}_feature-a_atlas-ten_desc-correlation_matrix.tsv", R, bare()
    )


@layout
def halfpipe_covariances(folder):
    values = [np.cov(own.T) * 400 for own in SERIES]
    return each(
        folder, "connectomes", "{id}_feature-a_atlas-ten_desc-covariance_matrix.tsv", values, bare()
    )


@layout
def halfpipe_series(folder):
    return each(
        folder, "timeseries", "{id}_feature-a_atlas-ten_timeseries.tsv", SERIES * 110, bare()
    )


def conn_variables(values):
    extra = np.insert(values, 0, 0.5, axis=1)
    return {
        "Z": extra,
        "names": np.array(NAMES, dtype=object),
        "names2": np.array(["Grey Matter", *NAMES], dtype=object),
    }


@layout
def conn_stack(folder):
    savemat(
        folder / "resultsROI_Condition001.mat", conn_variables(np.moveaxis(z(np.nan)[::-1], 0, -1))
    )
    return 'connectomes = "resultsROI_Condition001.mat"' + with_ids(folder)


@layout
def conn_per_person(folder):
    for person, own in zip(IDS, z(np.nan), strict=True):
        savemat(folder / f"resultsROI_Subject{person[4:]}_Condition001.mat", conn_variables(own))
    return 'connectomes = "resultsROI_Subject{id}_Condition001.mat"'


@layout
def conn_series(folder):
    for person, own in zip(IDS, SERIES, strict=True):
        signals, weights = np.empty(N_NODES + 1, object), np.empty(2, object)
        signals[:] = [np.ones((N_VOLUMES + 5, 3)), *np.pad(own, [(5, 0), (0, 0)]).T[:, :, None]]
        weights[:] = [np.r_[np.zeros(5), np.ones(N_VOLUMES)], np.arange(N_VOLUMES + 5.0)]
        variables = {
            "data": signals,
            "names": np.array(["CSF", *NAMES], object),
            "conditionweights": weights,
        }
        savemat(folder / f"ROI_Subject{person[4:]}_Condition001.mat", variables)
    return 'timeseries = "ROI_Subject{id}_Condition001.mat"' + with_nodes(folder)


@layout
def dpabi_z_text(folder):
    return each(
        folder, "connectomes", "ROICorrelation_FisherZ_{id}.txt", z(np.inf), bare(newline="\t\n")
    )


@layout
def dpabi_r_mat(folder):
    return each(
        folder,
        "connectomes",
        "ROICorrelation_{id}.mat",
        R,
        lambda path, own: savemat(path, {"ROICorrelation": own}),
    )


@layout
def dpabi_signals(folder):
    return each(
        folder,
        "timeseries",
        "ROISignals_{id}.mat",
        SERIES,
        lambda path, own: savemat(path, {"ROISignals": own}),
    )


@layout
def cpac_series_with_tabs(folder):
    header = "\t".join(f"#{node + 1}" for node in range(N_NODES))
    return each(folder, "timeseries", "{id}_rois_ten.1D", SERIES, bare(header=header, comments=""))


@layout
def cpac_series_with_commas(folder):
    return each(
        folder,
        "timeseries",
        "{id}_desc-Mean_timeseries.1D",
        SERIES,
        bare(",", header="3dROIstats\nMean_1,Mean_2"),
    )


@layout
def bioimage_suite_text(folder):
    header = "#vtkpxMatrix File\n# name: matrix\n# type: matrix\n# rows: 10\n# columns: 10"
    return each(
        folder,
        "connectomes",
        "{id}.matr",
        z(6.103),
        bare(" ", header=header, comments="", newline=" \n"),
    )


@layout
def bioimage_suite_binary(folder):
    header = np.array([1700, 3, N_NODES, N_NODES], "<u4").tobytes()
    return each(
        folder,
        "connectomes",
        "{id}.binmatr",
        z(6.103),
        lambda path, own: path.write_bytes(header + own.tobytes()),
    )


@layout
def bioimage_suite_series(folder):
    write = table(
        [f"ROI_{node + 1}" for node in range(N_NODES)], range(1, N_VOLUMES + 1), index_label="Frame"
    )
    return each(folder, "timeseries", "{id}_bis_matrix_roimean.txt", SERIES, write)


def yale_variables():
    tasks = np.stack([z(0), z(0)[::-1]], axis=-1)
    return {"all_mats": np.moveaxis(tasks, 0, 2), "all_behav": TRAIT[:, None]}


@layout
def yale_v7(folder):
    savemat(folder / "yale.mat", yale_variables())
    return 'connectomes = "yale.mat"\ntask = 2' + with_ids(folder)


@layout
def yale_v73(folder):
    hdf5storage.savemat(str(folder / "yale.mat"), yale_variables(), store_python_metadata=False)
    return 'connectomes = "yale.mat"\ntask = 1\nids = "table"'


@layout
def yale_edges_by_people(folder):
    savemat(folder / "yale.mat", {"x": z(0)[:, *np.tril_indices(N_NODES, k=-1)].T})
    return 'connectomes = "yale.mat"\nedge_order = "tril"\nids = "table"'


@layout
def hcp_netmats(folder):
    np.savetxt(folder / "netmats1.txt", z(0)[::-1].reshape(len(IDS), -1))
    return 'connectomes = "netmats1.txt"' + with_ids(folder)


@layout
def cifti_pconn(folder):
    return each(
        folder,
        "connectomes",
        "{id}.pconn.nii",
        R,
        lambda path, own: nib.save(nib.Cifti2Image(own, (parcels(), parcels())), path),
    )


@layout
def cifti_ptseries(folder):
    axes = (cifti2.SeriesAxis(0, 2, N_VOLUMES), parcels())
    return each(
        folder,
        "timeseries",
        "{id}.ptseries.nii",
        SERIES,
        lambda path, own: nib.save(nib.Cifti2Image(own, axes), path),
    )


@layout
def numpy_per_person(folder):
    return each(folder, "connectomes", "{id}.npy", R, np.save)


@layout
def numpy_stack(folder):
    np.save(folder / "all.npy", R)
    return f'connectomes = "all.npy"\nids = {IDS}'


@layout
def numpy_series_stack(folder):
    np.savez(folder / "all.npz", timeseries=SERIES, participant_id=IDS)
    return 'timeseries = "all.npz"\nrows = "time"'


@layout
def regions_by_time(folder):
    return each(
        folder, "timeseries", "{id}.csv", SERIES.transpose(0, 2, 1), bare(",")
    ) + with_nodes(folder)


@layout
def european_spreadsheet(folder):
    return each(
        folder,
        "connectomes",
        "{id}.csv",
        R,
        table(NAMES, NAMES, sep=";", decimal=",", encoding="utf-16"),
    )


@layout
def r_write_table(folder):
    return each(
        folder,
        "connectomes",
        "{id}.txt",
        R,
        table(NAMES, NAMES, sep=" ", quoting=2, index_label=False),
    )


@layout
def lower_triangle_only(folder):
    return each(folder, "connectomes", "{id}.txt", np.tril(R), bare(" "))


@layout
def regions_in_another_order_per_person(folder):
    def write(path, own):
        order = np.random.default_rng(int(path.stem[4:])).permutation(N_NODES)
        table(np.array(NAMES)[order])(path, own[np.ix_(order, order)])

    return each(folder, "connectomes", "{id}.tsv", R, write) + with_nodes(folder)


@layout
def two_runs(folder):
    for run, shift in ((1, 0.1), (2, -0.1)):
        each(folder, "", f"{{id}}_task-rest_run-{run}_z.txt", z(np.inf) + shift, bare())
    return 'connectomes = "{id}_task-rest_run-*_z.txt"'


@layout
def bold_with_atlas(folder):
    atlas = np.repeat(np.arange(1, N_NODES + 1) * 3, 4).reshape(N_NODES, 2, 2)
    nib.save(nib.Nifti1Image(atlas.astype(np.int16), AFFINE), folder / "atlas.nii.gz")

    def write(path, own):
        nib.save(nib.Nifti1Image(own.T[atlas // 3 - 1].astype(np.float32), AFFINE), path)

    return each(folder, "bold", "{id}_bold.nii.gz", SERIES, write) + '\natlas = "atlas.nii.gz"'


def write_table(folder, ids=IDS):
    scores = pd.DataFrame({"participant_id": ids, "score": (100 + 15 * TRAIT[: len(ids)]).round(3)})
    scores.to_csv(folder / "people.csv", index=False)
    return scores


def study_of(folder, lines, ids=IDS):
    write_table(folder, ids)
    return load_study(write_study(folder, f"[brain.rest]\n{lines}"))


def as_new_people(folder, lines, trained):
    (folder / "new.toml").write_text(
        f'[participants]\ntable = "people.csv"\n[brain.rest]\n{lines}\n[target]\nmeasure = "score"'
    )
    people = Participants([read_table(folder / "people.csv", "participant_id")])
    scans = read_tasks(read_study_file(folder / "new.toml"), folder, people, {"rest": trained})
    scans["rest"].space(IDS)
    return np.array([scans["rest"].read(person) for person in IDS])


def noted(notes, *wanted):
    """The words of the notes that have one of some codes, to see whom and how many they name."""
    return " ".join(note for note in notes if set(codes([note])) & set(wanted))
