"""Write three simulated studies as the ordinary files that a lab would have."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from prognome.demo import study_files
from prognome.demo.nodes import between, node_table, within_networks
from prognome.errors import InputError
from prognome.seeds import stream

NEW_CHILD, NEW_PATIENT = "new-child.toml", "new-patient.toml"
# The study files that the demo predicts, each with the model of the study beside it.
NEW_PEOPLE = (Path("treatment", NEW_CHILD), Path("trial", NEW_PATIENT))
_AFFINE = np.array([[4.0, 0, 0, -48], [0, 4, 0, -20], [0, 0, 4, -36], [0, 0, 0, 1]])
_GRID = (25, 22, 12)
_REGIONS = {
    "orbitofrontal": (0, 44, -12, 14),
    "left amygdala": (-24, -4, -20, 9),
    "right amygdala": (24, -4, -20, 9),
}
PLANTED_MM = ((-4, 48, -12), (24, -4, -20))


def write_demo(out: Path) -> list[Path]:
    """Write the studies under a folder, unless they are there, and return their study files."""
    studies = {
        "cognition": (study_files.COGNITION, write_cognition),
        "treatment": (study_files.TREATMENT, write_treatment),
        "trial": (study_files.TRIAL, write_trial),
    }
    try:
        for name, (text, write) in studies.items():
            study = out / name / "study.toml"
            if not study.parent.exists():
                write(study.parent)
            elif not study.is_file() or study.read_bytes() != text.encode():
                raise InputError(
                    f"{study.parent} holds other files, or a demo that was changed. Choose another "
                    "--out."
                )
    except OSError as error:
        raise InputError(f"The demo cannot be written to {out}: {error.strerror}.") from error
    return [out / name / "study.toml" for name in studies]


def write_cognition(folder: Path) -> Path:
    """Write 240 connectomes, and four scores that share one ability.

    With more of it, the frontoparietal network is tied more to salience and less to default.
    """
    folder.mkdir(parents=True, exist_ok=True)
    generator, n_people, nodes = stream(0, "demo cognition"), 240, node_table(4)
    ability, within = generator.normal(size=n_people), within_networks(nodes)
    edges = 0.3 * within + 0.15 * generator.normal(size=(n_people, len(within)))
    for network, sign in (("Salience", 1), ("Default", -1)):
        planted = between(nodes, "Frontoparietal", network)
        # Most effects are slight and a few are strong, as in real connectomes.
        effects = 0.1 * generator.permutation(np.linspace(0, 1, planted.sum())) ** 2
        edges[:, planted] += sign * np.outer(ability, effects)
    ids = [f"sub-{number:03}" for number in range(1, n_people + 1)]
    _write(folder / "nodes.tsv", dict(nodes))
    _write_edges(folder / "connectomes.npz", edges, ids, len(nodes))
    names = ["memory", "vocabulary", "reasoning", "reading"]
    scores = 100 + 15 * (0.85 * ability + 0.53 * generator.normal(size=(len(names), n_people)))
    is_missing = generator.random(scores.shape) < 0.3
    is_missing[-1, is_missing.all(axis=0)] = False  # everyone took at least one test
    table: dict[str, object] = {"participant_id": ids}
    table |= zip(names, np.where(is_missing, np.nan, scores.round()), strict=True)
    table["sex"] = generator.choice(["female", "male"], n_people)
    _write(folder / "participants.tsv", table)
    return _finish(folder, study_files.COGNITION)


def write_treatment(folder: Path) -> Path:
    """Write t maps of 19 children and a new one. Two small spots foretell the change in a score."""
    folder.mkdir(parents=True, exist_ok=True)
    generator, n_children = stream(0, "demo treatment"), 19
    places = np.moveaxis(np.indices(_GRID), 0, -1) @ _AFFINE[:3, :3] + _AFFINE[:3, 3]
    atlas = np.zeros(_GRID, np.uint8)
    for label, (*centre, radius) in enumerate(_REGIONS.values(), start=1):
        atlas[np.linalg.norm(places - centre, axis=-1) <= radius] = label
    nib.save(nib.Nifti1Image(atlas, _AFFINE), folder / "regions.nii.gz")
    _write(folder / "regions.tsv", {"index": range(1, len(_REGIONS) + 1), "name": list(_REGIONS)})
    planted = sum(np.all(places == spot, axis=-1) for spot in PLANTED_MM)
    response = generator.normal(size=n_children)
    ids = [f"sub-{number:02}" for number in range(1, n_children + 1)]

    def write_map(path: Path, improvement: float) -> None:
        noise = gaussian_filter(generator.normal(size=_GRID), 0.7, mode="wrap")
        image = (noise / noise.std() + 5 * improvement * planted).astype(np.float32)
        path.parent.mkdir(exist_ok=True)
        nib.save(nib.Nifti1Image(image, _AFFINE), path)

    for child, improvement in zip(ids, response, strict=True):
        write_map(folder / "maps" / f"{child}_tmap.nii.gz", improvement)
    before = (90 + 18 * generator.normal(size=n_children)).round()
    after = (before - 14 - 11 * response + 2 * generator.normal(size=n_children)).round()
    _write(
        folder / "participants.tsv", {"participant_id": ids, "srs_pre": before, "srs_post": after}
    )
    write_map(folder / "new-maps" / "sub-20_tmap.nii.gz", 1.0)  # who would improve by 25 points
    _write(folder / "new-child.tsv", {"participant_id": ["sub-20"], "srs_pre": [96]})
    (folder / NEW_CHILD).write_text(study_files.CHILD, encoding="utf-8")
    return _finish(folder, study_files.TREATMENT)


def write_trial(folder: Path) -> Path:
    """Write a trial of 120 patients, and a new one. Two networks tell whom the drug helps."""
    folder.mkdir(parents=True, exist_ok=True)
    generator, n_people, nodes = stream(0, "demo trial"), 120, node_table(2)
    # The last is the new patient, whom the drug would help by 8 points more than placebo.
    sensitivity, outlook = np.c_[generator.normal(size=(2, n_people)), [1, 0]]
    within = within_networks(nodes)
    edges = 0.3 * within + 0.1 * generator.normal(size=(n_people + 1, len(within)))
    edges[:, between(nodes, "Default", "Frontoparietal")] += 0.1 * sensitivity[:, None]
    edges[:, between(nodes, "Somatomotor", "Visual")] += 0.1 * outlook[:, None]
    ids = [f"sub-{number:03}" for number in range(1, n_people + 2)]
    _write(folder / "nodes.tsv", dict(nodes))
    _write_edges(folder / "connectomes.npz", edges[:-1], ids[:-1], len(nodes))
    _write_edges(folder / "new-patient.npz", edges[-1:], ids[-1:], len(nodes))
    has_drug = generator.permutation(n_people) % 2 == 1
    before = (25 + 3 * generator.normal(size=n_people)).round()
    change = -6 - 0.3 * (before - 25) - 2 * outlook[:-1] - has_drug * (3 + 5 * sensitivity[:-1])
    table = {
        "participant_id": ids[:-1],
        "treatment": np.where(has_drug, "drug", "placebo"),
        "age": generator.integers(20, 66, n_people),
        "hamd_pre": before,
        "hamd_post": (before + change + 2.5 * generator.normal(size=n_people)).round().clip(1),
    }
    _write(folder / "participants.tsv", table)
    _write(folder / "new-patient.tsv", {"participant_id": ids[-1:], "age": [41], "hamd_pre": [26]})
    (folder / NEW_PATIENT).write_text(study_files.PATIENT, encoding="utf-8")
    return _finish(folder, study_files.TRIAL)


def _write_edges(path: Path, edges: np.ndarray, ids: list[str], n_nodes: int) -> None:
    np.savez(path, edges=edges.astype(np.float32), participant_id=ids, n_nodes=n_nodes)


def _finish(folder: Path, study_text: str) -> Path:
    """Write the study file last, so that it vouches for the rest."""
    (folder / "study.toml").write_bytes(study_text.encode())
    return folder / "study.toml"


def _write(path: Path, columns: dict[str, object]) -> None:
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False, na_rep="n/a", float_format="%g")
