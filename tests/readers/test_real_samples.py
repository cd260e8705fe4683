"""Every sample in ../shared/data is read correctly, or refused with its remedy."""

import warnings

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from studies import write_study

from prognome import InputError, load_study
from prognome.data.connectomes.triangles import FileLayout
from prognome.readers.connectomes.node_tables import read_nodes
from prognome.readers.connectomes.person_files import read_person
from prognome.readers.connectomes.stacks import read_stack
from prognome.readers.images import bold
from prognome.readers.images.reader import read_map
from prognome.readers.tables.columns import Columns
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.reader import read_table


@pytest.fixture
def formats(shared_data):
    return shared_data / "maps" / "formats"


@pytest.fixture
def load(tmp_path):
    def load(table, brain, measure, settings=""):
        section = f"[brain.rest]\n{brain}" if brain else ""
        return load_study(
            write_study(tmp_path, section, settings, f'measure = "{measure}"', table=f"'{table}'")
        ).dataset

    return load


def test_the_five_original_abide_series_give_their_rows_of_the_stack(shared_data, load):
    abide = shared_data / "connectomes" / "abide"
    series = load(
        abide / "phenotypes.csv",
        f"timeseries = '{abide}/original_timeseries/{{id}}_rois_cc200.1D'",
        "age",
    )
    with np.load(abide / "connectomes_cc200.npz") as stack:
        rows = pd.Index(stack["participant_id"]).get_indexer(series.ids)
        assert len(rows) == 5
        assert_allclose(series.X, stack["edges"][rows], atol=0.001)
    assert "Caltech_0051466" in " ".join(series.notes)


def test_pixars_series_give_its_connectomes_with_copied_regions_missing(shared_data, load):
    pixar = shared_data / "connectomes" / "pixar"
    brain = f"timeseries = '{pixar}/timeseries_basc64.npz'"
    with pytest.raises(InputError, match='rows = "time"'):
        load(pixar / "participants.tsv", brain, "Age")
    series = load(pixar / "participants.tsv", brain + '\nrows = "time"', "Age")
    stack = load(
        pixar / "participants.tsv", f"connectomes = '{pixar}/connectomes_basc64.npz'", "Age"
    )
    assert_allclose(series.X, stack.X, atol=0.002)
    assert "16 people have regions" in series.notes[-1]


