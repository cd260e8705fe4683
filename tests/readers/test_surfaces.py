"""Surface maps are read as vertices, whichever file holds them."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cohorts import quick
from layouts import noted
from nibabel.gifti import GiftiDataArray, GiftiLabel
from numpy.testing import assert_allclose, assert_array_equal
from studies import IDS, QUICK, save_image, write_study

import prognome
from prognome import Dataset, InputError, VertexSpace, VoxelSpace, load_study
from prognome.cli import main
from prognome.study.new_people import load_new_people

WALL, SIGNAL = 20, 300


def cohort(folder, seed=0):
    """Thickness on 642 vertices. The first are the medial wall, and one carries the score."""
    rng = np.random.default_rng(seed)
    trait = np.random.default_rng(9).normal(size=24)
    table = pd.DataFrame({"participant_id": IDS, "score": (100 + 15 * trait).round(2)})
    table.to_csv(folder / "people.csv", index=False)
    values = rng.normal(2.5, 0.05, (24, 642)).astype(np.float32)
    values[:, SIGNAL] += 0.8 * trait
    values[:, :WALL] = 0
    return values


def save(path, rows, shape=(-1, 1, 1), **meta):
    rows = np.atleast_2d(rows).astype(np.float32)
    folded = np.stack([row.reshape(shape, order="F") for row in rows], axis=-1)
    folded = folded if len(rows) > 1 else folded[..., 0]
    if ".gii" in path.suffixes:
        image = nib.GiftiImage(darrays=list(map(GiftiDataArray, rows)))
        image.meta.update(meta)
        nib.save(image, path)
    elif path.suffix == ".thickness":
        nib.freesurfer.write_morph_data(path, rows[0])
    else:
        nib.save((nib.MGHImage if ".mg" in path.name else nib.Nifti1Image)(folded, np.eye(4)), path)


def section(folder, pattern, values, name="task", **how):
    for person, row in zip(IDS, values, strict=True):
        save(folder / pattern.format(id=person), row, **how)
    return f'[brain.{name}]\nmaps = "{pattern}"\n'


@pytest.mark.parametrize(
    ("pattern", "how", "side"),
    [
        ("{id}.lh.thickness.mgh", {}, "left"),
        ("rh.{id}.mgz", {}, "right"),
        ("{id}.nii.gz", {}, ""),
        ("{id}_lh.nii", {"shape": (107, 1, 6)}, "left"),
        ("{id}.nii", {"shape": (2, 3, 107)}, ""),
        ("{id}_hemi-R_thickness.shape.gii", {}, "right"),
        ("{id}.L.func.gii.gz", {}, "left"),
        ("{id}.func.gii", {"AnatomicalStructurePrimary": "CortexRight"}, "right"),
        ("{id}_lh.thickness", {}, "left"),
    ],
)
def test_every_format_gives_the_same_vertices(tmp_path, pattern, how, side):
    values = cohort(tmp_path)
    data = load_study(write_study(tmp_path, section(tmp_path, pattern, values, **how))).dataset
    assert_array_equal(data.X, values[:, WALL:])
    assert data.spaces["task"].hemisphere == side
    assert data.describe(0).startswith(f"vertex {WALL}")
    assert "622 vertices" in noted(data.notes[:1], "no_mask_given")


def test_the_mesh_that_cat12_saves_with_the_values_is_passed_over(tmp_path):
    values = cohort(tmp_path)
    mesh = [
        GiftiDataArray(np.ones((1280, 3), np.int32), "triangle"),
        GiftiDataArray(np.ones((642, 3), np.float32), "pointset"),
    ]
    for person, row in zip(IDS, values, strict=True):
        nib.save(nib.GiftiImage(darrays=[*mesh, GiftiDataArray(row)]), tmp_path / f"{person}.gii")
    study = write_study(tmp_path, '[brain.task]\nmaps = "{id}.gii"')
    assert_array_equal(load_study(study).dataset.X, values[:, WALL:])
    normals = GiftiDataArray(values.T[:, :3], "vector")
    nib.save(nib.GiftiImage(darrays=[*mesh, normals]), tmp_path / "sub-001.gii")
    with pytest.raises(InputError, match="it may be the mesh itself"):
        load_study(study)


@pytest.mark.parametrize(
    ("name", "shape"), [("lh.mgh", (-1, 1, 1)), ("lh.nii", (107, 1, 6)), ("lh.func.gii", (-1,))]
)
def test_a_stack_holds_everyone(tmp_path, name, shape):
    values = cohort(tmp_path)
    save(tmp_path / name, values, shape)
    study = write_study(tmp_path, f'[brain.task]\nmaps = "{name}"\nids = "table"')
    assert_array_equal(load_study(study).dataset.X, values[:, WALL:])


def test_both_hemispheres_are_drafted_run_and_predicted(tmp_path, capsys):
    for seed, side in enumerate(["lh", "rh"]):
        section(tmp_path, f"{{id}}.{side}.thickness.mgh", cohort(tmp_path, seed))
    study, out = tmp_path / "study.toml", tmp_path / "out"
    assert main(["init", str(tmp_path), "--out", str(study)]) == 0
    draft = study.read_text()
    assert "volume" not in draft and "TO DO:" not in draft
    study.write_text(draft.partition("[analysis]")[0] + QUICK + 'models = ["ridge"]')
    assert main(["run", str(study), "--out", str(out), "--jobs", "1"]) == 0
    assert "622 vertices" in capsys.readouterr().out
    assert not {"clusters.tsv", "voxels.tsv"} & {path.name for path in out.iterdir()}
    vertices = pd.read_csv(out / "vertices.tsv", sep="\t")
    assert not {"x", "y", "z"} & set(vertices)
    strongest = vertices.groupby("hemisphere").vertex.first()
    assert strongest.to_dict() == {"left": SIGNAL, "right": SIGNAL}
    pattern = nib.load(out / "task-maps_model-ridge_pattern.func.gii")
    assert pattern.agg_data().argmax() == SIGNAL
    assert pattern.meta["AnatomicalStructurePrimary"] == "CortexLeft"
    report = (out / "report.html").read_text()
    assert "strongest vertices" in report
    assert not any(word in report for word in ("vertexs", "voxel", "(mm)"))
    assert prognome.load_results(out).setup.spaces["maps"].hemisphere == "left"
    model = prognome.load_model(out / "model.npz")
    people = load_new_people(study, model).dataset
    assert np.corrcoef(model.predict(people), people.table.score)[0, 1] > 0.95
    study.write_text(study.read_text().replace(".lh.", ".rh."))
    with pytest.raises(InputError, match="of the right hemisphere, not the left"):
        model.predict(load_new_people(study, model).dataset)


@pytest.mark.parametrize("shape", [(642, 1, 1), (107, 1, 6)])
def test_a_model_that_took_overlays_for_volumes_predicts_as_it_did(tmp_path, shape):
    values = cohort(tmp_path)
    study = write_study(tmp_path, section(tmp_path, "{id}.nii", values, shape=shape))
    volumes = np.array([row.reshape(shape, order="F") for row in values])
    space, table = VoxelSpace(volumes[0] > 0, np.eye(4)), load_study(study).dataset.table
    old = Dataset(volumes[:, space.mask], table, {"task": space})
    model = prognome.train(prognome.evaluate(prognome.RidgeCPM(), old, "score", design=quick()))
    assert_allclose(model.predict(load_new_people(study, model).dataset), model.predict(old))


@pytest.mark.parametrize("atlas", ["lh.aparc.annot", "lh.label.gii"])
def test_an_atlas_on_the_mesh_names_the_regions(tmp_path, atlas):
    values, names = cohort(tmp_path), ["unknown", "insula", "cuneus"]
    labels = np.digitize(np.arange(642), [WALL, 100]).astype(np.int32)
    colours = np.array([[25, 5, 25, 0], [9, 0, 0, 0], [0, 9, 0, 0]])
    nib.freesurfer.write_annot(tmp_path / "lh.aparc.annot", labels, colours, names)
    image = nib.GiftiImage(darrays=[GiftiDataArray(labels, "label")])
    for key, name in enumerate(names):
        image.labeltable.labels.append(label := GiftiLabel(key))
        label.label = name
    nib.save(image, tmp_path / "lh.label.gii")
    brain = section(tmp_path, "{id}.lh.mgh", values)
    brain += f'mask = {{ atlas = "{atlas}", labels = ["insula"] }}'
    data = load_study(write_study(tmp_path, brain)).dataset
    assert_array_equal(data.X, values[:, WALL:100])
    assert set(data.spaces["task"].regions) == {"insula (1)"}


@pytest.mark.parametrize(
    ("brain", "message"),
    [
        ('maps = "{id}.lh.mgh"\nmask = "rh.mgh"', "right hemisphere.*left hemisphere"),
        ('maps = "{id}.lh.mgh"\nmask = "volume.nii"', "surfaces need such a surface"),
        ('maps = "{id}.lh.mgh"\nmask = { spheres = [[0, 0, 0]], radius = 6 }', "need volumes"),
        ('maps = "{id}.?h.mgh"', "If they are hemispheres, give each a .brain. section"),
        ('maps = "{id}.native.mgh"', "601 vertices.*600 vertices.*fsaverage"),
        ('maps = "{id}.surf.gii"', "it may be the mesh itself"),
        ('bold = "{id}.func.gii"\natlas = "volume.nii"', "is on a surface, and 'bold' takes"),
    ],
)
def test_what_cannot_be_matched_is_refused(tmp_path, brain, message):
    values = cohort(tmp_path)
    section(tmp_path, "{id}.lh.mgh", values)
    section(tmp_path, "{id}.native.mgh", [row[: 600 + n] for n, row in enumerate(values)])
    save(tmp_path / "sub-001.rh.mgh", values[0])
    save(tmp_path / "rh.mgh", values[0])
    save(tmp_path / "sub-001.func.gii", values)
    save_image(tmp_path / "volume.nii", np.ones((4, 5, 6)))
    mesh = nib.GiftiImage(darrays=[GiftiDataArray(values.T[:, :3], "pointset")])
    nib.save(mesh, tmp_path / "sub-001.surf.gii")
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, f"[brain.task]\n{brain}"))


@pytest.mark.parametrize("end", ["mgh", "mgz", "func.gii", "thickness"])
@pytest.mark.parametrize("length", [5, 60, 1000])
def test_a_file_that_is_cut_short_is_named(tmp_path, end, length):
    study = write_study(tmp_path, section(tmp_path, f"{{id}}.{end}", cohort(tmp_path)))
    path = tmp_path / f"sub-003.{end}"
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match="sub-003"):
        load_study(study)


def test_a_single_slice_is_still_a_volume(tmp_path):
    brain = section(tmp_path, "{id}.nii", cohort(tmp_path)[:, :600], shape=(30, 20, 1))
    space = load_study(write_study(tmp_path, brain)).dataset.spaces["task"]
    assert isinstance(space, VoxelSpace) and not isinstance(space, VertexSpace)
