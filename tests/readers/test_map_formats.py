from dataclasses import replace

import layouts
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from layouts import TRAIT, each
from nibabel import cifti2
from numpy.testing import assert_allclose
from studies import AFFINE, IDS, QUICK, save_image, write_study

from prognome import InputError, load_study
from prognome.cli import main
from prognome.readers.images import bold
from prognome.study.brain_sources import _as_trained
from prognome.study.schema import BrainSection
from prognome.text.notes import codes

VOLUMES = np.random.default_rng(0).normal(size=(24, 3, 4, 5)).astype(np.float32)
VOLUMES[:, 1, 2, 3] += 4 * TRAIT
SURFACE = cifti2.BrainModelAxis.from_surface(np.arange(60), 60, "CortexLeft")


def study_file(folder, lines):
    layouts.write_table(folder)
    return write_study(folder, f"[brain.task]\n{lines}", rest=QUICK + 'models = ["ridge-cpm"]')


def nifti(folder):
    return each(folder, "maps", "{id}.feat/stats/tstat1.nii.gz", VOLUMES, save_image)


def analyze_pairs(folder, description="SPM contrast - {}: faces > houses"):
    def write(path, own):
        image = nib.Spm2AnalyzeImage(own[..., None], AFFINE)
        image.header["descrip"] = description.format(int(path.parent.name[4:]))
        nib.save(image, path)

    return each(folder, "maps", "{id}/con_0001.hdr", VOLUMES, write).replace(".hdr", ".*")


def afni_pairs(folder):
    attributes = [
        ("integer", "DATASET_RANK", "3 2"),
        ("integer", "DATASET_DIMENSIONS", "3 4 5"),
        ("integer", "BRICK_TYPES", "3 3"),
        ("float", "IJK_TO_DICOM_REAL", "-2 0 0 0 0 -2 0 0 0 0 2 0"),
        ("float", "DELTA", "-2 -2 2"),
        ("string", "BYTEORDER_STRING", "'LSB_FIRST~"),
        ("string", "BRICK_LABS", "'Full_Fstat~faces#0_Tstat~"),
    ]
    header = "".join(
        f"\ntype = {kind}-attribute\nname = {name}\ncount = {len(value.split())}\n{value}\n"
        for kind, name, value in attributes
    )

    def write(path, own):
        path.write_text(header)
        path.with_suffix(".BRIK").write_bytes(np.stack([own**2, own], axis=-1).tobytes("F"))

    lines = each(folder, "maps", "stats.{id}+tlrc.HEAD", VOLUMES, write).replace(".HEAD", ".*")
    return lines + '\nvolume = "faces#0_Tstat"'


def afni_as_nifti(folder):
    def write(path, own):
        image = nib.Nifti1Image(np.stack([own**2, own], axis=-1)[:, :, :, None], AFFINE)
        labels = b'<AFNI_atr atr_name="BRICK_LABS" >\n "Full_Fstat~faces#0_Tstat"\n</AFNI_atr>'
        image.header.extensions.append(nib.nifti1.Nifti1Extension("afni", labels))
        nib.save(image, path)

    return each(folder, "maps", "{id}.nii", VOLUMES, write) + '\nvolume = "faces#0_Tstat"'


def stack(folder):
    save_image(folder / "all.nii.gz", np.moveaxis(VOLUMES[::-1], 0, -1))
    return 'maps = "all.nii.gz"' + layouts.with_ids(folder)


def dscalar(folder):
    def write(path, own):
        rows = np.stack([own.ravel() ** 2, own.ravel()])
        nib.save(nib.Cifti2Image(rows, (cifti2.ScalarAxis(["variance", "t"]), SURFACE)), path)

    return each(folder, "maps", "{id}.dscalar.nii", VOLUMES, write) + '\nvolume = "t"'


@pytest.mark.parametrize("write", [nifti, analyze_pairs, afni_pairs, afni_as_nifti, stack, dscalar])
def test_every_format_gives_the_same_features_and_maps_the_planted_one(tmp_path, write):
    study = study_file(tmp_path, write(tmp_path))
    assert_allclose(load_study(study).dataset.X, VOLUMES.reshape(24, -1))
    assert main(["run", str(study), "--out", str(tmp_path / "out")]) == 0
    (pattern,) = (tmp_path / "out").glob("*_pattern*")
    assert nib.load(pattern).get_fdata().argmax() == np.ravel_multi_index((1, 2, 3), (3, 4, 5))


