"""Write the three simulated studies of ``prognome demo``, as the files that a lab would have."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from prognome.errors import InputError
from prognome.seeds import stream

_MARK = "# Written by `prognome demo`."

# The study files are also examples to copy.
COGNITION = f"""{_MARK}
title = "Memory from connectomes, with missing scores"
simulated = true

[participants]
table = "participants.tsv"
id = "participant_id"

[brain.rest]
connectomes = "connectomes.npz"
nodes = "nodes.tsv"  # each region's name, place, hemisphere, lobe and network

[target]
measure = "memory"
# These scores help to fill in the missing memory scores of the training people.
auxiliary = ["vocabulary", "reasoning", "reading"]

[analysis]
imputers = ["pca", "complete"]  # fill in the missing scores, or leave those people out
subgroups = ["sex"]
# The settings below keep the demo short. Delete them for a real study.
folds = 5
repeats = 2
permutations = 99
permute = "primary"

[simulation]
rates = [0.1, 0.3]
repeats = 1
"""

TREATMENT = f"""{_MARK}
title = "Response to therapy from baseline maps"
simulated = true

[participants]
table = "participants.tsv"
id = "participant_id"

[brain.biopoint]
maps = "maps/{{id}}_tmap.nii.gz"
mask = {{ atlas = "regions.nii.gz", labels = [1, 2, 3] }}

[target]
before = "srs_pre"
after = "srs_post"

[analysis]
models = ["blend", "rf-bs-bc"]  # the default for small maps, and the method of Dvornek et al.
# The settings below keep the demo short. Delete them for a real study.
folds = 5  # Dvornek et al. used "leave-one-out"
repeats = 1
permutations = 39
learning_curve = false

[models]
blend = {{ n_selection_trees = 1000, n_estimators = 200 }}
rf-bs-bc = {{ n_selection_trees = 1000, n_estimators = 200 }}
"""

TRIAL = f"""{_MARK}
title = "Who gains more from the drug than from placebo?"
simulated = true

[participants]
table = "participants.tsv"
predictors = ["age"]

[brain.rest]
connectomes = "connectomes.npz"
nodes = "nodes.tsv"

[target]
before = "hamd_pre"
after = "hamd_post"
arm = "treatment"
control = "placebo"
better = "lower"
range = [0, 52]
responder = "50%"

[analysis]
models = ["ridge"]
# The settings below keep the demo short. Delete them for a real study.
folds = 5
repeats = 2
permutations = 99
learning_curve = false
"""

PATIENT = f"""{_MARK}
title = "A new patient, before the choice of treatment"
simulated = true

[participants]
table = "new-patient.tsv"

[brain.rest]
connectomes = "new-patient.npz"
nodes = "nodes.tsv"
"""

CHILD = f"""{_MARK}
title = "A new child, before therapy"
simulated = true

[participants]
table = "new-child.tsv"