def test_halfpipes_series_give_its_matrix(formats, load):
    table, stem = formats / "bids/participants.tsv", formats / "halfpipe/{id}_*"
    matrix = load(table, f"connectomes = '{stem}_matrix.tsv'", "age")
    assert_allclose(
        load(table, f"timeseries = '{stem}_timeseries.tsv'", "age").X, matrix.X, atol=1e-6
    )
    assert (matrix.X.shape, np.isnan(matrix.X).sum()) == ((1, 60 * 59 // 2), 59)


def test_bioimage_suite(formats):
    read = {
        path.name: read_person(path, FileLayout()).values
        for path in (formats / "bioimagesuite").iterdir()
    }
    assert {name: values.shape for name, values in read.items()} == {
        "goldcorrelation.matr": (3, 3),
        "roimap.matr": (200, 3),
        "sample.binmatr": (27, 4),
        "pos_mat.txt.gz": (268, 268),
    }
    assert read["goldcorrelation.matr"][0].tolist() == [1, -0.154144869, 0.643850872]
    assert_array_equal(read["pos_mat.txt.gz"], read["pos_mat.txt.gz"].T)


def test_cifti_parcels_have_their_names(formats):
    (path,) = (formats / "cifti").iterdir()
    numbers = read_person(path, FileLayout(is_series=True))
    assert (numbers.values.shape, len(set(numbers.columns))) == ((2, 54), 54)
    with pytest.raises(InputError, match="not maps"):
        read_map(path)


def test_matlab_files(formats):
    def stack(name, **settings):
        (path,) = (formats / "matlab").glob(name)
        return read_stack(path, FileLayout(**settings), average_runs=False)[0]

    (people,) = stack("*14.mat", is_series=True, ids=["a", "b"])
    assert_array_equal(people["b"]()[0].values, np.arange(13, 25).reshape(3, 4, order="F"))
    with pytest.raises(InputError, match="several arrays"):
        stack("*15.mat")
    with pytest.raises(InputError, match=r"MATLAB tables.*as CSV"):
        stack("*table.mat")


def test_spm_fsl_and_afni_maps(shared_data, formats):
    pair = read_map(formats / "spm_analyze/con_00810020.hdr")
    converted = read_map(next((shared_data / "maps/wager2008").glob("sub-20_*")))
    assert_array_equal(pair.values, converted.values)
    assert (pair.shares_grid(converted), pair.oriented) == (True, False)
    assert read_map(formats / "fsl/zstat1.nii.gz").values.shape == (65, 77, 65)
    afni = formats / "afni/stats+tlrc.HEAD"
    assert_allclose(
        read_map(afni, "amp_logscore_wf_phd#0_Tstat").values,
        nib.load(afni).get_fdata()[..., 3],
        rtol=1e-6,
    )
    with pytest.raises(InputError, match=r"holds 10 maps.*Full_Fstat"):
        read_map(afni)


@pytest.mark.parametrize("name", ["bold_1slice.nii.gz", "bold_25mm.nii.gz"])
def test_haxbys_run_gives_nilearns_own_t_map(shared_data, tmp_path, name):
    from nilearn.glm.first_level import FirstLevelModel

    folder = shared_data / "maps/haxby2001_run"
    run = bold.BoldRun(folder / name, folder / "bold_moest.txt", folder / "bold_events.tsv")
    ours = bold.t_map([run], bold.Processing(contrast="face - house"), tmp_path).values
    inside = np.isfinite(ours)
    model = FirstLevelModel(
        t_r=2.5, mask_img=nib.Nifti1Image(inside.astype(np.uint8), nib.load(run.bold).affine)
    )
    with warnings.catch_warnings(action="ignore"):
        model.fit(
            run.bold,
            pd.read_csv(run.events, sep="\t"),
            pd.DataFrame(np.loadtxt(run.confounds)).add_prefix("m"),
        )
    expected = model.compute_contrast("face - house", output_type="stat").get_fdata()
    assert inside.mean() > 0.15
    assert_allclose(ours[inside], expected[inside], atol=1e-3)


def test_node_tables_and_the_regions_of_dvornek_by_name(shared_data, load):
    for name, count in (("shen268_nodes.csv", 268), ("cc200_nodes.csv", 200)):
        assert read_nodes(shared_data / "connectomes/atlases" / name, []).network.count() == count
    maps = shared_data / "maps"
    names = ["Lateral Orbitofrontal", "Medial Orbitofrontal", "Amygdala", "Accumbens Area"]
    brain = f"maps = '{maps}/wager2008/{{id}}_*.nii.gz'\n"
    brain += f"mask = {{ atlas = '{maps}/atlas/cerebra_dseg.nii.gz', labels = {names} }}"
    assert load(maps / "wager2008/participants.tsv", brain, "rvlpfc").X.shape == (30, 954)


def test_bids_phenotypes_are_found_and_their_hidden_codes_caught(shared_data, formats, load):
    cnp = shared_data / "connectomes" / "cnp"
    joined = load(cnp / "original", "", "cvlt_sdf").table.cvlt_sdf
    assert joined.to_dict() == pd.read_csv(cnp / "battery.csv", index_col=0).cvlt_sdf.to_dict()
    hamilton = pd.read_csv(formats / "bids/phenotype/hamilton.tsv", sep="\t", na_values="n/a")
    coded = (hamilton == -9999).sum().idxmax()
    with pytest.raises(InputError, match=r"missing = \[-9999"):
        load(formats / "bids", "", coded)
    assert (
        load(formats / "bids", "", coded, "missing = [-9999]").table[coded].count()
        == (hamilton[coded] >= 0).sum()
    )


@pytest.mark.parametrize(
    ("name", "id_column", "visit", "column", "expected"),
    [
        ("redcap/decimal-comma_data.csv", "record_id", None, "height", {"1": 1.54, "4": 1.61}),
        ("redcap/decimal-comma_data.csv", "record_id", None, "bmi", {"1": 22.1}),
        ("redcap/longitudinal_data.csv", "study_id", None, "age", {"100": 31}),
        ("redcap/longitudinal_data.csv", "study_id", None, "age@enrollment_arm_1", {"100": 31}),
        ("redcap/vignette-repeating_data.csv", "record_id", None, "bmi", {"1": 111}),
        ("trial_long/data2w.csv", "rid", "stage", "ccq_g@T1", {"1": 198}),
        ("excel/addimex_tms_localization_27.xlsx", "rid", None, "MNIx", {"2": -20, "4": -16}),
        ("spss/sample_missing.sav", "mychar", None, "mynum", {"c": -1000.3, "Z": np.nan}),
    ],
)
def test_tables(formats, name, id_column, visit, column, expected):
    people = Participants([read_table(formats / name, id_column, wanted=[column])], visit)
    assert_array_equal(
        people.read(list(expected), Columns(scores=[column]))[column], list(expected.values())
    )


def test_a_repeated_instrument_and_redcaps_side_files_are_refused(formats):
    people = Participants([read_table(formats / "redcap/vignette-repeating_data.csv", "record_id")])
    with pytest.raises(InputError, match="different values of 'sbp' for 1"):
        people.read(["1"], Columns(scores=["sbp"]))
    with pytest.raises(InputError, match="no column 'study_id'"):
        read_table(formats / "redcap/longitudinal_event.csv", "study_id")