def test_a_cifti_atlas_masks_by_name(tmp_path):
    names = {0: ("???", (0, 0, 0, 0)), 1: ("V1", (1, 0, 0, 1)), 2: ("FFC", (0, 1, 0, 1))}
    axes = (cifti2.LabelAxis(["atlas"], [names]), SURFACE)
    nib.save(nib.Cifti2Image(np.repeat([0.0, 1, 2], 20)[None], axes), tmp_path / "a.dlabel.nii")
    mask = '\nmask = { atlas = "a.dlabel.nii", labels = ["FFC"] }'
    assert_allclose(
        load_study(study_file(tmp_path, dscalar(tmp_path) + mask)).dataset.X,
        VOLUMES.reshape(24, -1)[:, 40:],
    )


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda f: afni_pairs(f).split("\n")[0], "holds 2 maps.*Full_Fstat, faces#0_Tstat"),
        (lambda f: afni_pairs(f).replace("#0_T", "_T"), "Did you mean 'faces#0_Tstat'"),
        (
            lambda f: analyze_pairs(f, "SPM contrast - 1: condition {}"),
            "'condition 2', but .* 'condition 1'",
        ),
        (lambda f: stack(f).split("\n")[0], "holds no ids"),
        (lambda f: stack(f).split("\n")[0] + "\nids = [1, 2]", "24 maps, but 2 ids"),
        (
            lambda f: nifti(f) and dscalar(f) + '\nmask = "sub-001.feat/stats/tstat1.nii.gz"',
            "need a CIFTI mask",
        ),
    ],
)
def test_an_unclear_map_is_refused_with_its_remedy(tmp_path, write, message):
    with pytest.raises(InputError, match=message):
        load_study(study_file(tmp_path, write(tmp_path)))


@pytest.fixture
def task_bold(tmp_path):
    """Three people; voxel (0, 0, 0) follows the faces, and a nuisance drives every voxel."""
    rng = np.random.default_rng(0)
    events = pd.DataFrame(
        {"onset": np.arange(10, 190, 30), "duration": 14, "trial_type": ["my faces", "house"] * 3}
    )
    events.to_csv(tmp_path / "events.tsv", sep="\t", index=False)
    seconds = np.arange(100)[:, None] * 2.0 - 5 - events.onset.to_numpy()[::2]
    for person in IDS[:3]:
        motion, values = rng.normal(size=100), 500 + rng.normal(size=(3, 3, 3, 100))
        values[0, 0, 0] += 3 * ((seconds > 0) & (seconds < 14)).any(axis=1)
        values += 20 * motion
        values[2, 2, 2] = 0
        save_image(tmp_path / f"{person}_bold.nii.gz", values)
        (tmp_path / f"{person}_bold.json").write_text('{"RepetitionTime": 2.0}')
        confounds = pd.DataFrame({"trans_x": motion, "framewise_displacement": np.nan})
        confounds.to_csv(tmp_path / f"{person}_confounds.tsv", sep="\t", index=False, na_rep="n/a")
    save_image(tmp_path / "mask.nii", np.ones((3, 3, 3)))
    save_image(tmp_path / "atlas.nii", np.broadcast_to([[[1]], [[2]], [[3]]], (3, 3, 3)))
    return 'bold = "{id}_bold.*"\nconfounds = "{id}_confounds.tsv"\n'


CONTRAST = 'events = "events.tsv"\nmask = "mask.nii"\ncontrast = "my faces - house"'


def test_bold_with_events_gives_a_t_map_and_keeps_it(tmp_path, task_bold, monkeypatch):
    study = study_file(tmp_path, task_bold + CONTRAST)
    X = load_study(study).dataset.X
    assert (X[:, 0] > 5).all()
    assert np.isnan(X[:, -1]).all()
    assert 0.6 < X[:, 1:-1].std() < 1.5
    fitted, fit = [], bold._fit_contrast
    monkeypatch.setattr(
        bold, "_fit_contrast", lambda runs, how: fitted.append(runs[0].bold.name) or fit(runs, how)
    )
    assert_allclose(load_study(study).dataset.X, X)
    assert not fitted
    (tmp_path / "sub-002_bold.json").write_text('{"RepetitionTime": 2.00}')
    load_study(study)
    assert fitted == ["sub-002_bold.nii.gz"]
    reverse = study_file(
        tmp_path, task_bold + CONTRAST.replace("my faces - house", "2 * house - 2*my faces")
    )
    assert_allclose(load_study(reverse).dataset.X, -X, atol=1e-4)