[brain.biopoint]
maps = "new-maps/{{id}}_tmap.nii.gz"
"""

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
# A made-up atlas: each network's regions, with their lobes and rough MNI places on the right.
_NETWORKS = {
    "Visual": [
        ("calcarine cortex", "Occipital", 10, -86, 4),
        ("fusiform gyrus", "Temporal", 36, -52, -18),
        ("lingual gyrus", "Occipital", 18, -68, -6),
        ("lateral occipital cortex", "Occipital", 40, -80, 6),
    ],
    "Somatomotor": [
        ("precentral gyrus", "Frontal", 38, -16, 58),
        ("postcentral gyrus", "Parietal", 50, -26, 48),
        ("supplementary motor area", "Frontal", 8, -6, 62),
        ("superior temporal gyrus", "Temporal", 56, -20, 8),
    ],
    "Salience": [
        ("anterior insula", "Insula", 36, 18, 2),
        ("anterior cingulate", "Limbic", 8, 24, 32),
        ("supramarginal gyrus", "Parietal", 58, -38, 32),
        ("frontal pole", "Frontal", 30, 52, 20),
    ],
    "Frontoparietal": [
        ("middle frontal gyrus", "Frontal", 42, 30, 34),
        ("intraparietal sulcus", "Parietal", 36, -54, 48),
        ("inferior frontal gyrus", "Frontal", 50, 12, 22),
        ("inferior temporal gyrus", "Temporal", 56, -50, -12),
    ],
    "Default": [
        ("medial prefrontal cortex", "Frontal", 8, 54, 6),
        ("posterior cingulate", "Limbic", 8, -52, 28),
        ("angular gyrus", "Parietal", 48, -66, 32),
        ("middle temporal gyrus", "Temporal", 58, -12, -18),
    ],
}


def write_demo(out: Path) -> list[Path]:
    """Write the studies under a folder, unless they are there, and return their study files."""
    studies = {
        "cognition": (COGNITION, write_cognition),
        "treatment": (TREATMENT, write_treatment),
        "trial": (TRIAL, write_trial),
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
    generator, n_people, nodes = stream(0, "demo cognition"), 240, _node_table(4)
    ability, within = generator.normal(size=n_people), _within_networks(nodes)
    edges = 0.3 * within + 0.15 * generator.normal(size=(n_people, len(within)))
    for network, sign in (("Salience", 1), ("Default", -1)):
        planted = _between(nodes, "Frontoparietal", network)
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
    return _finish(folder, COGNITION)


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
    (folder / NEW_CHILD).write_text(CHILD, encoding="utf-8")
    return _finish(folder, TREATMENT)


def write_trial(folder: Path) -> Path:
    """Write a trial of 120 patients, and a new one. Two networks tell whom the drug helps."""
    folder.mkdir(parents=True, exist_ok=True)
    generator, n_people, nodes = stream(0, "demo trial"), 120, _node_table(2)
    # The last is the new patient, whom the drug would help by 8 points more than placebo.
    sensitivity, outlook = np.c_[generator.normal(size=(2, n_people)), [1, 0]]
    within = _within_networks(nodes)
    edges = 0.3 * within + 0.1 * generator.normal(size=(n_people + 1, len(within)))
    edges[:, _between(nodes, "Default", "Frontoparietal")] += 0.1 * sensitivity[:, None]
    edges[:, _between(nodes, "Somatomotor", "Visual")] += 0.1 * outlook[:, None]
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
    (folder / NEW_PATIENT).write_text(PATIENT, encoding="utf-8")
    return _finish(folder, TRIAL)


def _write_edges(path: Path, edges: np.ndarray, ids: list[str], n_nodes: int) -> None:
    np.savez(path, edges=edges.astype(np.float32), participant_id=ids, n_nodes=n_nodes)


def _finish(folder: Path, study_text: str) -> Path:
    """Write the study file last, so that it vouches for the rest."""
    (folder / "study.toml").write_bytes(study_text.encode())
    return folder / "study.toml"


def _write(path: Path, columns: dict[str, object]) -> None:
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False, na_rep="n/a", float_format="%g")


def _node_table(per_network: int) -> pd.DataFrame:
    """List so many regions of each network on the left, and then their mirror images."""
    rows = [
        (f"{side} {name}", sign * x, y, z, side[0], lobe, network)
        for side, sign in (("Left", -1), ("Right", 1))
        for network, regions in _NETWORKS.items()
        for name, lobe, x, y, z in regions[:per_network]
    ]
    nodes = pd.DataFrame(rows, columns=["name", "x", "y", "z", "hemisphere", "lobe", "network"])
    nodes.insert(0, "node", nodes.index + 1)
    return nodes


def _between(nodes: pd.DataFrame, one: str, other: str) -> np.ndarray:
    """Mark the edges that join two networks."""
    joins = np.outer(nodes["network"] == one, nodes["network"] == other)
    return np.asarray((joins | joins.T)[np.triu_indices(len(nodes), k=1)])


def _within_networks(nodes: pd.DataFrame) -> np.ndarray:
    """Mark the edges whose two ends are in the same network."""
    return np.asarray(np.any([_between(nodes, name, name) for name in _NETWORKS], axis=0))
