"""Write small studies as files."""

import nibabel as nib
import numpy as np
import pandas as pd

AFFINE = np.diag([2.0, 2, 2, 1])
IDS = [f"sub-{number:03}" for number in range(1, 25)]
QUICK = "[analysis]\nfolds = 4\nrepeats = 1\npermutations = 0\nlearning_curve = false\n"
REST = '[brain.rest]\nconnectomes = "edges.npz"\n'
MAPS = '[brain.task]\nmaps = "maps/{id}_*.nii.gz"\nmask = "mask.nii.gz"\n'


def save_image(path, values, affine=AFFINE):
    path.parent.mkdir(exist_ok=True, parents=True)
    nib.save(nib.Nifti1Image(np.asarray(values, dtype=np.float32), affine), path)


def write_data(folder):
    """24 people whose score is carried by edge 5 and by voxel (1, 2, 3)."""
    rng = np.random.default_rng(0)
    trait = rng.normal(size=24)
    table = pd.DataFrame({"participant_id": IDS, "score": (100 + 15 * trait).round(2)})
    table["other"] = (trait + rng.normal(size=24) / 2).round(2)
    table["secret"] = "never-shown"
    table.to_csv(folder / "people.csv", index=False)
    edges = rng.normal(size=(24, 45))
    edges[:, 5] += 4 * trait
    np.savez(folder / "edges.npz", edges=edges, participant_id=IDS, n_nodes=10)
    for person, own in zip(IDS, trait, strict=True):
        volume = rng.normal(size=(4, 5, 6))
        volume[1, 2, 3] += 4 * own
        save_image(folder / "maps" / f"{person}_stat-t.nii.gz", volume)
    save_image(folder / "mask.nii.gz", np.pad(np.ones((2, 5, 6)), [(0, 2), (0, 0), (0, 0)]))
    return table, edges


def write_study(
    folder,
    brain=REST,
    participants="",
    target='measure = "score"',
    rest=QUICK,
    table='"people.csv"',
):
    text = f"[participants]\ntable = {table}\n{participants}\n{brain}\n[target]\n{target}\n{rest}"
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return folder / "study.toml"


def tables(folder):
    """The results, without the checksums, which cover the study file too."""
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv") if path.stem != "inputs"}