def test_confounds_are_removed_before_regions_are_correlated(tmp_path, task_bold):
    cleaned = load_study(study_file(tmp_path, task_bold + 'atlas = "atlas.nii"')).dataset.X
    raw = load_study(
        study_file(tmp_path, 'bold = "{id}_bold.nii.gz"\natlas = "atlas.nii"')
    ).dataset.X
    assert np.abs(cleaned).max() < 0.4 < 3 < raw.min()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f, text: text.replace("- house", "- hous"), "They are: house, my faces"),
        (lambda f, text: text.replace("- house", "- __import__('os')"), "must add and subtract"),
        (lambda f, text: text + '\nconfound_columns = ["framewise*"]', "has no value at volume 2"),
        (
            lambda f, text: (f / "sub-002_confounds.tsv").unlink() or text,
            "For sub-002, 'confounds' matches no file",
        ),
        (lambda f, text: (f / "sub-001_bold.json").unlink() or text, "tr = SECONDS"),
    ],
)
def test_faulty_bold_settings_are_named(tmp_path, task_bold, change, message):
    with pytest.raises(InputError, match=message):
        load_study(study_file(tmp_path, change(tmp_path, task_bold + CONTRAST)))


def test_confounds_of_another_run_are_refused(tmp_path, task_bold):
    for path in tmp_path.glob("sub-*"):
        path.rename(
            tmp_path / path.name.replace("_bold", "_run-1_bold").replace("_conf", "_run-2_conf")
        )
    with pytest.raises(InputError, match="does not pair with the BOLD"):
        load_study(study_file(tmp_path, task_bold.replace("}_", "}_*_") + 'atlas = "atlas.nii"'))


def test_a_stub_beside_a_good_header_is_named(tmp_path):
    lines = analyze_pairs(tmp_path)
    (tmp_path / "sub-003/con_0001.img").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match=r"con_0001\.img is a Git LFS stub"):
        load_study(study_file(tmp_path, lines))


def save_cifti(path, values, axis):
    nib.save(nib.Cifti2Image(np.float32(values)[None], (cifti2.ScalarAxis(["t"]), axis)), path)


def scalars_on(folder, axis):
    def write(path, values):
        save_cifti(path, values.ravel(), axis)

    return each(folder, "maps", "{id}.nii", VOLUMES, write)


def cortex(side, vertices, n_vertices=30):
    return cifti2.BrainModelAxis.from_surface(vertices, n_vertices, f"Cortex{side}")


def thalamus(affine):
    return cifti2.BrainModelAxis.from_mask(np.ones((5, 2, 2)), "ThalamusLeft", affine)


def test_a_cifti_atlas_is_matched_by_structure_vertex_and_place(tmp_path):
    without_wall = np.arange(10, 30)
    axis = cortex("Left", without_wall) + cortex("Right", without_wall) + thalamus(AFFINE)
    lines = scalars_on(tmp_path, axis) + '\nmask = { atlas = "atlas.dscalar.nii", labels = [1] }'
    study, whole = study_file(tmp_path, lines), np.arange(30)
    hemispheres = cortex("Right", whole) + cortex("Left", whole)
    labels = np.isin(np.arange(60), [3, 12, 45])  # the wall, right vertex 12 and left vertex 15
    save_cifti(tmp_path / "atlas.dscalar.nii", labels, hemispheres)
    dataset = load_study(study).dataset
    assert_allclose(dataset.X, VOLUMES.reshape(24, -1)[:, [5, 22]])
    assert codes(dataset.notes[:1]) == ["mask_matched_by_vertex"]
    flipped = thalamus(nib.affines.from_matvec(np.diag([-2, 2, 2]), [8, 0, 0]))
    save_cifti(tmp_path / "atlas.dscalar.nii", np.arange(20) == 0, flipped)
    assert_allclose(load_study(study).dataset.X, VOLUMES.reshape(24, -1)[:, [56]])
    save_cifti(tmp_path / "atlas.dscalar.nii", np.ones(30), cortex("Left", whole, 90))
    with pytest.raises(InputError, match="meshes differ"):
        load_study(study)


PARCELS = cifti2.ParcelsAxis.from_brain_models([(f"P{n}", SURFACE[n : n + 1]) for n in range(60)])


@pytest.mark.parametrize(
    ("axis", "suffix", "intent"), [(SURFACE, "dscalar", 3006), (PARCELS, "pscalar", 3008)]
)
def test_written_cifti_says_what_it_is(tmp_path, axis, suffix, intent):
    study = study_file(tmp_path, scalars_on(tmp_path, axis))
    assert main(["run", str(study), "--out", str(tmp_path / "out")]) == 0
    image = nib.load(tmp_path / f"out/task-task_model-ridge-cpm_pattern.{suffix}.nii")
    assert image.nifti_header["intent_code"] == intent
    assert image.header.get_axis(1) == axis


def test_spm_betas_must_be_of_one_regressor(tmp_path):
    lines = analyze_pairs(tmp_path, "spm_spm:beta ({0:04}) - Sn({0}) faces*bf(1)")
    study = study_file(tmp_path, lines)
    assert load_study(study).dataset.spaces["task"].reading.content == "faces*bf(1)"
    # The first person's header says nothing, which must not end the comparison.
    for person, text in (("sub-001", ""), ("sub-009", "spm_spm:beta (0001) - Sn(1) house*bf(1)")):
        image = nib.Spm2AnalyzeImage(VOLUMES[0], AFFINE)
        image.header["descrip"] = text
        nib.save(image, tmp_path / person / "con_0001.hdr")
    with pytest.raises(InputError, match=r"sub-009.* holds 'house\*bf\(1\)', but .*'faces"):
        load_study(study)


@pytest.mark.filterwarnings("ignore:.*Generation of a mask")
def test_t_maps_follow_the_sidecars_start_time_as_nilearn_does(tmp_path, task_bold):
    from nilearn.glm.first_level import FirstLevelModel

    run = bold.BoldRun(tmp_path / "sub-001_bold.nii.gz", events=tmp_path / "events.tsv")
    processing = bold.Processing(contrast="house", tr=2.0)

    def t(processing):
        return bold.t_map([run], processing, tmp_path / "cache").values[:2]

    unshifted = t(processing)
    (sidecar := tmp_path / "sub-001_bold.json").write_text('{"StartTime": 1.0}')
    model = FirstLevelModel(t_r=2.0, slice_time_ref=0.5, mask_img=False, signal_scaling=False)
    model.fit(nib.load(run.bold).slicer[:2], pd.read_csv(run.events, sep="\t"))
    expected = model.compute_contrast("house", output_type="stat").get_fdata()
    assert_allclose(t(processing), expected, atol=1e-3)
    assert np.abs(unshifted - expected).max() > 0.05
    assert_allclose(t(replace(processing, start_time=0.0)), unshifted)
    sidecar.write_text('{"StartTime": "10:32:05"}')
    with pytest.raises(InputError, match="StartTime must be a number of seconds"):
        t(processing)


def test_a_persons_runs_may_be_stored_either_way_round(tmp_path, task_bold):
    runs = [
        bold.BoldRun(tmp_path / f"{p}_bold.nii.gz", events=tmp_path / "events.tsv") for p in IDS[:2]
    ]
    processing = bold.Processing(contrast="my faces")
    expected = bold.t_map(runs, processing, tmp_path / "first").values
    nib.save(nib.load(runs[1].bold).as_reoriented([[1, -1], [0, 1], [2, -1]]), runs[1].bold)
    assert_allclose(bold.t_map(runs, processing, tmp_path / "second").values, expected, atol=1e-4)


def test_a_model_that_records_no_start_time_reads_new_people_without_one():
    section = BrainSection(bold="{id}.nii", events="events.tsv", contrast="a")
    assert _as_trained("task", section, {"contrast": "a"}).start_time == 0
    assert _as_trained("task", section, {"contrast": "a", "start_time": None}).start_time is None
